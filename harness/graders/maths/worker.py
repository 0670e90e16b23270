"""The process that answers the pool: one JSON line in, one out, within limits."""

import faulthandler
import gc
import json
import os
import signal
import sys
from contextlib import suppress

from harness.graders.maths.comparison import AnswerComparison
from harness.graders.maths.finding import unsure

MEMORY_BYTES = 2**30


def serve() -> None:
    replies = sys.stdout
    sys.stdout = sys.stderr
    _limit()
    gc.disable()  # Walking SymPy's and the parser's tables again and again frees nothing.
    from harness.graders.maths.symbolic import algebra

    algebra("x + 1", r"\frac{1}{2}", 0)  # The first parse is slow, and no check should pay for it.
    gc.freeze()
    gc.enable()
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        gold, answer, places, timeout_s = json.loads(line)
        # This watchdog needs no GIL, so it also ends a check that is stuck in C.
        faulthandler.dump_traceback_later(timeout_s, exit=True)
        try:
            finding = AnswerComparison(places, algebra).compare(gold, answer)
        except MemoryError:
            finding = unsure("out of memory")
        except Exception as error:  # The parser and SymPy raise every kind, bare ones too.
            finding = unsure(f"cannot be read as mathematics ({type(error).__name__})")
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(finding), file=replies, flush=True)


def _limit() -> None:
    """Caps the memory, and ends the process once its parent is gone, even in mid-check."""
    if sys.platform == "win32":
        return
    import resource

    with suppress(ValueError):  # A lower limit is in force, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    parent = os.getppid()

    def exit_if_orphaned(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(1)

    signal.signal(signal.SIGALRM, exit_if_orphaned)
    signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
