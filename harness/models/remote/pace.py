"""How many calls to keep open at one model, and how fast to send them.

Two things bound the open calls: the `Capacity` that replies show, and the `Allowance` that refusals
show. Limits that a provider states are kept by the throttle.


The caller passes the time in, so nothing here waits. docs/reference/engine.md explains the rules.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence

from harness.models.remote.allowance import Allowance, Ticket

START = 32
MIN_OPEN = 4

_HEADROOM = 4
"""Open calls for each one that the server has shown it works on."""
_NOISE_S = 0.02
"""A delay this short is not taken for a queue."""
_LATE_S = 0.003
"""A schedule catches up by this much. More would come as a burst."""
_SPARE = 32
"""Samples beyond those that can be served: some wait to retry, or are being graded."""


class Capacity:
    """What replies show: how many calls the server works on at once, and does not just queue."""

    def __init__(self, start: int, timeout_s: float) -> None:
        self.limit = float(start)
        self.fastest = self._slowest = 0.0
        self._too_slow = timeout_s / _HEADROOM
        self._ramp_skipped = False

    def skip_ramp(self, limit: float) -> None:
        """Starts at this limit without ramping up to it. Only the first call has an effect.

        After that, replies show whether the server keeps up.
        """
        if not self._ramp_skipped and self._slowest < self._too_slow:
            self.limit = max(self.limit, limit)
        self._ramp_skipped = True

    def learn(self, load: int, overtaken: int, latency: float) -> None:
        """Takes a reply: the load when its call was sent, and the earlier calls still open."""
        # With this few calls open, a slow reply shows longer work and not a queue.
        afresh = not self.fastest or (self.limit == MIN_OPEN and load <= MIN_OPEN)
        self.fastest = latency if afresh else min(self.fastest, latency)
        self._slowest = max(latency, self._slowest * (1 - 1 / self.limit))
        # Calls that a reply overtook were being served, as a queue keeps its order. And had the
        # server been queueing, latency would have grown in step with the load.
        unqueued = load * min(1.0, (self.fastest + _NOISE_S) / max(latency, _NOISE_S))
        target = _HEADROOM * max(overtaken + 1, unqueued)
        rise, fall = (_HEADROOM - 1, 0.5) if self._slowest < self._too_slow else (0, 2)
        self.limit = max(MIN_OPEN, self.limit - fall, min(target, self.limit + rise))


class Pace:
    def __init__(self, ceiling: int, timeout_s: float, start: int = START) -> None:
        self.ceiling = ceiling
        self._capacity = Capacity(start, timeout_s)
        self._allowance = Allowance()
        self._limit_met = False
        self._open: list[int] = []
        self._newest = Ticket(0, -math.inf, 0)
        self._burst_limit = 2 * MIN_OPEN
        """Up to this load, calls may go in a burst. Above it, they are added one by one."""
        self._slot_at = self._raised_at = -math.inf

    @property
    def open(self) -> int:
        return len(self._open)

    @property
    def limit(self) -> int:
        return int(min(self.ceiling, self._capacity.limit, self._allowance.most_open))

    @property
    def at_burst_limit(self) -> bool:
        return len(self._open) >= self._burst_limit

    def ready_at(self) -> float:
        """When the next call may go: never, while it has to wait for another to end."""
        if len(self._open) >= self.limit:
            return math.inf
        if not self._limit_met:
            return self._next_raise() if self.at_burst_limit else -math.inf
        ready = max(self._next_slot(), self._newest.sent + self._allowance.pause)
        return max(ready, self._next_raise()) if self.at_burst_limit else ready

    def send(self, now: float) -> Ticket:
        if self.at_burst_limit:
            self._raised_at = max(self._next_raise(), now - _LATE_S)
            self._burst_limit += 1
        self._slot_at = max(self._next_slot(), now - _LATE_S) if self._limit_met else now
        self._newest = Ticket(self._newest.number + 1, now, len(self._open) + 1)
        self._open.append(self._newest.number)
        return self._newest

    def end(self, ticket: Ticket) -> int:
        """Returns how many earlier calls are still open."""
        overtaken = bisect_left(self._open, ticket.number)
        del self._open[overtaken]
        return overtaken

    def answered(self, ticket: Ticket, now: float) -> None:
        self._allowance.accepted(ticket, min(ticket.load, self.open), now - ticket.sent)
        self._capacity.learn(ticket.load, self.end(ticket), now - ticket.sent)

    def refused(self, ticket: Ticket, now: float) -> None:
        self.end(ticket)
        if self._allowance.refused(ticket, self._newest, now):
            self._limit_met = True
            # The refusals of the calls that are still on their way come back first.
            self._slot_at = max(self._slot_at, now + self._allowance.lag)
        self._burst_limit = max(1, min(self._burst_limit - 1, self.open))

    def timed_out(self, ticket: Ticket, hung: bool) -> None:
        """While the server seems `hung`, one call at a time is enough to see it come back."""
        self.end(ticket)
        self._capacity.limit = (
            1 if hung else max(MIN_OPEN, min(self._capacity.limit, ticket.load / 2))
        )

    def skip_ramp(self, calls: float) -> None:
        """The provider's stated limits have room for this many open calls."""
        self._capacity.skip_ramp(min(self.ceiling, calls))

    def _next_slot(self) -> float:
        """Once a limit is met, calls are spread over a reply's time, as a burst meets it early."""
        even = self._capacity.fastest / (1.2 * self.limit)
        return self._slot_at + max(even, 1 / self._allowance.rate)

    def _next_raise(self) -> float:
        """Slow enough for the first refusal to be back before many more are on their way."""
        step = max(0.001, max(0.04, self._capacity.fastest / 8) / self._burst_limit)
        if self._limit_met:
            step = max(step, self._allowance.lag * min(2, 32 / self._burst_limit))
        return self._raised_at + step


def window(paces: Sequence[Pace]) -> int:
    """The samples to keep in flight: those at a model, and a queue that suits the slowest one."""
    at_models = 0
    queue = math.inf if paces else 0
    for pace in paces:
        at_models += pace.open
        queue = min(queue, 2 * pace.limit - pace.open)
    return at_models + int(max(0, queue)) + _SPARE
