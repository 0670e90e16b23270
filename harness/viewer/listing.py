"""A run's records as the pages list them. They are selected from its table, and read when shown."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np

from harness.analysis.agreement import AgainstPeople
from harness.causes.explain import Explained, explain
from harness.core.arrays import Bools, Floats, Ints
from harness.core.records import MAIN, Grade, Record
from harness.graders.grader import Grader
from harness.labelling.store import Registries
from harness.reports.causes import slice_name
from harness.reports.run import Run
from harness.viewer.search import record_text

T = TypeVar("T")
MAX_VALUES = 100
"""A field with more values gets no menu."""
MARKS = ("right", "wrong", "graded", "invalid", "failed", "skipped")
_OF_PASSING = {True: "right", False: "wrong", None: "graded"}


class ShownVerdict(NamedTuple):
    mark: str
    """`right`, `wrong`, `invalid` or `failed`; `graded` where the grader has no scores."""
    choice: str | None
    score: float | None


def verdict(grader: Grader, grade: Grade) -> ShownVerdict:
    """The criteria of a rubric, and the members of a panel, do not say whether they passed."""
    passed = grader.has_passed(grade) if grade.passed is None else grade.passed
    mark = _OF_PASSING[passed] if grade.status == "graded" else grade.status
    return ShownVerdict(mark, grade.choice, grade.score)


def mark_of_choice(grader: Grader, choice: str) -> str:
    return _OF_PASSING[grader.passes((grader.scores or {}).get(choice))]


@dataclass(frozen=True)
class ListedRecord:
    run: Run
    index: int
    """Its place in the run's table."""
    record: Record

    @property
    def position(self) -> int:
        return self.run.spec.position(self.record.row, self.record.repeat)

    def by(self, grader: str = MAIN) -> ShownVerdict:
        grade = self.record.grade_by(grader)
        return verdict(self.run.graders.with_main[grader], grade)


class ListedRecords(Sequence[ListedRecord]):
    def __init__(self, run: Run, indices: Ints) -> None:
        self._run = run
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[ListedRecord]:
        records = self._run.table.records(self.indices)
        return (
            ListedRecord(self._run, int(n), each)
            for n, each in zip(self.indices, records, strict=True)
        )

    @overload
    def __getitem__(self, index: int) -> ListedRecord: ...
    @overload
    def __getitem__(self, index: slice) -> list[ListedRecord]: ...
    def __getitem__(self, index: int | slice) -> ListedRecord | list[ListedRecord]:
        rows = list(ListedRecords(self._run, np.atleast_1d(self.indices[index])))
        return rows if isinstance(index, slice) else rows[0]


class Listing:
    """Keeps what the pages of one run have worked out."""

    def __init__(self, run: Run, registry: Registries = None) -> None:
        """`registry` holds the labels, if that is not the run's own."""
        self.run = run
        self.table = run.table
        self.registry = registry
        self._kept: dict[Hashable, tuple[Hashable, Any]] = {}

    def keep(self, name: Hashable, make: Callable[[], T], key: Hashable = None) -> T:
        """What `make` returns, made again only when `key` changes."""
        if name not in self._kept or self._kept[name][0] != key:
            self._kept[name] = key, make()
        value: T = self._kept[name][1]
        return value

    def rows(self, indices: Ints) -> ListedRecords:
        return ListedRecords(self.run, indices)

    def of_sample(self, sample: int) -> list[ListedRecord]:
        """A row for each of its repeats."""
        repeats = self.table.repeats
        return list(self.rows(repeats.first[sample] + np.arange(repeats.counts[sample])))

    def find(self, sample_id: str, repeat: int | None = None) -> ListedRecord | None:
        """The sample's record. Without `repeat`, it is the first."""
        rows = self.rows(self.table.with_ids([sample_id]))
        return next((row for row in rows if repeat in (None, row.record.repeat)), None)

    def scores(self, grader: str = MAIN) -> Floats:
        return self.keep(("scores", grader), lambda: self.table.record_scores(grader))

    def marks(self, grader: str = MAIN) -> Ints:
        """Each record's mark, as its position in `MARKS`."""

        def make() -> Ints:
            marks = np.full(len(self.table), MARKS.index("graded"), np.int8)
            for passed in (True, False):
                marks[self.table.passed(grader) == passed] = MARKS.index(_OF_PASSING[passed])
            for status in ("invalid", "failed", "skipped"):
                marks[self.table.has_status(status, grader)] = MARKS.index(status)
            return marks

        return self.keep(("marks", grader), make)

    def with_choice(self, choice: str, grader: str = MAIN) -> Bools:
        return self._among(self.table.measures(grader, "choice").named(choice).record)

    @cached_property
    def disputed(self) -> Bools:
        """Whether a record differs from the data's label, or its stages, orders or judges do."""
        parts = (self.table.measures(grader, "parts") for grader in self.run.graders)
        records = [each.named("disputed").record for each in parts]
        if self.run.spec.eval.metaeval:
            people = AgainstPeople.of(self.table)
            records.append(people.choice.record[~people.is_hit])
        return self._among(np.concatenate(records)) & ~self.table.has_status("failed")

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        """The values of each field that has few and short ones."""
        found = self.table.field_values(MAX_VALUES).items()
        return {name: values for name, values in found if name != "id"}

    def having(self, field: str, value: str) -> Bools:
        """The records in one slice of `--by`. Any field will do."""
        read = self.table.field if field in self.fields else self.table.field_from_records
        return self._among(self.keep("field", lambda: read(field), field).named(value).record)

    @cached_property
    def texts(self) -> list[bytes]:
        """What a search looks through. The first search reads every record."""
        return list(map(record_text, self.table.records()))

    @cached_property
    def explained(self) -> Explained:
        return explain(self.run)

    def with_cause(self, name: str) -> Bools:
        """The records of one kind of failure, or of one weak slice."""
        found = self.explained
        of_slice = dict(zip(map(slice_name, found.result.slices), found.of_slice, strict=True))
        return self._among((of_slice | found.of_kind).get(name, np.arange(0)))

    def _among(self, records: Ints) -> Bools:
        found = np.zeros(len(self.table), dtype=bool)
        found[records] = True
        return found
