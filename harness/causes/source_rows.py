"""A record as the row of data that would ask its question again."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from harness.core.messages import Message, is_chat
from harness.core.records import Record, Sample
from harness.core.values import Row
from harness.datasets.conversations import with_conversation
from harness.datasets.load import read_samples
from harness.errors import HarnessError, Problems, user_error
from harness.graders.tool_calls import ToolCalls
from harness.runs.prepare import Preparer
from harness.secrets import scrub_value
from harness.specs.answers import has_turns
from harness.specs.template import compile_template
from harness.store.keys import is_logged
from harness.store.manifest import INLINE_ROWS
from harness.store.run import StoredRun

OF_THE_ANSWER = {
    *("completion", "messages", "delegated", "repeat", "choice", "annotators", "_consensus"),
    *("recorded_score", "recorded_scores", "latency_s", "cost_usd"),
}


class SourceRows:
    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._eval = run.spec.eval
        self._preparer = Preparer(run.spec, run.graders)
        self._made_from = {
            field: compile_template(source, "jinja").names
            for field, source in self._eval.derive.items()
        }

    def row(self, record: Record) -> Row:
        """The record's row under the data's own column names, without what the answer added."""
        answers = self._run.answers
        returned = [n for o in record.outputs.values() for n in o.fields]
        left_out = {*OF_THE_ANSWER, *answers.inputs, *returned, *answers.built}
        fields = {name: value for name, value in record.sample.items() if name not in left_out}
        history = self._logged_history(record)
        changed = {} if history is None else self._cut(record, history)
        if self._is_from_the_prompt(record.sample):
            del fields["input"]
        for field, sources in self._made_from.items():
            if field in changed:  # The eval keeps a field whose sources the row lacks.
                fields = {name: value for name, value in fields.items() if name not in sources}
            elif field in sources and field in fields:
                fields[field] = self._before_derive(record, field)
            elif sources <= fields.keys():
                fields.pop(field, None)
        return self._under_columns(fields | changed)

    def column(self, field: str) -> str:
        """A nested column cannot be put back, so its field goes under its own name."""
        column = self._eval.fields.get(field, field)
        return field if "." in column else column

    def _under_columns(self, fields: Row) -> Row:
        mapped = self._eval.fields
        # A column that held an answer, or whose field has changed, must not bring it back.
        roots = {column.partition(".")[0] for column in mapped.values()} - mapped.keys()
        row = {name: value for name, value in fields.items() if name not in {*roots, *mapped}}
        return row | {self.column(field): fields[field] for field in mapped if field in fields}

    def _logged_history(self, record: Record) -> Any:
        """A log's turns before its last answer. None if the row's own input asks all of it."""
        fields = record.sample
        if is_logged(fields, record.outputs):
            return fields["input"]
        log = fields.get("messages")
        is_generated = any(output.model for output in record.outputs.values())
        if is_generated or self._eval.prompt or has_turns(fields) or not (log and is_chat(log)):
            return None
        asked = fields.get("input")
        if _user_turns(log) <= (_user_turns(asked) if is_chat(asked) else 1):
            return None
        return with_conversation({"messages": log})["input"]

    def _cut(self, record: Record, history: Any) -> Row:
        """A log ends before its first wrong call, or else before its last answer."""
        sample = Sample(record.id, record.sample, outputs=record.outputs)
        graders = [
            each for own in self._run.graders.values() for each in own.for_sample(sample.fields)
        ]
        of_calls = [each for each in graders if isinstance(each, ToolCalls)]
        if not (of_calls and is_chat(history) and "expected_calls" in sample.fields):
            return {"input": history}
        faults = [at for each in of_calls if (at := each.before_the_fault(sample)) is not None]
        if faults:
            history = record.sample["messages"][: min(faults)]
        while history and history[-1]["role"] == "assistant":
            history = history[:-1]
        return {"input": history, **of_calls[0].still_due(sample, history)}

    def _is_from_the_prompt(self, fields: Row) -> bool:
        prompt = self._eval.prompt_template
        if not prompt or "input" in prompt.names or self._run.answers.built:
            return False
        try:
            return fields.get("input") == self._preparer.message(fields)
        except HarnessError:
            return False

    def _before_derive(self, record: Record, field: str) -> Any:
        """`derive` has put its own value in the column's place, so only the data still has that."""
        before, after = self._source.get(record.id, ({}, {}))
        if field not in before or scrub_value(after.get(field)) != record.sample[field]:
            cause = (
                f"`derive` replaced `{field}`, and the data no longer has the sample {record.id!r}"
            )
            raise user_error(cause, "export from a run of the data as it is now", self._run.path)
        return before[field]

    @cached_property
    def _source(self) -> dict[str, tuple[Row, Row]]:
        dataset = self._eval.dataset
        assert dataset
        if dataset.path == INLINE_ROWS:
            dataset = dataset.but(folders=(str(self._run.source or self._run.path),))
        before, after = (
            {
                each.id: each.fields
                for each in read_samples(
                    dataset, Problems(), fields=self._eval.fields, derive=derive
                )
            }
            for derive in ({}, self._eval.derive)
        )
        return {id: (before[id], after[id]) for id in before.keys() & after.keys()}


def _user_turns(messages: Sequence[Message]) -> int:
    return sum(message["role"] == "user" for message in messages)
