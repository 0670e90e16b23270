"""A user's Python function as a grader."""

import reprlib
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from statistics import fmean
from typing import Any

from harness.core.calls import well_formed
from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.grader import Ask
from harness.graders.rule import Rule, as_score, scored
from harness.models.function import call_function, find_function
from harness.secrets import scrub_message
from harness.specs.matchers import PythonSpec

ERROR = "error"
"""The key of a grade's details that says how its function broke. `resume` grades it again."""
MAX_PARTS = 200


class Function(Rule):
    reads_everything = True
    may_skip = True

    def __init__(self, spec: PythonSpec, given: Mapping[str, Any]) -> None:
        self._name = spec.function
        self._given = given

    @cached_property
    def _function(self) -> Any:
        return find_function(self._name, self._given)

    def prepare(self, sample: Sample) -> Sample:
        if not callable(self._function):
            raise user_error(f"{self._name} is not a function", "name one that takes the sample")
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        function = self._function
        try:
            result = await call_function(function, deepcopy(sample.fields))
        except (Exception, SystemExit) as error:
            return self._broken(f"raised {type(error).__name__}", f": {error}")
        if result is None:
            return Grade("skipped", reason=f"{self._name} returned None")
        try:
            return _as_grade(result)
        except ValueError as error:
            return self._broken(f"returned {error}", f": {reprlib.repr(result)}")

    def _broken(self, what: str, detail: str) -> Grade:
        grade = self.invalid(well_formed(scrub_message(f"{self._name} {what}{detail}")))
        grade.details[ERROR] = f"{self._name} {what}"
        return grade


def _as_grade(result: object) -> Grade:
    """Raises `ValueError`, which says what the result is in place of a grade."""
    if not isinstance(result, Mapping):
        return scored(_score(result))
    if result.keys() - {"score", "scores", "reason"}:
        raise ValueError("a dict with other keys than `score`, `scores` and `reason`")
    named = result.get("scores") or {}
    reason = well_formed(str(result.get("reason") or ""))
    if not isinstance(named, Mapping) or len(named) > MAX_PARTS:
        raise ValueError(f"`scores` that are no dict of at most {MAX_PARTS} names")
    parts = {str(name): _score(value) for name, value in named.items() if value is not None}
    if result.get("score") is not None:
        return scored(_score(result["score"]), reason, parts)
    if parts:
        return scored(fmean(parts.values()), reason, parts)
    if not result.keys() & {"score", "scores"}:
        raise ValueError("a dict with no `score` and no `scores`")
    return Grade("skipped", reason=reason)


def _score(value: object) -> float:
    if (score := as_score(value)) is None:
        raise ValueError("what is not a score from 0 to 1")
    return score
