"""Samples kept in a temporary file, so that memory stays flat."""

import weakref
from array import array
from collections.abc import Iterator
from itertools import accumulate
from tempfile import SpooledTemporaryFile

import msgspec

from harness.core.records import Sample
from harness.errors import user_error

_IN_MEMORY = 2**18
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Sample).decode


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def add(self, sample: Sample) -> int:
        """Returns its offset. All samples are added before any is read."""
        offset = self._size
        if not sample.file.isascii():  # A file's name need not be valid Unicode.
            sample.file = sample.file.encode(errors="replace").decode()
        try:
            self._size += self._file.write(_encode(sample) + b"\n")
        except OSError as error:
            fix = "free some space in the temporary folder, or set TMPDIR to another"
            raise user_error(f"the checked samples cannot be written: {error}", fix) from None
        return offset

    def at(self, offset: int) -> Sample:
        self._file.seek(offset)
        return _decode(self._file.readline())

    def offsets(self) -> "array[int]":
        """The offset of each sample, in the order added."""
        self._file.seek(0)
        return array("q", accumulate(map(len, self._file), initial=0))[:-1]

    def __iter__(self) -> Iterator[Sample]:
        offset = 0
        while offset < self._size:
            sample = self.at(offset)
            offset = self._file.tell()
            yield sample
