"""Refuses a gate that cannot work with its plan, before anything is spent."""

from harness.analysis.gate_rule import AGREEMENT, OF_THE_WHOLE, PASS_RATE, GateRule, check_on_scale
from harness.analysis.metrics import METRIC_NAME
from harness.core.records import MAIN
from harness.errors import nearest, user_error
from harness.runs.options import RunOptions
from harness.runs.plan import Plan


def check_options(plan: Plan, rule: GateRule, options: RunOptions) -> None:
    """`rule` is that of the flags, over the plan's own gate."""
    if rule.gates_on_baseline and not options.baseline:
        fix = "name the run to compare with: --baseline RUN"
        raise user_error("--margin and --fail-if-worse need a baseline", fix)
    if options.unpaired and not options.baseline:
        raise user_error(
            "--unpaired needs a baseline", "name the run to compare with: --baseline RUN"
        )
    if rule.corrected:
        _check_correcting(plan, rule, options)
    if options.stop_early:
        _check_stopping(plan, rule, options)


def check_rule(plan: Plan, rule: GateRule) -> None:
    _check_names(plan, rule)
    _check_can_fail(plan, rule)
    scales = [g.scale for each in plan.evals for g in each.graders.values() if g.scale]
    if not scales:
        return
    span = max(high - low for low, high in scales)
    check_on_scale("--margin", rule.margin, span)
    scores = {None, *plan.names, *(name for each in plan.evals for name in each.graders.names)}
    for flag, limits in (("--fail-under", rule.fail_under), ("--fail-over", rule.fail_over)):
        highest = max((limits[name] for name in scores & limits.keys()), default=None)
        check_on_scale(flag, highest, max(high for _, high in scales) + span)
        check_on_scale(flag, limits.get(PASS_RATE), 1)


def _check_can_fail(plan: Plan, rule: GateRule) -> None:
    """A share in place of a rating, such as 0.8 on a scale from 1 to 5, would always pass."""
    for name, limit in rule.fail_under.items():
        graders = (each.graders.get(name or "") for each in plan.evals)
        scales = [grader.scale for grader in graders if grader and grader.scale]
        if scales and all(0 < limit < low for low, _ in scales):
            fix = "give it in the grader's own units, from {:g} to {:g}".format(*scales[0])
            raise user_error(f"--fail-under {name}={limit:g} is below the grader's scale", fix)


def _check_names(plan: Plan, rule: GateRule) -> None:
    """The names of parts, and of the user's own metrics, are known only after the run."""
    graders = [name for each in plan.evals for name in each.graders.names]
    known = [*(plan.names if plan.has_members else []), *graders, *OF_THE_WHOLE]
    if any(each.spec.eval.metaeval for each in plan.evals):
        known += AGREEMENT
    if any(each.spec.eval.metric_functions for each in plan.evals):
        return
    for limit in rule.named_limits():
        is_a_part = limit.figure.startswith(tuple(f"{name}." for name in [MAIN, *graders]))
        if not (limit.figure in (*known, MAIN) or is_a_part or METRIC_NAME.fullmatch(limit.figure)):
            flag = "--fail-over" if limit.is_upper else "--fail-under"
            fix = nearest(limit.figure, known, f"use one of {', '.join(dict.fromkeys(known))}")
            raise user_error(
                f"{flag} names {limit.figure!r}, which is no grader or member, nor another figure",
                fix,
            )


def _check_correcting(plan: Plan, rule: GateRule, options: RunOptions) -> None:
    if not (rule.has_limits or rule.gates_on_baseline or plan.has_gate):
        raise user_error("--corrected has no gate", "add --fail-under, or --baseline with --margin")
    if options.stop_early:
        raise user_error(
            "--stop-early goes by the judge alone", "leave out --stop-early or --corrected"
        )
    if rule.gates_on_baseline and (options.unpaired or len(options.baseline) > 1):
        cause = "labels correct the paired difference from a single run"
        raise user_error(cause, "name one baseline, and leave out --unpaired")
    evals = dict(zip(plan.names, plan.evals, strict=True)) if plan.kind == "set" else {}
    joint = [name for name, each in evals.items() if len(each.graders) > 1]
    limited = {*rule.fail_under, *rule.fail_over}
    limits_the_set = len(evals) > 1 and None in limited
    if limits_the_set or not limited.isdisjoint(joint):
        cause = "labels correct one score, not the mean of several graders or members"
        raise user_error(cause, "give each its own threshold: --fail-under NAME=X")


def _check_stopping(plan: Plan, rule: GateRule, options: RunOptions) -> None:
    first = plan.evals[0]
    leave_out = "leave out one of them"
    if plan.kind not in ("eval", "table"):
        raise user_error("--stop-early works on one eval, not a set", "run them one at a time")
    if options.unpaired:
        raise user_error("--stop-early needs a baseline on the same samples", leave_out)
    if options.batch:
        raise user_error(
            "--batch pays for all samples before --stop-early sees one",
            "add --no-batch, or leave out --stop-early",
        )
    if first.spec.selection.shard:
        raise user_error("--stop-early cannot tell a run's outcome from one --shard", leave_out)
    if rule.fail_if_worse and rule.margin is None:
        fix = "give the largest drop that you accept, as in --margin 0.05"
        raise user_error("--stop-early needs a margin to gate on a baseline", fix)
    if not (rule.has_limits or rule.margin is not None or len(plan.evals) > 1):
        fix = "add --fail-under, or --baseline with --margin, or name several models"
        raise user_error("--stop-early has no outcome to wait for", fix)
    if not any(grader.scale for grader in first.graders.values()):
        raise user_error("--stop-early needs scores", "give the eval's judge `choice_scores`")
