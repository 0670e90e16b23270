"""A run's records as columns. Every figure is computed from this table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np

from harness.core.arrays import Array, Bools, Floats, Ints
from harness.core.matching import UNKNOWN
from harness.core.records import MAIN, Record, Status
from harness.core.results import Result
from harness.datasets.slices import (
    MAX_SLICES,
    NONE,
    check_slices,
    slice_order,
    slices_of,
    too_many_slices,
)
from harness.graders.graders import Graders
from harness.specs.run import RunSpec
from harness.stats.intervals import UNIT
from harness.stats.repeats import Repeats
from harness.stats.scores import Scores
from harness.store.blocks import Entries
from harness.store.columns import ANY_FIELD, STATUSES
from harness.store.keys import FieldKeys, KeyFields, text_key
from harness.store.manifest import Manifest
from harness.store.record_file import RecordFile

_LEFT_OUT = -1


class Counts(Result, frozen=True):
    total: int
    graded: int
    invalid: int
    """The grader gave no verdict. They take the worst score."""
    failed: int
    """A call broke. They have no score."""
    unrun: int = 0
    skipped: int = 0
    """The grader does not apply to them. They are in none of its figures."""

    @property
    def whole(self) -> bool:
        """Whether resuming has nothing to do."""
        return not (self.failed or self.unrun)

    @property
    def all_skipped(self) -> bool:
        return self.skipped > 0 and not (self.graded or self.invalid or self.failed)

    @property
    def no_verdict(self) -> bool:
        return self.graded == 0 and self.invalid > 0

    @classmethod
    def sum(cls, counts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(msgspec.structs.astuple, counts), strict=True)))


class Unrun(NamedTuple):
    """What the finished run has beside the records that are stored."""

    records: int = 0
    samples: int = 0
    """The samples that have no record at all."""


class Table(ABC):
    """Some of a run's records, in the data's order. `store.columns` defines the columns."""

    spec: RunSpec
    graders: Graders
    position: Ints
    """Each record's place in the finished run."""
    stopped_early = False

    @abstractmethod
    def numbers(self, column: str) -> Array:
        """The column's number for each record."""

    @abstractmethod
    def entries(self, column: str, most_names: int | None = None) -> Entries:
        """The column's entries. Names beyond the first `most_names` are left out."""

    @abstractmethod
    def records(self, indices: Ints | None = None) -> Iterator[Record]: ...

    @abstractmethod
    def _missing_repeats(self) -> Ints | None:
        """How many of each sample's repeats have no record. None if no sample lacks any."""

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def repeats(self) -> Repeats:
        clusters = self.numbers("cluster") if self.spec.eval.cluster else None
        return Repeats.of(self.position // self.spec.repeats, clusters)

    @property
    def unrun(self) -> Unrun:
        return Unrun()

    def has_status(self, status: Status, grader: str = MAIN) -> Bools:
        return np.equal(self.numbers(f"grader/{grader}/status"), STATUSES.index(status))

    def counts(self, grader: str = MAIN) -> Counts:
        statuses = self.numbers(f"grader/{grader}/status")
        by_status = {name: int((statuses == code).sum()) for code, name in enumerate(STATUSES)}
        return Counts(total=len(self) + self.unrun.records, unrun=self.unrun.records, **by_status)

    def with_stored_answers(self) -> Bools:
        """For each record, whether its answer came with the data."""
        is_generated: Bools = self.numbers("generated").astype(bool)
        return ~(is_generated | self.has_status("failed"))

    def undecided(self, grader: str) -> int:
        """The graded records whose score is only a lower bound."""
        return int(self.has_status("graded", grader)[self.measures(grader, "bounds").record].sum())

    def measures(self, grader: str, group: str, most_names: int | None = None) -> Entries:
        return self.entries(f"grader/{grader}/{group}", most_names)

    def record_scores(self, grader: str = MAIN) -> Floats:
        """Each record's score, or NaN where it has none."""
        return self.numbers(f"grader/{grader}/score")

    def passed(self, grader: str = MAIN) -> Floats:
        """For each record 1 or 0, or NaN where it was skipped or has only a choice."""
        return self.numbers(f"grader/{grader}/passed").astype(float)

    def with_wrong_answers(self) -> Bools:
        """For each record, whether any grader judged its answer and did not pass it.

        A failed call says nothing against the answer, nor does a missing verdict that could have
        passed it.
        """
        found = np.zeros(len(self), bool)
        for name, grader in self.graders.items():
            is_wrong = self.has_status("graded", name) & (self.passed(name) == 0)
            undecided = self.measures(name, "bounds")
            for record, bounds in zip(undecided.record, undecided.values, strict=True):
                if any(map(grader.passes, bounds)):
                    is_wrong[record] = False
            found |= is_wrong
        return found

    def with_errors(self) -> Bools:
        """The records on which a user's grader raised."""
        found = np.zeros(len(self), bool)
        for name in self.graders:
            found[self.measures(name, "errors").record] = True
        return found

    def by_record(self, grader: str = MAIN) -> Scores:
        """A row for each record, before a sample's repeats are averaged."""
        own = self.graders.with_main[grader]
        undecided = self.measures(grader, "bounds")
        scores = Scores.of(self.record_scores(grader), own.scale or UNIT)
        if len(undecided.record):
            low, high = scores.value.copy(), scores.value.copy()
            low[undecided.record], high[undecided.record] = undecided.values.T
            scores = replace(scores, low=low, high=high)
        if own.has_rubric and len(self):
            penalty = self.numbers(f"grader/{grader}/penalty")
            is_failed = self.has_status("failed", grader)
            low = np.where(is_failed, scores.scale[0] - penalty * scores.span, scores.low)
            scores = replace(scores, low=low, penalty=float(penalty.max()))
        return replace(scores, higher_is_better=own.higher_is_better)

    def scores(self, grader: str = MAIN) -> Scores:
        """A row for each sample that has a record, and then one for each that has none."""
        return self.by_sample(self.by_record(grader))

    def passes(self) -> Scores:
        """Whether each sample passes every grader that applies. One that failed does not."""
        passed = self.passed()
        is_open = self.has_status("failed") | self.has_status("invalid")
        return self.by_sample(replace(Scores.of(passed), high=np.where(is_open, 1, passed)))

    def part_scores(self, grader: str, most_names: int) -> Iterator[tuple[str, Scores]]:
        """The scores of each named part.

        A grade that broke may have had any part, so it counts in each.
        """
        named = self.measures(grader, "named", most_names)
        own = self.graders.with_main[grader]
        is_invalid = self.has_status("invalid", grader)
        is_invalid[self.measures(grader, "named").record] = False
        is_open = is_invalid | self.has_status("failed", grader)
        for name in named.counts():
            value = np.where(is_invalid, own.worst or 0, np.nan)
            part = named.named(name)
            value[part.record] = part.value
            low, high = (np.where(is_open, end, value) for end in UNIT)
            scores = replace(Scores.of(value), low=low, high=high)
            yield name, self.by_sample(replace(scores, higher_is_better=own.higher_is_better))

    def by_sample(self, records: Scores) -> Scores:
        """Turns scores by record into a row for each sample of the finished run."""
        scores = self.repeats.averaged(records)
        if (missing := self._missing_repeats()) is not None:
            share = missing / (self.repeats.counts + missing)
            low, high = (
                recorded + (end - recorded) * share
                for recorded, end in zip((scores.low, scores.high), scores.possible, strict=True)
            )
            scores = replace(scores, low=low, high=high)
        at_an_end = np.isin(records.value, records.scale) | np.isnan(records.value)
        is_binary = self.spec.repeats == 1 and bool(at_an_end.all())
        is_cut_short = self.unrun.samples > 0 and not self.stopped_early
        scores = replace(
            scores, is_binary=is_binary, stopped_early=self.stopped_early, is_cut_short=is_cut_short
        )
        return scores.with_unrun(self.unrun.samples)


class RecordTable(Table):
    """The latest record of each repeat of each sample."""

    def __init__(self, file: RecordFile, manifest: Manifest, spec: RunSpec, graders: Graders):
        self.spec = spec
        self.graders = graders
        self._file = file
        self._blocks = file.blocks()
        self._size = manifest.size
        self._starts = np.cumsum([0, *(each.records for each in self._blocks.extents)]).tolist()
        self.position, self._index_of_line = self._latest_lines()
        self.stopped_early = bool(manifest.stop and self.unrun.records)

    def numbers(self, column: str) -> Array:
        found = None
        for block, values in self._blocks.column(column):
            assert not isinstance(values, Entries)
            if found is None:
                # Lines that were replaced land in a last place, which is cut off.
                found = np.empty(len(self) + 1, values.dtype)
            found[self._indices(block)] = values
        return np.zeros(0, np.int64) if found is None else found[:-1]

    def entries(self, column: str, most_names: int | None = None) -> Entries:
        codes: dict[str, int] = {}
        parts = []
        for part in self.entries_by_block(column):
            for name in part.counts():
                if name not in codes and len(codes) != most_names:
                    codes[name] = len(codes)
            new_codes = np.array([codes.get(name, _LEFT_OUT) for name in part.names], np.int32)
            part = part._replace(code=new_codes[part.code])
            parts.append(part.where(part.code != _LEFT_OUT) if most_names else part)
        if not parts:
            return Entries.of([], [])
        return Entries(
            list(codes),
            record=np.concatenate([part.record for part in parts]),
            code=np.concatenate([part.code for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )

    def entries_by_block(self, column: str) -> Iterator[Entries]:
        """The column's entries one block at a time, so that summing them takes no memory."""
        has_replaced_lines = len(self._index_of_line) > len(self)
        for block, part in self._blocks.column(column):
            assert isinstance(part, Entries)
            part = part._replace(record=self._indices(block)[part.record])
            part = part.where(part.record != _LEFT_OUT) if has_replaced_lines else part
            if len(part.record):
                yield part

    def records(self, indices: Ints | None = None) -> Iterator[Record]:
        return self._file.at(map(int, self.offset if indices is None else self.offset[indices]))

    @cached_property
    def offset(self) -> Ints:
        """Where each record's line starts."""
        return self.numbers("offset")

    @cached_property
    def unrun(self) -> Unrun:
        records = self._size.records - len(self)
        if records <= 0:
            return Unrun()
        return Unrun(records, samples=max(self._size.samples - len(self.repeats), 0))

    def index_of(self, positions: Iterable[int]) -> Ints:
        """The records at these positions, apart from those that have none."""
        wanted = np.fromiter(positions, np.int64)
        found: Ints = self.position.searchsorted(wanted)
        is_there = found < len(self)
        is_there[is_there] = self.position[found[is_there]] == wanted[is_there]
        return found[is_there]

    def flags(self, records: Bools) -> bytearray:
        """A byte for each position in the run, which is 1 for these records."""
        positions = self.position[records]
        flags = np.zeros(int(positions.max(initial=-1)) + 1, np.uint8)
        flags[positions] = 1
        return bytearray(flags.data)

    def with_ids(self, ids: Iterable[str]) -> Ints:
        return np.flatnonzero(np.isin(self._ids, np.fromiter(map(text_key, ids), np.int64)))

    def sample_ids(self, samples: Ints) -> list[str]:
        return [record.id for record in self.records(self.repeats.first[samples])]

    @property
    def keys(self) -> FieldKeys:
        """The keys of each sample that has a record."""
        first = self.repeats.first
        return FieldKeys(
            KeyFields.of(self.spec.eval, self.graders).without(self._names_in("returned")),
            np.where(self.numbers("has_id"), self.numbers("id"), UNKNOWN)[first],
            self.position[first] // self.spec.repeats,
            lambda name: self.numbers(f"key/{name}")[first],
        )

    def field(self, path: str) -> Entries:
        """The slices that each record is in by this field. Raises if there are too many."""
        if path in self._fields_with_column:
            found = self.entries(f"field/{path}", MAX_SLICES + 1)
            if len(found.names) > MAX_SLICES:
                raise too_many_slices(path)
            lacking = np.flatnonzero(np.bincount(found.record, minlength=len(self)) == 0)
            return _with_entries_for(found, lacking, NONE)
        check_slices((record.sample for record in self.records()), path)
        return self.field_from_records(path)

    def field_from_records(self, path: str) -> Entries:
        by_record = list(slices_of((record.sample for record in self.records()), path))
        records = np.arange(len(self)).repeat([len(names) for names in by_record])
        return Entries.of(records, [name for names in by_record for name in names])

    def field_values(self, most: int) -> dict[str, list[str]]:
        """The values of each field that has short ones, and at most this many."""
        found = {}
        for path in self._fields_with_column:
            values: set[str] = set()
            for part in self.entries_by_block(f"field/{path}"):
                values.update(part.counts())
                if len(values) > most:
                    break
            else:
                found[path] = sorted(values)
        return found

    def slices(self, by: str) -> dict[str, "Slice"]:
        """The slices of this field.

        Each record goes by its own value, which may differ between a sample's repeats.
        """
        field = self.field(by)
        numbers = cache(self.numbers)
        entries = cache(self.entries)
        return {
            name: Slice(self, np.sort(field.named(name).record), numbers, entries)
            for name in sorted(field.names, key=slice_order)
        }

    @cached_property
    def _ids(self) -> Ints:
        return self.numbers("id")

    @cached_property
    def _fields_with_column(self) -> list[str]:
        """The fields that no block had to leave out."""
        left_out = self._names_in("fields_without_column")
        if ANY_FIELD in left_out:
            return []
        paths = (n.removeprefix("field/") for n in self._blocks.names if n.startswith("field/"))
        return [path for path in paths if path not in left_out]

    def _names_in(self, column: str) -> set[str]:
        """The names in a column that describes whole blocks."""
        parts = (part for _, part in self._blocks.column(column))
        return {name for part in parts if isinstance(part, Entries) for name in part.names}

    def _missing_repeats(self) -> Ints | None:
        # Stored repeats differ in number, so a missing one cannot be told.
        if self.spec.stored_repeats or len(self) == len(self.repeats) * self.spec.repeats:
            return None
        return self.spec.repeats - self.repeats.counts

    def _indices(self, block: int) -> Ints:
        return self._index_of_line[self._starts[block] : self._starts[block + 1]]

    def _latest_lines(self) -> tuple[Ints, Ints]:
        """The positions that have a record, and for each line its index among them."""
        columns = [(block, np.asarray(c)) for block, c in self._blocks.column("position")]
        size = max((int(positions.max()) + 1 for _, positions in columns), default=0)
        line_at = np.full(size, _LEFT_OUT, np.int32)
        for block, positions in columns:
            lines = np.arange(self._starts[block], self._starts[block + 1], dtype=np.int32)
            np.maximum.at(line_at, positions, lines)
        del columns
        positions = np.flatnonzero(line_at != _LEFT_OUT)
        index_of_line = np.full(self._starts[-1], _LEFT_OUT, np.int32)
        index_of_line[line_at[positions]] = np.arange(len(positions), dtype=np.int32)
        return positions, index_of_line


class Slice(Table):
    """Some of a table's records. The slices of one field share the columns that they read."""

    def __init__(
        self,
        whole: RecordTable,
        indices: Ints,
        numbers: Callable[[str], Array],
        entries: Callable[[str, int | None], Entries],
    ) -> None:
        self.spec = whole.spec
        self.graders = whole.graders
        self.position = whole.position[indices]
        self._whole = whole
        self._indices = indices
        self._numbers = numbers
        self._entries = entries

    def numbers(self, column: str) -> Array:
        return self._numbers(column)[self._indices]

    def entries(self, column: str, most_names: int | None = None) -> Entries:
        found = self._entries(column, most_names)
        if not len(found.record):
            return found
        index = np.full(len(self._whole), _LEFT_OUT, np.int32)
        index[self._indices] = np.arange(len(self))
        found = found._replace(record=index[found.record])
        return found.where(found.record != _LEFT_OUT)

    def records(self, indices: Ints | None = None) -> Iterator[Record]:
        return self._whole.records(self._indices if indices is None else self._indices[indices])

    def _missing_repeats(self) -> Ints | None:
        missing = self._whole._missing_repeats()
        samples = self._whole.repeats.sample[self._indices[self.repeats.first]]
        return None if missing is None else missing[samples]


def _with_entries_for(entries: Entries, records: Ints, name: str) -> Entries:
    if not len(records):
        return entries
    names = list(dict.fromkeys([*entries.names, name]))
    code = np.append(entries.code, np.full(len(records), names.index(name)))
    return Entries(names, np.append(entries.record, records), code, np.zeros((len(code), 0)))
