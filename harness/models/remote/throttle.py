"""Where the calls to one server wait for their turn, in a lane for each model."""

import asyncio
import math
from collections.abc import Mapping
from heapq import heappop, heappush
from itertools import count

from harness.core.calls import Reply, Role
from harness.models.remote.allowance import Ticket
from harness.models.remote.bucket import Charge
from harness.models.remote.limit_headers import read_limits
from harness.models.remote.limits import ModelLimits, Shortfall, StatedLimits
from harness.models.remote.pace import Pace
from harness.models.remote.unstated import UnstatedLimit

_TIMER_S = 0.001
_CATCH_UP_S = 0.05
"""Without some credit for the past, each late timer would lower the rate."""
_READ_EVERY_S = 0.05
"""Headers are read no more often than this, except a refusal's, as that takes CPU."""
_BLIND_TOKENS_A_SECOND = 40_000
_LONGEST_BLIND_GAP_S = 0.05
"""Until a first response, a long prompt delays the next, so that a refusal is seen in time."""

_Waiting = tuple[bool, int, Charge, asyncio.Future[Ticket]]
"""Sorts in the order of going: judges first, so that samples finish, and then by arrival."""


class Quota:
    """An entry's `rpm` or `tpm`, spread evenly, as providers enforce it over shorter spans."""

    def __init__(self) -> None:
        self.per_minute = math.inf
        self.ready = -math.inf

    def take(self, amount: float, now: float) -> None:
        self.ready = max(self.ready, now - _CATCH_UP_S) + 60 * amount / self.per_minute


class Lane:
    """One model's waiting calls, and all that holds them back."""

    def __init__(self, pace: Pace, limits: ModelLimits) -> None:
        self.pace = pace
        self.limits = limits
        self.requests = Quota()
        self.tokens = Quota()
        self.queue: list[_Waiting] = []
        self.read_at = -math.inf
        """When the headers of a response were last read."""
        self._blind_until = -math.inf

    def ready_at(self) -> float:
        """When the next call may go, leaving aside the provider's limits on tokens."""
        return max(self.pace.ready_at(), self.requests.ready, self.tokens.ready, self._blind_until)

    def send(self, charge: Charge, now: float) -> Ticket:
        charge.sent = now
        if self.requests.per_minute < math.inf or self.tokens.per_minute < math.inf:
            self.requests.take(1, now)
            self.tokens.take(sum(charge.size), now)
        self.limits.send(charge)
        if self.read_at == -math.inf:
            gap = min(_LONGEST_BLIND_GAP_S, charge.size.prompt / _BLIND_TOKENS_A_SECOND)
            self._blind_until = now + gap
        return self.pace.send(now)


class Throttle:
    """Decides when calls may go. After `enter`, report how the attempt ended and call `admit`."""

    def __init__(self) -> None:
        self._lanes: list[Lane] = []
        self._shared = StatedLimits()
        self._unstated = UnstatedLimit()
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._wakes_at = math.inf
        self._arrivals = count()

    def add_lane(self, pace: Pace) -> Lane:
        self._lanes.append(Lane(pace, ModelLimits(self._shared)))
        for lane in self._lanes:
            lane.limits.may_share = len(self._lanes) > 1
        return self._lanes[-1]

    async def enter(self, lane: Lane, role: Role, charge: Charge) -> Ticket:
        turn: asyncio.Future[Ticket] = self._loop.create_future()
        heappush(lane.queue, (role != "judge", next(self._arrivals), charge, turn))
        if lane.queue[0][-1] is turn:  # Otherwise it waits behind a call that cannot go yet.
            self.admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                lane.pace.end(turn.result())
                self.admit()
            raise

    def answered(
        self, lane: Lane, ticket: Ticket, charge: Charge, reply: Reply, headers: Mapping[str, str]
    ) -> None:
        now = self._loop.time()
        lane.pace.answered(ticket, now)
        if reply.input_tokens and lane.tokens.per_minute < math.inf:
            used = reply.input_tokens + (reply.output_tokens or 0)
            lane.tokens.take(used - sum(charge.size), now)
        if now >= lane.read_at + _READ_EVERY_S:
            lane.read_at = now
            lane.limits.read(charge, read_limits(headers))
            if lane.limits.own.buckets:
                calls = lane.limits.own.calls_within(now - ticket.sent, charge.size)
                lane.pace.skip_ramp(calls)

    def refused(
        self, lane: Lane, ticket: Ticket, charge: Charge, headers: Mapping[str, str]
    ) -> Shortfall:
        now = lane.read_at = self._loop.time()
        charge.refused = True
        readings = read_limits(headers)
        lane.limits.read(charge, readings)
        shortfall: Shortfall = "none"
        if lane.limits.current.buckets:
            shortfall = lane.limits.current.shortfall(charge, readings)
        elif self._unstated.refused(charge, now):
            shortfall = "for now"
        if shortfall == "none":
            lane.pace.refused(ticket, now)
        else:  # A rate limit accounts for it, so the pace has no other limit to look for.
            lane.pace.end(ticket)
        return shortfall

    def admit(self, woken: bool = False) -> None:
        """Lets through all that may go now."""
        lanes = [lane for lane in self._lanes if lane.queue]
        now = self._loop.time()
        while lanes:
            lane = min(lanes, key=lambda lane: lane.queue[0]) if len(lanes) > 1 else lanes[0]
            _, _, charge, turn = lane.queue[0]
            # Load grows only on a timer, which a busy loop gets to less often: a backlog of
            # our own making would hide the server's refusals.
            ready = lane.ready_at()
            if ready > now + _TIMER_S or (not woken and lane.pace.at_burst_limit):
                self._wake_at(ready)
                lanes.remove(lane)
                continue
            limit = self._limit_of(lane)
            if (ready := limit.ready_at(charge)) > now + _TIMER_S and not turn.cancelled():
                # No call takes what this one waits for, or small ones would starve a large one.
                self._wake_at(ready)
                lanes = [other for other in lanes if self._limit_of(other) is not limit]
            else:
                heappop(lane.queue)
                if not turn.cancelled():
                    turn.set_result(lane.send(charge, now))
                    self._unstated.send(charge)
                if not lane.queue:
                    lanes.remove(lane)

    def _limit_of(self, lane: Lane) -> StatedLimits | UnstatedLimit:
        stated = lane.limits.current
        return stated if stated.buckets else self._unstated

    def _wake_at(self, when: float) -> None:
        if when < self._wakes_at:
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(when, self._wake)
            self._wakes_at = when

    def _wake(self) -> None:
        self._timer = None
        self._wakes_at = math.inf
        self.admit(woken=True)
