"""How well a judge's stored verdicts fit the labels, and the threshold that fits them best."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from harness.analysis.agreement import Levels
from harness.core.records import Grade
from harness.specs.graders import JudgeGraderSpec
from harness.stats.agreement import kappa
from harness.stats.repeats import Repeats
from harness.store.blocks import Entries
from harness.tuning.halves import GROUP, LabelledRow

MIN_GAIN = 0.03
"""In kappa. A change that adds less on the rows that chose it is not worth having."""
_DECIMALS = 12
"""As many as a judge compares with its threshold."""


class ThresholdFit(NamedTuple):
    kappa: float
    beats_chance: bool
    threshold: float | None
    """None where the verdicts are best left as they are."""
    missed: frozenset[str]
    """The ids of the rows on which the judge and people disagree."""


def worse_and_better(grader: JudgeGraderSpec) -> tuple[str, str] | None:
    """The worse and the better choice, or None if the judge cannot have a threshold."""
    spec = grader.spec
    if isinstance(spec.choice_strings, str) or spec.swap or grader.panel:
        return None
    scores = {choice: (spec.scores() or {}).get(choice, 0) for choice in spec.choices()}
    if len(scores) != 2 or len(set(scores.values())) != 2:
        return None
    worse, better = sorted(scores, key=scores.__getitem__)
    return worse, better


def fit(
    rows: Sequence[LabelledRow],
    grades: Mapping[str, Grade],
    levels: Levels,
    sides: tuple[str, str] | None = None,
) -> ThresholdFit:
    """Measures the grades against the labels.

    With `sides`, the worse and the better choice, it also tries every threshold.
    """
    choices = {row.id: grades[row.id].choice for row in rows}
    plain = _fit(rows, choices, levels)
    if sides is None:
        return plain
    chances = {
        row.id: round(given.get(sides[1], 0), _DECIMALS)
        for row in rows
        if (given := grades[row.id].details.get("probabilities"))
    }
    if (threshold := _best_threshold(rows, choices, chances, levels, sides)) is None:
        return plain
    worse, better = sides
    choices |= {id_: better if chance >= threshold else worse for id_, chance in chances.items()}
    cut = _fit(rows, choices, levels)._replace(threshold=threshold)
    return cut if cut.kappa >= plain.kappa + MIN_GAIN else plain


def _fit(
    rows: Sequence[LabelledRow], choices: Mapping[str, str | None], levels: Levels
) -> ThresholdFit:
    records = range(len(rows))
    labels = Entries.of(records, [row.label for row in rows])
    verdicts = Entries.of(records, [choices[row.id] or "" for row in rows])
    groups = Repeats.of(records, [row.fields[GROUP] for row in rows])
    found = levels.kappa(labels, verdicts, groups, levels.weights)
    missed = frozenset(row.id for row in rows if choices[row.id] != row.label)
    return ThresholdFit(found.value or 0, found.sign > 0, None, missed)


def _best_threshold(
    rows: Sequence[LabelledRow],
    choices: Mapping[str, str | None],
    chances: Mapping[str, float],
    levels: Levels,
    sides: tuple[str, str],
) -> float | None:
    """Starts with every row passing, and raises the threshold past one probability at a time."""
    worse, better = map(levels.index, sides)
    table = [[0] * (levels.count + 1) for _ in range(levels.count)]
    labels_at = defaultdict[float, list[int]](list)
    for row in rows:
        label = levels.index(row.label)
        table[label][better if row.id in chances else levels.index(choices[row.id])] += 1
        if row.id in chances:
            labels_at[chances[row.id]].append(label)
    kappas = {}
    for gap in pairwise(sorted(labels_at)):
        for label in labels_at[gap[0]]:
            table[label][better] -= 1
            table[label][worse] += 1
        kappas[gap] = kappa(table) or 0
    highest = max(kappas.values(), default=0)
    best = [gap for gap in kappas if kappas[gap] == highest]
    return _between(*best[len(best) // 2]) if best else None


def _between(low: float, high: float) -> float:
    """A short number near the middle. It is the middle in odds, as chances crowd near 0 and 1."""
    least = 10.0**-_DECIMALS
    odds = (max(low, least) / (1 - low) * high / max(1 - high, least)) ** 0.5
    rounded = (round(odds / (1 + odds), digits) for digits in range(2, _DECIMALS + 1))
    return next((each for each in rounded if low < each < high), high)
