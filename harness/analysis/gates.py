"""Whether a run or a comparison lets a build through. What was not measured passes no gate."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from harness.analysis.figures import Gate, GateStatus, Summary
from harness.core.records import MAIN
from harness.store.manifest import Stop
from harness.store.run import StoredRun

_WORST_FIRST: tuple[GateStatus, ...] = ("failed", "undecided", "incomplete", "passed")
BY_PEOPLE = "by people's labels, "
NO_VERDICT = "the judge gave no verdict on any sample"


class Check(NamedTuple):
    """One thing that a gate asks for, with its outcome."""

    gate: Gate
    grader: str = MAIN
    member: str = ""
    """Empty where it is about the whole run."""


def outcome(status: GateStatus, reason: str) -> Gate:
    return Gate(status == "passed", status, reason)


def gate_of(checks: Iterable[Check]) -> Gate | None:
    """The worst outcome, with the reason of each check that has it. None if there is no check."""
    if not (checks := list(checks)):
        return None
    status = min((check.gate.status for check in checks), key=_WORST_FIRST.index)
    reasons = (_labelled(check) for check in checks if check.gate.status == status)
    gate = outcome(status, "; ".join(dict.fromkeys(reasons)))
    if status == "undecided":
        needed = [check.gate.samples_needed for check in checks if check.gate.samples_needed]
        gate = replace(gate, samples_needed=max(needed, default=None))
    margins = [check.gate.margin for check in checks if check.gate.margin is not UNSET]
    return replace(gate, margin=margins[0]) if margins else gate


def settled(run: StoredRun, summary: Summary) -> Stop | None:
    """The gates of a run that stopped early are those that were settled when it did."""
    return (run.manifest.stop or Stop()) if summary.stopped_early else None


def as_settled(passes: bool | None, if_passed: str, if_failed: str) -> Gate:
    if passes is None:
        return outcome("incomplete", "the run stopped early, as another gate had failed")
    reason = f"the full run {if_passed if passes else if_failed}"
    return outcome("passed" if passes else "failed", reason)


def _labelled(check: Check) -> str:
    names = [name for name in (check.member, check.grader) if name not in ("", MAIN)]
    return f"{', '.join(names)}: {check.gate.reason}" if names else check.gate.reason
