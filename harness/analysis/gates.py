"""Whether a run or a comparison lets a build through. What was not measured passes no gate."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from harness.analysis.comparison import Comparison
from harness.analysis.correct import correct
from harness.analysis.figures import Figures, Gate, Summary
from harness.analysis.gate_rule import GateRule, check_on_scale
from harness.core.records import MAIN
from harness.labelling.draw import draw
from harness.labelling.queue import Queue
from harness.labelling.store import LabelStore, Registries
from harness.stats.intervals import Estimate
from harness.stats.paired import LEVEL, non_inferiority, p_from_interval, samples_for_margin
from harness.store.manifest import Stop
from harness.store.run import StoredRun

GateStatus = Literal["passed", "failed", "incomplete"]
_WORST_FIRST: tuple[GateStatus, ...] = ("failed", "incomplete", "passed")
_ROUNDING = 1e-12
_FINISH = "run both to the end on the same samples"
_BY_PEOPLE = "by people's labels, "
_NO_VERDICT = "the judge gave no verdict on any sample"


class Check(NamedTuple):
    """One thing that a gate asks for, with its outcome."""

    gate: Gate
    grader: str = MAIN
    member: str = ""
    """Empty where it is about the whole run."""


def outcome(status: GateStatus, reason: str) -> Gate:
    return Gate(status == "passed", status, reason)


def gate_of(checks: Iterable[Check]) -> Gate | None:
    """The worst outcome, with the reason of each check that has it. None if there is no check."""
    if not (checks := list(checks)):
        return None
    status = min((check.gate.status for check in checks), key=_WORST_FIRST.index)
    reasons = (_labelled(check) for check in checks if check.gate.status == status)
    gate = outcome(status, "; ".join(reasons))
    margins = [check.gate.margin for check in checks if check.gate.margin is not UNSET]
    return replace(gate, margin=margins[0]) if margins else gate


def threshold_checks(
    rule: GateRule, run: StoredRun, summary: Summary, cell: str, registry: Registries = None
) -> list[Check]:
    """`--fail-under`. A bare number is for each grader of an eval, or for several evals' score."""
    stop, checks = settled(run, summary), []

    def check(part: StoredRun, threshold: float, grader: str = MAIN, member: str = "") -> None:
        outcomes = f"would score at least {threshold:g}", f"would score under {threshold:g}"
        figures = summary.subsets.get(member, summary).of_grader(grader)
        if stop:
            gate = _as_settled(stop.thresholds.get(grader), *outcomes)
        elif rule.corrected and (queue := _to_correct(part, grader, registry)):
            gate = _corrected_at_least(figures, queue, threshold)
        else:
            gate = _at_least(figures, threshold)
        checks.append(Check(gate, grader, member))

    given = rule.fail_under
    if len(run.parts) > 1:
        rule = rule._replace(fail_under={name: given[name] for name in given if name})
        if None in given:
            check(run, given[None])
    for name, part in run.evals.items():
        member = name if run.members else ""
        if member in given:
            check(part, given[member], member=member)
        for grader, threshold in rule.thresholds(part.graders, cell).items():
            check(part, threshold, grader, member)
    if given and not (checks or cell):
        return [Check(outcome("failed", "there is no score"))]
    return checks


def drop_checks(rule: GateRule, result: Comparison, stop: Stop | None = None) -> list[Check]:
    """`--margin` and `--fail-if-worse`.

    Without a margin only a clear drop fails. With one, a drop that large must be ruled out.
    """
    if not rule.gates_on_baseline:
        return []
    margin, gated = rule.margin, dict(result.graders)
    # Several evals may have further graders of their own, which only their pooled score covers.
    if not gated or len(result.subsets) > 1:
        gated = {MAIN: result} | gated
    check_on_scale(
        "--margin", margin, max(each.scale[1] - each.scale[0] for each in gated.values())
    )
    checks, people = [], _by_people(result)
    for grader, each in gated.items():
        by_people = people.graders.get(grader, people)
        if stop:
            drop = f"rule out a drop of {margin:g}"
            gate = _as_settled(stop.margins.get(grader), f"would {drop}", f"would not {drop}")
        elif rule.corrected:
            gate = _without_corrected_drop(each, by_people, margin)
        else:
            gate = _without_drop(each, margin)
        if gate.status != "failed" and (seen := _drop_by_people(each, by_people, margin)):
            gate = outcome("failed", _BY_PEOPLE + seen)
        checks.append(Check(replace(gate, margin=margin), grader))
    is_overall_gated = margin is None and MAIN not in gated and not rule.corrected
    if is_overall_gated and result.difference.sign < 0:
        checks.append(Check(outcome("failed", "overall: the score clearly dropped")))
    return checks


def settled(run: StoredRun, summary: Summary) -> Stop | None:
    """The gates of a run that stopped early are those that were settled when it did."""
    return (run.manifest.stop or Stop()) if summary.stopped_early else None


def _labelled(check: Check) -> str:
    names = [name for name in (check.member, check.grader) if name not in ("", MAIN)]
    return f"{', '.join(names)}: {check.gate.reason}" if names else check.gate.reason


def _at_least(figures: Figures, threshold: float) -> Gate:
    if figures.samples.no_verdict:
        return outcome("incomplete", _NO_VERDICT)
    if not figures.score:
        return outcome("failed", f"there is no score, and it needs {threshold:g}")
    worst, best = figures.score.bounds
    what = f"the score {worst:.4f}" if worst == best else f"the score, at worst {worst:.4f},"
    if worst < threshold - _ROUNDING:
        return outcome("failed", f"{what} is under {threshold:g}")
    is_unsure = figures.score.interval and figures.score.interval[0] < threshold
    aside = ", though its interval reaches below that" if is_unsure else ""
    return outcome("passed", f"{what} is at least {threshold:g}{aside}")


def _to_correct(run: StoredRun, grader: str, registry: Registries) -> Queue | None:
    """None for a rule beside a judge, which needs no labels."""
    store = LabelStore.of(run, registry=registry)
    queue = Queue(run, grader=None if grader == MAIN else grader, store=store)
    return queue if queue.question.has_judge or not run.spec.judge_name else None


def _corrected_at_least(figures: Figures, queue: Queue, threshold: float) -> Gate:
    found, counts = correct(draw(queue)), figures.samples
    if not (found.corrected and figures.score):
        return outcome(
            "incomplete", "the labels do not correct the score, as `harness correct` explains"
        )
    # Labels correct a missing verdict, but say nothing of a sample that has no answer.
    value, lost = found.corrected.value, (counts.failed + counts.unrun) / counts.total
    low, high = ((1 - lost) * value + lost * end for end in figures.score.scale)
    score = replace(
        figures.score, value=value, interval=found.corrected.interval, bounds=(low, high)
    )
    gate = _at_least(replace(figures, score=score, samples=replace(counts, invalid=0)), threshold)
    return replace(gate, reason=_BY_PEOPLE + gate.reason)


def _without_drop(result: Comparison, margin: float | None) -> Gate:
    if result.no_verdict:
        return outcome("incomplete", _NO_VERDICT)
    return _no_clear_drop(result) if margin is None else _within(result, margin)


def _without_corrected_drop(judged: Comparison, people: Comparison, margin: float | None) -> Gate:
    if judged.labels and not judged.corrected:
        return outcome("incomplete", "the labels do not correct the difference")
    gate = _without_drop(people, margin)
    return replace(gate, reason=_BY_PEOPLE + gate.reason) if judged.corrected else gate


def _drop_by_people(judged: Comparison, people: Comparison, margin: float | None) -> str:
    """Unasked, labels never pass a gate, and fail one only on a clear drop."""
    if people == judged:
        return ""
    if margin is None:
        return _clear_drop(people)
    if not judged.corrected or non_inferiority(people.difference.interval, margin) == "pass":
        return ""
    # A margin is for the whole set, and not for each of its members.
    return _clear_drop(replace(people, subsets={}))


def _by_people(result: Comparison, among: int = 1) -> Comparison:
    """With each corrected difference in the place of the judge's. It is one `among` several."""

    def parts(judged: Mapping[str, Comparison]) -> dict[str, Comparison]:
        return {name: _by_people(each, among * len(judged)) for name, each in judged.items()}

    result = replace(result, graders=parts(result.graders), subsets=parts(result.subsets))
    if not (corrected := result.corrected):
        return result
    # Labels correct a missing verdict, but say nothing of a sample that has no answer.
    lost, span = result.ungraded / (result.n + result.ungraded), result.scale[1] - result.scale[0]
    value, low, high = (
        (1 - lost) * x - lost * span for x in (corrected.value, *corrected.interval)
    )
    return replace(
        result,
        difference=corrected,
        worst_case=Estimate(value, (low, high)),
        hidden_drop=corrected.value - value,
        changed=p_from_interval(corrected.interval) * among < LEVEL,
        no_verdict=False,
    )


def _clear_drop(result: Comparison) -> str:
    """What has clearly dropped, if anything has."""
    if result.difference.sign < 0 and result.changed is not False:
        return "the score clearly dropped"
    for name, member in _members(result).items():
        parts = [member, *member.graders.values()]
        if any(part.changed and (part.difference.value or 0) < 0 for part in parts):
            return f"{name} clearly dropped"
    return ""


def _members(result: Comparison) -> Mapping[str, Comparison]:
    return result.subsets if len(result.subsets) > 1 else {}


def _no_clear_drop(result: Comparison) -> Gate:
    if drop := _clear_drop(result):
        return outcome("failed", drop)
    if result.ungraded:
        return outcome("incomplete", f"ungraded samples could hide a drop; {_FINISH}")
    parts = [result, *_members(result).values()]
    if any(part.hidden_drop and part.worst_case.sign < 0 for part in parts):
        return outcome("incomplete", "samples with no verdict could hide a drop")
    unseen = f"; one under {result.detectable:.3f} may go unseen" if result.detectable else ""
    return outcome("passed", f"there is no clear drop{unseen}")


def _within(result: Comparison, margin: float) -> Gate:
    verdict = non_inferiority(result.difference.interval, margin)
    if verdict == "fail":
        return outcome("failed", f"the score dropped by more than {margin:g}")
    if verdict == "inconclusive":
        # The moments are of changes, whose range is twice the scale's.
        (low, high), spread = result.scale, math.sqrt(result.moments[1]) if result.moments else 0
        needed = samples_for_margin(margin, (low, high), 2 * (high - low) * spread) or 0
        size = f"; equally good runs need at least {needed:,}" if needed > result.n else ""
        cause = f"a drop of {margin:g} is not ruled out with {result.n:,} samples"
        return outcome("failed", cause + size)
    if non_inferiority(result.worst_case.interval, margin) != "pass":
        fix = _FINISH if result.ungraded else "see the samples that have no verdict"
        return outcome("failed", f"ungraded samples could hide a drop of {margin:g}; {fix}")
    return outcome("passed", f"a drop of {margin:g} is ruled out")


def _as_settled(passes: bool | None, if_passed: str, if_failed: str) -> Gate:
    if passes is None:
        return outcome("incomplete", "the run stopped early, as another gate had failed")
    reason = f"the full run {if_passed if passes else if_failed}"
    return outcome("passed" if passes else "failed", reason)
