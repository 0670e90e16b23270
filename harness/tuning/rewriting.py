"""Has a model rewrite a judge's prompt from its disagreements, by GEPA's search."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, GEPAAdapter
from gepa.core.data_loader import DataLoader
from gepa.core.result import GEPAResult
from gepa.core.state import GEPAState
from gepa.utils import MaxCandidateProposalsStopper

from harness.core.records import Grade
from harness.errors import HarnessError
from harness.specs.judge import JudgeSpec
from harness.specs.model import ModelSpec
from harness.tuning.halves import LabelledRow, apart_from, balanced, questions
from harness.tuning.search import SCREENING_ROWS, CandidateJudge, Search
from harness.tuning.writer_prompt import BATCH_ROWS, feedback, writer_template

TITLE = "a rewritten prompt"


class _Verdict(NamedTuple):
    row: LabelledRow
    grade: Grade


class _Abort(BaseException):
    """Carries its cause through GEPA, which logs a writer's `Exception` and goes on."""


def try_rewriting(search: Search, writer: ModelSpec, rounds: int) -> None:
    """The writer reads one half of the questions, and its prompts are scored on the other."""
    base = search.best
    rows = apart_from(search.rows, base.seen)
    # The writer sees the judge's own choices, to which no threshold is applied.
    grades = search.grades("", base.spec, ())
    missed = {row.id for row in rows if row.id in grades and grades[row.id].choice != row.label}
    # Questions with a disagreement come first, so that both halves get some.
    order = dict.fromkeys(row.question for row in sorted(rows, key=lambda r: r.id not in missed))
    read, scored = (apart_from(rows, set(list(order)[start::2])) for start in (1, 0))
    wrong = [row for row in read if row.id in missed]
    if not (wrong and scored):
        search.notes.append("No rewrite was tried: there are no disagreements to learn from.")
        return
    right = [row for row in read if row.id not in missed]
    adapter = _Adapter(search, base.spec, writer)
    batches = _Batches(len(wrong), len(right))
    try:
        result: GEPAResult[_Verdict, int] = optimize(
            seed_candidate=_texts(base.spec),
            trainset=wrong + right,
            valset=balanced(scored)[:SCREENING_ROWS],
            adapter=adapter,
            reflection_lm=adapter.ask_writer,
            reflection_prompt_template=writer_template(search.grader),
            batch_sampler=batches,
            stop_callbacks=MaxCandidateProposalsStopper(rounds),
            logger=adapter,
        )
    except _Abort as abort:
        raise abort.args[0] from None
    if adapter.refused:
        search.notes.append(
            f"Rewrites dropped as invalid, or for changing a placeholder: {len(adapter.refused)}."
        )
    if result.best_idx and (spec := rewritten(base.spec, result.candidates[result.best_idx])):
        search.consider(TITLE, CandidateJudge(spec, base.seen | questions(adapter.shown)))
    else:
        search.notes.append("No rewrite did better than the prompt as it is.")


def rewritten(spec: JudgeSpec, texts: Mapping[str, str]) -> JudgeSpec | None:
    """The judge with these texts, or None unless it is valid and shows the same fields.

    A new one could give the label away.
    """
    prompt: Any = texts.get("prompt")
    if not isinstance(spec.prompt, str):
        pairs = zip(spec.prompt, _texts(spec), strict=True)
        prompt = [message.model_dump() | {"content": texts[name]} for message, name in pairs]
    try:
        new = JudgeSpec.model_validate(spec.model_dump() | {"prompt": prompt})
    except ValueError:
        return None
    return new if new.placeholders == spec.placeholders else None


def _texts(spec: JudgeSpec) -> dict[str, str]:
    """What GEPA may change, one at a time."""
    if isinstance(spec.prompt, str):
        return {"prompt": spec.prompt}
    return {f"message {at}": message.content for at, message in enumerate(spec.prompt, 1)}


class _Batches:
    """The rows for each round: half that the judge got wrong, and half that it got right.

    GEPA's own batches may repeat a row, or hold no disagreement, and the round is then lost.
    """

    def __init__(self, wrong: int, right: int) -> None:
        """The rows that the judge got wrong come first in the training set."""
        self._wrong = cycle(range(wrong))
        self._right = cycle(range(wrong, wrong + right))
        self._wrong_count = min(wrong, max(BATCH_ROWS // 2, BATCH_ROWS - right))
        self._right_count = min(right, BATCH_ROWS - self._wrong_count)

    def next_minibatch_ids(
        self, loader: DataLoader[int, LabelledRow], state: GEPAState[Any, int]
    ) -> list[int]:
        return [*islice(self._wrong, self._wrong_count), *islice(self._right, self._right_count)]


class _Adapter(GEPAAdapter[LabelledRow, _Verdict, _Verdict]):
    """GEPA's adapter, writer and logger."""

    def __init__(self, search: Search, spec: JudgeSpec, writer: ModelSpec) -> None:
        self._search = search
        self._spec = spec
        self._writer = writer
        self.shown: list[LabelledRow] = []
        """To the writer, who may have quoted them."""
        self.refused: set[tuple[str, ...]] = set()

    def evaluate(
        self, batch: list[LabelledRow], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[_Verdict, _Verdict]:
        if spec := self._usable(candidate, batch):
            grades = self._search.grades("rewrites of the prompt", spec, batch)
        else:
            self.refused.add(tuple(candidate.values()))
            grades = {row.id: Grade("invalid") for row in batch}
        verdicts = [_Verdict(row, grades[row.id]) for row in batch]
        return EvaluationBatch(verdicts, list(map(self._score, verdicts)), verdicts)

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[_Verdict, _Verdict],
        components_to_update: list[str],
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        self.shown += [verdict.row for verdict in eval_batch.outputs]
        cases = [feedback(self._search.grader, *verdict) for verdict in eval_batch.outputs]
        return dict.fromkeys(components_to_update, cases)

    def ask_writer(self, prompt: str | list[dict[str, Any]]) -> str:
        try:
            return self._search.steps.write(self._writer, str(prompt))
        except Exception as error:
            raise _Abort(error) from None

    def log(self, message: str) -> None:
        """GEPA's own scores are from the rows that it chose on, so they are not shown."""

    def _usable(self, texts: Mapping[str, str], rows: Sequence[LabelledRow]) -> JudgeSpec | None:
        if spec := rewritten(self._spec, texts):
            try:
                self._search.steps.plans.judging(spec, rows)
            except HarnessError:
                return None
        return spec

    def _score(self, verdict: _Verdict) -> float:
        """On a scale, a near miss earns part of the point."""
        levels = self._search.levels
        label, choice = levels.index(verdict.row.label), levels.index(verdict.grade.choice)
        if levels.weights and choice < levels.count:
            return 1 - abs(label - choice) / (levels.count - 1)
        return float(label == choice)
