"""Stored answers, joined onto samples by id."""

import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property

import msgspec

from harness.core.records import Sample
from harness.datasets.ids import IdTable, stored_repeat
from harness.datasets.load import read_samples
from harness.errors import HarnessError, Problems, user_error
from harness.specs.dataset import DatasetSpec

_FIELDS = {"id": "question_id", "completion": "model_response"}
_SHAPE = 'write rows as {"question_id", "model_response"} or {"id", "completion"}'


class Completions:
    """The file is read once, on first use, and serves any number of passes and evals."""

    def __init__(self, path: str, output: str = "completion") -> None:
        self._path = path
        self._output = output

    def join(self, samples: Iterable[Sample], problems: Problems) -> Iterator[Sample]:
        """Gives a sample once for each of its stored answers, and reports one that has none."""
        answers, errors = self._stored
        try:
            errors.raise_any()
        except HarnessError as error:
            # The sample of an unreadable row would also be reported as unanswered, which misleads.
            problems.add(error)
            return
        for sample in samples:
            stored, which = answers.payloads(sample.id), ""
            if (own := stored_repeat(sample.fields)) is not None and len(stored) > 1:
                stored, which = {own: stored[own]} if own in stored else {}, f"repeat {own} of "
            if not stored:
                cause = f"{self._path} has no answer for {which}the id {sample.id!r}"
                fix = "add it, or use --limit to grade only the first samples"
                problems.add(user_error(cause, fix), sample.file, sample.line)
            for repeat, answer in stored.items():
                fields = {**sample.fields, self._output: answer.decode()}
                repeat = repeat if len(stored) > 1 else sample.repeat
                yield msgspec.structs.replace(sample, fields=fields, repeat=repeat)

    def count_ids(self) -> int:
        return self._stored[0].count_ids()

    @cached_property
    def _stored(self) -> tuple[IdTable, Problems]:
        answers, errors = IdTable(), Problems()
        weakref.finalize(self, answers.close)
        for row in read_samples(DatasetSpec(path=self._path), errors, fields=_FIELDS):
            answer = row.fields["completion"]
            if "id" not in row.fields:
                errors.add(user_error("the row has no id", _SHAPE), row.file, row.line)
            elif answer is None or isinstance(answer, list | dict):
                fix = 'write it as text, or as "" if the model gave none'
                errors.add(user_error("the stored answer is not a text", fix), row.file, row.line)
            else:
                text = answer if isinstance(answer, str) else msgspec.json.encode(answer).decode()
                answers.add(row, errors, text.encode())
        return answers, errors
