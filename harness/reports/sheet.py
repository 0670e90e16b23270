"""A blind sheet for people to label: no verdict, no model, and no order that tells of either."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from shlex import join
from typing import Any

from harness.analysis.queue import Queue
from harness.core.messages import as_text, images, is_chat, json_text
from harness.core.results import Result
from harness.errors import user_error
from harness.reports.spreadsheet import safe_cell
from harness.reports.text import plural, printable
from harness.store.log import write_error
from harness.store.manifest import LABELS, MANIFEST
from harness.store.questions import Item
from harness.store.sheets import CELL_LENGTH, FILLED_IN, KEY, is_reformatted

_OURS = {"id", "order", *FILLED_IN, "choices", "instructions", KEY}
_PIECE = CELL_LENGTH // 2 - 1
"""Excel counts some characters twice, and a formula's guard takes one more."""


class Sheet(Result, frozen=True):
    file: str
    runs: list[str]
    grader: str | None
    """None unless the eval names its graders."""
    drawn: int
    of: int
    unit: str
    rows: int
    reused: int
    """The drawn answers that need no row, as they have a label or the same text as another."""
    choices: list[str]


def write_sheet(queue: Queue, count: int, path: Path) -> Sheet:
    """A row for each answer without a label, among the first `count` entries of the queue."""
    question, ending = queue.question, path.suffix.lower()
    if ending not in (".csv", ".jsonl"):
        raise user_error("a sheet is a .csv or a .jsonl file", "change the file's ending", path)
    if path.name == LABELS and path.with_name(MANIFEST).exists():
        raise user_error("a run keeps its own labels in this file", "choose another name", path)
    waiting = [(entry.id, item) for entry, item in queue.waiting(first=count)]
    if ending == ".csv" and any(images(value) for _, i in waiting for value in i.shown.values()):
        raise user_error("a table cannot show the samples' images", "label with `harness view`")
    rows = [_row(id_, item, order) for order, (id_, item) in enumerate(waiting, 1)]
    text = _as_csv(rows, question.answer_fields) if ending == ".csv" else _as_jsonl(rows)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        if path.exists() and isinstance(error, FileExistsError):
            cause = "the file exists, and may hold someone's labels"
            raise user_error(cause, "choose another name, or delete it first", path) from None
        raise write_error(error, path) from None
    entries = queue.entries[:count]
    two = len(queue.questions) == 2
    return Sheet(
        file=str(path),
        runs=[str(each.run.path) for each in queue.questions],
        grader=question.name if question.run.graders.named else None,
        drawn=len(entries),
        of=len(queue),
        unit="changed samples" if two else "criteria" if question.rubric else "samples",
        rows=len(rows),
        reused=sum(len(queue.items(entry)) for entry in entries) - len(rows),
        choices=list(question.choices),
    )


def sheet_text(sheet: Sheet) -> str:
    command = ["harness", "correct" if len(sheet.runs) == 1 else "compare", *sheet.runs]
    command += ["--grader", sheet.grader] if sheet.grader else []
    drew = f"{sheet.drawn:,} of {sheet.of:,} {sheet.unit}, drawn at random"
    lines = [f"{sheet.file}: {plural(sheet.rows, 'row')} for {drew}."]
    if sheet.reused:
        lines.append(f"Left out, as one label serves the same answer everywhere: {sheet.reused:,}.")
    if not sheet.rows:
        return "\n".join([*lines, f"There is nothing to label. Run: {join(command)}"])
    lines.append(f"Fill `choice` with {' or '.join(sheet.choices)}, from the top, skipping none.")
    return "\n".join([*lines, f"Then run: {join([*command, '--labels', sheet.file])}"])


def _row(id_: str, item: Item, order: int) -> dict[str, Any]:
    shown = {f"{n} (sample)" if n.casefold() in _OURS else n: v for n, v in item.shown.items()}
    asked = {"choices": " | ".join(item.question.choices), "instructions": item.question.text}
    return {"id": id_, **shown, "choice": "", "note": "", "order": order, **asked, KEY: item.key}


def _as_jsonl(rows: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _as_csv(rows: Sequence[dict[str, Any]], answers: Sequence[str]) -> str:
    fields = dict.fromkeys(chain(*rows) if rows else ["id", "input", *answers, "choice", KEY])
    ordered = sorted(fields, key=lambda name: name != "id" and name in _OURS)
    columns = [c for name in ordered for c in _columns(name, [_text(r.get(name)) for r in rows])]
    file = io.StringIO()
    csv.writer(file).writerows(map(safe_cell, cells) for cells in zip(*columns, strict=True))
    return f"\ufeff{file.getvalue()}"  # Without the mark, Excel does not read UTF-8.


def _columns(name: str, texts: Sequence[str]) -> Iterator[list[str]]:
    """A field's column under its header, and others for what a spreadsheet would cut or alter."""
    # A column of empty answers would read as one that was never filled.
    texts = texts if name in _OURS or any(texts) else [" "] * len(texts)
    for piece, start in enumerate(range(0, max(map(len, texts), default=0) or 1, _PIECE), 1):
        header = f"{name} (part {piece})" if start else name
        yield [header, *(text[start : start + _PIECE] for text in texts)]
    if name not in _OURS and any(map(is_reformatted, texts)):
        yield [f"{name} (as written)", *(f"[{t}]" if is_reformatted(t) else "" for t in texts)]


def _text(value: object) -> str:
    if isinstance(value, list) and value and is_chat(value):
        value = as_text(value)
    return "" if value is None else printable(json_text(value))
