"""A record as a chat, and as the two lines that preview it in a list."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from harness.core.messages import (
    as_messages,
    content_text,
    is_chat,
    json_text,
)
from harness.core.reasoning import after_reasoning
from harness.core.records import Record
from harness.labelling.question import Item
from harness.reports.run import Run
from harness.specs.judge import TRANSCRIPT
from harness.viewer.turns import Turn, turns

_PREVIEW_LENGTH = 300
_LONG_PREFIX = 60
"""A shared opening of this length would fill a row's preview."""


def conversation(run: Run, record: Record) -> list[Turn]:
    sample = record.sample
    answers = run.answers
    if _is_logged(record):
        found = turns(sample["messages"], sample.get("delegated"))
        said = [turn.text for turn in found if turn.role == "assistant"]
    elif record.calls and len(answers.input_fields) == 1:
        found = turns(record.calls[-1].prompt)
        said = []
    else:
        asked = [name for name in answers.input_fields or ["input"] if name in sample]
        found = [turn for name in asked for turn in _of_field(name, sample[name])]
        said = []
    for name in answers.fields:
        text, output = sample.get(name), record.outputs.get(name)
        if text is None or (said and name == "completion" and text in ("", *said)):
            continue
        title = name if len(answers.fields) > 1 else "assistant"
        # The stored message has the answer's reasoning, images and tool calls too.
        last = output.messages[-1:] if output else []
        whole = last and content_text(last[0].get("content")) == text
        found += _of_field(title, last if whole else text, "assistant")
    return found


def blind(item: Item) -> tuple[list[Turn], dict[str, Any]]:
    """What a person is shown to label, as a chat and as other fields."""
    fields = item.shown
    question = item.question
    fields.pop("criterion", None)
    asked = {name: fields.pop(name) for name in question.run.answers.input_fields if name in fields}
    answers = {name: fields.pop(name) for name in question.answer_fields}
    if is_chat(fields.get(TRANSCRIPT)):
        found = turns(fields.pop(TRANSCRIPT), fields.pop("delegated", None))
        said = ("", *(turn.text for turn in found))
        answers = {name: text for name, text in answers.items() if text not in said}
    else:
        found = [turn for name, value in asked.items() for turn in _of_field(name, value)]
    for name, text in answers.items():
        found += _of_field(name if len(answers) > 1 else "assistant", text, "assistant")
    return [replace(turn, reasoning="") for turn in found], fields


def other_fields(run: Run, record: Record) -> dict[str, Any]:
    """The fields that the conversation does not show."""
    shown = {"id", *(run.answers.input_fields or ["input"]), *run.answers.fields}
    if _is_logged(record):
        shown |= {"messages", "turns", "delegated"}
    return {name: value for name, value in record.sample.items() if name not in shown}


def question_previews(run: Run, records: Sequence[Record]) -> list[str]:
    """A long opening that a question shares with another, such as an instruction, is left out."""
    questions = [_question(run, record) for record in records]
    shared: dict[str, int] = {}
    for pair in pairwise(sorted(set(questions))):
        opening = commonprefix(pair)  # noqa: RUF071  These are texts, not paths.
        if len(opening) >= _LONG_PREFIX:
            # Back to the start of a nearby sentence or line, or else of a word.
            start = max(opening.rfind(end, -_LONG_PREFIX // 2) for end in (". ", ": ", "\n"))
            if start < 0:
                start = opening.rfind(" ")
            cut = start + 1 if start >= 0 else len(opening)
            shared |= {each: max(cut, shared.get(each, 0)) for each in pair}
    return [_cut(f"… {each[shared[each] :]}" if each in shared else each) for each in questions]


def answer_text(run: Run, record: Record) -> str:
    """The graded answer, or its tool calls if it has no text, or why there is none."""
    name = next(iter(run.answers.fields), "completion")
    answer, output = record.sample.get(name), record.outputs.get(name)
    if answer is None:
        return record.grade.reason if record.status == "failed" else ""
    if text := after_reasoning(json_text(answer)):
        return text
    calls = (call for turn in turns(output.messages if output else []) for call in turn.calls)
    return "\n".join(f"{call.name}({call.arguments})" for call in calls)


def answer_preview(run: Run, record: Record) -> str:
    return _cut(answer_text(run, record))


def _question(run: Run, record: Record) -> str:
    asked = record.sample.get(next(iter(run.answers.input_fields), "input"))
    if not (asked and is_chat(asked)):
        return "" if asked is None else json_text(asked)
    said = [turn for turn in asked if turn["role"] == "user"] or asked
    # A dialogue opens with its task. In a prompt, examples may come before the question.
    return content_text(said[0 if _is_logged(record) else -1].get("content"))


def _is_logged(record: Record) -> bool:
    """Whether `messages` holds the graded conversation, not one that the model answered anew."""
    output, messages = record.outputs.get("completion"), record.sample.get("messages")
    answered_anew = output and output.model and "messages" not in output.fields
    return bool(messages and is_chat(messages) and not answered_anew)


def _of_field(name: str, value: object, role: str = "user") -> list[Turn]:
    found = turns(value if value and is_chat(value) else as_messages(json_text(value), role))
    named = len(found) == 1 and name != "input"
    return [replace(found[0], title=name)] if named else found


def _cut(text: str) -> str:
    return text if len(text) <= _PREVIEW_LENGTH else f"{text[:_PREVIEW_LENGTH]}…"
