"""The bodies of the Chat Completions API, and of the text Completions API that came before it."""

from typing import Any

from harness.core.calls import CallFailed
from harness.core.messages import Message, Prompt, as_messages, as_text, content_text
from harness.errors import user_error
from harness.models.remote.completion import Completion, tool_call
from harness.specs.base import Params

_NEVER_SENT = frozenset(("reasoning", "is_error"))


def chat_body(prompt: Prompt, settings: Params) -> Params:
    return {"messages": list(map(_sendable, as_messages(prompt))), **settings}


def _sendable(message: Message) -> object:
    if _NEVER_SENT.isdisjoint(message):
        return message
    return {key: value for key, value in message.items() if key not in _NEVER_SENT}


def with_thought_signatures(prompt: Prompt) -> list[Any]:
    """Gemini 3 refuses a tool call that it has not signed, unless that has this stand-in."""
    stand_in = {
        "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
    }

    def signed(message: Message) -> object:
        if not (calls := message.get("tool_calls")):
            return message
        return {**message, "tool_calls": [{**stand_in, **call} for call in calls]}

    return list(map(signed, as_messages(prompt)))


def read_chat(body: Any) -> Completion:
    choice = body["choices"][0]
    message = choice["message"]
    logprobs = choice.get("logprobs")
    content = message.get("content") or message.get("refusal")
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if isinstance(content, list):  # Mistral gives its thinking as a part of the content.
        reasoning = reasoning or "".join(content_text(part.get("thinking")) for part in content)
    calls = [
        tool_call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
        for call in message.get("tool_calls") or ()
    ]
    return Completion(
        content_text(content),
        str(choice.get("finish_reason") or ""),
        content_text(reasoning),
        calls,
        logprobs.get("content") if isinstance(logprobs, dict) else None,
    )


def text_body(prompt: Prompt, settings: Params) -> Params:
    """A conversation goes as a transcript."""
    if settings.get("tools"):
        raise user_error("`api: completions` takes no tools", "use `api: chat`")
    messages = as_messages(prompt)
    for message in messages:
        content = message.get("content")
        if isinstance(content, list) and any("text" not in part for part in content):
            raise CallFailed("the prompt holds an image or a file, and `api: completions` is text")
    return {"prompt": as_text(prompt) + ("Assistant:" if len(messages) > 1 else ""), **settings}


def read_text(body: Any) -> Completion:
    choice = body["choices"][0]
    return Completion(content_text(choice["text"]), str(choice.get("finish_reason") or ""))
