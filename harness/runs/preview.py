"""What a plan would ask and cost, found without a call."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from operator import itemgetter

from msgspec.structs import replace

from harness.core.calls import Call, CallFailed, Reply, Request, Role
from harness.core.messages import Prompt
from harness.core.records import Sample
from harness.core.results import Result
from harness.errors import HarnessError
from harness.graders.build import build_grader
from harness.graders.grader import Grader
from harness.models.budget import unmetered
from harness.models.prices import cost_usd, estimate_tokens, highest_cost_usd
from harness.runs.eval_plan import EvalPlan
from harness.runs.plan import Plan
from harness.specs.graders import CascadeSpec, ChecksSpec, judge_stages, with_inner_graders
from harness.specs.model import ModelSpec

ANSWER = "<the model's answer>"
SHORT_REPLY = 10
LONG_REPLY = 1000
"""Tokens. A token limit takes the place of the long reply."""
_SHOWN = 2


class Asked(Result, frozen=True):
    id: str
    role: Role
    model: str
    prompt: Prompt


class Preview(Result, frozen=True):
    samples: int
    calls: list[int]
    """The fewest and the most."""
    cost_usd: list[float] | None
    prompts: list[Asked]
    assumed_tokens: int | None = None
    """The longest reply that the cost allows for, where a model has no `max_tokens`."""
    notes: list[str] = []


@dataclass
class _Tally:
    """A preview while it is being added up."""

    samples: int = 0
    calls: list[int] = field(default_factory=lambda: [0, 0])
    cost_usd: list[float] | None = field(default_factory=lambda: [0.0, 0.0])
    prompts: list[Asked] = field(default_factory=list)
    assumed_tokens: int | None = None


async def preview(plan: Plan, price_share: Callable[[ModelSpec], float]) -> Preview:
    """The first prompts, of each cell in a table, and ranges for the calls and the cost."""
    found = _Tally()
    for each in plan.evals:
        judges = list(_judges(each))
        for number, sample in enumerate(each.samples()):
            found.samples += 1
            shown = number == 0 if plan.kind == "table" else found.samples <= _SHOWN
            await _Rehearsal(found, sample, price_share, shown).play(each, judges)
    notes = [note for each in plan.evals for note in each.notes]
    models = [model for each in plan.evals for _, model in each.models()]
    own_code = sorted({model.name for model in models if unmetered(model)})
    if own_code and not any(found.cost_usd or ()):
        found.cost_usd = None
    elif own_code:
        notes.append(f"The cost leaves out what your own code spends: {', '.join(own_code)}.")
    return Preview(**vars(found), notes=notes)


async def judging_of_one_sample(
    plan: Plan, price_share: Callable[[ModelSpec], float]
) -> tuple[int, float]:
    """The judges' calls and their cost with long replies, for the dearest eval's first sample."""
    found = []
    for each in plan.evals:
        for sample in islice(each.samples(), 1):
            rehearsal = _Rehearsal(_Tally(), sample, price_share, shown=False)
            await rehearsal.play(each, list(_judges(each)))
            found.append((len(rehearsal.judging_usd), sum(rehearsal.judging_usd)))
    return max(found, key=itemgetter(1), default=(0, 0.0))


def _judges(plan: EvalPlan) -> Iterator[tuple[Grader, bool]]:
    """Each judge, and whether it sees every sample. Rules are left out: they may be costly."""
    for spec in plan.spec.eval.named_graders.values():
        first = spec.rule if isinstance(spec, CascadeSpec) and not spec.parallel else None
        if isinstance(spec, ChecksSpec):
            if spec.judge:
                yield build_grader(spec), True
            continue
        for stage in judge_stages(spec):
            conditions = (each.when for each in with_inner_graders(spec))
            is_certain = (first is None or stage is first) and not any(conditions)
            yield build_grader(stage.but(when=stage.when or spec.when)), is_certain


@cache
def _not_sent() -> CallFailed:
    """One serves every sample, since making one searches the environment for secrets."""
    return CallFailed("a rehearsal")


class _Rehearsal:
    def __init__(
        self, found: _Tally, sample: Sample, price_share: Callable[[ModelSpec], float], shown: bool
    ) -> None:
        self._found = found
        self._price_share = price_share
        self._shown = shown
        self._sample = replace(sample, fields=dict(sample.fields), outputs=dict(sample.outputs))
        self._unanswered = sample
        self._certain = True
        self._answer_tokens = 0
        self.judging_usd: list[float] = []

    async def play(self, plan: EvalPlan, judges: list[tuple[Grader, bool]]) -> None:
        sample = self._sample
        if sample.unreadable:
            return
        await plan.responder.respond(sample, self._ask_model, [])
        sample.fields |= {name: f"<the app's {name}>" for name in plan.preparer.app_fields}
        for grader, is_certain in judges:
            checks = grader.for_sample(sample.fields)[1:]
            for judge in checks or [grader]:
                self._certain = is_certain and judge.condition is None
                await self._play_judge(judge, plan)

    async def _play_judge(self, judge: Grader, plan: EvalPlan) -> None:
        """A `when` that reads the answer may hold of the real one, though not of our stand-in."""
        if judge.skips(self._unanswered, plan.responder.may_add):
            return
        with suppress(HarnessError):  # A template may need more of an app's field than text.
            await judge.grade(judge.prepare(self._sample), self._ask_judge)

    async def _ask_model(self, model: ModelSpec, request: Request) -> Call:
        self._answer_tokens += self._count("model", model, request)
        return Call(model.name, request.prompt, Reply(ANSWER))

    async def _ask_judge(self, model: ModelSpec, request: Request) -> Call:
        self._count("judge", model, request)
        raise _not_sent().with_traceback(None)

    def _count(self, role: Role, model: ModelSpec, request: Request) -> int:
        """Returns the tokens of a long reply."""
        found = self._found
        params = request.defaults | request.params | model.params
        longest = int(params.get("max_tokens") or params.get("max_completion_tokens") or 0)
        if not longest:
            longest = found.assumed_tokens = LONG_REPLY
        tokens = estimate_tokens(request.prompt)
        if tools := params.get("tools"):
            tokens += estimate_tokens(json.dumps(tools))
        low = cost_usd(model, tokens, min(SHORT_REPLY, longest))
        high = highest_cost_usd(model, tokens + self._answer_tokens, longest)
        if role == "judge":
            self.judging_usd.append(self._price_share(model) * (high or 0))
        if self._certain:
            found.calls[0] += 1
        found.calls[1] += 1
        if self._shown:
            found.prompts.append(Asked(self._sample.id, role, model.name, request.prompt))
        if unmetered(model):
            return longest
        if low is None or high is None:
            found.cost_usd = None
        elif found.cost_usd:
            if self._certain:
                found.cost_usd[0] += self._price_share(model) * low
            found.cost_usd[1] += self._price_share(model) * high
        return longest
