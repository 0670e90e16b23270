"""A run as Markdown, short enough for a pull request."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TextIO

import numpy as np
from msgspec.structs import astuple

from harness.analysis.figures import Baseline, Figures, Summary
from harness.analysis.gate_rule import EFFORT, PASS_RATE
from harness.analysis.readings import named_scores
from harness.core.messages import as_text, printable
from harness.core.records import MAIN, Record
from harness.reports.run import Run
from harness.reports.sections import Sections
from harness.reports.summary import summary_sections
from harness.reports.text import (
    changed_data,
    number,
    outcome,
    scored,
    seconds,
    small_dollars,
    with_direction,
)
from harness.stats.intervals import UNIT
from harness.stats.scores import Score

_LOWEST = 10
_EXCERPT = 200
_LABELS = {
    MAIN: "score",
    PASS_RATE: "pass rate",
    "latency_p50_s": "latency, median",
    "latency_p95_s": "latency, p95",
    "cost_per_sample_usd": "cost of an answer",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]")
# On a code host these would notify people, or link to issues and sites.
_LINKING = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)")


def write_markdown(run: Run, file: TextIO) -> None:
    blocks = _of_ranking(run) if run.manifest.kind == "battles" else _of_scores(run)
    file.write("\n\n".join(blocks) + "\n")


def _of_ranking(run: Run) -> list[str]:
    """Imports the analysis late, since that needs SciPy."""
    from harness.reports.ranking import ranking_sections
    from harness.workflows.ranking import ranking_of

    sections = ranking_sections(ranking_of(run))
    return [*_opening(sections), *_notes(sections), *_details(sections)]


def _of_scores(run: Run) -> list[str]:
    summary = run.figures
    before = run.figures.baseline
    sections = summary_sections(summary)
    blocks = _opening(sections)
    if not summary.runs and (summary.score or summary.graders):
        blocks.append(_table(_overview(summary)))
    if before and summary.difference:
        blocks.append(_text(_compared_with(before)))
    if before:
        blocks += map(_text, _corrections(before))
    blocks += _notes(sections)
    if before and before.regressions:
        header = "id", "input", "baseline's answer", "this answer", "reason"
        rows = [header, *map(astuple, before.regressions)]
        blocks += ["#### The worst regressions", _table(rows)]
    if lowest := _lowest(run):
        table = _table([("id", "input", "answer", "verdict"), *lowest])
        blocks.append(_folded("The lowest-scoring samples", [table]))
    details = list(_details(sections))
    if summary.score and not summary.runs:
        details = [_folded("All figures", details)]
    return blocks + details


def _corrections(before: Baseline) -> Iterator[str]:
    differences = {f"difference in {name}": each for name, each in before.corrected_graders.items()}
    for what, found in {"difference": before.corrected, **differences}.items():
        if found:
            yield f"Corrected by people's labels, the {what} is {scored(found, signed=True)}."


def _opening(sections: Sections) -> list[str]:
    if gate := sections.gate:
        return [f"### Gate {gate.status}: {_text(sections.title)}", _text(f"{gate.reason}.")]
    return [f"### {_text(sections.title)}"]


def _notes(sections: Sections) -> list[str]:
    return [f"> {_text(note)}" for note in sections.notes]


def _overview(summary: Summary) -> list[list[str]]:
    """Each grader, part and member, the pass rate, latency and cost. No column is empty."""
    before = summary.baseline.figures if summary.baseline else {}
    rows = [
        ["", "baseline", "this run [95% interval]", "difference [95% interval]"],
        *_score_rows(summary, before),
        *_effort_rows(summary, before),
    ]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def _score_rows(summary: Summary, before: Mapping[str, float]) -> Iterator[list[str]]:
    def row(name: str, label: str, score: Score | None, figures: Figures | None) -> list[str]:
        was = number(before[name]) if name in before else ""
        difference = figures.difference if figures else None
        change = scored(difference, signed=True) if difference else ""
        return [with_direction(label, score), was, scored(score), change]

    for name, score in named_scores(summary).items():
        if not _adds_nothing(summary, name):
            is_a_grader = name == MAIN or name in summary.graders
            label = _LABELS.get(name, name.removeprefix(f"{MAIN}."))
            yield row(name, label, score, summary.of_grader(name) if is_a_grader else None)
    for name, member in summary.subsets.items():
        yield row(name, name, member.score, member)


def _adds_nothing(summary: Summary, name: str) -> bool:
    """Whether this figure is missing, or only repeats another row."""
    if name == PASS_RATE:
        rate = summary.pass_rate
        score = summary.score
        return rate is None or (score is not None and rate.value == score.value)
    return name == MAIN and len(summary.graders) == 1


def _effort_rows(summary: Summary, before: Mapping[str, float]) -> Iterator[list[str]]:
    for name in EFFORT:
        shown = small_dollars if name.endswith("usd") else seconds
        old = before.get(name)
        new = getattr(summary, name)
        if old is None and new is None:
            continue
        change = "" if old is None or new is None else _signed(new - old, shown)
        yield [_LABELS[name], "" if old is None else shown(old), shown(new), change]


def _signed(change: float, shown: Callable[[float], str]) -> str:
    return f"{'-' if change < 0 else '+'}{shown(round(abs(change), 12))}"


def _compared_with(before: Baseline) -> str:
    if not before.paired:
        return f"Against {before.run}, unpaired."
    changes = f"{before.improved:,} better and {before.worsened:,} worse"
    data = ""
    if before.added or before.removed:
        data = f" Samples: {changed_data(before.added, before.removed)}."
    pairs = f"the {before.n:,} samples that both scored"
    return f"Against {before.run}, the difference is on {pairs}: {changes}.{data}"


def _details(sections: Sections) -> Iterator[str]:
    yield from (_table(each.rows) for each in sections.tables)
    yield _table([("", ""), *(line for line in sections.lines if "\n" not in line[1])])
    for label, text in sections.lines:
        if "\n" in text:  # An indented block shows its text as it is.
            yield f"**{_text(label)}**"
            yield "\n".join(f"    {line}" for line in printable(text).splitlines())


def _folded(title: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([f"<details><summary>{title}</summary>", *blocks, "</details>"])


def _lowest(run: Run) -> list[list[str]]:
    """A row for each of the lowest records that did not pass or score under their scale's best."""
    found = []
    for name, part in run.evals.items():
        prefix = f"{name}: " if len(run.parts) > 1 else ""
        merits = part.table.by_record().upright().on(UNIT).value
        indices = np.flatnonzero((part.table.passed() == 0) | (merits < 1))
        merits = np.nan_to_num(merits)
        indices = indices[merits[indices].argsort(kind="stable")[:_LOWEST]]
        found += [
            (merits[n], _row(part, record, prefix))
            for n, record in zip(indices, part.table.records(indices), strict=True)
        ]
    return [row for _, row in sorted(found, key=itemgetter(0))[:_LOWEST]]


def _row(run: Run, record: Record, prefix: str) -> list[str]:
    answer, asked = next(iter(run.answers.inputs.items()), ("completion", "input"))
    named = ", ".join(f"{name}: {outcome(grade)}" for name, grade in record.named_grades.items())
    verdict = (named or outcome(record.grade)) if record.status == "graded" else record.grade.reason
    name = prefix + run.record_name(record)
    cells = [name, record.sample.get(asked, ""), record.sample.get(answer, ""), verdict or ""]
    texts = map(as_text, cells)
    return [text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…" for text in texts]


def _table(rows: Sequence[Iterable[str]]) -> str:
    header, *body = ([_text(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def _text(text: str) -> str:
    flat = printable(" ".join(text.split()))
    return _LINKING.sub("\u200b", _MARKUP.sub(r"\\\g<0>", flat))
