"""Reads the choice that a judge's reply states, or abstains."""

import re
from collections.abc import Sequence
from typing import get_args

from harness.core.reasoning import after_reasoning
from harness.errors import nearest, user_error
from harness.graders.verdicts.grammar import Grammar, grammar_for, plain
from harness.graders.verdicts.rules import UNREAD, Reading, Verdict
from harness.specs.judge import INVALID, MAX_CHOICES, EvalType, MatchFn

_EDGE = 150
_FIRST_TO_LAST_WORD = re.compile(r"[^\W_](?:.*[^\W_])?")


def read_verdict(
    reply: str, choices: tuple[str, ...], eval_type: EvalType, match_fn: MatchFn | None = None
) -> Verdict:
    """Takes a reply whose reasoning block has been set apart."""
    grammar = grammar_for(choices)
    from_end = eval_type.startswith("cot_")
    if match_fn:
        found = _by_match_fn(plain(reply), grammar, from_end, match_fn)
    else:
        found = _as_asked(reply, grammar, from_end) or _by_rules(reply, grammar, from_end)
    return UNREAD if found.choice == INVALID and found.rating is None else found


def parse_choice(
    text: str,
    choices: str | Sequence[str],
    eval_type: EvalType = "cot_classify",
    match_fn: MatchFn | None = None,
) -> str:
    """The choice that a judge's reply states, or `__invalid__`. "ABC" is three choices."""
    _check("eval_type", eval_type, get_args(EvalType))
    if match_fn is not None:
        _check("match_fn", match_fn, get_args(MatchFn))
    if not isinstance(text, str):
        raise user_error(f"the reply is {type(text).__name__}, not text", "pass the judge's reply")
    if len(choices) > MAX_CHOICES:
        raise user_error(f"there are over {MAX_CHOICES:,} choices", "offer fewer")
    if not choices or not all(isinstance(c, str) and plain(c).strip() for c in choices):
        raise user_error(f"the choices {choices!r} are not all text", 'write "ABC" or ["1", "2"]')
    return read_verdict(after_reasoning(text), tuple(choices), eval_type, match_fn).choice


def _check(name: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        fix = nearest(str(value), known, f"use one of {', '.join(known)}")
        raise user_error(f"no {name} is named {value!r}", fix)


def _as_asked(text: str, grammar: Grammar, from_end: bool) -> Verdict | None:
    """The usual reply, whose outermost line is the bare choice, needs no pattern."""
    edge = text[-_EDGE:] if from_end else text[:_EDGE]
    lines = edge.rstrip().split("\n")[::-1] if from_end else edge.lstrip().split("\n")
    if len(lines) == 1 and len(edge) < len(text):
        return None
    written, beside = lines[0].strip(), "".join(lines[1:2]).strip()
    if written not in grammar.exact or (beside != written and beside in grammar.exact):
        return None
    offset = text.rfind(written) if from_end else text.find(written)
    return Verdict(offset, grammar.exact[written], declared=True)


def _by_rules(text: str, grammar: Grammar, from_end: bool) -> Verdict:
    """A label in the last paragraph spares reading the rest, unless that could hold a rival."""
    start = text.rstrip().rfind("\n\n") + 1
    paragraph = plain(text[start:])
    if from_end and start and paragraph[1:2] not in ">`" and grammar.labelled.search(paragraph):
        found = Reading(paragraph, grammar, from_end).verdict()
        earlier = text[:start].lower()
        if found.declared and found.label not in earlier and "[[" not in earlier:
            return found._replace(offset=start + found.offset)
    return Reading(plain(text), grammar, from_end).verdict()


def _by_match_fn(text: str, grammar: Grammar, from_end: bool, match_fn: MatchFn) -> Verdict:
    lines = list(re.finditer(r".+", text))
    in_order = reversed(lines) if from_end else lines
    for line in in_order:
        if hits := _hits(line[0], grammar, match_fn):
            at = max(hits) if from_end else min(hits)
            if len(set(hits.values())) > 1:
                best = Reading(line[0], grammar, from_end).verdict()
                at = best.offset if best.choice != INVALID else -1
            return Verdict(line.start() + at, hits[at], declared=True) if at in hits else UNREAD
    return UNREAD


def _hits(line: str, grammar: Grammar, match_fn: MatchFn) -> dict[int, str]:
    """The whole-token choices of a line that stand where `match_fn` looks, by offset."""
    hits = {}
    worded = _FIRST_TO_LAST_WORD.search(line)
    start, end = worded.span() if worded else (len(line), 0)
    for token in grammar.token.finditer(line):
        written = token["choice"]
        first = token.start() <= start
        last = token.end() >= end
        placed = {"exact": first and last, "endswith": last, "starts_or_endswith": first or last}
        # In another case, a choice with words after it is just a word: "a fact", "no error".
        spelt = written in grammar.exact or last or line[token.end()] != " "
        choice, _ = grammar.meaning(written)
        if placed.get(match_fn, True) and spelt and choice != INVALID:
            hits[token.start("choice")] = choice
    return hits
