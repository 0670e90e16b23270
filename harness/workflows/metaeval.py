"""Judges against human labels: their runs' summaries, with where they disagree and their cost."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from harness.analysis.agreement import EPSILON, AgainstPeople
from harness.analysis.figures import Agreement, Gate, Listed, Summary, Usage
from harness.analysis.summary import summary_of
from harness.analysis.usage import by_record
from harness.core.arrays import Array, Ints
from harness.core.matching import UNMATCHED, match
from harness.core.messages import as_text
from harness.core.records import Record
from harness.core.results import Result
from harness.labelling.question import Item, Question
from harness.stats.intervals import Estimate
from harness.stats.kappa_difference import kappa_difference, kappa_terms
from harness.stats.scores import Mean, estimate, subtract
from harness.store.columns import LABEL_VALUES
from harness.store.keys import sample_keys
from harness.store.run import StoredRun
from harness.store.table import Counts

FEW_LABELS = 30
MAX_LISTED = 10_000
MIN_JUDGED = 0.9
"""To be recommended, a judge needs this share of the samples that the most complete one has."""


class Disagreement(Result, frozen=True):
    id: str
    human: str
    judge: str
    reasoning: str
    fields: dict[str, str]
    """What was asked, the answer, and any other field that the judge reads."""
    note: str = ""
    """The annotators'."""


class Disagreements(Listed, frozen=True):
    examples: list[Disagreement]


class Gain(Mean, frozen=True):
    """How much better a judge agrees with people than the first judge does."""

    standard_error: float | None
    improved: int
    worsened: int
    kappa: Estimate | None
    """The gain in kappa, weighted on a scale. Giving the commonest label more often adds none."""

    @property
    def clearly_worse(self) -> bool:
        return self.sign < 0 or bool(self.kappa and self.kappa.sign < 0)


class Metaeval(Summary, frozen=True, kw_only=True):
    cost_per_1000_usd: float | None
    """The cost of 1,000 verdicts. A cached reply counts at the price that was paid for it."""
    disagreements: Disagreements
    difference: Gain | msgspec.UnsetType | None = msgspec.UNSET


class JudgeComparison(Result, frozen=True):
    eval: str
    run: str
    samples: Counts
    usage: Usage
    judges: list[Metaeval]
    best: str | None
    """The judge with the highest kappa."""
    cheapest: str | None
    """Among those with a known price that are not clearly worse than the best."""
    notes: list[str]
    gate: Gate | None = None

    @property
    def complete(self) -> bool:
        return all(judge.complete for judge in self.judges)


def metaeval(
    run: StoredRun, by: str | None = None, epsilon: float = EPSILON, show: int = 3
) -> Metaeval | JudgeComparison:
    readings = [Verdicts(part) for part in run.parts]
    judges = [reading.result(by, epsilon, show) for reading in readings]
    if not run.members:
        return replace(judges[0], notes=[*judges[0].notes, _next_step(run, judges[0])])
    gains = [None, *(reading.gain_over(readings[0]) for reading in readings[1:])]
    judges = [replace(judge, difference=gain) for judge, gain in zip(judges, gains, strict=True)]
    whole = summary_of(run)
    best, cheapest = _recommended(judges, readings)
    notes = list(_comparison_notes(judges))
    return JudgeComparison(
        whole.eval, whole.run, whole.samples, whole.usage, judges, best, cheapest, notes
    )


def main_kappa(agreement: Agreement | None) -> Estimate:
    """The kappa by which judges are compared: on a scale, the weighted one."""
    if agreement is None:
        return Estimate(None, None)
    if agreement.weighted_kappa is msgspec.UNSET:
        return Estimate(agreement.kappa, agreement.kappa_interval)
    return Estimate(agreement.weighted_kappa, agreement.weighted_kappa_interval or None)


class Verdicts:
    """One judge's verdicts, for what its summary does not hold."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._people = AgainstPeople.of(run.table)

    @cached_property
    def samples(self) -> int:
        """How many it judged."""
        return len(self._people.hits.scored())

    def result(self, by: str | None, epsilon: float, show: int) -> Metaeval:
        summary = summary_of(self._run, by, epsilon)
        judged = self._people.choice.record
        table = self._run.table
        calls = np.bincount(table.entries("calls/judge").record, minlength=len(table))
        cost = float(by_record(table, "judge", "cost_usd")[judged[calls[judged] > 0]].sum())
        is_known = len(judged) > 0 and not np.isnan(cost)
        return Metaeval(
            **asdict(replace(summary, notes=[*summary.notes, *self._notes(summary)])),
            cost_per_1000_usd=1000 * cost / len(judged) if is_known else None,
            disagreements=self._disagreements(show),
        )

    def gain_over(self, first: "Verdicts") -> Gain | None:
        """The gain over the first judge, on the samples that both judged."""
        partners = match(*sample_keys(first._run.table.keys, self._run.table.keys)).same
        difference = subtract(self._people.hits, first._people.hits, partners)
        if not (found := estimate(difference)):
            return None
        shared = np.flatnonzero(~np.isnan(difference.value))
        changes = difference.scored()
        before, after = first._kappa_terms(shared), self._kappa_terms(partners[shared])
        kappa = None
        if before is not None and after is not None:
            kappa = kappa_difference(before, after, changes.cluster)
        return Gain(
            found.value,
            found.interval,
            found.n,
            standard_error=None if found.standard_error is msgspec.UNSET else found.standard_error,
            improved=int((changes.value > 0).sum()),
            worsened=int((changes.value < 0).sum()),
            kappa=kappa and Estimate(kappa.value, kappa.interval),
        )

    def _kappa_terms(self, samples: Ints) -> Array | None:
        """The kappa term of each of these samples, in the order given."""
        people = self._people
        levels = self._people.levels
        places = np.full(len(people.repeats), UNMATCHED)
        places[samples] = np.arange(len(samples))
        place = places[people.repeats.sample[people.choice.record]]
        taken = place != UNMATCHED
        labels = levels.indices(people.label)[taken]
        choices = levels.indices(people.choice)[taken]
        return kappa_terms(labels, choices, place[taken], levels.count, levels.weights)

    def _disagreements(self, show: int) -> Disagreements:
        """The examples have the widest gaps, and among those the most united annotators."""
        people = self._people
        table = self._run.table
        missed = np.flatnonzero(~people.is_hit)
        # A sample's last disagreement stands for it.
        missed = missed[people.label.record[missed].argsort()[::-1]]
        samples = people.repeats.sample[people.label.record[missed]]
        samples, firsts = np.unique(samples, return_index=True)
        label = people.label.where(missed[firsts])
        human = people.human_score[missed[firsts]]
        judged = np.nan_to_num(people.score[label.record])
        gap = np.where(people.is_graded[label.record], abs(judged - human), 0)
        widest = np.lexsort((-label.column(LABEL_VALUES.index("united")), -gap))[:show]
        question = Question(self._run)
        examples = [_disagreement(question, each) for each in table.records(label.record[widest])]
        return Disagreements(len(samples), table.sample_ids(samples[:MAX_LISTED]), examples)

    def _notes(self, summary: Summary) -> Iterator[str]:
        label = self._people.label
        repeats = self._people.repeats
        is_even = label.column(LABEL_VALUES.index("even")) > 0
        if even := len(np.unique(repeats.sample[label.record[is_even]])):
            yield f"Samples whose annotators split evenly, and take the first one's side: {even:,}."
        if known := Question(self._run).count_worked_examples():
            yield f"Rows that are the judge's own worked examples, and so flatter it: {known:,}."
        # Both sides of a pass/fail judge matter, even one that nobody labelled.
        classes = summary.agreement.classes if summary.agreement else {}
        few = [f"{name} ({rate.n})" for name, rate in classes.items() if rate.n < FEW_LABELS]
        if self.samples and len(classes) == 2 and few:
            yield f"Too few labels to tell how the judge does on {' and '.join(few)}. Label more."


def _disagreement(question: Question, record: Record) -> Disagreement:
    item = Item(question, record)
    sample = record.sample
    fields = item.shown | item.answers | {n: sample[n] for n in ["criterion"] if n in sample}
    return Disagreement(
        record.id,
        sample["choice"],
        str(record.choice),
        record.grade.reasoning or "\n".join(part.reasoning for part in record.grade.parts.values()),
        {name: as_text(value) for name, value in fields.items() if value is not None},
        as_text(sample.get("_note") or sample.get("note") or ""),
    )


def _recommended(
    judges: Sequence[Metaeval], readings: Sequence[Verdicts]
) -> tuple[str | None, str | None]:
    """The best judge, and the cheapest that is not clearly worse. A tie goes to the other merit."""
    enough = MIN_JUDGED * max(reading.samples for reading in readings)
    kappas = {
        at: kappa
        for at, judge in enumerate(judges)
        if readings[at].samples >= enough
        and (kappa := main_kappa(judge.agreement).value) is not None
    }
    if not kappas or any(judge.samples.unrun for judge in judges):
        return None, None
    costs = {at: cost for at in kappas if (cost := judges[at].cost_per_1000_usd) is not None}
    best = min(kappas, key=lambda at: (-kappas[at], costs.get(at, inf)))
    for at in sorted(costs, key=lambda at: (costs[at], -kappas[at])):
        if (gain := readings[at].gain_over(readings[best])) and not gain.clearly_worse:
            return judges[best].eval, judges[at].eval
    return judges[best].eval, None


def _next_step(run: StoredRun, judge: Metaeval) -> str:
    if not (judge.agreement and judge.agreement.n):
        return "No sample has a verdict yet. Fix the cause, and run this again."
    if main_kappa(judge.agreement).sign <= 0:
        return (
            "The judge is not shown to beat chance. Read the disagreements, then fix the prompt "
            "or add labels."
        )
    if run.spec.selection.split == "dev":
        return "Tune the prompt on this half, then measure it once with --split test."
    return "To take this judge's errors out of a run's score, use `harness correct RUN`."


def _comparison_notes(judges: Sequence[Metaeval]) -> Iterator[str]:
    yield from dict.fromkeys(note for judge in judges for note in judge.notes)
    first, *others = judges
    for judge in others:
        if judge.difference and judge.difference.sign:
            how = "more" if judge.difference.sign > 0 else "less"
            yield f"{judge.eval} agrees with people {how} often than {first.eval}."
        elif not judge.difference:
            yield f"{judge.eval} and {first.eval} have no verdicts on the same samples."
        else:
            yield f"No clear difference between {judge.eval} and {first.eval}."
    if len(others) > 1:
        yield f"The intervals are not adjusted for making {len(others)} comparisons."
    yield "The best of several tries looks better than it is: confirm it on unused labels."
