"""A candidate against a baseline: pair by pair, or as two separate draws."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from harness.analysis.comparison import Comparison, Leaderboard, LeaderboardEntry, Side
from harness.analysis.correct_difference import LabelUse, pooled_correction, with_correction
from harness.analysis.effort import Efforts
from harness.analysis.grading_changes import grading_changes, grading_notes, have_the_same_answers
from harness.analysis.sets import ScoredEvals
from harness.analysis.summary import summary_of
from harness.core.arrays import Floats, Ints
from harness.core.records import MAIN
from harness.errors import HarnessError, Problem, user_error
from harness.stats.intervals import UNIT, Estimate, Z, standard_error
from harness.stats.paired import (
    LEVEL,
    detectable_effect,
    exact_p_value,
    holm,
    is_clear,
    least_detectable_share,
    p_value,
)
from harness.stats.scores import Scores, estimate, mean
from harness.store.baseline import BaselineRuns
from harness.store.pairing import Pairing
from harness.store.run import StoredRun

MAX_LISTED = 1000
STORED_LABELS = LabelUse()
ASSUMED_FLIPS = 0.1
"""Where no sample changed, the detectable change assumes that this share would."""
_ASSUMPTION = f"The detectable change assumes that {ASSUMED_FLIPS:.0%} of samples flip."


class NothingPaired(HarnessError):
    """No sample has a score in both runs."""


class _Compared(NamedTuple):
    result: Comparison
    difference: Scores
    label_notes: Sequence[str] = ()


def compare(
    baseline: StoredRun | BaselineRuns,
    candidate: StoredRun,
    grader: str | None = None,
    by: str | None = None,
    labels: LabelUse | None = STORED_LABELS,
    paired: bool = True,
) -> Comparison:
    """Compares the candidate with the baseline. If `labels` is None, nothing is corrected."""
    before = baseline if isinstance(baseline, BaselineRuns) else BaselineRuns([baseline])
    scored = scored_evals(before.first, candidate)
    pairings = {
        name: Pairing(before.member(name), candidate.members.get(name, candidate), grader, paired)
        for name in scored.runs
    }
    if labels and not grader:
        labels = labels._replace(is_for_judges=any(r.spec.judge_name for r in scored.runs.values()))
    members = {name: _of_eval(each, grader, labels) for name, each in pairings.items()}
    main = grader or MAIN
    named = [name for name in next(iter(members.values())) if name != main]
    named = [name for name in named if all(name in own for own in members.values())]
    subsets = {
        name: _Compared(_whole(pairings[name], own, grader, by), own[main].difference)
        for name, own in members.items()
    }
    if not candidate.members:
        return next(iter(subsets.values())).result
    is_required = bool(labels and labels.is_required)
    pooled = {
        name: _pooled(scored, [own[name] for own in members.values()], is_required)
        for name in (main, *named)
    }
    notes = [
        *_holm_notes(subsets),
        *_uncorrected_notes(subsets),
        *member_notes(before.first, candidate),
        *_notes_by_member(subsets),
    ]
    return replace(
        pooled.pop(main).result,
        baseline=_side(
            before.runs, scored.pooled([each.before(main) for each in pairings.values()])
        ),
        candidate=_side(
            [candidate], scored.pooled([each.after(main) for each in pairings.values()])
        ),
        graders=_with_holm(pooled),
        subsets=_with_holm(subsets),
        notes=list(dict.fromkeys(notes)),
    )


def leaderboard(
    baseline: BaselineRuns,
    runs: Sequence[StoredRun],
    grader: str | None,
    labels: LabelUse,
    paired: bool,
) -> Leaderboard:
    """The baseline and the runs by score, each run against the baseline."""
    against = [compare(baseline, run, grader, labels=labels, paired=paired) for run in runs]
    first = against[0].baseline
    assert first
    entries = [LeaderboardEntry(**asdict(first), against_baseline=None)]
    entries += [
        LeaderboardEntry(**asdict(each.candidate), against_baseline=each)
        for each in against
        if each.candidate
    ]
    direction = against[0].direction
    entries.sort(key=lambda entry: -direction * entry.score.value if entry.score else float("inf"))
    return Leaderboard(first, entries)


def scored_evals(baseline: StoredRun, candidate: StoredRun) -> ScoredEvals:
    """The baseline's evals that are compared. Raises unless the candidate has some of them."""
    fix = "name two members' folders to compare those alone"
    shared = {name: run for name, run in baseline.members.items() if name in candidate.members}
    if (baseline.members or candidate.members) and not shared:
        raise user_error(
            f"{baseline.path} and {candidate.path} are not runs of the same evals", fix
        )
    if baseline.members and {baseline.manifest.kind, candidate.manifest.kind} != {"set"}:
        cause = "these folders hold several runs on the same samples, which have no joint score"
        raise user_error(cause, fix)
    scored = ScoredEvals(shared or baseline.evals, baseline.manifest.weights)
    if not scored.runs:
        cause = f"{baseline.path} and {candidate.path} do not have scores on the same scale"
        raise user_error(cause, "grade both with one judge that has scores: `harness regrade`")
    return scored


def largest_first(values: Floats) -> Ints:
    """The indices of the values above 0."""
    positive = np.flatnonzero(values > 0)
    return positive[(-values[positive]).argsort(kind="stable")]


def _side(runs: Sequence[StoredRun], scores: Scores) -> Side:
    """`scores` are of the graders and the members that are compared."""
    whole = summary_of(runs[0])
    paths = " + ".join(str(run.path) for run in runs)
    score = estimate(scores)
    if score and whole.score:
        score = replace(score, weights=whole.score.weights)
    return Side(
        run=paths,
        eval=whole.eval,
        model=whole.model,
        judge=whole.judge,
        score=score,
        selected=whole.selected,
        stopped_early=whole.stopped_early,
        **Efforts(runs).figures(),
    )


def _of_eval(pairing: Pairing, grader: str | None, labels: LabelUse | None) -> dict[str, _Compared]:
    """The grader that was asked for, or else the main one and then each that both runs have."""
    named = [] if grader else [name for name in pairing.shared.names if name != MAIN]
    named = [name for name in named if len(pairing.difference(name).applicable())]
    found = {name: _of_grader(pairing, name) for name in (grader or MAIN, *named)}
    if labels is not None:
        for name in named or [grader or MAIN]:
            corrected, notes = with_correction(found[name].result, pairing, name, labels)
            found[name] = _Compared(corrected, found[name].difference, notes)
    only = found[named[0]].result if len(named) == 1 else None
    # A lone grader's score is the whole eval's, so its correction is too.
    if only and only.scale == found[MAIN].result.scale == UNIT and only.higher_is_better:
        main = replace(found[MAIN].result, corrected=only.corrected, labels=only.labels)
        if only.corrected:
            main = replace(main, detectable=only.detectable)
        found[MAIN] = found[MAIN]._replace(result=main)
    return found


def _whole(
    pairing: Pairing, found: Mapping[str, _Compared], grader: str | None, by: str | None
) -> Comparison:
    """One eval's comparison, with its graders, slices and notes."""
    graders = dict(found)
    result, difference, label_notes = graders.pop(grader or MAIN)
    parts = (
        {name: difference.where(rows) for name, rows in pairing.slices(by).items()} if by else {}
    )
    slices = {
        name: _Compared(_comparison_of(part), part)
        for name, part in parts.items()
        if estimate(part)
    }
    notes = [*change_notes(pairing, grader), *result.notes]
    if result.corrected:  # The detectable change then goes by the labels.
        notes = [note for note in notes if note != _ASSUMPTION]
    main = grader or MAIN
    notes += dict.fromkeys([*_holm_notes(graders), *_holm_notes(slices)])
    notes += label_notes
    notes += [f"{name}: {note}" for name, each in graders.items() for note in each.label_notes]
    return replace(
        result,
        baseline=_side(pairing.baseline.runs, pairing.before(main)),
        candidate=_side([pairing.candidate], pairing.after(main)),
        flipped=_flipped(pairing, found, grader),
        graders=_with_holm(graders),
        by=by or "",
        slices=_with_holm(slices),
        notes=notes,
    )


def _flipped(pairing: Pairing, found: Mapping[str, _Compared], grader: str | None) -> int | None:
    """Counts the changed scores, if the two runs differ only in how they were graded."""
    runs = pairing.baseline.first, pairing.candidate
    if not (pairing.paired and have_the_same_answers(*runs)):
        return None
    changes = np.nan_to_num([each.difference.value for each in found.values()])
    flipped = int(changes.any(axis=0).sum())
    return flipped if flipped or any(grading_changes(*runs, grader)) else None


def change_notes(pairing: Pairing, grader: str | None) -> Iterator[str]:
    """What differs between the two runs, apart from their answers."""
    yield from grading_notes(pairing.baseline.first, pairing.candidate, grader)
    yield from _unshared_notes("Graders", pairing.shared.only_old, pairing.shared.only_new)


def member_notes(baseline: StoredRun, candidate: StoredRun) -> Iterator[str]:
    old, new = baseline.members.keys(), candidate.members.keys()
    return _unshared_notes("Members", old - new, new - old)


def _unshared_notes(
    what: str, only_old: Collection[str], only_new: Collection[str]
) -> Iterator[str]:
    for side, names in (("baseline", only_old), ("candidate", only_new)):
        if names:
            yield f"{what} that only the {side} has are not compared: {', '.join(sorted(names))}."


def _comparison_of(difference: Scores) -> Comparison:
    """What follows from a difference alone, be it of an eval, a slice or a set."""
    found = estimate(difference)
    assert found
    difference = difference.applicable()
    changes = difference.scored().upright().value
    is_paired = difference.is_baseline is None
    is_settled = not difference.is_open
    worst = found if is_settled else mean(difference.at_worst())
    return Comparison(
        difference=Estimate(found.value, found.interval),
        clear=is_clear(difference, found),
        worst_case=Estimate(worst.value, worst.interval),
        hidden_drop=abs(found.value - (worst.value or 0)),
        p_value=exact_p_value(difference),
        n=found.n,
        improved=int((changes > 0).sum()) if is_paired else 0,
        worsened=int((changes < 0).sum()) if is_paired else 0,
        paired=is_paired,
        added=0,
        removed=0,
        unpaired=len(difference) - len(changes),
        ungraded=len(difference) - len(changes),
        scale=(0, difference.scale[1]),
        higher_is_better=difference.higher_is_better,
        moments=found.moments,
        notes=[],
    )


def _of_grader(pairing: Pairing, grader: str) -> _Compared:
    difference = pairing.difference(grader)
    baseline = pairing.baseline
    if not estimate(difference):
        cause = f"no sample has a score in both {baseline.name} and {pairing.candidate.path}"
        fix = "run both on the same samples, or finish them with `harness resume`"
        raise NothingPaired(Problem(cause, fix))
    result = _comparison_of(difference)
    notes = list(_ungraded_notes(pairing, grader))
    if partly_skipped := len(pairing.partly_skipped(grader)):
        notes.append(f"Samples that a grader skips only in the candidate: {partly_skipped:,}.")
    if result.ungraded:
        notes.append(
            f"Samples left out, as they have no score in one of the runs: {result.ungraded:,}."
        )
    before = pairing.before(grader)
    scored = difference.scored()
    error = standard_error(scored.value)
    if scored.cluster is not None and (ends := result.difference.interval):
        error = (ends[1] - ends[0]) / (2 * Z)  # With few clusters, the padding is most of it.
    span = difference.scale[1]
    if not error:
        error = span * sqrt(ASSUMED_FLIPS / result.n)
        notes.append(_ASSUMPTION)
    result = replace(
        result,
        scale=pairing.after(grader).scale,
        ungraded=max(result.ungraded + partly_skipped, pairing.failed_records(grader)),
        applicable=len(before.applicable()) / len(before),
        clustered=bool(pairing.candidate.spec.eval.cluster),
        no_verdict=any(run.table.counts(name).no_verdict for run, name in pairing.graders(grader)),
        detectable=max(detectable_effect(error) or 0, span * least_detectable_share(result.n)),
        notes=notes,
    )
    if pairing.paired:
        gains = difference.upright().value
        added = pairing.partners.added
        removed = int(pairing.partners.is_removed.sum())
        result = replace(
            result,
            worsened_ids=baseline.sample_ids(largest_first(-gains)[:MAX_LISTED]),
            improved_ids=baseline.sample_ids(largest_first(gains)[:MAX_LISTED]),
            added=added,
            removed=removed,
            unpaired=result.unpaired + added + removed,
        )
    return _Compared(result, difference)


def _ungraded_notes(pairing: Pairing, grader: str) -> Iterator[str]:
    tables = [(run.table, name) for run, name in pairing.graders(grader)]
    invalid = [table.counts(name).invalid for table, name in tables]
    undecided = [table.undecided(name) for table, name in tables]
    for what, counts in (
        ("No verdict, so the worst score", invalid),
        ("Not graded in full, as the grader was unsure", undecided),
    ):
        *old, new = counts
        if any(counts):
            yield f"{what}: {sum(old):,} of the baseline, {new:,} of the candidate."


def _pooled(scored: ScoredEvals, members: Sequence[_Compared], is_required: bool) -> _Compared:
    if len(members) == 1:
        return members[0]
    results = [member.result for member in members]
    difference = scored.pooled([member.difference for member in members])
    result = replace(
        _comparison_of(difference),
        added=sum(each.added for each in results),
        removed=sum(each.removed for each in results),
        unpaired=sum(each.unpaired for each in results),
        ungraded=sum(each.ungraded for each in results),
        applicable=sum(each.n for each in results) / sum(r.n / r.applicable for r in results),
        clustered=any(each.clustered for each in results),
        no_verdict=any(each.no_verdict for each in results),
    )
    return _Compared(pooled_correction(result, results, scored.weights, is_required), difference)


def _with_holm(found: Mapping[str, _Compared]) -> dict[str, Comparison]:
    p_values = [p_value(each.difference, each.result.difference) for each in found.values()]
    return {
        name: replace(each.result, p_holm=p, changed=p < LEVEL)
        for (name, each), p in zip(found.items(), holm(p_values), strict=True)
    }


def _uncorrected_notes(members: Mapping[str, _Compared]) -> Iterator[str]:
    others = [name for name, each in members.items() if not each.result.corrected]
    if 0 < len(others) < len(members):
        yield f"Members whose difference no labels correct: {', '.join(others)}."


def _holm_notes(found: Mapping[str, _Compared]) -> Iterator[str]:
    if len(found) > 1:
        yield f"p is adjusted for {len(found)} comparisons (Holm); the intervals are not."


def _notes_by_member(members: Mapping[str, _Compared]) -> Iterator[str]:
    """A note that only some members have says which."""
    for name, member in members.items():
        for note in member.result.notes:
            is_common = all(note in each.result.notes for each in members.values())
            yield note if is_common else f"{name}: {note}"
