"""What refusals show of a limit that the provider does not state: open calls, or calls a second."""

import math
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

_ALARM = 2.5
_FORGIVEN = 0.125
"""A refusal adds 1 to the pressure, and a call that passes takes this off. Stray ones are noise."""
_CROWDED = 0.8
"""A refusal at this share of the highest load served, or above, is put down to the load."""
_MARGIN = 0.985
"""The share of a measured rate that is used."""
_PROBE = 2e-4
"""The n-th reply of a probe raises both limits by n times this share."""
_SHORTEST_HOLD = 20
_LONGEST_HOLD = 800
"""In replies."""
_LONGEST_LAG_S = 0.25


class Ticket(NamedTuple):
    """One attempt at a call. Tickets are numbered in the order of sending."""

    number: int
    sent: float
    load: int
    """The calls that were open, this one among them."""


class State(Enum):
    """Several refusals close together cut the limits. A cut leads to HOLDING, or to STALLED."""

    UNLIMITED = auto()
    """No limit has been met yet."""
    HOLDING = auto()
    """The limits stay where the cut left them. After enough replies: PROBING."""
    PROBING = auto()
    """Each reply raises the limits, in case the provider now allows more."""
    STALLED = auto()
    """No call got through between two cuts, so calls go far apart. After a reply: HOLDING."""


@dataclass
class _Cut:
    """A moment when the provider's allowance was used up."""

    time: float
    last_sent: int
    """The number of the last ticket that was sent before the cut."""
    accepted: int
    """How many of the calls up to that one got through."""
    load: int


class _Refusals:
    """Tells a run of refusals, which shows a limit, from stray ones."""

    def __init__(self) -> None:
        self.count = 0
        self.latest = 0
        """The highest ticket number among them."""
        self.lag = 0.0
        """How long one takes to come back."""
        self._pressure = 0.0

    def add(self, ticket: Ticket, now: float) -> None:
        self.lag = min(_LONGEST_LAG_S, max(now - ticket.sent, 0.9 * self.lag))
        passed = max(0, ticket.number - self.latest - 1)
        self._pressure = min(_ALARM, max(0, self._pressure - _FORGIVEN * passed) + 1)
        self.latest = max(ticket.number, self.latest)
        self.count += 1

    @property
    def alarming(self) -> bool:
        return self._pressure >= _ALARM


class _Served:
    """Moving averages over about the last eight replies."""

    def __init__(self) -> None:
        self.count = 0
        self.latency = self.highest_load = self._load = 0.0

    def add(self, load: int, latency: float) -> None:
        self.count += 1
        weight = 1 / min(self.count, 8)
        self._load += weight * (load - self._load)
        self.latency += weight * (latency - self.latency)
        self.highest_load = max(self.highest_load, self._load)


class _Hold:
    """How many replies a cut is kept for: the more, the more often the same limit was found."""

    def __init__(self) -> None:
        self.replies = self._earned = 0
        self._limit = math.inf

    def plan(self, most_open: float, rate: float, after_probe: bool) -> None:
        limit = rate if rate < math.inf else most_open
        if abs(limit - self._limit) > limit / 10:
            self.replies = self._earned = _SHORTEST_HOLD
        elif after_probe and self.replies > max(_SHORTEST_HOLD, 5 * rate):
            # A long hold may have left allowance unused, which makes the measured rate too low.
            self.replies = _SHORTEST_HOLD
        elif after_probe:
            self.replies = self._earned = min(_LONGEST_HOLD, 2 * self._earned + 100)
        self._limit = limit


class Allowance:
    """Cuts the limits to what got through, holds them there for a while, then probes for more."""

    def __init__(self) -> None:
        self.state = State.UNLIMITED
        self.most_open = self.rate = math.inf
        self.pause = 0.0
        """The seconds between calls while STALLED."""
        self._refusals = _Refusals()
        self._served = _Served()
        self._hold = _Hold()
        self._cuts: deque[_Cut] = deque(maxlen=16)
        self._replies_in_state = 0
        self._failed_holds = 0
        """Cuts in a row that came before the probe did, which shows that each was too small."""

    @property
    def lag(self) -> float:
        return self._refusals.lag

    def accepted(self, ticket: Ticket, load: int, latency: float) -> None:
        self._served.add(load, latency)
        if self.state is State.UNLIMITED:
            return
        if self.state is State.STALLED and ticket.number > self._refusals.latest:
            self._enter(State.HOLDING)
        if self._before_last_cut(ticket):
            return
        if self.state is State.HOLDING and self._replies_in_state >= self._hold.replies:
            self._enter(State.PROBING)
        self._replies_in_state += 1
        if self.state is State.PROBING:
            growth = _PROBE * self._replies_in_state
            self.most_open += max(1 / self.most_open, self.most_open * growth)
            self.rate *= 1 + growth

    def refused(self, ticket: Ticket, newest: Ticket, now: float) -> bool:
        """Returns whether it led to a cut. `newest` is the last ticket that was sent."""
        refusals = self._refusals
        refusals.add(ticket, now)
        if self._before_last_cut(ticket):
            self._cuts[-1].accepted -= 1
            return False
        if not refusals.alarming:
            return False
        self._cut(ticket, accepted=ticket.number - refusals.count)
        accepted = newest.number - refusals.count
        self._cuts.append(_Cut(newest.sent, newest.number, accepted, ticket.load))
        return True

    def _before_last_cut(self, ticket: Ticket) -> bool:
        """Such a call was sent under the old limits, so it says nothing of the new ones."""
        return bool(self._cuts) and ticket.number <= self._cuts[-1].last_sent

    def _enter(self, state: State) -> None:
        longest = 4 if self._served.count else 0.1
        self.pause = min(longest, max(2 * self.pause, 0.005)) if state is State.STALLED else 0
        self.state = state
        self._replies_in_state = 0

    def _cut(self, ticket: Ticket, accepted: int) -> None:
        """`accepted` counts the calls that got through before this one."""
        last = self._cuts[-1] if self._cuts else None
        growing = self.state is State.PROBING or (last is None and self._served.count > 0)
        self._failed_holds = 0 if growing else self._failed_holds + 1
        crowded = last is None or self._crowded(ticket.load)
        if crowded:
            # Cuts that follow one another go deeper, in case the load is not the cause after all.
            deeper = round(ticket.load * (1 - self._failed_holds**2 / 100))
            self.most_open = max(1, min(ticket.load - 1, deeper))
        if last and accepted <= last.accepted:
            self._enter(State.STALLED)
            return
        # A limit on open calls refuses at the same load each time. One on the rate does not.
        last_load = last.load if last else 0
        same_load = abs(ticket.load - last_load) <= ticket.load / 10
        far_lower = not growing and ticket.load < 0.75 * last_load
        if crowded and growing and same_load:
            self.rate = math.inf
        elif far_lower or not crowded or self.rate < math.inf:
            self.rate = _MARGIN * self._rate_since_cuts(ticket.sent, accepted)
        self._hold.plan(self.most_open, self.rate, after_probe=growing)
        self._enter(State.HOLDING)

    def _crowded(self, load: int) -> bool:
        # Calls on their way there or back count in our load, but not in the server's.
        at_server = 1 - self.lag / self._served.latency if self._served.latency else 1
        return load > _CROWDED * self._served.highest_load * at_server

    def _rate_since_cuts(self, now: float, accepted: int) -> float:
        """The allowance was empty at each cut, so it refills at least as fast as calls passed."""
        spans = ((accepted - cut.accepted, now - cut.time) for cut in self._cuts)
        # A count may be one too high, which matters where it is small.
        rates = (calls**2 / (calls + 1) / span for calls, span in spans if calls > 0 and span > 0)
        return max(rates, default=self.rate)
