"""The labelled rows, split into a dev half to choose on and a test half to measure on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from harness.core.identity import key_of
from harness.core.messages import as_text
from harness.datasets.slices import cluster_name
from harness.errors import user_error
from harness.runs.eval_plan import EvalPlan
from harness.runs.selection import select
from harness.specs.answers import AnswerSpec
from harness.specs.run import Selection

GROUP = "_group"
"""The field by which intervals are clustered."""
MIN_QUESTIONS = 5


class LabelledRow(NamedTuple):
    id: str
    fields: dict[str, Any]
    question: int
    """The same for all answers to one question, whatever its case and spacing."""

    @property
    def label(self) -> str:
        return str(self.fields["choice"])


class Halves(NamedTuple):
    dev: list[LabelledRow]
    """In an order that looks random and depends on content alone, so the first few are fair."""
    test: list[LabelledRow]


def split(plan: EvalPlan, shown: Iterable[Mapping[str, Any]] = ()) -> Halves:
    """The halves of `metaeval --split`. `shown` are cases that the judge's prompt holds already."""
    spec = plan.spec
    answers = plan.spec.eval.answers
    # The data's own `take` and the limit are applied already.
    whole = spec.but(eval=spec.eval.but(dataset=None))

    def half(name: str) -> list[LabelledRow]:
        rows = []
        for sample in select(plan.samples, whole.but(selection=Selection(split=name))):
            question = _question(answers, sample.fields)
            cluster = spec.eval.cluster and cluster_name(sample.fields, spec.eval.cluster)
            id_ = f"{sample.id}#{sample.repeat}" if spec.stored_repeats else sample.id
            fields = sample.fields | {"id": id_, GROUP: cluster or str(question)}
            fields.pop("repeat", None)
            rows.append(LabelledRow(id_, fields, question))
        return apart_from(rows, {_question(answers, case) for case in shown})

    shown = list(shown)
    test = half("test")
    # A question may be in two clusters, or spelt in two ways.
    dev = apart_from(half("dev"), questions(test))
    dev.sort(key=lambda row: key_of(row.question, answers.answers(row.fields)))
    for purpose, rows in (("choose", dev), ("measure", test)):
        _check_enough(rows, purpose)
    return Halves(dev, test)


def questions(rows: Iterable[LabelledRow]) -> frozenset[int]:
    return frozenset(row.question for row in rows)


def apart_from(rows: Iterable[LabelledRow], seen: Collection[int]) -> list[LabelledRow]:
    """The rows that answer none of these questions."""
    return [row for row in rows if row.question not in seen]


def by_turns(*groups: Iterable[LabelledRow]) -> list[LabelledRow]:
    """One row of each group in turn, until all are taken."""
    return [row for row in chain.from_iterable(zip_longest(*groups)) if row]


def balanced(rows: Sequence[LabelledRow]) -> list[LabelledRow]:
    """Reordered so that the first few hold each label equally often."""
    labels = dict.fromkeys(row.label for row in rows)
    return by_turns(*([row for row in rows if row.label == label] for label in labels))


def _question(answers: AnswerSpec, fields: Mapping[str, Any]) -> int:
    asked = answers.question(fields)
    parts = asked if any(asked) else answers.answers(fields)
    return key_of([as_text(part).casefold().split() for part in parts])


def _check_enough(rows: Sequence[LabelledRow], purpose: str) -> None:
    half = f"the half of the rows to {purpose} on"
    if (count := len({row.fields[GROUP] for row in rows})) < MIN_QUESTIONS:
        raise user_error(
            f"{half} has {count} distinct questions or clusters, and needs {MIN_QUESTIONS}",
            "label answers to more questions; a gain seldom shows with fewer than 100 rows",
        )
    if len({row.label for row in rows}) < 2:
        raise user_error(
            f"every label in {half} is {rows[0].label!r}", "label answers of the other kind too"
        )
