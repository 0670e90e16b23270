"""What was read from a log, and what was set aside."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    formats: set[str] = field(default_factory=set)
    read: Counter[str] = field(default_factory=Counter)
    """By a noun whose plural ends in s, as is `aside`."""
    aside: Counter[str] = field(default_factory=Counter)

    def note(self) -> str:
        """What was read and what was set aside. Empty for plain data that was read in full."""
        if not (self.aside or (self.formats and self.read)):
            return ""
        name = ", ".join(sorted(self.formats)) or "Logs"
        aside = f"{_counted(self.aside)} set aside" if self.aside else ""
        return f"{name}: {'; '.join(filter(None, (_counted(self.read), aside)))}"


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items() if n)
