"""Writes `project/runs`, the filled sheets and `printed.jsonl` with release 0.2.0.

    PYTHONPATH=CHECKOUT_OF_0.2.0 python make.py

The files hold @FOLDER@ in place of the project's folder.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent.resolve()
HARNESS = [sys.executable, "-c", "from harness.cli.main import main; main()"]
RUNS = {
    "sums": "run sums py:shop.good --by topic",
    "sums-fair": "run sums py:shop.fair --baseline runs/sums --margin 0.1 --by topic",
    "sums-failed": "run sums py:shop.flaky --fail-under 0.5",
    "repeats": "run sums py:shop.fair --repeats 2 --limit 6",
    "judged": "run judged py:shop.good",
    "judged-poor": "run judged py:shop.poor",
    "regraded": "regrade runs/judged --judge py:shop.vague",
    "named": "run named py:shop.good --fail-under quality=3 --fail-under exact=0.95",
    "named-fair": "run named py:shop.fair --baseline runs/named --fail-if-worse --by topic",
    "function": "run function py:shop.good",
    "rubric": "run rubric py:shop.fair --by topic",
    "cascade": "run cascade py:shop.fair --by topic",
    "panel": "run panel py:shop.fair",
    "swap": "run swap py:shop.fair",
    "stored": "run stored --by topic",
    "mixed": "run mixed py:shop.good --fail-under 0.5 --fail-under judged=0.99",
    "mixed-fair": "run mixed py:shop.fair --baseline runs/mixed --fail-if-worse",
    "alike": "run alike py:shop.good",
    "alike-poor": "run alike py:shop.poor",
    "table": "run variants py:shop.good py:shop.poor --fail-under 0.5 --by topic",
    "stopped": "run many py:shop.poor --fail-under 0.9 --stop-early --concurrency 1",
    "metaeval": "metaeval right labelled.jsonl py:shop.judge --by topic",
    "metaeval-rated": "metaeval stars rated.jsonl py:shop.judge --cluster group --repeats 2",
    "metaeval-several": "metaeval right labelled.jsonl py:shop.judge py:shop.sloppy",
    "ranking": "rank better runs/sums runs/sums-fair --judge py:shop.judge",
}
SHEETS = {
    "judged": "runs/judged -n 22",
    "changed": "runs/judged runs/judged-poor",
    "quality": "runs/named --grader quality -n 21",
    "function": "runs/function -n 20",
    "criteria": "runs/rubric -n 30",
    "votes": "runs/ranking/rank-better -n 12",
}
READINGS = {
    "correct-sheet": "correct runs/judged --labels judged.jsonl",
    "correct-changed": "compare runs/judged runs/judged-poor --labels changed.jsonl",
    "correct-quality": "correct runs/named --grader quality --labels quality.jsonl",
    "correct-function": "correct runs/function --labels function.jsonl",
    "correct-criteria": "correct runs/rubric --labels criteria.jsonl",
    "correct-votes": "rank --battles runs/ranking --labels votes.jsonl",
    "correct-stored": "correct runs/judged",
    "correct-regraded": "correct runs/regraded",
    "correct-stored-quality": "correct runs/named --grader quality",
    "correct-stored-function": "correct runs/function",
    "correct-stored-criteria": "correct runs/rubric",
    "correct-stored-votes": "rank --battles runs/ranking",
    "correct-calibration": "correct runs/judged-poor --calibration runs/metaeval",
    "compare": "compare runs/sums runs/sums-fair --by topic --fail-if-worse",
    "compare-failed": "compare runs/sums runs/sums-failed --margin 0.5",
    "compare-repeats": "compare runs/repeats runs/sums",
    "compare-labelled": "compare runs/judged runs/judged-poor --margin 0.1",
    "compare-regraded": "compare runs/judged runs/regraded --fail-if-worse",
    "compare-named": "compare runs/named runs/named-fair --margin 0.5",
    "compare-grader": "compare runs/named runs/named-fair --grader exact",
    "compare-clusters": "compare runs/alike/named-clusters runs/alike-poor/named-clusters",
    "compare-mixed": "compare runs/mixed runs/mixed-fair --by topic",
    "compare-alike": "compare runs/alike runs/alike-poor --fail-if-worse",
    "leaderboard": "compare runs/sums runs/sums-fair runs/sums-failed",
}


def harness(command):
    done = subprocess.run([*HARNESS, *command.split(), "--json"], capture_output=True)
    assert done.stdout, (command, done.stderr)
    return {"command": command, "status": done.returncode, "json": json.loads(done.stdout)}


def fill(sheet):
    """Gives each row the label of a script that knows the right sum."""
    rows = [json.loads(line) for line in sheet.read_text().splitlines()]
    for row in rows:
        truth = str(2 * int(re.match(r"\d+", row["input"])[0]))
        choices = row["choices"].split(" | ")
        best, worst = ("5", "2") if "5" in choices else (choices[0], choices[-1])
        row["choice"] = best if row["completion"] == truth else worst
        if "completion2" in row and row["completion"] == row["completion2"]:
            row["choice"] = "Tie"
        row["annotator"] = "script"
    sheet.write_text(jsonl(rows))


def jsonl(rows):
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def keep(name, text):
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    (HERE / name).write_text(text.replace(str(Path.cwd()), "@FOLDER@"))


def make():
    printed = [{"name": n} | harness(f"{c} --cache off --out runs/{n}") for n, c in RUNS.items()]
    for name, arguments in SHEETS.items():
        Path(f"{name}.jsonl").unlink(missing_ok=True)
        harness(f"labels {arguments} -o {name}.jsonl")
        fill(Path(f"{name}.jsonl"))
        keep(f"project/{name}.jsonl", Path(f"{name}.jsonl").read_text())
    printed += [{"name": name} | harness(command) for name, command in READINGS.items()]

    shutil.rmtree(HERE / "project/runs", ignore_errors=True)
    for file in Path("runs").rglob("*.json*"):
        text = file.read_text()
        keep(f"project/{file}", jsonl([json.loads(text)]) if file.suffix == ".json" else text)
    keep("printed.jsonl", jsonl(printed))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        folder, ignore = Path(temporary).resolve(), shutil.ignore_patterns("runs")
        os.chdir(shutil.copytree(HERE / "project", folder, ignore=ignore, dirs_exist_ok=True))
        os.environ["HARNESS_CACHE_DIR"] = f"{folder}/.cache"
        make()
