"""What `harness labels` has done, for the terminal."""

from pathlib import Path
from shlex import join

from harness.labelling.sheet import Sheet
from harness.labelling.sources import Added, NewOrder
from harness.reports.text import plural


def labels_text(result: Sheet | Added | NewOrder) -> str:
    if isinstance(result, NewOrder):
        return (
            f"{result.run} and later runs of {result.eval} have a new random order. "
            "Earlier labels count where it reaches their answers."
        )
    if isinstance(result, Added):
        found = f"{result.file}: {plural(result.labels, 'label')}"
        return "\n".join([f"{found}; {result.added:,} added to {result.store}.", *result.notes])
    return "\n".join([*result.notes, *_sheet_lines(result)])


def _sheet_lines(sheet: Sheet) -> list[str]:
    command = ["harness", "correct" if len(sheet.runs) == 1 else "compare", *sheet.runs]
    if sheet.is_ranking:
        command = ["harness", "rank", "--battles", str(Path(sheet.runs[0]).parent)]
    if sheet.grader:
        command += ["--grader", sheet.grader]
    drew = f"{sheet.drawn:,} of {sheet.of:,} {sheet.unit}, drawn at random"
    lines = [f"{sheet.file}: {plural(sheet.rows, 'row')} for {drew}."]
    if sheet.reused:
        lines.append(
            f"Answers that need no row, as they have a label or repeat another: {sheet.reused:,}."
        )
    if not sheet.rows:
        return [*lines, f"Nothing is left to label. Run: {join(command)}"]
    return [
        *lines,
        f"Fill `choice` with {' or '.join(sheet.choices)}, from the top, skipping none, "
        "and put your name under `annotator`.",
        f"Label all {sheet.rows:,} before you look: each early look may find a false difference.",
        f"Then run: {join([*command, '--labels', sheet.file])}",
    ]
