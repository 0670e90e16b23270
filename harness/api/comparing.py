"""Compare runs."""

from typing import TYPE_CHECKING, overload

from msgspec.structs import replace

from harness.analysis import compare as comparison
from harness.analysis.comparison import Comparison, Leaderboard
from harness.analysis.correct_difference import LabelUse
from harness.analysis.decision import decide
from harness.analysis.gate_rule import GateRule
from harness.analysis.gates import drop_checks
from harness.errors import user_error
from harness.labelling.store import Registries
from harness.specs.dataset import DatasetSpec
from harness.store.run import RunLike, StoredRun

if TYPE_CHECKING:
    from harness.api.keywords import Data


@overload
def compare(
    baseline: RunLike,
    candidate: RunLike,
    /,
    *,
    fail_if_worse: bool = False,
    margin: float | None = None,
    corrected: bool = False,
    grader: str | None = None,
    registry: Registries = None,
    by: str | None = None,
    labels: "Data | None" = None,
) -> Comparison: ...


@overload
def compare(
    baseline: RunLike,
    first: RunLike,
    second: RunLike,
    /,
    *more: RunLike,
    fail_if_worse: bool = False,
    margin: float | None = None,
    corrected: bool = False,
    grader: str | None = None,
    registry: Registries = None,
) -> Leaderboard: ...


def compare(
    baseline: RunLike,
    *candidates: RunLike,
    fail_if_worse: bool = False,
    margin: float | None = None,
    corrected: bool = False,
    grader: str | None = None,
    registry: Registries = None,
    by: str | None = None,
    labels: "Data | None" = None,
) -> Comparison | Leaderboard:
    """One candidate gives the paired difference, and several give a leaderboard.

    With `fail_if_worse` or a `margin`, each comparison has a `gate` that says if it `passed`.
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
    runs = [StoredRun(run) for run in (baseline, *candidates)]
    is_corrected = corrected or labels is not None
    rule = GateRule(margin=margin, fail_if_worse=fail_if_worse, corrected=is_corrected)
    use = LabelUse(registry, None if labels is None else _given(runs, labels, grader), is_corrected)
    if len(runs) > 2:
        board = comparison.leaderboard(runs, grader, use)
        entries = [
            replace(each, against_baseline=_gated(against, rule))
            if (against := each.against_baseline)
            else each
            for each in board.leaderboard
        ]
        return replace(board, leaderboard=entries)
    return _gated(comparison.compare(runs[0], runs[1], grader, by, use), rule)


def _gated(result: Comparison, rule: GateRule) -> Comparison:
    return decide(drop_checks(rule, result)).onto(result)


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
