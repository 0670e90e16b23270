"""`new`, `try` and `probe`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import Exit, exit_with, show
from harness.errors import user_error

Spec = Annotated[str, Argument(metavar="SPEC", help="A judge's name.")]


def new(
    name: Annotated[str, Argument(metavar="NAME", help="For the judge and its eval.")],
    template: Annotated[
        Literal["pass-fail", "rating", "pairwise", "rubric", "rag", "agent"],
        Option("--template", help="A kind of judge, or of app."),
    ] = "pass-fail",
    registry: Annotated[Path, Option(metavar="DIR", help="Where to write.")] = Path("registry"),
) -> None:
    """Write a working judge, eval and sample file to start from."""
    from harness.registry.scaffold import scaffold

    made = scaffold(name, template, registry)
    print(*(f"wrote {path}" for path in made.files), "", sep="\n")
    flag = "" if registry == Path("registry") else f" --registry {registry}"
    for purpose, command in made.commands.items():
        print(f"{purpose + ':':16} {command}{flag}")


def try_judge(
    spec: Spec,
    model: Annotated[str | None, Argument(metavar="MODEL", help="The judge's model.")] = None,
    input: Annotated[str | None, Option(metavar="TEXT", help="The case's question.")] = None,
    completion: Annotated[str | None, Option(metavar="TEXT", help="The answer to judge.")] = None,
    ideal: Annotated[str | None, Option(metavar="TEXT", help="The reference answer.")] = None,
    field: Annotated[
        list[str] | None, Option(metavar="NAME=TEXT", help="Any other field. May be repeated.")
    ] = None,
    registry: options.Registries = None,
    cache: options.Cache = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the prompt; call nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Run a judge on one case, or on its own examples as tests."""
    from harness.api.judging import judge_prompts, try_judge
    from harness.reports.judging import trial_text
    from harness.reports.text import prompt_text

    if not (model or dry_run):
        raise user_error("no model is named", f"harness try {spec} MODEL, or add --dry-run")
    named = {"input": input, "completion": completion, "ideal": ideal}
    case = {name: text for name, text in named.items() if text is not None}
    for pair in field or ():
        name, equals, text = pair.partition("=")
        case[name] = text
        if not equals:
            raise user_error(f"--field {pair!r} has no value", "write it as NAME=TEXT")
    if dry_run:
        prompts = {"prompts": judge_prompts(spec, model or "MODEL", case, registry or ())}
        return show(prompts, as_json, lambda _: "\n\n".join(map(prompt_text, prompts["prompts"])))
    result = try_judge(spec, str(model), case, registry or (), cache or "judge")
    show(result, as_json, trial_text)
    if any(each.grade.status == "failed" for each in result.cases):
        sys.exit(Exit.INCOMPLETE)
    sys.exit(Exit.DONE if all(each.ok for each in result.cases) else Exit.GATE_FAILED)


def probe(
    spec: Spec,
    data: Annotated[Path, Argument(metavar="DATA", help="Your own samples.")],
    model: Annotated[str, Argument(metavar="MODEL", help="The judge's model.")],
    passing: Annotated[
        list[str] | None,
        Option(
            metavar="CHOICE", help="A choice that passes an answer. By default, the upper half."
        ),
    ] = None,
    limit: Annotated[
        int, Option(metavar="N", min=1, help="Samples to probe, at 12 grades each.")
    ] = 50,
    registry: options.Registries = None,
    out: options.Out = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
) -> None:
    """Test a judge for biases and for being fooled."""
    flags = options.given(locals())
    from harness.api.judging import probe
    from harness.reports.judging import probe_text

    result = probe(**flags)
    show(result, as_json, probe_text)
    exit_with(result.complete)
