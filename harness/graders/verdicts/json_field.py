"""Reads a verdict from a named field of the JSON object in a judge's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness.graders.verdicts.grammar import Grammar, grammar_for
from harness.graders.verdicts.rules import UNREAD, Verdict
from harness.specs.judge import INVALID, is_boolean

_OBJECT_START = re.compile(r'\{\s*+"')
# A string, with its colon if it is a key, or a brace. A string left open runs to the end.
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*+:\s*+)?|[{}]', re.DOTALL)
# Models write LaTeX such as \( in a string, which JSON would refuse.
_BACKSLASH = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
# Pairs keep a repeated key, numbers stay text, and a string may hold a raw line break.
_DECODER = json.JSONDecoder(object_pairs_hook=list, parse_int=str, parse_float=str, strict=False)


def read_json_verdict(reply: str, field: str, choices: tuple[str, ...]) -> Verdict:
    """Text around the object, such as a code fence, is skipped. Values that differ are invalid."""
    grammar = grammar_for(choices)
    stated = {_meaning(value, grammar): at for value, at in _values(reply, field)}
    if len(stated) != 1 or (INVALID, None) in stated:
        return UNREAD
    (choice, rating), offset = stated.popitem()
    if reply[offset] == '"':
        offset += 1
    return Verdict(offset, choice, rating, declared=True)


def _values(reply: str, field: str) -> Iterator[tuple[Any, int]]:
    """The field's value, and its offset, in each outermost object."""
    start = 0
    while opening := _OBJECT_START.search(reply, start):
        depth = 0
        offsets = []
        for token in _TOKEN.finditer(reply, opening.start()):
            if token[0] == "{":
                depth += 1
            elif token[0] == "}":
                depth -= 1
            if depth == 0:
                break
            if depth == 1 and token[2]:
                offsets.append(token.end())
        start = token.end()
        source = reply[opening.start() : start]
        try:
            pairs = _DECODER.decode(_BACKSLASH.sub(lambda m: m[0] if m[1] else "\\\\", source))
        except (ValueError, RecursionError):
            if f'"{field}"' in source:  # A broken object may be the one that holds the verdict.
                yield None, -1
            continue
        yield from ((v, at) for (key, v), at in zip(pairs, offsets, strict=True) if key == field)


def _meaning(value: Any, grammar: Grammar) -> tuple[str, float | None]:
    if isinstance(value, bool):
        return grammar.meaning(json.dumps(value))
    if not isinstance(value, str) or is_boolean(grammar.exact):
        return INVALID, None
    return grammar.meaning(value if value in grammar.exact else value.strip().removesuffix(".0"))
