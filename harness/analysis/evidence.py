"""People's labels beside the judge's scores, in the form that each correction takes."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from math import ceil, nan

import numpy as np

from harness.analysis.agreement import AgainstPeople
from harness.core.arrays import Array, Floats
from harness.core.identity import canonical
from harness.graders.consensus import consensus, scale_levels
from harness.labelling.draw import Draw
from harness.labelling.label import Label
from harness.labelling.question import Item
from harness.stats.correction import (
    MIN_LABELS,
    Corrected,
    between,
    labels_needed,
    padded_ppi,
    weighted_ppi,
)
from harness.stats.intervals import UNIT, Scale, clip, mean_of
from harness.stats.repeats import Repeats
from harness.stats.scores import Mean, Scores, mean
from harness.store.blocks import Entries


def human_score(item: Item, labels: Sequence[Label]) -> float:
    """The annotators' mean, or NaN where there is none."""
    worth = item.question.grader.scores or defaultdict(float)
    return mean_of([worth[str(label.choice)] for label in labels]) if labels else nan


class Evidence(ABC):
    """`human` is NaN where people skipped. Each estimate allows for any score there."""

    _verdicts: Floats
    """The judge's score for each piece of evidence."""

    def __init__(self, draw: Draw) -> None:
        question = draw.queue.question
        table = draw.queue.question.run.table
        self._queue = draw.queue
        self._grader = question.grader
        self._scores = table.scores(question.name)
        drawn = (pair for step in draw.steps for pair in step.labels.items())
        self._drawn = {item: given for item, given in drawn if self._is_scored(item)}
        self.used = [label for given in self._drawn.values() for label in given]
        # The labelled repeats of a sample, or of one of its criteria, are one piece of evidence.
        self._items = sorted(self._drawn, key=lambda item: (item.record.row, self._part(item)))
        numbers: dict[tuple[int, str], int] = {}
        pieces = [
            numbers.setdefault((i.record.row, self._part(i)), len(numbers)) for i in self._items
        ]
        samples = table.keys.row.searchsorted([item.record.row for item in self._items])
        clusters = self._clusters()
        self._pieces = Repeats.of(pieces, None if clusters is None else clusters[samples])
        self._samples = samples[self._pieces.first]
        """The sample of each piece."""
        self._human = self._pieces.average([human_score(i, self._drawn[i]) for i in self._items])
        self._is_example = self._pieces.total([i.is_worked_example for i in self._items]) > 0
        self._gather()
        self.people = self._against_people()
        self.skipped = int(np.isnan(self._human).sum())
        self.samples = len(self._human) - self.skipped

    def estimate(self) -> Corrected | None:
        if self.samples < MIN_LABELS:
            return None
        # A verdict on a worked example may hide any error, so it is put at the other end.
        lowest, highest = (
            self._estimate(self._filled(end), np.where(self._is_example, other, self._verdicts))
            for end, other in (self._ends, self._ends[::-1])
        )
        return between(lowest, highest) if lowest and highest else None

    def labels_alone(self) -> Mean:
        lowest, highest = (self._mean(self._filled(end)) for end in self._ends)
        interval = None
        if lowest.interval and highest.interval:
            interval = lowest.interval[0], highest.interval[1]
        return Mean(((lowest.value or 0) + (highest.value or 0)) / 2, interval, self.samples)

    @abstractmethod
    def judge_on_drawn(self) -> Mean: ...

    @abstractmethod
    def needed(self, width: float) -> int | None:
        """Labels in all for an interval this wide, or None if the run is too small."""

    @abstractmethod
    def _part(self, item: Item) -> str:
        """What part of its sample an item is about."""

    @abstractmethod
    def _clusters(self) -> Array | None:
        """For each sample, what its labels are grouped by."""

    @abstractmethod
    def _gather(self) -> None: ...

    @abstractmethod
    def _estimate(self, human: Floats, judged: Floats) -> Corrected | None: ...

    @abstractmethod
    def _mean(self, values: Floats) -> Mean: ...

    @property
    def _ends(self) -> Scale:
        return self._scores.scale

    def _is_scored(self, item: Item) -> bool:
        return item.question.is_graded(item.record)

    def _filled(self, scores: float | Floats) -> Floats:
        return np.where(np.isnan(self._human), scores, self._human)

    def _against_people(self) -> AgainstPeople:
        grades = [item.grade for item in self._items]
        levels = scale_levels(self._grader)
        ballots = {}
        for number, item in enumerate(self._items):
            # They are in the order of their times, and the earliest wins an even vote.
            if (given := self._drawn[item]) and item.grade.choice is not None:
                ballots[number] = {label.annotator: str(label.choice) for label in given}
        agreed = [consensus(list(votes.values()), levels) for votes in ballots.values()]
        ratings = [each.get("_consensus", {}).get("score", nan) for each in agreed]
        several = {n: canonical(votes).decode() for n, votes in ballots.items() if len(votes) > 1}
        return AgainstPeople(
            self._grader,
            self._pieces,
            label=Entries.of(list(ballots), [each["choice"] for each in agreed], ratings),
            choice=Entries.of(list(ballots), [str(grades[number].choice) for number in ballots]),
            votes=Entries.of(list(several), list(several.values())),
            score=np.array([grade.score for grade in grades], dtype=float),
            is_graded=np.array([grade.status == "graded" for grade in grades], dtype=bool),
        )


class OnAnswers(Evidence):
    """A sample is one piece of evidence, however many repeats and annotators it has."""

    def _part(self, item: Item) -> str:
        return ""

    def _clusters(self) -> Array | None:
        return self._scores.cluster

    def _gather(self) -> None:
        is_unlabelled = np.ones(len(self._scores), dtype=bool)
        is_unlabelled[self._samples] = False
        self._judged = self._scores.where(self._samples)
        self._verdicts = self._judged.value
        self._rest = self._scores.where(is_unlabelled).scored()
        self._in_order = None
        if self._judged.cluster is not None and self._rest.cluster is not None:
            self._in_order = np.append(self._judged.cluster, self._rest.cluster)

    def judge_on_drawn(self) -> Mean:
        return mean(self._judged)

    def needed(self, width: float) -> int | None:
        judged, rest = self._judged.value, self._rest.value
        return labels_needed(width, self._filled(judged), judged, rest, self._ends, self._in_order)

    def _estimate(self, human: Floats, judged: Floats) -> Corrected | None:
        return padded_ppi(human, judged, self._rest.value, self._ends, self._in_order)

    def _mean(self, values: Floats) -> Mean:
        return mean(Scores.of(values, self._ends, self._judged.cluster))


class OnCriteria(Evidence):
    """Works on merit, from 0 to 1: a criterion met, or one with negative points avoided.

    With `penalty` the mean of the negative points over those on offer, a run's score on 0-1 is
    (1 + penalty) times its mean merit, weighted by points, less the penalty.
    """

    @property
    def _ends(self) -> Scale:
        return UNIT

    def _is_scored(self, item: Item) -> bool:
        return bool(item.criterion) and super()._is_scored(item)

    def _part(self, item: Item) -> str:
        return item.criterion

    def _clusters(self) -> Array:
        clusters = self._scores.cluster
        return np.arange(len(self._scores)) if clusters is None else clusters

    def _gather(self) -> None:
        has_score = ~np.isnan(self._scores.value)
        self._penalty = self._queue.answers.penalty / has_score.sum()
        normalised = self._scores.on(UNIT).value[has_score]
        self._merits = (normalised + self._penalty) / (1 + self._penalty)
        weights = np.array([item.weight for item in self._items])[self._pieces.first]
        human = Scores.of(self._human, self._scores.scale).on(UNIT).value
        self._human = np.where(weights > 0, human, 1 - human)
        self._weights = abs(weights)
        # Where people labelled only some of a criterion's repeats, the judge counts on those.
        is_labelled = np.array([bool(self._drawn[item]) for item in self._items])
        counts = is_labelled | np.isnan(self._human)[self._pieces.sample]
        merits = np.where(counts, [*map(self._merit, self._items)], nan)
        self._verdicts = self._pieces.average(merits)
        self._units = self._clusters()[self._samples]
        self._in_order = np.append(self._units, self._clusters()[has_score])

    def _merit(self, item: Item) -> float:
        """The judge's, which is the lowest that its verdict allows."""
        low, high = map(self._grader.normalised, self._grader.bounds(item.grade))
        return low if item.weight > 0 else 1 - high

    def judge_on_drawn(self) -> Mean:
        return self._mean(self._verdicts)

    def needed(self, width: float) -> int | None:
        """The labels' part of the variance falls as they grow, and the samples' part does not."""
        if not (found := self._estimate(self._filled(self._verdicts), self._verdicts)):
            return None
        now = found.interval[1] - found.interval[0]
        whole = mean(self._scores).interval
        least = min((found.weight or 0) * (whole[1] - whole[0]), now) if whole else 0
        if width <= least:
            return None
        have = len(self._human)
        count = max(ceil(have * (now**2 - least**2) / (width**2 - least**2)), have)
        return count if count <= len(self._queue) else None

    def _estimate(self, human: Floats, judged: Floats) -> Corrected | None:
        if len(np.unique(self._units)) < 2:
            return None
        given = human, judged, self._weights, self._merits, self._in_order
        return self._on_scale(weighted_ppi(*given))

    def _mean(self, values: Floats) -> Mean:
        nothing = [0.5] * len(values)  # A judge that never varies gets no weight.
        clusters = np.append(self._units, self._units[0])
        found = self._on_scale(weighted_ppi(values, nothing, self._weights, [0.5], clusters))
        return Mean(found.value, found.interval, len(values))

    def _on_scale(self, merit: Corrected) -> Corrected:
        low, high = scale = self._scores.scale
        value, *interval = (
            clip(low + ((1 + self._penalty) * each - self._penalty) * (high - low), scale)
            for each in (merit.value, *merit.interval)
        )
        return Corrected(value, (interval[0], interval[1]), merit.weight)
