"""A sample, what answered it, how that was graded, and the record that holds all three."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, field

from harness.core.calls import Call
from harness.core.messages import Message

Status = Literal["graded", "invalid", "failed"]

MAIN = "grader"
"""The name of a record's own grade: that of an eval's `grader`, or the mean of its `graders`."""


class Output(Struct, omit_defaults=True):
    """One answer, kept whole. Its text is the sample's field of the same name."""

    model: str = ""
    """Empty where the answer came with the data."""
    messages: list[Message] = []
    """What followed the input, with its tool calls, images and reasoning."""
    fields: list[str] = []
    """The other fields that the answer added to the sample, such as `context`."""

    @property
    def reasoning(self) -> str:
        return self.messages[-1].get("reasoning", "") if self.messages else ""


class Sample(Struct):
    """One row of an eval's data. Once answered, its `fields` hold the answers' texts too."""

    id: str
    fields: dict[str, Any]
    row: int = 0
    """The row's index in the data, before any filter."""
    repeat: int = 0
    file: str = ""
    line: int | None = None
    outputs: dict[str, Output] = {}
    grades: dict[str, "Grade"] = {}
    """Those that a regrade keeps from the run before."""
    scrubbed: bool = False
    """A secret was removed from it, so no rule can grade it any more."""
    rule_grades: dict[str, "Grade"] = {}
    """What each grader's rule made of it before that."""
    original_input: Any = None
    """The row's own `input`, where `derive` has put another in its place."""


class Grade(Struct, omit_defaults=True):
    status: Status
    """`invalid`: the judge gave no verdict. `failed`: a call or the grader itself broke."""
    score: float | None = None
    """Within the grader's `scale`: its lowest when invalid, and None when failed."""
    choice: str | None = None
    reason: str = ""
    """The line that the verdict was read from, or why there is none."""
    calls: list[Call] = []
    parts: dict[str, "Grade"] = {}
    """The grades that this one combines: stages, orders, criteria or panel members."""
    details: dict[str, Any] = {}
    """What is particular to the grader, such as the value that it extracted."""
    at_best: float | None = None
    """Where a graded answer was not decided in full: the highest score that it could deserve."""

    @property
    def reasoning(self) -> str:
        """What its judges wrote, or else its `reason`."""
        replies = [call.reply.text.strip() for call in self.calls]
        parts = [f"{name}: {part.reasoning}" for name, part in self.parts.items()]
        return "\n".join([*replies, *parts]) or self.reason

    def all_calls(self) -> Iterator[Call]:
        yield from self.calls
        for part in self.parts.values():
            yield from part.all_calls()


class Outcome(Struct, omit_defaults=True):
    """The head of a record, which is much quicker to read than the whole."""

    id: str
    row: int
    repeat: int
    status: Status
    score: float | None
    choice: str | None


class Record(Outcome):
    """One line of `samples.jsonl`."""

    sample: dict[str, Any]
    """The sample's fields, with the answers that were graded."""
    calls: list[Call]
    """Those to the model under test. A judge's are in its grade."""
    grade: Grade
    """The only grader's grade, or the mean of several."""
    outputs: dict[str, Output] = {}
    named_grades: dict[str, Grade] = field(default_factory=dict, name="grades")
    scrubbed: bool = False
    """A secret was removed from it."""

    @property
    def grades(self) -> dict[str, Grade]:
        return self.named_grades or {MAIN: self.grade}

    def grade_by(self, grader: str) -> Grade:
        """Where the model gave no answer, each grader has the record's own, failed grade."""
        return self.named_grades.get(grader, self.grade)

    def judge_calls(self) -> Iterator[Call]:
        for grade in self.grades.values():
            yield from grade.all_calls()

    def all_calls(self) -> Iterator[Call]:
        yield from self.calls
        yield from self.judge_calls()
