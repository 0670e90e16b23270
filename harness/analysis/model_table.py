"""Several models and prompt variants on the same samples, each against the best."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from harness.analysis.figures import ModelTable, Summary, TableRow
from harness.core.matching import UNMATCHED, align
from harness.stats.intervals import Estimate
from harness.stats.paired import LEVEL, cautious_p_value, holm
from harness.stats.scores import Scores, mean, subtract
from harness.store.keys import sample_keys
from harness.store.run import StoredRun

Pair = frozenset[str]


class _Cells:
    def __init__(self, runs: Mapping[str, StoredRun]) -> None:
        numbers = align(sample_keys(*(run.table.keys for run in runs.values())))
        self._numbers = dict(zip(runs, numbers, strict=True))
        self._count = max(int(each.max(initial=0)) for each in numbers) + 1
        self._scores = {name: run.table.scores() for name, run in runs.items()}

    def difference(self, name: str, other: str) -> Scores:
        row_of = np.full(self._count, UNMATCHED)
        row_of[self._numbers[name]] = np.arange(len(self._numbers[name]))
        return subtract(self._scores[name], self._scores[other], row_of[self._numbers[other]])


def model_table(runs: Mapping[str, StoredRun], summaries: Mapping[str, Summary]) -> ModelTable:
    scored = [
        name for name, run in runs.items() if summaries[name].score and run.graders.main.scale
    ]
    cells = _Cells(runs)
    leads, p_values = _leads(cells, scored)

    def standing(name: str) -> tuple[bool, bool, int, float]:
        """Cells may have different samples, so they are ordered by their paired differences."""
        summary = summaries[name]
        stop = runs[name].manifest.stop
        is_beaten = summary.stopped_early and stop is not None and stop.beaten
        wins = sum(better == name for better, _ in leads)
        merit = runs[name].graders.main.merit(summary.score.value) if summary.score else 0
        return name in scored, not is_beaten, wins, merit

    order = sorted(runs, key=standing, reverse=True)
    clear = {lead for lead in leads if p_values[Pair(lead)] < LEVEL}

    def ranked(row: TableRow) -> TableRow:
        found = mean(cells.difference(row.name, order[0]))
        difference = Estimate(found.value, found.interval) if found.n else None
        return replace(
            row,
            difference=Estimate(0.0, (0.0, 0.0)) if row.name == order[0] else difference,
            n=found.n,
            p_holm=p_values.get(Pair([row.name, order[0]])),
            clear=(order[0], row.name) in clear,
            rank=(
                1 + sum(worse == row.name for _, worse in clear),
                len(scored) - sum(better == row.name for better, _ in clear),
            ),
        )

    rows = [_row(name, runs[name], summaries[name]) for name in order]
    rows = [ranked(row) if row.name in scored else row for row in rows]
    model, variant = (rows[0].model, rows[0].variant) if scored else (None, None)
    return ModelTable(rows, model, variant, list(_notes(rows)))


def _leads(cells: _Cells, names: list[str]) -> tuple[list[tuple[str, str]], dict[Pair, float]]:
    """Each cell with one that it scores better than, and the p-value of each two.

    The best is picked after the fact, so p is adjusted for all pairs, and not only for its own.
    """
    leads = []
    p_values = {}
    for first, second in combinations(names, 2):
        difference = cells.difference(first, second).upright()
        if (found := mean(difference)).value is not None:
            p_values[Pair([first, second])] = cautious_p_value(difference, found)
        if found.value:
            leads.append((first, second) if found.value > 0 else (second, first))
    return leads, dict(zip(p_values, holm(list(p_values.values())), strict=True))


def _row(name: str, run: StoredRun, summary: Summary) -> TableRow:
    return TableRow(
        name=name,
        model=summary.model,
        variant=run.spec.variant,
        run=summary.run,
        score=summary.score,
        samples=summary.samples,
        difference=None,
        n=0,
        p_holm=None,
        clear=False,
        rank=None,
        cost_usd=summary.usage.cost_usd,
        answer_cost_usd=summary.cost_per_sample_usd,
        latency_s=summary.latency_p50_s,
        stopped_early=summary.stopped_early,
    )


def _notes(rows: list[TableRow]) -> Iterator[str]:
    if any(row.samples.unrun and not row.stopped_early for row in rows):
        yield "The best is not settled: some runs are unfinished, which counts against any lead."
    if len(rows) > 2:
        yield "Ranks and clear differences are corrected for all pairs (Holm); intervals are not."
    if rows[0].samples.failed:
        yield f"The best run failed on {rows[0].samples.failed:,} samples, which may hide a loss."
    if not all(row.samples.whole for row in rows):
        yield "Each difference is over the samples that both runs have a score for."
