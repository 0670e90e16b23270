"""The score that people would have given a run, from their labels on a random part of it."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from harness.analysis.evidence import Evidence, OnAnswers, OnCriteria
from harness.analysis.figures import Agreement, Annotators, Selected
from harness.analysis.queue import GAP_COST, Queue, Reached
from harness.analysis.summary import summary_of
from harness.core.results import Result
from harness.stats.correction import MIN_LABELS, Corrected
from harness.stats.intervals import UNIT
from harness.stats.scores import Mean, Score
from harness.store.label_pool import LabelPool, Stored, labels_in, regraded
from harness.store.labels import LabelSet
from harness.store.manifest import LABELS
from harness.store.questions import Item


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
    """Those of `used` that were given in other runs."""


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


def correct(labels: LabelSet, width: float | None = None, queue: Queue | None = None) -> Correction:
    """By padded PPI++. `width` is that of the interval wanted: by default, a tenth of the scale.

    A `queue` that the caller has of the same run and grader saves reading it again.
    """
    run, question = labels.run, labels.question
    queue = Queue(run, grader=labels.grader) if queue is None else queue
    summary, scale = summary_of(run), question.grader.scale or UNIT
    raw, width = summary.of_grader(labels.grader).score, width or (scale[1] - scale[0]) / 10
    _recognise_sheet(labels, queue)
    reached = queue.drawn(LabelPool.around(labels) if labels.own else LabelPool([labels], False))
    drawn = _random_draw(labels, reached)
    by_criteria = question.rubric and any(item.criterion for item in drawn)
    evidence = (OnCriteria if by_criteria else OnAnswers)(queue, drawn)
    result = Correction(
        run=str(run.path),
        method="ppi",
        raw=raw,
        corrected=None,
        agreement=evidence.people.agreement() if evidence.samples else None,
        annotators=evidence.people.annotators(),
        labels_alone=None,
        labels=(counts := _counts(labels, evidence)),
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
    notes = list(_left_out(labels, counts))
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
    notes += [*_caveats(labels, result, evidence), _next_step(result, counts.samples)]
    return replace(result, notes=notes)


def _recognise_sheet(labels: LabelSet, queue: Queue) -> None:
    """A sheet that lost its keys is known by its rows, which are the start of the queue."""
    rows = {(label.id, label.criterion) for label in [*labels, *labels.blank]}
    if not labels.blank or len(rows) >= len(queue):
        return
    start = queue.entries[: len(rows)]
    if {entry.id for entry in start} == {id_ for id_, _ in rows}:
        for label in labels:
            label.drawn_from = len(queue)


def _random_draw(labels: LabelSet, reached: Sequence[Reached]) -> dict[Item, list[Stored]]:
    """What the queue has reached, and the labels that the user says are random."""
    items = {
        (i.record.id, i.record.repeat, i.criterion): i for each in reached for i in each.labels
    }
    drawn = {item: list(given) for each in reached for item, given in each.labels.items()}
    for stored in _vouched_for(labels):
        place = stored.label.id, stored.label.repeat, stored.item.criterion
        given = drawn.setdefault(items.setdefault(place, stored.item), [])
        given[:] = [each for each in given if each.label.annotator != stored.label.annotator]
        given.append(stored)
    return drawn


def _vouched_for(labels: LabelSet) -> Iterator[Stored]:
    """The random labels that no queue offered. A regrade takes over those of its source."""
    sources = regraded(labels.run) if labels.own else []
    earlier = [each for path in sources for each in labels_in(path, labels.question)]
    for source in [*reversed(earlier), labels]:
        vouched = [each for each in source if each.drawn == "random" and not each.from_queue]
        records = labels.records
        if source is not labels:
            records = {(r.id, r.repeat): r for r in labels.run.find({each.id for each in vouched})}
        for label in vouched:
            if (theirs := source.item_of(label)) and (
                record := records.get((label.id, label.repeat))
            ):
                own = dataclasses.replace(theirs, question=labels.question, record=record)
                if source is labels or own.key == theirs.key:
                    yield Stored(own, label)


def _counts(labels: LabelSet, evidence: Evidence) -> LabelCounts:
    used = {id(label) for label in evidence.used}
    unused = [label for label in labels if id(label) not in used]
    random = [label for label in unused if label.drawn == "random"]
    early = sum(label.from_queue for label in random)
    return LabelCounts(
        samples=evidence.samples,
        used=len(used),
        not_random=len(unused) - len(random),
        early=early,
        unscored=len(random) - early,
        skipped=evidence.skipped,
        reused=len(used) - (len(labels) - len(unused)),
    )


def skipped_note(count: int) -> str:
    return (
        f"Drawn but not labelled: {count:,}. People skip the hard ones, so the interval "
        "allows for any label on them. Label them to narrow it."
    )


def early_note(count: int, what: str = "Labels") -> str:
    return (
        f"{what} left out, as they cover only a part of the run's random order: {count:,}. "
        f"They count once at most 1 in {GAP_COST + 1} ahead of them lacks a label. "
        "Fill in the sheet's blank rows by their `order`, or label on in the viewer."
    )


def _left_out(labels: LabelSet, counts: LabelCounts) -> Iterator[str]:
    if labels.unfilled:
        yield f"`choice` is blank in every row of {labels.file}. Was the file saved?"
    if labels.replaced:
        yield (
            f"Labels that replace earlier, different ones: {labels.replaced:,}. If two people "
            "labelled, give each sheet an `annotator` column and pass both again."
        )
    if counts.reused:
        yield f"Labels reused from other runs with the same answers: {counts.reused:,}."
    if counts.skipped:
        yield skipped_note(counts.skipped)
    if labels.blank and not any(label.from_queue for label in labels):
        yield (
            f"Rows without a label: {len(labels.blank):,}. If people chose which to skip, the "
            "correction is biased. A sheet of `harness labels` allows for that."
        )
    if counts.not_random:
        yield f"Labels left out, as they are not a random sample: {counts.not_random:,}."
    if counts.early:
        yield early_note(counts.early)
    source = labels.run.source
    if source and not counts.used and (earlier := Path(source, LABELS)).exists():
        yield f"If the regraded run's labels answer the same question, add --labels {earlier}"
    if counts.unscored:
        yield f"Labels left out, as they are of nothing that has a score: {counts.unscored:,}."
    if others := sum(map(labels.asks_otherwise, labels)):
        yield f"Labels given to another prompt or reference than this run's: {others:,}."


def _caveats(labels: LabelSet, result: Correction, evidence: Evidence) -> Iterator[str]:
    if not (result.corrected and result.raw):
        return
    samples = labels.run.counts
    if missing := samples.failed + samples.unrun:
        yield f"Failed or unrun samples, which neither score covers: {missing:,}."
    if result.stopped_early:
        yield "The run stopped early, which biases both scores. `harness resume` finishes it."
    mean = evidence.judge_on_drawn()
    low, high = mean.interval or result.raw.scale
    # Twice the interval's reach: chance alone does this to hardly any draw.
    if abs(result.raw.value - (low + high) / 2) > high - low:
        yield (
            f"These labels do not look like a random draw: the judge gives their samples "
            f"{mean.value:.3f}, unlike the rest. If they were picked, the correction is wrong."
        )
    elif (result.corrected.weight or 0) < 0.1 and 2 * mean.n < result.raw.n:
        yield "The judge adds little to the labels: its verdicts hardly follow people's."


def _next_step(result: Correction, have: int) -> str:
    needed, width = result.labels_needed, result.width
    if not result.corrected:
        state = "Too few labels to correct" if have else "The score is not checked against people"
        return f"{state}. Label at least {MIN_LABELS - have} more at random; 100 is a good start."
    if not needed:
        return f"More labels narrow the interval, but one {width:g} wide takes a larger run too."
    if needed <= have:
        return f"The interval is within the {width:g} wanted. Report the corrected score."
    return f"For an interval {width:g} wide, label about {needed - have:,} more at random."
