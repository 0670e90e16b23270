"""Compare runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, overload

from msgspec.structs import replace

from harness.analysis import compare as comparison
from harness.analysis.comparison import Comparison, Leaderboard
from harness.analysis.comparison_gates import gated
from harness.analysis.correct_difference import LabelUse
from harness.analysis.decision import decide
from harness.analysis.drop_gates import drop_checks
from harness.analysis.gate_rule import GateRule
from harness.errors import user_error
from harness.labelling.store import Registries
from harness.specs.dataset import DatasetSpec
from harness.store.baseline import BaselineRuns
from harness.store.run import RunLike, StoredRun

if TYPE_CHECKING:
    from harness.api.keywords import Data


@overload
def compare(
    baseline: RunLike | Sequence[RunLike],
    candidate: RunLike,
    /,
    *,
    fail_if_worse: bool = False,
    margin: float | None = None,
    corrected: bool = False,
    unpaired: bool = False,
    no_gate: bool = False,
    grader: str | None = None,
    registry: Registries = None,
    by: str | None = None,
    labels: "Data | None" = None,
) -> Comparison: ...


@overload
def compare(
    baseline: RunLike | Sequence[RunLike],
    first: RunLike,
    second: RunLike,
    /,
    *more: RunLike,
    fail_if_worse: bool = False,
    margin: float | None = None,
    corrected: bool = False,
    unpaired: bool = False,
    no_gate: bool = False,
    grader: str | None = None,
    registry: Registries = None,
) -> Leaderboard: ...


def compare(
    baseline: RunLike | Sequence[RunLike],
    *candidates: RunLike,
    fail_if_worse: bool = False,
    margin: float | None = None,
    corrected: bool = False,
    unpaired: bool = False,
    no_gate: bool = False,
    grader: str | None = None,
    registry: Registries = None,
    by: str | None = None,
    labels: "Data | None" = None,
) -> Comparison | Leaderboard:
    """One candidate gives the paired difference, and several give a leaderboard.

    A list of runs is pooled as one baseline. With `fail_if_worse` or a `margin`, here or in the
    candidate's own gate, each comparison has a `gate` that says if it `passed`.
    `labels`, a file or a list, gives the `corrected` difference, which the gate then goes by.
    With `corrected`, it goes by the difference that the stored labels give.
    """
    if not candidates:
        raise user_error("there is nothing to compare with", "name two runs or more")
    if margin is not None and not 0 <= margin < float("inf"):
        fix = "give the largest drop that you accept, such as 0.05"
        raise user_error(f"the margin is {margin}", fix)
    for flag, given in (("--by", by), ("--labels", labels is not None)):
        if given and len(candidates) > 1:
            raise user_error(f"{flag} compares two runs", "name one candidate")
    before = BaselineRuns.of(baseline)
    runs = [StoredRun(run) for run in candidates]
    is_corrected = corrected or labels is not None
    flags = GateRule(margin=margin, fail_if_worse=fail_if_worse, corrected=is_corrected)
    sheet = None if labels is None else _given([before.first, *runs], labels, grader)
    use = LabelUse(registry, sheet, is_corrected)
    by_path = {str(run.path): run for run in runs}

    def with_gate(result: Comparison) -> Comparison:
        assert result.candidate
        if no_gate:
            return decide(drop_checks(flags, result)).onto(result)
        return gated(result, by_path[result.candidate.run], flags)

    if len(runs) == 1:
        return with_gate(comparison.compare(before, runs[0], grader, by, use, not unpaired))
    board = comparison.leaderboard(before, runs, grader, use, not unpaired)
    entries = [
        replace(each, against_baseline=with_gate(each.against_baseline))
        if each.against_baseline
        else each
        for each in board.leaderboard
    ]
    return replace(board, leaderboard=entries)


def _given(runs: list[StoredRun], labels: object, grader: str | None) -> DatasetSpec:
    """A file answers one grader's question."""
    from harness.runs.resolve import dataset_of

    for run in runs:
        run.only_eval.graders.pick(grader)
    return dataset_of(labels)


def comparisons(result: Comparison | Leaderboard) -> list[Comparison]:
    """Each candidate's comparison with the baseline."""
    if isinstance(result, Comparison):
        return [result]
    return [entry.against_baseline for entry in result.leaderboard if entry.against_baseline]
