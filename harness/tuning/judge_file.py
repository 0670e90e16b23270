"""The tuned judge as a YAML file of its own."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from harness.errors import user_error
from harness.registry.registry import Registry
from harness.secrets import scrub_value
from harness.specs.judge import JudgeSpec
from harness.store.log import write_error

_FIRST = (
    "description",
    "question",
    "prompt",
    "choice_strings",
    "choice_scores",
    "logprobs",
    "threshold",
)
_WORDS = re.compile(r"[^\W\d]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        """Writes text. Only words go unquoted: the registry reads more as numbers than PyYAML."""
        style = None if _WORDS.match(text) else "'"
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.text)


def judge_yaml(name: str, spec: JudgeSpec, comments: Sequence[str] = ()) -> str:
    keys = scrub_value(spec.model_dump(mode="json", exclude_defaults=True, exclude={"name"}))
    ordered = {key: keys[key] for key in _FIRST if key in keys} | keys
    body = yaml.dump(
        {name: ordered}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100
    )
    lines = ("".join(c if c.isprintable() else " " for c in line) for line in comments)
    return "".join(f"# {line}\n" for line in lines) + body


def free_name(file: Path, registry: Registry) -> str:
    """The file's own, unless that would hide a judge or be hidden by an eval."""
    entries = [*registry.entries("modelgraded").values(), *registry.entries("evals").values()]
    taken = {entry.name for entry in entries if entry.file.resolve() != file.resolve()}
    name = re.sub(r"[^\w.+-]+", "-", file.stem).strip("._-") or "judge"
    while name in taken:
        name += "-tuned"
    return name


def check_new(file: Path, copy: Path | None) -> None:
    """`copy` is what this tuning wrote before, which it may find in place when run again."""
    if file.suffix.lower() not in (".yaml", ".yml"):
        fix = "name one such as registry/modelgraded/tuned.yaml"
        raise user_error("a judge is written to a .yaml file", fix, file)
    if file.is_symlink() or file.exists():
        are_files = copy and copy.is_file() and file.is_file()
        if not (copy and are_files and copy.read_bytes() == file.read_bytes()):
            raise user_error("the file exists, and is never replaced", "name a new one", file)
    elif not (folder := next(each for each in file.parents if each.exists())).is_dir():
        raise user_error(f"{folder} is not a folder", "name another place", file)


def write_new(file: Path, text: str, copy: Path) -> None:
    """The copy comes first, so that the result is kept even if the file cannot be written."""
    try:
        is_ours = file.exists()
        check_new(file, copy)
        copy.write_text(text, encoding="utf-8")
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("w" if is_ours else "x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise write_error(error, file) from None
