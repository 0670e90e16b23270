"""Graders that look for an ideal in the answer's text, without splitting words or numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from string import punctuation
from typing import Any

from harness.core.records import Grade, Sample
from harness.datasets.values import cell_text
from harness.graders.grader import Ask
from harness.graders.rule import Rule, ideals, passed
from harness.specs.matchers import ExactSpec, IncludesSpec, MatchSpec, RegexSpec

# Digits and Latin, Greek and Cyrillic letters. Other scripts join words with no blank between.
_WORD = "0-9A-Za-zÀ-ÖØ-öø-ɏΆΈ-ԯ"
_MINUS = rf"(?<![{_WORD})\]-])[-−]"
_POINT = r"(?<![A-Za-z.])\."
_THOUSANDS = r"(?<=\d),(?=\d{3}(?!\d))"

_IN_WORD = re.compile(rf"(?<=[{_WORD}])[{_WORD}]")
_IN_NUMBER = re.compile(rf"(?<={_MINUS}|{_POINT}|{_THOUSANDS})\d")
_ENDS_IN_DECIMALS = re.compile(r"\.\d+\Z")
_NUMBER_GOES_ON = re.compile(rf"(?<=\d)(?:\d|\.0*[1-9]|{_THOUSANDS})")
_WORD_GOES_ON = re.compile(rf"(?<=[{_WORD}])[{_WORD}]|(?<=n)['’]t\b")
_YES_OR_NO = re.compile(rf"(?:yes|no)(?![{_WORD}])", re.IGNORECASE)
_NEGATIONS = frozenset({"no", "not", "non", "never", "cannot"})
_CONTRACTED_NOT = re.compile(r"n['’]t\b")
_PUNCTUATION = re.compile(rf"(?!{_MINUS}\.?\d|{_POINT}\d)[{re.escape(punctuation)}]")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def answer(sample: Sample) -> str:
    text: str = sample.fields["completion"]
    return text


def _starts(part: str, text: str) -> Iterator[int]:
    """Where `part` occurs without splitting a word or a number."""
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        if not (_IN_WORD.match(text, at) or _IN_NUMBER.match(text, at)) and _ends(part, text, at):
            yield at


def _ends(part: str, text: str, at: int) -> bool:
    """Decimals may go on, and `Y` and `N` stand for yes and no."""
    end = at + len(part)
    if _ENDS_IN_DECIMALS.search(part) or (len(part) == 1 and _YES_OR_NO.match(text, at)):
        return True
    return not (_WORD_GOES_ON.match(text, end) or _NUMBER_GOES_ON.match(text, end))


def _occurs(part: str, text: str) -> bool:
    if not part.strip():
        return not text.strip()
    return next(_starts(part, text), None) is not None


def _begins(part: str, text: str) -> bool:
    part, text = part.lstrip(), text.lstrip()
    if not part:
        return not text
    return text.startswith(part) and next(_starts(part, text), None) == 0


def _in_full(found: list[str], sample: Sample) -> list[str]:
    """The number 2.50 reaches us as 2.5, so a number's decimals may go on only with zeros."""
    if type(given := sample.fields["ideal"]) is str:
        return found
    listed = given if isinstance(given, list) else [given]
    numbers = [cell_text(n) for n in listed if isinstance(n, float) and not n.is_integer()]
    return [
        ideal
        for ideal in found
        if ideal not in numbers or re.search(rf"{re.escape(ideal)}0*+(?!\d)", answer(sample))
    ]


def matched(found: list[str], **details: Any) -> Grade:
    return passed(bool(found), matched=found, **details)


class Exact(Rule):
    def __init__(self, spec: ExactSpec) -> None:
        self._fold = str.casefold if spec.ignore_case else str
        self.minds_case = not spec.ignore_case

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        text = self._fold(answer(sample).strip())
        return matched([i for i in ideals(sample.fields) if self._fold(i.strip()) == text])


class Match(Rule):
    minds_case = True

    def __init__(self, spec: MatchSpec) -> None:
        self._spec = spec

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        accepted = ideals(sample.fields)
        text = answer(sample)
        if self._spec.accept == "first_or_capitalized":
            accepted = [accepted[0], accepted[0].capitalize()]
        return matched(_in_full([ideal for ideal in accepted if _begins(ideal, text)], sample))


class Includes(Rule):
    def __init__(self, spec: IncludesSpec) -> None:
        self._fold = str.lower if spec.ignore_case else str
        self.minds_case = not spec.ignore_case

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        text = self._fold(answer(sample))
        found = [ideal for ideal in ideals(sample.fields) if _occurs(self._fold(ideal), text)]
        return matched(_in_full(found, sample))


class FuzzyMatch(Rule):
    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        text = answer(sample).lower()
        results = {ideal: _fuzzy(ideal.lower(), text) for ideal in ideals(sample.fields)}
        found = [ideal for ideal, (close, _) in results.items() if close]
        return matched(_in_full(found, sample), f1_score=max(f1 for _, f1 in results.values()))


def _bare(text: str, gap: str = "") -> str:
    return " ".join(_ARTICLES.sub(" ", _PUNCTUATION.sub(gap, text)).split())


def _fuzzy(ideal: str, text: str) -> tuple[bool, float]:
    """Whether either text holds the other, and the F1 of their words."""
    wanted, given = _bare(ideal), _bare(text)
    if not wanted:
        return _whole_words(ideal, text)
    close = given == wanted or (
        _stands_for(given, wanted) and (_has_negation(text) or not _has_negation(ideal))
    )
    if wanted in given and not close:
        # Without its colon, "answer:paris" would hide the ideal inside a longer word.
        part, words = _spaced(ideal), _spaced(text)
        denied = [_is_denied(words, at) for at in _starts(part, words)]
        close = not all(denied) if denied else _occurs(wanted, given)
    return close, _f1(wanted.split(), given.split())


def _spaced(text: str) -> str:
    return _bare(_CONTRACTED_NOT.sub(" not", re.sub(_THOUSANDS, "", text)), " ")


def _has_negation(text: str) -> bool:
    return not _NEGATIONS.isdisjoint(_spaced(text).split())


def _is_denied(words: str, at: int) -> bool:
    """Whether a negation comes just before this place. "No, Paris" denies nothing."""
    return not (_NEGATIONS - {"no"}).isdisjoint(words[max(at - 12, 0) : at].split()[-1:])


def _stands_for(part: str, ideal: str) -> bool:
    """Whether it is enough of the ideal: a third, the end of a name, or its opening yes or no."""
    words = ideal.split()
    enough = 3 * len(part) >= len(ideal) or (len(words) <= 3 and ideal.endswith(part))
    opens = part == words[0] and part in ("yes", "no")
    return opens or (bool(part) and enough and _occurs(part, ideal))


def _whole_words(ideal: str, text: str) -> tuple[bool, float]:
    """For an ideal that is all articles and punctuation, such as `A` or `:)`."""
    if _PUNCTUATION.sub("", ideal).strip():
        ideal, text = _PUNCTUATION.sub("", ideal), _PUNCTUATION.sub("", text)
    wanted, given = ideal.split(), text.split()
    return f" {' '.join(wanted)} " in f" {' '.join(given)} ", _f1(wanted, given)


def _f1(wanted: list[str], given: list[str]) -> float:
    shared = (Counter(wanted) & Counter(given)).total()
    return 2 * shared / (len(wanted) + len(given)) if shared else 0.0


class Regex(Rule):
    def __init__(self, spec: RegexSpec) -> None:
        self._pattern = re.compile(spec.pattern)
        self.minds_case = self._pattern.groups > 0

    def prepare(self, sample: Sample) -> Sample:
        return super().prepare(sample) if self._pattern.groups else sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        found = list(self._pattern.finditer(answer(sample)))
        if not (found and self._pattern.groups):
            return passed(bool(found))
        captured = next((group for group in found[-1].groups() if group is not None), "").strip()
        return matched([i for i in ideals(sample.fields) if i.strip() == captured], read=captured)
