"""The labels on a run's answers, and what follows from them."""

from collections import defaultdict
from functools import cached_property, partial

import numpy as np

from harness.analysis.correct import Correction, correct
from harness.core.arrays import Bools
from harness.errors import HarnessError
from harness.labelling.draw import Draw, draw
from harness.labelling.index import Given
from harness.labelling.queue import Queue
from harness.labelling.store import LabelStore
from harness.viewer.listing import ListedRecord, Listing
from harness.viewer.search import labels_text


class RunLabels:
    """Labels that cannot be used are left out, and `problems` says why."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._run = listing.run
        self._by_position: dict[int, list[Given]] = defaultdict(list)
        self._draws: dict[str, Draw] = {}
        problems = []
        for name in self._run.graders:
            try:
                drawn = draw_of(listing, queue_of(listing, name))
            except HarnessError as error:
                problems.append(unusable(error))
                continue
            if drawn.is_refused:
                problems += drawn.notes
            for each in _given(drawn):
                record = each.item.record
                self._draws[name] = drawn
                self._by_position[self._run.spec.position(record.row, record.repeat)].append(each)
        self.problems = list(dict.fromkeys(problems))

    def of(self, row: ListedRecord, grader: str | None = None) -> list[Given]:
        found = self._by_position.get(row.position, [])
        return [each for each in found if grader in (None, each.item.question.name)]

    @cached_property
    def disagreeing(self) -> Bools:
        """For each record, whether its labels, stages, orders or judges differ."""
        labelled = self._by_position.items()
        differing = [at for at, given in labelled if any(each.differs for each in given)]
        return self._listing.disputed | np.isin(self._listing.table.position, differing)

    @property
    def labelled(self) -> Bools:
        return np.isin(self._listing.table.position, list(self._by_position))

    def mentioning(self, needle: bytes) -> Bools:
        """For each record, whether a label's note or annotator has this text."""
        found = [at for at, given in self._by_position.items() if needle in labels_text(given)]
        return np.isin(self._listing.table.position, found)

    def correction(self, grader: str) -> Correction | None:
        if (drawn := self._draws.get(grader)) is None:
            return None
        return self._listing.keep(
            ("correction", grader), partial(correct, drawn), stamp(drawn.queue)
        )


def queue_of(listing: Listing, grader: str, baseline: Listing | None = None) -> Queue:
    runs = (baseline.run, listing.run) if baseline else (listing.run,)
    store = LabelStore.of(*runs, registry=listing.registry)
    make = partial(Queue, runs[0], listing.run if baseline else None, grader, store)
    key = runs, tuple(map(store.seed, runs)), store.folder
    return listing.keep(("queue", grader, bool(baseline)), make, key)


def draw_of(listing: Listing, queue: Queue) -> Draw:
    """The draw, with the labels as they are now."""
    name = "draw", queue.question.name, queue.is_paired
    return listing.keep(name, partial(draw, queue), stamp(queue))


def stamp(queue: Queue) -> tuple[object, ...]:
    """Changes with anything that figures from labels depend on."""
    return queue, *((label.slot, label.choice, label.time) for label in queue.stored())


def unusable(error: HarnessError) -> str:
    return f"The labels cannot be used until this is fixed.\n{error}"


def _given(drawn: Draw) -> list[Given]:
    """The draw may also reach an answer that was labelled under another id."""
    reached = (pair for step in drawn.steps for pair in step.labels.items())
    others = [Given(item, x) for item, labels in reached for x in labels if x.id != item.record.id]
    return [*drawn.given, *others]
