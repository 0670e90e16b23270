"""Rows of the one sheet of a workbook that holds the data."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from harness.core.values import Rows
from harness.datasets.files import MAX_DOCUMENT, format_of, too_large_to_load, unreadable
from harness.datasets.names import ColumnNames
from harness.datasets.tables import HEAD, Lines, find_header, under_header, with_header
from harness.datasets.values import cell_text
from harness.errors import nearest, user_error

Sheet = list[list[str]]
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v></v>|<v ?/>)?</c>')


class _Error(str):
    """A cell such as #N/A, as opposed to that text."""


def workbook_rows(
    path: Path, names: ColumnNames, sheet: str | None, columns: Sequence[str] | None = None
) -> Rows:
    sheets = _read_sheets(path)
    headers = {name: find_header(rows[:HEAD], names) for name, rows in sheets.items()}
    if sheet is None:
        best = max((header.known for header in headers.values()), default=0)
        # A sheet that merely lacks an optional column, such as `id`, could be the one too.
        enough = 2 if best > 2 else min(best, 1)
        fitting = [name for name, found in headers.items() if found.width and found.known >= enough]
        if len(fitting) > 1:
            fix = "choose one with the data set's `name`, or save it alone"
            raise user_error(f"several sheets could hold the data: {fitting}", fix, path)
        if not fitting:
            return
        sheet = fitting[0]
    elif sheet not in sheets:
        fix = nearest(sheet, sheets, f"choose one of {list(sheets)}")
        raise user_error(f"no sheet is named {sheet!r}", fix, path)
    top = 0 if columns else headers[sheet].position
    header = columns or next(iter(sheets[sheet][top:]), [])
    rows = _without_errors(sheets[sheet], [at for at, name in enumerate(header) if name in names])
    yield from under_header(with_header(rows, columns) if columns else rows, top, names, path)


def _without_errors(sheet: Sheet, read: list[int]) -> Lines:
    """`read` holds the positions of the columns that the eval reads."""
    for line, cells in enumerate(sheet, 1):
        used = (cells[at] for at in read if at < len(cells))
        if error := next((cell for cell in used if isinstance(cell, _Error)), None):
            cause = f"a cell holds the error {error}"
            yield line, user_error(cause, "correct it, or type its value")
        else:
            yield line, cells


def _read_sheets(path: Path) -> dict[str, Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def text(cell: Any) -> str:
        return _Error(cell.value) if isinstance(cell, CellError) else cell_text(cell)

    sheets = {}
    try:
        _refuse_too_large(path)
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                sheets[name] = [list(map(text, row)) for row in rows]
        if format_of(path) in (".xlsx", ".xlsm"):
            _refuse_uncomputed(path)
    except (BadZipFile, CalamineError, OSError) as error:
        raise unreadable(path, error) from None
    return sheets


def _refuse_too_large(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_DOCUMENT:
                raise too_large_to_load(path)


def _refuse_uncomputed(path: Path) -> None:
    """openpyxl saves any text that starts with = as a formula, which would read as a blank."""
    with ZipFile(path) as archive:
        for name in archive.namelist():
            if "worksheets/" in name and (cell := _UNCOMPUTED.search(archive.read(name))):
                cause = f"the cell {cell[1].decode()} holds a formula that was never computed"
                fix = "open the file and save it again; for text that starts with =, use CSV"
                raise user_error(cause, fix, path)
