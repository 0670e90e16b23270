"""Finds the call that each tool's span records, and makes one where the messages have none."""

import re
from bisect import bisect, bisect_left
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from difflib import SequenceMatcher

from harness.core.messages import Message
from harness.errors import HarnessError, user_error
from harness.logs.blocks import decoded, mapping
from harness.logs.joining import Conversation
from harness.logs.model_calls import ModelCall
from harness.logs.spans import Span
from harness.logs.steps import Known, Step, call_step
from harness.logs.tally import Tally
from harness.logs.tree import Node
from harness.logs.turns import read_turns

_ALIKE = 0.6
_Key = Callable[[Span | None, Step], Hashable]
_KEYS: tuple[_Key, ...] = (
    lambda owner, call: call.id and (owner, call.id, call.name, call.text),
    lambda owner, call: call.id and (owner, call.id),
    lambda owner, call: call.id,
    lambda owner, call: (owner, call.name, call.text),
    lambda owner, call: (owner, call.name),
    lambda owner, call: (call.name, call.text),
    lambda owner, call: call.text != "{}" and (owner, call.text),
)
"""What may show that a span records a call, the surest first."""


def logged_result(span: Span) -> Message | None:
    """The span's output, if that is a tool's message. It may alone say that the call failed."""
    for output in span.outputs:
        with suppress(HarnessError):
            match read_turns([mapping(output)], Tally(), make_ids=False):
                case [{"role": "tool"} as result]:
                    return result
    return None


def mark_tools(spans: list[Span]) -> None:
    """A span of no stated kind that returned a tool's message is that tool's."""
    for span in spans:
        if span.kind in ("tool", ""):
            result = logged_result(span)
            if result and (span.kind or span.name == result.get("name")):
                span.kind = "tool"
                span.call_id = span.call_id or result.get("tool_call_id", "")
                span.outputs = [result.get("content")]
                if result.get("is_error"):
                    span.error = span.error or ""
            elif span.kind and any(mapping(each).get("isError") for each in span.outputs):
                span.error = span.error or ""


def claim_calls(nodes: list[Node], conversations: list[Conversation]) -> list[Node]:
    """Gives each call its span. Returns the tools' spans that record no call in the messages."""
    tools = {node.span: (node, _call_of(node.span)) for node in _distinct(nodes)}
    calls = [(each.owner, step) for each in conversations for step in _recent_calls(each)]
    # A side call may repeat the history, so the record of a call's making comes first.
    calls.sort(key=lambda each: each[1].inherited)
    for key in _KEYS:
        waiting: dict[Hashable, deque[Step]] = {}
        for owner, call in calls:
            if not call.span and key(owner, call):
                waiting.setdefault(key(owner, call), deque()).append(call)
        for node, made in list(tools.values()):
            if queue := waiting.get(key(node.owner, made)):
                queue.popleft().span = node.span
                del tools[node.span]
    return [node for node, _ in tools.values()]


def add_calls(
    tools: list[Node], conversations: list[Conversation], main: Conversation, tally: Tally
) -> None:
    """Makes calls of the spans that are left, such as those of an agent that calls in prose."""
    known = Known(step for each in conversations for step in each.steps if step.span)
    open_calls = {each: [step for step in each.steps if _is_open(step)] for each in conversations}
    added: dict[Conversation, list[Step]] = {}
    # A router makes one model call, and runs no tools.
    agents = [each for each in conversations if each.owner or each.calls > 1 or each is main]
    by_owner: dict[Span | None, list[Conversation]] = {None: []}
    for each in agents:
        by_owner.setdefault(each.owner, []).append(each)
    for span, owner, *_ in tools:
        made = _call_of(span)
        if _is_repeat(made, span, known.find(made)):
            tally.aside["repeated tool span"] += 1
            continue
        if owner not in by_owner:
            conversations.append(Conversation(ModelCall(span, owner, [], [], [])))
            by_owner[owner] = conversations[-1:]
        own = by_owner[owner]
        started = bisect(own, span.start, key=lambda each: each.first.span.start)
        if started:
            conversation = own[started - 1]
        elif owner:
            conversation = own[0]
        else:
            conversation = main
        if not _claimed_nearby(made, span, open_calls.get(conversation, [])):
            made.span = span
            made.time = span.start
            added.setdefault(conversation, []).append(made)
    for conversation, steps in added.items():
        conversation.insert(steps)


def _is_repeat(made: Step, span: Span, earlier: Step | None) -> bool:
    """Two tracers record one run of a tool at the same time. A second run comes after the first."""
    if not (earlier and earlier.span):
        return False
    overlaps = span.start <= earlier.span.end and earlier.span.start <= span.end
    return overlaps or (bool(made.id) and made.text == earlier.text)


def _is_open(step: Step) -> bool:
    return step.role == "call" and not (step.span or step.inherited)


def _claimed_nearby(made: Step, span: Span, calls: list[Step]) -> bool:
    """A span may name its tool otherwise than the model did just before it."""
    end = bisect(calls, span.start, key=lambda call: call.time)
    start = bisect_left(calls, calls[end - 1].time, key=lambda call: call.time) if end else 0
    nearby = [call for call in calls[start:end] if not call.span]
    if not nearby:
        return False
    call = max(nearby, key=lambda call: _likeness(call.name, span.name))
    if _likeness(call.name, span.name) < _ALIKE and made.text != "{}":
        cause = f"the span {span.name!r} may or may not record the call of {call.name!r}"
        raise user_error(cause, "record the call's id, or the tool's name, on the span")
    call.span = span
    return True


def _likeness(name: str, other: str) -> float:
    """The share of the shorter name that the longer one has."""
    short, long = sorted((_letters(name)[:200], _letters(other)[:200]), key=len)
    return SequenceMatcher(None, short, long).find_longest_match().size / max(len(short), 1)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _distinct(nodes: list[Node]) -> list[Node]:
    """The tools' spans, without those that record the same call as the span around them."""
    tools = []
    for node in nodes:
        span = node.span
        outer = node.owner
        if span.kind != "tool":
            continue
        if not outer or not _is_same_call(span, outer):
            tools.append(node)
        elif outer.error is None:
            outer.error = span.error
    return tools


def _is_same_call(span: Span, outer: Span) -> bool:
    if span.call_id and outer.call_id:
        return span.call_id == outer.call_id
    return _letters(span.name) == _letters(outer.name)


def _recent_calls(conversation: Conversation) -> list[Step]:
    """The calls since the user's turn that started the trace. An earlier trace ran the rest."""
    opening = [] if conversation.is_stated else conversation.first.asked
    start = max((at for at, step in enumerate(opening) if step.role == "user"), default=0)
    return [step for step in conversation.steps[start:] if step.role == "call"]


def _call_of(span: Span) -> Step:
    arguments = decoded(span.inputs[0]) if span.inputs else {}
    match arguments:
        case {"args": [], "kwargs": dict(named)}:
            arguments = named
    return call_step(span.call_id, span.name, arguments)
