from math import sqrt

import numpy as np
import pytest
from pytest import approx
from scipy.stats import sem
from statsmodels.stats import contingency_tables
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import NormalIndPower

from harness.stats.paired import (
    detectable_effect,
    difference,
    holm,
    least_detectable_share,
    mcnemar,
    non_inferiority,
    samples_for_margin,
)


def flips(improved, worsened, same):
    first = [0] * improved + [1] * (worsened + same)
    return difference(first, [1] * improved + [0] * worsened + [1] * same)


def test_worked_examples():
    found = flips(15, 5, 80)
    assert (found.value, found.n) == (0.1, 100)
    assert found.standard_error == approx(0.0438, abs=5e-5)
    assert found.interval == approx((0.006, 0.187), abs=5e-4)
    assert flips(12, 2, 86).interval == approx((0.019, 0.174), abs=5e-4)
    assert flips(9, 1, 40).interval == approx((0.019, 0.278), abs=5e-4)
    assert (mcnemar(15, 5), mcnemar(24, 6), mcnemar(0, 0)) == approx((0.0414, 0.0014, 1), abs=5e-5)
    assert holm([0.01, 0.04, 0.03]) == approx([0.03, 0.06, 0.06])
    assert detectable_effect(sqrt(0.2 / 200)) == approx(0.0886, abs=5e-5)
    assert [samples_for_margin(margin) for margin in (0.05, 0.02, 0.01)] == [73, 189, 381]


def test_the_gate():
    interval = flips(10, 12, 378).interval
    assert interval == approx((-0.0296, 0.0197), abs=5e-5)
    assert non_inferiority(interval, 0.05) == "pass"
    assert non_inferiority(interval, 0.02) == "inconclusive"
    assert non_inferiority(flips(0, 30, 70).interval, 0.05) == "fail"
    assert non_inferiority(None, 0.05) == "inconclusive"


@pytest.mark.parametrize("margin", [0.03, 0.4, 1])
@pytest.mark.parametrize("change", [0, 1, 2])
def test_samples_for_a_margin_are_just_enough(margin, change):
    def verdict(n):
        found = difference([3] * n, [3 + change, 3 - change] * (n // 2), (1, 5))
        return non_inferiority(found.interval, margin)

    n = samples_for_margin(margin, (1, 5), change, power=0.5)
    assert verdict(n + n % 2) == "pass"
    assert verdict(n + n % 2 - 2) == "inconclusive"


@pytest.mark.parametrize("seed", range(10))
def test_oracles(seed):
    random = np.random.default_rng(seed)
    first, second = random.uniform(1, 5, (2, 50))
    error = difference(first, second, (1, 5)).standard_error
    assert error == approx(sem(second - first))
    effect = NormalIndPower().solve_power(nobs1=50, alpha=0.05, power=0.8, ratio=0)
    assert detectable_effect(error) == approx(effect * error * sqrt(50), rel=1e-3)
    b, c = random.integers(3**seed + 1, size=2).tolist()
    assert mcnemar(b, c) == approx(contingency_tables.mcnemar([[0, b], [c, 0]], exact=True).pvalue)
    p_values = (random.random(12) ** 3).round(2).tolist()
    assert holm(p_values) == approx(multipletests(p_values, method="holm")[1])


def test_undefined():
    assert difference([], []) is None
    found = difference([0, 1], [1, 1], clusters=list("aa"))
    assert (found.value, found.interval, found.standard_error) == (0.5, None, None)
    assert detectable_effect(flips(0, 0, 50).standard_error) is None
    assert samples_for_margin(0) is None


@pytest.mark.parametrize(("up", "down"), [(0, 0.02), (0.15, 0.05)])
def test_coverage(up, down):
    draws = np.random.default_rng(0).multinomial(50, [up, down, 1 - up - down], 1000)
    intervals = [flips(*draw).interval for draw in draws]
    assert np.mean([low <= up - down <= high for low, high in intervals]) >= 0.94


@pytest.mark.parametrize("n", [30, 200, 5000])
def test_the_least_detectable_share_is_found_about_four_times_in_five(n):
    from scipy.stats import binom

    needed = next(k for k in range(1, n) if flips(0, k, n).interval[1] < 0)
    assert 0.78 < binom.sf(needed - 1, n, least_detectable_share(n)) < 0.95
