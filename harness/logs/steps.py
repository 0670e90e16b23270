"""A conversation's texts, calls and results one by one, so that two records can be compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from harness.core.messages import Message, content_text
from harness.logs.blocks import call, decoded, thought
from harness.logs.spans import Span


@dataclass(slots=True, eq=False)
class Step:
    role: str
    """A message's role, or `call`."""
    text: str
    """Its content or its arguments, in a form that does not depend on what logged it."""
    items: list[Any]
    """What `Turns` reads it from."""
    id: str = ""
    name: str = ""
    time: int = 0
    inherited: bool = False
    """It was found in a model's input, not in its output."""
    span: Span | None = None
    """The tool's own record of a call."""

    def is_same(self, other: "Step") -> bool:
        """Ids decide, where both have one."""
        if self.role != other.role or self.name != other.name:
            return False
        return self.id == other.id if self.id and other.id else self.text == other.text


def steps_of(messages: Iterable[Message], time: int, inherited: bool) -> list[Step]:
    steps = []
    for message in messages:
        role = message["role"]
        calls = message.get("tool_calls", [])
        text = comparable(content_text(message.get("content")))
        before: list[Any] = []
        if message.get("content") or role != "assistant" or not (calls or inherited):
            said = {key: value for key, value in message.items() if key != "tool_calls"}
            if calls and isinstance(content := said["content"], str):
                said["content"] = [content]  # As a part, it is not searched for the same calls.
            steps.append(Step(role, text, [said], message.get("tool_call_id", "")))
        elif "reasoning" in message:
            before = [thought(message["reasoning"])]
        for each in calls:
            steps.append(call_step(each["id"], **each["function"]))
            steps[-1].items = [*before, *steps[-1].items]
            before = []
    for step in steps:
        step.time = time
        step.inherited = inherited
    return steps


def call_step(id_: str, name: str, arguments: object) -> Step:
    return Step("call", comparable(arguments), [call(id_, name, arguments)], id_, name)


def comparable(value: object) -> str:
    if isinstance(value := decoded(value), str):
        return " ".join(value.split())
    return msgspec.json.encode(value, order="sorted").decode()


def starts_with(steps: Sequence[Step], start: Sequence[Step]) -> bool:
    """Whether the steps begin with `start`.

    At the same place, an equal call is the same, since a history may give it another id.
    """
    return len(start) <= len(steps) and all(
        a.is_same(b) or (a.role, a.name, a.text) == (b.role, b.name, b.text)
        for a, b in zip(start, steps, strict=False)
    )


class Known:
    """Finds a step among many in constant time."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._steps: dict[tuple[str, ...], Step] = {}
        self.add(steps)

    def add(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._steps["text", step.role, step.name, step.text] = step
            self._steps["id", step.role, step.name, step.id, "" if step.id else step.text] = step

    def find(self, step: Step) -> Step | None:
        if not step.id:
            return self._steps.get(("text", step.role, step.name, step.text))
        with_id = self._steps.get(("id", step.role, step.name, step.id, ""))
        return with_id or self._steps.get(("id", step.role, step.name, "", step.text))
