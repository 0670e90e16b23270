"""Plans the battles between the stored answers of several runs, as one more run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from harness.core.arrays import Bools, Ints
from harness.core.identity import digest, key_of
from harness.core.matching import SampleKeys, align, concatenated
from harness.core.messages import as_messages, as_text, is_chat
from harness.core.records import MAIN, Output, Record, Sample
from harness.datasets.slices import cluster_name
from harness.errors import HarnessError, user_error
from harness.graders.build import build_grader
from harness.models.function import is_nameless
from harness.models.pool import ModelPool
from harness.runs.eval_plan import EvalPlan
from harness.runs.options import RunOptions
from harness.runs.plan import Plan
from harness.runs.resolve import Resolver, SpecLike, dataset_of
from harness.runs.spool import Spool
from harness.runs.stored_source import paid_before
from harness.specs.eval import EvalSpec
from harness.specs.judge import JudgeSpec
from harness.specs.run import RunSpec
from harness.store.keys import sample_keys
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun
from harness.workflows.ranking import (
    MODEL_A,
    MODEL_B,
    QUESTION,
    TIE,
    Battles,
    missing_link,
    outcomes_of_choices,
)


class BattlePlan(EvalPlan):
    """An eval whose samples are battles. Some may bring the verdict of an earlier ranking."""

    def __init__(self, spec: RunSpec, resolver: Resolver, remarks: Sequence[str]) -> None:
        super().__init__(spec, resolver.functions)
        self.remarks = remarks
        """Notes on the answers that meet no other."""
        self.only_new = False
        """A preview leaves out the battles that cost nothing."""
        self._verdicts = Spool()
        self._offsets = dict[str, int]()

    def samples(self) -> Iterator[Sample]:
        """The battles. Those with a verdict come first, so that a run cut short has stored them."""
        if self._offsets and not self.only_new:
            for sample in super().samples():
                if (offset := self._offsets.get(_content(sample.fields))) is not None:
                    yield replace(sample, grades=self._verdicts.at(offset).grades)
        yield from (s for s in super().samples() if _content(s.fields) not in self._offsets)

    async def reuse_verdicts(self, folders: Iterable[Path]) -> None:
        """Takes them from the rankings in these folders that had the very same judge."""
        if any(is_nameless(model) for _, model in self.models()):
            return
        waiting = Counter(_content(sample.fields) for sample in super().samples())
        for earlier in _rankings(folders):
            reused = 0
            with suppress(HarnessError):  # A damaged run only has less to offer.
                if waiting and await self._judged_alike(earlier):
                    for record in earlier:
                        key = _content(record.sample)
                        if record.status == "graded" and key in waiting:
                            grades = {MAIN: paid_before(record.grade)}
                            self._offsets[key] = self._verdicts.add(Sample("", {}, grades=grades))
                            reused += waiting.pop(key)
            if reused:
                self.notes.append(f"Verdicts taken from {earlier.path.parent}: {reused:,}.")

    async def _judged_alike(self, earlier: StoredRun) -> bool:
        """Whether the earlier run had the same prompt, parameters, code and weights."""
        stored = earlier.manifest
        if (earlier.spec.eval.grader, stored.code) != (self.spec.eval.grader, self.code):
            return False
        pool = ModelPool(cache="off", functions=self._functions)
        try:
            named = [model for _, model in self.models() if model.name in stored.weights_served]
            return stored.weights_served == {m.name: await pool.identity(m) for m in named}
        finally:
            await pool.close()


def _content(battle: Mapping[str, Any]) -> str:
    """What a verdict depends on, which the models' names are no part of."""
    return digest({name: battle[name] for name in battle.keys() - {MODEL_A, MODEL_B, QUESTION}})


def _rankings(folders: Iterable[Path]) -> list[StoredRun]:
    """The newest first, so that a verdict which was asked for afresh replaces the older ones."""
    found = []
    for folder in {folder.resolve() for folder in folders}:
        for manifest in folder.glob(f"*/{MANIFEST}"):
            with suppress(HarnessError):
                run = StoredRun(manifest.parent)
                if run.manifest.kind == "battles":
                    found += run.parts
    return sorted(found, key=lambda run: run.manifest.created, reverse=True)


def plan_battles(
    resolver: Resolver, spec: SpecLike, runs: Sequence[StoredRun], options: RunOptions
) -> tuple[Plan, BattlePlan]:
    """Plans a battle for each two models on each question that both have answered."""
    judge = resolver.judge(spec)
    _check_pairwise(judge.spec)
    grader = resolver.with_judges(
        judge, [], resolver.model(options.judge) if options.judge else None
    )
    eval = EvalSpec(name=f"rank-{judge.spec.name or 'judge'}", grader=grader, cluster=QUESTION)
    questions = _Questions(eval)
    questions.read(_contestants(runs), options.limit)
    rows = list(questions.battles())
    meetings = Battles(questions.models)
    for a, b in {(row[MODEL_A], row[MODEL_B]) for row in rows}:
        meetings.add(a, b, "", TIE)
    if gap := missing_link(questions.models, meetings.design(), "shared question"):
        raise user_error(
            gap if rows else "the runs have no question in common",
            "run the models on the same samples",
        )
    eval = eval.but(dataset=dataset_of(rows))
    battles = BattlePlan(RunSpec(eval=eval, models=()), resolver, questions.remarks)
    return Plan(eval.name, [battles], resolver, "battles"), battles


def _check_pairwise(judge: JudgeSpec) -> None:
    """The order of the choices and their scores must agree on which answer each favours."""
    if not judge.swap or judge.rubric:
        cause = f"the judge {judge.name!r} does not pick one of two answers in both orders"
        raise user_error(cause, "use `pairwise`, or a judge with `swap` and no `rubric`")
    if not (scores := judge.scores()):
        return
    (first, second) = judge.swap.fields
    answers = judge.input_outputs.values()
    scored = second if second in answers and first not in answers else first
    for choice, outcome in outcomes_of_choices(judge).items():
        lead = scores[choice] - scores[judge.swap.choices[choice]]
        if lead > 0 and scored != (first if outcome else second):
            raise user_error(
                f"it is unclear which answer the choice {choice!r} favours",
                f"in `choice_strings`, list first those that favour `{first}`, "
                f"and let `choice_scores` score `{scored}`",
            )


def _contestants(runs: Sequence[StoredRun]) -> dict[str, StoredRun]:
    """The runs by their model's name, with the folder added where two share a name."""
    entries = [
        cell for run in runs for cell in (run.parts if run.manifest.kind == "table" else [run])
    ]
    for path, count in Counter(run.path.resolve() for run in entries).items():
        if count > 1:
            raise user_error("this run is named twice", "name each run once", path)
    if len(entries) < 2:
        fix = "name two runs or more, or a table of several models"
        raise user_error("a ranking needs at least two models", fix)
    names = [_model_name(run) for run in entries]
    paths = [run.path.resolve() for run in entries]
    for places in ([path.name for path in paths], [str(path.parent) for path in paths]):
        names = [
            f"{name} [{place}]" if names.count(name) > 1 else name
            for name, place in zip(names, places, strict=True)
        ]
    return dict(sorted(zip(names, entries, strict=True)))


def _model_name(run: StoredRun) -> str:
    for part in run.parts:
        has_one_answer = part.answers.count == 1 and len(part.answers.inputs) == 1
        if run.manifest.kind not in ("eval", "set") or not has_one_answer:
            fix = "name runs in which one model gave one answer to each sample"
            raise user_error("this run cannot be ranked", fix, run.path)
    spec = run.parts[0].spec
    model = spec.models[0].name if spec.models else run.path.resolve().name
    return f"{model} [{spec.variant}]" if spec.variant else model


class _Question(NamedTuple):
    shown: dict[str, Any]
    """What the judge sees beside the two answers."""
    cluster: str
    answers: dict[str, list[str]]
    """Each model's, of which there are several where it was asked again."""


class _Answer(NamedTuple):
    key: str
    """A digest of the question, which shuffles the battles and their sides."""
    shown: dict[str, Any]
    cluster: str
    text: str


class _Questions:
    """The answers of all models to the same samples."""

    def __init__(self, eval: EvalSpec) -> None:
        assert eval.grader
        self._sides = eval.answers.compared
        self._inputs = eval.answers.input_fields or ["input"]
        self._others = build_grader(eval.grader).reads - {*self._sides, *self._inputs}
        self._questions: dict[tuple[str, int], _Question] = {}
        self.models: list[str] = []
        self.remarks: list[str] = []

    def read(self, runs: Mapping[str, StoredRun], limit: int | None) -> None:
        """A first pass draws the questions, so that only their answers are held."""
        self.models = list(runs)
        own_keys = iter(sample_keys(*(p.table.keys for run in runs.values() for p in run.parts)))
        read = [self._samples(run, own_keys) for run in runs.values()]
        numbers = align([keys for keys, _ in read])
        answered = [own[places >= 0] for own, (_, places) in zip(numbers, read, strict=True)]
        samples, counts = np.unique(np.concatenate(answered), return_counts=True)
        self.remarks = [
            f"{model} has no answer, so no battle, on {missing:,} of {len(samples):,} questions."
            for model, own in zip(runs, answered, strict=True)
            if (missing := len(samples) - len(own))
        ]
        place_of = np.zeros(max(int(own.max(initial=0)) for own in numbers) + 1, dtype=np.int64)
        for own, (_, places) in zip(numbers, read, strict=True):
            np.maximum.at(place_of, own, places)
        shared = samples[counts > 1]
        drawn = shared[place_of[shared].argsort(kind="stable")[:limit]]
        questions: dict[int, _Question] = {}
        for (model, run), own in zip(runs.items(), numbers, strict=True):
            for sample, answer in self._answers(run, np.isin(own, drawn)):
                if (number := int(own[sample])) not in questions:
                    questions[number] = _Question(answer.shown, answer.cluster, {})
                    self._questions[answer.key, number] = questions[number]
                questions[number].answers.setdefault(model, []).append(answer.text)

    def _samples(self, run: StoredRun, own_keys: Iterator[SampleKeys]) -> tuple[SampleKeys, Ints]:
        """The keys of a run's samples, and each one's place in the draw, or -1 without an answer.

        What the judge is shown beside the question is the reference, which must be the same too.
        """
        keys = concatenated(islice(own_keys, len(run.parts)))
        shown = np.zeros(keys.size, dtype=np.int64)
        places = np.full(keys.size, -1)
        for sample, record, part in self._records(run, np.ones(keys.size, dtype=bool)):
            shown[sample] = key_of(self._shown_beside(record))
            if answer := self._answer(part, record):
                places[sample] = int(answer.key[:15], 16)
        return keys._replace(reference=shown), places

    def _answers(self, run: StoredRun, wanted: Bools) -> Iterator[tuple[int, _Answer]]:
        for sample, record, part in self._records(run, wanted):
            if answer := self._answer(part, record):
                yield sample, answer

    def _records(self, run: StoredRun, wanted: Bools) -> Iterator[tuple[int, Record, StoredRun]]:
        """The records of the wanted samples, which are numbered through all members of a set."""
        start = 0
        for part in run.parts:
            samples = start + part.table.repeats.sample
            indices = np.flatnonzero(wanted[samples])
            for sample, record in zip(samples[indices], part.table.records(indices), strict=True):
                yield int(sample), record, part
            start += len(part.table.repeats)

    def battles(self) -> Iterator[dict[str, Any]]:
        """Digests shuffle the questions and the sides, whatever the models' names and order."""
        for (key, _), (shown, cluster, answers) in sorted(self._questions.items()):
            for pair in combinations(answers, 2):
                for texts in zip(*(answers[model] for model in pair), strict=False):
                    sides = sorted(
                        zip(pair, texts, strict=True), key=lambda side: digest(key, side[1])
                    )
                    (a, first), (b, second) = sides
                    battle = {MODEL_A: a, MODEL_B: b, QUESTION: cluster}
                    yield battle | shown | dict(zip(self._sides, (first, second), strict=True))

    def _shown_beside(self, record: Record) -> dict[str, Any]:
        return {name: record.sample[name] for name in sorted(self._others) if name in record.sample}

    def _answer(self, run: StoredRun, record: Record) -> _Answer | None:
        ((answer, asked),) = run.answers.inputs.items()
        fields = record.sample
        output = record.outputs.get(answer) or Output()
        if fields.get(answer) is None:
            return None
        if own := self._others & set(output.fields):
            cause = f"the judge shows one `{min(own)}`, but each model wrote its own"
            raise user_error(cause, "rank with a judge that does not show it", run.path)
        question, text = _exchange(fields, output, answer, asked)
        others = self._shown_beside(record)
        spec = run.spec.eval
        # Conversations may open alike and go on differently.
        sequel = fields.get("turns", fields.get("id")) if asked in output.fields else None
        key = digest(question if is_chat(question) else as_messages(str(question)), others, sequel)
        if (system := spec.system_template) and system.names:
            key = digest(key, [fields.get(name) for name in sorted(system.names)])
        group = digest(cluster_name(fields, spec.cluster)) if spec.cluster else key
        return _Answer(key, dict.fromkeys(self._inputs, question) | others, group, text)


def _exchange(
    fields: Mapping[str, Any], output: Output, answer: str, asked: str
) -> tuple[Any, str]:
    """The question, and all that the model made of it, with its later turns and its tool calls."""
    logged = fields.get("messages")
    if asked in output.fields and is_chat(logged):  # Its earlier turns are part of the input.
        opening = next((n for n, turn in enumerate(logged) if turn["role"] == "user"), 0)
        return logged[opening : opening + 1], as_text(logged[opening + 1 :])
    acted = len(output.messages) > 1 or any(turn.get("tool_calls") for turn in output.messages)
    return fields.get(asked), as_text(output.messages if acted else fields[answer])
