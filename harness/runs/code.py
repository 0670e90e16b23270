"""Digests of the user's code behind a run, by which a change to it is noticed."""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from harness.core.identity import digest
from harness.errors import HarnessError
from harness.models.function import has_importable_name, import_object, is_installed
from harness.specs.graders import GraderSpec, stages
from harness.specs.model import ModelSpec

UNKNOWN_CODE = "unknown"
"""The digest of a function that has no importable name. It may have changed at any time."""


def import_paths(models: Iterable[ModelSpec], graders: Iterable[GraderSpec]) -> list[str]:
    """What these models and graders import."""
    models = [inner for model in models for inner in model.with_inner_models()]
    paths = [model.model for model in models if model.is_users_code]
    paths += [s.function for grader in graders for s in stages(grader) if s.type == "python"]
    return list(dict.fromkeys(paths))


def code_digests(
    models: Iterable[ModelSpec],
    graders: Iterable[GraderSpec],
    functions: Mapping[str, Callable[..., Any]],
) -> dict[str, str]:
    """A digest of each source file, named as from `sys.path` to match on another machine."""
    found = _Digests()
    for path in import_paths(models, graders):
        if f"py:{path}" in functions:
            found.add_function(path)
        elif "<" not in path:
            with suppress(HarnessError):  # Whoever needs to call it reports why it cannot be.
                import_object(path)
            found.add_module(module_of(path), top=True)
    return dict(sorted(found.digests.items()))


def module_of(path: str) -> str:
    """The module that an import path leads into, found without importing it."""
    name = path.partition(":")[0] if ":" in path else path.rpartition(".")[0]
    while "." in name and not source_of(name):
        name = name.rpartition(".")[0]
    return name


def source_of(module: str) -> Path | None:
    """A module's file, found without importing it."""
    if module in sys.modules:
        file = getattr(sys.modules[module], "__dict__", {}).get("__file__")
        return Path(file) if isinstance(file, str) else None
    folders = [*sys.path, str(Path.cwd())]
    spec = None
    for name in module.split("."):
        if not (spec := PathFinder.find_spec(name, folders)):
            return None
        folders = list(spec.submodule_search_locations or ())
    return Path(spec.origin) if spec and spec.origin else None


class _Digests:
    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._seen: set[object] = set()
        self._own_packages: set[str] = set()

    def add_module(self, name: str, top: bool = False) -> None:
        """Adds the module, and each of the user's modules that it imports.

        `top` is the user's even if it is installed.
        """
        package = name.partition(".")[0]
        if name in self._seen or package in ("", "harness", *sys.stdlib_module_names):
            return
        self._seen.add(name)
        if top:
            self._own_packages |= {package}
        file = source_of(name)
        if not (file and file.suffix == ".py" and file.is_file()):
            return
        if is_installed(file) and package not in self._own_packages:
            return
        source = file.read_bytes().replace(b"\r\n", b"\n")
        is_package = file.name == "__init__.py"
        relative_path = name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
        self.digests[relative_path] = digest(source)
        parent = name.rpartition(".")[0]
        loaded = vars(sys.modules[name]).values() if name in sys.modules else ()
        imported = _imports(source, name if is_package else parent)
        for other in [parent, *imported, *map(_home, loaded)]:
            self.add_module(other)

    def add_function(self, path: str) -> None:
        if has_importable_name(path):
            self.add_module(module_of(path), top=True)
        else:
            self.digests[path] = UNKNOWN_CODE


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every module that the source may import, inside its functions too."""
    with suppress(SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _home(value: object) -> str:
    """The module that a global came from, which may have been imported by a computed name."""
    if isinstance(value, ModuleType):
        return value.__name__
    return (value.__module__ or "") if isinstance(value, FunctionType | type) else ""
