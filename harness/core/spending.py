"""What calls have cost, as the ledger and the cap count it."""

from typing import Any

from msgspec import Struct


class Spend(Struct, omit_defaults=True):
    """What one call, or many together, used and cost. One unknown amount makes its sum None."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost_usd: float | None = 0.0
    """As reported, plus `estimated_usd`."""
    estimated_calls: int = 0
    """Those with no reported usage, and those that were sent but never answered."""
    estimated_usd: float = 0.0
    margin_usd: float = 0.0
    """How much more than their estimate those calls may have cost."""
    longest_reply: int = 0
    """Its length is in tokens."""

    @property
    def most_usd(self) -> float:
        """What `--max-cost` counts."""
        return (self.cost_usd or 0) + self.margin_usd

    def add(self, other: "Spend") -> None:
        self.input_tokens = plus(self.input_tokens, other.input_tokens)
        self.output_tokens = plus(self.output_tokens, other.output_tokens)
        self.cost_usd = plus(self.cost_usd, other.cost_usd)
        self.estimated_calls += other.estimated_calls
        self.estimated_usd += other.estimated_usd
        self.margin_usd += other.margin_usd
        self.longest_reply = max(self.longest_reply, other.longest_reply)


def plus(a: Any, b: Any) -> Any:
    return None if a is None or b is None else a + b
