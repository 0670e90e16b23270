"""Models that outlast any run, so that all callers in a process share their clients and limits.

They live on an event loop in a thread of their own, since a client belongs to one loop.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from harness.core.calls import Call, Request
from harness.models.pool import CacheMode, ModelPool
from harness.specs.model import ModelSpec

T = TypeVar("T")
_CLOSING_S = 5


class LastingModels:
    _loop: asyncio.AbstractEventLoop | None

    def __init__(self) -> None:
        self._forget()
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
            os.register_at_fork(after_in_child=self._forget)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """It is safe to call this from any thread. Cancelling the future cancels the work."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="harness", daemon=True).start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def ask(self, model: ModelSpec, request: Request, cache: CacheMode) -> Call:
        """Calls the model. Only work that was submitted to this object may use it."""
        # A client keeps the key that it was made with, and a cache its folder.
        variables = (model.api_key_env or "", "HARNESS_CACHE_DIR")
        key = (model.base_url, *(os.environ.get(name) for name in variables))
        if (pool := self._pools.get(key)) is None:
            pool = self._pools[key] = ModelPool(is_for_a_run=False)
        return await pool.ask_judge(model, request, cache)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._loop = None
        self._pools: dict[tuple[str | None, ...], ModelPool] = {}

    def _close(self) -> None:
        for pool in list(self._pools.values()):
            with suppress(TimeoutError):
                self.submit(pool.close()).result(_CLOSING_S)


lasting = LastingModels()
