"""Jaeger's JSON, which has one trace a record."""

from collections.abc import Iterator

from harness.core.values import Row
from harness.logs.blocks import listed, mapping
from harness.logs.conventions import describe
from harness.logs.spans import Span, id_of, nanoseconds
from harness.logs.tally import Tally

NAME = "Jaeger"


def recognises(record: Row) -> bool:
    return record.keys() >= {"traceID", "spans"}


def read(record: Row, tally: Tally) -> Iterator[Span]:
    for logged in map(mapping, listed(record["spans"])):
        start = nanoseconds(logged.get("startTime"))
        tags = _pairs(logged.get("tags"))
        duration = logged.get("duration")
        microseconds = duration if isinstance(duration, int) else 0
        parents = [mapping(each).get("spanID") for each in listed(logged.get("references"))]
        span = Span(
            trace=id_of(record["traceID"]),
            id=id_of(logged.get("spanID")),
            parent=id_of(next(iter(parents), None)),
            name=id_of(logged.get("operationName")),
            start=start,
            end=nanoseconds(start + 1000 * microseconds),
            error=id_of(tags.get("otel.status_description")) if tags.get("error") else None,
        )
        events = [_pairs(mapping(each).get("fields")) for each in listed(logged.get("logs"))]
        yield describe(span, tags, [{"name": e.get("event"), "attributes": e} for e in events])


def _pairs(pairs: object) -> Row:
    return {str(pair.get("key")): pair.get("value") for pair in map(mapping, listed(pairs))}
