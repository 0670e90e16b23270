"""The kinds of failure that a record shows, as far as its grades tell."""

from collections.abc import Iterator

from harness.core.records import MAIN, Grade, Record
from harness.graders.checks import Checks
from harness.graders.grader import INCORRECT, Grader
from harness.graders.graders import Graders
from harness.graders.judges.rubric import ByCriteria, points
from harness.graders.matchers.function import ERROR
from harness.graders.rule import PART_SCORES

_NO_VERDICT = "no verdict"


def kinds_of(record: Record, graders: Graders, only: str = MAIN) -> list[str]:
    """The ways in which a record failed. There are none if it passed.

    One that failed may have several.
    """
    if record.grade_by(only).passed is not False:
        return []
    if record.status == "failed" and not record.outputs:
        return ["failed call"]
    kinds = ["cut off"] if any(call.reply.cut_off for call in record.calls) else []
    for name, grade in record.grades.items():
        if grade.passed is False and only in (MAIN, name):
            prefix = "" if name == MAIN else f"{name}: "
            kinds += [prefix + kind for kind in _of_grade(grade, graders[name], record)]
    return list(dict.fromkeys(kinds))


def _of_grade(grade: Grade, grader: Grader, record: Record) -> list[str]:
    if grade.status == "failed":
        return ["failed call"]
    if grade.status == "invalid":
        return [grade.details.get(ERROR, _NO_VERDICT)]
    if isinstance(grader, Checks):
        found = [
            grader.kind(title, record.sample)
            for title, part in grade.parts.items()
            if part.passed is False
        ]
    elif isinstance(grader, ByCriteria):
        found = list(_unmet_criteria(grade, grader, record))
    elif "missing" in grade.details:
        found = list(_of_calls(grade))
    else:
        scores = grade.details.get(PART_SCORES, {})
        found = [name for name, score in scores.items() if grader.merit(score) < 1]
    return found or ["wrong answer" if grade.choice == INCORRECT else f"judged {grade.choice}"]


def _unmet_criteria(grade: Grade, rubric: ByCriteria, record: Record) -> Iterator[str]:
    for name, criterion in rubric.criteria(record.sample).items():
        if (part := grade.parts.get(name)) is None:
            continue
        is_met = rubric.normalised(part.score or 0) > 0.5
        if part.status == "invalid":
            yield _NO_VERDICT
        elif is_met != (points(criterion) > 0):
            yield name


def _of_calls(grade: Grade) -> Iterator[str]:
    """A tool that is both missing and extra was called, but with other arguments."""
    missing, extra = (
        [call["name"] for call in grade.details[side]] for side in ("missing", "extra")
    )
    for tool in dict.fromkeys([*missing, *extra]):
        if tool in missing and tool in extra:
            yield f"wrong arguments to {tool}"
        else:
            yield f"{'missing' if tool in missing else 'extra'} call of {tool}"
    if "missing_text" in grade.details:
        yield "expected text not said"
    elif not (missing or extra):
        yield "calls out of order"
