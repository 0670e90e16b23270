"""The one rule for which labels are a random draw, and so may correct a figure.

- A label that was given with the verdict in view never is.
- A queue's labels are, as far as they cover the start of its order.
- Labels that the user drew are, on the user's word, for their own run and its regrades.
- None is once the app has been mended on the labelled samples.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, tee
from typing import NamedTuple

from harness.labelling.events import WrittenSheet
from harness.labelling.index import Given, LabelIndex
from harness.labelling.label import Label, latest_of_each
from harness.labelling.own_file import sources
from harness.labelling.question import Item, Question, run_id
from harness.labelling.queue import Queue, QueueEntry
from harness.labelling.start import LABELS_PER_GAP, Place, labelled_start
from harness.labelling.studied import StudiedFinding, studied


class Source(NamedTuple):
    """The labels to draw from."""

    labels: LabelIndex
    is_own_file: bool = False
    """They are the user's own draw, and are used alone."""
    blank: frozenset[str] = frozenset()
    """The ids of that file's rows without a label."""
    notes: Sequence[str] = ()


class DrawStep(NamedTuple):
    """An entry that was drawn, with the labels of each of its items."""

    entry: QueueEntry
    labels: dict[Item, list[Label]]
    is_known_to_judge: bool = False
    """It is a worked example, so neither its label nor its verdict shows how the judge errs."""

    @property
    def skipped(self) -> bool:
        return not all(self.labels.values())


class Draw(NamedTuple):
    queue: Queue
    steps: list[DrawStep]
    given: list[Given]
    """All labels on the runs' samples, be they drawn or not."""
    notes: list[str]
    is_refused: bool = False

    @property
    def labelled(self) -> int:
        return sum(not step.skipped for step in self.steps)

    @property
    def used(self) -> list[Label]:
        return [label for step in self.steps for each in step.labels.values() for label in each]

    def unused(self, used: Sequence[Label]) -> list[Label]:
        """The others that were given for these runs, in this order, and not on worked examples."""
        slots = {label.slot for label in used}
        return [
            label
            for item, label in self.given
            if label.run_id == run_id(item.question.run)
            and (label.seed in (None, self.queue.seed) or not label.from_queue)
            and not (label.slot in slots or item.is_worked_example)
        ]


def draw(queue: Queue, source: Source | None = None) -> Draw:
    """The labels that count as a random sample, from `source` or else the stored labels."""
    source = source or Source(queue.index())
    if not source.labels:
        return Draw(queue, [], [], list(source.notes))
    given = [each for question in queue.questions for each in source.labels.on(question)]
    labelled = _offered(queue, source)
    offered = _with_changed_answers(labelled, queue, source)
    finding = StudiedFinding()
    if 0 < len(offered or labelled) < len(queue) and not source.is_own_file:
        finding = studied(queue)
    if finding.refusal:
        return Draw(queue, [], given, [*source.notes, finding.refusal], is_refused=True)
    vouched = _vouched_pairs(queue, source, given) if queue.is_paired else _vouched(queue, given)
    steps = list(_without_worked_examples(_joined(offered, vouched), queue))
    notes = [*source.notes, *_gap_notes(steps), finding.note]
    return Draw(queue, steps, given, list(filter(None, notes)))


def early_note(count: int) -> str:
    return (
        f"Labels left out, as they cover only a part of the run's random order: {count:,}, "
        "besides any from other runs. They are kept, and count once the answers ahead of them have "
        "labels too. `harness labels` and the viewer ask for the answers that lack one."
    )


def _offered(queue: Queue, source: Source) -> list[DrawStep]:
    """The start of the queue that people have labelled."""
    own = {run_id(question.run) for question in queue.questions}
    if all(label.run_id in own and not label.from_queue for label in source.labels.standing):
        return []
    steps = (_step(queue, source, entry) for entry in queue.entries)
    return _start(steps, queue, source, is_listed=False)


def _with_changed_answers(steps: list[DrawStep], queue: Queue, source: Source) -> list[DrawStep]:
    """The draw of a run whose labels all come from other runs.

    Its gaps are the answers that changed, which may be just those that broke. So it reaches as far
    as people came in those runs, or is no draw: to stop before a gap would flatter the run.
    """
    own = {run_id(run) for run in (queue.question.run, *sources(queue.question.run))}
    used = (label for step in steps for labels in step.labels.values() for label in labels)
    if queue.is_paired or source.is_own_file or any(label.run_id in own for label in used):
        return steps
    asked = {
        (label.id, label.criterion)
        for label in source.labels.standing
        if label.from_queue and label.seed == queue.seed
    }
    places = (
        Place.OFFERED if (entry.id, entry.criterion) in asked else Place.EMPTY
        for entry in queue.entries
    )
    length = labelled_start(places)
    if length <= len(steps):
        return steps
    steps = [_step(queue, source, entry) for entry in islice(queue.entries, length)]
    gaps = sum(step.skipped for step in steps)
    return steps if length - gaps >= LABELS_PER_GAP * gaps else []


def _start(
    steps: Iterator[DrawStep], queue: Queue, source: Source, is_listed: bool
) -> list[DrawStep]:
    """`is_listed` says that people were asked for every one of the steps."""
    # Nobody has skipped a row of a sheet that is still blank.
    labelled = {label.label_key for label in source.labels.standing}
    sheets = (sheet.rows for sheet in queue.store.events(WrittenSheet))
    on_sheets = {key for rows in sheets if not labelled.isdisjoint(rows) for key in rows}

    def place(step: DrawStep) -> Place:
        if any(item.is_worked_example for item in step.labels):
            return Place.FILLED
        if step.skipped:
            was_asked = is_listed or any(item.key in on_sheets for item in step.labels)
            return Place.SKIPPED if was_asked else Place.EMPTY
        is_offered = any(label.from_queue for each in step.labels.values() for label in each)
        return Place.OFFERED if is_offered or is_listed else Place.FILLED

    steps, again = tee(steps)
    return [next(again) for _ in range(labelled_start(map(place, steps)))]


def _step(queue: Queue, source: Source, entry: QueueEntry) -> DrawStep:
    def labels(item: Item) -> list[Label]:
        found = source.labels.blind(item)
        return [each for each in found if each.id == item.record.id or not source.is_own_file]

    return DrawStep(entry, {item: labels(item) for item in queue.items(entry)})


def _vouched(queue: Queue, given: Sequence[Given]) -> list[DrawStep]:
    """The steps of a draw that the user made from one run. They may be about any repeat."""
    by_item: dict[Item, list[Label]] = {}
    for item, label in _users_own(queue.question, given):
        by_item.setdefault(item, []).append(label)
    steps = []
    for item, labels in by_item.items():
        position = queue.question.run.spec.position(item.record.row, item.record.repeat)
        entry = QueueEntry(item.record.id, (position,), item.criterion)
        steps.append(DrawStep(entry, {item: latest_of_each(labels)}))
    return steps


def _vouched_pairs(queue: Queue, source: Source, given: Sequence[Given]) -> list[DrawStep]:
    """The changed samples on which the user drew both answers.

    Where a file lists samples that nobody labelled, they count as skipped.
    """
    own = [each.label for question in queue.questions for each in _users_own(question, given)]
    ids = {label.id for label in own} | source.blank
    slots = {label.slot for label in own}

    def is_drawn(step: DrawStep) -> bool:
        sides = ({label.slot for label in labels} for labels in step.labels.values())
        return step.entry.id in source.blank or all(side & slots for side in sides)

    listed = (_step(queue, source, entry) for entry in queue.entries if entry.id in ids)
    return _start(filter(is_drawn, listed), queue, source, is_listed=True) if ids else []


def _users_own(question: Question, given: Sequence[Given]) -> list[Given]:
    runs = {run_id(run) for run in (question.run, *sources(question.run))}
    blind = (each for each in given if each.item.question is question and each.label.is_blind)
    return [each for each in blind if each.label.run_id in runs and not each.label.from_queue]


def _joined(offered: Sequence[DrawStep], vouched: Sequence[DrawStep]) -> list[DrawStep]:
    """An entry that both draws have counts once."""
    steps = {step.entry: step for step in offered}
    for step in vouched:
        if step.entry not in steps or steps[step.entry].skipped:
            steps[step.entry] = step
    return list(steps.values())


def _without_worked_examples(steps: Sequence[DrawStep], queue: Queue) -> Iterator[DrawStep]:
    """Examples are often the judge's own errors, so to drop those of this draw would flatter it."""
    for step in steps:
        examples = [item for item in step.labels if item.is_worked_example]
        seeds = {label.seed for item in examples for label in step.labels[item]}
        if not examples:
            yield step
        elif seeds & {None, queue.seed}:
            yield DrawStep(step.entry, {item: [] for item in step.labels}, is_known_to_judge=True)


def _gap_notes(steps: Sequence[DrawStep]) -> Iterator[str]:
    examples = sum(step.is_known_to_judge for step in steps)
    if examples:
        yield (
            f"Drawn, but among the judge's worked examples: {examples:,}. They cannot show how it "
            "errs, so the interval allows for any error on them. To narrow it, start a new random "
            "order with `harness labels RUN --fresh`."
        )
    if skipped := sum(step.skipped for step in steps) - examples:
        yield (
            f"Drawn but not labelled: {skipped:,}. Skipped or changed answers are often the bad "
            "ones, so each counts as halfway, and the interval allows for any label on them. "
            "Label them to narrow it."
        )
