"""Random histories of runs, edits and accidents, with each figure checked against `oracle.py`.

HARNESS_LONG_TESTS=1 tries many more, and longer ones.
"""

import asyncio
import importlib
import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import harness
from tests.acceptance import oracle, scripted_app
from tests.conftest import read_jsonl, write

EXAMPLES, STEPS = (300, 25) if os.environ.get("HARNESS_LONG_TESTS") else (40, 15)
# Shrinking a history takes many minutes, so only the long mode does.
PHASES = list(Phase) if os.environ.get("HARNESS_LONG_TESTS") else [Phase.generate]
KINDS = ["judge", "match", "rating", "swap", "panel", "rubric", "cascade", "python"]
APP = """
    import version
    from tests.acceptance import scripted_app

    async def answer(prompt): return scripted_app.answer(prompt)
    async def other(prompt): return scripted_app.answer(prompt)
    async def ann(prompt): return scripted_app.judge("ann", prompt)
    async def ben(prompt): return scripted_app.judge("ben", prompt)
    async def cy(prompt): return scripted_app.judge("cy", prompt)
    async def closeness(sample): return scripted_app.closeness(sample)
    def records(rows): return len(rows)
"""

numbers = st.integers(0, 30)
outages = st.sampled_from([None, None, "model", "judge"])
stops = st.none() | st.none() | st.integers(1, 12)
shares = st.sampled_from([0.1, 0.45, 0.65, 0.9])
margins = st.sampled_from([None, None, 0.05, 0.4, 0.7, 0.95])
set_names = st.sampled_from(["both", "both", "alone"])
has_runs = precondition(lambda self: self.runs)
has_an_app = precondition(lambda self: not self.stored)
checked = Counter()


def close(value):
    """Equal to a number or a list of them, but for rounding."""
    floats = [float(each) for each in value] if isinstance(value, list) else float(value)
    return pytest.approx(floats, abs=1e-9)


def assert_within_its_interval(estimate):
    if estimate and estimate["interval"]:
        low, high = estimate["interval"]
        assert low - 1e-9 <= estimate["value"] <= high + 1e-9


def grader_spec(kind, wording):
    if kind == "match":
        return {"type": "match"}
    if kind == "python":
        return {"type": "python", "function": "app.closeness"}
    scores = oracle.SCORES.get(kind, oracle.YES_NO)
    spec = {
        "prompt": f"{kind}|{wording}|{{input}}|{{ideal}}|{{completion}}",
        "question": f"Is this {kind} right?",
        "instruction": "",
        "eval_type": "classify",
        "choice_strings": list(scores),
        "choice_scores": {choice: float(score) for choice, score in scores.items()},
    }
    if kind == "swap":
        spec["prompt"] += "|{completion2}"
        spec["swap"] = {"fields": ["completion", "completion2"], "choices": {"A": "B", "B": "A"}}
    if kind == "rubric":
        spec["prompt"] += "|{criterion}"
        spec["rubric"] = [{"criterion": c, "weight": w} for c, w in oracle.CRITERIA.items()]
    judge = {"type": "judge", "spec": spec}
    if kind == "panel":
        return judge | {"panel": [f"py:app.{member}" for member in oracle.PANEL]}
    judge["model"] = "py:app.ann"
    if kind == "cascade":
        return {"type": "cascade", "rule": {"type": "match"}, "judge": judge}
    return judge


@dataclass
class Known:
    """What the test knows of a run without asking the harness."""

    path: str
    rows: list
    wording: str
    version: int | None
    """Of the code. None once a change has been allowed."""
    repeats: int = 1
    limit: int | None = None
    shard: tuple | None = None
    judge: str = "ann"
    made_by: str = "run"
    answers: dict = field(default_factory=dict)
    """Those that the model gave to this run, with their questions."""
    billed: int = 0
    wasted: int = 0
    """The most calls that may have been lost, to an interruption or to damage."""
    records: dict = field(default_factory=dict)
    """By id and repeat, as last checked."""
    grades: dict = field(default_factory=dict)
    """The oracle's, for the records that did not fail."""
    named: dict = field(default_factory=dict)
    """The same for each of several graders."""
    labels: dict = field(default_factory=dict)
    """By id and annotator: the choice, and the answer that it is about."""

    @property
    def samples(self):
        index, count = self.shard or (0, 1)
        numbered = enumerate(self.rows[: self.limit])
        return {row.get("id", str(n)): row for n, row in numbered if n % count == index % count}

    @property
    def repeats_by_id(self):
        return {id: len(r.get("answers", ())) or self.repeats for id, r in self.samples.items()}

    @property
    def total(self):
        return sum(self.repeats_by_id.values())

    @property
    def unrun(self):
        return self.total - len(self.records)

    @property
    def is_finished(self):
        return len(self.grades) == self.total


class Project(RuleBasedStateMachine):
    only_kind = None

    def __init__(self):
        super().__init__()
        self.home, self.import_path = Path.cwd(), list(sys.path)
        self.folder = tempfile.mkdtemp(dir=self.home)
        os.chdir(self.folder)
        scripted_app.asked.clear()
        self.runs = []
        self.wording, self.version, self.serial = "0", 0, 0

    def teardown(self):
        os.chdir(self.home)
        sys.path[:] = self.import_path
        shutil.rmtree(self.folder)

    @initialize(
        kind=st.sampled_from(KINDS),
        named=st.booleans(),
        size=st.sampled_from([4, 24, 1, 2, 3, 7, 24, 40]),
        ids=st.booleans(),
        clustered=st.booleans(),
        duplicates=st.booleans(),
        stored=st.sampled_from([None, None, None, "once", "repeats", "repeats"]),
        weights=st.sampled_from(["samples", "equal"]),
    )
    def start(self, kind, named, size, ids, clustered, duplicates, stored, weights):
        checked["examples"] += 1
        kind = self.only_kind or kind
        self.kind, self.clustered, self.duplicates = kind, clustered, duplicates
        self.stored, self.ids, self.weights = stored, ids or stored == "repeats", weights
        self.model = None if stored else "py:app.answer"
        self.has_code = not (stored and kind == "match")
        self.kinds = {"main": kind, "rule": "match"} if named else {}
        self.scale = (0, 1) if named else oracle.scale(kind)
        self.pass_or_fail = not named and kind in ("match", "judge", "panel", "cascade")
        self.rows = [self.new_row() for _ in range(size)]
        self.extra = [self.new_row(repeats=1) for _ in range(5)]
        write("app.py", APP)
        self.save()

    @invariant()
    def count_steps(self):
        checked["steps"] += 1

    # The user's files

    def new_row(self, repeats=None):
        n = self.serial = self.serial + 1
        row = {"input": f"q{n // 2 if self.duplicates else n}", "ideal": oracle.pick("xxy", n)}
        row |= {"topic": oracle.pick("abc", "topic", n)}
        row |= {"group": f"g{n // 3}"} if self.clustered else {}
        row |= {"id": f"s{n}"} if self.ids else {}
        row |= {"completion2": "z"} if self.kind == "swap" else {}
        if self.stored == "repeats":
            count = repeats or 2 + n % 3
            row["answers"] = [f"{oracle.pick('xy', n, r)} stored {n}.{r}" for r in range(count)]
        return row | ({"completion": f"x stored {n}"} if self.stored == "once" else {})

    def lines(self, rows):
        """The data file, in which each stored repeat is a row."""
        if self.stored != "repeats":
            return rows
        return [
            {key: row[key] for key in row if key != "answers"} | {"repeat": r, "completion": text}
            for row in rows
            for r, text in enumerate(row["answers"])
        ]

    def save(self, gate=None):
        graders = {name: grader_spec(kind, self.wording) for name, kind in self.kinds.items()}
        spec = {"graders": graders} if graders else {"grader": grader_spec(self.kind, self.wording)}
        spec |= {"cluster": "group"} if self.clustered else {}
        spec |= {"metrics": ["py:app.records"]} if self.kind == "python" else {}
        spec |= {"params": {"seed": int(self.wording)}} if self.kind in ("match", "python") else {}
        evals = {name: spec | {"dataset": f"{name}.jsonl"} for name in ("quiz", "extra")}
        evals["quiz"] |= {"gate": gate} if gate else {}
        sets = {"alone": {"evals": ["quiz"]}, "both": {"evals": [*evals], "weights": self.weights}}
        write("registry/evals/quiz.yaml", json.dumps(evals))
        write("registry/eval_sets/sets.yaml", json.dumps(sets))
        write(
            "registry/modelgraded/duel.yaml", json.dumps({"duel": grader_spec("swap", "0")["spec"]})
        )
        write("registry/data/quiz.jsonl", self.lines(self.rows))
        write("registry/data/extra.jsonl", self.lines(self.extra))
        write("version.py", f"NUMBER = {self.version}")

    @has_runs
    @rule(
        what=st.sampled_from(["delete", "insert", "reverse", "ideal", "ids", "spec", "code"]),
        n=numbers,
    )
    def edit(self, what, n):
        checked[f"edit: {what}"] += 1
        rows, n = list(self.rows), n % len(self.rows)
        match what:
            case "delete" if len(rows) > 1:
                del rows[n]
            case "insert":
                rows.insert(n, self.new_row())
            case "reverse":
                rows.reverse()
            case "ideal":
                rows[n] = rows[n] | {"ideal": "y" if rows[n]["ideal"] == "x" else "x"}
            case "ids" if self.ids:
                rows = [row | {"id": f"{row['id']}'"} for row in rows]
            case "spec":
                self.wording = str(n % 3)
            case "code" if self.has_code:
                self.version = 1 - self.version
        self.rows = rows
        self.save()

    # Making runs

    def pick(self, n):
        return self.runs[-1 - n % len(self.runs)]

    def new_run(self, **known):
        self.serial += 1
        known |= {"repeats": 1} if self.stored == "repeats" else {}
        return Known(f"runs/{self.serial}", self.rows, self.wording, self.version, **known)

    def call(self, run, action, outage=None, stop_at=None):
        """Does `action` as a new process would, and notes what the models were asked."""
        for name in ("app", "version"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        now = scripted_app.now = scripted_app.Conditions(outage, stop_at)
        try:
            action()
        finally:
            run.answers |= now.answers
            run.billed += now.calls
        stopped = stop_at is not None and now.calls >= stop_at
        run.wasted += now.calls - stop_at + 1 if stopped else 0
        checked["interruptions"] += stopped
        return stopped

    def run_command(self, run, **more):
        keywords = {"repeats": run.repeats, "limit": run.limit, "shard": run.shard, **more}

        async def until_stopped():
            running = harness.arun("quiz", self.model, out=run.path, **keywords)
            task = asyncio.ensure_future(running)
            scripted_app.now.stop = task.cancel
            with suppress(asyncio.CancelledError):
                await task

        return lambda: asyncio.run(until_stopped())

    def execute(self, run, action, outage=None, stop_at=None):
        before = {key: run.records[key].sample for key in run.grades}
        stopped = self.call(run, action, outage, stop_at)
        self.check(run)
        assert {key: run.records[key].sample for key in before} == before
        if not stopped:
            assert run.unrun == 0
            for key in run.records.keys() - run.grades.keys():
                assert outage and scripted_app.is_hit(run.samples[key[0]]["input"])

    @rule(
        repeats=st.sampled_from([1, 1, 2, 3]),
        limit=st.none() | st.none() | st.integers(1, 5),
        concurrency=st.sampled_from([None, 1, 3]),
        outage=outages,
        stop_at=stops,
    )
    def run(self, repeats, limit, concurrency, outage, stop_at):
        checked["run"] += 1
        run = self.new_run(repeats=repeats, limit=limit)
        self.execute(run, self.run_command(run, concurrency=concurrency), outage, stop_at)
        self.runs.append(run)

    @rule(share=shares, repeats=st.integers(1, 2), outage=outages, by=st.booleans())
    def run_with_a_gate(self, share, repeats, outage, by):
        checked["run: with a gate"] += 1
        run, summaries = self.new_run(repeats=repeats), []
        keywords = {"repeats": run.repeats, "by": "topic" if by else None}
        keywords |= {"out": run.path, "fail_under": self.thresholds(share)}

        def action():
            summaries.append(harness.run("quiz", self.model, **keywords).summary)

        self.execute(run, action, outage)
        self.check_threshold(run, share, summaries[0]["gate"])
        if by:
            self.check_slices(run, summaries[0]["slices"])
        self.runs.append(run)

    def graders(self, run):
        """The grades and the scale of each grader that a gate goes by."""
        named = {n: (run.named[n], oracle.scale(kind)) for n, kind in self.kinds.items()}
        return named or {None: (run.grades, self.scale)}

    def thresholds(self, share):
        scales = {n: oracle.scale(kind) for n, kind in self.kinds.items()} or {None: self.scale}
        return {name: low + share * (high - low) for name, (low, high) in scales.items()}

    def check_threshold(self, run, share, gate):
        leads = [
            oracle.bounds(grades, run.repeats_by_id, *scale)[0] - self.thresholds(share)[name]
            for name, (grades, scale) in self.graders(run).items()
        ]
        assert min(leads) == close(0) or gate["passed"] == (min(leads) > 0)

    def check_slices(self, run, slices):
        checked["slices"] += 1
        assert set(slices) == {record.sample["topic"] for record in run.records.values()}
        for topic, figures in slices.items():
            for name, grades in {None: run.grades, **run.named}.items():
                own = {k: g for k, g in grades.items() if run.samples[k[0]]["topic"] == topic}
                score = figures["graders"][name]["score"] if name else figures["score"]
                assert (score and score["value"]) == (
                    close(mean(oracle.means(own).values())) if own else None
                )
                assert_within_its_interval(score)

    @rule(share=shares, repeats=st.integers(1, 2))
    def stop_early(self, share, repeats):
        run, done = self.new_run(repeats=repeats), []
        keywords = {"out": run.path, "repeats": run.repeats, "fail_under": self.thresholds(share)}
        keywords |= {"stop_early": True, "concurrency": 1}
        self.call(run, lambda: done.append(harness.run("quiz", self.model, **keywords)))
        run.wasted = run.billed  # A reply that was in flight at the stop has no record.
        self.check(run)
        checked[f"stop early: {done[0].state}"] += 1
        assert done[0].summary["stopped_early"] == bool(run.unrun) == (done[0].state == "stopped")
        if not run.unrun:
            self.check_threshold(run, share, done[0].summary["gate"])
        self.runs.append(run)

    @has_runs
    @rule(
        n=numbers, margin=margins, outage=outages, edited=st.sampled_from(["ids", "reverse", None])
    )
    def run_against_a_baseline(self, n, margin, outage, edited):
        """It is refused before any call, or it finds what `compare` finds."""
        if edited:
            self.edit(edited, 0)
        old, done = self.pick(n), []
        run = self.new_run(repeats=old.repeats, limit=old.limit, shard=old.shard)
        gate = {"margin": margin} if margin else {"fail_if_worse": True}
        keywords = {"repeats": run.repeats, "limit": run.limit, "shard": run.shard, **gate}

        def action():
            done.append(
                harness.run("quiz", self.model, out=run.path, baseline=old.path, **keywords)
            )

        try:
            self.execute(run, action, outage)
        except harness.HarnessError:
            checked["baseline: refused"] += 1
            assert scripted_app.now.calls == 0 or not old.is_finished or outage
            assert not (old.is_finished and self.is_the_same_data(old, run) and not outage)
            return
        summary = done[0].summary
        if "baseline" in summary:
            checked["baseline"] += 1
            result = harness.compare(old.path, run.path, **gate)
            assert (summary["difference"], summary["gate"]) == (
                result["difference"],
                result["gate"],
            )
        self.runs.append(run)

    @precondition(lambda self: self.ids)
    @rule(reverse=st.booleans())
    def gate_under_new_ids(self, reverse):
        checked["baseline: under new ids"] += 1
        self.run(1, None, None, None, None)
        old = self.runs[-1]
        self.edit("ids", 0)
        self.edit("reverse" if reverse else "nothing", 0)
        new = self.new_run()
        self.execute(new, self.run_command(new, baseline=old.path, fail_if_worse=True))
        assert harness.Run(new.path).summary["baseline"]["n"] == len(old.samples)

    @rule(share=shares, outage=outages)
    def resume_once_without_the_gate(self, share, outage):
        """The next resume has the gate again."""
        checked["resume: without the gate"] += 1
        run, done = self.new_run(), []
        self.execute(run, self.run_command(run, fail_under=self.thresholds(share)), outage)
        self.execute(run, lambda: done.append(harness.resume(run.path, no_gate=True)))
        assert done[0].figures.gate is None
        self.execute(run, lambda: done.append(harness.resume(run.path)))
        self.check_threshold(run, share, done[1].summary["gate"])

    @precondition(lambda self: len(self.runs) < 3)
    @rule()
    def move_a_run_onto_its_baseline(self):
        checked["baseline: replaced"] += 1
        old, new = self.new_run(), self.new_run()
        self.execute(old, self.run_command(old))
        if not self.is_the_same_data(old, new):  # A baseline needs a graded sample.
            return
        self.execute(new, self.run_command(new, baseline=old.path, margin=0.05))
        shutil.rmtree(old.path)
        shutil.move(new.path, old.path)
        with pytest.raises(harness.HarnessError, match="taken the place of the baseline"):
            self.call(new, lambda: harness.resume(old.path))

    @precondition(lambda self: self.runs and self.kind in ("judge", "rubric") and not self.kinds)
    @rule(n=numbers)
    def export_wrong_answers(self, n):
        """An answer is wrong only if it fails whatever the missing verdicts would have said."""
        checked["export"] += 1
        run, file = self.pick(n), Path(f"{self.new_run().path}.jsonl")
        harness.export(run.path, file, wrong=True)
        wrong = [id for (id, _), grade in run.grades.items() if grade.best <= 0.5]
        exported = {row["input"] for row in read_jsonl(file)} if file.exists() else set()
        assert exported == {run.samples[id]["input"] for id in wrong}

    def is_the_same_data(self, old, new):
        before, after = (
            sorted((row["input"], row["ideal"]) for row in run.samples.values())
            for run in (old, new)
        )
        graded = any(grade.status == "graded" for grade in old.grades.values())
        return graded and before == after and old.made_by != "regrade"

    # Sets, tables and rankings

    def run_together(self, members, action, outage):
        """Makes a run that has these members, and checks each of them."""
        whole, done = self.new_run(), []
        self.call(whole, lambda: done.append(action(whole.path)), outage)
        for member, stored in zip(members, done[0].members.values(), strict=True):
            member.path, member.made_by = str(stored.path), "member"
            member.answers, member.billed, member.wasted = whole.answers, whole.billed, whole.billed
            self.check(member)
        return done[0]

    def pooled(self, members, values):
        sizes = [len(member.samples) for member in members]
        return oracle.weighted(values, sizes if self.weights == "samples" else [1] * len(sizes))

    def run_a_set(self, name, repeats, share):
        checked[f"set: {name}"] += 1
        members = [self.new_run(repeats=repeats)]
        if name == "both":
            members.append(replace(self.new_run(repeats=repeats), rows=self.extra))
        keywords = {"repeats": members[0].repeats, "fail_under": self.thresholds(share)}
        run = self.run_together(
            members, lambda out: harness.run(name, self.model, out=out, **keywords), None
        )
        score = run.summary["score"]
        scores = [mean(oracle.means(member.grades).values()) for member in members]
        assert score["value"] == close(self.pooled(members, scores))
        assert_within_its_interval(score)
        if name == "alone":
            self.check_threshold(members[0], share, run.summary["gate"])
        self.runs.append(members[0])
        return run.path, members

    @rule(name=set_names, repeats=st.integers(1, 2), share=shares, margin=margins)
    def run_a_set_twice_and_compare(self, name, repeats, share, margin):
        runs = self.run_a_set(name, repeats, share), self.run_a_set(name, 1, share)
        for grader in (None, *self.kinds):
            self.compare_sets(*runs[0], *runs[1], grader, margin)

    @contextmanager
    def written_gate(self, limits):
        self.save({"fail_under": {name or "score": x for name, x in limits.items()}})
        yield
        self.save()

    @rule(written=shares, flag=shares, regrade=st.booleans())
    def override_a_members_gate(self, written, flag, regrade):
        """The set's flag takes the place of the member's limit, which still holds for it alone."""
        if self.kinds:
            return
        checked["set: a member's gate"] += 1
        members = [self.new_run(), replace(self.new_run(), rows=self.extra)]
        limit = self.thresholds(flag)[None]
        keywords = {"fail_under": {"score": limit}}
        with self.written_gate(self.thresholds(written)):
            run = self.run_together(
                members, lambda out: harness.run("both", self.model, out=out, **keywords), None
            )
        own = run.members["quiz"].summary["gate"]
        self.check_threshold(members[0], flag, own)
        assert own["passed"] or not run.passed
        if regrade:
            checked["set: regraded under other weights"] += 1
            self.weights = "equal" if self.weights == "samples" else "samples"
            self.save()
            again = []
            self.call(self.new_run(), lambda: again.append(harness.regrade(run, cache="off")))
            scores = [mean(oracle.means(member.grades).values()) for member in members]
            assert again[0].score == close(self.pooled(members, scores))

    @precondition(lambda self: not self.stored)
    @rule(margin=st.sampled_from([0.05, 0.2]))
    def skip_what_the_baseline_graded(self, margin):
        """No margin is met by skipping, be the grader only one of a member's."""
        checked["set: newly skipped"] += 1
        runs = []
        for when in ("true", "topic != 'a'"):
            graders = {"any": {"regex": "."}, "own": {"regex": ".", "when": when}}
            evals = {"p": {"graders": graders}, "q": {"graders": {"any": {"regex": "."}}}}
            evals = {name: spec | {"dataset": "quiz.jsonl"} for name, spec in evals.items()}
            write("registry/evals/skipping.yaml", json.dumps(evals))
            write("registry/eval_sets/skipping.yaml", "skipping: {evals: [p, q]}")
            self.call(self.new_run(), lambda: runs.append(harness.run("skipping", self.model)))
        skipped = sum(row["topic"] == "a" for row in self.rows)
        if skipped < len(self.rows):
            result = harness.compare(*runs, margin=margin)
            worst = -skipped / len(self.rows) / 4
            assert (result.ungraded, result.worst_case.value) == (skipped, close(worst))
            assert worst > -margin or not result.gate.passed

    @has_an_app
    @rule(limit=st.integers(1, 2))
    def limit_a_part_of_a_set_in_an_outage(self, limit):
        """Each sample's only check passes, so the gate passes just if no call fails."""
        checked["set: a part in an outage"] += 1
        check = {"checks": [{"regex": ".", "name": "any"}]}
        for name, rows in (("u", self.rows), ("v", self.extra)):
            write(f"registry/data/{name}.jsonl", [row | check for row in rows])
        write("registry/evals/parts.yaml", "u: {dataset: u.jsonl}\nv: {dataset: v.jsonl}")
        write("registry/eval_sets/parts.yaml", "parts: {evals: [u, v]}")
        done, keywords = [], {"limit": limit, "fail_under": {"checks.any": 1}}
        self.call(
            self.new_run(),
            lambda: done.append(harness.run("parts", self.model, **keywords)),
            "model",
        )
        asked = [row["input"] for rows in (self.rows, self.extra) for row in rows[:limit]]
        assert done[0].passed == (not any(map(scripted_app.is_hit, asked)))

    @rule(share=shares)
    def limit_a_set_whose_judge_gives_no_verdict(self, share):
        checked["set: no verdict in a member"] += 1
        write("registry/data/w.jsonl", [row | {"completion": "x"} for row in self.extra])
        graders = {"judged": {"criterion": "It is right."}, "ruled": {"exact": "x"}}
        evals = {name: {"dataset": "w.jsonl", "grader": each} for name, each in graders.items()}
        write("registry/evals/silent.yaml", json.dumps(evals))
        write("registry/eval_sets/silent.yaml", "silent: {evals: [judged, ruled]}")
        run = harness.run("silent", judge=lambda prompt: "Hm.", fail_under={"score": share})
        assert run.figures.gate.status == "incomplete"

    @precondition(lambda self: len(self.runs) < 3)
    @rule()
    def pool_unpaired_baselines(self):
        """Stored answers are separate draws, and a model's answers to the same rows are repeats."""
        checked["baseline: pooled and unpaired"] += 1
        for _ in range(3):
            self.run(1, None, None, None, None)
        *old, new = self.runs[-3:]
        result = harness.compare([run.path for run in old], new.path, unpaired=True)
        assert result.baseline.score.n == len(new.samples) * (2 if self.stored else 1)
        scores = [mean(oracle.means(run.grades).values()) for run in (*old, new)]
        assert result.difference.value == close(scores[2] - mean(scores[:2]))

    @rule(share=shares, outage=outages)
    def gate_merged_shards(self, share, outage):
        checked["merge: with a gate"] += 1
        shards = [self.new_run(shard=(index, 2)) for index in range(2)]
        merged = self.new_run(made_by="merge")
        with self.written_gate(self.thresholds(share)):
            for shard in shards:
                self.execute(shard, self.run_command(shard, no_gate=True), outage)
                merged.answers |= shard.answers
                merged.billed += shard.billed
            done = harness.merge([shard.path for shard in shards], out=merged.path)
        self.check(merged)
        if merged.grades:
            self.check_threshold(merged, share, done.summary["gate"])

    def compare_sets(self, old, before, new, after, grader, margin):
        keywords = {"grader": grader} | ({"margin": margin} if margin else {"fail_if_worse": True})
        result, changes = harness.compare(old, new, **keywords), []
        checked["compare: sets"] += 1
        for runs in zip(before, after, strict=True):
            was, now = (oracle.means(run.named[grader] if grader else run.grades) for run in runs)
            changes.append(mean(now[id] - was[id] for id in was))
        assert result["difference"]["value"] == close(self.pooled(before, changes))
        low, high = oracle.scale(self.kinds[grader]) if grader else self.scale
        assert result["scale"][1] - result["scale"][0] == high - low
        assert_within_its_interval(result["difference"])
        if len(before) == 1:
            alone = harness.compare(before[0].path, after[0].path, **keywords)
            assert result["difference"] == alone["difference"]
            assert result["gate"]["status"] == alone["gate"]["status"]

    @has_an_app
    @rule(repeats=st.integers(1, 2), outage=outages, stop_early=st.booleans())
    def run_a_table(self, repeats, outage, stop_early):
        members = [self.new_run(repeats=repeats) for _ in range(2)]
        keywords = {"repeats": repeats, "stop_early": stop_early}
        models = ["py:app.answer", "py:app.other"]
        table = self.run_together(
            members, lambda out: harness.run("quiz", models, out=out, **keywords), outage
        )
        best, second = table.summary["runs"]
        if second["difference"]:
            checked["table"] += 1
            result = harness.compare(best["run"], second["run"])
            assert second["n"] == result["n"]
            for key, found in result["difference"].items():
                assert second["difference"][key] == (found and close(found))
        self.runs += members
        self.rank(1, 0)

    @precondition(lambda self: self.stored == "repeats")
    @rule(n=numbers)
    def duplicate_a_samples_repeats(self, n):
        checked["duplicated repeats"] += 1
        rows, n = list(self.rows), n % len(self.rows)
        rows[n] = rows[n] | {"answers": rows[n]["answers"] * 3}
        summaries = []
        for data in (self.rows, rows):
            write("registry/data/quiz.jsonl", self.lines(data))
            self.call(self.new_run(), lambda: summaries.append(harness.run("both").summary))
        self.save()
        for before, after in [summaries, [each["subsets"]["quiz"] for each in summaries]]:
            assert after["score"]["value"] == close(before["score"]["value"])
            for key in before["metrics"].keys() & {"accuracy", "score"}:
                assert after["metrics"][key] == close(before["metrics"][key])

    @precondition(lambda self: self.runs and not self.stored)
    @rule(n=numbers, m=numbers)
    def rank(self, n, m):
        runs = self.pick(n), self.pick(m)
        if runs[0] is runs[1] or runs[0].rows != runs[1].rows:
            return
        if any(run.made_by == "regrade" or run.unrun or run.shard or run.limit for run in runs):
            return
        answers = [
            {r.sample["completion"]: id for (id, _), r in run.records.items() if r.calls}
            for run in runs
        ]
        counts = [Counter(each.values()) for each in answers]
        if not (battles := (counts[0] & counts[1]).total()):
            return
        checked["rank"] += 1
        out, done = self.new_run(), []
        keywords = {"judge": "py:app.ben", "out": out.path}
        self.call(
            out, lambda: done.append(harness.rank("duel", [r.path for r in runs], **keywords))
        )
        assert done[0]["battles"]["total"] == battles
        ids = answers[0] | answers[1]
        for battle in harness.Run(out.path):
            assert ids[battle.sample["completion"]] == ids[battle.sample["completion2"]]

    @has_runs
    @rule(
        n=numbers,
        undo_edits=st.booleans(),
        same_command=st.booleans(),
        allow=st.booleans(),
        outage=outages,
        stop_at=stops,
    )
    def resume(self, n, undo_edits, same_command, allow, outage, stop_at):
        stopped = [run for run in self.runs if not run.is_finished]
        run = stopped[n % len(stopped)] if stopped else self.pick(n)
        if run.made_by in ("regrade", "member"):
            return
        if undo_edits:
            self.rows, self.wording = run.rows, run.wording
            self.save()
        allow = allow or run.version is None
        keywords = {"allow_code_change": True} if allow else {}
        changed = (
            run.rows[: run.limit] != self.rows[: run.limit]
            or (run.version != self.version and not allow)
            or (run.wording != self.wording and same_command)
        )
        if same_command:
            action = self.run_command(run, **keywords)
        else:
            action, stop_at = lambda: harness.resume(run.path, **keywords), None

        if changed and run.grades and (same_command or not run.is_finished):
            checked["resume: refused"] += 1
            with pytest.raises(harness.HarnessError):
                self.call(run, action)
            assert scripted_app.now.calls == 0
            self.check(run, unchanged=True)
        elif not changed and (run.rows, run.wording) == (self.rows, self.wording):
            checked["resume"] += 1
            self.execute(run, action, outage, stop_at)
            run.version = run.version if run.version == self.version else None

    @rule(
        count=st.integers(2, 3),
        repeats=st.integers(1, 2),
        limit=st.none() | st.integers(3, 5),
        outage=outages,
        stop_at=stops,
        edited=st.sampled_from([None, None, None, "code", "ideal"]),
    )
    def shard_and_merge(self, count, repeats, limit, outage, stop_at, edited):
        if edited == "code" and (len(self.rows) == 1 or not self.has_code):
            edited = None  # The later shards are empty, so the new code would answer nothing.
        shards = []
        for index in range(count):
            if edited and index == 1:
                self.edit(edited, 0)
            shard = self.new_run(repeats=repeats, limit=limit, shard=(index, count))
            self.execute(shard, self.run_command(shard), outage, None if index else stop_at)
            shards.append(shard)
        merged = self.new_run(repeats=repeats, limit=limit, made_by="merge")
        paths = [shard.path for shard in shards]
        self.runs.append(shards[0])
        if edited or shards[0].unrun:
            checked["merge: refused"] += 1
            with pytest.raises(harness.HarnessError):
                harness.merge(paths, out=merged.path)
            return
        checked["merge"] += 1
        for shard in shards:
            merged.answers |= shard.answers
            merged.billed += shard.billed
            merged.wasted += shard.wasted
        self.call(merged, lambda: harness.merge(paths[::-1], out=merged.path))
        self.check(merged)
        assert merged.grades == {key: g for shard in shards for key, g in shard.grades.items()}
        self.runs.append(merged)

    @has_runs
    @rule(n=numbers, judge=st.sampled_from([None, "ben"]))
    def regrade(self, n, judge):
        old = self.pick(n)
        if self.kinds and old.made_by == "regrade":
            return  # Unchanged graders keep their grades, which the oracle does not follow.
        judge = None if self.kind in ("match", "python", "panel") else judge
        run = self.new_run(repeats=old.repeats, limit=old.limit, shard=old.shard)
        run = replace(run, rows=old.rows, judge=judge or "ann", made_by="regrade")
        run.answers = dict(old.answers)

        def action():
            harness.regrade(old.path, judge=judge and f"py:app.{judge}", out=run.path)

        if old.unrun:
            with pytest.raises(harness.HarnessError):
                self.call(run, action)
        elif old.grades:
            checked["regrade"] += 1
            self.call(run, action)
            assert scripted_app.now.answers == {}
            self.check(run)
            assert run.unrun == 0
            for key in old.grades:
                was, now = old.records[key].sample, run.records[key].sample
                assert key in run.grades and now["completion"] == was["completion"]
                assert now["ideal"] in self.ideals_after_regrading(old, was)
            self.check(old, unchanged=True)
            self.runs.append(run)

    def ideals_after_regrading(self, old, sample):
        """That of the sample's own row in today's data, where it can be told which row that is."""

        def ideals(rows):
            keys = ("id", "input", "completion") if self.stored == "once" else ("id", "input")
            return [r["ideal"] for r in rows if all(r.get(k) == sample.get(k) for k in keys)]

        was, now = ideals(old.rows), ideals(self.rows)
        if len(was) == len(now) == 1 and (self.ids or not self.duplicates):
            return now
        if sorted(was) == sorted(now) and old.made_by != "regrade":
            return [sample["ideal"]]
        return [sample["ideal"], *(r["ideal"] for r in self.rows if r["input"] == sample["input"])]

    @has_runs
    @rule(n=numbers, how=st.sampled_from(["cut", "garble", "drop", "delete"]), line=numbers)
    def damage(self, n, how, line):
        run = self.pick(n)
        file = Path(run.path, "samples.jsonl")
        if not run.records or run.labels or run.made_by == "member":
            return
        checked["damage"] += 1
        lines = file.read_bytes().splitlines(keepends=True)
        at = line % len(lines)
        match how:
            case "cut":
                lines[at:] = [lines[at][:30]]
            case "garble":
                lines[at] = b"#" + lines[at][1:]
            case "drop":
                del lines[at]
            case "delete":
                lines = []
        file.write_bytes(b"".join(lines)) if lines else file.unlink()
        run.wasted = run.billed
        self.check(run)

    @has_runs
    @rule(n=numbers, how=st.sampled_from(["delete", "cut", "flip"]), at=st.integers(0, 999))
    def damage_the_table(self, n, how, at):
        run = self.pick(n)
        before, file = harness.Run(run.path).sliced("topic").summary, Path(run.path, ".table")
        if not file.exists():
            return
        checked["damaged table"] += 1
        content = bytearray(file.read_bytes())
        content[at * len(content) // 1000] ^= 1
        file.write_bytes(content[: at * len(content) // 1000] if how == "cut" else content)
        if how == "delete":
            file.unlink()
        assert harness.Run(run.path).sliced("topic").summary == before

    # Reading runs

    def check(self, run, unchanged=False):
        """Each record is of the right row and rightly graded, and each figure follows from them."""
        opened = harness.Run(run.path)
        records = {(record.id, record.repeat): record for record in opened}
        assert {key: record.status for key, record in records.items()} == statuses(run.path)
        grades, samples = {}, run.samples
        run.named = {name: {} for name in self.kinds}
        for (id, repeat), record in records.items():
            sample, row = record.sample, samples[id]
            assert repeat < run.repeats_by_id[id] and sample["input"] == row["input"]
            assert run.made_by == "regrade" or sample["ideal"] == row["ideal"]
            for name, kind in self.kinds.items():
                if name in record.grades and record.grades[name].status != "failed":
                    run.named[name][id, repeat] = oracle.grade(kind, run.wording, run.judge, sample)
            if record.status == "failed":
                assert record.score is None
                continue
            if self.stored:
                assert (
                    sample["completion"] == row.get("answers", [row.get("completion")] * 3)[repeat]
                )
            else:
                assert run.answers[sample["completion"]] == row["input"]
            if self.kinds:
                named = [each[id, repeat] for each in run.named.values()]
                right = oracle.overall(named, self.kinds.values())
            else:
                right = oracle.grade(self.kind, run.wording, run.judge, sample)
            grades[id, repeat] = right
            assert (record.status, record.score) == (right.status, close(right.score))
            assert right.choice in (None, record.choice)
        answers = {records[key].sample["completion"] for key in grades}
        assert self.stored or len(answers) == len(grades)
        assert not unchanged or grades == run.grades
        run.records, run.grades = records, grades

        if not (run.is_finished and run.wasted):  # It may have been stopped at its last call.
            assert (opened.state == "finished") == run.is_finished
        self.check_counts(run, opened.summary)
        self.check_score(run, opened.summary)
        self.check_calls(run, opened.summary["usage"]["calls"])

    def check_counts(self, run, summary):
        counts = Counter(record.status for record in run.records.values())
        counts.update(total=run.total, unrun=run.unrun)
        assert +Counter(summary["samples"]) == +counts
        if self.kind == "python" and run.is_finished and not run.wasted and run.made_by != "merge":
            checked["own metric"] += 1
            assert summary["metrics"]["records"] == run.total
        if run.made_by != "regrade":
            part = {"samples": len(run.samples), "of": len(run.rows)}
            assert summary.get("selected") == (part if part["samples"] < part["of"] else None)
        if self.kind in ("judge", "rating", "panel") and not self.kinds:
            printed = {k: n for k, n in summary["metrics"].items() if k.startswith("counts/")}
            assert +Counter(printed) == Counter(f"counts/{g.choice}" for g in run.grades.values())

    def check_score(self, run, summary):
        score, means = summary["score"], list(oracle.means(run.grades).values())
        if not means:
            assert score is None
            return
        assert (score["value"], score["n"]) == (close(mean(means)), len(means))
        bounds = oracle.bounds(run.grades, self.known_repeats(run), *self.scale)
        assert list(score["bounds"]) == close(bounds)
        assert summary["metrics"].get("accuracy", mean(means)) == close(mean(means)) or (
            self.kind == "python"
        )
        for name, grades in run.named.items():
            named = summary["graders"][name]["score"]
            assert named["value"] == close(mean(oracle.means(grades).values()))
            assert_within_its_interval(named)
        if not self.clustered or score["interval"]:
            low, high = score["interval"]
            assert self.scale[0] <= low <= score["value"] <= high <= self.scale[1]
        if self.pass_or_fail and self.is_unrepeated(run) and not self.clustered:
            assert list(score["interval"]) == close(oracle.wilson(sum(means), len(means)))
        if self.stored == "once":
            assert not summary.get("repeated")
        elif self.pass_or_fail and not self.is_unrepeated(run) and run.is_finished:
            for k in range(1, min(run.repeats_by_id.values()) + 1):
                printed = [summary["repeated"][f"{name}@{k}"]["value"] for name in ("pass", "all")]
                assert printed == close(list(oracle.pass_at(k, run.grades)))

    def is_unrepeated(self, run):
        return max(run.repeats_by_id.values(), default=1) == 1

    def known_repeats(self, run):
        """An unfinished run does not know how many stored repeats a sample has in all."""
        recorded = Counter(id for id, _ in run.records) if self.stored == "repeats" else {}
        return run.repeats_by_id | recorded

    def check_calls(self, run, printed):
        answer = 0 if self.stored or run.made_by == "regrade" else 1
        needed = sum(answer + grade.calls for grade in run.grades.values())
        assert needed <= printed <= run.billed
        if run.is_finished:
            assert run.billed - run.wasted <= needed, "a reply was paid for twice"

    @has_runs
    @rule(n=numbers, m=numbers, margin=margins)
    def compare(self, n, m, margin):
        old, new = self.pick(n), self.pick(m)
        margin = margin and margin * (self.scale[1] - self.scale[0])
        gate = {"margin": margin} if margin else {"fail_if_worse": True}
        before, after = oracle.means(old.grades), oracle.means(new.grades)
        changes = {id: after[id] - before[id] for id in before if id in after}
        asked = [
            {id: self.content(record.sample) for (id, _), record in run.records.items()}
            for run in (old, new)
        ]
        differing = {id for id in asked[0] if asked[1].get(id, asked[0][id]) != asked[0][id]}
        alone = [{a[id] for id in a if id not in b} for a, b in (asked, asked[::-1])]
        if (not self.ids and old.rows != new.rows) or alone[0] & alone[1]:
            return  # Samples may then pair by their content, which the oracle does not follow.
        if differing and self.duplicates:
            return  # An edited sample may have become its twin.
        changes = {id: change for id, change in changes.items() if id not in differing}
        pairs = len((asked[0].keys() & asked[1].keys()) - differing)
        if not changes or pairs < min(map(len, asked)) / 2:
            checked["compare: refused"] += 1
            with pytest.raises(harness.HarnessError):
                harness.compare(old.path, new.path, **gate)
        elif differing:
            checked["compare: edited"] += 1
            self.check_difference(old, new, changes, harness.compare(old.path, new.path, **gate))
        else:
            checked["compare"] += 1
            result = harness.compare(old.path, new.path, **gate)
            self.check_difference(old, new, changes, result)
            if not (result.get("corrected") or self.kinds):
                self.check_gate(old, new, margin, result)

    def content(self, sample):
        """Only a built-in grader makes its reference a part of the sample."""
        has_reference = self.kinds or self.kind != "python"
        return sample["input"], sample["ideal"] if has_reference else None

    def check_difference(self, old, new, changes, result):
        improved = {id for id, change in changes.items() if change > 0}
        worsened = {id for id, change in changes.items() if change < 0}
        assert result["difference"]["value"] == close(mean(changes.values()))
        assert (set(result["improved_ids"]), set(result["worsened_ids"])) == (improved, worsened)
        counts = len(changes), len(improved), len(worsened)
        assert (result["n"], result["improved"], result["worsened"]) == counts
        assert_within_its_interval(result["difference"])
        if self.clustered or not (self.is_unrepeated(old) and self.is_unrepeated(new)):
            assert result["p_value"] is None
        elif self.pass_or_fail:
            assert result["p_value"] == close(oracle.mcnemar(len(improved), len(worsened)))

    def check_gate(self, old, new, margin, result):
        """It never passes on what was not measured, and with all measured the interval decides."""
        passed, interval = result["gate"]["passed"], result["difference"]["interval"]
        checked[f"gate: {result['gate']['status']}"] += 1
        assert passed == (result["gate"]["status"] == "passed")
        complete = old.is_finished and new.is_finished and old.samples.keys() <= new.samples.keys()
        certain = all(g.score == g.best for run in (old, new) for g in run.grades.values())
        if interval:
            by_interval = interval[0] > -margin if margin else interval[1] >= 0
            assert passed == by_interval if complete and certain else by_interval or not passed
        if passed:
            assert all(any(g.status == "graded" for g in r.grades.values()) for r in (old, new))
        if passed and margin:
            worst = mean(self.ends(new, id)[0] - self.ends(old, id)[1] for id in old.samples)
            assert worst > -margin
        elif passed and not complete:
            assert result["worst_case"]["value"] <= result["difference"]["value"] + 1e-9
            assert (result["worst_case"]["interval"] or [0, 0])[1] >= 0

    def ends(self, run, id):
        grades = {key: grade for key, grade in run.grades.items() if key[0] == id}
        return oracle.bounds(grades, {id: self.known_repeats(run).get(id, 1)}, *self.scale)

    # Labels

    @precondition(lambda self: self.kind in ("judge", "rating", "panel") and not self.kinds)
    @rule(
        n=numbers,
        annotator=st.sampled_from(["ana", "Ana", "bo"]),
        skip=st.integers(0, 3),
        mood=numbers,
    )
    def label_and_correct(self, n, annotator, skip, mood):
        if not self.runs:
            self.run(1, None, None, None, None)
        ready = [run for run in self.runs if run.is_finished and len(run.samples) > skip]
        # Runs share labels on equal answers, which the oracle does not follow.
        if labelled := [run for run in self.runs if run.labels]:
            ready = [run for run in ready if run is labelled[0]]
        if not ready:
            return
        run, choices = ready[n % len(ready)], list(oracle.SCORES.get(self.kind, oracle.YES_NO))
        checked["correct"] += 1
        with Path(run.path, "labels.jsonl").open("a") as file:
            for id in list(run.samples)[skip:]:
                judged, answer = run.grades[id, 0].choice, run.records[id, 0].sample["completion"]
                choice = oracle.pick(choices + [judged] * 3 * (judged in choices), id, mood)
                run.labels[id, annotator.lower()] = choice, answer
                label = {"id": id, "annotator": annotator, "choice": choice, "completion": answer}
                file.write(json.dumps(label) + "\n")
        self.check_correction(run, harness.correct(run.path))

    @precondition(lambda self: self.kind in ("judge", "rating", "panel") and not self.kinds)
    @rule(count=st.integers(1, 30), edit=numbers, delete=st.booleans())
    def label_a_sheet_and_edit_the_prompt(self, count, edit, delete):
        """The labels go to a registry of their own, since the oracle follows only one run's."""
        checked["labels: stored"] += 1
        self.run(1, None, None, None, None)
        old, home = self.runs[-1], Path(f"labels{self.serial}")
        home.mkdir()
        harness.labels(old.path, n=count, output=home / "sheet.jsonl", registry=home)
        choices = list(oracle.SCORES.get(self.kind, oracle.YES_NO))
        rows = read_jsonl(home / "sheet.jsonl")
        rows = [row | {"choice": oracle.pick(choices, row["completion"])} for row in rows]
        before = harness.correct(old.path, rows, registry=home)
        assert before.labels.used == before.labels.samples == min(count, len(old.samples))
        with pytest.raises(harness.HarnessError):
            named = [row | {"annotator": "ana"} for row in rows]
            harness.labels(add=named, annotator="bo", registry=home)
        limit = {"pass_rate": 0.45}
        gated = harness.resume(
            old.path, fail_under=limit, corrected=True, registry=[home, "registry"]
        )
        if before.corrected and self.pass_or_fail:
            assert gated.passed == (before.corrected.value >= 0.45)
        else:
            assert gated.figures.gate.status == "incomplete"
        self.edit("spec", edit)
        sys.modules.pop("app", None)
        new = harness.regrade(old.path, out=home / "regraded", cache="off")
        if delete:
            shutil.rmtree(self.runs.pop().path)
        after = harness.correct(new, registry=home)
        assert after.labels.reused == before.labels.used
        assert after.labels_alone == before.labels_alone

    def check_correction(self, run, result):
        scores, given = oracle.SCORES.get(self.kind, oracle.YES_NO), {}
        for (id, _), (choice, _) in run.labels.items():
            given.setdefault(id, []).append(choice)
        labels, agreement = result["labels"], result["agreement"]
        assert (labels["samples"], labels["used"]) == (len(given), len(run.labels))
        assert agreement["n"] == len(given)
        if all(len(set(choices)) == 1 for choices in given.values()):
            pairs = [(choices[0], run.grades[id, 0].choice) for id, choices in given.items()]
            assert agreement["accuracy"] == close(sum(a == b for a, b in pairs) / len(pairs))
            if (kappa := oracle.kappa(pairs)) is not None and agreement["kappa"] is not None:
                assert agreement["kappa"] == close(kappa)
        if len(given) < 20:
            assert result["corrected"] is None
        elif result["corrected"] or not self.clustered:
            checked["correct: with a score"] += 1
            people = mean(mean(scores[each] for each in choices) for choices in given.values())
            assert result["labels_alone"]["value"] == close(people)
            if self.is_unrepeated(run):
                judge = oracle.means(run.grades)
                others = [score for id, score in judge.items() if id not in given]
                human = [mean(scores[each] for each in choices) for choices in given.values()]
                right = oracle.ppi(human, [judge[id] for id in given], others)
                low, high = result["corrected"]["interval"]
                assert result["corrected"]["value"] == close(min(max(right, low), high))

    @precondition(lambda self: any(run.labels for run in self.runs))
    @rule(n=numbers)
    def use_labels_on_another_run(self, n):
        source, run = next(run for run in self.runs if run.labels), self.pick(n)
        if not run.is_finished or run.rows != source.rows:
            return
        file = f"{source.path}/labels.jsonl"
        answers = {id: run.records[id, 0].sample["completion"] for id in run.samples}
        if all(answers.get(id) == answer for (id, _), (_, answer) in source.labels.items()):
            checked["labels: reused"] += 1
            self.check_correction(
                replace(run, labels=source.labels), harness.correct(run.path, file)
            )
        else:
            checked["labels: refused"] += 1
            with pytest.raises(harness.HarnessError):
                harness.correct(run.path, file)


def statuses(run):
    """Of each sample's last whole line in `samples.jsonl`."""
    found, file = {}, Path(run, "samples.jsonl")
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):
            record = json.loads(line)
            found[record["id"], record["repeat"]] = record["status"]
    return found


def test_every_figure_is_right_after_any_history(monkeypatch):
    """A scale and a rule get histories of their own, since a few random ones may miss them."""
    chosen = settings(
        max_examples=EXAMPLES,
        stateful_step_count=STEPS,
        suppress_health_check=list(HealthCheck),
        phases=PHASES,
    )
    try:
        for kind in (None, "rating", "match"):
            monkeypatch.setattr(Project, "only_kind", kind)
            run_state_machine_as_test(Project, settings=chosen)
    finally:
        print(dict(sorted(checked.items())))
    assert {"resume", "merge", "regrade", "compare", "damage", "slices", "table"} <= set(checked)
    assert {"baseline", "compare: sets", "duplicated repeats", "rank"} <= set(checked)
    assert {"correct", "labels: stored", "merge: with a gate", "set: a member's gate"} <= set(
        checked
    )
