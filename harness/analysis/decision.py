"""What a command decided about a run: its gates, its baseline and the field that it is sliced by.

The run keeps its last decision, so that every view of it shows the same.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from harness.analysis.comparison import Comparison
from harness.analysis.figures import Baseline, Figures, Gate, Summary
from harness.analysis.gates import Check, gate_of
from harness.core.records import MAIN
from harness.secrets import scrub_json
from harness.stats.intervals import Estimate
from harness.store.log import UNREADABLE, replacing
from harness.store.manifest import DECISION
from harness.store.run import StoredRun

R = TypeVar("R", bound=Figures | Comparison)
_PARTS = ("graders", "subsets", "slices")


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    """It has a summary's shape, and only the keys that do not follow from the run's records."""

    gate: Gate | None = None
    difference: Estimate | None = None
    baseline: Baseline | None = None
    by: str = ""
    graders: dict[str, "Decision"] = {}
    subsets: dict[str, "Decision"] = {}
    slices: dict[str, "Decision"] = {}

    def of_member(self, name: str) -> "Decision":
        return replace(self.subsets.get(name, Decision()), by=self.by)

    def sliced_by(self, by: str | None) -> "Decision":
        if by in (None, self.by):
            return self
        subsets = {name: replace(member, slices={}) for name, member in self.subsets.items()}
        return replace(self, by=by, slices={}, subsets=subsets)

    def onto(self, result: R) -> R:
        """The result with these gates and differences, for itself and for each of its parts."""
        changes: dict[str, Any] = {"gate": self.gate}
        if self.difference:
            changes |= {"difference": self.difference}
        for kind in _PARTS:
            if decisions := getattr(self, kind):
                parts = getattr(result, kind).items()
                changes[kind] = {n: decisions.get(n, Decision()).onto(each) for n, each in parts}
        if isinstance(result, Summary):
            baselines = [self.baseline, *(cell.baseline for cell in self.subsets.values())]
            notes = [*result.notes, *(note for each in baselines if each for note in each.notes)]
            changes |= {"baseline": self.baseline, "notes": list(dict.fromkeys(notes))}
        return replace(result, **changes)


def decide(checks: Sequence[Check], against: Comparison | None = None) -> Decision:
    """Gives each grader and member the gate of its own checks, and its difference if it has one."""
    graders, subsets = (against.graders, against.subsets) if against else ({}, {})
    of_grader = [check for check in checks if check.grader != MAIN and not check.member]
    return Decision(
        gate=gate_of(checks),
        difference=against.difference if against else None,
        graders={
            name: decide([Check(c.gate) for c in of_grader if c.grader == name], graders.get(name))
            for name in [*graders, *(check.grader for check in of_grader)]
        },
        subsets={
            name: decide(
                [c._replace(member="") for c in checks if c.member == name], subsets.get(name)
            )
            for name in [*subsets, *(check.member for check in checks if check.member)]
        },
        slices={name: decide([], each) for name, each in against.slices.items()} if against else {},
    )


def of_cells(cells: Mapping[str, Decision]) -> Decision:
    """A table passes if each of its cells that has a gate does."""
    checks = [Check(cell.gate, member=name) for name, cell in cells.items() if cell.gate]
    return Decision(gate_of(checks), subsets=dict(cells))


class _StoredDecision(msgspec.Struct):
    checksum: str
    decision: Decision = msgspec.field(name="summary")


def store_decision(run: StoredRun, decision: Decision) -> None:
    """A run that cannot be written to can still be gated."""
    for name, member in run.members.items():
        store_decision(member, decision.of_member(name))
    encoded = scrub_json(msgspec.json.encode(_StoredDecision(run.checksum, decision)))
    with suppress(OSError), replacing(run.path / DECISION) as draft:
        draft.write_bytes(encoded)


def last_decision(run: StoredRun) -> Decision:
    """It is empty if the run has had none, or has changed since."""
    with suppress(OSError, *UNREADABLE):
        stored = msgspec.json.decode((run.path / DECISION).read_bytes(), type=_StoredDecision)
        if stored.checksum == run.checksum:
            return stored.decision
    return Decision()
