"""Opens a run's folder. Every figure, report and page starts here."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import msgspec
from pydantic import ValidationError

from harness.core.identity import digest
from harness.core.records import Record
from harness.errors import HarnessError, user_error
from harness.graders.graders import Graders
from harness.specs.answers import AnswerSpec
from harness.specs.eval import GateSpec, WrittenGates
from harness.specs.run import RunSpec
from harness.store.lock import is_locked
from harness.store.manifest import (
    JOURNAL,
    LEDGER,
    MANIFEST,
    RECORDS,
    Manifest,
    OwnMetrics,
    State,
    read_manifest,
)
from harness.store.record_file import RecordFile, Snapshot
from harness.store.table import Counts, RecordTable

RunLike = str | PathLike[str]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class StoredRun:
    """A run as it stood when it was opened. Iterating gives its records."""

    path: Path
    manifest: Manifest
    records_file: Snapshot

    def __init__(self, path: RunLike) -> None:
        folder = Path(path)
        vars(self).update(path=folder, manifest=read_manifest(folder))
        vars(self).update(records_file=Snapshot(folder / RECORDS))

    def __fspath__(self) -> str:
        """A run can stand wherever its folder can."""
        return str(self.path)

    def __iter__(self) -> Iterator[Record]:
        return self.records()

    @cached_property
    def members(self) -> Mapping[str, Self]:
        """The runs of a set's evals, or of a table's cells. A single eval's run has none."""
        folders = self.member_folders.items()
        return MappingProxyType({name: type(self)(folder) for name, folder in folders})

    @property
    def member_folders(self) -> dict[str, Path]:
        return {name: self.path / Path(each).name for name, each in self.manifest.members.items()}

    @cached_property
    def owner(self) -> Self | None:
        """The set or table that this run is a member of. It owns the cap and the batches."""
        here = self.path.resolve()
        with suppress(HarnessError):
            whole = type(self)(here.parent if self.path.name in ("", "..") else self.path.parent)
            if here in (folder.resolve() for folder in whole.member_folders.values()):
                return whole
        return None

    @property
    def evals(self) -> Mapping[str, Self]:
        """The runs that hold this one's records, by name. An eval is a set of one."""
        return self.members or {self.manifest.name: self}

    @property
    def parts(self) -> list[Self]:
        return list(self.evals.values())

    @property
    def only_eval(self) -> Self:
        """The run itself, or the only member of a set."""
        if len(self.parts) > 1:
            raise self._holds_several()
        return self.parts[0]

    @cached_property
    def spec(self) -> RunSpec:
        if self.manifest.members:
            raise self._holds_several()
        try:
            return RunSpec.model_validate(self.manifest.spec)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"the stored `{'.'.join(map(str, ('spec', *first['loc'])))}` is not valid"
            fix = "restore the file from a copy, or use the release that wrote it"
            raise user_error(f"{cause}: {first['msg']}", fix, self.path / MANIFEST) from None

    @property
    def takes_part_of_data(self) -> bool:
        """Whether a limit, a sample, a split or a shard leaves some of its data out."""
        size = self.manifest.size
        return self.spec.selection.narrows and size.samples != size.available

    @property
    def written_gates(self) -> WrittenGates:
        if self.manifest.kind != "set":
            return WrittenGates(self.parts[0].spec.eval.gate)
        evals = {name: run.spec.eval for name, run in self.members.items()}
        return WrittenGates.of_set(self.set_gate, evals)

    @property
    def set_gate(self) -> GateSpec | None:
        stored = self.manifest.gate
        return None if stored is None else GateSpec.model_validate(stored)

    @cached_property
    def graders(self) -> Graders:
        return Graders(self.spec.eval.named_graders, scale=self.spec.eval.scale)

    @cached_property
    def answers(self) -> AnswerSpec:
        return self.spec.eval.answers

    @cached_property
    def table(self) -> RecordTable:
        file = RecordFile(self.records_file, self.manifest, self.spec, self.graders)
        return RecordTable(file, self.manifest, self.spec, self.graders)

    @cached_property
    def counts(self) -> Counts:
        if summary := self.stored_summary:
            with suppress(msgspec.ValidationError):
                return msgspec.convert(summary.get("samples"), Counts)
        return Counts.sum(part.table.counts() for part in self.parts)

    @property
    def state(self) -> State:
        if self.manifest.state == "running":
            return "running" if is_locked(self.path) else "interrupted"
        has_lost_records = self.manifest.state == "finished" and not self.counts.whole
        return "incomplete" if has_lost_records else self.manifest.state

    @property
    def stored_summary(self) -> dict[str, Any] | None:
        """The stored summary, or None if the files have changed since it was computed."""
        is_current = self.manifest.checksum and self.manifest.checksum == self.checksum
        return self.manifest.summary if is_current else None

    @property
    def own_metrics(self) -> OwnMetrics | None:
        """The stored values of the user's metrics, or None if the records have changed since."""
        stored = self.manifest.metrics
        return stored if stored and stored.checksum == self.records_checksum else None

    @property
    def has_code_to_run(self) -> bool:
        """Whether `resume` has a grader that raised to call again, or a metric to compute."""
        if self.members:
            return any(part.has_code_to_run for part in self.parts)
        is_computed = self.own_metrics and not self.own_metrics.errors
        lacks_metrics = bool(self.spec.eval.metric_functions) and not is_computed
        return lacks_metrics or bool(self.table.with_errors().any())

    @property
    def records_checksum(self) -> str:
        """Unlike `checksum`, it stays the same when a finished run drops its journal."""
        return digest(self.records_file.crc)

    @cached_property
    def checksum(self) -> str:
        """Changes with anything that the run's figures are computed from."""
        manifest = self.manifest
        if self.members:
            return digest(manifest.weights, [part.checksum for part in self.parts])
        files = [self.records_file, Snapshot(self.path / JOURNAL), Snapshot(self.path / LEDGER)]
        return digest(manifest.spec, manifest.size, [file.crc for file in files])

    @cached_property
    def source(self) -> Path | None:
        """The run whose answers this one grades again. It is found even if both were moved."""
        if not self.spec.regrades:
            return None
        named = Path(self.spec.regrades)
        here = self.path.resolve()
        as_member = here.parent.parent / named.parent.name / named.name
        for folder in (named, here.parent / named.name, as_member):
            with suppress(HarnessError):
                created = read_manifest(folder).created
                if folder != here and self.manifest.source_created in ("", created):
                    return folder
        return named

    def records(self) -> Iterator[Record]:
        """Each sample's latest record, in the data's order; a set's, member by member."""
        for part in self.parts:
            yield from part.table.records()

    def records_at(self, positions: Iterable[int]) -> Iterator[Record]:
        return self.table.records(self.table.index_of(positions))

    def record_name(self, record: Record) -> str:
        """The sample's id, with the repeat's number if the run has repeats."""
        return record.id if self.spec.repeats == 1 else f"{record.id} #{record.repeat + 1}"

    def find(self, ids: Collection[str]) -> Iterator[Record]:
        """The records of these samples."""
        return self.table.records(self.table.with_ids(ids)) if ids else iter(())

    def _holds_several(self) -> HarnessError:
        fix = f"name a member, such as {self.parts[0].path}"
        return user_error("this folder holds several runs", fix, self.path)
