"""What a command will run: one checked eval, or several in one folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, islice
from typing import Any

from harness.core.matching import UNMATCHED, match
from harness.datasets.completions import Completions
from harness.datasets.load import rows_of, was_renumbered
from harness.errors import Problems, user_error
from harness.models.providers import ignored_params
from harness.runs.eval_plan import EvalPlan
from harness.runs.finding_checks import planned_with_checks
from harness.runs.options import RunOptions
from harness.runs.resolve import EvalLike, Resolver, dataset_of
from harness.runs.selection import random_rows
from harness.runs.trust import check_resumable, check_trusted, has_nothing_to_call
from harness.specs.eval import EvalSpec, GateSpec, WrittenGates
from harness.specs.model import ModelSpec
from harness.specs.run import RunSpec, Selection
from harness.stats.scores import Weights
from harness.store.keys import sample_keys
from harness.store.manifest import INLINE_ROWS, Kind
from harness.store.run import StoredRun

Entrant = Sequence[ModelSpec]
"""What one run tests: a model, several that a judge compares side by side, or none."""


@dataclass(frozen=True)
class Plan:
    name: str
    evals: Sequence[EvalPlan]
    resolver: Resolver
    kind: Kind = "eval"
    weights: Weights = "equal"
    notes: Sequence[str] = field(default=())
    set_gate: GateSpec | None = None

    @property
    def written_gates(self) -> WrittenGates:
        evals = [each.spec.eval for each in self.evals]
        if self.kind != "set":
            return WrittenGates(evals[0].gate)
        return WrittenGates.of_set(self.set_gate, dict(zip(self.names, evals, strict=True)))

    @property
    def has_gate(self) -> bool:
        return self.written_gates != WrittenGates()

    @classmethod
    def like(cls, run: StoredRun, evals: Sequence[EvalPlan], resolver: Resolver) -> "Plan":
        manifest = run.manifest
        return cls(
            manifest.name, evals, resolver, manifest.kind, manifest.weights, set_gate=run.set_gate
        )

    @property
    def has_members(self) -> bool:
        return self.kind not in ("eval", "probe", "pairs")

    @property
    def names(self) -> list[str]:
        """The name that each of `evals` has as a member."""
        specs = [each.spec for each in self.evals]
        return [spec.label if self.kind == "table" else spec.eval.name for spec in specs]

    @property
    def functions(self) -> Mapping[str, Callable[..., Any]]:
        return self.resolver.functions


def plan_run(
    resolver: Resolver, eval: EvalLike, entrants: Sequence[Entrant], options: RunOptions
) -> Plan:
    """Plans a run of an eval, of a set, or of a judge with `data`.

    Several entrants or variants make a table.
    """
    if isinstance(options.data, Iterator):  # Each member reads it.
        options = options.but(data=rows_of(options.data))
    if resolver.is_set(eval):
        members, weights, notes = resolver.eval_set(name := str(eval))
        if len(entrants) > 1:
            fix = "run the set once for each model, and then `harness compare RUN RUN...`"
            raise user_error(f"{name!r} is a set, and a table of models takes one eval", fix)
        evals = plan_each(resolver, resolver.evals(members), entrants[0], options)
        plan = Plan(
            name, evals, resolver, "set", weights, notes, resolver.registry.eval_set(name).gate
        )
    else:
        spec = resolver.eval(eval)
        name = eval if isinstance(eval, str) else spec.name
        if len(entrants) > 1 or spec.variants:
            plan = Plan(name, _plan_cells(resolver, spec, entrants, options), resolver, "table")
        else:
            plan = Plan(name, [_plan_with_checks(resolver, spec, entrants[0], options)], resolver)
    if options.judge:
        refuse_unused_judge(plan)
    if not (options.answers or options.completions):
        for each in plan.evals:
            _refuse_unused_model(each)
    return plan


def _refuse_unused_model(plan: EvalPlan) -> None:
    """A score under a model's name must not be of answers that came with the data."""
    judges = {model.name for model in plan.spec.judges()}
    tested = [model.name for model in plan.spec.models if model.name not in judges]
    if tested and (sample := plan.first_answered):
        raise user_error(
            f"the row brings its own answer, so {tested[0]} would not be asked",
            "to have the model answer, add --answers new; to grade the stored answers, "
            "name no MODEL or add --answers stored",
            sample.file,
            sample.line,
        )


def _plan_cells(
    resolver: Resolver, spec: EvalSpec, entrants: Sequence[Entrant], options: RunOptions
) -> list[EvalPlan]:
    names = [",".join(model.name for model in models) for models in entrants]
    if twice := [name for name in names if names.count(name) > 1]:
        fix = "name each model once; for other settings, give the eval `variants`"
        raise user_error(f"{twice[0]} is named twice", fix)
    for name, variant in spec.variants.items():
        for model in chain(*entrants):
            if variant.params and model.provider == "py":
                cause = f"the `params` of the variant {name!r} do not reach {model.name}"
                raise user_error(cause, "write a function for each setting, and name them all")
            if fixed := variant.params.keys() & model.params.keys():
                cause = f"{model.name} sets its own `{min(fixed)}`, over the variant {name!r}"
                raise user_error(cause, "set it in only one of the two")
    variants: dict[str | None, EvalSpec] = {name: spec.as_variant(name) for name in spec.variants}
    for model in chain(*entrants):
        _refuse_equal_variants(variants, model)
    cells = [
        _plan_with_checks(resolver, each, models, options, name, are_rivals=len(entrants) > 1)
        for models in entrants
        for name, each in (variants or {None: spec}).items()
    ]
    # Variants may read other fields, so only the cells of one variant have the same fingerprint.
    versions = {(cell.spec.variant, cell.fingerprint) for cell in cells}
    if len(versions) > max(len(variants), 1) or any(c.size != cells[0].size for c in cells):
        raise user_error("the data changed while it was being read", "run the command again")
    return cells


def _refuse_equal_variants(variants: Mapping[str | None, EvalSpec], model: ModelSpec) -> None:
    """Variants that reach the model alike would show chance as a difference."""
    ignored = ignored_params(model)
    for (name, first), (other, second) in combinations(variants.items(), 2):
        keys = first.params.keys() | second.params.keys()
        differing = {key for key in keys if first.params.get(key) != second.params.get(key)}
        if differing and differing <= ignored and first.but(params=second.params) == second:
            cause = (
                f"{model.name} ignores `{min(differing)}`, so {name!r} and {other!r} are the same"
            )
            raise user_error(cause, "vary a setting that it takes, or leave out that model")


def plan_each(
    resolver: Resolver, specs: Sequence[EvalSpec], models: Sequence[ModelSpec], options: RunOptions
) -> list[EvalPlan]:
    """Raises the problems of all together."""
    problems = Problems()
    plans = []
    for spec in specs:
        with problems.collect():
            plans.append(_plan_with_checks(resolver, spec, models, options))
    problems.raise_any()
    return plans


def _plan_with_checks(
    resolver: Resolver,
    spec: EvalSpec,
    models: Sequence[ModelSpec],
    options: RunOptions,
    variant: str | None = None,
    are_rivals: bool = False,
) -> EvalPlan:
    def plan(spec: EvalSpec) -> EvalPlan:
        if are_rivals and not options.judge:
            # No model under test is offered as a judge, or each would judge itself.
            graders = spec.named_graders.items()
            spec = spec.with_graders({n: resolver.with_judges(g, (), None) for n, g in graders})
        # People's labels answer one grader's question, so a metaeval takes no checks.
        return plan_eval(resolver, spec, models, options, {}, variant, not spec.metaeval)

    return planned_with_checks(spec, resolver, plan)


def plan_eval(
    resolver: Resolver,
    spec: EvalSpec,
    models: Sequence[ModelSpec],
    options: RunOptions,
    overrides: Mapping[str, str] = {},
    variant: str | None = None,
    finds_checks: bool = False,
    **selection: Any,
) -> EvalPlan:
    if spec.variants:
        fix = f"run it by itself: harness-run {spec.name} MODEL"
        raise user_error(f"{spec.name!r} has `variants`, so it makes a table of runs", fix)
    judge = resolver.model(options.judge) if options.judge else None
    graders = spec.named_graders.items()
    spec = spec.with_graders({n: resolver.with_judges(g, models, judge) for n, g in graders})
    if options.data is not None:
        spec = spec.but(dataset=dataset_of(options.data, spec.dataset))
    if len(models) > 1 and len(models) != spec.answers.count:
        cause = f"{spec.name!r} does not compare the answers of {len(models)} models"
        raise user_error(cause, "name one, and a judge with --judge; or set `multicomp_n`")
    _check_choice_of_samples(spec, models, options)
    run = RunSpec(
        eval=spec,
        models=tuple(models),
        variant=variant,
        selection=Selection(
            limit=options.limit, sample=options.sample, shard=options.shard, **selection
        ),
        repeats=options.repeats,
        new_answers=options.answers == "new",
        allow_bad_rows=options.allow_bad_rows,
        overrides=dict(overrides),
        completions=options.completions and str(options.completions.expanduser().absolute()),
    )
    if options.sample and options.baseline and not options.unpaired:
        run = _with_baseline_first(run, StoredRun(options.baseline[0]), resolver, finds_checks)
    plan = EvalPlan(run, resolver.functions, finds_checks)
    if run.completions and spec.dataset and spec.dataset.rows is not None:
        _check_row_numbers(plan, options.data, len(spec.dataset.rows))
    return plan


def _check_choice_of_samples(
    spec: EvalSpec, models: Sequence[ModelSpec], options: RunOptions
) -> None:
    if options.limit and options.sample:
        raise user_error("--limit takes the first rows, and --sample draws at random", "keep one")
    if options.allow_bad_rows and spec.metaeval:
        raise user_error(
            "a judge is measured only on rows that are whole", "leave out --allow-bad-rows"
        )
    if options.answers != "new":
        return
    if not models:
        raise user_error("--answers new needs a model to answer", "name a MODEL")
    if options.completions:
        raise user_error("--answers new would ignore --completions", "leave out one of them")
    if spec.metaeval:
        raise user_error("the labels are about the stored answers", "leave out --answers new")


def _with_baseline_first(
    spec: RunSpec, baseline: StoredRun, resolver: Resolver, finds_checks: bool
) -> RunSpec:
    """The rows are kept in the spec, so that the run can be resumed without its baseline."""
    baseline = baseline.members.get(spec.eval.name, baseline)
    selection = spec.selection
    if baseline.members:  # It is no run of this eval, which the check of the baseline reports.
        return spec
    whole = EvalPlan(
        spec.but(selection=selection.but(sample=None, shard=None)), resolver.functions, finds_checks
    )
    old, new = sample_keys(baseline.table.keys, whole.keys)
    shared = new.row[match(new, old).same != UNMATCHED]
    rows, usual = (
        random_rows(whole.distinct_samples(), spec, selection.sample or 0, preferred)
        for preferred in (shared, None)
    )
    return spec if rows == usual else spec.but(selection=selection.but(rows=tuple(rows)))


def _check_row_numbers(plan: EvalPlan, data: object, count: int) -> None:
    """Rows from Python may have been cut out of those that the stored answers are numbered by."""
    if any("id" in sample.fields for sample in islice(plan.samples(), 1)):
        return
    if was_renumbered(data) or Completions(str(plan.spec.completions)).count_ids() > count:
        raise user_error(
            "the rows have no ids, and seem to be a part or another order of those that were "
            "answered, so their numbers would join them to the wrong answers",
            "give each row the `id` of its answer, or pass all rows in their order with `limit`",
            plan.spec.completions,
        )


def plan_resume(run: StoredRun, resolver: Resolver, options: RunOptions) -> Plan:
    evals = []
    calling = not has_nothing_to_call(run)
    if calling:
        check_resumable(run)
    for part in run.parts:
        spec = part.spec
        dataset = part.spec.eval.dataset
        if dataset and dataset.path == INLINE_ROWS:
            spec = spec.but(eval=spec.eval.but(dataset=dataset.but(folders=(str(part.path),))))
        spec = spec.but(regrades=str(part.source)) if part.source else spec
        check_trusted(spec, part, resolver, options, calling)
        evals.append(EvalPlan(spec, resolver.functions))
    return Plan.like(run, evals, resolver)


def refuse_unused_judge(plan: Plan) -> None:
    if not any(each.spec.judge_name for each in plan.evals):
        fix = (
            "leave out --judge, or grade with a judge, as in `grader: {type: judge, spec: correct}`"
        )
        raise user_error(f"{plan.name!r} has no judge, so --judge would have no effect", fix)
