"""The gate of a comparison between stored runs."""

from harness.analysis.comparison import Comparison
from harness.analysis.decision import decide
from harness.analysis.drop_gates import drop_checks
from harness.analysis.gate_rule import GateRule, GateRules
from harness.store.run import StoredRun


def gated(result: Comparison, candidate: StoredRun, flags: GateRule) -> Comparison:
    """Adds the gate: the flags, and the `gate:` keys that they do not override."""
    rules = GateRules.of(flags, candidate.written_gates, has_baseline=True)
    checks = drop_checks(rules.whole, result)
    for name, own in rules.members.items():
        if part := result.subsets.get(name):
            checks += [check._replace(member=name) for check in drop_checks(own, part)]
    return decide(checks).onto(result)
