"""What `explain` and `export` print."""

import shlex
from pathlib import Path

from harness.causes.draft import Draft
from harness.causes.explain import Explanation, SliceFinding
from harness.causes.export import Exported
from harness.reports.sections import Sections, TextTable, terminal_text
from harness.reports.text import indented, number, p_text, plural, scored

_KINDS_SHOWN = 15


def explanation_text(result: Explanation | Draft) -> str:
    if isinstance(result, Draft):
        return _draft_text(result)
    return terminal_text(explanation_sections(result))


def explanation_sections(result: Explanation) -> Sections:
    tables = [_kinds(result)] if result.kinds else []
    notes = []
    if (rest := len(result.kinds) - _KINDS_SHOWN) > 0:
        notes.append(f"`harness explain --json` lists {plural(rest, 'more kind')}.")
    if result.slices:
        tables.append(_slices(result))
    else:
        finding = "dropped more" if result.baseline else "scores worse"
        notes.append(f"No slice {finding} than chance would explain.")
    return Sections(_title(result), tables, [], [*notes, *result.notes])


def _kinds(result: Explanation) -> TextTable:
    rows = [["kind of failure", "examples", "count", "share of samples [95% interval]"]]
    for each in result.kinds[:_KINDS_SHOWN]:
        examples = _short(", ".join(each.examples))
        rows.append([_short(each.kind), examples, f"{each.count:,}", scored(each.share)])
    return TextTable(rows)


def _title(result: Explanation) -> str:
    failures, samples = plural(result.failures, "failure"), plural(result.samples, "sample")
    about = f"{result.eval}: {scored(result.score, signed=bool(result.baseline))} on {samples}"
    return f"{about}; {failures}{' where it got worse' if result.baseline else ''}"


def _slices(result: Explanation) -> TextTable:
    signed = bool(result.baseline)
    rows = [["weak slice", "n", "difference" if signed else "score", "the rest", "p (Holm)", ""]]
    for each in result.slices:
        figures = (
            f"{each.n:,}",
            number(each.score, signed),
            number(each.rest, signed),
            p_text(each.p_holm),
        )
        remark = "a symptom, perhaps no cause" if each.symptom else ""
        rows.append([_short(slice_name(each)), *figures, remark])
    return TextTable(rows, left=1)


def slice_name(found: SliceFinding) -> str:
    is_range = found.value.startswith(("<= ", ">= "))
    return f"{found.field}{' ' if is_range else ': '}{found.value}"


def exported_text(result: Exported) -> str:
    lines = [f"Added {plural(result.added, 'sample')} to {result.file}."]
    if result.skipped:
        lines.append(f"Another {result.skipped:,} of this run's were there already.")
    if result.with_secrets:
        lines.append(f"Rows that hold [key] in place of a secret: {result.with_secrets:,}.")
    return " ".join(lines)


def _draft_text(result: Draft) -> str:
    if not result.files:
        return f"{result.prompt}\n\nNothing was sent."
    categories = indented(f"{each.name}: {each.description}" for each in result.categories)
    registry = shlex.quote(str(Path(result.files[0]).parent.parent))
    steps = [
        "Edit the categories, and count them:",
        f"  harness-run {result.name} --registry {registry} --judge MODEL",
        "The counts are unvalidated until you label some failures, and run `harness metaeval`.",
    ]
    return "\n".join([*categories, "", *(f"wrote {file}" for file in result.files), "", *steps])


def _short(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= 70 else f"{flat[:69]}…"
