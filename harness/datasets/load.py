"""A data set's rows as samples, streamed from any source."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.core.records import Sample
from harness.core.values import Row, Rows, plain_rows
from harness.datasets.archives import archive_rows, is_archive
from harness.datasets.arrow import arrow_rows, hub_folder, hub_rows, parquet_rows
from harness.datasets.cells import Cells
from harness.datasets.columns import Columns
from harness.datasets.files import find_files, format_of
from harness.datasets.ids import id_text, stored_repeat
from harness.datasets.images import Images, may_have_images, refuse_unused_images
from harness.datasets.json_rows import json_rows, jsonl_rows
from harness.datasets.logs import Logs
from harness.datasets.names import ColumnNames, refuse_repeated_columns
from harness.datasets.tables import csv_rows
from harness.datasets.workbooks import workbook_rows
from harness.errors import HarnessError, Problems, user_error
from harness.specs.dataset import DatasetSpec


def read_samples(
    dataset: DatasetSpec,
    problems: Problems,
    *,
    fields: Mapping[str, str] = {},
    derive: Mapping[str, str] = {},
    wanted: Collection[str] = (),
    logs: Logs | None = None,
) -> Iterator[Sample]:
    """An error in one row goes to `problems`, and reading goes on. One in a whole file is raised.

    `wanted` holds the names of the fields that the eval reads. With `logs`, a file may be one.
    """
    columns = Columns(dataset.where, fields, derive, wanted)
    index, kept, errors, blank_answers = -1, 0, 0, 0
    for file, folder, rows in raw_rows(dataset, columns.names):
        read = logs.rows(file, rows, columns.maps) if logs else rows
        for line, row in read:
            index += 1
            try:
                if isinstance(row, HarnessError):
                    raise row
                if (values := columns.fields_of(row)) is None:
                    continue
                if may_have_images(values):
                    values = _with_images(values, folder, wanted)
                id_ = id_text(values["id"]) if "id" in values else str(index)
            except HarnessError as error:
                problems.add(error, file, line)
                errors += 1
                continue
            kept += 1
            if (
                isinstance(row, Cells)
                and values.get("completion", values.get("model_response")) == ""
            ):
                blank_answers += 1
            sample = Sample(id_, values, index, stored_repeat(values) or 0, file, line)
            if "input" in derive:
                sample.original_input = row.get("input")
            yield sample
    if index < 0:
        raise user_error("the data is empty: it has no rows", "add at least one sample", file)
    if not (kept or errors):
        where = {column: list(values) for column, values in dataset.where.items()}
        cause = f"none of the {index + 1:,} rows passes `where: {where}`"
        raise user_error(cause, "correct `where`, or add such rows", file)
    if kept > 0 and blank_answers == kept:
        fix = "fill it with the answers to grade, or remove it to have the model answer"
        raise user_error("the column of completions is blank in every row", fix, file)


def _with_images(row: Row, folder: Path | None, wanted: Collection[str]) -> Row:
    if "input" in wanted:
        row = Images(folder).attached(row, wanted)
        refuse_unused_images(row, wanted)
    elif folder is None:
        # Rows from Python are saved with the run, where their paths would not hold.
        with suppress(HarnessError):
            row = Images(folder).attached(row, wanted)
    return row


def rows_of(data: object) -> tuple[dict[str, Any], ...]:
    """The rows of a pandas DataFrame, a `datasets.Dataset` or any iterable of mappings."""
    fix = "pass a file's path, a list of dicts, a DataFrame, or one split of a data set"
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise user_error(f"`data` is a {type(data).__name__}, not a list of rows", fix)
    rows = []
    for number, row in enumerate(_records(data), 1):
        if not isinstance(row, Mapping):
            raise user_error(f"row {number} of `data` is a {type(row).__name__}, not a dict", fix)
        rows.append({str(key): value for key, value in row.items()})
    return tuple(rows)


def was_renumbered(data: Any) -> bool:
    """Whether a DataFrame's index shows that its rows had other numbers before."""
    is_frame = hasattr(data, "iloc") and hasattr(data, "columns")
    is_numbered = is_frame and data.index.inferred_type == "integer"
    return is_numbered and list(data.index) != list(range(len(data)))


def _records(data: Any) -> Iterable[object]:
    if hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas
        refuse_repeated_columns(map(str, data.columns))
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        data = (data.reset_index(named) if named else data).to_dict("records")
    elif hasattr(data, "with_format") and getattr(data, "format", {}).get("type") != "custom":
        data = arrow_rows(data)
    records: Iterable[object] = data
    return records


def raw_rows(dataset: DatasetSpec, names: ColumnNames) -> Iterator[tuple[str, Path | None, Rows]]:
    """Each source's name, the folder that holds its images, and its rows."""
    if dataset.rows is not None:
        file, lines = dataset.written_at or ("rows", range(1, len(dataset.rows) + 1))
        yield file, None, ((lines[number - 1], row) for number, row in plain_rows(dataset.rows))
    if dataset.hf is not None:
        yield dataset.hf, hub_folder(dataset.hf), hub_rows(dataset.hf, dataset)
    if dataset.path is not None:
        for path in find_files(dataset.path, dataset.folders):
            yield str(path), path.parent, _file_rows(path, dataset, names)


def _file_rows(path: Path, dataset: DatasetSpec, names: ColumnNames) -> Rows:
    match format_of(path):
        case ".csv" | ".tsv":
            return csv_rows(path, names, dataset.columns)
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            return workbook_rows(path, names, dataset.name, dataset.columns)
        case ".parquet":
            return parquet_rows(path)
        case ".json":
            return json_rows(path, names, dataset.name)
        case _ if is_archive(path):
            return archive_rows(path)
        case _:
            return jsonl_rows(path)
