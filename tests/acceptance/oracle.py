"""The right figures, worked out from the docs in exact fractions. It imports nothing of ours."""

from collections import Counter
from fractions import Fraction
from math import comb, sqrt
from statistics import NormalDist, mean, variance
from typing import NamedTuple
from zlib import crc32

Z = NormalDist().inv_cdf(0.975)
YES_NO = {"Yes": 1, "No": 0}
SCORES = {
    "rating": {str(n): n for n in range(1, 6)},
    "swap": {"A": 1, "Tie": Fraction(1, 2), "B": 0},
}
CRITERIA = {"first": 1, "second": 2, "third": 7}
PANEL = ("ann", "ben", "cy")


def pick(options, *about):
    """A choice that looks random, and is the same each time."""
    return options[crc32(repr(about).encode()) // 7 % len(options)]


def scale(kind):
    return (1, 5) if kind == "rating" else (0, 1)


def verdict(judge, prompt):
    """A scripted judge's choice or None, and the calls that it takes to get it."""
    choices = list(SCORES.get(prompt.split("|")[0], ["Yes", "Yes", "No"]))
    choice = pick(choices, judge, prompt)
    return pick([(choice, 1)] * 8 + [(choice, 2), (None, 2)], prompt, judge)


def closeness(sample):
    return pick([0, 0.25, 1, 1], sample["completion"], sample["ideal"])


class Grade(NamedTuple):
    status: str
    score: Fraction
    best: Fraction
    """The score, had each missing verdict been the highest."""
    calls: int = 0
    choice: str | None = None
    """None where the docs do not settle it."""


def grade(kind, wording, judge, sample):
    low, high = scale(kind)
    answer, scores = sample["completion"], SCORES.get(kind, YES_NO)

    def ask(*shown, judge=judge):
        return verdict(judge, "|".join([kind, wording, sample["input"], sample["ideal"], *shown]))

    def graded(score, calls=0, choice=None):
        if score is None:
            return Grade("invalid", Fraction(low), Fraction(high), calls, "__invalid__")
        return Grade("graded", Fraction(score), Fraction(score), calls, choice)

    matches = answer.startswith(sample["ideal"])
    if kind == "match" or (kind == "cascade" and matches):
        return graded(int(matches))
    if kind == "python":
        return graded(closeness(sample))
    if kind == "swap":
        other = sample["completion2"]
        (given, calls), (swapped, more) = ask(answer, other), ask(other, answer)
        score = Fraction(scores[given] + 1 - scores[swapped], 2) if given and swapped else None
        return graded(score, calls + more)
    if kind == "panel":
        votes, calls = zip(*(ask(answer, judge=member) for member in PANEL), strict=True)
        choice = next((each for each in scores if votes.count(each) > 1), None)
        return graded(scores.get(choice), sum(calls), choice)
    if kind == "rubric":
        votes, calls = zip(*(ask(answer, criterion) for criterion in CRITERIA), strict=True)
        if not any(votes):
            return graded(None, sum(calls))
        weighted = list(zip(votes, CRITERIA.values(), strict=True))
        ends = (Fraction(sum(scores.get(v, end) * w for v, w in weighted), 10) for end in (0, 1))
        return Grade("graded", *ends, sum(calls), "Yes" if set(votes) == {"Yes"} else "No")
    choice, calls = ask(answer)
    return graded(scores.get(choice), calls, None if kind == "cascade" else choice)


def by_sample(grades):
    """Grades by id and repeat, as a list for each id."""
    samples = {}
    for (id, _), each in grades.items():
        samples.setdefault(id, []).append(each)
    return samples


def means(grades):
    return {id: mean(each.score for each in tries) for id, tries in by_sample(grades).items()}


def bounds(grades, repeats, low, high):
    """`repeats` has the number that each sample should have, by id."""
    given = by_sample(grades)

    def end(of_grade, if_missing):
        return mean(
            Fraction(sum(map(of_grade, own := given.get(id, []))) + (n - len(own)) * if_missing, n)
            for id, n in repeats.items()
        )

    return [end(lambda grade: grade.score, low), end(lambda grade: grade.best, high)]


def overall(grades, kinds):
    """The mean of several graders' grades on one answer, each mapped to 0-1."""
    shares = [
        [(score - scale(kind)[0]) / (scale(kind)[1] - scale(kind)[0]) for score in grade[1:3]]
        for grade, kind in zip(grades, kinds, strict=True)
    ]
    status = "graded" if all(grade.status == "graded" for grade in grades) else "invalid"
    return Grade(status, *map(mean, zip(*shares, strict=True)), sum(each.calls for each in grades))


def weighted(values, weights):
    return sum(v * w for v, w in zip(values, weights, strict=True)) / sum(weights)


def wilson(passes, n):
    share = passes / n
    half = Z * sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
    return [(share + Z**2 / (2 * n) + side * half) / (1 + Z**2 / n) for side in (-1, 1)]


def pass_at(k, grades):
    counts = [(len(t), sum(each.score == 1 for each in t)) for t in by_sample(grades).values()]
    return (
        mean(1 - Fraction(comb(tries - passes, k), comb(tries, k)) for tries, passes in counts),
        mean(Fraction(comb(passes, k), comb(tries, k)) for tries, passes in counts),
    )


def mcnemar(improved, worsened):
    flips = improved + worsened
    return min(1, 2 * sum(comb(flips, k) for k in range(min(improved, worsened) + 1)) / 2**flips)


def kappa(pairs):
    """Cohen's, or None where chance agrees fully."""
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    chance = Fraction(sum(first[each] * second[each] for each in first), len(pairs) ** 2)
    agreed = Fraction(sum(a == b for a, b in pairs), len(pairs))
    return None if chance == 1 else (agreed - chance) / (1 - chance)


def ppi(human, judged, others):
    """The estimate of PPI++."""
    if not others or not (spread := variance([*judged, *others])):
        return mean(human)
    together = mean(y * f for y, f in zip(human, judged, strict=True)) - mean(human) * mean(judged)
    weight = min(max(together / ((1 + len(human) / len(others)) * spread), 0), 1)
    return mean(human) + weight * (mean(others) - mean(judged))
