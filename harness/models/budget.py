"""Counts what each attempt costs, and keeps a run within `--max-cost`.

A call starts only if the cap has room for it beside the most that the calls in flight can cost.
So only the last call to start can take a run past the cap.
"""

import asyncio
import math
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Protocol, Self

from harness.core.calls import Account, BudgetSpent, Deferred, Failure, Model, Reply, Request
from harness.core.spending import Spend
from harness.errors import HarnessError, user_error
from harness.models.estimates import CEILING, Estimator
from harness.specs.model import ModelSpec

_ROUNDING = 1e-12
_IN_FLIGHT_SHARE = 0.5
"""Of what is left. Calls that are interrupted count in full, and a resume needs room too."""


class Ledger(Protocol):
    def open_call(self, account: Account, if_lost: Spend) -> int: ...

    def enter(self, account: Account, spend: Spend, settles: int = 0) -> None: ...


class Budget:
    """Counts what a whole run spends, and holds it to its cap if it has one."""

    def __init__(
        self,
        cap: float | None = None,
        spent: Iterable[Spend] = (),
        ledger: Ledger | None = None,
        note: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.cap = cap
        self._ledger = ledger
        self._note = note
        self._spent = Spend()
        for each in spent:
            self._count(each)
        self._meters: dict[str, Meter] = {}
        self._calls_in_flight = 0
        self._in_flight_usd = 0.0
        self._batched_usd = 0.0
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()
        self._judge_calls = 1
        self._assumed_judging_usd = 0.0
        self._stopped = False
        self._write_error: Exception | None = None
        self._unlimited: set[str] = set()
        self._noted: set[str] = set()

    def meter(self, spec: ModelSpec) -> "Meter":
        estimator = Estimator(spec, self._spent.longest_reply)
        if self.cap is not None and not estimator.has_price:
            raise user_error(
                f"--max-cost needs the price of {spec.name}, which is unknown",
                "give it an entry in models/ with `price: {input: 2, output: 8}`, "
                "in dollars per million tokens",
            )
        return self._meters.setdefault(repr(spec), Meter(spec, estimator, self))

    @property
    def window(self) -> float:
        """The samples that could still be finished, so that no answer is left unjudged."""
        if self.cap is None or not self._meters:
            return math.inf
        meters = self._meters.values()
        sample_usd = sum(sum(meter.highest_usd.values()) for meter in meters)
        affordable = self._left / sample_usd if sample_usd else math.inf
        return max(1, min(affordable, 1 + sum(meter.estimator.replies for meter in meters)))

    def stop(self) -> None:
        """From now on, a call that has not been sent raises `Deferred`."""
        self._stopped = True

    def expect_judging(self, calls: int, usd: float) -> None:
        """Sets the calls and dollars that judging one answer is expected to take.

        The dollars stand until a judge has replied.
        """
        self._judge_calls = calls
        self._assumed_judging_usd = usd

    def release_batches(self) -> None:
        """Every batched call has been charged, or has failed."""
        self._batched_usd = 0

    async def hold_for_batch(self, meter: "Meter", request: Request, price_share: float) -> bool:
        """Whether the call fits. If so, its room is held until `release_batches`."""
        if self.cap is None:
            return True
        # So that no answer is left unjudged.
        later_usd = self._judging_usd if request.role == "model" else 0
        most_usd = price_share * meter.estimator.most_usd(request)
        needed_usd = price_share * meter.estimator.expected_usd(request) + later_usd
        self._watch_limit(meter, request)
        async with self._queue:
            while most_usd and needed_usd > self._left - self._in_flight_usd + _ROUNDING:
                if not self._calls_in_flight:
                    if self._batched_usd:
                        self._advise_limits()
                    return False
                await self._next_release()
            self._batched_usd += most_usd + later_usd
        return True

    async def hold(self, meter: "Meter", request: Request) -> float:
        """Waits for room, and returns the dollars that it holds for the call until `release`."""
        estimator = meter.estimator
        if not estimator.most_usd(request):
            return 0
        self._watch_limit(meter, request)
        async with self._queue:
            while True:
                most = estimator.most_usd if estimator.replies else estimator.most_usd_untried
                most_usd = most(request)
                if not self._calls_in_flight:
                    self._require_room(meter, estimator.expected_usd(request))
                    break
                if self._in_flight_usd + most_usd <= _IN_FLIGHT_SHARE * self._left:
                    break
                self._advise_limits()
                await self._next_release()
            self._calls_in_flight += 1
            self._in_flight_usd += most_usd
        return most_usd

    def release(self, held_usd: float) -> None:
        self._calls_in_flight -= 1
        self._in_flight_usd = self._in_flight_usd - held_usd if self._calls_in_flight else 0
        self._released.set()

    def sending(self, meter: "Meter", request: Request) -> int:
        """The ledger learns of a call before it is sent, in case we are killed."""
        if self._write_error:
            raise self._write_error
        if self._stopped:
            raise Deferred
        if not (self._ledger and request.account and meter.estimator.has_price):
            return 0
        if_lost = meter.estimator.lost(request, with_margin=self.cap is not None)
        return self._ledger.open_call(request.account, if_lost)

    def enter(self, request: Request, spend: Spend, settles: int = 0) -> None:
        self._count(spend)
        if self._ledger and request.account:
            try:
                self._ledger.enter(request.account, spend, settles)
            except (HarnessError, OSError) as error:
                self._write_error = error  # For the next call, so that this reply is not lost.

    @property
    def _left(self) -> float:
        return (self.cap or 0) - self._spent.most_usd - self._batched_usd

    @property
    def _judging_usd(self) -> float:
        if highest := max(each.highest_usd["judge"] for each in self._meters.values()):
            return highest * self._judge_calls
        # One answer always goes out, or a small cap would never learn what a judge costs.
        return self._assumed_judging_usd if self._batched_usd else 0

    async def _next_release(self) -> None:
        self._released.clear()
        await self._released.wait()

    def _count(self, spend: Spend) -> None:
        known_usd = (self._spent.cost_usd or 0) + (spend.cost_usd or 0)
        self._spent.add(spend)
        self._spent.cost_usd = known_usd

    def _require_room(self, meter: "Meter", expected_usd: float) -> None:
        if expected_usd <= self._left + _ROUNDING:
            return
        call = f"the next call to {meter.name}, at about ${expected_usd:.2g},"
        if self._spent.margin_usd:
            most_usd = self._spent.estimated_usd + self._spent.margin_usd
            call += (
                f" with up to ${most_usd:.2g} for the calls whose cost was never reported"
                f" ({self._spent.estimated_calls:,}),"
            )
        raise BudgetSpent(call)

    def _watch_limit(self, meter: "Meter", request: Request) -> None:
        if request.token_limit is None:
            self._unlimited.add(meter.name)

    def _advise_limits(self) -> None:
        for name in sorted(self._unlimited - self._noted):
            self._noted.add(name)
            self._note(
                f"--max-cost slows this run, as each call to {name} reserves {CEILING:,} output "
                "tokens or more. Setting max_tokens would speed it up."
            )


class Meter:
    """One model's part of a budget."""

    def __init__(self, spec: ModelSpec, estimator: Estimator, budget: Budget) -> None:
        self.name = spec.name
        self.estimator = estimator
        self.budget = budget
        self.highest_usd = {"model": 0.0, "judge": 0.0}
        """The highest cost of one call, for each role."""

    async def reserve(self, request: Request) -> "Bill":
        """Raises `BudgetSpent` if the cap has no room for the call, and none will come free."""
        held_usd = 0 if self.budget.cap is None else await self.budget.hold(self, request)
        return Bill(self, request, held_usd)

    def charge(
        self, request: Request, reply: Reply, settles: int = 0, price_share: float = 1
    ) -> None:
        spend = self.estimator.answered(request, reply, price_share)
        self.budget.enter(request, spend, settles)
        if self.budget.cap is not None:
            self.estimator.learn(request, reply)
            role = request.role
            self.highest_usd[role] = max(self.highest_usd[role], spend.most_usd)


class Bill:
    """The cost of one attempt at a call.

    Leaving its `with` block charges whatever became of the attempt.
    """

    __slots__ = ("_entry", "_held_usd", "_meter", "_request", "reply")

    def __init__(self, meter: Meter, request: Request, held_usd: float) -> None:
        self._meter = meter
        self._request = request
        self._held_usd = held_usd
        self._entry: int | None = None
        self.reply: Reply | None = None

    def sending(self) -> None:
        """Call this just before the request leaves."""
        self._entry = self._meter.budget.sending(self._meter, self._request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        meter = self._meter
        request = self._request
        if self._held_usd:
            meter.budget.release(self._held_usd)
        if self._entry is None:
            return
        billed = self.reply or _billed(error)
        if isinstance(billed, Reply):
            meter.charge(request, billed, self._entry)
        elif billed:
            meter.budget.enter(request, meter.estimator.lost(request), self._entry)
        elif self._entry:
            meter.budget.enter(request, Spend(), self._entry)


def _billed(error: BaseException | None) -> Reply | bool:
    """A call that we cancel may run to its end at the provider."""
    return error.billed if isinstance(error, Failure) else not isinstance(error, HarnessError)


class Metered:
    """A user's function with a price. Calls to servers are metered attempt by attempt."""

    def __init__(self, model: Model, meter: Meter) -> None:
        self._model = model
        self._meter = meter

    async def reply(self, request: Request) -> Reply:
        with await self._meter.reserve(request) as bill:
            bill.sending()
            bill.reply = await self._model.reply(request)
        return bill.reply


def unmetered(spec: ModelSpec) -> bool:
    """What the user's own code spends cannot be seen from here, unless its entry has a price."""
    return spec.is_users_code and spec.price is None
