"""A trace's model calls, each once, as the steps that went in and came out."""

from dataclasses import dataclass, replace
from typing import Any

from harness.core.messages import Message
from harness.errors import HarnessError
from harness.logs.blocks import decoded, first, turn
from harness.logs.payloads import read_payload, texts_in, turns_in
from harness.logs.spans import Span
from harness.logs.steps import Step, steps_of
from harness.logs.tally import Tally
from harness.logs.tree import Node
from harness.logs.turns import read_turns

_TEXT_KEYS = {
    "user": ("input", "question", "query", "prompt", "message", "task", "contents"),
    "assistant": ("output", "answer", "response", "result"),
}
"""Where an app's own input and output usually have their text."""


@dataclass
class ModelCall:
    span: Span
    owner: Span | None
    system: list[Message]
    asked: list[Step]
    said: list[Step]


def lend_input(nodes: list[Node], given: list[Any]) -> None:
    """Where model calls record no prompt, the first was asked what the app was `given`."""
    calls = [node.span for node in nodes if node.span.kind == "model" and not node.owner]
    calls = [span for span in calls if span.outputs]
    if given and calls and not any(map(_has_prompt, calls)):
        for span in calls:
            span.inputs = []
        calls[0].inputs = given


def _has_prompt(span: Span) -> bool:
    return any(
        not isinstance(value, dict) or first(value, *_TEXT_KEYS["user"]) or turns_in(value, "user")
        for value in map(decoded, span.inputs)
    )


def distinct_calls(nodes: list[Node]) -> list[Node]:
    """The spans of model calls. Of nested ones, it takes the innermost with input and output."""
    models = (node for node in nodes if node.span.kind == "model")
    recorded = [node for node in models if node.span.inputs or node.span.outputs]
    chosen: set[Span] = set()
    enclosing: set[Span] = set()
    for node in sorted(recorded, key=_merit):
        outer = node.outer
        if node.span in enclosing or (outer and outer.span in chosen):
            continue
        chosen.add(node.span)
        while outer and outer.span not in enclosing:
            enclosing.add(outer.span)
            outer = outer.outer
    return [node for node in recorded if node.span in chosen]


def _merit(node: Node) -> tuple[bool, bool, int]:
    return not node.span.outputs, not node.span.inputs, -node.depth


def read_call(node: Node, tally: Tally) -> ModelCall:
    """Reads a span as a model call, which works for any span that has an input.

    `tally` gains what it sets aside.
    """
    span = node.span
    own = Tally()
    try:
        asked = _fullest(span, span.inputs, "user", own)
        said = _fullest(span, span.outputs, "assistant", own)
        system = read_turns([turn("system", span.system)], own) if span.system else []
    except HarnessError as error:
        problem = error.problems[0]
        cause = f"the span {span.name[:60]!r}: {problem.cause}"
        raise HarnessError(replace(problem, cause=cause)) from None
    # Each call repeats the history, and with it what was set aside.
    tally.aside |= own.aside
    # The state that an agent returns starts with its history.
    if users := [at for at, message in enumerate(said) if message["role"] == "user"]:
        asked, said = said[: users[-1] + 1], said[users[-1] + 1 :]
    opening = next((at for at, each in enumerate(asked) if each["role"] != "system"), len(asked))
    said = [message for message in said if message["role"] != "system"]
    # An app's answer comes after the tools that ran within it.
    said_at = span.start if span.kind == "model" else max(span.end, span.start)
    return ModelCall(
        span,
        node.owner,
        asked[:opening] or system,
        steps_of(asked[opening:], span.start, inherited=True),
        steps_of(said, said_at, inherited=False),
    )


def _fullest(span: Span, forms: list[Any], role: str, tally: Tally) -> list[Message]:
    """The messages, in whichever recorded form has the most calls, results and errors."""
    readings, errors = [], []
    for form in forms:
        form = _once(form)
        own = Tally()
        is_plain = turns_in(form, role) is None
        try:
            is_answer = span.kind == "model" and role == "assistant"
            value = _text_of(form, role) if is_plain and not is_answer else form
            readings.append((is_plain, read_payload(value, role, own), own))
        except HarnessError as error:
            errors.append(error)
    if errors and all(is_plain for is_plain, _, _ in readings):
        raise errors[0]
    if not readings:
        return []
    _, messages, own = max(readings, key=lambda each: (not each[0], _detail(each[1])))
    tally.aside += own.aside
    return messages


def _once(form: object) -> object:
    """Messages are decoded once here. An answer that is JSON keeps its own text."""
    value = decoded(form)
    return value if isinstance(value, list) and value and isinstance(value[0], dict) else form


def _detail(messages: list[Message]) -> int:
    calls = sum(len(message.get("tool_calls", ())) for message in messages)
    return calls + sum((each["role"] == "tool") + ("is_error" in each) for each in messages)


def _text_of(form: object, role: str) -> object:
    if not isinstance(value := decoded(form), dict):
        return form
    if isinstance(text := first(value, *_TEXT_KEYS[role]), str):
        return text
    texts = list(texts_in(value))
    return texts[0] if len(texts) == len(value) == 1 else form
