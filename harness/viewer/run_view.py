"""What a run's page shows, in the viewer and in the report alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from harness.analysis.figures import Summary
from harness.analysis.summary import summary_of
from harness.core.records import MAIN, Record
from harness.errors import HarnessError
from harness.viewer.battles import battle_result
from harness.viewer.conversation import answer_preview, question_previews
from harness.viewer.filters import Filters
from harness.viewer.labels import RunLabels
from harness.viewer.listing import ListedRecord, Listing


class PreviewedRow(NamedTuple):
    row: ListedRecord
    record: Record
    question: str
    answer: str


class RunView:
    def __init__(self, listing: Listing, by: str = "") -> None:
        self.run = listing.run
        self.listing = listing
        self.labels = RunLabels(listing)
        self.filters = Filters(listing, self.labels, self.scored)
        self.problems = self.labels.problems
        self.sliced: Summary = self.run.figures
        if by and by != self.sliced.by:
            try:
                self.sliced = listing.keep("sliced", lambda: summary_of(self.run, by), by)
            except HarnessError as error:
                self.problems.append(str(error))

    @cached_property
    def scored(self) -> bool:
        """A ranking's battles have their sides shuffled, so their mean score says nothing."""
        return self.run.manifest.kind != "pairs"

    @property
    def choices(self) -> dict[str, int]:
        return self.listing.table.measures(MAIN, "choice").counts()

    def listed(self, rows: Sequence[ListedRecord]) -> list[PreviewedRow]:
        records = [row.record for row in rows]
        preview = answer_preview if self.scored else battle_result
        answers = (preview(self.run, record) for record in records)
        return list(map(PreviewedRow, rows, records, question_previews(self.run, records), answers))
