"""What a judge is told about the form of its answer."""

import json
from collections.abc import Sequence
from typing import Any

from harness.specs.judge import EvalType, is_boolean

_BY_EVAL_TYPE = {
    "cot_classify": (
        "Think it through in a few sentences before you decide. Then end your reply with a line "
        "that holds your choice and nothing else: {choices}."
    ),
    "cot_classify_jp": (
        "判断する前に、考えを順を追って書いてください。"
        "そのうえで、最後の行には {choices} のうち選んだものだけを書いてください。"
    ),
    "classify_cot": (
        "Begin your reply with a line that holds your choice and nothing else: {choices}. "
        "Give your reasons below it."
    ),
    "classify": "Reply with your choice and nothing else: {choices}.",
}


def instruction(
    eval_type: EvalType,
    choices: Sequence[str],
    json_field: str | None = None,
    between: bool = False,
) -> str:
    """`between` allows any number from the first of the choices to the last."""
    shown = [json.dumps(choice, ensure_ascii=False) for choice in choices]
    if between:
        shown = [f"a number from {choices[0]} to {choices[-1]}"]
    if json_field is None:
        return _BY_EVAL_TYPE[eval_type].format(choices=" or ".join(shown))
    if is_boolean(choices):
        shown = [choice.lower() for choice in choices]
    verdict = f"{json.dumps(json_field, ensure_ascii=False)}, set to {' or '.join(shown)}"
    reasons = '"reasoning", a few sentences'
    if eval_type == "classify":
        keys = f"the one key {verdict}"
    elif eval_type == "classify_cot":
        keys = f"two keys: {verdict}, and then {reasons}"
    else:
        keys = f"two keys: {reasons}, and then {verdict}"
    return f"Reply with a JSON object and nothing else. It has {keys}."


def response_format(
    eval_type: EvalType, choices: Sequence[str], field: str, between: bool = False
) -> dict[str, Any]:
    """A strict JSON schema for the reply. A model writes the properties in their order here."""
    allowed = {"type": "boolean"} if is_boolean(choices) else {"type": "string", "enum": [*choices]}
    if between:
        allowed = {"type": "number"}
    verdict = {field: allowed}
    reasons = {"reasoning": {"type": "string"}}
    if eval_type == "classify":
        properties = verdict
    elif eval_type == "classify_cot":
        properties = verdict | reasons
    else:
        properties = reasons | verdict
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": schema},
    }
