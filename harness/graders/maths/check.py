"""One response against its gold answers."""

from contextlib import suppress
from dataclasses import dataclass

from harness.core.reasoning import after_reasoning
from harness.errors import user_error
from harness.graders.maths.comparison import AnswerComparison
from harness.graders.maths.extraction import final_answers
from harness.graders.maths.finding import (
    DIFFERENT,
    SAME,
    Finding,
    Unsure,
    Verdict,
    Withheld,
    likely,
    unsure,
)
from harness.graders.maths.notation import tidy
from harness.graders.maths.pool import pool
from harness.graders.maths.sentences import VALUE, Statement
from harness.graders.rule import ideals
from harness.specs.graders import MathSpec

MAX_PLACES = 50
_MAX_IN_PROCESS = 200
"""Characters. Pairing off two longer lists could hold up the event loop."""


class NeedsWorker(Exception):
    """The check cannot be settled at once."""


def check_math(*, gold: str, response: str, float_round: int | str | None = None) -> Verdict:
    """Whether the response firmly answers `gold`, at `float_round` decimal places if given."""
    check = MathsCheck(gold_answers(gold), response, decimal_places(float_round))
    finding = check.run(MathSpec.model_fields["timeout_s"].default)
    return "unsure" if finding.guess else finding.verdict


def gold_answers(ideal: object) -> list[str]:
    golds = ideals({"ideal": ideal})
    if not all(gold.strip() for gold in golds):
        raise user_error("the gold answer is blank", "fill in `ideal`, or drop the sample")
    return golds


def decimal_places(float_round: object) -> int:
    """0 means no rounding, as do a blank and a negative number."""
    with suppress(ValueError):
        places = float(str(0 if float_round is None else float_round).strip() or 0)
        if places.is_integer() and places <= MAX_PLACES:
            return max(0, int(places))
    fix = f"give a whole number of decimal places, up to {MAX_PLACES}, or leave it blank"
    raise user_error(f"`float_round` is {float_round!r}", fix)


@dataclass
class MathsCheck:
    golds: list[str]
    response: str
    places: int
    answers: list[Statement] | None = None
    """The statements of the final answer, once they are found."""

    def run(self, timeout_s: float | None = None) -> Finding:
        """Without time to wait for a worker, raises `NeedsWorker` where one is needed."""
        if not (text := after_reasoning(self.response).strip()):
            return Finding("incorrect", "the response gives no answer")
        try:
            golds = list(map(tidy, self.golds))
            self.answers = self.answers or final_answers(text, not any(map(VALUE.search, golds)))
        except Unsure as error:
            return Finding("unsure", str(error), withheld=isinstance(error, Withheld))
        best = DIFFERENT
        for gold in golds:
            findings = {self._compare(gold, answer.value, timeout_s) for answer in self.answers}
            if len(findings) > 1 and SAME in findings:
                reason = "two answers are given"
                findings = {unsure(reason) if DIFFERENT in findings else likely(reason)}
            # Findings sort from a firm match, through a guess, to "unsure".
            best = min({best, max(findings)} - {DIFFERENT}, default=DIFFERENT)
            if best == SAME:
                break
        doubt = self.answers[0].doubt
        return Finding(best.verdict, doubt, True) if doubt and best.verdict != "unsure" else best

    def _compare(self, gold: str, answer: str, timeout_s: float | None) -> Finding:
        if not answer:
            return unsure("no final answer is stated")
        if len(gold + answer) <= _MAX_IN_PROCESS:
            with suppress(NeedsWorker):
                return AnswerComparison(self.places, _no_algebra).compare(gold, answer)
        if timeout_s is None:
            raise NeedsWorker
        return pool().compare(gold, answer, self.places, timeout_s)


def _no_algebra(gold: str, answer: str, places: int) -> Finding:
    raise NeedsWorker
