"""An eval's graders, by name."""

from collections.abc import Callable, Mapping

from harness.core.records import MAIN, Grade, Record, Sample
from harness.errors import nearest, user_error
from harness.graders.build import build_grader
from harness.graders.cascade import Cascade
from harness.graders.grader import Ask, Grader
from harness.graders.overall import Overall
from harness.graders.wrapper import together
from harness.specs.graders import GraderSpec, judge_stages, own_name, stages

_SCRUBBED = "a secret was removed from the stored answer, so no rule can grade it"
_ANSWER_TEXT = frozenset({"completion", "json", "messages"})


class Graders(dict[str, Grader]):
    def __init__(
        self,
        specs: Mapping[str, GraderSpec],
        build: Callable[[GraderSpec], Grader] = build_grader,
        scale: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        """`scale` is that of the mean of several."""
        super().__init__({name: build(spec) for name, spec in specs.items()})
        self.named = [name for name in specs if name != MAIN]
        """The graders that are shown beside the eval's own score. A lone `grader` is that score."""
        self.lone_name = own_name(specs[MAIN]) if MAIN in specs else None
        """What gates and comparisons may call a lone `grader`."""
        self.names = [self.lone_name] if self.lone_name else self.named
        self.named_with_scores = [name for name in self.named if self[name].scale]
        self._overall = Overall(self, scale)
        self._rules = [name for name, spec in specs.items() if not judge_stages(spec)]
        self._guarded = [n for n, spec in specs.items() if _is_guarded_judge(spec, self[n])]
        self.with_rules = [n for n, spec in specs.items() if stages(spec) != judge_stages(spec)]
        self.with_rules += self._guarded
        """The graders that need an answer's true text."""
        self.main = self.get(MAIN, self._overall)
        self.with_main = {MAIN: self.main} | self
        """Each grader that has figures."""

    def pick(self, name: str | None) -> str:
        """The grader that `--grader` means. Where there is one, it may go unnamed."""
        if name is not None and name in self:
            return name
        if not self.named or (name is None and len(self) == 1):
            return next(iter(self))
        choose = f"add --grader with one of {', '.join(self)}"
        if name is None:
            raise user_error("the eval has several graders", choose)
        raise user_error(f"the eval has no grader named {name!r}", nearest(name, self, choose))

    async def grade(self, sample: Sample, ask: Ask) -> tuple[Grade, dict[str, Grade]]:
        """The main grade, and those by name. A grade that the sample brings is kept."""
        grades = dict(sample.grades)
        if sample.scrubbed:
            for name in self.with_rules:
                grades[name] = grades.get(name) or await self._without_its_rule(name, sample, ask)
        if not self.named:
            return grades.get(MAIN) or await self.main.apply(sample, ask), {}
        for name in self._rules:  # A rule is too quick for a task of its own.
            grades[name] = grades.get(name) or await self[name].apply(sample, ask)
        if len(grades) < len(self) or sample.grades or sample.scrubbed:
            waiting = (name for name in self if name not in grades)
            grades |= await together({name: self[name].apply(sample, ask) for name in waiting})
            grades = {name: grades[name] for name in self}
        return self._overall.of(grades), grades

    def without_answer(
        self, sample: Sample, failure: Grade, may_add: Callable[[str], bool]
    ) -> dict[str, Grade]:
        """The named grades of a sample that got no answer. Empty if each is just the `failure`.

        A grader that would have skipped any answer is not held to account for the missing one.
        `may_add` tells whether an answer could have added a field.
        """
        if sample.unreadable:
            return {}
        skipped = {n: Grade("skipped") for n in self.named if self[n].skips(sample, may_add)}
        return {name: skipped.get(name, failure) for name in self.named} if skipped else {}

    def mark_passes(self, record: Record) -> None:
        """Sets `passed` on a record that was stored without it."""
        for name, grader in self.items():
            grade = record.grade_by(name)
            grade.passed = grader.has_passed(grade)
        if record.named_grades:
            record.grade.passed = self._overall.of(record.named_grades).passed

    async def _without_its_rule(self, name: str, sample: Sample, ask: Ask) -> Grade:
        """The sample has lost a secret, so only a grade from before that can stand for the rule."""
        grader = self[name]
        rule = sample.rule_grades.get(name) or grader.settled(grader.invalid(_SCRUBBED))
        if isinstance(grader, Cascade) and rule.status != "skipped":
            return grader.settled(await grader.grade_after(rule, sample, ask))
        if name in self._guarded and name in sample.rule_grades and rule.status != "skipped":
            return grader.settled(await grader.grade(sample, ask))  # Its condition had held.
        return rule


def _is_guarded_judge(spec: GraderSpec, grader: Grader) -> bool:
    """A `when` that reads the answer is a rule, though the rest of the grader is a judge."""
    reads_the_answer = any(each.names & _ANSWER_TEXT for each in grader.formulas)
    return reads_the_answer and stages(spec) == judge_stages(spec)
