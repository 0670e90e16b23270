"""What a command prints, and the status with which it exits."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, NoReturn, TypeVar

from harness.secrets import scrub_json, scrub_text

if TYPE_CHECKING:
    from harness.analysis.figures import Gate

T = TypeVar("T")


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    ERROR = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def show(result: T, as_json: bool, as_text: Callable[[T], str]) -> None:
    import msgspec

    from harness.core.messages import printable

    if as_json:  # Python's own encoder writes ASCII, which any terminal can take.
        plain = msgspec.json.decode(scrub_json(msgspec.json.encode(result)))
        text = json.dumps(plain)
        stream = sys.__stdout__
    else:
        text = printable(scrub_text(as_text(result)))
        stream = None
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # A reader such as `head` has seen enough. A gate's status still holds.
        discard_stdout()


def discard_stdout() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def reserve_stdout(as_json: bool) -> bool:
    """Under `--json`, what a user's function prints goes to standard error."""
    if as_json:
        sys.stdout = sys.stderr
    return as_json


def note(text: str) -> None:
    from harness.core.messages import printable

    print(printable(scrub_text(text)), file=sys.stderr)


def exit_with(complete: bool, gates: Iterable["Gate | None"] = ()) -> NoReturn:
    """A gate counts all that went ungraded at its worst, so one that passes is enough."""
    statuses = {gate.status for gate in gates if gate}
    if statuses & {"failed", "undecided"}:
        sys.exit(Exit.GATE_FAILED)
    is_done = statuses == {"passed"} if statuses else complete
    sys.exit(Exit.DONE if is_done else Exit.INCOMPLETE)
