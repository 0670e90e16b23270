"""A judge for use in code: in a guardrail, a reward function or a test. It writes no run."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from msgspec.structs import asdict

from harness.api.blocking import wait_for
from harness.api.keywords import PathName
from harness.core.records import Grade, Sample
from harness.errors import user_error
from harness.graders.grader import Ask
from harness.models.lasting import lasting
from harness.models.pool import CacheMode, ModelPool
from harness.models.remote.health import ModelDown
from harness.runs.options import ModelLike, RunOptions
from harness.runs.resolve import Resolver, SpecLike
from harness.runs.trial import Trial

_JUDGES_KEPT = 64
_FOLDERS_READ = ("modelgraded", "models", "completion_fns", "solvers")


class Judgement(Grade):
    """A grade that refuses to be a truth value, since `assert grade` would pass on any verdict."""

    def __bool__(self) -> NoReturn:
        raise TypeError("a grade is neither true nor false; test `grade.passed`")


class Judge:
    """Call it, or await `acall`, from any thread and any event loop."""

    def __init__(
        self,
        spec: SpecLike,
        model: ModelLike,
        *,
        timeout_s: float | None = None,
        pass_threshold: float | None = None,
        higher_is_better: bool | None = None,
        registry: PathName | Sequence[PathName] = (),
        cache: CacheMode = "off",
    ) -> None:
        """`spec` is a judge's name, or a dict of a judge's keys.

        `timeout_s` is for a whole grade, with its retries and its wait for a turn.
        """
        if timeout_s is not None and not (isinstance(timeout_s, Real) and timeout_s > 0):
            raise user_error(f"`timeout_s` cannot be {timeout_s!r}", "give seconds above 0")
        resolver = Resolver(RunOptions.read({"registry": registry, "cache": cache}).registry)
        self._model = resolver.model(model)
        self._functions = resolver.functions
        keys = {"pass_threshold": pass_threshold, "higher_is_better": higher_is_better}
        self._trial = Trial(resolver.judge(spec, **keys).but(model=self._model), [])
        self._timeout_s = timeout_s
        self._cache = cache
        # The user's function may belong to the caller's loop, so it stays there unless limited.
        self._is_shared = not self._model.is_users_code or self._model.concurrency is not None

    def __call__(self, /, **case: Any) -> Grade:
        """Grades one case, whose fields are the keywords."""
        sample = self._trial.prepared(case)
        if not self._is_shared:
            return wait_for(self._grade_here(sample))
        future = lasting.submit(self._grade(sample, partial(lasting.ask, cache=self._cache)))
        try:
            return future.result()
        finally:
            future.cancel()  # Ctrl-C must not leave it retrying.

    async def acall(self, /, **case: Any) -> Grade:
        sample = self._trial.prepared(case)
        if not self._is_shared:
            return await self._grade_here(sample)
        work = self._grade(sample, partial(lasting.ask, cache=self._cache))
        return await asyncio.wrap_future(lasting.submit(work))

    async def _grade_here(self, sample: Sample) -> Grade:
        pool = ModelPool(cache=self._cache, functions=self._functions)
        try:
            return await self._grade(sample, pool.ask_judge)
        finally:
            await pool.close()

    async def _grade(self, sample: Sample, ask: Ask) -> Grade:
        try:
            async with asyncio.timeout(self._timeout_s):
                grade = await self._trial.grader.apply(sample, ask)
        except TimeoutError:
            cause = f"judge {self._model.name}: no verdict within {self._timeout_s:g} s"
            grade = Grade("failed", reason=cause, passed=False)
        except ModelDown as outage:
            if self._timeout_s is None:
                raise
            # A caller with a time limit has a plan for no verdict, however long the outage lasts.
            grade = Grade("failed", reason=outage.problems[0].cause, passed=False)
        if grade.status == "graded":
            grade.reason = grade.reasoning
        return Judgement(**asdict(grade))


def judge(
    spec: SpecLike,
    model: ModelLike,
    /,
    *,
    registry: PathName | Sequence[PathName] = (),
    cache: CacheMode = "judge",
    **case: Any,
) -> Grade:
    """Grades one case, given as keywords, by a named judge or a dict of a judge's keys."""
    return _judge_for(spec, model, registry, cache)(**case)


async def ajudge(
    spec: SpecLike,
    model: ModelLike,
    /,
    *,
    registry: PathName | Sequence[PathName] = (),
    cache: CacheMode = "judge",
    **case: Any,
) -> Grade:
    """As `judge`, for asynchronous code."""
    return await _judge_for(spec, model, registry, cache).acall(**case)


def _judge_for(
    spec: SpecLike, model: ModelLike, registry: PathName | Sequence[PathName], cache: CacheMode
) -> Judge:
    """The same one as before, unless the spec, the YAML files or the model have changed."""
    if not isinstance(model, str):
        return Judge(spec, model, registry=registry, cache=cache)
    given = [registry] if isinstance(registry, str | os.PathLike) else registry or ()
    folders = tuple(os.fspath(folder) for folder in given)
    judges = _judges_of(folders, Path.cwd(), tuple(_stamps([*folders, "registry"])))
    key = (repr(spec), repr(judges.resolver.model(model)), cache)
    if (found := judges.built.get(key)) is None:
        if len(judges.built) >= _JUDGES_KEPT:
            judges.built.clear()
        found = judges.built[key] = Judge(spec, model, registry=folders, cache=cache)
    return found


class _Judges(NamedTuple):
    resolver: Resolver
    built: dict[tuple[str, str, CacheMode], Judge]


@lru_cache(8)
def _judges_of(folders: tuple[str, ...], working_folder: Path, stamps: object) -> _Judges:
    """The last two arguments are only for the cache to go by."""
    return _Judges(Resolver(folders), {})


def _stamps(registries: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    for registry in (Path(folder).expanduser() for folder in registries):
        if registry.is_dir():
            for name in _FOLDERS_READ:
                with suppress(OSError), os.scandir(registry / name) as files:
                    yield from ((f.path, f.stat().st_mtime_ns, f.stat().st_size) for f in files)
