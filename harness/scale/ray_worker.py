"""What runs on a Ray worker, and how the user's code gets there without a shared disk."""

import asyncio
import os
import pickle
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ray import cloudpickle

from harness.core.records import Grade, Sample
from harness.errors import HarnessError, user_error
from harness.graders.build import build_grader
from harness.models.function import find_function, is_installed
from harness.models.pool import ModelPool
from harness.specs.graders import GraderSpec, MathSpec
from harness.specs.matchers import PythonSpec
from harness.specs.model import ModelSpec

Target = ModelSpec | GraderSpec
"""A `py:` or `hf:` model, or a grader that calls no model."""
_GRADES_AT_ONCE = 8


@dataclass
class Payload:
    """All that a worker is given. It holds no key, and nothing else from the environment."""

    targets: Sequence[Target]
    functions: bytes
    sources: dict[str, tuple[str, bytes]]
    """The user's modules: from a path relative to `sys.path`, to the driver's path and source."""
    folder: str

    @classmethod
    def pack(cls, targets: Sequence[Target], functions: Mapping[str, Any]) -> "Payload":
        for target in targets:
            if isinstance(target, ModelSpec) and target.provider == "py":
                find_function(target.model, functions)
        try:
            pickled = cloudpickle.dumps(dict(functions))
        except Exception as error:  # Any object may define how it is pickled.
            fix = "put it in a module of its own, and name it as py:module.function"
            raise user_error(f"a function cannot be sent to Ray's workers: {error}", fix) from None
        return cls(targets, pickled, _users_sources(), str(Path.cwd()))


def _users_sources() -> dict[str, tuple[str, bytes]]:
    """The modules imported so far that were not installed."""
    sources = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        ours = name.partition(".")[0] in ("harness", "__main__", "__mp_main__")
        if not ours and isinstance(file, str) and file.endswith(".py"):
            path = Path(file).absolute()
            if path.is_file() and not is_installed(path):
                ending = "/__init__.py" if path.name == "__init__.py" else ".py"
                sources[name.replace(".", "/") + ending] = str(path), path.read_bytes()
    return sources


class Worker:
    async def load(self, payload: Payload) -> HarnessError | None:
        with suppress(OSError):
            os.chdir(payload.folder)
        self._unpack(payload.sources)
        try:
            functions = pickle.loads(payload.functions)
            pool = ModelPool(cache="off", functions=functions)
            self._targets = [_opened(target, pool, functions) for target in payload.targets]
            await pool.load(print)
        except HarnessError as error:
            return error
        return None

    async def run(self, steps: Sequence[tuple[int, Any]]) -> list[Any]:
        """Runs the steps, and returns each one's reply, grade or exception."""
        work = (self._targets[target](given) for target, given in steps)
        return await asyncio.gather(*work, return_exceptions=True)

    def _unpack(self, sources: dict[str, tuple[str, bytes]]) -> None:
        """Prefers this node's own copies if they are identical, as data may lie beside them."""
        if all(Path(p).is_file() and Path(p).read_bytes() == code for p, code in sources.values()):
            sys.path += {path[: -len(name)] for name, (path, _) in sources.items()}
            return
        self._folder = TemporaryDirectory()
        for name, (_, code) in sources.items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(code)
        sys.path.insert(0, self._folder.name)


def _opened(
    target: Target, pool: ModelPool, functions: Mapping[str, Any]
) -> Callable[[Any], Awaitable[Any]]:
    if isinstance(target, ModelSpec):
        return pool.open(target, "model").reply
    if isinstance(target, PythonSpec):
        find_function(target.function, functions)
    grade = partial(build_grader(target, functions).apply, ask=None)  # type: ignore[arg-type]
    # A maths check has a time limit, so it gets the worker's core to itself.
    slots = asyncio.Semaphore(1 if isinstance(target, MathSpec) else _GRADES_AT_ONCE)

    async def in_turn(sample: Sample) -> Grade:
        async with slots:
            return await grade(sample)

    return in_turn
