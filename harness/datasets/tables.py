"""Text cells under a header, as CSV files and workbooks hold them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from harness.core.values import MAX_SIZE, Rows, parse_cell, too_large
from harness.datasets.cells import EXPORT_HEADER, Cells, unguarded
from harness.datasets.files import format_of, read_lines
from harness.datasets.names import ColumnNames, refuse_repeated_columns
from harness.datasets.values import fold
from harness.errors import HarnessError, user_error

MAX_COLUMNS = 20_000
HEAD = 50
"""The header is among this many rows."""
_TYPE_MARK = re.compile(r":\s*(?:(?P<json>json)|text)\s*$", re.IGNORECASE)
_TOTAL = re.compile(r"\s*(?:grand |sub)?totals?:?\s*", re.IGNORECASE)
_QUOTING = 'put the cell in quotes, and write a quote inside it as ""'


Lines = Iterator[tuple[int, list[str] | HarnessError]]
"""Each row's cells, or the error that keeps them from being read, after its line."""


class _Header(NamedTuple):
    known: int
    width: int
    position: int


def csv_rows(path: Path, names: ColumnNames, columns: Sequence[str] | None = None) -> Rows:
    """`columns` stands in for the header of a file that has none."""
    csv.field_size_limit(MAX_SIZE)
    lines = read_lines(path)
    head = list(islice(lines, HEAD))
    delimiters = "\t,;|" if format_of(path) == ".tsv" else ",;\t|"
    readings = {mark: _sample_rows(head, mark) for mark in delimiters}
    if columns:
        widths = {mark: list(map(len, rows)) for mark, rows in readings.items()}
        delimiter = max(delimiters, key=lambda mark: widths[mark].count(len(columns)))
        top = 0
    else:
        headers = {mark: find_header(rows, names) for mark, rows in readings.items()}
        delimiter = max(delimiters, key=lambda mark: _merit(headers[mark]))
        top = headers[delimiter].position
    # A space after each of the first row's delimiters is the writer's style, not part of the cells.
    later_cells = [cell for row in readings[delimiter][top : top + 1] for cell in row[1:] if cell]
    spaced = bool(later_cells) and all(cell.startswith(" ") for cell in later_cells)
    rows = _split(chain(head, lines), delimiter, spaced)
    rows = with_header(rows, columns) if columns else rows
    yield from under_header(rows, top, names, path, delimiter)


def _merit(header: _Header) -> tuple[int, ...]:
    """Ranks a possible header.

    With no known name to go by, the first row that splits is the header.
    """
    return header.known, header.width > 1, 0 if header.known else -header.position, header.width


def with_header(rows: Lines, columns: Sequence[str]) -> Lines:
    """A table that already starts with these names keeps its one header."""
    yield 1, list(columns)
    bare = [fold(_TYPE_MARK.sub("", name)) for name in columns]
    for line, cells in rows:
        if line > 1 or isinstance(cells, HarnessError) or list(map(fold, cells)) != bare:
            yield line, cells


def _sample_rows(head: list[str], delimiter: str) -> list[list[str]]:
    try:
        return [cells[:MAX_COLUMNS] for cells in csv.reader(head, delimiter=delimiter)]
    except csv.Error:
        return []


def _split(lines: Iterable[str], delimiter: str, spaced: bool) -> Lines:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, user_error(f"the row's quotes do not pair up ({error})", _QUOTING)
        else:
            yield line, cells


def _are_sums(cells: list[str]) -> bool:
    filled = "".join(cells)
    return any(map(str.isdigit, filled)) and not any(map(str.isalpha, filled))


def _mark(cell: str, names: ColumnNames) -> re.Match[str] | None:
    """A column that the eval reads as `question:text` keeps that name."""
    return None if cell in names else _TYPE_MARK.search(cell)


def _name(cell: str, names: ColumnNames) -> str:
    return cell[: mark.start()] if (mark := _mark(cell, names)) else cell


def find_header(head: list[list[str]], names: ColumnNames) -> _Header:
    """The row that names the most known columns, where the rows above it can be a title."""
    rows = [
        _Header(
            names.count(_name(cell, names) for cell in cells),
            sum(1 for cell in cells if cell.strip()),
            position,
        )
        for position, cells in enumerate(head)
    ]
    best = _Header(0, 0, 0)
    widest = 0
    for row in rows:
        # A data row may hold a column's name too, but is no wider than the header above it.
        if row.known > best.known and row.width > (best.width if row.known > 1 else widest):
            best = row
        widest = max(widest, row.width)
    if best.known:
        return best
    return next((row for row in rows if row.width >= min(widest, 2)), best)


def under_header(
    rows: Lines, top: int, names: ColumnNames, path: Path, delimiter: str = ""
) -> Rows:
    line, header = next(islice(rows, top, None), (1, []))
    if isinstance(header, HarnessError):
        yield line, header
        return
    # A delimiter at the header's end opens no column, or it would hide an unquoted one below.
    while format_of(path) in (".csv", ".tsv") and header and not header[-1].strip():
        header.pop()
    if len(header) > MAX_COLUMNS:
        cause = f"the header is over the limit of {MAX_COLUMNS:,} columns"
        raise user_error(cause, "remove those that the eval does not read", path, line)
    columns = [
        names.match(_name(cell, names)) or f"column_{number}"
        for number, cell in enumerate(header, 1)
    ]
    refuse_repeated_columns(columns, path, line)
    marks = {name: _mark(cell, names) for name, cell in zip(columns, header, strict=True)}
    typed = frozenset(name for name, mark in marks.items() if mark)
    as_json = [name for name, mark in marks.items() if mark and mark["json"]]
    needed = max((number for number, name in enumerate(columns, 1) if name in names), default=0)
    is_export = header[: len(EXPORT_HEADER)] == EXPORT_HEADER

    def read(cells: list[str]) -> Cells:
        cells = list(map(unguarded, cells)) if is_export else cells
        if len(cells) < needed or "".join(cells[len(columns) :]).strip():
            cause = f"the header has {len(columns)} cells, but this row has {len(cells)}"
            raise user_error(
                cause, "fill the row, and quote any cell with a delimiter or a line break"
            )
        if cells[: len(header)] == header:
            raise user_error("the header is repeated here", "remove this row")
        if len(cells[0]) < 20 and _TOTAL.fullmatch(cells[0]) and _are_sums(cells[1:]):
            raise user_error("this looks like a row of totals, not a sample", "remove this row")
        row = Cells(zip(columns, cells + [""] * (len(columns) - len(cells)), strict=False))
        if typed:
            row.typed = typed
        if delimiter == ";":
            row.delimiter = delimiter
        for name in as_json:
            if row[name].strip():
                row[name] = parse_cell(row[name])
        return row

    for line, cells in rows:
        if isinstance(cells, HarnessError):
            yield line, cells
        elif (text := "".join(cells)).strip():
            try:
                yield line, too_large() if len(text) > MAX_SIZE else read(cells)
            except HarnessError as error:
                yield line, error
