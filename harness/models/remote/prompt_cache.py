"""Has a provider cache the start that a sample's calls to one judge share, and nothing else.

Writing to the cache costs more than plain input. An entry can be read once its call has ended.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from harness.core.calls import Model, Reply, Request
from harness.core.messages import Prompt, as_messages
from harness.models.prices import SHORTEST_CACHED, estimate_tokens

CACHE_OPTIONS = "prompt_cache_options"
ONLY_WHAT_IS_MARKED = {"mode": "explicit"}
_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_NESTING = 5
"""Each wrapper of a judge delays its calls by one turn of the event loop."""


@dataclass
class _Siblings:
    """Calls that share a start."""

    start: list[tuple[str, str]]
    """Its texts, each with its role."""
    count: int = 1
    has_leader: bool = False
    is_written: bool = False
    led: asyncio.Event = field(default_factory=asyncio.Event)


class SharedStarts:
    """Sends the first of such calls alone, and the others when it has ended."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._arriving: dict[str, list[_Siblings]] = {}
        self._trial = asyncio.Lock()
        self._is_tried = False

    async def reply(self, request: Request) -> Reply:
        if not _is_cacheable(request):
            return await self._model.reply(request)
        siblings = await self._siblings(request)
        length = sum(len(text) for _, text in siblings.start)
        if siblings.count > 1 and not siblings.has_leader:
            return await self._lead(replace(request, shared_start=length), siblings)
        if siblings.count > 1:
            await siblings.led.wait()
        shared = length if siblings.is_written else 0
        return await self._model.reply(replace(request, shared_start=shared))

    async def _siblings(self, request: Request) -> _Siblings:
        own = list(_texts(request.prompt))
        groups = self._arriving.setdefault(request.family, [])
        for siblings in groups:
            start = _common_start(siblings.start, own)
            if estimate_tokens("".join(text for _, text in start)) >= SHORTEST_CACHED:
                siblings.start = start
                siblings.count = siblings.count + 1
                break
        else:
            siblings = _Siblings(own)
            groups.append(siblings)
        try:
            for _ in range(_NESTING):
                await asyncio.sleep(0)
        finally:
            if self._arriving.get(request.family) is groups:
                del self._arriving[request.family]
        return siblings

    async def _lead(self, request: Request, siblings: _Siblings) -> Reply:
        siblings.has_leader = True
        try:
            reply = await self._marked(request)
            siblings.is_written = True
            return reply
        finally:
            siblings.led.set()

    async def _marked(self, request: Request) -> Reply:
        """The run's first goes alone, since its reply shows what the server makes of marks."""
        async with self._trial:
            if not self._is_tried:
                self._is_tried = True
                return await self._model.reply(request)
        return await self._model.reply(request)


def with_nothing_cached(request: Request) -> Request:
    """The request without prompt caching, for a call that no other is sure to follow."""
    return replace(request, shared_start=0) if _is_cacheable(request) else request


def _is_cacheable(request: Request) -> bool:
    return estimate_tokens(request.prompt) >= SHORTEST_CACHED


def with_mark(prompt: Prompt, length: int) -> list[Any]:
    """The same text, marked after this many characters, or at the end of a line just before."""
    messages: list[Any] = as_messages(prompt)
    for number, message in enumerate(messages):
        parts = _parts(message)
        for place, part in enumerate(parts):
            text = part["text"]
            if length > len(text):
                length -= len(text)
                continue
            line_end = text.rfind("\n", max(length - 200, 0), length) + 1
            end = length if length == len(text) else line_end or length
            rest = [part | {"text": text[end:]}] if text[end:] else []
            marked = [
                *parts[:place],
                part | {"text": text[:end]} | _MARK,
                *rest,
                *parts[place + 1 :],
            ]
            return [*messages[:number], {**message, "content": marked}, *messages[number + 1 :]]
    return messages


def _parts(message: Any) -> list[Any]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(prompt: Prompt) -> Iterator[tuple[str, str]]:
    """Up to the first thing that is no text, such as an image."""
    for message in as_messages(prompt):
        for part in _parts(message):
            if "text" not in part:
                return
            yield message["role"], part["text"]
        if message.get("tool_calls"):
            return


def _common_start(a: list[tuple[str, str]], b: list[tuple[str, str]]) -> list[tuple[str, str]]:
    start = []
    for (role, text), (other_role, other) in zip(a, b, strict=False):
        if role == other_role:
            start.append((role, text[: _shared_length(text, other)]))
        if (role, text) != (other_role, other):
            break
    return start


def _shared_length(a: str, b: str) -> int:
    return bisect_left(range(len(a)), True, key=lambda end: not b.startswith(a[: end + 1]))
