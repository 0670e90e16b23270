"""What the graders that combine several verdicts on one sample share."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import Any

from harness.core.records import Grade, Sample
from harness.graders.grader import Grader
from harness.graders.rule import PART_SCORES

_LONGEST_REASON = 500


class Wrapper(Grader):
    def __init__(self, inner: Grader) -> None:
        self.inner = inner
        self.scale = inner.scale
        self.choices = inner.choices
        self.scores = inner.scores
        self.made_of([inner])

    def prepare(self, sample: Sample) -> Sample:
        return self.inner.prepare(sample)

    def penalty(self, fields: Mapping[str, Any]) -> float:
        return self.inner.penalty(fields)

    def part(self, name: str) -> Grader:
        return self.inner


def why(grade: Grade) -> str:
    """A grade's reason on one line. A judge's is its reasoning, and not only its verdict."""
    words = " ".join((grade.reasoning if grade.calls else grade.reason).split())
    parts = grade.details.get(PART_SCORES, {}).items()
    scores = ", ".join(f"{name} {score:g}" for name, score in parts)
    text = words or grade.details.get("problem") or scores or grade.choice or grade.status
    return text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}…"


def failure_among(parts: dict[str, Grade]) -> Grade | None:
    """A failed grade if any part failed, so that resuming asks for the whole again."""
    reasons = (part.reason for part in parts.values() if part.status == "failed")
    return next((Grade("failed", reason=reason, parts=parts) for reason in reasons), None)


async def together(parts: Mapping[str, Awaitable[Grade]]) -> dict[str, Grade]:
    """Waits for all the parts even if one raises, so that no paid reply is dropped."""
    grades = {}
    results = await asyncio.gather(*parts.values(), return_exceptions=True)
    for name, result in zip(parts, results, strict=True):
        if isinstance(result, BaseException):
            raise result
        grades[name] = result
    return grades
