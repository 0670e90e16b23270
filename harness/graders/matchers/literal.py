"""`contains`, `exact` and `regex`: graders that look for a value of their own in the answer."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from harness.core.records import Grade, Sample
from harness.graders.grader import Ask
from harness.graders.matchers.text import answer
from harness.graders.rule import Rule, scored
from harness.specs.matchers import EqualsSpec, SearchSpec, SubstringSpec


class _Literal(Rule):
    reads = frozenset[str]()
    _if_found: str
    _if_not: str

    def __init__(self, values: Sequence[str], ignore_case: bool) -> None:
        self._values = values
        self._ignore_case = ignore_case

    def prepare(self, sample: Sample) -> Sample:
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        text = answer(sample)
        for value in self._values:
            if self._is_in(value, text):
                return scored(1.0, f"{self._if_found} {value!r}")
        return scored(0.0, f"{self._if_not} {' or '.join(map(repr, self._values))}")

    def _is_in(self, value: str, text: str) -> bool:
        raise NotImplementedError

    def _folded(self, text: str) -> str:
        """An accent is the same whether it is one character with its letter, or two."""
        return normalize("NFC", text.casefold() if self._ignore_case else text)


class Substring(_Literal):
    _if_found, _if_not = "contains", "does not contain"

    def __init__(self, spec: SubstringSpec) -> None:
        super().__init__(spec.contains, spec.ignore_case)

    def _is_in(self, value: str, text: str) -> bool:
        return self._folded(value) in self._folded(text)


class Equals(_Literal):
    _if_found, _if_not = "is", "is not"

    def __init__(self, spec: EqualsSpec) -> None:
        super().__init__(spec.exact, spec.ignore_case)

    def _is_in(self, value: str, text: str) -> bool:
        return self._folded(value.strip()) == self._folded(text.strip())


class TextSearch(_Literal):
    _if_found, _if_not = "matches", "does not match"

    def __init__(self, spec: SearchSpec) -> None:
        super().__init__(spec.regex, spec.ignore_case)

    def _is_in(self, value: str, text: str) -> bool:
        return re.search(value, text, re.IGNORECASE if self._ignore_case else 0) is not None
