"""A model: where it is, how to call it and what it costs. Never its key."""

import os
import re
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlsplit

from pydantic import (
    BeforeValidator,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from harness.specs.base import Params, Spec, names


def openai_base_url() -> str:
    """The endpoint of plain names, to which the `OPENAI_` variables belong."""
    return _base(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1")


def _base(url: str) -> str:
    return url.strip().rstrip("/").removesuffix("/chat/completions")


class Price(Spec):
    """US dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class ModelSpec(Spec):
    name: str
    """What the user calls it."""
    provider: str = "openai"
    """`hf`, `py`, `completion_fn`, or the provider of an OpenAI-compatible endpoint."""
    model: str
    """What the provider calls it."""
    api: Literal["chat", "completions", "responses"] = "chat"
    """The route to call. `chat` changes to `responses` if the server asks for it."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The variable that holds the key. Without one, no key is sent."""
    params: Params = {}
    """Sent with each call. They win over an eval's or a judge's."""
    args: dict[str, Any] = {}
    """Constructor arguments of a `completion_fn` class."""
    code: SkipJsonSchema[str] = ""
    """A digest of the user's code behind a `py:` model. The harness fills it in."""
    price: Price | None = None
    """This takes the place of the listed price."""
    rpm: PositiveFloat | None = None
    """Requests a minute, at most."""
    tpm: PositiveFloat | None = None
    """Tokens a minute, at most."""
    concurrency: PositiveInt | None = None
    """Open requests, at most."""
    timeout_s: PositiveFloat = 600
    """For each attempt as a whole."""
    retries: NonNegativeInt = 6
    """Further attempts after a failed one. A `py:` function gets none unless this is written."""

    def url(self, route: str) -> str:
        base, mark, query = str(self.base_url).partition("?")
        return f"{base.rstrip('/')}/{route}{mark}{query}"

    @property
    def is_chain(self) -> bool:
        return self.provider == "completion_fn" and self.model == "chain-of-thought"

    @property
    def is_users_code(self) -> bool:
        return self.provider in ("py", "completion_fn") and not self.is_chain

    def with_inner_models(self) -> list["ModelSpec"]:
        """This model, and those that it calls in turn."""
        steps = self.args.get("steps", ()) if self.is_chain else ()
        inner = (ModelSpec(**step["model"]) for step in steps)
        return [self, *(each for model in inner for each in model.with_inner_models())]

    def ceiling(self, of_run: int | None) -> int | None:
        """The most open requests that both this entry and the run allow."""
        return min(filter(None, (of_run, self.concurrency)), default=None)

    @model_validator(mode="before")
    @classmethod
    def _function_is_called_once(cls, given: Any) -> Any:
        """A function may have effects, which a second call would repeat."""
        is_function = isinstance(given, dict) and given.get("provider") == "py"
        return {"retries": 0} | given if is_function else given

    @field_validator("model")
    @classmethod
    def _named(cls, model: str) -> str:
        if not model.strip():
            raise ValueError("give the model's name, as in ollama:llama3.2")
        return model

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        url = _base(url)
        parts = urlsplit(url)
        if parts.username or parts.password or set(parse_qs(parts.query)) - {"api-version"}:
            raise ValueError("a password or query in the URL would be stored; use a key variable")
        is_http = re.fullmatch(r"https?://[^\s\0-\x1f#]+", url)
        if not (is_http and parts.hostname and parts.port != 0):
            raise ValueError("a base URL looks like http://localhost:8000/v1")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _variable(cls, name: str | None) -> str | None:
        # Capitals only, as some providers' keys would pass for a name in mixed case.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("name the variable that holds the key, in capitals, as in MY_API_KEY")
        return name


def _by_name(value: Any, info: ValidationInfo) -> Any:
    return names(info).model(value) if isinstance(value, str) else value


NamedModel = Annotated[ModelSpec, BeforeValidator(_by_name, json_schema_input_type=str)]
