"""Measure judges against people, and correct a run's score."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

from harness.analysis import correct as correction
from harness.analysis.agreement import EPSILON, MAX_LABEL_CELLS
from harness.analysis.calibrate import calibrate
from harness.analysis.correct import Correction
from harness.api.blocking import wait_for
from harness.api.keywords import Data, MetaevalKeywords
from harness.api.running import carry_out
from harness.core.records import MAIN
from harness.datasets.load import rows_of
from harness.datasets.slices import check_slices
from harness.errors import Problems, user_error
from harness.labelling.draw import draw
from harness.labelling.queue import Queue
from harness.labelling.rows import labelled_rows
from harness.labelling.sources import source_for
from harness.labelling.store import LabelStore, Registries
from harness.runs.eval_plan import EvalPlan
from harness.runs.options import ModelLike, RunOptions
from harness.runs.plan import Plan, plan_eval
from harness.runs.resolve import Resolver, SpecLike, dataset_of
from harness.specs.eval import EvalSpec
from harness.store.run import RunLike, StoredRun
from harness.workflows.agreement_gate import check_agreement_limits, with_gate
from harness.workflows.metaeval import JudgeComparison, Metaeval
from harness.workflows.metaeval import metaeval as measure


def metaeval(
    spec: SpecLike | Sequence[SpecLike],
    data: Data | None,
    *models: ModelLike,
    by: str | None = None,
    split: Literal["dev", "test"] | None = None,
    cluster: str | None = None,
    grader: str | None = None,
    label: str | None = None,
    epsilon: float = EPSILON,
    show: int = 3,
    **keywords: Unpack[MetaevalKeywords],
) -> Metaeval | JudgeComparison:
    """Has each model judge the labelled `data` by each spec. Several judges are compared."""
    if not 0 <= epsilon <= 1:
        raise user_error(f"epsilon is {epsilon}", "give a share from 0 to 1, such as 0.2")
    if split not in (None, "dev", "test"):
        raise user_error(f"the split is {split!r}", "give dev or test")
    # A cached verdict would hide a judge that has changed under its name.
    options = RunOptions.read(
        {**keywords, "cache": keywords.get("cache") or "off"}, MetaevalKeywords
    )
    check_agreement_limits(options)
    resolver = Resolver(options.registry)
    evals = labelled_evals(resolver, spec, data, grader, cluster, label)
    judges: dict[str, ModelLike | None] = {resolver.model(model).name: model for model in models}
    several = len(evals) > 1 or len(judges) > 1
    problems = Problems()
    plans = []
    for name, each in evals.items():
        with problems.collect():
            for judge, model in judges.items() or [("", None)]:
                title = f"{name} by {judge}" if several and judge else name
                judged = options.but(judge=model)
                plans.append(plan_eval(resolver, each.but(name=title), (), judged, split=split))
    problems.raise_any()
    _check_samples(plans[0], by)
    plan = Plan(",".join(evals), plans, resolver, "judges" if several else "eval")
    run = wait_for(carry_out(plan, options))
    return with_gate(measure(run, by, epsilon, show), run)


def labelled_evals(
    resolver: Resolver,
    specs: SpecLike | Sequence[SpecLike],
    data: object,
    grader: str | None = None,
    cluster: str | None = None,
    label: str | None = None,
) -> dict[str, EvalSpec]:
    """For each judge's name, an eval that measures it on the data or on stored labels."""
    evals = _evals(resolver, specs, grader)
    judges = [each.named_graders[MAIN] for each in evals.values()]
    if label:
        evals = {n: each.but(fields=each.fields | {"choice": label}) for n, each in evals.items()}
    elif isinstance(data, str | PathLike):
        rows = labelled_rows(Path(data).expanduser(), judges, grader, resolver.registry.named)
        if rows:
            # A label has its sample's fields under their final names.
            evals = {
                name: each.but(fields={}, derive={}, dataset=None) for name, each in evals.items()
            }
            data = rows
    if isinstance(data, Iterator):
        data = rows_of(data)
    return {
        name: each.but(
            name=name,
            dataset=each.dataset if data is None else dataset_of(data, each.dataset),
            metaeval=True,
            gate=None,
            metrics=(),
            cluster=cluster or each.cluster,
        )
        for name, each in evals.items()
    }


def _evals(
    resolver: Resolver, given: SpecLike | Sequence[SpecLike], grader: str | None
) -> dict[str, EvalSpec]:
    if isinstance(given, str):
        given = given.split(",")
    elif isinstance(given, Mapping):
        given = [given]
    problems = Problems()
    evals = {}
    for number, spec in enumerate(given, 1):
        with problems.collect():
            if isinstance(spec, Mapping):
                judge = resolver.judge(spec)
                evals[judge.spec.name or f"judge-{number}"] = EvalSpec(grader=judge)
            elif resolver.is_set(name := spec.strip()):
                raise user_error(f"{name!r} is a set of evals", "name a judge, or one eval")
            elif (found := resolver.eval(name)).graders:
                if grader not in found.graders:
                    fix = f"add --grader with one of {', '.join(found.graders)}"
                    raise user_error(f"{name!r} has several graders", fix)
                evals[name] = found.but(grader=found.graders[grader], graders={})
            else:
                evals[name] = found
    problems.raise_any()
    if not evals:
        raise user_error("there is no judge to measure", "name a spec")
    return evals


def _check_samples(plan: EvalPlan, by: str | None) -> None:
    """Refuses, before anything is spent, what could not be reported afterwards."""
    if by:
        check_slices((sample.fields for sample in plan.samples()), by)
    annotators = {name for sample in plan.samples() for name in sample.fields.get("annotators", ())}
    if (samples := plan.size.samples) * len(annotators) > MAX_LABEL_CELLS:
        cause = f"{len(annotators):,} annotators over {samples:,} samples are too many to compare"
        raise user_error(cause, "give each sample's `annotators` as a list, without their names")


def correct(
    run: RunLike,
    labels: Data | None = None,
    *,
    calibration: RunLike | None = None,
    width: float | None = None,
    grader: str | None = None,
    registry: Registries = None,
) -> Correction:
    """The score that people would have given.

    `labels` is a sheet, or labels on a random draw from the run; by default, those stored.
    `calibration` is a metaeval run of the same judge, to use in their place.
    """
    if labels is not None and calibration:
        cause = "there are both labels and a calibration"
        raise user_error(cause, "keep the labels: they assume less")
    if width is not None and not 0 < width < float("inf"):
        raise user_error(f"the width is {width}", "give a number above 0, such as 0.1")
    if calibration:
        return calibrate(StoredRun(run).only_eval, StoredRun(calibration), grader)
    stored = StoredRun(run).only_eval
    queue = Queue(stored, grader=grader, store=LabelStore.of(stored, registry=registry))
    source = source_for(queue, None if labels is None else dataset_of(labels))
    return correction.correct(draw(queue, source), width)
