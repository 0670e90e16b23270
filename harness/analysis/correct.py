"""The score that people would have given a run, from their labels on a random part of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from harness.analysis.evidence import Evidence, OnAnswers, OnCriteria
from harness.analysis.figures import Agreement, Annotators, Selected
from harness.analysis.summary import summary_of
from harness.core.results import Result
from harness.labelling.draw import Draw, early_note
from harness.labelling.edited_prompts import detached_notes
from harness.labelling.question import run_id
from harness.stats.correction import MIN_LABELS, Corrected
from harness.stats.intervals import UNIT
from harness.stats.scores import Mean, Score
from harness.store.manifest import LABELS


class LabelCounts(Result, frozen=True):
    samples: int
    used: int
    not_random: int
    early: int
    """Further down the queue than people have come."""
    unscored: int
    skipped: int = 0
    """Drawn, but left without a label."""
    reused: int = 0
    """How many of `used` were given in other runs."""


class Correction(Result, frozen=True, kw_only=True):
    run: str
    method: Literal["ppi", "rogan-gladen"]
    raw: Score | None
    """The judge's own score."""
    corrected: Corrected | None
    """None where the labels allow no correction. The notes then say why."""
    agreement: Agreement | None
    annotators: Annotators | None = None
    labels_alone: Mean | msgspec.UnsetType | None = msgspec.UNSET
    labels: LabelCounts | None = None
    width: float | None = None
    labels_needed: int | msgspec.UnsetType | None = msgspec.UNSET
    """In all, for an interval of `width`."""
    calibration: str = ""
    selected: Selected | None = None
    stopped_early: bool = False
    notes: list[str]


def correct(draw: Draw, width: float | None = None) -> Correction:
    """Corrects the score by padded PPI++.

    `width` is that of the interval wanted: by default, a tenth of the scale.
    """
    question = draw.queue.question
    run = draw.queue.question.run
    summary = summary_of(run)
    scale = question.grader.scale or UNIT
    raw = summary.of_grader(question.name).score
    width = width or (scale[1] - scale[0]) / 10
    by_criteria = question.rubric and any(step.entry.criterion for step in draw.steps)
    evidence = (OnCriteria if by_criteria else OnAnswers)(draw)
    counts = _counts(draw, evidence)
    result = Correction(
        run=str(run.path),
        method="ppi",
        raw=raw,
        corrected=None,
        agreement=evidence.people.agreement() if evidence.samples else None,
        annotators=evidence.people.annotators(),
        labels_alone=None,
        labels=counts,
        width=width,
        labels_needed=None,
        selected=summary.selected,
        stopped_early=summary.stopped_early,
        notes=[],
    )
    if not question.grader.scores:
        return replace(result, notes=["The grader has no scores, so there is none to correct."])
    if not raw:
        return replace(
            result, notes=["Nothing in the run has a score, so there is none to correct."]
        )
    if draw.is_refused:
        return replace(result, notes=draw.notes)
    notes = [*draw.notes, *_left_out(draw, counts)]
    if question.rubric and not by_criteria:
        notes.append(
            "A rubric's score is corrected from labels on single criteria. "
            f"Label at least {MIN_LABELS} with `harness view` or `harness labels`."
        )
        return replace(result, labels_needed=MIN_LABELS, notes=notes)
    corrected = evidence.estimate()
    result = replace(
        result,
        corrected=corrected,
        labels_alone=evidence.labels_alone() if counts.samples else None,
        labels_needed=evidence.needed(width) if corrected else MIN_LABELS,
    )
    notes += [*_caveats(draw, result, evidence), _next_step(result, counts.samples, draw)]
    return replace(result, notes=notes)


def _counts(draw: Draw, evidence: Evidence) -> LabelCounts:
    unused = draw.unused(evidence.used)
    own = ("", run_id(draw.queue.question.run))
    blind = [label for label in unused if label.is_blind]
    early = sum(label.from_queue for label in blind)
    return LabelCounts(
        samples=evidence.samples,
        used=len(evidence.used),
        not_random=len(unused) - len(blind),
        early=early,
        unscored=len(blind) - early,
        skipped=evidence.skipped,
        reused=sum(label.run_id not in own for label in evidence.used),
    )


def _left_out(draw: Draw, counts: LabelCounts) -> Iterator[str]:
    if counts.reused:
        yield f"Labels reused from other runs with the same answers: {counts.reused:,}."
    if counts.not_random:
        yield f"Labels left out, as they are not a random sample: {counts.not_random:,}."
    if counts.early:
        yield early_note(counts.early)
    if counts.unscored:
        yield f"Labels left out, as they are of nothing that has a score: {counts.unscored:,}."
    if draw.given:
        return
    yield from detached_notes(draw.queue)
    source = draw.queue.question.run.source
    if source and (earlier := Path(source, LABELS)).exists():
        yield f"If the regraded run's labels answer the same question, add --labels {earlier}"


def _caveats(draw: Draw, result: Correction, evidence: Evidence) -> Iterator[str]:
    if not (result.corrected and result.raw):
        return
    question = draw.queue.question
    samples = question.run.table.counts(question.name)
    if missing := samples.failed + samples.unrun:
        yield f"Failed or unrun samples, which neither score covers: {missing:,}."
    if result.stopped_early:
        yield "The run stopped early, which biases both scores. `harness resume` finishes it."
    mean = evidence.judge_on_drawn()
    low, high = mean.interval or result.raw.scale
    # Chance alone hardly ever leaves a gap of twice the interval's half-width.
    if abs(result.raw.value - (low + high) / 2) > high - low:
        yield (
            f"These labels do not look like a random draw: the judge gives their samples "
            f"{mean.value:.3f}, unlike the rest. If they were picked, the correction is wrong."
        )
    elif (result.corrected.weight or 0) < 0.1 and 2 * mean.n < result.raw.n:
        yield "The judge adds little to the labels: its verdicts hardly follow people's."


def _next_step(result: Correction, have: int, draw: Draw) -> str:
    needed = result.labels_needed
    width = result.width
    offered = {item for item, label in draw.given if label.from_queue}
    if not result.corrected and len(offered) >= MIN_LABELS:
        return (
            f"Too few labels count, though {len(offered):,} of these answers have one. New, "
            "changed or skipped samples come ahead of them; `harness labels` asks for just those."
        )
    if not result.corrected:
        state = "Too few labels to correct" if have else "The score is not checked against people"
        return f"{state}. Label at least {MIN_LABELS - have} more at random; 100 is a good start."
    if not needed:
        return (
            f"More labels narrow the interval. To get it to {width:g}, you need a larger run too."
        )
    if needed <= have:
        return f"The interval is within the {width:g} wanted. Report the corrected score."
    return f"For an interval {width:g} wide, label about {needed - have:,} more at random."
