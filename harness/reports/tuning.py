"""A tuning, for the terminal and for the head of the new judge's file."""

from collections.abc import Iterator

from harness.reports.text import (
    cost_text,
    estimate,
    indented,
    labelled,
    number,
    plural,
    scored,
    table,
)
from harness.workflows.metaeval import main_kappa
from harness.workflows.tuning import Tuning


def tuning_text(result: Tuning) -> str:
    blocks = [f"{result.eval}, judged by {result.judge}, tuned to people's labels"]
    if result.attempts:
        blocks.append("\n".join(_attempts(result)))
    blocks.append("\n".join(_measured(result)))
    spent = f"{cost_text(result.usage)} for {plural(result.usage.calls, 'call')}"
    cached = f" ({result.usage.cached:,} reused)" if result.usage.cached else ""
    blocks.append("\n".join(labelled([("spent", spent + cached), ("stored in", result.run)])))
    blocks.append("\n".join([*_outcome(result), *result.notes]))
    return "\n\n".join(filter(None, blocks))


def file_comments(result: Tuning) -> list[str]:
    return [f"Tuned from {result.eval} for {result.judge}.", *_measured(result)]


def _attempts(result: Tuning) -> Iterator[str]:
    yield f"Kappa on the {result.rows.choosing:,} rows used for choosing, so optimistic"
    rows = [["change", "rows", "without", "with", ""]]
    for each in result.attempts:
        kappas = map(number, (each.kappa_without, each.kappa_with))
        rows.append([each.change, f"{each.n:,}", *kappas, "kept" if each.kept else "dropped"])
    yield from indented(table(rows))


def _measured(result: Tuning) -> Iterator[str]:
    if not (result.before and result.after and (gain := result.difference)):
        return
    yield f"Measured on {plural(gain.n, 'unseen row')} (95% intervals)"
    judges = {"before": result.before} | ({"after": result.after} if result.changes else {})
    is_weighted = isinstance(result.before.weighted_kappa, float)
    rows = [["", "agreement", "weighted kappa" if is_weighted else "kappa"]]
    rows += [
        [name, estimate(each.accuracy, each.accuracy_interval), scored(main_kappa(each))]
        for name, each in judges.items()
    ]
    if result.changes:
        rows.append(["difference", scored(gain, signed=True), scored(gain.kappa, signed=True)])
    yield from indented(table(rows))


def _outcome(result: Tuning) -> Iterator[str]:
    changes = " and ".join(result.changes)
    if result.improved:
        yield f"The judge is clearly better with {changes}."
        yield f"Wrote {result.name} to {result.output}."
    elif result.changes:
        yield f"No clear gain from {changes}. The original is kept, and nothing was written."
        gain = result.difference.kappa if result.difference else None
        if gain and (gain.value or 0) > 0:
            yield "More labels would show whether the gain is real."
    elif result.before:
        yield "No change helped. The original is kept, and nothing was written."
