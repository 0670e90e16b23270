"""The axes of plots."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from harness.stats.intervals import Estimate


def along(value: float, scale: Sequence[float]) -> str:
    """A place on an axis."""
    low, high = scale
    return f"{min(max((value - low) / (high - low or 1), 0), 1):.2%}"


def round_above(half_width: float) -> float:
    step = 10.0 ** math.floor(math.log10(half_width or 1))
    return step * next(steps for steps in (1, 2, 4, 6, 10, 20) if steps * step >= half_width)


def around(middle: float, figures: Iterable[Estimate]) -> tuple[float, float]:
    """An axis with round ends that holds every interval."""
    ends = (end for each in figures for end in each.interval or [each.value or middle])
    half_width = round_above(max((abs(end - middle) for end in ends), default=0))
    return middle - half_width, middle + half_width


def zoomed(figures: Iterable[Estimate | None], scale: Sequence[float]) -> Sequence[float]:
    """The fifths of the scale that hold every interval."""
    ends = [end for each in figures if each for end in each.interval or scale] or scale
    low = scale[0]
    step = (scale[1] - scale[0]) / 5 or 1
    first = min(math.floor((min(ends) - low) / step), 4)
    return low + step * first, low + step * max(math.ceil((max(ends) - low) / step), first + 1)


def by_scale(rows: Iterable[Sequence[Any]]) -> dict[tuple[float, ...], list[Sequence[Any]]]:
    """Rows of (name, score, link), grouped so that each plot has one axis."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[1].scale if row[1] else (0, 1))].append(row)
    return groups


def worst_first(rows: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    """Rows of (name, figure, link). Those without a figure lead."""
    return sorted(rows, key=lambda row: _merit(row[1]))


def _merit(figure: Estimate | None) -> float:
    if figure is None or figure.value is None:
        return -math.inf
    return figure.value if getattr(figure, "higher_is_better", True) else -figure.value


def decades(values: Iterable[float]) -> range:
    """The powers of ten of a log axis that holds these positive values."""
    powers = [math.log10(each) for each in values]
    low = math.floor(min(powers))
    return range(low, max(math.ceil(max(powers)), low + 1) + 1)
