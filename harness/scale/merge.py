"""Joins shards into the run that they were split from."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.analysis.usage import spending
from harness.errors import HarnessError, Problem, user_error
from harness.runs.execute import finish
from harness.runs.folder import RUNS, refuse_changed_code
from harness.runs.options import KEPT
from harness.specs.changes import changes
from harness.specs.run import RunSpec
from harness.store.ledger import joined, write_ledger
from harness.store.log import Log, read_log, write_error
from harness.store.manifest import INLINE_ROWS, JOURNAL, LABELS, MANIFEST, RECORDS, Size
from harness.store.run import StoredRun


def merge_runs(shards: Sequence[StoredRun], out: Path | None, allow_code_change: bool) -> Path:
    """The shards stay as they are."""
    if problems := list(_problems(shards)):
        raise HarnessError(*problems)
    members = list(zip(*(shard.parts for shard in shards), strict=True))
    if not allow_code_change:
        for parts in members:
            first = max(parts, key=lambda part: len(part.manifest.code))
            for part in parts:
                refuse_changed_code(first.manifest.code, part.manifest.code, part.path)
    out = out or RUNS / f"{datetime.now():%Y%m%d-%H%M%S.%f}-merged"
    try:
        if out.exists() and any(out.iterdir()):
            raise user_error("the folder is not empty", "choose another --out", out)
        out.parent.mkdir(parents=True, exist_ok=True)
        # Built in a temporary folder, so that an error or a crash leaves no partial run.
        with TemporaryDirectory(prefix=".merging-", dir=out.parent) as aside:
            draft = Path(aside, "run")
            for parts in members:
                _join(parts, draft / parts[0].path.relative_to(shards[0].path))
            if shards[0].members:
                shared = {"options": _limits(shards), "tags": _common_tags(shards)}
                replace(shards[0].manifest, summary=None, **shared).write(draft)
            finish(draft, "incomplete")
            out.mkdir(exist_ok=True)
            for path in sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST):
                shutil.move(path, out)
    except OSError as error:
        raise write_error(error, out) from None
    return out


def _problems(shards: Sequence[StoredRun]) -> Iterator[Problem]:
    if not shards:
        raise user_error("there is nothing to merge", "name the folder of each shard")
    seen: dict[int, Path] = {}
    first = shards[0]
    count = _shard(shards[0])[1]
    for run in shards:
        index, of = _shard(run)
        differences = [f"the shards were {count}, now {of}"] if of != count else []
        if differences := list(dict.fromkeys([*differences, *_differences(first, run)])):
            cause = "\n  ".join([f"this is another run than {first.path}:", *differences])
            yield Problem(cause, "merge only shards of one command", str(run.path))
        elif index in seen:
            cause = f"shard {_name(index, count)} is also in {seen[index]}"
            yield Problem(cause, "name each shard once", str(run.path))
        if run.state == "running":
            yield Problem("the shard is still running", "wait for it to end", str(run.path))
        elif unrun := run.counts.unrun:
            fix = "finish the shard with `harness resume`"
            yield Problem(f"{unrun:,} samples have no record", fix, str(run.path))
        seen[index] = run.path
    if missing := [index for index in range(count) if index not in seen]:
        names = ", ".join(_name(index, count) for index in missing[:20])
        cause = f"{len(missing):,} of {count:,} shards are missing: {names}"
        yield Problem(
            cause + (", ..." if len(missing) > 20 else ""), "run them, and name their folders too"
        )


def _shard(run: StoredRun) -> tuple[int, int]:
    if shard := run.parts[0].spec.selection.shard:
        return shard
    raise user_error("this run is not a shard", "merge runs that were made with --shard", run.path)


def _name(index: int, count: int) -> str:
    return f"{index}/{count}" if index else f"0/{count} (or {count}/{count})"


def _differences(first: StoredRun, other: StoredRun) -> Iterator[str]:
    if list(first.members) != list(other.members):
        was, now = (", ".join(run.members) or run.manifest.name for run in (first, other))
        yield f"the evals were {was}, now {now}"
        return
    if first.manifest.weights != other.manifest.weights:
        yield "the set's weights are not the same"
    for ours, theirs in zip(first.parts, other.parts, strict=True):
        # Each regraded shard names another run, and holds only its own samples.
        before, after = (
            _unsharded(run).but(regrades=bool(run.spec.regrades)) for run in (ours, theirs)
        )
        yield from changes(before, after)
        old, new = ours.manifest, theirs.manifest
        is_same = (
            old.origin == new.origin if ours.spec.regrades else old.fingerprint == new.fingerprint
        )
        if not is_same:
            what = "the data, or the code that answered it," if old.origin else "the data"
            yield f"{what} is not the same"
        for name, weights in old.weights_served.items():
            if new.weights_served.get(name, weights) != weights:
                yield f"other weights stood behind {name}"


def _unsharded(part: StoredRun) -> RunSpec:
    return part.spec.but(selection=part.spec.selection.but(shard=None))


def _join(parts: Sequence[StoredRun], folder: Path) -> None:
    for part in parts:
        index, count = _shard(part)
        if stray := next((record for record in part if record.row % count != index), None):
            cause = f"the sample {stray.id!r:.60} belongs to another shard"
            raise user_error(cause, "run this shard again in a new folder", part.path)
    folder.mkdir(parents=True)
    for name in (RECORDS, JOURNAL, LABELS):
        for path in filter(Path.exists, (part.path / name for part in parts)):
            with closing(Log(folder / name)) as log:
                for _, line in read_log(path, msgspec.Raw):
                    log.append(line)
    if totals := joined(map(spending, parts)):
        write_ledger(folder, totals)
    with suppress(FileNotFoundError):
        shutil.copy(parts[0].path / INLINE_ROWS, folder)
    manifests = [part.manifest for part in parts]
    sizes = [manifest.size for manifest in manifests]
    rows = [size.rows for size in sizes if size.rows is not None]
    replace(
        manifests[0],
        spec=_unsharded(parts[0]).model_dump(mode="json"),
        size=Size(
            sum(size.records for size in sizes),
            sum(size.samples for size in sizes),
            sizes[0].available,
            max(rows) if len(rows) == len(sizes) else None,
        ),
        code=max((manifest.code for manifest in manifests), key=len),
        key_proofs=sorted({proof for manifest in manifests for proof in manifest.key_proofs}),
        options=_limits(parts),
        tags=_common_tags(parts),
        summary=None,
    ).write(folder)


def _common_tags(shards: Sequence[StoredRun]) -> dict[str, str]:
    """A tag on which the shards differ is not true of the whole."""
    first, *others = (shard.manifest.tags for shard in shards)
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}


def _limits(shards: Sequence[StoredRun]) -> dict[str, Any]:
    """The limits that `resume` keeps. A shard's gate and baseline were for that shard alone.

    The shards' budgets add up, since the merged run holds all their spending.
    """
    options = [shard.manifest.options for shard in shards]
    merged = {key: value for each in options for key, value in each.items() if key in KEPT}
    if "concurrency" in merged:
        merged["concurrency"] = min(
            each["concurrency"] for each in options if "concurrency" in each
        )
    if "max_cost" in merged:
        merged["max_cost"] = sum(map(_cap_or_spending, shards))
    return merged


def _cap_or_spending(shard: StoredRun) -> float:
    spent = sum(each.most_usd for each in joined(map(spending, shard.parts)).values())
    return float(shard.manifest.options.get("max_cost", spent))
