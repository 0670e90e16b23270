"""OpenAI Evals' `completion_fns/` and `solvers/` entries as our model specs."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec
from pydantic import ConfigDict

from harness.errors import user_error
from harness.models.providers import entry_fields
from harness.specs.base import Params, Spec
from harness.specs.model import ModelSpec, openai_base_url

Fields = dict[str, Any]

SECRET_NAME = re.compile(r"(?:api_?key|_key|secret|password|token)$", re.IGNORECASE)


class _Endpoint(Spec):
    model_config = ConfigDict(extra="allow")  # `--completion_args temperature=0.5` is a field.

    model: str
    api_base: str | None = None
    api_key: str | None = None
    n_ctx: int | None = None
    extra_options: Params | None = None

    def over(self, name: str, entry: Fields) -> Fields:
        """The fields of a `ModelSpec`, with these arguments over those of `entry`."""
        extra = {key: _typed(value) for key, value in (self.model_extra or {}).items()}
        params = entry.get("params", {}) | (self.extra_options or {}) | extra
        entry = entry | {"model": self.model, "params": params}
        if self.api_base and self.api_base.rstrip("/") != entry.get("base_url", openai_base_url()):
            entry |= {"base_url": self.api_base, "api_key_env": None}
        if self.api_key:
            entry["api_key_env"] = _in_environment(name, "api_key", self.api_key)
        return entry_fields(name, {"provider": "openai"} | entry)


def _typed(value: Any) -> Any:
    """A command line has only text, but a request wants `0.5` as a number."""
    with suppress(msgspec.DecodeError, TypeError, RecursionError):
        return msgspec.json.decode(value)
    return value


def with_args(model: ModelSpec, args: Mapping[str, str]) -> Fields:
    """The fields of a model that has no class, under `--completion_args`."""
    return _Endpoint.model_validate({"model": model.model, **args}).over(model.name, dict(model))


class _Solver(Spec):
    completion_fn_options: _Endpoint


class _ChainOfThoughtArgs(Spec):
    cot_completion_fn: str
    extract_completion_fn: str | None = None
    cot_template: str = "Before I answer, I will work through this one step at a time."
    extract_answer_template: str = "So my final answer, in just the form that was asked for, is:"

    def steps(self, model: Callable[[str], ModelSpec]) -> list[Fields]:
        try:
            reasoner = model(self.cot_completion_fn)
            extractor = (
                model(self.extract_completion_fn) if self.extract_completion_fn else reasoner
            )
        except RecursionError:
            raise user_error("the entry is its own inner model", "name another model") from None
        return [
            {"model": reasoner.model_dump(), "cue": self.cot_template},
            {"model": extractor.model_dump(), "cue": self.extract_answer_template},
        ]


_NOT_MODELS = re.compile(r"evals\.(?:solvers\.|elsuite\.|completion_fns\.(?:langchain|retrieval))")


def model_fields(name: str, entry: Fields, model: Callable[[str], ModelSpec]) -> Fields:
    """The fields of a `ModelSpec`, for an entry of `completion_fns/` or `solvers/`."""
    path = str(entry.get("class", ""))
    args = entry["args"]
    match path:
        case "evals.completion_fns.openai:OpenAIChatCompletionFn":
            fields = _Endpoint.model_validate(args).over(name, {})
        case "evals.completion_fns.openai:OpenAICompletionFn":
            fields = _Endpoint.model_validate(args).over(name, {"api": "completions"})
        case "evals.solvers.providers.openai.openai_solver:OpenAISolver":
            fields = _Solver.model_validate(args).completion_fn_options.over(name, {})
        case "evals.completion_fns.cot:ChainOfThoughtCompletionFn":
            steps = {"steps": _ChainOfThoughtArgs.model_validate(args).steps(model)}
            fields = {"provider": "completion_fn", "model": "chain-of-thought", "args": steps}
        case _ if _NOT_MODELS.match(path):
            fix = "name the model itself, or wrap it in a function and use py:module.function"
            raise user_error(f"the class {path} is not supported", fix)
        case "":
            raise user_error("`class` is missing", "add it, or move the entry to models/")
        case _:
            fields = {"provider": "completion_fn", "model": path, "args": _unsecret(name, args)}
    return {"name": name, **fields}


def _unsecret(name: str, args: Fields) -> Fields:
    """A spec is stored with its run, so each secret gives way to the variable that holds it."""
    safe = dict(args)
    for key, value in args.items():
        if isinstance(value, dict):
            safe[key] = _unsecret(f"{name}_{key}", value)
        elif isinstance(value, str) and SECRET_NAME.search(str(key)):
            safe[key] = {"$env": _in_environment(name, key, value)}
    return safe


def _in_environment(name: str, key: str, secret: str) -> str:
    variable = f"HARNESS_SECRET_{sha256(f'{name} {key}'.encode()).hexdigest()[:12].upper()}"
    os.environ[variable] = secret
    return variable
