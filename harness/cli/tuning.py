"""`tune`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.cli.auditing import Cluster, LabelField, LabelledData
from harness.cli.output import exit_with, show


def tune(
    spec: Annotated[str, Argument(metavar="SPEC", help="The judge's name.")],
    data: LabelledData,
    model: Annotated[
        str | None, Argument(metavar="MODEL", help="The model that judges; else the eval's own.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A new YAML file for the tuned judge."),
    ] = None,
    writer: Annotated[
        str | None, Option("--writer", metavar="MODEL", help="Have this model rewrite the prompt.")
    ] = None,
    rounds: Annotated[int, Option(metavar="N", help="The most rewrites to ask for.")] = 8,
    examples: Annotated[int, Option(metavar="N", help="Worked examples to try; 0 for none.")] = 4,
    cluster: Cluster = None,
    grader: options.Grader = None,
    label: LabelField = None,
    registry: options.Registries = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The tuning's folder. If it holds this tuning, continue it."),
    ] = None,
    limit: options.Limit = None,
    concurrency: options.Concurrency = None,
    cache: options.Cache = None,
    max_cost: options.MaxCost = None,
    allow_code_change: options.AllowCodeChange = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Improve a judge from its disagreements with people."""
    flags = options.given(locals())
    from harness.api.tuning import tune
    from harness.reports.judging import preview_text
    from harness.reports.tuning import tuning_text
    from harness.runs.preview import Preview

    result = tune(**flags)
    if isinstance(result, Preview):
        show(result, as_json, preview_text)
    else:
        show(result, as_json, tuning_text)
        exit_with(result.complete)
