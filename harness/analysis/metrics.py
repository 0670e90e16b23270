"""A run's `metrics`, under the names that OpenAI Evals and OpenCompass give them."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.analysis.figures import Metrics
from harness.graders.grader import CORRECT
from harness.graders.matchers.bleu import corpus_bleu
from harness.specs.eval import ATTEMPTS
from harness.specs.tool_calls import ToolCallsSpec, unused_tools
from harness.stats.intervals import Estimate, all_of, mean_of, pass_at
from harness.stats.scores import Score, Scores, mean
from harness.store.blocks import Entries
from harness.store.table import Table

METRIC_NAME = re.compile(
    r"(meta|f1?_|sacrebleu_)?score|accuracy(_given_attempted)?|macro_f1|total|"
    r"\w+_count|counts/.+|(pass|all)@\d+"
)
"""The names that the built-in metrics may have."""
_NOT_ATTEMPTED = "NOT_ATTEMPTED"
_BLEU_COUNTS = 10
_TAGS_NAMED = 20


def metrics_of(table: Table, grader: str, score: Score | None) -> Metrics:
    if table.spec.eval.metric_names == "opencompass":
        return _of_opencompass(table, grader, score)
    spec = table.spec.eval.named_graders.get(grader)
    choices = table.measures(grader, "choice")
    if spec is None or spec.type == "judge":
        counts = dict.fromkeys(table.graders.with_main[grader].choices, 0) | choices.counts()
        by_choice: Metrics = {f"counts/{choice}": n for choice, n in counts.items() if n and choice}
        attempts = _of_attempts(table, grader, score) if ATTEMPTS in table.spec.eval.metrics else {}
        return ({"score": score.value} if score else {}) | by_choice | attempts
    details = table.measures(grader, "details")
    metrics: Metrics = {"accuracy": _mean_over_graded(table, grader, choices.named(CORRECT))}
    match spec.type:
        case "fuzzy_match":
            metrics["f1_score"] = _mean_over_graded(table, grader, details.named("f1_score"))
        case "bleu":
            metrics["sacrebleu_score"] = _corpus_bleu(table, table.measures(grader, "bleu"))
        case "math":
            metrics["unsure_count"] = choices.counts().get("unsure", 0)
            metrics["guess_count"] = details.counts().get("guess", 0)
        case "multiple_choice" if "no_letter" in details.counts():
            metrics["counts/no_letter"] = details.counts()["no_letter"]
    return metrics


def pass_rates(table: Table, grader: str) -> dict[str, Estimate]:
    """pass@k and all@k, for each k that every sample has repeats for."""
    own = table.graders.with_main[grader]
    repeats = table.repeats
    if table.spec.repeats == 1 or not own.scale:
        return {}
    score = table.record_scores(grader)
    has_score = ~np.isnan(score)
    # One stored answer that is graded several times is still one attempt.
    are_attempts = table.spec.stored_repeats or table.numbers("generated")[has_score].all()
    is_pass_or_fail = own.pass_threshold is not None or np.isin(score[has_score], own.scale).all()
    if not (are_attempts and has_score.any() and is_pass_or_fail):
        return {}
    attempts, passes = repeats.total(has_score), repeats.total(table.passed(grader) == 1)
    scored = attempts > 0
    # Samples with the same passes and attempts share a number, so each chance is computed once.
    base = table.spec.repeats + 1
    kinds, kind_of = np.unique((passes * base + attempts)[scored].astype(int), return_inverse=True)
    clusters = None if repeats.cluster is None else repeats.cluster[scored]
    rates = {}
    for k in range(1, int(attempts[scored].min()) + 1):
        for name, chance in (("pass", pass_at), ("all", all_of)):
            chances = np.array([chance(k, *divmod(kind, base)) for kind in kinds.tolist()])
            found = mean(Scores.of(chances[kind_of], cluster=clusters))
            rates[f"{name}@{k}"] = Estimate(found.value, found.interval)
    return rates


def grader_notes(table: Table, grader: str) -> Iterator[str]:
    spec = table.spec.eval.named_graders[grader]
    measures = partial(table.measures, grader)
    details = measures("details").counts()
    undecided = table.undecided(grader)
    counts = table.counts(grader)
    if counts.total > 0 and counts.skipped == counts.total:
        yield "Every sample was skipped, so there is no score."
    if count := details.get("guess"):
        yield f"Answers with no clear final value, graded by the rule's best guess: {count:,}."
    if undecided and spec.type == "math":
        yield f"The maths rule was unsure of {undecided:,} of the answers, and scored them 0."
    elif undecided:
        yield f"Samples with a part that has no verdict, and scores worst: {undecided:,}."
    if isinstance(spec, ToolCallsSpec):
        unused = ", ".join(unused_tools(spec.only or (), measures("tools").names))
        if unused:
            yield f"`only` lists {unused}, which no sample calls or expects. Check the spelling."
    if count := details.get("no_logprobs"):
        yield (
            f"{count:,} verdicts had no usable logprobs and took their written score, "
            "to which no threshold applies."
        )
    yield from _penalty_notes(table, grader)


def _penalty_notes(table: Table, grader: str) -> Iterator[str]:
    if tags := set(table.measures(grader, "penalty_tags").names):
        tags -= set(table.measures(grader, "tags").names)
    if tags:
        named = ", ".join(sorted(tags)[:_TAGS_NAMED])
        yield f"These tags have only penalties, so no points to earn and no score: {named}."
    scale = table.graders[grader].scale
    if scale and (table.record_scores(grader) < scale[0]).any():
        unclipped = mean_of(table.scores(grader).scored().value)
        if unclipped < scale[0]:
            yield f"Penalties take the mean to {unclipped:.3f}. The score stops at {scale[0]:g}."


def _mean_over_graded(table: Table, grader: str, entries: Entries) -> float | None:
    """An entry without a value counts as 1, and a record without an entry as 0."""
    is_left_out = table.has_status("failed", grader) | table.has_status("skipped", grader)
    values = np.where(is_left_out, np.nan, 0)
    values[entries.record] = entries.value if entries.values.shape[1] else 1
    scored = table.repeats.scores(values).scored()
    return mean_of(scored.value) if len(scored) else None


def _of_attempts(table: Table, grader: str, score: Score | None) -> Metrics:
    """SimpleQA's figures, for a judge that can choose `NOT_ATTEMPTED`."""
    if not (score and _NOT_ATTEMPTED in table.graders.with_main[grader].choices):
        return {}
    declined = table.measures(grader, "choice").named(_NOT_ATTEMPTED)
    attempted = 1 - (_mean_over_graded(table, grader, declined) or 0)
    return {
        "accuracy_given_attempted": score.value / attempted if attempted else None,
        "f_score": 2 * score.value / (1 + attempted),
    }


def _corpus_bleu(table: Table, counts: Entries) -> float | None:
    if not len(counts.record):
        return None
    by_place = (counts.named(str(place)) for place in range(_BLEU_COUNTS))
    means = (table.repeats.average(each.value, each.record) for each in by_place)
    return corpus_bleu([float(np.nansum(each)) for each in means])


def _of_opencompass(table: Table, grader: str, score: Score | None) -> Metrics:
    counts = table.counts(grader)
    normalised = table.graders.with_main[grader].normalised
    scores = table.record_scores(grader)
    scored = scores[~np.isnan(scores)]
    correct = max(round(normalised(mean_of(scored)) * len(scored)), 0) if len(scored) else 0
    return {
        "accuracy": 100 * normalised(score.value) if score else None,
        "correct_count": correct,
        "incorrect_count": counts.graded - correct,
        "parse_error_count": counts.invalid,
        "total": counts.graded + counts.invalid,
    }
