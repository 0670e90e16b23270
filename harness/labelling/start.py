"""How far down a random order people have labelled."""

from collections.abc import Iterable
from enum import Enum, auto

GAP_COST = 9
"""A draw may have one skipped entry for this many labelled ones."""
_HOPELESS = 50 * GAP_COST


class Place(Enum):
    """The state of one place in the order."""

    EMPTY = auto()
    OFFERED = auto()
    """It was labelled because a queue offered it."""
    FILLED = auto()
    """It has a label from another draw, or needs none."""


def labelled_start(places: Iterable[Place]) -> int:
    """The length of the longest start that ends with a label, and has few places skipped.

    Each labelled place earns a point, each empty one costs `GAP_COST`, and the start may not be in
    debt. After a gap, only places that a queue offered earn anything.
    """
    points = length = 0
    has_gap = False
    for count, place in enumerate(places, 1):
        if place is Place.EMPTY:
            points -= GAP_COST
            has_gap = True
        elif place is Place.OFFERED or not has_gap:
            points += 1
            length = count if points >= 0 else length
        elif length == count - 1:
            length = count
        if points < -_HOPELESS:
            break
    return length
