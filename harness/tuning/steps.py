"""A tuning's folder. Each step is a stored run inside it, named after what it asks.

The search is deterministic, so a repeated command finds its finished steps and goes on from there.
"""

from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from harness.analysis.figures import Usage
from harness.analysis.summary import summary_of
from harness.analysis.usage import spending, total_usage
from harness.core.identity import digest
from harness.errors import user_error
from harness.reports.progress import ProgressDisplay
from harness.reports.text import plural
from harness.runs.engine import Engine
from harness.runs.eval_plan import EvalPlan
from harness.runs.execute import execute
from harness.runs.options import RunOptions
from harness.runs.plan import Plan, plan_eval
from harness.runs.resolve import Resolver, dataset_of
from harness.secrets import scrub_text
from harness.specs.eval import EvalSpec
from harness.specs.graders import JudgeGraderSpec
from harness.specs.judge import JudgeSpec
from harness.specs.model import ModelSpec
from harness.store.lock import locked
from harness.store.log import UNREADABLE, replacing, write_error
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun
from harness.tuning import TUNING
from harness.tuning.halves import GROUP, LabelledRow

MAX_FAILED = 0.1
"""Past this share of a step's rows, failed calls are an outage rather than a few bad rows."""


T = TypeVar("T")


class Wait(Protocol):
    """Runs a coroutine from ordinary code, which GEPA's search is."""

    def __call__(self, work: Coroutine[Any, Any, T]) -> T: ...


class Stopped(Exception):
    """A step could not be finished. The message says why."""


class Plans:
    """Plans the runs of one judge's variants, and of the writer."""

    def __init__(self, resolver: Resolver, original: EvalPlan) -> None:
        grader = original.spec.eval.grader
        assert isinstance(grader, JudgeGraderSpec)
        self.resolver = resolver
        self.grader = grader

    def judging(self, spec: JudgeSpec, rows: Sequence[LabelledRow]) -> EvalPlan:
        labelled = EvalSpec(
            name=spec.name or "judge",
            dataset=dataset_of([row.fields for row in rows]),
            grader=self.grader.but(spec=spec),
            metaeval=True,
            cluster=GROUP,
        )
        return plan_eval(self.resolver, labelled, (), RunOptions())

    def writing(self, writer: ModelSpec, prompt: str) -> EvalPlan:
        """The writer's call is a run too, so that it is stored, billed and resumed as any other."""
        has_a_block = {"name": "writer", "grader": {"type": "regex", "pattern": "```"}}
        options = RunOptions(data=[{"input": scrub_text(prompt)}])
        return plan_eval(self.resolver, self.resolver.eval(has_a_block), [writer], options)


class _StoredTuning(msgspec.Struct):
    identity: dict[str, str]
    options: dict[str, Any]


class Steps:
    def __init__(self, path: Path, plans: Plans, options: RunOptions, wait: Wait) -> None:
        self.path = path
        self.plans = plans
        self._options = options
        self._wait = wait
        self._progress = _StepProgress(options.progress, path)
        self._usage: dict[Path, Usage] = {}
        self._taken: set[Path] = set()
        self.failed = 0
        """The verdicts that failed, in the steps taken so far."""

    @contextmanager
    def opened(self, identity: Mapping[str, str]) -> Iterator[None]:
        """`identity` has a digest of each thing that must not change while a tuning goes on."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with locked(self.path):
                self._read_usage()
                self._claim(dict(identity))
                yield
        except OSError as error:
            raise write_error(error, self.path) from None

    @property
    def usage(self) -> Usage:
        return total_usage(use for each in self._usage.values() for use in each.models)

    def holds_work(self) -> bool:
        self._read_usage()
        return self.usage.calls > 0

    def note(self, text: str) -> None:
        self._progress.note(text)

    def judge(self, title: str, spec: JudgeSpec, rows: Sequence[LabelledRow]) -> StoredRun:
        if self._options.progress:
            self.note(f"Judging {plural(len(rows), 'row')}: {title}.")
        run = self._run("judge", self.plans.judging(spec, rows), self._options)
        if (failed := run.counts.failed) > max(1, MAX_FAILED * len(rows)):
            raise Stopped(f"{failed:,} of {len(rows):,} rows failed ({_cause(run)})")
        self.failed += failed
        return run

    def write(self, writer: ModelSpec, prompt: str) -> str:
        # A new rewrite would have every verdict after it billed again, so it is cached with them.
        with_verdicts = self._options.cache == "judge" and not writer.is_users_code
        options = self._options.but(cache="all") if with_verdicts else self._options
        run = self._run("writer", self.plans.writing(writer, prompt), options)
        if run.counts.failed:
            raise Stopped(f"the writer's call failed ({_cause(run)})")
        return str(next(run.records()).sample["completion"])

    def check_writer(self, writer: ModelSpec) -> None:
        """Finds a missing key or price before the judge's calls are billed."""

        async def open_it() -> None:
            engine = self._engine(self.plans.writing(writer, "?"), self._options)
            with engine.pool(self.path) as pool:
                try:
                    pool.open(writer, "model")
                finally:
                    await pool.close()

        self._wait(open_it())

    def _run(self, kind: str, plan: EvalPlan, options: RunOptions) -> StoredRun:
        graders = plan.spec.eval.named_graders.values()
        specs = [
            each.spec.model_dump(exclude_defaults=True) for each in graders if each.type == "judge"
        ]
        key = digest(specs, [model.name for _, model in plan.models()], plan.fingerprint)
        out = self.path / f"{kind}-{key[:12]}"
        limit = options.max_cost
        others = (spending(StoredRun(path)) for path in self._usage if path != out)
        spent = sum(spend.most_usd for each in others for spend in each.values())
        left = None if limit is None else max(limit - spent, 0)
        # Within one command, even a function with no importable name is known to be the same.
        is_same_code = options.allow_code_change or out in self._taken
        options = options.but(out=out, max_cost=left, allow_code_change=is_same_code)
        run = self._wait(execute(self._engine(plan, options)))
        self._taken.add(out)
        self._usage[out] = summary_of(run).usage
        if run.counts.unrun:
            raise Stopped("the next call needs a higher --max-cost")
        return run

    def _engine(self, plan: EvalPlan, options: RunOptions) -> Engine:
        return Engine(
            Plan(plan.spec.eval.name, [plan], self.plans.resolver), options, self._progress
        )

    def _read_usage(self) -> None:
        folders = (manifest.parent for manifest in sorted(self.path.glob(f"*/{MANIFEST}")))
        self._usage = {folder: summary_of(StoredRun(folder)).usage for folder in folders}

    def _claim(self, identity: dict[str, str]) -> None:
        """A tuning that has paid for nothing, as after a mistyped model name, may be replaced."""
        file = self.path / TUNING
        fix = "choose another --out"
        if (self.path / MANIFEST).exists() or (self._usage and not file.exists()):
            raise user_error("the folder holds a run, not a tuning", fix, self.path)
        if file.exists():
            try:
                stored = msgspec.json.decode(file.read_bytes(), type=_StoredTuning)
            except UNREADABLE as error:
                raise user_error(f"the file is damaged: {error}", fix, file) from None
            changed = [name for name in identity if identity[name] != stored.identity.get(name)]
            if changed and self.usage.calls:
                cause = f"this is another tuning; what differs is {' and '.join(changed)}"
                raise user_error(cause, f"undo the change to continue it, or {fix}", self.path)
            self._options = self._options.over(stored.options)
        with replacing(file) as draft:
            draft.write_bytes(msgspec.json.encode(_StoredTuning(identity, self._options.kept)))


class _StepProgress(ProgressDisplay):
    """Says each thing once, and gives no advice on a step's folder: the tuning gives its own."""

    def __init__(self, shown: bool, folder: Path) -> None:
        super().__init__(shown)
        self._steps = [str(folder / kind) for kind in ("judge-", "writer-")]
        self._said: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self._said and not any(step in text for step in self._steps):
            super().note(text)
        self._said.add(text)


def _cause(run: StoredRun) -> str:
    return next(iter(summary_of(run).failures), "see " + str(run.path))
