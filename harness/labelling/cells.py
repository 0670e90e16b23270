"""Recognises an answer in a cell, whatever a spreadsheet did to it."""

import re
from calendar import month_abbr, month_name

from harness.core.messages import as_text

CELL_LENGTH = 32_767
"""Excel cuts longer text."""

_MONTHS = "|".join(filter(None, (*month_name, *month_abbr, "sept")))
_NUMBER_OR_DATE = re.compile(rf"(?=.*\d)(?:[\W\d]|{_MONTHS}|[ap]m?|[etz])+", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,10}")


def is_reformatted(text: str) -> bool:
    """Whether a spreadsheet may show this as another number or date, as 007 becomes 7."""
    short = len(text) < 40 and not _PLAIN_NUMBER.fullmatch(text)
    return short and bool(_NUMBER_OR_DATE.fullmatch(text.strip()))


def same_cell(shown: object, answer: object) -> bool:
    """Whether a cell holds the answer, apart from what spreadsheets do to every cell."""
    cell, text = (as_text(each).replace("\r\n", "\n").strip() for each in (shown, answer))
    if text in (cell, cell.removeprefix("'").strip()):
        return True
    if len(cell) > CELL_LENGTH - 100:
        return text.startswith(cell.removeprefix("'"))
    try:
        return float(cell) == float(text)
    except ValueError:
        return cell.upper() == text.upper() and text.upper() in ("TRUE", "FALSE")


def may_show(cell: object, answer: object) -> bool:
    """A key names the answer, so only text that no spreadsheet alters is held against its row."""
    text = as_text(answer)
    is_plain = text.isascii() and "".join(text.split()).isprintable() and len(text) < 10_000
    is_safe = is_plain and text.lstrip()[:1].isalnum() and not is_reformatted(text)
    if cell is None or not is_safe:
        return True
    return same_cell(" ".join(str(cell).split()), " ".join(text.split()))
