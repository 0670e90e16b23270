"""Chat messages, in the form of OpenAI's Chat Completions, and how they read as text."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeGuard

import msgspec

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class FunctionCall(TypedDict):
    name: str
    arguments: str
    """JSON text."""


class ToolCall(TypedDict):
    id: str
    type: str
    function: FunctionCall


class Part(TypedDict):
    """One piece of a message's content: `text` or `image_url`."""

    type: str
    text: NotRequired[str]
    image_url: NotRequired[dict[str, str]]


if TYPE_CHECKING:

    class Message(TypedDict):
        role: str
        content: NotRequired[str | list[Part] | None]
        name: NotRequired[str]
        tool_calls: NotRequired[list[ToolCall]]
        tool_call_id: NotRequired[str]
        is_error: NotRequired[bool]
        """The tool reported a failure. Like `reasoning`, it is stored but never sent."""
        reasoning: NotRequired[str]
        delegated_by: NotRequired[str]
        """On a sub-agent's first message: the id of the call that started it."""
        depth: NotRequired[int]
        """Marks a sub-agent's message, where it stands among the main agent's."""

else:
    Message = dict[str, Any]  # Decoding into a TypedDict would drop a provider's other keys.

Prompt = str | list[Message]

_MAX_DEPTH = 20
_SPEAKERS = {"system": "", "example_user": "User: ", "example_assistant": "Assistant: "}


def is_chat(value: object) -> TypeGuard[list[Message]]:
    return isinstance(value, list) and all(
        isinstance(item, dict)
        and "role" in item
        and ("content" in item or "tool_calls" in item)
        and (not item.get("tool_calls") or _are_calls(item["tool_calls"]))
        for item in value
    )


def _are_calls(calls: object) -> bool:
    return isinstance(calls, list) and all(
        isinstance(call, dict)
        and isinstance(function := call.get("function"), dict)
        and "name" in function
        and "arguments" in function
        for call in calls
    )


def as_messages(prompt: Prompt, role: str = "user") -> list[Message]:
    return [{"role": role, "content": prompt}] if isinstance(prompt, str) else prompt


def as_text(value: object) -> str:
    """A sample's field as a judge reads it. A conversation becomes a transcript."""
    if isinstance(value, str):
        return value
    if not is_chat(value):
        return str(value)
    if len(value) == 1 and not _functions(value[0]):
        return _shown(value[0].get("content"))
    return transcript(value)


def transcript(messages: Sequence[Message]) -> str:
    """Each turn after its speaker, with every tool call, its arguments and its result."""
    return "".join(f"{line}\n" for line in _lines(messages)).lstrip()


def with_delegated(messages: list[Message], delegated: object) -> list[Message]:
    """Each sub-agent's turns follow the call that started it, or else precede the last turn."""
    waiting: dict[str | None, list[list[Message]]] = {}
    if isinstance(delegated, list):
        for chat in delegated:
            if chat and is_chat(chat):
                waiting.setdefault(chat[0].get("delegated_by"), []).append(chat)
    if not waiting:
        return messages

    def expanded(chat: list[Message], depth: int) -> Iterator[Message]:
        for message in chat:
            yield {**message, "depth": depth} if depth else message
            if depth < _MAX_DEPTH:
                for call in message.get("tool_calls") or ():
                    for started in waiting.pop(call.get("id"), ()):
                        yield from expanded(started, depth + 1)

    whole = list(expanded(messages, 0))
    rest = list[Message]()
    while waiting:
        for chat in waiting.pop(next(iter(waiting))):
            rest += expanded(chat, 1)
    return whole[:-1] + rest + whole[-1:]


def content_text(content: object) -> str:
    """The text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return "" if content is None else str(content)


def images(value: object) -> list[Part]:
    """The images of a conversation, in the order in which its text shows `[image]`."""
    contents = (message.get("content") for message in value) if is_chat(value) else ()
    parts = (part for content in contents if isinstance(content, list) for part in content)
    return [part for part in parts if isinstance(part, dict) and part.get("type") == "image_url"]


def json_text(value: object) -> str:
    """Text as it is, and any other value as JSON on one line."""
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=0).decode()


def answered_calls(messages: Sequence[Message]) -> Iterator[tuple[Message, ToolCall | None]]:
    """Each message, with the call that it is the result of. Logs reuse ids, so the latest wins."""
    by_agent: dict[int, dict[str, deque[ToolCall]]] = {}
    for message in messages:
        waiting = by_agent.setdefault(message.get("depth", 0), {})
        if calls := message.get("tool_calls"):
            waiting.update({str(call.get("id")): deque() for call in calls})
            for call in calls:
                waiting[str(call.get("id"))].append(call)
        queue = message["role"] == "tool" and waiting.get(str(message.get("tool_call_id")))
        yield message, queue.popleft() if queue else None


def _lines(messages: Sequence[Message]) -> Iterator[str]:
    for message, answered in answered_calls(messages):
        mark = "[sub-agent] " if message.get("depth") else ""
        yield from (mark + line for line in _message_lines(message, answered))


def _message_lines(message: Message, answered: ToolCall | None) -> Iterator[str]:
    text = _shown(message.get("content"))
    functions = _functions(message)
    if message["role"] == "tool":
        tool = answered["function"]["name"] if answered else message.get("name") or "the tool"
        yield f"{'Error' if message.get('is_error') else 'Result'} of {tool}: {_tidy(text)}"
    elif text or not functions:
        label = str(message.get("name") or message["role"])
        yield _SPEAKERS.get(label, f"{label.capitalize()}: ") + text
    for function in functions:
        yield f"Assistant calls {function['name']}({_tidy(json_text(function['arguments']))})"


def _functions(message: Mapping[str, Any]) -> list[FunctionCall]:
    if isinstance(legacy := message.get("function_call"), dict):
        return [{"name": legacy.get("name", ""), "arguments": legacy.get("arguments", "")}]
    return [call["function"] for call in message.get("tool_calls") or ()]


def _shown(content: object) -> str:
    """The content's text, with a mark such as `[image]` for each part that is not text."""
    if not isinstance(content, list):
        return content_text(content)
    return "".join(
        content_text([part])
        if part.get("text") is not None
        else f"[{str(part.get('type')).removesuffix('_url')}]"
        for part in content
        if isinstance(part, dict)
    )


def _tidy(text: str) -> str:
    """JSON in one layout, so that a transcript does not depend on what logged it."""
    if not text.startswith(("{", "[")):
        return text
    try:
        return json_text(msgspec.json.decode(text))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return text


def printable(text: str) -> str:
    """Control characters, with which a model's text could drive a terminal, spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
