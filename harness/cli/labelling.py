"""`labels`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import show


def labels(
    run: options.RunFolder,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A new .csv or .jsonl file.")
    ],
    candidate: Annotated[
        Path | None, Argument(metavar="[RUN]", help="Draw only where this run's answer differs.")
    ] = None,
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="Samples to draw, with those already labelled.")
    ] = 100,
    grader: options.Grader = None,
    as_json: options.Json = False,
) -> None:
    """Write a blind sheet for people to label."""
    flags = options.given(locals())
    from harness.api.labelling import labels
    from harness.reports.sheet import sheet_text

    show(labels(**flags), as_json, sheet_text)
