"""Reads the value that one sentence states, by its position among the words."""

import re
from typing import NamedTuple

from harness.graders.maths import wording
from harness.graders.maths.finding import Unsure, Withheld
from harness.graders.maths.notation import VARIABLE, plain, split, tidy
from harness.graders.maths.quantities import ALTERS, unit_after

VALUE = re.compile(r"\d|\\(?:pi|infty|frac|sqrt)")
_PROSE = re.compile(
    r"""(?<![\\\w{~^'’])(?<![+*/]\ )(?![a-zA-Z]{2,3}(?:\ [-+*/]\ |[+*/^_(]))
        [A-Za-z][^\W\d_]\w*(?:['’.-][^\W\d_]+)*(?:\ ?\^\d)?  # A word, but not `ab` in `ab + 1`.
      | [^\W\d_A-Za-zΑ-ω][^\W\d_]*                   # A word in another script.
      | (?:^|(?<=[^\W\d]\ |,\ ))[A-Za-z](?=\ [\w$]) | (?<=\ )a(?=\ [a-z]{3})  # A one-letter word.
      | (?<=\d)(?:\ (?=\()|-(?=[a-z]{3}))            # The break in `18 (9 * 2)` and `32-page`.
      | (?<!\ ):(?!\d) | (?<!\S)\|(?!\S) | " | [^\w -~°€£¥‰]  # Punctuation and emoji.
    """,
    re.VERBOSE,
)
# With each word masked as \0, and "and" and "or", which can join two values, as \1.
_STRETCH = re.compile(r"(?:[^\0\1\s,;:)\]#*>.]|\.\d)(?:[^\0]*[^\0\1\s,;:(?*#-])?")
_PART_BEFORE = re.compile(
    r"(?:(?:[\d}=]|\b[a-z]) ?[-+*/<>]|\^|\\(?:times|cdot|pm)|(?:[_^}]|frac|sqrt)\{)\Z"
)
_PART_AFTER = re.compile(
    r" ?(?:[+*/^=<>!] ?\S|- ?\w\w?\b|\\(?:times|cdot|pm\b|sqrt|frac|pi)"
    r"|(?:,|and|to|out of)? ?-?\d++(?!-[a-z]))"
)


class Statement(NamedTuple):
    lead: str
    value: str
    rest: str
    doubt: str = ""
    """Why the value is only a best guess at the answer. Empty for a firm reading."""

    @property
    def opens(self) -> bool:
        return not any(map(str.isalnum, self.lead))


def values_in(sentence: str) -> list[Statement]:
    """Each stretch of mathematics between the words, in tidy form."""
    sentence = tidy(sentence)
    found = []
    masked = _PROSE.sub(_masked, sentence)
    for run in _STRETCH.finditer(masked):
        unclosed = sum(map(run[0].count, "([{")) - sum(map(run[0].count, ")]}"))
        start, end = run.span()
        if unclosed > 0 and run[0][0] in "([{":
            start += 1
        if unclosed < 0 and run[0][-1] in ")]}":
            end -= 1
        left, equals, _ = sentence[start:end].rpartition("= ")
        if equals and not VARIABLE.search(left):
            start += len(left + equals)  # Of arithmetic, only the result counts.
        if VALUE.search(sentence, start, end):
            found.append(Statement(sentence[:start], sentence[start:end], sentence[end:]))
    return found


def _masked(word: re.Match[str]) -> str:
    mask = "\1" if word[0] in ("and", "or") else "\0"
    return mask * len(word[0])


def result_of(sentence: str) -> Statement | None:
    """The value that a sentence gives as its result: its only one, or the one that "is" names."""
    if not (found := values_in(sentence)):
        return None
    results = [one for one in found if one.lead.endswith("= ")]
    stated = results or [one for one in found if wording.COPULA.search(one.lead)]
    bold = [one.value for part in sentence.split("**")[1::2] for one in values_in(part)]

    def prominence(one: Statement) -> tuple[int, ...]:
        in_brackets = one.lead.count("(") > one.lead.count(")")
        governed = bool(wording.PREPOSITION.search(one.lead))
        aside = bool(wording.SIDE_CLAUSE.search(one.lead))
        place = not governed, not aside, len(one.lead)
        return one.value in bold, not in_brackets, one in stated, *place

    best = max(found, key=prominence)
    named = stated == [best] == found[-1:]
    if len({one.value for one in found}) > 1 and not named:
        return best._replace(doubt="the sentence holds several values")
    if len(items := split(best.value, ", ")) > 1 and not (named or best.opens):
        return best._replace(value=items[-1], doubt="a comma may part two clauses")
    qualified = wording.PREPOSITION.search(best.lead) or wording.NEGATION.search(sentence)
    if qualified and best not in stated:
        return best._replace(doubt="the sentence may not state its value as the answer")
    return best


def settled(statement: Statement, boxed: bool = False) -> Statement:
    """The statement with its unit joined to its value. Raises if its sentence takes it back."""
    lead, value, rest, doubt = statement
    lead = plain(lead[-300:])
    unit, rest = unit_after(value, rest)
    value += unit
    if rest.lstrip(" ,(").startswith("or ") and (others := values_in(rest)):
        if unit and unit_after(others[0].value, others[0].rest)[0] not in ("", unit):
            return Statement(lead, value, "", "the answer is given in two units")
        rest = ""
        value = f"{value} or {others[0].value}"
    if wording.HEDGES.search(f"{lead} {rest}") or wording.DENIES_PREVIOUS.search(rest):
        raise Withheld("the answer is hedged or denied")
    if wording.DENIES_NEXT.search(lead[-60:]) or (not boxed and wording.BOUNDS_NEXT.search(lead)):
        raise Withheld("the answer is denied, or is only a bound")
    if _PART_BEFORE.search(lead[-20:]) or _PART_AFTER.match(rest):
        doubt = "the value is only a part of an expression"
        if not boxed:
            raise Unsure(doubt)
    words = rest.split()
    altering = ALTERS.match(rest.lstrip())
    if altering and len(words) <= 3 and ALTERS.match(words[-1]):
        raise Unsure(f"the value is qualified by {rest.strip()!r}")
    if (altering and altering[0] not in ("and", "is")) or wording.CONTRAST.search(rest):
        doubt = "the words after the value may change it"
    return Statement(lead, value, rest, doubt)
