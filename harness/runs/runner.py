"""Takes one eval's samples from the plan to records: respond, grade, store."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from harness.core.arrays import Floats
from harness.core.calls import (
    Account,
    Call,
    CallFailed,
    Deferred,
    Reply,
    Request,
    Role,
    without_secrets,
)
from harness.core.identity import key_of
from harness.core.records import Grade, Outcome, Record, Sample
from harness.errors import HarnessError, Problem
from harness.graders.graders import Graders
from harness.models.pool import ModelPool
from harness.runs.eval_plan import EvalPlan
from harness.runs.stopping import Tracker
from harness.secrets import holds_secret
from harness.specs.graders import judge_stages
from harness.specs.model import ModelSpec
from harness.specs.run import RunSpec
from harness.store.journal import Arrival, Journal, call_key
from harness.store.log import Log
from harness.store.manifest import JOURNAL, RECORDS
from harness.store.run import StoredRun
from harness.store.table import Counts, RecordTable


class Watcher(Protocol):
    """Follows a run as it goes."""

    def note(self, text: str) -> None: ...

    def begin(self, total: int) -> None: ...

    def catch_up(self, counts: Counts, scores: Floats) -> None:
        """Hears of the records from before. Those that failed will be run again."""

    def advance(self, outcome: Outcome) -> None: ...

    def end(self) -> None: ...


class EvalRunner:
    def __init__(
        self,
        name: str,
        plan: EvalPlan,
        graders: Graders,
        folder: Path,
        pool: ModelPool,
        watcher: Watcher,
        tracker: Tracker | None = None,
    ) -> None:
        """`name` tells it from the other runners of its plan. A `tracker` may stop it early."""
        self._name = name
        self.plan = plan
        self.folder = folder
        self._tracker = tracker
        self._graders = graders
        self._pool = pool
        self._watcher = watcher
        self._models = {
            (role, spec.name): pool.open(plan.with_code(spec), role) for role, spec in plan.models()
        }
        self._done: bytearray | None = None
        self._with_secrets: dict[str, Reply] = {}
        """The replies that the journal does not hold in full."""
        self._occurrences: dict[int, int] = {}
        self._numbers_duplicates = pool.cache_mode == "all" or _has_sampling_judge(plan.spec)
        preparer = plan.preparer
        self.on_trial = bool(preparer.awaiting_app or preparer.names.unknown(with_optional=False))
        """Samples run one at a time until an answer has brought the fields that graders read."""
        self.in_flight = 0
        self.aborted = False

    @property
    def stopping(self) -> bool:
        """Whether the run is ending, so that no further call starts."""
        return self.aborted or (self._tracker is not None and self._tracker.settled)

    @property
    def has_room(self) -> bool:
        """Whether it can take another sample, if the models can."""
        if self.on_trial:
            return not self.in_flight
        return self._tracker is None or self.in_flight < self._tracker.most_in_flight

    @contextmanager
    def opened(self, on_reply: Callable[[], None]) -> Iterator[None]:
        self._on_reply = on_reply
        with ExitStack() as stack:
            self._records = stack.enter_context(closing(Log(self.folder / RECORDS)))
            if self._done is None:
                self._done = self._take_over(StoredRun(self.folder).table)
            self._journal = stack.enter_context(
                closing(Journal(self.folder / JOURNAL, self._is_done))
            )
            yield

    def _take_over(self, table: RecordTable) -> bytearray:
        """Goes on from the records that the folder holds. Returns which positions are done."""
        is_done = ~(table.has_status("failed") | table.with_errors())
        scores = table.record_scores()[is_done]
        self._watcher.catch_up(table.counts(), scores[~np.isnan(scores)])
        if self._tracker:
            for record in table.records(np.flatnonzero(is_done)):
                self._tracker.add(record)
        size = (self.plan.size.rows or 0) * self.plan.spec.repeats
        return table.flags(is_done).ljust(size, b"\0")

    def pending(self) -> Iterator[Sample]:
        """The samples with no record, and those that failed the last time."""
        samples = self._numbered()
        if self._tracker:
            if self._numbers_duplicates:
                deque(samples, maxlen=0)  # The numbers go by the data's order, in any run.
            samples = self.plan.samples_at(self._tracker.order)
        for sample in samples:
            if self.stopping:
                break
            if not self._is_done(sample.row, sample.repeat):
                yield sample

    def _numbered(self) -> Iterator[Sample]:
        """Yields all samples. Notes how many earlier ones ask the same as each."""
        seen: Counter[int] = Counter()
        question = self.plan.spec.eval.answers.question
        for sample in self.plan.samples():
            if self._numbers_duplicates and not sample.repeat:
                key = key_of(question(sample.fields))
                seen[key] += 1
                if seen[key] > 1:
                    self._occurrences[sample.row] = seen[key] - 1
            yield sample

    async def run(self, given: Sample) -> None:
        sample = replace(given, fields=dict(given.fields), outputs=dict(given.outputs))
        calls = sample.calls = []
        asked: set[str] = set()
        try:
            await self.plan.responder.respond(
                sample, partial(self._ask, sample, asked, "model"), calls
            )
            if calls and (self.on_trial or self.plan.preparer.awaiting_app):
                self._check_app_fields(sample)
        except CallFailed as error:
            grade = Grade("failed", reason=str(error), passed=False)
            named = self._graders.without_answer(sample, grade, self.plan.responder.may_add)
        else:
            sample.scrubbed |= any(call.reply.scrubbed for call in calls)
            grade, named = await self._graders.grade(
                sample, partial(self._ask, sample, asked, "judge")
            )
        record = Record(
            id=sample.id,
            row=sample.row,
            repeat=sample.repeat,
            status=grade.status,
            score=grade.score,
            choice=grade.choice,
            sample=sample.fields,
            calls=calls,
            grade=grade,
            outputs=sample.outputs,
            named_grades=named,
            earlier_effort=sample.earlier_effort,
        )
        record.scrubbed = sample.scrubbed or holds_secret(record)
        self._records.append(record)
        self._finish(record)

    async def _ask(
        self, sample: Sample, asked: set[str], role: Role, model: ModelSpec, request: Request
    ) -> Call:
        """Each reply is journalled as it arrives, so that none is paid for twice.

        `asked` holds the keys of the sample's calls so far.
        """
        key = call_key(sample, role, model.name, request)
        reply = self._with_secrets.get(key) or self._journal.find(key)
        if reply and key in asked:  # One reply serves both, as with a pair of equal answers.
            reply = replace(reply, cached=True)
        asked.add(key)
        if reply and reply.scrubbed and role == "model" and self._graders.with_rules:
            reply = None  # A rule needs the true answer, which is worth a second call.
        if reply is None:
            if self.stopping:
                raise Deferred
            request.id = f"{self._name}/{key}"
            request.family = f"{self._name}/{sample.row}-{sample.repeat}"
            request.account = Account(self.folder, role, model.name)
            request.occurrence = self._occurrences.get(sample.row, 0)
            reply = await self._models[role, model.name].reply(request)
            stored = without_secrets(reply)
            self._journal.add(Arrival(key, sample.row, sample.repeat, role, model.name, stored))
            if stored is not reply:
                reply = self._with_secrets[key] = replace(reply, tokens=())
            self._on_reply()
        return Call(model.name, request.prompt, reply)

    def abort(self) -> None:
        """No further call is sent, not even one that is waiting for its turn."""
        self.aborted = True
        self._pool.stop()

    def _check_app_fields(self, sample: Sample) -> None:
        """A field that the first answer lacks is a mistake in the eval, and stops the run."""
        try:
            for name in self.plan.preparer.awaiting_app:
                self.plan.graders[name].check(sample)
            if self.on_trial:
                self.plan.preparer.names.note(sample)
                if problems := self.plan.preparer.names.unknown(with_optional=False):
                    raise HarnessError(*problems)
        except HarnessError as error:
            if not self.on_trial:
                raise CallFailed(error.problems[0].cause) from None
            placed = (
                Problem(
                    f"{p.cause}, nor did the app return one",
                    p.fix,
                    p.file or sample.file,
                    p.line or sample.line,
                )
                for p in error.problems
            )
            raise HarnessError(*placed) from None
        self.on_trial = False

    def _finish(self, record: Record) -> None:
        assert self._done is not None
        self._done[self.plan.spec.position(record.row, record.repeat)] = True
        self._watcher.advance(record)
        if self._tracker:
            self._tracker.add(record)

    def _is_done(self, row: int, repeat: int) -> bool:
        position = self.plan.spec.position(row, repeat)
        return self._done is not None and self._done[position : position + 1] == b"\1"


def _has_sampling_judge(spec: RunSpec) -> bool:
    """Whether a judge may answer the same prompt in different ways."""
    stages = [stage for each in spec.eval.named_graders.values() for stage in judge_stages(each)]
    params = [each for s in stages for each in (s.params, s.spec.params, s.spec.defaults)]
    params += [model.params for model in spec.judges()]
    return any(each.get("temperature", 0) != 0 for each in params)
