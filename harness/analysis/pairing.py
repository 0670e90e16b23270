"""Matches the samples of two runs by their content."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from harness.analysis.slices import Slicer
from harness.analysis.table import Content, ScoreTable
from harness.core.identity import numbered, pair_up
from harness.core.messages import is_chat
from harness.core.records import Record
from harness.errors import user_error
from harness.graders.graders import Graders
from harness.specs.answers import AnswerSpec
from harness.specs.run import RunSpec
from harness.specs.template import compile_template
from harness.stats.intervals import Group
from harness.store.run import Run

Array = NDArray[Any]

_ROUNDING = 1e-12


class Comparable(Protocol):
    """A stored run, or one that is only planned."""

    path: Path

    @property
    def spec(self) -> RunSpec: ...

    @property
    def graders(self) -> Graders: ...

    @property
    def answers(self) -> AnswerSpec: ...

    def records(self) -> Iterator[Record]: ...


class Changes(NamedTuple):
    """One grader's paired scores."""

    rows: Array
    """The baseline's rows that have a score in both runs."""
    measured: Group
    """The candidate's score minus the baseline's, for each of those."""
    worst: Group
    """The same over all samples, with all that went ungraded counting against the candidate."""


class Pairing:
    def __init__(
        self, baseline: Run, candidate: Run, graders: Sequence[str | None], by: str | None = None
    ) -> None:
        content, slicer = content_of(baseline, candidate), Slicer(by) if by else None
        cluster_by = baseline.spec.eval.cluster or candidate.spec.eval.cluster
        self.baseline = old = ScoreTable(baseline, graders, content, cluster_by, slicer)
        self.candidate = new = ScoreTable(candidate, graders, content, cluster_by)
        if slicer:
            slicer.check()
        # Without ids of their own, samples have their row numbers, which an edit shifts.
        by_content = [(old.keys, new.keys)]
        self.partners = pair_up(
            (_id_hashes(old) ^ old.keys, _id_hashes(new) ^ new.keys), *by_content
        )
        """For each of the baseline's rows, the candidate's row, or -1."""
        only_new = np.ones(len(new.keys), dtype=bool)
        only_new[self.partners[self.partners >= 0]] = False
        only_old = (self.partners < 0).nonzero()[0]
        reused = np.isin(_id_hashes(old)[only_old], _id_hashes(new)[only_new])
        if len(edited := only_old[reused]):
            cause = f"{baseline.path} and {candidate.path} ran on other data"
            cause += f": sample {old.ids(edited[:1].tolist())[0]!r} differs"
            raise user_error(cause, "run both on the same samples")
        self.size = len(old.keys) + int(only_new.sum())
        """The samples that either run has."""
        self._keys = numbered(old.keys)
        self._unknown = max(old.unrun, new.unrun - len(only_old))

    def changes(self, grader: str | None, rows: Sequence[int] | None = None) -> Changes:
        """Of all samples, or of those in these of the baseline's rows."""
        old, new = self.baseline.scores[grader], self.candidate.scores[grader]
        span = old.scale[1] - old.scale[0]
        within = slice(None) if rows is None else np.asarray(rows)
        partners, keys = self.partners[within], self._keys[within]
        clusters = old.rows.clusters
        units = np.asarray(clusters)[within] if clusters else keys

        def group(values: Array, units: Array, keys: Array) -> Group:
            reach = max(span, float(abs(values).max(initial=0)))
            return Group(values, (-reach, reach), units, bool(clusters), keys)  # type: ignore[arg-type]

        # A partner of -1 picks the value that is appended for it.
        change = np.append(new.rows.values, np.nan)[partners] - np.asarray(old.rows.values)[within]
        change[abs(change) < _ROUNDING * span] = 0
        both = ~np.isnan(change)
        scored = np.arange(len(self.partners), dtype=np.int32)[within][both]
        unknown = self._unknown if rows is None else 0
        if both.all() and not (unknown or old.open_rows or new.open_rows):
            return Changes(scored, measured := group(change, units, keys), measured)
        worst = np.append(new.at(new.lows), new.scale[0])[partners]
        worst -= np.asarray(old.at(old.highs))[within]
        extra = np.arange(unknown)
        padded = (
            np.append(worst, [-span] * unknown),
            np.append(units, extra),
            np.append(keys, extra),
        )
        return Changes(scored, group(change[both], units[both], keys[both]), group(*padded))


def _id_hashes(table: ScoreTable) -> Array:
    return np.take(table.run.index.id_hashes, table.positions)


def content_of(baseline: Comparable, candidate: Comparable) -> Content:
    """What makes a sample the same one: its question and reference, not its prompt or answer."""
    names, changeable = (
        {"ideal", *(baseline.graders.main.reads & candidate.graders.main.reads)},
        set(),
    )
    for run in (baseline, candidate):
        answers, derive = run.answers, run.spec.eval.derive
        names |= {"input", "turns", *answers.input_fields}
        names.update(*(compile_template(source, "jinja").names for source in derive.values()))
        changeable |= {"completion", "messages", *answers.inputs, *derive, *answers.built}
        # A pairwise judge's other answer is the opponent, unless either could be the model's.
        changeable.update(() if answers.inputs else answers.compared)
        answered = next((record for record in run.records() if record.outputs), None)
        changeable.update(*(out.fields for out in (answered.outputs.values() if answered else ())))
    kept = sorted(names - changeable)

    def content(fields: Mapping[str, Any]) -> list[object]:
        # A logged conversation's input is partly the agent's work, so only its opening counts.
        turns = fields.get("messages") if "input" not in kept and "id" not in fields else None
        opening = next((t for t in turns if t["role"] == "user"), None) if is_chat(turns) else None
        return [*map(fields.get, kept), None if "turns" in fields else opening]

    return content
