"""A judge on single cases, with nothing stored: for writing and testing it."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from harness.core.calls import Call, CallFailed, Request
from harness.core.messages import Prompt
from harness.core.records import Grade, Sample
from harness.core.results import Result
from harness.datasets.conversations import with_conversation
from harness.errors import Problems, user_error
from harness.graders.build import build_grader
from harness.graders.labels import as_choice
from harness.models.pool import ModelPool
from harness.runs.respond import take_answer
from harness.specs.answers import answers_for
from harness.specs.graders import JudgeGraderSpec
from harness.specs.model import ModelSpec

Case = Mapping[str, Any]


class TriedCase(Result, frozen=True):
    case: Case
    expected: list[str]
    """The choices that its `choice` allows."""
    ok: bool
    grade: Grade


class Tried(Result, frozen=True):
    cases: list[TriedCase]


class Trial:
    def __init__(self, spec: JudgeGraderSpec, cases: Sequence[Case], source: str = "") -> None:
        """Raises every problem of the cases. `source` names them in its messages."""
        self.grader = build_grader(spec)
        self._answers = answers_for([spec])
        self._cases: list[tuple[Case, Sample, list[str]]] = []
        problems = Problems()
        for number, case in enumerate(cases, 1):
            with problems.collect(source and f"{source} {number}"):
                labels = case.get("choice", [])
                labels = labels if isinstance(labels, list) else [labels]
                expected = [as_choice(label, self.grader.choices) for label in labels]
                self._cases.append((case, self.prepared(case), expected))
        problems.raise_any()

    def prepared(self, case: Case) -> Sample:
        sample = Sample("0", with_conversation(dict(case)))
        for answer in self._answers.fields:
            if sample.fields.get(answer) is None:
                fix = f"give the answer to judge; in a command, that is --field {answer}=TEXT"
                raise user_error(f"the case has no `{answer}`", fix)
            take_answer(sample, answer, answer)
        return self.grader.check(sample)

    async def run(self, pool: ModelPool) -> Tried:
        async def tried(case: Case, sample: Sample, expected: list[str]) -> TriedCase:
            grade = await self.grader.apply(sample, pool.ask_judge)
            ok = grade.choice in expected if expected else grade.status == "graded"
            return TriedCase(case, expected, ok, grade)

        try:
            return Tried(await asyncio.gather(*(tried(*each) for each in self._cases)))
        finally:
            await pool.close()

    async def first_prompts(self) -> list[Prompt]:
        prompts: list[Prompt] = []

        async def note(model: ModelSpec, request: Request) -> Call:
            prompts.append(request.prompt)
            raise CallFailed("a rehearsal")

        await self.grader.grade(self._cases[0][1], note)
        return prompts
