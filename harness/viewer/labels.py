"""The labels on a run's answers, and what follows from them."""

from collections import defaultdict
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from harness.analysis.correct import Correction, correct
from harness.analysis.queue import Queue
from harness.core.arrays import Bools
from harness.errors import HarnessError
from harness.store.labels import Label, LabelSet
from harness.store.questions import Item
from harness.viewer.listing import Listing, Row


class Given(NamedTuple):
    item: Item
    label: Label
    source: str
    """The name of the folder that holds the label, if that is another run's."""

    @property
    def differs(self) -> bool:
        return self.label.choice != self.item.grade.choice


class RunLabels:
    """Labels that cannot be used are left out, and `problems` says why."""

    def __init__(self, listing: Listing) -> None:
        self._listing, self._run = listing, listing.run
        self._by_position: dict[int, list[Given]] = defaultdict(list)
        self._queues: dict[str, Queue] = {}
        problems = []
        for name in self._run.graders:
            try:
                queue = queue_of(listing, name)
                found = listing.keep(("labels", name), partial(_given, queue), stamp(queue))
            except HarnessError as error:
                problems.append(unusable(error))
                continue
            for each in found:
                record = each.item.record
                self._queues[name] = queue
                self._by_position[self._run.spec.position(record.row, record.repeat)].append(each)
        self.problems = list(dict.fromkeys(problems))

    def of(self, row: Row, grader: str | None = None) -> list[Given]:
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

    def correction(self, grader: str) -> Correction | None:
        if grader not in self._queues:
            return None
        queue = self._queues[grader]

        def make() -> Correction:
            return correct(LabelSet(self._run, grader=grader), queue=queue)

        return self._listing.keep(("correction", grader), make, stamp(queue))


def queue_of(listing: Listing, grader: str, baseline: Listing | None = None) -> Queue:
    """With the labels as they are now."""
    first, second = (baseline.run, listing.run) if baseline else (listing.run, None)
    make = partial(Queue, first, second, grader)
    queue = listing.keep(("queue", grader, bool(baseline)), make, (first, second))
    queue.refresh()
    return queue


def stamp(queue: Queue) -> tuple[object, ...]:
    """Changes with anything that figures from labels depend on."""
    return queue, *(stored.label for stored in queue.pool)


def unusable(error: HarnessError) -> str:
    return f"The labels cannot be used until this is fixed.\n{error}"


def _given(queue: Queue) -> list[Given]:
    run = queue.question.run
    found = [Given(item, label, "") for item, label in queue.history()]
    for reached in queue.drawn():
        for item, labels in reached.labels.items():
            homes = ((stored.label, stored.item.question.run) for stored in labels)
            found += [
                Given(item, label, home.path.name) for label, home in homes if home is not run
            ]
    return found
