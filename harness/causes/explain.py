"""`harness explain`: the kinds of a run's failures, and its weak slices. It calls no model."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.causes.kinds import kinds_of
from harness.causes.traits import Trait, Traits
from harness.core.arrays import Bools, Floats, Ints
from harness.core.records import MAIN
from harness.core.results import Result
from harness.errors import user_error
from harness.stats.intervals import Estimate, mean_of
from harness.stats.scores import Scores, mean
from harness.stats.weak_slices import weak_slices
from harness.store.baseline import BaselineRuns
from harness.store.pairing import Pairing
from harness.store.run import StoredRun

MAX_KINDS = 50
_EXAMPLES = 3
_SMALL_RUN = 1000


class Kind(Result, frozen=True):
    kind: str
    count: int
    """The answers that show it. One answer may show several kinds."""
    share: Estimate
    """Its share of all samples."""
    examples: list[str]


class SliceFinding(Result, frozen=True):
    field: str
    value: str
    n: int
    score: float
    rest: float
    """The mean score of the other samples. With two runs, both are differences."""
    p_holm: float
    symptom: bool
    """It is a property of the answer, so it may follow from the failures and not cause them."""


class Explanation(Result, frozen=True):
    run: str
    eval: str
    baseline: str | None
    score: Estimate
    """With two runs, the difference."""
    samples: int
    failures: int
    """The answers that did not pass. With two runs, only where a grader's score got worse."""
    kinds: list[Kind]
    """The commonest first."""
    slices: list[SliceFinding]
    notes: list[str]


class Explained(NamedTuple):
    """An explanation, with the position in the run's table of each finding's records."""

    result: Explanation
    of_kind: dict[str, Ints]
    of_slice: list[Ints]


def explain(
    run: StoredRun, baseline: StoredRun | None = None, grader: str | None = None
) -> Explained:
    table = run.table
    name = run.graders.pick(grader) if grader else MAIN
    if not run.graders.with_main[name].scale:
        raise user_error(
            "the run has choices but no scores", "give its judge `choice_scores`", run.path
        )
    is_failure = table.passed(name) == 0
    if baseline:
        pairing = Pairing(BaselineRuns([baseline]), run, grader)
        by_sample = _differences(pairing, grader or MAIN)
        is_paired = ~np.isnan(by_sample.value)[table.repeats.sample]
        crashes = int((table.has_status("failed", name) & ~is_paired).sum())
        # In a mean, one grader's rise could hide another's drop.
        changes = np.array([_differences(pairing, n).upright().value for n in pairing.shared.names])
        by_record = changes[:, table.repeats.sample]
        is_failure &= (by_record < 0).any(axis=0)
        is_paired |= ~np.isnan(by_record).all(axis=0)
        scores = by_sample.where(table.repeats.sample)
    else:
        by_sample = table.scores(name)
        scores = table.by_record(name)
        is_paired = np.ones(len(table), bool)
        crashes = 0
    of_kind = _records_by_kind(run, np.flatnonzero(is_failure), name)
    found = list(_weak(run, scores))
    whole = mean(by_sample)
    counted = is_paired & ~table.has_status("skipped", name)
    result = Explanation(
        run=str(run.path),
        eval=run.manifest.name,
        baseline=str(baseline.path) if baseline else None,
        score=Estimate(whole.value, whole.interval),
        samples=whole.n,
        failures=int(is_failure.sum()),
        kinds=[
            _kind(run, kind, records, counted)
            for kind, records in list(of_kind.items())[:MAX_KINDS]
        ],
        slices=[each for each, _ in found],
        notes=list(_notes(whole.n, len(of_kind), crashes, run)),
    )
    return Explained(result, of_kind, [records for _, records in found])


def _differences(pairing: Pairing, grader: str) -> Scores:
    """The difference for each of the candidate's samples. It is empty if the baseline lacks it."""
    difference = pairing.difference(grader)
    partners = pairing.partners.same
    rows = np.full(len(pairing.candidate.table.repeats), len(difference))
    rows[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
    return difference.with_unrun(1).where(rows).skipping(rows == len(difference))


def _records_by_kind(run: StoredRun, failures: Ints, grader: str) -> dict[str, Ints]:
    found: dict[str, list[int]] = defaultdict(list)
    for index, record in zip(failures.tolist(), run.table.records(failures), strict=True):
        for kind in kinds_of(record, run.graders, grader):
            found[kind].append(index)
    commonest = sorted(found, key=lambda kind: (-len(found[kind]), kind))
    return {kind: np.array(found[kind]) for kind in commonest}


def _kind(run: StoredRun, kind: str, records: Ints, counted: Bools) -> Kind:
    """One kind of failure, with its share of the `counted` records."""
    table = run.table
    has_it = np.where(counted, 0, np.nan)
    has_it[records] = 1
    share = mean(table.repeats.scores(has_it))
    examples = table.sample_ids(np.unique(table.repeats.sample[records])[:_EXAMPLES])
    return Kind(kind, len(records), Estimate(share.value, share.interval), examples)


def _weak(run: StoredRun, scores: Scores) -> Iterator[tuple[SliceFinding, Ints]]:
    """`scores` has a row for each record. A sample's repeats are one cluster."""
    repeats = run.table.repeats
    merits = scores.upright().value
    records = np.flatnonzero(~np.isnan(merits))
    if np.array_equal(merits, merits[repeats.first][repeats.sample], equal_nan=True):
        records = np.intersect1d(records, repeats.first)  # Equal repeats add nothing.
    clusters = repeats.sample if repeats.cluster is None else repeats.cluster[repeats.sample]
    records = records[clusters[records].argsort(kind="stable")]
    if not len(records):
        return
    traits = Traits(run.table.records(records), run.answers).all()
    candidates = [trait.rows for trait in traits]
    symptoms = {number for number, trait in enumerate(traits) if trait.is_symptom}
    for found in weak_slices(merits[records], clusters[records], candidates, symptoms):
        trait = traits[found.candidate]
        inside, outside = (
            repeats.scores(scores.value[rows], rows).scored().value
            for rows in (records[trait.rows], np.delete(records, trait.rows))
        )
        yield _slice(trait, inside, outside, found.p_holm), np.sort(records[trait.rows])


def _slice(trait: Trait, inside: Floats, outside: Floats, p_holm: float) -> SliceFinding:
    means = mean_of(inside), mean_of(outside)
    return SliceFinding(trait.field, trait.value, len(inside), *means, p_holm, trait.is_symptom)


def _notes(samples: int, kinds: int, crashes: int, run: StoredRun) -> Iterator[str]:
    if crashes:
        yield f"Failed calls in the later run, which are in no difference: {crashes:,}."
    if kinds > MAX_KINDS:
        yield f"These are the commonest {MAX_KINDS} of {kinds:,} kinds."
    if samples < _SMALL_RUN:
        yield f"With {samples:,} samples, most small or slightly lower slices go unseen."
    if run.counts.unrun:
        yield f"{run.counts.unrun:,} samples were not run, and are left out."
