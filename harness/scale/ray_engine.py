"""`--engine ray`: the one runner, with its heavy steps done by Ray's workers.

A step is a call to a `py:` or `hf:` model, or a grade by a rule. The run's files, the cache, the
budget and all calls to servers stay on the driver, so a worker that dies loses no paid work.
"""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import ray

from harness.core.calls import CallFailed, Model, Reply, Request
from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.build import build_grader
from harness.graders.grader import Ask, Grader
from harness.graders.wrapper import Wrapper
from harness.runs.scheduler import first_error
from harness.scale.ray_cluster import cluster, worker_resources
from harness.scale.ray_worker import Payload, Target, Worker
from harness.specs.graders import (
    GraderSpec,
    inner_graders,
    judge_stages,
)
from harness.specs.model import ModelSpec

_BATCH = 32
_BATCHES_OPEN = 4
_DEATHS = 2
_FAILED_STARTS = 3
PATIENCE_S = 600
"""How long to wait while no worker runs: long enough for an autoscaler to bring up a node."""


@dataclass(eq=False)
class _Step:
    target: int
    given: Request | Sample
    outcome: asyncio.Future[Any]
    deaths: int = 0
    """How many workers died while this was their only step."""


class Workers:
    def __init__(
        self,
        samples: int,
        functions: Mapping[str, Any],
        concurrency: int | None,
        note: Callable[[str], None],
    ) -> None:
        self._functions = functions
        self._concurrency = concurrency
        self._note = note
        self._samples = samples
        self._targets: list[Target] = []
        self._ceilings: dict[str, asyncio.Semaphore] = {}
        self._steps: deque[_Step] = deque()
        self._suspects: deque[_Step] = deque()
        self._added = asyncio.Event()
        self._loaded = asyncio.Event()
        self._placed: set[Any] = set()
        self.window = 0

    def open(self, spec: ModelSpec) -> Model:
        ceiling = spec.ceiling(self._concurrency)
        slots = self._ceilings.setdefault(spec.name, asyncio.Semaphore(ceiling or sys.maxsize))
        return _RemoteModel(self._remote(spec.but(concurrency=ceiling)), slots)

    async def during(self, run: Callable[[], Awaitable[None]]) -> None:
        if not self._targets:
            self._note("Ray is not started, as this run only calls endpoints.")
            return await run()
        payload = Payload.pack(self._targets, self._functions)
        local_model = any(isinstance(t, ModelSpec) and t.provider == "hf" for t in self._targets)
        with cluster():
            resources = worker_resources(local_model)[: max(1, self._samples)]
            self.window = len(resources) * _BATCHES_OPEN * _BATCH
            self._note(f"Ray workers: {len(resources):,}.")
            try:
                async with asyncio.TaskGroup() as group:
                    keepers = [
                        group.create_task(self._keep_alive(each, payload)) for each in resources
                    ]
                    keepers.append(group.create_task(self._stop_if_no_worker()))
                    await self._loaded.wait()  # Spend nothing until a worker has loaded the code.
                    await run()
                    for keeper in keepers:
                        keeper.cancel()
            except BaseExceptionGroup as errors:
                raise first_error(errors) from None

    def grader(self, spec: GraderSpec) -> Grader:
        grader = build_grader(spec, self._functions, self.grader)
        is_local = inner_graders(spec) or judge_stages(spec)
        return grader if is_local else _RemoteRule(grader, self._remote(spec))

    def _remote(self, target: Target) -> Callable[[Any], Awaitable[Any]]:
        self._targets.append(target)
        index = len(self._targets) - 1

        def submit(given: Any) -> Awaitable[Any]:
            step = _Step(index, given, asyncio.Future())
            self._steps.append(step)
            self._added.set()
            return step.outcome

        return submit

    async def _keep_alive(self, resources: dict[str, float], payload: Payload) -> None:
        """Runs one worker, and replaces it when it dies, on another node if need be."""
        failed_starts = 0
        while True:
            actor = _Actor.options(**resources).remote()
            held = set[_Step]()
            try:
                failed_starts += 1
                await actor.run.remote([])
                self._placed.add(actor)
                if problem := await actor.load.remote(payload):
                    raise problem
                failed_starts = 0
                self._loaded.set()
                await self._feed(actor, held)
            except* ray.exceptions.RayError as errors:
                if failed_starts == _FAILED_STARTS:
                    cause = str(first_error(errors)).strip().rpartition("\n")[2]
                    fix = (
                        "give every node this release of judge-harness, and what your code imports"
                    )
                    raise user_error(f"a Ray worker cannot start: {cause}", fix) from None
                self._take_back(held)
            finally:
                self._placed.discard(actor)
                ray.kill(actor)

    async def _stop_if_no_worker(self) -> None:
        waited_s = 0
        while waited_s < PATIENCE_S:
            await asyncio.sleep(1)
            waited_s = 0 if self._placed else waited_s + 1
            if waited_s == 30:
                self._note("Waiting for room on the Ray cluster, which runs no worker of ours.")
        cause = f"the Ray cluster has had no room for a worker for {PATIENCE_S} s"
        raise user_error(cause, "see `ray status`; add or free a node, then run it again")

    async def _feed(self, actor: Any, held: set[_Step]) -> None:
        sent: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as group:
            while True:
                if not (self._steps or self._suspects):
                    self._added.clear()
                    await self._added.wait()
                elif len(sent) >= (1 if self._suspects else _BATCHES_OPEN):
                    _, sent = await asyncio.wait(sent, return_when=asyncio.FIRST_COMPLETED)
                elif self._suspects:
                    await actor.run.remote([])  # If it has died already, the step is not to blame.
                    if self._suspects:
                        step = self._suspects.popleft()
                        held.add(step)
                        step.deaths += 1
                        await _send(actor, [step], held)
                else:
                    # An even share, so that a short run still reaches every worker.
                    share = min(_BATCH, len(self._steps) * _BATCH // self.window + 1)
                    steps = [self._steps.popleft() for _ in range(min(share, len(self._steps)))]
                    held.update(steps)
                    sent.add(group.create_task(_send(actor, steps, held)))

    def _take_back(self, held: set[_Step]) -> None:
        """Any of a dead worker's steps may have killed it, so each is tried again alone."""
        if held:
            self._note(f"A Ray worker died with {len(held):,} samples.")
        for step in held:
            if step.deaths < _DEATHS:
                self._suspects.append(step)
                self._added.set()
            else:
                _settle(step, CallFailed(f"{_DEATHS} Ray workers died on this sample alone"))


_Actor = ray.remote(Worker)


async def _send(actor: Any, steps: list[_Step], held: set[_Step]) -> None:
    outcomes = await actor.run.remote([(step.target, step.given) for step in steps])
    held.difference_update(steps)
    for step, outcome in zip(steps, outcomes, strict=True):
        _settle(step, outcome)


def _settle(step: _Step, outcome: object) -> None:
    if step.outcome.cancelled():
        return
    if isinstance(outcome, BaseException):
        step.outcome.set_exception(outcome)
    else:
        step.outcome.set_result(outcome)


@dataclass
class _RemoteModel:
    submit: Callable[[Request], Awaitable[Reply]]
    slots: asyncio.Semaphore

    async def reply(self, request: Request) -> Reply:
        async with self.slots:
            return await self.submit(request)


class _RemoteRule(Wrapper):
    def __init__(self, inner: Grader, submit: Callable[[Sample], Awaitable[Grade]]) -> None:
        super().__init__(inner)
        self._submit = submit
        self.higher_is_better = inner.higher_is_better
        self.pass_threshold = inner.pass_threshold

    def prepare(self, sample: Sample) -> Sample:
        return self.inner.check(sample)

    async def apply(self, sample: Sample, ask: Ask) -> Grade:
        """The worker applies the grader in full."""
        return await self.grade(sample, ask)

    async def grade(self, sample: Sample, ask: Ask) -> Grade:
        try:
            return await self._submit(sample)
        except CallFailed as error:
            return Grade("failed", reason=str(error), passed=False)
