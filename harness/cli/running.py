"""`run`, `resume`, `regrade` and `merge`. Each hands its flags on, under their own names."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import exit_with, note, show

if TYPE_CHECKING:
    from harness.reports.run import Run

FailUnder = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]X",
        help="Exit 1 if the score, with ungraded samples at their worst, is under X. "
        "NAME is a grader, a part, a member, a metric or pass_rate. May be repeated.",
    ),
]
FailOver = Annotated[
    list[str] | None,
    Option(metavar="NAME=X", help="Exit 1 if that figure is over X. May be repeated."),
]
Margin = Annotated[
    float | None,
    Option(metavar="M", min=0, help="Exit 1 unless a drop of M from the baseline is ruled out."),
]
FailIfWorse = Annotated[
    bool, Option("--fail-if-worse", help="Exit 1 on a clear drop from the baseline.")
]
StopEarly = Annotated[
    bool,
    Option("--stop-early", help="Stop once the gate, or the best of several models, is settled."),
]


def run(
    eval: Annotated[str, Argument(metavar="EVAL", help="An eval, a set, or a judge with --data.")],
    model: Annotated[
        list[str] | None,
        Argument(
            metavar="[MODEL]...",
            help="Such as ollama:llama3.2. Several make a table. "
            "Leave it out if every sample brings its answer.",
        ),
    ] = None,
    registry: options.Registries = None,
    judge: options.Judge = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="Samples to use in place of the eval's own.")
    ] = None,
    completions: Annotated[
        Path | None, Option(metavar="FILE", help="Stored answers to grade, joined by id.")
    ] = None,
    answers: Annotated[
        Literal["stored", "new"] | None,
        Option(help="Where rows bring answers: grade those, or have MODEL answer anyway."),
    ] = None,
    allow_bad_rows: Annotated[
        bool,
        Option("--allow-bad-rows", help="A row that cannot be read fails, and the run goes on."),
    ] = False,
    out: options.Out = None,
    tag: options.Tags = None,
    limit: options.Limit = None,
    sample: options.Sample = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Every Nth sample, for `harness merge` to join.")
    ] = None,
    repeats: options.Repeats = 1,
    by: options.By = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = None,
    max_cost: options.MaxCost = None,
    engine: options.Engine = "local",
    batch: options.Batch = None,
    fail_under: FailUnder = None,
    fail_over: FailOver = None,
    baseline: options.Baselines = None,
    unpaired: options.Unpaired = False,
    margin: Margin = None,
    fail_if_worse: FailIfWorse = False,
    corrected: options.Corrected = False,
    no_gate: options.NoGate = False,
    stop_early: StopEarly = False,
    allow_code_change: options.AllowCodeChange = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Run an eval or an eval set, or compare several models on an eval."""
    flags = options.given(locals(), "dry_run")
    from harness.api import running
    from harness.reports.judging import preview_text

    if dry_run:
        show(running.dry_run(**flags), as_json, preview_text)
    else:
        finish(running.run(**flags), as_json)


def resume(
    run: options.RunFolder,
    registry: options.Registries = None,
    by: options.By = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = None,
    max_cost: options.MaxCost = None,
    engine: options.Engine = "local",
    batch: options.Batch = None,
    fail_under: FailUnder = None,
    fail_over: FailOver = None,
    baseline: options.Baselines = None,
    unpaired: options.Unpaired = False,
    margin: Margin = None,
    fail_if_worse: FailIfWorse = False,
    corrected: options.Corrected = False,
    no_gate: options.NoGate = False,
    stop_early: StopEarly = False,
    allow_code_change: options.AllowCodeChange = False,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Finish a run, and ask again for the samples that failed.

    It keeps the run's --batch, --concurrency, --cache and --max-cost, unless it is given others.
    """
    flags = options.given(locals())
    from harness.api import running

    finish(running.resume(**flags), as_json)


def regrade(
    run: options.RunFolder,
    judge: options.Judge = None,
    spec: Annotated[
        str | None, Option(metavar="NAME", help="A judge spec to use in place of the eval's.")
    ] = None,
    grader: options.Grader = None,
    registry: options.Registries = None,
    out: options.Out = None,
    tag: options.Tags = None,
    by: options.By = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = None,
    max_cost: options.MaxCost = None,
    engine: options.Engine = "local",
    batch: options.Batch = None,
    fail_under: FailUnder = None,
    fail_over: FailOver = None,
    corrected: options.Corrected = False,
    no_gate: options.NoGate = False,
    allow_code_change: options.AllowCodeChange = False,
    allow_import: options.AllowImport = None,
    as_json: options.Json = False,
) -> None:
    """Grade a run's answers again, as a new run."""
    flags = options.given(locals())
    from harness.api import running

    finish(running.regrade(**flags), as_json)


def merge(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="The folder of each shard.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="The merged run's folder.")] = None,
    no_gate: options.NoGate = False,
    allow_code_change: options.AllowCodeChange = False,
    as_json: options.Json = False,
) -> None:
    """Join the shards of a run into one run, and apply its gate."""
    flags = options.given(locals())
    from harness.api import running

    finish(running.merge(**flags), as_json)


def finish(done: "Run", as_json: bool) -> NoReturn:
    from harness.reports.summary import summary_text

    summary = done.figures
    gate = done.figures.gate
    show(summary, as_json, summary_text)
    if gate and not gate.passed:
        outcome = "fails" if gate.status == "failed" else f"is {gate.status}"
        note(f"The gate {outcome}: {gate.reason}.")
    exit_with(summary.complete, [gate])
