"""Which slices and which cluster a sample is in."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from harness.core.identity import key_of
from harness.datasets.values import MISSING, cell_text, name_text, value_at
from harness.errors import HarnessError, nearest, user_error

MAX_SLICES = 200
NONE = "(none)"
_key_of_name = lru_cache(1024)(key_of)


def cluster_name(fields: Mapping[str, Any], cluster: str) -> str:
    """Dots in `cluster` lead into nested fields. It is empty for a sample that has none."""
    value = value_at(fields, cluster)
    return "" if value is MISSING else cell_text(value)


def cluster_key(fields: Mapping[str, Any], cluster: str) -> int:
    return _key_of_name(cluster_name(fields, cluster))


def slice_names(value: object) -> list[str]:
    """A list puts a sample in the slice of each of its values."""
    values = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(name_text(each) or NONE for each in values or [None]))


def slice_order(name: str) -> tuple[int, str]:
    """Alphabetical, except that 2 comes before 10."""
    return len(name) if name.isdecimal() else sys.maxsize, name


def slices_of(samples: Iterable[Mapping[str, Any]], by: str) -> Iterator[list[str]]:
    """Each sample's slices. Dots in `by` lead into nested fields."""
    for fields in samples:
        value = value_at(fields, by)
        yield slice_names(None if value is MISSING else value)


def check_slices(samples: Iterable[Mapping[str, Any]], by: str, app_may_add: bool = False) -> None:
    """Raises if the field has too many values, or if no sample has it.

    A field that an app may yet return is refused only if it looks like a typing mistake.
    """
    names: set[str] = set()
    others: set[str] = set()
    is_found = False
    for fields in samples:
        value = value_at(fields, by, others)
        is_found = is_found or value is not MISSING
        names.update(slice_names(None if value is MISSING else value))
        if len(names) > MAX_SLICES:
            raise too_many_slices(by)
    if names and not is_found and (not app_may_add or nearest(by, others)):
        raise _unknown(by, others)


def too_many_slices(by: str) -> HarnessError:
    fix = f"slice by a field with at most {MAX_SLICES} values"
    return user_error(f"`{by}` has over {MAX_SLICES} different values", fix)


def _unknown(by: str, known: Collection[str]) -> HarnessError:
    fix = nearest(by, known, f"use one of {', '.join(sorted(known)[:20])}" if known else "")
    return user_error(f"no sample has a `{by}` to slice by", fix)
