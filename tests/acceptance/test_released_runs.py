"""Runs that release 0.1.0 wrote open whole, print what they printed, and resume for free."""

import csv
import hashlib
import json
import runpy
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path
from xml.etree import ElementTree

import pytest
from openai.types import Batch

import harness
from tests.conftest import CASES, command, read_jsonl

FROZEN = CASES / "runs" / "0.1.0"
PRINTED = {each["name"]: each for each in read_jsonl(FROZEN / "printed.jsonl")}
RUNS = sorted(folder.name for folder in (FROZEN / "project/runs").iterdir())
READINGS = [name for name in PRINTED if name not in RUNS]
UNFINISHED = ["batch", "failed", "interrupted", "killed", "max-cost"]
FINISHED = [name for name in RUNS if name not in UNFINISHED]
AUDITS = [name for name in RUNS if name.startswith(("metaeval", "probe"))]
# `--split` now goes by content, so that command would choose other samples. `resume` works.
REPEATABLE = ["function", "set", "options", "metaeval", "metaeval-several", "probe"]

# Wording may change, and `moments` was never documented.
NOT_PROMISED = {"notes", "reason", "moments"}
# The figures that 0.1.0 got wrong. Each key must still be printed.
CORRECTED = {
    "clusters": ["score.interval", "score.standard_error"],
    "maths-unsure": ["score.bounds"],
    "rubric-invalid": ["score", "samples", "metrics"],
    # The set's members ask the same questions, which now count once.
    "set": ["score.n", "score.interval"],
    "compare-sets": ["n", "interval", "detectable"],
    # Two annotators' labels on one sample now count once.
    "correct": ["agreement"],
}
# Kappa's interval has a new method, and the detectable change was too small for small runs.
REVISED = ["detectable", "kappa_interval", "kappas.*.interval"]


@pytest.fixture(autouse=True)
def project(server, tmp_path):
    """A copy of the folder that the runs were made in, as the working directory."""
    server.answer = runpy.run_path(str(FROZEN / "replies.py"))["answer"]
    shutil.copytree(FROZEN / "project", tmp_path, dirs_exist_ok=True)
    for file in Path("runs").rglob("*.*"):
        text = filled(file.read_text(), server)
        if file.suffix == ".sql":
            with closing(sqlite3.connect(file.with_suffix(".sqlite"))) as database:
                database.executescript(text)
            file.unlink()
        else:
            file.write_text(text)


def filled(text, server):
    return text.replace("@FOLDER@", Path.cwd().as_posix()).replace("@SERVER@", server.url)


def differences(old, new, path=""):
    """Where `new` lacks something of `old`, which it may add to."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - {"moments"}:
            if key not in new:
                yield f"{path}.{key}", old[key], "(missing)"
            elif key not in NOT_PROMISED:
                yield from differences(old[key], new[key], f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list | tuple) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}.{number}")
    elif (old, new) == ("failed", "undecided"):  # A gate's status was split in two.
        return
    elif new != (pytest.approx(old, abs=1e-9) if isinstance(old, float) else old):
        yield path, old, new


def assert_prints_the_same(name, new, server, but=()):
    old = json.loads(filled(json.dumps(PRINTED[name]["json"]), server))
    excused = (*CORRECTED.get(name, ()), *REVISED, *but)
    assert [
        (path, was, now)
        for path, was, now in differences(old, new)
        if (now == "(missing)" and "counts/" not in path)
        or not any(fnmatch(f"{path}.", f"*.{part}.*") for part in excused)
    ] == []


def contents(folder="runs"):
    return {file: file.read_bytes() for file in Path(folder).rglob("[!.]*") if file.is_file()}


def evals_of(name):
    run = harness.Run(f"runs/{name}")
    return list(run.members.values()) or [run]


def stored_lines(run):
    file = Path(run.path, "samples.jsonl")
    lines = read_jsonl(file) if file.exists() else []
    return sorted(lines, key=lambda line: (line["row"], line["repeat"]))


def assert_same_calls(lines, calls):
    assert len(lines) == len(calls)
    for line, call in zip(lines, calls, strict=True):
        assert call.model == line["model"]
        assert call.prompt == line["prompt"] or isinstance(line["prompt"], list)
        for field in ("text", "input_tokens", "output_tokens", "cost_usd"):
            assert getattr(call.reply, field) == line["reply"].get(field)


def assert_same_grade(line, grade):
    assert (grade.choice, grade.reason) == (line.get("choice"), line.get("reason", ""))
    assert_same_calls(line.get("calls", []), grade.calls)
    assert list(grade.parts) == list(line.get("parts", {}))
    for name, part in line.get("parts", {}).items():
        assert (grade.parts[name].status, grade.parts[name].score) == (
            part["status"],
            part.get("score"),
        )
        assert_same_grade(part, grade.parts[name])


@pytest.mark.parametrize("name", RUNS)
def test_every_record_opens_with_its_documented_fields(name):
    for run in evals_of(name):
        lines = stored_lines(run)
        assert len(run.rows()) == len(lines)
        for line, record in zip(lines, run, strict=True):
            assert (record.id, record.row, record.repeat) == (
                line["id"],
                line["row"],
                line["repeat"],
            )
            assert dict(record.sample) == line["sample"]
            assert_same_calls(line["calls"], record.calls)
            if name != "rubric-invalid":  # There, 0.1.0 let one missing verdict void a sample.
                outcome = line["status"], line["score"], line["choice"]
                assert (record.status, record.score, record.choice) == outcome
                assert_same_grade(line["grade"], record.grade)


@pytest.mark.parametrize("name", [name for name in RUNS if name not in AUDITS])
def test_a_run_has_the_summary_that_it_printed(name, server):
    assert_prints_the_same(name, harness.Run(f"runs/{name}").summary, server)


@pytest.mark.parametrize("name", [*READINGS, *REPEATABLE])
def test_a_command_prints_what_it_printed(name, server):
    old = PRINTED[name]
    done = command("harness", *old["command"].split(), "--json", status=old["status"])
    assert_prints_the_same(name, json.loads(done.stdout), server)
    assert server.live == []


@pytest.mark.parametrize(
    "name", [name for name in FINISHED if PRINTED[name].get("command", "").startswith("run ")]
)
def test_a_new_run_has_the_same_summary_and_lines(name, server):
    _, eval_name, model, *flags = PRINTED[name]["command"].split()
    keywords = {
        flag.removeprefix("--"): int(value) if value.isdigit() else value
        for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    old = [stored_lines(run) for run in evals_of(name)]
    shutil.rmtree(keywords["out"])
    assert_prints_the_same(name, harness.run(eval_name, model, **keywords).summary, server)
    if name != "rubric-invalid":
        new = [stored_lines(run) for run in evals_of(name)]
        changed = [each for each in differences(old, new) if ".details" not in each[0]]
        assert changed == []


@pytest.mark.parametrize("name", [name for name in RUNS if name != "metaeval-several"])
def test_reports_hold_every_record_and_reading_changes_no_file(name):
    before, run = contents(f"runs/{name}"), harness.Run(f"runs/{name}")
    count = sum(len(stored_lines(each)) for each in evals_of(name))
    for ending in ("md", "html", "csv", "xml", "jsonl"):
        harness.report(run, f"report.{ending}")
    with Path("report.csv").open(encoding="utf-8-sig", newline="") as file:
        assert len(list(csv.DictReader(file))) == count
    assert len(ElementTree.parse("report.xml").findall(".//testcase")) >= count
    if count and name != "probe":  # A mean over tricks says nothing.
        assert f"{run.score:.3f}" in Path("report.md").read_text(encoding="utf-8")
        assert harness.compare(run, run)["difference"]["value"] == 0
    assert contents(f"runs/{name}") == before


@pytest.mark.parametrize("name", FINISHED)
def test_resuming_a_finished_run_calls_nothing(name, server):
    before = [[(each.id, each.score) for each in run] for run in evals_of(name)]
    assert harness.resume(f"runs/{name}").state == "finished"
    assert [[(each.id, each.score) for each in run] for run in evals_of(name)] == before
    assert (server.live, Path("app-calls.txt").exists()) == ([], False)


@pytest.mark.parametrize("name", [name for name in FINISHED if name not in AUDITS])
def test_regrading_gives_the_same_score_without_the_model(name, server):
    before = contents(f"runs/{name}")
    judge = {"invalid": "vague", "rubric-invalid": "vague", "regraded": "lenient"}.get(name)
    again = harness.regrade(f"runs/{name}", judge=judge, out="again")
    # 0.1.0 gave nothing for a sample's one met criterion when another had no verdict.
    score = 0.5 if name == "rubric-invalid" else harness.Run(f"runs/{name}").score
    assert again.score == pytest.approx(score)
    assert {body["model"] for body in server.live} <= {"judge", "lenient", "vague"}
    assert not Path("app-calls.txt").exists()
    assert contents(f"runs/{name}") == before


@pytest.mark.parametrize(
    ("name", "keywords", "calls"),
    [
        ("interrupted", {}, {"judge": 2}),
        ("killed", {}, {"judge": 2}),
        ("failed", {}, {"flaky": 1, "judge": 1}),
        ("max-cost", {"max_cost": 1}, {"solver": PRINTED["max-cost"]["json"]["samples"]["unrun"]}),
    ],
)
def test_resuming_makes_only_the_calls_that_had_no_reply(name, keywords, calls, server):
    run = harness.resume(f"runs/{name}", **keywords)
    assert Counter(body["model"] for body in server.live) == calls
    assert not Path("app-calls.txt").exists()
    assert (run.state, run.score) == ("finished", pytest.approx(4 / 6))
    assert [record.id for record in harness.Run(run.path)] == [f"q{n}" for n in range(1, 7)]
    assert run.summary["usage"]["calls"] == (6 if name == "max-cost" else 12)


@pytest.mark.parametrize("name", ["interrupted", "killed"])
def test_the_same_command_continues_a_stopped_run(name, server):
    done = command("harness", *PRINTED[name]["command"].split(), "--json")
    assert json.loads(done.stdout)["samples"]["graded"] == 6
    assert (len(server.live), Path("app-calls.txt").exists()) == (2, False)


def test_a_pending_batch_is_collected_and_not_submitted_again(server):
    [provider] = read_jsonl(FROZEN / "provider.json")
    server.files.update({id: text.encode() for id, text in provider["files"].items()})
    for id, batch in provider["batches"].items():
        server.batches[id] = Batch.model_validate(batch)
        server.lines[id] = list(map(json.loads, server.files[batch["input_file_id"]].splitlines()))
    run = harness.resume("runs/batch")
    assert (run.score, len(server.batches)) == (pytest.approx(4 / 6), 1)
    assert Counter(body["model"] for body in server.live) == {"judge": 6}


def test_the_old_cache_still_answers(server):
    Path(".cache").mkdir()
    with closing(sqlite3.connect(".cache/replies-v1.sqlite")) as cache, cache:
        cache.execute("CREATE TABLE replies (key BLOB UNIQUE, reply BLOB)")
        for entry in read_jsonl(FROZEN / "cache.jsonl"):
            key = hashlib.sha256(filled(entry["hashed"], server).encode()).digest()
            cache.execute("INSERT INTO replies VALUES (?, ?)", (key, entry["reply"].encode()))
    run = harness.run("judged", "solver", cache="all")
    assert (run.summary["usage"]["cached"], server.live) == (12, [])


def test_old_shards_merge_with_each_other_and_with_new_ones(server):
    before = contents()
    harness.run("quiz", "solver", shard="2/2", out="new-shard")
    for number, second in enumerate(["runs/shard-2", "new-shard"]):
        merged = harness.merge(["runs/shard-1", second], out=f"merged-{number}")
        assert_prints_the_same("merged", merged.summary, server, but=["run"])
    assert contents() == before


def test_an_old_run_is_a_baseline_for_a_new_one(server):
    new = harness.run("match", "weak", out="new")
    assert_prints_the_same(
        "compare", harness.compare("runs/match", new).as_json(), server, but=["run"]
    )


def test_the_viewers_labels_all_count_and_stay_as_written():
    before = contents("runs/labelled")
    labels = harness.correct("runs/labelled")["labels"]
    assert (labels["samples"], labels["used"], labels["not_random"]) == (21, 27, 1)
    assert contents("runs/labelled") == before


def test_the_viewers_labels_correct_a_regrade_and_no_other_answers():
    labels = "runs/labelled/labels.jsonl"
    regraded = harness.regrade("runs/labelled", out="regraded")
    own = harness.correct("runs/labelled")["corrected"]
    assert harness.correct(regraded, labels)["corrected"]["value"] == pytest.approx(own["value"])
    other = harness.run("survey", "weak", out="other")
    with pytest.raises(harness.HarnessError, match="answer"):
        harness.correct(other, labels)
    shutil.copy(labels, "other")
    with pytest.raises(harness.HarnessError, match="answer"):
        harness.correct(other)
