"""One grader of a run as people see it, and the items that they label."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import Any

from harness.core.identity import digest
from harness.core.messages import as_text
from harness.core.records import Grade, Record
from harness.errors import user_error
from harness.graders.judges.rubric import ByCriteria, points
from harness.graders.labels import as_choice
from harness.labelling.label import UNNAMED, Drawn, Label
from harness.labelling.wording import Wordings, args_of
from harness.specs.answers import answers_for
from harness.specs.graders import judge_stages
from harness.specs.judge import TRANSCRIPT, Swap
from harness.store.run import StoredRun

_CONVERSATION = {"messages", TRANSCRIPT}
_CRITERIA = {"rubric", "rubrics"}
_OF_ANY_SAMPLE = {"id", "input", "ideal", "turns", "delegated", *_CONVERSATION}


class Question:
    def __init__(self, run: StoredRun, grader: str | None = None) -> None:
        self.run = run
        self.name = run.graders.pick(grader)
        self.grader = run.graders[self.name]
        self.choices = tuple(self.grader.choices)
        self.rubric = self.grader if isinstance(self.grader, ByCriteria) else None
        spec = run.spec.eval.named_graders[self.name]
        judges = judge_stages(spec)
        answers = answers_for([spec])
        self.wordings = Wordings.of(spec, self.choices)
        self.args = args_of(spec)
        self.has_judge = bool(judges)
        judge_name = judges[-1].spec.name if judges else ""
        self.title = judge_name or run.manifest.name
        self.worked_examples = [each for judge in judges for each in judge.spec.worked_examples]
        self.swap = spec.spec.swap if spec.type == "judge" else None
        self.answer_fields = list(self.swap.fields) if self.swap else answers.fields
        reads = self.grader.reads - self.args.keys() - (_CRITERIA if self.rubric else set())
        others = sorted(reads - _CONVERSATION - {*self.answer_fields})
        self.context_fields = list(dict.fromkeys([*(answers.input_fields or ["input"]), *others]))
        self.shows_conversation = bool(reads & _CONVERSATION)
        cluster = run.spec.eval.cluster
        self.kept_fields = {*_OF_ANY_SAMPLE, *run.answers.fields, *run.graders.main.reads}
        """Labels go into version control, so they keep no column that the eval does not use."""
        self.kept_fields |= {cluster, cluster.partition(".")[0]} if cluster else set()

    def named_context(self, sample: Mapping[str, Any]) -> list[str]:
        """The fields of this sample that say what was asked, or that the grader names."""
        names = [name for name in self.context_fields if name in sample]
        made_from = _fields_of_prompt(self.run, sample)
        if not made_from or "input" in self.grader.reads:
            return names
        return list(dict.fromkeys([*made_from, *(name for name in names if name != "input")]))

    def context_among(self, shown: Iterable[str]) -> frozenset[str]:
        """Those fields that were shown beside the answer, out of all that a label lists."""
        return frozenset(shown) - {*self.answer_fields, TRANSCRIPT, "criterion"}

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
        by_name = {each.criterion.strip(): each for each in items}
        if found := (by_text | by_name).get(criterion.strip()):
            return found
        cause = f"the sample {record.id!r:.60} has no criterion {criterion!r:.60}"
        raise user_error(cause, "give the name or the text of one in its rubric")

    def count_worked_examples(self) -> int:
        """How many of the run's records the judge is shown with people's choice."""
        records = self.run.records() if self.worked_examples else ()
        return sum(Item(self, record).is_worked_example for record in records)

    def is_graded(self, record: Record) -> bool:
        return record.grade_by(self.name).status in ("graded", "invalid")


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
    def key(self) -> str:
        """The same in every run that asks the same about the same answer."""
        return self.key_under(self.question.wordings.asked.digest)

    def key_under(self, wording: str, context: Iterable[str] | None = None) -> str:
        """The key of a label that was given to this wording, with these fields in view."""
        return label_key(self.context_hash(wording, context), self.answer_hash)

    def context_hash(self, wording: str, context: Iterable[str] | None = None) -> str:
        """Covers the fields beside the answer, since another reference makes another question."""
        sample = self.record.sample
        names = self.context if context is None else context
        fields = {name: sample[name] for name in names if name in sample}
        return digest(wording, self.criterion_text, fields)

    @property
    def format_2_context_hash(self) -> str:
        """Format 2 left out the further fields that a `python` grader may read."""
        return self.context_hash(self.question.wordings.prompt.digest, self.question.context_fields)

    @cached_property
    def answer_hash(self) -> str:
        return answer_hash(self.question.run, self.record)

    @property
    def context(self) -> list[str]:
        """The fields beside the answer. The user's own code may read any, so people see all."""
        question = self.question
        sample = self.record.sample
        names = question.named_context(sample)
        if question.grader.reads_everything:
            known = {"id", "repeat", "input", *_CONVERSATION, *question.run.answers.fields, *names}
            names += [name for name in sample if name not in known]
        return names

    @property
    def grade(self) -> Grade:
        """The judge's, which a person who labels blind must not see."""
        whole = self.record.grade_by(self.question.name)
        return whole.parts.get(self.criterion, whole) if self.criterion else whole

    @property
    def answers(self) -> dict[str, Any]:
        """The answers as the grader sees them, in the record's order."""
        spec = self.question.run.answers
        texts = dict(zip(spec.fields, spec.answers(self.record.sample), strict=True))
        return {name: texts.get(name) for name in self.question.answer_fields}

    @property
    def shown(self) -> dict[str, Any]:
        """The fields that a person needs. Half of all pairs of answers change places."""
        question = self.question
        sample = self.record.sample
        shown = {name: sample[name] for name in self.context}
        shown |= in_order_of(self.key, question.swap, self.answers)
        turns = sample.get(TRANSCRIPT, sample.get("messages"))
        if question.shows_conversation and turns:
            shown[TRANSCRIPT] = turns
        return shown | ({"criterion": self.criterion_text} if self.criterion else {})

    def as_seen(self, choice: str) -> str:
        """Turns a choice about `shown` into one about the record, and back."""
        return choice_in_order_of(self.key, self.question.swap, self._known(choice))

    @property
    def is_worked_example(self) -> bool:
        """Whether the judge is shown this answer with people's choice."""
        if not self.question.worked_examples:
            return False
        fields = self.record.sample | self.shown | self.answers
        texts = {
            name: as_text(value).strip() for name, value in fields.items() if value is not None
        }
        answers = {texts.get(name, "") for name in self.answers}
        for example in self.question.worked_examples:
            given = {name: as_text(value).strip() for name, value in example.items()}
            beside = given.keys() & {*self.context, "criterion"} & texts.keys()
            has_answers = answers <= {text for name, text in given.items() if name != "choice"}
            is_its_conversation = TRANSCRIPT in given and given[TRANSCRIPT] == texts.get(TRANSCRIPT)
            if (has_answers or is_its_conversation) and all(given[n] == texts[n] for n in beside):
                return True
        return False

    def label(self, choice: str, annotator: str, drawn: Drawn = "random", note: str = "") -> Label:
        """A complete label, with a choice that is about the record. The store adds its time."""
        question = self.question
        record = self.record
        kept = {*question.kept_fields, *self.shown}
        return Label(
            label_key=self.key,
            id=record.id,
            repeat=record.repeat,
            choice=self._known(choice),
            annotator=annotator or UNNAMED,
            note=note,
            time="",
            drawn=drawn,
            run=question.run.path.name,
            run_id=run_id(question.run),
            judge=question.title,
            question=question.wordings.asked.text,
            question_hash=question.wordings.asked.digest,
            choices=question.choices,
            criterion=self.criterion_text,
            shown=tuple(self.shown),
            sample={name: x for name, x in record.sample.items() if name in kept} | question.args,
        )

    def _known(self, choice: str) -> str:
        return as_choice(choice, self.question.choices)


def label_key(context_hash: str, answer_hash: str) -> str:
    """The key of a label. Its first letter keeps a spreadsheet from reading it as a number."""
    return f"k{digest(context_hash, answer_hash)[:16]}"


def answer_hash(run: StoredRun, record: Record) -> str:
    """Covers an agent's steps too, since two conversations may end on the same words."""
    fields = record.sample
    asked = [fields[name] for name in _fields_of_prompt(run, fields)]
    question = asked or run.answers.question(fields)
    return digest(question, run.answers.answers(fields), fields.get("messages"))


def _fields_of_prompt(run: StoredRun, fields: Mapping[str, Any]) -> list[str]:
    """The fields from which the eval's `prompt` made the `input`, if it did.

    They stand for it, so that labels outlast a new wording of the prompt.
    """
    prompt = run.spec.eval.prompt_template
    if not prompt or run.answers.built or not prompt.names <= fields.keys():
        return []
    return sorted(prompt.names)


def run_id(run: StoredRun) -> str:
    """The members of a set or a table share the time at which they were created."""
    return digest(run.manifest.created, run.manifest.name, run.spec.label)[:16]


def in_order_of(key: str, swap: Swap | None, fields: dict[str, Any]) -> dict[str, Any]:
    """Turns a record's two answers into those that are shown under this key, and back."""
    if not (swap and _is_swapped(key)):
        return fields
    first, second = swap.fields
    return fields | {first: fields.get(second), second: fields.get(first)}


def choice_in_order_of(key: str, swap: Swap | None, choice: str) -> str:
    return swap.choices.get(choice, choice) if swap and _is_swapped(key) else choice


def _is_swapped(key: str) -> bool:
    return int(key[-1], 16) % 2 == 1
