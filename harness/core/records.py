"""A sample, what answered it, how that was graded, and the record that holds all three."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Any, Literal

from msgspec import Struct, field

from harness.core.calls import Call
from harness.core.messages import Message
from harness.core.spending import plus

Status = Literal["graded", "invalid", "failed", "skipped"]

MAIN = "grader"
"""The name of a record's own grade: that of an eval's `grader`, or the mean of its `graders`."""
CHECKS = "checks"
"""The field in which a sample brings graders of its own, and the grader that they make together."""


class Effort(Struct, omit_defaults=True):
    """What it took the model under test to answer one sample. None is unknown."""

    latency_s: float | None = None
    cost_usd: float | None = None

    @classmethod
    def of(cls, calls: Sequence[Call], fields: Mapping[str, Any]) -> "Effort":
        """A cached reply keeps its original figures. A logged answer may bring its own."""
        if not calls:
            return cls(_amount(fields.get("latency_s")), _amount(fields.get("cost_usd")))
        latency_s = calls[0].reply.latency_s
        cost_usd = calls[0].reply.cost_usd
        for call in calls[1:]:
            latency_s = plus(latency_s, call.reply.latency_s)
            cost_usd = plus(cost_usd, call.reply.cost_usd)
        return cls(latency_s, cost_usd)


def _amount(value: Any) -> float | None:
    """Reads a duration or a cost, which a CSV file holds as text. None if it is neither."""
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < inf else None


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
    """The grades that a regrade keeps from the run before."""
    scrubbed: bool = False
    """A secret was removed from it, so no rule can grade it any more."""
    rule_grades: dict[str, "Grade"] = {}
    """What each grader's rule made of it before that."""
    original_input: Any = None
    """The row's own `input`, where `derive` has put another in its place."""
    unreadable: str = ""
    """Why its row could not be read, where that is allowed. It then fails."""
    calls: list[Call] = []
    """The calls that answered the sample."""
    earlier_effort: Effort | None = None
    """In a regrade, what the answer took in the run that it came from."""
    exchange: list[Message] = []
    """What a model was sent and its one plain reply. Any other answer has the field `messages`."""

    @property
    def effort(self) -> Effort:
        return self.earlier_effort or Effort.of(self.calls, self.fields)


class Grade(Struct, omit_defaults=True):
    status: Status
    """`invalid`: the grader gave no verdict. `failed`: a call broke. `skipped`: the grader does
    not apply to this sample."""
    score: float | None = None
    """Within the grader's `scale`: its worst when invalid, and None when failed or skipped."""
    choice: str | None = None
    reason: str = ""
    """The line that the verdict was read from, or why there is none."""
    calls: list[Call] = []
    parts: dict[str, "Grade"] = {}
    """The grades that this one combines: stages, orders, criteria or panel members."""
    details: dict[str, Any] = {}
    """What is particular to the grader, such as the value that it extracted."""
    at_best: float | None = None
    """Where a graded answer was not decided in full: the best score that it could deserve."""
    passed: bool | None = None
    """None where the grade was skipped, or has a choice but no score."""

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
    """The calls to the model under test. A judge's are in its grade."""
    grade: Grade
    """The only grader's grade, or the mean of several."""
    outputs: dict[str, Output] = {}
    named_grades: dict[str, Grade] = field(default_factory=dict, name="grades")
    scrubbed: bool = False
    """A secret was removed from it."""
    earlier_effort: Effort | None = None
    """In a regrade, what the answer took in the run that it came from."""

    @property
    def effort(self) -> Effort:
        # A conversation that broke off would look quick and cheap.
        if self.status == "failed" and self.calls and not self.outputs:
            return Effort()
        return self.earlier_effort or Effort.of(self.calls, self.sample)

    @property
    def grades(self) -> dict[str, Grade]:
        return self.named_grades or {MAIN: self.grade}

    def grade_by(self, grader: str) -> Grade:
        """The named grader's grade.

        Where the model gave no answer, each grader has the record's own, failed grade.
        """
        return self.named_grades.get(grader, self.grade)

    def judge_calls(self) -> Iterator[Call]:
        for grade in self.grades.values():
            yield from grade.all_calls()

    def all_calls(self) -> Iterator[Call]:
        yield from self.calls
        yield from self.judge_calls()
