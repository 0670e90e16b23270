"""`hf:` models: concurrent requests wait here, and one thread runs them in batches."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta

from harness.core.calls import CallFailed, Reply, Request, seconds_since
from harness.errors import HarnessError, nearest, user_error
from harness.models.function import in_thread
from harness.specs.base import Params
from harness.specs.model import ModelSpec

if TYPE_CHECKING:
    from harness.models.local.network import Network, Task

_Stop = Annotated[str, Meta(min_length=1)]


class Sampling(msgspec.Struct, frozen=True):
    """What is unset comes from the model's own generation config."""

    max_tokens: Annotated[int, Meta(ge=1)] = 1024
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    top_p: Annotated[float, Meta(gt=0, le=1)] | None = None
    stop: _Stop | tuple[_Stop, ...] = ()
    seed: int | None = None


_GENERATING = Sampling.__struct_fields__
_PICKING = (*_GENERATING, "logprobs", "top_logprobs")


@dataclass(eq=False)
class _Job:
    request: Request
    sampling: Sampling
    outcome: Future[Reply] = field(default_factory=Future)

    def settle(self, outcome: Reply | BaseException) -> None:
        with suppress(InvalidStateError):  # Its caller has given up.
            if isinstance(outcome, Reply):
                self.outcome.set_result(outcome)
            else:
                self.outcome.set_exception(outcome)


class LocalModel:
    window = 32
    """How many requests should be waiting for batches to fill."""

    def __init__(self, spec: ModelSpec) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise user_error(
                f"{spec.name} runs on torch and transformers, which are not installed",
                "in a clone of judge-harness: pip install '.[local]'",
            )
        self._spec = spec
        self._network: Network | None = None
        self._load_error: HarnessError | None = None
        self._jobs: dict[_Job, Task | None] = {}
        self._working = Lock()

    async def reply(self, request: Request) -> Reply:
        known = _PICKING if request.choices else _GENERATING
        sampling = self._sampling(request.params | self._spec.params, request.defaults, known)
        job = _Job(request, sampling)
        self._jobs[job] = None
        # Not at once, so that requests made in the same turn of the loop share a batch.
        asyncio.get_running_loop().call_soon(_worker().put, self._work)
        reply = await asyncio.wrap_future(job.outcome)
        reply.dropped = tuple(name for name in request.defaults if name not in known)
        return reply

    async def load(self) -> None:
        def work() -> None:
            with self._working:
                self._load()

        await in_thread(work)

    async def close(self) -> None:
        for job in list(self._jobs):
            job.outcome.cancel()
        await asyncio.to_thread(self._unload)

    def _unload(self) -> None:
        # Exiting while the worker is inside torch aborts the process. Only a download takes longer.
        if self._working.acquire(timeout=10):
            self._network = None
            self._working.release()

    def _sampling(self, params: Params, defaults: Params, known: tuple[str, ...]) -> Sampling:
        if "tools" in defaults | params:
            raise user_error(
                f"{self._spec.name} cannot be given tools, since its calls would not be read",
                "run the model behind a server such as vLLM or llama.cpp, or remove `tools`",
            )
        for name in params:
            if name not in known:
                fix = nearest(name, known, f"remove it; it takes {', '.join(_GENERATING)}")
                raise user_error(f"{self._spec.name} has no parameter {name!r}", fix)
        given = {name: value for name, value in (defaults | params).items() if value is not None}
        try:
            return msgspec.convert(given, Sampling, strict=False)
        except msgspec.ValidationError as error:
            cause = f"a parameter of {self._spec.name}: {error}".replace("`$.", "`")
            raise user_error(cause, "correct it in `params`") from None

    def _work(self) -> None:
        """Runs in the worker, once for each request, so none is left waiting."""
        try:
            with self._working:
                if not all(job.outcome.done() for job in list(self._jobs)):
                    self._run_batch(self._load())
        except Exception as error:  # The worker must live on, and the callers must hear.
            for job in list(self._jobs):
                job.settle(error)
        for job in list(self._jobs):
            if job.outcome.done():
                del self._jobs[job]

    def _load(self) -> "Network":
        if self._load_error:
            raise self._load_error
        # torch's threads spin by default, which halves its speed when a core has other work.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        try:
            from harness.models.local.network import Network

            self._network = self._network or Network(self._spec)
        except Exception as error:  # The hub, each file format and torch have their own errors.
            reason = str(error).strip().partition("\n")[0]
            self._load_error = user_error(
                f"{self._spec.name} could not be loaded: {reason}",
                "give the hub id or the folder of a causal language model that needs no code of "
                "its own; for a gated model, run `hf auth login`",
            )
            raise self._load_error from error
        return self._network

    def _run_batch(self, network: "Network") -> None:
        waiting = {}
        for job, task in list(self._jobs.items()):
            try:
                if not job.outcome.done():
                    self._jobs[job] = task = task or network.prepare(job.request, job.sampling)
                    waiting[task] = job
            except CallFailed as error:
                job.settle(error)
        if not waiting:
            return
        tasks = network.next_batch(list(waiting))
        jobs = [waiting[task] for task in tasks]
        started = time.perf_counter()
        try:
            replies = network.run(tasks, lambda: all(job.outcome.done() for job in jobs))
        except (RuntimeError, MemoryError) as error:
            for job in jobs:
                job.settle(CallFailed(f"{self._spec.name} failed: {error}"))
        else:
            for job, reply in zip(jobs, replies, strict=True):
                reply.latency_s = seconds_since(started)
                job.settle(reply)


@cache
def _worker() -> SimpleQueue[Callable[[], None]]:
    """The queue of the one thread that runs all models, or they would fight over the cores."""
    steps: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def work() -> None:
        while True:
            steps.get()()

    # A daemon, unlike an executor's thread, so that Ctrl-C does not wait for a download.
    Thread(target=work, name="local models", daemon=True).start()
    return steps
