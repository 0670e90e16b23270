"""What `oaieval` and `oaievalset` do with their flags."""

import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir
from typing import Any, Literal, TextIO

from harness.analysis.summary import summarise_set
from harness.api.blocking import wait_for
from harness.api.running import carry_out
from harness.cli.output import exit_with, note, show
from harness.compat.model_entries import SECRET_NAME
from harness.compat.record_file import final_report, run_id, write_record
from harness.core.identity import digest
from harness.errors import Problems, user_error
from harness.reports.run import Run
from harness.reports.summary import summary_text
from harness.runs.folder import RUNS, earlier_runs
from harness.runs.options import RunOptions
from harness.runs.plan import Plan, plan_eval
from harness.runs.resolve import Resolver
from harness.specs.graders import judge_stages
from harness.specs.model import ModelSpec

_TEXT_MODELS = re.compile(
    r"gpt-3\.5-turbo-instruct.*|gpt-4-base|(ft:|text-)?(davinci|babbage)-00.*"
)


def dummy(prompt: object) -> str:
    return "This is a dummy response."


class Command:
    def __init__(self, flags: Namespace) -> None:
        if flags.http_run or not flags.local_run:
            cause = "recording over HTTP or to Snowflake is not supported"
            raise user_error(cause, "drop that flag, and upload the file at --record_path")
        self._flags = flags
        self._threads = _threads()
        self._options = RunOptions(
            limit=flags.max_samples,
            concurrency=self._threads,
            cache="judge" if flags.cache else "off",
            progress=os.environ.get("EVALS_SHOW_EVAL_PROGRESS") != "",
        )
        self._resolver = Resolver(_registries(flags.registry_path))
        self._registry = self._resolver.registry
        self._models = [self._model(name) for name in flags.models.split(",")]
        self._record_mode: Literal["w", "a"] = "w"

    def run_eval(self) -> None:
        run = self._run(self._plan(self._flags.name), out=None)
        show(run.figures, False, summary_text)
        exit_with(run.figures.complete)

    def run_set(self) -> None:
        members, weights, notes = self._resolver.eval_set(self._flags.name)
        for text in notes:
            note(text)
        problems = Problems()
        plans = []
        runs = {}
        for member in members:
            with problems.collect():
                plans.append(self._plan(member))
        for plan in plans:
            if self._flags.exit_on_error:
                problems.raise_any()
            with problems.collect():
                runs[plan.name] = self._run(plan, self._folder(plan))
        summaries = {name: run.figures for name, run in runs.items()}
        if problems:
            for summary in summaries.values():  # A mean over some members is not the set's score.
                show(summary, False, summary_text)
            problems.raise_any()
        summary = summarise_set(self._flags.name, RUNS, runs, summaries, weights)
        show(summary, False, summary_text)
        exit_with(summary.complete)

    def _model(self, name: str) -> ModelSpec:
        if name == "dummy":
            return ModelSpec(name=name, provider="py", model=f"{__name__}.dummy")
        model = self._registry.model(name, self._flags.completion_args)
        if model.provider == "completion_fn":
            return model.but(concurrency=self._threads)
        return model.but(api="completions") if _TEXT_MODELS.fullmatch(name) else model

    def _plan(self, name: str) -> Plan:
        flags = self._flags
        models = self._models
        judge = None
        spec = self._registry.eval(name, flags.extra_eval_params, flags.seed)
        if len(models) > 1 and any(map(judge_stages, spec.named_graders.values())):
            *models, judge = models
        graders = spec.named_graders.items()
        spec = spec.with_graders(
            {n: self._resolver.with_judges(g, models, judge) for n, g in graders}
        )
        overrides = flags.extra_eval_params
        checked = plan_eval(self._resolver, spec, models, self._options, overrides, shuffled=True)
        return Plan(spec.name, [checked], self._resolver)

    def _folder(self, plan: Plan) -> Path:
        """The latest run of this eval by oaievalset if it is to be resumed, or a new folder."""
        name = _file_name(plan.name)
        if self._flags.resume:
            for earlier in earlier_runs(plan, f"{name}-{'[0-9a-f]' * 12}"):
                note(f"Keeping what {earlier.path} holds. To ask again, pass --no-resume.")
                return earlier.path
        suffix = digest(self._flags.models, plan.evals[0].fingerprint)[:12]
        return RUNS / f"{datetime.now():%Y%m%d-%H%M%S.%f}-{name}-{suffix}"

    def _run(self, plan: Plan, out: Path | None) -> Run:
        flags = self._flags
        record_path = None if flags.dry_run else flags.record_path
        for path in filter(None, [record_path, flags.log_to_file]):
            with _opened(path, "a"):  # Finds a bad path before anything is spent.
                pass
        if record_path:
            _refuse_other_file(Path(record_path))
        try:
            run = wait_for(carry_out(plan, self._options.but(out=out)))
        except KeyboardInterrupt:
            export = f"harness report RUN --format openai-evals -o {flags.record_path or 'FILE'}"
            alone = f"No record was written. Once the run is finished: {export}"
            note("To finish the whole set, repeat this command." if out else alone)
            raise
        lines = ["Final report:", *(f"{key}: {value}" for key, value in final_report(run).items())]
        if not flags.dry_run:
            name = _file_name(f"{run_id(run)}_{flags.models}_{plan.name if out else flags.name}")
            path = flags.record_path or Path(gettempdir(), "evallogs", f"{name}.jsonl")
            with _opened(path, self._record_mode) as file:
                write_record(run, file, self._config(plan.name), flags.user)
            self._record_mode = "a" if flags.record_path else "w"  # A set's evals share the file.
            lines.insert(0, f"Logged to {path}")
        if flags.log_to_file:
            with _opened(flags.log_to_file, "a") as file:
                print(*lines, sep="\n", file=file)
        else:
            note("\n".join(lines))
        return run

    def _config(self, name: str) -> dict[str, Any]:
        flags = self._flags
        entry, given = self._registry.resolve("evals", name)
        command = [Path(sys.argv[0]).name, *sys.argv[1:]]
        for key, value in flags.completion_args.items():
            if SECRET_NAME.search(key):
                command = [word.replace(f"={value}", "=...") for word in command]
        return {
            "completion_fns": flags.models.split(","),
            "eval_spec": {
                "cls": given.get("class"),
                "registry_path": str(entry.file.parent.parent),
                "args": (given.get("args") or {}) | flags.extra_eval_params,
                "key": name,
                "group": entry.file.stem,
            },
            "seed": flags.seed,
            "command": shlex.join(command),
            "initial_settings": {
                "visible": flags.max_samples is None if flags.visible is None else flags.visible
            },
        }


def _registries(given: list[str]) -> Iterator[Path]:
    """The registries given, followed by those that OpenAI Evals reads by default."""
    for folder in map(Path, given):
        if folder.expanduser().is_dir():
            yield folder
        else:
            note(f"There is no registry at {folder}.")
    installed = find_spec("evals")
    packages = ["evals", *((installed and installed.submodule_search_locations) or ())]
    usual = [Path.home() / ".evals", *(Path(package, "registry") for package in packages)]
    yield from filter(Path.is_dir, usual)


def _threads() -> int | None:
    if os.environ.get("EVALS_SEQUENTIAL", "").lower() in ("1", "true", "yes"):
        return 1
    threads = os.environ.get("EVALS_THREADS", "").strip()
    if threads and not (threads.isdecimal() and int(threads)):
        raise user_error(f"EVALS_THREADS is {threads!r}", "set it to a whole number above 0")
    return int(threads) if threads else None


def _refuse_other_file(path: Path) -> None:
    """It could be the eval's own samples. A pipe or a device has no size."""
    if path.stat().st_size:
        with path.open("rb") as file:
            if b'"spec"' not in file.read(10):
                raise user_error("the file exists, and is no record", "choose another path", path)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.,+-]", "-", text)[:150]


@contextmanager
def _opened(path: str | Path, mode: Literal["w", "a"]) -> Iterator[TextIO]:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open(mode, encoding="utf-8", errors="backslashreplace") as file:
            yield file
    except OSError as error:
        raise user_error(
            f"cannot be written: {error.strerror}", "choose another path", path
        ) from None
