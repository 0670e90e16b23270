"""How far down a random order people have labelled."""

from collections.abc import Iterable
from enum import Enum, auto

LABELS_PER_GAP = 9
"""A draw has at least this many labelled places for each one without a label."""
_LABELS_PER_SKIP = 2
_HOPELESS = 50 * LABELS_PER_GAP


class Place(Enum):
    """The state of one place in the order."""

    EMPTY = auto()
    """It has no label, and nobody is known to have been asked for one."""
    SKIPPED = auto()
    """It was on a sheet, but has no label."""
    OFFERED = auto()
    """It was labelled because a queue offered it."""
    FILLED = auto()
    """It has a label from another draw, or needs none."""


def labelled_start(places: Iterable[Place]) -> int:
    """The length of the start of the order that counts as a draw.

    A gap widens the interval, so the draw goes past one only if enough labels follow. Each label
    earns a point, each gap costs several, and the draw ends where the points are highest. A row
    that was skipped costs less than one that nobody was asked for. After a gap, only places that a
    queue offered earn anything.
    """
    points = best = length = labels = gaps = 0
    for count, place in enumerate(places, 1):
        if place in (Place.EMPTY, Place.SKIPPED):
            points -= LABELS_PER_GAP if place is Place.EMPTY else _LABELS_PER_SKIP
            gaps += 1
        elif place is Place.OFFERED or not gaps:
            points += 1
            labels += 1
        is_best = points > best or (points == best and length == count - 1)
        if is_best and labels >= LABELS_PER_GAP * gaps:
            best, length = points, count
        elif points < best - _HOPELESS:
            break
    return length
