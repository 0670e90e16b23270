"""`list` and `check`."""

import sys
from collections.abc import Mapping
from textwrap import indent, shorten
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import Exit, show

if TYPE_CHECKING:
    from harness.runs.check import Checked


def list_entries(
    registry: options.Registries = None,
    everything: Annotated[
        bool, Option("--all", help="Also the specialised judges of OpenAI Evals.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show the evals, sets, judges and models that have names."""
    from harness.registry.listing import listing
    from harness.registry.registry import Registry

    show(listing(Registry(registry or ()), everything), as_json, _listing_text)


def check(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="By default, all yours.")
    ] = None,
    registry: options.Registries = None,
    as_json: options.Json = False,
) -> None:
    """Validate specs and data without calling a model."""
    from harness.runs.check import check
    from harness.runs.resolve import Resolver

    results = check(Resolver(registry or ()), names or ())
    show(results, as_json, _check_text)
    if not all(result.ok for section in results.values() for result in section):
        sys.exit(Exit.ERROR)


def _listing_text(sections: Mapping[str, list[dict[str, str]]]) -> str:
    from harness.registry.listing import is_shipped
    from harness.reports.text import indented, table

    lines = []
    for whose, shipped in (("your", False), ("shipped", True)):
        for title, entries in sections.items():
            rows = [
                [entry["name"], shorten(entry["description"], 80, placeholder=" …")]
                for entry in entries
                if is_shipped(entry["file"]) == shipped
            ]
            if rows:
                lines += [f"{whose} {title}", *indented(table(rows, left=2)), ""]
    return "\n".join(lines).rstrip()


def _check_text(sections: Mapping[str, list["Checked"]]) -> str:
    from harness.reports.text import plural

    results = [(title[:-1], result) for title, found in sections.items() for result in found]
    lines = []
    errors = 0
    for kind, result in sorted(results, key=lambda pair: not pair[1].ok):
        if not result.ok:
            lines.append(f"ERROR  {kind} {result.name}")
            errors += 1
        elif result.samples is None:
            unread = ", data not read" if kind in ("eval", "set") else ""
            lines.append(f"ok     {kind} {result.name}{unread}")
        else:
            lines.append(f"ok     {kind} {result.name}, {plural(result.samples, 'sample')}")
        if result.problem:
            lines.append(indent(result.problem, " " * 7))
    return "\n".join([*lines, f"{len(results) - errors:,} ok, {errors:,} with errors"])
