#!/usr/bin/env python3
"""Times every command on few and many samples, long replies, long conversations and wide rows.

The models are Python functions that answer at once, so all the time is the harness's own.
Each cell is CPU seconds and the peak memory in MB, start-up included.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from pace import OUR_BIN, environment, timed

APP = """
import os, zlib
LINE = 'Step 12: if x = 3.5 then "y" is (b) no larger, so we go on.\\n'
PADDING = LINE * int(os.environ["LINES"])
async def model(question):
    return PADDING + f"The answer is {zlib.crc32(question.encode()) % 5 and question.split()[-1]}."
async def other(question):
    return PADDING + f"The answer is {zlib.crc32(question.encode()) % 4 and question.split()[-1]}."
async def referee(prompt):
    return PADDING + str(1 + zlib.crc32(prompt.encode()) % 2)
async def judge(prompt):
    return PADDING + f"\\nVerdict: {'No' if 'answer is 0.' in prompt else 'Yes'}"
"""
EVALS = """
judged: {dataset: rows.jsonl, grader: {type: judge, spec: pass-fail, model: "py:app.judge"}}
maths: {dataset: rows.jsonl, grader: {type: math}}
one: {dataset: rows.jsonl, grader: {type: includes}}
five:
  dataset: rows.jsonl
  graders:
    a: {type: includes}
    b: {type: exact}
    c: {type: match}
    d: {type: includes, ignore_case: true}
    e: {type: regex, pattern: 'is (\\d+)'}
"""
CHOICES = ["Yes", "No"]
INTERFACES = ("CLI", "Python")


class Command(NamedTuple):
    line: str | None
    call: str | None
    """The same work as a call on `harness`. Either is None where that interface lacks it."""


COMMANDS = {
    "list": Command("harness list", None),
    "try": Command(
        "harness try pass-fail py:app.judge --input Hi --completion Hello --ideal Hello",
        "judge('pass-fail', app.judge, input='Hi', completion='Hello', ideal='Hello')",
    ),
    "check": Command("harness check judged", None),
    "run --dry-run": Command(
        "harness-run judged py:app.model --answers stored --dry-run",
        "dry_run('judged', app.model, answers='stored')",
    ),
    "run, judged": Command(
        "harness-run judged py:app.model --answers stored --out a",
        "run('judged', app.model, answers='stored', out='a')",
    ),
    "run, maths": Command(
        "harness-run maths py:app.model --answers stored --out b",
        "run('maths', app.model, answers='stored', out='b')",
    ),
    "run, one rule": Command(
        "harness-run one py:app.other --answers stored --out f",
        "run('one', app.other, answers='stored', out='f')",
    ),
    "run, five rules": Command(
        "harness-run five py:app.other --answers stored --out g --shard 0/1",
        "run('five', app.other, answers='stored', out='g', shard='0/1')",
    ),
    "run, two models, --stop-early": Command(
        "harness-run one py:app.model py:app.other --answers stored --stop-early",
        "run('one', app.model, app.other, answers='stored', stop_early=True)",
    ),
    "resume, nothing left": Command("harness resume a", "resume('a')"),
    "regrade": Command("harness regrade a --out c", "regrade('a', out='c')"),
    "merge, five rules": Command("harness merge g --out h", "merge(['g'], out='h')"),
    "compare": Command("harness compare a f", "compare('a', 'f')"),
    "explain": Command("harness explain a", "explain('a')"),
    "explain, two runs": Command("harness explain a f", "explain('a', 'f')"),
    "export": Command(
        "harness export a --wrong -o wrong.jsonl", "export('a', 'wrong.jsonl', wrong=True)"
    ),
    "labels": Command("harness labels a -o sheet.csv", "labels('a', output='sheet.csv')"),
    "correct": Command("harness correct a --labels labels.csv", "correct('a', 'labels.csv')"),
    "metaeval": Command(
        "harness metaeval pass-fail labelled.jsonl py:app.judge --out d",
        "metaeval('pass-fail', 'labelled.jsonl', app.judge, out='d')",
    ),
    "tune, --limit 1000": Command(
        "harness tune pass-fail labelled.jsonl py:app.judge --limit 1000 -o tuned.yaml",
        "tune('pass-fail', 'labelled.jsonl', app.judge, limit=1000, output='tuned.yaml')",
    ),
    "rank, --limit 1000": Command(
        "harness rank pairwise a f --judge py:app.referee --limit 1000",
        "rank('pairwise', 'a', 'f', judge=app.referee, limit=1000)",
    ),
    "probe": Command(
        "harness probe pass-fail labelled.jsonl py:app.judge --out e",
        "probe('pass-fail', 'labelled.jsonl', app.judge, out='e')",
    ),
    "report, html": Command("harness report a -o report.html", "report('a', 'report.html')"),
    "report, csv": Command("harness report a -o report.csv", "report('a', 'report.csv')"),
    "Run.rows()": Command(None, "Run('a').rows()"),
    "new": Command("harness new support", None),
}


class Shape(NamedTuple):
    samples: int
    lines: int = 0
    """Of padding in each reply."""
    columns: int = 0
    turns: int = 0
    """Before the question, in a logged conversation."""


SHAPES = {
    "10": Shape(10),
    "100,000": Shape(100_000),
    "1,000,000": Shape(1_000_000),
    "1,000 with 100 kB replies": Shape(1000, lines=1700),
    "10,000 traces of 50 turns": Shape(10_000, turns=48),
    "10,000 with 500 columns": Shape(10_000, columns=500),
}


def trace(question: str, answer: str, turns: int) -> list[dict[str, object]]:
    messages: list[dict[str, object]] = []
    for n in range(turns // 4):
        call = {"id": f"c{n}", "function": {"name": "look_up", "arguments": f'{{"order": {n}}}'}}
        messages += [
            {"role": "user", "content": f"{question}, but first tell me where order {n} is."},
            {"role": "assistant", "content": None, "tool_calls": [call | {"type": "function"}]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": '{"status": "sent"} ' * 10},
            {"role": "assistant", "content": f"Order {n} has been sent, and will be there soon."},
        ]
    last = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return messages + last


def lay_out(folder: Path, shape: Shape) -> None:
    samples = shape.samples
    for name, text in {"app.py": APP, "registry/evals/e.yaml": EVALS}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "registry/data").mkdir()
    draw = random.Random(0)
    with (
        (folder / "registry/data/rows.jsonl").open("w") as rows,
        (folder / "labelled.jsonl").open("w") as labelled,
    ):
        for i in range(samples):
            row = {"id": f"q{i}", "input": f"Repeat the number {i + 1}", "ideal": str(i + 1)}
            row |= {f"column {c}": f"value {c} of {i}" for c in range(shape.columns)}
            answer, label = f"The answer is {i % 5 and i + 1}.", {"choice": draw.choice(CHOICES)}
            if shape.turns:
                row["messages"] = trace(row.pop("input"), answer, shape.turns)
            else:
                label["completion"] = answer
            print(json.dumps(row), file=rows)
            print(json.dumps(row | label), file=labelled)
    labels = (f"q{i},Yes\n" for i in draw.sample(range(samples), min(samples, 200)))
    (folder / "labels.csv").write_text("id,choice\n" + "".join(labels))


def shell_line(command: Command, interface: str) -> str | None:
    if interface == "CLI":
        return command.line
    return command.call and f'python -c "import app, harness; harness.{command.call}"'


def column(shape: Shape, interface: str, skipped: list[str]) -> list[str]:
    """A dash marks a command that is skipped or lacking, or that refuses such data."""
    cells = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lay_out(folder, shape)
        env = environment(OUR_BIN, folder, "http://127.0.0.1:9") | {"LINES": str(shape.lines)}
        for title, command in COMMANDS.items():
            cell, why = "-", ""
            line = shell_line(command, interface)
            if line and title not in skipped:
                done, status = timed(line, folder, env, limit=1800)
                if status:
                    why = (folder / "output.txt").read_text()[-300:]
                else:
                    cell = f"{done.cpu:.1f} s, {done.megabytes:.0f} MB"
            print(f"{title}: {cell} {why}", file=sys.stderr)
            cells.append(cell)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=" | ".join(SHAPES))
    parser.add_argument("--through", nargs="+", default=INTERFACES, choices=INTERFACES)
    parser.add_argument("--skip", nargs="+", default=[], choices=COMMANDS, metavar="COMMAND")
    options = parser.parse_args()
    columns = {
        f"{shape}, {interface}": column(SHAPES[shape], interface, options.skip)
        for shape in options.shapes
        for interface in options.through
    }
    print(f"| Samples | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, *cells in zip(COMMANDS, *columns.values(), strict=True):
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
