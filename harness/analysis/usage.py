"""Calls, tokens and dollars, for each model and in all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from math import isnan
from typing import Any, get_args

import numpy as np
from msgspec.structs import replace

from harness.analysis.figures import ModelUsage, Usage
from harness.core.arrays import Floats
from harness.core.calls import Call, Reply, Request, Role
from harness.core.spending import Spend, plus
from harness.models.budget import unmetered
from harness.models.estimates import Estimator
from harness.store.blocks import Entries
from harness.store.columns import CALL_VALUES
from harness.store.journal import Arrival, arrivals
from harness.store.ledger import Totals, add_to, read_ledger
from harness.store.manifest import JOURNAL, LEDGER
from harness.store.run import StoredRun
from harness.store.table import RecordTable

_MOST_SERVED = 10
_DIGITS = 12
"""A sum of dollars is rounded, so that it does not depend on the order of the replies."""
_ROLES: tuple[Role, ...] = get_args(Role)
_SUMMED = ("calls", "cached", "input_tokens", "output_tokens", "cost_usd")
_ESTIMATED = ("estimated_calls", "estimated_usd")


def total_usage(uses: Iterable[ModelUsage]) -> Usage:
    """Adds up the uses of each model, and of all."""
    by_model: dict[tuple[Role, str], list[ModelUsage]] = defaultdict(list)
    for use in uses:
        by_model[use.role, use.model].append(use)
    models = [
        ModelUsage(
            role=role,
            model=model,
            cut_off=sum(use.cut_off for use in own),
            dropped=sorted({name for use in own for name in use.dropped}),
            served=sorted({name for use in own for name in use.served}),
            **_sums(own),
        )
        for (role, model), own in by_model.items()
    ]
    return Usage(models=models, **_sums(models))


def run_usage(run: StoredRun) -> Usage:
    """The calls are those that have a stored reply. The tokens and dollars are the ledger's."""
    unrecorded = (_of_reply(each.role, each.model, each.reply) for each in _unrecorded(run))
    by_replies = total_usage([*_recorded(run.table), *unrecorded])
    uses = {(use.role, use.model): use for use in by_replies.models}
    for (role, model), spend in read_ledger(run.path).items():
        unanswered = ModelUsage(
            calls=0,
            cached=0,
            input_tokens=0,
            output_tokens=0,
            cost_usd=0.0,
            role=role,
            model=model,
            cut_off=0,
            dropped=[],
        )
        uses[role, model] = _as_billed(uses.get((role, model), unanswered), spend)
    return total_usage(uses.values())


def cut_off_records(table: RecordTable) -> int:
    """How many have a reply that hit the token limit."""
    is_cut_off = np.zeros(len(table), bool)
    for role in _ROLES:
        for calls in table.entries_by_block(f"calls/{role}"):
            is_cut_off[calls.record[_of_calls(calls, "cut_off") > 0]] = True
    return int(is_cut_off.sum())


def by_record(table: RecordTable, role: Role, value: str) -> Floats:
    """The sum over each record's calls, such as of `latency_s`. NaN if unknown, or with no call."""
    totals = np.full(len(table), np.nan)
    for calls in table.entries_by_block(f"calls/{role}"):
        totals[calls.record] = 0
        np.add.at(totals, calls.record, _of_calls(calls, value))
    return totals


def spending(run: StoredRun) -> Totals:
    """One eval's ledger. For a run that was stored without one, what its replies add up to."""
    if (run.path / LEDGER).exists():
        return read_ledger(run.path)
    models = (model for _, model in run.spec.called(generating=True))
    paid = {m.name: Estimator(m) for m in models if m.provider != "hf" and not unmetered(m)}
    totals: Totals = {}
    for role, call in _stored_calls(run):
        if call.model in paid and not call.reply.cached:
            spend = paid[call.model].answered(Request(call.prompt), call.reply)
            add_to(totals, role, call.model, spend)
    return totals


def billed(calls: Iterable[Call]) -> float | None:
    """What these calls cost, in dollars."""
    costs = (call.reply.cost_usd for call in calls if not call.reply.cached)
    total: float | None = reduce(plus, costs, 0.0)
    return total


def _sums(uses: Sequence[ModelUsage]) -> dict[str, Any]:
    return {
        name: reduce(plus, (getattr(use, name) for use in uses), 0.0 if "usd" in name else 0)
        for name in (*_SUMMED, *_ESTIMATED)
    }


def _of_calls(calls: Entries, value: str) -> Floats:
    return calls.column(CALL_VALUES.index(value))


def _recorded(table: RecordTable) -> Iterator[ModelUsage]:
    for role in _ROLES:
        counts: Counter[str] = Counter()
        sums: dict[str, Floats] = defaultdict(lambda: np.zeros(5))
        for block in table.entries_by_block(f"calls/{role}"):
            counts.update(block.counts())
            for model in block.counts():
                sums[model] += _call_sums(block.named(model))
        for model, calls in counts.items():
            cached, cut_off, *amounts, cost = sums[model].tolist()
            tokens_in, tokens_out = (None if isnan(each) else round(each) for each in amounts)
            yield ModelUsage(
                calls=calls,
                cached=round(cached),
                input_tokens=tokens_in,
                output_tokens=tokens_out,
                cost_usd=None if isnan(cost) else round(cost, _DIGITS),
                role=role,
                model=model,
                cut_off=round(cut_off),
                dropped=sorted(table.entries(f"dropped/{role}/{model}").names),
                served=sorted(table.entries(f"served/{role}/{model}", _MOST_SERVED).names),
            )


def _call_sums(calls: Entries) -> list[float]:
    """The cached and the cut-off replies, and the tokens and dollars of those that were billed."""
    paid = calls.where(_of_calls(calls, "cached") == 0)
    counts = [_of_calls(calls, name).sum() for name in ("cached", "cut_off")]
    return counts + [
        _of_calls(paid, n).sum() for n in ("input_tokens", "output_tokens", "cost_usd")
    ]


def _of_reply(role: Role, model: str, reply: Reply) -> ModelUsage:
    paid = Reply("", input_tokens=0, output_tokens=0, cost_usd=0) if reply.cached else reply
    return ModelUsage(
        calls=1,
        cached=int(reply.cached),
        input_tokens=paid.input_tokens,
        output_tokens=paid.output_tokens,
        cost_usd=paid.cost_usd,
        role=role,
        model=model,
        cut_off=int(reply.cut_off),
        dropped=list(reply.dropped),
    )


def _as_billed(use: ModelUsage, spend: Spend) -> ModelUsage:
    return replace(
        use,
        input_tokens=spend.input_tokens,
        output_tokens=spend.output_tokens,
        cost_usd=spend.cost_usd and round(spend.cost_usd, _DIGITS),
        estimated_calls=spend.estimated_calls,
        estimated_usd=round(spend.estimated_usd, _DIGITS),
    )


def _stored_calls(run: StoredRun) -> Iterator[tuple[Role, Call]]:
    for record in run.records():
        yield from (("model", call) for call in record.calls)
        yield from (("judge", call) for call in record.judge_calls())
    for each in _unrecorded(run):
        yield each.role, Call(each.model, "", each.reply)


def _unrecorded(run: StoredRun) -> Iterator[Arrival]:
    """The replies whose samples have no record yet."""
    if run.table.counts().unrun:
        recorded = run.table.flags(np.ones(len(run.table), bool))
        for each in arrivals(run.path / JOURNAL):
            position = run.spec.position(each.row, each.repeat)
            if not (position < len(recorded) and recorded[position]):
                yield each
