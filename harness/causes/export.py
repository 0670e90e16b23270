"""`harness export`: adds a run's samples, without their answers, to a file of data."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from harness.causes.source_rows import OF_THE_ANSWER, SourceRows
from harness.core.identity import canonical, digest
from harness.core.records import CHECKS, Record
from harness.core.results import Result
from harness.core.values import Row
from harness.datasets.load import read_samples
from harness.errors import Problems, user_error
from harness.secrets import PLACEHOLDER, scrub_value
from harness.specs.dataset import DatasetSpec
from harness.store.keys import KeyFields
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun

_DIGITS = 10


class Exported(Result, frozen=True):
    file: str
    added: int
    skipped: int
    """The samples that the file had already."""
    with_secrets: int
    """The added rows that hold `[key]` in place of a secret."""


class Exporter:
    def __init__(self, run: StoredRun) -> None:
        self._rows = SourceRows(run)
        spec = run.spec.eval
        self._id_column = self._rows.column("id")
        fields = KeyFields.of(spec, run.graders)
        is_known = fields.question and not run.graders.main.reads_everything
        names = fields.names | {"ideal"} if CHECKS in run.graders else fields.names
        self._key_fields = sorted(names) if is_known else None

    def rows(self, records: Iterable[Record]) -> Iterator[Row]:
        """The rows to export, one for each sample however many repeats it has.

        Its id ends in a digest of its content, so no other sample has it.
        """
        seen = set()
        for record in records:
            if record.status == "failed" and not record.sample:  # Its row could not be read.
                continue
            row = scrub_value(self._rows.row(record))
            if (key := self.key(row)) not in seen:
                seen.add(key)
                own_id = row.pop(self._id_column, "sample")
                yield {self._id_column: f"{own_id}-{key[:_DIGITS]}", **row}

    def key(self, row: Row) -> str:
        """The same for two rows of the same sample."""
        if self._key_fields is None:
            left_out = {self._id_column, *OF_THE_ANSWER}
            return digest({name: value for name, value in row.items() if name not in left_out})
        values = (row.get(self._rows.column(name), row.get(name)) for name in self._key_fields)
        return digest(*values, row.get("turns"))


def export(run: StoredRun, file: Path, wrong: bool) -> Exported:
    if file.suffix.lower() != ".jsonl":
        raise user_error("samples are added only to a JSONL file", "end its name in .jsonl", file)
    exporter = Exporter(run)
    chosen = np.flatnonzero(run.table.with_wrong_answers()) if wrong else None
    rows = list(exporter.rows(run.table.records(chosen)))
    there = {exporter.key(row) for row in _rows_in(file)}
    new = [row for row in rows if exporter.key(row) not in there]
    if new:
        file.parent.mkdir(parents=True, exist_ok=True)
        is_open_ended = bool(there) and not file.read_bytes().endswith(b"\n")
        with file.open("ab") as stream:
            stream.write((b"\n" if is_open_ended else b"") + as_lines(new))
    with_secrets = sum(PLACEHOLDER.encode() in canonical(row) for row in new)
    return Exported(str(file), len(new), len(rows) - len(new), with_secrets)


def as_lines(rows: Iterable[Row]) -> bytes:
    return b"".join(msgspec.json.encode(row) + b"\n" for row in rows)


def _rows_in(file: Path) -> list[Row]:
    """Raises for a file that rows cannot be added to."""
    if not (file.exists() and (content := file.read_bytes()).strip()):
        return []
    if not content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{") or b"\0" in content:
        raise user_error("the file is not JSONL in UTF-8", "name another file", file)
    if (file.parent / MANIFEST).exists():
        raise user_error("this file belongs to a run", "name a file of data", file)
    problems = Problems()
    rows = [
        sample.fields for sample in read_samples(DatasetSpec(path=str(file.absolute())), problems)
    ]
    problems.raise_any()
    return rows
