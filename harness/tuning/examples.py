"""Picks labelled rows to show a judge as worked examples."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from harness.core.identity import canonical
from harness.core.messages import as_text, images, is_chat
from harness.core.records import Sample
from harness.datasets.values import cell_text
from harness.graders.judges.judge import JudgeGrader
from harness.graders.judges.prompt import JudgePrompt
from harness.specs.answers import answers_for
from harness.specs.graders import JudgeGraderSpec
from harness.tuning.halves import LabelledRow, balanced

MAX_EXAMPLE_BYTES = 6000
"""An example is billed again with every verdict."""


def example_sets(
    grader: JudgeGraderSpec, rows: Sequence[LabelledRow], missed: Collection[str], count: int
) -> Iterator[tuple[str, list[LabelledRow]]]:
    """The sets of examples to try, each with its title.

    Hard cases teach most, but are also where labels are wrong.
    """
    choices = own_choices(grader)
    usable = [row for row in rows if row.label in choices and _is_usable(grader, row)]
    hard = _one_for_each_question(sorted(usable, key=lambda row: row.id not in missed), count)
    typical = _one_for_each_question([row for row in reversed(usable) if row not in hard], count)
    for title, chosen in (("examples that it missed", hard), ("typical examples", typical)):
        if chosen:
            yield title, chosen


def own_choices(grader: JudgeGraderSpec) -> tuple[str, ...]:
    """The choices that the model is offered. People may also call a tie between two orders."""
    return JudgeGrader(grader, None).choices


def as_example(grader: JudgeGraderSpec, row: LabelledRow) -> dict[str, Any]:
    return {**shown_fields(grader, row), "choice": row.label}


def shown_fields(grader: JudgeGraderSpec, row: LabelledRow) -> dict[str, str | list[str]]:
    """The fields of a row that the judge sees, as text."""
    answers = answers_for([grader])
    fields = dict(row.fields)
    if not grader.spec.show_reasoning and answers.count == 1:
        fields |= zip(answers.fields, answers.answers(fields), strict=True)
    shown = JudgePrompt(grader, "", answers.count).shown(Sample(row.id, fields))
    return {
        name: list(map(cell_text, value))
        if isinstance(value, list) and not is_chat(value)
        else as_text(value)
        for name, value in shown.items()
    }


def _is_usable(grader: JudgeGraderSpec, row: LabelledRow) -> bool:
    """Short, without images, and with a label that no annotator disputed."""
    shown = shown_fields(grader, row)
    return (
        all(vote == row.label for vote in row.fields.get("annotators", {}).values())
        and bool(shown)
        and len(canonical(shown)) <= MAX_EXAMPLE_BYTES
        and not any(map(images, row.fields.values()))
    )


def _one_for_each_question(rows: Sequence[LabelledRow], count: int) -> list[LabelledRow]:
    first: dict[int, LabelledRow] = {}
    for row in rows:
        first.setdefault(row.question, row)
    return balanced(list(first.values()))[:count]
