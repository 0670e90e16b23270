"""A row's conversation, as the fields that graders read."""

from harness.core.messages import Message, as_messages, content_text, is_chat
from harness.core.reasoning import split_reasoning
from harness.core.records import Output, Sample
from harness.core.values import Row
from harness.errors import user_error
from harness.logs.stored import is_conversation, read_conversation, read_logged
from harness.logs.tally import Tally
from harness.logs.threads import Logged
from harness.logs.wrappers import CONVERSATION_KEYS

_OPENAI_PARTS = ("text", "image_url", "refusal", "input_audio", "file")
_OF_GEMINI = ("contents", "systemInstruction", "system_instruction", "candidates")


def with_log(sample: Sample, tally: Tally) -> Sample:
    """Reads the sample's conversation in place."""
    fields = with_conversation(sample.fields, tally)
    if "messages" in fields and "input" not in sample.fields:
        # The turns before a logged answer are the agent's work too.
        sample.outputs = {"completion": Output(fields=["input"])}
    if "messages" not in fields and isinstance(fields.get("delegated"), list):
        # A model answers this log anew, so the work of its sub-agents is not that model's.
        fields["delegated"] = [each for each in fields["delegated"] if not is_chat(each)]
    sample.fields = fields
    return sample


def with_conversation(fields: Row, tally: Tally | None = None) -> Row:
    """The fields with `messages` and `input` in our own form, and with the answer that was logged.

    What follows the last assistant text, such as a user's goodbye, is only in `messages`.
    """
    if isinstance(asked := fields.get("input"), (list, dict)) and is_conversation(asked):
        fields = {**fields, "input": as_openai_chat(asked)}
    is_request = "contents" in fields and fields.keys().isdisjoint(("input", "messages"))
    if is_request and is_conversation(fields["contents"]):
        request = {key: value for key, value in fields.items() if key in _OF_GEMINI}
        fields = {key: value for key, value in fields.items() if key not in request}
        fields["messages"] = request
    if fields.keys().isdisjoint(CONVERSATION_KEYS):
        return fields
    key = next((key for key in CONVERSATION_KEYS if fields.get(key) not in (None, "")), None)
    if key is None or ("input" in fields and not is_conversation(fields[key])):
        return fields
    messages, delegated = _logged(fields, key, Tally() if tally is None else tally)
    fields = {name: value for name, value in fields.items() if name != key}
    if delegated:
        fields["delegated"] = delegated
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    replies = replies[_replies_within(fields.get("input"), messages) :]
    if not replies:
        return {**fields, "messages" if "input" in fields else "input": messages}
    spoken = (at for at in reversed(replies) if content_text(messages[at]["content"]).strip())
    last = next(spoken, replies[0])
    completion = content_text(messages[last]["content"])
    if messages[-1]["role"] != "assistant" and (reply := _new_reply(fields, completion)):
        return {"input": messages, **fields, "messages": [*messages, *reply]}
    return {"input": messages[:last], "completion": completion, **fields, "messages": messages}


def _new_reply(fields: Row, logged: str) -> list[Message]:
    """The row's own `completion` as a turn, unless it is the reply that was logged last."""
    own = fields.get("completion")
    if not isinstance(own, str | int | float):
        return []
    is_new = split_reasoning(str(own))[0].strip() not in ("", split_reasoning(logged)[0].strip())
    return as_messages(str(own), "assistant") if is_new else []


def _replies_within(asked: object, messages: list[Message]) -> int:
    """Counts the replies that belong to the row's own input, and so are history."""
    if not is_chat(asked):
        return 0
    history, turns = (
        [message for message in chat if message["role"] != "system"]
        for chat in (read_conversation(asked), messages)
    )
    is_start = turns[: len(history)] == history
    return sum(message["role"] == "assistant" for message in history) if is_start else 0


def _logged(fields: Row, key: str, tally: Tally) -> Logged:
    """The row is itself the wrapper in a ShareGPT file, an Anthropic request and a span."""
    messages, delegated = read_logged(fields if key.startswith("gen_ai.") else fields[key], tally)
    if not messages:
        raise user_error("the conversation has no turns", "add them, or remove the row")
    tally.read["conversation"] += 1
    system = fields.get("system")
    if system and isinstance(system, str | list) and messages[0]["role"] != "system":
        messages = read_logged([{"role": "system", "content": system}], tally).messages + messages
    return Logged(messages, delegated)


def as_openai_chat(value: object) -> list[Message]:
    """Reads a conversation. OpenAI chat stays exactly as it is, with any further keys."""
    return value if is_chat(value) and all(map(_is_openai, value)) else read_conversation(value)


def _is_openai(message: Message) -> bool:
    parts = message.get("content")
    return not isinstance(parts, list) or all(
        isinstance(part, dict) and part.get("type") in _OPENAI_PARTS for part in parts
    )
