"""Pairs an eval's samples with a baseline's. The check before a run and `compare` both use this."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Bools, Ints
from harness.core.matching import UNKNOWN, UNMATCHED, match
from harness.core.records import MAIN
from harness.datasets.slices import slice_order
from harness.errors import HarnessError, Problem, user_error
from harness.graders.graders import Graders
from harness.specs.run import RunSpec
from harness.stats.scores import Scores, mean_across, subtract
from harness.store.baseline import BaselineRuns
from harness.store.data_keys import data_keys
from harness.store.keys import FieldKeys
from harness.store.run import StoredRun
from harness.store.shared_graders import SharedGraders, own_name
from harness.store.table import RecordTable


class TooFewPairs(HarnessError):
    """Two runs share under half of their samples."""


class Candidate(NamedTuple):
    """An eval that is stored, or only planned."""

    name: str
    spec: RunSpec
    graders: Graders
    keys: FieldKeys
    data: FieldKeys | None
    """The keys of all its data, of which it may take a part. None if that is unknown."""
    may_lack_rows: bool
    """Its answers are stored, and an app that crashed leaves its row out; or it has bad rows."""

    @classmethod
    def of(cls, run: StoredRun) -> "Candidate":
        keys = run.table.keys
        has_stored_answers = bool(run.table.with_stored_answers().any())
        return cls(
            name=str(run.path),
            spec=run.spec,
            graders=run.graders,
            keys=keys,
            data=data_keys(run, keys),
            may_lack_rows=has_stored_answers or not run.spec.models or run.spec.allow_bad_rows,
        )


class Partners(NamedTuple):
    same: Ints
    """For each of the baseline's samples, the candidate's or `UNMATCHED`."""
    is_removed: Bools
    """For each, whether the candidate's data is known to lack it. It may have been edited."""
    added: int


def pair_samples(baseline: BaselineRuns, candidate: Candidate) -> Partners:
    further = [candidate.data] if candidate.data and candidate.data is not candidate.keys else []
    old, new, *data = baseline.keys_beside(candidate.keys, *further)
    same, edited = match(old, new)
    is_absent = same == UNMATCHED
    added = new.size - int((~is_absent).sum())
    if data:
        new = data[0]
        in_data, edited = match(old, new)
        is_absent &= in_data == UNMATCHED
        if not candidate.spec.selection.narrows:
            added = new.size - int((~is_absent).sum())
    if candidate.data is None or candidate.may_lack_rows:  # Then only an edit is sure.
        is_absent &= (edited != UNMATCHED) | ((old.id != UNKNOWN) & np.isin(old.id, new.id))
    return Partners(same, is_absent, max(added - baseline.first.table.unrun.samples, 0))


def check_overlap(baseline: BaselineRuns, candidate: Candidate, partners: Partners) -> None:
    """The few samples that recur in two days of logs say little about either day."""
    smaller = min(len(partners.same), len(candidate.keys.row))
    count = int((partners.same != UNMATCHED).sum())
    if count < smaller / 2:
        cause = f"{baseline.name} and {candidate.name} ran on other data"
        cause += f": {count:,} of {smaller:,} samples are in both"
        if edited := int(partners.is_removed.sum()):
            cause += f", and {edited:,} were removed, or edited in what a grader reads"
        fix = (
            "run both on the same samples, `harness regrade` the baseline if references or checks "
            "were edited, or compare them as two separate draws: "
            "`harness compare` and `harness run` take --unpaired; `explain` takes one such run"
        )
        if baseline.first.table.numbers("scrubbed").any():
            fix += ". If the samples are the same, set the secrets that the baseline shows as [key]"
        raise TooFewPairs(Problem(cause, fix))


class Pairing:
    def __init__(
        self,
        baseline: BaselineRuns,
        candidate: StoredRun,
        grader: str | None = None,
        paired: bool = True,
    ) -> None:
        """Raises unless the two can be compared, in this grader or in some."""
        baseline = baseline if paired else baseline.unpaired()
        self.baseline = baseline
        self.candidate = candidate
        self.paired = paired
        about = Candidate.of(candidate)
        self.shared = SharedGraders(baseline.first, about.spec, about.graders, about.name, grader)
        self.partners = pair_samples(baseline, about)
        self._knows_its_data = about.data is not None
        if paired:
            check_overlap(baseline, about, self.partners)
        elif candidate.table.stopped_early or baseline.first.table.stopped_early:
            cause = "a run that stopped early has a biased score, which --unpaired would go by"
            raise user_error(cause, "finish it with `harness resume`")

    def graders(self, grader: str) -> Iterator[tuple[StoredRun, str]]:
        """The baseline's runs and then the candidate, each with its own name for the grader."""
        runs = (*self.baseline.runs, self.candidate)
        return ((run, own_name(run.graders, grader)) for run in runs)

    def before(self, grader: str) -> Scores:
        return self.baseline.scores(lambda run: self.shared.by_record(run, grader))

    def after(self, grader: str) -> Scores:
        return self.candidate.table.by_sample(self.shared.by_record(self.candidate, grader))

    def difference(self, grader: str) -> Scores:
        """The candidate minus the baseline. Its first rows are the baseline's samples."""
        old = self.before(grader)
        new = self.after(grader)
        if not self.paired:
            return subtract(new, old, paired=False)
        has_skips = grader == MAIN and self._newly_skipped
        if has_skips:
            new = self._ungraded_where_newly_skipped(new)
        difference = subtract(new, old.skipping(self.partners.is_removed), self.partners.same)
        if has_skips:
            difference = self._by_remaining_graders(difference)
        # Any further unrun sample is then one that was added.
        return difference.where(np.arange(len(old))) if self._knows_its_data else difference

    def _ungraded_where_newly_skipped(self, overall: Scores) -> Scores:
        """A mean that has lost one of its graders cannot be compared with the baseline's."""
        graders = []
        for name, rows in self._newly_skipped.items():
            own = self.after(name)
            graders.append(own.ungraded_where(rows, *own.possible))
        bounds = mean_across(graders).on(overall.scale)
        is_ungraded = np.any(list(self._newly_skipped.values()), axis=0)
        return overall.ungraded_where(is_ungraded, bounds.low, bounds.high)

    def _by_remaining_graders(self, difference: Scores) -> Scores:
        """Fills in the samples that have lost a grader, which may well be those that got worse."""
        rows = self.partly_skipped(MAIN)
        of_graders = (self.difference(name).upright() for name in self.shared.names)
        changes = np.array([each.value[rows] / each.scale[1] for each in of_graders])
        counts = (~np.isnan(changes)).sum(axis=0)
        value = difference.value.copy()
        value[rows] = difference.scale[1] * np.nansum(changes, axis=0) / np.maximum(counts, 1)
        low, high = np.fmin(difference.low, value), np.fmax(difference.high, value)
        return replace(difference, value=value, low=low, high=high)

    @cached_property
    def _newly_skipped(self) -> dict[str, Bools]:
        """For each of several graders, the candidate's samples that only the baseline graded."""
        names, table = self.shared.names, self.candidate.table
        if len(names) == 1 or not any(table.has_status("skipped", name).any() for name in names):
            return {}
        in_baseline = np.flatnonzero(self.partners.same != UNMATCHED)
        found = {}
        for name in names:
            own = self.after(name)
            was_graded = np.zeros(len(own), bool)
            before = self.before(name).value[in_baseline]
            was_graded[self.partners.same[in_baseline]] = ~np.isnan(before)
            found[name] = was_graded & np.isnan(own.low)
        return found

    def partly_skipped(self, grader: str) -> Ints:
        """The baseline's samples whose overall score rests on fewer graders in the candidate."""
        if grader != MAIN or not (self.paired and self._newly_skipped):
            return np.array([], int)
        has_lost_one = np.any(list(self._newly_skipped.values()), axis=0)
        has_lost_one &= ~np.isnan(self.after(MAIN).value)
        paired = np.flatnonzero(self.partners.same != UNMATCHED)
        had_a_score = ~np.isnan(self.before(MAIN).value[paired])
        found: Ints = paired[had_a_score & has_lost_one[self.partners.same[paired]]]
        return found

    def failed_records(self, grader: str) -> int:
        """Counts the failed records of the samples that are compared.

        A sample may have a score though a repeat failed.
        """
        in_new = np.zeros(len(self.candidate.table.repeats), bool)
        in_new[self.partners.same[self.partners.same != UNMATCHED]] = True
        counted = [*(~self.partners.is_removed[each] for each in self.baseline.numbers), in_new]
        total = 0
        for (run, name), samples in zip(self.graders(grader), counted, strict=True):
            failed = run.table.repeats.total(run.table.has_status("failed", name))
            total += int(failed[samples].sum() if self.paired else failed.sum())
        return total

    def slices(self, by: str) -> dict[str, Ints]:
        """The rows of a difference that are in each."""
        tables = [run.table for run in self.baseline.runs]
        parts = list(zip(tables, self.baseline.numbers, strict=True))
        if not self.paired:
            start = len(self.partners.same) + self.baseline.first.table.unrun.samples
            parts.append(
                (self.candidate.table, start + np.arange(len(self.candidate.table.repeats)))
            )
        slices: dict[str, Ints] = {}
        for table, rows in parts:
            for name, samples in _samples_by(table, by):
                slices[name] = np.union1d(slices.get(name, rows[:0]), rows[samples])
        return {name: slices[name] for name in sorted(slices, key=slice_order)}


def _samples_by(table: RecordTable, by: str) -> Iterator[tuple[str, Ints]]:
    """A failed repeat may lack a field that an app adds."""
    repeats = table.repeats
    field = table.field(by)
    counts: Bools = ~table.has_status("failed")
    counts |= (repeats.total(counts) == 0)[repeats.sample]
    field = field.where(counts[field.record])
    expected = repeats.total(counts)
    for name in field.counts():
        found = np.bincount(repeats.sample[field.named(name).record], minlength=len(repeats))
        if len(mixed := np.flatnonzero((found > 0) & (found < expected))):
            [sample] = table.sample_ids(mixed[:1])
            cause = f"`{by}` differs between the repeats of the sample {sample!r}"
            raise user_error(cause, "compare by a field of the question")
        yield name, np.flatnonzero(found)
