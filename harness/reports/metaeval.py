"""Judges against people, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from harness.analysis.figures import Figures
from harness.reports.figure_rows import grader_rows
from harness.reports.summary import summary_rows
from harness.reports.text import (
    cost_text,
    dollars,
    estimate,
    gate_text,
    indented,
    labelled,
    plural,
    row_name,
    scored,
    table,
)
from harness.workflows.metaeval import Disagreement, JudgeComparison, Metaeval

_LENGTH_SHOWN = 1200


def metaeval_text(result: Metaeval | JudgeComparison) -> str:
    blocks = _comparison(result) if isinstance(result, JudgeComparison) else _one_judge(result)
    return "\n\n".join(filter(None, [*blocks, "\n".join(result.notes)]))


def _one_judge(result: Metaeval) -> Iterator[str]:
    judged = f", judged by {result.judge}," if result.judge else ""
    yield f"{result.eval}{judged} against people (95% intervals)"
    of_run = [row for row in summary_rows(result) if row[0] in ("samples", "failed", "judge use")]
    if result.gate:
        of_run.append(("gate", gate_text(result.gate)))
    yield "\n".join(labelled([*grader_rows(result), *of_run, ("stored in", result.run)]))
    if result.slices:
        yield _table(result.by, result.slices)
    if examples := result.disagreements.examples:
        count = result.disagreements.count
        yield f"Disagreements, the widest {len(examples):,} of {count:,} (--show N for more)"
        yield from map(_disagreement, examples)


def _comparison(result: JudgeComparison) -> Iterator[str]:
    judges = {judge.eval: judge for judge in result.judges}
    yield f"{plural(len(judges), 'judge')} against people (95% intervals)"
    more = {
        "per 1,000": [dollars(judge.cost_per_1000_usd) for judge in result.judges],
        "against the first": [
            scored(judge.difference, signed=True) if judge.difference else ""
            for judge in result.judges
        ],
    }
    yield _table("judge", judges, more)
    for name, judge in judges.items():
        if judge.slices:
            yield f"{name}\n{_table(judge.by, judge.slices)}"
    rows = [("best", f"{result.best}, by kappa")] if result.best else []
    if result.cheapest:
        rows.append(("cheapest", f"{result.cheapest}, of those not clearly worse than the best"))
    rows += [("failed", f"{name}: {cause}") for name, j in judges.items() for cause in j.failures]
    if result.samples.unrun:
        rows.append(("unrun", plural(result.samples.unrun, "sample")))
    if result.gate:
        rows.append(("gate", gate_text(result.gate)))
    rows += [("spent", cost_text(result.usage)), ("stored in", result.run)]
    yield "\n".join(labelled(rows))


def _cells(figures: Figures) -> Iterator[tuple[str, str]]:
    if agreement := figures.agreement:
        yield "n", f"{agreement.n:,}"
        yield "agreement", estimate(agreement.accuracy, agreement.accuracy_interval)
        yield "kappa", estimate(agreement.kappa, agreement.kappa_interval)
    if position := figures.position:
        yield "each order", estimate(position.mean_accuracy, position.mean_accuracy_interval)
        yield "orders agree", estimate(position.consistency, position.consistency_interval)
    if correlation := figures.correlation:
        for name, found in (("pearson", correlation.pearson), ("spearman", correlation.spearman)):
            yield name, scored(found) if found else "n/a"
    yield "invalid", f"{figures.samples.invalid:,}"
    yield "failed", f"{figures.samples.failed:,}"


def _table(title: str, lines: Mapping[str, Figures], more: Mapping[str, Sequence[str]] = {}) -> str:
    """A column for each figure that some line has."""
    cells = [dict(_cells(figures)) for figures in lines.values()]
    columns = {name: [line.get(name, "") for line in cells] for each in cells for name in each}
    names = (row_name(name) for name in lines)
    rows = [[title, *columns, *more], *zip(names, *columns.values(), *more.values(), strict=True)]
    return "\n".join(indented(table(rows)))


def _disagreement(example: Disagreement) -> str:
    rows = [*example.fields.items(), ("reasoning", example.reasoning), ("note", example.note)]
    lines = labelled([(name, _shortened(text)) for name, text in rows if text.strip()])
    title = f"  {example.id}: people {example.human}, judge {example.judge}"
    return "\n".join([title, *indented(lines)])


def _shortened(text: str) -> str:
    """What matters, such as a verdict, is mostly at one end or the other."""
    text = " ".join(text.split())
    half = _LENGTH_SHOWN // 2
    return text if len(text) <= _LENGTH_SHOWN else f"{text[:half]} … {text[-half:]}"
