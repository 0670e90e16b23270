"""The standard items that every dialect translates into, and ways to look into logged JSON."""

from typing import Any

from harness.core.values import parse_cell
from harness.errors import HarnessError

Block = dict[str, Any]


def turn(role: str, content: object) -> Block:
    return {"role": role, "content": content}


def text(value: object) -> Block:
    return {"type": "text", "text": value}


def thought(value: object) -> Block:
    return {"type": "reasoning", "content": value}


def media(media_type: object, url: object = None, data: object = None) -> Block:
    """Anything but an image is refused when it is read."""
    return {"type": "image", "source": {"media_type": media_type, "url": url, "data": data}}


def call(id_: object, name: object, arguments: object) -> Block:
    return {"type": "tool_call", "id": id_, "name": name, "arguments": arguments}


def result(id_: object, content: object, failed: object = False, name: object = None) -> Block:
    return {"type": "tool_result", "id": id_, "content": content, "is_error": failed, "name": name}


def instructions(value: object) -> Block:
    """A system prompt that is stated again with each request, and is kept where it changes."""
    return {"type": "instructions", "content": value}


def aside(noun: str) -> Block:
    """Stands for something that holds nothing to grade, so that it is counted."""
    return {"type": "set_aside", "noun": noun}


def first(block: Block, *keys: str) -> Any:
    """Parquet gives each block the keys of all the others, as nulls."""
    for key in keys:
        if (value := block.get(key)) is not None:
            return value
    return None


def listed(value: object) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def mapping(value: object) -> Block:
    """An object, or the JSON text of one. Empty for anything else."""
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def decoded(value: object) -> Any:
    """Tables and span attributes hold a structure as its JSON text, sometimes twice over."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = parse_cell(value)
        except HarnessError:
            break
    return value
