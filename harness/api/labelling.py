"""Write a blind sheet for people to label."""

from os import PathLike
from pathlib import Path

from harness.analysis.queue import Queue
from harness.errors import user_error
from harness.reports.sheet import Sheet, write_sheet
from harness.store.run import RunLike, StoredRun


def labels(
    run: RunLike,
    candidate: RunLike | None = None,
    *,
    output: str | PathLike[str],
    n: int = 100,
    grader: str | None = None,
) -> Sheet:
    """Writes `output`, a sheet of `n` random samples.

    With a `candidate`, only samples whose answers differ are drawn. Once people have filled in
    `choice`, the file is the `labels` of `correct` or `compare`.
    """
    if not isinstance(n, int) or n < 1:
        raise user_error(f"n is {n!r}", "give a whole number above 0, such as 100")
    queue = Queue(
        StoredRun(run).only_eval, StoredRun(candidate).only_eval if candidate else None, grader
    )
    if not queue.entries and candidate is not None and queue.pairs:
        raise user_error("the runs gave the same answers, so people would find no difference")
    if not queue.entries:
        fix = "finish the run with `harness resume`; two runs need the same samples"
        raise user_error("there is no graded answer to label", fix, queue.question.run.path)
    return write_sheet(queue, n, Path(output).expanduser())
