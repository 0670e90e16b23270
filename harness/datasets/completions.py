"""Stored answers, joined onto samples by id. A logged conversation also joins by its opening."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.core.identity import digest
from harness.core.messages import Message, as_messages, content_text, is_chat
from harness.core.records import Sample
from harness.core.values import Row
from harness.datasets.conversations import with_conversation, with_log
from harness.datasets.ids import IdTable, id_text, stored_repeat
from harness.datasets.load import read_samples
from harness.datasets.logs import Logs
from harness.datasets.names import some_of
from harness.errors import HarnessError, Problem, Problems, user_error
from harness.logs.tally import Tally
from harness.specs.dataset import DatasetSpec

_IDS = ("question_id", "id")
_ANSWERS = ("model_response", "completion")
_SHAPE = 'write rows as {"id", "completion"} or {"question_id", "model_response"}, or give a log'
_OF_THE_SAMPLE = ("id", "repeat", "input", "ideal", "completion", "checks")
"""A log adds its other fields to the sample."""


class _StoredAnswer(NamedTuple):
    by_id: IdTable
    by_opening: IdTable
    errors: Problems


class Completions:
    """The file is read once, on first use, and serves any number of passes and evals."""

    def __init__(self, path: str, output: str = "completion") -> None:
        self._path = path
        self._output = output
        self._logs = Logs()
        self._tally = Tally()

    def join(
        self, samples: Iterable[Sample], problems: Problems, allow_bad_rows: bool = False
    ) -> Iterator[Sample]:
        """Gives a sample once for each of its stored answers, and reports one that has none."""
        unreadable: Sequence[Problem] = ()
        try:
            self._stored.errors.raise_any()
        except HarnessError as error:
            if not allow_bad_rows:
                # The row's sample would also be reported as unanswered, which misleads.
                problems.add(error)
                return
            unreadable = error.problems
        unanswered = 0
        openers: dict[str, str] = {}
        for sample in samples:
            try:
                stored = self._answers(sample, openers)
                yield from (
                    self._answered(sample, answer, repeat if len(stored) > 1 else sample.repeat)
                    for repeat, answer in stored.items()
                )
            except HarnessError as error:
                problems.add(error, sample.file, sample.line)
                unanswered += 1
        # A lost trace may be a part of a conversation that was joined, and then no sample shows it.
        if self._has_logs:
            for problem in unreadable[unanswered:]:
                problems.add(HarnessError(problem), problem.file, problem.line)

    def count_ids(self) -> int:
        """Counts the ids of the answers that a row's number can join."""
        return 0 if self._stored.by_opening.count_ids() else self._stored.by_id.count_ids()

    def notes(self) -> list[str]:
        return self._logs.notes() or list(filter(None, [self._tally.note()]))

    def _answers(self, sample: Sample, openers: dict[str, str]) -> dict[int, Row]:
        """The sample's answers, keyed by repeat.

        `openers` has the ids of the samples that were joined by their openings.
        """
        stored = _decoded(self._stored.by_id.payloads(sample.id))
        which = ""
        # A row's number is no id that a log could have.
        if "id" not in sample.fields:
            stored = {repeat: row for repeat, row in stored.items() if "messages" not in row}
        if not stored and (opening := _opening(sample.fields)):
            stored = _decoded(self._stored.by_opening.payloads(opening))
            if stored and (other := openers.setdefault(opening, sample.id)) != sample.id:
                cause = f"it opens as the sample {other!r} does, so a log could be of either"
                raise user_error(cause, "give each sample the id of its log")
        if (own := stored_repeat(sample.fields)) is not None and len(stored) > 1:
            stored = {own: stored[own]} if own in stored else {}
            which = f"repeat {own} of "
        if not stored:
            cause = f"{self._path} has no answer for {which}the id {sample.id!r}"
            cause += ", or for its first message" if self._has_logs else ""
            raise user_error(cause, "add it, or use --limit to grade only the first samples")
        return stored

    def _answered(self, sample: Sample, answer: Row, repeat: int) -> Sample:
        if "replies" in answer:
            answer = {"messages": _dialogue(sample.fields, answer["replies"])}
        if "messages" not in answer:
            fields = {**sample.fields, **_effort(answer), self._output: answer["completion"]}
            return replace(sample, fields=fields, repeat=repeat)
        fields = {name: value for name, value in sample.fields.items() if name != "completion"}
        log = {name: answer[name] for name in ("messages", "delegated") if name in answer}
        sample = with_log(replace(sample, fields=answer | fields | log, repeat=repeat), Tally())
        sample.fields[self._output] = sample.fields.pop("completion", "")
        return sample

    @cached_property
    def _has_logs(self) -> bool:
        return self._stored.by_opening.count_ids() > 0

    @cached_property
    def _stored(self) -> _StoredAnswer:
        stored = _StoredAnswer(IdTable(), IdTable(), Problems())
        weakref.finalize(self, stored.by_id.close)
        weakref.finalize(self, stored.by_opening.close)
        dataset = DatasetSpec(path=self._path)
        wanted = (*_IDS, *_ANSWERS)
        for row in read_samples(dataset, stored.errors, wanted=wanted, logs=self._logs):
            with stored.errors.collect(row.file, row.line):
                self._store(row, stored)
        return stored

    def _store(self, row: Sample, stored: _StoredAnswer) -> None:
        id_key = next((key for key in _IDS if key in row.fields), "")
        answer_key = next((key for key in _ANSWERS if key in row.fields), "")
        if answer_key:
            answer = {"completion": _as_stored(row.fields[answer_key]), **_effort(row.fields)}
        else:
            fields = with_conversation(row.fields, self._tally)
            answer = {name: value for name, value in fields.items() if name not in _OF_THE_SAMPLE}
        if not ("messages" in answer or (id_key and answer.keys() & {"completion", "replies"})):
            cause = f"the row has no {'completion' if id_key else 'id'} among {some_of(row.fields)}"
            raise user_error(cause, _SHAPE)
        payload = msgspec.json.encode(answer)
        if id_key:
            id_ = id_text(row.fields[id_key])
            row = replace(row, id=id_, repeat=stored_repeat({**row.fields, "id": id_}) or 0)
            stored.by_id.add(row, stored.errors, payload)
        if "messages" in answer:
            stored.by_opening.append(_opening({"input": answer["messages"]}), payload)


def _effort(row: Row) -> Row:
    return {name: row[name] for name in ("latency_s", "cost_usd") if name in row}


def _as_stored(answer: object) -> object:
    if answer is None:
        fix = 'write it as text, or as "" if the model gave none'
        raise user_error("the stored answer is not a text", fix)
    return answer if isinstance(answer, str | list | dict) else msgspec.json.encode(answer).decode()


def _decoded(payloads: dict[int, bytes]) -> dict[int, Row]:
    return {repeat: msgspec.json.decode(payload) for repeat, payload in payloads.items()}


def _opening(fields: Row) -> str:
    """A digest of the user's first message. Empty if there is none."""
    asked = fields.get("input")
    if is_chat(asked):
        asked = next((content_text(t.get("content")) for t in asked if t["role"] == "user"), None)
    elif asked is None and isinstance(turns := fields.get("turns"), list):
        asked = next(iter(turns), None)
    return "" if asked is None else digest(str(asked).split())


def _dialogue(fields: Row, replies: list[object]) -> list[Message]:
    turns = fields.get("turns") or [fields.get("input")]
    if not isinstance(turns, list) or len(turns) != len(replies):
        cause = f"the stored answer has {len(replies)} replies, but not as many `turns` to answer"
        raise user_error(cause, "give one reply for each of the sample's `turns`")
    return [
        message
        for turn, reply in zip(turns, replies, strict=True)
        for message in as_messages(str(turn)) + as_messages(str(reply), "assistant")
    ]
