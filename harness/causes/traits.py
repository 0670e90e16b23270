"""The ways in which a run's records can be divided: the candidates for a weak slice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from harness.core.arrays import Ints
from harness.core.messages import Message, as_text, content_text, is_chat, with_delegated
from harness.core.records import CHECKS, Record
from harness.datasets.slices import MAX_SLICES, NONE, slice_names
from harness.specs.answers import AnswerSpec

_NO_TRAITS = {
    *("id", "repeat", "messages", "delegated", CHECKS, "choice", "annotators", "_consensus"),
    *(
        "recorded_score",
        "recorded_scores",
        "score",
        "reward",
        "grade",
        "label",
        "passed",
        "correct",
    ),
}
"""Ids, labels and grades would only restate the score."""
_CUTS = (0.1, 0.25, 0.5)
_MOST_FIELDS = 200
_MOST_LEVELS = 3
_LONGEST_VALUE = 200


class Trait(NamedTuple):
    field: str
    value: str
    is_symptom: bool
    """It is a property of the answer, so it may follow from a failure and not cause it."""
    rows: Ints
    """The places of the records that have it, in order."""


class Traits:
    def __init__(self, records: Iterable[Record], answers: AnswerSpec) -> None:
        self._answers = answers
        self._left_out = _NO_TRAITS | {*answers.fields, "completion"}
        self._values: dict[str, dict[str, list[int]]] = {}
        self._numbers: dict[str, tuple[list[int], list[float]]] = {}
        self._too_varied: set[str] = set()
        self._lists: set[str] = set()
        self._symptoms: set[str] = set()
        self.count = 0
        for record in records:
            self._add(record)
            self.count += 1

    def all(self) -> list[Trait]:
        """Properties of the sample come before those of its answer, and values before ranges."""
        found = [*self._by_value(), *self._by_range()]
        return sorted(found, key=lambda trait: trait.is_symptom)

    def _add(self, record: Record) -> None:
        fields = record.sample
        returned = {name for output in record.outputs.values() for name in output.fields}
        for name, value in fields.items():
            if name == "input" and is_chat(value):
                asked = (content_text(t.get("content")) for t in value if t["role"] == "user")
                self._field(name, next(asked, ""), is_symptom=False)
            elif name not in self._left_out:
                self._field(name, value, name in returned)
        for name in self._answers.fields:
            if name in fields:
                self._number(f"length of {name}", len(as_text(fields[name])), is_symptom=True)
        if any(call.reply.cut_off for call in record.calls):
            self._value("cut off", "yes", is_symptom=True)
        if is_chat(turns := fields.get("messages")):
            self._conversation(with_delegated(turns, fields.get("delegated")))

    def _field(self, path: str, value: Any, is_symptom: bool) -> None:
        if isinstance(value, Mapping):
            if path.count(".") < _MOST_LEVELS:
                for key, inner in value.items():
                    if key not in _NO_TRAITS:
                        self._field(f"{path}.{key}", inner, is_symptom)
        elif isinstance(value, list):
            self._lists.add(path)
            self._number(f"length of {path}", len(value), is_symptom)
            items = [item.get("name") if isinstance(item, dict) else item for item in value]
            for name in slice_names([item for item in items if isinstance(item, str | int)]):
                self._value(path, name, is_symptom)
        else:
            if path not in self._too_varied:
                self._value(path, slice_names(value)[0], is_symptom)
            if (number := _as_number(value)) is not None:
                if not path.endswith(("_id", "Id")):
                    self._number(path, number, is_symptom)
            elif isinstance(value, str):
                self._number(f"length of {path}", len(value), is_symptom)

    def _conversation(self, turns: list[Message]) -> None:
        tools = [
            call["function"]["name"] for turn in turns for call in turn.get("tool_calls") or ()
        ]
        self._number("turns", len(turns), is_symptom=True)
        self._number("tool calls", len(tools), is_symptom=True)
        self._lists.add("tools")
        for tool in dict.fromkeys(tools):
            self._value("tools", tool, is_symptom=True)
        if any(turn.get("is_error") for turn in turns):
            self._value("tool error", "yes", is_symptom=True)

    def _value(self, path: str, name: str, is_symptom: bool) -> None:
        if path in self._too_varied or not self._has_room(path, self._values, is_symptom):
            return
        by_name = self._values.setdefault(path, defaultdict(list))
        by_name[name].append(self.count)
        if len(by_name) > MAX_SLICES or len(name) > _LONGEST_VALUE:
            self._too_varied.add(path)
            del self._values[path]

    def _number(self, path: str, number: float, is_symptom: bool) -> None:
        if self._has_room(path, self._numbers, is_symptom):
            rows, numbers = self._numbers.setdefault(path, ([], []))
            rows.append(self.count)
            numbers.append(number)

    def _has_room(self, path: str, known: Mapping[str, object], is_symptom: bool) -> bool:
        if is_symptom:
            self._symptoms.add(path)
        return path in known or len(known) < _MOST_FIELDS

    def _by_value(self) -> Iterator[Trait]:
        for path, by_name in self._values.items():
            is_symptom = path in self._symptoms
            lacks_it = np.ones(self.count, bool)
            for name, listed in by_name.items():
                rows = np.array(listed, np.int64)
                lacks_it[rows] = False
                yield Trait(path, name, is_symptom, rows)
                if path in self._lists:
                    yield Trait(path, f"not {name}", is_symptom, self._others(rows))
            yield Trait(path, NONE, is_symptom, np.flatnonzero(lacks_it))

    def _by_range(self) -> Iterator[Trait]:
        for path, (listed, given) in self._numbers.items():
            # The length of a category's name says nothing.
            values = self._values.get(path.removeprefix("length of "), {})
            is_a_category = path.startswith("length of ") and 0 < len(values) < len(listed) / 4
            if is_a_category and path.removeprefix("length of ") not in self._lists:
                continue
            rows = np.array(listed)
            numbers = np.array(given)
            is_symptom = path in self._symptoms
            for quantile in _CUTS:
                low = np.quantile(numbers, quantile, method="lower")
                high = np.quantile(numbers, 1 - quantile, method="higher")
                yield Trait(path, f"<= {low:g}", is_symptom, rows[numbers <= low])
                yield Trait(path, f">= {high:g}", is_symptom, rows[numbers >= high])

    def _others(self, rows: Ints) -> Ints:
        is_other = np.ones(self.count, bool)
        is_other[rows] = False
        return np.flatnonzero(is_other)


def _as_number(value: object) -> float | None:
    """The value as a number, or None. Text counts too, since CSV holds numbers as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    if isinstance(value, str) and not value[-1:].isdigit():
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if isfinite(number) else None
