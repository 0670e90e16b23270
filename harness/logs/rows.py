"""A conversation from a log, as a row of data."""

from harness.core.messages import Message
from harness.core.values import Row
from harness.logs.wrappers import CONVERSATION_KEYS

_OWN_FIELDS = {
    *("id", "repeat", "input", "completion", "system", "turns", "image", "images", "choice"),
    *("checks", "delegated", "recorded_score", "recorded_scores", "metadata", *CONVERSATION_KEYS),
    *("contents", "replies", "model_response"),
}
"""They mean something to the harness, so metadata of these names stays under `metadata`."""


def log_row(
    id_: object,
    messages: list[Message],
    *,
    delegated: list[list[Message]] | None = None,
    scores: Row | None = None,
    metadata: Row | None = None,
    **further: object,
) -> Row:
    """The row for one conversation.

    Of several `scores`, none is the `recorded_score` unless `further` names it.
    """
    metadata = metadata or {}
    scores = scores or {}
    row = {key: each for key, each in metadata.items() if key.strip().casefold() not in _OWN_FIELDS}
    own = {
        "id": id_,
        "messages": messages,
        "delegated": delegated,
        "recorded_score": next(iter(scores.values())) if len(scores) == 1 else None,
        "recorded_scores": scores if len(scores) > 1 else None,
        "metadata": metadata,
        **further,
    }
    return row | {key: value for key, value in own.items() if value not in (None, "", [], {})}
