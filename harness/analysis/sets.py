"""A set's summary, from its members'."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from harness.analysis.figures import Counts, Metrics, Score, Selected, Summary
from harness.analysis.table import ScoreTable
from harness.analysis.usage import UsageSums
from harness.stats.intervals import UNIT, Scale, pooled_interval, pooled_size
from harness.store.manifest import Weights
from harness.store.run import Run


class Pool:
    """The weighted mean over a set's members. On different scales, each is mapped to 0-1 first."""

    def __init__(
        self, weights: Weights, members: Mapping[str, Run], grader: str | None = None
    ) -> None:
        self.shares = [_weight(weights, name, run) for name, run in members.items()]
        self._scales = [run.graders.of(grader)[0].scale or UNIT for run in members.values()]
        self.scale: Scale = self._scales[0] if len(set(self._scales)) == 1 else UNIT

    def score(self, values: Sequence[float]) -> float:
        if len(set(self._scales)) == 1:
            return fmean(values, self.shares)
        return self.change(
            [value - low for value, (low, _) in zip(values, self._scales, strict=True)]
        )

    def change(self, values: Sequence[float]) -> float:
        span = self.scale[1] - self.scale[0]
        spans = [high - low or 1 for low, high in self._scales]
        return fmean([v * span / own for v, own in zip(values, spans, strict=True)], self.shares)


def summarise_set(
    name: str,
    path: Path,
    members: Mapping[str, Run],
    subsets: dict[str, Summary],
    weights: Weights | None,
) -> Summary:
    """Without `weights`, the members' scores are not pooled."""
    each, usage = list(subsets.values()), UsageSums()
    usage.include(use for member in each for use in member.usage.models)
    # A judge without scores only counts choices. A member that lacks its score is another matter.
    scored = {member: run for member, run in members.items() if run.graders.main.scale}
    scores = [score for member in scored if (score := subsets[member].score)]
    summary = Summary(
        eval=name,
        model=each[0].model,
        judge=",".join(dict.fromkeys(member.judge for member in each if member.judge)) or None,
        run=str(path),
        samples=Counts.sum(member.samples for member in each),
        score=None,
        metrics={},
        usage=usage.usage(),
        repeats=each[0].repeats,
        cut_off=sum(member.cut_off for member in each),
        failures=dict(sum((Counter(m.failures) for m in each), Counter()).most_common(3)),
        notes=[],
        stopped_early=any(member.stopped_early for member in each),
        selected=_selected(members),
        by=each[0].by,
        subsets=subsets,
    )
    if weights and scores and len(scores) == len(scored):
        pool = Pool(weights, scored)
        groups = [ScoreTable(run).group() for run in scored.values()]
        low, high = (pool.score([score.bounds[end] for score in scores]) for end in (0, 1))
        value = pool.score([score.value for score in scores])
        interval = pooled_interval(groups, pool.shares, pool.scale)
        summary.score = Score(value, interval, pooled_size(groups), (low, high), pool.scale)
        summary.score.weights = weights
        summary.metrics = {"score": value} | _metrics([subsets[n].metrics for n in scored], pool)
    summary.notes = list(dict.fromkeys(_notes(summary, scored, weights)))
    return summary


def _weight(weights: Weights, name: str, run: Run) -> float:
    if isinstance(weights, dict):
        return weights[name]
    return run.manifest.size.samples if weights == "samples" else 1


def _selected(members: Mapping[str, Run]) -> Selected | None:
    if not any(run.figures.selected for run in members.values()):
        return None
    sizes = [run.manifest.size for run in members.values()]
    available = [size.available for size in sizes if size.available is not None]
    known = len(available) == len(sizes)
    return Selected(sum(size.samples for size in sizes), sum(available) if known else None)


def _metrics(members: Sequence[Metrics], pool: Pool) -> Metrics:
    # OpenCompass's accuracy is in percent, and comes with its counts.
    if len({"correct_count" in each for each in members}) > 1:
        return {}
    shared: Metrics = {}
    for key in members[0]:
        values = [value for each in members if (value := each.get(key)) is not None]
        if len(values) == len(members) and (key == "accuracy" or "@" in key):
            shared[key] = fmean(values, pool.shares)
        elif len(values) == len(members) and (key == "total" or key.endswith("_count")):
            shared[key] = sum(values)
    return shared


def _notes(summary: Summary, scored: Mapping[str, Run], weights: Weights | None) -> Iterator[str]:
    if weights is None and len(summary.subsets) > 1:
        yield "These runs grade the same samples, so their scores are not pooled."
    if weights and (unscored := [name for name in summary.subsets if name not in scored]):
        yield f"The set's score leaves out {', '.join(unscored)}: no scores."
    if weights and scored and not summary.score:
        yield "The set is incomplete, so it has no score."
    for member in summary.subsets.values():
        yield from member.notes
