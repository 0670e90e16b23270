"""A span's attributes, whose dotted keys stand for a tree."""

from typing import Any

from harness.core.values import MAX_DEPTH, too_deep
from harness.logs.blocks import Block, decoded, first, listed, mapping

_MOST_LEVELS = 3
"""Of the names that conventions look up."""


def flat(attributes: object, levels: int = _MOST_LEVELS) -> Block:
    """Values by dotted key, from OTLP's list of typed pairs or from an object."""
    given = _pairs(attributes) if isinstance(attributes, list) else mapping(attributes)
    found = {key: value for key, value in given.items() if value is not None}
    for key, value in given.items():
        if levels and isinstance(value, dict):
            found |= {f"{key}.{inner}": each for inner, each in flat(value, levels - 1).items()}
    return found


def _pairs(pairs: list[Any]) -> Block:
    return {str(mapping(pair).get("key")): untyped(mapping(pair).get("value")) for pair in pairs}


def untyped(value: object) -> Any:
    if not isinstance(value, dict):
        return value
    if (array := first(value, "arrayValue", "array_value")) is not None:
        return [untyped(item) for item in listed(mapping(array).get("values"))]
    if (pairs := first(value, "kvlistValue", "kvlist_value")) is not None:
        return _pairs(listed(mapping(pairs).get("values")))
    return next(iter(value.values()), None)


def under(attributes: Block, prefix: str) -> Block:
    """The attributes whose keys start with `prefix` and a dot, with that start removed."""
    start = f"{prefix}."
    return {key[len(start) :]: value for key, value in attributes.items() if key.startswith(start)}


def items_at(attributes: Block, key: str) -> list[Any]:
    """The list that is logged under `key` itself, or under `key.0`, `key.1` and so on."""
    whole = decoded(attributes.get(key))
    tree = _tree(whole if isinstance(whole, list) else under(attributes, key), 0)
    return tree if isinstance(tree, list) else []


def _tree(value: object, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(value, list):
        return [_tree(item, depth + 1) for item in value]
    if not isinstance(value, dict) or not value:
        return value
    leaves = {}
    branches = dict[str, Block]()
    for key, item in value.items():
        head, dot, rest = key.partition(".")
        if dot:
            branches.setdefault(head, {})[rest] = item
        else:
            leaves[head] = item
    # Arguments are a tool's own, and may have dots in their keys.
    tree = {
        key: item if key == "arguments" else _tree(item, depth + 1)
        for key, item in (branches | leaves).items()
    }
    if all(key.isdecimal() for key in tree):
        return [tree[key] for key in sorted(tree, key=lambda key: (len(key), key))]
    return tree
