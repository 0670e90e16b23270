"""Finds the answers that the rows of a spreadsheet are about, whatever it did to their cells."""

import re
from calendar import month_abbr, month_name
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.core.messages import as_text
from harness.core.records import Sample
from harness.errors import HarnessError, Problems, user_error
from harness.store.questions import Item, Question

SEED = 0
"""Of every queue. One order for all runs is what lets them share labels."""
KEY = "label_key"
"""The column that names a row's item. A file that has it is a sheet of `harness labels`."""
FILLED_IN = ("choice", "annotator", "note")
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


def other_answer() -> HarnessError:
    fix = "label this run's answers; if only their form differs, remove their column"
    return user_error("the label is of another answer than this run's", fix)


def has_no_rows(path: Path) -> bool:
    """Whether the file is the sheet of a draw in which every answer had a label already."""
    if not (path.is_file() and path.stat().st_size < 10_000):
        return False
    lines = path.read_bytes().strip().splitlines()
    return len(lines) == 1 and KEY.encode() in lines[0] and not lines[0].endswith(b"}")


def from_sheet(
    rows: Sequence[Sample], questions: Sequence[Question], problems: Problems
) -> Iterator[Sample]:
    """The filled rows that are about the first question's run, as rows of its `labels.jsonl`."""
    items, choices = _items(rows, questions), dict[tuple[str, str], str]()
    for row in rows:
        given = {name: _text(row, name) for name in FILLED_IN}
        with problems.collect(row.file, row.line):
            if not (item := items.get(_text(row, KEY))):
                cause = f"the row's `{KEY}` is of no answer here, or of another grader's question"
                raise user_error(cause, "name the runs and the grader that the sheet was made for")
            if not (given["choice"] and item.question is questions[0]):
                continue
            if not all(_may_show(row.fields.get(name), text) for name, text in _answers(item)):
                cause = f"the row's answer is not the one that its `{KEY}` stands for"
                raise user_error(cause, "undo the edit; sort whole rows, not single columns")
            given["choice"] = choice = item.as_seen(given["choice"])
            if choices.setdefault((item.key, given["annotator"]), choice) != choice:
                cause = "the answer has two different labels"
                raise user_error(cause, "keep one, or say whose each is with `annotator`")
            record, run = item.record, item.question.run
            place = {"id": record.id, "repeat": record.repeat, "criterion": item.criterion}
            draw: dict[str, Any] = {"seed": SEED, "drawn_from": run.manifest.size.samples}
            draw |= {"answer_hash": item.answer_hash}
            grader = {"grader": item.question.name} if run.graders.named else {}
            yield replace(row, id=record.id, fields=given | place | draw | grader)


def not_of_other(rows: Sequence[Sample], own: Question, other: Question) -> Iterator[Sample]:
    """Of a file that labels two runs, the rows whose answer fits the first at least as well."""
    ids = {row.id for row in rows}
    samples = [{(r.id, str(r.repeat)): r.sample for r in q.run.find(ids)} for q in (own, other)]
    for row in rows:
        if missing := [name for name in own.answer_fields if row.fields.get(name) is None]:
            cause = f"the row has no `{missing[0]}` to show which run's answer it labels"
            raise user_error(
                cause, "add it, or use a sheet of `harness labels`", row.file, row.line
            )
        ours, theirs = (_fit(row, each.get((row.id, str(row.repeat))), own) for each in samples)
        if _text(row, "choice") and not (ours or theirs):
            cause = f"neither run gave this answer to the sample {row.id!r:.60}"
            fix = "correct or remove the row; a sheet of `harness labels` survives reformatting"
            raise user_error(cause, fix, row.file, row.line)
        if ours >= theirs:
            yield row


def _fit(row: Sample, sample: Mapping[str, Any] | None, question: Question) -> int:
    """2 for the very answer, 1 for what a spreadsheet makes of it, and else 0."""
    if sample is None:
        return 0
    pairs = [(row.fields[name], sample.get(name)) for name in question.answer_fields]
    return all(a == b for a, b in pairs) + all(same_cell(a, b) for a, b in pairs)


def _items(rows: Sequence[Sample], questions: Sequence[Question]) -> dict[str, Item]:
    """A row's id is the quick way to its item. If it was reformatted, the runs are searched."""
    ids, wanted = {row.id for row in rows}, {_text(row, KEY) for row in rows}
    by_id = ((question, record) for question in questions for record in question.run.find(ids))
    every = ((question, record) for question in questions for record in question.run.records())
    found: dict[str, Item] = {}
    for question, record in chain(by_id, every):
        if len(found) == len(wanted):
            break
        for item in (
            question.items(record) if record.grade_by(question.name).status != "failed" else ()
        ):
            for key in item.sheet_keys & wanted:
                found.setdefault(key, item)
    return found


def _answers(item: Item) -> Iterator[tuple[str, str]]:
    shown = item.shown
    return ((name, as_text(shown[name])) for name in item.question.answer_fields)


def _may_show(cell: object, answer: str) -> bool:
    """The key names the answer, so only text that no spreadsheet alters is held against a row."""
    plain = answer.isascii() and "".join(answer.split()).isprintable() and len(answer) < 10_000
    safe = plain and answer.lstrip()[:1].isalnum() and not is_reformatted(answer)
    return (
        cell is None or not safe or same_cell(" ".join(str(cell).split()), " ".join(answer.split()))
    )


def _text(row: Sample, name: str) -> str:
    return "" if (value := row.fields.get(name)) is None else str(value).strip()
