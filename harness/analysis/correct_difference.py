"""The difference that people would have found between two runs.

An answer that is the same in both adds exactly 0 to it, so only changed answers need labels.
"""

from collections.abc import Iterator, Sequence
from math import isnan, sqrt

from msgspec.structs import replace

from harness.analysis.comparison import Comparison, CorrectedDifference, DifferenceLabels
from harness.analysis.correct import early_note, skipped_note
from harness.analysis.evidence import human_score
from harness.analysis.pairing import Pairing
from harness.analysis.queue import Queue, Reached, labelled_start
from harness.stats.correction import MIN_LABELS, between, corrected_difference
from harness.stats.intervals import UNIT, Z, clip
from harness.store.label_pool import LabelPool
from harness.store.labels import LabelSet


def with_correction(
    result: Comparison, pairing: Pairing, grader: str, given: Sequence[LabelSet]
) -> tuple[Comparison, list[str]]:
    """Also returns the notes on the labels. Unless they are `given`, they are the runs' own."""
    own = given or [LabelSet(run, grader=name) for run, name in pairing.graders(grader)]
    one_question = own[0].question.digest == own[1].question.digest
    if not (given or (one_question and any(LabelPool.around(*own)))):
        return result, []
    found = Difference(Queue(pairing.baseline, pairing.candidate, grader), own)
    if not (given or found.labels.samples):
        return result, []
    corrected = found.with_sampling_error(result.moments[2] if result.moments else 1)
    return replace(result, corrected=corrected, labels=found.labels), list(found.notes())


def pooled_correction(
    result: Comparison, members: Sequence[Comparison], weights: Sequence[float]
) -> Comparison:
    """A set's corrected difference. A member without labels counts with the judge's difference."""
    counts = [member.labels for member in members if member.corrected and member.labels]
    estimates = [member.corrected or member.difference for member in members]
    if not (counts and all(each.interval for each in estimates)):
        return result
    span = result.scale[1] - result.scale[0]
    value = below = above = 0.0
    for member, each, weight in zip(members, estimates, weights, strict=True):
        share = weight / sum(weights) * span / (member.scale[1] - member.scale[0] or 1)
        centre, (low, high) = each.value or 0, each.interval or (0, 0)
        value += share * centre
        below += (share * (centre - low)) ** 2
        above += (share * (high - centre)) ** 2
    labels = DifferenceLabels(
        changed=sum(each.changed for each in counts),
        samples=sum(each.samples for each in counts),
        skipped=sum(each.skipped for each in counts),
        needed=None,
        width=span / 10,
    )
    corrected = CorrectedDifference(value, (value - sqrt(below), value + sqrt(above)))
    return replace(result, corrected=corrected, labels=labels)


class Difference:
    def __init__(self, queue: Queue, given: Sequence[LabelSet] = (), width: float | None = None):
        """`given` has each run's labels. By default, they are those that it holds itself."""
        reached, self._unused, self._halves = _random_draw(queue, given)
        self._queue, self._reached = queue, reached
        self._repeated = any(question.run.spec.repeats > 1 for question in queue.questions)
        low, high = queue.question.grader.scale or UNIT
        self._span = high - low
        skipped = sum(step.skipped for step in reached)
        self._least = min(MIN_LABELS, len(queue))
        self.labels = DifferenceLabels(
            len(queue), len(reached) - skipped, skipped, self._least, width or self._span / 10
        )
        self.corrected: CorrectedDifference | None = None
        if self.labels.samples < self._least or not queue.question.grader.scores:
            return
        judged = [queue.judged[step.entry] for step in reached]
        known = judged, list(queue.judged.values()), queue.pairs
        lowest, highest = (corrected_difference(self._human(end), *known) for end in (0, 1))
        found = between(lowest, highest)
        interval = found.interval[0] * self._span, found.interval[1] * self._span
        self.corrected = CorrectedDifference(found.value * self._span, interval, found.weight)
        needed = self._needed((lowest.interval[1] - lowest.interval[0]) * self._span)
        self.labels = replace(self.labels, needed=needed)

    def with_sampling_error(self, size: float) -> CorrectedDifference | None:
        """`size` is the effective number of samples, which clusters make smaller."""
        if not self.corrected:
            return None
        value, (low, high) = self.corrected.value or 0, self.corrected.interval
        squares = sum(change**2 for change in self._human(0.5)) / (len(self._reached) or 1)
        squares *= len(self._queue) / self._queue.pairs
        padded = (size * max(squares - (value / self._span) ** 2, 0) + Z**2 / 2) / (size + Z**2)
        reach = sqrt(((high - low) / 2) ** 2 + (Z * self._span) ** 2 * padded / (size + Z**2))
        ends = -self._span, self._span
        on_new_samples = clip(value - reach, ends), clip(value + reach, ends)
        # No label covers the other repeats.
        interval = on_new_samples if self._repeated else self.corrected.interval
        return replace(self.corrected, interval=interval, on_new_samples=on_new_samples)

    def notes(self) -> Iterator[str]:
        labels = self.labels
        if labels.skipped:
            yield skipped_note(labels.skipped)
        if self._unused:
            yield early_note(self._unused, "Labelled samples")
        if self._halves:
            yield f"Changed samples left out, as not both answers are labelled: {self._halves:,}."
        if self._repeated:
            yield "The corrected difference goes by one repeat of each sample, and allows for that."
        if not self.corrected:
            yield (
                "Too few labels to correct the difference. Label both answers of at least "
                f"{self._least - labels.samples} more changed samples, drawn at random."
            )
        elif (labels.needed or 0) > labels.samples:
            yield (
                f"For a corrected interval {labels.width:g} wide, label about "
                f"{(labels.needed or 0) - labels.samples:,} more changed samples."
            )

    def _human(self, favour: float) -> list[float]:
        """On 0-1. At a `favour` of 0 a skipped label goes against the candidate; at 1, for it."""
        changes = []
        for step in self._reached:
            change = 0.0
            for item, labels in step.labels.items():
                weight = item.weight * (-1 if item.question is self._queue.question else 1)
                score = item.question.grader.share(human_score(item, labels))
                change += weight * (
                    score if not isnan(score) else favour if weight > 0 else 1 - favour
                )
            changes.append(change)
        return changes

    def _needed(self, width_now: float) -> int:
        """The squared width goes with (1 - labelled/changed) / (labelled + z²)."""
        have, changed = len(self._reached), len(self._queue)
        if width_now <= self.labels.width:
            return have
        allowed = (self.labels.width / width_now) ** 2 * (1 - have / changed) / (have + Z**2)
        return min(int((1 - allowed * Z**2) / (allowed + 1 / changed)) + 1, changed)


def _random_draw(queue: Queue, given: Sequence[LabelSet]) -> tuple[list[Reached], int, int]:
    """The changed samples that count, and how many others are labelled in full and in part."""
    given = given or [LabelSet(each.run, grader=each.name) for each in queue.questions]
    own = given[0].own
    pool = LabelPool.around(*given) if own else LabelPool(given, shared=False)
    blank = {label.id for labels in given for label in labels.blank}
    ids = {label.id for labels in given for label in labels} | blank
    listed = [queue.reach(entry, pool) for entry in queue.entries if entry.id in ids]
    whole = [step for step in listed if not step.skipped]
    if own:
        reached = queue.drawn(pool)
        done = {step.entry for step in reached}
        reached += [step for step in whole if step.entry not in done and _is_vouched_for(step)]
    else:
        drawn = (step for step in listed if step.entry.id in blank or _is_random(step))
        reached = labelled_start(drawn, all_offered=True)
    done = {step.entry for step in reached}
    unused = sum(step.entry not in done and _is_random(step) for step in whole)
    halves = sum(step.skipped and step.entry.id not in blank for step in listed)
    return reached, unused, 0 if own else halves


def _is_random(step: Reached) -> bool:
    return all(any(label.drawn == "random" for _, label in each) for each in step.labels.values())


def _is_vouched_for(step: Reached) -> bool:
    """Whether the user's own random draws from these runs, and no queue, led to both answers."""
    return all(
        label.drawn == "random" and not label.from_queue and labelled.place == item.place
        for item, each in step.labels.items()
        for labelled, label in each
    )
