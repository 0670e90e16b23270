"""Messages as a page shows them: each call with its result and its sub-agents."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from harness.core.messages import (
    Message,
    Prompt,
    answered_calls,
    as_messages,
    content_text,
    json_text,
    with_delegated,
)
from harness.core.reasoning import split_reasoning

_LONGEST_ADDRESS = 300
_LONGEST_LINE = 60
_STORED_IMAGE = re.compile(r"data:image/[\w.-]+;base64,[\w+/=\s]+", re.ASCII | re.IGNORECASE)


class Piece(NamedTuple):
    kind: Literal["text", "image", "link"]
    """A link is the address of an image that is stored elsewhere, and so is never loaded."""
    value: str


@dataclass
class ShownCall:
    name: str
    arguments: str
    result: "Turn | None" = None
    delegated: "list[Turn]" = field(default_factory=list)
    """The turns of the sub-agents that it started."""


@dataclass
class Turn:
    role: str
    title: str
    pieces: list[Piece]
    reasoning: str = ""
    calls: list[ShownCall] = field(default_factory=list)
    is_error: bool = False

    @property
    def text(self) -> str:
        return "".join(piece.value for piece in self.pieces if piece.kind == "text")


def turns(prompt: Prompt, delegated: object = None) -> list[Turn]:
    found: list[Turn] = []
    calls: dict[int, ShownCall] = {}
    latest: dict[int, dict[object, ShownCall]] = {}
    agents = {0: found}
    for message, answered in answered_calls(with_delegated(as_messages(prompt), delegated)):
        turn = _turn(message)
        depth = message.get("depth", 0)
        if depth and "delegated_by" in message:
            caller = latest.get(depth - 1, {}).get(message["delegated_by"])
            agents[depth] = caller.delegated if caller else _without_a_caller(found)
        elif depth not in agents:
            agents[depth] = _without_a_caller(found)
        for given, call in zip(message.get("tool_calls") or (), turn.calls, strict=True):
            calls[id(given)] = latest.setdefault(depth, {})[given.get("id")] = call
        if answered:
            turn.title = "error" if turn.is_error else "result"
            calls[id(answered)].result = turn
        else:
            agents[depth].append(turn)
    return found


def formatted(value: object) -> str:
    """JSON on one line if it is short, and else indented. Other text stays as it is."""
    text = json_text(value)
    if not text.startswith(("{", "[")):
        return text
    try:
        line = json_text(msgspec.json.decode(text))
        return line if len(line) <= _LONGEST_LINE else msgspec.json.format(line, indent=2)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return text


def _without_a_caller(found: list[Turn]) -> list[Turn]:
    """A log may not say which call started a sub-agent."""
    call = ShownCall("", "")
    found.append(Turn("delegated", "sub-agent", [], calls=[call]))
    return call.delegated


def _turn(message: Message) -> Turn:
    role = str(message["role"])
    thought = ""
    title = str(message.get("name") or role)
    pieces = list(_pieces(message.get("content")))
    if pieces and pieces[0].kind == "text" and role == "assistant":
        text, thought = split_reasoning(pieces[0].value)
        pieces[0] = Piece("text", text)
    elif role == "tool":
        title = f"{'error' if message.get('is_error') else 'result'} of {title}"
        pieces = [Piece(kind, formatted(v) if kind == "text" else v) for kind, v in pieces]
    functions = (call["function"] for call in message.get("tool_calls") or ())
    return Turn(
        role,
        title,
        [piece for piece in pieces if piece.value],
        message.get("reasoning") or thought,
        [ShownCall(each["name"], formatted(each["arguments"])) for each in functions],
        bool(message.get("is_error")),
    )


def _pieces(content: object) -> Iterator[Piece]:
    if not isinstance(content, list):
        yield Piece("text", content_text(content))
        return
    text = ""
    for part in content:
        if not (isinstance(part, dict) and part.get("type") == "image_url"):
            text += content_text([part])
            continue
        yield Piece("text", text)
        yield _image(part.get("image_url"))
        text = ""
    yield Piece("text", text)


def _image(image: object) -> Piece:
    address = str(image.get("url") if isinstance(image, dict) else image)
    if _STORED_IMAGE.fullmatch(address):
        return Piece("image", address)
    shown = address.partition(",")[0] if address.startswith("data:") else address
    return Piece("link", shown[:_LONGEST_ADDRESS])
