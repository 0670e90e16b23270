"""The difference that people would have found between two runs.

An answer that is the same in both adds exactly 0 to it, so only changed answers need labels.
"""

from collections.abc import Iterator, Sequence
from math import isnan, sqrt
from typing import NamedTuple

from msgspec.structs import replace

from harness.analysis.comparison import Comparison, CorrectedDifference, DifferenceLabels
from harness.analysis.evidence import human_score
from harness.errors import user_error
from harness.labelling.draw import Draw, draw, early_note
from harness.labelling.queue import Queue
from harness.labelling.sources import source_for
from harness.labelling.store import LabelStore, Registries
from harness.specs.dataset import DatasetSpec
from harness.stats.correction import (
    MIN_LABELS,
    Corrected,
    between,
    corrected_difference,
    with_sampling_error,
)
from harness.stats.intervals import UNIT, Z
from harness.stats.paired import detectable_effect, least_detectable_share
from harness.store.pairing import Pairing


class LabelUse(NamedTuple):
    """Which labels a comparison takes."""

    registry: Registries = None
    given: DatasetSpec | None = None
    is_required: bool = False
    """The user asks for a correction, so it is reported if there is none."""
    is_for_judges: bool = False
    """The runs have a judge, and a rule beside one needs no labels."""


def with_correction(
    result: Comparison, pairing: Pairing, grader: str, use: LabelUse
) -> tuple[Comparison, list[str]]:
    """Adds the difference that labels correct, and returns notes on those labels."""
    if not pairing.paired or len(pairing.baseline.runs) > 1:
        if use.is_required:
            cause = "labels correct the paired difference from a single run"
            raise user_error(cause, "name one baseline, and leave out --unpaired")
        return result, []
    runs = pairing.baseline.first, pairing.candidate
    queue = Queue(*runs, grader, LabelStore.of(*runs, registry=use.registry))
    needs_labels = queue.question.has_judge or use.given or not use.is_for_judges
    is_required = use.is_required and needs_labels
    source = source_for(queue, use.given)
    if not (is_required or (source.labels and queue.asks_one_question)):
        return result, []
    drawn = draw(queue, source)
    if not (is_required or drawn.used or drawn.is_refused):
        return result, []
    found = Difference(drawn, result.moments[2] if result.moments else 1)
    result = replace(result, corrected=found.corrected, labels=found.labels)
    return _with_detectable(result), list(found.notes())


def _with_detectable(result: Comparison) -> Comparison:
    """A change that people would see is found only as well as their labels allow."""
    if not (result.corrected and result.labels):
        return result
    low, high = result.corrected.interval
    least = least_detectable_share(result.n)
    if labelled := result.labels.samples:
        least = max(least, least_detectable_share(labelled) * result.labels.changed / result.n)
    span = result.scale[1] - result.scale[0]
    from_noise = detectable_effect((high - low) / (2 * Z)) or 0
    return replace(result, detectable=max(from_noise, span * least))


def pooled_correction(
    result: Comparison, members: Sequence[Comparison], weights: Sequence[float], is_required: bool
) -> Comparison:
    """A set's. Unless it `is_required`, a member without labels counts with the judge's."""
    if not (counts := [member.labels for member in members if member.labels]):
        return result
    span = result.scale[1] - result.scale[0]
    labels = DifferenceLabels(
        changed=sum(each.changed for each in counts),
        samples=sum(each.samples for each in counts),
        skipped=sum(each.skipped for each in counts),
        needed=None,
        width=span / 10,
    )
    estimates = [member.corrected or member.difference for member in members]
    are_corrected = [bool(each.corrected) for each in members if each.labels]
    is_enough = all(are_corrected) if is_required else any(are_corrected)
    if not (is_enough and all(each.interval for each in estimates)):
        return replace(result, corrected=None, labels=labels)
    value = below = above = 0.0
    for member, each, weight in zip(members, estimates, weights, strict=True):
        share = weight / sum(weights) * span / (member.scale[1] - member.scale[0] or 1)
        centre = each.value or 0
        (low, high) = each.interval or (0, 0)
        value += share * centre
        below += (share * (centre - low)) ** 2
        above += (share * (high - centre)) ** 2
    corrected = CorrectedDifference(value, (value - sqrt(below), value + sqrt(above)))
    return replace(result, corrected=corrected, labels=labels)


class Difference:
    def __init__(self, drawn: Draw, size: float) -> None:
        """`size` is the effective number of samples, which clusters make smaller."""
        self._drawn = drawn
        self._queue = drawn.queue
        self._steps = drawn.steps
        queue = drawn.queue
        low, high = queue.question.grader.scale or UNIT
        self._span = high - low
        self._least = min(MIN_LABELS, len(queue))
        self._is_repeated = any(question.run.spec.repeats > 1 for question in queue.questions)
        skipped = len(drawn.steps) - drawn.labelled
        self.labels = DifferenceLabels(
            len(queue), drawn.labelled, skipped, self._least, self._span / 10
        )
        self.corrected: CorrectedDifference | None = None
        if drawn.labelled < self._least or not queue.question.grader.scores:
            return
        changed = list(queue.judged.values())
        lowest, highest = (
            corrected_difference(self._human(favour), self._judged(favour), changed, queue.pairs)
            for favour in (0, 1)
        )
        self.corrected = self._with_sampling_error(between(lowest, highest), size)
        needed = self._needed((lowest.interval[1] - lowest.interval[0]) * self._span)
        self.labels = replace(self.labels, needed=needed)

    def notes(self) -> Iterator[str]:
        labels = self.labels
        drawn = self._drawn
        yield from drawn.notes
        if drawn.is_refused:
            return
        changed = {entry.id for entry in self._queue.entries}
        unused = [each for each in drawn.unused(drawn.used) if each.is_blind and each.id in changed]
        if early := sum(label.from_queue for label in unused):
            yield early_note(early)
        if halves := len(unused) - early:
            yield f"Labels left out, as they are not on both answers of a draw: {halves:,}."
        if self._is_repeated:
            yield "The corrected difference goes by one random repeat of each sample."
        if not self.corrected:
            yield (
                "Too few labels to correct the difference. Label both answers of at least "
                f"{self._least - labels.samples} more changed samples, drawn at random."
            )
        elif (labels.needed or 0) > labels.samples:
            yield (
                f"For an interval {labels.width:g} wide on these samples, label about "
                f"{(labels.needed or 0) - labels.samples:,} more changed samples before you "
                "look again."
            )

    def _with_sampling_error(self, found: Corrected, size: float) -> CorrectedDifference:
        """`found` is on 0-1, and is about the samples that were run."""
        share = len(self._queue) / self._queue.pairs
        whole = with_sampling_error(found, self._human(0.5), share, size)
        # No label covers the other repeats, so only the whole interval allows for them.
        interval, on_these = (
            (each.interval[0] * self._span, each.interval[1] * self._span)
            for each in (whole, whole if self._is_repeated else found)
        )
        return CorrectedDifference(found.value * self._span, interval, found.weight, on_these)

    def _human(self, favour: float) -> list[float]:
        """The scores are normalised to 0-1.

        At a `favour` of 0 a skipped label goes against the candidate; at 1, for it.
        """
        changes = []
        for step in self._steps:
            change = 0.0
            for item, labels in step.labels.items():
                weight = item.weight * (-1 if item.question is self._queue.question else 1)
                score = item.question.grader.normalised(human_score(item, labels))
                if isnan(score):
                    score = favour if weight > 0 else 1 - favour
                change += weight * score
            changes.append(change)
        return changes

    def _judged(self, favour: float) -> list[float]:
        """A verdict on a worked example may hide any error, so it is put at the other end."""
        judged = self._queue.judged
        return [1 - 2 * favour if s.is_known_to_judge else judged[s.entry] for s in self._steps]

    def _needed(self, width_now: float) -> int:
        """The squared width goes with (1 - labelled/changed) / (labelled + z²)."""
        have, changed = len(self._steps), len(self._queue)
        if width_now <= self.labels.width:
            return have
        allowed = (self.labels.width / width_now) ** 2 * (1 - have / changed) / (have + Z**2)
        return min(int((1 - allowed * Z**2) / (allowed + 1 / changed)) + 1, changed)
