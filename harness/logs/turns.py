"""Turns of any logged format, as our own messages.

The formats differ in names more than in structure. Each has turns made of typed blocks, and some
also put blocks at the top level. So one reader takes them all, after the dialects' translation.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from harness.core.messages import Message, Part, json_text
from harness.core.values import MAX_DEPTH, too_deep
from harness.errors import HarnessError, user_error
from harness.logs.blocks import Block, decoded, first, listed, turn
from harness.logs.dialects import standard
from harness.logs.parts import is_part, read_part, result_content, unreadable, unsupported
from harness.logs.tags import tagged_calls, tagged_results, written_calls
from harness.logs.tally import Tally
from harness.logs.wrappers import REQUEST_KEYS, RESPONSE_KEYS, is_wrapper, request_of, response_of

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
}
_PLAIN_ROLES = ("system", "user", "assistant", "tool")
_PLAIN_KEYS = frozenset(("role", "content", "tool_calls", "tool_call_id"))
_CALL_KEYS = ("tool_calls", "toolCalls", "function_call")
_CONTENT_KEYS = frozenset(("content", "parts", "value", "refusal", *_CALL_KEYS))
_OF_CALLS = re.compile(r"(?:tool|function).?(?:call|use|invocation|request)s?$", re.IGNORECASE)


def read_turns(items: list[Any], tally: Tally, make_ids: bool = True) -> list[Message]:
    """Reads logged turns as chat messages.

    Without `make_ids`, a call that was logged with no id has an empty one.
    """
    turns = Turns(tally, make_ids)
    for number, item in enumerate(items, 1):
        try:
            turns.add(item)
        except RecursionError:
            raise too_deep() from None
        except HarnessError as error:
            problem = error.problems[0]
            cause = f"turn {number} of the conversation: {problem.cause}"
            raise HarnessError(replace(problem, cause=cause)) from None
    return turns.messages


def holds_turns(value: object, depth: int = 0) -> bool:
    """Whether it is meant as a conversation, or as a turn of one. It may yet be unreadable."""
    if depth > MAX_DEPTH:  # JSON text within JSON passes the parser's own limit.
        raise too_deep()
    if isinstance(value, list):
        return any(holds_turns(item, depth + 1) for item in value)
    if not isinstance(value, dict):
        return False
    if _is_turn(value):
        return True
    items = [item for item in standard([value]) if isinstance(item, dict)]
    inner = (item.get(key) for item in items for key in (*REQUEST_KEYS, *RESPONSE_KEYS))
    return any(map(_is_turn, items)) or any(holds_turns(decoded(v), depth + 1) for v in inner)


def _is_turn(item: Block) -> bool:
    return (
        ("role" in item and not item.keys().isdisjoint(("content", "parts", *_CALL_KEYS)))
        or item.keys() >= {"from", "value"}
        or item.get("type") == "function_call"
    )


def is_content(blocks: list[Any]) -> bool:
    """Whether these are the parts of one turn."""
    return bool(blocks) and all(is_part(each) or _reader(each) for each in standard(blocks))


class Turns:
    """Collects a conversation's items, in order, into `messages`."""

    def __init__(self, tally: Tally, make_ids: bool) -> None:
        self.messages: list[Message] = []
        self._tally = tally
        self._make_ids = make_ids
        self._open: Message | None = None
        """The message that the next block of the same role belongs to."""
        self._calls = 0
        self._logged_ids: set[str] = set()
        self._unanswered: deque[tuple[str, str]] = deque()
        """Ids and names of the latest calls, for results that do not say which they answer."""
        self._instructions: object = None

    def add(self, given: object) -> None:
        if isinstance(given, dict) and self._added_as_it_is(given):
            return
        for item in standard([given], self._tally.formats):
            match item:
                case [str(role), content] if role in _ROLES:
                    self.add(turn(role, content))
                case list():
                    for each in item:
                        self.add(each)
                case dict() if speaker := item.get("role") or item.get("from"):
                    self._turn(self._role(speaker), item)
                case dict() if _reader(item):
                    self._block("assistant", item)
                case dict() if is_wrapper(item):
                    self.add([*request_of(item), *response_of(item)])
                case dict():
                    raise unsupported(item) if item.get("type") else _no_role(item)
                case _:
                    raise unreadable("it is not an object")

    def _added_as_it_is(self, turn: Block) -> bool:
        """Most turns are OpenAI's own and hold plain text, so they skip the tests for the rest."""
        role, text, calls = turn.get("role"), turn.get("content"), turn.get("tool_calls")
        if text is None and calls:
            text = ""
        if not (isinstance(text, str) and turn.keys() <= _PLAIN_KEYS and role in _PLAIN_ROLES):
            return False
        if "<tool_" in text or text.startswith("[{") or (self._open and "reasoning" in self._open):
            return False
        if role == "tool":
            self._result(turn)
        elif calls is None or isinstance(calls, list):
            self._open = {"role": role, "content": text}
            self.messages.append(self._open)
            for call in calls or ():
                self._call(call)
        else:
            return False
        return True

    def _role(self, speaker: object) -> str:
        if role := _ROLES.get(str(speaker).lower()):
            return role
        if any(name == speaker for _, name in self._unanswered):
            return "tool"  # Langfuse may give a result its tool's name as the role.
        fix = "use system, user, assistant or tool, and put a speaker's own name in `name`"
        raise user_error(f"the role {str(speaker)[:40]!r} is unknown", fix)

    def _turn(self, role: str, turn: Block) -> None:
        content = turn.get("parts") or first(turn, "content", "parts", "value")
        if content is None and turn.keys().isdisjoint(_CONTENT_KEYS):
            raise unreadable("it has no `content`")
        if turn.get("audio"):
            raise unsupported({"type": "audio"})
        for key in turn.keys() - _CONTENT_KEYS:
            if turn[key] and isinstance(turn[key], list | dict) and _OF_CALLS.search(key):
                raise user_error(f"its calls under `{key}` are not read", "name it `tool_calls`")
        # Responses logs an answer's reasoning as an item before it.
        if self._open is not None and (self._open["content"] or "tool_calls" in self._open):
            self._open = None
        blocks = self._blocks(role, turn, content)
        if not turn.get("tool_call_id") and (calls := _logged_calls(content)):
            self._speech("assistant", turn, calls)
        elif role != "tool" or any(_reader(block) is Turns._result for block in blocks):
            self._speech("assistant" if role == "call" else role, turn, blocks)
        elif _is_definition(content) and not turn.get("tool_call_id"):
            self._tally.aside["tool definition"] += 1
        else:
            self._result({**turn, "id": None, "content": content})

    def _blocks(self, role: str, turn: Block, content: object) -> list[Any]:
        if role == "call":
            return written_calls(content)
        if isinstance(content, list | dict):
            # A tool's own JSON may look like any dialect.
            is_own = role == "tool" and turn.get("tool_call_id") and not is_content(listed(content))
            return [] if is_own else standard(listed(content), self._tally.formats)
        if not isinstance(content, str):
            return [] if content is None else [json_text(content)]
        if role == "assistant" and "<tool_call>" in content and not turn.get("tool_calls"):
            return tagged_calls(content)
        if role != "assistant" and "<tool_response>" in content and not turn.get("tool_call_id"):
            return tagged_results(content) or [content]
        return [content]

    def _speech(self, role: str, turn: Block, blocks: list[Any]) -> None:
        before = len(self.messages)
        if isinstance(thought := turn.get("reasoning") or turn.get("reasoning_content"), str):
            self._think(thought)
        calls = [call for key in _CALL_KEYS for call in listed(decoded(turn.get(key)) or None)]
        # LangChain lists a call among the blocks too.
        ids = {_id(call) for call in calls if isinstance(call, dict)} - {""} if calls else ()
        for block in blocks:
            if not (ids and _reader(block) is Turns._call and _id(block) in ids):
                self._block(role, block)
        if refusal := turn.get("refusal"):
            self._say(role, {"type": "text", "text": json_text(refusal)})
        for call in calls:
            self._call(call)
        if len(self.messages) == before and Turns._set_aside not in map(_reader, blocks):
            self._message("user" if role == "tool" else role)
        if self._open is not None and turn.get("name"):
            self._open["name"] = str(turn["name"])

    def _message(self, role: str) -> Message:
        if self._open is None or self._open["role"] != role:
            self._open = {"role": role, "content": ""}
            self.messages.append(self._open)
        return self._open

    def _block(self, role: str, block: Any) -> None:
        if read := _reader(block):
            read(self, block)
        else:
            self._say("user" if role == "tool" else role, read_part(block))

    def _say(self, role: str, part: Part) -> None:
        message = self._message(role)
        content = message["content"]
        if isinstance(content, list):
            content.append(part)
        elif content:
            message["content"] = [{"type": "text", "text": content}, part]
        else:
            message["content"] = part.get("text", [part])

    def _think(self, thought: str) -> None:
        if thought:
            message = self._message("assistant")
            earlier = message.get("reasoning")
            message["reasoning"] = f"{earlier}\n\n{thought}" if earlier else thought

    def _reasoning(self, block: Block) -> None:
        """Encrypted reasoning has no text, and so adds nothing."""
        if self._open is not None and self._open["content"] and "summary" in block:
            self._open = None
        keys = () if block.get("redacted") else ("thinking", "content", "reasoning", "text")
        for piece in listed(next(filter(None, map(block.get, (*keys, "summary"))), None)):
            self._think(read_part(piece).get("text", ""))

    def _call(self, block: object) -> None:
        if not isinstance(block, dict):
            raise unreadable("a tool call is not an object")
        inner = first(block, "function", "custom")
        function = inner if isinstance(inner, dict) else block
        name = function.get("name") or function.get("toolName") or inner
        if not (isinstance(name, str) and name):
            raise unreadable("a tool call has no `name`")
        arguments = first(function, "arguments", "input", "args", "parameters", "server_tool_call")
        message = self._message("assistant")
        if "tool_calls" not in message:
            self._unanswered.clear()
        self._calls += 1
        if id_ := _id(block):
            self._logged_ids.add(id_)
        elif self._make_ids:
            id_ = f"call_{self._calls}"
        self._unanswered.append((id_, name))
        text = "{}" if arguments in (None, "") else json_text(arguments)
        message.setdefault("tool_calls", []).append(
            {"id": id_, "type": "function", "function": {"name": name, "arguments": text}}
        )

    def _result(self, block: Block) -> None:
        value = first(block, "content", "output", "response", "result", "server_tool_call_response")
        error = block.get("error")
        content = result_content((value or error) if error else value, self._tally.aside)
        message: Message = {"role": "tool", "content": content}
        if id_ := self._answered(block):
            message["tool_call_id"] = id_
        if block.get("name"):
            message["name"] = str(block["name"])
        if error or block.get("is_error") or block.get("status") == "error":
            message["is_error"] = True
        self.messages.append(message)
        self._open = None

    def _answered(self, result: Block) -> str:
        """The id of the result's call. Without a known one, that is the next call of its tool."""
        id_ = str(first(result, "tool_call_id", "tool_use_id", "call_id", "id") or "")
        if id_ != "" and self._unanswered and self._unanswered[0][0] == id_:
            return self._unanswered.popleft()[0]
        fitting: Iterator[tuple[str, str]]
        if id_ in self._logged_ids:
            fitting = (each for each in self._unanswered if each[0] == id_)
        else:
            named = (each for each in self._unanswered if each[1] == result["name"])
            fitting = chain(named if result.get("name") else (), self._unanswered)
        if waiting := next(fitting, None):
            self._unanswered.remove(waiting)
        return (waiting and waiting[0]) or id_

    def _instruct(self, block: Block) -> None:
        if block.get("content") != self._instructions:
            self._instructions = block.get("content")
            self.add(turn("system", self._instructions))

    def _set_aside(self, block: Block) -> None:
        self._tally.aside[str(block.get("noun"))] += 1


_CALLS = (
    *("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call"),
    *("tool_call", "server_tool_call", "function"),
)
_RESULTS = ("tool_result", "tool_call_response", "server_tool_call_response")
_BLOCKS: dict[str, Callable[[Turns, Block], None]] = {
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning"), Turns._reasoning),
    **dict.fromkeys(_CALLS, Turns._call),
    **dict.fromkeys(_RESULTS, Turns._result),
    "instructions": Turns._instruct,
    "set_aside": Turns._set_aside,
}


def _reader(block: object) -> Callable[[Turns, Block], None] | None:
    return _BLOCKS.get(str(block.get("type"))) if isinstance(block, dict) else None


def _id(call: Block) -> str:
    return str(call.get("call_id") or call.get("id") or call.get("toolCallId") or "")


def _logged_calls(content: object) -> list[Any]:
    """A log with no place for calls may have the provider's list of them as a turn's content."""
    match decoded(content) if isinstance(content, str) and content.startswith("[{") else content:
        case [{"id": _, "type": "function", "function": {"arguments": _}}, *_] as calls:
            return list(calls)
    return []


def _is_definition(content: object) -> bool:
    """Langfuse logs each tool that a model was offered as a tool's turn."""
    match content:
        case {"type": "function", "function": {"name": _}} | {"name": _, "input_schema": _}:
            return True
    return False


def _no_role(item: Block) -> HarnessError:
    return unreadable(f"it has no `role` among its keys {[key[:40] for key in item][:8]}")
