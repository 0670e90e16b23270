"""Run, resume, regrade and merge."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from harness.analysis.decider import Decider
from harness.analysis.decision import Decision, last_decision, store_decision
from harness.analysis.gate_rule import GateRule, GateRules
from harness.api.blocking import wait_for
from harness.api.keywords import PathName, RegradeKeywords, ResumeKeywords, RunKeywords
from harness.datasets.slices import check_slices
from harness.errors import Problems, user_error
from harness.labelling.edited_prompts import adopt_labels
from harness.reports.progress import ProgressDisplay
from harness.reports.run import Run
from harness.runs.execute import execute
from harness.runs.gating import Gating
from harness.runs.options import ModelLike, RunOptions
from harness.runs.plan import Plan, plan_resume, plan_run
from harness.runs.preview import Preview, preview
from harness.runs.regrade import plan_regrade
from harness.runs.resolve import EvalLike, Resolver, SpecLike
from harness.runs.trust import stored_registries
from harness.scale.engine import ScalingEngine, price_share
from harness.scale.merge import merge_runs
from harness.store.manifest import MANIFEST
from harness.store.run import RunLike, StoredRun
from harness.tuning import TUNING

Models = ModelLike | Sequence[ModelLike] | None


def run(
    eval: EvalLike, model: Models = None, *more: ModelLike, **keywords: Unpack[RunKeywords]
) -> Run:
    """Runs an eval, a set, or a judge over `data`. Several models make a table.

    It also works in a notebook.
    """
    return wait_for(carry_out(*_planned(eval, model, more, keywords)))


async def arun(
    eval: EvalLike, model: Models = None, *more: ModelLike, **keywords: Unpack[RunKeywords]
) -> Run:
    """As `run`, for asynchronous code."""
    return await carry_out(*_planned(eval, model, more, keywords))


def dry_run(
    eval: EvalLike, model: Models = None, *more: ModelLike, **keywords: Unpack[RunKeywords]
) -> Preview:
    """The first prompts, and ranges for the number of calls and the cost. Makes no call."""
    plan, options = _planned(eval, model, more, keywords)
    Gating(plan, options)  # Raises what the run would raise.
    return wait_for(preview(plan, partial(price_share, batch=options.batch)))


def resume(run: RunLike, **keywords: Unpack[ResumeKeywords]) -> Run:
    """Finishes a run, and asks again for the samples that failed."""
    if Path(run, TUNING).is_file():
        fix = f"run the same `harness tune` command with --out {Path(run)}"
        raise user_error("this folder holds a tuning, not a run", fix, Path(run))
    options = RunOptions.read(keywords, ResumeKeywords)
    stored = StoredRun(run)
    resolver = Resolver(options.registry)
    if stored.owner is None:  # A member is not held to the whole run's gate.
        options = _with_kept_gate(options, stored)
    plan = plan_resume(stored, resolver, options)
    if stored.owner is None or (stored.counts.whole and not stored.has_code_to_run):
        return wait_for(carry_out(plan, options.but(out=stored.path), resuming=True))
    if options.stop_early:
        fix = f"name the whole run: harness resume {stored.owner.path}{options.decision_flags}"
        raise user_error("--stop-early needs all the members of a run", fix, stored.path)
    gating = Gating(plan, options)
    whole = plan_resume(stored.owner, resolver, options)
    of_whole = _with_kept_gate(options.without_gate().but(out=stored.owner.path), stored.owner)
    engine = _engine(whole, _with_kept_limits(of_whole))
    wait_for(execute(engine, resuming=True, only=stored.path))
    return _decided(StoredRun(run), gating, options)


def regrade(
    run: RunLike,
    *,
    spec: SpecLike | None = None,
    grader: str | None = None,
    graders: Mapping[str, Any] | None = None,
    **keywords: Unpack[RegradeKeywords],
) -> Run:
    """Grades a run's answers again, as a new run.

    It may take another `judge` model or judge `spec`, or other `graders` in place of the eval's.
    """
    stored = StoredRun(run)
    options = RunOptions.read(keywords, RegradeKeywords)
    resolver = Resolver(options.registry or stored_registries(stored))
    judge = resolver.judge(spec).spec if spec else None
    given = resolver.eval({"graders": graders}).graders if graders else {}
    plan = plan_regrade(stored, resolver, options, judge, grader, given)
    return wait_for(carry_out(plan, options))


def merge(
    runs: Iterable[RunLike],
    *,
    out: PathName | None = None,
    no_gate: bool = False,
    allow_code_change: bool = False,
) -> Run:
    """Joins the shards of a run, with their labels, into a new run, and applies its `gate`."""
    shards = [StoredRun(path) for path in ([runs] if isinstance(runs, str | PathLike) else runs)]
    merged = StoredRun(merge_runs(shards, Path(out) if out else None, allow_code_change))
    rules = GateRules.of(GateRule(), merged.written_gates, has_baseline=False)
    if rules.has_limits and not no_gate:
        store_decision(merged, Decider(rules).decision(merged))
    return Run(merged)


async def carry_out(plan: Plan, options: RunOptions, resuming: bool = False) -> Run:
    """The stored run. Its summary has the slices and the gate that the options ask for."""
    options = _with_kept_limits(options)
    gating = Gating(plan, options)
    if options.by:
        for each in plan.evals:
            check_slices((sample.fields for sample in each.samples()), options.by, each.has_app)
    stored = await execute(_engine(plan, options), resuming, gating.stop_rule())
    return _decided(stored, gating, options)


def _engine(plan: Plan, options: RunOptions) -> ScalingEngine:
    return ScalingEngine(plan, options, ProgressDisplay(options.progress))


def _with_kept_limits(options: RunOptions) -> RunOptions:
    if options.out and (options.out / MANIFEST).exists():
        with (problems := Problems()).collect(str(options.out / MANIFEST)):
            options = options.over(StoredRun(options.out).manifest.options)
        problems.raise_any()
    return options


def _with_kept_gate(options: RunOptions, run: StoredRun) -> RunOptions:
    with (problems := Problems()).collect(str(run.path / MANIFEST)):
        options = options.with_gate_of(run.manifest.options)
    problems.raise_any()
    return options


def _decided(stored: StoredRun, gating: Gating, options: RunOptions) -> Run:
    adopt_labels(stored, options.registry)
    if gating.decides:
        decision = gating.decision(stored)
    elif options.no_gate:
        decision = Decision(by=last_decision(stored).by)
    else:
        decision = last_decision(stored)
    decision = decision.sliced_by(options.by)
    done = Run(stored, decision)
    # Reading the figures raises for a field that no app has returned, before it is stored.
    if (gating.decides or options.by) and done.figures:
        store_decision(done, decision)
    return done


def _planned(
    eval: EvalLike, model: Models, more: Sequence[ModelLike], keywords: RunKeywords
) -> tuple[Plan, RunOptions]:
    options = RunOptions.read(keywords)
    resolver = Resolver(options.registry)
    given: list[Any] = [*model, *more] if isinstance(model, list | tuple) else [model, *more]
    entrants = [resolver.models(each) for each in given if each is not None]
    return plan_run(resolver, eval, entrants or [()], options), options
