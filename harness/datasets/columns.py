"""Turns a file's columns into an eval's fields: `where`, then `fields`, then `derive`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache

from harness.core.messages import is_chat
from harness.core.values import Row, parse_cell, parse_json, unique_keys
from harness.datasets.cells import Cells, number_forms, read_ideal, without_blanks
from harness.datasets.logs import LogRow
from harness.datasets.names import ColumnNames, some_of
from harness.datasets.values import MISSING, cell_text, fold, value_at
from harness.errors import HarnessError, nearest, user_error
from harness.logs.blocks import decoded
from harness.logs.stored import is_conversation
from harness.logs.wrappers import CONVERSATION_KEYS
from harness.specs.template import compile_template

_NO_HEADER = "if the table has no header, name its columns with the data set's `columns: [...]`"
_OPTIONAL = ("id", "repeat", "messages", "turns", "checks")
_MAY_BE_ABSENT = ("id", "repeat", "completion", "messages")
"""A row with no answer, as `harness export` writes it, runs under an eval that names its column."""
_CONVERSATION = ("input", "completion", "messages")
_OBJECTS = re.compile(r"\s*\[\s*\{")
_CHAT = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content)["']\s*:""")
_ONE_EXPRESSION = re.compile(r"\{\{(?![-+])((?:(?!\}\}).)*)(?<!-)\}\}\n?", re.DOTALL)
_AS_JSON = (
    "{{ (_value if _value is none else _value | list if _value is iterable"
    " and _value is not string and _value is not mapping else _value | string) | tojson }}"
)


class _Derived:
    """A template. One that is a single expression keeps a list or a null as it is."""

    def __init__(self, source: str) -> None:
        self._single = _ONE_EXPRESSION.fullmatch(source)
        if self._single:
            source = f"{{% set _value = {self._single[1]} %}}{_AS_JSON}"
        self._template = compile_template(source, "jinja")
        self.names = self._template.names

    def value(self, row: Row) -> object:
        text = self._template.fill(row)
        return parse_json(text) if self._single else text


class Columns:
    def __init__(
        self,
        where: Mapping[str, Collection[str]],
        fields: Mapping[str, str],
        derive: Mapping[str, str],
        wanted: Collection[str],
    ) -> None:
        self._where = {column: set(map(fold, values)) for column, values in where.items()}
        self._fields = fields
        self._reads_ideal = "ideal" in wanted
        self._needs_header = "input" in wanted
        """True until a table has shown a column that the eval reads."""
        self._wanted = [name for name in wanted if name not in _OPTIONAL]
        self._derive = {field: _Derived(source) for field, source in derive.items()}
        variables = {name for derived in self._derive.values() for name in derived.names}
        # A column left under the name `completion` would be graded as the model's answer.
        self._renamed = set(fields.values()) - (variables - {"completion"}) - {*fields, *derive}
        roots = {column: column.partition(".")[0] for column in (*where, *fields.values())}
        named = [*wanted, *fields, *roots, *roots.values(), *derive, *variables]
        self._sources = {"completion", "model_response"}
        """The columns from which the eval makes its conversation."""
        for field in _CONVERSATION:
            if field in fields:
                self._sources.update([fields[field], roots[fields[field]]])
            if field in derive:
                self._sources.update(self._derive[field].names)
        self._sources.discard("messages")
        self.names = ColumnNames(["id", "repeat", *CONVERSATION_KEYS, *named])
        self._matched = lru_cache(256)(self._match)

    def _match(self, keys: tuple[str, ...]) -> tuple[str, ...] | None:
        matched = tuple(map(self.names.match, keys))
        return None if matched == keys else matched

    def maps(self, record: Row) -> bool:
        """Whether the eval takes its conversation from these columns, even if they are a log's."""
        return not self._sources.isdisjoint(record)

    def fields_of(self, row: Row) -> Row | None:
        """The row's fields, or None if `where` leaves it out."""
        if not isinstance(row, Cells):
            fields = self._selected(row)
            asked = fields and fields.get("input")
            if fields and isinstance(asked, str) and _CHAT.match(asked):
                turns = decoded(asked)
                return fields | {"input": turns} if is_chat(turns) else fields
            return fields
        try:
            fields = self._selected(row)
        except HarnessError as error:
            # A first row of data, taken for the header, can still match one name by chance.
            if self.names.count(row) > 1:
                raise
            hinted = (replace(each, fix=f"{each.fix}; {_NO_HEADER}") for each in error.problems)
            raise HarnessError(*hinted) from None
        if self._needs_header and not self.names.count(row):
            fix = f"name the input's column with `fields: {{input: COLUMN}}`; {_NO_HEADER}"
            cause = f"no column that the eval reads is among {some_of(row)}"
            raise user_error(f"{cause}; it reads {some_of(sorted(self._wanted))}", fix)
        self._needs_header = False
        return None if fields is None else self._from_cells(fields, row)

    def _from_cells(self, fields: Row, cells: Cells) -> Row:
        row = without_blanks(fields)
        typed = cells.typed
        asked, ideal = row.get("input"), row.get("ideal")
        if isinstance(asked, str) and _OBJECTS.match(asked) and not self._is_typed("input", typed):
            row["input"] = _turns_or_text(asked)
        if self._reads_ideal and isinstance(ideal, str) and not self._is_typed("ideal", typed):
            column = self._fields.get("ideal", "ideal")
            derived = "ideal" in self._derive
            forms = number_forms(ideal) if derived else read_ideal(ideal, column, cells.delimiter)
            row["ideal"] = forms
        return row

    def _is_typed(self, field: str, typed: frozenset[str]) -> bool:
        """Whether the header of the field's column says how to read it."""
        return field in typed or self._fields.get(field) in typed

    def _selected(self, row: Row) -> Row | None:
        is_log = isinstance(row, LogRow)
        if matched := self._matched(tuple(row)):
            row = unique_keys(list(zip(matched, row.values(), strict=True)))
        for column, values in self._where.items():
            value = value_at(row, column)
            if value is MISSING and not is_log:
                raise _no_column("where", column, tuple(row))
            if value is MISSING:
                value = None
            held = value if isinstance(value, list) else [value]
            if values.isdisjoint(fold(cell_text(each)) for each in held):
                return None
        return self._mapped(row) if self._fields or self._derive else row

    def _mapped(self, row: Row) -> Row:
        fields = dict(row)
        for part, column in self._fields.items():
            if column in row:
                fields[part] = row[column]
            elif (value := value_at(row, column)) is not MISSING:
                fields[part] = value
            elif part == "options" and "A" in row:
                continue  # A table has a column for each option, which the grader reads.
            elif part not in row:
                is_misspelt = _close_column(column, tuple(row))
                if is_misspelt or part not in _MAY_BE_ABSENT:
                    raise _no_column("fields", column, tuple(row))
        for field, derived in self._derive.items():
            has_no_source = derived.names and derived.names.isdisjoint(row)
            is_optional = field in _MAY_BE_ABSENT and field != "id"
            if not (has_no_source and (field in row or is_optional)):
                fields[field] = derived.value(fields)
        for column in self._renamed:
            fields.pop(column, None)
        return fields


def _turns_or_text(cell: str) -> object:
    """Broken JSON is an error only where it starts as chat messages do."""
    try:
        value = parse_cell(cell)
    except HarnessError:
        if _CHAT.match(cell):
            raise
        return cell
    return value if is_conversation(value) else cell


@lru_cache(256)
def _close_column(column: str, columns: tuple[str, ...]) -> str:
    return nearest(column, columns)


def _no_column(key: str, column: str, columns: tuple[str, ...]) -> HarnessError:
    fix = _close_column(column, columns) or (f"use one of {some_of(columns)}" if columns else "")
    return user_error(f"`{key}` names the column {column!r}, which the row lacks", fix)
