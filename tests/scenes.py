"""Small evals that many tests share."""

import json
import time

import harness
from harness.labelling.queue import random_rank
from tests.conftest import command, write

JUDGE = {
    "prompt": "Question: {input}\nReference: {ideal}\nAnswer: {completion}",
    "choice_strings": ["Y", "N"],
    "choice_scores": {"Y": 1, "N": 0},
}


def code_words(count, **eval_keys):
    """Writes the eval `code`, on which the test server's true score is 0.8."""
    rows = [{"input": f"item-{i}-question", "ideal": f"word{i}"} for i in range(count)]
    write("registry/data/code.jsonl", rows)
    write("registry/modelgraded/same.yaml", json.dumps({"same": JUDGE}))
    entry = {"dataset": "code.jsonl", "grader": {"type": "judge", "spec": "same"}, **eval_keys}
    write("registry/evals/code.yaml", json.dumps({"code": entry}))


def summary_of(*arguments, status=0, program="harness-run"):
    printed = command(program, *arguments, "--json", status=status).stdout
    return json.loads(printed, parse_constant=lambda name: 1 / 0)


def says_the_answer(prompt):
    """A judge whose reply is the answer that it is shown, and which fails on `error`."""
    text = prompt if isinstance(prompt, str) else prompt[0]["content"]
    answer = text.partition("Answer: ")[2].partition("\n")[0]
    if answer == "error":
        raise RuntimeError("the judge is down")
    return answer


def judged(verdicts, judge=(), labels=None, eval_keys=(), **keywords):
    """A run in which the judge replies with each of `verdicts` in turn."""
    rows = [{"input": f"q{i}", "ideal": "a", "completion": v} for i, v in enumerate(verdicts)]
    for row, label in zip(rows, labels or (), strict=False):
        row["choice"] = label
    grader = {"type": "judge", "spec": JUDGE | dict(judge)}
    spec = {"grader": grader, "metaeval": labels is not None, **dict(eval_keys)}
    return harness.run(
        spec, "tested", answers="stored", judge=says_the_answer, data=rows, **keywords
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def random_order(ids, seed=0):
    """The order in which a run's samples are drawn for labelling."""
    return sorted(ids, key=lambda id: random_rank(id, seed))
