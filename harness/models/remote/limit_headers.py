"""Reads the rate limits that a provider states in the headers of its responses."""

import math
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

Unit = Literal["requests", "tokens", "input-tokens", "output-tokens"]

_OPENAI = "x-ratelimit-{field}-{unit}"
_ANTHROPIC = "anthropic-ratelimit-{unit}-{field}"
_FIELDS = ("limit", "remaining", "reset", "renewalperiod")
_FORMS: list[tuple[Unit, str]] = [
    ("requests", _OPENAI),  # Azure, Groq and many gateways use these names too.
    ("tokens", _OPENAI),
    ("requests", _ANTHROPIC),
    ("input-tokens", _ANTHROPIC),  # Its plain `tokens` headers only sum up these two.
    ("output-tokens", _ANTHROPIC),
]
_NAMES = [(unit, [form.format(field=f, unit=unit) for f in _FIELDS]) for unit, form in _FORMS]

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)(ms|h|m|s|$)")
_MINUTE_S = 60
_DAY_S = 86_400


class LimitReading(NamedTuple):
    """One limit, at the moment when the provider took or refused a call."""

    limit: float
    period_s: float
    remaining: float
    reset_s: float | None
    """The time until all of it is back."""

    @property
    def rate(self) -> float:
        return self.limit / self.period_s

    @property
    def when_full(self) -> float:
        """What it would hold at the reset time, if it refills steadily."""
        return self.limit if self.reset_s is None else self.remaining + self.rate * self.reset_s

    @property
    def capacity(self) -> float:
        """Some providers let less than a period's worth be saved up."""
        return min(self.limit, self.when_full or self.limit)


def read_limits(headers: Mapping[str, str]) -> dict[Unit, LimitReading]:
    """Leaves out limits by the day, which are no guide to a pace, and any that make no sense."""
    readings = {}
    for unit, names in _NAMES:
        if names[0] in headers and (reading := _reading(*(headers.get(n, "") for n in names))):
            readings[unit] = reading
    return readings


def _reading(limit_text: str, remaining_text: str, reset: str, period: str) -> LimitReading | None:
    try:
        limit, remaining = float(limit_text), float(remaining_text)
    except ValueError:
        return None
    if not (1 <= limit < 1e15 and math.isfinite(remaining)):  # Azure may send -1.
        return None
    remaining = min(limit, max(0, remaining))
    reset_s = None if reset == "0" else _seconds(reset)  # Azure sends 0 even when nothing is left.
    period_s = _seconds(period) or _period(limit, remaining, reset_s)
    if not 1 <= period_s <= _MINUTE_S:
        return None
    return LimitReading(limit, period_s, remaining, reset_s and min(reset_s, period_s))


def _period(limit: float, remaining: float, reset_s: float | None) -> float:
    """Groq counts requests by the day, under the names that OpenAI uses for a minute.

    Only the time that the used part takes to come back tells them apart.
    """
    if not reset_s or remaining == limit:
        return _MINUTE_S
    implied_s = reset_s * limit / (limit - remaining)
    return _DAY_S if 0.5 < implied_s / _DAY_S < 2 else _MINUTE_S


def _seconds(text: str) -> float | None:
    """Reads `6m0s`, `20ms` or `12`. Not a date, as the provider's clock may differ from ours."""
    parts = _DURATION_PART.findall(text[:40])
    if not parts or "".join(map("".join, parts)) != text:
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
