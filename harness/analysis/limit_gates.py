"""`--fail-under` and `--fail-over`: gates on a run's own figures."""

from collections.abc import Iterator

from msgspec.structs import replace

from harness.analysis.correct import correct
from harness.analysis.effort import Efforts
from harness.analysis.figures import Figures, Gate, Summary
from harness.analysis.gate_rule import AGREEMENT, EFFORT, OF_THE_WHOLE, PASS_RATE, GateRule, Limit
from harness.analysis.gates import BY_PEOPLE, NO_VERDICT, Check, as_settled, outcome, settled
from harness.analysis.readings import FigureReading, reading
from harness.core.records import MAIN
from harness.labelling.draw import draw
from harness.labelling.queue import Queue
from harness.labelling.store import LabelStore, Registries
from harness.specs.graders import judge_stages
from harness.store.run import StoredRun

_ROUNDING = 1e-12
_ALL_SKIPPED = "every sample was skipped, so nothing was tested"
_NO_SUCH_FIGURE = "the run has no such figure"
_NOT_COMPUTED = "the `py:` metrics are not computed yet; `harness resume` computes them"
_NOT_CORRECTED = "labels correct only one grader's score, so put the limit on the judge's name"


def limit_checks(
    rule: GateRule, run: StoredRun, summary: Summary, registry: Registries = None
) -> list[Check]:
    """`--fail-under` and `--fail-over`, on one eval or on a set."""
    stop = settled(run, summary)
    checks = []

    def check(part: StoredRun, limit: Limit, member: str = "") -> None:
        figures = summary.subsets.get(member, summary)
        if _is_agreement(part, limit):
            checks.append(Check(_agreement_gate(figures, limit), member=member))
            return
        if limit.figure in EFFORT:
            gate = _effort_gate(part, limit)
        elif _awaits_metric(part, figures, limit):
            gate = outcome("incomplete", _NOT_COMPUTED)
        elif rule.corrected and (by_labels := _by_labels(part, figures, limit, registry)):
            gate = by_labels
        else:
            gate = _limit_gate(figures, limit, None if part.members else part.graders.lone_name)
        if stop and not figures.of_grader(limit.figure).samples.all_skipped:
            gate = as_settled(stop.thresholds.get(limit.key), *_full_run_outcomes(limit))
        checks.append(Check(gate, limit.figure, member))

    if len(run.parts) > 1:
        for limit in _limits_of_the_set(rule, summary):
            check(run, limit)
        rule = rule.without(None, "score", *OF_THE_WHOLE)
    graders = {name for part in run.parts for name in part.graders.names}
    unused = {limit.figure for limit in rule.named_limits()} - run.members.keys()
    for name, part in run.evals.items():
        member = name if run.members else ""
        figures = summary.subsets.get(name, summary)
        for limit in rule.named_limits():
            if limit.figure == member:
                check(part, limit._replace(figure=MAIN), member)
            elif limit.figure == part.graders.lone_name:
                unused.discard(limit.figure)
        own = rule.without(*(run.members.keys() - part.graders.keys()))
        for limit in own.limits(part.graders):
            has_it = reading(figures, limit.figure, part.graders.lone_name)
            may_have_it = _is_agreement(part, limit) or _awaits_metric(part, figures, limit)
            if len(run.parts) == 1 or has_it or may_have_it:
                check(part, limit, member)
                unused.discard(limit.figure)
            elif limit.figure not in graders and (gate := _hidden_by_outage(part, figures, limit)):
                checks.append(Check(gate, limit.figure, member))
    checks += [Check(_missing(summary), name) for name in sorted(unused - {"score"})]
    if rule.has_limits and not checks:
        return [Check(outcome("failed", "there is no score"))]
    return checks


def meets(found: FigureReading, limit: Limit) -> Gate:
    """Whatever went ungraded counts against the limit."""
    if found.bounds is None:
        return outcome("failed", f"there is no {found.what}, and it needs {limit.value:g}")
    worst = limit.worst_of(found.bounds)
    is_exact = found.bounds[0] == found.bounds[1]
    shown = f"{worst:.4f}" if worst == 0 or abs(worst) >= 0.01 else f"{worst:.3g}"
    what = f"the {found.what} {shown}" if is_exact else f"the {found.what}, at worst {shown},"
    within, beyond = _words(limit)
    if limit.excess(worst) > _ROUNDING:
        return outcome("failed", f"{what} is {beyond} {limit.value:g}")
    reason = f"{what} is {within} {limit.value:g}"
    if found.interval and limit.excess(limit.worst_of(found.interval)) > 0:
        reason += f", though its interval reaches {'above' if limit.is_upper else 'below'} that"
    return outcome("passed", reason)


def _words(limit: Limit) -> tuple[str, str]:
    """The words for a value within the limit, and for one beyond it."""
    return ("at most", "over") if limit.is_upper else ("at least", "under")


def _limits_of_the_set(rule: GateRule, summary: Summary) -> Iterator[Limit]:
    """A bare number is for the set's own score."""
    if None in rule.fail_under:
        score = summary.score
        about = (score.scale, score.higher_is_better) if score else (None, True)
        yield Limit.bare(MAIN, rule.fail_under[None], *about)
    if None in rule.fail_over:
        yield Limit(MAIN, rule.fail_over[None], is_upper=True)
    for limit in rule.named_limits():
        if limit.figure in (*OF_THE_WHOLE, "score"):
            yield limit._replace(figure=MAIN) if limit.figure == "score" else limit


def _limit_gate(figures: Summary, limit: Limit, lone_name: str | None = None) -> Gate:
    if not (found := reading(figures, limit.figure, lone_name)):
        return _missing(figures)
    is_a_grader = limit.figure == MAIN or limit.figure in figures.graders
    counts = figures.of_grader(limit.figure).samples
    if is_a_grader and counts.all_skipped:
        return outcome("failed", _ALL_SKIPPED)
    # Another member's verdicts must not hide a judge that gave none.
    parts = figures, *figures.subsets.values()
    if is_a_grader and any(part.of_grader(limit.figure).samples.no_verdict for part in parts):
        return outcome("incomplete", NO_VERDICT)
    gate = meets(found, limit)
    if found.what == "value" and not figures.samples.whole:
        return outcome("incomplete", "it may change with the samples that failed or were not run")
    if counts.unrun and not gate.passed:
        return replace(gate, reason=f"{gate.reason} ({counts.unrun:,} samples were not run)")
    return gate


def _awaits_metric(run: StoredRun, figures: Figures, limit: Limit) -> bool:
    """Whether the figure may be a `py:` metric that is yet to be computed, as after a merge."""
    if run.members or run.own_metrics or not run.spec.eval.metric_functions:
        return False
    return reading(figures, limit.figure, run.graders.lone_name) is None


def _hidden_by_outage(run: StoredRun, figures: Figures, limit: Limit) -> Gate | None:
    """The gate of a member that lacks a part or a metric, perhaps only for want of grades."""
    prefix, is_a_part, _ = limit.figure.partition(".")
    if is_a_part and prefix not in (*run.graders, run.graders.lone_name):
        return None
    counts = figures.of_grader(prefix).samples
    if not (counts.graded or counts.all_skipped):
        return outcome("failed", "no sample was graded")
    if is_a_part and (counts.failed or counts.unrun):
        return outcome("incomplete", "only samples that failed or were not run may have it")
    return None


def _missing(figures: Figures) -> Gate:
    """The gate on a figure that the run lacks. A part exists only once a sample has it."""
    if unrun := figures.samples.unrun:
        return outcome("failed", f"{_NO_SUCH_FIGURE} yet, and {unrun:,} samples were not run")
    return outcome("failed", _NO_SUCH_FIGURE)


def _is_agreement(run: StoredRun, limit: Limit) -> bool:
    return limit.figure in AGREEMENT and not run.members and run.spec.eval.metaeval


def _agreement_gate(figures: Figures, limit: Limit) -> Gate:
    counts = figures.samples
    partial = outcome(
        "incomplete", f"the {limit.figure} leaves out samples that failed or were not run"
    )
    if counts.unrun and limit.figure != "accuracy":
        return partial
    value = getattr(figures.agreement, limit.figure, None)
    if not isinstance(value, int | float):
        return meets(FigureReading(limit.figure, None), limit)
    interval = getattr(figures.agreement, f"{limit.figure}_interval")
    if limit.figure == "accuracy":
        lost = (counts.failed + counts.unrun) / (counts.total - counts.skipped)
        at_worst = value * (1 - lost)
        return meets(FigureReading("accuracy", (at_worst, at_worst + lost), interval), limit)
    gate = meets(FigureReading(limit.figure, (value, value), interval), limit)
    return partial if gate.passed and not counts.whole else gate


def _effort_gate(run: StoredRun, limit: Limit) -> Gate:
    if bounds := Efforts([run]).bounds(limit.figure):
        return meets(FigureReading("value", bounds), limit)
    if limit.figure.startswith("cost"):
        cause = "over 5% of samples have no answer, or no `price` or `cost_usd` of 0 or more"
        return outcome("failed", f"it is unknown, as {cause}")
    return outcome("failed", "it is unknown, as too many samples have no latency")


def _full_run_outcomes(limit: Limit) -> tuple[str, str]:
    within, beyond = _words(limit)
    return f"would score {within} {limit.value:g}", f"would score {beyond} {limit.value:g}"


def _by_labels(run: StoredRun, figures: Figures, limit: Limit, registry: Registries) -> Gate | None:
    """The gate on the corrected figure. None for a figure that needs no labels."""
    grader = _grader_scored_by(run, limit.figure)
    if grader is None:
        return outcome("incomplete", _NOT_CORRECTED) if _rests_on_a_judge(run, limit) else None
    queue = Queue(run, grader=grader, store=LabelStore.of(run, registry=registry))
    if run.spec.judge_name and not queue.question.has_judge:
        return None  # It is a rule beside a judge.
    return _corrected_gate(figures.of_grader(grader), queue, limit)


def _grader_scored_by(run: StoredRun, figure: str) -> str | None:
    """The grader whose score this figure is, if it is one grader's."""
    if run.members:
        return None
    if figure in run.graders:
        return figure
    if len(run.graders) > 1:
        return None
    [(name, grader)] = run.graders.items()
    scores = set((grader.scores or {}).values())
    is_pass_or_fail = scores == {0, 1} and grader.passes(1) and not grader.passes(0)
    # A rubric or a panel of such verdicts also gives scores between the two.
    given = run.table.record_scores(name)
    is_pass_rate = is_pass_or_fail and not ((given > 0) & (given < 1)).any()
    return name if figure == MAIN or (figure == PASS_RATE and is_pass_rate) else None


def _rests_on_a_judge(run: StoredRun, limit: Limit) -> bool:
    """Whether a judge's verdicts go into this figure, which may be one grader's part."""
    graders = [(n, g) for part in run.parts for n, g in part.spec.eval.named_graders.items()]
    owners = [spec for name, spec in graders if limit.figure.startswith(f"{name}.")]
    return any(map(judge_stages, owners or [spec for _, spec in graders]))


def _corrected_gate(figures: Figures, queue: Queue, limit: Limit) -> Gate:
    found = correct(draw(queue))
    counts = figures.samples
    if not (found.corrected and figures.score):
        return outcome(
            "incomplete", "the labels do not correct the score, as `harness correct` explains"
        )
    # Labels correct a missing verdict, but say nothing of a sample that has no answer.
    value = found.corrected.value
    lost = (counts.failed + counts.unrun) / (counts.total - counts.skipped)
    low, high = ((1 - lost) * value + lost * end for end in figures.score.scale)
    gate = meets(FigureReading("score", (low, high), found.corrected.interval), limit)
    if gate.passed and found.labels and (gaps := found.labels.skipped):
        # The corrected score has these halfway up the scale, and a gate needs them at their worst.
        span = figures.score.scale[1] - figures.score.scale[0]
        doubt = span / 2 * gaps / (gaps + found.labels.samples)
        if limit.excess(limit.worst_of((low - doubt, high + doubt))) > _ROUNDING:
            reason = f"{gaps:,} drawn answers have no label, and could break the limit"
            gate = outcome("incomplete", f"{reason}; `harness labels` asks for them")
    return replace(gate, reason=BY_PEOPLE + gate.reason)
