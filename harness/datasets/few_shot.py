"""An eval's worked examples, as chat messages."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from harness.core.messages import Message, as_messages, as_text, images, is_chat
from harness.core.records import Sample
from harness.datasets.columns import Columns
from harness.datasets.conversations import with_conversation
from harness.datasets.images import IMAGE_KEYS, Images
from harness.datasets.load import read_samples
from harness.errors import HarnessError, Problems, user_error
from harness.specs.eval import EvalSpec

Prepare = Callable[[Sample], Sample]


def read_shots(spec: EvalSpec, reads: frozenset[str], prepare: Prepare) -> list[Message]:
    """`reads` and `prepare` are the grader's, which may be what writes a row's input."""
    if spec.few_shot is None:
        return []
    problems = Problems()
    wanted = {"sample", "input", "ideal", *reads, *spec.fields.values()}
    wanted |= set(IMAGE_KEYS)  # They stay in the row, in case its `input` is made later.
    columns = Columns({}, spec.fields, spec.derive, wanted)
    shots: list[Message] = []
    rows = read_samples(spec.few_shot.dataset, problems, wanted=wanted)
    for row in islice(rows, spec.few_shot.count):
        with problems.collect(row.file, row.line):
            messages = row.fields.get("sample")
            shots += messages if is_chat(messages) else _turns(_shaped(row, columns, prepare))
    problems.raise_any()
    return shots


def _shaped(row: Sample, columns: Columns, prepare: Prepare) -> Sample:
    """The row as one of the eval's samples would be."""
    try:
        sample = replace(row, fields=columns.fields_of(row.fields))
    except HarnessError:
        if {"input", "ideal"} <= row.fields.keys():  # An example needs no other column.
            return row
        raise
    return sample if "input" in sample.fields else prepare(sample)


def _turns(example: Sample) -> list[Message]:
    fields = example.fields
    if not images(fields.get("input")):
        fields = Images(Path(example.file).parent).attached(fields)
    fields = with_conversation(fields)
    asked, ideal = fields.get("input"), fields.get("ideal")
    if asked in (None, "", []) or ideal in (None, []):
        fix = 'write it as {"sample": [messages]}, or with `input` and `ideal`'
        raise user_error("the row is no worked example", fix)
    answer = as_messages(str(ideal[0] if isinstance(ideal, list) else ideal), "assistant")
    return (asked if is_chat(asked) else as_messages(as_text(asked))) + answer
