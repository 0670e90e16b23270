"""What has changed between two runs' graders, and so may explain their difference."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.analysis.summary import summary_of
from harness.core.records import CHECKS
from harness.specs.changes import changes
from harness.specs.graders import GraderSpec
from harness.store.grader_code import changed_grader_files
from harness.store.run import StoredRun


def grading_changes(baseline: StoredRun, candidate: StoredRun, grader: str | None) -> Iterator[str]:
    """What changed in the graders that both runs have.

    A lone grader stands for its namesake in the other run.
    """
    old, new = (
        {run.graders.lone_name or name: spec for name, spec in run.spec.eval.named_graders.items()}
        for run in (baseline, candidate)
    )
    if grader or (len(old) == len(new) == 1 and CHECKS not in {*old, *new}):
        before, after = (each.get(grader or "") or next(iter(each.values())) for each in (old, new))
        yield from _changes(before, after, "grader")
        return
    for name in filter(old.__contains__, new):
        yield from _changes(old[name], new[name], f"grader.{name}")


def _changes(old: GraderSpec, new: GraderSpec, path: str) -> Iterator[str]:
    """The judges of checks come and go with the samples that need them."""
    if old.type == "checks" and new.type == "checks":
        if old.judge and new.judge:
            yield from changes(old.judge, new.judge, path)
        for name in old.judges.keys() & new.judges.keys():
            yield from changes(old.judges[name], new.judges[name], f"{path}.{name}")
    else:
        yield from changes(old, new, path)


def have_the_same_answers(baseline: StoredRun, candidate: StoredRun) -> bool:
    """Whether one run regrades the other, or both grade the same stored answers."""
    runs = baseline, candidate
    first, second = ({run.path.resolve(), run.source} for run in runs)
    are_stored = not any(run.spec.models and run.table.numbers("generated").any() for run in runs)
    is_one_file = baseline.manifest.fingerprint == candidate.manifest.fingerprint
    return bool(first & second - {None}) or (
        are_stored and is_one_file and bool(baseline.spec.judge_name)
    )


class Caveat(NamedTuple):
    """Something other than the model that may explain a difference."""

    label: str
    note: str


def caveats(baseline: StoredRun, candidate: StoredRun, grader: str | None) -> Iterator[Caveat]:
    who = "judge" if candidate.spec.judge_name and len(candidate.graders) == 1 else "grader"
    if have_the_same_answers(baseline, candidate):
        yield Caveat(
            "regraded", f"Both runs grade the same answers, so any difference is the {who}'s."
        )
    elif changed := list(grading_changes(baseline, candidate, grader)):
        shown = next((change for change in changed if ".name " in change), changed[0])
        yield Caveat(
            f"the {who} changed",
            f"The {who} changed ({shown}), so the difference may be the {who}'s. "
            "To compare the models alone, grade both alike with `harness regrade`.",
        )
    elif files := changed_grader_files(baseline, candidate):
        note = f"A grader's code changed ({files[0]}), so the difference may be the grader's."
        yield Caveat("a grader's code changed", note)
    for note in _served_changes(baseline, candidate):
        yield Caveat("another model served", note)


def grading_notes(baseline: StoredRun, candidate: StoredRun, grader: str | None) -> Iterator[str]:
    yield from (caveat.note for caveat in caveats(baseline, candidate, grader))
    if baseline.spec.eval.metaeval and candidate.spec.eval.metaeval:
        yield "These are scores. `harness metaeval` compares the judges' agreement with people."


def _served_changes(baseline: StoredRun, candidate: StoredRun) -> Iterator[str]:
    """A provider may put another model behind a name."""
    before = {(use.role, use.model): use.served for use in summary_of(baseline).usage.models}
    for use in summary_of(candidate).usage.models:
        old = before.get((use.role, use.model))
        weights = {run.manifest.weights_served.get(use.model) for run in (baseline, candidate)}
        who = f"the judge {use.model}" if use.role == "judge" else use.model
        if old and use.served and old != use.served:
            now, then = ", ".join(use.served), ", ".join(old)
            yield f"Another model is served as {who}: {now}, not {then}."
        elif len(weights - {None}) > 1:
            yield f"Other weights are served as {who}."
