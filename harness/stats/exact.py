"""An exact test of whether something is commoner in a random part than in the rest."""

from math import comb


def excess_p_value(in_part: int, in_all: int, part: int, total: int) -> float:
    """Fisher's one-sided p-value: the chance of this many cases or more in a part of this size."""
    counts = range(in_part, min(in_all, part) + 1)
    ways = sum(comb(in_all, count) * comb(total - in_all, part - count) for count in counts)
    return ways / comb(total, part)
