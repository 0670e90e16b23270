"""`--margin` and `--fail-if-worse`: gates on the difference from a baseline."""

import math
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.analysis.comparison import Comparison
from harness.analysis.figures import Gate
from harness.analysis.gate_rule import GateRule, check_on_scale
from harness.analysis.gates import (
    BY_PEOPLE,
    NO_VERDICT,
    Check,
    as_settled,
    gate_of,
    outcome,
)
from harness.core.records import MAIN
from harness.stats.intervals import Estimate
from harness.stats.paired import (
    LEVEL,
    POWER,
    non_inferiority,
    p_from_interval,
    samples_for_margin,
    samples_like,
)
from harness.store.manifest import Stop

_OUTAGE = "samples that failed or have no verdict could explain the difference"
_FINISH = "resume what failed or was not run, and skip nothing that the baseline graded"


def drop_checks(rule: GateRule, result: Comparison, stop: Stop | None = None) -> list[Check]:
    """`--margin` and `--fail-if-worse`.

    Without a margin only a clear drop fails. With one, a drop that large must be ruled out.
    """
    if not rule.gates_on_baseline:
        return []
    given = result
    result = _as_gains(result)
    margin = rule.margin
    gated = dict(result.graders)
    # Several evals may have further graders of their own, which only their pooled score covers.
    if not gated or len(result.subsets) > 1:
        gated = {MAIN: result} | gated
    check_on_scale(
        "--margin", margin, max(each.scale[1] - each.scale[0] for each in gated.values())
    )
    checks = []
    people = _by_people(result)
    for grader, each in gated.items():
        by_people = people.graders.get(grader, people)
        if stop:
            drop = f"rule out a drop of {margin:g}"
            gate = as_settled(stop.margins.get(grader), f"would {drop}", f"would not {drop}")
            if gate.status == "failed" and each.difference.sign >= 0:
                gate = outcome("undecided", f"{gate.reason}; resume it to see if there is a drop")
        elif rule.corrected:
            gate = _without_corrected_drop(each, by_people, margin)
        else:
            gate = _without_drop(each, margin)
        if gate.status != "failed" and (seen := _drop_by_people(each, by_people, margin)):
            gate = outcome("failed", BY_PEOPLE + seen)
        if each.corrected and not gate.reason.startswith(BY_PEOPLE):
            gate = replace(gate, reason=f"by the judge, {gate.reason}")
        if not given.graders.get(grader, given).higher_is_better:
            gate = replace(gate, reason=_as_a_rise(gate.reason))
        checks.append(Check(replace(gate, margin=margin), grader))
    # A run that stopped early has too few pairs to say how noisy the app is.
    if margin and not stop and any(check.gate.status == "undecided" for check in checks):
        decisive = list(gated.values())
        if rule.corrected:
            decisive = [people.graders.get(grader, people) for grader in gated]
        checks = _with_samples_needed(checks, decisive, margin, rule.corrected)
    is_overall_gated = margin is None and MAIN not in gated and not rule.corrected
    if is_overall_gated and result.difference.sign < 0 and result.clear:
        checks.append(Check(outcome("failed", "overall: the score clearly dropped")))
    elif is_overall_gated and result.difference.sign < 0:
        checks.append(Check(outcome("incomplete", f"overall: the score is lower, but {_OUTAGE}")))
    return _with_removed(checks, result.removed)


def _as_a_rise(reason: str) -> str:
    """Where lower is better, the loss that a gate looks for is a rise."""
    return reason.replace("dropped", "rose").replace("drop", "rise")


def _samples_needed(gated: Sequence[Comparison], margin: float) -> int:
    """The samples that an unchanged build needs to pass these graders nine times in ten."""
    noisy = sum(bool(each.improved or each.worsened or not each.paired) for each in gated)
    power = POWER ** (1 / max(noisy, 1))
    most = 0.0
    for each in gated:
        span = each.scale[1] - each.scale[0]
        n = each.n if each.paired else each.n / 2
        if each.moments:
            # The moments are of changes, whose range is twice the scale's. Half a flip more than
            # was seen allows for a small run that happened to be steady.
            _, variance, units = each.moments
            deviation = span * math.sqrt(4 * variance + 0.5 / units)
            needed = (samples_for_margin(margin, each.scale, deviation, power) or 0) * n / units
        else:
            interval = each.difference.interval or (-span, span)
            needed = samples_like(interval, math.ceil(n), margin, power) or 0
        most = max(most, needed / each.applicable)
    return math.ceil(most)


def _with_samples_needed(
    checks: Sequence[Check], gated: Sequence[Comparison], margin: float, is_corrected: bool
) -> list[Check]:
    """The last undecided check says it for all."""
    needed = _samples_needed(gated, margin)
    last = max(n for n, check in enumerate(checks) if check.gate.status == "undecided")
    advice = f"; an unchanged build needs {needed:,} samples to pass every grader nine times in ten"
    if any(each.clustered for each in gated):
        advice += ", with the added ones in new clusters of the same size"
    if is_corrected:
        advice += ", if the same share of them is labelled"
    found = []
    for number, check in enumerate(checks):
        gate = check.gate
        if gate.status == "undecided":
            reason = gate.reason + advice if number == last else gate.reason
            gate = replace(gate, reason=reason, samples_needed=needed)
        found.append(check._replace(gate=gate))
    return found


def _with_removed(checks: list[Check], removed: int) -> list[Check]:
    """Removing samples is a way to pass, so the outcome's reason tells a reviewer of it."""
    if not (removed and (whole := gate_of(checks))):
        return checks
    last = max(n for n, check in enumerate(checks) if check.gate.status == whole.status)
    reason = f"{checks[last].gate.reason} ({removed:,} of the baseline's samples removed or edited)"
    checks[last] = checks[last]._replace(gate=replace(checks[last].gate, reason=reason))
    return checks


def _as_gains(result: Comparison) -> Comparison:
    """Mirrors each difference where lower is better, so that a drop is always a loss."""
    graders = {name: _as_gains(each) for name, each in result.graders.items()}
    subsets = {name: _as_gains(each) for name, each in result.subsets.items()}
    result = replace(result, graders=graders, subsets=subsets)
    if result.higher_is_better:
        return result
    mirrored = {
        name: replace(
            figure,
            value=-figure.value,
            interval=figure.interval and (-figure.interval[1], -figure.interval[0]),
        )
        for name in ("difference", "worst_case", "corrected")
        if (figure := getattr(result, name))
    }
    return replace(result, higher_is_better=True, **mirrored)


def _without_drop(result: Comparison, margin: float | None) -> Gate:
    if result.no_verdict:
        return outcome("incomplete", NO_VERDICT)
    return _no_clear_drop(result) if margin is None else _within(result, margin)


def _without_corrected_drop(judged: Comparison, people: Comparison, margin: float | None) -> Gate:
    if judged.labels and not judged.corrected:
        return outcome("incomplete", "the labels do not correct the difference")
    gate = _without_drop(people, margin)
    return replace(gate, reason=BY_PEOPLE + gate.reason) if judged.corrected else gate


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
    """Puts each corrected difference in the place of the judge's. It is one `among` several."""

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
        moments=None,  # They are the judge's.
        clear=bool(corrected.sign),
        worst_case=Estimate(value, (low, high)),
        hidden_drop=corrected.value - value,
        changed=p_from_interval(corrected.interval) * among < LEVEL,
        no_verdict=False,
    )


def _dropped(result: Comparison) -> Iterator[tuple[str, Comparison]]:
    """Whatever scores significantly lower, each with what a reason calls it."""
    if result.difference.sign < 0 and result.changed is not False:
        yield "the score", result
    for name, member in _members(result).items():
        for part in (member, *member.graders.values()):
            if part.changed and (part.difference.value or 0) < 0:
                yield name, part


def _clear_drop(result: Comparison) -> str:
    """What has clearly dropped, if anything has."""
    names = (name for name, part in _dropped(result) if not _may_be_an_outage(part))
    return next((f"{name} clearly dropped" for name in names), "")


def _may_be_an_outage(result: Comparison) -> bool:
    """Whether failed calls and missing verdicts could explain the whole difference."""
    return bool(result.difference.sign) and not result.clear


def _members(result: Comparison) -> Mapping[str, Comparison]:
    return result.subsets if len(result.subsets) > 1 else {}


def _no_clear_drop(result: Comparison) -> Gate:
    if drop := _clear_drop(result):
        return outcome("failed", drop)
    if any(_dropped(result)):
        return outcome("incomplete", f"the score is lower, but {_OUTAGE}")
    parts = [result, *_members(result).values()]
    if any((part.ungraded or part.hidden_drop) and part.worst_case.sign < 0 for part in parts):
        if result.ungraded:
            return outcome("incomplete", f"ungraded samples could hide a drop; {_FINISH}")
        return outcome("incomplete", "samples with no verdict could hide a drop")
    unseen = f"; one under {result.detectable:.3f} may go unseen" if result.detectable else ""
    return outcome("passed", f"there is no clear drop{unseen}")


def _within(result: Comparison, margin: float) -> Gate:
    verdict = non_inferiority(result.difference.interval, margin)
    if verdict != "pass" and result.difference.sign < 0 and _may_be_an_outage(result):
        return outcome("failed", f"a drop of {margin:g} is not ruled out, though {_OUTAGE}")
    if verdict == "fail":
        return outcome("failed", f"the score dropped by more than {margin:g}")
    if verdict == "inconclusive" and result.difference.sign < 0:
        return outcome("failed", f"the score clearly dropped, and perhaps by {margin:g} or more")
    if verdict == "inconclusive":
        cause = f"a drop of {margin:g} is not ruled out with {result.n:,} samples"
        if result.ungraded:
            cause += f" ({result.ungraded:,} more failed, were skipped or were not run)"
        return outcome("undecided", f"no clear drop, but {cause}")
    if non_inferiority(result.worst_case.interval, margin) != "pass":
        fix = _FINISH if result.ungraded else "see the samples that have no verdict"
        return outcome("failed", f"ungraded samples could hide a drop of {margin:g}; {fix}")
    return outcome("passed", f"a drop of {margin:g} is ruled out")
