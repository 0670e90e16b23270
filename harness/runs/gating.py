"""What a command is to decide: checked before the run, and decided after it."""

from msgspec.structs import replace

from harness.analysis.against_baseline import against_baseline
from harness.analysis.compare import NothingPaired, compare
from harness.analysis.comparison import Comparison
from harness.analysis.correct_difference import LabelUse
from harness.analysis.decision import Decision, decide, of_cells
from harness.analysis.drop_gates import drop_checks
from harness.analysis.figures import Summary
from harness.analysis.gate_rule import GateRule
from harness.analysis.gates import Check, outcome, settled
from harness.analysis.limit_gates import limit_checks
from harness.analysis.summary import summary_of
from harness.errors import HarnessError, Problem
from harness.registry.registry import Kind
from harness.runs.baseline import match_baseline
from harness.runs.gate_options import check_options, check_rule
from harness.runs.options import RunOptions
from harness.runs.plan import Plan
from harness.runs.stopping import StopRule
from harness.store.baseline import BaselineRuns
from harness.store.data_keys import covers_its_data, store_data_keys
from harness.store.run import StoredRun


class Gating:
    def __init__(self, plan: Plan, options: RunOptions) -> None:
        """Raises for options that cannot work with this plan."""
        self._plan = plan
        self._options = options
        flags = options.gate_rule
        has_baseline = bool(options.baseline)
        check_rule(plan, flags)
        self._rule = flags
        self._of_members = dict[str, GateRule]()
        if not options.no_gate:
            check_written_gates(plan)
            self._rule = flags.over(plan.gate, has_baseline)
            for name, each in zip(plan.names, plan.evals, strict=True):
                if plan.kind == "set" and each.spec.eval.gate:
                    self._of_members[name] = flags.left_to_member(each.spec.eval.gate, has_baseline)
        check_options(plan, self._rule, options)
        self._baseline = BaselineRuns.of(options.baseline) if options.baseline else None
        self._matches = []
        if self._baseline:
            is_gated = any(rule.gates_on_baseline for rule in self._rules)
            self._matches = match_baseline(self._baseline, plan, is_gated, not options.unpaired)

    @property
    def decides(self) -> bool:
        return bool(self._baseline) or any(rule.has_limits for rule in self._rules)

    @property
    def _rules(self) -> list[GateRule]:
        return [self._rule, *self._of_members.values()]

    def stop_rule(self) -> StopRule | None:
        return StopRule(self._plan, self._rule, self._matches) if self._options.stop_early else None

    def decision(self, run: StoredRun) -> Decision:
        for part, planned in zip(run.parts, self._plan.evals, strict=True):
            if self._baseline and not covers_its_data(part) and planned.data_keys:
                store_data_keys(part, planned.data_keys)
        if self._plan.kind == "table":
            decision = of_cells({n: self._decided(cell, n) for n, cell in run.members.items()})
        else:
            decision = self._decided(run)
        return replace(decision, by=self._options.by or "")

    def _decided(self, run: StoredRun, cell: str = "") -> Decision:
        result = self._compared(run, summary_of(run))
        rule = self._rule.for_cell(cell, self._plan.names) if cell else self._rule
        checks = self._checks(rule, run, result)
        for name, own in self._of_members.items():
            if result and name not in result.subsets:  # It is new to the set.
                own = own._replace(margin=None, fail_if_worse=False)
            of_member = self._checks(
                own, run.members[name], result.subsets.get(name) if result else None
            )
            checks += [check._replace(member=name) for check in of_member]
        if not (result and self._baseline):
            return decide(checks)
        return replace(
            decide(checks, result), baseline=against_baseline(self._baseline, run, result)
        )

    def _checks(self, rule: GateRule, run: StoredRun, result: Comparison | None) -> list[Check]:
        summary = summary_of(run)
        checks = limit_checks(rule, run, summary, self._options.registry)
        if result:
            return checks + drop_checks(rule, result, settled(run, summary))
        if rule.gates_on_baseline and summary.samples.all_skipped:
            checks.append(Check(outcome("failed", "every sample was skipped")))
        elif rule.gates_on_baseline:
            why = "no sample has a score in both runs" if summary.score else "there is no score"
            checks.append(Check(outcome("incomplete", why)))
        return checks

    def _compared(self, run: StoredRun, summary: Summary) -> Comparison | None:
        options = self._options
        if not (self._baseline and summary.score):
            return None
        is_corrected = self._rule.corrected and not (options.unpaired or options.baseline[1:])
        labels = LabelUse(options.registry, None, is_corrected)
        try:
            return compare(self._baseline, run, None, options.by, labels, not options.unpaired)
        except NothingPaired:
            return None


def check_written_gates(plan: Plan) -> None:
    """Checks each `gate:`, and reports a problem at its place in the registry."""
    written: list[tuple[Kind, str, Plan]] = [
        ("eval_sets" if plan.kind == "set" else "evals", plan.name, plan)
    ]
    if plan.kind == "set":
        written += [
            ("evals", n, Plan(n, [e], plan.resolver))
            for n, e in zip(plan.names, plan.evals, strict=True)
        ]
    for kind, name, own in written:
        try:
            check_rule(own, GateRule().over(own.gate, has_baseline=True))
        except HarnessError as error:
            cause = f"`gate`: {error.problems[0].cause}"
            fix = error.problems[0].fix
            if name not in plan.resolver.registry.entries(kind):
                raise HarnessError(Problem(cause, fix)) from None
            raise plan.resolver.registry.resolve(kind, name)[0].error(cause, fix, "gate") from None
