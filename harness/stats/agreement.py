"""Cohen's kappa. In a confusion matrix, the rows are people's labels and the columns the judge's.

Rows and columns list the same labels in the same order. A further column, with no row of its own,
counts the items that got no verdict: these are as wrong as a verdict can be.
"""

from collections.abc import Callable, Sequence
from math import sqrt
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from harness.core.arrays import Array
from harness.stats.clusters import Labels, by_cluster
from harness.stats.intervals import Estimate, Interval, Z, clip

Matrix = Sequence[Sequence[float]]
Weights = Literal["linear", "quadratic"] | None

_POWERS = {None: 0, "linear": 1, "quadratic": 2}


def kappa(matrix: Matrix, weights: Weights = None) -> float | None:
    """Cohen's kappa. None if there are no items, or both sides only ever give one label."""
    table = np.array(matrix, dtype=float)
    if not table.any() or (np.count_nonzero(table) == 1 and table.trace()):
        return None
    return clip(_kappa(table, weights)[0], (-1, 1))


def kappa_interval(matrix: Matrix, weights: Weights = None) -> Interval | None:
    """The 95% interval of kappa, for independent items."""
    if kappa(matrix, weights) is None:
        return None
    table = np.array(matrix, dtype=float)
    return _padded_interval(table, weights, lambda influence: (table * influence**2).sum())


def kappa_of(
    first: Sequence[int] | Array,
    second: Sequence[int] | Array,
    levels: int,
    weights: Weights = None,
    units: Labels | None = None,
    shares: ArrayLike | None = None,
) -> Estimate | None:
    """Kappa with its interval, from ratings that are given as the index of their level.

    In `second`, the index `levels` means no verdict.

    Rows of one unit are not independent: a sample's repeats or annotators, or a cluster. `shares`
    weights the rows. A single unit leaves the interval undefined.
    """
    cells = np.asarray(first, dtype=int) * (levels + 1) + np.asarray(second, dtype=int)
    table = np.bincount(cells, shares, levels * (levels + 1)).reshape(levels, levels + 1)
    value = kappa(table.tolist(), weights)
    if value is None:
        return None
    if units is None and shares is None:
        return Estimate(value, kappa_interval(table.tolist(), weights))
    found = by_cluster(cells, units, shares)
    if len(found.means) < 2:
        return Estimate(value, None)
    interval = _padded_interval(
        table * (found.size / table.sum()),
        weights,
        lambda influence: by_cluster(influence.ravel()[cells], units, shares).sum_of_squares,
    )
    return Estimate(value, interval)


def _padded_interval(
    table: Array, weights: Weights, sum_of_squares: Callable[[Array], float]
) -> Interval:
    """The normal interval of a padded table, whose counts add up to the number of units.

    `sum_of_squares` takes a value for each cell, and sums its squares over the units.
    """
    padding = _padding(table, weights)
    centre, influence = _kappa(table + padding, weights)
    squares = sum_of_squares(influence) + (padding * influence**2).sum()
    half_width = Z * sqrt(squares) / (table.sum() + Z**2)
    value = clip(_kappa(table, weights)[0], (-1, 1))
    return clip(centre - half_width, (-1, value)), clip(centre + half_width, (value, 1))


def _padding(table: Array, weights: Weights) -> Array:
    """z²/2 made-up matches and as many of the worst misses, for those that a sample may lack."""
    levels = len(table)
    used = np.flatnonzero(table.sum(1) + table.sum(0)[:levels])
    labels = np.array([0, levels - 1]) if weights else used
    padding = np.zeros(table.shape)
    if len(labels) > 1:
        padding[np.ix_(labels, labels)] = Z**2 / 2 / (len(labels) * (len(labels) - 1))
    else:  # The only misses have no verdict.
        padding[labels, -1] = Z**2 / 2
    padding[labels, labels] = Z**2 / 2 / len(labels)
    return padding


def _kappa(table: Array, weights: Weights) -> tuple[float, Array]:
    """Kappa, and each cell's influence: how fast kappa changes as weight moves to that cell."""
    levels = len(table)
    shares = table / table.sum()
    row, column = np.indices(table.shape)
    steps = np.where(column < levels, abs(row - column), max(levels - 1, 1))
    cost = (steps > 0) * steps ** _POWERS[weights]
    by_row, by_column = cost @ shares.sum(0), shares.sum(1) @ cost
    expected = shares.sum(1) @ by_row
    ratio = (shares * cost).sum() / expected
    return 1 - ratio, (ratio * (by_row[:, None] + by_column - expected) - cost) / expected
