"""Tool calls and results that are written into a turn's text, in tags, as Hermes models do."""

from harness.core.reasoning import split_reasoning
from harness.core.values import parse_cell
from harness.errors import HarnessError, user_error
from harness.logs.blocks import Block, decoded, listed, result, text, thought


def written_calls(content: object) -> list[object]:
    """A turn that is nothing but calls, which may follow the model's reasoning."""
    if not isinstance(content, str):
        return [_as_call(each) for each in listed(content)]
    if "<tool_call>" in content:
        return tagged_calls(content)
    answer, reasoning = split_reasoning(content)
    return [thought(reasoning), *_calls(answer)]


def tagged_calls(content: str) -> list[object]:
    """A call that the model only thought about is not made."""
    answer, reasoning = split_reasoning(content)
    speech, inner = _split(answer, "tool_call")
    if not inner:
        return [content]
    calls = [call for written in inner for call in _calls(written)]
    return [thought(reasoning), text(speech.strip()), *calls]


def tagged_results(content: str) -> list[Block]:
    """The tool results in tagged text. There are none unless the text holds nothing else."""
    speech, inner = _split(content, "tool_response")
    return [] if speech.strip() else [result(None, each.strip()) for each in inner]


def _split(content: str, tag: str) -> tuple[str, list[str]]:
    """The text outside the tags, and that inside each. A stop token may have cut a closing tag."""
    opening, *pieces = content.split(f"<{tag}>")
    outside = [opening]
    inside = []
    for piece in pieces:
        inner, closed, after = piece.partition(f"</{tag}>")
        if closed or (piece is pieces[-1] and isinstance(decoded(inner), dict)):
            inside.append(inner)
            outside.append(after)
        else:
            outside += [f"<{tag}>", piece]
    return "".join(outside), inside


def _calls(written: str) -> list[object]:
    try:
        return [_as_call(each) for each in listed(parse_cell(written))]
    except HarnessError as error:
        cause = f"a tool call in its text cannot be read: {error.problems[0].cause}"
        raise user_error(cause, 'write it as {"name": ..., "arguments": {...}}') from None


def _as_call(written: object) -> Block:
    if not isinstance(written, dict):
        raise user_error("a tool call is not an object", 'write it as {"name": ...}')
    return {**written, "type": "tool_call"}
