"""A command's flags, which are also the Python functions' keywords."""

import shlex
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, NonNegativeFloat, PositiveInt, ValidationError

from harness.analysis.gate_rule import GateRule, Thresholds, read_thresholds
from harness.errors import user_error
from harness.models.pool import CacheMode as CacheMode
from harness.registry.explain import explain
from harness.runs.selection import parse_shard
from harness.specs.base import Spec
from harness.store.run import StoredRun

ModelLike = str | Callable[..., Any]

KEPT = frozenset({"batch", "cache", "concurrency", "max_cost"})
"""The limits that a run stores, and that hold for `resume` unless it is given others."""
GATE = frozenset({*GateRule._fields, "baseline", "baseline_created", "unpaired", "no_gate"})
"""A run stores these too, so that `resume` cannot pass what the whole command would fail."""


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


def _folders(value: object) -> object:
    """A `Run` stands for its folder."""
    listed = value if isinstance(value, list | tuple) else [value]
    return [Path(each) if isinstance(each, PathLike) else each for each in listed]


def _read_tags(given: object) -> dict[str, str]:
    """Reads a mapping, or texts such as `branch=main`."""
    if isinstance(given, Mapping):
        return {str(key): str(value) for key, value in given.items()}
    tags = {}
    for text in map(str, given if isinstance(given, list | tuple) else [given]):
        key, is_pair, value = text.partition("=")
        if not (is_pair and key.strip()):
            raise user_error(f"--tag cannot be {text!r:.60}", "write KEY=VALUE, as in branch=main")
        tags[key.strip()] = value.strip()
    return tags


def _none_is_no_limit(value: object) -> object:
    return None if str(value).strip().lower() in ("none", "inf") else value


def _read_upper_limits(value: object) -> Thresholds:
    return read_thresholds(value, "--fail-over")


class RunOptions(Spec):
    registry: Annotated[tuple[Path, ...], BeforeValidator(_listed)] = ()
    judge: ModelLike | None = None
    data: Any = None
    """A path, a list of dicts, a DataFrame or a `datasets.Dataset`."""
    completions: Path | None = None
    answers: Literal["stored", "new"] | None = None
    limit: PositiveInt | None = None
    sample: PositiveInt | None = None
    shard: Annotated[tuple[int, int], BeforeValidator(parse_shard)] | None = None
    repeats: PositiveInt = 1
    allow_bad_rows: bool = False

    out: Path | None = None
    tag: Annotated[dict[str, str], BeforeValidator(_read_tags)] = {}
    cache: CacheMode = "judge"
    concurrency: PositiveInt | None = None
    max_cost: Annotated[NonNegativeFloat | None, BeforeValidator(_none_is_no_limit)] = None
    engine: Literal["local", "ray"] = "local"
    batch: bool = False
    progress: bool = True
    allow_code_change: bool = False
    allow_import: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()

    by: str | None = None
    fail_under: Annotated[Thresholds, BeforeValidator(read_thresholds)] = {}
    fail_over: Annotated[Thresholds, BeforeValidator(_read_upper_limits)] = {}
    baseline: Annotated[tuple[Path, ...], BeforeValidator(_folders)] = ()
    baseline_created: tuple[str, ...] = ()
    """When each run of a stored gate's baseline was made. Another run may now be in its folder."""
    unpaired: bool = False
    no_gate: bool = False
    margin: NonNegativeFloat | None = None
    fail_if_worse: bool = False
    corrected: bool = False
    stop_early: bool = False

    @classmethod
    def read(cls, keywords: Mapping[str, Any], declared: type | None = None) -> Self:
        """`declared` is the `TypedDict` of the keywords that apply. None counts as not given."""
        given = {key: value for key, value in keywords.items() if value is not None}
        allowed = declared.__annotations__ if declared else cls.model_fields
        if unknown := (keywords.keys() - cls.model_fields.keys()) | (given.keys() - allowed.keys()):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise explain(error, given, None) from None

    @property
    def gate_rule(self) -> GateRule:
        return GateRule(
            self.fail_under, self.fail_over, self.margin, self.fail_if_worse, self.corrected
        )

    @property
    def has_gate(self) -> bool:
        return self.gate_rule.has_limits or self.gate_rule.gates_on_baseline

    @property
    def decision_flags(self) -> str:
        """What `harness resume` needs to come to the same decision, each after a space."""
        flags = [flag for run in self.baseline for flag in ("--baseline", str(run))]
        switches = {
            "--unpaired": self.unpaired,
            "--no-gate": self.no_gate,
            "--fail-if-worse": self.fail_if_worse,
        }
        flags += [flag for flag, is_set in switches.items() if is_set]
        if self.margin is not None:
            flags += ["--margin", f"{self.margin:g}"]
        for flag, limits in (("--fail-under", self.fail_under), ("--fail-over", self.fail_over)):
            for name, limit in limits.items():
                flags += [flag, f"{name}={limit:g}" if name else f"{limit:g}"]
        if self.corrected:
            flags.append("--corrected")
        if self.stop_early:
            flags.append("--stop-early")
        return "".join(f" {shlex.quote(flag)}" for flag in flags)

    @property
    def kept(self) -> dict[str, Any]:
        return self.model_dump(include=set(KEPT), exclude_defaults=True)

    @property
    def kept_gate(self) -> dict[str, Any]:
        gate = self.model_dump(include=set(GATE), exclude_defaults=True)
        for name in gate.keys() & {"fail_under", "fail_over"}:
            gate[name] = [f"{figure or ''}={limit!r}" for figure, limit in gate[name].items()]
        if self.baseline:
            gate["baseline"] = [str(run.absolute()) for run in self.baseline]
            gate["baseline_created"] = self.baseline_created or [
                StoredRun(run).manifest.created for run in self.baseline
            ]
        return gate

    def with_gate_of(self, kept: Mapping[str, Any]) -> Self:
        """These options with the gate that a run has stored.

        A flag that is given here overrides its namesake.
        """
        if self.no_gate:
            return self
        stored = self.read({name: kept[name] for name in GATE & kept.keys()})
        return self.but(
            fail_under={**stored.fail_under, **self.fail_under},
            fail_over={**stored.fail_over, **self.fail_over},
            baseline=self.baseline or stored.baseline,
            baseline_created=() if self.baseline else stored.baseline_created,
            margin=stored.margin if self.margin is None else self.margin,
            unpaired=self.unpaired or stored.unpaired,
            no_gate=stored.no_gate,
            fail_if_worse=self.fail_if_worse or stored.fail_if_worse,
            corrected=self.corrected or stored.corrected,
        )

    def without_gate(self) -> Self:
        return self.but(**{name: type(self).model_fields[name].default for name in GATE})

    def over(self, kept: Mapping[str, Any]) -> Self:
        """These options with the limits that a run has stored, except those given here."""
        stored = self.read({name: kept[name] for name in KEPT & kept.keys()})
        return self.but(**{name: getattr(stored, name) for name in KEPT - self.model_fields_set})
