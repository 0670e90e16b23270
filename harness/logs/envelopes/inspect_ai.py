"""Inspect's logs, whole or a sample at a time. An epoch is a repeat of its sample."""

from collections.abc import Iterator
from itertools import count, takewhile
from typing import Any

from harness.core.values import Row
from harness.errors import user_error
from harness.logs.blocks import listed, mapping
from harness.logs.rows import log_row
from harness.logs.spans import Span, id_of
from harness.logs.tally import Tally
from harness.logs.threads import read_thread

NAME = "Inspect"

_VALUES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def recognises(record: Row) -> bool:
    is_sample = record.keys() >= {"epoch", "target", "messages", "output"}
    return is_sample or record.keys() >= {"version", "eval", "plan"}


def read(record: Row, tally: Tally) -> Iterator[Row]:
    if "plan" in record and not record.get("samples"):
        raise user_error("the log has no samples", "write it without --no-log-samples")
    samples = listed(record["samples"]) if "plan" in record else [record]
    for sample in samples:
        sample = mapping(sample)
        sample = _attached(sample, mapping(sample.get("attachments")))
        if sample.get("error") and not sample.get("scores"):
            tally.aside["failed sample"] += 1
        else:
            yield _row(sample, tally)


def _row(sample: Row, tally: Tally) -> Row:
    main = Span(id="main", kind="conversation", inputs=[listed(sample.get("messages"))])
    events = _Events(sample)
    messages, delegated = read_thread([[main, *events.spans(sample.get("events"), "")]], tally)
    given = {
        name: mapping(each).get("value") for name, each in mapping(sample.get("scores")).items()
    }
    scores = {name: _VALUES.get(str(value), value) for name, value in given.items()}
    return log_row(
        sample.get("id"),
        messages,
        delegated=delegated,
        scores=scores,
        metadata=mapping(sample.get("metadata")),
        recorded_score=next(iter(scores.values()), None),
        repeat=sample.get("epoch"),
        ideal=sample.get("target"),
    )


def _attached(value: Any, attachments: Row) -> Any:
    """Long texts and images are stored once, and referred to."""
    if attachments and isinstance(value, dict):
        return {key: _attached(item, attachments) for key, item in value.items()}
    if attachments and isinstance(value, list):
        return [_attached(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith("attachment://"):
        return attachments.get(value.removeprefix("attachment://"), value)
    return value


class _Events:
    """What the solver did beyond the sample's own messages, such as a sub-agent's work."""

    def __init__(self, sample: Row) -> None:
        self._pool = listed(mapping(sample.get("events_data")).get("messages"))
        self._said = {_identity(message) for message in listed(sample.get("messages"))}
        self._clock = count(1)
        self._tools: list[Span] = []

    def spans(self, events: object, parent: str) -> Iterator[Span]:
        """Older logs nest events, and newer ones name each one's span."""
        for event in takewhile(_is_solving, map(mapping, listed(events))):
            now = next(self._clock)
            span = Span(id=str(now), parent=id_of(event.get("span_id")) or parent, start=now)
            match event.get("event"):
                case "span_begin":
                    span.id = id_of(event.get("id"))
                    span.parent = id_of(event.get("parent_id"))
                    span.name = id_of(event.get("name"))
                    if event.get("type") == "tool":
                        self._tools.append(span)
                    yield span
                case "tool":
                    yield from self._tool(event, span)
                case "model":
                    yield from self._model(event, span)
                case "subtask":
                    yield from self.spans(event.get("events"), span.parent)

    def _tool(self, event: Row, own: Span) -> Iterator[Span]:
        opened = next((each for each in self._tools if each.name == event.get("function")), None)
        span = opened or own
        span.kind = "tool"
        span.name = id_of(event.get("function"))
        span.call_id = id_of(event.get("id"))
        span.record(event.get("arguments"), event.get("result"))
        if error := mapping(event.get("error")):
            span.error = id_of(error.get("message"))
        if opened:
            self._tools.remove(opened)
        else:
            yield span
        yield from self.spans(event.get("events"), span.id)

    def _model(self, event: Row, span: Span) -> Iterator[Span]:
        choices = listed(mapping(event.get("output")).get("choices"))
        said = [mapping(choice).get("message") for choice in choices[:1]]
        if said and _identity(said[0]) not in self._said:
            asked = listed(event.get("input"))[:]
            for reference in listed(event.get("input_refs")):
                match reference:
                    case [int(start), int(end)]:
                        asked += self._pool[start:end]
            span.kind = "model"
            span.record(asked, said)
            yield span


def _is_solving(event: Row) -> bool:
    return event.get("type") not in ("scorer", "scorers")


def _identity(message: object) -> str:
    """Older logs give a message no id."""
    fields = mapping(message)
    return str(fields.get("id") or (fields.get("content"), fields.get("tool_calls")))
