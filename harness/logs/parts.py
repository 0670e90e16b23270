"""The texts and images of a turn or of a tool's result."""

from collections import Counter

from harness.core.messages import Part, json_text
from harness.errors import HarnessError, user_error
from harness.logs.blocks import Block, first, listed
from harness.logs.dialects import standard

_TEXTS = ("text", "input_text", "output_text", "refusal", "summary_text", "reasoning_text")
_IMAGES = ("image_url", "input_image", "image", "computer_screenshot", "uri", "blob")


def is_part(block: object) -> bool:
    if not isinstance(block, dict):
        return False
    return block.get("type") in (*_TEXTS, *_IMAGES) or _is_bare_text(block)


def _is_bare_text(block: Block) -> bool:
    """Gemini and Bedrock give a text no `type`."""
    keys = {key for key, value in block.items() if value and "signature" not in key.lower()}
    return keys <= {"text"} and isinstance(block.get("text"), str)


def read_part(block: object) -> Part:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if not isinstance(block, dict):
        raise unreadable("its content is neither text nor a list of parts")
    if not is_part(block):
        raise unsupported(block)
    if block.get("type") in _IMAGES:
        return {"type": "image_url", "image_url": _image(block)}
    if not isinstance(text := first(block, "text", "content", "refusal"), str):
        raise unreadable("a text part has no text")
    return {"type": "text", "text": text}


def _image(block: Block) -> dict[str, str]:
    source = first(block, "image_url", "source", "image")
    source = source if isinstance(source, dict) else {**block, "url": source or block.get("url")}
    media_type = first(source, "media_type", "mime_type")
    kind = str(source.get("modality") or media_type or "image").partition("/")[0]
    if kind != "image":
        raise unsupported({"type": kind})
    url = first(source, "url", "uri")
    if data := first(source, "data", "content", "base64"):
        url = f"data:{media_type or 'image/png'};base64,{data}"
    if not (isinstance(url, str) and url):
        fix = "give its URL or its Base64 data; a provider's file id cannot be fetched"
        raise user_error("an image has no URL and no data", fix)
    return {"url": url} | ({"detail": str(source["detail"])} if source.get("detail") else {})


def result_content(value: object, aside: Counter[str]) -> str | list[Part]:
    """A tool may return any JSON, so only a list of nothing but texts and images is parts."""
    if value is None or isinstance(value, str):
        return value or ""
    blocks = standard(listed(value))
    is_typed = isinstance(value, list) or (isinstance(value, dict) and "type" in value)
    if is_typed and blocks and all(map(is_part, blocks)):
        try:
            parts = [read_part(block) for block in blocks]
        except HarnessError:
            pass
        else:
            return parts[0].get("text", parts) if len(parts) == 1 else parts
    return json_text(_legible(value, aside))


def _legible(value: object, aside: Counter[str]) -> object:
    """Removes encrypted text and Base64 files, which no judge can read."""
    if isinstance(value, list):
        return [_legible(item, aside) for item in value]
    if not isinstance(value, dict):
        return value
    files = ("file_data", "data") if value.get("type") == "base64" else ("file_data",)
    hidden = {key for key in value if key in files or key.startswith("encrypted_")}
    aside.update("encoded value" for _ in hidden)
    return {key: _legible(item, aside) for key, item in value.items() if key not in hidden}


def unreadable(cause: str) -> HarnessError:
    return user_error(cause, 'write each turn as {"role": "user", "content": "..."}')


def unsupported(block: Block) -> HarnessError:
    keys = [key[:40] for key, value in block.items() if value is not None][:8]
    what = f"of the type {str(block['type'])[:40]!r}" if block.get("type") else f"with keys {keys}"
    fix = "replace it with text, an image, a tool call or a tool's result"
    return user_error(f"content {what} cannot be shown to a model", fix)
