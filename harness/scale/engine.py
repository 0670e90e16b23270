"""The engine for `--engine ray` and `--batch`, which may be combined."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import user_error
from harness.graders.graders import Graders
from harness.models.pool import Host, ModelPool
from harness.runs.engine import Engine, Pass
from harness.runs.eval_plan import EvalPlan
from harness.runs.preview import judging_of_one_sample
from harness.scale.batch.calls import BATCH_PROVIDERS, BATCHES, PRICE_SHARE, any_submitted
from harness.scale.batch.rounds import in_rounds
from harness.specs.graders import judge_stages
from harness.specs.model import ModelSpec

if TYPE_CHECKING:
    from harness.scale.batch.batches import Batches
    from harness.scale.ray_engine import Workers


class ScalingEngine(Engine):
    """An engine that can use batches or Ray.

    With neither option, it still collects the batches that a run has submitted before.
    """

    _workers: "Workers | None" = None
    _batches: "Batches | None" = None

    def has_work_elsewhere(self, folder: Path) -> bool:
        return any_submitted(folder / BATCHES)

    @contextmanager
    def pool(self, out: Path) -> Iterator[ModelPool]:
        options = self.options
        budget = self._budget(out)
        self.flags = " --engine ray" if options.engine == "ray" else ""
        hosts: dict[str, Host] = {}
        if options.engine == "ray":
            hosts["py"] = hosts["hf"] = self._workers = self._ray_workers()
        if not (options.batch or (out / BATCHES).exists()):
            yield self._pool(budget, hosts)
            return
        from harness.scale.batch.batches import Batches

        try:
            named = {name for each in self.plan.evals for name in _with_new_limit_field(each)}
            self._batches = Batches(out / BATCHES, budget, self.watcher.note, named)
            with closing(self._batches.calls):
                yield self._pool(budget, hosts, self._batches.wrap)
        except sqlite3.Error as error:
            fix = "free some space, or restore the file from a copy; then run it again"
            raise user_error(f"cannot be used: {error}", fix, out / BATCHES) from None

    def graders(self, plan: EvalPlan) -> Graders:
        if self._workers is None:
            return plan.graders
        return Graders(plan.spec.eval.named_graders, self._workers.grader, plan.spec.eval.scale)

    async def _passes(self, one_pass: Pass) -> None:
        if self._batches and self.options.max_cost is not None:
            share = partial(price_share, batch=self.options.batch)
            self._batches.budget.expect_judging(*await judging_of_one_sample(self.plan, share))
        if self._batches:
            one_pass = partial(in_rounds, one_pass, self._batches, self.options.batch)
        try:
            await (self._workers.during(one_pass) if self._workers else one_pass())
        finally:
            if self._batches:
                await self._batches.close()

    def _ray_workers(self) -> "Workers":
        if not find_spec("ray"):
            raise user_error(
                "Ray is not installed", "in a clone of judge-harness: pip install '.[ray]'"
            )
        from harness.scale.ray_engine import Workers

        records = sum(each.size.records for each in self.plan.evals)
        return Workers(records, self.plan.functions, self.options.concurrency, self.watcher.note)


def _with_new_limit_field(plan: EvalPlan) -> Iterator[str]:
    """The models for which the user wrote `max_completion_tokens`."""
    spec = plan.spec.eval
    uses = [(model, spec.params) for model in plan.spec.models]
    for stage in (stage for each in spec.named_graders.values() for stage in judge_stages(each)):
        uses += [(model, stage.spec.params | stage.params) for model in stage.models]
    return (
        model.name for model, params in uses if "max_completion_tokens" in params | model.params
    )


def price_share(model: ModelSpec, batch: bool) -> float:
    """The share of the list price that a call costs."""
    return PRICE_SHARE if batch and model.provider in BATCH_PROVIDERS else 1
