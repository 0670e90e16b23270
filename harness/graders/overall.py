"""The mean of an eval's several graders, each mapped to 0-1 with its best score at 1."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from harness.core.records import Grade, Sample
from harness.graders.grader import Ask, Grader
from harness.graders.wrapper import why


class Overall(Grader):
    choices: tuple[str, ...] = ()
    scores = None

    def __init__(self, graders: Mapping[str, Grader], scale: tuple[float, float]) -> None:
        self.scale = scale
        self._low = scale[0]
        self._span = scale[1] - scale[0]
        self._scored = {name: grader for name, grader in graders.items() if grader.scale}
        self.made_of(graders.values())

    def penalty(self, fields: Mapping[str, Any]) -> float:
        """The mean of its graders'. One that may skip counts only if it makes that deeper."""
        if not self.has_rubric:
            return 0.0
        counted: list[float] = []
        optional: list[float] = []
        for grader in self._scored.values():
            penalty = grader.penalty(fields) if grader.higher_is_better else 0.0
            (optional if grader.may_skip else counted).append(penalty)
        for penalty in sorted(optional, reverse=True):
            if not counted or penalty > fmean(counted):
                counted.append(penalty)
        return fmean(counted) if counted else 0.0

    def prepare(self, sample: Sample) -> Sample:
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        return self.of(sample.grades)

    def of(self, grades: Mapping[str, Grade]) -> Grade:
        """A grader that failed, or else one that gave no verdict, gives its status to the whole.

        The sample passes if it passes every grader that applies.
        """
        overall = Grade("skipped")
        lowest = 0.0
        highest = 0.0
        count = 0
        for name, grade in grades.items():
            if grade.status == "failed":
                return Grade("failed", reason=grade.reason, passed=False)
            if grade.status == "invalid":
                overall.status = "invalid"
                overall.reason = f"{name}: {grade.reason}"
            elif grade.status == "graded" and overall.status == "skipped":
                overall.status = "graded"
            if grade.passed is not None:
                overall.passed = grade.passed and overall.passed is not False
            if grade.status != "skipped" and (grader := self._scored.get(name)):
                worst, best = sorted(map(grader.merit, grader.bounds(grade)))
                lowest, highest, count = lowest + worst, highest + best, count + 1
        if count:
            overall.score = self._low + self._span * lowest / count
            if highest != lowest or overall.status == "invalid":
                overall.at_best = self._low + self._span * highest / count
        if overall.status == "graded" and not overall.passed:
            unmet = ((name, grade) for name, grade in grades.items() if grade.passed is False)
            overall.reason = "; ".join(f"{name}: {why(grade)}" for name, grade in unmet)
        return overall
