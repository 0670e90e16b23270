"""Recognises an answer in a cell, whatever a spreadsheet did to it."""

import re
from calendar import month_abbr, month_name
from unicodedata import normalize

from harness.core.identity import digest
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
    cell, text = (
        normalize("NFC", as_text(each)).replace("\r\n", "\n").strip() for each in (shown, answer)
    )
    if text in (cell, cell.removeprefix("'").strip()):
        return True
    if len(cell) > CELL_LENGTH - 100:
        return text.startswith(cell.removeprefix("'"))
    try:
        return float(cell) == float(text)
    except ValueError:
        return cell.upper() == text.upper() and text.upper() in ("TRUE", "FALSE")


def firm_text(answer: object) -> str | None:
    """The answer with single blanks, if that is text which no spreadsheet alters."""
    text = as_text(answer)
    is_plain = text.isascii() and "".join(text.split()).isprintable() and len(text) < 10_000
    is_word = text.lstrip()[:1].isalnum() and text.strip().upper() not in ("TRUE", "FALSE")
    return " ".join(text.split()) if is_plain and is_word and not is_reformatted(text) else None


def may_show(cell: object, answer: object) -> bool:
    """A key names the answer, so only text that no spreadsheet alters is held against its row."""
    text = firm_text(answer)
    return cell is None or text is None or same_cell(" ".join(str(cell).split()), text)


def cell_hash(cell: object) -> str:
    """A short digest by which the store knows an answer that it does not hold."""
    return digest(" ".join(as_text(cell).split()))[:8]


def durable_text(cell: str) -> str:
    """The part of a cell that no spreadsheet alters. A number or a date has none.

    Spreadsheets change blanks and ASCII punctuation, and the case of TRUE and FALSE.
    """
    if len(cell) < 40 and _NUMBER_OR_DATE.fullmatch(cell.strip()):
        return ""
    text = "".join(normalize("NFC", cell).casefold().split())
    return "".join(each for each in text if each.isalnum() or not each.isascii())
