"""Tries changes to a judge, the cheapest first, on the dev half alone."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.agreement import Levels
from harness.core.records import Grade
from harness.graders.build import build_grader
from harness.specs.graders import JudgeGraderSpec
from harness.specs.judge import JudgeSpec
from harness.tuning.examples import as_example, example_sets
from harness.tuning.halves import MIN_QUESTIONS, LabelledRow, apart_from, questions
from harness.tuning.steps import Steps
from harness.tuning.threshold import MIN_GAIN, ThresholdFit, fit, worse_and_better
from harness.workflows.tuning import Attempt

SCREENING_ROWS = 40
"""A change that is behind after this many rows is dropped."""
MAX_DEV_ROWS = 200
"""No change that needs new calls is tried on more."""


class CandidateJudge(NamedTuple):
    spec: JudgeSpec
    """Without the threshold that will be fitted, so that one pass serves every threshold."""
    seen: frozenset[int] = frozenset()
    """The questions that went into its prompt. It is never scored on these."""


def with_probabilities(grader: JudgeGraderSpec) -> JudgeSpec:
    return grader.spec.but(logprobs=True) if worse_and_better(grader) else grader.spec


class Search:
    def __init__(self, steps: Steps, rows: Sequence[LabelledRow]) -> None:
        self.steps = steps
        self.grader = steps.plans.grader
        self.levels = Levels(build_grader(self.grader))
        self._sides = worse_and_better(self.grader)
        self._grades: dict[str, dict[str, Grade]] = {}
        self.rows = list(rows)
        self.best = CandidateJudge(with_probabilities(self.grader))
        self.attempts: list[Attempt] = []
        self.notes: list[str] = []

    def grades(self, title: str, spec: JudgeSpec, rows: Sequence[LabelledRow]) -> dict[str, Grade]:
        """The grades are keyed by id. No row is judged twice by the same spec."""
        known = self._grades.setdefault(spec.model_dump_json(), {})
        if new := [row for row in rows if row.id not in known]:
            records = self.steps.judge(title, spec, new)
            # By position, since a stored id has lost any secret that it held.
            known |= {new[record.row].id: record.grade for record in records}
        return known

    def best_fit(self) -> ThresholdFit:
        """The best candidate's threshold, fitted on the rows that it judged but was not shown."""
        known = self.grades("", self.best.spec, ())
        rows = [row for row in apart_from(self.rows, self.best.seen) if row.id in known]
        return fit(rows, known, self.levels, self._sides)

    def try_threshold(self) -> None:
        grades = self.grades("the judge as it is", self.best.spec, self.rows)
        self.rows = [row for row in self.rows if grades[row.id].status != "failed"]
        if self._sides and any(grade.details.get("probabilities") for grade in grades.values()):
            plain = fit(self.rows, grades, self.levels)
            cut = self.best_fit()
            kept = cut.threshold is not None
            self.attempts.append(
                Attempt("a threshold", len(self.rows), plain.kappa, cut.kappa, kept)
            )
        elif self._sides:
            self.notes.append("No threshold was tried: the model gave no probabilities.")

    def try_examples(self, count: int) -> None:
        base = self.best.spec
        missed = self.best_fit().missed
        sets = list(example_sets(self.grader, self.rows, missed, count)) if missed else []
        if missed and count and not sets:
            self.notes.append("No worked examples were tried: no row is short, undisputed text.")
        for title, rows in sets:
            examples = (*base.worked_examples, *(as_example(self.grader, row) for row in rows))
            self.consider(
                title, CandidateJudge(base.but(worked_examples=examples), questions(rows))
            )

    def consider(self, title: str, candidate: CandidateJudge) -> None:
        """It takes the best one's place if it is ahead on rows that neither has seen."""
        rows = apart_from(self.rows, candidate.seen | self.best.seen)[:MAX_DEV_ROWS]
        if len(rows) < MIN_QUESTIONS:
            self.notes.append(f"Too few rows were left to try {title}.")
            return
        for part in (rows[:SCREENING_ROWS], rows):
            old, new = (
                fit(part, self.grades(title, each.spec, part), self.levels, self._sides).kappa
                for each in (self.best, candidate)
            )
            if new <= old:
                break
        if kept := new >= old + MIN_GAIN:
            self.best = candidate
        self.attempts.append(Attempt(title, len(part), old, new, kept))

    def chosen(self) -> JudgeSpec | None:
        """The judge to measure, or None if no change is worth measuring."""
        original = self.grader.spec
        found = self.best_fit()
        if found.threshold is None:
            spec = self.best.spec.but(logprobs=original.logprobs)
        else:
            spec = self.best.spec.but(threshold=found.threshold)
        if spec == original:
            return None
        if not found.beats_chance:
            self.notes.append("Even with its best change, the judge is not shown to beat chance.")
            return None
        return spec
