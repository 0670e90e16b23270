"""How far down a random order people have labelled."""

from collections.abc import Iterable
from enum import Enum, auto

GAP_COST = 9
"""A draw reaches past a skipped entry only if more than this many labelled ones make up for it."""
_HOPELESS = 50 * GAP_COST


class Place(Enum):
    """The state of one place in the order."""

    EMPTY = auto()
    OFFERED = auto()
    """It was labelled because a queue offered it."""
    FILLED = auto()
    """It has a label from another draw, or needs none."""


def labelled_start(places: Iterable[Place]) -> int:
    """The length of the longest start in which few places were skipped.

    People skip hard samples, and where they stop must not depend on that. So each labelled place
    earns a point, each empty one costs `GAP_COST`, and the start ends where the points are highest.
    After a gap, only places that a queue offered earn anything.
    """
    points = best = length = 0
    has_gap = False
    for count, place in enumerate(places, 1):
        if place is Place.EMPTY:
            points = points - GAP_COST
            has_gap = True
        elif place is Place.OFFERED or not has_gap:
            points += 1
        if points > best or (points == best and length == count - 1):
            best, length = points, count
        elif points < best - _HOPELESS:
            break
    return length
