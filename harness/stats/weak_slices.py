"""Which of many overlapping slices score lower than the rest by more than chance."""

from collections.abc import Container, Sequence
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Floats, Ints, run_starts
from harness.stats.paired import LEVEL, holm

FEWEST_CLUSTERS = 10
"""On each side of a slice."""
MOST_FOUND = 5
_LEVEL_ON_ITS_OWN = 0.01
"""A slice must still reach this outside those that were found before it."""


class WeakSlice(NamedTuple):
    candidate: int
    p_holm: float


def weak_slices(
    scores: Floats, clusters: Ints, candidates: Sequence[Ints], symptoms: Container[int] = ()
) -> list[WeakSlice]:
    """The surest first. `clusters` is sorted, and each candidate lists its rows in order.

    Of candidates with the same rows, the first stands for all. The candidates numbered in
    `symptoms` come last, since one that follows from failing would hide every cause.
    """
    test = _Test(scores, clusters)
    seen = set[int]()
    p_values = {}
    for number, rows in enumerate(candidates):
        if (key := hash(rows.tobytes())) not in seen and (p := test.p_value(rows)) is not None:
            p_values[number] = p
        seen.add(key)
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    found = list[WeakSlice]()
    is_left = np.ones(len(scores), bool)
    clear = [number for number in p_values if adjusted[number] <= LEVEL]
    for number in sorted(clear, key=lambda number: (number in symptoms, p_values[number])):
        if len(found) == MOST_FOUND:
            break
        rows = candidates[number]
        if found:
            p = test.p_value((is_left.cumsum() - 1)[rows[is_left[rows]]])
            if p is None or p > _LEVEL_ON_ITS_OWN:
                continue
        found.append(WeakSlice(number, adjusted[number]))
        is_left[rows] = False
        test = _Test(scores[is_left], clusters[is_left])
    return found


class _Test:
    """A one-sided test of whether some rows score lower than the others."""

    def __init__(self, scores: Floats, clusters: Ints) -> None:
        starts = run_starts(clusters)
        self._sizes = np.diff(starts, append=len(scores))
        self._cluster = np.arange(len(starts)).repeat(self._sizes)
        self._residuals = scores - scores.mean()
        self._totals = np.add.reduceat(self._residuals, starts)
        self._is_high = scores == scores.max()
        self._high_count = int(self._is_high.sum())
        is_binary = bool((self._is_high | (scores == scores.min())).all())
        self._is_exact = is_binary and len(starts) == len(scores)
        self._log_factorial = np.append(0, np.log(np.arange(1, len(scores) + 1)).cumsum())
        self._variance = float(self._residuals.var())
        self._squares = float(self._totals @ self._totals), float(self._sizes @ self._sizes)

    def p_value(self, rows: Ints) -> float | None:
        """The p-value, or None if either side has too few clusters."""
        if len(rows) < FEWEST_CLUSTERS:
            return None
        starts = run_starts(self._cluster[rows])
        clusters = self._cluster[rows[starts]]
        inside = np.diff(starts, append=len(rows))
        outside = len(self._sizes) - int((inside == self._sizes[clusters]).sum())
        if min(len(clusters), outside) < FEWEST_CLUSTERS:
            return None
        if self._is_exact:
            return self._fisher(len(rows), int(self._is_high[rows].sum()))
        totals = np.add.reduceat(self._residuals[rows], starts)
        share = len(rows) / len(self._cluster)
        (of_scores, of_sizes) = self._squares

        def squares(own: np.ndarray, whole: np.ndarray, of_all: float) -> float:
            """Over clusters, the squared total of (in the slice - share) times some values."""
            return float(own @ own - 2 * share * (own @ whole[clusters])) + share**2 * of_all

        # Each of these variances is too small in some case that another covers: a slice with a
        # wider spread than the rest, or clusters of alike scores that it happens to miss.
        variance = max(
            self._variance * len(rows) * (1 - share),
            squares(totals, self._totals, of_scores),
            squares(inside, self._sizes, of_sizes) * of_scores / of_sizes,
        )
        return erfc(-float(totals.sum()) / sqrt(2 * variance)) / 2 if variance > 0 else 1.0

    def _fisher(self, size: int, passes: int) -> float:
        total = len(self._cluster)
        high = self._high_count
        log_factorial = self._log_factorial

        def log_choose(n: int, k: int | Ints) -> Floats:
            ways: Floats = log_factorial[n] - log_factorial[k] - log_factorial[n - k]
            return ways

        fewer = np.arange(max(0, size - (total - high)), passes + 1)
        ways = log_choose(high, fewer) + log_choose(total - high, size - fewer)
        return min(float(np.exp(ways - log_choose(total, size)).sum()), 1.0)
