"""Samples that come in clusters. The cluster, not the sample, is the unit of evidence."""

from collections.abc import Hashable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.core.arrays import Array, run_starts

Labels = Sequence[Hashable] | Array


class Clusters(NamedTuple):
    """Each cluster's share of the total weight, and its mean."""

    shares: Array
    means: Array

    @property
    def mean(self) -> float:
        return float((self.shares * self.means).sum())

    @property
    def size(self) -> float:
        """Kish's effective number: how many equal clusters carry as much evidence as these."""
        return float(1 / (self.shares**2).sum())

    @property
    def variance_of_mean(self) -> float:
        if not np.ptp(self.means):
            return 0.0
        return float(((self.shares * (self.means - self.mean)) ** 2).sum())

    @property
    def sum_of_squares(self) -> float:
        """The sum of the clusters' squared totals, where a typical cluster has a weight of 1."""
        return float(((self.size * self.shares * self.means) ** 2).sum())


def by_cluster(
    values: ArrayLike, clusters: Labels | None, weights: ArrayLike | None = None
) -> Clusters:
    """Needs one value or more. Without clusters, each value is its own."""
    numbers = np.asarray(values, dtype=float)
    labels = np.arange(len(numbers)) if clusters is None else np.asarray(clusters)
    # Sorting the values too keeps rounding independent of their order.
    order = np.lexsort((numbers, labels))
    numbers = numbers[order]
    starts = run_starts(labels[order])
    if weights is None:
        sizes = np.diff(starts, append=len(order))
    else:
        ordered = np.asarray(weights, dtype=float)[order]
        numbers *= ordered
        sizes = np.add.reduceat(ordered, starts)
    return Clusters(sizes / sizes.sum(), np.add.reduceat(numbers, starts) / sizes)


def typical_size(clusters: Labels) -> float:
    """The mean, over samples, of the size of the sample's cluster."""
    sizes = np.unique(np.asarray(clusters), return_counts=True)[1]
    return float((sizes**2).sum() / sizes.sum())


def lower_bound(clusters: Clusters, z: float, typical: float = 0.0) -> float:
    """The lowest mean on [0, 1] that a plausible reweighting of the clusters gives.

    The clusters are padded with z²/2 typical ones at 0 and at 1. Each weight may then change by a
    factor of 1 - cut, where the cuts have a fixed sum of squares and none exceeds 1. These weights
    are never negative and their limits ignore the scores, so a lower score cannot raise the bound.
    For equal clusters it is the padded interval of their means.

    `typical` is the least share that a cluster of the padding has.
    """
    pad = z**2 / 2
    share = max(1 / clusters.size, typical)
    size = (1 + z**2 * share) ** 2 / (1 / clusters.size + z**2 * share**2)
    budget = z**2 * size / (size + z**2)
    ends = np.array([0.0, 1.0])
    bound = clusters.mean
    for _ in range(100):  # Dinkelbach's iteration, which needs about five rounds.
        residuals = clusters.shares * (clusters.means - bound)
        end_residuals = share * (ends - bound)
        rate = _cut_rate(residuals, pad * (end_residuals**2).sum(), budget)
        weights = clusters.shares * np.maximum(1 - rate * residuals, 0)
        end_weights = pad * share * (1 - rate * end_residuals)
        total = weights.sum() + end_weights.sum()
        bound, previous = float(((weights * clusters.means).sum() + end_weights[1]) / total), bound
        if abs(bound - previous) < 1e-12:
            break
    return bound


def _cut_rate(residuals: Array, padding: float, budget: float) -> float:
    """The cut per unit of residual that spends the budget, where no cut may exceed 1."""
    squares = float((residuals**2).sum()) + padding
    for largest in np.sort(residuals)[::-1]:
        if largest * sqrt(budget / squares) <= 1:
            break
        budget, squares = budget - 1, squares - largest**2
    return sqrt(budget / squares)
