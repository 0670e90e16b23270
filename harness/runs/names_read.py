"""Finds the names in `expr` and `when` that no sample has, since those are mistakes."""

from collections.abc import Iterable

from harness.core.records import Sample
from harness.errors import Problem, nearest
from harness.graders.formulas import OF_THE_ANSWER, Formula
from harness.graders.grader import Grader

_MOST_FIELDS = 10_000


class NamesRead:
    def __init__(self, formulas: Iterable[Formula], has_a_model: bool) -> None:
        """A model's answer brings `messages`."""
        self._fields: set[str] = {"messages"} if has_a_model else set()
        self._first_use: dict[tuple[str, bool], tuple[Formula, str, int | None]] = {}
        """By the name, and by whether its expression allows for it to be missing."""
        self._add(formulas, "", None)

    def note(self, sample: Sample, checks: Grader | None = None) -> None:
        """Hears of each sample, with the grader that reads its checks."""
        if checks:
            for check in checks.for_sample(sample.fields)[1:]:
                self._add(check.formulas, sample.file, sample.line)
        if (checks or self._first_use) and len(self._fields) < _MOST_FIELDS:
            self._fields.update(sample.fields)

    @property
    def missing(self) -> set[str]:
        return {name for name, _ in self._first_use} - self._fields

    def unknown(self, with_optional: bool = True) -> list[Problem]:
        return [
            Problem(
                f"the expression `{formula.source}` reads `{name}`, which no sample has",
                nearest(name, self._fields | OF_THE_ANSWER, "add that field; text needs quotes"),
                file,
                line,
            )
            for (name, is_optional), (formula, file, line) in self._first_use.items()
            if name not in self._fields and (with_optional or not is_optional)
        ]

    def _add(self, formulas: Iterable[Formula], file: str, line: int | None) -> None:
        for formula in formulas:
            for name in sorted(formula.fields):
                key = name, name in formula.optional_names
                self._first_use.setdefault(key, (formula, file, line))
