"""Gates while the data, the graders and the app's speed change."""

import json
import random
import subprocess
from xml.etree import ElementTree

import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

import harness
from harness import HarnessError
from tests.conftest import command, write

pytestmark = pytest.mark.slow

RIGHT = {"contains": "ok"}


def rows(numbers, **fields):
    return [{"input": f"q{n}", **fields} for n in numbers]


def run(data, app=lambda question: "ok", keys=None, **options):
    return harness.run(keys or {"grader": RIGHT}, app, data=data, progress=False, **options)


def noisy(seed, rate=0.95):
    return lambda question: "ok" if random.Random(f"{seed}{question}").random() < rate else "no"


def test_added_removed_and_edited_samples_are_in_no_difference():
    keys = {"grader": {"type": "exact"}}
    before = run(rows(range(100), ideal="ok"), keys=keys)
    data = [*rows(range(3, 100), ideal="ok"), *rows([2, 100, 101], ideal="no")]
    after = run(data, keys=keys, baseline=before, margin=0.05)
    result = harness.compare(before, after, margin=0.05)
    assert (result.n, result.added, result.removed, result.ungraded) == (97, 3, 3, 0)
    assert after.passed and after.figures.gate == result.gate and "3 of the" in result.gate.reason


@pytest.mark.parametrize("options", [{"sample": 100}, {"stop_early": True}])
def test_a_part_of_the_data_still_tells_what_was_removed(options):
    before = run(rows(range(400)), sample=options.get("sample"))
    gone = {"input": next(iter(before)).sample["input"]}
    data = [row for row in rows(range(410)) if row != gone]
    after = run(data, baseline=before, margin=0.1, **options)
    assert after.passed and after.figures.baseline.removed == 1
    assert harness.compare(before, after).removed == 1


def test_a_stored_answer_that_is_missing_stays_ungraded():
    before = run(rows(range(100), completion="ok"), None)
    after = run(rows(range(80), completion="ok"), None, baseline=before, margin=0.05)
    result = harness.compare(before, after)
    assert (result.removed, result.ungraded, after.passed) == (0, 20, False)


def test_runs_are_compared_in_the_graders_that_they_share():
    before = run(rows(range(100)))
    graders = {"right": RIGHT, "long": {"expr": "completion | length > 5"}}
    after = run(rows(range(100)), keys={"graders": graders}, baseline=before, margin=0.05)
    assert after.passed and after.score == 0.5 and after.figures.difference.value == 0
    assert any("long" in note for note in after.figures.notes)
    assert harness.compare(after, before, margin=0.05).gate.passed


def test_a_small_noisy_eval_is_undecided_and_says_how_many_it_needs():
    before = run(rows(range(60)), noisy(1))
    gate = run(rows(range(60)), noisy(2), baseline=before, margin=0.05).figures.gate
    assert gate.status == "undecided" and 200 < gate.samples_needed < 900
    dropped = run(rows(range(60)), noisy(2, 0.4), baseline=before, margin=0.05).figures.gate
    assert dropped.status == "failed" and dropped.samples_needed is None


def test_a_pooled_baseline_is_one_with_repeats():
    runs = [run(rows(range(start, 60)), noisy(start, 0.6)) for start in (5, 0, 10)]
    after = run(rows(range(60)), noisy(9, 0.6), baseline=runs)
    tries = {}
    for record in (record for each in runs for record in each):
        tries.setdefault(record.sample["input"], []).append(record.score)
    changes = [r.score - sum(old := tries[r.sample["input"]]) / len(old) for r in after]
    assert after.figures.difference.value == pytest.approx(sum(changes) / 60)
    flags = [part for each in runs for part in ("--baseline", each.path)]
    done = json.loads(command("harness", "compare", *flags, after.path, "--json").stdout)
    assert done["difference"] == after.summary["difference"] and done["n"] == 60


def test_runs_that_cannot_be_pooled():
    first, data = run(rows(range(200))), rows(range(200))
    for other, message in (
        (first, "twice"),
        (harness.regrade(first), "twice"),
        (run(data, stop_early=True, fail_under=0.2), "not run"),
        (run(data, keys={"grader": {"contains": "o"}}), "same graders"),
    ):
        with pytest.raises(HarnessError, match=message):
            run(data, baseline=[first, other])


def test_two_days_of_logs_are_compared_by_newcombes_method():
    def day(start, right):
        return [
            {"input": f"q{start + n}", "completion": "ok" if n < right else "no", "odd": n % 2}
            for n in range(300)
        ]

    monday, tuesday = run(day(0, 260), None), run(day(280, 190), None)
    with pytest.raises(HarnessError, match="--unpaired"):
        harness.compare(monday, tuesday)
    result = harness.compare(monday, tuesday, unpaired=True, fail_if_worse=True, by="odd")
    expected = confint_proportions_2indep(190, 300, 260, 300, method="newcomb")
    assert result.difference.interval == pytest.approx(expected) and not result.gate.passed
    assert result.slices["1"].difference.value == pytest.approx(-35 / 150)
    gated = run(day(280, 190), None, baseline=monday, unpaired=True, margin=0.05).figures
    assert gated.difference == result.difference and gated.gate.status == "failed"


APP = """
    import os
    def answer(question):
        if question in os.environ.get("BROKEN", "").split():
            raise OSError
        text = "no" if question == os.environ.get("WRONG") else "ok"
        return {"completion": text, "cost_usd": 0.002}
"""
EVAL = """
    shop:
      dataset: shop.jsonl
      gate:
        fail_under: {pass_rate: 0.9}
        fail_over: {latency_p95_s: 60, cost_per_sample_usd: 0.01}
        margin: 0.1
"""


@pytest.fixture
def shop():
    write("app.py", APP)
    write("registry/evals/shop.yaml", EVAL)
    write("registry/data/shop.jsonl", rows(range(100), checks=[{"contains": "ok", "name": "says"}]))
    return lambda *flags, status=0: command(
        "harness-run", "shop", "py:app.answer", *flags, status=status
    )


def test_a_gate_in_yaml_holds_under_flags_and_transient_errors(shop, monkeypatch):
    shop("--out", "base", "--tag", "branch=main")
    assert harness.Run("base").passed and harness.Run("base").manifest.tags == {"branch": "main"}
    shop("--out", "base", status=2)
    shop("--fail-over", "cost_per_sample_usd=0.001", status=1)
    monkeypatch.setenv("BROKEN", "q1 q2")
    shop("--baseline", "base", "--out", "new")
    command("harness", "compare", "base", "new")
    shop("--no-gate", status=3)
    monkeypatch.setenv("BROKEN", " ".join(f"q{n}" for n in range(20)))
    assert "latency_p95_s: it is unknown" in shop("--fail-under", "pass_rate=0.5", status=1).stdout


def test_a_sets_gate_holds_beside_its_members(shop):
    write("registry/eval_sets/all.yaml", "all: {evals: [shop], gate: {fail_over: {score: 0.5}}}")
    gate = harness.run("all", "py:app.answer").figures.gate
    assert gate.status == "failed" and "over 0.5" in gate.reason
    gate = harness.run("all", lambda question: "ok", fail_over={"score": 1}).figures.gate
    assert "shop, cost_per_sample_usd: it is unknown" in gate.reason


def test_a_mistyped_gate_is_placed(shop):
    write("registry/evals/shop.yaml", EVAL.replace("latency_p95_s", "latency_p95"))
    assert "shop.yaml:3:" in shop(status=2).stderr
    assert "latency_p95_s" in command("harness", "check", status=2).stdout


def test_the_report_of_a_pull_request(shop, monkeypatch):
    shop("--out", "base")
    write("registry/data/shop.jsonl", rows(range(105), checks=[{"contains": "ok", "name": "says"}]))
    monkeypatch.setenv("WRONG", "q7")
    shop("--out", "new", "--baseline", "base", "--margin", "0.02", status=1)
    report = command("harness", "report", "new").stdout
    assert report.startswith("### Gate undecided") and "5 added and 0 removed" in report
    assert "| checks.says | 1.000 | 0.990" in report and "| cost of an answer |" in report
    assert "| 7 | q7 | ok | no | checks: says (does not contain 'ok') |" in report
    tests = ElementTree.fromstring(command("harness", "report", "new", "--format", "junit").stdout)
    assert all(float(each.get("time")) >= 0 for each in tests.iter("testcase"))
    assert tests.find("testsuite/testcase/failure").get("type") == "undecided"


def test_latency_is_of_the_answer_even_from_the_cache(serve):
    serve({"reply": "ok"}, latency=0.05)
    first, second = (
        run(rows(range(5)), "m", cache="all", fail_over="latency_p50_s=0.01") for _ in "12"
    )
    assert second.figures.usage.cached == 5 and not second.passed
    assert [row["latency_s"] for row in first.rows()] == [row["latency_s"] for row in second.rows()]
    assert harness.compare(first, second).candidate.latency_p95_s == first.figures.latency_p95_s


@pytest.mark.parametrize("flags", [(), ("--limit", 9), ("--repeats", 2)])
def test_bad_rows_become_failed_samples(flags):
    good = [json.dumps(row) for row in rows(range(8), completion="ok")]
    write(
        "logs.jsonl",
        "\n".join([*good[:4], '{"input": "a", "completion": null}', '{"input', *good[4:]]),
    )
    write("registry/evals/e.yaml", "e: {grader: {contains: ok}}")
    command("harness-run", "e", "--data", "logs.jsonl", status=2)
    flags = "--data", "logs.jsonl", "--allow-bad-rows", "--out", "r", *flags
    command("harness-run", "e", *flags, "--fail-under", 0.8)
    command("harness", "resume", "r", "--no-gate", status=3)
    for done in (harness.Run("r"), harness.regrade("r")):
        failed = {r.id: r.grade.reason for r in done if r.status == "failed"}
        assert done.figures.score.bounds == (0.8, 1) and failed.keys() == {"4", "logs.jsonl:6"}
    assert "not valid JSON" in next(iter(harness.Run("r").find(["logs.jsonl:6"]))).grade.reason


def as_model(name, text):
    return {
        "body": {
            "model": name,
            "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
        }
    }


def test_a_drifted_judge_is_caught(serve):
    labelled = [
        {"input": f"q{n}", "completion": f"a{n % 2}", "choice": ("No", "Yes")[n % 2]}
        for n in range(20)
    ]
    write("labels.jsonl", labelled)
    old = (
        {"contains": "a0", "times": 20} | as_model("v1", "No"),
        {"contains": "a1", "times": 20} | as_model("v1", "Yes"),
    )
    serve(*old, as_model("v2", "Yes"))
    measure = "harness", "metaeval", "relevance", "labels.jsonl", "j", "--fail-under", "kappa=0.8"
    before = harness.run("relevance", data=labelled, judge="j")
    command(*measure)
    assert "the kappa 0.0000 is under 0.8" in command(*measure, status=1).stdout
    after = harness.regrade(before, cache="off")
    shown = command("harness", "compare", before.path, after.path).stdout
    assert "the judge changed, not the answers: 10 of 20" in shown and "v2, not v1" in shown


def test_a_run_keeps_its_commit():
    for arguments in ("init -q", "-c user.name=a -c user.email=a@b commit -q --allow-empty -m a"):
        subprocess.run(["git", *arguments.split()], check=True)
    head = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True).stdout
    assert run(rows([1])).summary["commit"] == head.strip()
