"""What a command is to decide: checked before the run, and decided after it."""

from collections.abc import Sequence

from harness.analysis.decider import Decider
from harness.analysis.decision import Decision
from harness.analysis.gate_rule import GateRule, GateRules
from harness.errors import HarnessError, Problem, user_error
from harness.registry.registry import Kind
from harness.runs.baseline import match_baseline
from harness.runs.gate_options import check_options, check_rule
from harness.runs.options import RunOptions
from harness.runs.plan import Plan
from harness.runs.stopping import StopRule
from harness.specs.eval import WrittenGates
from harness.store.baseline import BaselineRuns
from harness.store.data_keys import covers_its_data, store_data_keys
from harness.store.run import StoredRun


class Gating:
    def __init__(self, plan: Plan, options: RunOptions) -> None:
        """Raises for options that cannot work with this plan."""
        self._plan = plan
        self._options = options
        check_rule(plan, options.gate_rule)
        written = WrittenGates()
        if not options.no_gate:
            check_written_gates(plan)
            written = plan.written_gates
        self._rules = GateRules.of(options.gate_rule, written, bool(options.baseline))
        check_options(plan, self._rules.whole, options)
        self._baseline = BaselineRuns.of(options.baseline) if options.baseline else None
        self._matches = []
        if self._baseline:
            _check_not_replaced(self._baseline, options.baseline_created)
            is_gated = self._rules.gates_on_baseline
            self._matches = match_baseline(self._baseline, plan, is_gated, not options.unpaired)

    @property
    def decides(self) -> bool:
        return bool(self._baseline) or self._rules.has_limits

    def stop_rule(self) -> StopRule | None:
        if not self._options.stop_early:
            return None
        return StopRule(self._plan, self._rules.whole, self._matches)

    def decision(self, run: StoredRun) -> Decision:
        options = self._options
        for part, planned in zip(run.parts, self._plan.evals, strict=True):
            if self._baseline and not covers_its_data(part) and planned.data_keys:
                store_data_keys(part, planned.data_keys)
        decider = Decider(
            self._rules, self._baseline, not options.unpaired, options.by, options.registry
        )
        return decider.decision(run)


def _check_not_replaced(baseline: BaselineRuns, created: Sequence[str]) -> None:
    """A run that was moved to its baseline's place would be compared with itself, and pass."""
    for run, was_created in zip(baseline.runs, created, strict=False):
        if run.manifest.created != was_created:
            raise user_error(
                "another run has taken the place of the baseline that this run was started with",
                "name the baseline with --baseline, or finish without one with --no-gate",
                run.path,
            )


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
            check_rule(own, GateRule().over(own.written_gates.whole, has_baseline=True))
        except HarnessError as error:
            cause = f"`gate`: {error.problems[0].cause}"
            fix = error.problems[0].fix
            if name not in plan.resolver.registry.entries(kind):
                raise HarnessError(Problem(cause, fix)) from None
            raise plan.resolver.registry.resolve(kind, name)[0].error(cause, fix, "gate") from None
