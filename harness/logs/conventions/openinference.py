"""OpenInference's attributes, which Phoenix and Arize store."""

from harness.logs.attributes import items_at
from harness.logs.blocks import Block, decoded, first, listed, mapping
from harness.logs.conventions import Event
from harness.logs.spans import Span, id_of, kind_of


def describe(span: Span, attributes: Block, events: list[Event]) -> None:
    if not (kind := kind_of(attributes.get("openinference.span.kind"))):
        return
    span.kind = span.kind or kind
    asked, said = (
        [_turn(mapping(each)) for each in items_at(attributes, key)]
        for key in ("llm.input_messages", "llm.output_messages")
    )
    # These come first, since the raw values may be in any library's own form.
    if asked:
        span.inputs.insert(0, asked)
    if said:
        span.outputs.insert(0, said)
    span.record(attributes.get("input.value"), attributes.get("output.value"))
    if span.kind == "tool":
        span.name = id_of(attributes.get("tool.name")) or span.name
        span.call_id = span.call_id or id_of(first(attributes, "tool.id", "tool_call.id"))
    span.metadata |= mapping(attributes.get("metadata"))
    span.tags += map(str, listed(decoded(attributes.get("tag.tags"))))
    span.thread = span.thread or id_of(span.metadata.get("thread_id"))


def _turn(logged: Block) -> Block:
    """A text may be under both `content` and `contents`."""
    message = mapping(logged.get("message"))
    parts = [_part(mapping(each)) for each in listed(message.get("contents"))]
    calls = [mapping(each).get("tool_call") for each in listed(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    is_result = message.get("tool_call_id") and not calls
    return {
        "role": "tool" if is_result else message.get("role"),
        "content": parts or message.get("content"),
        "tool_calls": calls,
        "tool_call_id": message.get("tool_call_id"),
        "name": message.get("name"),
    }


def _part(logged: Block) -> Block:
    part = mapping(logged.get("message_content"))
    if "tool_call" in logged:
        return {**mapping(logged["tool_call"]), "type": "tool_call"}
    if image := mapping(part.get("image")):
        return {"type": "image", "image": image.get("image") or image}
    return {"type": "text", "text": "", **part}
