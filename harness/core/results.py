"""The base of every result: immutable, typed, and readable as the object that `--json` prints."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import cached_property
from typing import Any, Literal

import msgspec


class Result(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """`result.key` is typed, and `result["key"]` is a copy of that key's plain JSON."""

    def as_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain

    def __getitem__(self, key: str) -> Any:
        return msgspec.json.decode(self._encoded[key])

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._encoded else default

    def keys(self) -> KeysView[str]:
        return self._encoded.keys()

    def values(self) -> ValuesView[Any]:
        return self.as_json().values()

    def items(self) -> ItemsView[str, Any]:
        return self.as_json().items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded)

    def __len__(self) -> int:
        return len(self._encoded)

    def __bool__(self) -> Literal[True]:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and self.as_json() == dict(other.items())

    def __ne__(self, other: object) -> bool:
        return not self == other

    @cached_property
    def _encoded(self) -> dict[str, msgspec.Raw]:
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, msgspec.Raw])


Mapping.register(Result)
