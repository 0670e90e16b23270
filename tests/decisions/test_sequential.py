"""The bets, against worked examples and against the runs that they stand in for."""

from math import exp, sqrt

import numpy as np
import pytest

from harness.stats.intervals import Z
from harness.stats.paired import difference
from harness.stats.sequential import Bounds, is_beaten, margin_outcome, threshold_outcome, wealth


def known(values):
    return Bounds(values, values)


def first_outcome(outcome_at, size):
    found = (outcome_at(count) for count in range(20, int(0.9 * size), size // 12))
    return next((outcome for outcome in found if outcome is not None), None)


def test_the_wealth_of_a_worked_example():
    baseline = np.tile([1.0, 0.0], 500)
    needed = -0.05 + Z * sqrt(Z**2 / (274 + Z**2) / 1000)
    path = wealth(baseline[:274] / 2, -baseline / 2, 1000 * needed + 250)
    assert exp(path[-1]) == pytest.approx(53.07, abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_an_unknown_value_at_its_floor_never_raises_the_wealth(seed):
    rng = np.random.default_rng(seed)
    drawn, floors, threshold = rng.random(60), np.zeros(80), rng.uniform(-5, 85)
    with_gaps = drawn * (rng.random(60) < 0.8)
    assert wealth(with_gaps, floors, threshold).max() <= wealth(drawn, floors, threshold).max()


@pytest.mark.parametrize("uneven", [False, True])
def test_a_run_on_the_floor_is_seldom_settled_either_way(uneven):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        sizes = rng.integers(1, 20 if uneven else 2, 240).astype(float)
        sums = sizes * (rng.random(240) < np.where(sizes > 10, 0.3, 0.8))
        floor = sums.sum() / sizes.sum()

        def look(n, sums=sums, sizes=sizes, threshold=floor):
            return threshold_outcome(known(sums[:n]), sizes, threshold)

        outcomes.append(first_outcome(look, 240))
    assert outcomes.count(True) <= 9
    assert outcomes.count(False) <= 9


@pytest.mark.parametrize("uneven", [False, True])
def test_a_run_on_the_margin_is_seldom_settled_either_way(uneven):
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(200):
        counts = rng.integers(1, 6 if uneven else 2, 360)
        old = (rng.random(360) < 0.6).astype(float)
        new = np.where(rng.random(360) < 0.3, rng.random(360) < 0.4, old)
        clusters = np.arange(360).repeat(counts).tolist() if uneven else None
        margin = -difference(old.repeat(counts), new.repeat(counts), clusters=clusters).interval[0]

        def outcome_at(n, old=old * counts, new=new * counts, sizes=counts * 1.0, margin=margin):
            return margin_outcome(known(new[:n]), known(old), sizes, np.arange(n), margin)

        outcomes.append(first_outcome(outcome_at, 360))
    assert outcomes.count(True) <= 9
    assert outcomes.count(False) <= 9


def test_one_miss_settles_a_floor_of_one():
    scores, sizes = np.ones(30), np.ones(1000)
    assert threshold_outcome(known(scores), sizes, 1) is None
    scores[7] = 0
    assert threshold_outcome(known(scores), sizes, 1) is False


def test_a_model_that_ties_with_seven_rivals_is_seldom_dropped():
    rng, sizes = np.random.default_rng(2), np.ones(300)
    races = (rng.permuted(np.tile([1.0, 1, 0], (8, 100)), axis=1)[:, :270] for _ in range(400))
    assert sum(is_beaten(scores[0], scores[1:], sizes) for scores in races) <= 20


def test_one_better_rival_among_many_is_enough():
    scores = 1.0 * (np.random.default_rng(3).random((8, 200)) < [[0.5], [0.8], *[[0.2]] * 6])
    assert is_beaten(scores[0], scores[1:], np.ones(1000))
    assert not is_beaten(scores[1], np.delete(scores, 1, axis=0), np.ones(1000))
