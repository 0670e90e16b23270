"""A run's summary, in one pass over its records."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import asdict, replace

from harness.analysis.agreement import EPSILON, AgainstPeople, Labelled
from harness.analysis.figures import Figures, Selected, Summary
from harness.analysis.metrics import MetricSums
from harness.analysis.scores import PassRates, Scores, Tries, samples_of
from harness.analysis.sections import nodes, sections_for
from harness.analysis.sets import summarise_set
from harness.analysis.slices import Slicer, slice_order
from harness.analysis.usage import UsageSums, run_usage
from harness.core.records import Record
from harness.store.run import Run

_CAUSES_KEPT = 100
_FEW_CLUSTERS = 30


def summary_of(run: Run) -> Summary:
    """The stored summary if the files are still those that it was computed from."""
    manifest = run.manifest
    if manifest.summary and manifest.checksum == run.checksum:
        with suppress(msgspec.ValidationError):
            stored = msgspec.convert(manifest.summary, Summary)
            subsets = {name: member.figures for name, member in run.members.items()}
            rows = [replace(row, run=subsets[row.name].run) for row in stored.runs]
            return replace(stored, run=str(run.path), subsets=subsets, runs=rows)
    return summarise(run)


def summarise(run: Run, by: str | None = None, epsilon: float = EPSILON) -> Summary:
    if run.members:
        plain = by is None and epsilon == EPSILON
        subsets = {
            name: member.figures if plain else summarise(member, by, epsilon)
            for name, member in run.members.items()
        }
        manifest = run.manifest
        weights = manifest.weights if manifest.kind == "set" else None
        summary = summarise_set(manifest.name, run.path, run.members, subsets, weights)
        return _as_table(summary, run) if manifest.kind == "table" else summary
    tally = RunTally(run, by)
    for tries in samples_of(run):
        tally.add(tries)
    return tally.summary(epsilon)


def _as_table(summary: Summary, run: Run) -> Summary:
    from harness.analysis.model_table import model_table

    table, cells = model_table(run), list(summary.subsets.values())
    return replace(
        summary,
        model=", ".join(dict.fromkeys(cell.model for cell in cells)),
        runs=table.runs,
        best=table.best,
        best_variant=table.best_variant,
        selected=cells[0].selected,
        notes=list(dict.fromkeys([*table.notes, *(note for c in cells for note in c.notes)])),
    )


class GraderTally:
    """Folds samples into one grader's figures. The name None stands for the run's main grader."""

    def __init__(self, run: Run, name: str | None = None) -> None:
        self._spec = spec = run.spec
        self._grader, self._grade_of = grader, _ = run.graders.of(name)
        self.scores = Scores(grader)
        self._metrics = MetricSums(spec.eval.graders[name] if name else spec.eval.grader, grader)
        self._pass_rates = PassRates(grader)
        self._sections = sections_for(grader)
        self._people = AgainstPeople(grader) if spec.eval.metaeval else None
        self._named = {} if name else {each: GraderTally(run, each) for each in spec.eval.graders}

    def add(self, tries: Tries) -> None:
        grades = list(map(self._grade_of, tries.records))
        self.scores.add(grades, tries)
        for grade in grades:
            self._metrics.add(grade, 1 / max(sum(g.status != "failed" for g in grades), 1))
        if self._spec.repeats > 1:
            # One stored answer that is graded several times is still one try.
            distinct = self._spec.stored_repeats or not any(map(_came_with_data, tries.records))
            self._pass_rates.add(grades, tries, distinct)
        if self._sections:
            found = [node for grade in grades for node in nodes(self._grader, grade)]
            for kind, section in self._sections.items():
                section.add([node for node in found if isinstance(node.grader, kind)], tries)
        if self._people:
            labelled = [Labelled.of(record.grade, record.sample) for record in tries.records]
            self._people.add(labelled, tries.cluster)
        for tally in self._named.values():
            tally.add(tries)

    def figures(self, records: int = 0, samples: int = 0, epsilon: float = EPSILON) -> Figures:
        """`records` and `samples` are those of the finished run, if that has more."""
        counts = self.scores.counts(max(records, self.scores.statuses.total()))
        figures = Figures(samples=counts, score=self.scores.score(samples), metrics={})
        figures.repeated = self._pass_rates.figures()
        for section in self._sections.values():
            section.fill(figures)
        if self._people:
            figures.agreement = self._people.agreement()
            figures.correlation = self._people.correlation()
            figures.annotators = self._people.annotators(epsilon)
        opencompass = self._spec.eval.metric_names == "opencompass"
        figures.metrics = self._metrics.metrics(figures, opencompass)
        figures.graders = {n: tally.figures(records, samples) for n, tally in self._named.items()}
        return figures

    def notes(self) -> Iterator[str]:
        yield from self._metrics.notes(self.scores.undecided)
        for name, tally in self._named.items():
            yield from (f"{name}: {note}" for note in tally.notes())


class RunTally:
    def __init__(self, run: Run, by: str | None = None) -> None:
        self._run, self._whole = run, GraderTally(run)
        self._slicer = Slicer(by) if by else None
        self._slices: dict[str, GraderTally] = {}
        self._usage = UsageSums()
        self._causes: Counter[str] = Counter()
        self._cut_off = self._brought = 0

    def add(self, tries: Tries) -> None:
        self._whole.add(tries)
        for name, part in self._slicer.split(tries).items() if self._slicer else ():
            if name not in self._slices:
                self._slices[name] = GraderTally(self._run)
            self._slices[name].add(part)
        for record in tries.records:
            self._add_record(record)

    def summary(self, epsilon: float = EPSILON) -> Summary:
        run, spec, size = self._run, self._run.spec, self._run.manifest.size
        summary = Summary(
            **asdict(self._whole.figures(size.records, size.samples, epsilon)),
            eval=run.manifest.name,
            model=",".join(model.name for model in spec.models) or self._no_model(),
            judge=spec.judge_name,
            run=str(run.path),
            usage=run_usage(run, self._usage),
            repeats=spec.repeats,
            cut_off=self._cut_off,
            failures=dict(self._causes.most_common(3)),
            notes=[],
            stopped_early=False,
            variant=spec.variant,
        )
        summary.stopped_early = bool(run.manifest.stop and summary.samples.unrun)
        narrowed = spec.selection.limit or spec.selection.shard or spec.selection.split
        if narrowed and size.samples != size.available:
            summary.selected = Selected(size.samples, size.available)
        # A probe's samples are tricks, and a ranking's sides are shuffled: the mean says nothing.
        if run.manifest.kind in ("probe", "pairs"):
            summary.score, summary.metrics = None, {}
        if self._slicer:
            self._slicer.check()
            summary.by = self._slicer.by
            names = sorted(self._slices, key=slice_order)
            summary.slices = {name: self._slices[name].figures(epsilon=epsilon) for name in names}
        summary.notes = [*self._whole.notes(), *self._notes(summary)]
        return summary

    def _no_model(self) -> str:
        spec = self._run.spec
        return (spec.judge_name or "") if spec.eval.metaeval else "stored answers"

    def _add_record(self, record: Record) -> None:
        if record.status == "failed":
            reason = record.grade.reason
            if reason in self._causes or len(self._causes) < _CAUSES_KEPT:
                self._causes[reason] += 1
        else:
            self._brought += not record.calls
        cut_off = False
        for call in record.calls:
            self._usage.add("model", call.model, call.reply)
            cut_off |= call.reply.cut_off
        for call in record.judge_calls():
            self._usage.add("judge", call.model, call.reply)
            cut_off |= call.reply.cut_off
        self._cut_off += cut_off

    def _notes(self, summary: Summary) -> Iterator[str]:
        spec, uses = self._run.spec, summary.usage.models
        if summary.stopped_early:
            yield (
                "Stopped early, once the outcome was settled. Stopping biases a score, and its "
                "interval does not allow for that. `harness resume` runs the rest."
            )
        if self._run.manifest.kind == "pairs":
            yield f"For the ratings: harness rank --battles {self._run.path.parent}"
        answered = {use.model for use in uses if use.role == "model"}
        answered |= {model.name for model in spec.models if spec.regrades}
        if any(use.role == "judge" and use.model in answered for use in uses):
            yield "The model under test judged its own answers. Name another with --judge."
        if spec.regrades:
            yield f"The answers are those of {spec.regrades}. The usage is the grading's alone."
        elif self._brought and spec.models and not spec.eval.metaeval:
            count = self._brought
            yield f"The answers of {count:,} of the samples came with the data, not from the model."
        for use in uses:
            who = f"the judge {use.model}" if use.role == "judge" else use.model
            if use.cut_off:
                yield f"Replies of {who} at the token limit: {use.cut_off:,}. Raise max_tokens."
            if use.dropped:
                yield f"Left out {', '.join(use.dropped)}, which {who} refuses."
        if summary.slices and summary.samples.unrun:
            yield "The slices hold only the samples that were run."
        score = summary.score
        if spec.eval.cluster and score and (not score.moments or score.moments[2] < _FEW_CLUSTERS):
            yield "The samples fall into few or uneven groups, which makes the interval wide."


def _came_with_data(record: Record) -> bool:
    return record.status != "failed" and not any(out.model for out in record.outputs.values())
