"""What a build must meet to pass, as the user gives it."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from harness.errors import nearest, user_error
from harness.graders.graders import Graders

Thresholds = Mapping[str | None, float]
"""The lowest score allowed, by the name of a grader or a member. None stands for a bare number."""


class GateRule(NamedTuple):
    fail_under: Thresholds = {}
    margin: float | None = None
    fail_if_worse: bool = False
    corrected: bool = False
    """Go by the figures that people's labels correct, in place of the judge's."""

    @property
    def gates_on_baseline(self) -> bool:
        return self.fail_if_worse or self.margin is not None

    def thresholds(self, graders: Graders, cell: str = "") -> dict[str, float]:
        """The threshold of each grader of one eval, which may be a cell of a table."""
        given = self.fail_under
        bare = given[cell] if cell in given and cell not in graders else given.get(None)
        found = {}
        for name, grader in graders.items():
            # A lone grader without scores fails a threshold, which would otherwise gate nothing.
            applies = grader.scale or not graders.named
            if (threshold := given.get(name, bare if applies else None)) is not None:
                found[name] = threshold
        return found


def read_thresholds(given: object) -> Thresholds:
    """From a number, a mapping, or texts such as `0.8` and `faithful=0.9`."""
    if isinstance(given, Mapping):
        given = [f"{name or ''}={value}" for name, value in given.items()]
    thresholds: dict[str | None, float] = {}
    for text in map(str, given if isinstance(given, list | tuple) else [given]):
        name, _, number = text.rpartition("=")
        try:
            thresholds[name.strip() or None] = threshold = float(number)
        except ValueError:
            threshold = math.nan
        if not math.isfinite(threshold):
            raise user_error(f"--fail-under cannot be {text!r:.60}", "write 0.8, or NAME=0.8")
    return thresholds


def check_names(thresholds: Thresholds, names: Collection[str]) -> None:
    for name in thresholds.keys() - {None, *names}:
        fix = nearest(str(name), names, f"use one of {', '.join(names)}" if names else "write 0.8")
        raise user_error(f"--fail-under names {name!r}, which is no grader or member", fix)


def check_on_scale(flag: str, value: float | None, most: float) -> None:
    """A percentage in place of a share would give a gate that always passes, or always fails."""
    if value is not None and value > most:
        fix = f"give it in the score's own units, such as {value / 100:g} for {value:g}%"
        raise user_error(f"{flag} {value:g} is off the score's scale", fix)
