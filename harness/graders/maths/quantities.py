"""Plain numbers and their units, compared exactly and without SymPy."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from harness.graders.maths.finding import DIFFERENT, SAME, Finding, Unsure, likely, unsure

_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "dozen": 12}
_SCALES |= {"trillion": 10**12, "万": 10**4, "亿": 10**8}
_SPELLINGS = (
    "% percent pct|° degree deg|$ dollar usd|€ euro eur|£ gbp|¥ yuan 元|cent|rad radian|unit|"
    "mm millimeter millimetre|cm centimeter centimetre|m meter metre|km kilometer kilometre|"
    "in inch inche|ft foot feet|yd yard|mi mile|mg milligram|g gram|kg kilogram|lb pound|oz ounce|"
    "ml milliliter millilitre|l liter litre|gal gallon|ms millisecond|s sec second|min minute|"
    "h hr hour|day|week|month|year|mph|kph|am a.m|pm p.m|square sq|cubic cu"
)
_UNITS = {word: names.split()[0] for names in _SPELLINGS.split("|") for word in names.split()}

ALTERS = re.compile(
    r"\b(?:not?|is|never|or|and|but|if|unless|than|least|most|plus|minus|negative|"
    r"below|above|over|under|times (?=\S)|twice|half|halves|double|squared|cubed|factorial|power|"
    r"root|divided|mod|modulo|base|binary|octal|hex\w*|maybe|perhaps|probably|wrong|incorrect|"
    r"zero|third|quarter|(?:four|fif|six|seven|eigh|"
    r"nin|ten|eleven|twelf|\w+teen|\w+tie)th|(?:hundred|thousand|\w+illion)(?:th)?|dozen|lakh|"
    r"crore|grand|repeating|recurring|bce?|mille|(?-i:k(?!\\))|bn|mn|mil)s?\b|n't|[或不万亿千百倍半]",
    re.IGNORECASE,
)
"""Words beside a number that change its value or take it back."""

_WORD = r"(?:[^\W\d_]|[%°$€£¥])(?:[^\W\d_]|[.'’-](?=[^\W\d_])|(?<=\ws)['’](?![^\W\d_]))*"
_UNIT_PART = re.compile(rf"[kM]?\\Omega|(?:\\mu ?)?{_WORD}|\^(?:\d|\{{-\d\}})|/")
_TAIL = re.compile(
    rf"(?:(?<=[\d}})!])|(?<=\\pi))([ ~]?)(?![\^]|/.?.?$)((?:{_UNIT_PART.pattern})"
    rf"(?:(?: ?\\cdot)?[ ~]*(?:{_UNIT_PART.pattern}))*+)$"
)
_PLURAL_OR_SYMBOL = re.compile(r"\w{3,}s|[^\Waeiouy]{2,3}|\w?[A-Z]\w?")
_CURRENCY = re.compile(r"(-?) ?([$€£¥]) ?(.+)")
_TERMS = re.compile(r".[-+]|\\(?:sin|cos|tan|cot|sec|csc)")
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+"
_DECIMAL = rf"(?:{_GROUPED}|\d+)(?:\.\d*)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<decimal>{_DECIMAL})"
    r"(?:(?:[eE]| ?(?:\\times|\\cdot|\*) ?10\^)(?:\{(?=.*\}))?(?P<power>[-+]?\d{1,3})\}?"
    r"|(?<=[.\d])\\overline\{(?P<period>\d+)\})?"
    rf"|(?:(?P<whole>\d+)(?: |(?=\\)))?(?:\\frac\{{(?P<top>-?\d+)\}}\{{(?P<bottom>\d+)\}}"
    r"|(?P<over>\d+) ?/ ?(?P<under>\d+)))",
    re.ASCII,
)


class Quantity(NamedTuple):
    value: str
    unit: str = ""
    scale: int = 1
    may_be_variable: bool = False
    """The unit is bare letters, as in `2 m` and `2GB`."""


def quantity(text: str) -> Quantity:
    """Parts a tidy answer from the currency before it and the words after it."""
    currency = ""
    gap = ""
    words = list[str]()
    if money := _CURRENCY.fullmatch(text):
        text = money[1] + money[3]
        currency = money[2]
    tail = _TAIL.search(text)
    if tail and _is_unit(tail[1], parts := _UNIT_PART.findall(tail[2].replace(r"\cdot", ""))):
        text = text[: tail.start()]
        gap = tail[1]
        words = parts
    scale = 1
    while words and words[0].lower() in _SCALES:
        scale *= _SCALES[words.pop(0).lower()]
    if altering := ALTERS.search(" ".join(words)):
        raise Unsure(f"the value is qualified by {altering[0].strip()!r}")
    unit = currency or " ".join(dict.fromkeys(map(_unit_name, words)))
    unit = re.sub(r"square (\w+)", r"\1 ^2", re.sub(r"cubic (\w+)", r"\1 ^3", unit))
    if (scale > 1 or unit in ("%", "°")) and number(text) is None and _TERMS.search(text):
        raise Unsure("a sign or word may belong to the last term alone")
    letters = "".join(words)
    vague = len(letters) == 1 or (not gap and not _known(letters))
    bare = gap != "~" and letters.isascii() and letters.isalpha()
    return Quantity(text.strip(), unit, scale, bare and vague)


def unit_after(value: str, rest: str) -> tuple[str, str]:
    """Parts the unit of a value from the rest of its sentence."""
    counted = number(value.lstrip("$")) is not None and not ALTERS.match(rest.lstrip())
    end, any_word = 0, False
    while part := _UNIT_PART.match(rest, end + rest.startswith(" ", end)):
        word = _unit_name(part[0])
        named = counted and not end and _PLURAL_OR_SYMBOL.fullmatch(part[0])
        measures = _known(word) or word[0] == "^" or (end and word == "/")
        if rest.startswith("in ", part.start()) or not (any_word or named or measures):
            break
        end = part.end()
        any_word = word == "/"
    return rest[:end], rest[end:]


def _is_unit(gap: str, words: list[str]) -> bool:
    """What follows a value is its unit, but for the variables of `2m`, `2 x` and `2ab`."""
    first = words[0]
    if len(first) == 1 and first.isascii() and first.isalpha():
        return gap == "~" or (gap == " " and (first.isupper() or _known(first)))
    return not re.fullmatch("[α-ω]|[a-c]+|[x-z]+", first)


def _known(word: str) -> bool:
    return _unit_name(word) in _UNITS or word.lower() in _SCALES


def _unit_name(word: str) -> str:
    """The case of an unlisted symbol matters: `mW` is not `MW`."""
    lower = word.lower()
    singular = lower.removesuffix("s")
    listed = _UNITS.get(lower) or _UNITS.get(singular)
    return "/" if lower == "per" else listed or (singular if len(word) > 3 else word)


@lru_cache(1024)
def number(text: str) -> Fraction | None:
    """The exact value of a decimal, a fraction or a mixed number."""
    if not (parts := _NUMBER.fullmatch(text)):
        return None
    if decimal := parts["decimal"]:
        value = Fraction(decimal.replace(",", "")) * Fraction(10) ** int(parts["power"] or 0)
        if period := parts["period"]:
            if "." not in decimal:
                return None
            value += Fraction(int(period), (10 ** len(period) - 1) * 10 ** decimals(decimal))
    else:
        top, bottom = int(parts["top"] or parts["over"]), int(parts["bottom"] or parts["under"])
        if not bottom or (parts["whole"] and not 0 < top < bottom):
            return None
        value = int(parts["whole"] or 0) + Fraction(top, bottom)
    return -value if parts["sign"] == "-" else value


def decimals(text: str) -> int:
    """The places to which a decimal is written, or 0 for any other text."""
    written = re.fullmatch(r"-?[\d,]*\.(\d+)", text)
    return len(written[1]) if written else 0


def compare_numbers(gold: Fraction, answer: Fraction, places: int, written: int = 0) -> Finding:
    """`written` is the number of places to which one of the two may have been rounded."""
    if gold == answer:
        return SAME
    if places:
        half_up = _half_up(gold, places) == _half_up(answer, places)
        if half_up != (round(gold, places) == round(answer, places)):
            return unsure("it depends on how a half is rounded")
        return SAME if half_up else DIFFERENT
    if written and abs(gold - answer) < min(Fraction(1, 10**written), abs(gold) / 50):
        reason = "one may be a rounding of the other"
        return likely(reason) if written >= 6 else unsure(reason)
    return DIFFERENT


def _half_up(value: Fraction, places: int) -> int:
    size = math.floor(abs(value) * Fraction(10) ** places + Fraction(1, 2))
    return -size if value < 0 else size
