"""What a build must meet to pass, as the user gives it."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from harness.core.records import MAIN
from harness.errors import user_error
from harness.graders.graders import Graders
from harness.specs.eval import GateSpec, WrittenGates
from harness.stats.intervals import Interval, Scale

Thresholds = Mapping[str | None, float]
"""By the name of a figure. None stands for a bare number."""

PASS_RATE = "pass_rate"
EFFORT = ("latency_p50_s", "latency_p95_s", "cost_per_sample_usd")
AGREEMENT = ("kappa", "weighted_kappa", "accuracy")
"""In a metaeval, these name the judge's agreement with people."""
OF_THE_WHOLE = (PASS_RATE, *EFFORT)
"""The figures that a set has of all its members together."""


class Limit(NamedTuple):
    """The least, or the most, that a figure may be."""

    figure: str
    value: float
    is_upper: bool = False

    @property
    def key(self) -> str:
        return f"{self.figure} at most" if self.is_upper else self.figure

    def worst_of(self, bounds: Interval) -> float:
        """The end that is nearer to breaking this limit."""
        return bounds[1] if self.is_upper else bounds[0]

    def excess(self, value: float) -> float:
        """How far the value is beyond this limit. It is negative within it."""
        return value - self.value if self.is_upper else self.value - value

    @classmethod
    def bare(
        cls, figure: str, value: float, scale: Scale | None, higher_is_better: bool
    ) -> "Limit":
        """A bare `--fail-under` asks for this much merit, whichever way the score points."""
        if higher_is_better or not scale:
            return cls(figure, value)
        return cls(figure, round(sum(scale) - value, 12), is_upper=True)


class GateRule(NamedTuple):
    fail_under: Thresholds = {}
    fail_over: Thresholds = {}
    margin: float | None = None
    fail_if_worse: bool = False
    corrected: bool = False
    """Go by the figures that people's labels correct, in place of the judge's."""

    def over(self, gate: GateSpec | None, has_baseline: bool) -> "GateRule":
        """This rule, with the keys of an eval's or a set's gate that it does not override."""
        if gate is None:
            return self
        rule = self._replace(
            fail_under={**read_thresholds(gate.fail_under), **self.fail_under},
            fail_over={**read_thresholds(gate.fail_over), **self.fail_over},
        )
        if not has_baseline:
            return rule
        margin = gate.margin if self.margin is None else self.margin
        return rule._replace(margin=margin, fail_if_worse=self.fail_if_worse or gate.fail_if_worse)

    def for_member(self, gate: GateSpec | None, has_baseline: bool) -> "GateRule":
        """The gate of a set's member, with the value of each flag that has a namesake in it.

        Other flags are left out, as they already apply to the set.
        """
        own = GateRule(corrected=self.corrected).over(gate, has_baseline)
        overrides_margin = own.margin is not None and self.margin is not None
        return own._replace(
            fail_under={n: self.fail_under.get(n, x) for n, x in own.fail_under.items()},
            fail_over={n: self.fail_over.get(n, x) for n, x in own.fail_over.items()},
            margin=self.margin if overrides_margin else own.margin,
        )

    @property
    def has_limits(self) -> bool:
        return bool(self.fail_under or self.fail_over)

    @property
    def gates_on_baseline(self) -> bool:
        return self.fail_if_worse or self.margin is not None

    def named_limits(self) -> list[Limit]:
        """These limits are taken as written, whichever way a score points."""
        sides = (self.fail_under, False), (self.fail_over, True)
        return [Limit(name, x, upper) for side, upper in sides for name, x in side.items() if name]

    def without(self, *names: str | None) -> "GateRule":
        under, over = (
            {name: x for name, x in side.items() if name not in names}
            for side in (self.fail_under, self.fail_over)
        )
        return self._replace(fail_under=under, fail_over=over)

    def for_cell(self, cell: str, cells: Collection[str]) -> "GateRule":
        """A table's cell takes the number under its own name as its bare one."""
        under, over = (
            {**side, None: side[cell]} if cell in side else side
            for side in (self.fail_under, self.fail_over)
        )
        return self._replace(fail_under=under, fail_over=over).without(*cells)

    def limits(self, graders: Graders) -> list[Limit]:
        """The limits on one eval.

        A bare `--fail-under` is for each grader that has no limit by name.
        """
        named = [
            each._replace(figure=MAIN)
            if each.figure in (graders.lone_name, "score") and each.figure not in graders
            else each
            for each in self.named_limits()
        ]
        limits = []
        if None in self.fail_under:
            for name, grader in graders.items():
                limit = Limit.bare(
                    name, self.fail_under[None], grader.scale, grader.higher_is_better
                )
                # A lone grader without scores fails the threshold, or nothing would be gated.
                applies = grader.scale or not graders.named
                if applies and limit.key not in {each.key for each in named}:
                    limits.append(limit)
        if None in self.fail_over:
            figure = next(iter(graders)) if len(graders) == 1 else MAIN
            limits.append(Limit(figure, self.fail_over[None], is_upper=True))
        return limits + named


class GateRules(NamedTuple):
    """The rule of a whole run, and those of the members of a set that have their own."""

    whole: GateRule
    members: Mapping[str, GateRule] = {}

    @classmethod
    def of(cls, flags: GateRule, written: WrittenGates, has_baseline: bool) -> "GateRules":
        members = written.members.items()
        return cls(
            flags.over(written.whole, has_baseline),
            {name: flags.for_member(gate, has_baseline) for name, gate in members},
        )

    @property
    def has_limits(self) -> bool:
        return any(rule.has_limits for rule in (self.whole, *self.members.values()))

    @property
    def gates_on_baseline(self) -> bool:
        return any(rule.gates_on_baseline for rule in (self.whole, *self.members.values()))


def read_thresholds(given: object, flag: str = "--fail-under") -> Thresholds:
    """Reads a number, a mapping, or texts such as `0.8` and `faithful=0.9`."""
    if isinstance(given, Mapping):
        given = [f"{name or ''}={value}" for name, value in given.items()]
    thresholds: dict[str | None, float] = {}
    for text in map(str, given if isinstance(given, list | tuple) else [given]):
        name, _, number = text.rpartition("=")
        try:
            threshold = float(number)
        except ValueError:
            threshold = math.nan
        if not math.isfinite(threshold):
            raise user_error(f"{flag} cannot be {text!r:.60}", "write 0.8, or NAME=0.8")
        thresholds[name.strip() or None] = threshold
    return thresholds


def check_on_scale(flag: str, value: float | None, most: float) -> None:
    """A percentage in place of a share would give a gate that always passes, or always fails."""
    if value is not None and value > most:
        fix = f"give it in the score's own units, such as {value / 100:g} for {value:g}%"
        raise user_error(f"{flag} {value:g} is off the score's scale", fix)
