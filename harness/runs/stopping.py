"""`--stop-early`: draws samples in a random order, and ends each run whose outcome is settled."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

import numpy as np

from harness.analysis.gate_rule import PASS_RATE, GateRule, Limit
from harness.core.arrays import Array, Bools
from harness.core.identity import key_of
from harness.core.matching import UNMATCHED
from harness.core.records import MAIN, Record
from harness.datasets.slices import cluster_key
from harness.graders.grader import Grader
from harness.runs.baseline import Matched
from harness.runs.eval_plan import EvalPlan
from harness.runs.plan import Plan
from harness.stats.intervals import UNIT, Interval, clip
from harness.stats.sequential import Bounds, is_beaten, margin_outcome, threshold_outcome
from harness.store.manifest import Stop
from harness.store.shared_graders import own_name

FIRST_LOOK = 20
"""In units. Fewer say too little about the spread of the scores."""
LAST_LOOK = 0.9
"""Past this share, stopping saves too little to be worth a biased score."""
_FEWEST_IN_FLIGHT = 4


def most_in_flight(done: int) -> int:
    """Calls in flight at a stop are wasted, so their number grows with those that were needed."""
    return max(12, min(done // 4, 32), done // 16)


def next_look(done: int) -> int:
    return done + max(4, done // 32)


class SampleOrder:
    """The order of a plan's samples. A unit, which is a sample or a cluster, is drawn whole."""

    def __init__(self, plan: EvalPlan, cluster_by: str | None, seed: int) -> None:
        rows, clusters = array("q"), array("q")
        for sample in plan.samples():
            rows.append(sample.row)
            if cluster_by:
                clusters.append(cluster_key(sample.fields, cluster_by))
        self.rows, firsts, repeats = np.unique(rows, return_index=True, return_counts=True)
        labels, units = np.unique(np.take(clusters or rows, firsts), return_inverse=True)
        self.units = np.random.default_rng(seed).permutation(len(labels))[units]
        """For each of `rows`, its unit's place in the draw."""
        self.sizes = self.by_unit(np.ones(len(self.rows)))
        self.unit_of, self.repeats_of = np.zeros((2, self.rows[-1] + 1), dtype=np.int32)
        self.unit_of[self.rows] = self.units
        self.repeats_of[self.rows] = repeats
        self.order: Sequence[int] = array("q", self.unit_of[rows].argsort(kind="stable"))
        """Indices into `EvalPlan.samples`."""

    def by_unit(self, values: Array) -> Array:
        return np.bincount(self.units, values)


class RunningBounds:
    """What is known so far of one figure: for each unit its sum, on 0-1 with the best at 1."""

    def __init__(
        self,
        draw: SampleOrder,
        of_record: Callable[[Record], Interval | None],
        sizes: Array | None = None,
    ) -> None:
        """`of_record` gives the least and the most that a record is worth, or None if skipped.

        `sizes` counts each unit's samples, if only some are in the figure.
        """
        self._draw = draw
        self._of_record = of_record
        # A sample with no score yet may be worth anything, be it failed or still in flight.
        self.bounds = Bounds(
            np.zeros(len(draw.sizes)), (draw.sizes if sizes is None else sizes).copy()
        )

    def add(self, repeats: Sequence[Record], if_skipped: float | None = None) -> None:
        """A skipped sample stays unknown, unless some value would leave the outcome as it is."""
        found = [each for each in map(self._of_record, repeats) if each is not None]
        if not found:
            if if_skipped is None:
                return
            found = [(if_skipped, if_skipped)]
        low, high = map(fmean, zip(*found, strict=True))
        unit = self._draw.unit_of[repeats[0].row]
        self.bounds.low[unit] += low
        self.bounds.high[unit] -= 1 - high


def _merits(name: str, grader: Grader, mirrored: bool) -> Callable[[Record], Interval | None]:
    def of_record(record: Record) -> Interval | None:
        if record.status == "failed":  # `resume` tries it again.
            return UNIT
        if (grade := record.grade_by(name)).status == "skipped":
            return None
        low, high = map(grader.normalised, grader.bounds(grade))
        return (1 - high, 1 - low) if mirrored else (low, high)

    return of_record


def _passes(record: Record) -> Interval | None:
    if record.grade.passed is None:
        return None
    return (record.grade.passed, record.grade.passed) if record.status == "graded" else UNIT


class Tracker:
    """What is known so far of one run's scores, and what that settles."""

    def __init__(
        self, rule: "StopRule", plan: EvalPlan, limits: Sequence[Limit], matched: Matched | None
    ) -> None:
        self._rule = rule
        self._draw = rule.draw
        self._graders = plan.graders.with_main
        self._limits = {limit.key: found for limit in limits if (found := self._watched(limit))}
        self._baseline = dict(_baseline_bounds(matched, plan, rule.draw)) if matched else {}
        self.overall = self._tally(MAIN, not plan.graders.main.higher_is_better)
        # A limit that cannot be watched, as on latency, can be met only by the full run.
        self._gates = len(limits) + len(self._baseline)
        if matched and matched.left_out:  # They count against a margin, whatever is drawn.
            self._baseline = {}
        self._waiting = np.bincount(rule.draw.units, rule.draw.repeats_of[rule.draw.rows])
        """The records that each unit still lacks."""
        self._repeats: dict[int, list[Record]] = {}
        """The records so far of the rows that still lack some."""
        self._last_look = LAST_LOOK * plan.size.records
        self._done = self._drawn = 0
        self.order = rule.draw.order
        self._passes_threshold: dict[str, bool] = {}
        self._passes_margin: dict[str, bool] = {}
        self.is_beaten = self.settled = False

    def _tally(self, grader: str, mirrored: bool) -> RunningBounds:
        return RunningBounds(self._draw, _merits(grader, self._graders[grader], mirrored))

    def _watched(self, limit: Limit) -> tuple[RunningBounds, float] | None:
        """The tally of a limit's figure, and the mean that it must reach."""
        if limit.figure == PASS_RATE and not limit.is_upper:
            return RunningBounds(self._draw, _passes), limit.value
        if limit.figure not in self._graders:
            return None
        threshold = self._graders[limit.figure].normalised(limit.value)
        if limit.is_upper:
            threshold = 1 - threshold
        return self._tally(limit.figure, mirrored=limit.is_upper), threshold

    @property
    def stop(self) -> Stop | None:
        """What was settled, if that ended the run."""
        found = Stop(self.is_beaten, self._passes_threshold, self._passes_margin)
        return found if self.settled else None

    @property
    def most_in_flight(self) -> int:
        return self._rule.most_in_flight

    @property
    def may_stop(self) -> bool:
        return min(self._drawn, self._done) >= FIRST_LOOK and self._done <= self._last_look

    def add(self, record: Record) -> None:
        unit = int(self._draw.unit_of[record.row])
        repeats = self._repeats.setdefault(record.row, [])
        repeats.append(record)
        if len(repeats) == self._draw.repeats_of[record.row]:
            del self._repeats[record.row]
            for tally, threshold in self._limits.values():
                tally.add(repeats, if_skipped=clip(threshold))
            for before in self._baseline.values():
                if before.has_row[record.row]:
                    before.tally.add(repeats)
            if self._rule.is_race:
                self.overall.add(repeats)
                if all(each.status == "skipped" for each in repeats):
                    self._rule.skip(self, repeats)
        self._drawn = max(self._drawn, unit + 1)
        self._waiting[unit] -= 1
        self._done += 1
        self._rule.count()

    def scores(self) -> Bounds:
        """The scores in the order of the draw, whatever the order in which the replies came."""
        return self.overall.bounds.first(self._drawn)

    def gate_is_settled(self) -> bool:
        """True too if there is no gate. One grader's failure settles it, but passing takes all."""
        if self.may_stop and not self._fails:
            self._look_at_limits()
            self._look_at_margins()
        return self._fails or len(self._passes_threshold) + len(self._passes_margin) == self._gates

    def _look_at_limits(self) -> None:
        for key in self._limits.keys() - self._passes_threshold.keys():
            tally, threshold = self._limits[key]
            so_far = tally.bounds.first(self._drawn)
            passes = threshold_outcome(so_far, self._draw.sizes, threshold, self._gates)
            if passes is not None:
                self._passes_threshold[key] = passes

    def _look_at_margins(self) -> None:
        """Only the samples that the baseline has a grade for are in a difference."""
        for name in self._baseline.keys() - self._passes_margin.keys():
            before = self._baseline[name]
            margin = (self._rule.margin or 0) / (before.span or 1)
            units = np.flatnonzero(before.sizes)
            drawn = units[units < self._drawn]
            so_far = Bounds(*(end[drawn] for end in before.tally.bounds))
            ended = np.flatnonzero(self._waiting[drawn] == 0)
            baseline = Bounds(*(end[units] for end in before.bounds))
            passes = margin_outcome(
                so_far, baseline, before.sizes[units], ended, margin, self._gates
            )
            if passes is not None:
                self._passes_margin[name] = passes

    @property
    def _fails(self) -> bool:
        return not all([*self._passes_threshold.values(), *self._passes_margin.values()])


class StopRule:
    """A run goes on while its gate is open, or while it may be the best of several."""

    def __init__(self, plan: Plan, rule: GateRule, matches: Sequence[Matched]) -> None:
        first = plan.evals[0]
        self.margin = rule.margin
        self.is_race = len(plan.evals) > 1
        matches = matches if rule.margin is not None else ()
        cluster_by = matches[0].baseline.first.spec.eval.cluster if matches else None
        # The same command draws the same order, so that it can go on where it was interrupted.
        seed = abs(key_of(first.fingerprint, [each.spec.label for each in plan.evals]))
        self.draw = SampleOrder(first, cluster_by or first.spec.eval.cluster, seed)
        self.trackers: list[Tracker] = []
        for name, each, matched in zip_longest(plan.names, plan.evals, matches):
            own_rule = rule.for_cell(name, plan.names) if plan.kind == "table" else rule
            self.trackers.append(Tracker(self, each, own_rule.limits(each.graders), matched))
        self._done = self._next_look = 0
        self._running = len(self.trackers)
        self._skipped_by: dict[int, list[Tracker]] = {}

    @property
    def most_in_flight(self) -> int:
        """The most samples that each unsettled run may have under way."""
        return max(_FEWEST_IN_FLIGHT, most_in_flight(self._done) // max(self._running, 1))

    def count(self) -> None:
        """Hears of each record."""
        self._done += 1
        if self._done >= self._next_look:
            self._next_look = next_look(self._done)
            self._look()

    def skip(self, tracker: Tracker, repeats: Sequence[Record]) -> None:
        """A sample that all contenders skip is in none of their scores, so it favours none."""
        skipping = self._skipped_by.setdefault(repeats[0].row, [])
        skipping.append(tracker)
        if all(each in skipping or each.is_beaten for each in self.trackers):
            for each in self._skipped_by.pop(repeats[0].row):
                each.overall.add(repeats, if_skipped=0)

    def _look(self) -> None:
        contenders = [each for each in self.trackers if not each.is_beaten]
        for each in [each for each in contenders if each.may_stop]:
            if len(contenders) > 1 and self._is_beaten(each):
                each.is_beaten = True
                contenders.remove(each)
        for each in self.trackers:
            if not each.settled and each.gate_is_settled() and each.may_stop:
                each.settled = each.is_beaten or len(contenders) == 1
        self._running = sum(not each.settled for each in self.trackers)

    def _is_beaten(self, tracker: Tracker) -> bool:
        highs = tracker.scores().high
        rivals = [
            each.overall.bounds.low[: len(highs)] for each in self.trackers if each is not tracker
        ]
        return is_beaten(highs, np.array(rivals), self.draw.sizes)


class _BaselineBounds(NamedTuple):
    """One grader's scores in the baseline, and the run's so far on the same samples."""

    span: float
    has_row: Bools
    sizes: Array
    bounds: Bounds
    tally: RunningBounds


def _baseline_bounds(
    matched: Matched, plan: EvalPlan, draw: SampleOrder
) -> Iterator[tuple[str, _BaselineBounds]]:
    """The bounds for each grader that `--margin` applies to."""
    for name in matched.graders.names:
        scores = matched.scores(name).upright().on(UNIT).where(matched.samples)
        counts = ~np.isnan(scores.low) & (matched.samples != UNMATCHED)
        has_row = np.zeros(len(draw.unit_of), bool)
        sizes = draw.by_unit(counts)
        has_row[draw.rows] = counts
        low, high = (draw.by_unit(np.where(counts, end, 0)) for end in (scores.low, scores.high))
        grader = plan.graders[own_name(plan.graders, name)]
        tally = RunningBounds(draw, _merits(name, grader, not grader.higher_is_better), sizes)
        if counts.any():
            yield (
                name,
                _BaselineBounds(
                    matched.scores(name).span, has_row, sizes, Bounds(low, high), tally
                ),
            )
