"""Whether a judge's scores move with people's. Each measure is None if a side is constant."""

from collections.abc import Sequence
from math import atanh, sqrt, tanh
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Array
from harness.stats.clusters import Labels, by_cluster
from harness.stats.intervals import Estimate, Values, Z, clip

ClusterLabels = Labels | None

_CORNER_WEIGHTS = {-1: 0.2, 1: 0.5}
"""Made-up units at each corner of the scatter plot, for the extremes that a sample may lack.

By the end of the interval. The low end needs less, as the atanh scale already stretches it.
"""
_TINY = 1e-12


class _End(NamedTuple):
    """One end of an interval: -1 or 1, and Pearson's r of the data padded towards it.

    `error` is the standard error of atanh(r), and `padding` the made-up share of the data.
    """

    side: int
    r: float
    error: float
    padding: float


def pearson(human: Values, judge: Values, clusters: ClusterLabels = None) -> Estimate | None:
    if not _varies(human, judge):
        return None
    x, y, labels = _ordered(human, judge, clusters)
    return _fisher(np.corrcoef(x, y)[0, 1], _ends(x, y, labels))


def spearman(human: Values, judge: Values, clusters: ClusterLabels = None) -> Estimate | None:
    from scipy.stats import rankdata

    return pearson(rankdata(human), rankdata(judge), clusters)


def kendall(human: Values, judge: Values, clusters: ClusterLabels = None) -> Estimate | None:
    """Tau-b. Its standard error is Spearman's, which is the larger on the atanh scale."""
    from scipy.stats import kendalltau, rankdata

    if not _varies(human, judge):
        return None
    tau = kendalltau(human, judge).statistic
    ends = _ends(*_ordered(rankdata(human), rankdata(judge), clusters))
    return _fisher(tau, [end._replace(r=tau + end.padding * (end.side - tau)) for end in ends])


def _varies(x: Values, y: Values) -> bool:
    return bool(len(x) and np.ptp(x) and np.ptp(y))


def _ordered(x: Values, y: Values, clusters: ClusterLabels) -> tuple[Array, Array, Array | None]:
    """Sorted, so that rounding does not depend on the order of the samples."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    order = np.lexsort((x, y))
    labels = None if clusters is None else np.asarray(clusters)[order]
    return x[order], y[order], labels


def _ends(x: Array, y: Array, clusters: Array | None) -> list[_End]:
    """The low end is padded at the two corners that disagree, and the high end at the others."""
    n = len(x)
    units = by_cluster(x, clusters).size
    if round(units, 6) <= 3:
        return []
    ends = []
    for side, corner in _CORNER_WEIGHTS.items():
        total = units + 2 * corner
        shares = np.append(np.full(n, units / n), [corner] * 2) / total
        r, influence = _weighted_correlation(
            np.append(x, [x.min(), x.max()]), np.append(y, [y.min(), y.max()][::side]), shares
        )
        squares = by_cluster(influence[:n], clusters).sum_of_squares
        squares += corner * (influence[n:] ** 2).sum()
        # As in Fisher's interval, three units are spent on the fit itself.
        error = sqrt(squares / (total * (total - 3))) / max(1 - r**2, _TINY)
        ends.append(_End(side, r, error, 2 * corner / total))
    return ends


def _weighted_correlation(x: Array, y: Array, shares: Array) -> tuple[float, Array]:
    """Pearson's r, and each point's influence: how fast r changes as weight moves to it."""
    centred = (side - np.average(side, weights=shares) for side in (x, y))
    u, v = (side / sqrt(np.average(side**2, weights=shares)) for side in centred)
    r = float(np.average(u * v, weights=shares))
    return r, u * v - r * (u**2 + v**2) / 2


def _fisher(value: float, ends: Sequence[_End]) -> Estimate:
    """Normal limits on the atanh scale, stretched if need be to hold the value."""
    value = clip(value, (-1, 1))
    if not ends:
        return Estimate(value, None)
    low, high = (
        tanh(atanh(clip(end.r, (_TINY - 1, 1 - _TINY))) + end.side * Z * end.error) for end in ends
    )
    return Estimate(value, (min(low, value), max(high, value)))
