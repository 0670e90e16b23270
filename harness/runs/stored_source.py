"""A regrade's samples: a stored run's answers, with the data's other fields as they are now."""

from array import array
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec.structs import replace

from harness.core.arrays import Ints
from harness.core.identity import canonical, key_of
from harness.core.matching import UNKNOWN, UNMATCHED, SampleKeys, combined, match
from harness.core.records import Grade, Record, Sample
from harness.datasets.files import find_files
from harness.errors import HarnessError, Problems
from harness.graders.checks import fields_read
from harness.graders.graders import Graders
from harness.graders.matchers.function import ERROR
from harness.runs.data_source import DataSource
from harness.runs.prepare import Preparer
from harness.runs.spool import Spool
from harness.secrets import PLACEHOLDER, scrub_value
from harness.specs.run import RunSpec
from harness.store.keys import field_key, id_key
from harness.store.manifest import INLINE_ROWS
from harness.store.run import StoredRun


class StoredSource:
    """A corrected reference therefore counts. A sample that the data no longer has stays as is."""

    def __init__(self, spec: RunSpec, graders: Graders, preparer: Preparer) -> None:
        self._run = StoredRun(str(spec.regrades))
        self._spec = spec
        self._graders = graders
        self._preparer = preparer
        self.stored_repeats = spec.repeats if spec.stored_repeats else 0
        self._current = Spool()
        self._offsets = array("q")
        self._file = ""
        self._updated = 0
        self._kept = 0
        manifest = self._run.manifest
        behind = manifest.origin or [manifest.fingerprint, manifest.code, manifest.weights_served]
        self._digest = sha256(canonical(behind))
        self.created = manifest.created
        self._partners: Ints | None = None
        if _has_its_file(spec):
            self._partners = self._join(DataSource(spec.but(completions=None), preparer))

    @property
    def origin(self) -> str:
        """A digest of the run's data and code, and of today's data. It is equal in every shard."""
        return self._digest.hexdigest()

    def available(self) -> int | None:
        return self._run.manifest.size.available

    def samples(self, problems: Problems) -> Iterator[Sample]:
        for number, records in enumerate(self._stored_rows()):
            partner = UNMATCHED if self._partners is None else self._partners[number]
            now = None if partner == UNMATCHED else self._current.at(self._offsets[partner]).fields
            for record in records:
                fields = record.sample if now is None else now | self._answers_of(record)
                if now is None:
                    self._kept += 1
                else:
                    self._updated += 1
                sample = Sample(
                    record.id,
                    fields,
                    record.row,
                    record.repeat,
                    file=str(self._run.path),
                    outputs=record.outputs,
                )
                sample.earlier_effort = record.effort if record.calls else record.earlier_effort
                sample.grades = self._grades(record, fields, self._spec.keeps)
                # The data may have brought back what was removed, as with a reference.
                if record.scrubbed and PLACEHOLDER.encode() in canonical(fields):
                    sample.scrubbed, sample.rule_grades = True, self._rule_grades(record, fields)
                yield sample

    def notes(self) -> Iterator[str]:
        if self._updated:
            yield f"Samples graded with their current fields in {self._file}: {self._updated:,}."
        if self._kept:
            why = f"{self._file} no longer has their input" if self._file else "no file has them"
            yield f"Samples graded as they were stored, since {why}: {self._kept:,}."

    def _stored_rows(self) -> Iterator[list[Record]]:
        """The records of each row of the data."""
        if self._spec.stored_repeats:
            return ([record] for record in self._run)
        return (list(records) for _, records in groupby(self._run, attrgetter("row")))

    def _answers_of(self, record: Record) -> dict[str, Any]:
        added = [name for output in record.outputs.values() for name in output.fields]
        answers = self._run.answers
        names = ["id", "completion", *answers.fields, *added]
        return {name: record.sample[name] for name in names if name in record.sample}

    def _rule_grades(self, record: Record, fields: Mapping[str, Any]) -> dict[str, Grade]:
        grades = self._grades(record, fields, self._spec.same_rules)
        return {name: grade.parts.get("rule", grade) for name, grade in grades.items()}

    def _grades(
        self, record: Record, fields: Mapping[str, Any], names: Mapping[str, str]
    ) -> dict[str, Grade]:
        """The stored grades of these graders that stand, as what they read has not changed."""
        kept = {}
        fields = scrub_value(fields) if record.scrubbed else fields
        for name, was in names.items():
            grade = record.grades.get(was)
            grader = self._graders[name]
            reads = (
                {*fields, *record.sample}
                if grader.reads_everything
                else fields_read(grader, fields)
            )
            same = all(fields.get(field) == record.sample.get(field) for field in reads)
            if grade and grade.status != "failed" and ERROR not in grade.details and same:
                kept[name] = paid_before(grade)
        return kept

    def _join(self, data: DataSource) -> Ints:
        """For each stored row, the row of today's data that is the same sample, edited or not."""
        key_fields = self._run.table.keys.fields
        # The input counts as it was laid out too, since the stored answer was given to that.
        inputs = self._run.answers.input_fields or ["input"]
        self._question = sorted({*key_fields.question, *key_fields.system, *inputs})
        new = np.fromiter(map(self._keys, self._current_rows(data)), (np.int64, 5))
        stored = (
            Sample(first.id, first.sample, first.row, outputs=first.outputs)
            for first, *_ in self._stored_rows()
        )
        old = np.fromiter(map(self._keys, stored), (np.int64, 5))
        # A row that brings its answer is the same sample only as a record of that answer.
        brings_answers = new[:, -1].any()

        def keys(side: Ints) -> SampleKeys:
            ids, rows, question, others, answer = side.T
            if not brings_answers:
                answer = np.zeros_like(answer)
            return SampleKeys(ids, rows, combined([question, answer]), others)

        same, edited = match(keys(old), keys(new))
        return np.where(same == UNMATCHED, edited, same)

    def _current_rows(self, data: DataSource) -> Iterator[Sample]:
        problems = Problems()
        for sample in data.rows(problems):
            with problems.collect(sample.file, sample.line):
                if self._spec.eval.answers.built:
                    for grader in self._graders.values():
                        sample = grader.check(sample)
                sample = self._preparer.with_input(sample)
                self._file = sample.file
                self._digest.update(canonical(sample.fields))
                self._offsets.append(self._current.add(sample))
                yield sample
        if not self._spec.allow_bad_rows:
            problems.raise_any()

    def _keys(self, sample: Sample) -> list[int]:
        """The keys of the sample's id, row, question, other fields and stored answer.

        Any field may be a reference.
        """
        fields = scrub_value(sample.fields)
        outputs = sample.outputs
        answers = self._run.answers
        question = [field_key(fields, outputs, name) for name in self._question]
        asked = key_of(question, fields.get("repeat"))
        returned = (name for output in outputs.values() for name in output.fields)
        left_out = {"id", *answers.fields, *returned}
        others = key_of({name: value for name, value in fields.items() if name not in left_out})
        texts = dict(zip(answers.fields, answers.answers(fields), strict=True))
        given = [texts[name] for name in answers.inputs]
        is_stored = not any(output.model for output in outputs.values())
        has_answer = is_stored and any(text is not None for text in given)
        answer = key_of(given, fields.get("messages")) if has_answer else UNKNOWN
        return [id_key(sample.id, fields), sample.row, asked, others, answer]


def paid_before(grade: Grade) -> Grade:
    calls = [replace(call, reply=replace(call.reply, cached=True)) for call in grade.calls]
    return replace(grade, calls=calls, parts={n: paid_before(p) for n, p in grade.parts.items()})


def _has_its_file(spec: RunSpec) -> bool:
    """Whether the data is a file of the user's that is still there."""
    dataset = spec.eval.dataset
    if dataset is None or dataset.path in (None, INLINE_ROWS):
        return False
    try:
        return bool(find_files(str(dataset.path), dataset.folders))
    except HarnessError:
        return False
