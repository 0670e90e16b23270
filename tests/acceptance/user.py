"""What a user of the harness writes and types, for the tests of this folder."""

import json
from pathlib import Path

import harness
from tests.conftest import command, write

MATCH = {"grader": {"type": "match"}}
ECHO = {
    "prompt": "{completion}",
    "instruction": "",
    "eval_type": "classify",
    "choice_strings": ["Yes", "No"],
    "choice_scores": {"Yes": 1, "No": 0},
}
"""A judge that is shown only the answer, so that with `first_word` the answer is the verdict."""


def first_text(prompt):
    return prompt if isinstance(prompt, str) else prompt[0]["content"]


def first_word(prompt):
    return first_text(prompt).split()[0]


def judged(answers, out, spec=ECHO, judge=first_word, **keywords):
    """A run on stored answers, each of which begins with the verdict that it gets."""
    rows = [{"input": f"q{n}", "completion": answer} for n, answer in enumerate(answers)]
    grader = {"type": "judge", "spec": spec}
    return harness.run({"grader": grader}, data=rows, judge=judge, out=out, **keywords)


def matched(passes, out, **keywords):
    """A run with one sample for each of `passes`, which says whether it is right."""
    rows = [
        {"input": f"q{n}", "ideal": "right", "completion": "right" if passed else "wrong"}
        for n, passed in enumerate(passes)
    ]
    return harness.run(MATCH, data=rows, out=out, **keywords)


def add_eval(name, rows, **keys):
    write(f"registry/data/{name}.jsonl", rows)
    entry = {"dataset": f"{name}.jsonl"} | MATCH | keys
    write(f"registry/evals/{name}.yaml", json.dumps({name: entry}))


def questions(count):
    return [{"input": f"q{n}", "ideal": "right"} for n in range(count)]


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def cli(line, status=0):
    return command(*line.split(), status=status)


def cli_json(line, status=0):
    return json.loads(cli(f"{line} --json", status).stdout)


def report(run, ending):
    harness.report(run, f"report.{ending}")
    return Path(f"report.{ending}").read_text(encoding="utf-8-sig")


def width(interval):
    return interval[1] - interval[0]
