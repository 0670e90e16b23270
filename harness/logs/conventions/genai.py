"""OpenTelemetry's GenAI conventions: in attributes, in events, or in the older numbered keys."""

from typing import Any

from harness.logs.attributes import items_at
from harness.logs.blocks import Block, decoded, first, listed, mapping
from harness.logs.conventions import Event
from harness.logs.spans import Span, id_of
from harness.logs.turns import holds_turns, is_content

_MODEL_CALLS = ("chat", "text_completion", "generate_content", "completion")


def describe(span: Span, attributes: Block, events: list[Event]) -> None:
    # Pydantic AI once logged its events in one attribute.
    listed_events = map(mapping, listed(decoded(attributes.get("events"))))
    events = events + [(str(event.get("event.name")), event) for event in listed_events]
    if any(event.get("content") == "<elided>" for _, event in events):
        events = []  # Google's instruments write this where content is not captured.
    operation = first(attributes, "gen_ai.operation.name", "llm.request.type")
    is_tool = first(attributes, "gen_ai.tool.name", "gen_ai.tool.call.id")
    if operation == "execute_tool" or (is_tool and not operation):
        _tool(span, attributes, events)
    else:
        forms = len(span.inputs)
        _messages(span, attributes, events)
        is_unnamed = not (operation or span.kind or "gen_ai.agent.name" in attributes)
        if operation in _MODEL_CALLS or (is_unnamed and len(span.inputs) > forms):
            span.kind = "model"
    span.thread = span.thread or id_of(first(attributes, "session.id", "gen_ai.conversation.id"))


def _tool(span: Span, attributes: Block, events: list[Event]) -> None:
    span.kind = "tool"
    span.name = id_of(first(attributes, "gen_ai.tool.name", "tool_name")) or span.name
    span.call_id = id_of(attributes.get("gen_ai.tool.call.id")) or span.call_id
    by_name = dict(events)
    span.record(
        first(attributes, "gen_ai.tool.call.arguments", "tool_arguments"),
        first(attributes, "gen_ai.tool.call.result", "tool_response"),
    )
    span.record(
        by_name.get("gen_ai.tool.message", {}).get("content"),
        by_name.get("gen_ai.choice", {}).get("message"),
    )
    if "error.type" in attributes or attributes.get("gen_ai.tool.status") == "error":
        span.error = span.error or ""


def _messages(span: Span, attributes: Block, events: list[Event]) -> None:
    for source in (attributes, *(event for _, event in events)):
        span.record(source.get("gen_ai.input.messages"), source.get("gen_ai.output.messages"))
        span.record(source.get("gen_ai.prompt"), source.get("gen_ai.completion"))
        span.system = span.system or decoded(source.get("gen_ai.system_instructions"))
    span.record(
        [_turn(each, "user") for each in items_at(attributes, "gen_ai.prompt")],
        [_turn(each, "assistant") for each in items_at(attributes, "gen_ai.completion")],
    )
    span.record(
        [
            _turn(event, name.split(".")[1])
            for name, event in events
            if name.startswith("gen_ai.") and name.endswith(".message")
        ],
        [_choice(event) for name, event in events if name == "gen_ai.choice"],
    )


def _choice(event: Block) -> Any:
    said = first(event, "message", "content")
    message = decoded(said)
    is_turn = isinstance(message, dict) and (message is said or holds_turns(message))
    return _turn(message if is_turn else {**event, "content": said}, "assistant")


def _turn(logged: object, role: str) -> Block:
    """A turn from logged content, which is text or the JSON text of its parts."""
    turn = mapping(logged)
    turn = mapping(turn.get("gen_ai.event.content")) or turn
    content = decoded(turn.get("content"))
    if isinstance(turn.get("content"), dict) and "parts" in content:
        turn = content
    if not (isinstance(content, list) and is_content(content)):
        content = turn.get("content")
    return {
        "role": turn.get("role") or role,
        "content": turn.get("parts") or (None if content == "null" else content),
        "tool_calls": turn.get("tool_calls") or turn.get("function_call"),
        "tool_call_id": first(turn, "tool_call_id", "id"),
    }
