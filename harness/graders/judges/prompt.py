"""Fills a judge's prompt with one sample."""

import re
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from harness.core.messages import (
    Message,
    Prompt,
    as_messages,
    as_text,
    is_chat,
    transcript,
    with_delegated,
)
from harness.core.reasoning import split_reasoning
from harness.core.records import Output, Sample
from harness.datasets.values import cell_text
from harness.errors import HarnessError, Problem, user_error
from harness.graders.judges.images import PromptImages
from harness.specs.graders import JudgeGraderSpec
from harness.specs.judge import TRANSCRIPT
from harness.specs.template import compile_template

_BEFORE_EXAMPLES = "People have judged the following examples. Hold to the same standard."
_AFTER_EXAMPLES = "The examples end here. Now judge a new case."


class JudgePrompt:
    def __init__(self, grader: JudgeGraderSpec, instruction: str, answer_count: int) -> None:
        self._grader = grader
        self._spec = grader.spec
        self._ending = f"\n\n{instruction}" if instruction else ""
        self._count = answer_count
        self._shown = sorted(self._spec.placeholders)
        swap = self._spec.swap
        self._answers = swap.fields if swap else tuple(self._spec.input_outputs.values())
        prompt = self._spec.prompt
        syntax = self._spec.template
        self._is_text = isinstance(prompt, str) and self._spec.format_type == "in_message"
        messages: list[Any] = (
            as_messages(prompt)
            if isinstance(prompt, str)
            else [message.model_dump(exclude_none=True) for message in prompt]
        )
        self._messages = [(m, compile_template(m["content"], syntax)) for m in messages]
        tags = {*self._spec.fence, *(name for each in self._spec.worked_examples for name in each)}
        self._tags = re.compile(rf"<\s*/?\s*(?:{'|'.join(map(re.escape, tags))})", re.I)
        self._examples = self._worked_examples()
        roles = [message["role"] for message in messages]
        self._first_user_turn = roles.index("user") if "user" in roles else 0

    def fill(self, sample: Sample) -> Prompt:
        images = PromptImages()
        values = self._values(sample, images)
        for name in values.keys() & self._spec.fence:
            values[name] = self._fenced(name, as_text(values[name]))
        texts = [template.fill(values) for _, template in self._messages]
        texts[self._first_user_turn] = self._examples + texts[self._first_user_turn]
        if self._ending:
            texts[-1] = texts[-1].removesuffix("\n") if self._ends_a_line else texts[-1]
            texts[-1] += self._ending
        if self._is_text and not images.parts:
            return texts[0]
        turns = []
        if self._spec.format_type == "out_message":
            for asked, answered in self._spec.input_outputs.items():
                turns += as_messages(sample.fields[asked])
                turns += as_messages(as_text(values[answered]), "assistant")
        turns += [m | {"content": text} for (m, _), text in zip(self._messages, texts, strict=True)]
        return images.added_to(turns)

    def check(self, sample: Sample) -> None:
        """Raises every problem that this sample's prompt would have, once it is answered."""
        asked_for = self._spec.input_outputs.values()
        fields = sample.fields | {a: "…" for a in asked_for if sample.fields.get(a) is None}
        problems: list[Problem] = []
        if self._spec.template == "braces" and not self._grader.allow_null:
            problems += [
                Problem(f"the prompt shows `{name}`, which is null or empty", "give it a value")
                for name in self._shown
                if name not in self._grader.args and _is_blank(name, fields.get(name, ""))
            ]
        try:
            self.fill(replace(sample, fields=fields))
        except HarnessError as error:
            problems += error.problems
        except KeyError as error:
            problems += user_error(f"the sample has no field {error}", "add it").problems
        if problems:
            raise HarnessError(*problems)

    def shown(self, sample: Sample) -> dict[str, Any]:
        """What the judge sees of this sample, by field: the question first, and answers last."""
        asked = self._spec.input_outputs
        values = self._values(sample, PromptImages())
        names = {*self._shown} & {*sample.fields, TRANSCRIPT}
        if self._spec.format_type == "out_message":
            names |= {*asked, *asked.values()}
        order = sorted(names, key=lambda name: (name in self._answers, name not in asked, name))
        return {name: values[name] for name in order if name not in self._grader.args}

    def _worked_examples(self) -> str:
        """They come before the prompt, where a provider can cache them, and are no template."""
        blocks = []
        images = PromptImages()
        for number, example in enumerate(self._spec.worked_examples, 1):
            lines = [f"Example {number}"]
            for name, value in example.items():
                if isinstance(value, list):
                    value = self._shown_list(value, name, images)
                if name != "choice":
                    lines.append(self._fenced(name, as_text(value)))
            blocks.append("\n".join([*lines, f"People chose: {example['choice']}"]))
        if images.parts:
            raise user_error("a worked example has an image", "describe it in words, or remove it")
        return "\n\n".join([_BEFORE_EXAMPLES, *blocks, _AFTER_EXAMPLES, ""]) if blocks else ""

    def _values(self, sample: Sample, images: PromptImages) -> dict[str, Any]:
        values = {"n": self._count, **sample.fields, **self._grader.args}
        for name in self._answers:
            if isinstance(values.get(name), str):
                text = _with_tool_calls(sample, name) or values[name]
                values[name] = self._shown_answer(text, sample.outputs.get(name), images)
        for name in self._shown:
            if name == TRANSCRIPT and name not in values:
                turns = [self._shown_turn(turn) for turn in _conversation(sample)]
                values[name] = transcript(images.marked(turns, name))
            elif isinstance(values.get(name), list):
                values[name] = self._shown_list(values[name], name, images)
        return values

    def _shown_answer(self, text: str, output: Output | None, images: PromptImages) -> str:
        if output is None:
            return text
        text += images.markers(output.messages[-1:])
        return _with_reasoning(text, output.reasoning if self._spec.show_reasoning else "")

    def _shown_turn(self, turn: Message) -> Message:
        content = turn.get("content") or ""
        if turn["role"] != "assistant" or not isinstance(content, str):
            return turn
        text, reasoning = split_reasoning(content)
        if self._spec.show_reasoning:
            text = _with_reasoning(text, turn.get("reasoning") or reasoning)
        return {**turn, "content": text}

    def _shown_list(self, items: list[Any], name: str, images: PromptImages) -> object:
        if is_chat(items):
            return images.marked(items, name)
        if any(isinstance(item, dict) and item.get("type") == "image_url" for item in items):
            return as_text(images.marked([{"role": "user", "content": items}], name))
        # `allow_null` asks for OpenAI Evals' rendering, which is Python's.
        if self._grader.allow_null:
            return items
        if name == "ideal" and all(type(item) in (str, int, float) for item in items):
            return _Alternatives(items)
        return Bullets(items) if all(isinstance(item, str) for item in items) else items

    @property
    def _ends_a_line(self) -> bool:
        return bool(self._messages[-1][0]["content"].endswith("\n"))

    def _fenced(self, name: str, text: str) -> str:
        # The text stays as it is. If it holds one of our tags, this fence takes a name that
        # depends on the whole text, which the text therefore cannot hold.
        if self._tags.search(text):
            name = f"{name}-{sha256(text.encode()).hexdigest()[:16]}"
        return f"<{name}>\n{text}\n</{name}>"


class _Alternatives(list[Any]):
    """References of which any one is right. It stays a list, for a Jinja loop."""

    def __str__(self) -> str:
        texts = list(map(cell_text, self))
        return ("\nOR\n" if any("\n" in text for text in texts) else " OR ").join(texts)


class Bullets(list[str]):
    def __str__(self) -> str:
        return self[0] if len(self) == 1 else "\n".join(f"- {text}" for text in self)


def _is_blank(name: str, value: object) -> bool:
    """Whether a field is empty where it should not be.

    Any other list may be empty, as the `context` of a search that found nothing.
    """
    return value is None or (value == [] and name in ("input", "ideal"))


def _conversation(sample: Sample) -> list[Message]:
    if sample.exchange:
        return sample.exchange
    fields = sample.fields
    output = sample.outputs.get("completion")
    logged, asked = fields.get("messages"), fields.get("input")
    if is_chat(logged) and any(turn["role"] == "assistant" for turn in logged):
        return with_delegated(logged, fields.get("delegated"))
    if asked in (None, "", []):
        cause = "the prompt has {transcript}, but the sample has no conversation"
        raise user_error(cause, "give it `messages`, or an `input`")
    answer = as_messages(as_text(fields.get("completion", "")), "assistant")
    history = asked if is_chat(asked) else as_messages(as_text(asked))
    return [*history, *(output.messages if output and output.messages else answer)]


def _with_tool_calls(sample: Sample, name: str) -> str:
    """An answer that ends in tool calls, with those calls. Empty for any other answer."""
    output, logged = sample.outputs.get(name), sample.fields.get("messages")
    turns = logged if is_chat(logged) else []
    if output and output.messages:
        turns = output.messages
    last = next((turn for turn in reversed(turns) if turn["role"] == "assistant"), None)
    if not (last and last.get("tool_calls")):
        return ""
    calls = transcript([{"role": "assistant", "tool_calls": last["tool_calls"]}])
    return f"{sample.fields[name]}\n{calls}".strip()


def _with_reasoning(answer: str, reasoning: str) -> str:
    return f"<think>\n{reasoning}\n</think>\n\n{answer}" if reasoning else answer
