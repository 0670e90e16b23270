"""How often the corrected intervals hold the truth, and how many labels they save."""

import json
import random
from collections import defaultdict
from itertools import combinations
from math import hypot
from statistics import fmean, median

import numpy as np
import pytest
from pytest import approx

import harness
from harness.labelling.queue import Queue
from harness.stats.correction import (
    corrected_difference,
    padded_ppi,
    weighted_ppi,
    with_sampling_error,
)
from tests.labels.people import label, run_of

LABELS = 100


@pytest.fixture
def systems(public_data):
    """Each system's answers by question, as (answer, people's score, GPT-4's score)."""
    found = defaultdict(dict)
    for line in (public_data / "human/nq301.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        scores = row["choice"] == "Yes", row["recorded_judge_choice"] == "Yes"
        for system in row["systems"]:
            found[system][row["question_id"]] = row["completion"], *map(float, scores)
    return [found[name] for name in sorted(found)]


def width(interval):
    return interval[1] - interval[0]


def as_correct_does(answers, count):
    _, human, judged = zip(*answers, strict=True)
    return width(padded_ppi(human[:count], judged[:count], judged[count:]).interval)


def labels_apart(runs, wanted, draws):
    """The labels, half on each run, that make the difference as sure. At most all answers."""
    orders = [[draws.sample(run, len(run)) for run in runs] for _ in range(5)]
    low, high = 20, len(runs[0])
    while low < high:
        count = (low + high) // 2
        found = fmean(hypot(*(as_correct_does(run, count) for run in order)) for order in orders)
        low, high = (low, count) if found <= wanted else (count + 1, high)
    return 2 * low


def test_nq301_differences_are_covered_with_fewer_labels(systems):
    """Each trial draws its questions anew, as well as its labels."""
    draws, covered, widths, savings, capped = random.Random(0), [], [], [], 0
    for old, new in combinations(systems, 2):
        pairs = [(old[question], new[question]) for question in old if question in new]
        truth, intervals, counts = fmean(b[1] - a[1] for a, b in pairs), [], []
        for _ in range(400):
            asked = draws.choices(pairs, k=len(pairs))
            changed = [(b[1] - a[1], b[2] - a[2]) for a, b in asked if a[0] != b[0]]
            human, judged = zip(*changed[: LABELS // 2], strict=True)
            found = corrected_difference(human, judged, [f for _, f in changed], len(pairs))
            share = len(changed) / len(pairs)
            intervals.append(with_sampling_error(found, human, share, len(pairs)).interval)
            counts.append(2 * len(human))
        covered.append(fmean(low <= truth <= high for low, high in intervals))
        widths.append(fmean(map(width, intervals)))
        needed = labels_apart(list(zip(*pairs, strict=True)), widths[-1], draws)
        savings.append(needed / fmean(counts))
        capped += needed == 2 * len(pairs)
    print(f"{len(covered)} pairs: {fmean(covered)=} {min(covered)=} {fmean(widths)=}")
    print(f"{median(savings)=} {min(savings)=} {capped=}")
    assert fmean(covered) >= 0.94 and median(savings) >= 2


def test_compare_gives_the_estimate_that_is_measured_here(systems):
    old, new = systems[:2]
    pairs = [(old[question], new[question]) for question in old if question in new][:150]
    words = {0: "No", 1: "Yes"}
    queue = Queue(
        *(
            run_of([f"{words[f]} {text} {words[y]}" for text, y, f in answers], f"runs/{number}")
            for number, answers in enumerate(zip(*pairs, strict=True))
        )
    )
    label(queue, 20)
    changes = [(b[1] - a[1], b[2] - a[2]) for a, b in (pairs[int(e.id)] for e in queue.entries)]
    human, judged = zip(*changes, strict=True)
    expected = corrected_difference(human[:20], judged[:20], judged, len(pairs))
    found = harness.compare("runs/0", "runs/1")["corrected"]
    assert [found["value"], *found["on_these_samples"]] == approx(
        [expected.value, *expected.interval]
    )


@pytest.mark.parametrize(
    ("samples", "labels", "met", "too_kind", "too_harsh"),
    [
        (300, 20, 0.6, 0.3, 0.05),
        (300, 100, 0.6, 0.3, 0.05),
        (300, 100, 0.95, 0.5, 0.01),
        (30, 150, 0.6, 0.3, 0.05),
        (30, 150, 0.5, 0.4, 0.4),
        (10, 30, 0.7, 0.3, 0.1),
    ],
)
def test_a_rubrics_corrected_interval_covers(samples, labels, met, too_kind, too_harsh):
    """Samples have 3 to 12 criteria of 1 to 10 points, and differ in how many they meet."""
    draws, covered = np.random.default_rng(1), []
    for _ in range(1000):
        owner = np.repeat(np.arange(samples), draws.integers(3, 13, samples))
        points = draws.integers(1, 11, len(owner))
        weights = points / np.bincount(owner, points)[owner]
        human = draws.random(len(owner)) < draws.beta(3 * met, 3 * (1 - met), samples)[owner]
        judged = human ^ (draws.random(len(owner)) < np.where(human, too_harsh, too_kind))
        drawn = draws.choice(len(owner), labels, replace=False)
        scores, clusters = np.bincount(owner, weights * judged), [*owner[drawn], *range(samples)]
        found = weighted_ppi(human[drawn], judged[drawn], weights[drawn], scores, clusters)
        covered.append(found.interval[0] <= met <= found.interval[1])
    print(f"{samples=} {labels=} {met=} coverage={fmean(covered)}")
    assert fmean(covered) >= 0.93
