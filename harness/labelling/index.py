"""Finds the labels that apply to an item."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import Problems
from harness.graders.labels import as_choice
from harness.labelling.cells import may_show
from harness.labelling.label import Label, latest_of_each, standing
from harness.labelling.question import Item, Question, choice_in_order_of, in_order_of
from harness.labelling.wording import Wording


class Given(NamedTuple):
    """A label with an item that it applies to."""

    item: Item
    label: Label

    @property
    def differs(self) -> bool:
        """Whether the label differs from the judge's verdict."""
        return self.label.choice != self.item.grade.choice


class LabelIndex:
    """The labels that stand on one question. It holds them as they were when it was made."""

    def __init__(
        self, question: Question, wordings: Sequence[Wording], labels: Iterable[Label]
    ) -> None:
        digests = list(dict.fromkeys(wording.digest for wording in wordings))
        self.standing = standing(each for each in labels if each.question_hash in ("", *digests))
        self._by_key: dict[str, list[Label]] = defaultdict(list)
        for label in self.standing:
            self._by_key[label.label_key].append(label)
        # An edited prompt may read other fields than those that people were shown.
        contexts: set[frozenset[str] | None] = {None}
        if question.wordings.has_question:
            contexts.update(question.context_among(each.shown) for each in self.standing)
        self._variants = [(wording, context) for wording in digests for context in contexts]

    def __bool__(self) -> bool:
        return bool(self.standing)

    def keys(self, item: Item) -> set[str]:
        """Every key under which the item may have been labelled."""
        return {item.key_under(wording, context) for wording, context in self._variants}

    def all_of(self, item: Item) -> list[Label]:
        """Every label on the item, with its choice given in terms of the item's record."""
        keys = sorted(self.keys(item)) if self else ()
        found = (label for key in keys for label in self._by_key.get(key, ()))
        return [about_record(label, item) for label in found if fits(label, item)]

    def blind(self, item: Item) -> list[Label]:
        """Each annotator's latest blind label, on this sample or else on the same answer."""
        found = [label for label in self.all_of(item) if label.is_blind]
        return latest_of_each([each for each in found if each.id == item.record.id] or found)

    def on(self, question: Question) -> list[Given]:
        """The labels that name a sample of the question's run and apply to it, oldest first."""
        return sorted(self._on(question), key=lambda given: given.label.time)

    def _on(self, question: Question) -> Iterator[Given]:
        for record in question.run.find({label.id for label in self.standing}):
            whole = [Item(question, record)] if question.rubric else []
            for item in [*question.items(record), *whole]:
                for label in self.all_of(item):
                    if (label.id, label.repeat) == (record.id, record.repeat):
                        yield Given(item, label)


def fits(label: Label, item: Item) -> bool:
    """A row whose key was sorted apart from its answer is about nothing."""
    if not label.from_cells:
        return True
    shown = in_order_of(label.label_key, item.question.swap, item.answers)
    return all(may_show(label.sample.get(name), answer) for name, answer in shown.items())


def about_record(label: Label, item: Item) -> Label:
    if label.choice not in item.question.choices:
        # It was typed into the store, or came from a sheet that had lost its `choices`.
        with (problems := Problems()).collect(f"{label.annotator}'s label on {label.id!r:.60}"):
            label = replace(label, choice=as_choice(label.choice, item.question.choices))
        problems.raise_any()
    if not label.from_cells:
        return label
    choice = choice_in_order_of(label.label_key, item.question.swap, str(label.choice))
    return replace(
        label, choice=choice, sample=item.record.sample, from_cells=False, is_altered=False
    )
