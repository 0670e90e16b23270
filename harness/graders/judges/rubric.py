"""Criteria, each judged alone, and scored as the points earned over the points on offer."""

from collections.abc import Mapping
from math import fsum
from typing import Any, Literal

from msgspec.structs import replace
from pydantic import TypeAdapter, ValidationError

from harness.core.records import Grade, Sample
from harness.core.values import parse_json
from harness.errors import HarnessError, user_error
from harness.graders.grader import Ask, Grader
from harness.graders.wrapper import Wrapper, failure_among, together
from harness.specs.judge import Criterion, Rubric

_FIELDS = ("rubric", "rubrics")


class ByCriteria(Wrapper):
    """A judge that is asked about each criterion.

    Its choice is that of the worst criterion. Negative points can take a score below 0.
    """

    def __init__(self, inner: Grader, rubric: Rubric | Literal["from_sample"]) -> None:
        super().__init__(inner)
        self.reads = inner.reads - {"criterion"} | set(_FIELDS)
        self.has_rubric = True
        self._rubric = () if rubric == "from_sample" else rubric
        self._reader: TypeAdapter[Rubric] = TypeAdapter(Rubric)

    def prepare(self, sample: Sample) -> Sample:
        self.inner.prepare(_about(sample, next(iter(self.criteria(sample.fields).values()))))
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        criteria = self.criteria(sample.fields)
        parts = await together(
            {name: self.inner.grade(_about(sample, c), ask) for name, c in criteria.items()}
        )
        if failure := failure_among(parts):
            return failure
        ranges = {name: self._worst_and_best(criteria[name], parts[name]) for name in parts}
        worst = {name: ends[0] for name, ends in ranges.items()}
        score = self.total(criteria, worst)
        best = self.total(criteria, {name: ends[1] for name, ends in ranges.items()})
        read = [name for name, part in parts.items() if part.status == "graded"]
        if not read:
            return replace(self.invalid(next(iter(parts.values())).reason, parts), score=score)
        # Of equally low criteria, one with a verdict says more.
        unread = [name for name in parts if name not in read]
        lowest = min([*read, *unread], key=lambda name: self._merit(criteria[name], worst[name]))
        choice = self._choice(criteria[lowest], parts[lowest], worst[lowest])
        reason = f"lowest: {lowest}" if lowest in read else f"no verdict: {lowest}"
        grade = Grade("graded", score, choice, reason, parts=parts)
        grade.at_best = None if best == score else best
        if by_tag := self._by_tag(criteria, worst):
            grade.details["tags"] = by_tag
        if unscored := {tag for each in criteria.values() for tag in each.tags} - by_tag.keys():
            grade.details["penalty_tags"] = sorted(unscored)
        return grade

    def penalty(self, fields: Mapping[str, Any]) -> float:
        try:
            worths = [points(criterion) for criterion in self.criteria(fields).values()]
        except HarnessError:  # The row could not be read, or this grader does not apply to it.
            return 0.0
        return fsum(max(-each, 0) for each in worths) / fsum(max(each, 0) for each in worths)

    def criterion_scores(self, grade: Grade, fields: Mapping[str, Any]) -> dict[str, float]:
        """Each criterion's score. One with no verdict has its worst, so a penalty counts as met."""
        scores = {name: part.score for name, part in grade.parts.items() if part.score is not None}
        if unread := [name for name in scores if grade.parts[name].status == "invalid"]:
            criteria = self.criteria(fields)
            for name in criteria.keys() & unread:
                scores[name] = self._worst_and_best(criteria[name], grade.parts[name])[0]
        return scores

    def criteria(self, fields: Mapping[str, Any]) -> dict[str, Criterion]:
        """The sample's own, or else the judge's, by name."""
        given = next(filter(None, map(fields.get, _FIELDS)), None)
        if isinstance(given, str) and given.lstrip().startswith(('["', "[{")):  # A table's cell.
            given = parse_json(given)
        elif isinstance(given, str):
            given = [line.strip() for line in given.splitlines() if line.strip()]
        try:
            rubric = self._reader.validate_python(given or self._rubric)
        except ValidationError:
            fix = 'give a list of texts, or of {"criterion": text} with a `weight` or `points`'
            raise user_error("the sample's `rubric` is missing or malformed", fix) from None
        named: dict[str, Criterion] = {}
        for number, criterion in enumerate(rubric, 1):
            name = criterion.name or criterion.criterion
            if name in named and criterion.points is None:
                raise user_error("the rubric has a criterion twice", "remove or rename one")
            named[f"{name} ({number})" if name in named else name] = criterion
        if not any(points(criterion) > 0 for criterion in rubric):
            raise user_error("the rubric has no points to earn", "add a criterion worth over 0")
        return named

    def total(self, criteria: Mapping[str, Criterion], scores: Mapping[str, float]) -> float:
        """The score of an answer whose criteria have these scores."""
        low, high = self.scale or (0, 1)
        earned = fsum(
            points(each) * self.normalised(scores[name]) for name, each in criteria.items()
        )
        offered = fsum(max(points(each), 0) for each in criteria.values())
        return min(low + earned / offered * (high - low), high)

    def _worst_and_best(self, criterion: Criterion, part: Grade) -> tuple[float, float]:
        low, high = self.inner.bounds(part)
        return (low, high) if points(criterion) > 0 else (high, low)

    def _merit(self, criterion: Criterion, score: float) -> float:
        """The result is from 0 to 1.

        A criterion with negative points is one that the answer should not meet.
        """
        return self.normalised(score) if points(criterion) > 0 else 1 - self.normalised(score)

    def _choice(self, criterion: Criterion, part: Grade, score: float) -> str | None:
        """The judge's own, or for a penalty or a missing verdict the one that is worth as much."""
        is_as_judged = points(criterion) > 0 and part.status == "graded"
        if is_as_judged or not (scores := self.scores):
            return part.choice
        merit = self._merit(criterion, score)
        return min(self.choices, key=lambda choice: abs(self.normalised(scores[choice]) - merit))

    def _by_tag(
        self, criteria: Mapping[str, Criterion], scores: Mapping[str, float]
    ) -> dict[str, float]:
        """A tag whose criteria offer no points has no score."""
        tags = [tag for each in criteria.values() if points(each) > 0 for tag in each.tags]
        return {
            tag: self.total({n: each for n, each in criteria.items() if tag in each.tags}, scores)
            for tag in dict.fromkeys(tags)
        }


def points(criterion: Criterion) -> float:
    return criterion.weight if criterion.points is None else criterion.points


def _about(sample: Sample, criterion: Criterion) -> Sample:
    return replace(sample, fields=sample.fields | {"criterion": criterion.criterion})
