import numpy as np
import pytest
from msgspec.structs import astuple
from pytest import approx

from harness.errors import HarnessError
from harness.stats.correction import labels_needed, padded_ppi, plain_ppi, rogan_gladen
from harness.stats.intervals import wilson
from tests.conftest import read_jsonl

HUMAN = [1] * 80 + [0] * 20
JUDGED = [1] * 72 + [0] * 8 + [1] * 6 + [0] * 14
OTHERS = [1] * 1520 + [0] * 380


def calibrated(passes, n, *counts):
    names = ("true_pass", "false_fail", "false_pass", "true_fail")
    return rogan_gladen(passes, n, **dict(zip(names, counts, strict=True)))


def test_worked_examples():
    value, interval, weight = astuple(plain_ppi(HUMAN, JUDGED, OTHERS))
    assert (value, *interval, weight) == approx((0.8114, 0.7466, 0.8761, 0.5676), abs=5e-5)
    value, interval, weight = astuple(padded_ppi(HUMAN, JUDGED, OTHERS))
    assert (value, *interval, weight) == approx((0.8114, 0.7384, 0.8703, 0.5104), abs=5e-5)
    value, interval, fits = calibrated(1560, 2000, 90, 10, 30, 70)
    assert (value, *interval) == approx((0.8, 0.7183, 0.9042), abs=5e-5)
    assert fits


def test_oracle():
    from ppi_py import ppi_mean_ci

    random = np.random.default_rng(0)
    for noise in np.linspace(0.05, 2, 20):
        human = random.uniform(1, 5, 400)
        judge = (human + random.normal(0.3, noise, 400)).clip(1, 5)
        parts = human[:50], judge[:50], judge[50:]
        expected = np.ravel(ppi_mean_ci(*parts, alpha=0.05))
        assert plain_ppi(*parts, (1, 5)).interval == approx(expected)
        assert padded_ppi(*(part[::-1] for part in parts), (1, 5)) == padded_ppi(*parts, (1, 5))


def test_where_the_judge_cannot_help():
    assert padded_ppi(HUMAN[:19], JUDGED[:19], OTHERS) is None
    assert padded_ppi([], [], []) is None
    assert astuple(padded_ppi(HUMAN, JUDGED, [])) == (0.8, wilson(80, 100), 0)
    assert astuple(plain_ppi(HUMAN, [1] * 100, [1] * 50))[::2] == (0.8, 0)
    assert astuple(padded_ppi(HUMAN, [1 - score for score in HUMAN], OTHERS))[::2] == (0.8, 0)
    assert astuple(padded_ppi([2] * 20, [2] * 20, [2], (2, 2)))[:2] == (2, (2, 2))


def test_clusters_of_one_change_nothing():
    alone = padded_ppi(HUMAN, JUDGED, OTHERS, clusters=range(2000))
    assert alone.interval == approx(padded_ppi(HUMAN, JUDGED, OTHERS).interval)
    assert padded_ppi(HUMAN, JUDGED, OTHERS, clusters=[0] * 100 + [1] * 1900) is None


def test_labels_cannot_make_up_for_few_clusters():
    truth = np.repeat([1, 1, 1, 0] * 5, 100)
    order = np.random.default_rng(0).permutation(2000)
    scores, clusters = truth[order].tolist(), (order // 100).tolist()
    parts = scores[:100], scores[:100], scores[100:]
    low, high = padded_ppi(*parts, clusters=clusters).interval
    assert high - low >= 0.95 * np.diff(wilson(15, 20))
    assert labels_needed(0.1, *parts) == 100
    assert labels_needed(0.1, *parts, clusters=clusters) is None


def test_labels_needed():
    assert labels_needed(0.1, HUMAN, JUDGED, OTHERS) == approx(180, abs=10)
    assert labels_needed(0.5, HUMAN, JUDGED, OTHERS) == 100
    assert labels_needed(0.01, HUMAN, JUDGED, OTHERS) is None
    assert labels_needed(0.05, [1] * 20, [1] * 20, [1] * 2000) > 50
    low, high = padded_ppi(HUMAN * 3, JUDGED * 3, [1] * 1360 + [0] * 340).interval
    assert labels_needed(high - low + 1e-9, HUMAN, JUDGED, OTHERS) == 300


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 0, 9, 1, 1, 9), "no graded samples"),
        ((5, 9, 9, 1, 0, 0), "no answer that people fail"),
        ((5, 9, 0, 0, 1, 9), "no answer that people pass"),
        ((5, 9, 7, 3, 7, 3), "beat chance"),
        ((5, 9, 1, 0, 90, 10), "beat chance"),
        ((2000, 2000, 700, 300, 100, 900), "do not fit"),
    ],
)
def test_rogan_gladen_refuses(arguments, cause):
    with pytest.raises(HarnessError, match=cause):
        calibrated(*arguments)


def test_rogan_gladen_flags_a_rate_just_out_of_reach():
    value, (low, high), fits = calibrated(92, 100, 90, 10, 30, 70)
    assert low < value == high == 1
    assert not fits


@pytest.mark.parametrize("rate", [0.5, 0.95])
def test_coverage(rate):
    random = np.random.default_rng(0)
    padded, separate = [], []
    for _ in range(500):
        human = random.random(500) < rate
        judge = (random.random(500) < np.where(human, 0.9, 0.3)).tolist()
        padded.append(padded_ppi(human[:30].tolist(), judge[:30], judge[30:]).interval)
        hit, miss = random.binomial(100, [0.9, 0.3]).tolist()
        separate.append(calibrated(sum(judge), 500, hit, 100 - hit, miss, 100 - miss).interval)
    for intervals in (padded, separate):
        assert np.mean([low <= rate <= high for low, high in intervals]) >= 0.93


def test_correcting_a_real_judge(public_data):
    rows = read_jsonl(public_data / "human" / "nq301.jsonl")
    table = np.array([[row["choice"], row["recorded_judge_choice"]] for row in rows]) == "Yes"
    random, corrected, alone = np.random.default_rng(0), [], []
    for _ in range(1000):
        human, judge = random.permutation(table).T.tolist()
        corrected.append(padded_ppi(human[:150], judge[:150], judge[150:]).interval)
        alone.append(wilson(sum(human[:150]), 150))
    truth = table[:, 0].mean()
    assert np.mean([low <= truth <= high for low, high in corrected]) >= 0.93
    assert np.diff(corrected).mean() < 0.8 * np.diff(alone).mean()
