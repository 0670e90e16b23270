"""Whether two runs were graded by the same code."""

from collections.abc import Iterable

from harness.specs.graders import stages
from harness.store.run import StoredRun


def changed_grader_files(before: StoredRun, after: StoredRun) -> list[str]:
    """The graders' source files that differ. One that also holds the app is expected to change."""
    graders = [s for each in after.spec.eval.named_graders.values() for s in stages(each)]
    functions = [stage.function for stage in graders if stage.type == "python"]
    functions += [judge.model for judge in after.spec.judges() if judge.is_users_code]
    apps = [model.model for model in after.spec.models if model.is_users_code]
    old, new = before.manifest.code, after.manifest.code
    # A run of format 2 does not list its graders' files, so only the functions' own are known.
    return [
        file
        for file, digest in new.items()
        if old.get(file, digest) != digest
        and (file in after.manifest.grader_files or _holds(file, functions))
        and not _holds(file, apps)
    ]


def _holds(file: str, import_paths: Iterable[str]) -> bool:
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return any(path.replace(":", ".").startswith(f"{module}.") for path in import_paths)
