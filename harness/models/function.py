"""A user's Python function as a model."""

import asyncio
import contextvars
import inspect
import pkgutil
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from copy import deepcopy
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from harness.core.calls import CallFailed, Reply, Request, seconds_since, well_formed
from harness.errors import user_error
from harness.models.app_result import read_result
from harness.models.remote.retry import backoff_s
from harness.specs.model import ModelSpec


def import_object(path: str) -> Any:
    """`package.module.name` or `package.module:name`, also from the working directory."""
    if (here := str(Path.cwd())) not in sys.path:
        # Last, so that a user's `datasets.py` cannot stand in for a library that we import later.
        sys.path.append(here)
    module, dot, name = path.rpartition(".")
    try:
        try:
            # With a colon, an error inside the module is reported as itself.
            return pkgutil.resolve_name(f"{module}:{name}" if dot and ":" not in path else path)
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
            return pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        fix = "write package.module.name, and run from the folder that holds it, or install it"
        raise user_error(f"cannot import {path!r}: {type(error).__name__}: {error}", fix) from error


def function_name(function: Any) -> str:
    """The function's import path. It holds <> if the path does not lead to this function."""
    named = function.func if isinstance(function, partial) else function
    named = named if hasattr(named, "__qualname__") else type(named)
    module = getattr(named, "__module__", None) or "builtins"
    path = f"{module}.{named.__qualname__}"
    with suppress(KeyError, AttributeError):
        if attrgetter(named.__qualname__)(sys.modules[module]) == function:
            return path
    return path if "<" in path else f"<{path}>"


def has_importable_name(path: str) -> bool:
    """False for a lambda, closure, partial or object, and for a function of a notebook."""
    if path.startswith("__main__.") and not hasattr(sys.modules["__main__"], "__file__"):
        return False
    return "<" not in path


def is_nameless(spec: ModelSpec) -> bool:
    """Whether other code may go by this model's name."""
    return spec.provider == "py" and not has_importable_name(spec.model)


def find_function(path: str, given: Mapping[str, Any]) -> Any:
    """`given` holds the functions that were passed from Python, each under `py:` and its path."""
    if f"py:{path}" in given:
        return given[f"py:{path}"]
    if "<" in path:
        fix = "pass it again: to `run` with the same `out`, or in `judge` or `graders` of `regrade`"
        raise user_error(f"py:{path} was passed from Python, and cannot be imported", fix)
    return import_object(path)


def is_installed(file: Path) -> bool:
    """Whether a module belongs to Python or to a package, rather than to the user."""
    folders = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return any(file.resolve().is_relative_to(Path(folder).resolve()) for folder in folders)


class FunctionModel:
    def __init__(self, spec: ModelSpec, function: Callable[..., Any], concurrency: int) -> None:
        if not callable(function):
            raise user_error(f"{spec.name} is not a function", "name one that takes the prompt")
        self._spec = spec
        self._function = function
        self._slots = asyncio.Semaphore(concurrency)
        self.window = 2 * concurrency
        self._wants_sample = False
        with suppress(TypeError, ValueError):  # Some built-in functions have no signature.
            self._wants_sample = "sample" in inspect.signature(function).parameters

    async def reply(self, request: Request) -> Reply:
        for failures in range(self._spec.retries):
            try:
                return await self._attempt(request)
            except CallFailed:
                await asyncio.sleep(backoff_s(failures + 1))
        return await self._attempt(request)

    async def _attempt(self, request: Request) -> Reply:
        name = self._spec.name
        seconds = self._spec.timeout_s
        try:
            async with self._slots, asyncio.timeout(seconds) as timeout:
                started = time.perf_counter()
                result = await self._call(request)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # The run is stopping, which is no error of the function's.
            cause = f"raised {type(error).__name__}: {error}"
            cause = f"gave no reply within {seconds:g} s" if timeout.expired() else cause
            raise CallFailed(well_formed(f"{name} {cause}"), timeout.expired()) from error
        reply = read_result(name, result, request.prompt)
        reply.latency_s = seconds_since(started)
        return reply

    async def _call(self, request: Request) -> object:
        # Copies, as an app often appends to the messages that it is given.
        call = partial(self._function, deepcopy(request.prompt))
        if self._wants_sample:
            takes_prompt = next(iter(inspect.signature(self._function).parameters)) != "sample"
            call = partial(
                call if takes_prompt else self._function, sample=deepcopy(request.sample)
            )
        return await call_function(call)


async def call_function(function: Callable[..., Any], *arguments: Any) -> Any:
    """A user's function, which may be asynchronous. One that blocks runs in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    result = await in_thread(function, *arguments)
    return await result if inspect.isawaitable(result) else result


async def in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Like `asyncio.to_thread`, but a call that hangs holds up neither Ctrl-C nor the exit."""
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            done.set_result(function(*arguments))
        except StopIteration as error:  # An asyncio future cannot carry this one.
            done.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(done)
