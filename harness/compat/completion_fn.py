"""Completion functions: a user's class written for OpenAI Evals, and chain of thought."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from harness.core.calls import Model, Reply, Request
from harness.core.messages import Prompt, as_messages, as_text, is_chat
from harness.errors import HarnessError, user_error
from harness.models.function import FunctionModel, import_object
from harness.specs.model import ModelSpec

_THREADS = 10


def open_completion_fn(spec: ModelSpec, open_inner: Callable[[ModelSpec], Model]) -> Model:
    if not spec.is_chain:
        return _UserClass(spec)
    steps = [(open_inner(ModelSpec(**step["model"])), step["cue"]) for step in spec.args["steps"]]
    return _ChainOfThought(*steps)


class _ChainOfThought:
    """One call reasons, and a second states the answer."""

    def __init__(self, reason: tuple[Model, str], extract: tuple[Model, str]) -> None:
        self._reason = reason
        self._extract = extract

    async def reply(self, request: Request) -> Reply:
        (reasoner, cue) = self._reason
        (extractor, closing) = self._extract
        asked = as_messages(request.prompt)
        roomy = request.without_default_limit()
        first = await reasoner.reply(replace(roomy, prompt=[*asked, _said(cue)], choices=()))
        last = await extractor.reply(
            replace(request, prompt=[*asked, _said(first.text), _said(closing)])
        )
        used = {
            name: getattr(first, name) + getattr(last, name)
            for name in ("input_tokens", "output_tokens", "cost_usd", "latency_s")
            if getattr(first, name) is not None and getattr(last, name) is not None
        }
        return replace(last, **used)


def _said(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}


class _UserClass:
    def __init__(self, spec: ModelSpec) -> None:
        _provide_evals_package()
        self._spec = spec
        self._slots = asyncio.Semaphore(spec.concurrency or _THREADS)
        constructor = import_object(spec.model)
        args = _with_secrets(spec.args)
        try:
            self._function = constructor(**args, registry=None)
        except Exception as error:
            cause = f"{spec.model} could not be built: {type(error).__name__}: {error}"
            raise user_error(cause, "it gets the entry's `args` and a `registry` keyword") from None

    async def reply(self, request: Request) -> Reply:
        def complete(prompt: Prompt) -> Any:
            result = self._function(prompt=prompt, **request.defaults | request.params)
            return result.get_completions()[0]

        async with self._slots:
            return await FunctionModel(self._spec, complete, 1).reply(request)


def _with_secrets(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "$env" not in value:
        return {key: _with_secrets(item) for key, item in value.items()}
    if value["$env"] not in os.environ:
        raise user_error(
            "a secret in `args` is not stored with a run", f"set {value['$env']} to it"
        )
    return os.environ[value["$env"]]


class _TextPrompt:
    def __init__(self, raw_prompt: Prompt) -> None:
        self.raw_prompt = raw_prompt

    def to_formatted_prompt(self) -> Prompt:
        several_turns = is_chat(self.raw_prompt) and len(self.raw_prompt) > 1
        return as_text(self.raw_prompt) + ("Assistant: " if several_turns else "")


class _ChatPrompt(_TextPrompt):
    def to_formatted_prompt(self) -> Prompt:
        return as_messages(self.raw_prompt, "system")


def _provide_evals_package() -> None:
    """Stands in for the few names that such a class imports, where `evals` is not installed."""
    protocols = {name: type(name, (), {}) for name in ("CompletionFn", "CompletionResult")}
    stand_ins: dict[str, dict[str, Any]] = {
        "evals": protocols,
        "evals.api": protocols,
        "evals.record": {},
        "evals.registry": {"Registry": object},
        "evals.prompt": {},
        "evals.prompt.base": {
            "Prompt": _TextPrompt,
            "CompletionPrompt": _TextPrompt,
            "ChatCompletionPrompt": _ChatPrompt,
            "OpenAICreatePrompt": str,
            "OpenAICreateChatPrompt": list,
            "is_chat_prompt": is_chat,
        },
    }
    for name, members in stand_ins.items():
        with suppress(HarnessError):
            import_object(f"{name}:")
        module = sys.modules.setdefault(name, ModuleType(name))
        vars(module).update(members | vars(module))
        if "." in name:
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, module)
    # The run records each call itself, and the real function needs a recorder that is not there.
    vars(sys.modules["evals.record"])["record_sampling"] = lambda *args, **kwargs: None
