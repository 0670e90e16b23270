"""What each page shows. A page takes a run's key and the address's query, and returns HTML."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from harness.analysis.correct_difference import LabelUse
from harness.causes.export import Exporter, as_lines
from harness.core.records import Record
from harness.errors import HarnessError, user_error
from harness.reports.run import Run
from harness.viewer import comparing
from harness.viewer.battles import Standings
from harness.viewer.comparing import Compared, changed_repeat
from harness.viewer.conversation import question_previews
from harness.viewer.filters import Query
from harness.viewer.folder import FolderEntry, RunFolder
from harness.viewer.grid import Grid
from harness.viewer.history import history as steps_of
from harness.viewer.labelling import Blind, Labelling, Review
from harness.viewer.labels import unusable
from harness.viewer.listing import ListedRecord, Listing
from harness.viewer.render import local_time, render, templates, url
from harness.viewer.run_view import RunView

PAGE_SIZE = 50
QUEUES: dict[str, type[Labelling]] = {"label": Blind, "review": Review}


class Page(NamedTuple):
    items: Sequence[Any]
    number: int
    start: int
    total: int


def runs(folder: RunFolder, key: str, query: Query) -> str:
    """The list of runs. Only those on the page are opened."""
    words = query.get("q", "").casefold().split()
    found = [each for each in folder.entries() if all(word in _about(each) for word in words)]
    page = _page(found, query)
    rows = []
    row = templates.get_template("runs_row.html")
    for entry in page.items:
        try:
            rows.append(Markup(row.render(key=entry.key, run=folder.open(entry.key))))
        except Exception as error:  # One damaged run must not hide the others.
            rows.append(Markup(row.render(key=entry.key, problem=explained(error))))
    return render("runs", rows=rows, page=page, q=query.get("q", ""), folder=folder.root.name)


def run(folder: RunFolder, key: str, query: Query) -> str:
    opened = folder.open(key)
    if opened.manifest.kind == "battles":
        standings = Standings(opened, folder.listing(opened.parts[0]))
        page = _page(standings.questions, query)
        return _of_run("ranking", folder, opened, standings=standings, page=page)
    if cells := opened.figures.runs:
        grid = Grid({each.name: folder.listing(opened.members[each.name]) for each in cells})
        return _of_run("table", folder, opened, grid=grid, page=_page(grid.samples(), query))
    if opened.members:
        return _of_run("set", folder, opened)
    view = RunView(folder.listing(opened), query.get("by", ""))
    page = _page(view.filters.select(query), query)
    return _of_run("run", folder, opened, view=view, page=page, given=view.filters.given(query))


def sample(folder: RunFolder, key: str, query: Query) -> str:
    opened = folder.open(key)
    view = RunView(folder.listing(opened))
    row = _find_row(view.listing, query)
    rows = view.filters.select(query)
    return _of_run(
        "sample",
        folder,
        opened,
        record=row.record,
        labels=view.labels.of(row),
        problems=view.problems,
        rows=rows,
        place=next(iter(np.flatnonzero(rows.indices == row.index).tolist()), None),
        given=view.filters.given(query),
    )


def history(folder: RunFolder, key: str, query: Query) -> str:
    opened = folder.open(key)
    return _of_run("history", folder, opened, steps=steps_of(folder, opened.manifest.name))


def causes(folder: RunFolder, key: str, query: Query) -> str:
    opened = folder.open(key)
    return _of_run("causes", folder, opened, result=folder.listing(opened).explained.result)


def exported_samples(folder: RunFolder, key: str, query: Query) -> bytes:
    """The listed samples, as `harness export` writes them."""
    opened = folder.open(key)
    rows = RunView(folder.listing(opened)).filters.select(query)
    return as_lines(Exporter(opened).rows(row.record for row in rows))


def comparison(folder: RunFolder, key: str, query: Query) -> str:
    """`key` is the candidate's."""
    baseline, candidate = folder.open(query.get("baseline", "")), folder.open(key)
    both = baseline, candidate
    grader = query.get("grader") or None
    by = query.get("by") or None
    keys = [folder.key(each) for each in both]
    values: dict[str, object] = {"both": both, "keys": keys, "given": {"grader": grader, "by": by}}
    if baseline.members or candidate.members:
        result = comparing.comparison(baseline, candidate, grader, by, LabelUse(folder.registry))
        return render("comparison", result=result, **values)
    old, new = folder.listing(baseline), folder.listing(candidate)
    if "id" in query:
        parents = {folder.parent(each) for each in both}
        values["table"] = parents.pop() if len(parents) == 1 else None
        return render("pair", **_pair(old, new, query), **values)
    found = Compared(old, new, grader, by)
    page = _page(found.changes, query)
    pairs = [
        (_records(old, change.baseline), _records(new, change.candidate)) for change in page.items
    ]
    questions = question_previews(baseline, [before[0] for before, _ in pairs])
    listed = list(zip(page.items, pairs, questions, strict=True))
    values |= {"page": page, "listed": listed, "fields": old.fields}
    return render("comparison", result=found.result(), **values)


def queue(folder: RunFolder, key: str, query: Query, tab: str) -> str:
    """The annotator's next answer, or the one whose label they want to correct."""
    work = _labelling(folder, key, query, tab)
    values = {"tab": tab, "given": _queue_options(query), "who": work.annotator, "work": work}
    values |= {"grader": work.queue.question.name, "note": query.get("note", "")}
    try:
        upcoming = work.next(bool(query.get("second")))
    except HarnessError as error:
        return _of_run("queue", folder, work.listing.run, problem=unusable(error), **values)
    values |= {"item": work.find(query["item"]) if "item" in query else upcoming.item}
    return _of_run("queue", folder, work.listing.run, problem=None, upcoming=upcoming, **values)


def save_label(folder: RunFolder, key: str, form: Query, tab: str) -> str:
    """Returns the address to go on to."""
    if not form.get("who", "").strip() or ("choice" in form) == ("undo" in form):
        raise user_error("the label lacks its annotator or its choice", "use the viewer's own form")
    work = _labelling(folder, key, form, tab)
    if "undo" in form:
        handle, label = work.undo()
        return url(tab, key, item=handle, note=label.note, **_queue_options(form))
    work.add(form.get("item", ""), form["choice"], form.get("note", ""))
    return url(tab, key, **_queue_options(form))


def _labelling(folder: RunFolder, key: str, query: Query, tab: str) -> Labelling:
    listing = folder.listing(folder.open(key))
    baseline = folder.listing(folder.open(query["baseline"])) if "baseline" in query else None
    grader = listing.run.graders.pick(query.get("grader") or next(iter(listing.run.graders)))
    return QUEUES[tab](listing, grader, query["who"].strip(), baseline)


def _queue_options(query: Query) -> dict[str, str | None]:
    return {name: query.get(name) for name in ("baseline", "grader", "second")}


def _find_row(listing: Listing, query: Query) -> ListedRecord:
    if row := listing.find(query.get("id", ""), _whole_number(query, "repeat")):
        return row
    raise user_error(f"the run has no sample {query.get('id', '')!r:.60}", "check the address")


def explained(error: Exception) -> str:
    if isinstance(error, HarnessError):
        return str(error)
    return f"This run cannot be read ({type(error).__name__}: {error!s:.300})"


def _pair(old: Listing, new: Listing, query: Query) -> dict[str, object]:
    """One of the baseline's samples in both runs, and the changed samples on either side of it."""
    sample_id = query["id"]
    grader = query.get("grader") or None
    compared = Compared(old, new, grader, query.get("by") or None)
    rows = [side.find(sample_id) for side in (old, new)]
    before, after = (int(row.run.table.repeats.sample[row.index]) if row else None for row in rows)
    try:
        changed = [change.baseline for change in compared.changes]
        # An id may differ between the runs.
        after = after if before is None else compared.partner(before)
    except HarnessError:  # Runs without comparable scores still have answers to read.
        changed = []
    records = _records(old, before), _records(new, after)
    is_asked_for = "repeat" in query
    repeat = _whole_number(query, "repeat") if is_asked_for else changed_repeat(*records, grader)
    return {
        "id": sample_id,
        "changed": old.rows(old.table.repeats.first[changed]),
        "place": changed.index(before) if before in changed else None,
        "records": records,
        "repeat": repeat,
    }


def _records(listing: Listing, sample: int | None) -> list[Record]:
    return [] if sample is None else [row.record for row in listing.of_sample(sample)]


def _about(entry: FolderEntry) -> str:
    """What a search of the runs looks through."""
    if not (manifest := entry.manifest):
        return entry.key.casefold()
    names = [(manifest.summary or {}).get(role) or "" for role in ("model", "judge")]
    tags = [f"{name}={value}" for name, value in manifest.tags.items()]
    facts = [entry.key, manifest.name, manifest.spec.get("models"), manifest.commit, *names, *tags]
    return " ".join(str(each or "") for each in (*facts, local_time(manifest.created))).casefold()


def _of_run(template: str, folder: RunFolder, run: Run, **values: object) -> str:
    return render(template, run=run, key=folder.key(run), parent=folder.parent(run), **values)


def _page(items: Sequence[Any], query: Query) -> Page:
    """The page asked for, or the one that holds the item numbered `at`."""
    last = max(len(items) - 1, 0) // PAGE_SIZE + 1
    wanted = _whole_number(query, "page") or _whole_number(query, "at") // PAGE_SIZE + 1
    number = min(max(wanted, 1), last)
    start = (number - 1) * PAGE_SIZE
    return Page(items[start : start + PAGE_SIZE], number, start, len(items))


def _whole_number(query: Query, name: str) -> int:
    try:
        return int(query.get(name, "0"))
    except ValueError:
        raise user_error(f"`{name}` is not a whole number", "check the address") from None
