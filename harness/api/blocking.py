"""Waits for a coroutine from ordinary code."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_GENTLE_INTERRUPTS = 2


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_thread(work)
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        return asyncio.run(work)
    try:
        return asyncio.run(_until_interrupted(work))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def _until_interrupted(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the work, so that it ends at an `await` and not in the middle of a step."""
    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    assert task

    def interrupt(*_: object) -> None:
        if task.cancelling() >= _GENTLE_INTERRUPTS:
            raise KeyboardInterrupt  # The user's own code may be blocking the loop.
        task.cancel()
        loop.call_soon_threadsafe(lambda: None)

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        return await work
    finally:
        signal.signal(signal.SIGINT, before)


def _in_a_thread(work: Coroutine[Any, Any, T]) -> T:
    """A notebook's thread runs a loop already, and loops do not nest."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(task.cancel)
                raise
    finally:
        loop.close()
