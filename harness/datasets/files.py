"""Finds data files, and reads them as lines of text."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from harness.core.values import MAX_SIZE, too_large
from harness.errors import HarnessError, nearest, user_error

MAX_DOCUMENT = 1_000_000_000
"""Characters in a file that is loaded whole."""
MAX_BLANK_LINES = 2_000_000
"""One after another. A spreadsheet's export can have a million."""
MAX_EXPANSION = 100
FREE_EXPANSION = 200_000_000
"""A compressed file that expands to over `FREE_EXPANSION` bytes may grow by this factor."""
_BLANK = re.compile(r'[\s,;|"]*+')  # A table's empty row keeps its delimiters.
_CHUNK = 1 << 22
_COMPRESSED = (".gz", ".zst", ".lz4")


def find_files(path: str, folders: Sequence[str]) -> list[Path]:
    """The file that `path` names, or the JSONL files of that folder."""
    try:
        tried = [Path(folder, Path(path).expanduser()) for folder in folders or ["."]]
        found = next(filter(Path.exists, tried), None)
        if found is None:
            raise _missing(path, tried)
        # Hidden files are not data: macOS leaves `._name.jsonl` beside each file.
        files = sorted(found.glob("[!.]*.[jJ][sS][oO][nN][lL]")) if found.is_dir() else [found]
        for file in files:
            _check(file)
    except (OSError, RuntimeError) as error:
        raise unreadable(path, error) from None
    if not files:
        raise user_error("the folder has no .jsonl files", "name a file in it", found)
    return files


def _missing(path: str, tried: list[Path]) -> HarnessError:
    places = ", ".join(dict.fromkeys(str(place.absolute()) for place in tried))
    siblings = [file.name for place in tried for file in place.parent.glob("*")]
    fix = nearest(Path(path).name, siblings, "correct the path")
    return user_error(f"the data file {path!r} was not found; tried {places}", fix)


def _check(path: Path) -> None:
    if not path.is_file():
        raise user_error(
            "this is not a regular file", "save the data first: it is read twice", path
        )
    with path.open("rb") as file:
        start = file.read(200)
    if start.startswith(b"version ") and b"\noid sha256:" in start:
        raise user_error("this is a Git LFS pointer, not the data", "run `git lfs pull`", path)


def format_of(path: Path) -> str:
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def unreadable(path: object, error: BaseException) -> HarnessError:
    fix = "check that it is whole and readable, and that its name ends as its format does"
    return user_error(f"the file cannot be read: {error}", fix, path)


def too_large_to_load(path: Path) -> HarnessError:
    cause = f"the file holds over {MAX_DOCUMENT:,} characters, the limit for one loaded whole"
    return user_error(cause, "save it as JSONL, CSV or Parquet, which are streamed", path)


def read_lines(path: Path) -> Iterator[str]:
    count = last_filled = 0
    with _text_file(path) as file:
        try:
            while text := file.readline(MAX_SIZE + 1):
                count += 1
                if len(text) > MAX_SIZE:
                    raise too_large(path, count)
                if not _BLANK.fullmatch(text):
                    last_filled = count
                elif count - last_filled > MAX_BLANK_LINES:
                    cause = f"over {MAX_BLANK_LINES:,} blank lines follow each other"
                    raise user_error(cause, "remove them", path, last_filled + 1)
                yield text
        except UnicodeDecodeError as error:
            raise _not_utf8(path, count, error) from None


def read_document(path: Path) -> str:
    chunks: list[str] = []
    with _text_file(path) as file:
        try:
            for chunk in iter(partial(file.read, _CHUNK), ""):
                chunks.append(chunk)
                if (len(chunks) - 1) * _CHUNK + len(chunk) > MAX_DOCUMENT:
                    raise too_large_to_load(path)
        except UnicodeDecodeError as error:
            raise _not_utf8(path, sum(chunk.count("\n") for chunk in chunks), error) from None
    return "".join(chunks)


def _not_utf8(path: Path, lines_read: int, error: UnicodeDecodeError) -> HarnessError:
    line = lines_read + 1 + error.object.count(b"\n", 0, error.start)
    fix = 'save it as UTF-8 (in Excel, "CSV UTF-8")'
    return user_error("the file is not UTF-8 text", fix, path, line)


@contextmanager
def _text_file(path: Path) -> Iterator[IO[str]]:
    try:
        compressed = path.suffix.lower() in _COMPRESSED
        if compressed:
            _refuse_bomb(path)
        with path.open("rb") as raw:
            stream = _decompressed(raw, path) if compressed else raw
            with io.TextIOWrapper(stream, encoding="utf-8-sig") as file:
                yield file
    except OSError as error:
        raise unreadable(path, error) from None


def _refuse_bomb(path: Path) -> None:
    """Unpacking is far quicker than parsing, so the file's start is unpacked once beforehand."""
    size = 0
    with path.open("rb") as raw, _decompressed(raw, path) as stream:
        while size <= FREE_EXPANSION and (chunk := stream.read(_CHUNK)):
            size += len(chunk)
        if size > max(FREE_EXPANSION, MAX_EXPANSION * raw.tell()):
            limits = f"{FREE_EXPANSION:,} bytes and {MAX_EXPANSION} times its size"
            fix = "if you trust it, unpack it first"
            raise user_error(f"the file expands past the limit of {limits}", fix, path)


def _decompressed(raw: IO[bytes], path: Path) -> IO[bytes]:
    # Arrow reads all three, and refuses an archive that was cut short, as zstandard does not.
    import pyarrow

    codec = pyarrow.Codec.detect(path.name.lower()).name
    stream: IO[bytes] = pyarrow.input_stream(raw, compression=codec)
    return stream
