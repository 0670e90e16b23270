"""A run as CSV in which no cell is a formula."""

import csv
import json
import re
from pathlib import Path
from typing import TextIO

from harness.reports.rows import flat_rows
from harness.reports.run import Run

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")


def write_csv(run: Run, file: TextIO) -> None:
    # Samples need not share their fields, so a first pass finds the columns.
    columns = list({column: None for row in flat_rows(run) for column in row})
    writer = csv.writer(file)
    writer.writerow(map(safe_cell, columns))
    writer.writerows([safe_cell(row.get(column)) for column in columns] for row in flat_rows(run))


def is_unedited(path: Path, run: Run) -> bool:
    """Whether an earlier export has no column that people added, such as their labels."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header = next(csv.reader(file), [])
    return set(header) <= {safe_cell(column) for row in flat_rows(run) for column in row}


def safe_cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
