"""A run's summary, from its table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import asdict, replace

from harness.analysis.agreement import EPSILON, AgainstPeople
from harness.analysis.classification import classification
from harness.analysis.effort import Efforts
from harness.analysis.figures import Figures, Metrics, PartFigures, Selected, Summary
from harness.analysis.metrics import metrics_of, pass_rates
from harness.analysis.model_table import model_table
from harness.analysis.notes import eval_notes
from harness.analysis.sections import GraderFigures
from harness.analysis.sets import ScoredEvals
from harness.analysis.usage import cut_off_records, run_usage, total_usage
from harness.core.records import MAIN
from harness.specs.eval import CLASSIFICATION
from harness.stats.scores import Weights, estimate
from harness.store.run import StoredRun
from harness.store.table import Counts, Table

_CAUSES_KEPT = 100
_CAUSES_SHOWN = 3
MAX_PARTS = 500
"""A summary lists the first ones of each grader."""


def summary_of(run: StoredRun, by: str | None = None, epsilon: float = EPSILON) -> Summary:
    """The stored summary if that is what is asked for, and still true. Else it is computed."""
    if by is None and epsilon == EPSILON and run.stored_summary:
        with suppress(msgspec.ValidationError):
            stored = msgspec.convert(run.stored_summary, Summary)
            subsets = {name: summary_of(member) for name, member in run.members.items()}
            rows = [replace(row, run=subsets[row.name].run) for row in stored.runs]
            return replace(stored, run=str(run.path), subsets=subsets, runs=rows)
    return summarise(run, by, epsilon)


def summarise(run: StoredRun, by: str | None = None, epsilon: float = EPSILON) -> Summary:
    summary = _of_members(run, by, epsilon) if run.members else _of_eval(run, by, epsilon)
    return replace(summary, run_tags=run.manifest.tags, commit=run.manifest.commit)


def _of_members(run: StoredRun, by: str | None, epsilon: float) -> Summary:
    manifest = run.manifest
    subsets = {name: summary_of(member, by, epsilon) for name, member in run.members.items()}
    weights = manifest.weights if manifest.kind == "set" else None
    summary = summarise_set(manifest.name, run.path, run.members, subsets, weights)
    return _as_table(summary, run) if manifest.kind == "table" else summary


def figures_of(table: Table, grader: str = MAIN, epsilon: float = EPSILON) -> Figures:
    """One grader's figures, on a whole run or on a slice of it."""
    score = estimate(table.scores(grader))
    sections = GraderFigures(table, grader)
    people = AgainstPeople.of(table) if table.spec.eval.metaeval else None
    agreement = people.agreement() if people else None
    repeated = pass_rates(table, grader)
    metrics = metrics_of(table, grader, score)
    if agreement:
        metrics |= {"metascore": agreement.accuracy}
    named = table.graders.named if grader == MAIN else []
    is_classified = grader == MAIN and CLASSIFICATION in table.spec.eval.metrics
    classified = classification(table) if is_classified else None
    if classified:
        metrics |= {"macro_f1": classified.macro_f1.value}
    parts = table.part_scores(grader, MAX_PARTS)
    has_pass_rate = grader == MAIN and table.graders.main.scale and score
    return Figures(
        samples=table.counts(grader),
        score=score,
        metrics=metrics | {name: each.value for name, each in repeated.items()},
        pass_rate=estimate(table.passes()) if has_pass_rate else None,
        parts={name: PartFigures(estimate(scores)) for name, scores in parts},
        classification=classified,
        repeated=repeated,
        agreement=agreement,
        correlation=people.correlation() if people else None,
        annotators=people.annotators(epsilon) if people else None,
        position=sections.position(),
        cascade_stats=sections.cascade(),
        criteria=sections.criteria(),
        tags=sections.tags(),
        panel=sections.panel(),
        graders={name: figures_of(table, name) for name in named},
    )


def _of_eval(run: StoredRun, by: str | None, epsilon: float) -> Summary:
    spec = run.spec
    table = run.table
    figures = figures_of(table, epsilon=epsilon)
    # A probe's samples are tricks, and a ranking's sides are shuffled: the mean says nothing.
    if run.manifest.kind in ("probe", "pairs"):
        figures = replace(figures, score=None, pass_rate=None, metrics={})
    if own := run.own_metrics:
        figures = replace(figures, metrics=own.values | figures.metrics)
    tests_the_judge = spec.eval.metaeval and not spec.models
    slices = table.slices(by) if by else {}
    summary = Summary(
        **asdict(figures),
        eval=run.manifest.name,
        model=(spec.judge_name or "") if tests_the_judge else spec.model_name,
        judge=spec.judge_name,
        run=str(run.path),
        usage=run_usage(run),
        repeats=spec.repeats,
        repeats_vary=run.manifest.size.records < run.manifest.size.samples * spec.repeats,
        cut_off=cut_off_records(table),
        secrets_removed=int(table.numbers("scrubbed").sum()),
        failures=_commonest([table.entries("failure", _CAUSES_KEPT).counts()]),
        exceptions=_commonest(table.measures(name, "errors").counts() for name in table.graders),
        notes=[],
        stopped_early=table.stopped_early,
        **Efforts([run]).figures(),
        variant=spec.variant,
        selected=_selected([run]),
        by=by or "",
        slices={name: figures_of(part, epsilon=epsilon) for name, part in slices.items()},
    )
    return replace(summary, notes=list(eval_notes(run, summary)))


def summarise_set(
    name: str,
    path: Path,
    members: Mapping[str, StoredRun],
    subsets: dict[str, Summary],
    weights: Weights | None,
) -> Summary:
    """The summary of a run that has members.

    Without `weights`, the members' scores are not pooled.
    """
    each = list(subsets.values())
    scored = ScoredEvals(members, weights or "equal")
    whole = Figures(samples=Counts.sum(member.samples for member in each), score=None, metrics={})
    if weights and scored.runs:
        graders = {n: _pooled(scored, subsets, n, weights) for n in scored.graders}
        whole = replace(
            _pooled(scored, subsets, MAIN, weights), samples=whole.samples, graders=graders
        )
    notes = [*_set_notes(subsets, scored, whole, weights), *(n for m in each for n in m.notes)]
    return Summary(
        **asdict(whole),
        eval=name,
        model=each[0].model,
        judge=",".join(dict.fromkeys(member.judge for member in each if member.judge)) or None,
        run=str(path),
        usage=total_usage(use for member in each for use in member.usage.models),
        repeats=max(member.repeats for member in each),
        repeats_vary=any(m.repeats_vary or m.repeats != each[0].repeats for m in each),
        cut_off=sum(member.cut_off for member in each),
        secrets_removed=sum(member.secrets_removed for member in each),
        failures=_commonest(member.failures for member in each),
        exceptions=_commonest(member.exceptions for member in each),
        notes=list(dict.fromkeys(notes)),
        stopped_early=any(member.stopped_early for member in each),
        **Efforts(members.values()).figures(),
        selected=_selected(list(members.values())),
        by=each[0].by,
        subsets=subsets,
    )


def _pooled(
    scored: ScoredEvals, subsets: Mapping[str, Summary], grader: str, weights: Weights
) -> Figures:
    members = [subsets[name].of_grader(grader) for name in scored.runs]
    counts = Counts.sum(member.samples for member in members)
    score = estimate(scored.pooled([run.table.scores(grader) for run in scored.runs.values()]))
    if score is None:
        return Figures(samples=counts, score=None, metrics={})
    metrics = _shared_metrics([member.metrics for member in members], scored.weights)
    passes = [run.table.passes() for run in scored.runs.values()] if grader == MAIN else []
    return Figures(
        samples=counts,
        score=replace(score, weights=weights),
        pass_rate=estimate(scored.pooled(passes)) if passes else None,
        metrics={"score": score.value} | metrics,
    )


def _shared_metrics(members: Sequence[Metrics], weights: Sequence[float]) -> Metrics:
    # OpenCompass's accuracy is in percent, and comes with its counts.
    if len({"correct_count" in each for each in members}) > 1:
        return {}
    shared: Metrics = {}
    for key in members[0]:
        values = [value for each in members if (value := each.get(key)) is not None]
        if len(values) == len(members) and (key == "accuracy" or "@" in key):
            shared[key] = fmean(values, weights)
        elif len(values) == len(members) and (key == "total" or key.endswith("_count")):
            shared[key] = sum(values)
    return shared


def _set_notes(
    subsets: Mapping[str, Summary], scored: ScoredEvals, whole: Figures, weights: Weights | None
) -> Iterator[str]:
    if weights is None and len(subsets) > 1:
        yield "These runs grade the same samples, so their scores are not pooled."
    if weights and (unscored := [name for name in subsets if name not in scored.runs]):
        yield f"The set's score leaves out {', '.join(unscored)}: no scores."
    if weights and scored.runs and not whole.score:
        yield "The set is incomplete, so it has no score."


def _as_table(summary: Summary, run: StoredRun) -> Summary:
    table = model_table(run.members, summary.subsets)
    cells = list(summary.subsets.values())
    return replace(
        summary,
        model=", ".join(dict.fromkeys(cell.model for cell in cells)),
        latency_p50_s=None,
        latency_p95_s=None,
        cost_per_sample_usd=None,
        runs=table.runs,
        best=table.best,
        best_variant=table.best_variant,
        selected=cells[0].selected,
        notes=list(dict.fromkeys([*table.notes, *(note for c in cells for note in c.notes)])),
    )


def _selected(runs: Sequence[StoredRun]) -> Selected | None:
    sizes = [run.manifest.size for run in runs]
    if not any(run.takes_part_of_data for run in runs):
        return None
    available = [size.available for size in sizes if size.available is not None]
    is_known = len(available) == len(sizes)
    return Selected(sum(size.samples for size in sizes), sum(available) if is_known else None)


def _commonest(causes: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = sum(map(Counter, causes), Counter[str]())
    return dict(sorted(total.items(), key=lambda each: (-each[1], each[0]))[:_CAUSES_SHOWN])
