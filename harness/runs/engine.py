"""Where a run's work is done. `harness.scale` has the engine for Ray and for batches."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from harness.analysis.usage import spending
from harness.graders.graders import Graders
from harness.models.budget import Budget
from harness.models.pool import Detour, Host, ModelPool
from harness.runs.eval_plan import EvalPlan
from harness.runs.options import RunOptions
from harness.runs.plan import Plan
from harness.runs.runner import Watcher
from harness.store.ledger import Ledgers
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun

Pass = Callable[[], Awaitable[None]]
"""Goes once through the samples that are not done."""


class Engine:
    """Does everything in this process, in one pass."""

    flags = ""
    """What `harness resume` needs to go on in the same way."""

    def __init__(self, plan: Plan, options: RunOptions, watcher: Watcher) -> None:
        self.plan = plan
        self.options = options
        self.watcher = watcher
        self._ledgers = Ledgers(lambda folder: spending(StoredRun(folder)))

    def has_work_elsewhere(self, folder: Path) -> bool:
        """Whether the run in this folder has paid for calls that its files do not hold yet."""
        return False

    @contextmanager
    def pool(self, out: Path) -> Iterator[ModelPool]:
        yield self._pool(self._budget(out))

    def graders(self, plan: EvalPlan) -> Graders:
        return plan.graders

    async def drive(self, one_pass: Pass) -> None:
        with closing(self._ledgers):
            await self._passes(one_pass)

    async def _passes(self, one_pass: Pass) -> None:
        await one_pass()

    def _budget(self, out: Path) -> Budget:
        """One cap covers all the members of the run, and all that they have spent before."""
        cap = self.options.max_cost
        parts = StoredRun(out).parts if cap is not None and (out / MANIFEST).exists() else []
        spent = (spend for part in parts for spend in spending(part).values())
        return Budget(cap, spent, self._ledgers, self.watcher.note)

    def _pool(
        self, budget: Budget, hosts: Mapping[str, Host] = {}, detour: Detour | None = None
    ) -> ModelPool:
        return ModelPool(
            cache=self.options.cache,
            concurrency=self.options.concurrency,
            budget=budget,
            functions=self.plan.functions,
            hosts=hosts,
            detour=detour,
        )
