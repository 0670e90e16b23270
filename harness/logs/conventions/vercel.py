"""The Vercel AI SDK's own telemetry."""

from harness.logs.attributes import under
from harness.logs.blocks import Block, decoded, first
from harness.logs.conventions import Event
from harness.logs.spans import Span, id_of


def describe(span: Span, attributes: Block, events: list[Event]) -> None:
    own = under(attributes, "ai")
    if "toolCall.name" in own:
        span.kind = "tool"
        span.name = id_of(own["toolCall.name"])
        span.call_id = id_of(own.get("toolCall.id"))
        asked = first(own, "toolCall.args", "toolCall.input")
        span.record(asked, first(own, "toolCall.result", "toolCall.output"))
    elif "prompt.messages" in own:
        span.kind = "model"
        span.record(asked=own["prompt.messages"])
        said = first(own, "response.text", "response.object")
        calls = own.get("response.toolCalls")
        if said or calls:
            reply = {"role": "assistant", "content": said, "tool_calls": decoded(calls)}
            span.outputs.insert(0, reply)
    span.metadata |= under(own, "telemetry.metadata")
    span.thread = span.thread or id_of(own.get("telemetry.metadata.sessionId"))
