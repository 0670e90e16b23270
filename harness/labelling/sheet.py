"""A blind sheet for people to label: no verdict, no model, and no order that tells of either."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from harness.core.identity import digest
from harness.core.messages import as_text, images, is_chat, json_text, printable
from harness.core.records import Sample
from harness.core.results import Result
from harness.datasets.cells import guarded, ideal_column, unguarded
from harness.errors import HarnessError, user_error
from harness.graders.labels import as_choice
from harness.labelling.cells import CELL_LENGTH, durable_text, is_reformatted
from harness.labelling.edited_prompts import detached_notes
from harness.labelling.events import SheetRow, WrittenSheet
from harness.labelling.label import KEY_PATTERN, Label
from harness.labelling.question import Item
from harness.labelling.queue import Queue
from harness.labelling.studied import remember_offer, studied
from harness.store.log import write_error
from harness.store.manifest import LABELS, MANIFEST

KEY = "label_key"
"""The column that names a row's item. A file that has it is no draw of the user's own."""
COLUMNS = ("id", "choice", "annotator", "note", "order", "choices", "instructions", KEY)
_A_KEY = re.compile(KEY_PATTERN)
_FURTHER_COLUMN = re.compile(r"(.+) \((?:part (\d+)|as written)\)")
BETWEEN_CHOICES = " | "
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
    is_ranking: bool = False
    """Whether its rows are the battles of a ranking."""
    notes: list[str] = []


def write_sheet(queue: Queue, count: int, path: Path, annotator: str = "") -> Sheet:
    """A row for each answer without a label, among the first `count` entries of the queue.

    With an `annotator`, only that person's labels count, so the sheet can give a second opinion.
    """
    question = queue.question
    is_table = path.suffix.lower() == ".csv"
    labels = queue.index()
    waiting = [(entry.id, item) for entry, item in queue.waiting(labels, annotator, count)]
    if is_table and any(images(value) for _, item in waiting for value in item.shown.values()):
        raise user_error("a table cannot show the samples' images", "label with `harness view`")
    rows = [_row(id_, item, order, annotator) for order, (id_, item) in enumerate(waiting, 1)]
    text = _as_csv(rows, question.answer_fields) if is_table else _as_jsonl(rows)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb" if is_empty(path) else "xb") as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise write_error(error, path) from None
    remember_offer(queue)
    if waiting:
        _remember_rows(queue, [item for _, item in waiting])
    notes = [] if labels else list(detached_notes(queue))
    if refusal := studied(queue).refusal:
        notes.append(refusal)
    entries = queue.entries[:count]
    return Sheet(
        file=str(path),
        runs=[str(each.run.path) for each in queue.questions],
        grader=question.name if question.run.graders.named else None,
        drawn=len(entries),
        of=len(queue),
        unit=_unit(queue),
        rows=len(rows),
        reused=sum(len(queue.items(entry)) for entry in entries) - len(rows),
        choices=list(question.choices),
        is_ranking=question.run.manifest.kind == "pairs",
        notes=notes,
    )


def _remember_rows(queue: Queue, items: Sequence[Item]) -> None:
    question = queue.question
    rows = {}
    for item in items:
        shown = item.shown
        as_json = [n for n, v in shown.items() if not (isinstance(v, str) or (v and is_chat(v)))]
        rows[item.key] = SheetRow(text_hashes(shown), as_json)
    with suppress(HarnessError):  # A sheet can be written where the store cannot.
        queue.store.remember(
            WrittenSheet(question.wordings.asked.text, tuple(question.choices), rows)
        )


def _unit(queue: Queue) -> str:
    if queue.is_paired:
        return "changed samples"
    return "criteria" if queue.question.rubric else "samples"


def check_new(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise user_error("a sheet is a .csv or a .jsonl file", "change the file's ending", path)
    if path.name == LABELS and path.with_name(MANIFEST).exists():
        raise user_error("a run reads labels from this file", "choose another name", path)
    if path.exists() and not is_empty(path):
        cause = "the file exists, and may hold someone's labels"
        raise user_error(cause, "choose another name, or delete it first", path)


def is_empty(path: Path) -> bool:
    """Whether the file is the sheet of a draw in which every answer had a label already."""
    if not (path.is_file() and path.stat().st_size < 10_000):
        return False
    lines = path.read_bytes().strip().splitlines()
    if path.suffix.lower() == ".jsonl":
        return not lines
    return len(lines) == 1 and KEY.encode() in lines[0] and not lines[0].endswith(b"}]")


def key_column(row: Sample) -> str | None:
    """People reword headers, so the column is known by its cell too."""
    found = (name for name, cell in row.fields.items() if _A_KEY.fullmatch(str(cell).strip()))
    return KEY if KEY in row.fields else next(found, None)


def read_row(row: Sample, key: str, size: int) -> Label:
    """The label in a sheet's row, as far as the row alone tells it.

    `key` names a column, and `size` is the sheet's length.
    """
    cells = {name: _text_of(row.fields.get(name)) for name in (*COLUMNS, key)}
    if not _A_KEY.fullmatch(cells[key]):
        raise user_error(f"the row's `{KEY}` is missing or was altered", "undo the edit")
    choices = tuple(filter(None, unguarded(cells["choices"]).split(BETWEEN_CHOICES)))
    choice = cells["choice"] or None
    sample = _shown({n: cell for n, cell in row.fields.items() if n not in (*COLUMNS, key)})
    return Label(
        label_key=cells[key],
        id=unguarded(row.id),
        choice=as_choice(choice, choices) if choice and len(choices) > 1 else choice,
        annotator=cells["annotator"],
        note=cells["note"],
        time="",
        drawn="random",
        drawn_from=size,
        question=unguarded(cells["instructions"]),
        choices=choices,
        criterion=_text_of(sample.get("criterion")),
        shown=tuple(sample),
        sample=sample,
        from_cells=True,
    )


def text_hashes(shown: Mapping[str, Any]) -> dict[str, str]:
    """A digest of each field that has text, which saving it in a spreadsheet does not change."""
    texts = {name.casefold(): durable_text(_cell(value)) for name, value in shown.items()}
    return {name: digest(text)[:8] for name, text in texts.items() if text}


def _row(id_: str, item: Item, order: int, annotator: str) -> dict[str, Any]:
    shown = {f"{n} (sample)" if n.casefold() in COLUMNS else n: v for n, v in item.shown.items()}
    question = item.question
    return {
        "id": id_,
        **shown,
        "choice": "",
        "annotator": annotator,
        "note": "",
        "order": order,
        "choices": BETWEEN_CHOICES.join(question.choices),
        "instructions": question.wordings.asked.text,
        KEY: item.key,
    }


def _as_jsonl(rows: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _as_csv(rows: Sequence[dict[str, Any]], answers: Sequence[str]) -> str:
    fields = dict.fromkeys(chain(*rows) if rows else ["id", "input", *answers, *COLUMNS])
    ordered = sorted(fields, key=lambda name: name != "id" and name in COLUMNS)
    columns = [c for name in ordered for c in _columns(name, [row.get(name) for row in rows])]
    file = io.StringIO()
    csv.writer(file).writerows(map(guarded, cells) for cells in zip(*columns, strict=True))
    return f"\ufeff{file.getvalue()}"  # Without the mark, Excel does not read UTF-8.


def _columns(name: str, values: Sequence[object]) -> Iterator[list[str]]:
    """A field's column under its header, and others for what a spreadsheet would cut or alter."""
    header = name
    texts = [_cell(value) for value in values]
    if name == "ideal" and max(map(len, texts), default=0) < _PIECE // 2:
        header, write = ideal_column(values)
        texts = [_cell(write(value)) for value in values]
    # A column of empty answers would read as one that was never filled.
    texts = texts if name in COLUMNS or any(texts) else [" "] * len(texts)
    for piece, start in enumerate(range(0, max(map(len, texts), default=0) or 1, _PIECE), 1):
        title = f"{name} (part {piece})" if start else header
        yield [title, *(text[start : start + _PIECE] for text in texts)]
    if name not in COLUMNS and any(map(is_reformatted, texts)):
        yield [f"{name} (as written)", *(f"[{t}]" if is_reformatted(t) else "" for t in texts)]


def _shown(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Joins the columns that `_columns` made of one field."""
    fields: dict[str, Any] = {}
    for header, cell in cells.items():
        further = _FURTHER_COLUMN.fullmatch(header)
        if not (further and further[1] in fields):
            fields[header] = unguarded(cell) if isinstance(cell, str) else cell
        elif cell and further[2]:
            fields[further[1]] = f"{fields[further[1]]}{unguarded(str(cell))}"
        elif cell and is_reformatted(_text_of(fields[further[1]])):
            fields[further[1]] = str(cell)[1:-1]
    return {name.removesuffix(" (sample)"): value for name, value in fields.items()}


def _cell(value: object) -> str:
    if isinstance(value, list) and value and is_chat(value):
        value = as_text(value)
    return "" if value is None else printable(json_text(value))


def _text_of(cell: object) -> str:
    return "" if cell is None else str(cell).strip()
