"""Running and comparing in one command."""

from pathlib import Path

import pytest

import harness
from tests.conftest import command, write
from tests.decisions.players import EXACT, player, questions, skilled

DATA = questions(80, half=lambda n: n % 2)


@pytest.fixture
def base():
    return harness.run(EXACT, skilled("old", 0.7), data=DATA, out="base")


@pytest.mark.parametrize("gate", [{}, {"margin": 0.05}, {"margin": 0.9}, {"fail_if_worse": True}])
def test_the_difference_and_the_gate_are_those_of_compare(base, gate):
    run = harness.run(EXACT, skilled("new", 0.3), data=DATA, baseline=base, by="half", **gate)
    compared = harness.compare(base, run, by="half", **gate)
    assert run.summary["difference"] == compared["difference"]
    assert run.summary.get("gate") == compared.get("gate")
    assert run.summary["slices"]["1"]["difference"] == compared["slices"]["1"]["difference"]
    assert "difference" in repr(run)


def test_the_floor_and_the_margin_must_both_pass(base):
    for floor, margin, passed in [(0.1, 0.9, True), (0.9, 0.9, False), (0.1, 0.01, False)]:
        gates = {"fail_under": floor, "margin": margin}
        gate = harness.run(
            EXACT, skilled("new", 0.4), data=DATA, baseline=base, **gates
        ).figures.gate
        assert (gate.passed, gate.margin) == (passed, margin)


def test_each_cell_of_a_table_is_gated(base):
    models = skilled("old", 0.7), skilled("bad", 0.1)
    table = harness.run(EXACT, models, data=DATA, baseline=base, margin=0.1).figures
    assert [cell.gate.passed for cell in table.subsets.values()] == [True, False]
    assert not table.gate.passed


def test_a_set_is_gated_on_a_run_of_that_set():
    write("r/evals/e.yaml", "a: {grader: {type: exact}}\nb: {grader: {type: match}}")
    write("r/eval_sets/s.yaml", "s: {evals: [a, b]}")
    given = {"data": DATA, "registry": "r"}
    old = harness.run("s", skilled("old", 0.7), **given)
    new = harness.run("s", skilled("new", 0.2), baseline=old, margin=0.05, **given)
    assert new.summary["gate"] == harness.compare(old, new, margin=0.05)["gate"]
    with pytest.raises(harness.HarnessError, match="not a set"):
        harness.run("s", skilled("new", 0.2), baseline=old, margin=0.05, stop_early=True, **given)
    with pytest.raises(harness.HarnessError, match="name one of its members"):
        harness.run("a", skilled("new", 0.2), baseline=old, **given)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": [row | {"ideal": "other"} for row in DATA]}, "0 of 80 samples are in both"),
        ({"limit": 10}, "has 80 samples and this run 10"),
        ({"eval": {"graders": {"a": {"contains": "a"}, "b": {"regex": "b"}}}}, "same graders"),
        ({"baseline": "nowhere"}, "not a run"),
        ({"baseline": None}, "need a baseline"),
        ({"margin": -1}, "margin"),
        ({"stop_early": True, "batch": True}, "--batch"),
        ({"stop_early": True, "shard": "1/2"}, "--shard"),
        ({"stop_early": True, "margin": None}, "no outcome"),
        ({"stop_early": True, "margin": None, "fail_if_worse": True}, "needs a margin"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(base, changes, message):
    model = player("new", bool)
    given = {"eval": EXACT, "model": model, "data": DATA, "baseline": base, "margin": 0.05}
    for start in (harness.run, harness.dry_run):
        with pytest.raises(harness.HarnessError, match=message):
            start(**given | changes)
    assert not model.asked


def test_a_changed_grader_is_pointed_out(base):
    lenient = {"grader": {"type": "exact", "ignore_case": True}}
    run = harness.run(lenient, skilled("old", 0.7), data=DATA, baseline=base)
    assert "The grader changed" in repr(run)


def test_conversations_are_found_in_the_baseline_before_they_are_held():
    data = [{"turns": [f"{n}", f"{n + 1}"], "ideal": "right"} for n in range(5)]
    old = harness.run(EXACT, player("old", lambda n: True), data=data)
    new = harness.run(EXACT, player("new", lambda n: False), data=data, baseline=old)
    assert new.figures.difference.value == -1


def test_a_finished_run_is_not_gated_as_if_it_were_new(base):
    with pytest.raises(harness.HarnessError, match="finished before"):
        harness.run(EXACT, skilled("old", 0.7), data=DATA, out="base", baseline=base, margin=0.1)


def stored_answers(passing="ok"):
    write("registry/evals/e.yaml", "e: {dataset: e.jsonl, grader: {type: python, function: c.ok}}")
    rows = [{"input": "q", "completion": "ok" if n % 2 else "no"} for n in range(20)]
    write("registry/data/e.jsonl", rows)
    write("c.py", f"def ok(sample):\n    return sample['completion'] in {passing!r}\n")


@pytest.mark.parametrize("flags", [("--margin", 5), ("--fail-under", 90)])
def test_a_percentage_is_no_margin_or_floor(flags):
    stored_answers()
    command("harness-run", "e", "--out", "a")
    refused = command("harness-run", "e", "--baseline", "a", *flags, "--out", "b", status=2)
    assert "off the score's scale" in refused.stderr and not Path("b").exists()
    command("harness", "compare", "a", "a", "--margin", 5, status=2)


def test_the_markdown_report_has_the_gate_and_names_a_changed_grader():
    stored_answers()
    command("harness-run", "e", "--out", "a")
    stored_answers("ko, no")
    command("harness-run", "e", "--baseline", "a", "--margin", 0.05, "--out", "b", status=1)
    report = command("harness", "report", "b", "--format", "md").stdout
    assert all(words in report for words in ("### Gate ", "10 worse", "code changed (c.py)"))
