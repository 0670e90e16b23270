"""What has changed between two runs' graders, and so may explain their difference."""

from collections.abc import Iterable, Iterator

from harness.specs.changes import changes
from harness.specs.graders import stages
from harness.store.run import StoredRun


def _grading(run: StoredRun, grader: str | None) -> object:
    spec = run.spec.eval
    return spec.grader or (spec.graders[grader] if grader else spec.graders)


def grading_notes(baseline: StoredRun, candidate: StoredRun, grader: str | None) -> Iterator[str]:
    runs = baseline, candidate
    before, after = (_grading(run, grader) for run in runs)
    first, second = ({run.path.resolve(), run.source} for run in runs)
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


def _changed_grader_code(baseline: StoredRun, candidate: StoredRun) -> list[str]:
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
