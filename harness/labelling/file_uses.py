"""Ties a user's file that does not show its answers to those that it is first used with.

Ids are the same in every run of an eval, so nothing else tells whose labels such a file holds.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.identity import key_of
from harness.errors import HarnessError, user_error
from harness.labelling.events import FileUse
from harness.labelling.own_file import Bound
from harness.labelling.store import LabelStore

_SAME_FILE = 0.95
"""Two files are one, edited or renamed, if they share this much of the shorter one's labels."""


def tie_to_answers(file: Path, bound: Sequence[Bound], store: LabelStore) -> None:
    """Raises if these labels were used with other answers before."""
    unverified = [each for each in bound if not each.is_verified and each.item.record.outputs]
    if not unverified:
        return
    run = unverified[0].item.question.run
    use = FileUse(file.name, run.path.name, [])
    for row, item, _ in unverified:
        key = key_of(row.id, row.repeat, row.annotator, row.choice, row.criterion)
        use.labels.append((key, key_of(run.answers.question(item.record.sample)), item.answer_hash))
    uses = store.events(FileUse)
    for first in uses:
        if changed := _changed_answers(first, use):
            raise user_error(
                f"these labels were first used with {first.run}, and {changed:,} of the answers "
                "that they are about are not this run's",
                "label this run's answers, in a file that has each one in a `completion` column",
                file,
            )
    if all(each.labels != use.labels for each in uses):
        with suppress(HarnessError):  # A store that is read-only can still be read.
            store.remember(use)


def _changed_answers(first: FileUse, now: FileUse) -> int:
    """0 unless `now` is the same file again."""
    before = {key: (question, answer) for key, question, answer in first.labels}
    shared = [
        answer != before[key][1]
        for key, question, answer in now.labels
        if key in before and (question == before[key][0] or now.file == first.file)
    ]
    return sum(shared) if len(shared) >= _SAME_FILE * min(len(before), len(now.labels)) else 0
