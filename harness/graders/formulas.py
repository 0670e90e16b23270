"""The expressions of `expr` and `when`, with the values that they see."""

from contextlib import suppress
from typing import Any

from harness.core.records import Sample
from harness.errors import user_error
from harness.graders.strict_json import NOT_JSON, strict_json

OF_THE_ANSWER = frozenset({"completion", "json", "latency_s", "cost_usd"})
"""The names that the answer brings, whatever fields the sample has."""


class FormulaError(Exception):
    def __init__(self, cause: str, is_missing: bool) -> None:
        """`is_missing`: a name or a key has no value."""
        super().__init__(cause)
        self.is_missing = is_missing


class Formula:
    def __init__(self, source: str, strict: bool = True) -> None:
        from harness.specs.expression import compile_expression

        self.source = source
        self._expression = compile_expression(source, strict)
        self.names = self._expression.names
        self.optional_names = self._expression.optional_names
        self.fields = self.names - OF_THE_ANSWER
        """The sample's own that it reads."""

    def values(self, sample: Sample) -> dict[str, Any]:
        """The values of the names that this sample has."""
        fields = sample.fields
        values = {name: fields[name] for name in self.names - {"json"} if name in fields}
        if sample.exchange and "messages" in self.names:
            values["messages"] = sample.exchange
        if "json" in self.names:
            with suppress(*NOT_JSON):
                values["json"] = strict_json(fields["completion"])
        for name in self.names & {"latency_s", "cost_usd"}:
            values.pop(name, None)
            if (amount := getattr(sample.effort, name)) is not None:
                values[name] = amount
        return values

    def value(self, values: dict[str, Any]) -> object:
        from jinja2 import UndefinedError

        try:
            return self._expression.value(values)
        except Exception as error:  # An expression is a small program, and may raise anything.
            cause = str(error) or type(error).__name__
            raise FormulaError(cause, isinstance(error, UndefinedError)) from None


class Condition(Formula):
    """It is false where it needs a value that is missing."""

    def __init__(self, source: str) -> None:
        super().__init__(source, strict=False)

    def holds(self, sample: Sample) -> bool:
        try:
            return bool(self.value(self.values(sample)))
        except FormulaError as error:
            if error.is_missing:
                return False
            raise

    def may_hold(self, sample: Sample) -> bool:
        """Whether the condition could be true, as far as can be told before the answer.

        Where a field is missing, the condition is taken to guard it.
        """
        if not self.names.isdisjoint(OF_THE_ANSWER):
            return self.fields <= sample.fields.keys()
        try:
            return self.holds(sample)
        except FormulaError as error:
            fix = "correct it; a table's cell is text, which `| float` makes a number"
            raise user_error(f"`when: {self.source}` fails on this sample: {error}", fix) from None
