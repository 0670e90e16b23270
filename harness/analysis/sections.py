"""The figures of a cascade, a rubric, a panel and a swap, wherever in a grader they sit."""

from itertools import islice
from typing import TypeVar

import numpy as np
from msgspec import UNSET

from harness.analysis.agreement import Levels
from harness.analysis.figures import Audit, CascadeStats, Listed, PanelStats, Position
from harness.graders.cascade import Cascade
from harness.graders.grader import Grader
from harness.graders.judges.panel import Panel
from harness.graders.judges.rubric import ByCriteria
from harness.graders.judges.swap import BothOrders
from harness.graders.wrapper import Wrapper
from harness.stats.intervals import UNIT, Scale
from harness.stats.scores import Mean, mean
from harness.store.blocks import Entries
from harness.store.table import Table

MAX_LISTED = 100
MAX_CRITERIA = 50
MAX_TAGS = 200
"""Per-sample rubrics can hold any number of criteria; a summary lists the first ones."""

G = TypeVar("G", bound=Grader)


def nested(grader: Grader, kind: type[G]) -> G | None:
    """The grader of this kind, wherever it sits. Of a cascade's two, it is the judge's."""
    if isinstance(grader, kind):
        return grader
    if isinstance(grader, Cascade):
        return nested(grader.part("judge"), kind) or nested(grader.part("rule"), kind)
    return nested(grader.inner, kind) if isinstance(grader, Wrapper) else None


class GraderFigures:
    """Each figure is None unless the grader is, or holds, one of its kind."""

    def __init__(self, table: Table, grader: str) -> None:
        self._table = table
        self._name = grader
        self._grader = table.graders.with_main[grader]

    def cascade(self) -> CascadeStats | None:
        if not isinstance(self._grader, Cascade):
            return None
        stages = self._measures("stages")
        disputed = self._measures("parts").named("disputed")
        counts = stages.counts()
        spec = self._grader.spec

        def percent(name: str) -> float | None:
            share = self._mean(stages.named(name)).value
            return None if share is None else 100 * share

        def total(name: str) -> int:
            return int(stages.named(name).value.sum())

        rejected = self._mean(stages.named("audit_rejected"))
        audit = Audit(
            n=counts.get("audit_rejected", 0),
            rejected=total("audit_rejected"),
            disagreement=rejected.value,
            interval=rejected.interval,
        )
        repeats = self._table.repeats
        listed = repeats.first[np.unique(repeats.sample[disputed.record])]
        ids = [record.id for record in islice(self._table.records(listed), MAX_LISTED)]
        return CascadeStats(
            rule_accuracy=percent("rule_correct"),
            llm_accuracy=percent("judge_correct"),
            final_accuracy=percent("correct"),
            rule_correct=total("rule_correct"),
            rule_unsure=total("rule_unsure"),
            llm_evaluated=counts.get("judge_correct", 0),
            llm_correct=total("judge_correct"),
            judge_calls_saved=total("judge_saved"),
            disagreements=Listed(len(disputed.record), ids),
            audit=audit if spec.audit or spec.parallel else None,
        )

    def criteria(self) -> dict[str, Mean] | None:
        if not (rubric := nested(self._grader, ByCriteria)):
            return None
        return self._means(self._measures("criteria", MAX_CRITERIA), rubric.scale)

    def tags(self) -> dict[str, Mean]:
        if not (rubric := nested(self._grader, ByCriteria)):
            return {}
        return dict(sorted(self._means(self._measures("tags", MAX_TAGS), rubric.scale).items()))

    def panel(self) -> PanelStats | None:
        if not nested(self._grader, Panel):
            return None
        members = self._means(self._measures("panel"))
        unanimous = self._mean(self._measures("parts").named("unanimous"))
        return PanelStats(unanimous.value, {name: m.value or 0 for name, m in members.items()})

    def position(self) -> Position | None:
        if not (judge := nested(self._grader, BothOrders)):
            return None
        parts, same_side = self._measures("parts"), self._measures("same_side")
        consistency, right = self._mean(same_side), self._mean(parts.named("order_agrees"))
        kappa = None
        if right.n:
            first, second = self._measures("first_order"), self._measures("second_order")
            own = np.array([name in judge.choices for name in first.names], dtype=bool)[first.code]
            kappa = Levels(judge).kappa(
                first.where(own), second.where(own), self._table.repeats, None
            )
        return Position(
            consistency.value,
            consistency.interval,
            flips=parts.counts().get("flipped", 0),
            mean_accuracy=right.value,
            mean_accuracy_interval=right.interval,
            kappa=kappa.value if kappa else UNSET,
            kappa_interval=kappa.interval if kappa else UNSET,
            judges={member: each for member, each in self._means(same_side).items() if member},
        )

    def _measures(self, group: str, most_names: int | None = None) -> Entries:
        return self._table.measures(self._name, group, most_names)

    def _mean(self, entries: Entries, scale: Scale | None = None) -> Mean:
        return mean(self._table.repeats.scores(entries.value, entries.record, scale or UNIT))

    def _means(self, entries: Entries, scale: Scale | None = None) -> dict[str, Mean]:
        return {name: self._mean(entries.named(name), scale) for name in entries.counts()}
