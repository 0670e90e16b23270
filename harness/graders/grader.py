"""What a grader is, and what it means to pass."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, Protocol, Self

from harness.core.calls import Call, Request
from harness.core.records import Grade, Sample
from harness.errors import HarnessError, user_error
from harness.graders.formulas import OF_THE_ANSWER, Condition, Formula, FormulaError
from harness.specs.grader_keys import GraderKeys
from harness.specs.judge import INVALID
from harness.specs.model import ModelSpec

CORRECT = "correct"
INCORRECT = "incorrect"
ROUNDING = 1e-9

Ask = Callable[[ModelSpec, Request], Awaitable[Call]]
"""A grader's only way to a model. Raises `CallFailed`."""


class Grader(Protocol):
    """Built from a spec alone, with no model and no costly import.

    A kind of grader defines `prepare` and `grade`. Its users call `check` and `apply`, which add
    what every grader shares: `when`, `pass_threshold` and `higher_is_better`.
    """

    scale: tuple[float, float] | None
    """The lowest and highest score, or None where grades have only a choice."""
    choices: tuple[str, ...]
    scores: Mapping[str, float] | None
    """What each choice is worth, whether a grader or a person makes it."""
    reads: frozenset[str]
    """The fields that it looks at, to which a table's headers are matched."""
    reads_everything: bool = False
    """It runs the user's code, which may look at any field."""
    has_rubric: bool = False
    """Negative points may take a score below the scale."""
    minds_case: bool = False
    """It tells apart two ideals that differ only in case."""
    may_skip: bool = False
    """It may find that it does not apply to a sample."""
    formulas: tuple[Formula, ...] = ()
    """The expressions in it, at any depth."""
    condition: Condition | None = None
    pass_threshold: float | None = None
    higher_is_better: bool = True

    def prepare(self, sample: Sample) -> Sample:
        """The sample as this grader needs it, before the model has answered.

        Every sample passes through here before the first call, so a `HarnessError` raised
        here costs nothing. Preparing a prepared sample changes nothing.
        """

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        """Grades a prepared sample, whose fields by now hold the answers."""

    def part(self, name: str) -> "Grader":
        """The grader that gave the named part of one of this grader's grades."""
        return self

    def for_sample(self, fields: Mapping[str, Any]) -> "list[Grader]":
        """The graders that will read this sample: this one, and any that the sample brings."""
        return [self]

    def penalty(self, fields: Mapping[str, Any]) -> float:
        """How far below the scale this sample could score, in lengths of the scale."""
        return 0.0

    def made_of(self, graders: "Collection[Grader]") -> None:
        """It reads whatever these graders read."""
        self.reads = frozenset[str]().union(*(each.reads for each in graders))
        self.reads_everything = any(each.reads_everything for each in graders)
        self.has_rubric = any(each.has_rubric for each in graders)
        self.minds_case = any(each.minds_case for each in graders)
        self.may_skip = any(each.may_skip for each in graders)
        self.formulas = tuple(formula for each in graders for formula in each.formulas)

    def with_keys(self, keys: GraderKeys) -> Self:
        """Takes on the keys that every grader shares."""
        self.pass_threshold = keys.pass_threshold
        self.higher_is_better = keys.higher_is_better is not False
        if keys.when:
            self.condition = Condition(keys.when)
            self.may_skip = True
            self.formulas = (*self.formulas, self.condition)
            self.reads |= self.condition.fields
        if not self.scale and (self.pass_threshold is not None or not self.higher_is_better):
            cause = "`pass_threshold` and `higher_is_better` need scores"
            raise user_error(cause, "give the judge `choice_scores`")
        if self.pass_threshold is not None and not 0 <= self.normalised(self.pass_threshold) <= 1:
            low, high = self.scale or (0, 1)
            cause = f"`pass_threshold: {self.pass_threshold:g}` is off the grader's scale"
            raise user_error(cause, f"give a score from {low:g} to {high:g}")
        return self

    def check(self, sample: Sample) -> Sample:
        """Prepares the sample, unless the grader may not apply to it."""
        if self.condition and not self.condition.may_hold(sample):
            return sample
        return self.prepare(sample)

    def skips(self, sample: Sample, may_add: Callable[[str], bool]) -> bool:
        """Whether it skips the sample whatever the answer, which `may_add` some fields."""
        when = self.condition
        if not when or when.names & OF_THE_ANSWER:
            return False
        if any(may_add(name) for name in when.fields - sample.fields.keys()):
            return False
        try:
            return not when.holds(sample)
        except FormulaError:
            return False

    async def apply(self, sample: Sample, ask: Ask) -> Grade:
        """The sample's grade, which says whether it passed."""
        if self.condition:
            try:
                if not self.condition.holds(sample):
                    return Grade("skipped", reason=f"`{self.condition.source}` is false")
                self.prepare(sample)
            except FormulaError as error:
                return self.settled(self.invalid(f"`when`: {error}"))
            except HarnessError as error:
                return self.settled(self.invalid(error.problems[0].cause))
        return self.settled(await self.grade(sample, ask))

    def settled(self, grade: Grade) -> Grade:
        """Puts what is undecided at the worst end, and says whether the grade passes."""
        if not self.higher_is_better and grade.status == "invalid":
            grade.score = self.worst
        elif not self.higher_is_better and grade.at_best is not None:
            grade.at_best, grade.score = self.bounds(grade)
        grade.passed = self.has_passed(grade)
        return grade

    def invalid(self, reason: str, parts: Mapping[str, Grade] = {}) -> Grade:
        return Grade("invalid", self.worst, INVALID, reason, parts=dict(parts))

    @property
    def worst(self) -> float | None:
        if self.scale is None:
            return None
        return self.scale[0] if self.higher_is_better else self.scale[1]

    def has_passed(self, grade: Grade) -> bool | None:
        if grade.status in ("invalid", "failed"):
            return False
        return self.passes(grade.score)

    def passes(self, score: float | None) -> bool | None:
        """Whether the score is good enough to pass, or None if there is no score."""
        if score is None or not self.scale:
            return None
        if self.pass_threshold is None:
            return self.passes_by_default(self.merit(score))
        return self.merit(score) >= self.merit(self.pass_threshold) - ROUNDING

    def passes_by_default(self, merit: float) -> bool:
        return merit > 0.5

    def normalised(self, score: float) -> float:
        """A score, mapped from the scale to 0-1."""
        low, high = self.scale or (0, 1)
        return (score - low) / (high - low or 1)

    def merit(self, score: float) -> float:
        """A score, mapped so that 0 is the worst and 1 the best."""
        return self.normalised(score) if self.higher_is_better else 1 - self.normalised(score)

    def bounds(self, grade: Grade) -> tuple[float, float]:
        """The lowest and the highest score that the answer may deserve."""
        low, high = self.scale or (0, 1)
        if grade.score is None:
            return low, high
        if grade.at_best is not None:
            return min(grade.score, grade.at_best), max(grade.score, grade.at_best)
        if grade.status == "graded":
            return grade.score, grade.score
        return (grade.score, high) if self.higher_is_better else (low, grade.score)
