import subprocess
import sys
from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import hypergeom, sem
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

from harness.stats.intervals import (
    UNIT,
    all_of,
    mean_interval,
    moments,
    padded,
    pass_at,
    standard_error,
    weighted_interval,
    wilson,
)


def passes(k, n):
    return [1] * k + [0] * (n - k)


def test_worked_examples():
    assert wilson(8, 10) == approx((0.4902, 0.9433), abs=5e-5)
    assert wilson(20, 20) == approx((0.8389, 1), abs=5e-5)
    assert (wilson(72, 100)[0], wilson(82, 100)[1]) == approx((0.625, 0.883), abs=5e-4)
    assert mean_interval([5, 5, 4, 5, 3, 4, 5, 5, 2, 4], (1, 5)) == approx((3.105, 4.629), abs=5e-4)
    assert standard_error([1, 2 / 3, 0, 1]) == approx(0.2357, abs=5e-5)
    assert pass_at(5, 3, 10) == approx(0.9167, abs=5e-5)
    parts = [moments(passes(90, 100), UNIT), moments(passes(10, 20), UNIT)]
    assert weighted_interval(parts, [7, 7], UNIT) == approx((0.587, 0.805), abs=5e-4)


def test_worked_example_of_clusters():
    values, clusters = list(map(int, "111110000111")), list("aaabbbcccddd")
    assert standard_error(values) == approx(0.1421, abs=5e-5)
    assert standard_error(values, clusters) == approx(0.2357, abs=5e-5)
    assert mean_interval(values, UNIT, clusters) == approx(mean_interval([1, 2 / 3, 0, 1], UNIT))


@pytest.mark.parametrize("seed", range(10))
def test_oracles(seed):
    random = np.random.default_rng(seed)
    n = int(random.integers(10, 200))
    k = int(random.integers(n + 1))
    assert mean_interval(passes(k, n), UNIT) == approx(proportion_confint(k, n, method="wilson"))
    assert padded(moments(passes(k, n), UNIT), UNIT) == approx(
        proportion_confint(k, n, method="agresti_coull")
    )
    assert pass_at(4, k, n) == approx(1 - hypergeom.pmf(0, n, k, 4))
    assert all_of(4, k, n) == approx(hypergeom.pmf(4, n, k, 4))
    values, clusters = random.random(n), random.integers(8, size=n)
    fit = OLS(values, np.ones(n)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    assert standard_error(values, clusters) == approx(fit.bse[0])
    assert standard_error(values) == approx(sem(values))


def test_undefined_values():
    assert wilson(0, 0) is None
    assert mean_interval([], UNIT) is None
    assert mean_interval([], UNIT, []) is None
    assert mean_interval([0, 1], UNIT, list("aa")) is None
    assert standard_error([1]) is None
    assert standard_error([0, 1], list("aa")) is None


def test_degenerate_scales_and_clusters():
    assert mean_interval([3, 3], (3, 3)) == mean_interval([3, 3], (3, 3), list("ab")) == (3, 3)
    lopsided = mean_interval(passes(5000, 10_001), UNIT, [0] * 10_000 + [1])
    assert lopsided == approx(mean_interval([0.5], UNIT), abs=1e-3)
    # Rounding in the mean of equal scores must not pass for variance.
    assert moments([0.1] * 6, UNIT, list("aabbcc")).n == moments([1] * 6, UNIT, list("aabbcc")).n


@given(
    st.lists(st.tuples(st.sampled_from([0.1, 0.7]) | st.floats(0.1, 0.7), st.integers(0, 4))),
    st.booleans(),
    st.randoms(),
)
def test_an_interval_holds_its_mean_whatever_the_order(rows, clustered, random):
    def interval():
        clusters = [cluster for _, cluster in rows] if clustered else None
        return mean_interval(array("d", (value for value, _ in rows)), (0.1, 0.7), clusters)

    found = interval()
    random.shuffle(rows)
    assert interval() == found
    if found:
        assert 0.1 <= found[0] < found[1] <= 0.7
        assert found[0] - 1e-12 <= np.mean([value for value, _ in rows]) <= found[1] + 1e-12
        assert list(map(type, found)) == [float, float]


def test_a_difference_loads_no_scipy():
    code = """
import sys
from harness.stats import agreement, correction, paired
paired.difference([0, 1], [1, 1])
assert paired.mcnemar(3, 9) < 1 and "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
