#!/usr/bin/env python3
"""Times the commands that read two large stored runs, beside another checkout of the harness.

Each run has two repeats of each sample, clusters of five samples and twelve slices. Its records are
those of a small real run, under new ids. Each cell is the median of three, start-up included.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from pace import OUR_BIN, environment, timed

BASE, REPEATS = 600, 2
APP = """
import zlib
WORDS = "The quick brown fox jumps over the lazy dog, and then it rests. "
async def old(question): return WORDS + ("no" if zlib.crc32(question.encode()) % 5 == 0 else "ok")
async def new(question): return WORDS + ("no" if zlib.crc32(question.encode()) % 4 == 0 else "ok")
async def judge(prompt): return WORDS + f"\\nVerdict: {'No' if 'rests. no' in prompt else 'Yes'}"
"""
EVAL = """
big:
  dataset: rows.jsonl
  cluster: document
  grader: {type: judge, spec: pass-fail, model: "py:app.judge"}
"""
HARNESS = "python -c 'from harness.cli.main import main; main()'"
FINISH = (
    "python -c 'import pathlib, sys; from harness.runs.execute import finish; "
    'finish(pathlib.Path(sys.argv[1]), "incomplete")\''
)
COMMANDS = ["compare old new", "compare old new --by topic", "report new --by topic"]


def fields(row: int) -> dict[str, str]:
    return {"input": f"Question {row}?", "document": f"d{row // 5}", "topic": f"t{row % 12}"}


def enlarge(run: Path, samples: int) -> None:
    records = [json.loads(line) for line in (run / "samples.jsonl").read_text().splitlines()]
    with (run / "samples.jsonl").open("w") as file:
        for position in range(samples * REPEATS):
            row, repeat = divmod(position, REPEATS)
            record = records[position % len(records)]
            place = {"id": str(row), "row": row, "repeat": repeat}
            line = record | place | {"sample": record["sample"] | fields(row)}
            print(json.dumps(line, separators=(",", ":")), file=file)
    manifest = json.loads((run / "run.json").read_text())
    size = {"records": samples * REPEATS, "samples": samples, "available": samples, "rows": samples}
    (run / "run.json").write_text(json.dumps(manifest | {"size": size}))


def measure(checkout: Path, samples: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = environment(OUR_BIN, folder, "http://127.0.0.1:9") | {"PYTHONPATH": str(checkout)}

        def run(command: str) -> tuple[float, float]:
            done, status = timed(command, folder, env, limit=1800)
            if status:
                sys.exit((folder / "output.txt").read_text())
            return done.cpu, done.megabytes

        rows = "".join(json.dumps(fields(row) | {"ideal": "ok"}) + "\n" for row in range(BASE))
        files = {"app.py": APP, "registry/evals/e.yaml": EVAL, "registry/data/rows.jsonl": rows}
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        costs = {}
        for model in ("old", "new"):
            run(f"{HARNESS} run big py:app.{model} --repeats {REPEATS} --out {model}")
            enlarge(folder / model, samples)
            costs["the summary at a run's end"] = [run(f"{FINISH} {model}")]
        costs |= {each: [run(f"{HARNESS} {each}") for _ in range(3)] for each in COMMANDS}
        for table in folder.glob("*/.table"):
            table.unlink()
        costs["compare, with no tables"] = [run(f"{HARNESS} {COMMANDS[0]}")]
        print(
            f"{(folder / 'new/samples.jsonl').stat().st_size / 1e6:.0f} MB a run", file=sys.stderr
        )
    medians = {title: map(median, zip(*each, strict=True)) for title, each in costs.items()}
    return {title: "{:.2f} s, {:.0f} MB".format(*each) for title, each in medians.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, nargs="*", help="Other checkouts to time.")
    parser.add_argument("--records", type=int, default=200_000, help="In each run.")
    options = parser.parse_args()
    checkouts = [
        *(each.resolve() for each in options.other),
        Path(__file__).resolve().parent.parent,
    ]
    columns = [measure(checkout, options.records // REPEATS) for checkout in checkouts]
    print(f"| | {' | '.join(map(os.fspath, checkouts))} |\n{'|---' * (len(checkouts) + 1)}|")
    for title in columns[0]:
        print(f"| {title} | {' | '.join(column[title] for column in columns)} |")


if __name__ == "__main__":
    main()
