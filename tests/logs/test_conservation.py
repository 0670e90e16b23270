"""Any tree of spans, in any order and any envelope, gives back the calls that were put in."""

import copy
import json
from random import Random

import pytest

from harness.core.messages import transcript, with_delegated
from harness.errors import HarnessError
from tests.conftest import write
from tests.logs.reading import calls_in, read_log
from tests.logs.tracing import EXPORTS, Agents

pytestmark = pytest.mark.slow

SEEDS = 40
ODD_VALUES = [None, 0, -1.5, True, "", "tool", "{", "[1]", [], [[]], [None], {}, {"type": []}, [{}]]


def exported(seed, export):
    random = Random(seed)
    agents = Agents(random)
    truths = [agents.thread(f"thread{number}") for number in range(2)]
    random.shuffle(agents.spans)
    return EXPORTS[export](agents.spans), truths


@pytest.mark.parametrize("export", EXPORTS)
def test_a_generated_log_is_read_as_it_was_made(export):
    for seed in range(SEEDS):
        records, truths = exported(seed, export)
        file = write("log.jsonl", records) if seed % 2 else write("log.json", json.dumps(records))
        for row, truth in zip(read_log(file)[0], truths, strict=True):
            asked = [turn["content"] for turn in row["messages"] if turn["role"] == "user"]
            assert (asked, row["completion"]) == (truth["asked"], truth["answer"]), seed
            assert calls_in(row["messages"]) == truth["calls"], seed
            assert calls_in(*row.get("delegated", [])) == truth["sub_calls"], seed
            whole = transcript(with_delegated(row["messages"], row.get("delegated")))
            assert whole.count(" calls ") == len(truth["calls"] + truth["sub_calls"]), seed


def damaged(value, random):
    """With one odd value in it, which may lie inside JSON text."""
    if isinstance(value, str) and value.startswith(("[", "{", '"')) and random.random() < 0.9:
        return json.dumps(damaged(json.loads(value), random))
    if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
        return copy.deepcopy(random.choice(ODD_VALUES))
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damaged(value[key], random)
    return value


@pytest.mark.parametrize("export", EXPORTS)
def test_a_damaged_log_is_read_or_refused(export):
    for seed in range(SEEDS):
        records, _ = exported(seed % 5, export)
        try:
            rows, _ = read_log(write("log.json", json.dumps(damaged(records, Random(seed)))))
        except HarnessError as error:
            assert error.problems[0].fix
        else:
            assert all(transcript(row["messages"]) for row in rows if "messages" in row)
