"""Worker processes for SymPy, which can take unbounded time and memory on one short answer.

They are plain subprocesses. `multiprocessing` would run the user's script again in each
(spawn), or copy locks that other threads hold (fork).
"""

import atexit
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from threading import Semaphore
from typing import IO, cast

from harness.errors import user_error
from harness.graders.maths.finding import Finding, unsure

SIZE = min(4, os.cpu_count() or 1)
_START = "import sys; sys.path[:] = sys.argv[1:]; from harness.graders.maths.worker import serve"


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"{_START}; serve()", *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must not end a check, which would pass for a timeout.
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        if not self._replies.readline():
            self.stop()
            raise user_error(
                "the maths worker did not start", "check that `import math_verify` works"
            )

    def ask(self, *request: object) -> Finding | None:
        """The worker's finding, or None if it ended instead of answering."""
        with suppress(OSError):
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        reply = self._replies.readline()
        return Finding(*json.loads(reply)) if reply else None

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()


class Pool:
    """Starts a worker when a check finds none free. Safe from any thread."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._slots = Semaphore(SIZE)
        # An event loop waits here. Its own threads must stay free to look up host names.
        self.threads = ThreadPoolExecutor(SIZE, "maths")

    def compare(self, gold: str, answer: str, places: int, timeout_s: float) -> Finding:
        with self._slots:
            while True:
                try:
                    worker = self._idle.pop()
                    reused = True
                except IndexError:
                    worker = _Worker()
                    reused = False
                started = time.monotonic()
                finding = None
                try:
                    finding = worker.ask(gold, answer, places, timeout_s)
                finally:
                    if not finding:
                        worker.stop()
                if finding:
                    self._idle.append(worker)
                    return finding
                if time.monotonic() - started >= timeout_s:
                    return unsure(f"timeout after {timeout_s:g} s")
                if not reused:  # One that was waiting may have died long before this check.
                    return unsure("the worker died")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()


@cache
def _pool_of(pid: int) -> Pool:
    return Pool()


def pool() -> Pool:
    """This process's pool. A forked child must not talk on its parent's pipes."""
    return _pool_of(os.getpid())


atexit.register(lambda: pool().close())
