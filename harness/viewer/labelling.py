"""One annotator's way through a queue: what is next, what they have said, and taking it back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.analysis.progress import Progress, progress
from harness.core.messages import Prompt
from harness.core.records import Sample
from harness.errors import user_error
from harness.graders.judges.prompt import JudgePrompt
from harness.specs.graders import judge_stages
from harness.store.label_pool import Stored
from harness.store.labels import Drawn, Label, add_label
from harness.store.log import read_log
from harness.store.manifest import LABELS
from harness.store.questions import Item
from harness.viewer.labels import RunLabels, queue_of
from harness.viewer.listing import Listing, Row

_PROGRESS_STEP = 10


class Next(NamedTuple):
    item: Item | None
    done: int
    left: int


class Labelling(ABC):
    drawn: Drawn

    def __init__(
        self, listing: Listing, grader: str, annotator: str, baseline: Listing | None = None
    ) -> None:
        self.listing, self.annotator = listing, annotator
        self.queue = queue_of(listing, grader, baseline)

    @abstractmethod
    def next(self, second_opinion: bool) -> Next: ...

    @abstractmethod
    def handle(self, item: Item) -> str:
        """Names the item in an address."""

    @abstractmethod
    def as_shown(self, item: Item, choice: str) -> str:
        """Turns a choice about the record into one about the page, and back."""

    @abstractmethod
    def _find(self, handle: str) -> Item | None: ...

    @cached_property
    def given(self) -> dict[str, Stored]:
        """The annotator's labels by handle, the latest last."""
        own = self.queue.history(self.annotator)
        return {self.handle(each.item): each for each in own if each.label.drawn == self.drawn}

    def find(self, handle: str) -> Item:
        if item := self.given[handle].item if handle in self.given else self._find(handle):
            return item
        raise user_error("the queue has no such answer", "go back and reload the page")

    def add(self, handle: str, choice: str, note: str) -> None:
        """Labels an answer, or corrects the annotator's label on it."""
        item = self.find(handle)
        if handle in self.given:
            self.queue.change(self.given[handle], self.as_shown(item, choice), note)
        else:
            self.queue.add(item, choice, self.annotator, note, self.drawn)

    def undo(self, handle: str) -> Label:
        """Returns the label that was taken back. One that it had corrected stands again."""
        if handle not in self.given:
            raise user_error("you have no label on this answer", "go back and reload the page")
        stored = self.given[handle]
        if earlier := _replaced_by(stored):
            # It keeps its time, so the next undo goes on to the label before.
            add_label(stored.item.question.run, earlier)
        else:
            self.queue.change(stored, None, "")
        return stored.label


class Blind(Labelling):
    """The random queue. Nothing that it shows depends on a verdict."""

    drawn = "random"

    def next(self, second_opinion: bool) -> Next:
        waiting = self.queue.waiting(self.annotator if second_opinion else None)
        entry, item = next(waiting, (None, None))
        done = self.queue.entries.index(entry) if entry else len(self.queue)
        return Next(item, done, len(self.queue) - done)

    def handle(self, item: Item) -> str:
        return item.key

    def as_shown(self, item: Item, choice: str) -> str:
        return item.as_seen(choice)

    def progress(self) -> Progress:
        """The goal moves rarely, since a rise after a label would show that the judge differed."""
        labelled = sum(not reached.skipped for reached in self.queue.drawn())
        step = self.queue, labelled // _PROGRESS_STEP
        return replace(
            self.listing.keep("progress", partial(progress, self.queue), step), labelled=labelled
        )

    def prompt(self, item: Item) -> Prompt:
        """Filled anew, since whether a cascade has a stored prompt would give its verdict away."""
        run, name = item.question.run, item.question.name
        if not (stages := judge_stages(run.spec.eval.named_graders[name])):
            return item.question.text
        prompt = JudgePrompt(stages[-1], stages[-1].spec.instruction or "", run.answers.count)
        return prompt.fill(Sample(item.record.id, item.record.sample | item.shown))

    def _find(self, handle: str) -> Item | None:
        return self.queue.find(handle)


class Review(Labelling):
    """The disagreements, with everything shown."""

    drawn = "disagreement"

    @cached_property
    def labels(self) -> RunLabels:
        return RunLabels(self.listing)

    def next(self, second_opinion: bool) -> Next:
        return Next(next(self._items(), None), len(self.given), len(self._left))

    def handle(self, item: Item) -> str:
        return f"{item.key}-{item.record.row}-{item.record.repeat}"

    def as_shown(self, item: Item, choice: str) -> str:
        return choice

    def _find(self, handle: str) -> Item | None:
        return next((item for item in self._items() if self.handle(item) == handle), None)

    def _items(self) -> Iterator[Item]:
        for row, criterion in self._left:
            yield self.queue.question.item(row.record, criterion)

    @cached_property
    def _left(self) -> list[tuple[Row, str]]:
        """Each row with the criterion in question, if there is one."""
        done = {(label.id, label.repeat, label.criterion) for _, label in self.given.values()}
        left = []
        for row in self.listing.rows(np.flatnonzero(self.labels.disagreeing)):
            given = self.labels.of(row, self.queue.question.name)
            criteria = {each.item.criterion for each in given if each.differs}
            asked = sorted(criteria) or ([""] if self.listing.disputed[row.index] else [])
            left += [
                (row, each)
                for each in asked
                if (row.record.id, row.record.repeat, each) not in done
            ]
        return left


def _replaced_by(stored: Stored) -> Label | None:
    """The label that this one corrected."""

    def place(label: Label) -> tuple[object, ...]:
        return label.id, label.repeat, label.grader, label.criterion, label.annotator, label.drawn

    standing: list[Label] = []
    for _, label in read_log(stored.item.question.run.path / LABELS, Label):
        if place(label) == place(stored.label):
            earlier = [each for each in standing if each.time < label.time]
            standing = [] if label.choice is None else [*earlier, label]
    return standing[-2] if len(standing) > 1 else None
