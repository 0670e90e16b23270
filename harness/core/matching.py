"""The one rule for which samples of two runs are the same."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Bools, Ints, run_starts

UNKNOWN = 0
"""The key of a value that a sample lacks."""
UNMATCHED = -1
_SPREAD = 0x5851F42D4C957F2D
"""Multiplying by this odd number makes the order of combined keys matter."""


class SampleKeys(NamedTuple):
    """Digests of each sample, in the order of the data."""

    id: Ints
    """`UNKNOWN` where the data has no ids."""
    row: Ints
    question: Ints
    """The key of the fields that reach the model. `UNKNOWN` where the sample has none."""
    reference: Ints
    """The key of the fields that the answer is graded against."""

    @property
    def size(self) -> int:
        return len(self.row)

    @property
    def name(self) -> Ints:
        """The id, or the row number where the data has no ids."""
        return np.where(self.id == UNKNOWN, self.row + 1, self.id)

    def where(self, samples: Bools | Ints) -> "SampleKeys":
        return SampleKeys(*(column[samples] for column in self))


class Matching(NamedTuple):
    """Each array gives, for each old sample, the index of a new one or `UNMATCHED`."""

    same: Ints
    edited: Ints
    """It has the same question, but another reference."""


def match(old: SampleKeys, new: SampleKeys) -> Matching:
    """Samples are the same if their content is. Equal ones go by their id, or else their order."""
    old, new = _with_questions(old, new)
    content = [combined([side.question, side.reference]) for side in (old, new)]
    pairs = _Pairs(old.size, new.size)
    pairs.add(content, old.id, new.id)
    pairs.add(content)
    # Where one side lacks some of several equal samples, the row numbers tell which.
    pairs.add(content, old.row, new.row)
    pairs.add(
        content, occurrences(content[0], pairs.old_free), occurrences(content[1], pairs.new_free)
    )
    same = pairs.partners.copy()
    if not (pairs.old_free.any() and pairs.new_free.any()):
        return Matching(same, np.full(old.size, UNMATCHED))
    have_ids = old.id.any() and new.id.any()
    pairs.add([old.question, new.question], *([old.id, new.id] if have_ids else []))
    # A question that each side has only once needs no id.
    # A repeated one gets a different mark on each side, so that it finds no partner.
    old_repeated, new_repeated = (
        _counts(side.question, np.sort(side.question)) > 1 for side in (old, new)
    )
    pairs.add(
        [old.question, new.question], np.where(old_repeated, 1, 0), np.where(new_repeated, 2, 0)
    )
    return Matching(same, np.where(same == UNMATCHED, pairs.partners, UNMATCHED))


def align(runs: Sequence[SampleKeys]) -> list[Ints]:
    """Numbers the samples of several runs from 0, so that the same sample has the same number."""
    known = runs[0]
    numbers = [np.arange(runs[0].size)]
    for keys in runs[1:]:
        # Most members of a set share nothing, so only those with a known question are matched.
        near = np.flatnonzero(_counts(known.question, np.sort(keys.question)))
        own = np.append(near, UNMATCHED)[match(keys, known.where(near)).same]
        is_new = own == UNMATCHED
        own[is_new] = known.size + np.arange(is_new.sum())
        known = concatenated([known, keys.where(is_new)])
        numbers.append(own)
    return numbers


def concatenated(parts: Iterable[SampleKeys]) -> SampleKeys:
    return SampleKeys(*map(np.concatenate, zip(*parts, strict=True)))


def combined(columns: Sequence[Ints]) -> Ints:
    """One key for each sample's values in these columns. It is `UNKNOWN` if they all are."""
    keys = columns[0].astype(np.int64, copy=False)
    for column in columns[1:]:
        keys = keys * _SPREAD + column
    return keys


def _with_questions(old: SampleKeys, new: SampleKeys) -> tuple[SampleKeys, SampleKeys]:
    """A sample whose question is unknown has only its id or its row to go by."""
    comparable = old.question.any() and new.question.any()

    def filled(side: SampleKeys) -> SampleKeys:
        is_known = comparable & (side.question != UNKNOWN)
        if is_known.all():
            return side
        return side._replace(question=np.where(is_known, side.question, side.name))

    return filled(old), filled(new)


class _Pairs:
    """Pairs up samples in rounds. Each round takes those that the earlier ones left."""

    def __init__(self, old_count: int, new_count: int) -> None:
        self.partners = np.full(old_count, UNMATCHED)
        self.old_free = np.ones(old_count, bool)
        self.new_free = np.ones(new_count, bool)

    def add(self, keys: Sequence[Ints], *further: Ints) -> None:
        """`keys` and `further` each hold the old side's column and the new side's.

        Samples that share both pair in order if both sides have equally many of them.
        """
        if not (self.old_free.any() and self.new_free.any()):
            return
        if further:
            keys = [combined(columns) for columns in zip(keys, further, strict=True)]
        old, old_keys = _sorted(keys[0], self.old_free)
        new, new_keys = _sorted(keys[1], self.new_free)
        if not np.array_equal(old_keys, new_keys):
            old = old[_counts(old_keys, old_keys) == _counts(old_keys, new_keys)]
            new = new[_counts(new_keys, new_keys) == _counts(new_keys, old_keys)]
        self.partners[old] = new
        self.old_free[old] = self.new_free[new] = False


def _sorted(keys: Ints, wanted: Bools) -> tuple[Ints, Ints]:
    """The indices of the wanted samples in the order of their keys, and those keys."""
    indices = np.flatnonzero(wanted)
    indices = indices[keys[indices].argsort(kind="stable")]
    return indices, keys[indices]


def _counts(keys: Ints, among: Ints) -> Ints:
    """How often each key occurs among some sorted keys."""
    return among.searchsorted(keys, "right") - among.searchsorted(keys)


def occurrences(keys: Ints, wanted: Bools) -> Ints:
    """For each wanted sample, how many earlier wanted ones have its key."""
    indices, in_order = _sorted(keys, wanted)
    starts = run_starts(in_order)
    ranks = np.zeros(len(keys), dtype=np.int64)
    ranks[indices] = np.arange(len(indices)) - starts.repeat(np.diff(starts, append=len(indices)))
    return ranks
