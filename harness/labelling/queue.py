"""The random order in which people label.

It depends on the samples' ids alone, never on a verdict or on which answers have labels.
So its start is a random draw however far it reaches, and runs of one eval meet the same samples.
"""

from array import array
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.core.identity import key_of
from harness.core.records import Record
from harness.errors import user_error
from harness.labelling.file_uses import tie_to_answers
from harness.labelling.index import LabelIndex
from harness.labelling.label import Drawn, Label, person_named
from harness.labelling.own_file import old_labels, rows_in_folder
from harness.labelling.question import Item, Question
from harness.labelling.store import LabelStore
from harness.store.baseline import BaselineRuns
from harness.store.manifest import LABELS
from harness.store.pairing import Candidate, pair_samples
from harness.store.run import StoredRun


class QueueEntry(NamedTuple):
    """One step of the draw: an answer, a criterion of one, or a sample's answers in two runs."""

    id: str
    positions: tuple[int, ...]
    """The position of its record in each run."""
    criterion: str = ""


class _Shuffled(Sequence[QueueEntry]):
    """One run's entries in their random order. Each takes a few bytes until it is read."""

    def __init__(self, question: Question, seed: int) -> None:
        self._question = question
        ranks = array("Q")
        self._positions = array("I")
        self._numbers = array("I")
        self.penalty = 0.0
        """The weight of all criteria with negative points."""
        # Formats 1 and 2 offered a sample's first repeat, and its label must go on counting.
        offered = {(each.id, each.repeat) for each in old_labels(question) if each.from_queue}
        for repeats in _graded_repeats(question):
            record = _drawn_repeat(repeats, offered)
            for number, item in enumerate(question.items(record)):
                ranks.append(_rank(seed, record.id, item.criterion))
                self._positions.append(question.run.spec.position(record.row, record.repeat))
                self._numbers.append(number)
                self.penalty -= min(item.weight, 0)
        self._order = np.argsort(ranks, kind="stable")

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        place = self._order[index]
        position = self._positions[place]
        [record] = self._question.run.records_at([position])
        item = self._question.items(record)[self._numbers[place]]
        return QueueEntry(record.id, (position,), item.criterion)


class _Answers(NamedTuple):
    """One sample in one of two runs."""

    position: int
    """The position of the repeat that is drawn."""
    score: float
    """The judge's for that repeat, on 0-1."""
    contents: int
    """A digest of all that the grader reads, in all of the repeats."""


class Queue:
    """The order in which people label a run's answers, or two runs' differing answers."""

    def __init__(
        self,
        run: StoredRun,
        candidate: StoredRun | None = None,
        grader: str | None = None,
        store: LabelStore | None = None,
    ) -> None:
        runs = [run, candidate] if candidate else [run]
        self.store = store or LabelStore.of(*runs)
        self.questions = [Question(each, grader) for each in runs]
        self.question = self.questions[0]
        self.is_paired = len(runs) == 2
        self.seed = max(map(self.store.seed, runs))

    def __len__(self) -> int:
        return len(self.entries)

    def __bool__(self) -> bool:
        return True

    @property
    def asks_one_question(self) -> bool:
        first, last = (self.store.wordings(self.questions[at].wordings) for at in (0, -1))
        return not {each.digest for each in first}.isdisjoint(each.digest for each in last)

    @cached_property
    def entries(self) -> Sequence[QueueEntry]:
        if self.is_paired:
            return sorted(self.judged, key=lambda entry: _rank(self.seed, entry.id))
        return self.answers

    @cached_property
    def answers(self) -> _Shuffled:
        """The entries of the first run alone."""
        return _Shuffled(self.question, self.seed)

    def stored(self) -> list[Label]:
        """All rows of the store, and those that the runs hold themselves."""
        labels = self.store.labels()
        for question in self.questions:
            tie_to_answers(question.run.path / LABELS, rows_in_folder(question), self.store)
            labels += old_labels(question)
            self.store.adopt(question.wordings, labels)
        return labels

    def index(self, labels: Sequence[Label] | None = None) -> LabelIndex:
        """Indexes these labels, or else the stored ones as they are now."""
        labels = self.stored() if labels is None else labels
        wordings = [each for q in self.questions for each in self.store.wordings(q.wordings)]
        asking = max(self.questions, key=lambda question: question.wordings.has_question)
        return LabelIndex(asking, wordings, labels)

    def items(self, entry: QueueEntry) -> list[Item]:
        """The entry's items that need a label, in an order that hides which run each is from."""
        places = zip(self.questions, entry.positions, strict=True)
        sides = [(question, next(question.run.records_at([at]))) for question, at in places]
        if not self.is_paired:
            return [self.question.item(sides[0][1], entry.criterion)]
        if len({self._content(*side) for side in sides}) == 1:
            return []  # The sample changed in another repeat, and these two add exactly 0.
        answers = sorted((q.items(record) for q, record in sides), key=lambda each: each[0].key)
        return [item for items in answers for item in items]

    def waiting(
        self, labels: LabelIndex, annotator: str | None = None, first: int | None = None
    ) -> Iterator[tuple[QueueEntry, Item]]:
        """The items with no blind label, among the `first` entries.

        With an `annotator`, those with none of that person's, for a second opinion.
        """
        seen = set()
        for entry in islice(self.entries, first):
            items = self.items(entry)
            if not any(each.is_worked_example for each in items):
                for item in items:
                    people = {label.person for label in labels.blind(item)}
                    is_labelled = person_named(annotator) in people if annotator else bool(people)
                    if item.key not in seen and not is_labelled:
                        seen.add(item.key)
                        yield entry, item

    def find(self, key: str) -> Item | None:
        """The item of this queue that has this key."""
        items = (item for entry in self.entries for item in self.items(entry))
        return next((item for item in items if item.key == key), None)

    def label(
        self, item: Item, choice: str, annotator: str, note: str = "", drawn: Drawn = "random"
    ) -> Label:
        """A `random` label's choice is about `item.shown`, and any other's about the record."""
        if drawn != "random":
            return item.label(choice, annotator, drawn, note)
        label = item.label(item.as_seen(choice), annotator, drawn, note)
        seen = item.as_seen(str(label.choice))
        as_shown = "" if seen == label.choice else seen
        return replace(label, seed=self.seed, drawn_from=len(self), choice_as_shown=as_shown)

    @property
    def pairs(self) -> int:
        """How many samples both of two runs have graded."""
        return self._changes[0]

    @property
    def judged(self) -> dict[QueueEntry, float]:
        """For each sample that changed between two runs, the judge's difference on 0-1."""
        return self._changes[1]

    @cached_property
    def _changes(self) -> tuple[int, dict[QueueEntry, float]]:
        old, new = self.questions
        if not self.asks_one_question:
            cause = f"{old.run.path} and {new.run.path} ask different questions"
            fix = "give the judge a `question`, or grade both alike: `harness regrade`"
            raise user_error(cause, fix)
        paired = pair_samples(BaselineRuns([old.run]), Candidate.of(new.run)).same
        old_rows, new_rows = (each.run.table.keys.row for each in (old, new))
        rows = old_rows[paired >= 0].tolist(), new_rows[paired[paired >= 0]].tolist()
        partners = dict(zip(*rows, strict=True))
        theirs = {each[0].row: self._answers(new, each) for each in _graded_repeats(new)}
        pairs = 0
        changed = {}
        for repeats in _graded_repeats(old):
            if after := theirs.get(partners.get(repeats[0].row, -1)):
                pairs += 1
                before = self._answers(old, repeats)
                if before.contents != after.contents:
                    entry = QueueEntry(repeats[0].id, (before.position, after.position))
                    changed[entry] = after.score - before.score
        return pairs, changed

    def _answers(self, question: Question, repeats: Sequence[Record]) -> _Answers:
        drawn = _drawn_repeat(repeats)
        contents = [self._content(question, r) for r in repeats]
        # Repeats that all give one answer are the same however many they are.
        contents = contents[:1] if len(set(contents)) == 1 else contents
        return _Answers(
            question.run.spec.position(drawn.row, drawn.repeat),
            question.grader.normalised(drawn.grade_by(question.name).score or 0),
            key_of(contents),
        )

    def _content(self, question: Question, record: Record) -> str:
        """A digest of the answer, and of the fields that either run's grader reads beside it."""
        item = Item(question, record)
        names = {
            *item.context,
            *(n for q in self.questions for n in q.named_context(record.sample)),
        }
        return item.key_under("", names)


def random_rank(name: str, seed: int) -> bytes:
    """A sort key that shuffles, in an order that holds while a run grows."""
    return blake2b(f"{seed}:{name}".encode(), digest_size=8).digest()


def _graded_repeats(question: Question) -> Iterator[list[Record]]:
    graded = filter(question.is_graded, question.run.records())
    return (list(repeats) for _, repeats in groupby(graded, attrgetter("row")))


def _drawn_repeat(repeats: Sequence[Record], offered: Collection[tuple[str, int]] = ()) -> Record:
    """The one repeat that people label for this sample.

    The first may be unlike the rest, so it is drawn at random.
    """
    if len(repeats) == 1:
        return repeats[0]
    known = [each for each in repeats if (each.id, each.repeat) in offered]
    return min(known or repeats, key=lambda each: _rank(0, each.id, f"repeat {each.repeat}"))


def _rank(seed: int, id_: str, criterion: str = "") -> int:
    return int.from_bytes(random_rank(f"{id_}\n{criterion}" if criterion else id_, seed))
