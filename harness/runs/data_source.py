"""An eval's samples, from its data."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec.structs import replace

from harness.core.messages import is_chat
from harness.core.records import Sample
from harness.datasets.answers import with_answer_read
from harness.datasets.completions import Completions
from harness.datasets.conversations import with_log
from harness.datasets.files import find_files
from harness.datasets.ids import stored_repeat, unique_ids
from harness.datasets.load import read_samples
from harness.datasets.logs import Logs
from harness.errors import HarnessError, Problems, user_error
from harness.graders.checks import has_checks
from harness.logs.tally import Tally
from harness.runs.bad_rows import BadRows
from harness.runs.prepare import Preparer
from harness.runs.selection import select
from harness.specs.graders import stages
from harness.specs.run import RunSpec

_TAKE_JSON = ("json_match", "json_valid", "python", "expression")
"""The types of grader for which a stored object or list is the answer, as JSON."""
_OF_A_LOG = ("messages", "delegated", "recorded_score", "recorded_scores")


class DataSource:
    def __init__(self, spec: RunSpec, preparer: Preparer) -> None:
        if spec.eval.dataset is None:
            fix = "give it a `dataset`, or pass --data FILE"
            raise user_error(f"{spec.eval.name!r} has no data", fix)
        self._spec = spec
        self._dataset = spec.eval.dataset
        self._wanted = preparer.reads
        self._ignored = preparer.answer_fields if spec.new_answers else set()
        answer = next(iter(spec.eval.answers.inputs), "completion")
        self._completions = Completions(spec.completions, answer) if spec.completions else None
        graders = (stage for each in spec.eval.named_graders.values() for stage in stages(each))
        self._takes_json = any(grader.type in _TAKE_JSON for grader in graders)
        self._logs = Logs()
        self._tally = Tally()
        self._undrawn = 0
        self._stamp = self._file_stamps()
        self._rows: dict[str, int] = {}
        self._repeats: dict[int, int] = {}
        self._find_stored_repeats()
        self.stored_repeats = len(self._repeats)
        """How many the data has, or 0."""

    def samples(self, problems: Problems) -> Iterator[Sample]:
        """The samples that the run selects, in all shards.

        Any bad rows that it allows come last.
        """
        if not self._spec.allow_bad_rows:
            yield from self._good_samples(problems, lambda: problems)
            return
        # Choosing the rows may take several passes, each of which meets the same bad ones.
        unreadable = BadRows()
        with_bad_answers = BadRows()
        rows = 0

        def next_pass() -> Problems:
            nonlocal unreadable
            unreadable = BadRows()
            return unreadable

        for sample in self._good_samples(with_bad_answers, next_pass):
            rows = max(rows, sample.row + 1)
            yield sample
        if not rows:
            unreadable.raise_any()
            with_bad_answers.raise_any()
        if self._spec.selection.sample:  # The draw goes by content, which these rows lack.
            self._undrawn = len(unreadable)
            unreadable = BadRows()
        yield from unreadable.samples(rows)
        yield from with_bad_answers.samples(rows + len(unreadable))

    def _good_samples(
        self, problems: Problems, for_reading: Callable[[], Problems]
    ) -> Iterator[Sample]:
        if self.stored_repeats:
            taken = {sample.row for sample in select(self._first_repeats, self._spec)}
            samples: Iterator[Sample] = (s for s in self._checked(for_reading()) if s.row in taken)
        else:
            samples = select(lambda: self._checked(for_reading()), self._spec)
        if self._completions:
            samples = self._completions.join(samples, problems, self._spec.allow_bad_rows)
        answers = {"completion", *self._spec.eval.answers.fields}
        for sample in samples:
            try:
                takes_json = self._takes_json or has_checks(sample.fields)
                for name in answers:
                    sample.fields = with_answer_read(sample.fields, name, takes_json, self._tally)
            except HarnessError as error:
                problems.add(error, sample.file, sample.line)
                continue
            yield self._numbered(sample)
        if self._file_stamps() != self._stamp:
            cause = "the data changed while it was being read"
            raise user_error(cause, "run the command again", self._dataset.path or "")

    def notes(self) -> list[str]:
        """What was read from logs, and what was set aside."""
        own = self._logs.notes() or filter(None, [self._tally.note()])
        if self._undrawn:
            own = [*own, f"Rows that cannot be read, and so were not drawn: {self._undrawn:,}."]
        return [*own, *(self._completions.notes() if self._completions else ())]

    def available(self) -> int | None:
        """The samples of a run with no limit and no split. None if the rest cannot be read."""
        with suppress(HarnessError):
            count = len(self._rows) or sum(1 for _ in self.rows(Problems()))
            take = self._dataset.take
            return min(count, take.count) if take and take.count else count
        return None

    def rows(self, problems: Problems) -> Iterator[Sample]:
        """Every row, with its conversation read."""
        spec = self._spec.eval
        self._tally = Tally()
        for sample in read_samples(
            self._dataset,
            problems,
            fields=spec.fields,
            derive=spec.derive,
            wanted=self._wanted,
            logs=self._logs,
        ):
            try:
                with_log(sample, self._tally)
            except HarnessError as error:
                problems.add(error, sample.file, sample.line)
                continue
            if self._ignored:
                sample.fields = _without_answers(sample.fields, self._ignored)
                sample.outputs = {}
            sample.row = self._rows.get(sample.id, sample.row)
            yield sample

    def _checked(self, problems: Problems) -> Iterator[Sample]:
        return unique_ids(self.rows(problems), problems)

    def _numbered(self, sample: Sample) -> Sample:
        """Repeats count from 0, however the data numbers them."""
        repeat = self._repeats.get(sample.repeat, 0)
        return sample if repeat == sample.repeat else replace(sample, repeat=repeat)

    def _first_repeats(self) -> Iterator[Sample]:
        following = 0
        for sample in self.rows(Problems()):
            if sample.row == following:
                following += 1
                yield sample

    def _find_stored_repeats(self) -> None:
        """Rows that share an `id` and differ in `repeat` are repeats of one sample."""

        def read() -> Iterator[Sample]:
            rows = self.rows(Problems())
            return self._completions.join(rows, Problems()) if self._completions else rows

        if not any(row.repeat or stored_repeat(row.fields) == 0 for row in islice(read(), 2)):
            return
        rows: dict[str, int] = {}
        repeats = set()
        count = 0
        for sample in read():
            count += 1
            rows.setdefault(sample.id, len(rows))
            repeats.add(sample.repeat)
        if len(rows) < count:
            self._rows = rows
            self._repeats = {r: n for n, r in enumerate(sorted(repeats))}

    def _file_stamps(self) -> list[tuple[int, int]]:
        files = find_files(self._dataset.path, self._dataset.folders) if self._dataset.path else []
        return [(stat.st_size, stat.st_mtime_ns) for stat in (file.stat() for file in files)]


def _without_answers(fields: dict[str, Any], answers: Collection[str]) -> dict[str, Any]:
    """A logged conversation is an answer too. Its `input` holds the turns before its last reply."""
    logged = _OF_A_LOG if is_chat(fields.get("messages")) else ()
    return {name: value for name, value in fields.items() if name not in {*answers, *logged}}
