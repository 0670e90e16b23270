"""A grader against people, and people against each other."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Any, Self

import numpy as np
from msgspec import UNSET

from harness.analysis.figures import Agreement, Annotators, Correlation
from harness.core.arrays import Bools, Floats, Ints
from harness.core.records import MAIN
from harness.datasets.slices import slice_order
from harness.graders.consensus import scale_levels
from harness.graders.grader import Grader
from harness.specs.judge import INVALID
from harness.stats import annotators, correlation
from harness.stats.agreement import Weights, kappa_of
from harness.stats.intervals import Estimate
from harness.stats.repeats import Repeats
from harness.stats.scores import Mean, Scores, mean, subtract
from harness.store.blocks import Entries
from harness.store.table import Table

EPSILON = 0.2
"""How far ahead of the judge experts may be before they are worth their cost."""
MAX_PAIRED_ANNOTATORS = 6
MAX_LABEL_CELLS = 20_000_000
"""Samples times annotators, which the annotators' statistics hold as one table."""


class Levels:
    """A grader's choices as the indices and weights that kappa takes."""

    def __init__(self, grader: Grader) -> None:
        self.scale = scale_levels(grader)
        """Empty unless the choices are a rating scale."""
        self._indices = {choice: n for n, choice in enumerate(self.scale or grader.choices)}
        self.count = len(self._indices)
        self.weights: Weights = "quadratic" if self.scale else None

    def index(self, choice: str | None) -> int:
        """No verdict comes after the choices."""
        return self._indices.get(choice or "", self.count)

    def indices(self, choices: Entries) -> Ints:
        return np.array([self.index(name) for name in choices.names], dtype=int)[choices.code]

    def kappa(
        self, first: Entries, second: Entries, repeats: Repeats, weights: Weights
    ) -> Estimate:
        """Cohen's kappa between two lists of choices for the same records.

        Those of one sample share a weight of 1.
        """
        samples = repeats.sample[first.record]
        record_weights = 1 / np.bincount(samples)[samples]
        units = samples if repeats.cluster is None else repeats.cluster[samples]
        is_independent = repeats.cluster is None and (record_weights == 1).all()
        grouping = (None, None) if is_independent else (units, record_weights)
        found = kappa_of(self.indices(first), self.indices(second), self.count, weights, *grouping)
        return found or Estimate(None, None)


@dataclass(frozen=True)
class AgainstPeople:
    """Each labelled answer's grade, beside people's label. A failed call is in no figure."""

    grader: Grader
    repeats: Repeats
    label: Entries
    """People's choice, with their mean rating or NaN. It has the same records as `choice`."""
    choice: Entries
    votes: Entries
    """Where several people labelled an answer, each one's choice, as JSON."""
    score: Floats
    is_graded: Bools
    """These two are the judge's, for each record."""

    @classmethod
    def of(cls, table: Table) -> Self:
        """Reads a metaeval's records."""
        choice = table.measures(MAIN, "choice")
        label = table.entries("label")
        return cls(
            table.graders.main,
            table.repeats,
            label.where(np.isin(label.record, choice.record)),
            choice,
            table.entries("votes"),
            table.record_scores(),
            table.has_status("graded"),
        )

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.grader)

    @cached_property
    def is_hit(self) -> Bools:
        """For each of `choice`, whether people made the same. No verdict agrees with nothing."""
        return np.equal(self.levels.indices(self.label), self.levels.indices(self.choice))

    @cached_property
    def hits(self) -> Scores:
        return self.repeats.scores(self.is_hit, self.choice.record)

    def kappa(self, weights: Weights) -> Estimate:
        return self.levels.kappa(self.label, self.choice, self.repeats, weights)

    def agreement(self) -> Agreement:
        accuracy = mean(self.hits)
        kappa = self.kappa(None)
        confusion = confusion_of(self.label, self.choice, self.repeats, self.grader.choices)
        commonest = max(sum(row.values()) for row in confusion.values())
        classes = hit_rates(self.label, self.is_hit, self.repeats, self.grader.choices)
        rates = [rate.value for rate in classes.values() if rate.value is not None]
        if accuracy.n:
            reason = "people and the judge gave one and the same label throughout"
        else:
            reason = "no sample was graded"
        weighted = self.kappa("quadratic") if self.levels.scale and accuracy.n else None
        return Agreement(
            n=accuracy.n,
            accuracy=accuracy.value,
            accuracy_interval=accuracy.interval,
            baseline=commonest / accuracy.n if accuracy.n else None,
            kappa=kappa.value,
            kappa_interval=kappa.interval,
            confusion=confusion,
            classes=classes,
            balanced_accuracy=fmean(rates) if rates else None,
            kappa_reason=reason if kappa.value is None else "",
            weighted_kappa=weighted.value if weighted else UNSET,
            weighted_kappa_interval=weighted.interval if weighted else UNSET,
        )

    @property
    def human_score(self) -> Floats:
        """For each of `label`: people's mean rating, or else what their choice is worth."""
        worth = self.grader.scores or {}
        of_choice = np.array([worth.get(name, 0) for name in self.label.names])[self.label.code]
        return np.where(np.isnan(self.label.value), of_choice, self.label.value)

    def correlation(self) -> Correlation | None:
        if not (self.levels.scale and self.grader.scale):
            return None
        rated = self.is_graded[self.label.record]
        records = self.label.record[rated]
        human, judge = (
            self.repeats.scores(values, records, self.grader.scale).scored()
            for values in (self.human_score[rated], self.score[records])
        )
        pearson, spearman, kendall = (
            measure(human.value, judge.value, human.cluster)
            for measure in (correlation.pearson, correlation.spearman, correlation.kendall)
        )
        gap = mean(subtract(judge, human))
        offset = Estimate(gap.value, gap.interval) if gap.n else None
        return Correlation(len(human), pearson, spearman, kendall, offset)

    def annotators(self, epsilon: float = EPSILON) -> Annotators | None:
        records, ballot_of = self._last_voted()
        ballots = {code: json.loads(self.votes.names[code]) for code in set(ballot_of.tolist())}
        names = sorted(set(chain.from_iterable(ballots.values())), key=slice_order)
        if not 0 < len(names) * len(records) <= MAX_LABEL_CELLS:
            return None
        scale = self.levels.scale
        worth: Mapping[Any, Any] = scale or {choice: choice for choice in self.grader.choices}
        rows = {code: [worth.get(votes.get(n)) for n in names] for code, votes in ballots.items()}
        items = [rows[code] for code in ballot_of.tolist()]
        clusters = self.repeats.cluster
        clusters = None if clusters is None else clusters[self.repeats.sample[records]]
        pairs = []
        if len(names) <= MAX_PAIRED_ANNOTATORS:
            levels = list(worth.values())
            pairs = annotators.pairwise_kappas(items, levels, self.levels.weights, clusters, names)
        verdicts = scores = self._verdicts(records, worth)
        if scale:  # A score that is weighted by logprobs is finer than the choice.
            given = zip(verdicts, self.score[records].tolist(), strict=True)
            scores = [None if verdict is None else score for verdict, score in given]
        return Annotators(
            len(items),
            names,
            annotators.alpha(items, "ordinal" if scale else "nominal"),
            pairs,
            annotators.ceiling(items, verdicts, clusters=clusters),
            annotators.alternative_annotator_test(
                items, scores, epsilon, numeric=bool(scale), clusters=clusters
            ),
        )

    def _last_voted(self) -> tuple[Ints, Ints]:
        """A person labels once, so the judge is compared with people on one of its repeats."""
        last = np.full(len(self.repeats), -1)
        np.maximum.at(last, self.repeats.sample[self.choice.record], self.choice.record)
        votes = self.votes.where(np.isin(self.votes.record, last))
        order = votes.record.argsort()
        return votes.record[order], votes.code[order]

    def _verdicts(self, records: Ints, worth: Mapping[Any, Any]) -> Sequence[Any]:
        code = np.zeros(len(self.score), dtype=int)
        code[self.choice.record] = self.choice.code
        given = zip(code[records].tolist(), self.is_graded[records].tolist(), strict=True)
        return [worth.get(self.choice.names[each]) if graded else None for each, graded in given]


def hit_rates(
    among: Entries, is_hit: Bools, repeats: Repeats, classes: Sequence[str]
) -> dict[str, Mean]:
    """The share of hits in each class: its recall among labels, and its precision among choices."""
    all_clusters = repeats.scores(is_hit, among.record).scored().cluster
    rates = {}
    for name in classes:
        own = among.code == (among.names.index(name) if name in among.names else -1)
        rates[name] = mean(repeats.scores(is_hit[own], among.record[own]), all_clusters)
    return rates


def confusion_of(
    label: Entries, choice: Entries, repeats: Repeats, classes: Sequence[str]
) -> dict[str, dict[str, float]]:
    """The confusion matrix of labels and choices that are for the same records.

    A sample whose repeats differ is split.
    """
    samples = repeats.sample[choice.record]
    width = len(choice.names)
    totals = np.bincount(label.code * width + choice.code, 1 / np.bincount(samples)[samples])
    counts = {
        (label.names[cell // width], choice.names[cell % width]): float(totals[cell])
        for cell in np.flatnonzero(totals).tolist()
    }
    columns = dict.fromkeys([*classes, *sorted((c for _, c in counts), key=INVALID.__eq__)])
    return {a: {b: _whole_if_near(counts.get((a, b), 0)) for b in columns} for a in classes}


def _whole_if_near(count: float) -> float:
    return round(count) if abs(count - round(count)) < 1e-6 else count
