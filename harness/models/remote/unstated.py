"""A limit on tokens that no header states, worked out from the sizes of the refused calls."""

import math
from collections import deque
from typing import NamedTuple

from harness.models.remote.bucket import Charge

_BY_SIZE = 0.7
"""Under a limit on tokens, this share of refusals is taken to fall on calls by their size."""
_CONVINCED = 6
_DOUBTFUL = 1
_MOST_EVIDENCE = 12
"""Evidence is the logarithm of a likelihood ratio, against a limit that treats all calls alike."""
_RECENT = 50
_SMALL = 50
"""A size is set against that of so many recent calls, and so few tokens make no difference."""
_PROBE = 5e-5
"""The n-th call after a cut raises the rate by n times this share."""


class _Refusal(NamedTuple):
    time: float
    tokens: float
    """Those that had got through by then, plus the most that the provider can have had left."""


class UnstatedLimit:
    """A limit on tokens that the provider does not state.

    Under such a limit, small calls take each token as it comes back, and large ones starve.

    So when refusals fall mostly on large calls, each call first waits for its own tokens, at the
    rate that got through between refusals. Limits on calls are left to `Allowance`.
    """

    def __init__(self) -> None:
        self._rate = math.inf
        self._evidence = self._usual_size = 0.0
        self._calls = self._tokens = self._largest = 0
        """Only the calls that were sent and not refused count."""
        self._began = math.inf
        self._cut_at = -math.inf
        self._calls_at_cut = 0
        self._spent_until = -math.inf
        """The tokens that came back up to this time are spent."""
        self._refusals: deque[_Refusal] = deque(maxlen=16)

    @property
    def found(self) -> bool:
        return self._rate < math.inf

    def ready_at(self, charge: Charge) -> float:
        return self._spent_until + sum(charge.size) / self._rate

    def send(self, charge: Charge) -> None:
        tokens = sum(charge.size)
        self._calls += 1
        self._tokens += tokens
        self._usual_size += (tokens - self._usual_size) / min(self._calls, _RECENT)
        if charge.sent < self._began:
            self._began = charge.sent
        if tokens > self._largest:
            self._largest = tokens
        if self.found:
            saved_since = charge.sent - self._largest / self._rate
            self._spent_until = max(self._spent_until, saved_since) + tokens / self._rate
            self._rate *= 1 + _PROBE * max(0, self._calls - self._calls_at_cut)

    def refused(self, charge: Charge, now: float) -> bool:
        """Returns whether the refusal is put down to this limit."""
        tokens = sum(charge.size)
        # Calls that were already on their way at the last cut have nothing more to tell.
        news = not self.found or charge.sent > self._cut_at
        if news:
            relative_size = (tokens + _SMALL) / (self._usual_size + _SMALL)
            self._evidence += math.log(1 - _BY_SIZE + _BY_SIZE * relative_size)
            self._evidence = min(_MOST_EVIDENCE, max(0, self._evidence))
        self._calls -= 1
        self._tokens -= tokens
        if self._evidence < (_DOUBTFUL if self.found else _CONVINCED):
            self._rate = math.inf
        elif news:
            self._cut(now)
        self._refusals.append(_Refusal(now, self._tokens + tokens))
        return self.found

    def _cut(self, now: float) -> None:
        """Halves the rate, but not below any that the provider has shown it allows."""
        floors = [(self._tokens - r.tokens) / (now - r.time + 0.1) for r in self._refusals]
        tokens = max(1, self._tokens)
        seconds = now - self._began + 0.1
        floors.append(tokens / (seconds + 60))  # At most a minute's worth was saved up beforehand.
        self._rate = max(*floors, self._rate / 2 if self.found else tokens / seconds)
        self._spent_until = self._cut_at = now
        self._calls_at_cut = self._calls
