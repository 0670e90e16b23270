"""MLflow's traces, as `Trace.to_json` writes them."""

from collections.abc import Iterator

from harness.core.values import Row
from harness.logs.blocks import first, listed, mapping
from harness.logs.otel import read_span
from harness.logs.spans import Span, id_of, nanoseconds
from harness.logs.tally import Tally

NAME = "MLflow"


def recognises(record: Row) -> bool:
    trace = _trace(record)
    return "info" in trace and "spans" in mapping(trace.get("data"))


def read(record: Row, tally: Tally) -> Iterator[Span]:
    trace = _trace(record)
    info = mapping(trace["info"])
    id_ = id_of(first(info, "trace_id", "request_id"))
    about = mapping(first(info, "trace_metadata", "request_metadata")) | mapping(info.get("tags"))
    thread = id_of(about.get("mlflow.trace.session"))
    spans = [read_span(mapping(span)) for span in listed(mapping(trace["data"])["spans"])]
    spans = spans or [Span(start=nanoseconds(info.get("request_time")))]
    spans[0].metadata |= {key: each for key, each in about.items() if not key.startswith("mlflow.")}
    spans[0].scores = {
        id_of(first(each, "assessment_name", "name")): mapping(each["feedback"]).get("value")
        for each in map(mapping, listed(info.get("assessments")))
        if each.get("feedback") and each.get("valid") is not False
    }
    for span in spans:
        span.trace = id_ or span.trace
        span.thread = thread or span.thread
        yield span


def _trace(record: Row) -> Row:
    """The table from `search_traces` has each trace in a column."""
    return mapping(record.get("trace")) or record
