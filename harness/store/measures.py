"""What a grade holds beside its score: the numbers behind its grader's own figures."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.core.records import Grade, Record
from harness.graders.cascade import Cascade, is_firm
from harness.graders.grader import CORRECT, Grader
from harness.graders.judges.panel import Panel
from harness.graders.judges.rubric import ByCriteria
from harness.graders.judges.swap import BothOrders
from harness.graders.matchers.function import ERROR
from harness.graders.rule import PART_SCORES, ideals
from harness.store.keys import Fields

_LONGEST_CLASS = 200
DETAILS = frozenset(
    {"f1_score", "guess", "letter", "probabilities", "bleu_counts", "expected", "actual"}
    | {PART_SCORES, ERROR}
)
"""The details of a grade that `detail_measures` reads."""


class Measure(NamedTuple):
    group: str
    name: str
    value: float = 1


def detail_measures(grade: Grade) -> Iterator[Measure]:
    details = grade.details
    for name, score in details.get(PART_SCORES, {}).items():
        yield Measure("named", name, score)
    if ERROR in details:
        yield Measure("errors", details[ERROR])
    if "f1_score" in details:
        yield Measure("details", "f1_score", details["f1_score"])
    if "guess" in details:
        yield Measure("details", "guess")
    if details.get("letter", "") is None:
        yield Measure("details", "no_letter")
    if details.get("probabilities") == {}:
        yield Measure("details", "no_logprobs")
    for place, count in enumerate(details.get("bleu_counts", ())):
        yield Measure("bleu", str(place), count)
    for call in (*details.get("expected", ()), *details.get("actual", ())):
        if isinstance(call, dict):
            yield Measure("tools", call["name"])


def part_measures(grader: Grader, grade: Grade, fields: Fields) -> Iterator[Measure]:
    """The measures of a cascade, a rubric, a panel or a swap, at any depth of the grader."""
    if grade.status in ("failed", "skipped"):
        return
    if isinstance(grader, Cascade):
        yield from _of_stages(grader, grade)
    if _parts_disagree(grader, grade):
        yield Measure("parts", "disputed")
    yield from _of_nested(grader, grade, fields, member="")
    yield from (Measure("errors", error) for error in _errors_in_parts(grade))


def _errors_in_parts(grade: Grade) -> Iterator[str]:
    for part in grade.parts.values():
        if ERROR in part.details:
            yield part.details[ERROR]
        yield from _errors_in_parts(part)


def ideal_class(record: Record) -> list[str]:
    return [] if record.status == "failed" else ideals(record.sample)[:1]


def answered_class(record: Record) -> list[str]:
    """What a grader matched or read in the answer, or else the answer. Empty if there is none."""
    answer = record.sample.get("completion")
    if record.status == "failed" or not isinstance(answer, str):
        return []
    for grade in record.grades.values():
        if grade.details.get("matched"):
            return ideal_class(record)
        if not grade.calls and (read := grade.details.get("letter") or grade.details.get("read")):
            return [str(read)]
    return [answer.strip()[:_LONGEST_CLASS]]


def _of_nested(grader: Grader, grade: Grade, fields: Fields, member: str) -> Iterator[Measure]:
    if isinstance(grader, ByCriteria):
        yield from _of_criteria(grader, grade, fields)
    elif isinstance(grader, Panel) and grade.status == "graded":
        agreeing = {name: part.choice == grade.choice for name, part in grade.parts.items()}
        yield from (Measure("panel", name, agrees) for name, agrees in agreeing.items())
        yield Measure("parts", "unanimous", all(agreeing.values()))
    elif isinstance(grader, Panel) and _parts_disagree(grader, grade):  # It has no majority.
        yield Measure("parts", "unanimous", False)
    elif isinstance(grader, BothOrders) and grade.status != "failed":
        yield from _of_orders(grader, grade, fields.get("choice"), member)
    for name, part in grade.parts.items():
        if part.parts:
            seat = name if isinstance(grader, Panel) else member
            yield from _of_nested(grader.part(name), part, fields, seat)


def _parts_disagree(grader: Grader, grade: Grade) -> bool:
    """Whether its stages, its orders or its panel's members reached different verdicts."""
    votes = {name: part for name, part in grade.parts.items() if is_firm(part)}
    if isinstance(grader, Cascade):
        return len({grader.accepts(name, vote) for name, vote in votes.items()}) > 1
    return isinstance(grader, Panel | BothOrders) and len({v.choice for v in votes.values()}) > 1


def _of_stages(cascade: Cascade, grade: Grade) -> Iterator[Measure]:
    rule = grade.parts["rule"]
    judge = grade.parts.get("judge")
    by_rule = cascade.accepts("rule", rule)
    yield Measure("stages", "correct", grade.choice == CORRECT)
    yield Measure("stages", "rule_correct", by_rule)
    if not is_firm(rule):
        yield Measure("stages", "rule_unsure")
    if judge is None:
        yield Measure("stages", "judge_saved")
        return
    by_judge = cascade.accepts("judge", judge)
    if judge.status != "failed" and (cascade.spec.parallel or not by_rule):
        yield Measure("stages", "judge_correct", by_judge)
    if judge.status == "graded" and by_rule:
        yield Measure("stages", "audit_rejected", not by_judge)


def _of_criteria(rubric: ByCriteria, grade: Grade, fields: Fields) -> Iterator[Measure]:
    yield from (
        Measure("criteria", *each) for each in rubric.criterion_scores(grade, fields).items()
    )
    yield from (Measure("tags", *each) for each in grade.details.get("tags", {}).items())
    yield from (Measure("penalty_tags", tag) for tag in grade.details.get("penalty_tags", ()))


def _of_orders(judge: BothOrders, grade: Grade, label: object, member: str) -> Iterator[Measure]:
    first, second = (str(part.choice) for part in grade.parts.values())
    if label in judge.choices:
        yield Measure("parts", "order_agrees", ((first == label) + (second == label)) / 2)
    if grade.status == "graded":
        same_side = first == second or judge.lean(first) * judge.lean(second) > 0
        yield Measure("same_side", member, same_side)
        yield Measure("first_order", first)
        yield Measure("second_order", second)
        if judge.flipped(first, second):
            yield Measure("parts", "flipped")
