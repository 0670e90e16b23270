"""Coverage and speed of `harness rank`.

python benchmarks/ranking.py arena DATA/replay/arena.jsonl --draws 400
python benchmarks/ranking.py simulated --draws 1000
python benchmarks/ranking.py speed
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import expit

from harness.stats.bradley_terry import ELO, Design, fit, fit_corrected
from harness.stats.paired import LEVEL

LETTERS = {"A": 1.0, "B": 0.0, "T": 0.5}


def read_arena(path):
    """The battles, and the outcomes that people and each judge gave them."""
    rows = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    names = sorted({row[side] for row in rows for side in ("model_a", "model_b")})
    a, b = (
        np.array([names.index(row[side]) for row in rows for _ in row["human"]])
        for side in ("model_a", "model_b")
    )
    outcomes = {
        voter: np.array([LETTERS[letter] for row in rows for letter in row[voter]])
        for voter in ("human", "gpt4", "opus", "gpt35")
    }
    return Design(len(names), a, b, np.arange(len(a))), outcomes


def held(found, truth):
    low, high = found.intervals().T
    return (low <= truth) & (truth <= high)


def width(found):
    return ELO * np.diff(found.intervals()).mean()


def corrected_draws(design, verdicts, people, votes, draws, redraw=False):
    """Coverage and width. `redraw` draws the battles anew too, as from a larger population."""
    truth, random, size = fit(design, people).values, np.random.default_rng(0), len(people)
    results = []
    for _ in range(draws):
        rows = random.integers(size, size=size) if redraw else np.arange(size)
        battles = design.only(rows)._replace(questions=np.arange(size))
        drawn = np.full(size, np.nan)
        chosen = random.choice(size, votes, replace=False)
        drawn[chosen] = people[rows][chosen]
        found = fit_corrected(battles, verdicts[rows], drawn)
        results.append((held(found, truth).mean(), width(found)))
    return np.mean(results, axis=0)


def arena(path, draws):
    design, outcomes = read_arena(path)
    people = outcomes.pop("human")
    truth = fit(design, people).values
    for judge, verdicts in outcomes.items():
        own = fit(design, verdicts)
        print(f"{judge}: holds {held(own, truth).sum()} of {design.models}, width {width(own):.0f}")
        for votes, redraw in ((300, False), (1000, False), (1000, True)):
            coverage, wide = corrected_draws(design, verdicts, people, votes, draws, redraw)
            battles = "redrawn" if redraw else "fixed"
            print(f"  {votes:,} votes, battles {battles}: {coverage:.1%}, width {wide:.0f}")


def tournament(random, strengths, questions):
    """All pairs meet on each question, and each model has a quality of its own on it."""
    pairs = np.array(list(combinations(range(len(strengths)), 2)))
    a, b = np.tile(pairs, (questions, 1)).T
    asked = np.repeat(np.arange(questions), len(pairs))
    # The difference of two Gumbel draws is logistic, so the strengths are the true ratings.
    quality = strengths + random.gumbel(size=(questions, len(strengths)))
    return Design(len(strengths), a, b, asked), (quality[asked, a] > quality[asked, b]) * 1.0


def simulated(draws):
    random = np.random.default_rng(0)
    print("models questions  ratings held  if unclustered  all ranks held")
    for models, questions in ((2, 10), (2, 50), (6, 5), (6, 20), (6, 100), (20, 50)):
        results = []
        for draw in range(draws):
            # Equal models are the hardest case for the ranks, and distant ones for the ratings.
            strengths = np.linspace(1, -1, models) * (0.001, 0.5, 1.5)[draw % 3]
            design, outcomes = tournament(random, strengths, questions)
            found = fit(design, outcomes)
            naive = fit(design._replace(questions=np.arange(len(outcomes))), outcomes)
            best, worst = found.ranks(LEVEL).T
            places = np.arange(1, models + 1)
            in_range = ((best <= places) & (places <= worst)).all()
            results.append((held(found, strengths).mean(), held(naive, strengths).mean(), in_range))
        shares = "".join(f"{share:15.1%}" for share in np.mean(results, axis=0))
        print(f"{models:6} {questions:9}{shares}")


def many_battles(battles, models=100):
    random = np.random.default_rng(0)
    strengths = random.normal(size=models)
    for start in range(0, battles, 10_000):
        a = random.integers(models, size=10_000)
        b = (a + random.integers(1, models, size=10_000)) % models
        won = random.random(10_000) < expit(strengths[a] - strengths[b])
        winners = np.where(random.random(10_000) < 0.1, "tie", np.where(won, "model_a", "model_b"))
        for row, (x, y, winner) in enumerate(zip(a, b, winners.tolist(), strict=True), start):
            yield f"model-{x}", f"model-{y}", winner, f"q{row // 5}"


def speed(battles):
    columns = "model_a", "model_b", "winner", "question_id"
    with tempfile.TemporaryDirectory() as folder:
        lines, table = Path(folder, "battles.jsonl"), Path(folder, "battles.csv")
        with lines.open("w") as jsonl, table.open("w", newline="") as file:
            (writer := csv.writer(file)).writerow(columns)
            for row in many_battles(battles):
                writer.writerow(row)
                print(json.dumps(dict(zip(columns, row, strict=True))), file=jsonl)
        for path in (lines, table):
            command = [Path(sys.executable).with_name("harness"), "rank", "--battles", path]
            _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert status == 0
            cpu = used.ru_utime + used.ru_stime
            print(f"{path.name}: {cpu:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["arena", "simulated", "speed"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--battles", type=int, default=1_000_000)
    given = parser.parse_args()
    if given.what == "arena":
        arena(given.file, given.draws)
    elif given.what == "simulated":
        simulated(given.draws)
    else:
        speed(given.battles)
