"""A plan that grades a stored run's answers again."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.core.records import CHECKS
from harness.errors import user_error
from harness.runs.code import UNKNOWN_CODE, code_digests, import_paths
from harness.runs.eval_plan import EvalPlan
from harness.runs.finding_checks import planned_with_checks, with_need
from harness.runs.options import RunOptions
from harness.runs.plan import Plan, refuse_unused_judge
from harness.runs.resolve import Resolver
from harness.runs.trust import check_trusted
from harness.specs.changes import changes
from harness.specs.eval import EvalSpec, GateSpec
from harness.specs.graders import GraderSpec, JudgeGraderSpec, judge_stages, map_stages, stages
from harness.specs.judge import JudgeSpec
from harness.stats.scores import Weights
from harness.store.run import StoredRun


def plan_regrade(
    run: StoredRun,
    resolver: Resolver,
    options: RunOptions,
    judge: JudgeSpec | None,
    only: str | None,
    given: Mapping[str, GraderSpec],
) -> Plan:
    """Uses the eval as the registry has it now, or as stored if it is not there.

    `judge` replaces the main judge's spec. With `only`, the other graders stay as they were.
    Any graders that are `given` replace the eval's.
    """
    if unrun := run.counts.unrun:
        raise user_error(f"{unrun:,} samples were never run", f"first: harness resume {run.path}")

    def plan_part(part: StoredRun, keeps_grades: bool, now: EvalSpec) -> EvalPlan:
        spec = _with_judges(now, part, resolver, options, judge, only)
        regrade = part.spec.but(eval=spec, completions=None, regrades=str(part.path.resolve()))
        check_trusted(regrade, part, resolver, options)
        graders, stored = spec.named_graders, part.spec.eval.named_graders
        keeps = {}
        if keeps_grades or _has_changed(spec, part, resolver):
            keeps = _kept(spec, _unchanged(graders, stored, part, resolver, only), only)
        same_rules = _unchanged(_rules(graders), _rules(stored), part, resolver, only)
        regrade = regrade.but(keeps=keeps, same_rules=same_rules)
        return EvalPlan(regrade, resolver.functions, only in (None, CHECKS) and not spec.metaeval)

    def planned(part: StoredRun, keeps_grades: bool) -> EvalPlan:
        now = _eval_now(part, resolver)
        now = now.with_graders(given) if given else now
        if only and part.spec.eval.checks and not now.checks:
            now = with_need(now, None, resolver)
        return planned_with_checks(now, resolver, partial(plan_part, part, keeps_grades))

    members, weights, gate, notes = _set_now(run, resolver)
    keeps_grades = bool(only) or _is_another_set(run, members, weights, gate)
    evals = [planned(part, keeps_grades) for part in members]
    if only:
        _check_has_grader(evals, only)
    if not keeps_grades:
        # Everything is graded again only if nothing has changed, in any member.
        pairs = list(zip(members, evals, strict=True))
        changed = [plan for part, plan in pairs if _has_changed(plan.spec.eval, part, resolver)]
        if changed:
            evals = [plan if plan in changed else planned(part, True) for part, plan in pairs]
    plan = Plan(run.manifest.name, evals, resolver, run.manifest.kind, weights, notes, gate)
    if options.judge:
        refuse_unused_judge(plan)
    return plan


def _has_changed(spec: EvalSpec, run: StoredRun, resolver: Resolver) -> bool:
    """Whether the eval has other graders, or another gate, than the run had."""
    graders, stored = spec.named_graders, run.spec.eval.named_graders
    same = _unchanged(graders, stored, run, resolver, only=None)
    return len(same) < len(graders) or len(graders) < len(stored) or spec.gate != run.spec.eval.gate


def _check_has_grader(evals: Sequence[EvalPlan], name: str) -> None:
    """In a set, it is enough that one member has it."""
    names = list(dict.fromkeys(name for plan in evals for name in plan.graders))
    if name not in names:
        fix = f"use one of {', '.join(names)}" if len(names) > 1 else "leave out --grader"
        raise user_error(f"the eval has no grader named {name!r}", fix)


class _Parts(NamedTuple):
    runs: Sequence[StoredRun]
    weights: Weights
    set_gate: GateSpec | None
    notes: Sequence[str] = ()


def _set_now(run: StoredRun, resolver: Resolver) -> _Parts:
    """The run's parts. A set has the members, weights and gate that the registry gives it now."""
    name = run.manifest.name
    as_stored = _Parts(run.parts, run.manifest.weights, run.set_gate)
    if not (run.manifest.kind == "set" and resolver.is_set(name)):
        return as_stored
    members, weights, _ = resolver.eval_set(name)
    kept = [member for member in members if member in run.members]
    if not kept:
        return as_stored
    notes = []
    if added := [member for member in members if member not in kept]:
        notes.append(f"New to the set, so with no answers to grade: {', '.join(added)}.")
    if removed := [member for member in run.members if member not in kept]:
        notes.append(f"No longer in the set, so left out: {', '.join(removed)}.")
    if isinstance(weights, dict):
        weights = {member: weights[member] for member in kept}
    runs = [run.members[member] for member in kept]
    return _Parts(runs, weights, resolver.registry.eval_set(name).gate, notes)


def _is_another_set(
    run: StoredRun, members: Sequence[StoredRun], weights: Weights, gate: GateSpec | None
) -> bool:
    return (len(members), weights, gate) != (len(run.parts), run.manifest.weights, run.set_gate)


def _eval_now(run: StoredRun, resolver: Resolver) -> EvalSpec:
    spec = run.spec.eval
    registry = resolver.registry
    if spec.name in registry.entries("evals"):
        now = registry.eval(spec.name, run.spec.overrides)
        return _with_data_of(now, run).with_graders(now.named_graders)
    stored = spec.named_graders.items()
    return spec.with_graders({name: _with_its_judge_now(each, resolver) for name, each in stored})


def _with_judges(
    spec: EvalSpec,
    run: StoredRun,
    resolver: Resolver,
    options: RunOptions,
    judge: JudgeSpec | None,
    only: str | None,
) -> EvalSpec:
    graders, stored = spec.named_graders, run.spec.eval.named_graders

    if judge and len(graders) > 1 and only is None:
        raise user_error("the eval has several graders", "say which takes --spec with --grader")
    model = resolver.model(options.judge) if options.judge else None
    result = {}
    for name, grader in graders.items():
        if only in (None, name):
            # With no judge named anywhere, the run's own judge grades again.
            before = [
                *run.spec.judges(),
                *(s.model for s in judge_stages(stored.get(name, grader))),
            ]
            fallback = next(filter(None, reversed(before)), None)
            grader = _with_spec(grader, judge) if judge else grader
            result[name] = resolver.with_judges(grader, run.spec.models, model, fallback)
        elif name in stored:
            result[name] = stored[name]
    return spec.with_graders(result or stored)


def _rules(graders: Mapping[str, GraderSpec]) -> dict[str, GraderSpec]:
    return {n: each.rule if each.type == "cascade" else each for n, each in graders.items()}


def _unchanged(
    graders: Mapping[str, GraderSpec],
    before: Mapping[str, GraderSpec],
    run: StoredRun,
    resolver: Resolver,
    only: str | None,
) -> dict[str, str]:
    """The graders that the run had too, each with its name there."""
    same = {}
    for name, grader in graders.items():
        models = [model for stage in judge_stages(grader) for model in stage.models]
        code = code_digests(models, [grader], resolver.functions)
        same_code = UNKNOWN_CODE not in code.values() and code.items() <= run.manifest.code.items()
        for was, stored in before.items():
            if name != only and (same_code or only) and not any(changes(stored, grader)):
                same[name] = was
    return same


def _kept(spec: EvalSpec, same: Mapping[str, str], only: str | None) -> dict[str, str]:
    """The unchanged graders whose grades are kept. A built-in rule is free, so it runs again."""
    graders = spec.named_graders
    return {
        name: was
        for name, was in same.items()
        if only or judge_stages(graders[name]) or import_paths((), [graders[name]])
    }


def _with_data_of(now: EvalSpec, run: StoredRun) -> EvalSpec:
    """The eval's own data is taken from today's registry. What `--data` named stays the run's."""
    stored = run.spec.eval
    folders = now.dataset.folders if now.dataset else ()
    before = stored.dataset.folders if stored.dataset else ()
    of_registries = {str(Path(registry, "data")) for registry in run.manifest.registries}
    is_own = folders and before and (before == folders or of_registries.issuperset(before[:1]))
    dataset = now.dataset if is_own else stored.dataset
    return stored.but(
        dataset=dataset, fields=now.fields, derive=now.derive, metrics=now.metrics, gate=now.gate
    )


def _with_its_judge_now(grader: GraderSpec, resolver: Resolver) -> GraderSpec:
    judges = judge_stages(grader)
    if judges and judges[-1].spec.name in resolver.registry.entries("modelgraded"):
        return _with_spec(grader, resolver.registry.judge(judges[-1].spec.name))
    return grader


def _with_spec(grader: GraderSpec, spec: JudgeSpec) -> GraderSpec:
    """The last stage becomes a judge with this spec."""
    main = stages(grader)[-1]
    judge = main if isinstance(main, JudgeGraderSpec) else JudgeGraderSpec(type="judge", spec=spec)
    return map_stages(grader, lambda stage: judge.but(spec=spec) if stage is main else stage)
