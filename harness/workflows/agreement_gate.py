"""`metaeval --fail-under`: a gate on how well a judge agrees with people."""

from msgspec.structs import replace

from harness.analysis.decision import last_decision
from harness.analysis.gate_rule import AGREEMENT, check_on_scale
from harness.errors import user_error
from harness.runs.options import RunOptions
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun
from harness.workflows.metaeval import JudgeComparison, Metaeval


def check_agreement_limits(options: RunOptions) -> None:
    for name, value in options.fail_under.items():
        if name not in AGREEMENT:
            fix = "write kappa=0.6, weighted_kappa=0.6 or accuracy=0.9"
            raise user_error("--fail-under needs one of the judge's figures", fix)
        check_on_scale("--fail-under", value, 1)
    is_stored = options.out and (options.out / MANIFEST).exists()
    if options.fail_under and options.out and is_stored and StoredRun(options.out).counts.whole:
        cause = "this run was finished before, so the gate would not test the judge as it is now"
        raise user_error(cause, "choose another --out", options.out)


def with_gate(result: Metaeval | JudgeComparison, run: StoredRun) -> Metaeval | JudgeComparison:
    """Adds the run's gate, under which each judge must meet every limit."""
    decision = last_decision(run)
    if isinstance(result, JudgeComparison):
        judges = [replace(each, gate=decision.of_member(each.eval).gate) for each in result.judges]
        return replace(result, judges=judges, gate=decision.gate)
    return replace(result, gate=decision.gate)
