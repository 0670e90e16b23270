"""A stored run as OpenAI Evals' record file: a spec, a final report, and events."""

import json
from base64 import b32encode
from collections.abc import Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from math import sqrt
from typing import Any, TextIO

from harness.core.calls import Call
from harness.core.records import Record
from harness.graders.grader import CORRECT
from harness.reports.run import Run
from harness.specs.eval import EvalSpec
from harness.specs.matchers import MatchSpec

Json = dict[str, Any]


def run_id(run: Run) -> str:
    suffix = b32encode(sha256(bytes(run.path.resolve())).digest()[:5]).decode()
    return f"{datetime.fromisoformat(run.manifest.created):%y%m%d%H%M%S}{suffix}"


def write_record(run: Run, file: TextIO, config: Mapping[str, Any] = {}, user: str = "") -> None:
    """A set's members follow one another. `config` adds what only the command knows."""
    for part in run.parts:
        for line in _lines(part, config, user):
            file.write(json.dumps(line, ensure_ascii=False) + "\n")


def _lines(run: Run, config: Mapping[str, Any], user: str) -> Iterator[Json]:
    spec = run.spec
    id_ = run_id(run)
    name = spec.eval.name
    base, split, *_ = *name.split("."), ""
    created = datetime.fromisoformat(run.manifest.created).isoformat(" ", "microseconds")
    models = [model.name for model in spec.models]
    if (judge := spec.judge_name) and [judge] != models:
        models.append(judge)
    run_config = {
        "completion_fns": models,
        "eval_spec": {"cls": None, "registry_path": None, "args": {}, "key": name, "group": None},
        "seed": None,
        "max_samples": spec.selection.limit,
        "command": "",
        "initial_settings": {"visible": spec.selection.limit is None},
        **config,
    }
    head = {"completion_fns": run_config["completion_fns"], "eval_name": name}
    head |= {"base_eval": base, "split": split, "run_config": run_config, "created_by": user}
    yield {"spec": head | {"run_id": id_, "created_at": created.removesuffix("+00:00")}}
    if report := final_report(run):
        yield {"final_report": report, "run_id": id_}
    events = ((record.row, *e) for record in run.records() for e in _events(record, spec.eval))
    for number, (row, kind, data) in enumerate(events):
        event = {"run_id": id_, "event_id": number, "sample_id": f"{base}.{split}.{row}"}
        yield event | {"type": kind, "data": data, "created_by": user, "created_at": created}


def final_report(run: Run) -> Json:
    """The run's final report. It is empty if the run stopped early or every sample failed."""
    summary = run.figures
    grader = run.spec.eval.grader
    counts = summary.samples
    report = dict[str, Any](summary.metrics)
    if counts.unrun or counts.failed == counts.total:
        return {}
    if grader and grader.type in ("match", "includes", "json_valid"):
        # OpenAI Evals misspells this key in every class but MatchWithSolvers.
        spelt = isinstance(grader, MatchSpec) and grader.accept != "any"
        std = _std_of_halves(report["accuracy"], counts.graded)
        report["bootstrap_std" if spelt else "boostrap_std"] = std
    if counts.failed:
        report["failed_samples"] = counts.failed
    usage = _usage(summary.usage.input_tokens, summary.usage.output_tokens)
    return report | {f"usage_{key}": value for key, value in (usage or {}).items()}


def _std_of_halves(accuracy: float, n: int) -> float | None:
    """The spread of the accuracy over all halves of the samples, which is hypergeometric."""
    half = n // 2
    return sqrt(accuracy * (1 - accuracy) / half * (n - half) / (n - 1)) if half else None


def _usage(prompt: int | None, completion: int | None) -> Json | None:
    if prompt is None or completion is None:
        return None
    total = prompt + completion
    return {"completion_tokens": completion, "prompt_tokens": prompt, "total_tokens": total}


def _sampling(call: Call) -> Json:
    usage = _usage(call.reply.input_tokens, call.reply.output_tokens)
    return {
        "prompt": call.prompt,
        "sampled": [call.reply.text],
        "model": call.model,
        "usage": usage,
    }


def _events(record: Record, spec: EvalSpec) -> Iterator[tuple[str, Json]]:
    yield from (("sampling", _sampling(call)) for call in record.all_calls())
    if record.status == "failed":
        yield "error", {"type": "failed", "message": record.grade.reason}
    elif not spec.grader or spec.grader.type in ("judge", "cascade"):
        metrics: Json = {"choice": record.choice, "score": record.score}
        metrics |= {f"{name}/score": grade.score for name, grade in record.named_grades.items()}
        if spec.metaeval:
            metrics["metascore"] = record.choice == record.sample["choice"]
        yield "metrics", metrics
    else:
        yield from _rule_events(record, spec.grader.type)


def _rule_events(record: Record, grader: str) -> Iterator[tuple[str, Json]]:
    reply = record.sample["completion"]
    details = record.grade.details
    ideal = record.sample.get("ideal")
    options = ideal if isinstance(ideal, list) else [ideal]
    correct = record.choice == CORRECT
    metrics: Json = {}
    match grader:
        case "match" | "multiple_choice":
            picked = details.get("matched", options)[0] if correct else None
            shown = {"picked": picked, "sampled": reply, "options": options}
        case "json_valid":
            shown = {"picked": reply, "expected": None}
        case "fuzzy_match" | "json_match":
            shown = {"picked": [reply] * len(details["matched"])}
            metrics = {"accuracy": record.score} | {
                k: details[k] for k in details.keys() & {"f1_score"}
            }
        case "bleu":
            metrics = {"sacrebleu_sentence_score": details["bleu"]}
            shown = {"picked": None, "sampled": reply, **metrics}
        case _:
            shown = {"picked": reply, "sampled": reply}
    expected = options[0] if len(options) == 1 else options
    yield "match", {"correct": correct, "expected": expected, **shown}
    if metrics:
        yield "metrics", metrics
