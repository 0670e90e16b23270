"""A prompt as a local model's tokens. Special-token text inside it stays text."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from jinja2 import TemplateError

from harness.core.calls import CallFailed
from harness.core.messages import (
    Message,
    Prompt,
    answered_calls,
    as_messages,
    as_text,
    content_text,
    transcript,
)
from harness.core.reasoning import after_reasoning

Tokens = tuple[int, ...]

TEMPLATE_DATE = datetime(2026, 1, 1)
"""What a chat template gets for today's date, so that a prompt is the same on any day."""

# A template cannot be handed a function, so this macro replaces the one that reads the clock.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format | replace('%-', '%')"
    + "".join(f" | replace('%{c}', '{TEMPLATE_DATE:%{c}}')" for c in "aAbBdeFHIjmMpSTyY")
    + " }}{% endmacro %}\n"
)
_LAST_TAG = re.compile(r"(?P<bracket>[<\[])(?P<rest>[\w:]+[>\]])\s*\Z")


class Encoded(NamedTuple):
    prompt: Tokens
    choices: dict[str, Tokens]
    """The tokens with which each choice would follow the prompt."""
    opening: str
    """The start of the reply, where the chat template has written it: a tag such as `<think>`."""


def encode(tokenizer: Any, prompt: Prompt, choices: tuple[str, ...], chat: bool) -> Encoded:
    messages = [_text_only(message) for message in as_messages(prompt)]
    try:
        to_ids = _chat if chat else _plain
        ids = to_ids(tokenizer, messages, bool(choices))
    except (TemplateError, TypeError, ValueError) as error:
        raise CallFailed(f"the model's tokenizer refuses this prompt: {error}") from None
    if not ids:
        raise CallFailed("the prompt is empty")

    def tokens(text: str) -> Tokens:
        return tuple(tokenizer.encode(text, add_special_tokens=False))

    opening = ""
    if chat and (tag := _open_reasoning_tag(tokenizer.decode(ids[-16:]))):
        if choices:  # Inside the block, the next token would start a thought and not a verdict.
            ids += tokens(f"\n{tag['bracket']}/{tag['rest']}\n\n")
        else:
            opening = tag[0]
    space = "" if chat else " "
    return Encoded(tuple(ids), {choice: tokens(space + choice) for choice in choices}, opening)


def _open_reasoning_tag(ending: str) -> re.Match[str] | None:
    tag = _LAST_TAG.search(ending)
    return tag if tag and not after_reasoning(f"{tag[0]}a draft") else None


def _text_only(message: Message) -> Message:
    content = message.get("content")
    if isinstance(content, list) and not all(isinstance(p, dict) and "text" in p for p in content):
        raise CallFailed(
            "a local model reads only text, and this prompt holds an image or another attachment"
        )
    role = "system" if message["role"] == "developer" else message["role"]
    return {**message, "role": role, "content": content_text(content)}


def _plain(tokenizer: Any, messages: list[Message], picking: bool) -> Any:
    text = as_text(messages)
    if len(messages) > 1:
        text += "Assistant:"
    elif picking:
        text += "\nAnswer:"
    return tokenizer.encode(text, split_special_tokens=True)


def _chat(tokenizer: Any, messages: list[Message], picking: bool) -> Any:
    turns = list(_tools_as_text(messages))
    if not _shows_every_turn(tokenizer, turns):
        turns = _alternating(turns)
    return tokenizer.apply_chat_template(
        turns,
        chat_template=_FIXED_CLOCK + tokenizer.get_chat_template(),
        add_generation_prompt=True,
        sanitize_control_tokens=True,
        return_dict=False,
        **({"enable_thinking": False} if picking else {}),
    )


def _tools_as_text(messages: list[Message]) -> Iterator[Message]:
    """Tool calls and results as a transcript has them, since many templates leave them out."""
    for message, answered in answered_calls(messages):
        role = message["role"]
        text = str(message["content"])
        if message.get("tool_calls") or message.get("function_call"):
            text = f"{text}\n{transcript([{**message, 'content': None}])}".strip()
        elif role == "tool":
            name = answered["function"]["name"] if answered else message.get("name", "")
            role = "user"
            text = transcript([{**message, "name": name}]).strip()
        turn: Message = {"role": role, "content": text}
        if "name" in message and role == message["role"]:
            turn["name"] = message["name"]
        yield turn


def _shows_every_turn(tokenizer: Any, turns: list[Message]) -> bool:
    """A template may refuse a role, or skip it without a word, as with a second system message."""
    marked = [{**turn, "content": f"(turn {number})"} for number, turn in enumerate(turns)]
    try:
        text = tokenizer.apply_chat_template(marked, tokenize=False)
    except TemplateError:
        return False
    return all(turn["content"] in text for turn in marked)


def _alternating(messages: list[Message]) -> list[Message]:
    """Reshapes messages for a template in which only the user and the assistant take turns."""
    turns = groupby(messages, lambda m: "assistant" if m["role"] == "assistant" else "user")
    return [
        {"role": role, "content": "\n\n".join(str(m["content"]) for m in turn)}
        for role, turn in turns
    ]
