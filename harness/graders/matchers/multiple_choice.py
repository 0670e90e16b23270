"""Lettered options: lays out the question, and reads the model's letter."""

import re
from collections.abc import Mapping
from random import Random
from string import ascii_uppercase
from typing import Any

from msgspec.structs import replace

from harness.core.messages import as_text
from harness.core.records import Grade, Sample
from harness.errors import nearest, user_error
from harness.graders.grader import Ask
from harness.graders.matchers.text import answer
from harness.graders.rule import Rule, passed
from harness.graders.verdicts.verdict import read_verdict
from harness.specs.matchers import MultipleChoiceSpec

_REASON_FIRST = 'Work the question out, then end with the line "Answer: X", where X is your letter.'
_LETTER_ONLY = "Reply with nothing but the letter of the right option."
_PLACES = ("index", "letter")  # Neither can be mistaken for the other.
_WAYS = {None: (*_PLACES, "text"), "index": _PLACES, "letter": ("letter",), "text": ("text",)}
_LETTERED = re.compile(r"\s*\(?([A-Za-z])[).:]\s*(\S.*)", re.DOTALL)
_FIRST_LETTER = re.compile(r"\s*([A-Z])(?![A-Za-z0-9])")
_NO_OPTION = re.compile(r"(?i)\banswer\W{0,4}(?:is\b|:)\W{0,8}(?:[a-z]\W{1,6})?none of\b")


class MultipleChoice(Rule):
    reads = frozenset({"question", "options", "answer"})

    def __init__(self, spec: MultipleChoiceSpec) -> None:
        self._spec = spec

    def prepare(self, sample: Sample) -> Sample:
        spec = self._spec
        options = _options(sample.fields)
        right = self._right_index(_field(sample.fields, "answer"), options)
        options = _unlettered(options)
        order = list(range(len(options)))
        if spec.seed is not None:
            Random(f"{spec.seed_prefix}{sample.row}:{spec.seed}".encode()).shuffle(order)
        lines = [spec.instructions, _REASON_FIRST if spec.reasoning else _LETTER_ONLY, ""]
        lines.append(as_text(_field(sample.fields, "question")))
        lines += [f"{ascii_uppercase[place]}) {options[i]}" for place, i in enumerate(order)]
        built = {"input": "\n".join(lines).lstrip(), "ideal": ascii_uppercase[order.index(right)]}
        return replace(sample, fields=sample.fields | built)

    def _right_index(self, right: object, options: list[Any]) -> int:
        names = {
            "index": [str(index) for index in range(len(options))],
            "letter": list(ascii_uppercase[: len(options)]),
            "text": [str(option).strip() for option in options],
        }
        only = self._spec.answer_as
        name = str(right).strip()
        if name not in names["text"]:
            name = name.removesuffix(".0")  # pandas writes an index so, once a column has a gap.
            names["text"] = [str(option).strip() for option in _unlettered(options)]
        if only is None and isinstance(right, int) and right not in options:
            only = "index"
        ways = _WAYS[only]
        found = {names[way].index(name) for way in ways if name in names[way]}
        if len(found) > 1:
            fix = "add `answer_as: index`, `letter` or `text` to the grader"
            raise user_error("`answer` is one option's text, and another's index or letter", fix)
        if not found:
            fix = f"give the right option's {' or '.join(ways)}; an index counts from 0"
            raise user_error(f"`answer` names none of the {len(options)} options", fix)
        return found.pop()

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        letter = self._stated(answer(sample), _options(sample.fields))
        return passed(letter == sample.fields["ideal"], letter=letter)

    def _stated(self, reply: str, options: list[Any]) -> str | None:
        letters = tuple(ascii_uppercase[: len(options)])
        if self._spec.reasoning:
            found = read_verdict(reply, letters, "cot_classify")
            letter = "" if _declines(reply[max(found.offset, 0) :], options) else found.choice
        else:
            first = _FIRST_LETTER.match(reply)
            letter = first[1] if first else ""
        return letter if letter in letters else None


def _declines(ending: str, options: list[Any]) -> bool:
    """Whether the reply goes on to answer "none of these", where that is not on offer."""
    is_offered = any("none of" in str(option).lower() for option in options)
    return not is_offered and bool(_NO_OPTION.search(ending))


def _field(fields: Mapping[str, Any], name: str) -> Any:
    if fields.get(name) is None:
        fix = f"add it, or name its column with `fields: {{{name}: COLUMN}}`"
        raise user_error(f"the sample has no `{name}`", nearest(name, fields.keys() - {name}, fix))
    return fields[name]


def _options(fields: Mapping[str, Any]) -> list[Any]:
    """The list under `options`, or a table's columns `A`, `B` and so on."""
    if "options" not in fields and "A" in fields:
        options = [fields.get(letter) for letter in ascii_uppercase]
        while options and options[-1] in (None, ""):
            options.pop()
    else:
        options = _field(fields, "options")
    if not isinstance(options, list) or not 2 <= len(options) <= 26 or None in options:
        fix = "give a list; in a table, use columns A, B, ... or end its header with `:json`"
        raise user_error("`options` is not a list of 2 to 26 options", fix)
    return options


def _unlettered(options: list[Any]) -> list[Any]:
    """The options without their letters, if they carry A, B, C and so on in order."""
    found = [_LETTERED.fullmatch(str(option)) for option in options]
    texts = [
        m[2]
        for letter, m in zip(ascii_uppercase, found, strict=False)
        if m and m[1].upper() == letter
    ]
    return texts if len(texts) == len(options) else options
