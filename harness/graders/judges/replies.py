"""Reads a judge's reply in the way that its spec asks for."""

import re
from typing import Literal, NamedTuple

from harness.core.calls import Reply
from harness.graders.verdicts.json_field import read_json_verdict
from harness.graders.verdicts.rules import UNREAD, Verdict
from harness.graders.verdicts.verdict import read_verdict
from harness.specs.judge import INVALID, EvalType, JudgeSpec

Read = Literal["declared", "structured", "follow-up", "inferred", "likelihood"]

_SHOWN = 150


class ReadReply(NamedTuple):
    verdict: Verdict
    how: Read
    reply: Reply

    @property
    def line(self) -> str:
        """The line that states the choice, cut to the part around it."""
        text = self.reply.text
        offset = self.verdict.offset
        before = text[max(offset - _SHOWN, 0) : offset].rpartition("\n")[2]
        return (before + text[offset : offset + _SHOWN].partition("\n")[0]).strip()


class ReplyReader:
    def __init__(self, spec: JudgeSpec, choices: tuple[str, ...], picks: bool) -> None:
        """`picks`: the model chooses by likelihood, so its reply is the choice."""
        self._spec = spec
        self._choices = choices
        self._picks = picks
        self.field = spec.json_field or "choice"
        """The key of the verdict in a JSON reply."""

    def read(self, reply: Reply, eval_type: EvalType) -> ReadReply:
        spec = self._spec
        if self._picks:
            return ReadReply(Verdict(0, reply.text, declared=True), "likelihood", reply)
        verdict = UNREAD
        # A follow-up asks as `classify`, and a server may have ignored its schema.
        if spec.json_field or spec.structured or eval_type == "classify":
            verdict = read_json_verdict(reply.text, self.field, self._choices)
        how: Read = "structured" if spec.structured and verdict.declared else "declared"
        if verdict == UNREAD and not spec.json_field:
            verdict = read_verdict(
                self._whole(reply, eval_type), self._choices, eval_type, spec.match_fn
            )
        if verdict.rating is not None:
            verdict = self._at_nearest_choice(verdict, verdict.rating)
        return ReadReply(verdict, how if verdict.declared else "inferred", reply)

    def ends_otherwise(self, reading: ReadReply) -> bool:
        """A judge that is asked for its choice alone may still reason its way to another."""
        last = read_verdict(reading.reply.text, self._choices, "cot_classify")
        return last.choice not in (reading.verdict.choice, INVALID)

    def _whole(self, reply: Reply, eval_type: EvalType) -> str:
        """Of a reply that was cut off, only a verdict that comes first and is whole counts."""
        if not reply.cut_off:
            return reply.text
        first = re.match(r"\s*.*\n?", reply.text)
        line = first[0] if first else ""
        is_whole = line.endswith("\n") or line.strip() in self._choices
        return line if is_whole and not eval_type.startswith("cot_") else ""

    def _at_nearest_choice(self, verdict: Verdict, rating: float) -> Verdict:
        """8.5 is a score only where each choice is worth its own number. A tie rounds down."""
        if self._spec.choice_scores != "from_strings":
            return UNREAD
        nearest = min(
            self._choices, key=lambda choice: (abs(float(choice) - rating), float(choice))
        )
        return verdict._replace(choice=nearest)
