"""Pydantic's errors as problems, each with a line, a cause and a fix."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from harness.errors import HarnessError, Problem, nearest
from harness.registry.entries import Entry
from harness.specs.base import UnknownKey
from harness.specs.graders import SHORT_FORMS

KeyPath = tuple[str | int, ...]

REQUEST_FIELDS = ("temperature", "max_tokens", "top_p")
_KINDS = {
    "string_type": "text",
    "path_type": "a file's path",
    "tuple_type": "a list",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}


class NestedError(ValueError):
    """Carries the error of a spec that is named inside another, through pydantic."""

    def __init__(self, error: HarnessError) -> None:
        self.problems = error.problems


def explain(
    error: ValidationError, given: Any, entry: Entry | None, whole: str = "the entry"
) -> HarnessError:
    """`whole` is what the messages call all that was given."""
    by_path: dict[KeyPath, list[ErrorDetails]] = {}
    for detail in error.errors():
        by_path.setdefault(_follow(detail, given), []).append(detail)
    problems = []
    for path, details in by_path.items():
        # Where one branch of a union fits in part, the others' complaints are noise.
        deeper = any(other != path and other[: len(path)] == path for other in by_path)
        for problem in _problems(path, details, deeper, whole):
            if entry and not problem.file:
                line = max(entry.line_of(path), entry.line_of(("args", *path)))
                problem = replace(problem, file=str(entry.file), line=line)
            problems.append(problem)
    return HarnessError(*problems)


def _follow(detail: ErrorDetails, given: Any) -> KeyPath:
    """The user's own keys in an error's location."""
    path: list[str | int] = []
    for step in detail["loc"]:
        if isinstance(given, dict) and given.get("type") == step:
            continue
        is_key = isinstance(given, dict) and step in given
        is_index = isinstance(given, list | tuple) and isinstance(step, int)
        if is_key or is_index:
            path.append(step)
            given = given[step]
    if detail["type"] in ("missing", "extra_forbidden") and path[-1:] != [detail["loc"][-1]]:
        path.append(detail["loc"][-1])
    return tuple(path)


def _problems(
    path: KeyPath, details: list[ErrorDetails], deeper: bool, whole: str
) -> Iterator[Problem]:
    key = f"`{'.'.join(map(str, path))}`" if path else whole
    expected = []
    for detail in details:
        context = detail.get("ctx", {})
        match detail["type"]:
            case "value_error" if isinstance(context["error"], NestedError):
                yield from context["error"].problems
            case "value_error":
                cause, _, fix = str(context["error"]).partition("; ")
                yield Problem(f"{key}: {cause}", fix)
            case "too_short" if detail["input"] not in ([], (), {}):
                continue  # Its items were refused, each with an error of its own.
            case "too_short" | "string_too_short":
                yield Problem(f"{key} is empty", "give it a value, or remove it")
            case "missing":
                yield Problem(f"{key} is missing", "add it")
            case "extra_forbidden":
                yield Problem(f"unknown key {key}", _key_fix(str(path[-1]), detail["input"]))
            case "union_tag_not_found":
                yield Problem(f"{key} has no `type`", _type_fix(detail["input"]))
            case "union_tag_invalid":
                known = context["expected_tags"].replace("'", "")
                fix = nearest(context["tag"], known.split(", "), f"use one of {known}")
                yield Problem(f"{key}: unknown type {context['tag']!r}", fix)
            case kind:
                wanted = _KINDS.get(kind) or detail["msg"].removeprefix("Input should be ")
                expected.append(wanted.partition(", unable")[0])
    if expected and not deeper:
        found = f"{details[0]['input']!r:.60}"
        yield Problem(f"{key} cannot be {found}", f"give {' or '.join(dict.fromkeys(expected))}")


def _type_fix(given: object) -> str:
    keys = given if isinstance(given, dict) else ()
    close = (nearest(str(key), SHORT_FORMS) for key in keys)
    return next(filter(None, close), "write it as {type: judge, spec: NAME}, or {contains: TEXT}")


def _key_fix(key: str, refused: object) -> str:
    if key in REQUEST_FIELDS:
        return "remove it; request fields go under `params`"
    if not isinstance(refused, UnknownKey):
        return "remove it"
    return nearest(key, refused.known, f"remove it; the keys here are {', '.join(refused.known)}")
