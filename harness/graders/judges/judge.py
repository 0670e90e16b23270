"""The judge grader: fill the prompt, ask a model, read its choice, look up the score."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from harness.core.calls import Call, CallFailed, Reply, Request
from harness.core.messages import Prompt, as_messages
from harness.core.reasoning import after_reasoning
from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.asking import reply_to
from harness.graders.grader import Ask, Grader
from harness.graders.judges.instructions import instruction, response_format
from harness.graders.judges.probabilities import choice_probabilities
from harness.graders.judges.prompt import JudgePrompt
from harness.graders.judges.replies import ReadReply, ReplyReader
from harness.graders.verdicts.rules import UNREAD
from harness.specs.graders import JudgeGraderSpec
from harness.specs.judge import INVALID, MAX_CHOICES, TRANSCRIPT, EvalType
from harness.specs.model import ModelSpec

_JSON_ROOM = 32
"""A token limit below this may leave no room for a JSON object around the choice."""


class JudgeGrader(Grader):
    def __init__(self, grader: JudgeGraderSpec, model: ModelSpec | None, seat: int = 0) -> None:
        """`seat` tells apart the members of a panel that are the same model."""
        spec = self._spec = grader.spec
        # Until a run names its models, two stand in for `from_models`.
        count = 2 if grader.multicomp_n == "from_models" else grader.multicomp_n
        if count > MAX_CHOICES:
            raise user_error(f"`multicomp_n` is over {MAX_CHOICES:,}", "show the judge fewer")
        self.choices = spec.choices(count)
        self.scores = spec.scores(count)
        _check_count(grader, count, self.choices, self.scores)
        worth = [self.scores[choice] for choice in self.choices] if self.scores else []
        self.scale = (min(worth), max(worth)) if worth else None
        self.reads = spec.placeholders
        if TRANSCRIPT in self.reads and TRANSCRIPT not in spec.input_outputs.values():
            self.reads |= {"messages", "input", "completion"}
        self._model = model
        self._seat = seat
        # A local model picks a choice by likelihood, so it is asked for nothing else.
        self._picks = model is not None and model.provider == "hf"
        self._between = bool(spec.range) and not self._picks
        self._reader = ReplyReader(spec, self.choices, self._picks)
        self._choice_alone = instruction(
            "classify", self.choices, None if self._picks else spec.json_field, self._between
        )
        if self._picks:
            ending = self._choice_alone
        elif spec.instruction is None:
            field = self._reader.field if spec.structured else spec.json_field
            ending = instruction(spec.eval_type, self.choices, field, self._between)
        else:
            ending = spec.instruction
        self._prompt = JudgePrompt(grader, ending, count)
        self._params = spec.params | grader.params
        self._defaults = {"temperature": 0} | spec.defaults
        if spec.logprobs and not self._picks:
            self._defaults |= {"logprobs": True, "top_logprobs": 20}

    def prepare(self, sample: Sample) -> Sample:
        self._prompt.check(sample)
        return sample

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        model = self._model
        assert model is not None, "a run gives every judge its model"
        calls: list[Call] = []
        prompt = self._prompt.fill(sample)
        eval_type = self._spec.eval_type
        request = self._request(prompt, sample, eval_type, self._spec.structured)
        try:
            reading = self._reader.read(await reply_to(request, model, ask, calls), eval_type)
        except CallFailed as error:
            return Grade("failed", reason=f"judge {model.name}: {error}", calls=calls)
        if reading.verdict.declared:
            return self._scored(reading, calls)

        follow_up: Prompt = [
            *as_messages(prompt),
            # Some providers refuse an empty turn.
            {"role": "assistant", "content": reading.reply.text.strip() or "…"},
            {"role": "user", "content": self._choice_alone},
        ]
        limit = replace(request, params=self._params | model.params).token_limit or _JSON_ROOM
        # A user's class gets each field as a keyword, and has no way to refuse one.
        structured = limit >= _JSON_ROOM and model.provider != "completion_fn"
        request = self._request(follow_up, sample, "classify", structured)
        try:
            second = self._reader.read(await reply_to(request, model, ask, calls), "classify")
        except CallFailed as error:
            if reading.verdict == UNREAD:
                return Grade("failed", reason=f"judge {model.name}: {error}", calls=calls)
        else:
            if second.verdict.declared and not self._reader.ends_otherwise(second):
                reading = second._replace(how="follow-up")
            elif reading.verdict == UNREAD:
                reading = second._replace(how="inferred")
        return self._scored(reading, calls)

    def _request(
        self, prompt: Prompt, sample: Sample, eval_type: EvalType, structured: bool
    ) -> Request:
        def has_verdict(reply: Reply) -> bool:
            answer = replace(reply, text=after_reasoning(reply.text))
            return self._reader.read(answer, eval_type).verdict != UNREAD

        choices = self.choices if self._picks else ()
        defaults = self._defaults
        if structured and not self._picks:
            schema = response_format(eval_type, self.choices, self._reader.field, self._between)
            defaults = defaults | {"response_format": schema}
        draw = (sample.repeat, self._seat)
        return Request(prompt, self._params, defaults, choices, draw, reusable=has_verdict)

    def _scored(self, reading: ReadReply, calls: list[Call]) -> Grade:
        verdict, how, reply = reading
        kept = [
            replace(c, reply=replace(c.reply, tokens=())) if c.reply.tokens else c for c in calls
        ]
        if verdict == UNREAD:
            cut_off = any(call.reply.cut_off for call in calls)
            reason = "the token limit cut the judge off" if cut_off else "the judge gave no verdict"
            return Grade("invalid", self.scale and self.scale[0], INVALID, reason, kept)
        grade = Grade("graded", None, verdict.choice, reading.line, kept, details={"read": how})
        if not (self.scores and self.scale):
            return grade
        grade.score = self.scores[verdict.choice] if verdict.rating is None else verdict.rating
        if not self._spec.logprobs:
            return grade
        chances = choice_probabilities(reply, verdict, self.choices, whole=self._picks)
        grade.details["probabilities"] = chances
        if chances and self._spec.threshold:
            worse, better = sorted(self.choices, key=self.scores.__getitem__)
            # Rounded, since a probability of exactly the threshold comes back from its logarithm.
            passes = round(chances.get(better, 0), 12) >= self._spec.threshold
            grade.choice = better if passes else worse
            grade.score = self.scores[grade.choice]
        elif chances:
            weighted = math.fsum(self.scores[choice] * p for choice, p in chances.items())
            grade.score = min(max(weighted, self.scale[0]), self.scale[1])
        return grade


def _check_count(
    grader: JudgeGraderSpec,
    count: int,
    choices: tuple[str, ...],
    scores: Mapping[str, float] | None,
) -> None:
    judge = f"the judge {grader.spec.name!r}"
    if count > 1 and not grader.spec.output_template:
        raise user_error(f"{judge} cannot lay out {count} answers", "give it an `output_template`")
    if len(choices) < 2:
        raise user_error(f"{judge} picks among several answers", "set `multicomp_n` to 2 or more")
    if scores is not None and (unscored := set(choices) - scores.keys()):
        raise user_error(f"{judge} has no score for {min(unscored)!r}", "add it to `choice_scores`")
