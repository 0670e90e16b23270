"""The gate of a comparison between stored runs."""

from harness.analysis.comparison import Comparison
from harness.analysis.decision import decide
from harness.analysis.drop_gates import drop_checks
from harness.analysis.gate_rule import GateRule
from harness.store.run import StoredRun


def gated(result: Comparison, candidate: StoredRun, flags: GateRule) -> Comparison:
    """Adds the gate: the flags, and the `gate:` keys that they do not override."""
    checks = drop_checks(flags.over(candidate.written_gate, has_baseline=True), result)
    for name, part in result.subsets.items():
        own = flags.left_to_member(candidate.members[name].written_gate, has_baseline=True)
        checks += [check._replace(member=name) for check in drop_checks(own, part)]
    return decide(checks).onto(result)
