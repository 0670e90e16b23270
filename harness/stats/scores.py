"""Scores by sample, and the one way to pool, subtract and estimate them.

A set is `pool`, a comparison is `subtract`, and a slice is `Scores.where`. Each gives `Scores`
again, on the scale that its values are on, and every figure ends in `estimate`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import hypot
from statistics import fmean
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from harness.core.arrays import Array, Bools, Floats, Ints
from harness.core.matching import UNKNOWN, UNMATCHED
from harness.stats.clusters import Labels
from harness.stats.intervals import (
    UNIT,
    Estimate,
    Group,
    Interval,
    Scale,
    clip,
    mean_interval,
    mean_of,
    moments,
    padded,
    pooled_interval,
    standard_error,
)

Weights = Literal["equal", "samples"] | dict[str, float]
_ROUNDING = 1e-12


class Mean(Estimate, frozen=True):
    n: int


class Score(Mean, frozen=True):
    value: float
    bounds: Interval
    """The score with all that went ungraded at its lowest, and at its highest."""
    scale: Scale
    standard_error: float | msgspec.UnsetType | None = msgspec.UNSET
    moments: tuple[float, float, float] | msgspec.UnsetType | None = msgspec.UNSET
    """The mean and variance on 0-1, and the effective number of samples."""
    weights: Weights | None = None
    higher_is_better: bool = True


@dataclass(frozen=True, eq=False)
class Scores:
    """A row for each sample, with its repeats averaged."""

    scale: Scale
    value: Floats
    """NaN where the sample has no score."""
    low: Floats
    high: Floats
    """The least and the most that each sample may deserve, given all that went ungraded.

    They are NaN where the sample is skipped: it is then in no figure.
    """
    was_run: Bools
    cluster: Array | None = None
    """In pooled scores, it is `UNKNOWN` for the members that have no clusters."""
    member: Ints | None = None
    sample: Ints | None = None
    """Pooled scores number their members from 0, and give a shared sample one number."""
    weights: tuple[float, ...] = (1.0,)
    """Each member's."""
    is_difference: bool = False
    is_binary: bool = False
    """Each score comes from a single verdict at one end of the scale, or from two such."""
    stopped_early: bool = False
    """The results decided when to stop, so no test for a fixed number of samples holds."""
    is_cut_short: bool = False
    """A cap or a crash ended the run, so its scores are of the first rows and no random draw."""
    penalty: float = 0.0
    """How far below the scale a rubric's sample could score, in lengths of the scale."""
    higher_is_better: bool = True
    is_baseline: Bools | None = None
    """An unpaired difference has the rows of both runs, around 0, with the baseline's negated."""

    @classmethod
    def of(cls, values: ArrayLike, scale: Scale = UNIT, cluster: Labels | None = None) -> Self:
        """Makes scores from values that are all certain."""
        value = np.asarray(values, dtype=float)
        was_run = np.broadcast_to(True, len(value))
        clusters = None if cluster is None else np.asarray(cluster)
        return cls(scale, value, value, value, was_run, clusters)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0]

    @property
    def possible(self) -> Scale:
        """The least and the most that a sample without a record could score."""
        return self.scale[0] - self.penalty * self.span, self.scale[1]

    @property
    def is_open(self) -> bool:
        """Whether anything went ungraded."""
        return self.low is not self.high and bool((self.low < self.high).any())

    def where(self, rows: Bools | Ints) -> Self:
        arrays: dict[str, Any] = {
            n: a[rows] for n, a in vars(self).items() if isinstance(a, np.ndarray)
        }
        return replace(self, **arrays)

    def scored(self) -> Self:
        """The samples that have a score."""
        missing = np.isnan(self.value)
        return self.where(~missing) if missing.any() else self

    def applicable(self) -> Self:
        """These scores without the samples that are skipped."""
        skipped = np.isnan(self.low)
        return self.where(~skipped) if skipped.any() else self

    def skipping(self, rows: Bools) -> Self:
        """These scores with the given rows, counted from the first, marked as skipped."""
        if not rows.any():
            return self
        is_skipped = np.append(rows, np.zeros(len(self) - len(rows), bool))
        value, low, high = (
            np.where(is_skipped, np.nan, x) for x in (self.value, self.low, self.high)
        )
        return replace(self, value=value, low=low, high=high)

    def at_lowest(self) -> Self:
        """Every sample, with all that went ungraded at its lowest."""
        return replace(self, value=self.low)

    def at_highest(self) -> Self:
        return replace(self, value=self.high)

    def at_worst(self) -> Self:
        return self.at_lowest() if self.higher_is_better else self.at_highest()

    def upright(self) -> Self:
        """Mirrored within the scale if need be, so that higher is better."""
        if self.higher_is_better:
            return self
        value, high, low = (sum(self.scale) - each for each in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high, penalty=0, higher_is_better=True)

    def ungraded_where(self, rows: Bools, low: float | Floats, high: float | Floats) -> Self:
        """These scores with no value in these rows, but only these bounds."""
        return replace(
            self,
            value=np.where(rows, np.nan, self.value),
            low=np.where(rows, low, self.low),
            high=np.where(rows, high, self.high),
        )

    def with_unrun(self, count: int) -> Self:
        """These scores with a further row for each sample that was not run.

        Each is a cluster of its own.
        """
        if count <= 0:
            return self
        return replace(
            self,
            value=np.append(self.value, np.full(count, np.nan)),
            low=np.append(self.low, np.full(count, self.possible[0])),
            high=np.append(self.high, np.full(count, self.scale[1])),
            was_run=np.append(self.was_run, np.zeros(count, bool)),
            cluster=None if self.cluster is None else np.append(self.cluster, _loners(count)),
        )

    def on(self, scale: Scale) -> Self:
        """The same scores, mapped onto another scale."""
        if scale == self.scale:
            return self
        factor = (scale[1] - scale[0]) / (self.span or 1)
        value, low, high = (
            scale[0] + (each - self.scale[0]) * factor for each in (self.value, self.low, self.high)
        )
        return replace(self, scale=scale, value=value, low=low, high=high)

    def members(self) -> list[Self]:
        if self.member is None:
            return [self]
        members = [self.where(self.member == number) for number in range(len(self.weights))]
        return [
            each if each.cluster is not None and each.cluster.any() else replace(each, cluster=None)
            for each in members
        ]


def pool(members: Sequence[Scores], weights: Sequence[float], samples: Sequence[Ints]) -> Scores:
    """The weighted mean of several evals. On different scales, each is mapped to 0-1 first.

    `samples` numbers each member's first rows, as `align` does. Any further rows are shared with
    no other member.
    """
    first = members[0]
    if len(members) == 1:
        return first
    if any(each.higher_is_better != first.higher_is_better for each in members):
        members = [each.upright() for each in members]
    scale = first.scale
    if any(each.scale != scale for each in members):
        scale = (-1.0, 1.0) if first.is_difference else UNIT
    members = [each.on(scale) for each in members]
    sizes = [len(each) for each in members]
    sample = _loners(sum(sizes))
    for start, numbers in zip(np.cumsum([0, *sizes[:-1]]), samples, strict=True):
        sample[start : start + len(numbers)] = numbers
    sides = [each.is_baseline for each in members if each.is_baseline is not None]
    return Scores(
        scale,
        value=np.concatenate([each.value for each in members]),
        low=np.concatenate([each.low for each in members]),
        high=np.concatenate([each.high for each in members]),
        was_run=np.concatenate([each.was_run for each in members]),
        cluster=_all_clusters(members),
        member=np.arange(len(members), dtype=np.int32).repeat(sizes),
        sample=sample,
        weights=tuple(weights),
        is_difference=first.is_difference,
        stopped_early=any(each.stopped_early for each in members),
        is_cut_short=any(each.is_cut_short for each in members),
        higher_is_better=members[0].higher_is_better,
        is_baseline=np.concatenate(sides) if sides else None,
    )


def mean_across(graders: Sequence[Scores]) -> Scores:
    """For each row, the mean of those of several graders that apply, on 0-1 with the best at 1."""
    each = [scores.upright().on(UNIT) for scores in graders]
    applies = ~np.isnan([scores.low for scores in each])
    count = np.where(applies.any(axis=0), applies.sum(axis=0), np.nan)

    def average(columns: list[Floats]) -> Floats:
        totals: Floats = np.where(applies, columns, 0).sum(axis=0)
        return totals / count

    return replace(
        each[0],
        value=average([scores.value for scores in each]),
        low=average([scores.low for scores in each]),
        high=average([scores.high for scores in each]),
        penalty=max(scores.penalty for scores in each),
    )


def subtract(new: Scores, old: Scores, partners: Ints | None = None, paired: bool = True) -> Scores:
    """`new` minus `old`, with a row for each of `old`'s, and then for any other that was not run.

    `partners` gives the row of `new` for each of `old`'s first rows, as `match` does. Without it,
    both have the same rows. A sample that `old` skipped is skipped. One that only `new` skipped is
    ungraded, since skipping must not hide a drop. Unless they are `paired`, the two are taken as
    independent draws, and every row of each is kept.
    """
    if new.scale != old.scale:
        raise ValueError(f"scores on {new.scale} and on {old.scale} have no difference")
    if not paired:
        return _unpaired(new, old)
    unrun = int((~new.was_run).sum())
    if partners is not None:
        partners = np.append(partners, np.full(len(old) - len(partners), UNMATCHED))
        # Each unrun sample may be one of those that found no partner.
        unrun -= int((partners == UNMATCHED).sum())
        # `UNMATCHED` picks the last row, which is the one that is added here.
        new = new.with_unrun(1).where(partners)
    is_newly_skipped = np.isnan(new.low) & ~np.isnan(old.value)
    if is_newly_skipped.any():
        new = new.ungraded_where(is_newly_skipped, *new.possible)
    value = new.value - old.value
    value[abs(value) < _ROUNDING * old.span] = 0
    cluster = old.cluster
    if cluster is None and new.cluster is not None:
        cluster = np.where(new.was_run, new.cluster, _loners(len(new)) - max(unrun, 0))
    is_open = (new.low != new.high) | (old.low != old.high)
    difference = Scores(
        (-old.span, old.span),
        value,
        low=np.where(is_open, new.low - old.high, value),
        high=np.where(is_open, new.high - old.low, value),
        was_run=old.was_run & new.was_run,
        cluster=cluster,
        is_difference=True,
        is_binary=old.is_binary and new.is_binary,
        stopped_early=old.stopped_early or new.stopped_early,
        is_cut_short=old.is_cut_short or new.is_cut_short,
        higher_is_better=new.higher_is_better,
    )
    return difference if partners is None else difference.with_unrun(unrun)


def _unpaired(new: Scores, old: Scores) -> Scores:
    middle = sum(old.scale) / 2
    return Scores(
        (-old.span, old.span),
        value=np.append(middle - old.value, new.value - middle),
        low=np.append(middle - old.high, new.low - middle),
        high=np.append(middle - old.low, new.high - middle),
        was_run=np.append(old.was_run, new.was_run),
        cluster=_all_clusters([old, new]),
        is_difference=True,
        higher_is_better=new.higher_is_better,
        is_baseline=np.arange(len(old) + len(new)) < len(old),
    )


def estimate(scores: Scores, drawn_from: Array | None = None) -> Score | None:
    """The mean, with its 95% interval. None if there is no score, or a member has none.

    If the scores are of only some samples, such as those that people failed, `drawn_from` has the
    clusters of all samples.
    """
    if scores.is_baseline is not None:
        return _by_newcombe(scores, scores.is_baseline)
    members = scores.applicable().members()
    scored = [each.scored() for each in members]
    if not all(map(len, scored)):
        return None
    ends = _ends(scores.scale, scored)
    limits = ends if scores.is_difference else scores.scale

    def weighted(columns: Sequence[Floats]) -> float:
        means = [clip(mean_of(column), limits) for column in columns]
        return means[0] if len(means) == 1 else fmean(means, scores.weights)

    value = weighted([each.value for each in scored])
    bounds = weighted([each.low for each in members]), weighted([each.high for each in members])
    columns = [_around_its_mean(each.value, limits) for each in scored]
    if len(scored) > 1:
        groups = [
            Group(values, ends, np.asarray(each.sample), each.cluster)
            for values, each in zip(columns, scored, strict=True)
        ]
        interval = _within(pooled_interval(groups, scores.weights, ends), limits, value)
        n = len(np.unique(np.concatenate([group.keys for group in groups])))
        return Score(
            value, interval, n, bounds, scores.scale, higher_is_better=scores.higher_is_better
        )
    values = columns[0]
    clusters = scored[0].cluster
    spread = moments(values, ends, clusters)
    if scores.is_difference:
        interval = spread and padded(spread, ends)
    else:
        interval = mean_interval(values, ends, clusters, drawn_from)
    return Score(
        value,
        _within(interval, limits, value),
        len(values),
        bounds,
        scores.scale,
        standard_error(values, clusters),
        spread and spread[:3],
        higher_is_better=scores.higher_is_better,
    )


def _by_newcombe(difference: Scores, is_baseline: Bools) -> Score | None:
    """Combines each run's own interval, which for pass rates is Newcombe's hybrid score method."""

    def of_run(rows: Bools, is_negated: bool) -> Score | None:
        own = difference.where(rows)
        own = replace(
            own,
            scale=(-difference.span / 4, difference.span / 4),
            cluster=own.cluster if own.cluster is not None and own.cluster.any() else None,
            is_difference=False,
            is_baseline=None,
            higher_is_better=not is_negated,
        )
        return estimate(own.upright())

    new, old = of_run(~is_baseline, False), of_run(is_baseline, True)
    if not (new and old):
        return None
    value = new.value - old.value
    interval = None
    if new.interval and old.interval:
        below = hypot(new.value - new.interval[0], old.interval[1] - old.value)
        above = hypot(new.interval[1] - new.value, old.value - old.interval[0])
        interval = value - below, value + above
    bounds = new.bounds[0] - old.bounds[1], new.bounds[1] - old.bounds[0]

    return Score(
        value,
        interval,
        new.n + old.n,
        bounds,
        difference.scale,
        higher_is_better=difference.higher_is_better,
    )


def mean(scores: Scores, drawn_from: Array | None = None) -> Mean:
    """The mean, for a figure that needs no bounds and may have no sample."""
    found = estimate(scores, drawn_from)
    return Mean(found.value, found.interval, found.n) if found else Mean(None, None, 0)


def _ends(scale: Scale, members: Sequence[Scores]) -> Scale:
    """The scale, extended to any score that a rubric's negative points took beyond it."""
    if members[0].is_difference:
        widest = max(scale[1], *(float(abs(each.value).max()) for each in members))
        return -widest, widest
    return min(scale[0], *(float(each.value.min()) for each in members)), scale[1]


def _around_its_mean(values: Floats, limits: Scale) -> Floats:
    """A mean below the scale is shown at its bottom, so its interval is taken around that."""
    shortfall = limits[0] - float(values.mean())
    return values + shortfall if shortfall > _ROUNDING else values


def _within(interval: Interval | None, limits: Scale, value: float) -> Interval | None:
    """An interval stays on the scale, and holds its estimate."""
    if interval is None:
        return None
    return clip(interval[0], (limits[0], value)), clip(interval[1], (value, limits[1]))


def _all_clusters(parts: Sequence[Scores]) -> Array:
    return np.concatenate(
        [np.full(len(p), UNKNOWN) if p.cluster is None else p.cluster for p in parts]
    )


def _loners(count: int) -> Ints:
    """Numbers for samples or clusters that are shared with no other."""
    return -1 - np.arange(count)
