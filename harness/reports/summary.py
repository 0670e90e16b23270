"""A run's summary as a few labelled lines, for the terminal and for Markdown."""

from collections.abc import Callable, Iterator, Mapping

from harness.analysis.figures import Figures, Metrics, Summary, Usage
from harness.reports.figure_rows import grader_rows
from harness.reports.model_table import best_row, model_tables
from harness.reports.sections import Sections, TextTable, terminal_text
from harness.reports.text import (
    Line,
    changed_data,
    cost_text,
    number,
    part_of,
    plural,
    row_name,
    scored,
    seconds,
    small_dollars,
    some,
    with_direction,
)
from harness.store.table import Counts

_SHOWN_ELSEWHERE = ("score", "metascore", "macro_f1")
_WEIGHTS = {"equal": "members weigh the same", "samples": "weighted by samples"}


def summary_text(summary: Summary) -> str:
    return terminal_text(summary_sections(summary), stored_in=summary.run)


def summary_sections(summary: Summary) -> Sections:
    shown = [TextTable(rows) for rows in _tables(summary)]
    return Sections(title(summary), shown, list(summary_rows(summary)), summary.notes, summary.gate)


def title(summary: Summary) -> str:
    judged = f", judged by {summary.judge}" if summary.judge else ""
    variant = "" if summary.variant is None else f" ({summary.variant})"
    tested = plural(len(summary.runs), "run") if summary.runs else summary.model + variant
    return f"{summary.eval}{':' if summary.runs else ' on'} {tested}{judged}"


def _tables(summary: Summary) -> Iterator[list[list[str]]]:
    """A set's members, an eval's graders, and the slices, each as rows under a header."""
    if summary.runs:
        yield from model_tables(summary)
        return
    if summary.subsets:
        yield _counted("eval", summary.subsets)
    if len(summary.subsets) > 1 and summary.graders:
        yield _counted("grader", summary.graders)
    for name, part in summary.subsets.items() or [("", summary)]:
        within = f"{name}: " if name else ""
        if part.graders:
            yield _counted(f"{within}grader", part.graders)
        if part.slices:
            yield _slices(f"{within}{part.by}", part.slices, list(part.graders))


def summary_rows(summary: Summary) -> Iterator[Line]:
    if summary.runs:
        yield best_row(summary)
        yield "samples", _table_samples(summary)
    else:
        yield from _score_rows(summary)
        yield from _baseline_rows(summary)
        yield "samples", _samples(summary)
    for cause, count in summary.failures.items():
        yield "failed", f"{count:,} × {' '.join(cause.split())[:200]}"
    if others := summary.samples.failed - sum(summary.failures.values()):
        yield "failed", f"{others:,} with other causes; `harness view` shows each"
    for cause, count in summary.exceptions.items():
        yield "invalid", f"{count:,} × {cause}"
    yield from _figure_rows(summary)
    for name, figures in summary.graders.items():
        rows = (row for row in _figure_rows(figures) if row[0] != "metrics")
        yield from ((f"{name} {label}", text) for label, text in rows)
    yield from _effort_rows(summary)
    yield from _usage_rows(summary.usage)
    if summary.run_tags:
        tags = [f"{key}={value}" for key, value in summary.run_tags.items()]
        if summary.commit:
            tags.append(f"commit {summary.commit[:10]}")
        yield "tagged", ", ".join(tags)


def _counted(kind: str, parts: Mapping[str, Figures]) -> list[list[str]]:
    rows = [[kind, "score [95% interval]", "samples", "invalid", "failed"]]
    for name, part in parts.items():
        counts = part.samples.total, part.samples.invalid, part.samples.failed
        title = with_direction(name, part.score)
        rows.append([title, scored(part.score), *(f"{count:,}" for count in counts)])
    if any(part.samples.skipped for part in parts.values()):
        column = ["skipped", *(f"{part.samples.skipped:,}" for part in parts.values())]
        rows = [[*row, text] for row, text in zip(rows, column, strict=True)]
    return _with_differences(rows, parts)


def _slices(by: str, slices: Mapping[str, Figures], graders: list[str]) -> list[list[str]]:
    rows = [[by, "score [95% interval]", *graders, "n", "invalid", "failed"]]
    for name, each in slices.items():
        scores = [each.score, *(each.graders[grader].score for grader in graders)]
        counts = each.score.n if each.score else 0, each.samples.invalid, each.samples.failed
        rows.append([row_name(name), *map(scored, scores), *(f"{n:,}" for n in counts)])
    return _with_differences(rows, slices)


def _with_differences(rows: list[list[str]], parts: Mapping[str, Figures]) -> list[list[str]]:
    found = [part.difference for part in parts.values()]
    column = ["from the baseline", *(scored(each, signed=True) if each else "" for each in found)]
    return [[*row, text] for row, text in zip(rows, column, strict=True)] if any(found) else rows


def _score_rows(summary: Summary) -> Iterator[Line]:
    if not (score := summary.score):
        judged = summary.samples.graded + summary.samples.invalid
        why = "this run has choices, but no scores" if judged else "nothing was graded"
        yield "score", f"none: {'see the notes' if summary.subsets else why}"
        return
    low, high = score.scale
    remarks = [f"95% interval, n = {score.n:,}" if score.interval else f"n = {score.n:,}"]
    if (low, high) != (0, 1):
        remarks.append(f"scale {low:g} to {high:g}")
    if score.weights:
        remarks.append(_WEIGHTS.get(str(score.weights), "weighted as the set says"))
    if len(summary.graders) > 1:
        remarks.append("the mean of the graders")
    if any(each.score and not each.score.higher_is_better for each in summary.graders.values()):
        remarks.append("reversed where lower is better")
    if not score.higher_is_better:
        remarks.append("lower is better")
    if summary.stopped_early:
        remarks.append("stopped early")
    yield "score", f"{scored(score)}  ({', '.join(remarks)})"
    if score.bounds[0] != score.bounds[1] and not summary.stopped_early:
        worst, best = map(number, score.bounds)
        yield "bounds", f"{worst} to {best}, had each ungraded sample scored lowest or highest"
    if summary.pass_rate and summary.pass_rate.value != score.value:
        yield "pass rate", f"{scored(summary.pass_rate)}  (pass every grader that applies)"


def _baseline_rows(summary: Summary) -> Iterator[Line]:
    if (before := summary.baseline) and summary.difference:
        yield "baseline", f"{scored(before.score)}  {before.model}  ({before.run})"
        changed = f"{before.n:,} pairs: {before.improved:,} better, {before.worsened:,} worse"
        changed = changed if before.paired else f"{before.n:,} samples, unpaired"
        yield "difference", f"{scored(summary.difference, signed=True)}  ({changed})"
        if before.added or before.removed:
            yield "data", changed_data(before.added, before.removed)
        if before.corrected:
            yield "corrected", f"{scored(before.corrected, signed=True)}  (by people's labels)"
        for name, found in before.corrected_graders.items():
            yield "corrected", f"{name}: {scored(found, signed=True)}  (by people's labels)"
        if before.worsened_ids:
            yield "worsened", some(before.worsened_ids)


def _table_samples(summary: Summary) -> str:
    each = _planned(next(iter(summary.subsets.values())))
    return f"{each} for each run: in all {counts_text(summary.samples)}"


def _samples(summary: Summary) -> str:
    return f"{_planned(summary)}: {counts_text(summary.samples)}; {summary.cut_off:,} cut off"


def _planned(summary: Summary) -> str:
    counts = summary.samples
    repeats = summary.repeats
    if summary.repeats_vary:
        part = f"{part_of(summary.selected)}, in " if summary.selected else ""
        return f"{part}{counts.total:,} answers, up to {repeats} each"
    total = part_of(summary.selected) if summary.selected else f"{counts.total // repeats:,}"
    if repeats > 1:
        total += f" × {repeats} repeats"
    return total


def counts_text(counts: Counts) -> str:
    unrun = f", {counts.unrun:,} unrun" if counts.unrun else ""
    skipped = f", {counts.skipped:,} skipped" if counts.skipped else ""
    ungraded = f"{counts.invalid:,} invalid, {counts.failed:,} failed{skipped}{unrun}"
    return f"{counts.graded:,} graded, {ungraded}"


def _figure_rows(figures: Figures) -> Iterator[Line]:
    yield from _metric_rows(figures.metrics)
    for name, figure in list(figures.repeated.items())[-2:]:
        yield name, scored(figure)
    yield from grader_rows(figures)


def _metric_rows(metrics: Metrics) -> Iterator[Line]:
    counts = {k.removeprefix("counts/"): n for k, n in metrics.items() if k.startswith("counts/")}
    if counts:
        yield "choices", "   ".join(f"{choice}: {count:,}" for choice, count in counts.items())
    others = [
        f"{name} {value:,}" if isinstance(value, int) else f"{name} {number(value)}"
        for name, value in metrics.items()
        if not (name.startswith("counts/") or "@" in name or name in _SHOWN_ELSEWHERE)
    ]
    if others:
        yield "metrics", ", ".join(others)


def _effort_rows(summary: Summary) -> Iterator[Line]:
    before = summary.baseline.figures if summary.baseline else {}

    def shown(name: str, as_text: Callable[[float | None], str]) -> str:
        was = f" (was {as_text(before[name])})" if name in before else ""
        return as_text(getattr(summary, name)) + was

    if summary.latency_p50_s is not None:
        yield (
            "latency",
            f"median {shown('latency_p50_s', seconds)}, p95 {shown('latency_p95_s', seconds)}",
        )
    if summary.cost_per_sample_usd:
        yield "cost", f"{shown('cost_per_sample_usd', small_dollars)} for each answer"


def _usage_rows(usage: Usage) -> Iterator[Line]:
    for use in usage.models:
        calls = plural(use.calls, "call")
        cached = f" ({use.cached:,} reused)" if use.cached else ""
        tokens = "tokens unknown"
        if use.input_tokens is not None and use.output_tokens is not None:
            tokens = f"{use.input_tokens:,} tokens in, {use.output_tokens:,} out"
        shared_role = sum(other.role == use.role for other in usage.models) > 1
        who = f"{use.model}: " if shared_role else ""
        yield f"{use.role} use", f"{who}{calls}{cached}, {tokens}, {cost_text(use)}"
