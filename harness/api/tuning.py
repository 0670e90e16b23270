"""Improve a judge from its disagreements with people."""

import shlex
import shutil
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Unpack, overload

from msgspec.structs import replace

from harness.api.auditing import labelled_evals
from harness.api.blocking import wait_for
from harness.api.keywords import Data, PathName, TuneKeywords
from harness.core.identity import digest
from harness.errors import user_error
from harness.registry.registry import Registry
from harness.reports.tuning import file_comments
from harness.runs.folder import new_folder, slug
from harness.runs.options import ModelLike, RunOptions
from harness.runs.plan import Plan, plan_eval
from harness.runs.preview import Preview
from harness.runs.resolve import Resolver, SpecLike
from harness.specs.eval import EvalSpec
from harness.specs.graders import JudgeGraderSpec
from harness.specs.judge import JudgeSpec
from harness.specs.model import ModelSpec
from harness.tuning.estimate import estimate
from harness.tuning.halves import Halves, split
from harness.tuning.judge_file import check_new, free_name, judge_yaml, write_new
from harness.tuning.search import Search
from harness.tuning.steps import Plans, Steps, Stopped
from harness.workflows.tuning import Rows, Tuning, changes, with_test_results

EXAMPLES = 4
ROUNDS = 8
MAX_EXAMPLES = 50
MAX_ROUNDS = 1000
_COPY = "judge.yaml"


@overload
def tune(
    spec: SpecLike,
    data: Data,
    model: ModelLike | None = None,
    *,
    output: PathName | None = None,
    writer: ModelLike | None = None,
    examples: int = EXAMPLES,
    rounds: int = ROUNDS,
    cluster: str | None = None,
    grader: str | None = None,
    label: str | None = None,
    dry_run: Literal[False] = False,
    **keywords: Unpack[TuneKeywords],
) -> Tuning: ...


@overload
def tune(
    spec: SpecLike,
    data: Data,
    model: ModelLike | None = None,
    *,
    output: PathName | None = None,
    writer: ModelLike | None = None,
    examples: int = EXAMPLES,
    rounds: int = ROUNDS,
    cluster: str | None = None,
    grader: str | None = None,
    label: str | None = None,
    dry_run: Literal[True],
    **keywords: Unpack[TuneKeywords],
) -> Preview: ...


def tune(
    spec: SpecLike,
    data: Data,
    model: ModelLike | None = None,
    *,
    output: PathName | None = None,
    writer: ModelLike | None = None,
    examples: int = EXAMPLES,
    rounds: int = ROUNDS,
    cluster: str | None = None,
    grader: str | None = None,
    label: str | None = None,
    dry_run: bool = False,
    **keywords: Unpack[TuneKeywords],
) -> Tuning | Preview:
    """Writes a better judge to `output`, if it finds one."""
    _check_effort(examples, rounds, writer)
    options = RunOptions.read(keywords, TuneKeywords)
    file = Path(output).expanduser() if output else None
    if file:
        check_new(file, options.out and options.out / _COPY)
    resolver = Resolver(options.registry)
    evals = labelled_evals(resolver, spec, data, grader, cluster, label)
    labelled, original = _only_judge(evals, model is not None)
    whole = plan_eval(resolver, labelled, (), options.but(judge=model))
    rewriter = resolver.model(writer) if writer else None
    plans = Plans(resolver, whole)
    halves = split(whole, original.worked_examples)
    if dry_run:
        return wait_for(estimate(plans, halves, examples, rewriter, rounds))
    if file is None:
        raise user_error("no file is named for the new judge", "add -o FILE, such as tuned.yaml")

    name = whole.spec.eval.name
    judge = whole.spec.judge_name or ""
    out = options.out or new_folder(Plan(name, [whole], resolver), slug(f"tune-{name}"))
    steps = Steps(out, plans, options, wait_for)
    rows = Rows(len(halves.dev), len(halves.test))
    result = Tuning.begun(name, judge, str(out), rows, steps.usage)
    identity = {
        "the judge": digest(original.model_dump(exclude_defaults=True, mode="json"), judge),
        "the data": digest(whole.fingerprint, whole.spec.eval.cluster),
        "the search": digest(examples, rewriter and (rewriter.name, rounds)),
    }
    again = f"run the same `harness tune` command with --out {shlex.quote(str(out))}"
    search = Search(steps, halves.dev)
    notes = []
    with steps.opened(identity):
        try:
            result, found = _search_and_measure(result, search, halves, examples, rewriter, rounds)
        except Stopped as reason:
            notes.append(f"Stopped, since {reason}. To go on, {again}")
        except BaseException:
            if steps.holds_work():
                steps.note(f"What is done is kept. To finish, {again}")
            elif not options.out:
                shutil.rmtree(out)
            raise
        else:
            result = replace(result, complete=not steps.failed)
            if steps.failed:
                notes.append(f"Verdicts that failed: {steps.failed:,}. To retry them, {again}")
            if result.improved:
                result = _written(result, found.but(rubric=original.rubric), file, resolver)
    notes = [*search.notes, *notes, *result.notes]
    return replace(result, attempts=search.attempts, usage=steps.usage, notes=notes)


def _check_effort(examples: int, rounds: int, writer: ModelLike | None) -> None:
    for name, value, least, most in (
        ("examples", examples, 0, MAX_EXAMPLES),
        ("rounds", rounds, 1, MAX_ROUNDS),
    ):
        if not (isinstance(value, int) and least <= value <= most):
            raise user_error(f"`{name}` is {value!r}", f"give a count from {least} to {most:,}")
    if writer and not find_spec("gepa"):
        cause = "a writer needs the gepa package, which is not installed"
        raise user_error(cause, "in a clone of judge-harness: pip install '.[tune]'")


def _only_judge(evals: Mapping[str, EvalSpec], has_model: bool) -> tuple[EvalSpec, JudgeSpec]:
    """A rubric's judge is tuned on single criteria, so the eval is returned without the rubric."""
    found, *others = evals.values()
    if others:
        raise user_error("several judges are named", "tune one at a time")
    if not isinstance(grader := found.grader, JudgeGraderSpec):
        fix = "name a judge, such as `correct`"
        raise user_error(f"{found.name!r} is not graded by a judge alone", fix)
    if not (has_model or grader.models):
        raise user_error("no model is named to judge", "name one after DATA")
    return found.but(grader=grader.but(spec=grader.spec.but(rubric=None))), grader.spec


def _search_and_measure(
    result: Tuning,
    search: Search,
    halves: Halves,
    examples: int,
    writer: ModelSpec | None,
    rounds: int,
) -> tuple[Tuning, JudgeSpec]:
    """Searches and measures. Returns the result, and the judge that its `after` describes."""
    steps = search.steps
    if writer:
        steps.check_writer(writer)
    search.try_threshold()
    search.try_examples(examples)
    if writer:
        from harness.tuning.rewriting import try_rewriting

        try_rewriting(search, writer, rounds)
    original = steps.plans.grader.spec
    chosen = search.chosen()
    before = steps.judge("the original, on unseen rows", original, halves.test)
    after = chosen and steps.judge("the tuned judge, on unseen rows", chosen, halves.test)
    result = replace(result, changes=list(changes(original, chosen or original)))
    return with_test_results(result, before, after or before), chosen or original


def _written(result: Tuning, spec: JudgeSpec, file: Path, resolver: Resolver) -> Tuning:
    name = free_name(file, resolver.registry)
    write_new(file, judge_yaml(name, spec, file_comments(result)), Path(result.run) / _COPY)
    is_registered = name in Registry(resolver.registry.paths).entries("modelgraded")
    notes = []
    if not is_registered:
        notes.append("To use it by that name, move the file into registry/modelgraded/.")
    return replace(result, name=name, output=str(file), notes=notes)
