"""Applies a run's gates, and compares it with its baseline."""

from dataclasses import dataclass

from msgspec.structs import replace

from harness.analysis.against_baseline import against_baseline
from harness.analysis.compare import NothingPaired, compare
from harness.analysis.comparison import Comparison
from harness.analysis.correct_difference import LabelUse
from harness.analysis.decision import Decision, decide, of_cells
from harness.analysis.drop_gates import drop_checks
from harness.analysis.gate_rule import GateRule, GateRules
from harness.analysis.gates import Check, outcome, settled
from harness.analysis.limit_gates import limit_checks
from harness.analysis.summary import summary_of
from harness.labelling.store import Registries
from harness.store.baseline import BaselineRuns
from harness.store.run import StoredRun


@dataclass(frozen=True)
class Decider:
    rules: GateRules
    baseline: BaselineRuns | None = None
    paired: bool = True
    by: str | None = None
    registry: Registries = None
    """Where people's labels are."""

    def decision(self, run: StoredRun) -> Decision:
        rule = self.rules.whole
        if run.manifest.kind == "table":
            cells = run.members
            decision = of_cells(
                {n: self._decided(cell, rule.for_cell(n, cells)) for n, cell in cells.items()}
            )
        else:
            decision = self._decided(run, rule)
        return replace(decision, by=self.by or "")

    def _decided(self, run: StoredRun, rule: GateRule) -> Decision:
        result = self._compared(run)
        checks = self._checks(rule, run, result)
        for name, own in self.rules.members.items():
            if result and name not in result.subsets:  # It is new to the set.
                own = own._replace(margin=None, fail_if_worse=False)
            part = result.subsets.get(name) if result else None
            of_member = self._checks(own, run.members[name], part)
            checks += [check._replace(member=name) for check in of_member]
        decision = decide(checks, result)
        if result and self.baseline:
            return replace(decision, baseline=against_baseline(self.baseline, run, result))
        return decision

    def _checks(self, rule: GateRule, run: StoredRun, result: Comparison | None) -> list[Check]:
        summary = summary_of(run)
        checks = limit_checks(rule, run, summary, self.registry)
        if result:
            return checks + drop_checks(rule, result, settled(run, summary))
        if rule.gates_on_baseline and summary.samples.all_skipped:
            checks.append(Check(outcome("failed", "every sample was skipped")))
        elif rule.gates_on_baseline:
            why = "no sample has a score in both runs" if summary.score else "there is no score"
            checks.append(Check(outcome("incomplete", why)))
        return checks

    def _compared(self, run: StoredRun) -> Comparison | None:
        if not (self.baseline and summary_of(run).score):
            return None
        can_be_corrected = self.paired and len(self.baseline.runs) == 1
        labels = LabelUse(self.registry, None, self.rules.whole.corrected and can_be_corrected)
        try:
            return compare(self.baseline, run, None, self.by, labels, self.paired)
        except NothingPaired:
            return None
