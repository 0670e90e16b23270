"""`labels`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import show


def labels(
    run: Annotated[Path | None, Argument(metavar="[RUN]", help="A run's folder.")] = None,
    candidate: Annotated[
        Path | None, Argument(metavar="[RUN]", help="Draw only where this run's answer differs.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A new .csv or .jsonl file.")
    ] = None,
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="Samples to draw, with those already labelled.")
    ] = 100,
    fresh: Annotated[
        bool,
        Option("--fresh", help="Start a new random order, once the labelled samples are studied."),
    ] = False,
    add: Annotated[
        Path | None,
        Option(metavar="FILE", help="Store a filled sheet, a file of labels or an older run's."),
    ] = None,
    annotator: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="With -o, write the rows that NAME has not labelled. "
            "With --add, whose labels they are, where the sheet does not say.",
        ),
    ] = None,
    grader: options.Grader = None,
    registry: options.LabelRegistries = None,
    as_json: options.Json = False,
) -> None:
    """Write a blind sheet for people to label, or store their labels."""
    flags = options.given(locals())
    from harness.api.labelling import labels
    from harness.reports.sheet import labels_text

    show(labels(**flags), as_json, labels_text)
