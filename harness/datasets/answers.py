"""A stored answer that is not plain text: messages, a list of one answer, or JSON."""

from contextlib import suppress

from harness.core.messages import Message, as_messages, as_text, content_text, is_chat
from harness.core.values import Row
from harness.errors import HarnessError, user_error
from harness.logs.blocks import decoded, listed
from harness.logs.payloads import turns_in
from harness.logs.tally import Tally
from harness.logs.turns import holds_turns, is_content, read_turns


def with_answer_read(fields: Row, name: str, takes_json: bool, tally: Tally) -> Row:
    """`takes_json`: a grader reads the answer as JSON, so any object or list may be one."""
    value = fields.get(name)
    if isinstance(value, str):
        if takes_json or not value.startswith(("{", "[")):
            return fields
        reply = _surely_reply(decoded(value), tally)
    elif not isinstance(value, list | dict):
        return fields
    elif takes_json:
        reply = _surely_reply(value, tally)
    elif (turns := turns_in(value, "assistant")) is not None:
        reply = read_turns(turns, tally)
    else:
        return {**fields, name: _only_answer(value, name)}
    return _with_reply(fields, name, reply) if reply else fields


def _surely_reply(value: object, tally: Tally) -> list[Message]:
    """An assistant's turns, or a provider's response. A model may write any other JSON itself."""
    if holds_turns(value) and not is_content(listed(value)):
        with suppress(HarnessError):
            messages = read_turns(listed(value), tally)
            roles = {message["role"] for message in messages}
            return messages if "assistant" in roles and "user" not in roles else []
    return []


def _only_answer(value: object, name: str) -> object:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or isinstance(value, list | dict):
        what = f"a list of {len(value)} items" if isinstance(value, list) else "no text"
        fix = f"name its text with `fields: {{{name}: COLUMN.KEY}}`, or grade it as JSON with "
        fix += f'`derive: {{{name}: "{{{{ {name} | tojson }}}}"}}`'
        raise user_error(f"`{name}` is {what}, and neither messages nor one answer", fix)
    return value


def _with_reply(fields: Row, name: str, reply: list[Message]) -> Row:
    """Adds a reply to the row. Graders look for its calls and reasoning in `messages`."""
    if name != "completion":
        return {**fields, name: as_text(reply)}
    replies = (message for message in reversed(reply) if message["role"] == "assistant")
    said = (content_text(message["content"]) for message in replies)
    fields = {**fields, name: next(filter(str.strip, said), "")}
    if reply == as_messages(fields[name], "assistant"):
        return fields
    before = fields.get("messages") or fields.get("input") or []
    history = before if is_chat(before) else as_messages(as_text(before))
    if any(message["role"] == "user" for message in reply):
        history = []
    return fields if history[-len(reply) :] == reply else {**fields, "messages": history + reply}
