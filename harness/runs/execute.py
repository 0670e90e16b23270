"""The one way in which a plan becomes a stored run."""

import shutil
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from msgspec.structs import replace

from harness.analysis.summary import summarise
from harness.core.calls import BudgetSpent
from harness.errors import user_error
from harness.models.budget import unmetered
from harness.models.pool import ModelPool
from harness.runs.engine import Engine
from harness.runs.folder import Folder, earlier_runs, new_folder
from harness.runs.own_metrics import compute_metrics
from harness.runs.runner import EvalRunner
from harness.runs.scheduler import Scheduler
from harness.runs.stopping import StopRule
from harness.store.lock import locked
from harness.store.log import write_error
from harness.store.manifest import JOURNAL, MANIFEST, State
from harness.store.run import StoredRun


async def execute(
    engine: Engine, resuming: bool = False, rule: StopRule | None = None, only: Path | None = None
) -> StoredRun:
    """Starts the engine's plan, or continues it if `options.out` holds it already.

    `only` is the folder of the one member whose samples are wanted.
    """
    plan = engine.plan
    watcher = engine.watcher
    for note in [*plan.notes, *(note for each in plan.evals for note in each.notes)]:
        watcher.note(note)
    given = engine.options.out or _unfinished_with_work_elsewhere(engine)
    out = given
    stopped = True
    try:
        out = out or new_folder(plan)
        out.mkdir(parents=True, exist_ok=True)
        folder = Folder(out, engine)
        with locked(out):
            continued = folder.holds_work() and (out / MANIFEST).exists()
            # `resume` may bring another gate, so it works the outcome out again from the records.
            if continued and _is_over(StoredRun(out), resuming, bool(rule)):
                _show_again(folder, engine, resuming)
            else:
                _refuse_member(out)
                with engine.pool(out) as pool:
                    try:
                        await _run(folder, engine, pool, rule, only)
                    finally:
                        await pool.close()
        stopped = False
    except OSError as error:
        raise write_error(error, out or Path()) from None
    finally:
        if stopped and out and not given and not Folder(out, engine).holds_work():
            shutil.rmtree(out)
    return StoredRun(out)


def finish(out: Path, unless_whole: State, rule: StopRule | None = None) -> None:
    """Stores the state and the summary in each manifest."""
    run = StoredRun(out)
    if rule:
        for part, tracker in zip(run.parts, rule.trackers, strict=False):
            replace(part.manifest, stop=tracker.stop).write(part.path)
    for folder in [*(member.path for member in run.members.values()), out]:
        _store_summary(StoredRun(folder), unless_whole)


def _store_summary(run: StoredRun, unless_whole: State) -> None:
    summary = summarise(run)
    # A sample on which a grader raised is graded again from the journal's answer.
    if summary.samples.whole and not summary.exceptions:
        (run.path / JOURNAL).unlink(missing_ok=True)
    state = unless_whole
    if summary.samples.whole:
        state = "finished"
    elif summary.stopped_early and summary.complete:
        state = "stopped"
    replace(
        run.manifest,
        state=state,
        summary=replace(summary, subsets={}).as_json(),  # Each member stores its own.
        checksum=run.checksum,
    ).write(run.path)


def _refuse_member(out: Path) -> None:
    if (out / MANIFEST).exists() and (owner := StoredRun(out).owner):
        cause = f"this is a member of {owner.path}, which holds its cap and its batches"
        raise user_error(cause, f"to finish it: harness resume {out}", out)


def _is_over(run: StoredRun, resuming: bool, may_stop: bool) -> bool:
    if resuming:
        return run.counts.whole and not run.has_code_to_run
    return run.counts.whole or (may_stop and run.state == "stopped")


def _unfinished_with_work_elsewhere(engine: Engine) -> Path | None:
    """The last run of the same command, if it is unfinished and has batches out.

    Without `--out` a command starts anew, as other weights may stand behind a model's name.
    """
    for twin in earlier_runs(engine.plan, newest_only=True):
        if twin.manifest.state in ("finished", "stopped"):
            break
        if engine.has_work_elsewhere(twin.path):
            engine.watcher.note(f"Continuing {twin.path}, so as not to pay for its batches again.")
            return twin.path
        engine.watcher.note(
            f"This starts anew. To finish the last run instead: harness resume {twin.path}"
        )
    return None


def _show_again(folder: Folder, engine: Engine, resuming: bool) -> None:
    """A finished run needs no key and no model. A gate on it would pass on old answers."""
    folder.check_same_run(code=False)
    options = engine.options
    state = StoredRun(folder.path).manifest.state
    has_gate = options.has_gate or (engine.plan.has_gate and not options.no_gate)
    if has_gate and not resuming:
        raise user_error(
            "this run was finished before, so the gate would not test the model as it is now",
            f"choose another --out; to gate the stored answers: harness resume {folder.path}"
            + options.decision_flags,
            folder.path,
        )
    if not resuming:
        folder.check_same_run()
    if state != "finished":
        finish(folder.path, "incomplete")
    advice = "" if resuming else " To run anew, choose another --out."
    engine.watcher.note(f"{folder.path} was finished already.{advice}")


async def _run(
    folder: Folder, engine: Engine, pool: ModelPool, rule: StopRule | None, only: Path | None
) -> None:
    plan = engine.plan
    watcher = engine.watcher
    max_cost = engine.options.max_cost
    resume = f"harness resume {folder.path}{engine.flags}{engine.options.decision_flags}"
    # A missing key or a mistyped checkpoint is found before anything is written or billed.
    models = [(role, each.with_code(model)) for each in plan.evals for role, model in each.models()]
    if len({pool.open(model, role) for role, model in models}) > 1:
        await pool.load(watcher.note)  # A lone one can wait: the cache may have its replies.
    if max_cost is not None:
        for name in {model.name for _, model in models if unmetered(model)}:
            watcher.note(f"--max-cost does not count what {name} itself spends.")
    served = {model.name: await pool.identity(model) for _, model in models}
    parts = zip_longest(
        plan.names, plan.evals, folder.lay_out(served), rule.trackers if rule else ()
    )
    runners = [
        EvalRunner(name, each, engine.graders(each), path, pool, watcher, tracker)
        for name, each, path, tracker in parts
    ]
    # A batch holds the calls of all members, and none of its results may be dropped.
    if only and not engine.has_work_elsewhere(folder.path):
        runners = [each for each in runners if each.folder.samefile(only)]
    in_step = plan.kind == "table"
    watcher.begin(sum(each.plan.size.records for each in runners))
    try:
        await engine.drive(lambda: Scheduler(runners, lambda: pool.window, in_step).run())
    except BudgetSpent as call:
        watcher.note(
            f"Stopped, since {call} could pass --max-cost {max_cost:g}. "
            f"To go on: {resume} --max-cost USD (or none)"
        )
    except BaseException:
        if folder.holds_work():
            watcher.note(f"What is done is kept. To finish: {resume}")
            with suppress(OSError):  # The disk may be full; the records are what counts.
                finish(folder.path, "interrupted", rule)
        raise
    finally:
        watcher.end()
    for runner in runners:
        if runner.plan.metric_functions:
            part = StoredRun(runner.folder)
            metrics = compute_metrics(part, runner.plan.metric_functions)
            replace(part.manifest, metrics=metrics).write(part.path)
    finish(folder.path, "incomplete", rule)
