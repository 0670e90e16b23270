#!/usr/bin/env python3
"""Checks that labels turn no gate wrongly, by simulated projects that use the public functions.

Each trial has a folder of its own. An answer says what the judge and people make of it.
"""

import argparse
import json
import logging
import os
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import harness

JUDGE = {
    "question": "Is the answer right?",
    "prompt": "{input} <<{completion}>>",
    "choice_strings": ["Yes", "No"],
    "choice_scores": {"Yes": 1, "No": 0},
    "eval_type": "classify",
}
WORDS = {True: "Yes", False: "No"}
Outcomes = Iterator[tuple[str, bool]]
_numbers = count()


async def judge(prompt: str) -> str:
    """It knows people's choice on a worked example."""
    before, _, rest = prompt.rpartition("<<")
    text = rest.partition(">>")[0]
    return text.split()[-1 if text in before else -2]


def answer(name: str, by_judge: bool, by_people: bool) -> str:
    return f"[{name}] {WORDS[by_judge]} {WORDS[by_people]}"


def is_right(text: str) -> bool:
    return text.endswith("Yes")


def run(answers: list[str], **keys: object) -> harness.Run:
    # Ids differ between trials, and so does the order of labelling.
    project = Path.cwd().name
    rows = [
        {"id": f"{project}-{n}", "input": f"q{n}", "completion": text}
        for n, text in enumerate(answers)
    ]
    spec = {"name": "quiz", "grader": {"type": "judge", "spec": JUDGE | keys}}
    return harness.run(spec, judge=judge, data=rows, progress=False, cache="off")


def label(*runs: harness.Run, n: int) -> list[dict[str, str]]:
    sheet = harness.labels(runs[0], *runs[1:], n=n, output=f"{next(_numbers)}.jsonl")
    rows = [json.loads(line) for line in Path(sheet.file).read_text().splitlines()]
    rows = [row | {"choice": row["completion"].split()[-1]} for row in rows]
    if rows:
        harness.labels(*runs, add=rows, annotator="expert")
    return rows


def flipped(draws: random.Random, size: int, worse: float, better: float) -> list[harness.Run]:
    """Two runs under a perfect judge. These shares of all samples get worse, and better."""
    luck = [draws.random() for _ in range(size)]
    old = [each < worse or each > 0.5 for each in luck]
    new = [worse <= each < worse + better or each > 0.5 for each in luck]
    return [run([answer(str(n), x, x) for n, x in enumerate(side)]) for side in (old, new)]


def gates(draws: random.Random) -> Outcomes:
    for size in (100, 400):
        for name, shares, gate in (
            ("an unchanged build fails", (0.05, 0.05), {"fail_if_worse": True}),
            ("a drop of the margin passes", (0.075, 0.025), {"margin": 0.05}),
        ):
            os.chdir(tempfile.mkdtemp(dir="."))
            runs = flipped(draws, size, *shares)
            if harness.compare(*runs).improved + harness.compare(*runs).worsened:
                label(*runs, n=size)
            for corrected in (False, True):
                passed = harness.compare(*runs, **gate, corrected=corrected).gate.passed
                flag = "--corrected" if corrected else "unasked"
                yield f"{size} samples, {flag}: {name}", passed == ("margin" in gate)


def app(draws: random.Random, name: str, rate: float = 0.7) -> str:
    """The judge passes 30% of the wrong answers, and fails 5% of the right ones."""
    right = draws.random() < rate
    return answer(name, draws.random() < (0.95 if right else 0.3), right)


def covers(result: harness.Correction, truth: float) -> bool:
    return (
        not result.corrected
        or result.corrected.interval[0] <= truth <= result.corrected.interval[1]
    )


def studied(draws: random.Random, noise: float) -> Outcomes:
    answers = [app(draws, f"a{n}") for n in range(500)]
    failures = [row for row in label(run(answers), n=100) if row["choice"] == "No"]
    answers = [app(draws, f"b{n}") if draws.random() < noise else x for n, x in enumerate(answers)]
    for row in failures[::2]:
        answers[int(row["input"][1:])] = answer(row["input"], True, True)
    label(mended := run(answers), n=100)
    result, truth = harness.correct(mended), sum(map(is_right, answers)) / len(answers)
    yield f"mended on labelled failures, {noise:.0%} change besides: refused", not result.corrected
    yield "the same: covered or refused", covers(result, truth)


def examples(draws: random.Random) -> Outcomes:
    answers = [app(draws, f"a{n}") for n in range(500)]
    rows = label(run(answers), n=100)
    errors = [row for row in rows if len({*row["completion"].split()[1:]}) > 1]
    for name, chosen in (("all its labelled errors", errors), ("20 labelled rows", rows[:20])):
        shown = [{key: row[key] for key in ("input", "completion", "choice")} for row in chosen]
        result = harness.correct(run(answers, worked_examples=shown))
        yield f"the judge is shown {name}: covered or refused", covers(result, 0.7)
        yield f"the judge is shown {name}: refused", not result.corrected


def ordinary(draws: random.Random) -> Outcomes:
    """Three builds, each of which changes 30% of the wrong answers and 10% of the right ones."""
    answers, refusals = [app(draws, f"a{n}") for n in range(500)], []
    label(run(answers), n=100)
    for build in range(3):
        answers = [
            app(draws, f"{build}.{n}") if draws.random() < (0.1 if is_right(x) else 0.3) else x
            for n, x in enumerate(answers)
        ]
        label(new := run(answers), n=100)
        refusals.append(not harness.correct(new).corrected)
    yield "ordinary development: the first new build is refused", refusals[0]
    yield "ordinary development: any of three is refused", any(refusals)


def peeking(draws: random.Random) -> Outcomes:
    runs = [run([app(draws, f"{side}{n}") for n in range(300)]) for side in "ab"]
    clear = []
    for labels in range(20, 201, 10):
        label(*runs, n=labels)
        clear.append(harness.compare(*runs).corrected.sign != 0)
    yield "equal builds, one look at 100 samples: a clear difference", clear[8]
    yield "a look after every 10, from 20 to 200: a clear difference", any(clear)


def rare_harm(draws: random.Random) -> Outcomes:
    """Every answer changes, and the judge misses that 5% of them have become wrong."""
    old = run([answer(f"a{n}", True, True) for n in range(300)])
    new = run([answer(f"b{n}", True, draws.random() > 0.05) for n in range(300)])
    for labels in (20, 35, 50):
        label(old, new, n=labels)
        low, _ = harness.compare(old, new).corrected.interval
        yield f"rare harm, {labels} samples labelled: the lower limit is too high", low > -0.05


SCENARIOS: dict[str, Callable[[random.Random], Outcomes]] = {
    "gates": gates,
    "studied": lambda draws: studied(draws, 0),
    "studied-noisy": lambda draws: studied(draws, 0.2),
    "examples": examples,
    "ordinary": ordinary,
    "peeking": peeking,
    "rare-harm": rare_harm,
}


def trial(scenario: str, seed: int) -> list[tuple[str, bool]]:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, f"{scenario}{seed}")).mkdir()
        os.chdir(project)
        outcomes = list(SCENARIOS[scenario](random.Random(seed)))
        os.chdir(tempfile.gettempdir())
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=[*SCENARIOS], help=" | ".join(SCENARIOS))
    parser.add_argument("--trials", type=int, default=400)
    given = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for scenario in given.scenarios:
            counts: Counter[str] = Counter()
            for outcomes in pool.map(trial, [scenario] * given.trials, range(given.trials)):
                counts.update(dict(outcomes))
            for name, times in counts.items():
                print(f"{times / given.trials:6.1%}  {name}", flush=True)


if __name__ == "__main__":
    main()
