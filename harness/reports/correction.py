"""A corrected score, for the terminal."""

from collections.abc import Iterator

from harness.analysis.correct import Correction
from harness.reports.figure_rows import agreement_rows, annotator_rows
from harness.reports.text import Line, labelled, part_of, plural, scored

_METHODS = {"ppi": "padded PPI++", "rogan-gladen": "Rogan-Gladen"}


def correction_text(result: Correction) -> str:
    return "\n".join([result.run, "", *labelled(_rows(result)), "", *result.notes])


def _rows(result: Correction) -> Iterator[Line]:
    corrected = f"{scored(result.corrected)}  (95% interval, {_METHODS[result.method]})"
    yield "corrected", corrected if result.corrected else "not available"
    size = f"  ({plural(result.raw.n, 'sample')})" if result.raw else ""
    stopped = " (stopped early)" if result.stopped_early else ""
    yield "judge alone", scored(result.raw) + size + stopped
    if alone := result.labels_alone:
        yield "labels alone", f"{scored(alone)}  ({plural(alone.n, 'sample')})"
    if result.selected:
        yield "the run has", part_of(result.selected)
    if result.agreement:
        yield from agreement_rows(result.agreement)
    if result.annotators:
        yield from annotator_rows(result.annotators, result.agreement)
