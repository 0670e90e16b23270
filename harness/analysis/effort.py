"""The latency and the cost of the model under test."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from harness.stats.intervals import Interval, mean_of
from harness.store.run import StoredRun

_QUANTILES = {"latency_p50_s": 0.5, "latency_p95_s": 0.95}
_MOST_UNANSWERED = 0.05
"""Past this share of the records, the cost of the rest says too little for a gate."""


class EffortFigures(TypedDict):
    latency_p50_s: float | None
    latency_p95_s: float | None
    cost_per_sample_usd: float | None


class Efforts:
    """The latency and cost of all the answers of some runs.

    A cached reply counts as it was when it was new.
    """

    def __init__(self, runs: Iterable[StoredRun]) -> None:
        tables = [part.table for run in runs for part in run.parts]
        self._total = sum(len(table) + table.unrun.records for table in tables)
        latencies = np.concatenate([table.numbers("latency_s") for table in tables])
        self._latencies = latencies[~np.isnan(latencies)]
        costs = np.concatenate([table.numbers("cost_usd") for table in tables])
        has_failed = np.concatenate([table.has_status("failed") for table in tables])
        self._costs = costs[~(np.isnan(costs) & has_failed)]

    def figures(self) -> EffortFigures:
        """Latency and cost. One answer of unknown cost makes the cost unknown."""
        is_priced = len(self._costs) and not np.isnan(self._costs).any()
        return EffortFigures(
            latency_p50_s=self._latency(0.5),
            latency_p95_s=self._latency(0.95),
            cost_per_sample_usd=round(mean_of(self._costs), 12) if is_priced else None,
        )

    def bounds(self, name: str) -> Interval | None:
        """The least and the most that the figure could be, given the unanswered samples.

        None if that leaves it unknown.
        """
        if name in _QUANTILES:
            known = len(self._latencies)
            place = _QUANTILES[name] * (self._total - 1)
            if place > known - 1:
                return None
            places = max(place - (self._total - known), 0), place
            low, high = (self._latency(each / max(known - 1, 1)) or 0.0 for each in places)
            return low, high
        cost = self.figures()["cost_per_sample_usd"]
        unanswered = 1 - len(self._costs) / self._total
        if cost is None or unanswered > _MOST_UNANSWERED + 1e-9:
            return None
        return cost * (1 - unanswered), cost + unanswered * (float(self._costs.max()) - cost)

    def _latency(self, quantile: float) -> float | None:
        if not len(self._latencies):
            return None
        return round(float(np.quantile(self._latencies, quantile)), 6)
