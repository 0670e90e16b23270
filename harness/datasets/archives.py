"""The samples in a zip archive, as Inspect's `.eval` logs hold them."""

import re
import struct
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from harness.core.values import Rows, parse_json
from harness.datasets.files import FREE_EXPANSION, unreadable
from harness.errors import HarnessError, user_error

_SAMPLE = re.compile(r"samples/(.+)_epoch_(\d{1,9})\.json")
_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the two fields that lie between it and a member's data."""


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def archive_rows(path: Path) -> Rows:
    """The samples of an Inspect archive, ordered as Inspect does: by epoch and then id.

    A sample's number stands in for its line.
    """
    try:
        with ZipFile(path) as archive:
            names = sorted(
                filter(None, map(_SAMPLE.fullmatch, set(archive.namelist()))), key=_order
            )
            if not names:
                cause = "this is a zip archive, and not an Inspect log with samples"
                raise user_error(cause, "unpack it, and name a file in it", path)
            for number, name in enumerate(names, 1):
                try:
                    sample = parse_json(_read(path, archive, archive.getinfo(name[0])).decode())
                except HarnessError as error:
                    yield number, error
                else:
                    is_row = isinstance(sample, dict)
                    yield number, sample if is_row else user_error(f"{name[0]} is not an object")
    except (BadZipFile, OSError, RuntimeError, ValueError, struct.error, zlib.error) as error:
        raise unreadable(path, error) from None


def _order(name: re.Match[str]) -> tuple[int, str]:
    return int(name[2]), name[1].zfill(20) if name[1].isdecimal() else name[1]


def _read(path: Path, archive: ZipFile, member: ZipInfo) -> bytes:
    if member.file_size > FREE_EXPANSION:
        cause = f"{member.filename} is over the limit of {FREE_EXPANSION:,} bytes"
        raise user_error(cause, "leave that sample out of the log")
    if member.compress_type != _ZSTANDARD:
        return archive.read(member)
    # `zipfile` reads Zstandard only from Python 3.14.
    import pyarrow

    with path.open("rb") as file:
        file.seek(member.header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        packed = file.read(member.compress_size)
    return bytes(pyarrow.decompress(packed, member.file_size, "zstd"))
