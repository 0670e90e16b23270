"""The bodies of the Responses API. Prompts and settings come in the form of Chat Completions."""

from collections.abc import Iterator
from typing import Any

from harness.core.messages import Message, Prompt, as_messages, content_text
from harness.models.remote.completion import Completion, tool_call
from harness.specs.base import Params

FIELDS = {
    "max_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
    "verbosity": "text.verbosity",
}
"""Where this API takes the settings that it has renamed."""


def responses_body(prompt: Prompt, settings: Params) -> Params:
    # Unlike Chat Completions, this API stores each conversation unless it is told not to.
    body: Params = {"input": [i for m in as_messages(prompt) for i in _items(m)], "store": False}
    for name, value in settings.items():
        if name == "logprobs":
            name = "include"
            value = ["message.output_text.logprobs"] if value else []
        elif name == "tools" and isinstance(value, list):
            value = list(map(_tool, value))
        elif name in ("tool_choice", "response_format"):
            value = _flattened(value)
        field, _, inner = FIELDS.get(name, name).partition(".")
        value = {inner: value} if inner else value
        both = isinstance(value, dict) and isinstance(body.get(field), dict)
        body[field] = body[field] | value if both else value
    return body


def _flattened(value: Any) -> Any:
    """`{"type": "x", "x": {...}}` becomes `{"type": "x", ...}`."""
    inner = value.get(str(value.get("type"))) if isinstance(value, dict) else None
    return {"type": value["type"], **inner} if isinstance(inner, dict) else value


def _tool(tool: Any) -> Any:
    """A function in the chat form is not strict unless it says so; here the default differs."""
    in_chat_form = isinstance(tool, dict) and "function" in tool
    return {"strict": False} | _flattened(tool) if in_chat_form else _flattened(tool)


def _items(message: Message) -> Iterator[Params]:
    role = message["role"]
    given = message.get("content")
    calls = message.get("tool_calls") or ()
    with_parts = isinstance(given, list) and role != "assistant"
    content: Any = list(map(_part, given or ())) if with_parts else content_text(given)
    if role == "tool":
        call_id = message.get("tool_call_id")
        yield {"type": "function_call_output", "call_id": call_id, "output": content}
    elif content or not calls:
        if name := message.get("name"):  # This API has no field for the speaker's name.
            label = f"{name}: "
            content = [_part({"text": label}), *content] if with_parts else label + content
        yield {"role": role, "content": content}
    for call in calls:
        yield {"type": "function_call", "call_id": call.get("id"), **call["function"]}


def _part(part: Any) -> Any:
    match part:
        case {"text": text, "prompt_cache_breakpoint": mark}:
            return {"type": "input_text", "text": text, "prompt_cache_breakpoint": mark}
        case {"text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def read_responses(body: Any) -> Completion:
    status = body.get("status") or ""
    if status == "incomplete":
        # Whatever else ended it early, the model had not finished.
        reason = (body.get("incomplete_details") or {}).get("reason")
        status = reason if reason == "content_filter" else "length"
    texts, thoughts, calls = [], [], []
    logprobs: list[Any] = []
    for item in body["output"]:
        if item["type"] == "message" and item.get("phase") == "commentary":
            thoughts.append(content_text(item["content"]))
        elif item["type"] == "message":
            for part in item["content"]:
                texts.append(content_text(part.get("text") or part.get("refusal")))
                logprobs += part.get("logprobs") or ()
        elif item["type"] == "reasoning":
            thoughts.append(content_text(item.get("content") or item.get("summary")))
        elif item["type"] == "function_call":
            calls.append(tool_call(item.get("call_id"), item["name"], item.get("arguments")))
    reasoning = "\n\n".join(filter(None, thoughts))
    return Completion("".join(texts), str(status), reasoning, calls, logprobs)
