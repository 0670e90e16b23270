"""A user's Python function as a grader."""

import reprlib
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any, SupportsFloat

from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.grader import CORRECT, INCORRECT, Ask
from harness.graders.rule import Rule
from harness.models.function import call_function, find_function
from harness.secrets import scrub_message
from harness.specs.matchers import PythonSpec


class Function(Rule):
    reads_everything = True

    def __init__(self, spec: PythonSpec, given: Mapping[str, Any]) -> None:
        self._name, self._given = spec.function, given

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
            score = float(result) if isinstance(result, SupportsFloat) else None
        except (Exception, SystemExit) as error:
            cause = f"{self._name} raised {type(error).__name__}: {error}"
            return Grade("failed", reason=scrub_message(cause))
        if score is None or not 0 <= score <= 1:
            cause = f"{self._name} returned {reprlib.repr(result)}, not a score from 0 to 1"
            return Grade("failed", reason=cause)
        return Grade("graded", score, CORRECT if score == 1 else INCORRECT)
