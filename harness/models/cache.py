"""Replies kept across runs, in SQLite."""

import asyncio
import hashlib
import logging
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from harness.core.calls import Model, Reply, Request
from harness.secrets import holds_secret
from harness.specs.model import ModelSpec

_FLUSH_S = 0.25
_decode = msgspec.json.Decoder(Reply).decode


def cache_folder() -> Path:
    folder = os.environ.get("HARNESS_CACHE_DIR") or user_cache_path("judge-harness")
    return Path(folder).expanduser()


class Cache:
    """Writes in batches. An error turns it off with a warning, as a run has its own copies."""

    def __init__(self) -> None:
        self._path = cache_folder() / "replies-v1.sqlite"
        self._unwritten: dict[bytes, bytes] = {}
        self._in_flight: dict[bytes, asyncio.Event] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._db: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            self._db = sqlite3.connect(self._path)
            with suppress(sqlite3.OperationalError):  # Another run is making the same switch.
                self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("CREATE TABLE IF NOT EXISTS replies (key BLOB UNIQUE, reply BLOB)")
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def get(self, key: bytes) -> Reply | None:
        if self._db is None:
            return None
        try:
            if stored := self._unwritten.get(key):
                return _decode(stored)
            row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
            return _decode(row[0]) if row else None
        except (ValueError, TypeError):
            return None  # A damaged row is asked for again, and replaced.
        except sqlite3.Error as error:
            self._give_up(error)
            return None

    def put(self, key: bytes, reply: Reply) -> None:
        if self._db is not None:
            self._unwritten[key] = msgspec.json.encode(reply)
            if self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(_FLUSH_S, self._flush)

    def in_flight(self, key: bytes) -> asyncio.Event | None:
        """The end of the call that is fetching this reply, if there is one."""
        return self._in_flight.get(key)

    @contextmanager
    def fetching(self, key: bytes) -> Iterator[None]:
        ended = self._in_flight[key] = asyncio.Event()
        try:
            yield
        finally:
            self._in_flight.pop(key, None)
            ended.set()

    def close(self) -> None:
        self._flush()
        if self._db is not None:
            self._db.close()
            self._db = None

    def _flush(self) -> None:
        rows = self._unwritten
        self._unwritten = {}
        self._timer = None
        if self._db is None or not rows:
            return
        try:
            with self._db:
                self._db.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", rows.items())
        except sqlite3.Error as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        logging.getLogger("harness").warning(
            "Going on without the cache: %s: %s\n"
            "  fix: delete that file, or set HARNESS_CACHE_DIR to a writable folder",
            self._path,
            error,
        )
        if self._db is not None:
            self._db.close()
            self._db = None


class Cached:
    def __init__(
        self, model: Model, spec: ModelSpec, cache: Cache, weights: Callable[[], Awaitable[str]]
    ) -> None:
        """`weights` tells apart the models that have had this name, as far as that is known."""
        self._model = model
        self._cache = cache
        self._weights = weights
        fields = {"provider", "model", "api", "base_url", "args"}
        self._spec = spec.model_dump_json(include=fields, fallback=repr) + spec.code
        self._reads_samples = spec.provider == "py"

    async def reply(self, request: Request) -> Reply:
        weights = await self._weights()
        key = self._key(request, weights)
        # It waits only once, or equal calls that keep failing would go one at a time.
        if equal_call := self._cache.in_flight(key):
            await equal_call.wait()
        if (reply := self._cache.get(key)) and _is_reusable(reply, request):
            reply.cached = True
            return reply
        with self._cache.fetching(key):
            return await self._fetch(request, key, weights)

    async def _fetch(self, request: Request, key: bytes, weights: str) -> Reply:
        reply = await self._model.reply(request)
        # With its secret removed, an answer could get another score the next time.
        if _is_reusable(reply, request) and not holds_secret(reply):
            # A server that was still starting may have named its weights since.
            now = await self._weights()
            self._cache.put(key if now == weights else self._key(request, now), reply)
        return reply

    def _key(self, request: Request, weights: str) -> bytes:
        """A part is added only where it applies, so that the other keys stay as they are."""
        content = request.content
        if request.occurrence and (request.defaults | request.params).get("temperature") != 0:
            content["occurrence"] = request.occurrence
        if self._reads_samples and request.sample:
            content["sample"] = repr(request.sample)
        model = (self._spec + weights).encode(errors="replace")
        return hashlib.sha256(model + msgspec.json.encode(content)).digest()


def _is_reusable(reply: Reply, request: Request) -> bool:
    return request.reusable is None or request.reusable(reply)
