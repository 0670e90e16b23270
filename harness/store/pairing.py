"""Pairs an eval's samples with a baseline's. The check before a run and `compare` both use this."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Bools, Ints
from harness.core.matching import UNMATCHED, match
from harness.core.records import MAIN
from harness.datasets.slices import slice_order
from harness.errors import user_error
from harness.graders.graders import Graders
from harness.specs.run import RunSpec
from harness.stats.scores import Scores, subtract
from harness.store.keys import FieldKeys, sample_keys
from harness.store.run import StoredRun


class Candidate(NamedTuple):
    """An eval that is stored, or only planned."""

    name: str
    spec: RunSpec
    graders: Graders
    keys: FieldKeys

    @classmethod
    def of(cls, run: StoredRun) -> "Candidate":
        return cls(str(run.path), run.spec, run.graders, run.table.keys)


def pair_samples(baseline: StoredRun, candidate: Candidate) -> Ints:
    """For each of the baseline's samples, the candidate's or `UNMATCHED`. An edited one raises."""
    old, new = sample_keys(baseline.table.keys, candidate.keys)
    partners = match(old, new).same
    only_old = np.flatnonzero(partners == UNMATCHED)
    only_new = np.ones(new.size, dtype=bool)
    only_new[partners[partners != UNMATCHED]] = False
    if len(edited := only_old[np.isin(old.name[only_old], new.name[only_new])]):
        cause = f"{baseline.path} and {candidate.name} ran on other data"
        cause += f": sample {baseline.table.sample_ids(edited[:1])[0]!r} differs"
        fix = "run both on the same samples"
        if baseline.table.numbers("scrubbed").any():
            fix += ", and with the same secrets set, since the baseline has [key] in their place"
        raise user_error(cause, fix)
    return partners


def check_comparable(baseline: StoredRun, candidate: Candidate, grader: str | None) -> None:
    """Raises unless both have this grader, or without one the same graders, on the same scales."""
    both = f"{baseline.path} and {candidate.name}"
    if grader is None and baseline.graders.keys() != candidate.graders.keys():
        fix = "name one with --grader, or grade both alike: `harness regrade`"
        raise user_error(f"{both} do not have the same graders", fix)
    are_alike = bool(baseline.answers.compared) == bool(candidate.spec.eval.answers.compared)
    for name in [grader] if grader else [MAIN, *baseline.graders.named_with_scores]:
        old, new = (
            graders.with_main[own_name(graders, name)].scale
            for graders in (baseline.graders, candidate.graders)
        )
        if old is None or old != new or not are_alike:
            fix = "grade both with one judge that has scores: `harness regrade`"
            raise user_error(f"{both} do not have scores on the same scale", fix)


def own_name(graders: Graders, grader: str) -> str:
    """An eval's lone grader stands for whichever grader it is compared with."""
    return MAIN if grader == MAIN else graders.pick(grader)


class Pairing:
    def __init__(self, baseline: StoredRun, candidate: StoredRun) -> None:
        self.baseline, self.candidate = baseline, candidate
        self.partners = pair_samples(baseline, Candidate.of(candidate))
        paired = int((self.partners != UNMATCHED).sum())
        self.size = len(self.partners) + len(candidate.table.repeats) - paired
        """The samples that either run has a record of."""

    def graders(self, grader: str) -> Iterator[tuple[StoredRun, str]]:
        """The baseline and then the candidate, each with its own name for the grader."""
        return ((run, own_name(run.graders, grader)) for run in (self.baseline, self.candidate))

    def difference(self, grader: str) -> Scores:
        """The candidate minus the baseline. Its first rows are the baseline's samples."""
        old, new = (run.table.scores(name) for run, name in self.graders(grader))
        return subtract(new, old, self.partners)

    def slices(self, by: str) -> dict[str, Ints]:
        """The baseline's samples in each. A failed repeat may lack a field that an app adds."""
        table = self.baseline.table
        repeats, field = table.repeats, table.field(by)
        counts: Bools = ~table.has_status("failed")
        counts |= (repeats.total(counts) == 0)[repeats.sample]
        field, expected = field.where(counts[field.record]), repeats.total(counts)
        slices = {}
        for name in sorted(field.counts(), key=slice_order):
            found = np.bincount(repeats.sample[field.named(name).record], minlength=len(repeats))
            if len(mixed := np.flatnonzero((found > 0) & (found < expected))):
                sample = table.sample_ids(mixed[:1])[0]
                cause = f"`{by}` differs between the repeats of the sample {sample!r}"
                raise user_error(cause, "compare by a field of the question")
            slices[name] = np.flatnonzero(found)
        return slices
