"""A baseline: one run, or several that are pooled as repeats of one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from os import PathLike
from typing import Self

import numpy as np

from harness.core.arrays import Ints
from harness.core.matching import SampleKeys, align, concatenated
from harness.errors import user_error
from harness.specs.changes import changes
from harness.stats.repeats import Repeats
from harness.stats.scores import Scores
from harness.store.grader_code import changed_grader_files
from harness.store.keys import FieldKeys, sample_keys
from harness.store.run import RunLike, StoredRun


class BaselineRuns:
    """One run, or several pooled as repeats.

    Its samples are the first run's, and then those that only the later ones have.
    """

    def __init__(self, runs: Sequence[StoredRun], are_repeats: bool = True) -> None:
        """Unless the runs `are_repeats`, no sample of one is a sample of another."""
        self.runs = runs
        self._are_repeats = are_repeats
        self.first = runs[0]

    @classmethod
    def of(cls, given: RunLike | Sequence[RunLike]) -> Self:
        """Raises for runs that cannot be pooled."""
        listed = [given] if isinstance(given, str | PathLike) else given
        runs = [each if isinstance(each, StoredRun) else StoredRun(each) for each in listed]
        if not runs:
            raise user_error("the baseline has no run", "name at least one")
        if len(runs) > 1:
            _check_poolable(runs)
        return cls(runs)

    @property
    def name(self) -> str:
        return " + ".join(str(run.path) for run in self.runs)

    def member(self, name: str) -> "BaselineRuns":
        """A single eval stands for any member."""
        return BaselineRuns([run.members.get(name, run) for run in self.runs])

    def unpaired(self) -> "BaselineRuns":
        """Each day of logs is a draw of its own, though conversations open alike or share ids."""
        are_logs = all(run.table.with_stored_answers().any() for run in self.runs)
        return BaselineRuns(self.runs, are_repeats=not are_logs)

    def keys_beside(self, *others: FieldKeys) -> list[SampleKeys]:
        """Returns the baseline's keys and then those of `others`, by the fields that all share."""
        keys = sample_keys(*(run.table.keys for run in self.runs), *others)
        of_runs, of_others = keys[: len(self.runs)], keys[len(self.runs) :]
        if len(of_runs) == 1:
            return [of_runs[0], *of_others]
        return [concatenated(of_runs).where(self._first_seen), *of_others]

    def scores(self, by_record: Callable[[StoredRun], Scores]) -> Scores:
        if len(self.runs) == 1:
            return self.first.table.by_sample(by_record(self.first))
        parts = [by_record(run) for run in self.runs]
        tables = [run.table for run in self.runs]
        samples = np.concatenate(
            [n[t.repeats.sample] for n, t in zip(self.numbers, tables, strict=True)]
        )
        order = samples.argsort(kind="stable")
        clusters = None
        if self.first.spec.eval.cluster:
            clusters = np.concatenate([table.numbers("cluster") for table in tables])[order]
        records = replace(
            parts[0],
            value=np.concatenate([each.value for each in parts])[order],
            low=np.concatenate([each.low for each in parts])[order],
            high=np.concatenate([each.high for each in parts])[order],
        )
        return Repeats.of(samples[order], clusters).averaged(records)

    def locate(self, sample: int) -> tuple[StoredRun, int]:
        """The first run that has this sample, and its number there."""
        place = sample if len(self.runs) == 1 else int(self._first_seen[sample])
        for run in self.runs[:-1]:
            if place < len(run.table.repeats):
                return run, place
            place -= len(run.table.repeats)
        return self.runs[-1], place

    def sample_ids(self, samples: Ints) -> list[str]:
        if len(self.runs) == 1:
            return self.first.table.sample_ids(samples)
        places = map(self.locate, samples.tolist())
        return [run.table.sample_ids(np.array([sample]))[0] for run, sample in places]

    @cached_property
    def numbers(self) -> list[Ints]:
        """For each run, which of the baseline's samples each of its own is."""
        if len(self.runs) > 1 and self._are_repeats:
            return align(sample_keys(*(run.table.keys for run in self.runs)))
        starts = accumulate((len(run.table.repeats) for run in self.runs), initial=0)
        return [np.arange(start, end) for start, end in pairwise(starts)]

    @cached_property
    def _first_seen(self) -> Ints:
        first: Ints = np.unique(np.concatenate(self.numbers), return_index=True)[1]
        return first


def _check_poolable(runs: Sequence[StoredRun]) -> None:
    first = runs[0]
    seen = set[tuple[str, str]]()
    for run in runs:
        if run.members.keys() != first.members.keys():
            cause = f"{first.path} and {run.path} are not runs of the same evals"
            raise user_error(cause, "pool only runs of one eval or set")
        if unrun := run.counts.unrun:
            cause = f"{unrun:,} of this baseline's samples were not run"
            raise user_error(cause, f"finish it: harness resume {run.path}", run.path)
        # A copy, and a regrade, hold the same answers as their original.
        part = run.parts[0]
        origins = {
            (made, part.spec.label)
            for made in (part.manifest.created, part.manifest.source_created)
            if made
        }
        if origins & seen:
            cause = "the baseline has this run's answers twice, which would count as repeats"
            raise user_error(cause, "name each run once", run.path)
        seen |= origins
        for name, own in run.evals.items():
            old, new = (each.spec.eval for each in (first.members.get(name, first), own))
            differing = changes(
                (old.named_graders, old.cluster), (new.named_graders, new.cluster), names=False
            )
            if any(differing) or changed_grader_files(first.members.get(name, first), own):
                cause = f"{first.path} and {run.path} do not have the same graders"
                raise user_error(cause, "grade them alike with `harness regrade`, or leave one out")
