"""Carries a sample's images into a judge's prompt."""

from typing import Any

from harness.core.messages import Message, Part, images
from harness.errors import user_error


class PromptImages:
    """The images of one prompt. Its text has a numbered marker where each one stood."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    def marked(self, messages: list[Message], field: str) -> list[Message]:
        """The messages, with a numbered marker in the place of each image."""
        return [self._with_markers(message, field) for message in messages]

    def _with_markers(self, message: Message, field: str) -> Message:
        content = message.get("content")
        if not isinstance(content, list):
            return message
        return {**message, "content": [self._as_text(part, field) for part in content]}

    def markers(self, messages: list[Message]) -> str:
        return "".join(map(self._marker, images(messages)))

    def added_to(self, turns: list[Message]) -> list[Message]:
        """Adds the images to the prompt. Only a user's turn may hold them."""
        if not self.parts:
            return turns
        content: list[Part] = []
        for number, image in enumerate(self.parts, 1):
            content += [{"type": "text", "text": f"[image {number}]"}, image]
        if turns[-1]["role"] == "user":
            content.insert(0, {"type": "text", "text": str(turns.pop()["content"])})
        return [*turns, {"role": "user", "content": content}]

    def _as_text(self, part: Any, field: str) -> Part:
        if not isinstance(part, dict):
            return {"type": "text", "text": str(part)}
        if "text" in part:
            return {"type": "text", "text": part["text"]}
        if part.get("type") != "image_url":
            cause = f"`{field}` has a part of type {part.get('type')!r}, which no judge is shown"
            raise user_error(cause, "give it as `text` or `image_url`")
        return {"type": "text", "text": self._marker(part)}

    def _marker(self, part: Any) -> str:
        image: Part = {"type": "image_url", "image_url": part.get("image_url", {})}
        if image not in self.parts:
            self.parts.append(image)
        return f"[image {self.parts.index(image) + 1}]"
