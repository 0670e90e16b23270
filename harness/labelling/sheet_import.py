"""Turns the filled rows of a sheet into the labels that the store does not have yet."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, count

from msgspec.structs import replace

from harness.core.records import Sample
from harness.errors import HarnessError, Problems, user_error
from harness.graders.labels import as_choice
from harness.labelling.cells import cell_hash
from harness.labelling.events import Offer, Offered, WrittenSheet
from harness.labelling.index import fits
from harness.labelling.label import UNNAMED, Label, standing
from harness.labelling.question import Item, choice_in_order_of, label_key
from harness.labelling.queue import Queue
from harness.labelling.sheet import BETWEEN_CHOICES, KEY, read_row, text_hashes
from harness.labelling.store import LabelStore


def sheet_labels(
    rows: Sequence[Sample], key: str, store: LabelStore, queue: Queue | None = None
) -> list[Label]:
    """A row on an answer of the queue's runs is completed from its record. Others stand alone."""
    if not any("choice" in row.fields for row in rows) and _lacks_choice(rows):
        fix = "name the column of people's labels `choice` again"
        raise user_error("the sheet has no column `choice`", fix, rows[0].file)
    problems = Problems()
    read = []
    for row in rows:
        with problems.collect(row.file, row.line):
            read.append((read_row(row, key, len(rows)), row))
    items = _items([label for label, _ in read], queue) if queue else {}
    if queue and read and not items:
        cause = f"the row's `{KEY}` is of no answer here, or of another grader's question"
        fix = "name the runs and the grader that the sheet is for, or use `harness labels --add`"
        raise user_error(cause, fix, rows[0].file, rows[0].line)
    offers = {
        entry.label_key: (offer, entry) for offer in store.events(Offer) for entry in offer.entries
    }
    written = {key: sheet for sheet in store.events(WrittenSheet) for key in sheet.rows}
    labels: dict[tuple[str, str], Label] = {}
    for label, row in read:
        with problems.collect(row.file, row.line):
            if label.choice is None:
                continue
            if queue and label.label_key in items:
                label = _completed(label, items[label.label_key], queue)
            elif label.label_key in offers:
                label = _as_offered(label, *offers[label.label_key])
            if label.from_cells and label.label_key in written:
                label = _as_written(label, written[label.label_key])
            if labels.setdefault((label.label_key, label.person), label).choice != label.choice:
                cause = "the answer has two different labels"
                raise user_error(cause, "keep one, or say whose each is with `annotator`")
    problems.raise_any()
    return list(labels.values())


def new_among(labels: Sequence[Label], stored: Sequence[Label]) -> tuple[list[Label], list[str]]:
    """The labels that the store lacks, and notes on any that differ from a stored one."""
    held = {(each.label_key, each.person): each for each in standing(stored) if each.is_blind}
    ever = {_content(each) for each in stored if each.is_blind}

    def differing(given: Sequence[Label]) -> list[Label]:
        """An old copy of a sheet must not undo what was corrected or taken back since."""
        pairs = ((label, held.get((label.label_key, label.person), label)) for label in given)
        return [x for x, was in pairs if _as_shown(x) != _as_shown(was) and _content(x) not in ever]

    def is_held(label: Label) -> bool:
        earlier = held.get((label.label_key, label.person))
        return earlier is not None and _content(earlier) == _content(label)

    # Without a name, nobody can tell a correction from a second opinion, so both are kept.
    for name in _stand_in_names():
        unnamed = [replace(label, annotator=name) for label in labels if not label.annotator]
        if not differing(unnamed):
            break
    named = [label for label in labels if label.annotator]
    new = []
    outdated = 0
    for label in [*named, *unnamed]:
        if _content(label) not in ever:
            new.append(label)
        elif not is_held(label):
            outdated += 1
        elif _completeness(label) > _completeness(held[label.label_key, label.person]):
            new.append(label)
    notes = []
    if replaced := differing(named):
        who = ", ".join(dict.fromkeys(label.annotator for label in replaced))
        replacing = f"Labels that replace the same annotator's earlier ones: {len(replaced):,}."
        notes.append(f"{replacing} They were given by {who}.")
    if outdated:
        notes.append(
            f"Rows left out, as their annotator has changed or undone them since: {outdated:,}. "
            "To bring one back, give it a new `note`."
        )
    if altered := sum(label.is_altered for label in labels):
        notes.append(
            f"Rows whose text is not as the sheet had it: {altered:,}. Was it saved as CSV UTF-8? "
            "Their labels count for runs with those answers. To use them as DATA for `metaeval` "
            "too, add the sheet with its run: harness labels RUN --add FILE"
        )
    if name != UNNAMED and any(label.annotator == name for label in new):
        notes.append(
            f"The sheet names no annotator and differs from earlier labels, so both are kept, "
            f"these as {name!r}. To correct labels, put their annotator's name in the sheet."
        )
    return new, notes


def _as_written(label: Label, sheet: WrittenSheet) -> Label:
    """Gives the label its true question and its fields' types, and notes any altered text."""
    row = sheet.rows[label.label_key]
    read = text_hashes(label.sample)
    is_altered = any(read.get(name) != text for name, text in row.hashes.items())
    sample = dict(label.sample)
    for name in row.as_json:
        if isinstance(cell := sample.get(name), str):
            try:
                sample[name] = json.loads(_as_json(cell))
            except (ValueError, RecursionError):
                is_altered = True
    choice = as_choice(str(label.choice), sheet.choices)
    return replace(
        label,
        question=sheet.question,
        choices=sheet.choices,
        choice=choice,
        sample=sample,
        is_altered=is_altered,
    )


def _as_json(cell: str) -> str:
    """A null is a blank cell, and a spreadsheet writes booleans in capitals."""
    text = cell.strip()
    return text.lower() if text in ("TRUE", "FALSE") else text or "null"


def _lacks_choice(rows: Sequence[Sample]) -> bool:
    """The reader drops a blank `choice`, so only a filled column of another name gives it away."""
    choices = str(rows[0].fields.get("choices", "")).split(BETWEEN_CHOICES)
    offered = {choice.casefold() for choice in choices}
    added = (name for name in rows[0].fields if name not in ("id", "order", "choices"))
    filled = ({str(row.fields.get(name, "")).strip().casefold() for row in rows} for name in added)
    return any(cells != {""} and cells <= {"", *offered} for cells in filled)


def _stand_in_names() -> Iterator[str]:
    return chain([UNNAMED], (f"{UNNAMED} {number}" for number in count(2)))


def _as_shown(label: Label) -> str | None:
    return label.choice_as_shown or label.choice


def _content(label: Label) -> tuple[object, ...]:
    return label.label_key, label.person, _as_shown(label), label.note


def _completeness(label: Label) -> tuple[bool, bool, int]:
    return not label.from_cells, not label.is_altered, len(label.sample) + bool(label.question)


def _other_answer() -> HarnessError:
    cause = f"the row's answer is not the one that its `{KEY}` stands for"
    return user_error(cause, "undo the edit; sort whole rows, not single columns")


def _as_offered(label: Label, offer: Offer, entry: Offered) -> Label:
    """The store remembers enough of a run to check a row against it."""
    shown = {name: label.sample[name] for name in entry.cells if name in label.sample}
    if any(cell_hash(cell) != entry.cells[name] for name, cell in shown.items()):
        raise _other_answer()
    return replace(
        label, id=entry.id, seed=offer.seed, run=offer.run, run_id=offer.run_id, judge=offer.judge
    )


def _completed(label: Label, item: Item, queue: Queue) -> Label:
    if not fits(label, item):
        raise _other_answer()
    # The sheet may be older than the judge's `question`, and show a pair in another order.
    known = as_choice(str(label.choice), item.question.choices)
    choice = item.as_seen(choice_in_order_of(label.label_key, item.question.swap, known))
    return replace(queue.label(item, choice, UNNAMED, label.note), annotator=label.annotator)


def _items(labels: Sequence[Label], queue: Queue) -> dict[str, Item]:
    """A row's id is the quick way to its item. If it was reformatted, the runs are searched."""
    ids = {label.id for label in labels}
    wanted = {label.label_key for label in labels}
    index = queue.index(labels)
    questions = queue.questions
    by_id = ((question, record) for question in questions for record in question.run.find(ids))
    every = ((question, record) for question in questions for record in question.run.records())
    found: dict[str, Item] = {}
    for question, record in chain(by_id, every):
        if len(found) == len(wanted):
            break
        if question.is_graded(record):
            for item in question.items(record):
                old_key = label_key(item.format_2_context_hash, item.answer_hash)
                for key in {*index.keys(item), old_key} & wanted:
                    found.setdefault(key, item)
    return found
