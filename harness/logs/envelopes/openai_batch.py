"""The output file of OpenAI's Batch API. It has answers, but not what was asked."""

from collections.abc import Iterator

from harness.core.messages import json_text
from harness.core.values import Row
from harness.errors import user_error
from harness.logs.blocks import mapping
from harness.logs.tally import Tally
from harness.logs.turns import read_turns
from harness.logs.wrappers import response_of

NAME = "OpenAI batch"


def recognises(record: Row) -> bool:
    response = record.get("response", "")
    return "custom_id" in record and (response is None or "body" in mapping(response))


def read(record: Row, tally: Tally) -> Iterator[Row]:
    body = mapping(mapping(record["response"]).get("body"))
    error = record.get("error") or body.get("error") or not body
    if error:
        cause = f"the request {record['custom_id']!r} failed: {json_text(error)[:200]}"
        raise user_error(cause, "send it again, and put its answer in this row's place")
    yield {"id": record["custom_id"], "completion": read_turns(response_of(body), tally) or ""}
