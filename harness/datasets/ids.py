"""A row's id and repeat, and a check in flat memory that no two rows share both."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain

from harness.core.records import Sample
from harness.datasets.values import cell_text
from harness.errors import Problems, user_error

# pandas and spreadsheets write 1 as 1.0 once a column has a gap.
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_REPEAT = re.compile(r"([0-9]{1,9})(?:\.0+)?")


def id_text(value: object) -> str:
    """An id in the one form in which ids are compared."""
    if type(value) is int:
        return str(value)
    if isinstance(value, list | dict) or not (text := cell_text(value).strip()):
        raise user_error("the id is blank, or not a text or a number", "give the row an id")
    whole = "." in text and _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def stored_repeat(fields: Mapping[str, object]) -> int | None:
    """Which of its id's repeats a row is. A `repeat` that is no whole number is another field."""
    if "repeat" not in fields or "id" not in fields:
        return None
    whole = _REPEAT.fullmatch(cell_text(fields["repeat"]).strip())
    return int(whole[1]) if whole else None


class IdTable:
    """Samples' places by id, each with a payload, in a database that spills to a temporary file."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        columns = "id TEXT, repeat, file, line, payload, PRIMARY KEY (id, repeat)"
        self._database.execute(f"CREATE TABLE ids ({columns})")

    def add(self, sample: Sample, problems: Problems, payload: bytes | None = None) -> bool:
        """False, with a problem, for an id and repeat that are here already."""
        key = (sample.id, sample.repeat)
        own_file = sample.file.encode(errors="replace")
        try:
            self._database.execute(
                "INSERT INTO ids VALUES (?, ?, ?, ?, ?)", (*key, own_file, sample.line, payload)
            )
        except sqlite3.IntegrityError:
            query = "SELECT file, line FROM ids WHERE id = ? AND repeat = ?"
            file, line = self._database.execute(query, key).fetchone()
            first = f"line {line}" if file == own_file else f"line {line} of {file.decode()}"
            which = "" if stored_repeat(sample.fields) is None else f"repeat {sample.repeat} of "
            cause = f"{which}the id {sample.id!r} is already on {first}"
            fix = "give each row its own id, or number the rows of one id in a `repeat` column"
            problems.add(user_error(cause, fix), sample.file, sample.line)
            return False
        except sqlite3.OperationalError as error:
            fix = "free some space in the temporary folder"
            raise user_error(f"the ids cannot be indexed: {error}", fix, sample.file) from None
        return True

    def append(self, id_: str, payload: bytes) -> None:
        """Adds it as the id's next repeat."""
        repeat = "SELECT COALESCE(MAX(repeat) + 1, 0) FROM ids WHERE id = ?1"
        self._database.execute(
            f"INSERT INTO ids VALUES (?1, ({repeat}), '', 0, ?2)", (id_, payload)
        )

    def payload(self, id_: str) -> bytes | None:
        """What was stored for the id's first repeat."""
        return next(iter(self.payloads(id_).values()), None)

    def payloads(self, id_: str) -> dict[int, bytes]:
        """What was stored for each of the id's repeats, in order."""
        query = "SELECT repeat, payload FROM ids WHERE id = ? ORDER BY repeat"
        return dict(self._database.execute(query, [id_]))

    def count_ids(self) -> int:
        return int(self._database.execute("SELECT COUNT(DISTINCT id) FROM ids").fetchone()[0])

    def close(self) -> None:
        self._database.close()


def unique_ids(samples: Iterable[Sample], problems: Problems) -> Iterator[Sample]:
    """Reports and leaves out each sample whose id and repeat an earlier one has."""
    samples = iter(samples)
    last_index = ""
    # Row indices cannot repeat, so nothing is stored until a row brings an id of its own.
    for sample in samples:
        if "id" in sample.fields:
            samples = chain([sample], samples)
            break
        last_index = sample.id
        yield sample
    with closing(IdTable()) as seen:
        for sample in samples:
            if last_index and _is_index_up_to(sample.id, last_index):
                cause = f"the id {sample.id!r} is also the index of a row above that has no id"
                problems.add(user_error(cause, "give every row an id"), sample.file, sample.line)
            elif seen.add(sample, problems):
                yield sample


def _is_index_up_to(id_: str, last: str) -> bool:
    return bool(re.fullmatch("0|[1-9][0-9]*", id_)) and (len(id_), id_) <= (len(last), last)
