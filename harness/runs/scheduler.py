"""Keeps as many samples in flight as the models can take."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import zip_longest

from harness.core.calls import BudgetSpent, Deferred
from harness.core.records import Sample
from harness.errors import HarnessError
from harness.runs.runner import EvalRunner

GRACE_S = 5
"""After a stop of any kind, how long the replies to calls in flight are awaited."""
_WITHOUT_MODELS = 64


class Scheduler:
    def __init__(
        self, runners: Sequence[EvalRunner], window: Callable[[], int], in_step: bool = False
    ) -> None:
        """`window` says how many samples should be in flight now.

        Runners `in_step` take a sample each in turn, so that they have the same ones at any stop.
        """
        self._runners = runners
        self._window = window
        self._stages = [runners] if in_step else [[runner] for runner in runners]
        self._in_flight = 0
        self._changed = asyncio.Event()
        self._stop: BudgetSpent | HarnessError | None = None
        self._deadline = asyncio.timeout(None)

    async def run(self) -> None:
        """If it is cancelled, the replies in flight get their grace. A second time, they do not."""
        work = asyncio.create_task(self._run_stages())
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            if not work.done():
                self._wind_down()
                await work
            raise
        if self._stop:
            raise self._stop

    async def _run_stages(self) -> None:
        """A set's next member starts while the last samples of the one before finish."""
        try:
            async with self._deadline, asyncio.TaskGroup() as group:
                for runners in self._stages:
                    dispatched = asyncio.Event()
                    group.create_task(self._run_stage(runners, dispatched))
                    await dispatched.wait()
        except BaseExceptionGroup as errors:
            raise first_error(errors) from None
        except TimeoutError:
            pass

    async def _run_stage(self, runners: Sequence[EvalRunner], dispatched: asyncio.Event) -> None:
        with ExitStack() as stack:
            for runner in runners:
                # A reply may widen the window.
                stack.enter_context(runner.opened(on_reply=self._changed.set))
            async with asyncio.TaskGroup() as group:
                for runner, sample in _in_turn(runners):
                    while not (self._stop or self._has_room(runner) or runner.stopping):
                        self._changed.clear()
                        await self._changed.wait()
                    if self._stop:
                        break
                    if not runner.stopping:
                        self._in_flight += 1
                        runner.in_flight += 1
                        group.create_task(self._run_sample(runner, sample))
                dispatched.set()

    def _has_room(self, runner: EvalRunner) -> bool:
        return self._in_flight < (self._window() or _WITHOUT_MODELS) and runner.has_room

    async def _run_sample(self, runner: EvalRunner, sample: Sample) -> None:
        try:
            await runner.run(sample)
        except Deferred:
            pass
        except BudgetSpent as spent:
            self._stop = self._stop or spent
        except HarnessError as error:
            self._end_with(error)
        finally:
            self._in_flight -= 1
            runner.in_flight -= 1
            self._changed.set()

    def _end_with(self, error: HarnessError) -> None:
        if not isinstance(self._stop, HarnessError):
            self._stop = error
            self._wind_down()

    def _wind_down(self) -> None:
        """The calls in flight are billed either way, so their replies are awaited briefly."""
        if self._in_flight and self._deadline.when() is None:
            self._deadline.reschedule(asyncio.get_running_loop().time() + GRACE_S)
        for runner in self._runners:
            runner.abort()
        self._changed.set()


def _in_turn(runners: Sequence[EvalRunner]) -> Iterator[tuple[EvalRunner, Sample]]:
    for samples in zip_longest(*(runner.pending() for runner in runners)):
        for runner, sample in zip(runners, samples, strict=True):
            if sample:
                yield runner, sample


def first_error(error: BaseException) -> BaseException:
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
