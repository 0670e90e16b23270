"""A run's batched calls, kept on disk from when they are queued until their results are used."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness.secrets import scrub_json

BATCHES = "batches.sqlite"
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
BATCH_PROVIDERS = ("openai", "azure")
PRICE_SHARE = 0.5

_SCHEMA = """
CREATE TABLE IF NOT EXISTS calls (
    id TEXT PRIMARY KEY, model TEXT, tokens INT, file TEXT, attempts INT DEFAULT 0,
    status INT, result TEXT, line BLOB);
CREATE INDEX IF NOT EXISTS waiting ON calls (file, model) WHERE status IS NULL;
CREATE TABLE IF NOT EXISTS batches (
    file TEXT PRIMARY KEY, id TEXT, model TEXT, uploaded INT, tokens INT, load INT);
CREATE TABLE IF NOT EXISTS dialects (model TEXT PRIMARY KEY, dialect BLOB);
CREATE TABLE IF NOT EXISTS charged (id TEXT, attempt INT, PRIMARY KEY (id, attempt));
"""
_UNSTORED = "SELECT id FROM calls WHERE file = ? AND status IS NULL AND line IS NULL"


def any_submitted(path: Path) -> bool:
    """Whether a batch is out, or has brought a reply. A file that cannot be read may hold one."""
    if not path.exists():
        return False
    query = "SELECT 1 FROM batches UNION ALL SELECT 1 FROM calls WHERE status = 200 LIMIT 1"
    try:
        with closing(sqlite3.connect(path)) as db:
            return db.execute(query).fetchone() is not None
    except sqlite3.Error:
        return True


class Submission(NamedTuple):
    file: str
    id: str | None
    """None from the upload until the provider is known to have the batch."""
    model: str
    uploaded: int
    tokens: int
    load: int
    """The model's tokens in all open batches when this one joined them."""


class Calls:
    """A queued call gets a `file` when it is submitted, and a `status` when it ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.db = sqlite3.connect(path)
        self.all_used = False
        """Every result has reached the run's own files, so this one can go."""
        self._unstored: dict[str, bytes] = {}
        """The requests that hold a secret. The model under test gets them as they are."""
        self.db.executescript(_SCHEMA)
        with self.db:  # What was never sent, or failed, is queued anew.
            self.db.execute("DELETE FROM calls WHERE file IS NULL OR status != 200")

    def find(self, id: str) -> tuple[int | None, str, int] | None:
        """The call's status, result and attempts."""
        query = "SELECT status, result, attempts FROM calls WHERE id = ?"
        found: tuple[int | None, str, int] | None = self.db.execute(query, (id,)).fetchone()
        return found

    def queue(self, id: str, model: str, tokens: int, line: bytes) -> None:
        is_secret = scrub_json(line) is not line
        if is_secret:
            self._unstored[id] = line
        self.db.execute(
            "INSERT INTO calls (id, model, tokens, line) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET file = NULL, status = NULL",
            (id, model, tokens, None if is_secret else line),
        )

    def queued(self, model: str) -> Iterator[tuple[str, int, bytes]]:
        query = "SELECT id, tokens, line FROM calls WHERE status IS NULL AND file IS NULL"
        for id, tokens, line in self.db.execute(f"{query} AND model = ?", (model,)):
            yield id, tokens, line or self._unstored[id]

    def unfinished(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM calls WHERE status IS NULL").fetchone()[0])

    def submissions(self) -> list[Submission]:
        return [Submission(*row) for row in self.db.execute("SELECT * FROM batches")]

    def save(self, batch: Submission, ids: Iterable[str] = ()) -> None:
        with self.db:
            self.db.execute("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?)", batch)
            rows = ((batch.file, id) for id in ids)
            self.db.executemany("UPDATE calls SET file = ? WHERE id = ?", rows)

    def answer(self, batch: Submission, id: str, status: int, result: str) -> None:
        self.db.execute(
            "UPDATE calls SET status = ?, result = ?, attempts = attempts + 1"
            " WHERE id = ? AND file = ? AND status IS NULL",
            (status, result, id, batch.file),
        )

    def end(self, batch: Submission, status: int, result: str) -> None:
        """Gives this result to each of the batch's calls that has none."""
        query = "SELECT id FROM calls WHERE file = ? AND status IS NULL"
        for (id,) in self.db.execute(query, (batch.file,)).fetchall():
            self.answer(batch, id, status, result)
        self.release(batch, again=False)

    def release(self, batch: Submission, again: bool) -> None:
        """Forgets the batch. Its unanswered calls are queued `again`, or dropped."""
        change = "UPDATE calls SET file = NULL" if again else "DELETE FROM calls"
        unstored = self.db.execute(_UNSTORED, (batch.file,)).fetchall()
        with self.db:
            # An earlier process held these requests, so the next pass makes them again.
            lost = [row for row in unstored if row[0] not in self._unstored]
            self.db.executemany("DELETE FROM calls WHERE id = ?", lost)
            self.db.execute(f"{change} WHERE file = ? AND status IS NULL", (batch.file,))
            self.db.execute("DELETE FROM batches WHERE file = ?", (batch.file,))

    def mark_charged(self, id: str, attempt: int) -> bool:
        """False if this result is in the ledger already."""
        change = "INSERT OR IGNORE INTO charged VALUES (?, ?)"
        return self.db.execute(change, (id, attempt)).rowcount == 1

    def dialects(self) -> list[tuple[str, bytes]]:
        return self.db.execute("SELECT * FROM dialects").fetchall()

    def save_dialects(self, dialects: Mapping[str, bytes]) -> None:
        with self.db:
            self.db.executemany("INSERT OR REPLACE INTO dialects VALUES (?, ?)", dialects.items())

    def close(self) -> None:
        with closing(self.db):
            self.db.commit()
        if self.all_used:
            self._path.unlink()
