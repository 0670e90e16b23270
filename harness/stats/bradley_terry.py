"""Bradley-Terry ratings: a logistic regression with a column for each model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, stdtr, stdtrit

from harness.core.arrays import Array
from harness.stats.paired import holm

ELO = 400 / math.log(10)
"""Points for one unit of log-odds."""
RIDGE = 0.1
"""Keeps an unbeaten model's rating finite."""
_COIN_FLIP = 0.25
"""The variance of one even battle. Each model gets one, or a perfect record would look certain."""
_MOST_STEPS = 200
_LONGEST_STEP = 2.0
_TOLERANCE = 1e-8


class Design(NamedTuple):
    """Who met whom in each battle. Models and questions are numbered from 0."""

    models: int
    a: Array
    b: Array
    questions: Array
    """Battles on one question are not independent."""
    covariate: Array | None = None
    """Gets one slope for all models. The ratings are those where it is 0."""

    def only(self, rows: Array) -> "Design":
        covariate = None if self.covariate is None else self.covariate[rows]
        return Design(self.models, self.a[rows], self.b[rows], self.questions[rows], covariate)

    def matrix(self) -> sparse.csr_array:
        """A row for each battle: +1 for `a`, -1 for `b`, and the covariate in a last column."""
        columns = [self.a, self.b]
        values = [np.ones(len(self.a)), -np.ones(len(self.a))]
        if self.covariate is not None:
            columns.append(np.full_like(self.a, self.models))
            values.append(self.covariate)
        starts = np.arange(len(self.a) + 1, dtype=np.int32) * len(columns)
        cells = np.column_stack(values).ravel(), np.column_stack(columns).ravel(), starts
        return sparse.csr_array(cells, shape=(len(self.a), self.models + len(columns) - 2))

    def sums_by_question(self, weights: Array, matrix: sparse.csr_array) -> sparse.csr_array:
        cells = weights, (self.questions, np.arange(len(weights), dtype=np.int32))
        return sparse.csr_array(cells) @ matrix


class Fit(NamedTuple):
    """Each model's strength in log-odds, around a mean of 0, and then any covariate's slope."""

    models: int
    values: Array
    covariance: Array
    degrees: Array
    """The degrees of freedom of each value."""
    slack: Array
    """How far each value could move if the outcomes that are unknown went all one way."""

    def intervals(self) -> Array:
        """A row of two ends for each value, at 95%."""
        half_width = stdtrit(self.degrees, 0.975) * np.sqrt(self.covariance.diagonal()) + self.slack
        return np.column_stack([self.values - half_width, self.values + half_width])

    def ranks(self, level: float) -> Array:
        """Each model's best and worst place, from the differences that are clear (Holm)."""
        i, j = np.triu_indices(self.models, 1)
        gaps = self.values[i] - self.values[j]
        covariance = self.covariance
        errors = np.sqrt(covariance[i, i] + covariance[j, j] - 2 * covariance[i, j])
        certain = np.maximum(abs(gaps) - self.slack[i] - self.slack[j], 0)
        p = 2 * stdtr(np.minimum(self.degrees[i], self.degrees[j]), -certain / errors)
        clear = np.array(holm(p.tolist())) < level
        better = np.where(gaps > 0, i, j)[clear]
        worse = np.where(gaps > 0, j, i)[clear]
        behind, ahead = (np.bincount(each, minlength=self.models) for each in (worse, better))
        return np.column_stack([1 + behind, self.models - ahead])


class _Solution(NamedTuple):
    values: Array
    residuals: Array
    hessian: Array


def fit(design: Design, outcomes: Array) -> Fit:
    """An outcome is 1 where `a` won, 0 where `b` won, and 0.5 for a tie."""
    solution = _solve(design, outcomes)
    return _with_errors(solution, design, solution.residuals, design)


def fit_corrected(
    design: Design, verdicts: Array, votes: Array, skipped: Sequence[int] = ()
) -> Fit:
    """People's ratings, from their votes on a random part. A missing verdict or vote is NaN.

    The `skipped` battles were drawn but got no vote. They count as ties, and may be anything.

    This is prediction-powered inference: the judge's residuals predict the sampling error of the
    battles drawn, which is taken off the votes. The judge's bias does not enter.
    """
    is_skipped = np.isin(np.arange(len(votes)), skipped)
    votes = np.where(is_skipped, 0.5, votes)
    judged = ~np.isnan(verdicts)
    voted = ~np.isnan(votes)
    noise = np.zeros(len(verdicts))
    noise[judged] = _solve(design.only(judged), verdicts[judged]).residuals
    drawn = design.only(voted)
    drawn_noise = noise[voted]
    people = _solve(drawn, votes[voted]).residuals
    weight = np.clip(people @ drawn_noise / (drawn_noise @ drawn_noise or 1), 0, 1)
    solution = _solve(drawn, votes[voted] - weight * drawn_noise)
    # The judge's own fit is uncertain too, the more so the fewer battles lack a vote.
    influence = weight * voted.mean() * noise
    influence[voted] += solution.residuals
    # A row for each skipped battle: how a whole win would move each strength.
    moves = design.only(is_skipped).matrix() @ np.linalg.inv(solution.hessian)
    return _with_errors(solution, design, influence, drawn)._replace(slack=abs(moves).sum(0) / 2)


def linked_groups(design: Design) -> list[Array]:
    """The groups of models that a chain of battles links, the largest first."""
    met = _graph(design.models, design.a, design.b)
    count, group_of = connected_components(met, directed=False)
    return sorted((np.flatnonzero(group_of == n) for n in range(count)), key=len, reverse=True)


def one_sided_groups(design: Design, outcomes: Array) -> tuple[list[Array], list[Array]]:
    """The groups that won every battle with the other models, and those that lost every one.

    Without the ridge, their distance from the others would be infinite.
    """
    scored = np.concatenate([design.a[outcomes > 0], design.b[outcomes < 1]])
    against = np.concatenate([design.b[outcomes > 0], design.a[outcomes < 1]])
    graph = _graph(design.models, scored, against)
    _, group_of = connected_components(graph, connection="strong")
    winners, losers = (group_of[side] for side in graph.nonzero())
    won, lost = set(winners[winners != losers]), set(losers[winners != losers])
    return (
        [np.flatnonzero(group_of == n) for n in sorted(won - lost)],
        [np.flatnonzero(group_of == n) for n in sorted(lost - won)],
    )


def _graph(models: int, starts: Array, ends: Array) -> Array:
    graph = np.zeros((models, models), dtype=bool)
    graph[starts, ends] = True
    return graph


def _solve(design: Design, outcomes: Array) -> _Solution:
    """Fits by Newton's method. The ridge also holds the strengths' mean at 0."""
    distinct, counts, scores = _merged(design, outcomes)
    matrix = distinct.matrix()
    columns = matrix.T.tocsr()
    values = np.zeros(matrix.shape[1])
    ridge = RIDGE * np.eye(matrix.shape[1])
    for _ in range(_MOST_STEPS):
        chances = expit(matrix @ values)
        weighted = columns * (counts * chances * (1 - chances))
        hessian = (weighted.tocsr() @ matrix).toarray() + ridge
        step = np.linalg.solve(hessian, columns @ (scores - counts * chances) - RIDGE * values)
        if (length := abs(step).max()) < _TOLERANCE:
            break
        values += step * min(1, _LONGEST_STEP / length)
    return _Solution(values, outcomes - expit(design.matrix() @ values), hessian)


def _merged(design: Design, outcomes: Array) -> tuple[Design, Array, Array]:
    """One row for the battles that are alike, with their number and the sum of their outcomes."""
    if design.covariate is not None:
        return design, np.ones(len(outcomes)), outcomes
    pairs = design.a * design.models + design.b
    counts = np.bincount(pairs)
    met = counts.nonzero()[0]
    a, b = np.divmod(met, design.models)
    return Design(design.models, a, b, met), counts[met], np.bincount(pairs, outcomes)[met]


def _with_errors(solution: _Solution, design: Design, influence: Array, seen: Design) -> Fit:
    """The sandwich covariance, clustered by question. `seen` are the battles that were fitted."""
    sums = design.sums_by_question(influence, design.matrix())
    size = len(solution.values)
    models = design.models
    presence = seen.sums_by_question(np.ones(len(seen.a)), abs(seen.matrix()))
    questions = np.maximum(np.bincount(presence.indices, minlength=size), 2)
    spread = np.sqrt(questions / (questions - 1))
    meat = (sums.T @ sums).toarray() * np.outer(spread, spread) + _COIN_FLIP * np.eye(size)
    centring = np.eye(size)
    centring[:models, :models] -= 1 / models
    bread = centring @ np.linalg.inv(solution.hessian)
    return Fit(models, solution.values, bread @ meat @ bread.T, questions - 1, np.zeros(size))
