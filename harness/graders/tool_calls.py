"""Grades an agent by its effects: the tool calls that succeeded, and what it told the user."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypedDict

from msgspec.structs import replace

from harness.core.messages import (
    Message,
    ToolCall,
    answered_calls,
    content_text,
    is_chat,
    json_text,
    transcript,
    with_delegated,
)
from harness.core.records import Grade, Sample
from harness.core.values import parse_json
from harness.datasets.values import cell_text
from harness.errors import HarnessError, nearest, user_error
from harness.graders.grader import Ask
from harness.graders.rule import Rule, passed
from harness.logs.stored import read_conversation
from harness.specs.tool_calls import ToolCallsSpec, loose_name

_ARGUMENT_KEYS = ("arguments", "kwargs", "args")
_SHAPE = 'write [{"name": "book", "arguments": {"id": 7}}], or [] where no call is expected'
_MAX_EXPECTED = 1000
"""Pairing compares each expected call with each actual one."""
_MAX_CALLS_NAMED = 3
_MAX_CHARACTERS_SHOWN = 200

_Fit = Callable[[object, object], bool]


class ParsedCall(TypedDict):
    name: str
    arguments: Any
    """An object, or the text of arguments that were not valid JSON."""


class ToolCalls(Rule):
    reads = frozenset({"expected_calls", "expected_text", "messages"})

    def __init__(self, spec: ToolCallsSpec) -> None:
        self._spec = spec
        self._only = spec.only and {loose_name(tool) for tool in spec.only}
        self._failed = re.compile(spec.failed) if spec.failed else None
        self._fits = _fits_exactly if spec.arguments == "exact" else _fits

    def prepare(self, sample: Sample) -> Sample:
        _expected_calls(sample.fields)
        _expected_texts(sample.fields)
        logged = sample.fields.get("messages")
        turns = logged if is_chat(logged) else []
        if any(t["role"] == "tool" for t in turns) and not any(t.get("tool_calls") for t in turns):
            cause = "the conversation has a tool's result, but no call in a form that is read"
            raise user_error(cause, "put each call under its assistant turn's `tool_calls`")
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        messages = _own_messages(sample)
        expected = [call for call in _expected_calls(sample.fields) if self._counts(call["name"])]
        turns = with_delegated(messages, sample.fields.get("delegated"))
        actual = self._successful_calls(turns)
        missing, extra = _unpaired(expected, actual, self._fits)
        unsaid = _unsaid(_expected_texts(sample.fields), messages)
        errors = _mismatches(missing, extra) + [f"never says {text!r}" for text in unsaid]
        if self._spec.order == "exact" and not (missing or extra):
            errors += _out_of_order(expected, actual, self._fits)
        details = {"expected": expected, "actual": actual, "missing": missing, "extra": extra}
        if missing and (failed := self._failed_calls(turns)):
            details["failed"] = list(map(_parsed_call, failed))
        grade = passed(not errors, **details, **({"missing_text": unsaid} if unsaid else {}))
        return replace(grade, reason="; ".join(errors))

    def before_the_fault(self, sample: Sample) -> int | None:
        """How many of a log's turns come before that of its first wrong call, if it has one."""
        turns = with_delegated(sample.fields["messages"], sample.fields.get("delegated"))
        expected = [call for call in _expected_calls(sample.fields) if self._counts(call["name"])]
        made: list[ParsedCall] = []
        for number, call in self._numbered_calls(turns):
            made.append(call)
            in_order = self._spec.order == "any" or not _out_of_order(
                expected[: len(made)], made[: len(expected)], self._fits
            )
            if _unpaired(expected, made, self._fits)[1] or not in_order:
                own_turns = sum("depth" not in turn for turn in turns[: number + 1])
                return own_turns - 1
        return None

    def still_due(self, sample: Sample, history: list[Message]) -> dict[str, Any]:
        """The expected calls and texts that a log's first turns ask for, and have not yet given."""
        started = {call.get("id") for turn in history for call in turn.get("tool_calls") or ()}
        delegated = [
            chat
            for chat in sample.fields.get("delegated") or ()
            if is_chat(chat) and chat and chat[0].get("delegated_by") in started
        ]
        made = self._successful_calls(with_delegated(history, delegated))
        expected = [call for call in _expected_calls(sample.fields) if self._counts(call["name"])]
        log = sample.fields.get("messages") or history
        later = log[len(history) :]
        unmade = _unpaired(expected, made, self._fits)[0]
        calls = [call for call in unmade if not _is_asked_later(call, history, later)]
        due: dict[str, Any] = {"expected_calls": calls}
        if "expected_text" in sample.fields:
            due["expected_text"] = _unsaid(_expected_texts(sample.fields), history)
        return due

    def _counts(self, tool: str) -> bool:
        """A name in `only` matches in any case, and with or without `_` and `-`."""
        return self._only is None or loose_name(tool) in self._only

    def _successful_calls(self, messages: Sequence[Message]) -> list[ParsedCall]:
        return [call for _, call in self._numbered_calls(messages)]

    def _numbered_calls(self, messages: Sequence[Message]) -> list[tuple[int, ParsedCall]]:
        """Each call that counts, after the number of its turn.

        A call with no result counts, as those of a model whose tools are never run.
        """
        failed = set(map(id, self._failed_calls(messages)))
        return [
            (number, _parsed_call(call))
            for number, message in enumerate(messages)
            for call in message.get("tool_calls") or ()
            if id(call) not in failed and self._counts(call["function"]["name"])
        ]

    def _failed_calls(self, messages: Sequence[Message]) -> list[ToolCall]:
        return [
            call
            for result, call in answered_calls(messages)
            if call and self._counts(call["function"]["name"]) and self._is_failure(result)
        ]

    def _is_failure(self, result: Message) -> bool:
        text = content_text(result.get("content"))
        return bool(result.get("is_error") or (self._failed and self._failed.search(text)))


def _is_asked_later(call: ParsedCall, history: list[Message], later: list[Message]) -> bool:
    """Whether a later turn of the user's is the first to give one of the call's arguments."""

    def first_to_say(value: object) -> Message | None:
        word = re.compile(rf"(?<!\w){re.escape(cell_text(value))}(?!\w)", re.IGNORECASE)
        if word.search(transcript(history)):
            return None
        return next((turn for turn in later if word.search(transcript([turn]))), None)

    values = (value for value in call["arguments"].values() if type(value) in (str, int, float))
    return any(turn and turn["role"] == "user" for turn in map(first_to_say, filter(None, values)))


def _own_messages(sample: Sample) -> list[Message]:
    """Calls in the history that a model was given are not that model's."""
    output = sample.outputs.get("completion")
    if output and output.model and output.messages:
        return output.messages
    messages = None if output and output.model else sample.fields.get("messages")
    if not messages:
        return [{"role": "assistant", "content": cell_text(sample.fields.get("completion"))}]
    return messages if is_chat(messages) else read_conversation(messages)


def _parsed_call(call: ToolCall) -> ParsedCall:
    return {"name": call["function"]["name"], "arguments": _parsed(call["function"]["arguments"])}


def _parsed(value: object) -> Any:
    if isinstance(value, str):
        with suppress(HarnessError):
            return parse_json(value)
    return value


def _expected_calls(fields: Mapping[str, Any]) -> list[ParsedCall]:
    if "expected_calls" not in fields:
        fix = "add it, or name its column with `fields: {expected_calls: COLUMN}`"
        raise user_error("the sample has no `expected_calls`", fix)
    calls = _parsed(fields["expected_calls"])
    if not isinstance(calls, list | dict):
        raise user_error("`expected_calls` is not a list of calls", _SHAPE)
    if len(calls) > _MAX_EXPECTED:
        raise user_error(f"over {_MAX_EXPECTED:,} calls are expected, the limit", "split the task")
    return [_expected_call(call) for call in (calls if isinstance(calls, list) else [calls])]


def _expected_call(call: object) -> ParsedCall:
    if isinstance(call, dict) and isinstance(call.get("function"), dict):
        call = call["function"]
    if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
        raise user_error("an expected call has no `name`", _SHAPE)
    given = [call[key] for key in _ARGUMENT_KEYS if call.get(key) is not None]
    # A call with no arguments accepts any, so a misspelt key must not be taken for that.
    other = min(call.keys() - {"name", "id", "type", *_ARGUMENT_KEYS}, default="")
    if other and not given:
        cause = f"an expected call has {other!r} but no `arguments`"
        raise user_error(cause, nearest(other, ["arguments"], _SHAPE))
    arguments = _parsed(given[0]) if given else {}
    if not isinstance(arguments, dict):
        raise user_error("the arguments of an expected call are not an object", _SHAPE)
    return {"name": call["name"], "arguments": arguments}


def _expected_texts(fields: Mapping[str, Any]) -> list[str]:
    value = fields.get("expected_text")
    parsed = _parsed(value)
    texts = parsed if isinstance(parsed, list) else [value]
    if any(isinstance(text, list | dict) for text in texts):
        raise user_error("`expected_text` is not text", "give a text, a number or a list of them")
    return [text for text in map(cell_text, texts) if text.strip()]


def _unsaid(texts: list[str], messages: Sequence[Message]) -> list[str]:
    if not texts:
        return []
    replies = (
        content_text(turn.get("content")) for turn in messages if turn["role"] == "assistant"
    )
    said = _folded("\n".join(replies))
    return [text for text in texts if not re.search(_whole(_folded(text)), said)]


def _folded(text: str) -> str:
    return text.casefold().replace(",", "")


def _whole(text: str) -> str:
    """A pattern for the text, which must not be a piece of a longer number."""
    before = r"(?<!\d)" if text[:1].isdigit() else ""
    zeros = "0*" if re.search(r"\.\d+$", text) else ""
    return before + re.escape(text) + zeros + (r"(?!\d)" if text[-1:].isdigit() else "")


def _fits(expected: object, actual: object) -> bool:
    """Equal, except that an object may have extra keys. A null is the same as a missing key."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(_fits(value, actual.get(key)) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_fits, expected, actual))
    return expected == actual and isinstance(expected, bool) == isinstance(actual, bool)


def _fits_exactly(expected: object, actual: object) -> bool:
    return _fits(expected, actual) and _fits(actual, expected)


def _unpaired(
    expected: list[ParsedCall], actual: list[ParsedCall], fit: _Fit
) -> tuple[list[ParsedCall], list[ParsedCall]]:
    """What the largest one-to-one pairing leaves over. One call may fit several expected ones."""
    if not (expected and actual):
        return expected, actual
    from scipy.optimize import linear_sum_assignment

    fits = [[fit(wanted, call) for call in actual] for wanted in expected]
    assigned = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    pairs = {row: column for row, column in assigned if fits[row][column]}
    used = set(pairs.values())
    missing = [call for row, call in enumerate(expected) if row not in pairs]
    return missing, [call for column, call in enumerate(actual) if column not in used]


def _mismatches(missing: list[ParsedCall], extra: list[ParsedCall]) -> list[str]:
    errors = []
    for kind, calls, others in (("missing", missing, extra), ("extra", extra, missing)):
        errors += [f"{kind} call {_shown(call, others)}" for call in calls[:_MAX_CALLS_NAMED]]
        if len(calls) > _MAX_CALLS_NAMED:
            errors.append(f"{len(calls) - _MAX_CALLS_NAMED} more {kind}")
    return errors


def _shown(call: ParsedCall, others: Sequence[ParsedCall] = ()) -> str:
    """Arguments that set it apart from other calls of its tool come first, to survive the cut."""
    arguments = call["arguments"]
    rivals = [other["arguments"] for other in others if other["name"] == call["name"]]
    if isinstance(arguments, dict):
        items = sorted(arguments.items(), key=lambda i: any(_fits(dict([i]), r) for r in rivals))
        arguments = dict(items)
    text = json_text(arguments)
    cut = "…" if len(text) > _MAX_CHARACTERS_SHOWN else ""
    return f"{call['name']}({text[:_MAX_CHARACTERS_SHOWN]}{cut})"


def _out_of_order(expected: list[ParsedCall], actual: list[ParsedCall], fit: _Fit) -> list[str]:
    for number, (wanted, call) in enumerate(zip(expected, actual, strict=True), 1):
        if not fit(wanted, call):
            return [f"out of order: call {number} is {_shown(call)}, not {_shown(wanted)}"]
    return []
