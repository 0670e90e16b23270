"""Rows of JSONL and JSON files."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.core.values import MAX_SIZE, Row, Rows, bad_json, parse_json, too_deep, too_large
from harness.datasets.files import read_document, read_lines
from harness.datasets.names import ColumnNames, some_of
from harness.datasets.values import fold
from harness.errors import HarnessError, nearest, user_error
from harness.logs.envelopes import envelope_of
from harness.logs.turns import holds_turns
from harness.logs.wrappers import is_wrapper

Span = tuple[int, int]

_GAP = re.compile(r"[\s,:]*")
_scan = json.JSONDecoder(parse_int=str).raw_decode


def jsonl_rows(path: Path) -> Rows:
    for line, text in enumerate(read_lines(path), 1):
        if line == 1 and text.strip() in ("[", "{"):
            raise user_error("a row spans several lines", "end the file's name with .json", path, 1)
        if not text.isspace():
            row = _row(text)
            if isinstance(row, list):
                yield from ((line, each) for each in _rows_in(row))
            else:
                yield line, row


def json_rows(path: Path, names: ColumnNames, array: str | None = None) -> Rows:
    """An array of rows, an object of rows by id, or rows one after another.

    An object may wrap the rows. If it has several arrays, `array` is the key of the one to read.
    """
    text = read_document(path)
    line, counted = 1, 0
    try:
        document = _document(text)
        if array is None and isinstance(document, dict):
            if envelope_of(document):
                del document
                yield 1, parse_json(text)
                return
            if length := _length_of_columns(document, names):
                yield from _column_rows(parse_json(text), length)
                return
        spans = _row_spans(text, document, names, array, path)
        del document
        for id_, (start, end) in spans:
            line = line + text.count("\n", counted, start)
            counted = start
            found = too_large() if end - start > MAX_SIZE else _row(text[start:end])
            listed = _rows_in(found) if isinstance(found, list) else [found]
            for row in listed:
                yield line, _with_id(row, id_)
    except json.JSONDecodeError as error:
        raise bad_json(error, path) from None
    except RecursionError:
        yield line, too_deep()


def _document(text: str) -> object:
    """Parses the text as one JSON document. None if it holds several, one after another."""
    try:
        return json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        if text.lstrip().startswith("[") and error.msg != "Extra data":
            raise
        return None


def _with_id(row: Row | HarnessError, key: str | None) -> Row | HarnessError:
    if key is None or isinstance(row, HarnessError) or "id" in map(fold, row):
        return row
    return {"id": key, **row}


def _length_of_columns(document: Row, names: ColumnNames) -> int:
    """0 unless the eval's fields are lists of one length, as in a table saved by columns."""
    read = [value for key, value in document.items() if key in names]
    if len(read) < 2 or "turns" in document or not all(isinstance(each, list) for each in read):
        return 0
    is_row = any(isinstance(item, dict) and "role" in item for each in read for item in each[:1])
    return 0 if is_row or len(set(map(len, read))) > 1 else len(read[0])


def _column_rows(columns: Row, length: int) -> Rows:
    """A list of this length has a value for each row. Any other value belongs to every row."""
    varying = {
        key for key, value in columns.items() if isinstance(value, list) and len(value) == length
    }
    for at in range(length):
        yield (
            at + 1,
            {key: value[at] if key in varying else value for key, value in columns.items()},
        )


def _row_spans(
    text: str, document: Any, names: ColumnNames, array: str | None, path: Path
) -> Iterator[tuple[str | None, Span]]:
    """Where each row lies, after its key if the rows have keys."""
    start = len(text) - len(text.lstrip()) + 1
    while isinstance(document, dict) and (key := _key_of_rows(document, names, array, path)):
        start = dict(_members(text, start))[key][0] + 1
        document = document[key]
        array = None
    if _is_keyed(document, names, path):
        return _members(text, start)
    # Anything but an array is one row, or the first of several.
    return ((None, span) for span in _spans(text, start if isinstance(document, list) else 0))


def _key_of_rows(document: Row, names: ColumnNames, chosen: str | None, path: Path) -> str | None:
    """The key under which the rows lie. None if the object is a row, or an object of rows."""
    firsts = {
        key: value[0]
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if chosen is not None:
        rows = document.get(chosen)
        wraps_rows = isinstance(rows, dict) and _key_of_rows(rows, names, None, path)
        if not (isinstance(rows, list) or wraps_rows or _is_keyed(rows, names, path)):
            others = firsts or [key for key in document if key != chosen]
            fix = nearest(chosen, others, f"choose one of {some_of(others)}" if others else "")
            raise user_error(f"the file has no array named {chosen!r}", fix, path)
        return chosen
    # A wrapper may have an `id` of its own, but its rows have more of the eval's fields.
    if known := names.count(document):
        firsts = {
            k: row for k, row in firsts.items() if k not in names and names.count(row) > known
        }
    if len(firsts) > 1:
        fix = "choose one with the data set's `name`, or save it alone"
        raise user_error(f"several arrays could hold the rows: {some_of(firsts)}", fix, path)
    return next(iter(firsts), None)


def _is_keyed(document: object, names: ColumnNames, path: Path) -> bool:
    if not (isinstance(document, dict) and document):
        return False
    if not all(isinstance(value, dict) for value in document.values()):
        return False
    if all(value and all(map(str.isdigit, value)) for value in document.values()):
        fix = 'save it by rows; in pandas, `to_json(orient="records")`'
        raise user_error("the file holds a table by columns", fix, path)
    return not names.count(document)


def _members(text: str, start: int) -> Iterator[tuple[str, Span]]:
    """Each key of the object whose members begin at `start`, and where its value lies."""
    spans = _spans(text, start)
    for (key_start, key_end), value in zip(spans, spans, strict=True):
        yield parse_json(text[key_start:key_end]), value


def _spans(text: str, start: int) -> Iterator[Span]:
    """Where each value lies, from `start` to the end of its container."""
    closers = ("]", "}") if start else ()
    end = start
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        if text.startswith(closers, start):
            return
        end = _scan(text, start)[1]
        yield start, end


def _row(text: str) -> Row | list[Any] | HarnessError:
    try:
        row = parse_json(text)
    except HarnessError as error:
        return error
    return row if isinstance(row, dict | list) else _not_an_object()


def _rows_in(items: list[Any]) -> Sequence[Row | HarnessError]:
    """A list in a row's place is a batch of a log's records, or the turns of one conversation."""
    if items and all(isinstance(item, dict) for item in items) and envelope_of(items[0]):
        return items
    is_chat = holds_turns(items) and not any(map(is_wrapper, items))
    return [{"messages": items} if is_chat else _not_an_object()]


def _not_an_object() -> HarnessError:
    fix = 'write each row as {"input": ...}; a file that is one array needs the ending .json'
    return user_error("the row is not a JSON object", fix)
