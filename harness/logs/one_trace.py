"""Reads one trace as its agents' conversations."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from harness.errors import HarnessError, user_error
from harness.logs.joining import Conversation, conversations_of
from harness.logs.main_agent import MUCH_LONGER, main_of, mark_instructions, opener_of
from harness.logs.model_calls import ModelCall, distinct_calls, lend_input, read_call
from harness.logs.spans import Span
from harness.logs.steps import Step
from harness.logs.tally import Tally
from harness.logs.tool_spans import add_calls, claim_calls
from harness.logs.tree import Node, nodes_of, trunk


class Trace(NamedTuple):
    main: Conversation
    others: list[Conversation]
    calls: list[Step]
    """Every mention of a tool call."""


def read_trace(spans: list[Span], tally: Tally) -> Trace | None:
    """Reads one trace. None if it records no model and no tool, as with a health check."""
    nodes = nodes_of(spans)
    roots = trunk(nodes)
    given = next((span.inputs for span in roots if span.inputs), [])
    stated = [node for node in nodes if node.span.kind == "conversation"]
    lend_input(nodes, given)
    chosen = distinct_calls(nodes)
    app = _app(nodes)
    if app and app.span.inputs and not stated and all(node.owner for node in chosen):
        chosen.insert(0, app)
    if not (stated or chosen):
        if any(span.kind in ("model", "tool") for span in spans):
            fix = "turn on the capture of message content where the spans are made"
            raise user_error("its spans record no messages", fix)
        return None
    calls = [read_call(node, tally) for node in chosen]
    conversations = [Conversation(read_call(node, tally)) for node in stated]
    conversations += conversations_of(calls)
    unclaimed = claim_calls(nodes, conversations)
    main = main_of(conversations, next((span.outputs for span in roots if span.outputs), []))
    mark_instructions(main, given)
    _finish(main, app, tally)
    add_calls(unclaimed, conversations, main, tally)
    steps = [step for call in calls for step in (*call.asked, *call.said)]
    steps += [step for call in _other_records(nodes, chosen) for step in call.said]
    others = [each for each in conversations if each is not main]
    if opener := opener_of(main, others, given):
        others.remove(opener)
        opener.join(main)
        main = opener
    return Trace(main, others, [step for step in steps if step.role == "call"])


def _app(nodes: list[Node]) -> Node | None:
    """The app's own span, whose input and output fill in where no model call has them."""
    apps = [node for node in nodes if node.span.kind in ("", "other") and not node.owner]
    apps = [node for node in apps if node.span.outputs]
    return min(apps, key=lambda node: (not node.span.inputs, node.depth), default=None)


def _finish(main: Conversation, app: Node | None, tally: Tally) -> None:
    """Adds the app's last output, or else an earlier turn would be graded as the answer."""
    last = main.last.span
    if last.kind != "model" or last.error is not None:
        return
    if main.last.said:
        if app and (answer := _unrecorded_answer(main, app)):
            main.extend(ModelCall(app.span, main.owner, main.last.system, [], answer))
        return
    if not (app and (answer := read_call(app, tally).said[-1:])):
        cause = f"the last model call, {last.name[:60]!r}, records no output"
        raise user_error(cause, "record it there, or as the output of the trace's root span")
    main.extend(ModelCall(last, main.owner, main.last.system, [], answer))


def _unrecorded_answer(main: Conversation, app: Node) -> list[Step]:
    """What the app returned, where the span of the model call that said it was lost."""
    with suppress(HarnessError):
        for step in read_call(app, Tally()).said[-1:]:
            is_prose = step.role == "assistant" and not step.text.startswith(("{", "["))
            is_new = all(step.text not in known.text for known in main.steps)
            says_more = len(step.text) > MUCH_LONGER * len(main.answer)
            if is_prose and is_new and says_more and not (main.answer and main.answer in step.text):
                return [step]
    return []


def _other_records(nodes: list[Node], chosen: list[Node]) -> Iterator[ModelCall]:
    """The root and the spans around model calls may show a call that those lack."""
    read = {node.span for node in chosen}
    roots = set(trunk(nodes))
    for node in nodes:
        span = node.span
        if (span.kind == "model" or span in roots) and span.outputs and span not in read:
            with suppress(HarnessError):
                yield read_call(node, Tally())
