"""Records as flat rows, for tables."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from harness.analysis.usage import billed
from harness.core.records import Record
from harness.graders.rule import PART_SCORES
from harness.store.run import StoredRun


def flat_rows(run: StoredRun) -> Iterator[dict[str, Any]]:
    """A sample's field that has the name of one of our columns becomes `sample.NAME`."""
    for part in run.parts:
        for record in part.records():
            row: dict[str, Any] = {
                "eval": part.manifest.name,
                "id": record.id,
                "repeat": record.repeat,
                "status": record.status,
                "score": record.score,
                "choice": record.choice,
                "passed": record.grade.passed,
                "reason": record.grade.reason,
            }
            if run.manifest.kind == "table":
                row |= {"model": part.spec.model_name, "variant": part.spec.variant}
            effort = _effort(record)
            # A stored answer's own latency and cost are its effort, and need no second column.
            is_measured = record.calls or record.earlier_effort
            ours = {*row, *effort} if is_measured else set(row)
            fields = ((name, value) for name, value in record.sample.items() if name != "id")
            row |= {f"sample.{name}" if name in ours else name: value for name, value in fields}
            for name in part.graders:
                grade = record.grade_by(name)
                prefix = f"{name}." if part.graders.named else ""
                if prefix:
                    row |= {
                        prefix + key: getattr(grade, key)
                        for key in ("status", "score", "choice", "passed", "reason")
                    }
                parts = grade.details.get(PART_SCORES, {}).items()
                row |= {f"{prefix}parts.{part}": score for part, score in parts}
                row[f"{prefix or 'grade.'}reasoning"] = grade.reasoning
                row[f"{prefix or 'grade.'}cost_usd"] = billed(grade.all_calls())
            yield row | {"model.cost_usd": billed(record.calls)} | effort


def _effort(record: Record) -> dict[str, float | None]:
    """Unlike `model.cost_usd`, which is what was billed, a cached reply keeps its original cost."""
    effort = asdict(record.effort)
    return {
        name: value
        for name, value in effort.items()
        if value is not None or name not in record.sample or record.calls
    }
