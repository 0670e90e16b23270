import krippendorff
import numpy as np
import pytest
from msgspec.structs import astuple
from pytest import approx
from scipy.stats import ttest_1samp
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.multitest import multipletests

from harness.stats.annotators import alpha, alternative_annotator_test, ceiling, pairwise_kappas
from tests.conftest import read_jsonl

FIVE = [[1, 1, 1], [1, 1, 0], [0, 0, 0], [0, 1, 0], [1, 1]]


def ratings(seed, n=90):
    """Four noisy annotators with gaps, and a noisier judge."""
    random = np.random.default_rng(seed)
    noise = random.normal(0, [0.5, 0.5, 0.8, 1, 0.5 + seed / 5], (n, 5))
    table = (random.uniform(1, 5, (n, 1)) + noise).round().clip(1, 5).tolist()
    items = [[x if random.random() < 0.75 else None for x in row[:4]] for row in table]
    return items, [row[4] for row in table]


def test_worked_examples():
    assert alpha(FIVE) == approx(0.4583, abs=5e-5)
    found = ceiling(FIVE, [1, 1, 0, 1, 0])
    assert astuple(found)[:4] == approx((5, 0.7333, 0.6, -0.1333), abs=5e-5)
    assert found.interval[0] < found.gap < found.interval[1]


def test_worked_example_of_the_alternative_annotator_test():
    # Each annotator shares 60 items with others, who each label too few to be tested.
    items, judge = [], []
    for column, (ahead, behind) in enumerate([(5, 5), (8, 4), (12, 3)]):
        for own, verdict in ["ab"] * ahead + ["ba"] * behind + ["aa"] * (60 - ahead - behind):
            row = [None] * (4 + len(items) // 20)
            row[column], row[-1] = own, "a"
            items.append(row)
            judge.append(verdict)
    found = alternative_annotator_test(items, judge)
    assert found.p_values[:3] == approx([0.0002, 0.0120, 0.2120], abs=5e-5)
    assert found.p_values[3:] == [None] * 9
    assert astuple(found)[:3] == (True, approx(2 / 3), approx(0.8611, abs=5e-5))


@pytest.mark.parametrize("seed", range(5))
def test_alpha_and_kappas_against_oracles(seed):
    items, _ = ratings(seed)
    table = np.array(items, dtype=float).T
    for level in ("nominal", "ordinal", "interval"):
        assert alpha(items, level) == approx(krippendorff.alpha(table, level_of_measurement=level))
        assert alpha(items[::-1], level) == alpha(items, level)
    pairs = pairwise_kappas(items, range(1, 6), "linear")
    assert len(pairs) == 6
    for pair in pairs:
        both = table[[int(pair.first) - 1, int(pair.second) - 1]]
        both = both[:, ~np.isnan(both).any(0)]
        assert pair.n == both.shape[1]
        assert pair.value == approx(cohen_kappa_score(*both, labels=range(1, 6), weights="linear"))


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_alternative_annotator_test_against_its_definition(seed, numeric):
    def score(label, rest):
        return -np.sqrt(np.mean((rest - label) ** 2)) if numeric else np.mean(rest == label)

    items, judge = ratings(seed)
    leads = [[] for _ in range(4)]
    for row, verdict in zip(items, judge, strict=True):
        for column, own in enumerate(row):
            rest = np.array([x for other, x in enumerate(row) if x and other != column])
            if own and len(rest):
                leads[column].append(np.sign(score(own, rest) - score(verdict, rest)))
    p_values = [ttest_1samp(d, 0.15, alternative="less").pvalue for d in leads]
    found = alternative_annotator_test(items, judge, 0.15, numeric=numeric)
    assert found.p_values == approx(p_values)
    assert found.winning_rate == multipletests(p_values, method="fdr_by")[0].mean()
    assert found.advantage == approx(np.mean([np.mean(np.array(d) <= 0) for d in leads]))


@pytest.mark.parametrize("numeric", [False, True])
def test_a_judge_without_verdicts_loses_and_a_perfect_one_wins(numeric):
    items, silent = [[1, 1, 1]] * 30, [None] * 30
    assert astuple(alternative_annotator_test(items, silent, numeric=numeric))[:4] == (
        False,
        0,
        0,
        [1] * 3,
    )
    assert astuple(alternative_annotator_test(items, [1] * 30, numeric=numeric))[:4] == (
        True,
        1,
        1,
        [0] * 3,
    )
    assert ceiling(items, silent).judge == 0


@pytest.mark.parametrize("items", [[], [[]], [[1], [0]], [[1, None], [None, 0]]])
def test_undefined_without_an_item_labelled_twice(items):
    judge = [1] * len(items)
    assert alpha(items) is None
    assert ceiling(items, judge) is None
    assert alternative_annotator_test(items, judge) is None
    assert alternative_annotator_test(items, judge, numeric=True) is None
    assert pairwise_kappas(items, [0, 1]) == []


def test_a_few_clusters_are_little_evidence_however_many_items_they_hold():
    items, judge = [[1, 1], [0, 0]] * 100, [1, 0] * 100
    few, many = [item // 40 for item in range(200)], [item // 2 for item in range(200)]
    assert alternative_annotator_test(items, judge, clusters=many).passed
    assert not alternative_annotator_test(items, judge, clusters=few).passed
    assert alternative_annotator_test(items, judge, clusters=[0] * 200) is None
    assert ceiling(items, judge, few).interval == approx(ceiling(items[:5], judge[:5]).interval)
    lows = [pairwise_kappas(items, [0, 1], None, each)[0].interval[0] for each in (few, many, None)]
    assert lows[0] < 0.5 < lows[1] < lows[2]


@pytest.mark.parametrize("count", [10, 40])
def test_a_judge_that_trails_by_epsilon_in_whole_clusters_seldom_passes(count):
    items, clusters = [[1, 1]] * count * 5, np.arange(count).repeat(5).tolist()
    judges = (np.random.default_rng(0).random((300, count)) > 0.2).repeat(5, axis=1).tolist()
    tests = [alternative_annotator_test(items, judge, 0.2, clusters=clusters) for judge in judges]
    assert np.mean([test.passed for test in tests]) <= 0.07


def test_alpha_is_undefined_for_one_label():
    assert alpha([["a", "a"], ["b"]]) is None


def test_public_figures(public_data):
    def items(name):
        return [row["annotators"] for row in read_jsonl(public_data / "human" / name)]

    nq301, pandalm = items("nq301.jsonl"), items("pandalm.jsonl")
    assert alpha(nq301) == approx(0.7312, abs=5e-5)
    pair = pairwise_kappas(nq301, ["Yes", "No"])[0]
    assert (pair.n, pair.value) == approx((1483, 0.7347), abs=5e-5)
    assert alpha(pandalm) == approx(0.8642, abs=5e-5)
    kappas = [pair.value for pair in pairwise_kappas(pandalm, ["1", "2", "Tie"])]
    assert kappas == approx([0.8520, 0.8789, 0.8617], abs=5e-5)
