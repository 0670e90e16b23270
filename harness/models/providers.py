"""A model's name, or its entry in `models/`, to where it runs and which key it takes."""

import os
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from harness.errors import nearest, user_error
from harness.specs.model import ModelSpec, openai_base_url

# Where Ollama listens on every address, and how to reach it there. Windows cannot call 0.0.0.0.
_LOOPBACK = {"": "localhost", "0.0.0.0": "127.0.0.1", "::": "[::1]"}


def _ollama_url() -> str:
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    url = urlsplit(host if "://" in host else f"http://{'[::]' if host == '::' else host}")
    name = _LOOPBACK.get(url.hostname or "") or url.netloc.removesuffix(f":{url.port}")
    port = url.port if url.port is not None or "://" in host else 11434
    url = url._replace(netloc=name if port is None else f"{name}:{port}")
    return f"{url.geturl().removesuffix('/v1')}/v1"


def _azure_url() -> str:
    endpoint = os.environ.get("AZURE_OPENAI_ENDPOINT", "").strip().rstrip("/")
    if not endpoint:
        raise user_error(
            "AZURE_OPENAI_ENDPOINT is not set", "set it to https://NAME.openai.azure.com"
        )
    return f"{endpoint.removesuffix('/openai/v1')}/openai/v1"


_ENDPOINTS: dict[str, tuple[Callable[[], str], str | None]] = {
    "openai": (openai_base_url, "OPENAI_API_KEY"),
    "anthropic": (lambda: "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "azure": (_azure_url, "AZURE_OPENAI_API_KEY"),
    "gemini": (lambda: "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "ollama": (_ollama_url, None),
    "openrouter": (lambda: "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
}
_IGNORED_BY_ANTHROPIC = frozenset(
    {"reasoning_effort", "seed", "logprobs", "top_logprobs", "response_format", "logit_bias"}
    | {"presence_penalty", "frequency_penalty", "service_tier"}
)
_PREFIXES = (*_ENDPOINTS, "hf", "py")


def ignored_params(model: ModelSpec) -> frozenset[str]:
    """The parameters that the model's server accepts but does not act on."""
    is_anthropic = urlsplit(model.base_url or "").hostname == "api.anthropic.com"
    return _IGNORED_BY_ANTHROPIC if is_anthropic else frozenset()


def model_spec(name: str) -> ModelSpec:
    return _validated(name, {})


def entry_fields(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """The fields of the entry's `ModelSpec`, not yet validated."""
    provider, model = entry.get("provider"), entry.get("model", name)
    if provider is None:
        prefix, colon, rest = str(model).partition(":")
        provider, model = (prefix, rest) if colon and prefix in _PREFIXES else ("openai", model)
    elif provider not in (*_PREFIXES, "completion_fn"):
        fix = nearest(str(provider), _PREFIXES, "leave it out, and give the base_url")
        raise user_error(f"no provider is named {provider!r}", fix)
    fields = entry | {"name": name, "provider": provider, "model": model}
    # An entry with its own URL gets only the key that it names.
    if provider in _ENDPOINTS and entry.get("base_url") is None:
        url, key = _ENDPOINTS[provider]
        try:
            return {"api_key_env": key} | fields | {"base_url": url()}
        except ValueError as error:
            raise user_error(
                f"the address of {provider} is no URL", "check its variable"
            ) from error
    return fields


def judge_from_environment(resolve: Callable[[str], ModelSpec]) -> ModelSpec | None:
    if name := os.environ.get("HARNESS_JUDGE"):
        return resolve(name)
    if not (name := os.environ.get("OC_JUDGE_MODEL")):
        return None
    entry = {}
    if url := os.environ.get("OC_JUDGE_API_BASE"):
        entry["base_url"] = url
    if os.environ.get("OC_JUDGE_API_KEY"):
        entry["api_key_env"] = "OC_JUDGE_API_KEY"
    return _validated(name, entry | {"provider": "openai"}) if entry else resolve(name)


def _validated(name: str, entry: dict[str, Any]) -> ModelSpec:
    try:
        return ModelSpec(**entry_fields(name, entry))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"the model {name!r} has a bad {first['loc'][0]}"
        # Not chained: pydantic's own message would show the URL, with any password in it.
        raise user_error(cause, first["msg"].removeprefix("Value error, ")) from None
