"""Labels that name their samples by id: a user's own file, or that of a run in format 1 or 2."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.core.records import Record, Sample
from harness.core.values import parse_json
from harness.datasets.ids import id_text
from harness.errors import HarnessError, Problems, user_error
from harness.graders.labels import as_choice, refuse_export
from harness.labelling.cells import same_cell
from harness.labelling.label import UNNAMED, Drawn, Label, person_named
from harness.labelling.question import Item, Question, answer_hash, label_key
from harness.store.log import is_torn
from harness.store.manifest import LABELS, MANIFEST
from harness.store.migrate import old_answer_hash
from harness.store.run import StoredRun


class LabelRow(msgspec.Struct, frozen=True):
    id: str
    """The sample's."""
    choice: str | None
    """None is no label, and takes back an earlier one."""
    annotator: str = ""
    note: str = ""
    drawn: Drawn = "random"
    """How the sample came to be labelled. Only random ones can correct a score."""
    seed: int | None = None
    repeat: int = 0
    time: str = ""
    drawn_from: int = 0
    """The length of the queue that offered the sample, or 0 if none did."""
    answer_hash: str = ""
    """A digest of the input and the exact answer that the person saw."""
    grader: str = ""
    """Which of several graders asked the question."""
    criterion: str = ""
    """Which criterion of a rubric it is about."""
    question_hash: str = ""
    """A digest of what the person was asked, and of the fields beside the answer."""


class _CellMatch(IntEnum):
    NONE = 0
    REFORMATTED = 1
    """The cells are what a spreadsheet makes of the answers."""
    EXACT = 2


class Bound(NamedTuple):
    """A row with the item that it is about."""

    row: LabelRow
    item: Item
    is_verified: bool
    """The row says which answer it is about."""

    def label(self) -> Label:
        row = self.row
        label = self.item.label(str(row.choice), row.annotator, row.drawn, row.note)
        return replace(label, time=row.time, seed=row.seed, drawn_from=row.drawn_from)

    @property
    def asks_otherwise(self) -> bool:
        """Whether it was given to another prompt or reference than the run's."""
        prompt = self.item.question.wordings.prompt.digest
        known = self.item.context_hash(prompt), self.item.format_2_context_hash
        return bool(self.item.record.outputs) and self.row.question_hash not in ("", *known)


def bind(
    samples: Sequence[Sample], questions: Sequence[Question], is_log: bool = False
) -> tuple[list[Bound], list[LabelRow]]:
    """The rows that have a label, each with its item in one of the runs, and the blank ones."""
    problems = Problems()
    bound = []
    rows = _standing_rows(samples, questions[0], is_log, problems)
    ids = {row.id for row, _ in rows if row.choice is not None}
    records: dict[str, list[tuple[Question, Record]]] = {}
    for question in questions:
        for record in question.run.find(ids):
            records.setdefault(record.id, []).append((question, record))
    for row, sample in rows:
        is_unrun = is_log and row.id not in records and questions[0].run.counts.unrun
        if row.choice is not None and not is_unrun:
            with problems.collect(sample.file, sample.line):
                bound += _bound(row, sample, records.get(row.id, []), questions)
    problems.raise_any()
    return bound, [row for row, _ in rows if row.choice is None]


def old_labels(question: Question) -> list[Label]:
    """The labels in the run's own folder, and in those of the runs that it regrades."""
    labels = [each.label() for each in rows_in_folder(question)]
    for source in sources(question.run):
        with suppress(HarnessError):  # If that run is damaged, people are asked again.
            for name in source.graders:
                labels += [each.label() for each in rows_in_folder(Question(source, name))]
    return labels


def rows_in_folder(question: Question) -> Sequence[Bound]:
    path = question.run.path / LABELS
    if not path.exists():
        return ()
    stat = path.stat()
    return _read_log(question, (stat.st_size, stat.st_mtime_ns))


def sources(run: StoredRun) -> list[StoredRun]:
    """The runs whose answers this one grades again, the latest first."""
    found: dict[Path, StoredRun] = {}
    with suppress(HarnessError):
        while (source := run.source) and source not in found:
            run = found[source] = StoredRun(source)
    return list(found.values())


def without_their_run(samples: Sequence[Sample]) -> list[Label]:
    """Format 2 stored the digests that make a label's key, but not the sample's text."""
    problems = Problems()
    rows = [each for each in _standing_rows(samples, None, True, problems) if each[0].choice]
    problems.raise_any()
    labels = []
    for row, sample in rows:
        if not (row.question_hash and row.answer_hash):
            cause = "the row has no `label_key`, so only its run can tell what it is about"
            raise user_error(cause, "name the run: harness labels RUN --add FILE", sample.file)
        kept = ("id", "repeat", "choice", "note", "time", "drawn", "drawn_from", "seed")
        key = label_key(row.question_hash, row.answer_hash)
        fields = {name: getattr(row, name) for name in kept}
        labels.append(Label(label_key=key, annotator=row.annotator or UNNAMED, **fields))
    return labels


def log_rows(path: Path) -> list[Sample]:
    """Unlike in a data file, a torn last line is no error here."""
    rows = []
    problems = Problems()
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not is_torn(line):
                with problems.collect(str(path), number):
                    row = parse_json(line.decode("utf-8-sig", "replace"))
                    if not isinstance(row, dict):
                        raise user_error("the row is not a JSON object", "correct or remove it")
                    rows.append(
                        Sample(id_text(row.get("id", "?")), row, file=str(path), line=number)
                    )
    problems.raise_any()
    return rows


def check_against_their_run(bound: Sequence[Bound], file: Path) -> None:
    """A label of format 1 has a coarse hash, so the answers in its own run are compared too."""
    if not (file.name == LABELS and file.with_name(MANIFEST).exists()):
        return
    run = StoredRun(file.parent)
    records = run.find({each.row.id for each in bound})
    theirs = {(record.id, record.repeat): answer_hash(run, record) for record in records}
    for row, item, _ in bound:
        if theirs.get((row.id, row.repeat), item.answer_hash) != item.answer_hash:
            raise _other_answer(file)


@lru_cache(16)
def _read_log(question: Question, _stamp: object) -> Sequence[Bound]:
    path = question.run.path / LABELS
    bound, _ = bind(log_rows(path), [question], is_log=True)
    if any(each.asks_otherwise for each in bound):
        fix = "move the file out of the run; to use it all the same, name it with --labels"
        cause = "a label answers another question than this run's grader asks"
        raise user_error(cause, fix, path)
    return bound


def _standing_rows(
    samples: Sequence[Sample], question: Question | None, is_log: bool, problems: Problems
) -> list[tuple[LabelRow, Sample]]:
    """The last for each answer, annotator and way of drawing."""
    standing: dict[tuple[object, ...], tuple[LabelRow, Sample]] = {}
    for sample in _of_grader(samples, question):
        with problems.collect(sample.file, sample.line):
            row = _read_row(sample, question)
            # In a file about two runs, only its answer tells a row from the other run's.
            shown = [sample.fields.get(name) for name in question.answer_fields] if question else []
            place = row.id, row.repeat, row.criterion, "" if is_log else repr(shown)
            slot = *place, person_named(row.annotator), row.drawn, "" if question else row.grader
            earlier, _ = standing.pop(slot, (row, sample))
            if earlier.choice != row.choice and not (is_log or row.time):
                cause = f"the sample {row.id!r:.60} has two different labels"
                raise user_error(cause, "keep one, or say whose each is with `annotator`")
            standing[slot] = row, sample
    return list(standing.values())


def _of_grader(samples: Sequence[Sample], question: Question | None) -> Iterator[Sample]:
    for sample in samples:
        if question:
            fix = "delete `choice` and `status`, and rename people's column (`{}`?) to `choice`"
            refuse_export(sample, question.choices, fix)
        is_named = question and question.run.graders.named and sample.fields.get("grader")
        if not (question and is_named) or sample.fields["grader"] == question.name:
            yield sample


def _read_row(sample: Sample, question: Question | None) -> LabelRow:
    if "id" not in sample.fields:
        raise user_error("the label has no `id`", "give it the id of the sample that it labels")
    texts = {key: str(value).strip() for key, value in sample.fields.items() if value is not None}
    given = {key: text for key, text in texts.items() if text} | {"id": sample.id}
    choice = given.get("choice")
    if question and not question.rubric:
        given.pop("criterion", None)
    try:
        choice = as_choice(choice, question.choices) if choice and question else choice
    except HarnessError as error:  # A spreadsheet shows ids, but not the file's lines.
        [problem] = error.problems
        raise user_error(f"sample {sample.id!r:.60}: {problem.cause}", problem.fix) from None
    try:
        return msgspec.convert(given | {"choice": choice}, LabelRow, strict=False)
    except msgspec.ValidationError as error:
        fix = "`drawn` is random, disagreement or chosen; `seed` and `repeat` are whole numbers"
        raise user_error(f"the label is malformed: {error}", fix) from None


def _bound(
    row: LabelRow,
    sample: Sample,
    records: Sequence[tuple[Question, Record]],
    questions: Sequence[Question],
) -> list[Bound]:
    """Ties a row to each run whose answer fits it best."""
    names = questions[0].answer_fields
    shown = {name: sample.fields[name] for name in names if sample.fields.get(name) is not None}
    is_paired = len(questions) == 2
    if is_paired and (missing := [name for name in names if name not in shown]):
        cause = f"the row has no `{missing[0]}` to show which run's answer it labels"
        raise user_error(cause, "add it, or use a sheet of `harness labels`")
    # A row that shows its answer need not say which repeat gave it.
    any_repeat = shown and sample.fields.get("repeat") in (None, "")
    records = [each for each in records if any_repeat or each[1].repeat == row.repeat]
    if not (records or is_paired):
        which = f"repeat {row.repeat} of " if row.repeat else ""
        cause = f"the run has no record of {which}the sample {row.id!r:.60}"
        raise user_error(cause, "correct the id, or remove the row")
    fitting: dict[Question, tuple[_CellMatch, Bound]] = {}
    for question, record in records:
        item = question.item(record, row.criterion)
        for fit, as_meant in _readings(row, shown, item):
            best_so_far = fitting[question][0] if question in fitting else _CellMatch.NONE
            if fit > best_so_far:
                fitting[question] = fit, Bound(as_meant, item, bool(shown or row.answer_hash))
    if not fitting and is_paired:
        cause = f"neither run gave this answer to the sample {row.id!r:.60}"
        fix = "correct or remove the row; a sheet of `harness labels` survives reformatting"
        raise user_error(cause, fix)
    if not fitting:
        raise _other_answer()
    best = max(fit for fit, _ in fitting.values())
    return [bound for fit, bound in fitting.values() if fit == best]


def _readings(
    row: LabelRow, shown: dict[str, object], item: Item
) -> Iterator[tuple[_CellMatch, LabelRow]]:
    """How well the row fits the item, and for a pair how well it does in the other order."""
    run = item.question.run
    own = item.record.sample
    if None not in (answers := run.answers.answers(own)):
        stored = [own[name] for name in run.answers.fields]
        hashes = "", item.answer_hash, old_answer_hash(answers), old_answer_hash(stored)
        if row.answer_hash not in hashes:
            return
    yield _fit([(cell, name) for name, cell in shown.items()], item), row
    if (swap := item.question.swap) and shown:
        other = dict(zip(swap.fields, reversed(swap.fields), strict=True))
        choice = swap.choices.get(str(row.choice), row.choice)
        cells = [(cell, other[name]) for name, cell in shown.items()]
        yield _fit(cells, item), replace(row, choice=choice)


def _fit(cells: Sequence[tuple[object, str]], item: Item) -> _CellMatch:
    """How well these cells show the item's answers."""
    own = item.record.sample
    seen = item.answers
    pairs = [(cell, (own[name], seen[name])) for cell, name in cells if own.get(name) is not None]
    if all(cell in forms for cell, forms in pairs):
        return _CellMatch.EXACT
    if all(any(same_cell(cell, form) for form in forms) for cell, forms in pairs):
        return _CellMatch.REFORMATTED
    return _CellMatch.NONE


def _other_answer(file: Path | str = "") -> HarnessError:
    fix = "label this run's answers; if only their form differs, remove their column"
    return user_error("the label is of another answer than this run's", fix, file)
