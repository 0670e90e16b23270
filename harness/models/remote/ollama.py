"""Ollama shortens a prompt that exceeds its context, and its reply does not say so."""

import json
from typing import Any

from harness.core.calls import CallFailed, Reply, Request
from harness.core.messages import Message, as_messages, content_text
from harness.models.remote.client import Client
from harness.specs.model import ModelSpec

_SMALLEST_DEFAULT_CONTEXT = 2048
_MOST_BYTES_A_TOKEN = 8


def server_root(spec: ModelSpec) -> str:
    """Where a server has its own API, beside the OpenAI-compatible one."""
    return str(spec.base_url).partition("?")[0].removesuffix("/v1")


async def listed_model(client: Client, spec: ModelSpec, route: str) -> dict[str, Any]:
    """The model's entry in one of Ollama's lists. Empty if it has none."""
    names = (spec.model.lower(), f"{spec.model.lower()}:latest")
    match await client.look_up(server_root(spec) + route):
        case {"models": list(models)}:
            for model in models:
                if isinstance(model, dict) and str(model.get("name")).lower() in names:
                    return model
    return {}


class ContextCheck:
    def __init__(self, spec: ModelSpec, client: Client) -> None:
        self._spec = spec
        self._client = client
        self._context = 0

    async def require_whole_prompt(self, request: Request, reply: Reply) -> None:
        loaded = await listed_model(self._client, self._spec, "/api/ps")
        if isinstance(context := loaded.get("context_length"), int):
            self._context = context  # Kept, as the model may be unloaded by the next look.
        if reply.input_tokens and await self._was_shortened(request, reply, reply.input_tokens):
            size = f" of {self._context:,} tokens" if self._context else ""
            raise CallFailed(
                f"Ollama dropped part of the prompt to fit its context{size}; "
                "restart it with a larger OLLAMA_CONTEXT_LENGTH"
            )

    async def _was_shortened(self, request: Request, reply: Reply, read: int) -> bool:
        """Ollama first drops the oldest messages, and then cuts the text that is left."""
        context = self._context
        messages = list(map(_as_text, as_messages(request.prompt)))
        size = sum(len(message["content"].encode(errors="replace")) for message in messages)
        if not context:  # Behind a proxy that passes only /v1, the counts are all there is.
            filled = read % _SMALLEST_DEFAULT_CONTEXT == 0 and size > 2 * read
            return filled or size > max(_SMALLEST_DEFAULT_CONTEXT, _MOST_BYTES_A_TOKEN * read)
        # A long reply pushes the prompt out as it is written.
        if read >= context or (read + (reply.output_tokens or 0) > context and not reply.cut_off):
            return True
        # No token is shorter than a byte, and `read` covers what the chat template adds.
        one_turn = sum(message["role"] != "system" for message in messages) == 1
        if size + read <= context or (one_turn and read < context // 2):
            return False
        return await self._is_refused(messages, request.params.get("tools"))

    async def _is_refused(self, messages: list[dict[str, str]], tools: object) -> bool:
        """Ollama's own API can be told to refuse a prompt that does not fit."""
        body = {"model": self._spec.model, "messages": messages, "tools": tools}
        body |= {"truncate": False, "stream": False, "options": {"num_predict": 1}}
        url = f"{server_root(self._spec)}/api/chat"
        response = await self._client.post(url, json.dumps(body).encode())
        return response.status >= 400 and "context" in str(response.body)


def _as_text(message: Message) -> dict[str, str]:
    calls = (json.dumps(call["function"]) for call in message.get("tool_calls") or ())
    text = content_text(message.get("content")) + "".join(calls)
    return {"role": message["role"], "content": text}
