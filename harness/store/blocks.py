"""The columns of a run's table in blocks, and the file that saves reading the records again.

A block covers some consecutive lines of `samples.jsonl`, and knows their checksum. So a table can
grow with its run, and a block that no longer fits its records is noticed and made anew.
"""

import struct
import weakref
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from harness.core.arrays import Array, Floats, Ints
from harness.store.log import replacing

_IN_MEMORY = 2**18
_FRAME = struct.Struct("<II")
"""Before each block in the file: its length and its own checksum."""


class Entries(NamedTuple):
    """Named values, of which a record may have any number."""

    names: list[str]
    record: Ints
    code: Ints
    """The place of each entry's name in `names`."""
    values: Floats
    """A row for each entry. It has no columns where the name says it all."""

    @classmethod
    def of(cls, records: ArrayLike, names: Sequence[str], values: ArrayLike = ()) -> Self:
        codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
        code = np.fromiter(map(codes.__getitem__, names), np.int32, len(names))
        numbers = np.asarray(values, dtype=float).reshape(len(names), -1 if len(names) else 1)
        return cls(list(codes), np.asarray(records, dtype=np.int32), code, numbers)

    @property
    def value(self) -> Floats:
        return self.column(0)

    def column(self, number: int) -> Floats:
        """The value in this position of each entry."""
        return self.values[:, number] if len(self.values) else np.zeros(0)

    def where(self, entries: Array) -> "Entries":
        return Entries(self.names, self.record[entries], self.code[entries], self.values[entries])

    def named(self, name: str) -> "Entries":
        return self.where(self.code == (self.names.index(name) if name in self.names else -1))

    def counts(self) -> dict[str, int]:
        """How often each name occurs, if it does."""
        counts = np.bincount(self.code, minlength=len(self.names)).tolist()
        return {name: count for name, count in zip(self.names, counts, strict=True) if count}


Column = Array | Entries
"""An array has a number for each record."""


class Extent(msgspec.Struct, frozen=True):
    records: int
    end: int
    """The size of `samples.jsonl` up to the block's last line."""
    crc: int
    """The checksum of all those bytes."""
    is_full: bool
    """The file went on after this block."""


class Block(msgspec.Struct, frozen=True):
    layout: str
    """A digest of all but the records that the columns depend on."""
    extent: Extent
    columns: dict[str, bytes]


class _Packed(msgspec.Struct, array_like=True):
    names: list[str] | None
    arrays: list[tuple[str, list[int], bytes]]


_unpack = msgspec.msgpack.Decoder(_Packed).decode


def packed(column: Column) -> bytes:
    names, *arrays = column if isinstance(column, Entries) else (None, column)
    parts = [(each.dtype.str, list(each.shape), each.tobytes()) for each in map(np.asarray, arrays)]
    return msgspec.msgpack.encode([names, parts])


def _unpacked(content: bytes) -> Column:
    found = _unpack(content)
    arrays = [np.frombuffer(data, kind).reshape(shape) for kind, shape, data in found.arrays]
    return arrays[0] if found.names is None else Entries(found.names, *arrays)


class Blocks:
    """Keeps the columns in a temporary file, so that only those in use take memory."""

    def __init__(self, layout: str) -> None:
        self.layout = layout
        self.extents: list[Extent] = []
        self._places: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
        self._file, self._lock = SpooledTemporaryFile(_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def add(self, block: Block) -> None:
        """All blocks are added before any column is read."""
        for name, content in block.columns.items():
            self._places[name][len(self.extents)] = self._file.tell(), len(content)
            self._file.write(content)
        self.extents.append(block.extent)

    def column(self, name: str) -> Iterator[tuple[int, Column]]:
        """Each block that has the column, by its number."""
        for number, place in self._places.get(name, {}).items():
            yield number, _unpacked(self._read(*place))

    def save(self, path: Path) -> None:
        """A run in a folder that cannot be written to is only slower to read."""
        with suppress(OSError), replacing(path) as draft, draft.open("xb") as file:
            for number, extent in enumerate(self.extents):
                places = ((name, each.get(number)) for name, each in self._places.items())
                columns = {name: self._read(*place) for name, place in places if place}
                content = msgspec.msgpack.encode(Block(self.layout, extent, columns))
                file.write(_FRAME.pack(len(content), zlib.crc32(content)) + content)

    def _read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(length)


def saved_blocks(path: Path, layout: str) -> Iterator[Block]:
    """The saved blocks, up to the first that is damaged or is of another run or release."""
    with suppress(OSError, struct.error, msgspec.DecodeError), path.open("rb") as file:
        size = path.stat().st_size
        while True:
            length, crc = _FRAME.unpack(file.read(_FRAME.size))
            content = file.read(min(length, size))
            if zlib.crc32(content) != crc:
                return
            block = msgspec.msgpack.decode(content, type=Block)
            if block.layout != layout:
                return
            yield block
