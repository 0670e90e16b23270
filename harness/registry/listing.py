"""The names that a registry defines."""

from collections.abc import Iterator
from pathlib import Path

from harness.errors import HarnessError
from harness.registry.registry import SHIPPED, Kind, Registry

LISTED: dict[str, Kind] = {
    "evals": "evals",
    "sets": "eval_sets",
    "judges": "modelgraded",
    "models": "models",
}


def listing(registry: Registry, everything: bool = False) -> dict[str, list[dict[str, str]]]:
    """The user's own entries come first.

    An entry with `listed: false` is left out, unless `everything` is asked for.
    """
    return {title: list(_entries(registry, kind, everything)) for title, kind in LISTED.items()}


def is_shipped(file: str | Path) -> bool:
    return Path(file).resolve().is_relative_to(SHIPPED.resolve())


def _entries(registry: Registry, kind: Kind, everything: bool) -> Iterator[dict[str, str]]:
    entries = registry.entries(kind)
    for name in sorted(entries, key=lambda name: (is_shipped(entries[name].file), name)):
        entry = entries[name]
        try:
            value = entry.value()
            keys = value if isinstance(value, dict) else {}
        except HarnessError:
            keys = {"description": f"(has errors: see `harness check {name}`)"}
        if everything or keys.get("listed", True):
            description = str(keys.get("description") or "")
            yield {"name": name, "description": description, "file": str(entry.file)}
