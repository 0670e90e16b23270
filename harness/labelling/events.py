"""What the store must remember beside labels. Each is a file of its own, so none conflicts."""

from typing import NamedTuple

import msgspec

from harness.labelling.wording import Wording


class Adoption(msgspec.Struct, frozen=True):
    """A `question` was added to a judge, and takes over the labels of its prompt."""

    question_hash: str
    prompt: Wording


class Order(msgspec.Struct, frozen=True):
    """`labels --fresh` started a new random order for an eval."""

    eval: str
    since: str
    """It holds for runs that were created at this time or later."""
    seed: int


class Offered(NamedTuple):
    id: str
    label_key: str
    answer: str
    """The start of its digest."""
    is_failure: bool
    """Whether the judge failed the answer."""
    cells: dict[str, str]
    """The `cell_hash` of each answer on a sheet, unless a spreadsheet may alter it."""


class Offer(msgspec.Struct, frozen=True):
    """The start of a run's queue when it was offered to people. The run may be gone by now."""

    eval: str
    run: str
    run_id: str
    created: str
    judge: str
    seed: int
    entries: list[Offered]


class FileUse(msgspec.Struct, frozen=True):
    """The answers that a file of the user's, which does not show them, was first used with."""

    file: str
    run: str
    labels: list[tuple[int, int, str]]
    """Each label's own key, that of its question, and the hash of its answer."""


class SheetRow(NamedTuple):
    hashes: dict[str, str]
    """The `text_hashes` of its fields."""
    as_json: list[str]
    """The fields that are not text, and whose cells hold their JSON."""


class WrittenSheet(msgspec.Struct, frozen=True):
    """What it takes to read a sheet back without its run, and to notice a change to its text."""

    question: str
    choices: tuple[str, ...]
    rows: dict[str, SheetRow]
    """By their keys."""
