"""Lays a plan out as a run's folder, or finds that the folder holds that run already."""

import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.datasets.load import read_samples
from harness.errors import HarnessError, Problems, user_error
from harness.runs.code import UNKNOWN_CODE
from harness.runs.engine import Engine
from harness.runs.eval_plan import EvalPlan
from harness.runs.options import GATE
from harness.runs.plan import Plan
from harness.runs.trust import as_stored, key_proofs
from harness.specs.changes import changes
from harness.store.log import Log
from harness.store.manifest import INLINE_ROWS, JOURNAL, MANIFEST, RECORDS, Kind, Manifest
from harness.store.migrate import FORMAT
from harness.store.run import StoredRun

RUNS = Path("runs")


class Folder:
    def __init__(self, path: Path, engine: Engine) -> None:
        self.path = path
        self._engine = engine
        self._plan = engine.plan
        self._members = _member_folders(self._plan)
        self._paths = [path / name for name in self._members.values()] or [path]

    def holds_work(self, folder: Path | None = None) -> bool:
        """A run that has paid for nothing, as after a mistyped model name, may be replaced."""
        folder = folder or self.path
        parts = (
            [part.path for part in StoredRun(folder).parts] if (folder / MANIFEST).exists() else []
        )
        files = (each / name for each in {folder, *parts} for name in (RECORDS, JOURNAL))
        written = any(file.exists() and file.stat().st_size for file in files)
        return written or self._engine.has_work_elsewhere(folder)

    def check_same_run(self, code: bool = True, served: Mapping[str, str] = {}) -> None:
        """Raises unless all the work that the folder holds is this plan's."""
        continued = self.holds_work()
        if continued:
            _refuse(self.path, list(_other_members(_stored(self.path), self._plan)))
        for path, plan in zip(self._paths, self._plan.evals, strict=True):
            if continued or self.holds_work(path):  # A new set's member may meet another run.
                stored = _stored(path)
                _refuse(path, [*_differences(stored, plan), *_other_weights(stored, served)])
                if code and _has_results(stored) and not self._engine.options.allow_code_change:
                    refuse_changed_code(stored.manifest.code, plan.code, path)

    def _named_registry(self, before: Manifest | None) -> str:
        if named := self._engine.options.registry:
            return str(named[0].expanduser())
        if not before and (source := self._plan.evals[0].spec.regrades):
            before = StoredRun(source).manifest
        return before.named_registry if before else ""

    def _kept_gate(self, before: Manifest | None) -> dict[str, Any]:
        """`--no-gate` on a run that has begun holds for that one command."""
        options = self._engine.options
        if not (before and options.no_gate):
            return options.kept_gate
        earlier = {name: value for name, value in before.options.items() if name in GATE}
        return earlier | options.but(no_gate=False).kept_gate

    def lay_out(self, served: Mapping[str, str]) -> list[Path]:
        """Returns each eval's folder. Nothing is written unless every part may be continued."""
        self.check_same_run(served=served)
        plan = self._plan
        created = datetime.now(UTC).isoformat(timespec="microseconds")
        before = StoredRun(self.path).manifest if self.holds_work() else None
        registries = [*plan.resolver.registry.paths, *(before.registries if before else ())]
        whole = Manifest(
            format=FORMAT,
            name=plan.name,
            created=before.created if before else created,
            state="running",
            kind=plan.kind,
            registries=list(dict.fromkeys(registries)),
            named_registry=self._named_registry(before),
            options=self._engine.options.kept | self._kept_gate(before),
            tags=(before.tags if before else {}) | self._engine.options.tag,
            commit=before.commit if before else _commit(),
        )
        # Members first, so that a set's manifest never names one that is not there.
        kind: Kind = "pairs" if plan.kind == "battles" else "eval"
        for path, each in zip(self._paths, plan.evals, strict=True):
            path.mkdir(exist_ok=True)
            part = replace(whole, name=each.spec.eval.name, kind=kind) if self._members else whole
            _keep_inline_rows(each, path)
            _described(part, each, served).write(path)
        if self._members:
            gate = plan.set_gate.model_dump(exclude_defaults=True) if plan.set_gate else None
            replace(whole, members=self._members, weights=plan.weights, gate=gate).write(self.path)
        return self._paths


def new_folder(plan: Plan, label: str = "") -> Path:
    """Creates a folder that no other run has, even one started in the same second."""
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    RUNS.mkdir(parents=True, exist_ok=True)
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    while True:
        folder = RUNS / f"{stamp}{next(suffixes)}-{label or _label(plan)}"
        with suppress(FileExistsError):
            folder.mkdir()
            return folder


def earlier_runs(plan: Plan, pattern: str = "", newest_only: bool = False) -> Iterator[StoredRun]:
    """The earlier runs of the same command, the newest first."""
    folders = sorted(RUNS.glob(f"*-{pattern or _label(plan)}"), reverse=True)
    if newest_only:
        folders = folders[:1]
    for folder in folders:
        with suppress(HarnessError):
            run = StoredRun(folder)
            if _is_run_of(run, plan):
                yield run


def _is_run_of(run: StoredRun, plan: Plan) -> bool:
    if any(_other_members(run, plan)):
        return False
    pairs = zip(run.parts, plan.evals, strict=False)
    return not any(any(_differences(part, planned)) for part, planned in pairs)


def refuse_changed_code(old: Mapping[str, str], new: Mapping[str, str], path: Path) -> None:
    """A run of format 1 did not store its code, so nothing can be said of it."""
    if not (old and new):
        return
    if unknown := [name for name, digest in new.items() if digest == UNKNOWN_CODE]:
        cause = f"{unknown[0]} has no importable name, so it may have changed since this run"
        fix = "start a new run; if it is the same as then, pass allow_code_change=True"
        raise user_error(cause, fix, path)
    if changed := [name for name in {**old, **new} if old.get(name) != new.get(name)]:
        fix = "start a new run; if the change cannot alter a result, add --allow-code-change"
        raise user_error(f"the code has changed since this run: {', '.join(changed)}", fix, path)


def slug(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", name).strip(".-")[:80] or "eval"


def _commit() -> str:
    """The working folder's git commit. Empty outside a repository, or without git."""
    with suppress(OSError, subprocess.SubprocessError):
        found = subprocess.run(
            ["git", "rev-parse", "HEAD"], capture_output=True, check=True, timeout=5
        )
        return found.stdout.decode().strip()
    return ""


def _stored(folder: Path) -> StoredRun:
    if not (folder / MANIFEST).exists():
        raise user_error(f"the folder holds a {RECORDS} but no run", "choose another --out", folder)
    return StoredRun(folder)


def _has_results(run: StoredRun) -> bool:
    """Whether any call has succeeded.

    If every call has failed, the code may be fixed: nothing that it produced would be kept.
    """
    journal = run.path / JOURNAL
    counts = run.table.counts()
    return counts.graded + counts.invalid > 0 or (journal.exists() and journal.stat().st_size > 0)


def _refuse(folder: Path, differences: list[str]) -> None:
    if differences:
        fix = (
            "start a new run or regrade, with another --out; to continue this one, undo the change"
        )
        raise user_error("\n  ".join(["this is another run:", *differences]), fix, folder)


def _other_members(run: StoredRun, plan: Plan) -> Iterator[str]:
    members = _member_folders(plan)
    if list(run.members) != list(members):
        was = ", ".join(run.members) or run.manifest.name
        now = ", ".join(members) or plan.name
        kind = "runs" if "table" in (run.manifest.kind, plan.kind) else "evals"
        yield f"the {kind} were {was}, now {now}"
    elif members and run.manifest.weights != plan.weights:
        yield f"the weights were {run.manifest.weights}, now {plan.weights}"


def _differences(run: StoredRun, plan: EvalPlan) -> Iterator[str]:
    planned = as_stored(plan.spec) if run.manifest.scrubbed else plan.spec
    # A regraded run may have been moved. The fingerprint stands for its answers.
    old, new = (each.but(regrades=bool(each.regrades)) for each in (run.spec, planned))
    yield from changes(old, new)
    if run.manifest.fingerprint != plan.fingerprint:
        answers = f", or an answer in {plan.spec.regrades}," if plan.spec.regrades else ""
        yield f"the data{answers} is not the same"


def _other_weights(run: StoredRun, served: Mapping[str, str]) -> Iterator[str]:
    for name, weights in run.manifest.weights_served.items():
        if (served.get(name) or weights) != weights:
            yield f"other weights stand behind {name} now"


def _member_folders(plan: Plan) -> dict[str, str]:
    members: dict[str, str] = {}
    if not plan.has_members:
        return members
    for number, member in enumerate(plan.names):
        name = slug(member)
        taken = name.casefold() in map(str.casefold, members.values())
        members[member] = f"{name}-{number}" if taken else name
    return members


def _described(manifest: Manifest, plan: EvalPlan, served: Mapping[str, str]) -> Manifest:
    spec = plan.spec
    dataset = plan.spec.eval.dataset
    if dataset and dataset.rows is not None:
        spec = spec.but(eval=spec.eval.but(dataset=dataset.but(path=INLINE_ROWS, rows=None)))
    models = [model for _, model in plan.models()]
    return replace(
        manifest,
        spec=spec.model_dump(mode="json"),
        size=plan.size,
        fingerprint=plan.fingerprint,
        origin=plan.origin,
        source_created=plan.source_created,
        code=plan.code,
        grader_files=plan.grader_files,
        weights_served={m.name: served[m.name] for m in models if served.get(m.name)},
        key_proofs=key_proofs(models),
    )


def _keep_inline_rows(plan: EvalPlan, folder: Path) -> None:
    dataset = plan.spec.eval.dataset
    if dataset and dataset.rows is not None:
        (folder / INLINE_ROWS).unlink(missing_ok=True)
        with closing(Log(folder / INLINE_ROWS)) as log:
            for sample in read_samples(dataset.but(where={}), Problems()):
                log.append(sample.fields)


def _label(plan: Plan) -> str:
    names = dict.fromkeys(model.name for each in plan.evals for model in each.spec.models)
    return slug(f"{plan.name}-{'+'.join(name.rpartition('/')[2] for name in names)}")
