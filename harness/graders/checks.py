"""The graders that each sample brings under `checks`, as one grader."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from harness.core.records import CHECKS, Grade, Sample
from harness.core.values import parse_json
from harness.errors import HarnessError, Problem, user_error
from harness.graders.grader import Ask, Grader
from harness.graders.rule import Rule, scored
from harness.graders.wrapper import failure_among, together, why
from harness.registry.explain import explain
from harness.specs.base import Spec
from harness.specs.checks import MAX_CHECKS, forbidden, read_check
from harness.specs.graders import (
    CRITERION_JUDGE,
    ChecksSpec,
    GraderSpec,
    JudgeGraderSpec,
    judge_stages,
    map_stages,
)

_FORM = (
    "write a list such as [{contains: TEXT}]; if the column means something else, "
    "rename it with `fields: {OTHER_NAME: checks}`"
)
_LONGEST_TITLE = 200


class UnplannedCheck(HarnessError):
    """A sample's checks need more than the run's spec has. Planning adds it, and starts again."""

    def __init__(self, judge: str | None = None) -> None:
        """`judge` is the judge that is needed, or None for the grader `checks` itself."""
        super().__init__(Problem("the sample's checks are new to this run", "start a new run"))
        self.judge = judge
        self.place: tuple[str, int | None] = "", None


class _Check(NamedTuple):
    grader: Grader
    title: str
    name: str | None
    needs_a_model: bool


def has_checks(fields: Mapping[str, Any]) -> bool:
    return fields.get(CHECKS) not in (None, "", [])


def fields_read(grader: Grader, fields: Mapping[str, Any]) -> frozenset[str]:
    """What the grader reads of this sample, with what the sample's own checks read."""
    try:
        return frozenset[str]().union(*(each.reads for each in grader.for_sample(fields)))
    except HarnessError:  # Preparing the sample reports what is wrong with its checks.
        return grader.reads


class Checks(Rule):
    """It scores 1 if all of a sample's checks pass, and skips a sample to which none applies."""

    reads = frozenset({CHECKS})
    may_skip = True
    data_folders: tuple[str, ...] = ()

    def __init__(self, spec: ChecksSpec, build: Callable[[GraderSpec], Grader]) -> None:
        self._spec = spec
        self._build = build
        self._check_of = lru_cache(4096)(self._read)

    def for_sample(self, fields: Mapping[str, Any]) -> list[Grader]:
        return [self, *(check.grader for check in self._checks(fields))]

    def prepare(self, sample: Sample) -> Sample:
        for check in self._checks(sample.fields):
            check.grader.check(sample)
        return sample

    def skips(self, sample: Sample, may_add: Callable[[str], bool]) -> bool:
        return all(check.grader.skips(sample, may_add) for check in self._checks(sample.fields))

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        checks = _by_title(self._checks(sample.fields))
        judged = {
            t: check.grader.apply(sample, ask) for t, check in checks.items() if check.needs_a_model
        }
        grades = await together(judged) if judged else {}
        parts = {
            title: grades[title] if title in grades else await check.grader.apply(sample, ask)
            for title, check in checks.items()
        }
        if failure := failure_among(parts):
            return failure
        applied = {title: part for title, part in parts.items() if part.status != "skipped"}
        if not applied:
            return Grade("skipped", reason="no check applies", parts=parts)
        named: dict[str, float] = {}
        for title, part in applied.items():
            if name := checks[title].name:
                named[name] = min(named.get(name, 1.0), float(bool(part.passed)))
        unmet = {title: part for title, part in applied.items() if not part.passed}
        grade = scored(float(not unmet), "; ".join(map(_complaint, unmet.items())), named)
        grade.parts = parts
        if unmet and all(part.status == "invalid" for part in unmet.values()):
            return replace(self.invalid(grade.reason, parts), details=grade.details)
        return grade

    def kind(self, title: str, fields: Mapping[str, Any]) -> str:
        """Checks that share a name are of one kind, though their titles are numbered."""
        check = _by_title(self._checks(fields)).get(title)
        return check.title if check else title

    def judge(self, name: str) -> Spec:
        """With `model`, this looks up the names in a check."""
        if name not in self._spec.judges:
            raise UnplannedCheck(name)
        return self._spec.judges[name]

    def model(self, name: str) -> Spec:
        raise ValueError("data cannot name a model; remove it, and name the model with --judge")

    def _checks(self, fields: Mapping[str, Any]) -> list[_Check]:
        if not has_checks(fields):
            return []
        given = fields[CHECKS]
        if isinstance(given, str) and given.lstrip().startswith(("[", "{")):  # A table's cell.
            given = parse_json(given)
        listed = [given] if isinstance(given, dict) else given
        if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
            raise user_error("`checks` is not a list of graders", _FORM)
        if len(listed) > MAX_CHECKS:
            raise user_error(f"the sample has over {MAX_CHECKS} checks", "split it into several")
        return [self._numbered(number, each) for number, each in enumerate(listed, 1)]

    def _numbered(self, number: int, given: dict[str, Any]) -> _Check:
        try:
            return self._check_of(msgspec.json.encode(given))
        except UnplannedCheck:
            raise
        except HarnessError as error:
            problems = (Problem(f"check {number}: {p.cause}", p.fix) for p in error.problems)
            raise HarnessError(*problems) from None

    def _read(self, encoded: bytes) -> _Check:
        # Parquet and data frames give every check the keys of all the others, as nulls.
        given = _without_nulls(msgspec.json.decode(encoded))
        try:
            spec = read_check(given, self)
        except ValidationError as error:
            raise explain(error, given, None, "it") from None
        for cause in forbidden(spec, self._spec.judges.values()):
            raise user_error(cause, "put that grader under the eval's `graders`, with a `when`")
        grader = self._build(map_stages(spec, self._with_model))
        if not grader.scale:
            raise user_error("its judge neither passes nor fails", "give it `choice_scores`")
        return _Check(grader, spec.name or _title(given), spec.name, bool(judge_stages(spec)))

    def _with_model(self, stage: GraderSpec) -> GraderSpec:
        if not isinstance(stage, JudgeGraderSpec):
            return stage
        if self._spec.judge is None:
            raise UnplannedCheck(CRITERION_JUDGE)
        return stage.but(model=self._spec.judge.model, panel=self._spec.judge.panel)


def _without_nulls(check: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in check.items() if value is not None}
    if isinstance(kept.get("not"), dict):
        kept["not"] = _without_nulls(kept["not"])
    return kept


def _title(given: object) -> str:
    """A check that has no name goes by how it is written."""
    if isinstance(given, dict):
        text = ", ".join(f"{key}: {_title(value)}" for key, value in given.items())
    else:
        text = f"[{', '.join(map(_title, given))}]" if isinstance(given, list) else str(given)
    return text if len(text) <= _LONGEST_TITLE else f"{text[:_LONGEST_TITLE]}…"


def _by_title(checks: list[_Check]) -> dict[str, _Check]:
    found: dict[str, _Check] = {}
    for number, check in enumerate(checks, 1):
        found[f"{check.title} ({number})" if check.title in found else check.title] = check
    return found


def _complaint(check: tuple[str, Grade]) -> str:
    title, grade = check
    return f"{title} ({why(grade)})"
