"""`ledger.jsonl`: what a run has spent, call by call while it runs and in totals afterwards."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from harness.core.calls import Account, Role
from harness.core.spending import Spend
from harness.store.log import Log, read_log, replacing
from harness.store.manifest import LEDGER

Totals = dict[tuple[Role, str], Spend]


class _Entry(msgspec.Struct, omit_defaults=True):
    role: Role
    model: str
    spend: Spend
    opens: int = 0
    """Numbers a call that is about to be sent. It counts as lost unless an entry settles it."""
    settles: int = 0


def read_ledger(folder: Path) -> Totals:
    totals: Totals = {}
    unsettled: dict[int, _Entry] = {}
    for _, entry in read_log(folder / LEDGER, _Entry):
        if entry.opens:
            unsettled[entry.opens] = entry
        else:
            unsettled.pop(entry.settles, None)
            add_to(totals, entry.role, entry.model, entry.spend)
    for entry in unsettled.values():
        add_to(totals, entry.role, entry.model, entry.spend)
    return totals


def write_ledger(folder: Path, totals: Totals) -> None:
    lines = (msgspec.json.encode(_Entry(*key, spend)) + b"\n" for key, spend in totals.items())
    with replacing(folder / LEDGER) as draft:
        draft.write_bytes(b"".join(lines))


def add_to(totals: Totals, role: Role, model: str, spend: Spend) -> None:
    if (role, model) in totals:
        totals[role, model].add(spend)
    elif spend != Spend():
        totals[role, model] = msgspec.structs.replace(spend)


def joined(parts: Iterable[Totals]) -> Totals:
    totals: Totals = {}
    for part in parts:
        for (role, model), spend in part.items():
            add_to(totals, role, model, spend)
    return totals


class Ledgers:
    """Writes the ledger of each folder of a run. A folder gets one with its first paid call."""

    def __init__(self, spent_before: Callable[[Path], Totals]) -> None:
        self._spent_before = spent_before
        self._open: dict[Path, tuple[Log, Totals]] = {}
        self._numbers = count(1)

    def open_call(self, account: Account, if_lost: Spend) -> int:
        log, _ = self._of(account.folder)
        number = next(self._numbers)
        log.append(_Entry(account.role, account.model, if_lost, opens=number))
        return number

    def enter(self, account: Account, spend: Spend, settles: int = 0) -> None:
        log, totals = self._of(account.folder)
        add_to(totals, account.role, account.model, spend)
        log.append(_Entry(account.role, account.model, spend, settles=settles))

    def close(self) -> None:
        """Leaves one line for each model. No call may be in flight."""
        while self._open:
            folder, (log, totals) = self._open.popitem()
            log.close()
            with suppress(OSError):  # On a full disk the lines stay, and add up to the same.
                write_ledger(folder, totals)

    def _of(self, folder: Path) -> tuple[Log, Totals]:
        if folder not in self._open:
            # Starting from the totals frees the numbers of calls that a killed process left open.
            totals = self._spent_before(folder)
            write_ledger(folder, totals)
            self._open[folder] = Log(folder / LEDGER), totals
        return self._open[folder]
