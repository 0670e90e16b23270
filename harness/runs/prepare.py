"""Checks each sample, and gives it the form that its graders need, before any call."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from harness.core.messages import is_chat
from harness.core.records import CHECKS, Sample
from harness.datasets.slices import cluster_name
from harness.errors import HarnessError, Problem, nearest, user_error
from harness.graders.checks import UnplannedCheck, has_checks
from harness.graders.consensus import with_label
from harness.graders.graders import Graders
from harness.graders.judges.prompt import Bullets
from harness.graders.labels import refuse_export
from harness.graders.rule import ideals
from harness.runs.names_read import NamesRead
from harness.specs.answers import has_turns
from harness.specs.eval import CLASSIFICATION
from harness.specs.graders import SHORT_FORMS, judge_stages
from harness.specs.run import RunSpec

MAX_TURNS = 200
"""Each turn is sent and stored with all those before it."""


class Preparer:
    def __init__(self, spec: RunSpec, graders: Graders, finds_checks: bool = False) -> None:
        """With `finds_checks`, checks that no grader reads raise `UnplannedCheck`."""
        self._finds_checks = finds_checks and not spec.eval.checks
        self._spec = spec
        self._graders = graders
        self._answers = spec.eval.answers
        self._system = spec.eval.system_template
        self._first = True
        # An answer under another name, such as a pairwise judge's, may come as `completion`.
        is_other = "completion" in {*graders.main.reads, *self._answers.compared}
        shared = "completion" in self._answers.inputs or not is_other
        self._may_be_completion = {
            answer for answer, asked in self._answers.inputs.items() if shared and asked == "input"
        }
        self.awaiting_app: list[str] = []
        """The graders that read a field which only the app's answer can bring."""
        self.app_fields: set[str] = set()
        self.names = NamesRead(graders.main.formulas, has_a_model=bool(spec.models))
        self._prompt = spec.eval.prompt_template

    @property
    def reads(self) -> set[str]:
        """The fields to which a table's headers are matched."""
        spec = self._spec.eval
        answers = self._answers
        names = {"id", "repeat", "messages", "turns", *answers.fields, *answers.input_fields}
        if CLASSIFICATION in spec.metrics or CHECKS in self._graders:
            names |= {"ideal"}
        if spec.metaeval:
            names |= {"choice", "annotators"}
        if spec.cluster:
            names |= {spec.cluster}
        names |= {CHECKS, *(self._prompt.names if self._prompt else ())}
        return names | self._graders.main.reads | (self._system.names if self._system else set())

    @property
    def answer_fields(self) -> set[str]:
        """The fields in which a row may bring an answer that the model would otherwise write."""
        return {*self._answers.inputs, *(["completion"] if self._may_be_completion else [])}

    def brought(self, fields: Mapping[str, Any], answer: str) -> str | None:
        """The field in which the sample brings this answer, if it does."""
        if fields.get(answer) is not None:
            return answer
        shared = answer in self._may_be_completion and fields.get("completion") is not None
        return "completion" if shared else None

    def unanswered(self, fields: Mapping[str, Any]) -> list[str]:
        return [answer for answer in self._answers.inputs if not self.brought(fields, answer)]

    def with_input(self, sample: Sample) -> Sample:
        """Where a row has no `input`, judges and people are shown the eval's `prompt` as that."""
        fields = sample.fields
        if not self._prompt or fields.get("input") is not None or self._answers.built:
            return sample
        if not self.unanswered(fields) and not self._prompt.names <= fields.keys():
            return sample
        return replace(sample, fields=fields | {"input": self.message(fields)})

    def message(self, fields: Mapping[str, Any]) -> str:
        """The eval's `prompt`, filled from the sample."""
        assert self._prompt
        if has_turns(fields):
            raise user_error("`prompt` is one message, but the sample has `turns`", "keep one")
        shown = dict(fields)
        for name in self._prompt.names & fields.keys():
            value = fields[name]
            if value is None and self._spec.eval.template == "braces":
                raise user_error(f"`prompt` shows `{name}`, which is null", "give it a value")
            if value and is_chat(value):
                cause = f"`prompt` shows `{name}`, which holds turns or images"
                raise user_error(cause, "use `system` in place of `prompt`")
            if isinstance(value, list) and all(isinstance(item, str) for item in value):
                shown[name] = Bullets(value)
        return self._prompt.fill(shown)

    def prepare(self, sample: Sample) -> Sample:
        """Raises every problem that would keep this sample from being graded."""
        spec = self._spec
        problems = list[Problem]()
        unanswered = self.unanswered(sample.fields)
        if self._finds_checks and has_checks(sample.fields):
            raise UnplannedCheck
        if CHECKS not in sample.fields and _looks_like_checks(sample.fields.get("check")):
            raise user_error("the sample has `check`, which nothing reads", "rename it to `checks`")
        sample = self.with_input(sample)
        if has_turns(sample.fields) and not (unanswered or "input" in sample.fields):
            cause = "the sample has several `turns`, but only one stored answer"
            raise user_error(cause, "store the whole conversation under `messages`")
        # A stored answer was given to the options as they were laid out then.
        if not (spec.regrades and self._answers.built and "input" in sample.fields):
            sample = self._for_graders(sample, bool(unanswered), problems)
        fields = sample.fields
        if not problems:
            self.names.note(sample, self._graders.get(CHECKS))
        if unanswered and not spec.regrades:
            problems += self._problems_of_asking(unanswered, fields)
        elif spec.models and not (spec.regrades or spec.eval.metaeval) and _awaits_reply(fields):
            cause = "the conversation ends with a user's turn, so it may be a log or a prompt"
            fix = "to grade a log, name no MODEL; to have MODEL answer, set"
            problems.append(Problem(cause, f"{fix} `fields: {{input: messages}}`"))
        if (cluster := spec.eval.cluster) and not cluster_name(fields, cluster):
            fix = nearest(cluster, fields.keys() - {cluster}, "give every sample its group")
            problems.append(Problem(f"the sample has no `{cluster}` to cluster by", fix))
        if CLASSIFICATION in spec.eval.metrics:
            ideals(fields)
        if spec.eval.metaeval:
            try:
                if "choice" not in {*spec.eval.fields, *spec.eval.derive}:
                    fix = "name the column of people's labels, as in --label {}"
                    refuse_export(sample, self._graders.main.choices, fix)
                sample = replace(sample, fields=with_label(fields, self._graders.main))
            except HarnessError as error:
                problems += error.problems
        self._first = False
        if problems:
            raise HarnessError(*problems)
        return sample

    def _for_graders(self, sample: Sample, unanswered: bool, problems: list[Problem]) -> Sample:
        if unanswered and self._spec.regrades and not self._answers.built and not sample.outputs:
            return sample  # Its call failed, so it lacks whatever else the answer would have added.
        scripted = unanswered and has_turns(sample.fields) and "input" not in sample.fields
        for name, grader in self._graders.items():
            if unanswered and name in self.awaiting_app:
                continue
            try:
                if scripted:
                    grader.check(
                        replace(sample, fields=sample.fields | _history_to_come(sample.fields))
                    )
                else:
                    sample = grader.check(sample)
            except UnplannedCheck:
                raise
            except HarnessError as error:
                if self._first and unanswered and (lacking := self._left_to_app(name, sample)):
                    self.awaiting_app.append(name)
                    self.app_fields |= lacking
                else:
                    problems += error.problems
        return sample

    def _left_to_app(self, name: str, sample: Sample) -> set[str]:
        """The fields that a judge shows and the sample lacks, if an app could return them."""
        if not any(model.provider == "py" for model in self._spec.models):
            return set()
        stages = judge_stages(self._spec.eval.named_graders[name])
        shown = {field for s in stages for field in s.spec.placeholders - s.args.keys()}
        lacking = shown - {*sample.fields, *self._answers.inputs, "transcript", "criterion", "n"}
        if has_turns(sample.fields):
            lacking -= {"input"}
        return set() if lacking & {"input", "ideal", *self._answers.compared} else lacking

    def _problems_of_asking(self, answers: list[str], fields: dict[str, Any]) -> Iterator[Problem]:
        if not self._spec.models:
            otherwise = (
                "add it" if self._spec.eval.metaeval else "add it, or name a MODEL to answer"
            )
            for answer in answers:
                fix = nearest(answer, fields.keys() - {answer}, otherwise)
                yield Problem(f"the sample has no `{answer}` to judge", fix)
            return
        for asked in dict.fromkeys(self._answers.inputs[answer] for answer in answers):
            if asked == "input" and has_turns(fields):
                yield from _turn_problems(fields)
            elif asked == "input" and self._prompt:
                if not self.message(fields).strip():
                    yield Problem("`prompt` is blank for this sample", "fill its fields in")
            elif asked not in self._answers.built:
                yield from _input_problems(asked, fields)
        try:
            if self._system:
                self._system.fill(fields)
        except HarnessError as error:
            yield from (Problem(f"`system`: {each.cause}", each.fix) for each in error.problems)


def _awaits_reply(fields: Mapping[str, Any]) -> bool:
    turns = fields.get("messages")
    return is_chat(turns) and bool(turns) and turns[-1]["role"] == "user"


def _input_problems(name: str, fields: Mapping[str, Any]) -> Iterator[Problem]:
    if name not in fields:
        fix = f"fill it in, or name its column with `fields: {{{name}: COLUMN}}`"
        yield Problem(f"the sample has no `{name}`", nearest(name, fields, fix))
        return
    value = fields[name]
    if type(value) in (str, int, float) or (value and is_chat(value)):
        texts = [message.get("content") for message in value] if is_chat(value) else [value]
        if all(text is None or not str(text).strip() for text in texts):
            yield Problem(f"`{name}` is blank", "fill it in, or remove the row")
    else:
        fix = 'give text, or a list of {"role": ..., "content": ...}'
        yield Problem(f"`{name}` is neither text nor chat messages", fix)


def _history_to_come(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The `input` that scripted turns will have, with a mark for each reply."""
    history = []
    for turn in fields["turns"]:
        history.append({"role": "user", "content": str(turn)})
        history.append({"role": "assistant", "content": "…"})
    return {"input": history[:-1]}


def _turn_problems(fields: Mapping[str, Any]) -> Iterator[Problem]:
    turns = fields["turns"]
    if not (turns and all(isinstance(turn, str) and turn.strip() for turn in turns)):
        yield Problem("`turns` is not a list of user messages", 'write it as ["Hi.", "And then?"]')
    if len(turns) > MAX_TURNS:
        yield Problem(f"`turns` is over the limit of {MAX_TURNS} messages", "split the script")
    if "input" in fields:
        yield Problem("the sample has both `turns` and a chat as its `input`", "keep one")


def _looks_like_checks(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and not first.keys().isdisjoint(SHORT_FORMS)
