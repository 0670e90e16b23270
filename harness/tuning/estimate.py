"""`--dry-run`: the least and the most that a tuning would ask."""

from msgspec.structs import replace

from harness.core.records import Grade
from harness.runs.eval_plan import EvalPlan
from harness.runs.plan import Plan
from harness.runs.preview import Preview, preview
from harness.specs.model import ModelSpec
from harness.tuning.examples import as_example, example_sets
from harness.tuning.halves import Halves
from harness.tuning.search import MAX_DEV_ROWS, SCREENING_ROWS, with_probabilities
from harness.tuning.steps import Plans
from harness.tuning.writer_prompt import BATCH_ROWS, feedback, writer_template


async def estimate(
    plans: Plans, halves: Halves, examples: int, writer: ModelSpec | None, rounds: int
) -> Preview:
    """Estimates a tuning's calls and cost. The judge sees each row at least once.

    At most, every change is tried in full.
    """

    async def of(plan: EvalPlan) -> Preview:
        return await preview(Plan("tune", [plan], plans.resolver), lambda model: 1)

    grader = plans.grader
    rows = halves.dev
    changed = with_probabilities(grader)
    found = await of(plans.judging(changed, [*rows, *halves.test]))
    sets = [chosen for _, chosen in example_sets(grader, rows, (), examples)]
    if sets:
        added = (as_example(grader, row) for row in sets[0])
        changed = changed.but(worked_examples=(*changed.worked_examples, *added))
    # A later change is compared with the best so far, which may have to judge its rows too.
    passes = (len(sets) + bool(writer)) * (2 if len(rows) > MAX_DEV_ROWS else 1)
    at_most = [
        (1, plans.judging(changed, halves.test)),
        (passes, plans.judging(changed, rows[:MAX_DEV_ROWS])),
    ]
    if writer:
        cases = [feedback(grader, row, Grade("graded")) for row in rows[:BATCH_ROWS]]
        at_most += [
            (rounds, plans.writing(writer, f"{writer_template(grader)}{changed.prompt}{cases}")),
            (2 * rounds, plans.judging(changed, rows[:BATCH_ROWS])),
            (rounds + 1, plans.judging(changed, rows[:SCREENING_ROWS])),
        ]
    calls = found.calls
    cost = found.cost_usd
    for times, plan in at_most:
        more = await of(plan)
        calls = [calls[0], calls[1] + times * more.calls[1]]
        cost = [cost[0], cost[1] + times * more.cost_usd[1]] if cost and more.cost_usd else None
    return replace(found, calls=calls, cost_usd=cost)
