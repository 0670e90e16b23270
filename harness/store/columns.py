"""Turns records into the columns of a run's table.

A column's name is a path, such as `grader/helpful/score`. Change `VERSION` with any column, so that
tables which were saved before are made anew.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import nan
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from harness.core.calls import Call, Role
from harness.core.identity import canonical
from harness.core.records import Grade, Record, Status
from harness.datasets.slices import MAX_SLICES, cluster_key, slice_names
from harness.graders.grader import Grader
from harness.graders.graders import Graders
from harness.specs.eval import CLASSIFICATION
from harness.specs.run import RunSpec
from harness.store.blocks import Column, Entries
from harness.store.keys import KeyFields, pairing_key, returned_fields, text_key
from harness.store.measures import (
    DETAILS,
    answered_class,
    detail_measures,
    ideal_class,
    part_measures,
)

VERSION = 5
STATUSES: tuple[Status, ...] = get_args(Status)
CALL_VALUES = ("cached", "cut_off", "input_tokens", "output_tokens", "cost_usd", "latency_s")
LABEL_VALUES = ("score", "even", "united")
MAX_VALUE_LENGTH = 40
"""A field with longer values gets no column, and is read from the records when it is needed."""
ANY_FIELD = ""
"""Among the fields that have no column, this says that a block had too many to list."""
_MAX_FIELDS = 200
_UNDECIDED = ("invalid", "failed")

Named = Iterator[tuple[str, Column]]


class Tabulator:
    def __init__(self, spec: RunSpec, graders: Graders) -> None:
        self._spec = spec
        self._graders = graders
        self._key_fields = sorted(KeyFields.of(spec.eval, graders).names)

    def columns(self, records: Sequence[Record], offsets: Sequence[int]) -> Named:
        yield "offset", np.array(offsets, dtype=np.int64)
        yield from self._identities(records)
        for name, grader in self._graders.with_main.items():
            grades = [record.grade_by(name) for record in records]
            for column, values in _of_grades(grader, grades, records):
                yield f"grader/{name}/{column}", values
        yield from _of_calls("model", [record.calls for record in records])
        if self._spec.judge_name:
            yield from _of_calls("judge", list(map(_judge_calls, records)))
        yield "failure", _entries([r.grade.reason] if r.status == "failed" else () for r in records)
        yield "generated", np.fromiter(map(_is_generated, records), bool)
        efforts = [record.effort for record in records]
        yield "latency_s", np.array([each.latency_s for each in efforts], dtype=float)
        yield "cost_usd", np.array([each.cost_usd for each in efforts], dtype=float)
        yield "scrubbed", np.array([record.scrubbed for record in records])
        if CLASSIFICATION in self._spec.eval.metrics:
            yield "class/ideal", _entries(map(ideal_class, records))
            yield "class/answer", _entries(map(answered_class, records))
        if self._spec.eval.metaeval:
            yield from _of_labels([record.sample for record in records])
        yield from _of_fields([record.sample for record in records])

    def _identities(self, records: Sequence[Record]) -> Named:
        position = self._spec.position
        cluster = self._spec.eval.cluster
        yield "position", _integers(position(r.row, r.repeat) for r in records)
        yield "id", _integers(text_key(record.id) for record in records)
        yield "has_id", np.array(["id" in record.sample for record in records])
        for name in self._key_fields:
            keys = (pairing_key(r.sample, r.outputs, name, self._graders) for r in records)
            yield f"key/{name}", _integers(keys)
        adding = (r for r in records for output in r.outputs.values() if output.fields)
        returned = {name for each in adding for name in returned_fields(each.sample, each.outputs)}
        yield "returned", _entries([sorted(returned)])
        if cluster:
            yield "cluster", _integers(cluster_key(record.sample, cluster) for record in records)


def _of_grades(grader: Grader, grades: Sequence[Grade], records: Sequence[Record]) -> Named:
    yield "status", np.array([STATUSES.index(grade.status) for grade in grades], dtype=np.int8)
    yield "score", np.array([grade.score for grade in grades], dtype=float)
    yield "passed", np.array([grade.passed for grade in grades], dtype=np.float32)
    yield "choice", _entries(() if grade.choice is None else [grade.choice] for grade in grades)
    undecided = [n for n, g in enumerate(grades) if g.status in _UNDECIDED or g.at_best is not None]
    bounds = [grader.bounds(grades[number]) for number in undecided]
    yield "bounds", Entries.of(undecided, [""] * len(undecided), bounds)
    if grader.has_rubric:
        yield "penalty", np.array([grader.penalty(record.sample) for record in records])
    groups: dict[str, list[tuple[int, str, float]]] = defaultdict(list)
    for number, grade in enumerate(grades):
        measures = [] if DETAILS.isdisjoint(grade.details) else list(detail_measures(grade))
        if grade.parts:
            measures += part_measures(grader, grade, records[number].sample)
        for group, name, value in measures:
            groups[group].append((number, name, value))
    for group, entries in groups.items():
        yield group, Entries.of(*zip(*entries, strict=True))


def _of_calls(role: Role, by_record: Sequence[Sequence[Call]]) -> Named:
    calls = list(chain.from_iterable(by_record))
    numbers = np.arange(len(by_record)).repeat(list(map(len, by_record)))
    values = np.array([_call_values(call.reply) for call in calls], dtype=float)
    yield f"calls/{role}", Entries.of(numbers, [call.model for call in calls], values)
    dropped: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for number, call in zip(numbers.tolist(), calls, strict=True):
        for parameter in call.reply.dropped:
            dropped[call.model].append((number, parameter))
    for model, entries in dropped.items():
        yield f"dropped/{role}/{model}", Entries.of(*zip(*entries, strict=True))
    for model in {call.model for call in calls}:
        own = [n for n, call in enumerate(calls) if call.model == model and call.reply.served]
        yield (
            f"served/{role}/{model}",
            Entries.of(numbers[own], [calls[n].reply.served for n in own]),
        )


def _judge_calls(record: Record) -> Sequence[Call]:
    has_one_judge = not (record.named_grades or record.grade.parts)
    return record.grade.calls if has_one_judge else list(record.judge_calls())


def _is_generated(record: Record) -> bool:
    """Whether a model wrote any of the record's answers."""
    return any(output.model for output in record.outputs.values())


_call_values = attrgetter(*CALL_VALUES)


def _of_labels(samples: Sequence[dict[str, Any]]) -> Named:
    """People's labels, as `with_label` has prepared them."""
    values = []
    for fields in samples:
        consensus = fields.get("_consensus", {})
        votes = [*fields.get("annotators", {}).values()]
        united = votes.count(fields["choice"]) / len(votes) if votes else 1
        values.append((consensus.get("score", nan), consensus.get("even", False), united))
    yield "label", Entries.of(range(len(samples)), [each["choice"] for each in samples], values)
    ballots = (fields.get("annotators", {}) for fields in samples)
    yield "votes", _entries([canonical(v).decode()] if len(v) > 1 else () for v in ballots)


def _of_fields(samples: Sequence[dict[str, Any]]) -> Named:
    """A column for each field with few and short values, which slices and menus go by."""
    waiting: list[tuple[str, Sequence[Any]]] = [("", samples)]
    without_column: list[str] = []
    budget = _MAX_FIELDS
    for prefix, mappings in waiting:
        for name in dict.fromkeys(chain.from_iterable(mappings)):
            budget -= 1
            if budget < 0:
                without_column.append(ANY_FIELD)
                break
            values = [mapping.get(name) for mapping in mappings]
            kinds = set(map(type, values))
            if dict in kinds:
                waiting.append((f"{prefix}{name}.", [v if type(v) is dict else {} for v in values]))
            if dict not in kinds and (column := _few_and_short(values, kinds)):
                yield f"field/{prefix}{name}", column
            else:
                without_column.append(prefix + name)
    yield "fields_without_column", _entries([without_column])


def _few_and_short(values: Sequence[Any], kinds: set[type]) -> Entries | None:
    if list in kinds:
        if any(type(v) is list and v and isinstance(v[0], dict | list) for v in values):
            return None
        column = _entries(map(slice_names, values))
    else:
        # True equals 1, but is another slice.
        typed = list(zip(map(type, values), values, strict=True)) if len(kinds) > 1 else values
        distinct = dict(zip(typed, values, strict=True))
        if len(distinct) > MAX_SLICES:
            return None
        names = {key: slice_names(value)[0] for key, value in distinct.items()}
        column = Entries.of(np.arange(len(values)), [names[key] for key in typed])
    is_fit = len(column.names) <= MAX_SLICES and max(map(len, column.names)) <= MAX_VALUE_LENGTH
    return column if is_fit else None


def _entries(by_record: Iterable[Iterable[str]]) -> Entries:
    numbers, names = [], []
    for number, own in enumerate(by_record):
        for name in own:
            numbers.append(number)
            names.append(name)
    return Entries.of(numbers, names)


def _integers(values: Iterable[int]) -> Column:
    return np.fromiter(values, np.int64)
