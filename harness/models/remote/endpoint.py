"""One attempt at an OpenAI-compatible endpoint, adapted to what the server refuses."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from harness.core.calls import CallFailed, Failure, Reply, Request
from harness.core.messages import Prompt
from harness.errors import user_error
from harness.models.remote import chat_api, responses_api
from harness.models.remote.client import Client
from harness.models.remote.completion import Completion, as_reply, reports_cache_writes, usage_only
from harness.models.remote.errors import ServerError, Transient
from harness.models.remote.ollama import ContextCheck
from harness.models.remote.prompt_cache import CACHE_OPTIONS, ONLY_WHAT_IS_MARKED, with_mark
from harness.specs.base import Params
from harness.specs.model import ModelSpec

OnHeaders = Callable[[Mapping[str, str]], None]

_FEW_LOGPROBS = 5
_TEXT_API_LIMIT = 2048
"""Without a limit, the text Completions API stops after 16 tokens."""
_FORBIDDEN_IN_A_ROW = 8
_HARMLESS = Request("Hi", defaults={"max_tokens": 16})


class _Api(NamedTuple):
    route: str
    write: Callable[[Prompt, Params], Params]
    read: Callable[[Any], Completion]
    fields: Mapping[str, str] = {}
    """Its own names for settings."""


_APIS = {
    "chat": _Api("chat/completions", chat_api.chat_body, chat_api.read_chat),
    "completions": _Api("completions", chat_api.text_body, chat_api.read_text),
    "responses": _Api(
        "responses",
        responses_api.responses_body,
        responses_api.read_responses,
        responses_api.FIELDS,
    ),
}


@dataclass
class Quirks:
    """What a model's replies and refusals have shown so far in this run."""

    limit_field: str = "max_tokens"
    """Tried first, as a server that does not know `max_completion_tokens` may ignore it."""
    refused: set[str] = field(default_factory=set)
    """Defaults that are no longer sent."""
    few_logprobs: bool = False
    needs_responses_api: bool = False
    needs_thought_signatures: bool = False
    ignores_cache_marks: bool = False
    takes_schemas: bool = False
    forbidden_left: int = 0
    """How many more 403s in a row are blamed on their prompts before the key is checked."""


class _Sent(NamedTuple):
    api: str
    settings: Params
    fields: dict[str, str]
    """Each setting's name in the body."""
    dropped: tuple[str, ...]
    is_signed: bool
    """Whether its tool calls have thought signatures."""


class Endpoint:
    def __init__(self, spec: ModelSpec, client: Client, quirks: Quirks) -> None:
        self._spec = spec
        self._client = client
        self._quirks = quirks
        self._ollama = ContextCheck(spec, client)

    async def reply(self, request: Request, on_headers: OnHeaders | None = None) -> Reply:
        """`on_headers` gets each response's headers, by names in lower case, refusals included."""
        suspects: set[str] = set()  # Defaults that this call tries without.
        while True:
            sent = self._settings(request, suspects)
            api = _APIS[sent.api]
            prompt = self._prompt(request, sent)
            body = {"model": self._spec.model, **api.write(prompt, self._renamed(sent))}
            url = self._spec.url(api.route)
            status, answer, headers = await self._client.post(url, msgspec.json.encode(body))
            if on_headers:
                on_headers(headers)
            if status < 300 and not _holds_error(answer):
                self._learn_from_reply(sent, suspects)
                try:
                    return await self._read(answer, request, sent)
                except Failure as failure:
                    failure.billed = usage_only(answer, self._spec)
                    raise
            error = ServerError.read(status, answer, headers)
            if error.output_limit_reached:
                return Reply("", cut_off=True, dropped=sent.dropped)
            if error.is_malformed_tool_call:
                return Reply("", dropped=sent.dropped)
            if not self._adapt(error, request, sent, suspects):
                raise await self._failure(error, request)

    def _settings(self, request: Request, suspects: set[str]) -> _Sent:
        quirks = self._quirks
        api = self._spec.api
        api = "responses" if api == "chat" and quirks.needs_responses_api else api
        unwanted = (quirks.refused | suspects) - request.params.keys()
        defaults: Params = {"max_tokens": _TEXT_API_LIMIT} if api == "completions" else {}
        if request.shared_start is not None and api != "completions":
            defaults[CACHE_OPTIONS] = ONLY_WHAT_IS_MARKED
        defaults |= request.defaults
        if quirks.few_logprobs and "top_logprobs" in defaults:
            defaults["top_logprobs"] = min(defaults["top_logprobs"], _FEW_LOGPROBS)
        settings = {
            name: value
            for name, value in (defaults | request.params).items()
            if value is not None and name not in unwanted
        }
        if api == "completions" and "max_tokens" in unwanted:
            settings["max_tokens"] = None  # The rest of the context.
        names = {"max_tokens": quirks.limit_field} if api == "chat" else _APIS[api].fields
        fields = {name: names.get(name, name) for name in settings}
        dropped = tuple(name for name in request.defaults if name in unwanted)
        is_signed = api == "chat" and quirks.needs_thought_signatures
        return _Sent(api, settings, fields, dropped, is_signed)

    def _prompt(self, request: Request, sent: _Sent) -> Prompt:
        prompt = request.prompt
        quirks = self._quirks
        is_ours = CACHE_OPTIONS in sent.settings.keys() - request.params.keys()
        if request.shared_start and is_ours and not quirks.ignores_cache_marks:
            prompt = with_mark(prompt, request.shared_start)
        if sent.is_signed:
            prompt = chat_api.with_thought_signatures(prompt)
        return prompt

    def _renamed(self, sent: _Sent) -> Params:
        if sent.api != "chat":
            return sent.settings
        return {sent.fields[name]: value for name, value in sent.settings.items()}

    def _learn_from_reply(self, sent: _Sent, suspects: set[str]) -> None:
        quirks = self._quirks
        quirks.forbidden_left = _FORBIDDEN_IN_A_ROW
        quirks.takes_schemas |= "response_format" in sent.settings
        # Whether a limit fits depends on the prompt, and so may a schema that has worked before.
        per_call = ("max_tokens", "response_format") if quirks.takes_schemas else ("max_tokens",)
        quirks.refused |= suspects.difference(per_call)

    async def _read(self, answer: Any, request: Request, sent: _Sent) -> Reply:
        try:
            completion = _APIS[sent.api].read(answer)
        except (LookupError, TypeError, AttributeError):
            missing = "output" if sent.api == "responses" else "choices"
            shown = self._client.shown(str(answer))
            raise Transient(f"the reply has no {missing}: {shown}") from None
        reply = as_reply(completion, answer, self._spec)
        reply.dropped = sent.dropped
        if CACHE_OPTIONS in sent.settings and not reports_cache_writes(answer):
            # A mark splits the text, and such a server may join the parts with a line break.
            self._quirks.ignores_cache_marks = True
        if sent.api == "responses" and isinstance(limit := sent.settings.get("max_tokens"), int):
            # llama.cpp and Ollama call such a response completed.
            reply.cut_off |= (reply.output_tokens or 0) >= limit
        if self._spec.provider == "ollama" or answer.get("system_fingerprint") == "fp_ollama":
            await self._ollama.require_whole_prompt(request, reply)
        return reply

    def _adapt(self, error: ServerError, request: Request, sent: _Sent, suspects: set[str]) -> bool:
        """Changes what the next try sends. False if no change can help."""
        quirks = self._quirks
        if sent.api == "chat" and error.wants_responses_api:
            quirks.needs_responses_api = True
            return True
        if sent.api == "chat" and error.wants_thought_signatures and not sent.is_signed:
            quirks.needs_thought_signatures = True
            return True
        named = error.named_settings(sent.fields)
        old_limit = sent.api == "chat" and sent.fields.get("max_tokens") == "max_tokens"
        if old_limit and "max_tokens" in named and error.wants_new_limit_field:
            quirks.limit_field = "max_completion_tokens"
            return True
        defaults = {n for n, value in sent.settings.items() if value is not None}
        defaults -= request.params.keys()
        logprobs = defaults & {"logprobs", "top_logprobs"}
        if named & logprobs:
            if "top_logprobs" in logprobs and sent.settings["top_logprobs"] > _FEW_LOGPROBS:
                quirks.few_logprobs = True
                return True
            named |= logprobs  # Neither is of use without the other.
        if named and error.is_refusal(sent.fields):
            if not named & defaults:
                shown = self._client.shown(error.message)
                cause = f"{self._spec.name} refuses the setting {min(named)!r} ({shown})"
                fix = "remove or change it in the model's or the eval's parameters"
                raise user_error(cause, fix)
            quirks.refused |= named & defaults
            return True
        # Servers word their refusals in many ways, so a try without the default decides.
        cache = {CACHE_OPTIONS} & defaults if error.may_be_any_setting else set()
        untried = (named & defaults) or cache or (error.possible_causes & defaults)
        suspects |= untried
        return bool(untried)

    async def _failure(self, error: ServerError, request: Request) -> Exception:
        shown = self._client.shown(error.message)
        if error.may_be_the_prompt and request is not _HARMLESS:
            # A gateway answers 403 to a prompt that it blocks, as it does to a wrong key.
            if self._quirks.forbidden_left <= 0 and self._client.live:
                with suppress(CallFailed):
                    await self.reply(_HARMLESS)
            self._quirks.forbidden_left -= 1
            return CallFailed(f"HTTP {error.status}: {shown}")
        return error.exception(self._spec, shown)


def _holds_error(answer: Any) -> bool:
    return isinstance(answer, dict) and bool(answer.get("error") or answer.get("object") == "error")
