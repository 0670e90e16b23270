"""How far labelling has come. It holds no score, since knowing one sways the next label."""

from harness.analysis.correct import correct
from harness.core.results import Result
from harness.labelling.draw import Draw
from harness.stats.intervals import Estimate

PLANNED = 100
"""The changed samples to label. A goal that followed the results would find false differences."""


class Progress(Result, frozen=True):
    """Counts are of a queue's entries."""

    labelled: int
    skipped: int
    size: int
    width: float | None
    """The width of the corrected interval. None until there is one."""
    wanted: float
    needed: int | None
    """In all, for the width wanted. None if labelling everything would not give it."""


def progress(draw: Draw, width: float | None = None) -> Progress:
    queue = draw.queue
    if queue.is_paired:
        skipped = len(draw.steps) - draw.labelled
        return Progress(draw.labelled, skipped, len(queue), None, 0, min(PLANNED, len(queue)))
    result = correct(draw, width)
    done = (result.labels.samples, result.labels.skipped) if result.labels else (0, 0)
    now = _width(result.corrected)
    needed = result.labels_needed or None
    return Progress(*done, len(queue), now, result.width or 0, needed)


def _width(estimate: Estimate | None) -> float | None:
    return estimate.interval[1] - estimate.interval[0] if estimate and estimate.interval else None
