"""A run's filters and orders. The report stores what each one selects, so it cannot differ."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from harness.core.arrays import Bools, Ints
from harness.core.records import MAIN
from harness.specs.judge import INVALID
from harness.viewer.labels import RunLabels
from harness.viewer.listing import MARKS, ListedRecords, Listing
from harness.viewer.search import searchable

Query = Mapping[str, str]
OUTCOMES = ("wrong", "invalid", "failed", "disagreeing")


class Menu(NamedTuple):
    name: str
    """Its name in a page's address."""
    title: str
    unset: str
    """What the menu says when nothing is chosen."""
    options: dict[str, str]
    """Each value with its text."""
    apply: Callable[[Ints, str], Ints]
    """Takes records by their place in the table, and gives those that a value shows."""


def linked(given: Query, grader: str = "", field: str = "", by: str = "") -> dict[str, str]:
    """The query of a link to a grader's failures or to a slice. Each keeps the other, if chosen."""
    graders = {name: value for name, value in given.items() if name.startswith("grader.")}
    return {
        **({f"grader.{grader}": "wrong"} if grader else graders),
        "field": field or given.get("field", ""),
        "by": by or given.get("by", ""),
    }


class Filters:
    def __init__(self, listing: Listing, labels: RunLabels, scored: bool) -> None:
        self._listing = listing
        self._graders = listing.run.graders
        self._labels = labels
        self._disagreeing = labels.disagreeing
        self.by_score = scored and bool(self._graders.main.scale)

    @cached_property
    def menus(self) -> list[Menu]:
        """The first is the outcome. The order comes after all filters."""
        return list(self._menus())

    @property
    def counts(self) -> dict[str, int]:
        """The number of samples under each option of the first menu."""
        counts = np.bincount(self._listing.marks(), minlength=len(MARKS)).tolist()
        by_mark = dict(zip(MARKS, counts, strict=True))
        return by_mark | {
            "": sum(counts),
            "wrong": int(self._wrong.sum()),
            "disagreeing": int(self._disagreeing.sum()),
        }

    def given(self, query: Query) -> dict[str, str]:
        names = [*(menu.name for menu in self.menus), "q", "by", "cause"]
        return {name: query[name] for name in names if query.get(name)}

    def select(self, query: Query) -> ListedRecords:
        records = np.arange(len(self._listing.table))
        for menu in self.menus:
            if value := query.get(menu.name):
                records = menu.apply(records, value)
        if cause := query.get("cause"):
            records = records[self._listing.with_cause(cause)[records]]
        if needle := searchable(query.get("q", "")):
            texts = self._listing.texts
            in_record = np.fromiter((needle in texts[n] for n in records.tolist()), bool)
            records = records[in_record | self._labels.mentioning(needle)[records]]
        return self._listing.rows(records)

    def _menus(self) -> Iterator[Menu]:
        options = {m: m.capitalize() for m in OUTCOMES if self.by_score or m != "wrong"}
        yield Menu("mark", "Outcome", "All", options, self._by_mark)
        graders = self._graders
        if choices := graders.main.choices:
            options = {choice: choice for choice in choices} | {INVALID: "no verdict"}
            yield Menu("choice", "Verdict", "Any verdict", options, self._by_choice)
        for name in graders.named:
            grader = graders[name]
            marks = [*(["right", "wrong"] if grader.scale else []), "invalid", "failed"]
            if self._listing.table.has_status("skipped", name).any():
                marks.append("skipped")
            options = {mark: f"{name}: {mark}" for mark in marks}
            options |= {f"={choice}": f"{name} says {choice}" for choice in grader.choices}
            yield Menu(
                f"grader.{name}", name, f"{name}: any", options, partial(self._by_grader, name)
            )
        figures = self._listing.run.figures
        fields = self._listing.fields | ({figures.by: [*figures.slices]} if figures.by else {})
        options = {f"{n}={v}": f"{n}: {v}" for n, values in fields.items() for v in values}
        yield Menu("field", "Field", "Any field", options, self._by_field)
        orders = {"score": "score"} if self.by_score else {}
        orders |= {f"score.{n}": n for n in graders.named_with_scores}
        options = {
            sign + order: f"{end} {title} first"
            for order, title in orders.items()
            for sign, end in (("", "Lowest"), ("-", "Highest"))
        }
        if options:
            yield Menu("sort", "Order", "Data order", options, self._sorted)

    def _by_mark(self, records: Ints, mark: str) -> Ints:
        if mark == "disagreeing":
            return records[self._disagreeing[records]]
        if mark == "wrong":
            return records[self._wrong[records]]
        return self._by_grader(MAIN, records, mark)

    @cached_property
    def _wrong(self) -> Bools:
        return self._listing.table.with_wrong_answers()

    def _by_choice(self, records: Ints, choice: str) -> Ints:
        return self._by_grader(MAIN, records, f"={choice}")

    def _by_grader(self, name: str, records: Ints, wanted: str) -> Ints:
        """`wanted` is a mark, or a choice after an equals sign."""
        if wanted.startswith("="):
            return records[self._listing.with_choice(wanted[1:], name)[records]]
        mark = MARKS.index(wanted) if wanted in MARKS else -1
        return records[np.equal(self._listing.marks(name)[records], mark)]

    def _by_field(self, records: Ints, given: str) -> Ints:
        """`given` is `NAME=VALUE`, and either may hold an equals sign."""
        known = (name for name in self._listing.fields if given.startswith(f"{name}="))
        name = next(known, given.partition("=")[0])
        return records[self._listing.having(name, given.removeprefix(f"{name}="))[records]]

    def _sorted(self, records: Ints, order: str) -> Ints:
        """Records without a score come last."""
        name = order.partition(".")[2]
        sign = -1 if order.startswith("-") else 1
        scores = self._listing.scores(name if name in self._graders else MAIN)
        return records[(sign * scores[records]).argsort(kind="stable")]
