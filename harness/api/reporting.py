"""Export a run."""

import io
import re
import sys
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

from harness.errors import nearest, user_error
from harness.reports.run import Run
from harness.reports.spreadsheet import is_unedited, remember_export
from harness.store.log import replacing, write_error
from harness.store.manifest import JOURNAL, LABELS, MANIFEST, RECORDS
from harness.store.run import RunLike

FormatName = Literal["html", "md", "csv", "junit", "openai-evals"]


class _Format(NamedTuple):
    writer: str
    endings: tuple[str, ...]
    opening: bytes
    """How every report in this format begins."""


_FORMATS: dict[FormatName, _Format] = {
    "html": _Format("viewer.export:write_html", (".html",), rb"(?is)<!doctype html>.*Eval report"),
    "md": _Format("reports.markdown:write_markdown", (".md", ".txt", ""), rb"(?s)### .*\| score "),
    "csv": _Format(
        "reports.spreadsheet:write_csv", (".csv",), rb"\xef\xbb\xbfeval,id,repeat,status,score,"
    ),
    "junit": _Format("reports.junit:write_junit", (".xml",), rb"<\?xml [^>]*>\s*<testsuites>"),
    "openai-evals": _Format("compat.record_file:write_record", (".jsonl",), rb'\{"spec": \{'),
}


def report(
    run: RunLike,
    file: str | PathLike[str] | None = None,
    format: FormatName | None = None,
    by: str | None = None,
) -> None:
    """Writes a run to a file, or to standard output. The format defaults to the file's ending."""
    stored = Run(run)
    path = Path(file) if file else None
    format = format or _format_of(path)
    if format not in _FORMATS:
        fix = nearest(format, _FORMATS, ", ".join(_FORMATS))
        raise user_error(f"no format is named {format!r}", fix)
    if by and format not in ("html", "md"):
        raise user_error(f"a {format} report has no slices", "leave out --by, or use html or md")
    stored = stored.sliced(by) if by else stored
    module, _, name = _FORMATS[format].writer.partition(":")
    write: Callable[[Run, TextIO], None] = getattr(import_module(f"harness.{module}"), name)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # XML and HTML declare their encoding.
            sys.stdout.reconfigure(encoding="utf-8")
        return write(stored, sys.stdout)
    try:
        if path.exists() and not path.is_file() and not path.is_dir():  # A pipe or a terminal.
            return _write_file(write, stored, path, format)
        _refuse_overwriting(path, stored)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as draft:
            _write_file(write, stored, draft, format)
        if format == "csv":
            remember_export(path)
        return None
    except OSError as error:
        error.filename = path
        raise write_error(error, path) from None


def _format_of(path: Path | None) -> FormatName:
    ending = path.suffix.lower() if path else ""
    for name, each in _FORMATS.items():
        if ending in each.endings:
            return name
    raise user_error("the file's ending names no format", f"name one: {', '.join(_FORMATS)}", path)


def _write_file(write: Callable[[Run, TextIO], None], run: Run, path: Path, format: str) -> None:
    # Spreadsheets read CSV as UTF-8 only if it starts with a byte-order mark.
    with path.open("w", encoding="utf-8-sig" if format == "csv" else "utf-8", newline="") as file:
        write(run, file)


def _refuse_overwriting(path: Path, run: Run) -> None:
    """Raises unless the file is new or is an earlier report.

    An edited CSV may hold someone's labels.
    """
    if path.name in (MANIFEST, RECORDS, JOURNAL, LABELS) and path.with_name(MANIFEST).exists():
        raise user_error("the report would overwrite part of a run", "choose another name", path)
    if not (path.is_file() and path.stat().st_size):
        return
    with path.open("rb") as file:
        opening = file.read(2**16)
    is_report = any(re.match(each.opening, opening) for each in _FORMATS.values())
    if re.match(_FORMATS["csv"].opening, opening):
        is_report = is_unedited(path, run)
    if not is_report:
        cause = "the report would overwrite a file that is not an unedited report"
        raise user_error(cause, "choose another name, or delete the file first", path)
