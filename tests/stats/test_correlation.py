import numpy as np
import pytest
from msgspec.structs import astuple
from pytest import approx
from scipy.stats import kendalltau, pearsonr, spearmanr

from harness.stats.annotators import alpha, pairwise_kappas
from harness.stats.correlation import kendall, pearson, spearman
from harness.stats.paired import difference
from tests.conftest import read_jsonl

ORACLES = {pearson: pearsonr, spearman: spearmanr, kendall: kendalltau}


def scores(random, n, levels):
    """Two related sides, cut into that many levels unless it is None."""
    sides = random.normal(size=n) + 0.8 * random.normal(size=(2, n))
    if levels:
        sides = np.digitize(sides, np.linspace(-2.5, 2.5, levels + 1)[1:-1])
    return sides.tolist()


def test_worked_example():
    human, judge = [1, 2, 3, 4, 5, 3], [1, 3, 3, 5, 4, 2]
    assert spearman(human, judge).value == approx(0.8088, abs=5e-5)
    assert kendall(human, judge).value == approx(0.6429, abs=5e-5)


def test_only_the_offset_sees_a_judge_one_point_too_kind():
    human, judge = [1, 2, 3, 4] * 25, [2, 3, 4, 5] * 25
    for measure in ORACLES:
        value, (low, high) = astuple(measure(human, judge))
        assert 0.5 < low < 0.98 < value == approx(high) == approx(1)
    offset = difference(human, judge, (1, 5))
    assert 0 < offset.interval[0] < offset.value == 1 < offset.interval[1]


@pytest.mark.parametrize("levels", [None, 2, 5, 40])
@pytest.mark.parametrize("seed", range(3))
def test_oracles(seed, levels):
    human, judge = scores(np.random.default_rng(seed), 300, levels)
    for measure, oracle in ORACLES.items():
        assert measure(human, judge).value == approx(oracle(human, judge).statistic)
        assert measure(human[::-1], judge[::-1]) == measure(human, judge)


def test_with_many_samples_the_interval_is_fishers():
    human, judge = scores(np.random.default_rng(0), 5000, None)
    normal = pearsonr(human, judge).confidence_interval()
    assert pearson(human, judge).interval == approx(normal, abs=0.005)


@pytest.mark.parametrize("measure", ORACLES)
def test_copies_in_a_cluster_add_no_evidence(measure):
    human, judge = scores(np.random.default_rng(0), 40, 5)
    copied = measure(human * 3, judge * 3, list(range(40)) * 3)
    assert copied.interval == approx(measure(human, judge).interval)
    assert measure(human, judge, [7] * 40).interval is None


@pytest.mark.parametrize("measure", ORACLES)
def test_undefined(measure):
    assert measure([], []) is None
    assert measure([1], [2]) is None
    assert measure([0.1] * 3, [1, 2, 3]) is None
    assert measure([1, 2, 3], [1, 3, 2]).interval is None


@pytest.mark.parametrize("levels", [None, 2])
@pytest.mark.parametrize("measure", ORACLES)
def test_coverage(measure, levels):
    random = np.random.default_rng(0)
    truth = ORACLES[measure](*scores(random, 20_000, levels)).statistic
    intervals = [measure(*scores(random, 60, levels)).interval for _ in range(400)]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize(
    ("criterion", "expected"),
    {
        "relevance": [0.4345, 0.3655, 0.2890, 0.1555, 0.1651],
        "coherence": [0.5595, 0.4475, 0.3765, -0.0199, -0.0539],
        "empathy": [0.4290, 0.3787, 0.3145, 0.1663, 0.1171],
        "surprise": [0.2981, 0.2364, 0.1949, 0.0759, 0.0149],
        "engagement": [0.5037, 0.4090, 0.3397, 0.1831, 0.1666],
        "complexity": [0.5084, 0.4653, 0.3789, 0.2985, 0.2658],
    }.items(),
)
def test_public_figures(public_data, criterion, expected):
    rows = read_jsonl(public_data / "human" / "hanna.jsonl")
    rows = [row for row in rows if row["criterion"] == criterion]
    items = [row["annotators"] for row in rows]
    human = [sum(item) / 3 for item in items]
    judge = [row["recorded_judge_scores"]["ChatGPT"] for row in rows]
    found = [measure(human, judge).value for measure in ORACLES]
    found += [pairwise_kappas(items, range(1, 6), "quadratic")[0].value, alpha(items, "ordinal")]
    assert found == approx(expected, abs=5e-5)
