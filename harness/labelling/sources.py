"""The one way in for labels from a file: a sheet, a colleague's file, or the user's own draw."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.core.records import Sample
from harness.core.results import Result
from harness.datasets.load import read_samples
from harness.errors import HarnessError, Problems, user_error
from harness.labelling import own_file
from harness.labelling.draw import Source
from harness.labelling.events import Offer
from harness.labelling.file_uses import tie_to_answers
from harness.labelling.label import UNNAMED, Label, person_named, standing
from harness.labelling.own_file import Bound, LabelRow
from harness.labelling.question import run_id
from harness.labelling.queue import Queue
from harness.labelling.sheet import COLUMNS, KEY, is_empty, key_column
from harness.labelling.sheet_import import new_among, sheet_labels
from harness.labelling.store import LabelStore, malformed
from harness.labelling.studied import remember_offer
from harness.specs.dataset import DatasetSpec
from harness.store.manifest import LABELS, MANIFEST
from harness.store.run import StoredRun

_BY_CHANCE = 3
"""So few rows may be the start of the queue by chance."""


class Added(Result, frozen=True):
    file: str
    store: str
    labels: int
    """How many labels the file has."""
    added: int
    """How many of them the store did not have."""
    notes: list[str]


class NewOrder(Result, frozen=True):
    run: str
    eval: str


class Imported(NamedTuple):
    labels: list[Label]
    """All that the file has."""
    new: list[Label]
    """The labels that the store lacks."""
    notes: Sequence[str] = ()
    is_own_file: bool = False
    blank: frozenset[str] = frozenset()


def source_for(queue: Queue, given: DatasetSpec | None) -> Source:
    """A user's own file is used alone. Any other is stored, and joins what the store has."""
    file = given and _file_of(given)
    logs = [(question.run.path / LABELS).resolve() for question in queue.questions]
    if given is None or (file and file.resolve() in logs):
        return Source(queue.index())
    found = import_labels(given, queue.store, queue)
    if found.is_own_file:
        return Source(queue.index(found.labels), True, found.blank, found.notes)
    try:
        queue.store.add(found.new)
    except HarnessError as error:
        note = f"The labels are used, but could not be stored: {error}"
        return Source(queue.index([*queue.stored(), *found.new]), notes=[*found.notes, note])
    _remember_if_offered(queue, found.labels)
    return Source(queue.index(), notes=found.notes)


def add_file(given: DatasetSpec, store: LabelStore, queue: Queue | None, annotator: str) -> Added:
    file = _file_of(given)
    folder = file.parent if file and file.name == LABELS else file
    if folder and (folder / MANIFEST).is_file():
        parts = StoredRun(folder).parts
        queues = [Queue(run, None, name, store) for run in parts for name in run.graders]
        rows = (row for each in queues for row in own_file.rows_in_folder(each.question))
        labels = _named([row.label() for row in rows], annotator)
        found = Imported(labels, _missing(labels, store))
    else:
        queues = [queue] if queue else []
        found = import_labels(given, store, queue, annotator)
    store.add(found.new)
    for each in queues:
        _remember_if_offered(each, found.labels)
    count = sum(label.choice is not None for label in found.labels)
    return Added(str(file or "rows"), str(store.folder), count, len(found.new), [*found.notes])


def import_labels(
    given: DatasetSpec, store: LabelStore, queue: Queue | None = None, annotator: str = ""
) -> Imported:
    """Reads a sheet or a file, and gives each label its key and origin. Nothing is stored."""
    file = _file_of(given)
    if file and is_empty(file):
        return Imported([], [])
    rows = _rows(given, queue.question.answer_fields if queue else ())
    if rows and {KEY, "time", "drawn"} <= rows[0].fields.keys():
        labels = _stored_elsewhere(rows)
        return Imported(labels, _missing(labels, store))
    if rows and (key := key_column(rows[0])):
        labels = sheet_labels(rows, key, store, queue)
        # People tend to write their name only once.
        names = [*{label.person: label.annotator for label in labels if label.annotator}.values()]
        _refuse_unused_name(annotator, labels, file)
        name = annotator or (names[0] if len(names) == 1 else "")
        labels = [replace(label, annotator=label.annotator or name) for label in labels]
        new, notes = new_among(labels, store.held())
        notes += _blank_row_notes(rows, key, labels, store)
        unfilled = [f"`choice` is blank in every row of {file or 'the sheet'}. Was it saved?"]
        return Imported(labels, new, notes if labels else unfilled)
    if not queue:
        labels = _named(own_file.without_their_run(rows), annotator)
        return Imported(labels, _missing(labels, store))
    found = _own_draw(rows, file, queue)
    labels = _named(found.labels, annotator)
    return found._replace(labels=labels, new=_missing(labels, store))


def _refuse_unused_name(annotator: str, labels: Sequence[Label], file: Path | None) -> None:
    """One person's labels in a copy of another's sheet would replace the other's."""
    people = {label.person for label in labels}
    if annotator and people and people.isdisjoint({"", person_named(annotator)}):
        cause = f"--annotator is {annotator!r}, but the sheet names {labels[0].annotator!r}"
        fix = "correct or clear the sheet's column `annotator`, or leave out the flag"
        raise user_error(cause, fix, file or "")


def _blank_row_notes(
    rows: Sequence[Sample], key: str, labels: Sequence[Label], store: LabelStore
) -> Iterator[str]:
    blank = {str(row.fields.get(key)).strip() for row in rows}
    blank -= {label.label_key for label in labels}
    people = {label.person for label in labels}
    held = (label for label in standing(store.held()) if label.person in people)
    if count := sum(label.label_key in blank for label in held):
        yield f"Blank rows whose earlier label still counts: {count:,}. A blank takes none back."


def _remember_if_offered(queue: Queue, labels: Sequence[Label]) -> None:
    asked = run_id(queue.question.run), queue.question.wordings.asked.digest
    if any(label.from_queue and (label.run_id, label.question_hash) == asked for label in labels):
        remember_offer(queue)


def _own_draw(rows: Sequence[Sample], file: Path | None, queue: Queue) -> Imported:
    bound, blank = own_file.bind(rows, queue.questions, is_log=bool(file and file.name == LABELS))
    if not (bound or queue.is_paired):
        fix = "put each in a field or column named `choice`"
        raise user_error("no row has a label", fix, file or "")
    ids = list(dict.fromkeys(row.id for row in rows))
    _refuse_pairs_in_unknown_order(bound, ids, file, queue)
    if file:
        own_file.check_against_their_run(bound, file)
        tie_to_answers(file, bound, queue.store)
    labels = [each.label() for each in bound]
    which = f" in {file}" if file else ""
    notes = [f"The labels{which} are taken as a random draw."]
    if blank and not queue.is_paired and _is_a_sheet(ids, len(bound) + len(blank), queue):
        labels = [replace(label, drawn_from=len(queue)) for label in labels]
    elif blank and not queue.is_paired:
        notes.append(
            f"Rows without a label: {len(blank):,}. If people chose which to skip, the "
            "correction is biased. A sheet of `harness labels` allows for that."
        )
    if others := sum(each.asks_otherwise for each in bound):
        notes.append(f"Labels given to another prompt or reference than this run's: {others:,}.")
    return Imported(labels, labels, notes, True, frozenset(row.id for row in blank))


def _is_a_sheet(ids: Sequence[str], rows: int, queue: Queue) -> bool:
    """A sheet that lost its keys is known by its rows, which are the start of the queue."""
    if queue.question.rubric:
        return rows < len(queue) and {entry.id for entry in queue.entries[:rows]} == set(ids)
    start = [entry.id for entry in queue.entries[: len(ids)]]
    return set(start) == set(ids) and len(ids) < len(queue)


def _refuse_pairs_in_unknown_order(
    bound: Sequence[Bound], ids: Sequence[str], file: Path | None, queue: Queue
) -> None:
    """A sheet shows half of all pairs in the other order, and only its key says which."""
    if not queue.question.swap or all(each.is_verified for each in bound):
        return
    own = run_id(queue.question.run)
    was_offered = any(offer.run_id == own for offer in queue.store.events(Offer))
    is_in_order = ids == [entry.id for entry in queue.entries[: len(ids)]]
    looks_offered = len(ids) > _BY_CHANCE and (is_in_order or _is_a_sheet(ids, len(ids), queue))
    if was_offered or looks_offered:
        first, second = queue.question.answer_fields
        raise user_error(
            "the rows do not say in which order people saw each pair of answers",
            f"keep the sheet's column `{KEY}`, or add `{first}` and `{second}` as they were shown",
            file or "",
        )


def _rows(given: DatasetSpec, answers: Sequence[str]) -> list[Sample]:
    file = _file_of(given)
    if file and file.name == LABELS and file.is_file():
        return own_file.log_rows(file)
    problems = Problems()
    wanted = {*LabelRow.__struct_fields__, *COLUMNS, *answers}
    rows = list(read_samples(given, problems, wanted=wanted))
    problems.raise_any()
    return rows


def _stored_elsewhere(rows: Sequence[Sample]) -> list[Label]:
    problems = Problems()
    labels = []
    for row in rows:
        try:
            labels.append(msgspec.convert(row.fields, Label))
        except msgspec.ValidationError as error:
            problems.add(malformed(error), row.file, row.line)
    problems.raise_any()
    return labels


def _named(labels: Sequence[Label], annotator: str) -> list[Label]:
    name = annotator or UNNAMED
    return [replace(each, annotator=name) if each.annotator == UNNAMED else each for each in labels]


def _missing(labels: Sequence[Label], store: LabelStore) -> list[Label]:
    """A label that has no time is given one when it is stored."""
    held = {(each.slot, each.choice, time) for each in store.held() for time in (each.time, "")}
    return [each for each in labels if (each.slot, each.choice, each.time) not in held]


def _file_of(given: DatasetSpec) -> Path | None:
    return Path(given.path).expanduser() if given.path else None
