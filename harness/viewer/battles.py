"""A ranking of models, with its battles as a grid of questions by models."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, NamedTuple

from harness.core.records import Record
from harness.errors import HarnessError
from harness.reports.run import Run
from harness.reports.sections import Sections
from harness.specs.graders import judge_stages
from harness.viewer.conversation import question_previews
from harness.viewer.labels import queue_of, stamp, unusable
from harness.viewer.listing import Listing

if TYPE_CHECKING:
    from harness.workflows.ranking import Ranking


class QuestionRow(NamedTuple):
    id: str
    question: str
    results: dict[str, Counter[float]]
    """For each model, how often it won (1), tied (0.5) and lost (0)."""


class Standings:
    """Imports the analysis late, since that needs SciPy."""

    def __init__(self, run: Run, listing: Listing) -> None:
        """`listing` is that of the run's only member."""
        from harness.reports.ranking import ranking_sections
        from harness.workflows.ranking import ranking_of

        self._listing = listing
        self.ranking: Ranking | None = None
        self.questions = listing.keep("questions", self._by_question)
        try:
            labels = stamp(queue_of(listing, next(iter(listing.run.graders))))
            self.ranking = listing.keep(
                "ranking", lambda: ranking_of(run, length_control=True), labels
            )
            self.sections = ranking_sections(self.ranking)
        except HarnessError as error:
            self.sections = Sections("", [], [], [unusable(error)])

    def _by_question(self) -> list[QuestionRow]:
        from harness.workflows.ranking import MODEL_A, MODEL_B, QUESTION, TIE

        run = self._listing.run
        firsts = dict[str, Record]()
        outcomes = _outcomes(run)
        results = defaultdict[str, dict[str, Counter[float]]](lambda: defaultdict(Counter))
        for record in run.records():
            question = str(record.sample[QUESTION])
            firsts.setdefault(question, record)
            if record.status == "graded":
                outcome = outcomes.get(str(record.choice), TIE)
                results[question][record.sample[MODEL_A]][outcome] += 1
                results[question][record.sample[MODEL_B]][1 - outcome] += 1
        previews = question_previews(run, list(firsts.values()))
        return list(map(QuestionRow, firsts, previews, map(results.__getitem__, firsts)))


def battle_result(run: Run, record: Record) -> str:
    """Who won, in words."""
    from harness.workflows.ranking import MODEL_A, MODEL_B, TIE

    first, second = record.sample[MODEL_A], record.sample[MODEL_B]
    if record.status != "graded":
        return f"{first} against {second}"
    said = {1.0: f"{first} beat {second}", 0.0: f"{second} beat {first}"}
    outcome = _outcomes(run).get(str(record.choice), TIE)
    return said.get(outcome, f"{first} tied with {second}")


def _outcomes(run: Run) -> dict[str, float]:
    """What each choice that is no tie is worth to the first model."""
    from harness.workflows.ranking import outcomes_of_choices

    (judge,) = judge_stages(*run.spec.eval.named_graders.values())
    return outcomes_of_choices(judge.spec)
