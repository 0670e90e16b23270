"""How far labelling has come. It holds no score, since knowing one sways the next label."""

from harness.analysis.correct import correct
from harness.analysis.correct_difference import Difference
from harness.analysis.queue import Queue
from harness.core.results import Result
from harness.stats.intervals import Estimate
from harness.store.labels import LabelSet


class Progress(Result, frozen=True):
    """Counts are of a queue's entries."""

    labelled: int
    skipped: int
    size: int
    width: float | None
    """Of the corrected interval. None until there is one."""
    wanted: float
    needed: int | None
    """In all, for the width wanted. None if labelling everything would not give it."""


def progress(queue: Queue, width: float | None = None) -> Progress:
    if len(queue.questions) == 2:
        found = Difference(queue, width=width)
        labels, now = found.labels, _width(found.corrected)
        return Progress(
            labels.samples, labels.skipped, len(queue), now, labels.width, labels.needed
        )
    result = correct(LabelSet(queue.question.run, grader=queue.question.name), width, queue=queue)
    done = (result.labels.samples, result.labels.skipped) if result.labels else (0, 0)
    now, needed = _width(result.corrected), result.labels_needed or None
    return Progress(*done, len(queue), now, result.width or 0, needed)


def _width(estimate: Estimate | None) -> float | None:
    return estimate.interval[1] - estimate.interval[0] if estimate and estimate.interval else None
