"""Append-only JSON Lines files that outlive a crash at any point."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from harness.errors import HarnessError, user_error
from harness.secrets import scrub_json

T = TypeVar("T")

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_encode = msgspec.json.Encoder().encode


class Log:
    """Unbuffered: a line is with the operating system when `append` returns. It holds no secret."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("a+b", buffering=0)
        self._failure: HarnessError | None = None
        self._end_last_line()

    def append(self, value: object) -> None:
        self._write(scrub_json(_encode(value)) + b"\n")

    def sync(self) -> None:
        """Waits until the lines would outlive a power cut too."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _write(self, line: bytes) -> None:
        if self._failure:  # Another line would join the torn one.
            raise self._failure
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            self._failure = write_error(error, self._path)
            raise self._failure from None

    def _end_last_line(self) -> None:
        """An editor may leave a whole line open. One that a crash tore is removed."""
        size = end = self._file.seek(0, os.SEEK_END)
        while end:
            start = self._file.seek(max(0, end - 65536))
            newline = self._file.read(end - start).rfind(b"\n")
            end = start + newline + 1
            if newline >= 0:
                break
        if end < size and is_torn(line_at(self._path, end)):
            self._file.truncate(end)
        elif end < size:
            self._write(b"\n")


def is_torn(line: bytes) -> bool:
    """Whether a crash cut the line short."""
    if line.endswith(b"\n"):
        return False
    try:
        msgspec.json.decode(line.decode("utf-8-sig"))
    except UNREADABLE:
        return True
    return False


def read_log(path: Path, kind: type[T]) -> Iterator[tuple[int, T]]:
    """Each readable line with its offset. Any other is work that has to be done again."""
    if not path.exists():
        return
    decode = msgspec.json.Decoder(kind).decode
    offset = 0
    with path.open("rb", buffering=2**20) as file:
        for line in file:
            try:
                value = decode(line)
            except UNREADABLE:
                pass
            else:
                yield offset, value
            offset += len(line)


def line_at(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.readline()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place once it is whole. A rename is atomic."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_error(error: OSError, path: Path) -> HarnessError:
    fix = "free some space or correct the permissions, then run it again"
    return user_error(f"cannot be written: {error.strerror}", fix, error.filename or path)
