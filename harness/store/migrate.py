"""Reads what earlier releases stored. Nothing else knows an earlier format.

Files are upgraded as they are read, and stay as they are on disk until the run is resumed.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

from harness.core.messages import as_messages, as_text
from harness.core.records import MAIN, Output, Record
from harness.specs.answers import AnswerSpec
from harness.specs.run import RunSpec

FORMAT = 3


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    stored_format = manifest["format"]
    if stored_format <= 1:
        manifest = _from_format_1(manifest)
    if stored_format <= 2:
        manifest = _from_format_2(manifest)
    return manifest | {"format": FORMAT}


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """Migrates a manifest of format 2.

    Without its checksum, the summary is computed again from the records.
    """
    new = {key: value for key, value in old.items() if key != "checksum"}
    for model in _functions_in(new.get("spec")):
        model["retries"] = 0  # They were stored, but had no effect.
    if stop := old.get("stop"):
        new["stop"] = {"beaten": stop.get("beaten", False)}
        for was, key in (("floors", "thresholds"), ("margins", "margins")):
            new["stop"][key] = {name or MAIN: each for name, each in stop.get(was, {}).items()}
    return new


def _functions_in(spec: object) -> Iterator[dict[str, Any]]:
    """The `py:` models, wherever in a stored spec they are."""
    if isinstance(spec, dict) and spec.get("provider") == "py" and "retries" in spec:
        yield spec
    elif isinstance(spec, dict | list):
        children = spec.values() if isinstance(spec, dict) else spec
        for inner in children:
            yield from _functions_in(inner)


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    new = {key: value for key, value in old.items() if key not in ("summary", "weights", "total")}
    if old.get("weights") == "none":
        return new | {"kind": "judges"}
    if old.get("members"):
        return new | {"kind": "set", "weights": old.get("weights") or "equal"}
    spec = old["spec"]
    total = old.get("total", 0)
    if spec["selection"]["split"] and not spec["eval"]["cluster"]:
        spec["selection"]["split_by_id"] = True
    if re.search("[{}]", spec["eval"]["system"] or ""):
        spec["eval"]["fill_system"] = False
    inline = (spec["eval"]["dataset"] or {}).get("path") == "inline-rows.jsonl"
    is_probe = inline and old["name"].startswith("probe-")
    size = {"records": total, "samples": total // spec["repeats"]}
    return new | {"kind": "probe" if is_probe else "eval", "size": size}


def upgrade_record(record: Record, spec: RunSpec, answers: AnswerSpec) -> Record:
    """A record of format 1 has no `outputs`. A resumed run holds records of both formats."""
    generated = record.calls or (spec.regrades and spec.models)
    model = ",".join(model.name for model in spec.models) if generated else ""
    for name in answers.inputs:
        if isinstance(text := record.sample.get(name), str):
            record.outputs[name] = Output(model, as_messages(text, "assistant"))
    if record.choice == "unsure" and spec.eval.grader and spec.eval.grader.type == "math":
        record.grade.at_best = 1.0
    return record


def old_answer_hash(answers: Iterable[object]) -> str:
    """The `answer_hash` of a label in format 1, which ignored case and punctuation."""
    words = (re.sub(r"\W", "", as_text(each)[:30_000]).casefold()[:10_000] for each in answers)
    return blake2b(" ".join(words).encode(), digest_size=8).hexdigest()
