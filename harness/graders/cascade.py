"""A cheap rule first, and a judge for what the rule did not accept."""

from hashlib import blake2b

from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.grader import CORRECT, INCORRECT, Ask, Grader
from harness.graders.rule import Rule
from harness.specs.answers import answers_for
from harness.specs.graders import CascadeSpec


class Cascade(Grader):
    scale: tuple[float, float] | None = (0.0, 1.0)
    choices: tuple[str, ...] = (CORRECT, INCORRECT)
    scores = Rule.scores

    def __init__(self, spec: CascadeSpec, rule: Grader, judge: Grader) -> None:
        if spec.higher_is_better is False:
            raise user_error("a cascade scores what it accepts", "give its stages the direction")
        self.spec = spec
        self._rule = rule
        self._judge = judge
        self._best = {"rule": _best("rule", rule), "judge": _best("judge", judge)}
        self.made_of([rule, judge])
        if answers_for([spec.rule]).inputs.keys() - answers_for([spec.judge]).inputs.keys():
            raise user_error(
                "the cascade's rule and judge read the answer from different fields",
                "give both the same `input_outputs`; a rule reads `completion`",
            )

    def prepare(self, sample: Sample) -> Sample:
        return self._judge.check(self._rule.check(sample))

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        return await self.grade_after(await self._rule.apply(sample, ask), sample, ask)

    async def grade_after(self, rule: Grade, sample: Sample, ask: Ask) -> Grade:
        parts = {"rule": rule}
        accepted = self.accepts("rule", parts["rule"])
        if not accepted or self.spec.parallel or _draw(sample.id) < self.spec.audit:
            parts["judge"] = await self._judge.apply(sample, ask)
        name = "rule" if accepted or parts["judge"].status == "skipped" else "judge"
        decider = parts[name]
        details = {"decided_by": name}
        if decider.status != "graded":
            score = 0.0 if decider.status == "invalid" else None
            return Grade(
                decider.status, score, decider.choice, decider.reason, parts=parts, details=details
            )
        correct = self.accepts(name, decider)
        choice = CORRECT if correct else INCORRECT
        grade = Grade(
            "graded", float(correct), choice, decider.reason, parts=parts, details=details
        )
        if decider.at_best is not None and self.part(name).merit(decider.at_best) == 1:
            grade.at_best = 1.0
        return grade

    def accepts(self, stage: str, grade: Grade) -> bool:
        # By the choice, since a score that is weighted by logprobs never reaches the top.
        decided = is_firm(grade) if stage == "rule" else grade.status == "graded"
        return decided and grade.choice in self._best[stage] and grade.at_best is None

    def part(self, name: str) -> Grader:
        return self._rule if name == "rule" else self._judge


def is_firm(grade: Grade) -> bool:
    """Whether a stage decided, and did not abstain or guess."""
    return grade.status == "graded" and grade.choice != "unsure" and "guess" not in grade.details


def _best(name: str, stage: Grader) -> set[str]:
    if stage.scale is None or stage.scores is None:
        raise user_error(
            f"the cascade's {name} gives no score, so it can accept nothing",
            "add `choice_scores` to its spec; the highest score accepts",
        )
    if stage.pass_threshold is not None and not isinstance(stage, Rule):
        return {choice for choice, score in stage.scores.items() if stage.passes(score)}
    return {choice for choice, score in stage.scores.items() if stage.merit(score) == 1}


def _draw(sample_id: str) -> float:
    """A number in [0, 1) that is the same for this sample in every run."""
    digest = blake2b(sample_id.encode(errors="surrogatepass"), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
