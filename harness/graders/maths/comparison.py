"""Compares two tidy answers shape by shape, down to single values."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from harness.graders.maths.finding import DIFFERENT, SAME, Finding, Unsure, likely, unsure
from harness.graders.maths.notation import VARIABLE, split, squeezed
from harness.graders.maths.quantities import compare_numbers, decimals, number, quantity
from harness.graders.maths.shapes import WORDS, Bracketed, as_interval, group_of, name_and_value

Algebra = Callable[[str, str, int], Finding]
"""Compares a gold expression with an answer's, at a number of decimal places."""
_OPTION = re.compile(r"\(?[A-E]\) (?=[\d\\$-])")
_DECIMAL_COMMA = re.compile(r"(?<=\d)(?:,|\{,\})(?=\d)")


@dataclass(frozen=True)
class AnswerComparison:
    places: int
    algebra: Algebra

    def compare(self, gold: str, answer: str) -> Finding:
        if squeezed(gold) == squeezed(answer):
            return SAME
        with_point = number(_DECIMAL_COMMA.sub(".", answer))
        if with_point is not None and with_point == number(gold) and with_point != number(answer):
            return likely("the comma may be a decimal point")
        if (option := _OPTION.match(answer)) and self.compare(gold, answer[option.end() :]) == SAME:
            return likely("the value follows an option's letter")
        try:
            return self._named(as_interval(gold), as_interval(answer))
        except Unsure as doubt:
            return unsure(str(doubt))

    def _named(self, gold: str, answer: str) -> Finding:
        (gold_name, gold_value) = name_and_value(gold)
        (name, value) = name_and_value(answer)
        if gold_name and name and gold_name != name:
            return self.algebra(gold, answer, self.places)
        golds, answers = group_of(gold_value), group_of(value)
        if golds or answers:
            return self._groups(gold_value, golds, value, answers)
        if len(split(gold_value, "=")) > 1 or len(split(value, "=")) > 1:
            return self.algebra(gold, answer, self.places)
        return self._quantities(gold_value, value)

    def _groups(
        self, gold: str, one: Bracketed | None, answer: str, other: Bracketed | None
    ) -> Finding:
        if "\\setminus" in gold + answer:
            return self.algebra(gold, answer, self.places)
        one = one or Bracketed("set", [gold])
        other = other or Bracketed("set", [answer])
        kinds = {one.kind, other.kind}
        if any(map(_has_words, one.items + other.items)):
            # Names are often ranked, and words beside a value may be a remark.
            in_order = len(kinds) == 1 and len(one.items) == len(other.items)
            if in_order and _every(map(self.compare, one.items, other.items)) == SAME:
                return SAME
            return unsure("a list of words is not the gold's, in the gold's order")
        if len(kinds) > 1:
            alike = kinds <= {"()", "[]", "(]", "[)", "union"} or len(one.items) != len(other.items)
            return DIFFERENT if alike else unsure("the answers have different shapes")
        if len(one.items) != len(other.items):
            restated = len(one.items) == 1 and " or " in answer  # As in `3/4 or 0.75`.
            each = (self.compare(gold, item) for item in other.items)
            return _every(each) if restated else DIFFERENT
        if kinds.isdisjoint({"set", "union"}):
            return _every(map(self.compare, one.items, other.items))
        names = [[name_and_value(item)[0] for item in group.items] for group in (one, other)]
        named = [order for order in names if len(set(order)) > 1]
        if named and set(names[0]) != set(names[1]) and not all("" in order for order in names):
            # Unnamed values are taken to follow the alphabetical order of their names.
            in_order = _every(map(self.compare, one.items, other.items)) == SAME
            if in_order and named == [sorted(named[0])]:
                return SAME
            return unsure("only one side says which value is which")
        return _every(self._pair_off(one.items, list(other.items)))

    def _pair_off(self, golds: list[str], left: list[str]) -> Iterable[Finding]:
        for gold in golds:
            miss = DIFFERENT
            for answer in left:
                nested_alike = gold.startswith(r"\{") == answer.startswith(r"\{")
                finding = self.compare(gold, answer) if nested_alike else DIFFERENT
                if finding == SAME:
                    left.remove(answer)
                    break
                miss = miss if finding == DIFFERENT else finding
            else:
                yield miss

    def _quantities(self, gold_text: str, answer_text: str) -> Finding:
        words = [found[1] for text in (gold_text, answer_text) if (found := WORDS.fullmatch(text))]
        if len(words) == 2 and (words[0] == words[1] or _same_words(*words)):
            return SAME
        if any(len(word) > 2 for word in words) or (len(words) == 2 and len(words[0]) > 1):
            return unsure("words cannot be compared as mathematics")
        gold, answer = quantity(gold_text), quantity(answer_text)
        units = {gold.unit, answer.unit} - {""}
        if gold.unit != answer.unit and VARIABLE.search(f"{gold.value} {answer.value}"):
            with suppress(Unsure):  # What looks like a unit may be a variable: `2 m` and `m + m`.
                if self.algebra(gold_text, answer_text, self.places) == SAME:
                    return SAME
        if len(units) > 1:
            return unsure(f"the units differ: {gold.unit!r} and {answer.unit!r}")
        scales = [Fraction(gold.scale), Fraction(answer.scale)]
        gold_is_percent, answer_is_percent = gold.unit.startswith("%"), answer.unit.startswith("%")
        if gold_is_percent != answer_is_percent:
            scales[0 if gold_is_percent else 1] /= 100
        scaled = self._values(gold.value, answer.value, *scales)
        if scaled == DIFFERENT and units == {"°"} and "\\pi" in gold.value + answer.value:
            return unsure("degrees against radians")
        vague = gold.unit != answer.unit and (gold.may_be_variable or answer.may_be_variable)
        if scaled == SAME and vague:
            return likely("a letter may be a unit or a variable")
        if scaled == SAME or scales[0] == scales[1]:
            return scaled
        if self._values(gold.value, answer.value) != SAME:
            return scaled
        if gold.scale != answer.scale:
            return unsure("a scale word is on one side only")
        # A bare 25 can stand for 25%, but a bare 0.25 reads as a share: 25%, not 0.25%.
        if not -1 <= (number(gold.value) or 0) <= 1:
            return SAME
        return unsure("a percent sign is missing") if gold_is_percent else DIFFERENT

    def _values(self, gold: str, answer: str, *scales: Fraction) -> Finding:
        by_gold, by_answer = scales or (Fraction(1), Fraction(1))
        # `float_round` counts places of the gold as written, so only the answer is scaled.
        factor = by_answer / by_gold
        one, other = number(gold), number(answer)
        if one is not None and other is not None:
            written = min(filter(None, map(decimals, (gold, answer))), default=0)
            return compare_numbers(one, other * factor, self.places, written)
        if factor != 1:
            answer = rf"\frac{{{factor.numerator}}}{{{factor.denominator}}} \cdot ({answer})"
        same = squeezed(gold) == squeezed(answer)
        return SAME if same else self.algebra(gold, answer, self.places)


def _every(findings: Iterable[Finding]) -> Finding:
    worst = SAME
    for finding in findings:
        if finding == DIFFERENT:
            return finding
        worst = max(worst, finding)  # "unsure" sorts after a guess, and a guess after SAME.
    return worst


def _has_words(item: str) -> bool:
    return bool(re.search(r"^[A-Z]$|(?<![\\\w])[^\W\d_]{3}", item))


def _same_words(one: str, other: str) -> bool:
    """The case of a single letter may matter: `R` and `r` are two radii."""
    return len(one) > 1 and one.casefold().split() == other.casefold().split()
