"""Sets up the process in which a command runs, and ends it."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from harness.cli.output import Exit, discard_stdout, note
from harness.errors import HarnessError
from harness.secrets import scrub_message

_OPEN_FILES = 4096


def as_program(command: Callable[[], object]) -> NoReturn:
    """Runs a command as a whole process: an error becomes a message and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Imports and calls in flight make many objects and few cycles, so collect less often.
    gc.set_threshold(200_000, 20, 100)
    # Looking for plugins, which we do not use, reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # The idle threads of NumPy's linear algebra would spin for as long as importing it takes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    _allow_more_sockets()
    _treat_sigterm_as_ctrl_c()
    try:
        command()
    except HarnessError as error:
        note(str(error))
        sys.exit(Exit.ERROR)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        discard_stdout()
    except OSError as error:
        note(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(Exit.ERROR)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except Exception:  # A fault of ours, whose traceback may quote a secret.
        note(scrub_message(traceback.format_exc()))
        sys.exit(Exit.ERROR)
    finally:
        gc.freeze()  # Spares the interpreter a last collection of every module.
    sys.exit(Exit.DONE)


def _treat_sigterm_as_ctrl_c() -> None:
    """Slurm, Docker and CI stop a job with SIGTERM, and may start it with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def _allow_more_sockets() -> None:
    """The usual limit on open files, 256 on macOS, would cap the calls in flight."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            wanted = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
