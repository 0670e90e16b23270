"""An eval's `py:` metrics: the user's functions from a run's rows to named numbers."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from harness.analysis.rows import flat_rows
from harness.errors import user_error
from harness.models.function import find_function
from harness.secrets import scrub_message
from harness.store.manifest import OwnMetrics
from harness.store.run import StoredRun

Metric = Callable[[list[dict[str, Any]]], Any]


def find_metric(name: str, given: Mapping[str, Any]) -> Metric:
    if not callable(function := find_function(name, given)):
        raise user_error(f"the metric {name} is not a function", "name one that takes the rows")
    metric: Metric = function
    return metric


def compute_metrics(run: StoredRun, metrics: Mapping[str, Metric]) -> OwnMetrics:
    """A metric that breaks costs only its own figures."""
    values: dict[str, float | None] = {}
    errors = []
    for name, metric in metrics.items():
        try:
            result = metric(list(flat_rows(run)))
            named = result if isinstance(result, Mapping) else {name.rpartition(".")[2]: result}
            values |= {str(key): _number(value) for key, value in named.items()}
        except (Exception, SystemExit) as error:
            errors.append(
                scrub_message(f"The metric {name} broke: {type(error).__name__}: {error}")
            )
    return OwnMetrics(run.records_checksum, values, errors)


def _number(value: Any) -> float | None:
    if isinstance(value, Integral):
        return int(value)
    return None if value is None or not math.isfinite(value) else float(value)
