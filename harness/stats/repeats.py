"""The one place where a sample's repeats are averaged, so that they add nothing to n."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from harness.core.arrays import Array, Floats, Ints, run_starts
from harness.stats.intervals import UNIT, Scale
from harness.stats.scores import Scores


@dataclass(frozen=True, eq=False)
class Repeats:
    """Says which sample each record is a repeat of. A sample's records follow one another."""

    sample: Ints
    """For each record. Samples are numbered from 0."""
    first: Ints
    """Each sample's first record."""
    cluster: Array | None
    """Each sample's."""

    @classmethod
    def of(cls, samples: ArrayLike, clusters: ArrayLike | None = None) -> Self:
        """Builds it from any values that tell each record's sample and cluster."""
        labels = np.asarray(samples)
        first = run_starts(labels).astype(np.int32)
        sample = first
        if len(first) < len(labels):
            counts = np.diff(first, append=len(labels))
            sample = np.arange(len(first), dtype=np.int32).repeat(counts)
        return cls(sample, first, None if clusters is None else np.asarray(clusters)[first])

    def __len__(self) -> int:
        """The number of samples."""
        return len(self.first)

    @cached_property
    def counts(self) -> Ints:
        """Each sample's number of records."""
        return np.diff(self.first, append=len(self.sample))

    def total(self, values: ArrayLike, records: Ints | None = None) -> Floats:
        """Each sample's sum. There is a value for each record, or for each of `records`."""
        samples = self.sample if records is None else self.sample[records]
        return np.bincount(samples, np.asarray(values, dtype=float), len(self)).astype(float)

    def average(self, values: ArrayLike, records: Ints | None = None) -> Floats:
        """Each sample's mean over the values that are not NaN, or else NaN."""
        numbers = np.asarray(values, dtype=float)
        if records is None and len(self) == len(numbers):
            return numbers
        is_known = ~np.isnan(numbers)
        totals = self.total(np.where(is_known, numbers, 0), records)
        counts = self.total(is_known, records)
        return totals / np.where(counts > 0, counts, np.nan)

    def scores(self, values: ArrayLike, records: Ints | None = None, scale: Scale = UNIT) -> Scores:
        return Scores.of(self.average(values, records), scale, self.cluster)

    def averaged(self, records: Scores) -> Scores:
        """Turns a row for each record into a row for each sample."""
        scores = self.scores(records.value, scale=records.scale)
        if records.low is not records.high:
            scores = replace(scores, low=self.average(records.low), high=self.average(records.high))
        return replace(scores, penalty=records.penalty, higher_is_better=records.higher_is_better)
