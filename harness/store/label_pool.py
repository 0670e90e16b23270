"""The labels of a whole folder of runs, found by what they are about."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import HarnessError, user_error
from harness.store.labels import Label, LabelSet
from harness.store.manifest import LABELS, MANIFEST, RECORDS
from harness.store.questions import Item, Question
from harness.store.run import RunLike, StoredRun

_UNNAMED = "unnamed"
_NOT_OF_THE_SAMPLE = ("choice", "annotators", "_consensus", "repeat")


class Stored(NamedTuple):
    """A label with its item, in the run that holds both."""

    item: Item
    label: Label


class LabelPool:
    def __init__(self, sets: Iterable[LabelSet], shared: bool = True) -> None:
        """Unless `shared`, a label serves only the sample that it names."""
        self._shared = shared
        self.by_key: dict[str, list[Stored]] = defaultdict(list)
        for labels in sets:
            for label in labels:
                if item := labels.item_of(label):
                    self.by_key[item.key].append(Stored(item, label))

    @classmethod
    def around(cls, *own: LabelSet) -> "LabelPool":
        """These, and the labels on the same question in the runs beside them."""
        runs = [labels.run for labels in own]
        homes = {_folder_of(path) for run in runs for path in (run.path, *regraded(run))}
        paths = {path for home in homes for path in _labelled_runs(home)}
        sets = list(own)
        for path in sorted(paths - {run.path.resolve() for run in runs}):
            sets += labels_in(path, own[0].question)
        return cls(sets)

    def __iter__(self) -> Iterator[Stored]:
        return (stored for each in self.by_key.values() for stored in each)

    def of(self, item: Item) -> list[Stored]:
        """The sample's own labels, or else those of the same answer elsewhere."""
        found = self.by_key.get(item.key, [])
        own = [stored for stored in found if stored.item.place == item.place]
        if any(stored.label.drawn == "random" for stored in own) or not self._shared:
            found = own
        return standing(found)


def standing(labels: Iterable[Stored]) -> list[Stored]:
    """Each annotator's latest. Blind labels outrank those given with the verdict in view."""
    by_time = sorted(labels, key=lambda stored: stored.label.time)
    blind = [stored for stored in by_time if stored.label.drawn == "random"]
    return list({stored.label.annotator: stored for stored in blind or by_time}.values())


def labels_in(path: Path, question: Question) -> list[LabelSet]:
    """Another run's labels on this question. A damaged run offers none, so people are asked."""
    with suppress(HarnessError, OSError):
        files = [(path / name).stat() for name in (LABELS, RECORDS)]
        stamp = tuple((file.st_size, file.st_mtime_ns) for file in files)
        return _labels_in(path, question.digest, stamp)
    return []


@lru_cache(256)
def _labels_in(path: Path, digest: str, _stamp: object) -> list[LabelSet]:
    run = StoredRun(path)
    asking = [name for name in run.graders if Question(run, name).digest == digest]
    return [LabelSet(run, grader=name) for name in asking]


def regraded(run: StoredRun) -> list[Path]:
    """The runs whose answers this one grades again, the latest first."""
    sources: list[Path] = []
    with suppress(HarnessError):
        while (source := run.source) and source not in sources:
            run = StoredRun(source)
            sources.append(source)
    return sources


def labelled_rows(path: RunLike, grader: str | None = None) -> tuple[dict[str, Any], ...]:
    """The labelled answers of a run, of its `labels.jsonl` or of a folder of runs, as data.

    Each distinct answer is one row, with `annotators`, and with `choice` where they all agree.
    """
    folder = Path(path).parent if Path(path).name == LABELS else Path(path)
    runs = [StoredRun(each) for each in _labelled_runs(folder)]
    if grader and any(run.graders.named for run in runs):
        runs = [run for run in runs if grader in run.graders] or runs
    sets = [labels for run in runs if (labels := LabelSet(run, grader=grader))]
    if not sets:
        fix = "label some answers with `harness view` or `harness labels`"
        raise user_error("no run here has a label", fix, folder)
    if other := next(
        (each for each in sets if each.question.digest != sets[0].question.digest), None
    ):
        cause = f"the labels of {sets[0].run.path} and {other.run.path} answer different questions"
        raise user_error(cause, "name one run, or a folder whose runs share their judge's prompt")
    rows: dict[str, dict[str, Any]] = {}
    for key, stored in LabelPool(sets).by_key.items():
        row = _row(standing(stored))
        if row["id"] in rows:
            row["id"] += f"-{key}"
        rows[row["id"]] = row
    return tuple(rows.values())


def _row(labels: Sequence[Stored]) -> dict[str, Any]:
    item = labels[0].item
    fields = item.record.sample | item.question.args | {"id": item.record.id}
    row = {name: value for name, value in fields.items() if name not in _NOT_OF_THE_SAMPLE}
    if item.criterion:
        row |= {"criterion": item.criterion_text, "rubric": [item.criterion_text]}
    row["annotators"] = votes = {label.annotator or _UNNAMED: label.choice for _, label in labels}
    return row | ({"choice": labels[0].label.choice} if len({*votes.values()}) == 1 else {})


def _folder_of(run: Path) -> Path:
    """A set's member belongs to the folder that holds the set."""
    parent = run.resolve().parent
    return parent.parent if (parent / MANIFEST).exists() else parent


def _labelled_runs(folder: Path) -> list[Path]:
    """The folder itself, the runs in it, and their members."""
    runs = [file.parent for file in folder.glob(f"*/{MANIFEST}")]
    runs += [file.parent for run in runs for file in run.glob(f"*/{MANIFEST}")]
    return sorted(
        run for run in (folder, *runs) if all((run / f).exists() for f in (LABELS, MANIFEST))
    )
