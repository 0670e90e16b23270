"""The Bradley-Terry fit, against libraries and against known strengths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from benchmarks.ranking import corrected_draws, held, read_arena, tournament
from harness.stats.bradley_terry import RIDGE, Design, fit, fit_corrected


def battles(size, models=6, seed=0):
    """With ties, a covariate, and questions of ten battles that favour one side together."""
    random = np.random.default_rng(seed)
    a = random.integers(models, size=size)
    b = (a + random.integers(1, models, size=size)) % models
    design = Design(models, a, b, np.arange(size) // 10, random.uniform(-1, 1, size))
    quality = np.linspace(1, -1, models) + random.normal(size=(size, models))
    lead = quality[design.questions, a] - quality[design.questions, b] + design.covariate
    return design, np.where(random.random(size) < 0.2, 0.5, random.random(size) < expit(lead))


@pytest.mark.parametrize("with_covariate", [False, True])
def test_the_ratings_are_those_of_scikit_learn(with_covariate):
    from sklearn.linear_model import LogisticRegression

    design, outcomes = battles(500)
    rows = np.eye(6)[design.a] - np.eye(6)[design.b]
    if with_covariate:
        rows = np.column_stack([rows, design.covariate])
    else:
        design = design._replace(covariate=None)
    library = LogisticRegression(C=1 / RIDGE, fit_intercept=False, tol=1e-10, solver="newton-cg")
    library.fit(np.vstack([rows, rows]), [1] * 500 + [0] * 500, np.append(outcomes, 1 - outcomes))
    assert fit(design, outcomes).values == pytest.approx(library.coef_[0], abs=1e-6)


def test_the_errors_are_those_of_statsmodels_clustered_by_question():
    from statsmodels.genmod import families, generalized_linear_model

    design, outcomes = battles(20_000)
    rows = np.column_stack([np.eye(6)[design.a] - np.eye(6)[design.b], design.covariate])
    library = generalized_linear_model.GLM(outcomes, rows[:, 1:], families.Binomial())
    library = library.fit(cov_type="cluster", cov_kwds={"groups": design.questions})
    found, against_first = fit(design, outcomes), np.eye(7)[1:]
    against_first[:5, 0] = -1
    assert against_first @ found.values == pytest.approx(library.params, abs=1e-3)
    errors = np.sqrt(np.diag(against_first @ found.covariance @ against_first.T))
    assert errors == pytest.approx(library.bse, rel=2e-3)


def test_intervals_hold_the_truth_when_battles_share_questions():
    random, strengths = np.random.default_rng(0), np.linspace(0.5, -0.5, 6)
    shares = [held(fit(*tournament(random, strengths, 40)), strengths) for _ in range(100)]
    assert 0.93 < np.mean(shares) < 0.98


@pytest.mark.parametrize(("wins", "ranks"), [(4, [[1, 2], [1, 2]]), (20, [[1, 1], [2, 2]])])
def test_a_short_perfect_record_is_no_clear_lead(wins, ranks):
    design = Design(2, np.zeros(wins, int), np.ones(wins, int), np.arange(wins))
    assert fit(design, np.ones(wins)).ranks(0.05).tolist() == ranks


def test_votes_on_every_battle_give_peoples_own_fit():
    (design, votes), (_, other) = battles(3000), battles(3000, seed=1)
    design = design._replace(covariate=None)
    verdicts = np.where(np.arange(3000) % 4, votes, other)
    alone, corrected = fit(design, votes), fit_corrected(design, verdicts, votes)
    assert corrected.intervals() == pytest.approx(alone.intervals(), abs=1e-3)


def test_the_intervals_allow_for_any_vote_on_a_skipped_battle():
    (design, truth), (_, verdicts) = battles(3000), battles(3000, seed=1)
    design = design._replace(covariate=None)
    # People skip most of the battles that the first model loses.
    loses = np.where(design.a == 0, truth == 0, (design.b == 0) & (truth == 1))
    skipped = np.flatnonzero(loses & (np.arange(3000) % 5 > 0))
    votes = truth.copy()
    votes[skipped] = np.nan
    true_strength = fit(design, truth).values[0]
    assert fit_corrected(design, verdicts, votes).intervals()[0, 0] > true_strength
    low, high = fit_corrected(design, verdicts, votes, skipped.tolist()).intervals()[0]
    assert low < true_strength < high


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(1, 4), st.sampled_from([0, 0.5, 1])), min_size=1
    ),
    st.sampled_from([1, 300]),
)
def test_any_battles_give_the_same_finite_optimum_from_either_side(rows, times):
    a, offsets, outcomes = (np.repeat(column, times) for column in zip(*rows, strict=True))
    design = Design(5, a, (a + offsets) % 5, np.arange(len(a)))
    found, matrix = fit(design, outcomes), design.matrix()
    slope = matrix.T @ (outcomes - expit(matrix @ found.values)) - RIDGE * found.values
    assert slope == pytest.approx(0, abs=1e-4)
    mirrored = fit(design._replace(a=design.b, b=design.a), 1 - outcomes)
    assert np.isfinite(found.intervals()).all()
    assert mirrored.intervals() == pytest.approx(found.intervals(), abs=1e-6)


def test_on_arena_only_the_corrected_intervals_hold_peoples_ratings(public_data):
    design, outcomes = read_arena(public_data / "replay" / "arena.jsonl")
    people, judge = outcomes["human"], outcomes["gpt4"]
    assert held(fit(design, judge), fit(design, people).values).sum() == 7
    assert corrected_draws(design, judge, people, votes=1000, draws=50)[0] >= 0.94
