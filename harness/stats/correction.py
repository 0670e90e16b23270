"""The score that people would have given, from a judge's scores and a few human labels.

`human` and `judged` score the same, randomly drawn samples. `others` are the judge's scores for
the rest of the run. `clusters` lists the labelled samples' clusters, and then the others'.
"""

from bisect import bisect_left
from math import fsum, hypot, sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.errors import user_error
from harness.stats.clusters import Labels, by_cluster
from harness.stats.intervals import (
    UNIT,
    Estimate,
    Interval,
    Moments,
    Scale,
    Values,
    Z,
    around,
    clip,
    covariance,
    mean_interval,
    moments,
    padded,
)

MIN_LABELS = 20


class Corrected(Estimate, frozen=True):
    value: float
    interval: Interval
    weight: float | None = None
    """How far the judge is relied on, from 0 to 1."""


class Calibrated(NamedTuple):
    """`fits` is False if no true rate would, at these error rates, yield the judge's pass rate."""

    value: float
    interval: Interval
    fits: bool


class _Evidence(NamedTuple):
    """`overlap` is the chance that two different labelled samples share a cluster.

    `excess` is what covariance within clusters adds to the variance of the estimate.
    """

    human: Moments
    judged: Moments
    covariance: float
    others: Moments
    overlap: float = 0.0
    excess: float = 0.0


class _Fit(NamedTuple):
    """The estimate on [0, 1], its variance, and the weight of the judge."""

    centre: float
    variance: float
    weight: float

    def on(self, scale: Scale) -> Corrected:
        value = clip(scale[0] + self.centre * (scale[1] - scale[0]), scale)
        return Corrected(value, around(self.centre, self.variance, scale), self.weight)


def plain_ppi(
    human: Values, judged: Values, others: Values, scale: Scale = UNIT
) -> Corrected | None:
    """PPI++ as published. Its interval is too narrow with few labels: show `padded_ppi`."""
    evidence = _gather(human, judged, others, scale)
    everything = moments(np.append(judged, others), scale)
    if not (evidence and everything):
        return None
    y, f, together, g, *_ = evidence
    weight = _weight(together, everything.variance * everything.n / (everything.n - 1), y.n, g.n)
    variance = _residual(y, f, together, weight) / y.n + weight**2 * g.variance / (g.n or 1)
    return _Fit(y.mean + weight * (g.mean - f.mean), variance, weight).on(scale)


def padded_ppi(
    human: Values,
    judged: Values,
    others: Values,
    scale: Scale = UNIT,
    clusters: Labels | None = None,
) -> Corrected | None:
    """The plain estimate, in an interval that holds up with few labels.

    None under MIN_LABELS, or if they all lie in one cluster.
    """
    evidence = _gather(human, judged, others, scale, clusters)
    plain = plain_ppi(human, judged, others, scale)
    if not (evidence and plain):
        return None
    if len(others) == 0 and (alone := mean_interval(human, scale, clusters)):
        return Corrected(clip(fsum(human) / len(human), scale), alone, 0.0)
    found = _padded_fit(evidence, evidence.human.n).on(scale)
    return replace(found, value=clip(plain.value, found.interval))


def labels_needed(
    width: float,
    human: Values,
    judged: Values,
    others: Values,
    scale: Scale = UNIT,
    clusters: Labels | None = None,
) -> int | None:
    """Labels in all for an interval this wide from end to end, if new ones are like those so far.

    None under MIN_LABELS, or if labelling the whole run would not be enough.
    """
    evidence = _gather(human, judged, others, scale, clusters)
    if not evidence:
        return None

    def enough(labels: int) -> bool:
        low, high = _padded_fit(evidence, labels).on(scale).interval
        return high - low <= width

    options = range(len(human), len(human) + len(others) + 1)
    first = bisect_left(options, True, key=enough)
    return options[first] if first < len(options) else None


def _gather(
    human: Values,
    judged: Values,
    others: Values,
    scale: Scale,
    clusters: Labels | None = None,
) -> _Evidence | None:
    y, f = moments(human, scale), moments(judged, scale)
    if not (y and f) or y.n < MIN_LABELS:
        return None
    span = scale[1] - scale[0] or 1
    together = covariance(human, judged) / span**2
    evidence = _Evidence(y, f, together, moments(others, scale) or Moments(0, 0, 0))
    if clusters is None:
        return evidence
    labelled = moments(human, scale, clusters[: len(human)])
    if not labelled:
        return None
    evidence = evidence._replace(overlap=max(y.n / labelled.n - 1, 0) / (y.n - 1))
    weight = _padded_fit(evidence, y.n).weight
    terms = np.asarray(human) - weight * np.asarray(judged), weight * np.asarray(others)
    errors = np.concatenate([(each - each.mean()) / len(each) for each in terms if len(each)])
    clustered = by_cluster(errors, clusters).variance_of_mean * len(errors) ** 2
    return evidence._replace(excess=max(clustered - float((errors**2).sum()), 0) / span**2)


def _weight(covariance: float, judge_variance: float, labels: float, others: float) -> float:
    return clip(covariance / judge_variance * others / (others + labels)) if judge_variance else 0.0


def _residual(y: Moments, f: Moments, covariance: float, weight: float) -> float:
    """The variance of y - weight·f."""
    return max(y.variance - 2 * weight * covariance + weight**2 * f.variance, 0)


def _padded_fit(evidence: _Evidence, labels: float) -> _Fit:
    """The fit for this many labels, padded with z²/4 units at each (human, judge) corner."""
    y, f, together, g, overlap, excess = evidence
    units = labels / (1 + (labels - 1) * overlap)
    real, added = units / (units + Z**2), Z**2 / (units + Z**2)

    def pad(m: Moments) -> Moments:
        variance = real * (m.variance + added * (m.mean - 0.5) ** 2) + added / 4
        return Moments(real * m.mean + added / 2, variance, units + Z**2)

    padded_y = pad(y)
    padded_f = pad(f)
    rest = g.n + y.n - labels
    padded_together = real * (together + added * (y.mean - 0.5) * (f.mean - 0.5))
    weight = _weight(padded_together, padded_f.variance, labels + Z**2, rest)
    variance = _residual(padded_y, padded_f, padded_together, weight) / padded_y.n
    # That treats the labels of a cluster as all alike. Put what was measured in its place.
    variance += excess - real**2 * _residual(y, f, together, weight) * (1 / units - 1 / labels)
    variance += weight**2 * g.variance / (rest or 1)
    return _Fit(padded_y.mean + weight * (g.mean - padded_f.mean), variance, weight)


def weighted_ppi(
    human: Values,
    judged: Values,
    weights: Values,
    samples: Values,
    clusters: Labels,
) -> Corrected:
    """Padded PPI++ on [0, 1], from labels on parts of samples, such as a rubric's criteria.

    `samples` are the judge's scores for all samples. `clusters` lists the sample or cluster of
    each labelled part, and then of each sample.
    """
    y, f, g = (np.asarray(each, dtype=float) for each in (human, judged, samples))
    shares = np.asarray(weights) / fsum(weights)
    size = 1 / (shares**2).sum()
    padded_y, padded_f = np.append(y, [0, 0, 1, 1]), np.append(f, [0, 1, 0, 1])
    padded_shares = np.append(shares * size, [Z**2 / 4] * 4) / (size + Z**2)
    spread = np.cov(padded_y, padded_f, aweights=padded_shares, ddof=0)
    weight = clip(spread[0, 1] / spread[1, 1])
    variance = (spread[0, 0] - 2 * weight * spread[0, 1] + weight**2 * spread[1, 1]) / (size + Z**2)
    value = shares @ (y - weight * f)
    residuals = y - weight * f - value
    errors = np.append(shares * residuals, weight * (g - g.mean()) / len(g))
    # What sampling the run, and its clusters, add to the variance from the labels.
    together = by_cluster(errors, clusters).variance_of_mean * len(errors) ** 2
    units = max(by_cluster(y, clusters[: len(y)], weights).size, 2)
    together *= units / (units - 1) * (1 + Z**2 / (units - 1))  # Close to Student's t.
    variance += max(together - shares @ residuals**2 / size, 0)
    interval = around(padded_shares @ (padded_y - weight * padded_f) + weight * g.mean(), variance)
    return Corrected(clip(value + weight * g.mean(), interval), interval, weight)


def corrected_difference(human: Values, judged: Values, changed: Values, pairs: int) -> Corrected:
    """People's mean difference between two runs on these `pairs` of samples, for scores on [0, 1].

    `changed` has the judge's difference for each pair of unlike answers; the rest add exactly 0.
    `human` and `judged` are the differences on a random draw of those.
    """
    if len(changed) == 0:
        return Corrected(0.0, (0.0, 0.0), 0.0)
    count = len(human)
    size = len(human) + Z**2
    share = len(changed) / pairs

    def padded_covariance(a: Values, b: Values) -> float:
        """The covariance, padded with z²/4 at each of (human, judge) = (±1, 0) and (0, ±1)."""
        products = fsum(x * y for x, y in zip(a, b, strict=True))
        if a is b:
            products += Z**2 / 2
        return products / size - fsum(a) * fsum(b) / size**2

    y, f = list(human), list(judged)
    together, of_judge = padded_covariance(y, f), padded_covariance(f, f)
    weight = clip(together / of_judge)
    residual = padded_covariance(y, y) - 2 * weight * together + weight**2 * of_judge
    value = share * (fsum(y) / count + weight * (fsum(changed) / len(changed) - fsum(f) / count))
    half_width = Z * share * sqrt(residual / size * (1 - count / len(changed)))
    ends = (-1.0, 1.0)
    return Corrected(
        clip(value, ends), (clip(value - half_width, ends), clip(value + half_width, ends)), weight
    )


def with_sampling_error(found: Corrected, human: Values, share: float, size: float) -> Corrected:
    """Widens a `corrected_difference`, so that it covers new samples too.

    `share` is that of the pairs whose answers differ, and `size` is their effective number.
    """
    value = found.value
    ends = (-1.0, 1.0)
    squares = share * fsum(change**2 for change in human) / (len(human) or 1)
    # This is the judge's own interval, where the labels cover every change and agree with it.
    low, high = padded(Moments((value + 1) / 2, max(squares - value**2, 0) / 4, size), ends)
    of_labels = (found.interval[1] - found.interval[0]) / 2
    below, above = (
        hypot(max(half_width, 0), of_labels) for half_width in (value - low, high - value)
    )
    return replace(found, interval=(clip(value - below, ends), clip(value + above, ends)))


def between(lowest: Corrected, highest: Corrected) -> Corrected:
    """Joins the estimates with the skipped labels at their lowest and at their highest."""
    ends = *lowest.interval, *highest.interval
    weight = ((lowest.weight or 0) + (highest.weight or 0)) / 2
    return Corrected((lowest.value + highest.value) / 2, (min(ends), max(ends)), weight)


def rogan_gladen(
    passes: float,
    n: float,
    *,
    true_pass: float,
    false_fail: float,
    false_pass: float,
    true_fail: float,
) -> Calibrated:
    """Corrects the judge's `passes` of `n` by its confusion counts on another, labelled set.

    With clusters or repeats, scale the counts down to their `effective_size`.
    """
    human_passes, human_fails = true_pass + false_fail, true_fail + false_pass
    if n == 0:
        raise user_error("the run has no graded samples to correct")
    if not (human_passes and human_fails):
        missing = "fail" if human_passes else "pass"
        raise user_error(
            f"the labelled set has no answer that people {missing}",
            f"label some answers that should {missing}",
        )
    sensitivity, specificity = true_pass / human_passes, true_fail / human_fails
    p = (passes + Z**2 / 2) / (n + Z**2)
    q1, q0 = (true_pass + 1) / (human_passes + 2), (true_fail + 1) / (human_fails + 2)
    skill = q0 + q1 - 1
    if true_pass * true_fail <= false_pass * false_fail or skill <= 0:
        raise user_error(
            "the judge is not shown to beat chance on the labelled set",
            "improve the judge, or label a random draw from this run",
        )
    s1, s0 = q1 * (1 - q1) / (human_passes + 2), q0 * (1 - q0) / (human_fails + 2)
    t = (p + q0 - 1) / skill
    variance = (p * (1 - p) / (n + Z**2) + (1 - t) ** 2 * s0 + t**2 * s1) / skill**2
    low, high = around(t + 2 * Z**2 * (t * s1 - (1 - t) * s0), variance)
    if low == high:
        raise user_error(
            "the judge's error rates on the labelled set do not fit this run",
            "label a random draw from this run",
        )
    value = clip((passes / n + specificity - 1) / (specificity + sensitivity - 1))
    fits = false_pass / human_fails <= passes / n <= sensitivity
    return Calibrated(value, (min(low, value), max(high, value)), fits)
