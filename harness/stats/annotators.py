"""Several annotators: how well they agree, and how a judge stands among them.

`items` has a row for each item and a column for each annotator, with None where a label is
missing. Rows may be short. A judge's None is no verdict, and agrees with nobody.
"""

from collections.abc import Hashable, Sequence
from itertools import chain, combinations, repeat
from math import fsum, sqrt
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from harness.core.results import Result
from harness.stats.agreement import Weights, kappa_of
from harness.stats.correlation import ClusterLabels
from harness.stats.intervals import Estimate, Interval, mean_of, moments, pad, standard_error
from harness.stats.paired import difference
from harness.stats.scores import Mean

Items = Sequence[Sequence[Hashable]]

MIN_ITEMS = 30


class PairKappa(Mean, frozen=True):
    first: str
    second: str


class Ceiling(Result, frozen=True):
    """How often the judge, and how often one person, agrees with the other people."""

    n: int
    humans: float
    judge: float
    gap: float
    interval: Interval | None
    """The interval of the gap."""


class Replacement(Result, frozen=True):
    """The alternative annotator test: whether the judge could stand in for an annotator."""

    passed: bool
    winning_rate: float
    advantage: float
    p_values: list[float | None]
    """None for an annotator who was skipped for too few shared items or clusters."""
    epsilon: float


class _Labels:
    """Every label of an item that has two or more, as parallel arrays."""

    def __init__(self, items: Items, judge: Sequence[Hashable] = ()) -> None:
        self._levels = list({*judge, *chain.from_iterable(items)} - {None})
        table = _encode(items, self._levels)
        self.annotators = len(table)
        given = table >= 0
        self.annotator, self.item = (given & (given.sum(0) > 1)).nonzero()
        self.code = table[self.annotator, self.item]
        self.peers = given.sum(0)[self.item] - 1
        self.judge = _encode([judge], self._levels).ravel()

    def numbers(self, codes: NDArray[Any]) -> NDArray[Any]:
        return np.array([*self._levels, np.nan], dtype=float).take(codes)

    def over_item(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each label, the sum of `values` over its item."""
        return np.asarray(np.bincount(self.item, values)[self.item])

    def agreeing_peers(self) -> NDArray[Any]:
        key = self.item * len(self._levels) + self.code
        _, group, counts = np.unique(key, return_inverse=True, return_counts=True)
        return np.asarray(counts[group] - 1)


def _encode(items: Items, levels: Sequence[Hashable]) -> NDArray[Any]:
    """A row for each annotator, of each label's place among the levels, or -1."""
    places = {label: place for place, label in enumerate(levels)}
    sizes = np.fromiter(map(len, items), int)
    filled = np.arange(sizes.max(initial=0)) < sizes[:, None]
    table = np.full(filled.shape, -1)
    table[filled] = np.fromiter(map(places.get, chain.from_iterable(items), repeat(-1)), int)
    return table.T


def alpha(
    items: Items, level: Literal["nominal", "ordinal", "interval"] = "nominal"
) -> float | None:
    """Krippendorff's. None unless the items labelled twice hold two distinct labels.

    Ordinal and interval labels must be numbers.
    """
    labels = _Labels(items)
    n = len(labels.code)
    counts = np.bincount(labels.code)
    if np.count_nonzero(counts) < 2:
        return None
    if level == "nominal":
        observed = mean_of(1 - labels.agreeing_peers() / labels.peers)
        return 1 - n * (n - 1) * observed / (n**2 - int(counts @ counts))
    values = labels.numbers(labels.code)
    if level == "ordinal":  # the ordinal distance is the interval distance between mean ranks
        from scipy.stats import rankdata

        values = rankdata(values)
    size = labels.peers + 1
    observed = mean_of((values - labels.over_item(values) / size) ** 2 * size / labels.peers)
    return 1 - (n - 1) * observed / (n * mean_of((values - mean_of(values)) ** 2))


def pairwise_kappas(
    items: Items,
    levels: Sequence[Hashable],
    weights: Weights = None,
    clusters: ClusterLabels = None,
    names: Sequence[str] = (),
) -> list[PairKappa]:
    """The kappa of each two annotators who share an item.

    `levels` lists the scale's labels in order.
    """
    found = []
    columns = _encode(items, levels)
    names = names or [str(number + 1) for number in range(len(columns))]
    for (first, a), (second, b) in combinations(zip(names, columns, strict=True), 2):
        if len(shared := np.flatnonzero((a >= 0) & (b >= 0))):
            kappa = kappa_of(a[shared], b[shared], len(levels), weights, _take(clusters, shared))
            kappa = kappa or Estimate(None, None)
            found.append(PairKappa(kappa.value, kappa.interval, len(shared), first, second))
    return found


def _take(clusters: ClusterLabels, items: NDArray[Any]) -> list[Any] | None:
    return None if clusters is None else [clusters[item] for item in items]


def ceiling(
    items: Items, judge: Sequence[Hashable], clusters: ClusterLabels = None
) -> Ceiling | None:
    """The judge against people, on the items with two labels or more. None without any."""
    labels = _Labels(items, judge)
    once = np.unique(labels.item, return_index=True)[1]
    size = labels.peers + 1
    humans = (labels.over_item(labels.agreeing_peers()) / (size * labels.peers))[once]
    judged = (labels.over_item(labels.code == labels.judge[labels.item]) / size)[once]
    gap = difference(humans, judged, clusters=_take(clusters, labels.item[once]))
    return gap and Ceiling(gap.n, mean_of(humans), mean_of(judged), gap.value, gap.interval)


def alternative_annotator_test(
    items: Items,
    judge: Sequence[Hashable],
    epsilon: float = 0.2,
    *,
    numeric: bool = False,
    clusters: ClusterLabels = None,
) -> Replacement | None:
    """May the judge replace the annotators? None unless two of them have enough items.

    `epsilon` is the lead that people are allowed before they are worth their cost. With `numeric`,
    the nearer label wins; otherwise only equal labels count.
    """
    from scipy.stats import false_discovery_control

    labels = _Labels(items, judge)
    leads = _human_leads(labels, numeric)
    columns = [labels.annotator == column for column in range(labels.annotators)]
    p_values = [_p_below(leads[own], epsilon, _take(clusters, labels.item[own])) for own in columns]
    tested = sorted(p for p in p_values if p is not None)
    if len(tested) < 2:
        return None
    # Benjamini-Yekutieli, because the annotators' tests share items and are not independent.
    wins = int((false_discovery_control(tested, method="by") <= 0.05).sum())
    advantage = fsum(
        (leads[own] <= 0).mean() for own, p in zip(columns, p_values, strict=True) if p is not None
    ) / len(tested)
    return Replacement(2 * wins >= len(tested), wins / len(tested), advantage, p_values, epsilon)


def _human_leads(labels: _Labels, numeric: bool) -> NDArray[Any]:
    """For each label: 1 if it is nearer than the judge's to the item's others, -1 if further."""
    verdict = labels.judge[labels.item]
    if numeric:
        # Whoever is nearer to the others' mean also has the lower squared error against them.
        own = labels.numbers(labels.code)
        rest = (labels.over_item(own) - own) / labels.peers
        lead = (abs(labels.numbers(verdict) - rest) - abs(own - rest)).round(9)
    else:
        same = labels.code == verdict
        lead = labels.agreeing_peers() - (labels.over_item(same) - same)
    return np.where(verdict < 0, 1, np.sign(lead))


def _p_below(leads: NDArray[Any], limit: float, clusters: ClusterLabels) -> float | None:
    """The one-sided test of a mean below the limit. None for too few items, or one cluster."""
    from scipy.special import ndtr, stdtr

    if len(leads) < MIN_ITEMS:
        return None
    if clusters is None:
        margin = leads.mean() - limit
        error = standard_error(leads.tolist())
        return float(stdtr(len(leads) - 1, margin / error) if error else margin >= 0)
    # A t-test would pass a judge whose few bad clusters happen not to be in the sample.
    if not (spread := moments(leads.tolist(), (-1, 1), clusters)):
        return None
    mean, variance, n = pad(spread)
    return float(ndtr((mean - (limit + 1) / 2) / sqrt(variance / n)))
