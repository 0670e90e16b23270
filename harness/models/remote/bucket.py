"""Our copy of one of a provider's rate limits: how much is left, and what a call takes from it.

A response tells how much was left when its call arrived, which may be long ago. So the copy starts
from the latest such reading, and takes off an estimate for each call that was sent since.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from harness.models.remote.limit_headers import LimitReading, Unit

_JITTER_S = 0.05
"""How much longer one call may take to reach the provider than another."""
_FIXED = 100
"""The part of a charge that is the same for every call is learnt in units of this many tokens."""
_FIRST_WEIGHTS: dict[Unit, tuple[float, float, float]] = {
    "requests": (0, 0, 1 / _FIXED),
    "tokens": (1, 1, 0),
    "input-tokens": (1, 0, 0),
    "output-tokens": (0, 1, 0),
}
_LEARNING_RATE = 0.5
_HIGHEST_WEIGHT = 8


class RequestSize(NamedTuple):
    """Our estimate of a call's tokens."""

    prompt: int
    reply: int


@dataclass(slots=True)
class Charge:
    """One attempt at a call, as the rate limits see it."""

    size: RequestSize
    shortfalls: int = 0
    """How often the call was refused because a limit had too little left for it."""
    sent: float = 0
    refused: bool = False


class Bucket:
    """A token bucket: it refills at a steady rate, up to its capacity."""

    def __init__(self, unit: Unit, reading: LimitReading, when: float) -> None:
        self.unit = unit
        self.reading = reading
        self._read_at = when
        self._weights = _FIRST_WEIGHTS[unit]
        """What the provider counts for a prompt's token, for a reply's token, and for a call."""
        self._level = reading.remaining
        self._level_at = when
        self._unconfirmed = self._last_cost = 0.0
        """Estimates: of all calls since the reading, and of the last one."""

    @property
    def capacity(self) -> float:
        return self.reading.capacity

    def cost(self, size: RequestSize) -> float:
        prompt, reply, fixed = self._weights
        return prompt * size.prompt + reply * size.reply + fixed * _FIXED

    def need(self, charge: Charge) -> float:
        """A call that was refused may cost more than we think, so it waits for more each time."""
        return self.cost(charge.size) * 1.5**charge.shortfalls

    def ready_at(self, charge: Charge) -> float:
        need = min(self.capacity, self.need(charge))
        # If a large call and its neighbour swapped places on the way, their readings would mislead.
        share = max(need, self._last_cost) / max(self.capacity, 8 * self.reading.rate)
        return max(self._level_at + min(_JITTER_S, share), self._enough_at(need))

    def take(self, charge: Charge) -> None:
        self._last_cost = 0 if charge.refused else self.cost(charge.size)
        self._unconfirmed += self._last_cost
        self._level = self._level_by(charge.sent) - self._last_cost
        self._level_at = charge.sent

    def rewind(self, since: Iterable[Charge]) -> None:
        """Works the level out again, from the last reading and the calls that were sent `since`."""
        self._level = self.reading.remaining
        self._level_at = self._read_at
        self._unconfirmed = self._last_cost = 0.0
        for charge in since:
            self.take(charge)

    def correct(self, reading: LimitReading, between: list[Charge]) -> float:
        """Takes the reading of the last of the calls `between` it and the previous reading.

        Returns how far off our copy was, as a share of the capacity.
        """
        self.rewind(())
        prompts = replies = calls = 0
        for charge in between:
            if self._level_by(charge.sent) >= self.capacity:
                prompts = replies = calls = 0  # A full bucket shows nothing of earlier calls.
            self.take(charge)
            if not charge.refused:
                prompts, replies = prompts + charge.size.prompt, replies + charge.size.reply
                calls += 1
        error = self._level - reading.remaining
        if self.unit != "requests":
            self._learn(error, prompts, replies, calls * _FIXED)
        self.reading = reading
        self._read_at = between[-1].sent
        return abs(error) / reading.capacity

    def fits(self, reading: LimitReading) -> bool:
        """Whether the limit still looks like a token bucket, whose capacity does not change."""
        before, now = self.reading.when_full, reading.when_full
        slack = 1.1 * reading.rate + reading.limit / 50  # A reset time may be in whole seconds.
        return reading.limit != self.reading.limit or abs(now - before) < slack

    def _enough_at(self, need: float) -> float:
        """When the bucket holds this much, and a reserve for errors in our estimates."""
        rate = self.reading.rate
        capacity = self.capacity
        # A reserve costs no speed until the bucket overflows, so it may take half the room left.
        wanted = 4 * rate * _JITTER_S + capacity / 20 + (need + self._unconfirmed) / 4
        reserve = max(rate * _JITTER_S / 2, min(wanted, (capacity - need) / 2))
        return self._level_at + (need + reserve - self._level) / rate

    def _level_by(self, when: float) -> float:
        return min(self.capacity, self._level + self.reading.rate * (when - self._level_at))

    def _learn(self, error: float, *amounts: float) -> None:
        """One step of normalised least mean squares: the largest amount takes most of the error."""
        noise = self.reading.rate * _JITTER_S + self.capacity / 50
        # One reading may be far off for other reasons, such as another user of the same key.
        bound = noise + sum(weight * a for weight, a in zip(self._weights, amounts, strict=True))
        error = max(-bound, min(bound, error))
        step = _LEARNING_RATE * error / (sum(amount**2 for amount in amounts) + noise**2)
        moved = (weight + step * a for weight, a in zip(self._weights, amounts, strict=True))
        prompt, reply, fixed = (min(_HIGHEST_WEIGHT, max(0, weight)) for weight in moved)
        self._weights = prompt, reply, fixed


class Window(Bucket):
    """A limit that comes back all at once, at its reset time. What is left by then is lost."""

    @property
    def capacity(self) -> float:
        return self.reading.limit

    def fits(self, reading: LimitReading) -> bool:
        return True

    def _enough_at(self, need: float) -> float:
        if self._level >= need + self._unconfirmed / 10:
            return -math.inf
        return self._next_reset() + _JITTER_S

    def _level_by(self, when: float) -> float:
        return self.reading.limit if when >= self._next_reset() else self._level

    def _next_reset(self) -> float:
        reset = self._read_at + (self.reading.reset_s or 1)
        periods_on = max(0, math.floor((self._level_at - reset) / self.reading.period_s) + 1)
        return reset + periods_on * self.reading.period_s
