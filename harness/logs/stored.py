"""A conversation that a row holds: its turns, a request and response, or its spans."""

from harness.core.messages import Message, with_delegated
from harness.core.values import parse_cell
from harness.errors import user_error
from harness.logs.blocks import Block, decoded, listed
from harness.logs.otel import read_span
from harness.logs.spans import Span
from harness.logs.tally import Tally
from harness.logs.threads import Logged, read_thread
from harness.logs.turns import holds_turns, read_turns
from harness.logs.wrappers import is_wrapper, request_of, response_of


def read_logged(value: object, tally: Tally) -> Logged:
    """`value` is a list of turns or spans, an object that wraps one, or the JSON of either."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        value = parse_cell(value)
    if not isinstance(value, list | dict):
        fix = 'write it as [{"role": "user", "content": "..."}, ...]'
        raise user_error("the conversation is not a list of turns", fix)
    if isinstance(value, dict) and is_wrapper(value) and not _is_span(value):
        return Logged(read_turns([*request_of(value), *response_of(value)], tally), [])
    items = listed(value)
    if not (items and all(is_wrapper(item) or _is_span(item) for item in items)):
        return Logged(read_turns(items, tally), [])
    traces: dict[str, list[Span]] = {}
    for span in sorted(map(_span, items), key=lambda span: span.start):
        traces.setdefault(span.trace, []).append(span)
    return read_thread(traces.values(), tally)


def read_conversation(value: object) -> list[Message]:
    """Reads a logged conversation, and puts any sub-agents' turns among the others."""
    return with_delegated(*read_logged(value, Tally()))


def is_conversation(value: object) -> bool:
    """Whether it is meant as one. A field of that name may also hold other data."""
    if isinstance(value, str):
        value = decoded(value)
    if isinstance(value, dict) and "role" in value:
        return False
    return holds_turns(value) or any(
        _is_span(item) and _has_content(item) for item in listed(value)
    )


def _is_span(item: object) -> bool:
    return isinstance(item, dict) and "role" not in item and bool(item.get("attributes"))


def _has_content(record: Block) -> bool:
    return any(holds_turns(decoded(form)) for form in read_span(record).inputs)


def _span(record: Block) -> Span:
    if _is_span(record):
        return read_span(record)
    span = Span(kind="model")
    span.record(request_of(record), response_of(record))
    return span
