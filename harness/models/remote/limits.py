"""The rate limits that a provider states in its headers, for one model or for several together."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Literal

from harness.models.remote.bucket import Bucket, Charge, RequestSize, Window
from harness.models.remote.limit_headers import LimitReading, Unit

Readings = Mapping[Unit, LimitReading]
Shortfall = Literal["none", "for now", "for good"]
"""Whether a refused call found too little left of a limit, and whether waiting will cure that."""

_MOST_UNREAD = 2048
_CLEAR_LEAD = 0.02
_MOST_LEAD = 0.5
"""Sums of errors, as shares of the capacity. The bound lets new evidence outweigh old."""


class StatedLimits:
    def __init__(self) -> None:
        self.buckets: dict[Unit, Bucket] = {}
        self._unread: deque[Charge] = deque(maxlen=_MOST_UNREAD)
        """The calls that were sent after the last one whose headers were read."""

    def ready_at(self, charge: Charge) -> float:
        return max((bucket.ready_at(charge) for bucket in self.buckets.values()), default=-math.inf)

    def send(self, charge: Charge) -> None:
        self._unread.append(charge)
        for bucket in self.buckets.values():
            bucket.take(charge)

    def read(self, charge: Charge, readings: Readings) -> float | None:
        """Corrects the buckets by the response to `charge`, and returns how far off they were.

        Returns None where it has no news, as when a later call's response came first.
        """
        between = self._unread_up_to(charge) if readings else []
        errors = []
        if between:
            for unit, reading in readings.items():
                if unit not in self.buckets:  # It is taken to have been full before the first call.
                    full = reading._replace(remaining=reading.capacity, reset_s=0)
                    self.buckets[unit] = Bucket(unit, full, between[0].sent)
                elif not self.buckets[unit].fits(reading):
                    self.buckets[unit] = Window(unit, reading, charge.sent)
                    continue
                errors.append(self.buckets[unit].correct(reading, between))
        if between or charge.refused:
            for bucket in self.buckets.values():
                bucket.rewind(self._unread)
        return max(errors, default=None)

    def shortfall(self, charge: Charge, readings: Readings) -> Shortfall:
        found: Shortfall = "none"
        for unit in readings.keys() & self.buckets.keys():
            bucket = self.buckets[unit]
            remaining = readings[unit].remaining
            too_large = unit != "requests" and bucket.cost(charge.size) > 0.9 * bucket.capacity
            if too_large and charge.shortfalls and remaining >= 0.999 * bucket.capacity:
                return "for good"
            if remaining < (1 if unit == "requests" else 2 * bucket.need(charge)):
                found = "for now"
        return found

    def calls_within(self, seconds: float, size: RequestSize) -> float:
        """How many calls of this size the limits allow from the last reading on."""
        return min(
            (bucket.reading.remaining + bucket.reading.rate * seconds) / max(1, bucket.cost(size))
            for bucket in self.buckets.values()
        )

    def same_limits(self, readings: Readings) -> bool:
        ours = {unit: bucket.reading.limit for unit, bucket in self.buckets.items()}
        return not ours or ours == {unit: reading.limit for unit, reading in readings.items()}

    def _unread_up_to(self, charge: Charge) -> list[Charge]:
        if self._unread and self._unread[0].sent <= charge.sent:
            for place, unread in enumerate(self._unread):
                if unread is charge:
                    return [self._unread.popleft() for _ in range(place + 1)]
        return []


class ModelLimits:
    """The limits that hold for one model: its own, or those of all models at its server.

    No header says which. So both are kept up, and the one that foretells the readings better is
    followed. A model that has not replied yet follows the shared one.
    """

    def __init__(self, shared: StatedLimits) -> None:
        self.own = StatedLimits()
        self._shared = shared
        self.may_share = False
        """The server has other models, and their limits are not known to differ."""
        self._lead_of_own = 0.0

    @property
    def current(self) -> StatedLimits:
        shares = self.may_share and self._shared.buckets and self._lead_of_own <= _CLEAR_LEAD
        return self._shared if shares else self.own

    def send(self, charge: Charge) -> None:
        self.own.send(charge)
        if self.may_share:
            self._shared.send(charge)

    def read(self, charge: Charge, readings: Readings) -> None:
        own_error = self.own.read(charge, readings)
        if not self.may_share:
            return
        # A refusal without headers may come from something in front of the provider.
        is_evidence = readings or not (charge.refused or self.own.buckets)
        if is_evidence and not self._shared.same_limits(readings):
            self.may_share = False
            return
        shared_error = self._shared.read(charge, readings)
        if own_error is not None and shared_error is not None:
            lead = self._lead_of_own + shared_error - own_error
            self._lead_of_own = max(-_MOST_LEAD, min(_MOST_LEAD, lead))
