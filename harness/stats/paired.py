"""Tests of a paired difference, and what it could detect."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil, exp, lgamma, log, sqrt
from statistics import NormalDist
from typing import Literal

import numpy as np

from harness.stats.clusters import Labels
from harness.stats.intervals import UNIT, Estimate, Interval, Scale, Values, Z, clip
from harness.stats.scores import Score, Scores, estimate, mean, subtract
from harness.stats.sequential import anytime_p_value

LEVEL = 0.05
POWER = 0.9
"""How often an unchanged build is to pass, at the number of samples that a gate asks for."""
_MOST_SAMPLES = 10**15
# Standard errors that a true change must span to be found 80% of the time.
_FOUR_IN_FIVE = 0.8416212335729143
_DETECTABLE = Z + _FOUR_IN_FIVE


def difference(
    first: Values, second: Values, scale: Scale = UNIT, clusters: Labels | None = None
) -> Score | None:
    """The second minus the first, from plain values of the same samples. None for no pairs."""
    return estimate(subtract(Scores.of(second, scale), Scores.of(first, scale, clusters)))


def p_value(changes: Scores, found: Estimate) -> float:
    """The two-sided p-value of a difference and its estimate, by the best test that holds."""
    if changes.stopped_early:
        scored = changes.scored()
        return anytime_p_value(scored.value / (scored.scale[1] or 1), scored.cluster)
    exact = exact_p_value(changes)
    return p_from_interval(found.interval) if exact is None else exact


def cautious_p_value(changes: Scores, found: Estimate) -> float:
    """The p-value of a lead that must hold even if all ungraded samples count against it."""
    against, rest = _against_the_lead(changes, found)
    if (rest.value or 0) * (found.value or 0) <= 0:
        return 1.0
    return max(p_value(changes, found), p_value(against, rest))


def is_clear(changes: Scores, found: Estimate) -> bool:
    """Whether the interval leaves out 0, even with what went ungraded counting against the lead."""
    if not found.sign or _against_the_lead(changes, found)[1].sign != found.sign:
        return False
    return not changes.stopped_early or cautious_p_value(changes, found) < LEVEL


def _against_the_lead(changes: Scores, found: Estimate) -> tuple[Scores, Estimate]:
    """A sample that failed may say something of either side, and one that was left out does not.

    A run that was cut short has only the start of its data, so the rest may be anything.
    """
    if not changes.is_open:
        return changes, found
    counted = changes if changes.is_cut_short else changes.where(changes.was_run)
    against = counted.at_lowest() if (found.value or 0) > 0 else counted.at_highest()
    return against, mean(against)


def exact_p_value(changes: Scores) -> float | None:
    """McNemar's, or None unless the pairs are independent verdicts that pass or fail."""
    values = changes.scored().value
    independent = changes.cluster is None and not changes.stopped_early
    if not (independent and changes.is_binary and np.isin(values, (0, *changes.scale)).all()):
        return None
    return mcnemar(int((values > 0).sum()), int((values < 0).sum()))


def mcnemar(improved: int, worsened: int) -> float:
    """The exact two-sided p-value. It holds for independent pairs only."""
    if improved == worsened:
        return 1.0
    flips = improved + worsened
    fewer = min(improved, worsened)
    ways = lgamma(flips + 1) - lgamma(fewer + 1) - lgamma(flips - fewer + 1)
    # Each further term of the binomial tail is a fraction of the one before.
    counts = np.arange(fewer, 0, -1)
    tail = 1 + float(np.cumprod(counts / (flips - counts + 1)).sum())
    return clip(2 * tail * exp(ways - flips * log(2)))


def p_from_interval(interval: Interval | None) -> float:
    """The level at which a difference's interval would touch zero."""
    low, high = interval or (-1, 1)
    return 2 * NormalDist().cdf(-Z * abs(low + high) / (high - low or 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value, in the order given, adjusted for there being this many."""
    adjusted: dict[float, float] = {}
    highest = 0.0
    for rank, p in enumerate(sorted(p_values)):
        highest = adjusted[p] = max(highest, clip((len(p_values) - rank) * p))
    return [adjusted[p] for p in p_values]


def detectable_effect(standard_error: float | None) -> float | None:
    """The smallest change found at 80% power. Runs that never differ say nothing about it."""
    return _DETECTABLE * standard_error if standard_error else None


def least_detectable_share(n: int) -> float:
    """The share of `n` samples that must flip one way to be found at 80% power, with no noise.

    A standard error from a few flips is too small for a larger change, which brings its own spread.
    """

    def is_found(flips: int) -> bool:
        variance = flips * (1 - flips / n)
        return flips - _FOUR_IN_FIVE * sqrt(variance) > Z * sqrt(variance + Z**2)

    return next(filter(is_found, range(1, n)), n) / n


def samples_for_margin(
    margin: float, scale: Scale = UNIT, deviation: float = 0.0, power: float = POWER
) -> int | None:
    """How many samples two equally good runs need to pass the gate with this probability.

    `deviation` is that of one sample's change, which is 0 for identical runs.
    """
    if margin <= 0:
        return None
    span = scale[1] - scale[0]
    luck = NormalDist().inv_cdf(power)

    def passes(n: int) -> bool:
        # The padded interval reaches this far below a mean that has had bad luck.
        half_width = Z * sqrt(n * deviation**2 + Z**2 * span**2) + luck * deviation * sqrt(n)
        return half_width < margin * (n + Z**2)

    return bisect_left(range(_MOST_SAMPLES), True, lo=1, key=passes)


def samples_like(interval: Interval, n: int, margin: float, power: float = POWER) -> int | None:
    """The same, from only the interval that `n` samples gave."""
    error = (interval[1] - interval[0]) / (2 * Z)
    return (
        ceil(n * ((Z + NormalDist().inv_cdf(power)) * error / margin) ** 2) if margin > 0 else None
    )


def non_inferiority(
    interval: Interval | None, margin: float
) -> Literal["pass", "fail", "inconclusive"]:
    """Passes only if the difference's interval rules out a drop as large as the margin."""
    if interval and interval[0] > -margin:
        return "pass"
    return "fail" if interval and interval[1] < -margin else "inconclusive"
