"""Which of a reply's statements is its verdict. docs/reference/verdicts.md explains."""

import re
from bisect import bisect
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from harness.graders.verdicts.grammar import Grammar, cues
from harness.specs.judge import INVALID

_CONTEXT = 200
_OF_TASK = ("", "answer:", "result:")
_SENTENCE_END = re.compile(r"[.!?][ *\"]|\n")
_CLAUSE_END = re.compile(r"[,;:–—]| - |\b(?:so|and|but|therefore|thus|hence)\b", re.IGNORECASE)


class Verdict(NamedTuple):
    offset: int
    """Where the choice starts in the reply."""
    choice: str
    rating: float | None = None
    """A number that lies between two choices, so that `choice` is INVALID."""
    declared: bool = False
    """The reply states it outright. Otherwise it is only the best reading."""
    label: str = ""


UNREAD = Verdict(-1, INVALID)


class Reading:
    """One reply, as `plain` text, read from its end or from its top."""

    def __init__(self, text: str, grammar: Grammar, from_end: bool) -> None:
        self.text = text.rstrip()
        self.grammar = grammar
        self.from_end = from_end
        self._last_line = self.text.rfind("\n") + 1

    def verdict(self) -> Verdict:
        """The best reading. It is `declared` if it is a declaration that nothing puts in doubt."""
        declared = self._declarations()
        if not declared:
            stated = self._sentences() or self._mentions() or [UNREAD]
            return self._revised(stated[-1]) if self._prevails(stated) else UNREAD
        if not self.from_end:
            return declared[0]._replace(declared=len({each.choice for each in declared}) == 1)
        last = declared[-1]
        in_doubt = (
            # One label with several values, as when each criterion has its own "Score:".
            not self._prevails([other for other in declared if other.label == last.label])
            # A bare number or a "Result:", with more below it, may belong to the task.
            or (self.grammar.numbers and last.label in _OF_TASK and last.offset < self._last_line)
            or self._is_disputed(last)
        )
        return self._revised(last) if in_doubt else last._replace(declared=True)

    def _declarations(self) -> list[Verdict]:
        """Each choice that stands alone on a line, under a verdict's label or in its brackets."""
        labelled = filter(self._is_own, self.grammar.labelled.finditer(self.text))
        found = [*self._alone(), *map(self._statement, labelled)]
        if any(statement.label == "[[" for statement in found):
            # Beside a bracketed verdict, "Answer:" is the judge's own answer to the task.
            found = [statement for statement in found if "answer" not in statement.label]
        if not (self.from_end):
            found += self._opening(len(self.text) - len(self.text.lstrip()))
        return sorted(found, key=lambda statement: statement.offset)

    def _alone(self) -> list[Verdict]:
        """Different choices on adjacent lines, or as headings, are the menu and not a pick."""
        lines = [m for m in self.grammar.alone.finditer(self.text) if not self._is_quoted(m)]
        menu = {
            line
            for a, b in pairwise(lines)
            if a["choice"].lower() != b["choice"].lower()
            if a.end() + 1 == b.start() or (a[0].startswith("#") and b[0].startswith("#"))
            for line in (a, b)
        }
        return self._on_offer([line for line in lines if line not in menu])

    def _sentences(self, start: int = 0) -> list[Verdict]:
        """The sentences that name the judge's pick. What is outranks what would be."""
        patterns = (self.grammar.said, self.grammar.preferred)
        matches = [m for pattern in patterns for m in pattern.finditer(self.text, start)]
        said = self._on_offer(sorted(filter(self._is_asserted, matches), key=re.Match.end))
        return [sentence for sentence in said if "would be" not in sentence.label] or said

    def _mentions(self) -> list[Verdict]:
        """A choice that opens or closes the last line, or the only one that the reply cites."""
        start = self._last_line
        found = self._closing(start) or self._opening(start) or self._cited(start)
        if not found and len(self._line_openers) == 1:
            found = self._opening(self._line_openers[0].start())
        return found or self._cited(0)

    def _is_disputed(self, stated: Verdict) -> bool:
        """Whether a later sentence picks another choice, or a word of revision leads to one."""
        start = stated.offset + len(stated.choice)
        if not self.grammar.token.search(self.text, start):
            return False
        later = {sentence.choice for sentence in self._sentences(start)}
        if revision := cues().revises.search(self.text, start):
            tokens = self.grammar.token.finditer(self.text, revision.end())
            later |= {token["choice"] for token in tokens} & self.grammar.exact.keys()
        return bool(later - {stated.choice})

    def _revised(self, stated: Verdict) -> Verdict:
        """A later pick replaces a statement only where the judge says that it changed its mind."""
        revision = self.from_end and cues().revises.search(self.text, stated.offset)
        later = revision and (self._sentences(revision.start()) or self._closing(revision.start()))
        return later[-1] if later else stated

    def _prevails(self, stated: list[Verdict]) -> bool:
        """Whether the last statement has no rival, or follows it as a conclusion."""
        rivals = [other.offset for other in stated if other.choice != stated[-1].choice]
        return not rivals or bool(cues().concludes.search(self.text, rivals[-1], stated[-1].offset))

    def _opening(self, line_start: int) -> list[Verdict]:
        """A choice that opens a line, unless it numbers a list or the line goes on to deny it."""
        match = self.grammar.opening.match(self.text, self.text.rfind("\n", 0, line_start) + 1)
        if not match or match.start("choice") in self._list_items:
            return []
        rest = self._line_after(match)
        first_step = match["choice"] == "1" and rest.startswith((". ", ") "))
        is_label = len(match["choice"]) > 1 and rest.lstrip("*").startswith(":")
        # After reasons were asked for, an opening "Yes" may only acknowledge the request.
        acknowledges = match["choice"].lower() == "yes"
        denied = (cues().denied if acknowledges else cues().rejected).search(rest)
        cut_off = self.text[-1].isalnum() and _SENTENCE_END.search(rest, 2)
        unfit = first_step or is_label or (self.from_end and (denied or cut_off))
        return [] if unfit else self._on_offer([match])

    def _closing(self, start: int) -> list[Verdict]:
        match = self.grammar.closing.search(self.text, max(start, len(self.text) - _CONTEXT))
        return self._on_offer([match]) if match and self._is_asserted(match) else []

    def _cited(self, start: int) -> list[Verdict]:
        matches = [] if self.grammar.numbers else self.grammar.cited.finditer(self.text, start)
        cited = [m for m in matches if m["choice"] in self.grammar.exact and self._is_asserted(m)]
        if len({match["choice"] for match in cited}) != 1:
            return []
        listed = cited[-1].start("choice") in self._list_items
        denied = cues().rejected.search(self._line_after(cited[-1]))
        return [] if listed or denied else [self._statement(cited[-1])]

    @cached_property
    def _line_openers(self) -> list[re.Match[str]]:
        return list(self.grammar.opening.finditer(self.text))

    @cached_property
    def _list_items(self) -> set[int]:
        """Where letters or numbers open lines in their order, as in an echoed menu."""
        return {
            item.start("choice")
            for a, b in pairwise(self._line_openers)
            if len(a["choice"] + b["choice"]) == 2 and ord(b["choice"]) - ord(a["choice"]) == 1
            for item in (a, b)
        }

    def _statement(self, match: re.Match[str]) -> Verdict:
        """A hedge, another scale or an answer that was not offered states INVALID."""
        written = match["choice"]
        label = (match.groupdict().get("label") or "").lower()
        label = "[[" if "[[" in match[0] else label.strip("\n *")
        if written is None:
            return Verdict(match.end(), INVALID, label=label)
        rescaled = match["scale"] and float(match["scale"]) != max(self.grammar.numbers)
        unsure = rescaled or match.lastgroup == "hedge"
        choice, rating = (INVALID, None) if unsure else self.grammar.meaning(written)
        return Verdict(match.start("choice"), choice, rating, label=label)

    def _on_offer(self, matches: list[re.Match[str]]) -> list[Verdict]:
        """With no label, a number beyond the scale is just a number."""
        return [self._statement(m) for m in matches if self.grammar.in_range(m["choice"])]

    def _is_own(self, match: re.Match[str]) -> bool:
        """Whether these are the judge's words: not quoted, reported or an item of a list."""
        listed = "\n" in match[0] and match.start("choice") in self._list_items
        before = self._sentence_before(match)
        if listed or cues().reported.search(before + match[0][0]):
            return False
        # Judges copy the quotation marks of a prompt's example: My verdict is "A wins: [[A]]".
        return not self._is_quoted(match) or (match[0][:2] == "[[" and "verdict" in before.lower())

    def _is_asserted(self, match: re.Match[str]) -> bool:
        sentence = self._sentence_before(match)
        denied = cues().denied.search(_CLAUSE_END.split(sentence)[-1])
        return not (denied or cues().supposed.search(sentence)) and self._is_own(match)

    def _is_quoted(self, match: re.Match[str]) -> bool:
        return bisect(self._quotations, match.start()) % 2 == 1

    def _sentence_before(self, match: re.Match[str]) -> str:
        start = match.start()
        return _SENTENCE_END.split(self.text[max(start - _CONTEXT, 0) : start + 1])[-1][:-1]

    def _line_after(self, match: re.Match[str]) -> str:
        return self.text[match.end() : match.end() + _CONTEXT].partition("\n")[0]

    @cached_property
    def _quotations(self) -> list[int]:
        """The start and end of each quotation of several words, in turn. A JSON key is none."""
        return [
            edge
            for match in cues().quotation.finditer(self.text)
            if " " in match[0] and not self.text.startswith(":", match.end())
            for edge in (match.start() + 1, match.end() - 1)
        ]
