"""`registry/labels/`: the one home of people's labels, which is meant for version control."""

import logging
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from harness.core.identity import digest
from harness.errors import HarnessError, Problems, user_error
from harness.labelling.events import Adoption, Order
from harness.labelling.label import Label
from harness.labelling.wording import Wording, Wordings
from harness.store.log import UNREADABLE, Log, is_torn, replacing, write_error
from harness.store.run import StoredRun

E = TypeVar("E", bound=msgspec.Struct)
Registries = str | PathLike[str] | Sequence[str | PathLike[str]] | None

FOLDER = "labels"
EVENTS = "events"
_LOCK = ".lock"
_DEFAULT = Path("registry")
_FOR_GIT = {
    # Each file only grows, so a merge that keeps the lines of both sides loses nothing.
    ".gitattributes": "*.jsonl merge=union\n",
    ".gitignore": f"{_LOCK}\n",
}
_OPENING = 2**20
"""The bytes that tell a file of labels from other data."""
_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")


class LabelStore:
    def __init__(self, *folders: Path) -> None:
        """Labels are read from all of the folders, and written to the first."""
        self.folder = folders[0]
        self._folders = list({folder.resolve(): folder for folder in folders}.values())

    @classmethod
    def of(cls, *runs: StoredRun, registry: Registries = None) -> Self:
        """The store in the first `registry`, or else in the one that the runs were made with."""
        given = [registry] if isinstance(registry, str | PathLike) else registry or []
        homes = [Path(each).expanduser() for each in given]
        for home in homes:
            if not home.is_dir():
                raise user_error("no such registry folder", "name the one that holds evals/", home)
        homes += [_registry_of(run) for run in reversed(runs)]
        return cls(*(home / FOLDER for home in (*homes, _DEFAULT)))

    def labels(self) -> list[Label]:
        """Every row, be it replaced or taken back."""
        files = (file for folder in self._folders for file in sorted(folder.glob("*.jsonl")))
        return [label for file in files for label in read_label_file(file)]

    def held(self) -> list[Label]:
        """The rows in the folder that is written to."""
        return LabelStore(self.folder).labels()

    def add(self, labels: Iterable[Label]) -> list[Label]:
        """Returns them with their times. They are on disk by then, whoever else is adding."""
        if not (labels := list(labels)):
            return []
        try:
            self._create()
            with FileLock(self.folder / _LOCK):
                is_first = not any(self.folder.glob("*.jsonl"))
                labels = list(self._timed(labels))
                self._append(labels)
        except OSError as error:
            raise write_error(error, self.folder) from None
        if is_first:
            message = "Labels are kept in %s, for version control. It holds the samples' text."
            logging.getLogger("harness").warning(message, self.folder)
        return labels

    def events(self, kind: type[E]) -> list[E]:
        pattern = f"{EVENTS}/{kind.__name__.lower()}-*.json"
        files = (file for folder in self._folders for file in sorted(folder.glob(pattern)))
        found = (_read_event(file.resolve(), kind, _stamp(file)) for file in files)
        return [event for event in found if isinstance(event, kind)]

    def remember(self, event: msgspec.Struct) -> None:
        content = msgspec.json.encode(event)
        name = f"{type(event).__name__.lower()}-{digest(content.decode())[:16]}.json"
        if (path := self.folder / EVENTS / name).exists():
            return
        try:
            self._create()
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(content + b"\n")
        except OSError as error:
            raise write_error(error, self.folder) from None

    def wordings(self, own: Wordings) -> list[Wording]:
        """The wordings whose labels apply.

        A prompt's labels go to the first question that it is given.
        """
        if not own.has_question:
            return [own.asked]
        adoptions = self.events(Adoption)
        earlier = [each.prompt for each in adoptions if each.question_hash == own.asked.digest]
        is_free = all(each.prompt.digest != own.prompt.digest for each in adoptions)
        return [own.asked, *earlier, *([own.prompt] if is_free else [])]

    def adopt(self, own: Wordings, labels: Iterable[Label]) -> None:
        """Ties any labels of the prompt to the question, so that they outlive the prompt."""
        if not (own.has_question and own.prompt in self.wordings(own)):
            return
        if any(answers_to(label, [own.prompt]) for label in labels):
            with suppress(HarnessError):  # A store that is read-only can still be read.
                self.remember(Adoption(own.asked.digest, own.prompt))

    def seed(self, run: StoredRun) -> int:
        """The seed of the order in which the run is labelled.

        Runs of one eval share it, and so labels.
        """
        name = run.manifest.name
        created = run.manifest.created
        orders = (each for each in self.events(Order) if each.eval == name)
        return max((each.seed for each in orders if each.since <= created), default=0)

    def start_new_order(self, run: StoredRun) -> None:
        seed = 1 + max((each.seed for each in self.events(Order)), default=0)
        self.remember(Order(run.manifest.name, run.manifest.created, seed))

    def _create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, content in _FOR_GIT.items():
            if not (self.folder / name).exists():
                (self.folder / name).write_text(content)

    def _timed(self, labels: Sequence[Label]) -> Iterator[Label]:
        """A new label comes after the one that it replaces, even if another clock timed that."""
        latest = {each.slot: each.time for each in sorted(self.labels(), key=lambda x: x.time)}
        now = datetime.now(UTC)
        for label in labels:
            if not label.time:
                with suppress(ValueError, TypeError):  # A time that a user wrote may be any text.
                    now = max(now, datetime.fromisoformat(latest.get(label.slot, "")))
                now += timedelta(microseconds=1)
            yield replace(label, time=label.time or now.isoformat(timespec="microseconds"))

    def _append(self, labels: Sequence[Label]) -> None:
        """Each annotator has a file for each judge, so that people rarely change the same one."""
        by_file: dict[str, list[Label]] = {}
        for label in labels:
            words = (re.sub(r"\W+", "-", each)[:40] for each in (label.judge, label.annotator))
            name = ".".join(word.strip("-").lower() or FOLDER for word in words)
            by_file.setdefault(f"{name}.jsonl", []).append(label)
        for name, own in by_file.items():
            with closing(Log(self.folder / name)) as log:
                for label in own:
                    log.append(label)
                log.sync()


def answers_to(label: Label, wordings: Sequence[Wording]) -> bool:
    """A label that came from a sheet without its run has only the text of its question."""
    if label.question_hash:
        return any(label.question_hash == each.digest for each in wordings)
    return any(label.question.split() == each.text.split() for each in wordings)


def read_label_file(path: Path) -> Sequence[Label]:
    """The labels in a file. A file of another kind, such as a user's own data, has none."""
    try:
        return _read_labels(path.resolve(), _stamp(path))
    except OSError as error:
        raise user_error(f"cannot be read: {error.strerror}", "correct it", path) from None


def malformed(error: Exception) -> HarnessError:
    return user_error(f"the label is malformed: {error}", "correct or remove the line")


@lru_cache(256)
def _read_labels(path: Path, _stamp: object) -> Sequence[Label]:
    with path.open("rb") as file:
        opening = file.read(_OPENING)
        if not (b'"label_key"' in opening and b'"drawn"' in opening):
            return ()
        content = (opening + file.read()).removeprefix(BOM_UTF8)
    labels = []
    problems = Problems()
    for number, line in enumerate(content.splitlines(keepends=True), 1):
        if not line.strip() or line.startswith(_CONFLICT_MARKS) or is_torn(line):
            continue
        try:
            labels.append(msgspec.json.decode(line, type=Label))
        except UNREADABLE as error:
            problems.add(malformed(error), str(path), number)
    problems.raise_any()
    return tuple(labels)


@lru_cache(256)
def _read_event(path: Path, kind: type[msgspec.Struct], _stamp: object) -> msgspec.Struct:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, *UNREADABLE) as error:
        raise user_error(f"the file is damaged: {error}", "restore it from a copy", path) from None


def _stamp(path: Path) -> tuple[int, int, int]:
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _registry_of(run: StoredRun) -> Path:
    """The registry as the run's command named it, so that a copied project has its own labels.

    From outside the project, it is the folder that the run found.
    """
    known = [run.manifest.named_registry or _DEFAULT, *run.manifest.registries[:1]]
    return next((Path(each) for each in known if Path(each).is_dir()), _DEFAULT)
