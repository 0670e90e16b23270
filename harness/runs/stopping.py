"""`--stop-early`: draws samples in a random order, and ends each run whose outcome is settled."""

from array import array
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from harness.analysis.gate_rule import GateRule
from harness.core.arrays import Array
from harness.core.identity import key_of
from harness.core.records import MAIN, Record
from harness.datasets.slices import cluster_key
from harness.runs.baseline import Matched
from harness.runs.eval_plan import EvalPlan
from harness.runs.plan import Plan
from harness.stats.intervals import UNIT
from harness.stats.sequential import Bounds, is_beaten, margin_outcome, threshold_outcome
from harness.store.manifest import Stop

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


class Draw:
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
        self.unit_of[self.rows], self.repeats_of[self.rows] = self.units, repeats
        self.order: Sequence[int] = array("q", self.unit_of[rows].argsort(kind="stable"))
        """Indices into `EvalPlan.samples`."""

    def by_unit(self, values: Array) -> Array:
        return np.bincount(self.units, values)


class Tracker:
    """What is known so far of one run's scores, and what that settles."""

    def __init__(
        self,
        rule: "StopRule",
        plan: EvalPlan,
        thresholds: dict[str, float],
        matched: Matched | None,
    ) -> None:
        self._rule, self._draw, self._thresholds = rule, rule.draw, thresholds
        self._baseline = _baseline_bounds(matched, rule.draw) if matched else {}
        names = {*thresholds, *self._baseline, *([MAIN] if rule.is_race else [])}
        self._graders = {name: plan.graders.with_main[name] for name in names}
        sizes = rule.draw.sizes
        # A sample with no score yet may be worth anything, be it failed or still in flight.
        self.bounds = {name: Bounds(np.zeros(len(sizes)), sizes.copy()) for name in names}
        self._waiting = np.bincount(rule.draw.units, rule.draw.repeats_of[rule.draw.rows])
        """The records that each unit still lacks."""
        self._last_look = LAST_LOOK * plan.size.records
        self._done = self._drawn = 0
        self.order = rule.draw.order
        self._passes_threshold: dict[str, bool] = {}
        self._passes_margin: dict[str, bool] = {}
        self.is_beaten = self.settled = False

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
        """A failed sample is tried again by `resume`, so it stays unknown."""
        unit, repeats = int(self._draw.unit_of[record.row]), int(self._draw.repeats_of[record.row])
        if record.status != "failed":
            for name, grader in self._graders.items():
                low, high = map(grader.share, grader.bounds(record.grade_by(name)))
                self.bounds[name].low[unit] += low / repeats
                self.bounds[name].high[unit] -= (1 - high) / repeats
        self._drawn = max(self._drawn, unit + 1)
        self._waiting[unit] -= 1
        self._done += 1
        self._rule.count()

    def scores(self, grader: str = MAIN) -> Bounds:
        """In the order drawn, whatever the order in which the replies came."""
        return self.bounds[grader].first(self._drawn)

    def gate_is_settled(self) -> bool:
        """True too if there is no gate. One grader's failure settles it, but passing takes all."""
        gates = len(self._thresholds) + len(self._baseline)
        if self.may_stop and not self._fails:
            sizes, ended = self._draw.sizes, np.flatnonzero(self._waiting[: self._drawn] == 0)
            for name in self._thresholds.keys() - self._passes_threshold.keys():
                threshold = self._graders[name].share(self._thresholds[name])
                if (
                    passes := threshold_outcome(self.scores(name), sizes, threshold, gates)
                ) is not None:
                    self._passes_threshold[name] = passes
            for name in self._baseline.keys() - self._passes_margin.keys():
                low, high = self._graders[name].scale or (0, 1)
                margin, before = (self._rule.margin or 0) / (high - low or 1), self._baseline[name]
                passes = margin_outcome(self.scores(name), before, sizes, ended, margin, gates)
                if passes is not None:
                    self._passes_margin[name] = passes
        return self._fails or len(self._passes_threshold) + len(self._passes_margin) == gates

    @property
    def _fails(self) -> bool:
        return not all([*self._passes_threshold.values(), *self._passes_margin.values()])


class StopRule:
    """A run goes on while its gate is open, or while it may be the best of several."""

    def __init__(self, plan: Plan, rule: GateRule, matches: Sequence[Matched]) -> None:
        first, self.margin, self.is_race = plan.evals[0], rule.margin, len(plan.evals) > 1
        matches = matches if rule.margin is not None else ()
        cluster_by = matches[0].baseline.spec.eval.cluster if matches else None
        # The same command draws the same order, so that it can go on where it was interrupted.
        seed = abs(key_of(first.fingerprint, [each.spec.label for each in plan.evals]))
        self.draw = Draw(first, cluster_by or first.spec.eval.cluster, seed)
        self.trackers = [
            Tracker(
                self,
                each,
                rule.thresholds(each.graders, name if plan.kind == "table" else ""),
                matched,
            )
            for name, each, matched in zip_longest(plan.names, plan.evals, matches)
        ]
        self._done = self._next_look = 0
        self._running = len(self.trackers)

    @property
    def most_in_flight(self) -> int:
        """For each run that goes on."""
        return max(_FEWEST_IN_FLIGHT, most_in_flight(self._done) // max(self._running, 1))

    def count(self) -> None:
        """Hears of each record."""
        self._done += 1
        if self._done >= self._next_look:
            self._next_look = next_look(self._done)
            self._look()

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
            each.bounds[MAIN].low[: len(highs)] for each in self.trackers if each is not tracker
        ]
        return is_beaten(highs, np.array(rivals), self.draw.sizes)


def _baseline_bounds(matched: Matched, draw: Draw) -> dict[str, Bounds]:
    """For each grader that `--margin` applies to."""
    baseline, found = matched.baseline, {}
    for name in (name for name, grader in baseline.graders.items() if grader.scale):
        scores = baseline.table.scores(name).on(UNIT).where(matched.samples)
        found[name] = Bounds(draw.by_unit(scores.low), draw.by_unit(scores.high))
    return found
