import numpy as np
import pytest
from pytest import approx

from harness.stats.intervals import UNIT, moments, padded, weighted_interval
from harness.stats.scores import Scores, estimate, pool

RANDOM = np.random.default_rng(0)
SAMPLES = np.arange(800)
SCORES = (RANDOM.random(800) < 0.7) * 1.0
DOCUMENTS = np.arange(1, 41).repeat(20)
WHOLE = Scores.of(SCORES), SAMPLES
CLUSTERED = Scores.of(SCORES, UNIT, DOCUMENTS), SAMPLES


def part(start, stop, clusters=None):
    return Scores.of(SCORES[start:stop], UNIT, clusters), SAMPLES[start:stop]


def pooled(members, weights):
    scores, samples = zip(*members, strict=True)
    return estimate(pool(scores, weights, samples))


def test_three_evals_on_one_file_have_its_samples():
    stars = Scores.of(1 + 4 * SCORES[::-1], (1, 5)), SAMPLES[::-1]
    found = pooled([WHOLE, WHOLE, stars], [1, 2, 3])
    assert (found.n, found.scale) == (800, UNIT)
    assert found.interval == approx(padded(moments(SCORES, UNIT), UNIT))


def test_evals_that_share_nothing_are_independent():
    for last in (part(200, 800), part(200, 800, DOCUMENTS[200:])):
        members = [part(0, 50), part(50, 200), last]
        parts = [moments(each.value, UNIT, each.cluster) for each, _ in members]
        found = pooled(members, [3, 0, 1])
        assert found.n == 800
        assert found.interval == approx(weighted_interval(parts, [3, 0, 1], UNIT))


def test_a_chain_of_overlaps_has_the_variance_of_its_samples():
    spans, weights = [(0, 300), (500, 800), (200, 600)], [0.5, 0.3, 0.2]
    errors = np.zeros(800)
    for (start, stop), weight in zip(spans, weights, strict=True):
        scores = SCORES[start:stop]
        errors[start:stop] += weight * (scores - scores.mean()) / len(scores)
    found = pooled([part(*span) for span in spans], weights)
    assert found.n == 800
    assert np.ptp(found.interval) / 2 == approx(1.96 * np.linalg.norm(errors), rel=0.005)


def test_one_evals_clusters_apply_to_another_on_the_same_samples():
    expected = approx(padded(moments(SCORES, UNIT, DOCUMENTS), UNIT))
    assert pooled([WHOLE, CLUSTERED], [1, 1]).interval == expected
    assert pooled([CLUSTERED, CLUSTERED], [1, 1]).interval == expected


def test_a_member_without_a_score_or_an_interval_leaves_the_set_without():
    assert pooled([WHOLE, part(0, 0)], [1, 1]) is None
    assert pooled([WHOLE, part(0, 2, [3, 3])], [1, 1]).interval is None


@pytest.mark.parametrize("sizes", [[1] * 20, [2] * 20, [1, 2] * 10, [3] * 40, [5] * 8, [1] * 5])
@pytest.mark.parametrize("rate", [0.5, 0.7, 0.95])
def test_a_set_of_tiny_evals_covers_its_true_score(sizes, rate):
    random, samples = (
        np.random.default_rng(1),
        np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]),
    )
    covered = []
    for _ in range(300):
        members = [(Scores.of(random.random(len(each)) < rate), each) for each in samples]
        low, high = pooled(members, [1] * len(sizes)).interval
        covered.append(low <= rate <= high)
    assert np.mean(covered) >= 0.93
