"""Runs whose answers say what the judge and people will make of them, as in `7 Yes No`."""

import csv
from pathlib import Path

import harness
from harness.labelling.queue import Queue
from tests.conftest import read_jsonl

JUDGE = {
    "prompt": "Is it right? {input} <<{completion}>>",
    "choice_strings": ["Yes", "No"],
    "choice_scores": {"Yes": 1, "No": 0},
    "eval_type": "classify",
}
RUBRIC = JUDGE | {"prompt": "{criterion}? <<{completion}>>", "rubric": "from_sample"}


async def judge(prompt):
    words = prompt.split("<<")[1].split(">>")[0].split()
    return next((word for word in words if word in ("Yes", "No")), "Yes")


def run_of(answers, out, spec=JUDGE, fields=lambda number: {}, **keywords):
    rows = [
        {"input": f"question {number}", "completion": answer} | fields(number)
        for number, answer in enumerate(answers)
    ]
    grader = {"type": "judge", "spec": spec}
    spec = {"name": "quiz", "grader": grader} | keywords.pop("eval", {})
    return harness.run(
        spec, judge=judge, data=rows, out=out, cache="off", progress=False, **keywords
    )


def truth(shown):
    return shown["completion"].split()[-1]


def waiting(queue, annotator=None, first=None):
    return [item for _, item in queue.waiting(queue.index(), annotator, first)]


def give(queue, item, choice, annotator="ana", **keywords):
    """Stores one label, as the viewer does."""
    return queue.store.add([queue.label(item, choice, annotator, **keywords)])[0]


def label(queue, count, answer=truth, annotator="ana"):
    """Labels what the first `count` entries of the queue still lack, and returns those items."""
    items = waiting(queue, first=count)
    queue.store.add(queue.label(item, answer(item.shown), annotator) for item in items)
    return items


def add_label(run, id, choice, annotator="", note="", drawn="random"):
    """Stores a label of the user's own drawing."""
    row = {"id": id, "choice": choice, "annotator": annotator, "note": note, "drawn": drawn}
    harness.labels(run, add=[row])


def labels_on(run, grader=None):
    """Those that stand, the latest last."""
    queue = Queue(harness.Run(run), grader=grader)
    return [label for _, label in queue.index().on(queue.question)]


def stored_rows():
    files = sorted(Path("registry/labels").glob("*.jsonl"))
    return sorted((row for file in files for row in read_jsonl(file)), key=lambda row: row["time"])


def read_sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_sheet(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def filled(rows, answer=truth):
    return [row | {"choice": answer(row)} for row in rows]


def said(result, words):
    return any(words in note for note in result["notes"])
