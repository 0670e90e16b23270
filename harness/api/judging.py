"""One judge on a trial case, on its own examples, and against tricks."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Unpack

from harness.api.blocking import wait_for
from harness.api.keywords import Data, ProbeKeywords
from harness.api.running import carry_out
from harness.core.messages import Prompt
from harness.datasets.conversations import with_conversation
from harness.datasets.ids import unique_ids
from harness.datasets.load import read_samples
from harness.errors import Problems, user_error
from harness.graders.build import build_grader
from harness.models.pool import ModelPool
from harness.runs.options import CacheMode, ModelLike, RunOptions
from harness.runs.plan import Plan, plan_eval
from harness.runs.resolve import Resolver, SpecLike, dataset_of
from harness.runs.trial import Case, Trial, Tried
from harness.specs.eval import EvalSpec
from harness.workflows.probe import Probes, passing_choices, probe_results
from harness.workflows.tricks import probe_rows

PROBED_SAMPLES = 50


def try_judge(
    spec: str, model: str, case: Case, registry: Sequence[Path], cache: CacheMode
) -> Tried:
    """Runs the judge on one case or, if none is given, on its own examples."""
    return wait_for(_trial(spec, model, case, registry).run(ModelPool(cache=cache)))


def judge_prompts(spec: str, model: str, case: Case, registry: Sequence[Path]) -> list[Prompt]:
    """What the judge would be sent for the case, or for its first example."""
    return wait_for(_trial(spec, model, case, registry).first_prompts())


def _trial(spec: str, model: str, case: Case, registry: Sequence[Path]) -> Trial:
    resolver = Resolver(registry)
    grader = resolver.judge(spec).but(model=resolver.model(model))
    if not (case or grader.spec.examples):
        fix = "give a case with --input, --completion and --field, or add `examples` to the judge"
        raise user_error(f"the judge {spec!r} has no examples to try", fix)
    return (
        Trial(grader, [case]) if case else Trial(grader, grader.spec.examples, f"{spec}, example")
    )


def probe(
    spec: SpecLike,
    data: Data,
    model: ModelLike,
    *,
    limit: int = PROBED_SAMPLES,
    passing: Sequence[str] = (),
    **keywords: Unpack[ProbeKeywords],
) -> Probes:
    """Tests a judge for biases and for being fooled, on the first `limit` samples."""
    # A cached reply is no repeat, so it would make any judge look steady.
    options = RunOptions.read(keywords, ProbeKeywords).but(cache="off")
    resolver = Resolver(options.registry)
    judge = resolver.judge(spec).but(model=resolver.model(model))
    eval = EvalSpec(name=f"probe-{judge.spec.name or 'judge'}", grader=judge)
    grader = build_grader(judge)
    field = eval.answers.fields[0]
    problems = Problems()
    choices = passing_choices(judge.spec.name, grader, passing)
    read = read_samples(dataset_of(data), problems, wanted={"id", "input", "ideal", *grader.reads})
    samples = list(islice(unique_ids(read, problems), limit))
    trial = Trial(judge, [])
    for sample in samples:
        with problems.collect(sample.file, sample.line):
            sample.fields = with_conversation(sample.fields)
            trial.prepared(sample.fields | {field: ""})
    problems.raise_any()
    options = options.but(data=list(probe_rows(samples, field, choices[0])))
    plan = Plan(eval.name, [plan_eval(resolver, eval, judge.models, options)], resolver, "probe")
    return probe_results(wait_for(carry_out(plan, options)), choices, by_score=not passing)
