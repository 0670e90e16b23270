"""Compare runs."""

from typing import TYPE_CHECKING, overload

from msgspec.structs import replace

from harness.analysis import compare as comparison
from harness.analysis.comparison import Comparison, Leaderboard
from harness.analysis.decision import decide
from harness.analysis.gate_rule import GateRule
from harness.analysis.gates import Check, drop_checks, outcome
from harness.errors import user_error
from harness.store.label_uses import tie_to_answers
from harness.store.labels import LabelSet
from harness.store.questions import Question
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
    grader: str | None = None,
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
    grader: str | None = None,
) -> Leaderboard: ...


def compare(
    baseline: RunLike,
    *candidates: RunLike,
    fail_if_worse: bool = False,
    margin: float | None = None,
    grader: str | None = None,
    by: str | None = None,
    labels: "Data | None" = None,
) -> Comparison | Leaderboard:
    """One candidate gives the paired difference, and several give a leaderboard.

    With `fail_if_worse` or a `margin`, each comparison has a `gate` that says if it `passed`.
    `labels`, a file or a list, gives the `corrected` difference, which the gate then goes by.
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
    rule = GateRule(margin=margin, fail_if_worse=fail_if_worse)
    if len(runs) > 2:
        board = comparison.leaderboard(runs, grader)
        entries = [
            replace(each, against_baseline=_gated(against, rule))
            if (against := each.against_baseline)
            else each
            for each in board.leaderboard
        ]
        return replace(board, leaderboard=entries)
    sets = (
        [] if labels is None else _label_sets(runs[0].only_eval, runs[1].only_eval, labels, grader)
    )
    result = comparison.compare(runs[0], runs[1], grader, by, sets)
    if sets and not sets[0].own:
        note = "The labelled samples are taken as a random draw from the runs."
        result = replace(result, notes=[*result.notes, note])
    if sets and result.corrected is None and rule.gates_on_baseline:
        too_few = outcome("incomplete", "there are too few labels to correct the difference")
        return decide([Check(too_few)]).onto(result)
    return _gated(result, rule)


def _gated(result: Comparison, rule: GateRule) -> Comparison:
    return decide(drop_checks(rule, result)).onto(result)


def _label_sets(
    baseline: StoredRun, candidate: StoredRun, labels: object, grader: str | None
) -> list[LabelSet]:
    from harness.runs.resolve import dataset_of

    given, pairs = dataset_of(labels), ((baseline, candidate), (candidate, baseline))
    sets = [LabelSet(run, given, grader, Question(other, grader)) for run, other in pairs]
    if sets[0].own != sets[1].own:
        raise user_error(
            "these are one run's own labels", "leave out --labels, to use both runs'", labels
        )
    for each in sets:
        tie_to_answers(each)
    return sets


def comparisons(result: Comparison | Leaderboard) -> list[Comparison]:
    """Each candidate's comparison with the baseline."""
    if isinstance(result, Comparison):
        return [result]
    return [entry.against_baseline for entry in result.leaderboard if entry.against_baseline]
