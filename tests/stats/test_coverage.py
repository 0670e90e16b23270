"""The scenarios of benchmarks/coverage.py, with few draws."""

import pytest
from scipy.stats import binom

from benchmarks.coverage import FIGURES, SCENARIOS, TARGET, coverage

pytestmark = pytest.mark.slow

DRAWS = 80


def plausible(found):
    """So few draws cannot show that a scenario reaches the target, only that it clearly misses."""
    return binom.cdf(found.covered, found.intervals, TARGET) > 0.01


@pytest.mark.parametrize("name", FIGURES)
def test_coverage(name):
    found = {key: coverage(FIGURES[name], scenario, DRAWS) for key, scenario in SCENARIOS.items()}
    assert {key: str(each) for key, each in found.items() if not plausible(each)} == {}
    intervals = sum(each.intervals for each in found.values())
    assert intervals >= DRAWS * len(SCENARIOS) / 2
    assert sum(each.covered for each in found.values()) / intervals >= TARGET


def test_an_interval_that_ignores_clusters_is_caught():
    figure = FIGURES["Pass rate"]

    def ignoring(draw):
        return figure.interval(lambda: draw()._replace(scenario=SCENARIOS["n=30"]))

    assert not plausible(coverage(figure._replace(interval=ignoring), SCENARIOS["40×20"], DRAWS))
