"""Where an eval's samples come from."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from harness.specs.base import Spec, names


def _listed(values: Any) -> list[Any]:
    values = values if isinstance(values, list | tuple) else [values]
    return [_as_cell(value) for value in values]


def _as_cell(value: Any) -> Any:
    """Writes YAML's null and booleans as a table's cell holds them."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else value


class Take(Spec):
    """The first rows, or the first of the order in which NumPy shuffles them with a seed."""

    count: PositiveInt | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None


class DatasetSpec(Spec):
    """A file or folder, a Hugging Face data set, or rows written in place."""

    path: str | None = None
    """A file, or a folder of JSONL files. A relative one is under the registry's `data/`."""
    hf: str | None = None
    """The id of a Hugging Face data set."""
    rows: tuple[dict[str, Any], ...] | None = None
    name: str | None = None
    """The configuration of a Hugging Face set, a workbook's sheet, or a JSON file's array."""
    columns: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """Names the columns of a table that has no header."""
    split: str | None = None
    revision: str | None = None
    """The commit of a Hugging Face set."""
    file: str | None = None
    """One data file of a Hugging Face set whose files differ in their columns."""
    where: dict[str, tuple[str, ...]] = {}
    """Keeps the rows whose column holds one of the listed values."""
    take: Take | None = None
    folders: tuple[str, ...] = ()
    """Where a relative `path` is looked for. The registry fills this in."""
    written_at: SkipJsonSchema[tuple[str, tuple[int, ...]] | None] = Field(None, exclude=True)
    """The file that holds `rows`, and the line of each. The registry fills this in."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str):
            value = {"path": value}
        if not isinstance(value, dict):
            return value
        if isinstance(where := value.get("where"), dict):
            value = {**value, "where": {key: _listed(item) for key, item in where.items()}}
        if info.context is not None and "path" in value:
            value = {"folders": names(info).data_folders, **value}
        return value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.path, self.hf, self.rows].count(None) != 2:
            raise ValueError("give exactly one of `path`, `hf` and `rows`")
        if self.hf is None and (self.split or self.revision or self.file):
            raise ValueError("`split`, `revision` and `file` need `hf`; name a file by `path`")
        if self.columns and self.path is None:
            raise ValueError("`columns` needs the `path` of a table; rename columns with `fields`")
        return self
