"""Gets a sample's answers: from the sample itself, or from the model under test."""

import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from harness.core.calls import Call, CallFailed, Reply, Request
from harness.core.messages import Message, Prompt, as_messages, as_text, is_chat
from harness.core.reasoning import split_reasoning
from harness.core.records import CHECKS, Output, Sample
from harness.graders.asking import reply_to
from harness.graders.grader import Ask
from harness.graders.graders import Graders
from harness.runs.prepare import Preparer
from harness.specs.answers import has_turns
from harness.specs.graders import judge_stages
from harness.specs.judge import laid_out
from harness.specs.model import ModelSpec
from harness.specs.run import RunSpec

_ANSWER = "completion"
_REFERENCES = ("id", "input", "ideal", "choice", "rubric", "rubrics")
"""An app may not replace these fields, since its answer is graded against them."""


class Responder:
    """Holds no file and no model. Each input is answered once, however many graders read it."""

    def __init__(
        self, spec: RunSpec, shots: list[Message], preparer: Preparer, graders: Graders
    ) -> None:
        self._spec = spec
        self._eval = spec.eval
        self._shots = shots
        self._preparer = preparer
        self._answers = spec.eval.answers
        self._system = spec.eval.system_template
        self._fields = self._answers.fields
        tools = {"tools": list(spec.eval.tools)} if spec.eval.tools else {}
        self._params = spec.eval.params | tools
        self._has_app = any(model.provider == "py" for model in spec.models)
        specs = spec.eval.named_graders
        self._references = {*_REFERENCES}
        if cluster := spec.eval.cluster:
            self._references |= {cluster, cluster.partition(".")[0]}
        self._references.update(*(graders[n].reads for n in specs if not judge_stages(specs[n])))
        self._references.update(*(formula.fields for formula in graders.main.formulas))
        self._checks = graders.get(CHECKS)
        is_read = bool(self._checks) or "messages" in graders.main.reads
        is_one_reply = self._answers.count == 1 and self._answers.inputs.get(_ANSWER) == "input"
        self._gives_exchange = is_read and is_one_reply

    def may_add(self, field: str) -> bool:
        """Whether an answer could give a sample this field. An app may return any."""
        return self._has_app or field in ("input", "messages", *self._fields)

    async def respond(self, sample: Sample, ask: Ask, calls: list[Call]) -> None:
        """Adds to the sample and to `calls` as it goes, so a failure keeps what came before."""
        if sample.unreadable:
            raise CallFailed(sample.unreadable)
        fields = sample.fields
        answered = dict[str, str]()
        for name in self._fields:
            asked = self._answers.inputs.get(name)
            if source := self._preparer.brought(fields, name) or answered.get(asked or ""):
                take_answer(sample, source, name)
            elif asked is not None:
                await self._generate(sample, asked, name, ask, calls)
                answered[asked] = name
        if self._gives_exchange:
            sample.exchange = self._exchange(sample)

    def _exchange(self, sample: Sample) -> list[Message]:
        """Graders see the eval's `system` and `prompt` whether or not the model calls a tool."""
        fields, output = sample.fields, sample.outputs.get(_ANSWER)
        if not (output and output.model) or "messages" in output.fields:
            return []
        first = self._preparer.message(fields) if self._eval.prompt else fields["input"]
        reply = output.messages or as_messages(fields[_ANSWER], "assistant")
        return [*as_messages(self._opening(first, fields, [])), *reply]

    async def _generate(
        self, sample: Sample, asked: str, name: str, ask: Ask, calls: list[Call]
    ) -> None:
        if self._spec.regrades:
            raise CallFailed("the regraded run has no answer here; resume that run, then regrade")
        models = self._spec.models
        count = self._answers.count
        layout = self._answers.template
        if count == 1 or not layout:
            sample.fields[name] = await self._converse(
                sample, asked, name, models[0], 0, ask, calls
            )
            return
        texts = [
            await self._converse(
                sample, asked, f"{name} {n + 1}", models[n % len(models)], n, ask, calls
            )
            for n in range(count)
        ]
        sample.fields[name] = laid_out(layout, texts)

    async def _converse(
        self,
        sample: Sample,
        asked: str,
        name: str,
        model: ModelSpec,
        number: int,
        ask: Ask,
        calls: list[Call],
    ) -> str:
        """Stores the output under `name`, and returns its text."""
        fields = sample.fields
        output = Output(model.name)
        scripted = asked == "input" and has_turns(fields)
        first, *later = fields["turns"] if scripted else [fields[asked]]
        if asked == "input" and self._eval.prompt:
            first = self._preparer.message(fields)
        opening = self._opening(first, fields, self._shots)
        added: dict[str, Any] = {}
        for turn in [None, *later]:
            if turn:
                output.messages += as_messages(turn)
            prompt = [*as_messages(opening), *output.messages] if turn else opening
            request = Request(
                prompt, self._params, self._eval.defaults, draw=(sample.repeat, number)
            )
            request.sample = dict(fields) if self._has_app else {}
            reply = await reply_to(request, model, ask, calls)
            before = len(output.messages)
            output.messages += reply.messages or [_as_message(reply)]
            added |= reply.fields
            if output.messages[-1].get("tool_calls"):
                break  # Only the call's result may follow it, and there is none.
        self._refuse_overwriting(added, fields, model)
        if scripted:
            added["input"] = [*as_messages(first), *output.messages[:before]]
        if len(output.messages) > 1 or output.messages[0].get("tool_calls"):
            added["messages"] = [*as_messages(self._opening(first, fields, [])), *output.messages]
        if self._answers.count == 1:
            fields |= added
            output.fields = list(added)
        sample.outputs[name] = output
        return reply.text

    def _opening(self, given: Any, fields: Mapping[str, Any], shots: list[Message]) -> Prompt:
        prompt: Prompt = given if isinstance(given, list) else str(given)
        system = self._system.fill(fields) if self._system else self._eval.system
        if not (shots or system) and self._eval.input_role == "user":
            return prompt
        *earlier, last = as_messages(prompt, self._eval.input_role)
        return [*(as_messages(system, "system") if system else []), *earlier, *shots, last]

    def _refuse_overwriting(
        self, added: dict[str, Any], fields: Mapping[str, Any], model: ModelSpec
    ) -> None:
        """An app must not decide what it is graded against."""
        checks = self._checks.for_sample(fields) if self._checks and added else ()
        references = self._references.union(*(f.fields for each in checks for f in each.formulas))
        for name in added.keys() & references & fields.keys():
            if added.pop(name) != fields[name]:
                raise CallFailed(f"{model.name} returned its own `{name}`, which the sample has")


def take_answer(sample: Sample, source: str, name: str) -> None:
    """Makes the answer in the field `source` the text that graders find under `name`."""
    given = sample.fields[source]
    output = sample.outputs.get(source) or Output()
    if type(given) is not str:
        is_json = isinstance(given, dict | list) and not (given and is_chat(given))
        given = json.dumps(given, ensure_ascii=False) if is_json else as_text(given)
    sample.fields[name], reasoning = split_reasoning(given)
    if reasoning:
        said: Message = {
            "role": "assistant",
            "content": sample.fields[name],
            "reasoning": reasoning,
        }
        output = replace(output, messages=[said])
    sample.outputs[name] = output


def _as_message(reply: Reply) -> Message:
    message: Message = {"role": "assistant", "content": reply.text}
    if reply.tool_calls:
        message["tool_calls"] = reply.tool_calls
    if reply.reasoning:
        message["reasoning"] = reply.reasoning
    return message
