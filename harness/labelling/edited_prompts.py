"""Keeps labels when a judge gains a `question`, and notices those that an edit has detached."""

from collections.abc import Iterator
from contextlib import suppress

from harness.errors import HarnessError
from harness.labelling.label import standing
from harness.labelling.question import Question
from harness.labelling.queue import Queue
from harness.labelling.store import LabelStore, Registries, answers_to
from harness.store.run import StoredRun

HOW_TO_KEEP = (
    "put the earlier prompt back, add a `question` to the judge and run it once; "
    "from then on its labels outlive edits of the prompt"
)


def adopt_labels(run: StoredRun, registry: Registries) -> None:
    """Each `question` takes over the labels of its prompt, before that prompt is edited."""
    with suppress(HarnessError):  # Damaged labels are reported where they are used.
        for part in run.parts:
            store = LabelStore.of(part, registry=registry)
            for name in part.graders:
                queue = Queue(part, grader=name, store=store)
                if queue.question.wordings.has_question:
                    queue.stored()


def detached_notes(queue: Queue) -> Iterator[str]:
    """Notes on labels that these answers got under a wording that no grader uses now."""
    question = queue.questions[-1]
    run = question.run
    graders = (Question(question.run, name) for name in question.run.graders)
    in_use = [each for grader in graders for each in queue.store.wordings(grader.wordings)]
    others = [
        label
        for label in standing(queue.stored())
        if label.choices == question.choices and not answers_to(label, in_use)
    ]
    names = question.answer_fields
    records = run.find({label.id for label in others})
    answers = {repr([record.id, *map(record.sample.get, names)]) for record in records}
    if count := sum(repr([each.id, *map(each.sample.get, names)]) in answers for each in others):
        advice = f"If only the prompt has changed, {HOW_TO_KEEP}."
        if question.wordings.has_question:
            advice = (
                "To use them, put back the `question` or the prompt that they were given under."
            )
        found = f"Labels that these answers have under another prompt or question: {count:,}."
        yield f"{found} {advice}"
