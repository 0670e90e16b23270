"""The keys that every grader takes, and the kinds of value that several graders share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from harness.specs.base import Spec


def _listed(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item).lower() if isinstance(item, bool) else item for item in items]


def _compiles(pattern: str) -> str:
    # In JSON and in YAML's double quotes, \b is a backspace, though a word's edge is meant.
    pattern = pattern.replace("\b", r"\b")
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _is_expression(source: str) -> str:
    from harness.specs.expression import compile_expression

    compile_expression(source)
    return source


def _as_source(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Text = Annotated[str, Field(min_length=1)]
Pattern = Annotated[Text, AfterValidator(_compiles)]
ExpressionSource = Annotated[Text, BeforeValidator(_as_source), AfterValidator(_is_expression)]
ONE_OR_MORE = BeforeValidator(_listed, json_schema_input_type=Any)
"""Lets a single value stand for a list of one."""


class GraderKeys(Spec):
    name: Text | None = None
    """Reports a check across samples, as a part of the grader `checks`."""
    when: ExpressionSource | None = None
    """An expression. Where it is false, the grade is skipped."""
    pass_threshold: float | None = None
    """The score, on the grader's own scale, that is just good enough to pass."""
    higher_is_better: bool | None = None
    """False for a score that counts something unwanted, such as refusals."""
