"""A table of models and variants as rows of text."""

from collections.abc import Callable, Iterator, Mapping

from harness.analysis.figures import Figures, Summary, TableRow
from harness.reports.text import Line, dollars, row_name, scored, with_direction
from harness.stats.scores import Score

_YES_OR_NO = {True: "yes", False: "no"}


def model_tables(summary: Summary) -> Iterator[list[list[str]]]:
    """The table itself, and then each cell's score by grader and by slice."""
    rows = [_columns(row, summary) for row in summary.runs]
    shown = [name for name in rows[0] if any(row[name] for row in rows)]
    yield [shown, *([row[name] for name in shown] for row in rows)]
    cells = {row.name: summary.subsets[row.name] for row in summary.runs}
    yield from _by_part("grader", cells, lambda cell: cell.graders)
    yield from _by_part(summary.by, cells, lambda cell: cell.slices)


def best_row(summary: Summary) -> Line:
    best, *others = summary.runs
    if not best.rank:
        return "best", "none: no run has a score"
    # Stopping settles who leads on these samples. A clear lead would hold on others too.
    settled = all(row.stopped_early for row in others) and bool(others)
    name = best.name + (", which would lead the full run" if settled else "")
    if close := [row.name for row in others if not row.clear and row.score]:
        return "best", f"{name}, but not clearly ahead of {', '.join(close)}"
    if any(row.clear for row in others):
        return "best", f"{name}, clearly ahead of the rest"
    return "best", name


def _columns(row: TableRow, summary: Summary) -> dict[str, str]:
    """A column that is empty in every row is left out."""
    cell = summary.subsets[row.name]
    from_best = None if row is summary.runs[0] else row.difference
    ungraded = row.samples.invalid + row.samples.failed
    answer_cost = row.answer_cost_usd
    score_title = with_direction("score [95% interval]", summary.runs[0].score)
    return {
        "model": row.name,
        score_title: scored(row.score) + (" stopped early" if row.stopped_early else ""),
        "from the best": scored(from_best, signed=True) if from_best else "",
        "clear": _YES_OR_NO[row.clear] if from_best else "",
        "rank": "-".join(map(str, dict.fromkeys(row.rank or ()))),
        "from the baseline": scored(cell.difference, signed=True) if cell.difference else "",
        "n": f"{row.score.n if row.score else 0:,}",
        "ungraded": f"{ungraded:,}" if ungraded else "",
        "billed": "" if row.cost_usd is None else dollars(row.cost_usd),
        "1,000 answers": "" if answer_cost is None else dollars(1000 * answer_cost),
        "latency": "" if row.latency_s is None else f"{row.latency_s:.2f} s",
        "gate": cell.gate.status if cell.gate else "",
    }


def _by_part(
    kind: str, cells: Mapping[str, Summary], parts_of: Callable[[Summary], Mapping[str, Figures]]
) -> Iterator[list[list[str]]]:
    parts = [parts_of(cell) for cell in cells.values()]
    rows = [
        [
            with_direction(row_name(name), _first_score(parts, name)),
            *(scored(p[name].score if name in p else None) for p in parts),
        ]
        for name in dict.fromkeys(name for each in parts for name in each)
    ]
    if rows:
        yield [[kind, *cells], *rows]


def _first_score(parts: list[Mapping[str, Figures]], name: str) -> Score | None:
    return next((each[name].score for each in parts if name in each), None)
