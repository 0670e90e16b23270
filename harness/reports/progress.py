"""A run's progress on standard error: a bar on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

from harness.core.arrays import Floats
from harness.core.messages import printable
from harness.core.records import Outcome
from harness.reports.text import number
from harness.secrets import scrub_text
from harness.store.table import Counts

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_BAR_EVERY_S = 0.1
_LINE_EVERY_S = 10


class ProgressDisplay:
    def __init__(self, shown: bool = True) -> None:
        """Notes are printed even where progress is not `shown`."""
        self._shown = shown
        self._bar: Bar | None = None

    def note(self, text: str) -> None:
        print(printable(scrub_text(text)), file=sys.stderr, flush=True)

    def begin(self, total: int) -> None:
        self._total = total
        self._score_sum = 0.0
        self._counts: Counter[str] = Counter()
        self._due = time.monotonic() + _LINE_EVERY_S
        if self._shown and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
                progress.TextColumn("{task.description}"),
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=4,
            )
            self._bar.add_task("", total=total)
            self._bar.start()
            self._due = 0

    def catch_up(self, counts: Counts, scores: Floats) -> None:
        done = counts.graded + counts.invalid + counts.skipped
        self._counts.update(done=done, invalid=counts.invalid, scored=len(scores))
        self._score_sum += float(scores.sum())

    def advance(self, outcome: Outcome) -> None:
        counts = self._counts
        counts["done"] += 1
        counts[outcome.status] += 1
        if outcome.score is not None:
            counts["scored"] += 1
            self._score_sum += outcome.score
        if self._shown and (now := time.monotonic()) >= self._due:
            self._due = now + (_BAR_EVERY_S if self._bar else _LINE_EVERY_S)
            self._show()

    def end(self) -> None:
        if self._bar:
            self._bar.stop()

    def _show(self) -> None:
        counts = self._counts
        parts = [f"score {number(self._score_sum / counts['scored'])}"] if counts["scored"] else []
        parts += [f"{counts[name]:,} {name}" for name in ("invalid", "failed") if counts[name]]
        if self._bar:
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=counts["done"], description=", ".join(parts))
        else:
            self.note(", ".join([f"{counts['done']:,}/{self._total:,}", *parts]))
