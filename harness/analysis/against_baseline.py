"""What a run's summary keeps of its comparison with a baseline."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from harness.analysis.compare import change_notes, largest_first, member_notes, scored_evals
from harness.analysis.comparison import Comparison
from harness.analysis.figures import Baseline, Regression
from harness.analysis.gate_rule import EFFORT, PASS_RATE
from harness.analysis.readings import named_values
from harness.analysis.summary import summary_of
from harness.core.messages import as_text
from harness.core.records import MAIN, Record
from harness.graders.wrapper import why
from harness.stats.intervals import Estimate
from harness.store.baseline import BaselineRuns
from harness.store.pairing import Pairing
from harness.store.run import StoredRun

MAX_REGRESSIONS = 10
_LONGEST_TEXT = 400


def against_baseline(baseline: BaselineRuns, run: StoredRun, result: Comparison) -> Baseline:
    side = result.baseline
    corrected = result.corrected
    assert side
    worst: list[tuple[float, Regression]] = []
    notes: list[str] = []
    for name in scored_evals(baseline.first, run).runs:
        pairing = Pairing(baseline.member(name), run.members.get(name, run), paired=result.paired)
        if pairing.paired:
            worst += _regressions(pairing, prefix=f"{name}: " if len(run.members) > 1 else "")
        notes += change_notes(pairing, None)
    worst.sort(key=lambda each: -each[0])
    notes += member_notes(baseline.first, run)
    effort = {name: value for name in EFFORT if (value := getattr(side, name)) is not None}
    figures = _figures(baseline)
    if side.score and _grader_names(baseline.first) != _grader_names(run):
        # The baseline's own score and pass rate rest on graders that are not compared.
        figures[MAIN] = side.score.value
        figures.pop(PASS_RATE, None)
    return Baseline(
        side.run,
        side.model,
        side.score,
        result.n,
        result.improved,
        result.worsened,
        result.worsened_ids or [],
        notes=list(dict.fromkeys(notes)),
        corrected=Estimate(corrected.value, corrected.interval) if corrected else None,
        corrected_graders={
            name: Estimate(part.corrected.value, part.corrected.interval)
            for name, part in result.graders.items()
            if part.corrected and not corrected
        },
        paired=result.paired,
        added=result.added,
        removed=result.removed,
        figures=figures | _of_members(result) | effort,
        regressions=[regression for _, regression in worst[:MAX_REGRESSIONS]],
    )


def _grader_names(run: StoredRun) -> list[set[str]]:
    return [set(part.graders) for _, part in sorted(run.evals.items())]


def _figures(baseline: BaselineRuns) -> dict[str, float]:
    """The baseline's figures by name. With several runs, each is their mean."""
    each = []
    for run in baseline.runs:
        summary = summary_of(run)
        values = named_values(summary)
        each.append(values)
        if not run.members and run.graders.lone_name and MAIN in values:
            values[run.graders.lone_name] = values[MAIN]
    return {name: fmean(own[name] for own in each if name in own) for name in each[0]}


def _of_members(result: Comparison) -> dict[str, float]:
    """Each member's score in the baseline, in the graders that are compared."""
    sides = {name: member.baseline for name, member in result.subsets.items()}
    return {name: side.score.value for name, side in sides.items() if side and side.score}


def _regressions(pairing: Pairing, prefix: str) -> Iterator[tuple[float, Regression]]:
    """The samples that got worse, each with the sum of its drops, overall and in each grader.

    In the overall score alone, one grader's rise could hide another's drop.
    """
    names = dict.fromkeys([MAIN, *pairing.shared.names])
    differences = (pairing.difference(name).upright() for name in names)
    losses = np.nan_to_num([-each.value / (each.scale[1] or 1) for each in differences])
    drops = losses.clip(min=0).sum(axis=0)
    for sample in largest_first(drops)[:MAX_REGRESSIONS].tolist():
        old_run, old_sample = pairing.baseline.locate(sample)
        before = _by_merit(old_run, old_sample)[-1]
        after = _by_merit(pairing.candidate, int(pairing.partners.same[sample]))[0]
        answers = pairing.candidate.answers
        texts = (
            answers.question(after.sample)[0],
            old_run.answers.answers(before.sample)[0],
            answers.answers(after.sample)[0],
            _reason(after),
        )
        yield float(drops[sample]), Regression(prefix + after.id, *map(_cut, texts))


def _by_merit(run: StoredRun, sample: int) -> list[Record]:
    """The sample's repeats that have a score, the worst first."""
    repeats = run.table.repeats
    records = list(run.table.records(repeats.first[sample] + np.arange(repeats.counts[sample])))
    scored = [record for record in records if record.score is not None] or records
    return sorted(scored, key=lambda record: run.graders.main.merit(record.score or 0))


def _reason(record: Record) -> str:
    if record.grade.reason or not record.named_grades:
        return why(record.grade)
    return "; ".join(f"{name}: {why(grade)}" for name, grade in record.named_grades.items())


def _cut(value: object) -> str:
    text = "" if value is None else as_text(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
