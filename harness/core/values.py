"""What a row may hold: plain JSON values, within limits of size and nesting."""

import ast
import json
import math
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from io import BytesIO
from typing import Any

import msgspec

from harness.errors import HarnessError, user_error

MAX_SIZE = 64_000_000
"""Characters in one row."""
MAX_DEPTH = 100

Row = dict[str, Any]
Rows = Iterator[tuple[int, Row | HarnessError]]
"""What a reader gives: each row, or the error that keeps it from being read, after its line."""

_MAX_LITERAL = 1_000_000
QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_QUOTED_BEFORE_QUOTED = re.compile(rf"""({QUOTED})(\s+(?=['"]))?""")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def too_large(file: object = "", line: int | None = None) -> HarnessError:
    cause = f"the row is over the limit of {MAX_SIZE:,} characters"
    return user_error(cause, "shorten it, or split it into several rows", file, line)


def too_deep() -> HarnessError:
    return user_error(f"the row is nested over the limit of {MAX_DEPTH} levels", "flatten it")


def unique_keys(pairs: Collection[tuple[str, Any]]) -> Row:
    row = dict(pairs)
    if len(row) < len(pairs):
        for key, value in pairs:
            if row[key] is not value and row[key] != value:
                raise user_error(
                    f"the key {key!r} is given twice, with different values", "keep one"
                )
    return row


def _number(text: str) -> float | str | None:
    """NaN is how pandas writes a missing value. Infinity has no JSON form, so it stays text."""
    number = float(text)
    if math.isnan(number):
        return None
    return number if math.isfinite(number) else text


_decode = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_float=_number, parse_constant=_number
).raw_decode


def parse_json(text: str) -> Any:
    text = text.strip()
    try:
        value, end = _decode(text)
    except json.JSONDecodeError as error:
        raise bad_json(error) from None
    except ValueError:
        raise user_error("a number has too many digits", "put it in quotes") from None
    except RecursionError:
        raise too_deep() from None
    if end < len(text):
        raise bad_json(json.JSONDecodeError("More text after the value", text, end))
    # Few rows can need the walk, and their text shows which.
    is_deep = len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH
    if is_deep or ("\\u" in text and _SURROGATE_ESCAPE.search(text)):
        return _plain(value)
    return value


def parse_cell(text: str) -> Any:
    """JSON, or a list or a dict as Python prints it, which is how pandas saves one."""
    try:
        return parse_json(text)
    except HarnessError as error:
        if len(text) > _MAX_LITERAL:
            raise
        # NumPy prints no commas, and Python would join the texts into one.
        source = _QUOTED_BEFORE_QUOTED.sub(lambda found: found[1] + ("," if found[2] else ""), text)
        try:
            value = ast.literal_eval(source.strip())
            if isinstance(value, list | dict | set) or source.lstrip().startswith("("):
                return parse_json(json.dumps(value, default=sorted))
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            pass
        raise error from None


def bad_json(error: json.JSONDecodeError, file: object = "") -> HarnessError:
    rest = error.doc[error.pos : error.pos + 20]
    place = repr(rest) if rest else "the end"
    cause = f"not valid JSON: {error.msg.removesuffix(' at')} at {place}"
    return user_error(cause, "correct the JSON", file, error.lineno if file else None)


def plain_rows(rows: Iterable[Mapping[str, Any]]) -> Rows:
    """Numbers rows from 1, for sources that have no line numbers."""
    for number, row in enumerate(rows, 1):
        try:
            plain = _plain(row)
        except HarnessError as error:
            yield number, error
        else:
            yield number, too_large() if len(msgspec.json.encode(plain)) > MAX_SIZE else plain


def _plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return _number(str(value))
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return b64encode(value).decode()
    if hasattr(value, "getbands"):  # An image that Pillow opened
        file = BytesIO()
        value.save(file, "PNG")
        return {"bytes": _plain(file.getvalue())}
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, in rows from a data frame
        return _plain(value.tolist(), depth)
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' other missing values
        return None
    if not isinstance(value, Mapping | list | tuple):
        return _plain(str(value))
    if depth == MAX_DEPTH:
        raise too_deep()
    if isinstance(value, Mapping):
        return {_plain(str(key)): _plain(item, depth + 1) for key, item in value.items()}
    return [_plain(item, depth + 1) for item in value]
