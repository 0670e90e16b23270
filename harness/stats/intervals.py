"""95% intervals for a mean."""

from collections.abc import Sequence
from math import comb, fsum, sqrt
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Array, Floats, Ints
from harness.core.results import Result
from harness.stats.clusters import Labels, by_cluster, lower_bound, typical_size
from harness.stats.overlap import blocks

Values = Sequence[float] | Floats
Interval = tuple[float, float]
Scale = tuple[float, float]

Z = 1.959963984540054
UNIT: Scale = (0.0, 1.0)
_FEW = 10
"""A member of a set with fewer samples says too little about its own variance."""


class Moments(NamedTuple):
    """The moments of `n` independent units, rescaled to [0, 1]. The variance has divisor n.

    With clusters the units are the clusters' means, and `n` is their effective number.
    """

    mean: float
    variance: float
    n: float


class Estimate(Result, frozen=True):
    """A value with its 95% interval."""

    value: float | None
    interval: Interval | None

    @property
    def sign(self) -> int:
        """For a difference, this is 1 if it is clearly above 0, -1 if clearly below, and else 0."""
        low, high = self.interval or (0, 0)
        if low > 0:
            return 1
        return -1 if high < 0 else 0


class Group(NamedTuple):
    """One eval of a set. `keys` has a different number for each sample, the same in each eval."""

    values: Floats
    scale: Scale
    keys: Ints
    clusters: Array | None = None


def clip(value: float, scale: Scale = UNIT) -> float:
    return float(min(max(value, scale[0]), scale[1]))


def around(centre: float, variance: float, scale: Scale = UNIT) -> Interval:
    """The normal interval of an estimate on [0, 1], carried onto the scale and kept within it."""
    low, high = scale
    half_width = Z * sqrt(variance)
    return (
        clip(low + (centre - half_width) * (high - low), scale),
        clip(low + (centre + half_width) * (high - low), scale),
    )


def wilson(k: int, n: int) -> Interval | None:
    if n == 0:
        return None
    size = n + Z**2
    low, high = around((k + Z**2 / 2) / size, (k * (n - k) / n + Z**2 / 4) / size**2)
    # Rounding must not leave a rate of exactly 0 or 1 outside its own interval.
    return min(low, k / n), max(high, k / n)


def mean_of(values: Values) -> float:
    """The mean of one value or more. Unlike NumPy's, it does not depend on their order."""
    numbers = np.ascontiguousarray(values, dtype=float)
    return fsum(numbers.data) / len(numbers)


def mean_and_variance(values: Values) -> tuple[float, float]:
    """It takes one value or more, and divides by n. Equal values have a variance of exactly 0."""
    numbers = np.asarray(values, dtype=float)
    if (numbers == numbers[0]).all():
        return float(numbers[0]), 0.0
    mean = mean_of(numbers)
    squares = numbers - mean
    return mean, mean_of(np.square(squares, out=squares))


def covariance(x: Values, y: Values) -> float:
    """It takes one pair or more, and divides by n."""
    return mean_of((np.asarray(x) - mean_of(x)) * (np.asarray(y) - mean_of(y)))


def standard_error(values: Values, clusters: Labels | None = None) -> float | None:
    """The standard error of the mean.

    None for fewer than two values, or fewer than two clusters.
    """
    if len(values) < 2:
        return None
    if clusters is None:
        return sqrt(mean_and_variance(values)[1] / (len(values) - 1))
    found = by_cluster(values, clusters)
    count = len(found.means)
    return sqrt(found.variance_of_mean * count / (count - 1)) if count > 1 else None


def moments(values: Values, scale: Scale, clusters: Labels | None = None) -> Moments | None:
    """The values' moments, or None if there are no values or just one cluster."""
    if len(values) == 0:
        return None
    if clusters is None:
        (mean, variance) = mean_and_variance(values)
        n = float(len(values))
    else:
        found = by_cluster(values, clusters)
        if len(found.means) < 2:
            return None
        mean = found.mean
        variance = found.variance_of_mean * found.size
        n = found.size
    return Moments((mean - scale[0]) / _span(scale), variance / _span(scale) ** 2, n)


def _span(scale: Scale) -> float:
    return scale[1] - scale[0] or 1.0


def effective_size(m: Moments) -> float:
    """How many independent pass/fail scores would make a pass rate as sure as this one."""
    part = pad(m)
    return m.n * part.mean * (1 - part.mean) / part.variance


def padded(m: Moments, scale: Scale) -> Interval:
    return weighted_interval([m], [1.0], scale)


def weighted_interval(parts: Sequence[Moments], weights: Sequence[float], scale: Scale) -> Interval:
    """The interval for the weighted mean of groups that share no sample.

    Weights need not sum to 1.
    """
    total = fsum(weights)
    overall = fsum(w * part.mean for part, w in zip(parts, weights, strict=True)) / total
    shares = [
        (weight / total, _padded_part(part, len(parts), overall))
        for part, weight in zip(parts, weights, strict=True)
    ]
    centre = fsum(share * part.mean for share, part in shares)
    return around(centre, fsum(share**2 * part.variance / part.n for share, part in shares), scale)


def _padded_part(m: Moments, parts: int, overall: float) -> Moments:
    """The variance of n values about their own mean lacks an n-th of the true one.

    A few values cannot estimate that, so their spread about the whole set's mean stands in.
    """
    weight = Z**2 / (2 * parts)
    if parts == 1 or m.n >= _FEW:
        return pad(m, weight)
    unseen = (m.variance + (m.mean - overall) ** 2 * parts / (parts - 1)) / m.n
    return pad(m._replace(variance=m.variance + unseen), weight)._replace(n=m.n)


def pad(m: Moments, weight: float = Z**2 / 2) -> Moments:
    """Adds that weight at 0 and at 1, in place of the rare scores that a sample may have missed."""
    n = m.n + 2 * weight
    mean = (m.n * m.mean + weight) / n
    squares = m.n * (m.variance + (m.mean - mean) ** 2) + weight * (mean**2 + (1 - mean) ** 2)
    return Moments(mean, squares / n, n)


def mean_interval(
    values: Values,
    scale: Scale,
    clusters: Labels | None = None,
    drawn_from: Labels | None = None,
) -> Interval | None:
    """Wilson's for independent pass/fail scores, else `padded_interval`."""
    passes, fails = np.equal(values, scale[1]), np.equal(values, scale[0])
    if clusters is None and (passes | fails).all():
        rate = wilson(int(passes.sum()), len(values))
        return rate and _onto(scale, *rate)
    return padded_interval(values, scale, clusters, drawn_from)


def padded_interval(
    values: Values,
    scale: Scale,
    clusters: Labels | None = None,
    drawn_from: Labels | None = None,
) -> Interval | None:
    """The 95% interval of the mean, or None if there are no values or just one cluster.

    If the values are of only some samples, such as those that people failed, `drawn_from` lists the
    clusters of all samples: a cluster not yet seen may belong to the subset as a whole.
    """
    if clusters is None or len(values) == 0:
        spread = moments(values, scale)
        return spread and padded(spread, scale)
    found = by_cluster(values, clusters)
    if len(found.means) < 2:
        return None
    rates = (found.means - scale[0]) / _span(scale)
    typical = 0.0 if drawn_from is None else typical_size(drawn_from) / len(values)
    low, mirrored = (
        lower_bound(found._replace(means=each), Z, typical) for each in (rates, 1 - rates)
    )
    return _onto(scale, low, 1 - mirrored)


def _onto(scale: Scale, low: float, high: float) -> Interval:
    # Weighting the ends, unlike adding a span, reaches each of them exactly.
    low, high = (clip(scale[0] * (1 - rate) + scale[1] * rate, scale) for rate in (low, high))
    return low, high


def pooled_interval(
    groups: Sequence[Group], weights: Sequence[float], scale: Scale
) -> Interval | None:
    """The interval for the weighted mean of the groups, each mapped to 0-1 and onto `scale`.

    A sample or cluster in several groups is one unit. None if a group is empty or one cluster.
    """
    parts = [moments(group.values, group.scale, group.clusters) for group in groups]
    whole = [part for part in parts if part]
    if not whole or len(whole) < len(groups):
        return None
    keys = np.concatenate([group.keys for group in groups])
    if any(group.clusters is not None for group in groups) or len(np.unique(keys)) < len(keys):
        whole, weights = _independent_parts(groups, whole, weights)
    return weighted_interval(whole, weights, scale)


def _independent_parts(
    groups: Sequence[Group], parts: Sequence[Moments], weights: Sequence[float]
) -> tuple[list[Moments], list[float]]:
    """Merges the groups that share units, and adds up their weights."""
    merged, totals = [], []
    for members, units in blocks([g.keys for g in groups], [g.clusters for g in groups]):
        total = fsum(weights[i] for i in members)
        count = max(own.max() for own in units) + 1
        mean = 0.0
        shares = np.zeros(count)
        residuals = np.zeros(count)
        for i, own in zip(members, units, strict=True):
            group = groups[i]
            share = weights[i] / total if total else 1 / len(members)
            rates = (np.asarray(group.values) - group.scale[0]) / _span(group.scale)
            mean += share * parts[i].mean
            shares += share / len(own) * np.bincount(own, minlength=count)
            residuals += share / len(own) * np.bincount(own, rates - parts[i].mean, count)
        n = 1 / float((shares**2).sum())
        merged.append(Moments(mean, n * float((residuals**2).sum()), n))
        totals.append(total)
    return merged, totals


def all_of(k: int, passes: int, attempts: int) -> float:
    """The chance that k of a sample's attempts all pass. Needs k <= attempts."""
    return comb(passes, k) / comb(attempts, k)


def pass_at(k: int, passes: int, attempts: int) -> float:
    """The chance that at least one of k of a sample's attempts passes. Needs k <= attempts."""
    return 1 - all_of(k, attempts - passes, attempts)
