"""The random order in which people label, and how much of it they have done.

The order depends on the samples' ids alone, never on a verdict or on which answers have labels.
So its start is a random draw however far it reaches, and runs of one eval meet the same samples.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.analysis.pairing import Pairing
from harness.core.records import Record
from harness.errors import user_error
from harness.store.label_pool import LabelPool, Stored
from harness.store.labels import Drawn, Label, LabelSet, add_labels, random_rank
from harness.store.questions import Item, Question
from harness.store.run import StoredRun
from harness.store.sheets import SEED

GAP_COST = 9
"""A draw reaches past a skipped entry only if more than this many labelled ones make up for it."""
_HOPELESS = 50 * GAP_COST


class Entry(NamedTuple):
    """One step of the draw: an answer, a criterion of one, or a sample's answers in two runs."""

    id: str
    positions: tuple[int, ...]
    """Of its record in each run."""
    criterion: str = ""


class Reached(NamedTuple):
    """An entry of a draw, with the labels of each of its items."""

    entry: Entry
    labels: dict[Item, list[Stored]]

    @property
    def skipped(self) -> bool:
        return not all(self.labels.values())


class _Shuffled(Sequence[Entry]):
    """One run's entries in their random order. Each takes a few bytes until it is read."""

    def __init__(self, question: Question) -> None:
        self._question = question
        ranks, self._positions, self._numbers = array("Q"), array("I"), array("I")
        self.penalty = 0.0
        """The weight of all criteria with negative points."""
        for position, record in _representatives(question):
            for number, item in enumerate(question.items(record)):
                ranks.append(_rank(record.id, item.criterion))
                self._positions.append(position)
                self._numbers.append(number)
                self.penalty -= min(item.weight, 0)
        self._order = np.argsort(ranks, kind="stable")

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        position = self._positions[place := self._order[index]]
        [record] = self._question.run.records_at([position])
        item = self._question.items(record)[self._numbers[place]]
        return Entry(record.id, (position,), item.criterion)


class Queue:
    """Of a run's answers, of its rubric's criteria, or of the answers in which two runs differ.

    It holds the runs and their labels as they were. `refresh` reads the labels again.
    """

    def __init__(
        self, run: StoredRun, candidate: StoredRun | None = None, grader: str | None = None
    ) -> None:
        self.questions = [Question(each, grader) for each in (run, candidate) if each is not None]
        self.question = self.questions[0]
        if self.question.digest != self.questions[-1].digest:
            cause = f"{run.path} and {candidate and candidate.path} ask different questions"
            raise user_error(cause, "grade both with the same prompt: `harness regrade`")
        self._pool: LabelPool | None = None

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def entries(self) -> Sequence[Entry]:
        if len(self.questions) == 2:
            return sorted(self.judged, key=lambda entry: _rank(entry.id))
        return self.answers

    @cached_property
    def answers(self) -> _Shuffled:
        """The entries of the first run alone."""
        return _Shuffled(self.question)

    @property
    def pool(self) -> LabelPool:
        if self._pool is None:
            own = (LabelSet(each.run, grader=each.name) for each in self.questions)
            self._pool = LabelPool.around(*own)
        return self._pool

    def refresh(self) -> None:
        self._pool = None

    def records(self, entry: Entry) -> list[Record]:
        places = zip(self.questions, entry.positions, strict=True)
        return [next(question.run.records_at([position])) for question, position in places]

    def items(self, entry: Entry) -> list[Item]:
        """In an order that does not tell which run an answer is from."""
        records = self.records(entry)
        if len(records) == 1:
            return [self.question.item(records[0], entry.criterion)]
        answers = [q.items(record) for q, record in zip(self.questions, records, strict=True)]
        return [item for items in sorted(answers, key=lambda each: each[0].key) for item in items]

    def waiting(
        self, annotator: str | None = None, first: int | None = None
    ) -> Iterator[tuple[Entry, Item]]:
        """The items with no label, among the `first` entries.

        With an `annotator`, those with none of that person's, for a second opinion.
        """
        seen = set()
        for entry in islice(self.entries, first):
            for item in self.items(entry):
                people = {stored.label.annotator for stored in self.pool.of(item)}
                if item.key not in seen and not (annotator in people if annotator else people):
                    seen.add(item.key)
                    yield entry, item

    def find(self, key: str) -> Item | None:
        """The item of this queue that has this key."""
        items = (item for entry in self.entries for item in self.items(entry))
        return next((item for item in items if item.key == key), None)

    def history(self, annotator: str | None = None) -> list[Stored]:
        """The standing labels that these runs hold themselves, the latest last."""
        runs = [question.run for question in self.questions]
        own = (stored for stored in self.pool if stored.item.question.run in runs)
        kept = (stored for stored in own if annotator in (None, stored.label.annotator))
        return sorted(kept, key=lambda stored: stored.label.time)

    def label(
        self, item: Item, choice: str, annotator: str = "", note: str = "", drawn: Drawn = "random"
    ) -> Label:
        """What `add` stores. A `random` label's choice is about `item.shown`."""
        label = Label(item.record.id, choice, annotator, note, drawn, repeat=item.record.repeat)
        label.criterion = item.criterion
        label.grader = item.question.name if item.question.run.graders.named else ""
        if drawn == "random":
            label.choice, label.seed, label.drawn_from = item.as_seen(choice), SEED, len(self)
        return label

    def add(
        self, item: Item, choice: str, annotator: str = "", note: str = "", drawn: Drawn = "random"
    ) -> None:
        add_labels(item.question.run, [self.label(item, choice, annotator, note, drawn)])
        self.refresh()

    def change(self, stored: Stored, choice: str | None, note: str | None = None) -> None:
        """Corrects a label in whichever run holds it. None undoes it."""
        item, label = stored
        note = label.note if note is None else note
        add_labels(item.question.run, [replace(label, choice=choice, note=note, time="")])
        self.refresh()

    def drawn(self, pool: LabelPool | None = None) -> list[Reached]:
        """The start of the queue that people have labelled."""
        pool = pool or self.pool
        runs = [question.run for question in self.questions]
        if not any(label.from_queue or item.question.run not in runs for item, label in pool):
            return []
        return labelled_start(self.reach(entry, pool) for entry in self.entries)

    def reach(self, entry: Entry, pool: LabelPool) -> Reached:
        return Reached(entry, {item: pool.of(item) for item in self.items(entry)})

    @property
    def pairs(self) -> int:
        """Of two runs: how many samples both have graded."""
        return self._changes[0]

    @property
    def judged(self) -> dict[Entry, float]:
        """Of two runs: the judge's difference, on 0-1, for each sample whose answers differ."""
        return self._changes[1]

    @cached_property
    def _changes(self) -> tuple[int, dict[Entry, float]]:
        old, new = self.questions
        paired = Pairing(old.run, new.run).partners
        old_rows, new_rows = (each.run.table.keys.row for each in (old, new))
        partners = dict(
            zip(old_rows[paired >= 0].tolist(), new_rows[paired[paired >= 0]].tolist(), strict=True)
        )

        def key_and_score(question: Question, record: Record) -> tuple[str, float]:
            score = question.grader.share(record.grade_by(question.name).score or 0)
            return Item(question, record).key, score

        theirs = {r.row: (at, *key_and_score(new, r)) for at, r in _representatives(new)}
        pairs, changed = 0, {}
        for position, record in _representatives(old):
            if other := theirs.get(partners.get(record.row, -1)):
                pairs += 1
                key, score = key_and_score(old, record)
                if key != other[1]:
                    changed[Entry(record.id, (position, other[0]))] = other[2] - score
        return pairs, changed


def labelled_start(draw: Iterable[Reached], all_offered: bool = False) -> list[Reached]:
    """The longest start of a random draw in which few entries were skipped.

    Any label fills its place, but one that was picked is no reason to go on, and only one that
    a queue offered, or any if `all_offered`, is a reason to go past a gap.
    """
    reached: list[Reached] = []
    credit, best, end, unbroken = 0, 0, 0, True
    for step in draw:
        reached.append(step)
        labels = [label for given in step.labels.values() for _, label in given]
        if step.skipped:
            credit, unbroken = credit - GAP_COST, False
        elif unbroken or all_offered:
            credit += any(label.drawn == "random" for label in labels)
        else:
            credit += any(label.from_queue for label in labels)
        if credit > best or (credit == best and end == len(reached) - 1 > 0):
            best, end = credit, len(reached)
        elif credit < best - _HOPELESS:
            break
    return reached[:end]


def _representatives(question: Question) -> Iterator[tuple[int, Record]]:
    """One graded repeat stands for each sample. Stored ones may be sorted, so it is drawn."""
    spec = question.run.spec
    graded = (r for r in question.run.records() if r.grade_by(question.name).status != "failed")
    for _, repeats in groupby(graded, attrgetter("row")):
        if spec.stored_repeats:
            record = min(repeats, key=lambda each: _rank(each.id, f"repeat {each.repeat}"))
        else:
            record = next(repeats)
        yield spec.position(record.row, record.repeat), record


def _rank(id_: str, criterion: str = "") -> int:
    return int.from_bytes(random_rank(f"{id_}\n{criterion}" if criterion else id_, SEED))
