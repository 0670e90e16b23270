"""`metaeval --fail-under`: a gate on how well a judge agrees with people."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.analysis.decision import decide, store_decision
from harness.analysis.figures import Gate
from harness.analysis.gate_rule import Limit, check_on_scale
from harness.analysis.gates import Check, gate_of, outcome
from harness.analysis.limit_gates import meets
from harness.analysis.readings import FigureReading
from harness.errors import user_error
from harness.runs.options import RunOptions
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun
from harness.workflows.metaeval import JudgeComparison, Metaeval

_FIGURES = ("kappa", "weighted_kappa", "accuracy")


def read_agreement_limits(options: RunOptions) -> list[Limit]:
    for name, value in options.fail_under.items():
        if name not in _FIGURES:
            fix = "write kappa=0.6, weighted_kappa=0.6 or accuracy=0.9"
            raise user_error("--fail-under needs one of the judge's figures", fix)
        check_on_scale("--fail-under", value, 1)
    is_stored = options.out and (options.out / MANIFEST).exists()
    if options.fail_under and options.out and is_stored and StoredRun(options.out).counts.whole:
        cause = "this run was finished before, so the gate would not test the judge as it is now"
        raise user_error(cause, "choose another --out", options.out)
    return options.gate_rule.named_limits()


def with_gate(
    result: Metaeval | JudgeComparison, run: StoredRun, limits: Sequence[Limit]
) -> Metaeval | JudgeComparison:
    """Adds the gate, under which each judge must meet every limit. The run keeps the outcome."""
    if not limits:
        return result
    if isinstance(result, Metaeval):
        decision = decide([Check(_gate(result, limit)) for limit in limits])
        store_decision(run, decision)
        return replace(result, gate=decision.gate)
    checks = [
        Check(_gate(each, limit), member=each.eval) for each in result.judges for limit in limits
    ]
    decision = decide(checks)
    store_decision(run, decision)
    judges = [replace(each, gate=decision.subsets[each.eval].gate) for each in result.judges]
    return replace(result, judges=judges, gate=gate_of(checks))


def _gate(judge: Metaeval, limit: Limit) -> Gate:
    value = getattr(judge.agreement, limit.figure, None)
    if not isinstance(value, int | float):
        return meets(FigureReading(limit.figure, None), limit)
    interval = getattr(judge.agreement, f"{limit.figure}_interval")
    counts = judge.samples
    if limit.figure == "accuracy":
        lost = (counts.failed + counts.unrun) / (counts.total - counts.skipped)
        at_worst = value * (1 - lost)
        return meets(FigureReading("accuracy", (at_worst, at_worst + lost), interval), limit)
    gate = meets(FigureReading(limit.figure, (value, value), interval), limit)
    if gate.passed and not counts.whole:
        return outcome(
            "incomplete", f"the {limit.figure} leaves out samples that failed or were not run"
        )
    return gate
