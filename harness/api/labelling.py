"""Write a blind sheet for people to label, and store what they have labelled."""

from pathlib import Path
from typing import Literal, overload

from harness.api.keywords import Data, PathName
from harness.errors import user_error
from harness.labelling.queue import Queue
from harness.labelling.sheet import Sheet, check_new, write_sheet
from harness.labelling.sources import Added, NewOrder, add_file
from harness.labelling.store import LabelStore, Registries
from harness.runs.resolve import dataset_of
from harness.store.run import RunLike, StoredRun


@overload
def labels(
    run: RunLike,
    candidate: RunLike | None = None,
    *,
    output: PathName,
    n: int = 100,
    annotator: str | None = None,
    fresh: bool = False,
    grader: str | None = None,
    registry: Registries = None,
) -> Sheet: ...


@overload
def labels(
    run: RunLike | None = None,
    candidate: RunLike | None = None,
    *,
    add: Data,
    annotator: str | None = None,
    grader: str | None = None,
    registry: Registries = None,
) -> Added: ...


@overload
def labels(
    run: RunLike,
    candidate: RunLike | None = None,
    *,
    fresh: Literal[True],
    registry: Registries = None,
) -> NewOrder: ...


def labels(
    run: RunLike | None = None,
    candidate: RunLike | None = None,
    *,
    output: PathName | None = None,
    n: int = 100,
    add: Data | None = None,
    annotator: str | None = None,
    fresh: bool = False,
    grader: str | None = None,
    registry: Registries = None,
) -> Sheet | Added | NewOrder:
    """Writes `output`, a sheet of `n` random samples, or stores the labels of the file `add`.

    With a `candidate`, only samples whose answers differ are drawn. `fresh` starts a new order.
    """
    runs = [StoredRun(each).only_eval for each in (run, candidate) if each is not None]
    store = LabelStore.of(*runs, registry=registry)
    annotator = (annotator or "").strip()

    def queue() -> Queue:
        return Queue(runs[0], runs[1] if len(runs) > 1 else None, grader, store)

    if add is not None:
        if output or fresh:
            raise user_error("--add writes no sheet and starts no order", "use two commands")
        given = dataset_of(add.path if isinstance(add, StoredRun) else add)
        return add_file(given, store, queue() if runs else None, annotator)
    if annotator and not output:
        raise user_error("--annotator names whose sheet it is", "add -o FILE or --add FILE")
    if not (runs and (output or fresh)):
        fix = "write a sheet with `harness labels RUN -o FILE`, or store one with --add FILE"
        raise user_error("there is nothing to do", fix)
    if output:
        check_new(Path(output).expanduser())
    if not isinstance(n, int) or n < 1:
        raise user_error(f"n is {n!r}", "give a whole number above 0, such as 100")
    if fresh:
        store.start_new_order(max(runs, key=lambda each: each.manifest.created))
    if not output:
        return NewOrder(str(runs[-1].path), runs[-1].manifest.name)
    return write_sheet(_not_empty(queue()), n, Path(output).expanduser(), annotator)


def _not_empty(queue: Queue) -> Queue:
    if not queue.entries and queue.is_paired and queue.pairs:
        raise user_error("the runs gave the same answers, so people would find no difference")
    if not queue.entries:
        fix = "finish the run with `harness resume`; two runs need the same samples"
        raise user_error("there is no graded answer to label", fix, queue.question.run.path)
    return queue
