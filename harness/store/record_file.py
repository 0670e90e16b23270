"""`samples.jsonl` as it stood when its run was opened, read by line or in blocks of columns."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path

import msgspec

from harness.core.identity import digest
from harness.core.records import Record
from harness.errors import user_error
from harness.graders.graders import Graders
from harness.specs.run import RunSpec
from harness.store.blocks import Block, Blocks, Extent, packed, saved_blocks
from harness.store.columns import VERSION, Tabulator
from harness.store.log import UNREADABLE
from harness.store.manifest import TABLE, Manifest
from harness.store.migrate import upgrade_record

_BLOCK_BYTES = 2**20
_MOST_ROWS = 10**8
_decode = msgspec.json.Decoder(Record).decode


class Snapshot:
    """The bytes that a file had when this was made. What is appended later is not seen."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.stamp = (0, 0)
        with suppress(FileNotFoundError):
            found = path.stat()
            self.size = found.st_size
            self.stamp = (found.st_ino, found.st_mtime_ns)

    @cached_property
    def crc(self) -> int:
        return self.crc_between(0, self.size, 0)

    def crc_between(self, start: int, end: int, crc: int) -> int:
        """Goes on from the checksum of the bytes before `start`."""
        with suppress(FileNotFoundError), self.path.open("rb", buffering=0) as file:
            file.seek(start)
            while part := file.read(min(_BLOCK_BYTES // 4, end - start)):
                crc = zlib.crc32(part, crc)
                start = start + len(part)
        return crc

    def blocks_from(self, start: int) -> Iterator[bytes]:
        """The file from `start` in blocks, each of which ends at the end of a line."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(start)
            while start < self.size:
                content = file.read(min(_BLOCK_BYTES, self.size - start))
                if not content:
                    break
                content += file.readline(self.size - start - len(content))
                start += len(content)
                yield content


class RecordFile:
    def __init__(self, file: Snapshot, manifest: Manifest, spec: RunSpec, graders: Graders) -> None:
        self._file = file
        self._spec = spec
        self._graders = graders
        self._repeats = spec.repeats
        self._rows = manifest.size.rows or _MOST_ROWS
        self._answers = spec.eval.answers
        self._layout = digest(VERSION, manifest.spec, self._rows)

    def at(self, offsets: Iterable[int]) -> Iterator[Record]:
        if not self._file.size:
            return
        with self._file.path.open("rb") as file:
            for offset in offsets:
                file.seek(offset)
                try:
                    yield self._record(file.readline())
                except UNREADABLE:
                    fix = "open the run again"
                    raise user_error("the file changed as it was read", fix, file.name) from None

    def blocks(self) -> Blocks:
        """The saved blocks that still fit the records, and new ones for the rest."""
        path = self._file.path.with_name(TABLE)
        blocks = Blocks(self._layout)
        for block in saved_blocks(path, self._layout):
            blocks.add(block)
        if blocks.extents and self._is_whole(blocks.extents[-1]):
            return blocks
        blocks = Blocks(self._layout)
        last = Extent(0, 0, 0, True)
        for block in saved_blocks(path, self._layout):
            if not self._follows(last, block.extent):
                break
            blocks.add(block)
            last = block.extent
        for block in self._new_blocks(last):
            blocks.add(block)
        if blocks.extents:
            blocks.save(path)
        return blocks

    def _is_whole(self, extent: Extent) -> bool:
        return (extent.end, extent.crc) == (self._file.size, self._file.crc)

    def _follows(self, last: Extent, extent: Extent) -> bool:
        """A block that was cut short by the end of the file is made anew, with what came since."""
        is_full = extent.is_full and extent.end <= self._file.size
        return is_full and self._file.crc_between(last.end, extent.end, last.crc) == extent.crc

    def _new_blocks(self, last: Extent) -> Iterator[Block]:
        tabulator = Tabulator(self._spec, self._graders)
        offset = last.end
        crc = last.crc
        for content in self._file.blocks_from(offset):
            records = []
            offsets = []
            crc = zlib.crc32(content, crc)
            for line in BytesIO(content):
                # Any other line is work that has to be done again.
                if record := self._readable(line):
                    records.append(record)
                    offsets.append(offset)
                offset += len(line)
            columns = tabulator.columns(records, offsets) if records else ()
            extent = Extent(len(records), offset, crc, is_full=offset < self._file.size)
            yield Block(self._layout, extent, {name: packed(column) for name, column in columns})

    def _readable(self, line: bytes) -> Record | None:
        try:
            record = self._record(line)
        except UNREADABLE:
            return None
        is_of_the_run = 0 <= record.row < self._rows and 0 <= record.repeat < self._repeats
        return record if is_of_the_run else None

    def _record(self, line: bytes) -> Record:
        record = _decode(line)
        if record.grade.passed is None and record.status != "skipped":
            self._graders.mark_passes(record)
        return record if record.outputs else upgrade_record(record, self._spec, self._answers)
