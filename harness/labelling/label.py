"""A person's label, as the store keeps it."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from harness.datasets.values import fold

Drawn = Literal["random", "disagreement", "chosen"]
UNNAMED = "unnamed"
KEY_PATTERN = r"^k[0-9a-f]{16}\Z"


def person_named(annotator: str) -> str:
    """Who is meant. People type their own name in different ways, such as "Ana" and "ana "."""
    return fold(annotator)


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    label_key: Annotated[str, msgspec.Meta(pattern=KEY_PATTERN)]
    """A digest of the question, the fields that were shown and the answer."""
    id: str
    """The sample's."""
    repeat: int = 0
    choice: str | None
    """None takes a label back."""
    annotator: str
    note: str = ""
    time: str
    first_time: str = ""
    """The time of the label that this one corrects, if any. It keeps the annotator's place."""
    drawn: Drawn
    """How the sample came to be labelled. Only `random` labels were given blind."""
    drawn_from: int = 0
    """The length of the queue that offered the sample, or 0 if the user drew it."""
    seed: int | None = None
    """The seed of that queue's order."""
    run: str = ""
    """The folder of the run that it was given for."""
    run_id: str = ""
    """Tells that run from others, wherever it is moved."""
    judge: str = ""
    """The name of the judge, or else of the eval."""
    question: str = ""
    question_hash: str = ""
    """A digest of the question, its choices and its `args`."""
    choices: tuple[str, ...] = ()
    criterion: str = ""
    """The text of the rubric's criterion that it is about."""
    shown: tuple[str, ...] = ()
    """The fields that the person saw."""
    sample: dict[str, Any] = {}
    """The answer, the fields that were shown or that a grader names, `ideal` and the cluster."""
    from_cells: bool = False
    """`sample` and `choice` are as a sheet had them, which may show two answers in either order."""
    is_altered: bool = False
    """Those cells were changed after the sheet was written, so no judge is measured on them."""
    choice_as_shown: str = ""
    """What the person chose, if they saw two answers in the other order."""
    undoes: str | None = None
    """The `time` of the label that is taken back. Without it, all earlier ones are."""

    @property
    def person(self) -> str:
        return person_named(self.annotator)

    @property
    def is_blind(self) -> bool:
        return self.drawn == "random"

    @property
    def from_queue(self) -> bool:
        """A label from a queue is random only together with those ahead of it.

        For others, the user vouches.
        """
        return self.is_blind and self.drawn_from > 0

    @property
    def slot(self) -> tuple[object, ...]:
        """A label replaces an earlier one in its slot, so a review never replaces a blind one."""
        # The user's own draw is random only for its run, so each run has a slot for it.
        run = self.run_id if self.is_blind and not self.from_queue else ""
        return self.label_key, self.id, self.repeat, self.person, self.drawn, run


def standing(labels: Iterable[Label]) -> list[Label]:
    """The labels that were neither replaced nor taken back, oldest first.

    Their times decide and not their order, so files may be merged in any way. Each person's name
    is spelt as in their first label.
    """
    names: dict[str, str] = {}
    history: dict[tuple[object, ...], list[Label]] = {}
    for label in sorted(labels, key=lambda each: (each.time, each.choice is None)):
        label = replace(label, annotator=names.setdefault(label.person, label.annotator))
        earlier = history.setdefault(label.slot, [])
        if label.choice is None:
            earlier[:] = [each for each in earlier if label.undoes not in (None, each.time)]
        elif earlier:
            earlier.append(replace(label, first_time=earlier[0].first_time or earlier[0].time))
        else:
            earlier.append(label)
    return sorted((each[-1] for each in history.values() if each), key=lambda each: each.time)


def latest_of_each(labels: Iterable[Label]) -> list[Label]:
    """Each annotator's latest label, in the order in which they first labelled."""
    latest = {label.person: label for label in sorted(labels, key=lambda each: each.time)}
    return sorted(latest.values(), key=lambda each: each.first_time or each.time)
