"""Two judges' kappas on the same samples, compared by the delta method."""

import numpy as np

from harness.core.arrays import Array
from harness.stats.agreement import Weights, kappa
from harness.stats.paired import difference
from harness.stats.scores import Score

_STEP = 1e-6


def kappa_terms(
    labels: Array, verdicts: Array, samples: Array, levels: int, weights: Weights = None
) -> Array | None:
    """For each sample, in order, kappa plus the sample's influence on it. Their mean is kappa.

    The arrays have an entry for each verdict, so a sample may repeat. The verdict `levels` means
    none. None where kappa is undefined.
    """
    _, owners, counts = np.unique(samples, return_inverse=True, return_counts=True)
    cells, shares = labels.astype(int) * (levels + 1) + verdicts, 1 / counts[owners]
    table = np.bincount(cells, shares, levels * (levels + 1)) / max(len(counts), 1)
    if (value := kappa(table.reshape(levels, -1).tolist(), weights)) is None:
        return None
    influence = np.zeros(len(table))
    for cell in np.flatnonzero(table):
        moved = table.copy()
        moved[cell] += _STEP
        after = kappa(moved.reshape(levels, -1).tolist(), weights) or 0
        influence[cell] = (after - value) / _STEP
    terms = np.bincount(owners, shares * influence[cells])
    centred: Array = terms - terms.mean() + value
    return centred


def kappa_difference(first: Array, second: Array, clusters: Array | None = None) -> Score | None:
    """The second kappa minus the first, from their terms."""
    # With even labels one verdict moves its term by 2, and with a rare label by more.
    scale = 0, float(np.abs(second - first).max(initial=2))
    return difference(first, second, scale, clusters)
