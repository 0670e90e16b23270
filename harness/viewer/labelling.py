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
from harness.labelling.edited_prompts import detached_notes
from harness.labelling.index import Given, LabelIndex
from harness.labelling.label import Drawn, Label, person_named
from harness.labelling.question import Item, run_id
from harness.labelling.studied import remember_offer
from harness.viewer.grading import judge_prompt
from harness.viewer.labels import RunLabels, draw_of, queue_of
from harness.viewer.listing import ListedRecord, Listing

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
        self.listing = listing
        self.annotator = annotator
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
    def index(self) -> LabelIndex:
        return self.queue.index()

    @cached_property
    def given(self) -> dict[str, Given]:
        """The labels that the annotator gave for these runs, by handle, the latest last."""
        found = [each for question in self.queue.questions for each in self.index.on(question)]
        given: dict[str, Given] = {}
        for item, label in sorted(found, key=lambda each: each.label.time):
            is_own = label.person == person_named(self.annotator) and label.drawn == self.drawn
            if is_own and label.run_id == run_id(item.question.run):
                given.pop(self.handle(item), None)
                given[self.handle(item)] = Given(item, label)
        return given

    def find(self, handle: str) -> Item:
        if handle in self.given:
            return self.given[handle].item
        if item := self._find(handle):
            return item
        raise user_error("the queue has no such answer", "go back and reload the page")

    def add(self, handle: str, choice: str, note: str) -> None:
        """Labels an answer, or corrects the annotator's label on it."""
        label = self.queue.label(self.find(handle), choice, self.annotator, note, self.drawn)
        if handle in self.given:
            earlier = self.given[handle].label
            if (earlier.choice, earlier.note) == (label.choice, label.note):
                return  # A key that is tapped twice gives one label, which one undo takes back.
            label = replace(label, seed=earlier.seed, drawn_from=earlier.drawn_from)
        self.queue.store.add([label])
        if label.from_queue:
            remember_offer(self.queue)

    def undo(self) -> tuple[str, Label]:
        """Takes back the annotator's latest label, and returns it after its handle.

        One that it had corrected stands again.
        """
        if not self.given:
            raise user_error(f"{self.annotator} has no label to undo", "check the annotator's name")
        handle, (_, label) = next(reversed(self.given.items()))
        self.queue.store.add([replace(label, choice=None, undoes=label.time, time="")])
        return handle, label


class Blind(Labelling):
    """The random queue. Nothing that it shows depends on a verdict."""

    drawn = "random"

    def next(self, second_opinion: bool) -> Next:
        waiting = self.queue.waiting(self.index, self.annotator if second_opinion else None)
        entry, item = next(waiting, (None, None))
        done = self.queue.entries.index(entry) if entry else len(self.queue)
        return Next(item, done, len(self.queue) - done)

    def handle(self, item: Item) -> str:
        return item.key

    def as_shown(self, item: Item, choice: str) -> str:
        return item.as_seen(choice)

    def progress(self) -> Progress:
        """The goal moves rarely, since a rise after a label would show that the judge differed."""
        drawn = draw_of(self.listing, self.queue)
        step = self.queue, drawn.labelled // _PROGRESS_STEP
        found = self.listing.keep("progress", partial(progress, drawn), step)
        return replace(found, labelled=drawn.labelled)

    def notes(self) -> list[str]:
        """What the annotator should know before spending any time."""
        drawn = draw_of(self.listing, self.queue)
        if drawn.is_refused:
            return drawn.notes
        return [] if drawn.given else list(detached_notes(self.queue))

    def prompt(self, item: Item) -> Prompt:
        """Filled anew, since whether a cascade has a stored prompt would give its verdict away."""
        question = item.question
        if question.wordings.has_question:
            return question.wordings.asked.text
        sample = Sample(item.record.id, item.record.sample | item.shown)
        return judge_prompt(question.run, question.name, sample) or question.wordings.asked.text

    def second_opinions(self) -> int:
        """The annotator's labels on answers that someone else has labelled too."""
        people = (
            {x.annotator for x in self.index.blind(each.item)} for each in self.given.values()
        )
        return sum(len(names) > 1 for names in people)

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
    def _left(self) -> list[tuple[ListedRecord, str]]:
        """Each row with the criterion in question, if there is one."""
        done = {(i.record.id, i.record.repeat, i.criterion) for i, _ in self.given.values()}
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
