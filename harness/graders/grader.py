"""What a grader is, and what it means to pass."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from harness.core.calls import Call, Request
from harness.core.records import Grade, Sample
from harness.specs.model import ModelSpec

CORRECT, INCORRECT = "correct", "incorrect"

Ask = Callable[[ModelSpec, Request], Awaitable[Call]]
"""A grader's only way to a model. Raises `CallFailed`."""


class Grader(Protocol):
    """Built from a spec alone, with no model and no costly import."""

    scale: tuple[float, float] | None
    """The lowest and highest score, or None where grades have only a choice."""
    choices: tuple[str, ...]
    scores: Mapping[str, float] | None
    """What each choice is worth, whether a grader or a person makes it."""
    reads: frozenset[str]
    """The fields that it looks at, to which a table's headers are matched."""
    reads_everything: bool = False
    """It runs the user's code, which may look at any field."""

    def prepare(self, sample: Sample) -> Sample:
        """The sample as this grader needs it, before the model has answered.

        Every sample passes through here before the first call, so a `HarnessError` raised
        here costs nothing. Preparing a prepared sample changes nothing.
        """

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        """Grades a prepared sample, whose fields by now hold the answers."""

    def part(self, name: str) -> "Grader":
        """The grader that gave the named part of one of this grader's grades."""
        raise KeyError(name)

    def passes(self, score: float | None) -> bool | None:
        """A score above the middle of the scale passes. None where there is no score."""
        return None if score is None or not self.scale else score > sum(self.scale) / 2

    def share(self, score: float) -> float:
        """A score, mapped from the scale to 0-1."""
        low, high = self.scale or (0, 1)
        return (score - low) / (high - low or 1)

    def bounds(self, grade: Grade) -> tuple[float, float]:
        """The lowest and the highest score that the answer may deserve."""
        low, high = self.scale or (0, 1)
        if grade.score is None:
            return low, high
        if grade.at_best is not None:
            return grade.score, grade.at_best
        return grade.score, grade.score if grade.status == "graded" else high
