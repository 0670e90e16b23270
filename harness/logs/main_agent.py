"""Which of a trace's conversations is the one that the user had."""

from itertools import takewhile

from harness.errors import user_error
from harness.logs.blocks import decoded
from harness.logs.joining import Conversation
from harness.logs.payloads import texts_in
from harness.logs.steps import comparable

MUCH_LONGER = 3


def main_of(conversations: list[Conversation], outputs: list[object]) -> Conversation:
    """`outputs` holds what the trace as a whole returned."""
    stated = [each for each in conversations if each.is_stated]
    candidates = stated or [each for each in conversations if not each.owner] or conversations
    if len(candidates) == 1:
        return candidates[0]
    texts = [text for output in outputs for text in _long_texts(output)]

    def was_returned(conversation: Conversation) -> bool:
        return any(_is_much_of(conversation.answer, text) for text in texts)

    def ends_in_prose(conversation: Conversation) -> bool:
        return bool(conversation.answer) and not conversation.answer.startswith(("{", "["))

    is_returned = any(map(was_returned, candidates))
    for sign in (was_returned, _is_agent, ends_in_prose):
        candidates = list(filter(sign, candidates)) or candidates
    # A router comes before the answer, and a guardrail or a title after it.
    last = max(reversed(candidates), key=lambda each: max(each.last.span.end, each.last.span.start))
    longest = max(candidates, key=lambda each: len(each.answer))
    has_rival = len(longest.answer) > MUCH_LONGER * len(last.answer)
    if has_rival and not (is_returned or _is_agent(last)):
        cause = f"the answer could be {longest.answer[:40]!r} or the later {last.answer[:40]!r}"
        raise user_error(cause, "record the answer as the output of the trace's root span")
    return last


def opener_of(
    main: Conversation, others: list[Conversation], inputs: list[object]
) -> Conversation | None:
    """An agent that acted on the user's message, where the one that answered never saw it."""
    sent = [text for value in inputs for text in _long_texts(value) if text]

    def was_asked(conversation: Conversation) -> bool:
        return any(text in step.text for step in conversation.first.asked for text in sent)

    earlier = (each for each in others if each.first.span.start < main.first.span.start)
    acted = (each for each in earlier if any(step.role == "call" for step in each.first.said))
    openers = (each for each in acted if not each.owner and was_asked(each))
    return None if was_asked(main) else next(openers, None)


def mark_instructions(main: Conversation, inputs: list[object]) -> None:
    """An app may send its instructions as a user's turn. The trace's input has the person's."""
    sent = {comparable(text) for value in inputs for text in texts_in(decoded(value))}
    opening = list(takewhile(lambda step: step.role == "user", main.first.asked))
    own = next((at for at, step in enumerate(opening) if step.text in sent), 0)
    for step in opening[:own]:
        step.items = [{**item, "role": "system"} for item in step.items]


def _is_agent(conversation: Conversation) -> bool:
    ran_tools = any(step.span for step in conversation.steps)
    return ran_tools or (
        conversation.calls > 1 and any(s.role == "call" for s in conversation.steps)
    )


def _long_texts(output: object) -> list[str]:
    """An app's state may also hold a router's one word."""
    whole = comparable(output)
    texts = [comparable(text) for text in texts_in(decoded(output))]
    longest = max(map(len, texts), default=0)
    return [whole, *(text for text in texts if 2 * len(text) >= longest)]


def _is_much_of(answer: str, text: str) -> bool:
    short, long = sorted((answer, text), key=len)
    return bool(short) and 2 * len(short) >= len(long) and short in long
