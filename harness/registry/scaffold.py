"""`harness new`: a working eval to edit, from a shipped judge or from a starter."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from harness.errors import user_error
from harness.registry.entries import read_entries
from harness.registry.registry import SHIPPED, Registry

_EVAL = """\
{key}:
  dataset: {name}/samples.jsonl
  grader: {{type: judge, spec: {key}}}
"""


class Scaffold(NamedTuple):
    files: dict[Path, str]
    """The files that are the user's to edit."""
    commands: dict[str, str]
    """What to run next, by its purpose."""


def scaffold(name: str, template: str, folder: Path) -> Scaffold:
    """Never overwrites a file of the user's."""
    if not re.fullmatch(r"[^\W_][\w.-]{0,99}", name):
        raise user_error(f"{name!r} cannot name a file", "use letters, digits, dots and dashes")
    is_plain = name[0].isalpha() and name.lower() not in ("true", "false", "null")
    build = _from_starter if (SHIPPED / "starters" / template).is_dir() else _from_judge
    made = build(name, name if is_plain else f'"{name}"', template, folder)
    refuse_taken(name, folder, list(made.files), "choose another name")
    schemas = {
        folder / "schemas" / schema.name: _read(schema)
        for schema in (SHIPPED / "schemas").glob("*.json")
    }
    for path, text in (made.files | schemas).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return made


def _from_judge(name: str, key: str, template: str, folder: Path) -> Scaffold:
    """The judge's examples become the samples."""
    source = SHIPPED / "modelgraded" / f"{template}.yaml"
    keys = read_entries(source)[0].value()
    left_out = {"choice", *keys.get("input_outputs", {"input": "completion"}).values()}
    rows = {
        example["input"]: {field: example[field] for field in example if field not in left_out}
        for example in keys["examples"]
    }
    judge = _header("judge") + _read(source).replace(template, key, 1)
    samples = "".join(f"{json.dumps(row)}\n" for row in rows.values())
    files = {folder / "modelgraded" / f"{name}.yaml": judge}
    files |= _eval_files(name, folder, _EVAL.format(name=name, key=key), samples)
    commands = {
        "Test the judge": f"harness try {name} MODEL",
        "Run the eval": f"harness-run {name} MODEL --judge MODEL",
    }
    return Scaffold(files, commands)


def _from_starter(name: str, key: str, template: str, folder: Path) -> Scaffold:
    source = SHIPPED / "starters" / template
    model = ""
    entry = _read(source / "eval.yaml").replace("NAME:", f"{key}:").replace("NAME/", f"{name}/")
    files = _eval_files(name, folder, entry, _read(source / "samples.jsonl"))
    if (source / "app.py").exists():
        module = re.sub(r"\W|^(?=\d)", "_", name) + "_app"
        files[Path(f"{module}.py")] = _read(source / "app.py")
        model = f" py:{module}.answer"
    return Scaffold(files, {"Run the eval": f"harness-run {name}{model} --judge MODEL"})


def _eval_files(name: str, folder: Path, entry: str, samples: str) -> dict[Path, str]:
    return {
        folder / "evals" / f"{name}.yaml": _header("eval") + entry,
        folder / "data" / name / "samples.jsonl": samples,
    }


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _header(kind: str) -> str:
    return f"# yaml-language-server: $schema=../schemas/{kind}.json\n"


def refuse_taken(name: str, folder: Path, files: list[Path], fix: str) -> None:
    if folder.is_dir():
        registry = Registry([folder])
        entries = (registry.entries(kind).get(name) for kind in ("evals", "modelgraded"))
        files = files + [e.file for e in entries if e and e.file.parent.parent.samefile(folder)]
    for path in files:
        if path.exists():
            raise user_error(f"{name!r} exists already", fix, path)
