"""A row's images, as content parts of its messages. A file's bytes go into a data URL."""

import re
from base64 import b64encode
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from harness.core.messages import Message, Part, as_messages, content_text, images, is_chat
from harness.core.values import Row
from harness.datasets.conversations import as_openai_chat
from harness.errors import user_error
from harness.logs.stored import is_conversation, read_conversation
from harness.logs.wrappers import CONVERSATION_KEYS

MAX_IMAGE_BYTES = 20_000_000
IMAGE_KEYS = ("images", "image")
_HOLDERS = frozenset((*IMAGE_KEYS, *CONVERSATION_KEYS))
_STRUCTURES = frozenset((list, dict))
_MARK = "<image>"
_SIGNATURES = {"iVBORw0KGgo": "png", "/9j/": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}
"""How each format that models accept begins, in Base64."""
_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:", re.IGNORECASE)
_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|tiff?|svg|heic|avif)\Z", re.IGNORECASE)
_IMAGE_PART = re.compile(rb'"(?:image_url|input_image|image|uri)\\?"')
_LEAVE_OUT = 'or leave it out with `derive: {images: "{{ [] }}"}`'


def may_have_images(row: Row) -> bool:
    """A quick test that most rows fail."""
    return not (_HOLDERS.isdisjoint(row) and _STRUCTURES.isdisjoint(map(type, row.values())))


class Images:
    """`folder` holds the data. Its rows may name only files within it; with None, any file."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def attached(self, row: Row, wanted: Collection[str] = ("input",)) -> Row:
        """The row's images join its input or conversation, if the eval reads one.

        They also stay in their own field, as one message, if that is read or they joined nothing.
        """
        key = next((key for key in IMAGE_KEYS if key in row), None)
        parts = self._parts(row[key]) if key else []
        joining = parts if "input" in wanted else []
        changed: Row = {}
        for name in ("input", *CONVERSATION_KEYS):
            value = row.get(name)
            if value and (messages := self._messages(value, joining, is_input=name == "input")):
                changed[name] = messages
        if key and joining and changed and key not in wanted:
            return {name: value for name, value in row.items() if name != key} | changed
        if key and parts:
            changed[key] = [{"role": "user", "content": parts}]
        return row | changed if changed else row

    def _messages(self, value: object, parts: list[Part], is_input: bool) -> list[Message]:
        """The value with its own images and the row's. Empty where it needs no change."""
        if is_input and isinstance(value, str):
            return _with_parts(as_messages(value), parts) if parts else []
        if parts and is_conversation(value):
            return _with_parts(self._embedded(read_conversation(_marked(value))), parts)
        # A search of the JSON is much quicker than a walk through every turn.
        if _IMAGE_PART.search(msgspec.json.encode(value)) and is_conversation(value):
            return self._embedded(as_openai_chat(value))
        return []

    def _parts(self, value: object) -> list[Part]:
        if is_chat(value):
            return images(value)
        given = [item for item in (value if isinstance(value, list) else [value]) if item]
        if not any(map(_is_image, given)):
            return []  # Such as the name of a container's image.
        return [{"type": "image_url", "image_url": {"url": self._url(item)}} for item in given]

    def _embedded(self, messages: list[Message]) -> list[Message]:
        for part in images(messages):
            given = part.get("image_url")
            image: dict[str, Any] = given if isinstance(given, dict) else {"url": given}
            part["image_url"] = {**image, "url": self._url(image.get("url"))}
        return messages

    def _url(self, image: object) -> str:
        if isinstance(image, dict):
            if image.get("bytes"):
                return _data_url(str(image["bytes"]), "an image's data")
            image = image.get("path") or image.get("url")
        if not isinstance(image, str):
            raise user_error("an image has no URL, path or data", "give it one")
        if _URL.match(image):
            return image
        if image.startswith(tuple(_SIGNATURES)) and not _FILE_NAME.search(image):
            return _data_url(image, "an image's data")
        return _data_url(b64encode(self._read(image)).decode(), f"the file {image!r}")

    def _read(self, name: str) -> bytes:
        folder = (self._folder or Path()).resolve()
        try:
            path = (folder / name).resolve()
            # Data from elsewhere must not be able to send the user's other files to a provider.
            if self._folder and not path.is_relative_to(folder):
                cause = f"the image {name[:200]!r} is outside the data's folder"
                raise user_error(cause, f"move it into {folder}")
            if not path.is_file():
                cause = f"the image {name[:200]!r} was not found in {folder}"
                raise user_error(cause, f"correct its path, {_LEAVE_OUT}")
            with path.open("rb") as file:
                content = file.read(MAX_IMAGE_BYTES + 1)
        except (OSError, RuntimeError, ValueError) as error:
            cause = f"the image {name[:200]!r} cannot be read: {error!s:.200}"
            raise user_error(cause, "correct its path") from None
        if len(content) > MAX_IMAGE_BYTES:
            cause = f"the image {name!r} is over the limit of {MAX_IMAGE_BYTES:,} bytes"
            raise user_error(cause, "scale it down")
        return content


def refuse_unused_images(row: Row, wanted: Collection[str]) -> None:
    """An answer given without the image would be graded as if the model had seen it."""
    if key := next((key for key in IMAGE_KEYS if key in row), None):
        if key not in wanted and images(row[key]):
            cause = f"the row has an image in {key!r}, but no `input` to send it with"
            raise user_error(cause, f"make one with `fields` or `derive`, {_LEAVE_OUT}")
        return
    for name, value in row.items():
        if isinstance(value, dict) and str(value.get("bytes")).startswith(tuple(_SIGNATURES)):
            fix = f"send it with `fields: {{image: {name}}}`, {_LEAVE_OUT}"
            raise user_error(f"the column {name!r} holds an image, which would not be sent", fix)


def _is_image(value: object) -> bool:
    if isinstance(value, dict):
        return any(value.get(key) for key in ("bytes", "path", "url"))
    return isinstance(value, str) and bool(
        value.startswith(("http://", "https://", "data:", *_SIGNATURES)) or _FILE_NAME.search(value)
    )


def _data_url(encoded: str, what: str) -> str:
    for start, kind in _SIGNATURES.items():
        if encoded.startswith(start):
            return f"data:image/{kind};base64,{encoded}"
    raise user_error(f"{what} is not a PNG, JPEG, GIF or WebP image", "convert it to one of those")


def _marked(turns: Any) -> Any:
    """Hugging Face sets mark an image's place with an empty `image` part."""
    if not isinstance(turns, list):
        return turns
    for turn in turns:
        if isinstance(turn, dict) and isinstance(turn.get("content"), list):
            for part in filter(_is_empty_image, turn["content"]):
                part.update(type="text", text=_MARK)
    return turns


def _is_empty_image(part: object) -> bool:
    if not (isinstance(part, dict) and part.get("type") == "image"):
        return False
    return not any(part.get(key) for key in ("source", "image", "url"))


def _with_parts(messages: list[Message], parts: list[Part]) -> list[Message]:
    """Adds the images to the messages, each in the place of an `<image>`.

    With none, they open the first user turn.
    """
    turns = [message for message in messages if message["role"] == "user"]
    marks = sum(content_text(turn.get("content")).count(_MARK) for turn in turns)
    if not turns or marks not in (0, len(parts)):
        cause = f"the row has {len(parts)} images, but its user turns have {marks} places for one"
        raise user_error(cause, f"write {_MARK} once for each, in a user's turn")
    waiting = iter(parts)
    rewritten = turns if marks else turns[:1]
    for turn in rewritten:
        given = turn.get("content")
        content: list[Part] = [] if marks else list(parts)
        parts = given if isinstance(given, list) else [Part(type="text", text=given or "")]
        for part in parts:
            if part.get("type") != "text":
                content.append(part)
                continue
            for at, text in enumerate(part["text"].split(_MARK)):
                if at:
                    content.append(next(waiting))
                if text:
                    content.append(Part(type="text", text=text))
        turn["content"] = content
    return messages
