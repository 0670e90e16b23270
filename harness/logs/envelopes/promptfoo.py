"""promptfoo's results. Each pairing of a test with a prompt and a provider is a row."""

from collections.abc import Iterator

from harness.core.values import Row
from harness.errors import user_error
from harness.logs.blocks import listed, mapping
from harness.logs.payloads import read_payload
from harness.logs.rows import log_row
from harness.logs.tally import Tally

NAME = "promptfoo"


def recognises(record: Row) -> bool:
    return any(
        "raw" in mapping(each.get("prompt")) and "success" in each for each in _results(record)[:1]
    )


def read(record: Row, tally: Tally) -> Iterator[Row]:
    for result in _results(record):
        prompt = mapping(result.get("prompt"))
        output = mapping(result.get("response")).get("output")
        if output is None:
            if not result.get("error"):
                raise user_error("a result has no `response.output`", "export it with its outputs")
            tally.aside["failed call"] += 1
            continue
        test, provider = mapping(result.get("testCase")), mapping(result.get("provider"))
        asked = read_payload(prompt.get("raw"), "user", tally)
        yield log_row(
            None,
            asked + read_payload(output, "assistant", tally),
            scores=mapping(result.get("namedScores")),
            metadata=mapping(result.get("vars") or test.get("vars"))
            | mapping(test.get("metadata")),
            recorded_score=result.get("score"),
            provider=provider.get("label") or provider.get("id"),
            prompt_label=prompt.get("label"),
            test=result.get("testIdx"),
        )


def _results(record: Row) -> list[Row]:
    """A whole file has them under `results.results`."""
    inner = record.get("results")
    results = inner.get("results") if isinstance(inner, dict) else inner
    return list(map(mapping, listed(results))) or [record]
