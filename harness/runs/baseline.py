"""Finds a plan's samples in the runs that it will be compared with, before anything is spent."""

from typing import NamedTuple

import numpy as np

from harness.core.arrays import Ints
from harness.core.matching import UNMATCHED
from harness.errors import user_error
from harness.runs.eval_plan import EvalPlan
from harness.runs.plan import Plan
from harness.stats.scores import Scores
from harness.store.baseline import BaselineRuns
from harness.store.pairing import check_overlap, pair_samples
from harness.store.shared_graders import SharedGraders


class Matched(NamedTuple):
    baseline: BaselineRuns
    graders: SharedGraders
    samples: Ints
    """For each of the plan's samples, by row: the baseline's, or `UNMATCHED`."""
    left_out: int
    """The baseline's samples that will count as ungraded."""

    def scores(self, grader: str) -> Scores:
        return self.baseline.scores(lambda run: self.graders.by_record(run, grader))


def match_baseline(baseline: BaselineRuns, plan: Plan, gated: bool, paired: bool) -> list[Matched]:
    """Matches each of the plan's evals that will be compared. Raises unless `compare` will work."""
    first = baseline.first
    members = plan.names if plan.kind == "set" else []
    is_same_set = first.manifest.kind == "set" and not first.members.keys().isdisjoint(members)
    if (members or first.members) and not is_same_set:
        if members:
            fix = "name a run of the same set"
        else:
            fix = f"name one of its members, such as {first.parts[0].path}"
        raise user_error(f"the baseline is no run of {plan.name!r}", fix, first.path)
    if unrun := first.counts.unrun:
        fix = f"finish it: harness resume {first.path}"
        raise user_error(f"{unrun:,} of the baseline's samples were not run", fix, first.path)
    return [
        _match(baseline.member(name), each, gated, paired)
        for name, each in zip(plan.names, plan.evals, strict=True)
        if not members or (each.graders.main.scale and name in first.members)
    ]


def _match(baseline: BaselineRuns, plan: EvalPlan, gated: bool, paired: bool) -> Matched:
    candidate = plan.as_candidate()
    path = baseline.first.path
    graders = SharedGraders(baseline.first, plan.spec, plan.graders, candidate.name)
    if not baseline.first.counts.graded:
        raise user_error("the baseline has no graded sample", "name another run", path)
    partners = pair_samples(baseline, candidate)
    size = len(candidate.keys.row)
    is_paired = partners.same != UNMATCHED
    samples = np.full(size, UNMATCHED)
    samples[partners.same[is_paired]] = np.flatnonzero(is_paired)
    left_out = int((~(is_paired | partners.is_removed)).sum())
    if paired:
        check_overlap(baseline, candidate, partners)
    if paired and gated and left_out and plan.spec.selection.narrows:
        cause = f"the baseline has {len(is_paired):,} samples and this run {size:,}"
        fix = "run both on the same data, with the same --limit or --sample, or add --no-gate"
        if plan.spec.selection.shard:
            fix = "merge the shards first, and then: harness resume MERGED --baseline RUN"
        raise user_error(f"{cause}; those left out would count against the gate", fix, path)
    return Matched(baseline, graders, samples, left_out)
