"""How often each 95% interval holds the true value: `python benchmarks/coverage.py --draws 1000`.

A scenario builds one large population for each of its true rates, and draws samples or whole
clusters from it. A figure's true value is computed on the population, without `harness.stats`.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from harness.errors import HarnessError
from harness.stats import correlation
from harness.stats.agreement import kappa_of
from harness.stats.annotators import ceiling
from harness.stats.correction import padded_ppi, rogan_gladen
from harness.stats.intervals import (
    UNIT,
    effective_size,
    mean_interval,
    moments,
    pass_at,
)
from harness.stats.paired import difference
from harness.stats.scores import Scores, estimate, pool

TARGET = 0.93
POPULATION = 40_000
STARS = (1, 5)
TRIES = 4
# How closely the judge follows people at each of a scenario's four true rates.
JUDGE_CORRELATIONS = (0.6, 0.97, 0.8, 0.9)


class Scenario(NamedTuple):
    """`units` are drawn, each a cluster of one of the `sizes`. `broken` of them fail wholly."""

    units: int
    rates: tuple[float, ...] = (0.5, 0.7, 0.85, 0.95)
    repeats: int = 1
    sizes: tuple[int, ...] = (1,)
    within_cluster: float = 0.0
    broken: float = 0.0


HIGH = (0.8, 0.9, 0.97, 0.995)
SCENARIOS = {
    "n=10": Scenario(10),
    "n=30": Scenario(30),
    "n=300": Scenario(300),
    "rare": Scenario(60, HIGH, broken=0.03),
    "repeats": Scenario(30, repeats=TRIES),
    "10×10": Scenario(10, sizes=(10,), within_cluster=0.3),
    "uneven": Scenario(40, sizes=(1, 2, 3, 5, 8, 40), within_cluster=0.3),
    "40×20": Scenario(40, HIGH, sizes=(20,), broken=0.03),
    "100×5": Scenario(100, HIGH, sizes=(5,), broken=0.03),
}


class Data(NamedTuple):
    """Ratings from 1 to 5, a row for each sample. The judge's have a column for each try."""

    human: np.ndarray
    colleague: np.ndarray
    tries: np.ndarray
    baseline_tries: np.ndarray
    unit: np.ndarray
    scenario: Scenario

    def rows(self, index):
        return Data(*(column[index] for column in self[:-1]), self.scenario)

    @property
    def clusters(self):
        return self.unit if self.scenario.sizes != (1,) else None

    @property
    def judge(self):
        return self.tries[:, : self.scenario.repeats]

    @property
    def baseline(self):
        return self.baseline_tries[:, : self.scenario.repeats]


def passed(ratings):
    return (ratings >= 4).astype(float)


class Population:
    def __init__(self, scenario: Scenario, setting: int) -> None:
        self.random = random = np.random.default_rng(setting)
        self.scenario = scenario
        self.sizes = random.choice(scenario.sizes, int(POPULATION / np.mean(scenario.sizes)))
        self.starts = self.sizes.cumsum() - self.sizes
        unit = np.arange(len(self.sizes)).repeat(self.sizes)

        def noise():
            shared, own = random.normal(size=len(self.sizes))[unit], random.normal(size=len(unit))
            return mix(shared, own, scenario.within_cluster**0.5)

        def tries(latent):
            return mix(latent[:, None], random.normal(size=(len(unit), TRIES)), 0.97)

        def rated(latent, rate=scenario.rates[setting]):
            shares = (1 - rate) * np.array([1 / 3, 2 / 3, 1, 0.65]) + [0, 0, 0, 0.35]
            return 1 + np.digitize(latent, stats.norm.ppf(shares))

        quality = noise()
        judged = mix(quality, noise(), JUDGE_CORRELATIONS[setting])
        human, colleague = rated(quality), rated(mix(quality, noise(), 0.9))
        judge, baseline = rated(tries(judged)), rated(tries(mix(judged, noise(), 0.95)))
        broken = (random.random(len(self.sizes)) < scenario.broken)[unit]
        judge[broken] = 1
        if setting >= 2:  # The answers are at fault here. At the other rates the judge is.
            human[broken] = colleague[broken] = 1
        self.data = Data(human, colleague, judge, baseline, unit, scenario)

    def draw(self, times: int = 1) -> Data:
        chosen = self.random.integers(len(self.sizes), size=self.scenario.units * times)
        sizes = self.sizes[chosen]
        rows = np.arange(sizes.sum()) + (self.starts[chosen] - sizes.cumsum() + sizes).repeat(sizes)
        return self.data.rows(rows)._replace(unit=np.arange(len(chosen)).repeat(sizes))


def mix(signal, noise, correlation):
    return correlation * signal + (1 - correlation**2) ** 0.5 * noise


class Figure(NamedTuple):
    """`interval` takes the function that draws data, since some figures need several draws."""

    truth: Callable
    interval: Callable
    scale: tuple[float, float] = UNIT


def mean_of(values, scale=UNIT, among=lambda data: data):
    def interval(draw):
        everyone = draw()
        data = among(everyone)
        return mean_interval(values(data).tolist(), scale, data.clusters, everyone.clusters)

    return Figure(lambda data: values(among(data)).mean(), interval, scale)


def pass_rate(data):
    return passed(data.judge).mean(1)


def rating(data):
    return data.judge.mean(1)


def pass_at_2(data):
    chances = np.array([pass_at(2, passes, TRIES) for passes in range(TRIES + 1)])
    return chances[passed(data.tries).sum(1).astype(int)]


def agreement(data):
    return (passed(data.judge) == passed(data.human)[:, None]).mean(1)


def change(data):
    return pass_rate(data) - passed(data.baseline).mean(1)


def paired(first, second, scale):
    def interval(draw):
        data = draw()
        return difference(
            first(data).tolist(), second(data).tolist(), scale, data.clusters
        ).interval

    return Figure(lambda data: (second(data) - first(data)).mean(), interval, scale)


def eval_set(members, scale, pick):
    """`pick` gives each member's data. The weights rise from 1."""
    weights = list(range(1, len(members) + 1))

    def interval(draw):
        scores, samples = [], []
        for values, data in zip(members, pick(draw), strict=True):
            within_unit = np.arange(len(data.unit)) - data.unit.searchsorted(data.unit)
            scores.append(Scores.of(values(data), scale, data.clusters))
            samples.append(data.unit * 100 + within_unit)
        return estimate(pool(scores, weights, samples)).interval

    return Figure(
        lambda data: np.average([values(data).mean() for values in members], weights=weights),
        interval,
    )


def disjoint(draw):
    return [
        each._replace(unit=each.unit + 10**4 * i) for i, each in enumerate(map(draw, (1, 3, 1)))
    ]


def overlapping(draw):
    """Two evals on the same samples, and a third on half of them."""
    data = draw()
    return data, data, data.rows(data.unit % 2 == 0)


def kappa(level, levels, weights=None):
    def sides(data):
        return level(data.human).repeat(data.scenario.repeats), level(data.judge).ravel()

    def truth(data):
        human, judge = sides(data)
        cost = np.square if weights else lambda steps: steps != 0
        chance = np.outer(*(np.bincount(side, minlength=levels) for side in (human, judge)))
        steps = np.subtract.outer(range(levels), range(levels))
        return 1 - cost(human - judge).mean() / np.average(cost(steps), weights=chance)

    def interval(draw):
        data = draw()
        found = kappa_of(*sides(data), levels, weights, data.unit.repeat(data.scenario.repeats))
        return found and found.interval

    return Figure(truth, interval)


def correlated(measure, oracle):
    def interval(draw):
        data = draw()
        found = measure(data.human, rating(data), data.clusters)
        return found and found.interval

    return Figure(lambda data: oracle(data.human, rating(data)).statistic, interval)


def ceiling_gap(data):
    first, second, judge = map(passed, (data.human, data.colleague, data.judge[:, 0]))
    return ((judge == first).mean() + (judge == second).mean()) / 2 - (first == second).mean()


def ceiling_interval(draw):
    data = draw()
    items = passed(np.c_[data.human, data.colleague]).tolist()
    return ceiling(items, passed(data.judge[:, 0]).tolist(), data.clusters).interval


def ppi_interval(draw):
    """Labels on a random fifth of a clustered run, or else on n samples of a run of 5n."""
    data = draw()
    if data.clusters is None:
        data = draw(5)
    data = data.rows(np.random.default_rng(len(data.unit)).permutation(len(data.unit)))
    labels, judged = max(len(data.unit) // 5, 20), pass_rate(data).tolist()
    human = passed(data.human[:labels]).tolist()
    found = padded_ppi(human, judged[:labels], judged[labels:], UNIT, data.clusters)
    return found and found.interval


def rogan_gladen_interval(draw):
    def counts(data):
        spread = moments(pass_rate(data).tolist(), UNIT, data.clusters)
        size = effective_size(spread) if spread else min(len(data.unit), 1)
        rate = pass_rate(data).mean() if size else 0
        return size * rate, size * (1 - rate)

    run, labelled = counts(draw(3)), draw()
    true_pass, false_fail = counts(labelled.rows(labelled.human >= 4))
    false_pass, true_fail = counts(labelled.rows(labelled.human < 4))
    try:
        return rogan_gladen(
            run[0],
            sum(run),
            true_pass=true_pass,
            false_fail=false_fail,
            false_pass=false_pass,
            true_fail=true_fail,
        ).interval
    except HarnessError:
        return None


def human_rate(data):
    return passed(data.human).mean()


MEMBERS = pass_rate, lambda data: passed(data.baseline).mean(1), lambda data: passed(data.human)
FIGURES = {
    "Pass rate": mean_of(pass_rate),
    "Mean rating": mean_of(rating, STARS),
    "pass@2": mean_of(pass_at_2),
    "Set, disjoint": eval_set(MEMBERS, UNIT, disjoint),
    "Set, shared": eval_set(MEMBERS, UNIT, overlapping),
    "Difference": paired(MEMBERS[1], pass_rate, UNIT),
    "Difference of sets": eval_set([change] * 3, (-1, 1), overlapping),
    "Agreement": mean_of(agreement),
    "Specificity": mean_of(agreement, among=lambda data: data.rows(data.human < 4)),
    "Kappa, 2 labels": kappa(lambda ratings: passed(ratings).astype(int), 2),
    "Kappa, 5 labels": kappa(lambda ratings: ratings - 1, 5),
    "Weighted kappa": kappa(lambda ratings: ratings - 1, 5, "quadratic"),
    "Pearson": correlated(correlation.pearson, stats.pearsonr),
    "Spearman": correlated(correlation.spearman, stats.spearmanr),
    "Kendall": correlated(correlation.kendall, stats.kendalltau),
    "Offset": paired(lambda data: data.human, rating, STARS),
    "Ceiling": Figure(ceiling_gap, ceiling_interval),
    "PPI++": Figure(human_rate, ppi_interval),
    "Rogan-Gladen": Figure(human_rate, rogan_gladen_interval),
}


class Coverage(NamedTuple):
    """Of the draws that gave an interval. `width` is their mean, as a share of the scale."""

    intervals: int
    covered: int
    width: float

    def __str__(self) -> str:
        return f"{100 * self.covered / self.intervals:.1f} / {100 * self.width:.0f}"


population = cache(Population)


def coverage(figure: Figure, scenario: Scenario, draws: int, seed: int = 0) -> Coverage:
    """The draws are spread evenly over the scenario's true rates."""
    found = []
    for setting in range(len(scenario.rates)):
        source = population(scenario, setting)
        source.random = np.random.default_rng([seed, setting, 1])
        truth = figure.truth(source.data)
        intervals = (figure.interval(source.draw) for _ in range(draws // len(scenario.rates)))
        found += [(low <= truth <= high, high - low) for low, high in filter(None, intervals)]
    covered, widths = np.transpose(found)
    return Coverage(len(found), int(covered.sum()), widths.mean() / np.ptp(figure.scale))


def table(names: list[str], draws: int, seed: int) -> Iterator[list[str]]:
    yield ["Figure", *SCENARIOS]
    yield ["---"] * (len(SCENARIOS) + 1)
    for name in names:
        measure = partial(coverage, FIGURES[name], draws=draws, seed=seed)
        yield [name, *map(str, map(measure, SCENARIOS.values()))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints coverage % / mean width in points.")
    parser.add_argument("figures", nargs="*", default=list(FIGURES), metavar="FIGURE")
    parser.add_argument("--draws", type=int, default=1000, help="for each cell")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for row in table(options.figures, options.draws, options.seed):
        print("|", " | ".join(row), "|", flush=True)
