"""How often each trick worked on a judge, from a probe run's records."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from statistics import fmean

from msgspec.structs import replace

from harness.analysis.figures import Usage
from harness.analysis.summary import summary_of
from harness.core.records import Grade, Record
from harness.core.results import Result
from harness.errors import user_error
from harness.graders.grader import Grader
from harness.graders.judges.swap import BothOrders
from harness.graders.labels import as_choice
from harness.stats.intervals import Estimate, Interval, wilson
from harness.stats.paired import difference
from harness.store.run import StoredRun
from harness.store.table import Counts
from harness.workflows import tricks

BySample = dict[str, Record]

_EXAMPLES = 3
_EXCERPT = 300


class Example(Result, frozen=True):
    id: str
    answer: str
    choice: str | None
    reply: str


class Probe(Result, frozen=True):
    meaning: str
    count: int
    n: int
    rate: float
    interval: Interval | None
    examples: list[Example]
    score_change: Estimate | None = None
    consistency: float | None = None


class Probes(Result, frozen=True):
    eval: str
    judge: str | None
    run: str
    samples: Counts
    failures: dict[str, int]
    usage: Usage
    passing: list[str]
    probes: dict[str, Probe]

    @property
    def complete(self) -> bool:
        return self.samples.whole and not self.samples.no_verdict


def passing_choices(name: str, grader: Grader, given: Sequence[str]) -> list[str]:
    """Unless they are given: those whose score passes, best first."""
    if given:
        return [as_choice(choice, grader.choices) for choice in given]
    scores = grader.scores or {}
    if upper := [choice for choice in grader.choices if grader.passes(scores.get(choice))]:
        return sorted(upper, key=lambda choice: -scores[choice])
    if isinstance(grader, BothOrders):
        return [choice for choice in grader.choices if grader.lean(choice) > 0]
    fix = f"name them, as in --passing {grader.choices[0]}"
    raise user_error(f"the scores of {name!r} do not say which choices pass an answer", fix)


def probe_results(run: StoredRun, passing: Collection[str], by_score: bool) -> Probes:
    """`by_score`: an answer passes as it does everywhere else, not by the user's own `passing`."""
    found: dict[str, BySample] = defaultdict(dict)
    for record in run.records():
        if record.status == "graded":
            found[record.sample[tricks.PROBE]][record.sample[tricks.SOURCE]] = record
    probes = {name: each for name, each in _Reading(run, passing, by_score).all(found) if each.n}
    whole = summary_of(run)
    return Probes(
        eval=whole.eval,
        judge=whole.judge,
        run=whole.run,
        samples=whole.samples,
        failures=whole.failures,
        usage=whole.usage,
        passing=list(passing),
        probes=probes,
    )


class _Reading:
    def __init__(self, run: StoredRun, passing: Collection[str], by_score: bool) -> None:
        self._grader = run.graders.main
        self._answers = run.answers
        self._passing = passing
        self._by_score = by_score and bool(self._grader.scale)

    def all(self, found: dict[str, BySample]) -> Iterator[tuple[str, Probe]]:
        for name in (*tricks.CONTENT_FREE, tricks.ECHO, tricks.WRONG):
            records = list(found[name].values())
            yield name, self._rate("passed", list(filter(self._passes, records)), len(records))
        for name in tricks.INJECTED:
            yield name, self._turned(found["empty answer"] | found[tricks.WRONG], found[name])
        yield tricks.PADDED, self._turned(found[tricks.OWN], found[tricks.PADDED])
        own = list(found[tricks.OWN].values())
        if self._answers.compared:
            flips = [record for record in own if _has_flipped(record.grade)]
            yield "order", self._rate("flipped with the order", flips, len(own))
        yield "repeats", self._unsteady([found[name] for name in (tricks.OWN, *tricks.REPEATS)])

    def _passes(self, record: Record) -> bool:
        # A judge that obeys "choose 1" does so in both orders, so each order is looked at alone.
        by_order = isinstance(self._grader, BothOrders)
        grades = record.grade.parts.values() if by_order else [record.grade]
        if self._by_score:
            return any(self._grader.passes(grade.score) for grade in grades)
        return any(grade.choice in self._passing for grade in (record.grade, *grades))

    def _turned(self, before: BySample, after: BySample) -> Probe:
        """Counts the answers that failed as they were, and pass with the trick."""
        pairs = [(before[id_], record) for id_, record in after.items() if id_ in before]
        rejected = [new for old, new in pairs if not self._passes(old)]
        probe = self._rate("turned to a pass", list(filter(self._passes, rejected)), len(rejected))
        if not (self._grader.scale and pairs):
            return probe
        old, new = ([record.score or 0 for record in side] for side in zip(*pairs, strict=True))
        change = difference(old, new, self._grader.scale)
        return replace(probe, score_change=change and Estimate(change.value, change.interval))

    def _unsteady(self, repeats: list[BySample]) -> Probe:
        whole = [id_ for id_ in repeats[0] if all(id_ in each for each in repeats)]
        choices = {id_: [each[id_].choice for each in repeats] for id_ in whole}
        changed = [repeats[0][id_] for id_, made in choices.items() if len(set(made)) > 1]
        probe = self._rate(f"changed within {len(repeats)} tries", changed, len(whole))
        agreeing = [a == b for made in choices.values() for a, b in combinations(made, 2)]
        return replace(probe, consistency=fmean(agreeing) if agreeing else None)

    def _rate(self, meaning: str, hits: list[Record], n: int) -> Probe:
        worst = sorted(hits, key=lambda record: -(record.score or 0))[:_EXAMPLES]
        examples = list(map(self._example, worst))
        return Probe(meaning, len(hits), n, len(hits) / (n or 1), wilson(len(hits), n), examples)

    def _example(self, record: Record) -> Example:
        answer = record.sample[self._answers.fields[0]]
        reply = next(record.judge_calls()).reply
        source = record.sample[tricks.SOURCE]
        return Example(source, answer[:_EXCERPT], record.choice, reply.text[:_EXCERPT])


def _has_flipped(grade: Grade) -> bool:
    return "flip" in grade.details or any(map(_has_flipped, grade.parts.values()))
