"""What a run would find at its end, from the part of it that was drawn at random so far.

A gambler bets, draw by draw, that the total over all units is above a threshold. If it is not,
no bet is favourable, and the chance that the stake ever grows W-fold is at most 1/W. That holds
however often one looks (Waudby-Smith and Ramdas, "Estimating means of bounded random variables
by betting", 2024, on sampling without replacement).

A unit is a sample, or a whole cluster. Scores are on 0-1, and a unit's value is their sum.
"""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Array
from harness.stats.clusters import Clusters, by_cluster
from harness.stats.intervals import Moments, Z, pad

GATE_ERROR = 0.025
"""The most often that a gate passes early where the full run fails it, or the other way round."""
RACE_ERROR = 0.05
"""The most often that the full run's best model is dropped."""
_STAKES = np.array([0.02, 0.05, 0.1, 0.2, 0.4, 0.8])
"""The shares of the wealth that are bet. Averaging over them spares us guessing the effect."""
_ROUNDING = 1e-9


class Bounds(NamedTuple):
    """The least and the most that each unit may be worth, in the order drawn."""

    low: Array
    high: Array

    def first(self, count: int) -> "Bounds":
        return Bounds(self.low[:count], self.high[:count])


def wealth(drawn: Array, minima: Array, threshold: float) -> Array:
    """The log of the wealth after each draw, for the bet that the total is above `threshold`.

    `minima` holds the least that each unit can be worth, drawn or not. Lowering a drawn value
    never raises the wealth, so one that is unknown may stand at its minimum.
    """
    path = _log_wealth(_gains(drawn, minima, threshold), _STAKES)
    if drawn.sum() + minima[len(drawn) :].sum() > threshold + _ROUNDING * len(minima):
        path[-1] = inf  # No value that is still to come can change it.
    return path


def exceeds(drawn: Array, minima: Array, threshold: float, error: float) -> bool:
    """Whether the total is above the threshold. A yes is wrong with at most this probability."""
    return bool(wealth(drawn, minima, threshold).max() >= -log(error))


def threshold_outcome(
    scores: Bounds, sizes: Array, threshold: float, gates: int = 1
) -> bool | None:
    """Whether the mean score will reach the threshold, or None if that is still open.

    `sizes` counts the samples of every unit. One failure among several `gates` fails them all,
    so each needs more evidence to fail.
    """
    return _outcome(scores, sizes, Bounds(threshold * sizes, threshold * sizes), (0, 0), gates)


def margin_outcome(
    scores: Bounds, baseline: Bounds, sizes: Array, ended: Array, margin: float, gates: int = 1
) -> bool | None:
    """Whether the full run's interval will rule out a drop by the margin from the baseline.

    `ended` indexes the units that have no sample in flight, from which the spread is estimated.
    """
    if not len(ended):
        return None
    total = float(sizes.sum())
    half_widths = _half_widths(scores.low[ended] - baseline.high[ended], sizes[ended], sizes)
    # The interval's centre is the mean change, shrunk towards 0 by the padding.
    shrunk = 1 + Z**2 * float(sizes @ sizes) / total**2
    to_pass, to_fail = (total * (each - margin) * shrunk for each in half_widths)
    # Taking off half of the baseline's score removes most of what the runs share, and adds little
    # noise where they share nothing. The rest is spread by size, which is no evidence either.
    offsets = [(end + sizes * end.sum() / total) / 2 for end in baseline]
    return _outcome(scores, sizes, Bounds(*offsets), (to_pass, to_fail), gates)


def is_beaten(highs: Array, rivals: Array, sizes: Array) -> bool:
    """Whether some rival will end with a higher score. `rivals` has a row of lows for each.

    Each bet backs the rival that led before that draw. That is one run of bets, however many
    rivals there are, so their number needs no correction.
    """
    leaders = (rivals.cumsum(axis=1) - rivals).argmax(axis=0)
    gains = _gains(rivals - highs, -sizes, 0)[leaders, np.arange(len(highs))]
    # These gains are small, so a smaller stake could not grow enough before the samples run out.
    stakes = _STAKES[min(2 / sqrt(len(sizes)), _STAKES[-1]) <= _STAKES]
    return bool(_log_wealth(gains, stakes).max() >= -log(RACE_ERROR))


def anytime_p_value(changes: Array, clusters: Array | None) -> float:
    """The two-sided p-value of a mean change of 0, which holds whenever the run was stopped.

    Changes are from -1 to 1. Half of the stake bets on a rise, and half on a fall.
    """
    if not len(changes):
        return 1.0
    units = by_cluster(changes, clusters)
    gains = np.clip(units.means, -1, 1) * units.shares / units.shares.max()
    log_wealth = _log_wealth(gains, np.append(_STAKES, -_STAKES))[-1]
    return exp(-max(float(log_wealth), 0))


def _gains(drawn: Array, minima: Array, threshold: float) -> Array:
    """What each draw returns on a stake of 1, for each row of `drawn`. None is below -1."""
    lowest = min(minima.min(), drawn.min())
    left = len(minima) - np.arange(drawn.shape[-1])
    # The mean of the units left, if the total were exactly at the threshold.
    fair = (threshold - drawn.cumsum(axis=-1) + drawn) / left
    gains: Array = (drawn - fair) / np.maximum(fair - lowest, _ROUNDING)
    return np.where(fair > lowest + _ROUNDING, gains, 0)


def _log_wealth(gains: Array, stakes: Array) -> Array:
    logs = np.log1p(np.outer(stakes, gains)).cumsum(axis=1)
    richest = logs.max(axis=0)
    path: Array = richest + np.log(np.exp(logs - richest).mean(axis=0))
    return path


def _outcome(
    scores: Bounds, sizes: Array, offsets: Bounds, thresholds: tuple[float, float], gates: int
) -> bool | None:
    """Whether the scores less the offsets add up to more than the first threshold, or to less
    than the second. What is unknown counts against each conclusion."""
    count = len(scores.low)
    (to_pass, to_fail) = thresholds
    if exceeds(scores.low - offsets.high[:count], -offsets.high, to_pass, GATE_ERROR):
        return True
    shortfalls = offsets.low[:count] - scores.high
    if exceeds(shortfalls, offsets.low - sizes, -to_fail, GATE_ERROR / gates):
        return False
    return None


def _half_widths(changes: Array, weights: Array, sizes: Array) -> tuple[float, float]:
    """A high and a low estimate of how far the full run's interval will reach from its centre."""
    seen = Clusters(weights / weights.sum(), changes / weights)
    full_size = float(sizes.sum() ** 2 / (sizes @ sizes))
    # Changes span -1 to 1, and moments are on 0-1.
    so_far = Moments((seen.mean + 1) / 2, seen.variance_of_mean * seen.size / 4, seen.size)
    # Padding as for the few units seen allows for rare changes that have not come up yet.
    high, low = (
        2 * Z * sqrt(pad(each).variance / (full_size + Z**2))
        for each in (so_far, so_far._replace(n=full_size))
    )
    return max(high, low), min(high, low)
