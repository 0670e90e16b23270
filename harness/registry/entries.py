"""A registry's YAML files as named entries that remember their lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import ConstructorError, SafeConstructor
from yaml.resolver import BaseResolver

from harness.errors import HarnessError, Problems, user_error

Pair = tuple[yaml.Node, yaml.Node]

MAX_FILE_BYTES = 5_000_000
MAX_DEPTH = 50
MAX_VALUES = 200_000

# YAML 1.2's scalars: `Yes` and `007` stay text, and `1e-1` is a number.
_SCALARS = {
    "null": "null|~|",
    "bool": "true|false",
    "int": "[-+]?(0|[1-9](_?[0-9]){0,30})",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?",
}
_TAG = "tag:yaml.org,2002:"
# Under these keys `1.10` and `true` are text: in a value or a list, and at any depth.
_TEXTS = {"choice_strings", "choices", "choice", "input", "ideal", "completion", "revision"}
_ALL_TEXT = {"swap", "where"}
# The value of a short form is literal too, in a mapping under one of these keys.
_GRADERS = {"grader", "checks", "not", "rule", "judge"}
_LITERALS = {"contains", "exact", "regex", "criterion"}
_TOP_KEY = re.compile(r"^[\"']?(\w[^\s:\"']*)[\"']?:", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    name: str
    file: Path
    line: int
    node: yaml.Node | HarnessError

    def value(self) -> Any:
        if isinstance(self.node, HarnessError):
            raise self.node
        return _Loader(self).load(self.node)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of the deepest key on `path` that the entry has."""
        node = self.node
        line = self.line
        for step in path:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        node = value
                        line = _line(key)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[min(step, len(node.value) - 1)]
                line = _line(node)
        return line

    def error(self, cause: str, fix: str = "", *path: str | int) -> HarnessError:
        return user_error(cause, fix, self.file, self.line_of(path))


def read_entries(file: Path) -> list[Entry]:
    """A broken file still gives its names, so that they cannot resolve to a later registry's."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        unreadable = user_error(f"cannot be read: {error.strerror}", file=file)
        return [Entry(file.stem, file, 1, unreadable)]
    try:
        return list(_parse(content, file))
    except HarnessError as error:
        names = _TOP_KEY.findall(content.decode("ascii", "ignore").replace("\0", ""))
        return [Entry(name, file, 1, error) for name in dict.fromkeys(names or [file.stem])]


def _parse(content: bytes, file: Path) -> Iterator[Entry]:
    if len(content) > MAX_FILE_BYTES:
        raise user_error(
            f"the file is over {MAX_FILE_BYTES:,} bytes", "move samples to data/", file
        )
    try:
        _refuse_deep_nesting(content, file)
        documents = list(yaml.compose_all(content, yaml.CBaseLoader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = " ".join(filter(None, [error.problem, error.context]))
        fix = (
            "use plain spaces, not tabs or no-break spaces, "
            "and quote text that holds `: ` or starts with { [ * or `"
        )
        raise user_error(
            f"not valid YAML: {cause}", fix, file, mark.line + 1 if mark else 1
        ) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise user_error(
            f"not UTF-8 text: {error.reason}", "save it as UTF-8", file, line
        ) from None
    for document in documents:
        if isinstance(document, yaml.MappingNode):
            for key, node in document.value:
                yield Entry(str(key.value), file, _line(key), node)
        elif document.value:
            fix = "start each entry with its name, as in `my-name:`, and indent its keys"
            raise user_error("the file does not map names to entries", fix, file, _line(document))


def _refuse_deep_nesting(content: bytes, file: Path) -> None:
    # The parser is a loop, but the composer recurses in C and would crash.
    depth = 0
    for event in yaml.parse(content, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else None
            raise user_error(f"nested over {MAX_DEPTH} levels deep", "flatten it", file, line)


class _Loader(SafeConstructor, BaseResolver):
    """PyYAML's safe construction of one entry, with YAML 1.2's scalars and our own checks."""

    def __init__(self, entry: Entry) -> None:
        SafeConstructor.__init__(self)
        self._entry = entry
        self._problems = Problems()
        self._values = 0

    def load(self, node: yaml.Node) -> Any:
        try:
            value = self.construct_document(self._expanded(node))
        except ConstructorError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            fix = "write `<<: *anchor`"
            raise user_error("`<<` needs a mapping", fix, self._entry.file, line) from None
        self._problems.raise_any()
        return value

    def _expanded(self, node: yaml.Node, depth: int = 0, under: str = "") -> yaml.Node:
        """A copy without aliases, whose tags say what each value is under the key `under`."""
        # Long text counts by its length, or a few aliases of it could fill the memory.
        self._values += 1 + len(node.value) // 100
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels or {MAX_VALUES:,} values"
            raise self._entry.error(f"the entry expands to over {limits}", "use fewer YAML aliases")
        if node.tag.startswith("!"):
            self._report(f"the tag {node.tag} is not supported", "write the value itself", node)
        if isinstance(node, yaml.MappingNode):
            pairs = list(self._pairs(node.value, depth + 1, under))
            return yaml.MappingNode(f"{_TAG}map", pairs, node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            items = [self._expanded(item, depth + 1, under) for item in node.value]
            return yaml.SequenceNode(f"{_TAG}seq", items, node.start_mark)
        is_text = (under in _TEXTS or under in _ALL_TEXT) and node.value not in ("", "null")
        is_plain = isinstance(node, yaml.ScalarNode) and not (node.style or is_text)
        tag = self.resolve(yaml.ScalarNode, node.value, (is_plain, False))
        return yaml.ScalarNode(tag, node.value, node.start_mark)

    def _pairs(self, pairs: list[Pair], depth: int, under: str) -> Iterator[Pair]:
        """Keys stay text. PyYAML would let a repeated one silently replace the first."""
        first: dict[str, yaml.Node] = {}
        for key, child in pairs:
            if not isinstance(key, yaml.ScalarNode):
                self._report("a key is not text", "quote text that starts with {", key)
                continue
            value = self._expanded(child, depth, _role(key.value, under))
            if key.value == "<<":
                yield yaml.ScalarNode(f"{_TAG}merge", key.value), value
            elif first.setdefault(key.value, value) is value:
                yield yaml.ScalarNode(f"{_TAG}str", key.value), value
            elif self.construct_document(first[key.value]) != self.construct_document(value):
                self._report(f"`{key.value}` is given twice, with other values", "keep one", key)

    def _report(self, cause: str, fix: str, node: yaml.Node) -> None:
        self._problems.add(user_error(cause, fix, self._entry.file, _line(node)))


def _role(key: str, under: str) -> str:
    """The key by which a value is read, given the key that its mapping is under."""
    if under in _ALL_TEXT:
        return under
    if under in _GRADERS and key in _LITERALS:
        return "ideal"
    return "grader" if under == "graders" else key


for _kind, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z", re.I), None)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
