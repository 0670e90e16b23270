"""Two runs on the same samples, pair by pair."""

from collections.abc import Iterable, Iterator, Sequence
from math import sqrt
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from harness.analysis.correct_difference import CorrectedDifference, Difference, DifferenceLabels
from harness.analysis.figures import Estimate, Gate, Result, Score, Selected
from harness.analysis.pairing import Changes, Comparable, Pairing
from harness.analysis.queue import Queue
from harness.analysis.sets import Pool
from harness.errors import user_error
from harness.specs.changes import changes
from harness.specs.graders import stages
from harness.stats import paired
from harness.stats.intervals import (
    Group,
    Scale,
    Z,
    moments,
    pooled_interval,
    pooled_size,
    standard_error,
)
from harness.store.label_pool import LabelPool
from harness.store.labels import LabelSet
from harness.store.run import Run

MAX_LISTED = 1000
ASSUMED_FLIPS = 0.1
"""Where no sample changed, the detectable change assumes that this share would."""
LEVEL = 0.05


class Side(Result):
    run: str
    eval: str
    model: str
    judge: str | None
    score: Score | None
    selected: Selected | None = None
    stopped_early: bool = False

    @classmethod
    def of(cls, run: Run, grader: str | None = None, **more: Any) -> Self:
        whole = run.figures
        score = whole.graders.get(grader or "", whole).score
        part = whole.selected, whole.stopped_early
        return cls(whole.run, whole.eval, whole.model, whole.judge, score, *part, **more)


class Comparison(Result, kw_only=True):
    """The candidate minus the baseline."""

    baseline: Side | None = None
    candidate: Side | None = None
    difference: Estimate
    worst_case: Estimate
    """The difference with all that went ungraded counting against the candidate."""
    corrected: CorrectedDifference | msgspec.UnsetType | None = msgspec.UNSET
    """The difference that people would have found. None where their labels are too few."""
    labels: DifferenceLabels | None = None
    hidden_drop: float
    """`difference` minus `worst_case`."""
    p_value: float | None
    """From McNemar's exact test, where that applies."""
    p_holm: float | None = None
    changed: bool | None = None
    """Of one among several comparisons: whether it is clear after Holm's correction."""
    n: int
    improved: int
    worsened: int
    worsened_ids: list[str] | None = None
    improved_ids: list[str] | None = None
    detectable: float | None = None
    """The true change that these samples find four times in five."""
    unpaired: int
    """Samples that have no score in one of the runs."""
    ungraded: int
    """Samples that failed or were not run, or that only the baseline has."""
    no_verdict: bool = False
    """A grader gave no verdict on any sample of one of the runs."""
    scale: Scale
    moments: tuple[float, float, float] | msgspec.UnsetType | None = msgspec.UNSET
    graders: dict[str, "Comparison"] = {}
    subsets: dict[str, "Comparison"] = {}
    by: str = ""
    slices: dict[str, "Comparison"] = {}
    gate: Gate | None = None
    notes: list[str]

    def by_people(self) -> "Comparison":
        """With each corrected difference in the place of the judge's, as a gate reads it."""
        graders = {name: each.by_people() for name, each in self.graders.items()}
        if not (self.corrected and self.corrected.interval):
            return replace(self, graders=graders)
        # Labels correct a missing verdict, but say nothing of a sample that has no answer.
        lost, span = self.ungraded / (self.n + self.ungraded), self.scale[1] - self.scale[0]
        value, low, high = (
            (1 - lost) * each - lost * span
            for each in (self.corrected.value or 0, *self.corrected.interval)
        )
        return replace(
            self,
            difference=self.corrected,
            worst_case=Estimate(value, (low, high)),
            hidden_drop=(self.corrected.value or 0) - value,
            changed=None,
            no_verdict=False,
            graders=graders,
        )


class Entry(Side):
    against_baseline: Comparison | msgspec.UnsetType | None = msgspec.UNSET


class Leaderboard(Result):
    baseline: Side
    leaderboard: list[Entry]


def compare(
    baseline: Run,
    candidate: Run,
    grader: str | None = None,
    by: str | None = None,
    labels: Sequence[LabelSet] = (),
) -> Comparison:
    """`labels` has each run's. By default, they are those that the runs hold, if any."""
    if baseline.members.keys() != candidate.members.keys():
        cause = f"{baseline.path} and {candidate.path} are not runs of the same evals"
        raise user_error(cause, "name two members' folders to compare those alone")
    if len(baseline.members) == 1:
        return compare(baseline.parts[0], candidate.parts[0], grader, by, labels)
    if baseline.members:
        return _of_sets(baseline, candidate, grader, by)
    result = of_evals(baseline, candidate, grader, by)[0]
    for name, each in result.graders.items() or [(grader, result)]:
        given = [one for one in labels if name in (None, one.grader)]
        notes = _correct(each, baseline, candidate, name, given)
        result.notes += [f"{name}: {note}" if result.graders else note for note in notes]
    if len(result.graders) == 1:  # The only grader's score is the whole eval's.
        [only] = result.graders.values()
        result.corrected, result.labels = only.corrected, only.labels
    return result


def _correct(
    result: Comparison, baseline: Run, candidate: Run, grader: str | None, given: Sequence[LabelSet]
) -> list[str]:
    """Adds the corrected difference, and returns the notes on it."""
    if not given:
        own = [LabelSet(run, grader=grader) for run in (baseline, candidate)]
        one_question = own[0].question.digest == own[1].question.digest
        if not (one_question and any(LabelPool.around(*own))):
            return []
    found = Difference(Queue(baseline, candidate, grader), given or own)
    if not (given or found.labels.samples):
        return []
    found.add_sampling_error(result.moments[2] if result.moments else 1)
    result.corrected, result.labels = found.corrected, found.labels
    return list(found.notes())


def leaderboard(runs: Sequence[Run], grader: str | None = None) -> Leaderboard:
    """The runs by score, each against the first."""
    entries = [Entry.of(runs[0], grader, against_baseline=None)]
    entries += [Entry.of(r, grader, against_baseline=compare(runs[0], r, grader)) for r in runs[1:]]
    entries.sort(key=lambda entry: -entry.score.value if entry.score else float("inf"))
    return Leaderboard(Side.of(runs[0], grader), entries)


def of_evals(
    baseline: Run, candidate: Run, grader: str | None = None, by: str | None = None
) -> tuple[Comparison, Pairing, Changes]:
    runs = baseline, candidate
    names = compared_graders(baseline, candidate, grader)
    pairing = Pairing(baseline, candidate, names, by)
    found = {name: pairing.changes(name) for name in names}
    if not all(len(each.rows) for each in found.values()):
        cause = f"no sample has a score in both {baseline.path} and {candidate.path}"
        raise user_error(
            cause, "run both on the same samples, or finish them with `harness resume`"
        )
    results = {name: _of_grader(pairing, name, found[name]) for name in names}
    result = results.pop(grader)
    result.baseline, result.candidate = (Side.of(run, grader) for run in runs)
    result.graders = _with_holm({str(name): each for name, each in results.items()})
    slices = {name: pairing.changes(grader, rows) for name, rows in pairing.baseline.slices.items()}
    result.by, result.slices = (
        by or "",
        _with_holm(
            {n: _of_changes(pairing, grader, s) for n, s in sorted(slices.items()) if len(s.rows)}
        ),
    )
    result.notes = [*grading_notes(baseline, candidate, grader), *result.notes]
    for several in filter(None, (result.graders, result.slices)):
        result.notes.append(_holm_note(several))
    return result, pairing, found[grader]


def compared_graders(
    baseline: Comparable, candidate: Comparable, grader: str | None
) -> list[str | None]:
    """The one that was asked for, or else the main grader and then each that has scores."""
    runs = baseline, candidate
    if grader is None and baseline.graders.keys() != candidate.graders.keys():
        cause = f"{baseline.path} and {candidate.path} do not have the same graders"
        raise user_error(cause, "name one with --grader, or grade both alike: `harness regrade`")
    for run in runs if grader else ():
        run.graders.pick(grader)
    named = [name for name, each in baseline.graders.items() if each.scale and not grader]
    names = [grader, *(named if baseline.graders.named else ())]
    for name in names:
        old, new = (run.graders.of(name)[0].scale for run in runs)
        if old is None or old != new or len({bool(run.answers.compared) for run in runs}) > 1:
            cause = f"{baseline.path} and {candidate.path} do not have scores on the same scale"
            raise user_error(cause, "grade both with one judge that has scores: `harness regrade`")
    return names


def _of_changes(pairing: Pairing, grader: str | None, found: Changes) -> Comparison:
    scale, measured = pairing.baseline.scores[grader].scale, found.measured
    values = np.asarray(measured.values)
    clusters = measured.units if measured.clustered else None
    difference, spread = _mean(measured), moments(measured.values, measured.scale, clusters)
    worst = difference if found.worst is measured else _mean(found.worst)
    improved, worsened = int((values > 0).sum()), int((values < 0).sum())
    repeated = any(table.run.spec.repeats > 1 for table in (pairing.baseline, pairing.candidate))
    pass_or_fail = all(
        np.isin(np.asarray(table.scores[grader].scored().values), scale).all()
        for table in (pairing.baseline, pairing.candidate)
    )
    exact = pass_or_fail and not (measured.clustered or repeated)
    return Comparison(
        difference=difference,
        worst_case=worst,
        hidden_drop=(difference.value or 0) - (worst.value or 0),
        p_value=paired.mcnemar(improved, worsened) if exact else None,
        n=len(values),
        improved=improved,
        worsened=worsened,
        unpaired=len(found.worst.values) - len(values),
        ungraded=len(found.worst.values) - len(values),
        scale=scale,
        moments=spread and spread[:3],
        notes=[],
    )


def _of_grader(pairing: Pairing, grader: str | None, found: Changes) -> Comparison:
    result, measured = _of_changes(pairing, grader, found), found.measured
    tables, values = (pairing.baseline, pairing.candidate), np.asarray(measured.values)
    scores = [table.scores[grader] for table in tables]
    counts = [s.counts(t.run.manifest.size.records) for s, t in zip(scores, tables, strict=True)]
    result.unpaired = pairing.size - result.n
    result.ungraded = max(result.ungraded, sum(each.failed + each.unrun for each in counts))
    result.no_verdict = any(each.no_verdict for each in counts)
    result.worsened_ids, result.improved_ids = (
        pairing.baseline.ids(found.rows[largest_first(sign * values)[:MAX_LISTED]].tolist())
        for sign in (-1, 1)
    )
    error = standard_error(measured.values)
    if measured.clustered and (ends := result.difference.interval):
        error = (ends[1] - ends[0]) / (2 * Z)  # With few clusters, the padding is most of it.
    assumed = (result.scale[1] - result.scale[0]) * sqrt(ASSUMED_FLIPS / result.n)
    result.detectable = paired.detectable_effect(error or assumed)
    for what, (old, new) in {
        "No verdict, so the lowest score": [each.invalid for each in counts],
        "Not graded in full, as the grader was unsure": [each.undecided for each in scores],
    }.items():
        if old or new:
            result.notes.append(f"{what}: {old:,} of the baseline, {new:,} of the candidate.")
    if count := result.unpaired:
        result.notes.append(
            f"Samples left out, as they have no score in one of the runs: {count:,}."
        )
    if not error:
        result.notes.append(
            f"The detectable change assumes that {ASSUMED_FLIPS:.0%} of samples flip."
        )
    return result


def largest_first(values: Any) -> Any:
    """The indices of the values above 0."""
    positive = (values > 0).nonzero()[0]
    return positive[(-values[positive]).argsort(kind="stable")]


def _mean(group: Group) -> Estimate:
    return Estimate(float(np.mean(group.values)), pooled_interval([group], [1], group.scale))


def _of_sets(baseline: Run, candidate: Run, grader: str | None, by: str | None) -> Comparison:
    if {baseline.manifest.kind, candidate.manifest.kind} != {"set"}:
        cause = "these folders hold several runs on the same samples, which have no joint score"
        raise user_error(cause, "name two members' folders to compare those alone")
    scored = {name: run for name, run in baseline.members.items() if run.graders.main.scale}
    if not scored:
        raise user_error("no eval of the set has scores", "give its judges `choice_scores`")
    members, found = {}, []
    for name, run in scored.items():
        members[name], _, changed = of_evals(run, candidate.members[name], grader, by)
        found.append(changed)
    pool, results = Pool(baseline.manifest.weights, scored, grader), list(members.values())
    span = pool.scale[1] - pool.scale[0]

    def pooled(estimates: Iterable[Estimate], groups: Sequence[Group]) -> Estimate:
        value = pool.change([each.value or 0 for each in estimates])
        return Estimate(value, pooled_interval(groups, pool.shares, (-span, span)))

    measured = [each.measured for each in found]
    notes = [_holm_note(members), *(note for result in results for note in result.notes)]
    return Comparison(
        baseline=Side.of(baseline),
        candidate=Side.of(candidate),
        difference=pooled((result.difference for result in results), measured),
        worst_case=pooled((result.worst_case for result in results), [f.worst for f in found]),
        hidden_drop=pool.change([result.hidden_drop for result in results]),
        p_value=None,
        n=pooled_size(measured),
        improved=sum(result.improved for result in results),
        worsened=sum(result.worsened for result in results),
        unpaired=sum(result.unpaired for result in results),
        ungraded=sum(result.ungraded for result in results),
        no_verdict=any(result.no_verdict for result in results),
        scale=(0, span),
        subsets=_with_holm(members),
        notes=list(dict.fromkeys(notes)),
    )


def _with_holm(results: dict[str, Comparison]) -> dict[str, Comparison]:
    adjusted = paired.holm([_p_value(result) for result in results.values()])
    for result, p in zip(results.values(), adjusted, strict=True):
        result.p_holm, result.changed = p, p < LEVEL
    return results


def _holm_note(results: dict[str, Comparison]) -> str:
    return f"p is adjusted for {len(results)} comparisons (Holm); the intervals are not."


def _p_value(result: Comparison) -> float:
    """McNemar's where it holds."""
    if result.p_value is not None:
        return result.p_value
    return paired.p_from_interval(result.difference.interval)


def _grading(run: Run, grader: str | None) -> object:
    spec = run.spec.eval
    return spec.grader or (spec.graders[grader] if grader else spec.graders)


def grading_notes(baseline: Run, candidate: Run, grader: str | None) -> Iterator[str]:
    runs = baseline, candidate
    before, after = (_grading(run, grader) for run in runs)
    first, second = ({str(run.path.resolve()), run.spec.regrades} for run in runs)
    if first & second - {None}:  # One regrades the other, or both regrade a third.
        yield "Both runs grade the same answers, so any difference is the judge's."
    elif changed := list(changes(before, after, "grader")):
        shown = next((change for change in changed if ".name " in change), changed[0])
        yield (
            f"The judge changed ({shown}), so the difference may be the judge's. "
            "To compare the models alone, grade both alike with `harness regrade`."
        )
    elif files := _changed_grader_code(baseline, candidate):
        yield f"A grader's code changed ({files[0]}), so the difference may be the grader's."
    if baseline.spec.eval.metaeval and candidate.spec.eval.metaeval:
        yield "These are scores. `harness metaeval` compares the judges' agreement with people."


def _changed_grader_code(baseline: Run, candidate: Run) -> list[str]:
    """A file that also holds the app is expected to change."""
    graders = [s for each in candidate.spec.eval.named_graders.values() for s in stages(each)]
    paths = [s.function for s in graders if s.type == "python"]
    paths += [judge.model for judge in candidate.spec.judges() if judge.is_users_code]

    def holds(file: str, paths: Iterable[str]) -> bool:
        module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return any(path.replace(":", ".").startswith(f"{module}.") for path in paths)

    apps = [model.model for model in candidate.spec.models if model.is_users_code]
    old, new = baseline.manifest.code, candidate.manifest.code
    changed = (file for file, digest in new.items() if old.get(file, digest) != digest)
    return [file for file in changed if holds(file, paths) and not holds(file, apps)]
