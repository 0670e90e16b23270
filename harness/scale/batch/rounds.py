"""Passes over the samples in rounds, each of which takes them one batched call further."""

import asyncio
from typing import TYPE_CHECKING

from harness.core.calls import BudgetSpent
from harness.errors import user_error
from harness.models.remote.errors import Transient
from harness.runs.engine import Pass

if TYPE_CHECKING:
    from harness.scale.batch.batches import Batches

FIRST_POLL_S = 0.25
LONGEST_POLL_S = 60
_MOST_FAILED_POLLS = 15


async def in_rounds(one_pass: Pass, batches: "Batches", submitting: bool) -> None:
    """Repeats `one_pass` until no batch is out.

    Without `submitting`, waits for the batches that are out, and then goes on live.
    """
    if waiting := batches.calls.unfinished():
        rest = "" if submitting else " The calls after them are made live."
        batches.note(f"Waiting for the {waiting:,} calls that were submitted before.{rest}")
    while True:
        await _wait(batches, submitting)
        if batches.budget.cap is not None:  # Every result is charged before more is submitted.
            batches.mode = "count"
            await one_pass()
            batches.budget.release_batches()
        batches.mode = "queue" if submitting else "live"
        batches.over_cap = False
        try:
            await one_pass()
        except BudgetSpent:
            batches.over_cap = True
        if not batches.calls.unfinished():
            break
        batches.trials.save()
    if batches.over_cap:
        raise BudgetSpent("another batched call")
    batches.calls.all_used = True


async def _wait(batches: "Batches", submitting: bool) -> None:
    pause = FIRST_POLL_S
    failures = 0
    while batches.calls.unfinished():
        await asyncio.sleep(pause)
        pause = min(1.5 * pause, LONGEST_POLL_S)
        try:
            for results in batches.models.values():
                await results.api.advance(submitting)
            failures = 0
        except Transient as failure:
            failures += 1
            if failures == _MOST_FAILED_POLLS:
                cause = f"the Batch API failed {failures} times in a row: {failure.cause}"
                raise user_error(cause, "resume later; submitted batches go on meanwhile") from None
