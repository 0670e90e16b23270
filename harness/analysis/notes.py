"""What a reader of an eval's summary should know beside its figures."""

from collections.abc import Iterator

from harness.analysis.classification import MAX_CLASSES, OTHER
from harness.analysis.figures import Summary
from harness.analysis.metrics import grader_notes
from harness.core.arrays import run_starts
from harness.core.matching import UNKNOWN
from harness.specs.eval import CLASSIFICATION
from harness.store.run import StoredRun

_FEW_CLUSTERS = 30
_MOSTLY_DISTINCT = 0.9


def eval_notes(run: StoredRun, summary: Summary) -> Iterator[str]:
    for name in run.graders:
        prefix = f"{name}: " if run.graders.named else ""
        yield from (prefix + note for note in grader_notes(run.table, name))
    if summary.exceptions:
        yield (
            "Where a grader broke, the sample is invalid and scores worst. `harness resume` grades "
            "those again; after a fix to the grader, use `harness regrade`."
        )
    yield from _on_the_metrics(run, summary)
    if summary.stopped_early:
        yield (
            "Stopped early, once this run's outcome was settled. Stopping biases a score, and its "
            "interval does not allow for that. `harness resume` runs the rest."
        )
    elif summary.samples.unrun and summary.score:
        yield "The run is not finished, and its samples so far may not be typical of the rest."
    if count := summary.secrets_removed:
        yield f"Records in which a secret is stored, and shown to judges, as [key]: {count:,}."
        if run.graders.with_rules and summary.samples.invalid:
            yield "A rule cannot grade a stored answer that has lost its secret, and gives invalid."
    if run.manifest.kind == "pairs":
        yield f"For the ratings: harness rank --battles {run.path.parent}"
    yield from _on_the_models(run, summary)
    if summary.slices and summary.samples.unrun:
        yield "The slices hold only the samples that were run."
    if run.manifest.kind == "eval":
        yield from _on_the_samples(run, summary)


def _on_the_metrics(run: StoredRun, summary: Summary) -> Iterator[str]:
    if run.own_metrics:
        yield from run.own_metrics.errors
    elif run.spec.eval.metric_functions:
        yield "The eval's `py:` metrics are not computed yet. `harness resume` computes them."
    if CLASSIFICATION in run.spec.eval.metrics and summary.score and not summary.classification:
        yield f"`classification` takes at most {MAX_CLASSES:,} different ideals."
    elif found := summary.classification:
        answered = {name for row in found.confusion.values() for name, n in row.items() if n}
        if answered == {OTHER}:
            yield "No answer names a class. A `regex` grader with a group can extract one."


def _on_the_models(run: StoredRun, summary: Summary) -> Iterator[str]:
    spec = run.spec
    uses = summary.usage.models
    answered = {use.model for use in uses if use.role == "model"}
    answered |= {model.name for model in spec.models if spec.regrades}
    if any(use.role == "judge" and use.model in answered for use in uses):
        yield "The model under test judged its own answers. Name another with --judge."
    if spec.regrades:
        yield f"The answers are those of {run.source}. The usage is the grading's alone."
    elif spec.models and not spec.eval.metaeval:
        is_stored = run.table.with_stored_answers()
        if count := int((run.table.repeats.total(is_stored) > 0).sum()):
            yield f"The answers of {count:,} of the samples came with the data, not from the model."
    for use in uses:
        who = f"the judge {use.model}" if use.role == "judge" else use.model
        if use.cut_off:
            yield f"Replies of {who} at the token limit: {use.cut_off:,}. Raise max_tokens."
        if len(use.served) > 1:
            yield f"Several models were served as {use.model}: {', '.join(use.served)}."
        if use.dropped:
            yield f"Left out {', '.join(use.dropped)}, which {who} refuses."


def _on_the_samples(run: StoredRun, summary: Summary) -> Iterator[str]:
    spec = run.spec
    score = summary.score
    size = run.manifest.size
    take = spec.eval.dataset and spec.eval.dataset.take
    limit = spec.selection.limit
    is_shuffled = spec.selection.shuffled or (take and take.seed is not None)
    if limit and not is_shuffled and (size.available is None or limit < size.available):
        yield (
            f"These are the first {limit:,} rows, which may be unlike the rest of the data. "
            f"For a random draw, use --sample {limit} in place of --limit."
        )
    if not spec.eval.cluster:
        yield from _on_repeated_questions(run)
    elif score and (not score.moments or score.moments[2] < _FEW_CLUSTERS):
        yield "The samples fall into few or uneven groups, which makes the interval wide."


def _on_repeated_questions(run: StoredRun) -> Iterator[str]:
    keys = run.table.keys
    questions = keys.of_fields(keys.fields.question | keys.fields.system)
    questions = questions[questions != UNKNOWN]
    questions.sort()
    distinct = len(run_starts(questions))
    if distinct < _MOSTLY_DISTINCT * len(questions):
        field = min(
            keys.fields.question, key=lambda name: (name != "question", name), default="input"
        )
        how = f"Add --cluster {field}" if run.spec.eval.metaeval else f"Set `cluster: {field}`"
        yield (
            f"The samples answer only {distinct:,} different questions: "
            f"{len(questions) - distinct:,} rows repeat another's, so the intervals may be too "
            f"narrow. {how}, unless the repeats are real, as in logs."
        )
