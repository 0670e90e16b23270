"""What a user's function returned, as a reply."""

from collections.abc import Mapping
from typing import Any

import msgspec

from harness.core.calls import MAX_REPLY_BYTES, CallFailed, Reply, well_formed
from harness.core.messages import Message, Prompt, as_messages, content_text
from harness.core.records import CHECKS, Effort
from harness.errors import HarnessError
from harness.logs.stored import is_conversation, read_conversation

_FORMS = "text, a list of messages, or a dict with `completion` or `messages`"
_AS_ANSWER = 'to have it graded as JSON, return {"completion": VALUE}'


def read_result(name: str, result: object, prompt: Prompt) -> Reply:
    if isinstance(result, str):
        reply = Reply(well_formed(str.__str__(result)))
        size = len(reply.text)
    elif isinstance(result, list | tuple | Mapping):
        try:
            encoded = msgspec.json.encode(result, enc_hook=_plain)
            reply = _structured(name, msgspec.json.decode(encoded), prompt)
            size = len(encoded)
        except (TypeError, ValueError, RecursionError, HarnessError) as error:
            cause = error.problems[0].cause if isinstance(error, HarnessError) else error
            raise CallFailed(f"{name} returned what cannot be stored: {cause}") from None
    else:
        raise CallFailed(f"{name} returned {type(result).__name__}, not {_FORMS}")
    if size > MAX_REPLY_BYTES:
        raise CallFailed(f"{name} returned more than {MAX_REPLY_BYTES:,} characters")
    return reply


def _plain(value: Any) -> object:
    """Libraries' messages and documents are mostly Pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _structured(name: str, result: Any, prompt: Prompt) -> Reply:
    is_turns = isinstance(result, list) or "role" in result
    if isinstance(result, list) and result and not is_conversation(result):
        raise CallFailed(f"{name} returned a list that is no conversation; {_AS_ANSWER}")
    fields = {"messages": result} if is_turns else result
    if CHECKS in fields:
        raise CallFailed(f"{name} returned `checks`, which only the eval's data may have")
    text, turns = fields.pop("completion", None), fields.pop("messages", None)
    if text is None and not turns:
        cause = f"{name} returned a {type(result).__name__} with no answer"
        raise CallFailed(f"{cause}; return {_FORMS}; {_AS_ANSWER}")
    messages = _after(prompt, read_conversation(turns)) if turns else []
    if text is None and not messages:
        raise CallFailed(f"{name} returned a conversation in which the assistant says nothing")
    if text is None:
        said = (
            content_text(m.get("content")) for m in reversed(messages) if m["role"] == "assistant"
        )
        text = next(filter(str.strip, said), "")
    text = text if isinstance(text, str) else msgspec.json.encode(text).decode()
    cost_usd = _cost(name, fields.pop("cost_usd", None))
    return Reply(text, messages=messages, fields=fields, cost_usd=cost_usd)


def _cost(name: str, given: object) -> float | None:
    cost_usd = Effort.of((), {"cost_usd": given}).cost_usd
    if cost_usd is None and given is not None:
        raise CallFailed(f"{name} returned the `cost_usd` {given!r:.40}, which is no amount")
    return cost_usd


def _after(prompt: Prompt, conversation: list[Message]) -> list[Message]:
    """The app's own part, whether or not it returned the prompt's turns before it."""
    asked = as_messages(prompt)
    start = 0
    last_words = content_text(asked[-1].get("content"))
    earlier_replies = sum(message["role"] == "assistant" for message in asked)
    replies = [at for at, message in enumerate(conversation) if message["role"] == "assistant"]
    if 0 < earlier_replies <= len(replies):
        after_history = conversation[replies[earlier_replies - 1] :]
        if any(
            m["role"] == "user" and last_words in content_text(m.get("content"))
            for m in after_history
        ):
            start = earlier_replies
    return conversation[replies[start] :] if start < len(replies) else []
