"""What `rank` prints."""

from collections.abc import Iterator

from harness.reports.sections import Sections, TextTable, terminal_text
from harness.reports.summary import counts_text
from harness.reports.text import Line, dollars, plural
from harness.stats.intervals import Estimate
from harness.workflows.ranking import Ranking, Rating

_WIN_TABLE_MODELS = 12
"""A table of more would not fit a terminal. `--json` always has it."""


def ranking_text(ranking: Ranking) -> str:
    return terminal_text(ranking_sections(ranking), stored_in=ranking.run)


def ranking_sections(ranking: Ranking) -> Sections:
    judged = f", judged by {ranking.judge}" if ranking.judge else ""
    tables = [TextTable(_ratings(ranking), left=1)] if ranking.ratings else []
    if 2 < len(ranking.ratings) <= _WIN_TABLE_MODELS:
        tables.append(TextTable(_win_rates(ranking), left=1))
    title = f"{plural(len(ranking.results), 'model')}{judged}"
    return Sections(title, tables, list(_rows(ranking)), ranking.notes)


def _ratings(ranking: Ranking) -> list[list[str]]:
    kinds = {
        "rating [95% interval]": ranking.ratings,
        "corrected": ranking.corrected,
        "length-controlled": ranking.length_controlled,
    }
    shown = {title: ratings for title, ratings in kinds.items() if ratings}
    rows = [
        ["model", *(cell for title in shown for cell in (title, "rank")), "won", "tied", "lost"]
    ]
    for model in ranking.ratings:
        cells = [
            cell for each in shown.values() for cell in (_points(each[model]), _rank(each[model]))
        ]
        results = ranking.results[model]
        counts = (f"{count:,}" for count in (results.wins, results.ties, results.losses))
        rows.append([_one_line(model), *cells, *counts])
    return rows


def _win_rates(ranking: Ranking) -> list[list[str]]:
    """Each model's win rate against each other.

    One rating for each model hides a cycle, such as A over B over C over A.
    """
    models = list(ranking.ratings)
    rows = [["win rate against", *(f"({n})" for n in range(1, len(models) + 1))]]
    for number, model in enumerate(models, 1):
        rates = ranking.win_rates[model]
        cells = (f"{rates[other]:.0%}" if other in rates else "" for other in models)
        rows.append([f"({number}) {_one_line(model)}", *cells])
    return rows


def _rows(ranking: Ranking) -> Iterator[Line]:
    yield "battles", f"{ranking.battles.total:,}: {counts_text(ranking.battles)}"
    for cause, count in ranking.failures.items():
        yield "failed", f"{count:,} × {_one_line(cause)}"
    if ranking.questions < ranking.battles.graded:
        yield "questions", f"{ranking.questions:,}; the intervals allow for battles that share one"
    elif ranking.ratings:
        yield "questions", "each battle is taken to have its own"
    if ranking.corrected:
        yield "corrected", f"by {plural(ranking.votes, 'human vote')}, taken to be a random part"
    if effect := ranking.length_effect:
        yield "length", f"twice the other answer's length is worth {_points(effect, '+')} points"
    if use := ranking.usage:
        reused = f" ({use.cached:,} reused)" if use.cached else ""
        yield "judge use", f"{plural(use.calls, 'call')}{reused}, {dollars(use.cost_usd)}"


def _points(estimate: Estimate, sign: str = "") -> str:
    low, high = estimate.interval or (0, 0)
    return f"{estimate.value:{sign}.0f} [{low:{sign}.0f}, {high:{sign}.0f}]"


def _rank(rating: Rating) -> str:
    return "-".join(dict.fromkeys(map(str, rating.rank)))


def _one_line(text: str) -> str:
    return " ".join(text.split())[:200]
