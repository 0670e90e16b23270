"""Reads the traces of one thread as one conversation, and checks that no call was lost."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.core.messages import Message, answered_calls
from harness.errors import user_error
from harness.logs.blocks import decoded
from harness.logs.joining import Conversation
from harness.logs.one_trace import read_trace
from harness.logs.parts import result_content
from harness.logs.spans import Span
from harness.logs.steps import Known, Step, starts_with
from harness.logs.tally import Tally
from harness.logs.tool_spans import mark_tools
from harness.logs.turns import read_turns


class Logged(NamedTuple):
    messages: list[Message]
    """Empty where the traces record no model and no tool."""
    delegated: list[list[Message]]


def read_thread(traces: Iterable[list[Span]], tally: Tally) -> Logged:
    """The traces come in order of time."""
    main: Conversation | None = None
    others: list[Conversation] = []
    mentioned: dict[tuple[str, str, str], Step] = {}
    for spans in _with_lone_tools(traces):
        own = Tally()
        trace = read_trace(spans, own)
        tally.aside += own.aside
        if trace is None:
            tally.aside["empty trace"] += 1
            continue
        others += trace.others
        mentioned |= {(call.id, call.name, call.text): call for call in trace.calls}
        if main and not _is_router_of(main, trace.main):
            main.join(trace.main)
        else:
            if main:
                others.append(main)
            main = trace.main
    if main is None:
        return Logged([], [])
    known = Known([*main.aliases, *main.steps])
    delegated = list(_delegated(others, main, known, tally))
    for call in mentioned.values():
        if not known.find(call):
            cause = f"a call of {call.name!r} has no place in the conversation that was read"
            raise user_error(cause, "store the conversation itself under `messages`")
    tally.aside += Counter({"rewritten turn": main.rewritten})
    ids = {step.span: step for each in (main, *others) for step in each.steps if step.span}
    messages = {each: _messages(each) for each in (main, *delegated)}
    for each in delegated:
        if each.owner in ids:
            messages[each][0]["delegated_by"] = ids[each.owner].id
    return Logged(messages.pop(main), list(messages.values()))


def _with_lone_tools(traces: Iterable[list[Span]]) -> Iterator[list[Span]]:
    """Joins lone tool spans to their trace.

    With no span around them, a tool's span is a trace of its own. It joins the one before.
    """
    held: list[Span] = []
    for spans in traces:
        mark_tools(spans)
        if held and not all(span.kind == "tool" for span in spans):
            yield held
            held = []
        held += spans
    if held:
        yield held


def _is_router_of(earlier: Conversation, later: Conversation) -> bool:
    """Whether the earlier trace only routed the later one.

    With no span around them, a router's call is a trace of its own, on the same question.
    """
    call, again = earlier.first, later.first
    is_lone = earlier.calls == 1 and not call.span.parent and call.span.kind == "model"
    is_same = len(call.asked) == len(again.asked) and starts_with(call.asked, again.asked)
    return is_lone and is_same and call.system != again.system


def _delegated(
    others: list[Conversation], main: Conversation, known: Known, tally: Tally
) -> Iterator[Conversation]:
    """The sub-agents, without the calls that they only saw in a history. `known` gains theirs."""
    results = {step.text for step in main.steps if step.role == "tool"}
    for other in others:
        seen = {step: twin for step in other.steps if (twin := _seen_elsewhere(step, known))}
        if any(step.role == "call" for step in seen):
            for step, twin in seen.items():
                twin.span = twin.span or step.span
            other.steps = [step for step in other.steps if step not in seen]
        known.add([*other.aliases, *other.steps])
        has_calls = any(step.role == "call" for step in other.steps)
        if other.steps and (has_calls or other.owner or other.answer in results):
            tally.aside += Counter({"rewritten turn": other.rewritten})
            yield other
        else:
            tally.aside["router or helper call"] += other.calls


def _seen_elsewhere(step: Step, known: Known) -> Step | None:
    twin = known.find(step) if step.role in ("call", "tool") else None
    return twin if twin and twin.text == step.text and (step.inherited or twin.inherited) else None


def _messages(conversation: Conversation) -> list[Message]:
    """A tool's span marks its call's failure, and gives the result if no model was shown it."""
    items = [item for step in conversation.steps for item in step.items]
    messages = read_turns([*conversation.last.system, *items], Tally())
    results = {}
    for message, answered in answered_calls(messages):
        if answered:
            results[id(answered)] = message
        elif message["role"] == "tool":
            cause = f"a tool's result has no call: {str(message.get('content'))[:40]!r}"
            raise user_error(cause, "export the whole conversation, with the models' outputs")
    steps = (step for step in conversation.steps if step.role == "call")
    whole: list[Message] = []
    for message in messages:
        whole.append(message)
        for call, step in zip(message.get("tool_calls", ()), steps, strict=False):
            step.id = call["id"]
            span = step.span
            result = results.get(id(call))
            if span and not result and (span.outputs or span.error is not None):
                value = decoded(span.outputs[0]) if span.outputs else span.error
                content = result_content(value, Counter())
                result = {"role": "tool", "content": content, "tool_call_id": step.id}
                whole.append(result)
            if span and result and span.error is not None:
                result["is_error"] = True
    return whole
