"""What a grader asks people, and the items that they label."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from pathlib import Path
from typing import Any

from harness.core.identity import digest
from harness.core.messages import as_text
from harness.core.records import Grade, Record
from harness.errors import user_error
from harness.graders.judges.rubric import ByCriteria, points
from harness.graders.labels import as_choice
from harness.specs.answers import answers_for
from harness.specs.graders import JudgeGraderSpec, judge_stages
from harness.specs.judge import TRANSCRIPT
from harness.store.run import StoredRun

_CONVERSATION = {"messages", TRANSCRIPT}
_CRITERIA = {"rubric", "rubrics"}


class Question:
    """One grader of a run, as people see it. Its model and parameters are no part of that."""

    def __init__(self, run: StoredRun, grader: str | None = None) -> None:
        self.run, self.name = run, run.graders.pick(grader)
        self.grader = run.graders[self.name]
        self.choices = self.grader.choices
        self.rubric = self.grader if isinstance(self.grader, ByCriteria) else None
        spec = run.spec.eval.named_graders[self.name]
        judges, answers = judge_stages(spec), answers_for([spec])
        self.args = {name: value for judge in judges for name, value in judge.args.items()}
        rule = spec.model_dump(mode="json", exclude_defaults=True)
        self.digest = digest([_prompt(judge) for judge in judges] or rule, self.choices, self.args)
        self.text = "\n\n".join(map(_wording, judges)) or _rule_wording(rule)
        """The judge's prompt, whose placeholders name the fields of `Item.shown`."""
        if judges and spec.type != "judge":
            self.text = f"Is the answer correct? The judge is asked:\n\n{self.text}"
        self.swap = spec.spec.swap if spec.type == "judge" else None
        self.answer_fields = list(self.swap.fields) if self.swap else answers.fields
        reads = self.grader.reads - self.args.keys() - (_CRITERIA if self.rubric else set())
        others = sorted(reads - _CONVERSATION - {*self.answer_fields})
        self.context_fields = list(dict.fromkeys([*(answers.input_fields or ["input"]), *others]))
        self.shows_conversation = bool(reads & _CONVERSATION)

    def further_fields(self, record: Record) -> dict[str, Any]:
        """The user's own code may read any field, so people are shown them all."""
        if not self.grader.reads_everything:
            return {}
        known = {"id", "repeat", *_CONVERSATION, *self.run.answers.fields, *self.context_fields}
        return {name: value for name, value in record.sample.items() if name not in known}

    def items(self, record: Record) -> list["Item"]:
        """All that people must label to score this answer."""
        if not self.rubric:
            return [Item(self, record)]
        criteria = self.rubric.criteria(record.sample)
        offered = fsum(max(points(each), 0) for each in criteria.values())
        return [
            Item(self, record, name, each.criterion, points(each) / offered)
            for name, each in criteria.items()
        ]

    def item(self, record: Record, criterion: str = "") -> "Item":
        """`criterion` is a criterion's name or its text. Without one, the answer as a whole."""
        if not (criterion and self.rubric):
            return Item(self, record)
        items = self.items(record)
        by_text = {each.criterion_text.strip(): each for each in items}
        if found := (by_text | {each.criterion.strip(): each for each in items}).get(
            criterion.strip()
        ):
            return found
        cause = f"the sample {record.id!r:.60} has no criterion {criterion!r:.60}"
        raise user_error(cause, "give the name or the text of one in its rubric")


@dataclass(frozen=True, eq=False)
class Item:
    """What one label is about: an answer, or one criterion of it."""

    question: Question
    record: Record
    criterion: str = ""
    """Its name in the rubric."""
    criterion_text: str = ""
    weight: float = 1
    """The criterion's points, as a share of those on offer."""

    @cached_property
    def question_hash(self) -> str:
        """Covers the fields beside the answer, since another reference makes another question."""
        context = self._context | self.question.further_fields(self.record)
        return digest(self.question.digest, self.criterion_text, context)

    @cached_property
    def question_hash_of_format_2(self) -> str:
        """It left out the further fields that a `python` grader may read."""
        return digest(self.question.digest, self.criterion_text, self._context)

    @cached_property
    def answer_hash(self) -> str:
        return answer_hash(self.question.run, self.record)

    @cached_property
    def key(self) -> str:
        """The same in every run. Its first letter keeps a spreadsheet from reading a number."""
        return self._key(self.question_hash)

    @property
    def sheet_keys(self) -> set[str]:
        """The keys under which a sheet may list it."""
        return {self.key, self._key(self.question_hash_of_format_2)}

    def _key(self, question_hash: str) -> str:
        return f"k{digest(question_hash, self.answer_hash)[:16]}"

    @property
    def place(self) -> tuple[Path, str, int]:
        return self.question.run.path, self.record.id, self.record.repeat

    @property
    def grade(self) -> Grade:
        """The judge's, which a person who labels blind must not see."""
        whole = self.record.grade_by(self.question.name)
        return whole.parts.get(self.criterion, whole) if self.criterion else whole

    @property
    def shown(self) -> dict[str, Any]:
        """The fields that a person needs. Half of all pairs of answers change places."""
        question, sample = self.question, self.record.sample
        texts = dict(
            zip(question.run.answers.fields, question.run.answers.answers(sample), strict=True)
        )
        names = question.answer_fields
        sources = names[::-1] if self._swapped else names
        shown = self._context | question.further_fields(self.record)
        shown |= {name: texts.get(source) for name, source in zip(names, sources, strict=True)}
        if question.shows_conversation and (
            turns := sample.get(TRANSCRIPT, sample.get("messages"))
        ):
            shown[TRANSCRIPT] = turns
        return shown | ({"criterion": self.criterion_text} if self.criterion else {})

    def as_seen(self, choice: str) -> str:
        """Turns a choice about `shown` into one about the record, and back."""
        choice, swap = as_choice(choice, self.question.choices), self.question.swap
        return swap.choices.get(choice, choice) if swap and self._swapped else choice

    @property
    def _context(self) -> dict[str, Any]:
        sample = self.record.sample
        return {name: sample[name] for name in self.question.context_fields if name in sample}

    @property
    def _swapped(self) -> bool:
        return bool(self.question.swap) and int(self.key[-1], 16) % 2 == 1


def answer_hash(run: StoredRun, record: Record) -> str:
    """Covers an agent's steps too, since two conversations may end on the same words."""
    fields = record.sample
    return digest(run.answers.question(fields), run.answers.answers(fields), fields.get("messages"))


def _prompt(judge: JudgeGraderSpec) -> str:
    prompt = judge.spec.prompt
    return prompt if isinstance(prompt, str) else "\n\n".join(turn.content for turn in prompt)


def _wording(judge: JudgeGraderSpec) -> str:
    def filled(found: re.Match[str]) -> str:
        return as_text(judge.args[found[1]]) if found[1] in judge.args else found[0]

    text = re.sub(r"\{{1,2} *(\w+) *\}{1,2}", filled, _prompt(judge))
    return f"{text.strip()}\n\n{judge.spec.instruction or ''}".strip()


def _rule_wording(rule: dict[str, Any]) -> str:
    settings = ", ".join(f"{name}: {value}" for name, value in rule.items())
    return f"Is the answer correct? The grader is a rule ({settings})."
