"""A comparison or a leaderboard as text."""

from collections.abc import Iterator, Mapping

from harness.analysis.comparison import Comparison, Leaderboard, Side
from harness.reports.sections import Sections, TextTable, terminal_text
from harness.reports.text import (
    Line,
    changed_data,
    estimate,
    gate_text,
    number,
    p_text,
    part_of,
    row_name,
    scored,
    seconds,
    small_dollars,
    some,
    table,
    with_direction,
)

_FINDINGS = {1: "the candidate is better", 0: "no clear difference", -1: "the candidate is worse"}


def comparison_text(result: Comparison | Leaderboard) -> str:
    if isinstance(result, Leaderboard):
        return _leaderboard_text(result)
    return terminal_text(comparison_sections(result))


def comparison_sections(result: Comparison) -> Sections:
    title = f"{result.candidate and result.candidate.eval}: {finding(result)}"
    shown = [TextTable(rows) for rows in _tables(result)]
    return Sections(title, shown, list(_rows(result)), result.notes, result.gate)


def finding(result: Comparison) -> str:
    if result.flipped is not None:
        flipped = f"{result.flipped:,} of {result.n:,} samples have another score"
        return f"the judge changed, not the answers: {flipped}"
    if result.corrected:
        return f"by people's labels, {_FINDINGS[result.corrected.sign * result.direction]}"
    by_people = {
        name: part.corrected.sign * part.direction
        for name, part in result.graders.items()
        if part.corrected
    }
    if worse := [name for name, sign in by_people.items() if sign < 0]:
        return f"by people's labels, the candidate is worse in {some(worse)}"
    return _uncorrected_finding(result) + (", before labels correct it" if by_people else "")


def _uncorrected_finding(result: Comparison) -> str:
    if result.difference.sign and not result.clear:
        side = "higher" if result.difference.sign > 0 else "lower"
        return (
            f"the candidate scores {side}, but not clearly, given the samples that were not graded"
        )
    parts = {**result.graders, **result.subsets}
    changed = [name for name, part in parts.items() if part.changed]
    if changed and not result.difference.sign:
        return f"no clear difference overall, but a clear one in {some(changed)}"
    return _FINDINGS[result.difference.sign * result.direction]


def _tables(result: Comparison) -> Iterator[list[list[str]]]:
    """A set's members, an eval's graders, and the slices, each as rows under a header."""
    if result.subsets:
        yield _parts("eval", result.subsets)
    if len(result.subsets) > 1 and result.graders:
        yield _parts("grader", result.graders)
    for name, part in result.subsets.items() or [("", result)]:
        within = f"{name}: " if name else ""
        for kind, parts in (("grader", part.graders), (part.by, part.slices)):
            if parts:
                yield _parts(within + kind, parts)


def _rows(result: Comparison) -> Iterator[Line]:
    for label, side in (("baseline", result.baseline), ("candidate", result.candidate)):
        if side:
            yield label, f"{_score(side)}  {side.model}  ({side.run})"
    exact = "" if result.p_value is None else f"; exact McNemar p {p_text(result.p_value, '= ')}"
    difference = scored(result.difference, signed=True)
    counted = f"{result.n:,} pairs{exact}" if result.paired else f"{result.n:,} samples, unpaired"
    direction = "" if result.higher_is_better else "; lower is better"
    yield "difference", f"{difference}  (95% interval, {counted}{direction})"
    if result.added or result.removed:
        yield "samples", changed_data(result.added, result.removed)
    yield from _corrected_rows(result)
    if len(result.graders) > 1:
        for name, part in result.graders.items():
            yield from ((label, f"{name}: {text}") for label, text in _corrected_rows(part))
    if result.worst_case != result.difference:
        worst = scored(result.worst_case, signed=True)
        yield "at worst", f"{worst}, if all that went ungraded counts against the candidate"
    if result.paired:
        whose = "  (by the judge)" if result.corrected else ""
        yield "worsened", _count_with_ids(result.worsened, result.worsened_ids) + whose
        yield "improved", _count_with_ids(result.improved, result.improved_ids) + whose
    if result.baseline and result.candidate:
        yield from _effort_rows(result.baseline, result.candidate)
    if result.detectable:
        yield "detectable", f"a true change of {number(result.detectable)} is found 4 times in 5"


def _count_with_ids(count: int, ids: list[str] | None) -> str:
    return f"{count:,}: {some(ids)}" if ids else f"{count:,}"


def _effort_rows(old: Side, new: Side) -> Iterator[Line]:
    if old.latency_p50_s is not None or new.latency_p50_s is not None:
        median = f"{seconds(old.latency_p50_s)} to {seconds(new.latency_p50_s)}"
        yield (
            "latency",
            f"median {median}; p95 {seconds(old.latency_p95_s)} to {seconds(new.latency_p95_s)}",
        )
    if old.cost_per_sample_usd or new.cost_per_sample_usd:
        before, after = (small_dollars(side.cost_per_sample_usd) for side in (old, new))
        yield "cost", f"{before} to {after} for each answer"


def _corrected_rows(result: Comparison) -> Iterator[Line]:
    if not result.labels:
        return
    based_on = f"labels on {result.labels.samples:,} of {result.labels.changed:,} changed samples"
    if not (found := result.corrected):
        yield "corrected", f"not available  ({based_on})"
        return
    yield "corrected", f"{scored(found, signed=True)}  (95% interval; {based_on})"
    if found.on_these_samples:
        yield "these samples", estimate(found.value, found.on_these_samples, signed=True)


def _parts(kind: str, parts: Mapping[str, Comparison]) -> list[list[str]]:
    """A row for each part. Without pairs, no sample is better or worse."""
    is_paired = all(part.paired for part in parts.values())
    counted = ["n", "better", "worse"] if is_paired else ["n"]
    rows = [[kind, "difference [95% interval]", "p", *counted, ""]]
    for name, part in parts.items():
        counts = [f"{count:,}" for count in (part.n, part.improved, part.worsened)][: len(counted)]
        change = ""
        if part.changed:
            change = "up" if (part.difference.value or 0) > 0 else "down"
        title = with_direction(row_name(name), part)
        difference = scored(part.difference, signed=True)
        rows.append([title, difference, p_text(part.p_holm or 0), *counts, change])
    return rows


def _leaderboard_text(result: Leaderboard) -> str:
    rows = [["", "model", "score [95% interval]", "against the baseline", "run"]]
    notes: dict[str, None] = {}
    gates = []
    for place, entry in enumerate(result.leaderboard, 1):
        against = entry.against_baseline
        versus = scored(against.difference, signed=True) if against else "baseline"
        rows.append([str(place), entry.model, _score(entry), versus, entry.run])
        notes |= dict.fromkeys(against.notes if against else ())
        if against and against.gate:
            gates.append(f"Gate for {entry.run}: {gate_text(against.gate)}.")
    remark = "The intervals are not adjusted for picking the best of several."
    return "\n".join([*table(rows, left=5), "", *gates, *notes, remark])


def _score(side: Side) -> str:
    part = f" on {part_of(side.selected)}" if side.selected else ""
    return scored(side.score) + part + (" (stopped early)" if side.stopped_early else "")
