"""Two runs side by side: the comparison, and the samples whose score changed."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.analysis.compare import compare
from harness.analysis.comparison import Comparison
from harness.analysis.comparison_gates import gated
from harness.analysis.correct_difference import LabelUse
from harness.analysis.gate_rule import GateRule
from harness.core.matching import UNMATCHED
from harness.core.records import MAIN, Record
from harness.errors import HarnessError
from harness.reports.run import Run
from harness.store.baseline import BaselineRuns
from harness.store.pairing import Pairing, TooFewPairs
from harness.viewer.labels import queue_of, stamp, unusable
from harness.viewer.listing import Listing


class Change(NamedTuple):
    """How far a sample's score moved, and which sample it is in each run."""

    size: float
    baseline: int
    candidate: int


def comparison(
    baseline: Run, candidate: Run, grader: str | None, by: str | None, labels: LabelUse | None
) -> Comparison:
    """The comparison of two runs, with the candidate's own gate.

    It is unpaired only if the runs share too few samples.
    """
    try:
        result = compare(baseline, candidate, grader, by, labels)
    except TooFewPairs:
        result = compare(baseline, candidate, grader, by, None, paired=False)
        note = "The runs share too few samples to be paired, so they count as two separate draws."
        result = replace(result, notes=[note, *result.notes])
    try:
        return gated(result, candidate, GateRule())
    except HarnessError as error:  # The gate may name a grader that the baseline lacks.
        return replace(result, notes=[*result.notes, f"The gate does not apply: {error}"])


def changed_repeat(before: Sequence[Record], after: Sequence[Record], grader: str | None) -> int:
    """The first of a sample's repeats whose score differs between two runs."""
    name = grader or MAIN
    scores = {record.repeat: record.grade_by(name).score for record in before}
    usual = before[0].grade_by(name).score if before else None
    changed = (r.repeat for r in after if r.grade_by(name).score != scores.get(r.repeat, usual))
    return next(changed, 0)


def of_repeat(records: Sequence[Record], repeat: int) -> Record | None:
    """The first stands in where a run has fewer repeats."""
    return next((each for each in records if each.repeat == repeat), next(iter(records), None))


class Compared:
    def __init__(
        self, baseline: Listing, candidate: Listing, grader: str | None, by: str | None
    ) -> None:
        self._listings = (baseline, candidate)
        self._grader = grader
        self._arguments = baseline.run, candidate.run, grader, by

    @cached_property
    def changes(self) -> list[Change]:
        """The largest drop comes first."""
        if not self._judged().paired:
            return []
        return self._listings[1].keep("changes", self._changes, self._arguments)

    def partner(self, sample: int) -> int | None:
        """The candidate's sample that is the same as this one of the baseline."""
        partner = int(self._pairing().partners.same[sample])
        return None if partner == UNMATCHED else partner

    def result(self) -> Comparison:
        """Corrected by people's labels, if there are any."""
        judged = self._judged()
        if not judged.paired:
            return judged
        try:
            queues = [queue_of(side, name) for side in self._listings for name in side.run.graders]
            if not any(queue.index() for queue in queues):
                return judged
            make = partial(comparison, *self._arguments, LabelUse(self._listings[1].registry))
            return self._listings[1].keep("corrected", make, (self._arguments, *map(stamp, queues)))
        except HarnessError as error:
            return replace(judged, notes=[unusable(error), *judged.notes])

    def _judged(self) -> Comparison:
        def make() -> Comparison:
            return comparison(*self._arguments, labels=None)

        return self._listings[1].keep("comparison", make, self._arguments)

    def _pairing(self) -> Pairing:
        old, new, grader, _ = self._arguments
        return self._listings[1].keep(
            "pairing", lambda: Pairing(BaselineRuns([old]), new, grader), key=(old, new, grader)
        )

    def _changes(self) -> list[Change]:
        pairing = self._pairing()
        sizes = np.nan_to_num(pairing.difference(self._grader or MAIN).upright().value)
        changed = np.flatnonzero(sizes)
        columns = sizes[changed], changed, pairing.partners.same[changed]
        return sorted(map(Change, *(column.tolist() for column in columns)))
