"""`rank`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import exit_with, show


def rank(
    spec: Annotated[
        str | None, Argument(metavar="[SPEC]", help="A pairwise judge, such as `pairwise`.")
    ] = None,
    runs: Annotated[
        list[Path] | None,
        Argument(metavar="[RUN...]", help="A run of each model, or a table of several."),
    ] = None,
    judge: options.Judge = None,
    battles: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Rate these: rows of model_a, model_b, winner and any human vote, "
            "or an earlier ranking's folder.",
        ),
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="People's votes on an earlier ranking's battles.")
    ] = None,
    cluster: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Names each battle's question. By default, question_id or the like.",
        ),
    ] = None,
    length_control: Annotated[
        bool, Option("--length-control", help="Also rate as if the answers were equally long.")
    ] = False,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="N of the questions, drawn at random.")
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Take no verdicts from earlier rankings.")
    ] = False,
    registry: options.Registries = None,
    out: options.Out = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = None,
    max_cost: options.MaxCost = None,
    engine: options.Engine = "local",
    batch: options.Batch = None,
    allow_code_change: options.AllowCodeChange = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Rate models from pairwise battles."""
    flags = options.given(locals(), "spec", "runs")
    from harness.api.ranking import rank
    from harness.reports.judging import preview_text
    from harness.reports.ranking import ranking_text
    from harness.runs.preview import Preview

    result = rank(spec, runs or (), **flags)
    if isinstance(result, Preview):
        show(result, as_json, preview_text)
    else:
        show(result, as_json, ranking_text)
        exit_with(result.complete)
