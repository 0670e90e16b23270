"""Corrects a pass rate by the error rates that its judge showed on another, labelled set."""

import numpy as np

from harness.analysis.agreement import AgainstPeople
from harness.analysis.correct import Correction
from harness.analysis.summary import summary_of
from harness.errors import user_error
from harness.labelling.question import Question
from harness.specs.changes import changes
from harness.stats.correction import Corrected, rogan_gladen
from harness.stats.intervals import UNIT, Moments, effective_size, moments
from harness.stats.scores import Scores
from harness.store.run import StoredRun


def calibrate(run: StoredRun, calibration: StoredRun, grader: str | None = None) -> Correction:
    """Corrects the score by the Rogan-Gladen method.

    `calibration` is a metaeval run of the very same judge.
    """
    name = run.graders.pick(grader)
    _check_same_judge(run, name, calibration)
    summary = summary_of(run)
    scale = run.graders[name].scale
    raw = summary.of_grader(name).score
    if not (scale and raw and raw.moments):
        raise user_error("the run has no score with an interval", "finish it first", run.path)
    people = AgainstPeople.of(calibration.table)
    records = people.label.record
    human = people.human_score
    scores = np.concatenate([run.table.record_scores(name), people.score, human])
    if not np.isin(scores[~np.isnan(scores)], scale).all():
        fix = "label a random draw from this run instead"
        raise user_error("--calibration needs a judge that only passes or fails", fix, run.path)

    def verdicts_where_people_gave(human_score: float) -> tuple[float, float]:
        own = records[human == human_score]
        return _counts(people.repeats.scores(people.score[own], own, scale).scored().on(UNIT))

    true_pass, false_fail = verdicts_where_people_gave(scale[1])
    false_pass, true_fail = verdicts_where_people_gave(scale[0])
    rate = raw.moments[0]
    n = _size(Moments(*raw.moments), bool(run.spec.eval.cluster))
    found = rogan_gladen(
        rate * n,
        n,
        true_pass=true_pass,
        false_fail=false_fail,
        false_pass=false_pass,
        true_fail=true_fail,
    )
    value, low, high = (
        scale[0] + x * (scale[1] - scale[0]) for x in (found.value, *found.interval)
    )
    notes = ["This assumes that the judge errs at the same rates here as on the labelled set."]
    if not found.fits:
        notes.append("Those rates do not fit this run. Label a random draw from it instead.")
    if calibration.spec.selection.split == "dev":
        notes.append("A judge looks too good on labels that it was tuned on: use --split test.")
    return Correction(
        run=str(run.path),
        method="rogan-gladen",
        raw=raw,
        corrected=Corrected(value, (low, high)),
        calibration=str(calibration.path),
        agreement=summary_of(calibration).agreement,
        selected=summary.selected,
        notes=notes,
    )


def _counts(passed: Scores) -> tuple[float, float]:
    """The judge's passes and fails, in as many independent samples as the labels are worth."""
    found = moments(passed.value, UNIT, passed.cluster)
    if not found:
        return 0, 0
    size = _size(found, passed.cluster is not None)
    return found.mean * size, (1 - found.mean) * size


def _size(found: Moments, clustered: bool) -> float:
    return effective_size(found) if clustered else found.n


def _check_same_judge(run: StoredRun, name: str, calibration: StoredRun) -> None:
    if not calibration.spec.eval.metaeval:
        fix = "name a run that `harness metaeval` made"
        raise user_error("this run has no human labels", fix, calibration.path)
    if count := Question(calibration).count_worked_examples():
        cause = f"{count:,} of these labelled rows are the judge's own worked examples"
        raise user_error(cause, "measure it on other rows, as with --split test", calibration.path)
    old = calibration.spec.eval.grader
    new = run.spec.eval.named_graders[name]
    if changed := list(changes(old, new, names=False)):
        cause = "this measured another judge than the run's:" + "\n  ".join(["", *changed])
        fix = "measure the run's own judge with `harness metaeval`"
        raise user_error(cause, fix, calibration.path)
