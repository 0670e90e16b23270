"""Macro F1, with an interval from the Bayesian bootstrap."""

import numpy as np

from harness.core.arrays import Array, Floats, Ints
from harness.stats.intervals import Estimate

_DRAWS = 1000
_MOST_GROUPS = 2000
_PRIOR = 0.5
"""Made-up samples in each class: misses for the lower end, and hits for the upper one."""


def class_f1(ideal: Ints, answer: Ints, weights: Floats, classes: int) -> Floats:
    """Classes are numbered from 0. An answer with a higher number is in none of them."""
    hits = np.bincount(ideal, weights * (ideal == answer), classes)
    sizes = np.bincount(ideal, weights, classes) + np.bincount(answer, weights, classes)[:classes]
    f1: Floats = 2 * hits / sizes
    return f1


def macro_f1(ideal: Ints, answer: Ints, weights: Floats, clusters: Array | None) -> Estimate:
    """Every class must be some sample's ideal. A cluster is drawn whole."""
    classes = int(ideal.max()) + 1
    value = float(class_f1(ideal, answer, weights, classes).mean())
    group = np.zeros(len(ideal), int)
    if clusters is not None:
        group = np.unique(clusters, return_inverse=True)[1] % _MOST_GROUPS
    # Samples in one cell of one group are alike, so one weight is drawn for them all.
    cells, cell_of = np.unique(np.stack([group, ideal, answer]), axis=1, return_inverse=True)
    sizes = np.bincount(cell_of, weights)
    each = np.arange(classes)
    ideals = np.append(cells[1], each)
    wrong = np.roll(each, 1) if classes > 1 else [classes]
    with_misses, with_hits = (np.append(cells[2], made_up) for made_up in (wrong, each))
    groups = int(group.max()) + 1
    unit_size = 1 if clusters is None else weights.sum() / groups
    random = np.random.default_rng(0)
    lows = []
    highs = []
    for _ in range(_DRAWS):
        if clusters is None:
            drawn = random.gamma(sizes)
        else:
            drawn = sizes * random.exponential(size=groups)[cells[0]]
        drawn = np.append(drawn, unit_size * random.gamma(_PRIOR, size=classes))
        lows.append(class_f1(ideals, with_misses, drawn, classes).mean())
        highs.append(class_f1(ideals, with_hits, drawn, classes).mean())
    low, high = float(np.quantile(lows, 0.025)), float(np.quantile(highs, 0.975))
    return Estimate(value, (min(low, value), max(high, value)))
