"""What a server's reply holds, whichever API it came through, and how that becomes a `Reply`."""

import json
from typing import Any

from msgspec import Struct

from harness.core.calls import CallFailed, Reply, Token, well_formed
from harness.core.messages import FunctionCall, ToolCall
from harness.models.prices import cost_usd
from harness.models.remote.errors import Transient
from harness.specs.model import ModelSpec

# Finish reasons. Any other one ends a complete reply.
_CUT_OFF = {
    "length",
    "max_output_tokens",
    "max_tokens",
    "model_context_window_exceeded",
    "model_length",
}
_FILTERED = {"blocklist", "content_filter", "prohibited_content", "recitation", "safety", "spii"}
_INTERRUPTED = {
    "abort",
    "cancelled",
    "error",
    "failed",
    "in_progress",
    "insufficient_system_resource",
    "queued",
}
_LONGEST_NAME = 200


class Completion(Struct):
    text: str
    finish_reason: str
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    logprobs: Any = None
    """A list with an entry for each token, not yet checked."""


def tool_call(id: object, name: object, arguments: object) -> ToolCall:
    """Some servers give the arguments as an object, and not as JSON text."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    function = FunctionCall(name=str(name), arguments=text)
    return ToolCall(id=str(id or ""), type="function", function=function)


def as_reply(completion: Completion, body: dict[str, Any], spec: ModelSpec) -> Reply:
    """Raises unless the model itself, or its token limit, ended the reply."""
    # Gemini adds its own reason, as in `content_filter: RECITATION`.
    finish = completion.finish_reason.partition(":")[0].lower()
    if finish in _FILTERED:
        raise CallFailed("the provider's content filter withheld the reply")
    if finish in _INTERRUPTED:
        raise Transient(f"the reply broke off, with the finish reason {finish!r}")
    if not (finish or completion.text or completion.tool_calls):
        raise Transient("the reply is empty, and has no finish reason")
    reply = Reply(
        well_formed(completion.text),
        finish in _CUT_OFF,
        reasoning=well_formed(completion.reasoning),
    )
    for call in completion.tool_calls:
        parts = call["id"], call["function"]["name"], call["function"]["arguments"]
        reply.tool_calls.append(tool_call(*map(well_formed, parts)))
    if isinstance(served := body.get("model"), str):
        reply.served = well_formed(served[:_LONGEST_NAME])
    if completion.logprobs:
        reply.tokens = _tokens(completion.logprobs)
    if isinstance(usage := body.get("usage"), dict):
        _add_usage(reply, usage, body.get("service_tier"), spec)
    return reply


def usage_only(body: Any, spec: ModelSpec) -> Reply | bool:
    """The usage in a response that holds no usable reply, for `Failure.billed`."""
    reply = Reply("")
    if isinstance(body, dict) and isinstance(usage := body.get("usage"), dict):
        _add_usage(reply, usage, body.get("service_tier"), spec)
    return False if reply.input_tokens is None else reply


def reports_cache_writes(body: dict[str, Any]) -> bool:
    usage = body.get("usage")
    return isinstance(usage, dict) and _count(_details(usage), "cache_write_tokens") is not None


def _details(usage: dict[str, Any]) -> Any:
    return usage.get("prompt_tokens_details") or usage.get("input_tokens_details")


def _add_usage(reply: Reply, usage: dict[str, Any], tier: object, spec: ModelSpec) -> None:
    # No prompt is empty, so 0 input tokens means that the server did not count.
    read = _count(usage, "prompt_tokens", "input_tokens") or None
    written = _count(usage, "completion_tokens", "output_tokens")
    if read is None:
        written = written or None
    elif total := _count(usage, "total_tokens"):  # Gemini counts thinking only in the total.
        written = max(written or 0, total - read)
    reply.input_tokens = read
    reply.output_tokens = written
    reply.cost_usd = None if spec.price else _reported_cost(usage)
    if reply.cost_usd is None:
        details = _details(usage)
        reply.cost_usd = cost_usd(
            spec,
            read,
            written,
            cache_read_tokens=_count(details, "cached_tokens") or 0,
            cache_write_tokens=_count(details, "cache_write_tokens", "cache_creation_tokens") or 0,
            service_tier=tier if isinstance(tier, str) else None,
        )


def _reported_cost(usage: dict[str, Any]) -> float | None:
    """OpenRouter's. With the user's own provider key, `cost` is only OpenRouter's fee."""
    cost = _number(usage, "cost")
    if cost is None or not usage.get("is_byok"):
        return cost
    upstream = _number(usage.get("cost_details"), "upstream_inference_cost")
    return None if upstream is None else cost + upstream


def _number(holder: Any, name: str) -> float | None:
    value = holder.get(name) if isinstance(holder, dict) else None
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**40 else None


def _count(holder: Any, *names: str) -> int | None:
    for name in names:
        if (value := _number(holder, name)) is not None:
            return int(value)
    return None


def _tokens(places: Any) -> tuple[Token, ...]:
    try:
        return tuple(map(_token, places))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        return ()


def _token(place: dict[str, Any]) -> Token:
    options = [*(place.get("top_logprobs") or ()), place]
    # JSON cannot hold minus infinity, and OpenAI writes -9999 for it.
    odds = {well_formed(o["token"]): min(0.0, max(-9999.0, float(o["logprob"]))) for o in options}
    return Token(well_formed(place["token"]), odds)
