"""The run that users hold: a stored run with its figures, rows and text."""

from collections.abc import Mapping
from functools import cached_property
from html import escape
from types import MappingProxyType
from typing import Any, Self

from harness.analysis.decision import Decision, last_decision
from harness.analysis.figures import Summary
from harness.analysis.rows import flat_rows
from harness.analysis.summary import summary_of
from harness.reports.summary import summary_text
from harness.store.run import RunLike, StoredRun


class Run(StoredRun):
    """`Run(path)` opens a stored run, as it stands then. Iterating gives its records."""

    _decision: Decision | None

    def __init__(self, path: RunLike, decision: Decision | None = None) -> None:
        """A `decision` takes the place of the last one that the run has stored."""
        super().__init__(path)
        vars(self).update(_decision=decision)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a run's `{name}` cannot be changed")

    @cached_property
    def members(self) -> Mapping[str, Self]:
        decision = self._decision
        members = {
            name: type(self)(folder, decision and decision.of_member(name))
            for name, folder in self.member_folders.items()
        }
        return MappingProxyType(members)

    @cached_property
    def figures(self) -> Summary:
        """The summary, typed. It has the run's last gate, baseline and slices."""
        decision = self._decision or last_decision(self)
        return decision.onto(summary_of(self, decision.by or None))

    @property
    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return self.figures.as_json()

    @property
    def score(self) -> float | None:
        return self.figures.score.value if self.figures.score else None

    @property
    def passed(self) -> bool | None:
        """The result of its gate, or None if it has had none."""
        return self.figures.gate.passed if self.figures.gate else None

    def sliced(self, by: str) -> Self:
        """The same run, with figures for each value of this field."""
        return type(self)(self.path, (self._decision or last_decision(self)).sliced_by(by))

    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each record, as `pandas.DataFrame` takes them."""
        return list(flat_rows(self))

    def __repr__(self) -> str:
        return summary_text(self.figures)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
