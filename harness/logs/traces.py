"""Gathers a file's spans on disk, in whatever order they come, and gives a row for each thread."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from statistics import fmean
from typing import Any

import msgspec

from harness.core.values import Row, Rows
from harness.errors import HarnessError, user_error
from harness.logs.rows import log_row
from harness.logs.spans import Span
from harness.logs.tally import Tally
from harness.logs.threads import read_thread

MAX_TRACE = 200_000_000
"""Bytes of content in one trace, which is loaded whole."""
# A router or a sub-agent may have a thread of its own, but the main agent is the last to end.
_THREADS = """
WITH traces AS (
    SELECT trace, MIN(start) AS start, MIN(line) AS line, SUM(size) AS size, COALESCE(
        (SELECT thread FROM spans AS each WHERE each.trace = spans.trace AND thread != ''
         ORDER BY finish DESC LIMIT 1), trace) AS thread
    FROM spans GROUP BY trace)
SELECT thread, trace, line, size FROM traces WINDOW threads AS (PARTITION BY thread)
ORDER BY MIN(start) OVER threads, MIN(line) OVER threads, thread, start, line
"""
_decode = msgspec.json.Decoder(Span).decode


class Traces:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE spans (trace, thread, start, finish, line, size, content)")

    def add(self, span: Span, line: int) -> None:
        content = msgspec.json.encode(span)
        finish = max(span.start, span.end)
        values = span.trace, span.thread, span.start, finish, line, len(content), content
        self._database.execute("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def rows(self, tally: Tally) -> Rows:
        """The rows in order of time, each with the line number of its first trace."""
        self._database.execute("CREATE INDEX by_trace ON spans (trace)")
        for thread, group in groupby(self._database.execute(_THREADS), lambda found: found[0]):
            traces = list(group)
            tally.read["trace"] += len(traces)
            try:
                if row := self._row(thread, traces, tally):
                    yield traces[0][2], row
            except HarnessError as error:
                problem = error.problems[0]
                cause = f"the trace {thread[:60]!r}: {problem.cause}"
                yield traces[0][2], HarnessError(replace(problem, cause=cause))

    def _row(self, thread: str, traces: list[Any], tally: Tally) -> Row | None:
        metadata: Row = {}
        tags: dict[str, None] = {}
        scores: dict[str, list[Any]] = {}

        def read() -> Iterator[list[Span]]:
            for _, trace, _, size in traces:
                spans = self._spans(trace, size)
                ids = {span.id for span in spans}
                for span in spans:
                    for name, score in span.scores.items():
                        scores.setdefault(name, []).append(score)
                # A library marks its inner spans with metadata of its own.
                described = [span for span in spans if span.metadata or span.tags]
                roots = [span for span in described if span.parent not in ids]
                for span in roots or sorted(described, key=lambda span: span.start)[:1]:
                    metadata.update(span.metadata)
                    tags.update(dict.fromkeys(span.tags))
                yield spans

        messages, delegated = read_thread(read(), tally)
        if not messages:
            return None
        means = {name: _mean(values) for name, values in scores.items()}
        return log_row(
            thread, messages, delegated=delegated, scores=means, metadata=metadata, tags=[*tags]
        )

    def _spans(self, trace: str, size: int) -> list[Span]:
        if size > MAX_TRACE:
            cause = f"it is over the limit of {MAX_TRACE:,} bytes"
            raise user_error(cause, "start a new trace for each request")
        query = "SELECT content FROM spans WHERE trace = ? ORDER BY rowid"
        return [_decode(content) for (content,) in self._database.execute(query, [trace])]


def _mean(scores: list[Any]) -> object:
    """The mean of a thread's scores of one name. A label has no mean, so the last is taken."""
    return fmean(scores) if all(isinstance(each, int | float) for each in scores) else scores[-1]
