"""Numbers and foreign text, as every report shows them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from harness.analysis.comparison import Comparison
from harness.analysis.figures import Gate, ModelUsage, Selected, Usage
from harness.core.messages import Prompt, as_messages, as_text
from harness.core.records import Grade
from harness.stats.intervals import Estimate
from harness.stats.scores import Score

Line = tuple[str, str]
"""A label and its text."""

_IDS_SHOWN = 10
_LONGEST_NAME = 60


def number(value: float | None, signed: bool = False) -> str:
    return "n/a" if value is None else f"{value:{'+' if signed else ''}.3f}"


def p_text(p: float, equals: str = "") -> str:
    return "< 0.001" if p < 0.001 else f"{equals}{p:.3f}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def estimate(value: float | None, interval: Sequence[float] | None, signed: bool = False) -> str:
    """A value with its 95% interval."""
    if value is None or not interval:
        return number(value, signed)
    low, high = (number(end, signed) for end in interval)
    return f"{number(value, signed)} [{low}, {high}]"


def scored(figure: Estimate | None, signed: bool = False) -> str:
    return estimate(figure.value, figure.interval, signed) if figure else "no score"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${max(amount, 0.0001):.4f}"


def seconds(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:.3f} s"


def small_dollars(amount: float | None) -> str:
    """Formats the price of one answer, which is often a small part of a cent."""
    if amount is None:
        return "unknown"
    return f"${np.format_float_positional(amount, 3, fractional=False, trim='-')}"


def changed_data(added: int, removed: int) -> str:
    return f"{added:,} added and {removed:,} removed, which are in no difference"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def row_name(name: str) -> str:
    """A name from the user's data, short and on one line."""
    return " ".join(name.split())[:_LONGEST_NAME]


def with_direction(name: str, figure: Score | Comparison | None) -> str:
    return name if figure is None or figure.higher_is_better else f"{name} (lower is better)"


def some(ids: Sequence[str]) -> str:
    return ", ".join([*ids[:_IDS_SHOWN], *(["…"] if len(ids) > _IDS_SHOWN else [])])


def part_of(selected: Selected) -> str:
    whole = "the data's samples" if selected.of is None else f"{selected.of:,}"
    return f"{selected.samples:,} of {whole}"


def gate_text(gate: Gate) -> str:
    return f"{'passed' if gate.passed else gate.status.upper()}: {gate.reason}"


def labelled(rows: Iterable[Line]) -> list[str]:
    rows = list(rows)
    width = max((len(label) for label, _ in rows), default=0)
    indent = "\n" + " " * (width + 4)
    return [f"  {label:{width}}  {indent.join(text.splitlines())}" for label, text in rows]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def table(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Aligned lines. The first `left` columns are set flush left, and the rest flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


def prompt_text(prompt: Prompt) -> str:
    """Each message under its role."""
    return "\n".join(f"[{m['role']}]\n{as_text([m])}" for m in as_messages(prompt))


def outcome(grade: Grade) -> str:
    """The choice, with a rule's reason for it. A judge's reason is only its verdict again."""
    if grade.status == "skipped":
        return "skipped"
    repeats_a_judge = any(grade.reason == each.reason for each in _judged(grade))
    reason = f" ({grade.reason})" if grade.reason and not repeats_a_judge else ""
    return f"{grade.choice or ''}{reason}"


def _judged(grade: Grade) -> Iterator[Grade]:
    """The grade and those of its parts that a model gave."""
    if grade.calls:
        yield grade
    for part in grade.parts.values():
        yield from _judged(part)


def cost_text(use: ModelUsage | Usage) -> str:
    if not use.estimated_usd:
        return dollars(use.cost_usd)
    unreported = plural(use.estimated_calls, "unreported call")
    return (
        f"{dollars(use.cost_usd)} ({dollars(use.estimated_usd)} of it estimated, for {unreported})"
    )
