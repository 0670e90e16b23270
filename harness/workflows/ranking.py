"""Ratings of models, from the battles between them."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from math import nan
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from harness.analysis.figures import Usage
from harness.analysis.summary import summary_of
from harness.core.arrays import Array
from harness.core.messages import as_text
from harness.core.records import MAIN
from harness.core.results import Result
from harness.datasets.names import some_of
from harness.errors import user_error
from harness.labelling.draw import draw, early_note
from harness.labelling.queue import Queue
from harness.labelling.sources import source_for
from harness.labelling.store import LabelStore, Registries
from harness.specs.dataset import DatasetSpec
from harness.specs.graders import judge_stages
from harness.specs.judge import JudgeSpec
from harness.stats import bradley_terry
from harness.stats.bradley_terry import ELO, Design, Fit
from harness.stats.intervals import Estimate, Interval
from harness.stats.paired import LEVEL
from harness.store.run import StoredRun
from harness.store.table import Counts

MODEL_A = "model_a"
MODEL_B = "model_b"
QUESTION = "question_id"
"""The fields of a battle, in a stored run as in a user's file."""
TIE = 0.5
CENTRE = 1000
MAX_MODELS = 1000


class Rating(Estimate, frozen=True):
    """A model's Elo rating. A lead of 400 points means odds of 10 to 1."""

    value: float
    interval: Interval
    rank: tuple[int, int]
    """The best and the worst place that the clear differences leave open."""


Ratings = dict[str, Rating]
"""By model, the best first."""


class Results(Result, frozen=True):
    wins: int
    ties: int
    losses: int


class Ranking(Result, frozen=True, kw_only=True):
    ratings: Ratings
    """Empty if no chain of verdicts links all models. `notes` then says so."""
    corrected: Ratings | None = None
    """The ratings that people would have given, from their `votes`."""
    votes: int = 0
    length_controlled: Ratings | None = None
    """The ratings as they would be if each battle's answers were equally long."""
    length_effect: Estimate | None = None
    """The points that an answer gains by being twice as long as the other."""
    battles: Counts
    """Only the graded ones enter the ratings."""
    questions: int
    results: dict[str, Results]
    win_rates: dict[str, dict[str, float]]
    """Each model's win rate against each that it met. A tie counts half."""
    notes: list[str]
    run: str | None = None
    """Only a stored run has this field and those below it."""
    judge: str | None = None
    usage: Usage | None = None
    failures: dict[str, int] = {}

    @property
    def complete(self) -> bool:
        return bool(self.ratings) and (self.run is None or self.battles.whole)


class Battles:
    """Compact columns. An outcome is 1 if `a` won, 0 if `b` won, 0.5 for a tie, or else NaN."""

    def __init__(self, models: Iterable[str] = ()) -> None:
        self.models = {name: number for number, name in enumerate(models)}
        self._a = array("i")
        self._b = array("i")
        self._questions = array("q")
        self.verdicts = array("d")
        self.votes = array("d")
        self.lengths = array("d")
        """Both answers' for each battle. Filled only for length control."""
        self.skipped: list[int] = []
        """The places of the battles that were drawn for people, and got no vote."""
        self.failed = 0
        """Of the battles with no verdict. The others are invalid."""
        self.with_itself = 0
        """How many battles of a model with itself were left out."""

    def add(self, a: str, b: str, question: str, verdict: float, vote: float = nan) -> None:
        """A battle whose question is empty shares it with no other."""
        models = self.models
        self._questions.append(hash(question) if question else len(self._a))
        self._a.append(models.setdefault(a, len(models)))
        self._b.append(models.setdefault(b, len(models)))
        self.verdicts.append(verdict)
        self.votes.append(vote)

    def design(self) -> Design:
        if len(self.models) > MAX_MODELS:
            cause = f"the battles are among over {MAX_MODELS:,} models, which is the limit"
            raise user_error(cause, f"check that `{MODEL_A}` and `{MODEL_B}` hold only names")
        # Numbered by their first battles, since a text's hash differs from process to process.
        _, firsts, numbers = np.unique(self._questions, return_index=True, return_inverse=True)
        questions = firsts.astype(np.int32)[numbers]
        return Design(len(self.models), np.asarray(self._a), np.asarray(self._b), questions)

    def length_differences(self) -> Array:
        a, b = np.asarray(self.lengths).reshape(-1, 2).T
        differences: Array = (a - b) / np.where(a + b > 0, a + b, 1)
        return differences


def ranking_of(
    run: StoredRun,
    length_control: bool = False,
    labels: DatasetSpec | None = None,
    registry: Registries = None,
) -> Ranking:
    """Rates the models of a run of the kind `battles`.

    People's labels on random battles correct it.
    """
    if run.manifest.kind != "battles":
        fix = "name the folder that `harness rank` wrote, or rank runs: harness rank SPEC RUN RUN"
        raise user_error("this run holds no battles", fix, run.path)
    (part,) = run.parts
    (judge,) = judge_stages(part.spec.eval.named_graders[MAIN])
    outcomes = outcomes_of_choices(judge.spec)
    battles = Battles()
    queue = Queue(part, store=LabelStore.of(part, registry=registry))
    drawn = draw(queue, source_for(queue, labels))
    choices = {
        step.entry.id: [str(label.choice) for given in step.labels.values() for label in given]
        for step in drawn.steps
    }
    for place, record in enumerate(part):
        fields = record.sample
        if choices.get(record.id) == []:
            battles.skipped.append(place)
        verdict = outcomes.get(str(record.choice), TIE) if record.status == "graded" else nan
        vote = fmean([outcomes.get(choice, TIE) for choice in choices.get(record.id, ())] or [nan])
        battles.add(fields[MODEL_A], fields[MODEL_B], fields[QUESTION], verdict, vote)
        if length_control:
            battles.lengths.extend(len(as_text(fields[name])) for name in part.answers.compared)
    ranking = rate(battles)
    summary = summary_of(part)
    notes = [*ranking.notes, *drawn.notes]
    unused = [] if drawn.is_refused else drawn.unused(drawn.used)
    if early := sum(label.from_queue for label in unused):
        notes.append(early_note(early))
    if chosen := len(unused) - early:
        notes.append(f"Labels left out, as they are no part of a random draw: {chosen:,}.")
    if summary.position and (flips := summary.position.flips):
        notes.append(f"Battles that tie because the verdict flipped with the order: {flips:,}.")
    if not summary.samples.whole:
        notes.append(f"Some battles are not judged. To finish: harness resume {run.path}")
    return replace(
        ranking,
        battles=summary.samples,
        failures=summary.failures,
        notes=notes,
        run=str(run.path),
        judge=summary.judge,
        usage=summary.usage,
    )


def outcomes_of_choices(judge: JudgeSpec) -> dict[str, float]:
    """The outcome that each choice stands for.

    Of two choices that `swap` pairs, the one listed first favours the first of its fields.
    """
    assert judge.swap
    place = judge.choices().index
    return {
        choice: float(place(choice) < place(other))
        for choice, other in judge.swap.choices.items()
        if choice != other
    }


def rate(battles: Battles) -> Ranking:
    names = list(battles.models)
    everything = battles.design()
    verdicts, votes = np.asarray(battles.verdicts), np.asarray(battles.votes)
    judged = ~np.isnan(verdicts)
    voted = ~np.isnan(votes)
    design = everything.only(judged)
    outcomes = verdicts[judged]
    invalid = len(verdicts) - len(outcomes) - battles.failed
    results, win_rates = _results(names, design, outcomes)
    ranking = Ranking(
        ratings={},
        votes=int(voted.sum()),
        battles=Counts(len(verdicts), len(outcomes), invalid, battles.failed),
        questions=int(np.count_nonzero(np.bincount(design.questions))),
        results=results,
        win_rates=win_rates,
        notes=[],
    )
    if gap := missing_link(names, design, "verdict"):
        return replace(ranking, notes=[f"There are no ratings: {gap}."])
    ranking = replace(ranking, ratings=_ratings(names, bradley_terry.fit(design, outcomes)))
    notes = list(_one_sided(names, design, outcomes, "battle"))
    if battles.with_itself:
        notes.append(f"Battles of a model with itself, left out: {battles.with_itself:,}.")
    if battles.lengths:
        lengths = battles.length_differences()[judged]
        fit = bradley_terry.fit(design._replace(covariate=lengths), outcomes)
        points = ELO * (2 - 1) / (2 + 1)  # This is the covariate of lengths 2 and 1.
        low, high = (points * fit.intervals()[-1]).tolist()
        effect = Estimate(float(points * fit.values[-1]), (low, high))
        ranking = replace(ranking, length_controlled=_ratings(names, fit), length_effect=effect)
    if ranking.votes:
        drawn = everything.only(voted)
        if gap := missing_link(names, drawn, "vote"):
            notes.append(f"There are no corrected ratings: {gap}. Collect more votes.")
        else:
            fit = bradley_terry.fit_corrected(everything, verdicts, votes, battles.skipped)
            ranking = replace(ranking, corrected=_ratings(names, fit))
            notes += _one_sided(names, drawn, votes[voted], "human vote")
    return replace(ranking, notes=notes)


def _ratings(names: Sequence[str], fit: Fit) -> Ratings:
    values = (CENTRE + ELO * fit.values).tolist()
    intervals = CENTRE + ELO * fit.intervals()
    ranks = fit.ranks(LEVEL).tolist()
    order = sorted(range(len(names)), key=lambda n: (-round(values[n], 6), names[n]))
    return {
        names[n]: Rating(values[n], tuple(intervals[n].tolist()), tuple(ranks[n])) for n in order
    }


def _results(
    names: Sequence[str], design: Design, outcomes: Array
) -> tuple[dict[str, Results], dict[str, dict[str, float]]]:
    def counted(outcome: float) -> Array:
        rows = outcomes == outcome
        pairs = design.a[rows] * len(names) + design.b[rows]
        return np.bincount(pairs, minlength=len(names) ** 2).reshape(len(names), len(names))

    wins, ties = counted(1) + counted(0).T, counted(TIE) + counted(TIE).T
    met = wins + wins.T + ties
    rates = (wins + ties / 2) / np.maximum(met, 1)
    totals = np.column_stack([wins.sum(1), ties.sum(1), wins.sum(0)]).tolist()
    return (
        {name: Results(*total) for name, total in zip(names, totals, strict=True)},
        {
            name: {names[other]: float(rates[n, other]) for other in met[n].nonzero()[0].tolist()}
            for n, name in enumerate(names)
        },
    )


def missing_link(names: Sequence[str], design: Design, evidence: str) -> str:
    """Why these battles cannot put all models on one scale. Empty if they can."""
    if not len(design.a):
        return f"no battle has a {evidence}"
    main, *others = bradley_terry.linked_groups(design)
    if not others:
        return ""
    apart = _named(names, np.concatenate(others))
    return f"the models are disconnected, as no {evidence} links {apart} with {_named(names, main)}"


def _one_sided(names: Sequence[str], design: Design, outcomes: Array, kind: str) -> Iterator[str]:
    unbeaten, winless = bradley_terry.one_sided_groups(design, outcomes)
    for groups, state, verb, side in (
        (unbeaten, "Unbeaten", "won", "above"),
        (winless, "Winless", "lost", "below"),
    ):
        if groups:
            yield (
                f"{state}: {_named(names, np.concatenate(groups))} {verb} every {kind} against "
                f"the others. How far {side} them is unknown, so that gap is only a cautious guess."
            )


def _named(names: Sequence[str], group: Array) -> str:
    return some_of(sorted(names[n] for n in group))
