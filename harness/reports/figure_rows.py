"""A grader's own figures, and its agreement with people, as labelled lines."""

from collections.abc import Iterator, Mapping

from msgspec import UNSET

from harness.analysis.figures import (
    Agreement,
    Annotators,
    CascadeStats,
    Classification,
    Correlation,
    Figures,
    PanelStats,
    Position,
)
from harness.reports.text import (
    Line,
    estimate,
    number,
    percent,
    plural,
    row_name,
    scored,
    some,
    table,
)
from harness.stats.scores import Mean

_WIDEST_CONFUSION = 12


def grader_rows(figures: Figures) -> Iterator[Line]:
    if figures.parts:
        rows = [
            [name[:60], scored(part.score), f"of {part.score.n if part.score else 0:,}"]
            for name, part in figures.parts.items()
        ]
        yield "parts", "\n".join(table(rows, left=2))
    if figures.classification:
        yield from _classification_rows(figures.classification)
    if figures.cascade_stats:
        yield from _cascade_rows(figures.cascade_stats)
    # Where each sample has its own rubric, most criteria occur once and say nothing.
    shared = min(2, figures.samples.graded)
    criteria = {name: mean for name, mean in (figures.criteria or {}).items() if mean.n >= shared}
    for label, means in (("criteria", criteria), ("tags", figures.tags)):
        if means:
            yield label, _means(means)
    if figures.panel:
        yield from _panel_rows(figures.panel)
    if figures.agreement:
        yield from agreement_rows(figures.agreement)
    if figures.position:
        yield from _position_rows(figures.position)
    if figures.correlation:
        yield from _correlation_rows(figures.correlation)
    if figures.annotators:
        yield from annotator_rows(figures.annotators, figures.agreement)


def agreement_rows(agreement: Agreement) -> Iterator[Line]:
    accuracy = estimate(agreement.accuracy, agreement.accuracy_interval)
    baseline = f"always the commonest label: {number(agreement.baseline)}"
    yield "agreement", f"{accuracy} on {plural(agreement.n, 'labelled sample')}; {baseline}"
    kappa = estimate(agreement.kappa, agreement.kappa_interval)
    yield "kappa", f"{kappa}: {agreement.kappa_reason}" if agreement.kappa is None else kappa
    if isinstance(weighted := agreement.weighted_kappa, float):
        yield "weighted kappa", estimate(weighted, agreement.weighted_kappa_interval or None)
    yield from _confusion_rows("human \\ judge", agreement.confusion)
    classes = agreement.classes.items()
    if rates := [[f"{name}:", scored(rate), f"of {rate.n:,}"] for name, rate in classes if rate.n]:
        yield "by label", "\n".join(table(rates))


def _classification_rows(found: Classification) -> Iterator[Line]:
    yield "macro F1", scored(found.macro_f1)
    rows = [["class", "precision", "recall", "F1", "n"]]
    for name, each in found.classes.items():
        rates = scored(each.precision), scored(each.recall), number(each.f1)
        rows.append([name[:60], *rates, f"{each.recall.n:,}"])
    yield "by class", "\n".join(table(rows))
    yield from _confusion_rows("ideal \\ answer", found.confusion)


def _confusion_rows(corner: str, confusion: Mapping[str, Mapping[str, float]]) -> Iterator[Line]:
    if len(confusion) <= _WIDEST_CONFUSION:
        header = [corner, *next(iter(confusion.values()))]
        rows = [[label, *map(count_text, row.values())] for label, row in confusion.items()]
        yield "confusion", "\n".join(table([header, *rows]))


def count_text(samples: float) -> str:
    """A sample whose repeats differ is split between cells."""
    return f"{samples:,.1f}".removesuffix(".0")


def annotator_rows(people: Annotators, agreement: Agreement | None) -> Iterator[Line]:
    alpha = number(people.alpha) + (": all labels are alike" if people.alpha is None else "")
    lines = [f"alpha {alpha}, on {plural(people.n, 'sample')} with two labels or more"]
    is_a_scale = agreement and agreement.weighted_kappa is not UNSET
    kappa = "weighted kappa" if is_a_scale else "kappa"
    lines += [f"{kappa} {scored(k)}, {k.first} and {k.second} on {k.n:,}" for k in people.kappas]
    yield "annotators", "\n".join(lines)
    if level := people.ceiling:
        rates = f"another {number(level.humans)}, with the judge {number(level.judge)}"
        gap = estimate(level.gap, level.interval, signed=True)
        yield "ceiling", f"a person agrees with {rates}: {gap}"
    if test := people.replacement:
        tested = sum(p is not None for p in test.p_values)
        wins = f"{round(test.winning_rate * tested)} of {tested} annotators"
        verdict = "yes" if test.passed else "no"
        evidence = f"the judge is shown to be as good as {wins}, within {test.epsilon:g}"
        yield "can stand in", f"{verdict}: {evidence}"
    else:
        yield "can stand in", "unknown: the test needs two annotators with 30 shared samples each"


def _correlation_rows(found: Correlation) -> Iterator[Line]:
    each = {"pearson": found.pearson, "spearman": found.spearman, "kendall": found.kendall}
    for name, figure in each.items():
        yield name, scored(figure) if figure else "n/a: one side's scores do not vary"
    if found.offset:
        yield "offset", f"{scored(found.offset, signed=True)}, the judge minus people"


def _position_rows(position: Position) -> Iterator[Line]:
    consistency = estimate(position.consistency, position.consistency_interval)
    lines = [f"agree {consistency}; {plural(position.flips, 'flip')}"]
    if position.judges:
        lines.append(_means(position.judges))
    yield "both orders", "\n".join(lines)
    if position.mean_accuracy is not None:
        accuracy = estimate(position.mean_accuracy, position.mean_accuracy_interval)
        yield "each order", f"agrees with people {accuracy}"


def _cascade_rows(stats: CascadeStats) -> Iterator[Line]:
    rule, judge = (percent(x and x / 100) for x in (stats.rule_accuracy, stats.llm_accuracy))
    saved = plural(stats.judge_calls_saved, "judge call")
    yield "rule", f"accepted {rule}, unsure of {stats.rule_unsure:,}; {saved} saved"
    seen = f"of the {stats.llm_evaluated:,} that it saw"
    if stats.llm_evaluated and judge != percent(stats.llm_correct / stats.llm_evaluated):
        yield (
            "judge",
            f"accepted {stats.llm_correct:,} {seen}; {judge} if each sample weighs the same",
        )
    else:
        yield "judge", f"accepted {judge} {seen}"
    if audit := stats.audit:
        rate = estimate(audit.disagreement, audit.interval)
        yield "audit", f"the judge rejects {rate} of {plural(audit.n, 'accepted answer')}"
    if count := stats.disagreements.count:
        yield "stages differ", f"on {plural(count, 'answer')}: {some(stats.disagreements.ids)}"


def _panel_rows(panel: PanelStats) -> Iterator[Line]:
    sides = ", ".join(f"{name} {percent(share)}" for name, share in panel.with_the_panel.items())
    yield "panel", f"unanimous on {percent(panel.unanimous)}; with the panel: {sides}"


def _means(means: Mapping[str, Mean]) -> str:
    rows = [[row_name(name), scored(each)] for name, each in means.items()]
    return "\n".join(table(rows, left=2))
