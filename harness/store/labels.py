"""People's labels on a run's answers: its append-only `labels.jsonl`, or a file of the user's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from harness.core.records import Record, Sample
from harness.datasets.ids import id_text
from harness.datasets.load import read_samples
from harness.datasets.values import parse_json
from harness.errors import HarnessError, Problems, user_error
from harness.graders.labels import as_choice
from harness.specs.dataset import DatasetSpec
from harness.store.log import Log, is_torn, write_error
from harness.store.manifest import LABELS, MANIFEST
from harness.store.migrate import old_answer_hash
from harness.store.questions import Item, Question, answer_hash
from harness.store.run import StoredRun
from harness.store.sheets import KEY, from_sheet, has_no_rows, not_of_other, other_answer, same_cell

Drawn = Literal["random", "disagreement", "chosen"]


class Label(msgspec.Struct):
    id: str
    """The sample's."""
    choice: str | None
    """None undoes this annotator's label."""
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
    """A digest of what the person was asked."""

    @property
    def from_queue(self) -> bool:
        """Such a label is random only with those ahead of it. For others, the user vouches."""
        return self.drawn == "random" and self.drawn_from > 0


class LabelSet:
    """The labels that stand on one grader's question, each checked against the run's answer.

    The last one stands for each answer, annotator and way of drawing, so that a later review
    never replaces a blind label.
    """

    def __init__(
        self,
        run: StoredRun,
        given: DatasetSpec | None = None,
        grader: str | None = None,
        beside: Question | None = None,
    ) -> None:
        """`given` replaces the run's own labels, but a sheet of `harness labels` adds to them.

        `beside` is of the other run in a comparison, whose labels `given` holds too.
        """
        self.question = Question(run, grader)
        self.run, self.grader, self._choices = run, self.question.name, self.question.choices
        log = run.path / LABELS
        self.file = log if given is None else Path(given.path).expanduser() if given.path else None
        self.own = bool(self.file and self.file.resolve() == log.resolve())
        """Whether these are the labels that the run holds itself."""
        problems = Problems()
        read = [] if given is None or self.own else self._given(given, problems)
        self.unfilled = bool(read) and all(row.fields.get("choice") in (None, "") for row in read)
        """The given file has rows, but no label."""
        self.unsaved: list[Label] = []
        """Those of a sheet that the run does not hold yet."""
        self.replaced = 0
        """How many of those overrule a label that it does hold."""
        if self.own or (read and KEY in read[0].fields) or (self.file and has_no_rows(self.file)):
            self.own = True
            rows = self._with_sheet(read, beside, problems)
        else:
            rows = self._standing(
                not_of_other(read, self.question, beside) if beside else read, problems
            )
        self.blank = [] if self.own else [label for label, _ in rows if label.choice is None]
        """The rows of a user's file that have no label."""
        rows = [(label, row) for label, row in rows if label.choice is not None]
        self.records = {(r.id, r.repeat): r for r in run.find({label.id for label, _ in rows})}
        for label, row in rows:
            with problems.collect(row.file, row.line):
                self._check(label, row.fields)
        problems.raise_any()
        self._items: dict[tuple[str, int, str], Item] = {}
        self._check_hashes(rows)
        if not (rows or self.own or beside):
            fix = "put each in a field or column named `choice`"
            raise user_error("no row has a label", fix, self.file or "")
        self.labels = [label for label, _ in rows]
        shown = {*run.answers.fields}
        self.unverified = [
            label for label, row in rows if not label.answer_hash and shown.isdisjoint(row.fields)
        ]
        """Those whose rows do not say which answer they are about."""

    def item_of(self, label: Label) -> Item | None:
        place = label.id, label.repeat, label.criterion
        if place not in self._items and (record := self.record_of(label)):
            self._items[place] = self.question.item(record, label.criterion)
        return self._items.get(place)

    def asks_otherwise(self, label: Label) -> bool:
        """Whether the label was given to another prompt or reference than this run's."""
        item = self.item_of(label)
        if not (item and item.record.outputs):
            return False
        return label.question_hash not in ("", item.question_hash, item.question_hash_of_format_2)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def record_of(self, label: Label) -> Record | None:
        return self.records.get((label.id, label.repeat))

    def _given(self, given: DatasetSpec, problems: Problems) -> list[Sample]:
        if self.file and self.file.name == LABELS and self.file.exists():
            return list(_log_rows(self.file, problems))
        if self.file and has_no_rows(self.file):
            return []
        wanted = {*Label.__struct_fields__, *self.run.answers.fields, KEY}
        return list(read_samples(given, problems, wanted=wanted))

    def _with_sheet(
        self, sheet: Sequence[Sample], beside: Question | None, problems: Problems
    ) -> list[tuple[Label, Sample]]:
        log = self.run.path / LABELS
        logged = list(_log_rows(log, problems)) if log.exists() else []
        before = self._standing(logged, problems)
        if not sheet:
            return before
        questions = [self.question, *([beside] if beside else [])]
        held = {(*_slot(label), label.choice, label.note) for label, _ in before}
        new = [
            (label, row)
            for label, row in self._standing(from_sheet(sheet, questions, problems), problems)
            if (*_slot(label), label.choice, label.note) not in held
        ]
        self.unsaved = [label for label, _ in new]
        earlier = {_slot(label): label.choice for label, _ in before}
        self.replaced = sum(earlier.get(_slot(n)) not in (None, n.choice) for n in self.unsaved)
        return list({_slot(label): (label, row) for label, row in [*before, *new]}.values())

    def _standing(self, rows: Iterable[Sample], problems: Problems) -> list[tuple[Label, Sample]]:
        standing: dict[tuple[object, ...], tuple[Label, Sample]] = {}
        with problems.collect():
            for row in rows:
                if self.run.graders.named and row.fields.get("grader") not in (
                    None,
                    "",
                    self.grader,
                ):
                    continue
                _refuse_export(row, self._choices)
                with problems.collect(row.file, row.line):
                    label = _label(row, self._choices)
                    if not self.question.rubric:
                        label.criterion = ""
                    key = _slot(label)
                    earlier, _ = standing.pop(key, (label, row))
                    if earlier.choice != label.choice and not (self.own or label.time):
                        cause = f"the sample {label.id!r:.60} has two different labels"
                        raise user_error(cause, "keep one, or say whose each is with `annotator`")
                    standing[key] = label, row
        return list(standing.values())

    def _check(self, label: Label, row: Mapping[str, Any]) -> None:
        record = self.record_of(label)
        if record is None and not (self.own and self.run.counts.unrun):
            which = f"repeat {label.repeat} of " if label.repeat else ""
            cause = f"the run has no record of {which}the sample {label.id!r:.60}"
            raise user_error(cause, "correct the id, or remove the row")
        for name in self.run.answers.fields if record else ():
            own = record and record.sample.get(name)
            if None not in (own, row.get(name)) and not same_cell(row[name], own):
                raise other_answer()
        if record:
            self.question.item(record, label.criterion)

    def _check_hashes(self, rows: Sequence[tuple[Label, Sample]]) -> None:
        """A label of format 1 has a coarse hash, so its own run's answer is compared too."""
        problems, source = Problems(), {}
        if self.file and not self.own and self.file.with_name(MANIFEST).exists():
            beside = StoredRun(self.file.parent)
            ids = {label.id for label, _ in rows} if self.file.name == LABELS else set()
            source = {(r.id, r.repeat): answer_hash(beside, r) for r in beside.find(ids)}
        for label, row in rows:
            record = self.record_of(label)
            if record is None or None in (answers := self.run.answers.answers(record.sample)):
                continue
            own = answer_hash(self.run, record)
            stored = [record.sample[name] for name in self.run.answers.fields]
            fitting = ("", own, old_answer_hash(answers), old_answer_hash(stored))
            if label.answer_hash not in fitting or source.get((label.id, label.repeat), own) != own:
                problems.add(other_answer(), row.file, row.line)
            elif self.own and self.asks_otherwise(label):
                fix = "move the file out of the run; to use it all the same, name it with --labels"
                cause = "the label answers another question than this run's grader asks"
                problems.add(user_error(cause, fix), row.file, row.line)
        problems.raise_any()


def add_label(run: StoredRun, label: Label) -> None:
    add_labels(run, [label])


def add_labels(run: StoredRun, labels: Sequence[Label]) -> None:
    """They are on disk when this returns. Several processes may add at once."""
    records = {(r.id, r.repeat): r for r in run.find({label.id for label in labels})}
    questions = {name: Question(run, name or None) for name in {each.grader for each in labels}}
    now, lines = datetime.now(UTC).isoformat(timespec="milliseconds"), []
    for label in labels:
        question, record = questions[label.grader], records.get((label.id, label.repeat))
        choice = None if label.choice is None else as_choice(label.choice, question.choices)
        line = replace(label, choice=choice, time=label.time or now)
        if record:
            item = question.item(record, label.criterion)
            line.answer_hash, line.question_hash = item.answer_hash, item.question_hash
        lines.append(line)
    try:
        with FileLock(run.path / ".labels.lock"), closing(Log(run.path / LABELS)) as log:
            for line in lines:
                log.append(line)
            log.sync()
    except OSError as error:
        raise write_error(error, run.path / LABELS) from None


def random_rank(name: str, seed: int) -> bytes:
    """A sort key that shuffles, in an order that holds while a run grows."""
    return blake2b(f"{seed}:{name}".encode(), digest_size=8).digest()


def _slot(label: Label) -> tuple[object, ...]:
    """A later label takes the place of an earlier one in the same slot."""
    return label.id, label.repeat, label.criterion, label.annotator, label.drawn


def _log_rows(path: Path, problems: Problems) -> Iterator[Sample]:
    """Unlike in a data file, a torn last line is no error here."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not is_torn(line):
                with problems.collect(str(path), number):
                    row = parse_json(line.decode("utf-8-sig", "replace"))
                    if not isinstance(row, dict):
                        raise user_error("the row is not a JSON object", "correct or remove it")
                    yield Sample(id_text(row.get("id", "?")), row, file=str(path), line=number)


def _label(row: Sample, choices: Sequence[str]) -> Label:
    if "id" not in row.fields:
        raise user_error("the label has no `id`", "give it the id of the sample that it labels")
    texts = {key: str(value).strip() for key, value in row.fields.items() if value is not None}
    given = {key: text for key, text in texts.items() if text} | {"id": row.id}
    try:
        choice = as_choice(given["choice"], choices) if "choice" in given else None
    except HarnessError as error:  # A spreadsheet shows ids, but not the file's lines.
        [problem] = error.problems
        raise user_error(f"sample {row.id!r:.60}: {problem.cause}", problem.fix) from None
    try:
        return msgspec.convert(given | {"choice": choice}, Label, strict=False)
    except msgspec.ValidationError as error:
        fix = "`drawn` is random, disagreement or chosen; `seed` and `repeat` are whole numbers"
        raise user_error(f"the label is malformed: {error}", fix) from None


def _refuse_export(row: Sample, choices: Sequence[str]) -> None:
    """In a run's own export, `choice` is the judge's verdict."""
    names = {name.casefold() for name in row.fields}
    if "choice" in names and "status" in names and names & {"score", "reason"}:
        folded = {choice.casefold() for choice in choices}
        others = [name for name in row.fields if name not in ("id", "repeat", "score", "choice")]
        likely = [name for name in others if str(row.fields[name]).strip().casefold() in folded]
        theirs = f"the column of people's labels (`{(likely or others)[-1]}`?)"
        fix = f"delete the columns `choice` and `status`, and rename {theirs} to `choice`"
        cause = "this is a run's export, whose `choice` column holds the judge's own verdicts"
        raise user_error(cause, fix, row.file)
