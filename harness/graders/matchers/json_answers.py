"""Graders for answers that are JSON."""

import json
from collections.abc import Mapping
from functools import cached_property
from statistics import fmean
from typing import Any

from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.grader import Ask
from harness.graders.matchers.text import answer, matched
from harness.graders.rule import Rule, ideals, passed, scored
from harness.graders.strict_json import NOT_JSON, strict_json
from harness.specs.matchers import JsonValidSpec


def _same(left: Any, right: Any) -> bool:
    """Whether two JSON values are equal. Unlike in Python, `true` is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _expected(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Each accepted value by its text. `ideal` is JSON text, a list of those, or the value."""
    ideal = fields.get("ideal")
    is_value = isinstance(ideal, dict | bool) or (
        isinstance(ideal, list) and not all(isinstance(item, str) for item in ideal)
    )
    try:
        return {
            text: strict_json(text)
            for text in ([json.dumps(ideal)] if is_value else ideals(fields))
        }
    except (*NOT_JSON, TypeError) as error:
        raise user_error(
            f"`ideal` is not JSON: {error}", 'write JSON text, as in {"a": 1}'
        ) from None


class JsonMatch(Rule):
    def prepare(self, sample: Sample) -> Sample:
        _expected(sample.fields)
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        expected = _expected(sample.fields)
        try:
            given = strict_json(answer(sample))
            return matched([text for text, value in expected.items() if _same(value, given)])
        except NOT_JSON as error:
            return matched([], problem=str(error))


class JsonFields(Rule):
    """The share of the ideal's fields that match. Of several ideals, the closest counts."""

    def prepare(self, sample: Sample) -> Sample:
        if not all(isinstance(each, dict) and each for each in _expected(sample.fields).values()):
            raise user_error("`ideal` has no fields", 'with `per_field`, write it as {"a": 1}')
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        try:
            given = strict_json(answer(sample))
        except NOT_JSON:
            given = None
        fields = given if isinstance(given, dict) else {}
        candidates = (
            {key: float(key in fields and _same(value, fields[key])) for key, value in each.items()}
            for each in _expected(sample.fields).values()
        )
        scores = max(candidates, key=lambda each: fmean(each.values()))
        wrong = [key for key, score in scores.items() if not score]
        reason = f"wrong or missing: {', '.join(wrong)}" if wrong else ""
        if not isinstance(given, dict):
            reason = "the answer is no JSON object"
        return scored(fmean(scores.values()), reason, scores)


class JsonValid(Rule):
    reads = frozenset[str]()

    def __init__(self, spec: JsonValidSpec) -> None:
        self._schema = spec.json_schema

    def prepare(self, sample: Sample) -> Sample:
        return sample

    @cached_property
    def _validator(self) -> Any:
        from jsonschema.validators import validator_for
        from referencing import Registry

        # The default registry would fetch a `$ref` from the network.
        return validator_for(self._schema)(self._schema, registry=Registry())

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        try:
            given = strict_json(answer(sample))
            if self._schema and (miss := next(self._validator.iter_errors(given), None)):
                return passed(False, problem=f"{miss.json_path}: {miss.message}")
        except (*NOT_JSON, OverflowError) as error:
            return passed(False, problem=str(error))
        return passed(True)
