"""Labels as the data on which a judge is measured or tuned."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.core.identity import digest
from harness.core.records import MAIN
from harness.datasets.load import read_samples
from harness.errors import HarnessError, Problems, user_error
from harness.graders.graders import Graders
from harness.labelling.edited_prompts import HOW_TO_KEEP
from harness.labelling.label import UNNAMED, Label, latest_of_each, standing
from harness.labelling.question import choice_in_order_of, in_order_of
from harness.labelling.queue import Queue
from harness.labelling.sheet import key_column
from harness.labelling.sources import import_labels
from harness.labelling.store import LabelStore, Registries, answers_to, read_label_file
from harness.labelling.wording import Wordings
from harness.specs.dataset import DatasetSpec
from harness.specs.graders import GraderSpec
from harness.specs.judge import Swap
from harness.store.manifest import LABELS, MANIFEST
from harness.store.run import StoredRun

Rows = tuple[dict[str, Any], ...]
_NOT_OF_THE_SAMPLE = ("choice", "annotators", "_consensus", "repeat")


def labelled_rows(
    path: Path, judges: Sequence[GraderSpec], grader: str | None, registry: Registries = None
) -> Rows | None:
    """The labelled rows of runs, of the store or one of its files, or of a sheet.

    None for any other data.

    Each distinct answer is one row, with `annotators`, and with `choice` where they all agree.
    """
    stored: list[Label] = []
    is_of_a_run = path.name == LABELS and path.with_name(MANIFEST).exists()
    if runs := _runs_in(path.parent if is_of_a_run else path):
        labels = _on_runs(runs, grader, registry, path)
    elif stored := _stored_in(path):
        folder = path if path.is_dir() else path.parent
        labels = _on_question(stored, judges, LabelStore(folder), path)
    elif _is_sheet(given := DatasetSpec(path=str(path), folders=(str(Path.cwd()),))):
        labels = import_labels(given, LabelStore.of(registry=registry)).labels
        labels = [replace(each, annotator=each.annotator or UNNAMED) for each in labels]
    else:
        return None
    swap = judges[0].spec.swap if judges[0].type == "judge" else None
    by_answer: dict[str, list[Label]] = {}
    for label in _with_true_text(labels, stored, swap):
        by_answer.setdefault(label.label_key, []).append(label)
    rows: dict[str, dict[str, Any]] = {}
    for same in _joined(by_answer.values()):
        row = _row(same)
        if row["id"] in rows:
            row["id"] += f"-{same[0].label_key}"
        rows[row["id"]] = row
    if not rows:
        fix = "label some with `harness view` or `harness labels`, and keep a sheet's columns"
        raise user_error("no answer here has both its text and a label", fix, path)
    return tuple(rows.values())


def _with_true_text(
    labels: Sequence[Label], stored: Sequence[Label], swap: Swap | None
) -> list[Label]:
    """The labels that have their answer's text, each in its record's order.

    One whose cells were altered takes the text of another on the same answer, or is left out.
    """
    intact = (each for each in (*stored, *labels) if each.sample and not each.is_altered)
    texts = {each.label_key: each for each in intact}
    found = []
    left_out = set()
    for label in (_in_record_order(each, swap) for each in labels if each.sample):
        if not label.is_altered:
            found.append(label)
        elif other := texts.get(label.label_key):
            found.append(replace(label, sample=_in_record_order(other, swap).sample))
        else:
            left_out.add(label.label_key)
    if left_out:
        message = (
            "Labelled answers left out, as their text was altered in a sheet: %d. "
            "To restore it: harness labels RUN --add SHEET"
        )
        logging.getLogger("harness").warning(message, len(left_out))
    return found


def _runs_in(folder: Path) -> list[StoredRun]:
    """The folder itself, or the runs in it. A set stands for its members."""
    manifests = list(folder.glob(MANIFEST)) or sorted(folder.glob(f"*/{MANIFEST}"))
    return [part for file in manifests for part in StoredRun(file.parent).parts]


def _on_runs(
    runs: Sequence[StoredRun], grader: str | None, registry: Registries, path: Path
) -> list[Label]:
    if grader and any(run.graders.named for run in runs):
        runs = [run for run in runs if grader in run.graders] or runs
    found: list[tuple[Queue, list[Label]]] = []
    for run in runs:
        store = LabelStore.of(run, registry=registry)
        # Which grader is meant matters only in a run that has labels.
        queues = (Queue(run, grader=name, store=store) for name in run.graders)
        if any(each.index().on(each.question) for each in queues):
            queue = Queue(run, grader=grader, store=store)
            given = queue.index().on(queue.question)
            labels = [
                replace(label, label_key=item.key, sample=item.record.sample | item.question.args)
                for item, label in given
            ]
            if labels:
                found.append((queue, labels))
    for queue, _ in found[1:]:
        first, other = found[0][0].question, queue.question
        if not Queue(first.run, other.run, grader, queue.store).asks_one_question:
            cause = f"the labels of {first.run.path} and {other.run.path} ask different questions"
            raise user_error(cause, "name one run, or registry/labels", path)
    return [label for _, labels in found for label in labels]


def _stored_in(path: Path) -> list[Label]:
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    readable = (file for file in files if file.suffix == ".jsonl" and file.is_file())
    return list(chain.from_iterable(map(read_label_file, readable)))


def _on_question(
    stored: Sequence[Label], judges: Sequence[GraderSpec], store: LabelStore, path: Path
) -> list[Label]:
    """Judges that are compared share their rows, so one without a `question` takes the others'."""
    labels = standing(stored)
    found = []
    for judge in judges:
        choices = tuple(Graders({MAIN: judge})[MAIN].choices)
        own = Wordings.of(judge, choices)
        store.adopt(own, labels)
        wordings = store.wordings(own)
        asked = [each for each in labels if answers_to(each, wordings) and each.choices == choices]
        found.append((own, asked))
    questions = {own.asked.digest for own, _ in found if own.has_question}
    if len(questions) > 1:
        raise user_error("the judges have different questions", "measure them one at a time", path)
    if answering := next((asked for _, asked in found if asked), None):
        return answering
    if not any(label.question for label in labels):
        return []
    fix = "put the earlier `question` back, or label again under the new one"
    if not questions:
        fix = f"if the prompt has changed since they were given, {HOW_TO_KEEP}"
    raise user_error("none of these labels answers the judge's question", fix, path)


def _is_sheet(given: DatasetSpec) -> bool:
    try:
        first = next(read_samples(given, Problems()), None)
    except HarnessError:  # The run's own reader says what is wrong with the file.
        return False
    return bool(first and key_column(first) and "instructions" in first.fields)


def _in_record_order(label: Label, swap: Swap | None) -> Label:
    if not label.from_cells:
        return label
    choice = choice_in_order_of(label.label_key, swap, str(label.choice))
    return replace(label, choice=choice, sample=in_order_of(label.label_key, swap, label.sample))


def _joined(by_key: Iterable[list[Label]]) -> Iterable[list[Label]]:
    """An answer has two keys if it was labelled before and after the `question` was added."""
    by_content: dict[str, list[Label]] = {}
    for labels in by_key:
        first = labels[0]
        shown = {name: first.sample.get(name) for name in (*first.shown, "messages")}
        by_content.setdefault(digest(first.id, first.criterion, shown), []).extend(labels)
    return by_content.values()


def _row(given: Sequence[Label]) -> dict[str, Any]:
    """Blind labels outrank those that were given with the verdict in view."""
    labels = latest_of_each([each for each in given if each.is_blind] or given)
    first = min(given, key=lambda label: label.from_cells)
    row = {name: value for name, value in first.sample.items() if name not in _NOT_OF_THE_SAMPLE}
    row["id"] = first.id
    if first.criterion:
        row |= {"criterion": first.criterion, "rubric": [first.criterion]}
    row["annotators"] = votes = {label.annotator: label.choice for label in labels}
    if notes := [f"{label.annotator}: {label.note}" for label in given if label.note]:
        row["_note"] = "\n".join(notes)
    return row | ({"choice": first.choice} if len({*votes.values()}) == 1 else {})
