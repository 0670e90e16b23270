"""A run as one HTML file that needs no server and no network."""

from base64 import b64encode
from hashlib import sha256
from typing import NamedTuple, TextIO

import numpy as np

from harness.core.arrays import Ints
from harness.core.matching import occurrences
from harness.reports.run import Run
from harness.store.log import line_at
from harness.store.manifest import RECORDS
from harness.viewer.battles import Standings
from harness.viewer.grid import Grid
from harness.viewer.listing import ListedRecord, Listing
from harness.viewer.render import STATIC, templates
from harness.viewer.run_view import RunView
from harness.viewer.search import labels_text, record_text

MAX_RECORDS = 2_000
MAX_BYTES = 20_000_000
"""Past these a browser gets slow. A set's members share them equally."""


class ReportedEval(NamedTuple):
    view: RunView
    rows: list[ListedRecord]
    selections: dict[str, dict[str, list[int]]]
    """For each menu and each of its options: the indices of the rows that it shows, in order."""
    texts: list[str]
    """What a search looks through, for each row."""


def write_html(run: Run, file: TextIO) -> None:
    """Every figure covers the whole run. If samples are left out, the page says how many."""
    style, script = ((STATIC / f"viewer.{kind}").read_text("utf-8") for kind in ("css", "js"))
    policy = "default-src 'none'; img-src data:; "
    policy += f"style-src {_allowed(style)}; script-src {_allowed(script)}"
    parts = [_part(part, len(run.parts)) for part in run.parts]
    members = dict(zip(run.members, parts, strict=False))
    cells = {each.name: members[each.name].view.listing for each in run.figures.runs}
    values: dict[str, object] = {"run": run, "parts": parts, "grid": Grid(cells) if cells else None}
    is_ranking = run.manifest.kind == "battles"
    values["standings"] = Standings(run, parts[0].view.listing) if is_ranking else None
    report = templates.get_template("report.html")
    file.writelines(report.generate(values, css=style, js=script, policy=policy))


def _part(run: Run, members: int) -> ReportedEval:
    view = RunView(Listing(run))
    kept = _kept(view, members)
    selections = {
        menu.name: {v: kept.searchsorted(menu.apply(kept, v)).tolist() for v in menu.options}
        for menu in view.filters.menus
    }
    rows = list(view.listing.rows(kept))
    texts = [(record_text(row.record) + labels_text(view.labels.of(row))).decode() for row in rows]
    return ReportedEval(view, rows, selections, texts)


def _kept(view: RunView, members: int) -> Ints:
    """The kinds of outcome take turns, so that a rare one is kept whole."""
    table = view.listing.table
    labels = view.labels
    # Each combination of a mark, a disagreement and a label gets its own number.
    kinds = 4 * view.listing.marks() + 2 * labels.disagreeing + labels.labelled
    turns = occurrences(kinds, np.ones(len(table), dtype=bool))
    first = turns.argsort(kind="stable")[: MAX_RECORDS // members]
    sizes = [len(line_at(view.run.path / RECORDS, int(at))) for at in table.offset[first]]
    return np.sort(first[np.cumsum(sizes) * members <= MAX_BYTES])


def _allowed(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
