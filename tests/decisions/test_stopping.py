"""`--stop-early`, through whole runs."""

import asyncio
from collections import Counter
from pathlib import Path

import pytest

import harness
from tests.conftest import write
from tests.decisions.players import EXACT, player, questions, short, skilled

DATA = questions(500)


def stopped(model, eval=EXACT, data=DATA, **keywords):
    return harness.run(eval, model, data=data, stop_early=True, **keywords)


@pytest.mark.parametrize(("share", "passed"), [(0.95, True), (0.2, False)])
@pytest.mark.parametrize("gate", ["fail_under", "margin"])
def test_a_settled_gate_stops_and_the_full_run_agrees(gate, share, passed):
    gates = {"fail_under": 0.6}
    if gate == "margin":
        gates = {"baseline": harness.run(EXACT, skilled("old", 0.6), data=DATA), "margin": 0.05}
    model = skilled("new", share)
    run = stopped(model, out="run", **gates)
    summary = run.figures
    assert (summary.stopped_early, summary.gate.passed, run.state) == (True, passed, "stopped")
    assert summary.complete
    assert len(model.asked) == summary.samples.graded == summary.usage.calls < 150
    with pytest.raises(harness.HarnessError, match="finished before"):
        stopped(model, out="run", **gates)
    full = harness.run(EXACT, model, data=DATA, out="run", allow_code_change=True, **gates).figures
    assert (full.stopped_early, full.gate.passed) == (False, passed)
    assert sorted(model.asked) == list(range(500))


def test_a_stopped_run_says_so_wherever_it_is_shown():
    whole = harness.run(EXACT, skilled("old", 0.9), data=DATA)
    run = harness.Run(stopped(skilled("new", 0.9), fail_under=0.3))
    assert "stopped early" in repr(run)
    for file in ("run.md", "run.xml", "run.html"):
        harness.report(run, file)
        assert "stopped early" in Path(file).read_text(encoding="utf-8")
    assert harness.compare(whole, run)["candidate"]["stopped_early"]
    with pytest.raises(harness.HarnessError, match="were not run"):
        stopped(skilled("next", 0.9), baseline=run, margin=0.05)


def test_a_close_call_runs_to_the_end():
    summary = stopped(player("even", lambda n: n % 2), fail_under=0.5).figures
    assert (summary.stopped_early, summary.samples.graded, summary.gate.passed) == (
        False,
        500,
        True,
    )


def test_sorted_data_and_quick_right_answers_do_not_mislead():
    model = player("early", lambda n: n < 200, turns=lambda n: 0 if n < 200 else 300)
    summary = stopped(model, fail_under=0.6).figures
    assert (summary.stopped_early, summary.gate.passed) == (True, False)


def test_one_slow_call_holds_nothing_up():
    asked, enough = [], asyncio.Event()

    async def model(prompt):
        asked.append(prompt)
        if len(asked) == 1:
            await asyncio.wait_for(enough.wait(), 30)
        elif len(asked) == 20:
            enough.set()
        return "right"

    summary = stopped(model, fail_under=0.5).figures
    assert (summary.gate.passed, summary.samples.failed) == (True, 0)


@pytest.mark.parametrize("is_right", [True, False])
def test_failed_samples_count_against_either_conclusion(is_right):
    def flaky(n):
        if n % 5 < 3:
            raise RuntimeError("down")
        return is_right

    summary = stopped(player("flaky", flaky), fail_under=0.5).figures
    assert not (summary.stopped_early or summary.gate.passed)


def test_samples_meet_their_baseline_by_content():
    rows = [{"input": row["input"], "ideal": "right"} for row in questions(1000)]
    base = harness.run(EXACT, skilled("same", 0.5), data=rows)
    summary = stopped(skilled("same", 0.5), data=rows[::-1], baseline=base, margin=0.05).figures
    assert (summary.stopped_early, summary.gate.passed, summary.difference.value) == (True, True, 0)


def test_clusters_and_repeats_are_drawn_whole():
    model, data = skilled("good", 0.95), questions(600, group=lambda n: n % 150)
    summary = stopped(model, EXACT | {"cluster": "group"}, data, fail_under=0.5, repeats=2).figures
    assert (summary.stopped_early, summary.gate.passed) == (True, True)
    drawn = Counter(number % 150 for number in model.asked)
    assert len(drawn) >= 20
    assert set(list(drawn.values())[:-1]) == {8}


@pytest.mark.parametrize(("floor", "passed"), [(3, True), (4.8, False)])
def test_a_rating_is_gated_on_its_own_scale(floor, passed):
    scores = {str(n): n for n in range(1, 6)}
    spec = {"prompt": "Rate {completion}", "choice_strings": list(scores), "choice_scores": scores}
    rated = {"grader": {"type": "judge", "spec": spec | {"input_outputs": {"input": "completion"}}}}

    async def judge(prompt):
        return "4"

    summary = stopped(skilled("any", 1), rated, judge=judge, fail_under=floor).figures
    assert (summary.stopped_early, summary.gate.passed) == (True, passed)
    base = harness.run(rated, skilled("any", 1), data=DATA, judge=judge)
    for margin, holds in [(0.2, True), (0.01, False)]:
        gated = stopped(skilled("any", 1), rated, judge=judge, baseline=base, margin=margin).figures
        assert (gated.stopped_early, gated.gate.passed) == (True, holds)
        assert harness.compare(base, base, margin=margin)["gate"]["passed"] == holds


def test_every_grader_must_pass_but_one_failure_is_enough():
    def half(sample):
        return int(sample["input"]) % 2 == 0

    two = {"graders": {"right": {"type": "exact"}, "half": half}}
    for floor, stops, passed in [(0.2, True, True), (0.5, False, True), (0.8, True, False)]:
        summary = stopped(skilled("good", 1), two, fail_under=floor).figures
        assert (summary.stopped_early, summary.gate.passed) == (stops, passed)
        assert summary.graders["half"].gate.passed == passed


def test_beaten_models_are_dropped_and_equal_ones_run_on():
    models = skilled("weak", 0.2), player("a", lambda n: n % 10), player("b", lambda n: n % 10 != 1)
    run = stopped(models, out="table")
    first, second, weak = run.figures.runs
    assert [row.stopped_early for row in (first, second, weak)] == [False, False, True]
    assert (weak.clear, weak.rank, weak.n) == (True, (3, 3), len(models[0].asked))
    assert weak.n < 100
    assert (run.figures.complete, run.state, second.clear) == (True, "stopped", False)
    assert not harness.run(
        EXACT, models, data=DATA, out="table", allow_code_change=True
    ).figures.stopped_early
    assert [len(model.asked) for model in models] == [500] * 3


def test_the_last_model_standing_stops_too_unless_its_gate_is_open():
    models = skilled("weak", 0.05), player("even", lambda n: n % 2)
    table = stopped(models).figures
    assert (short(table.best), [row.stopped_early for row in table.runs]) == ("even", [True, True])
    table = stopped(models, fail_under=0.5).figures
    assert [row.stopped_early for row in table.runs] == [False, True]
    assert [cell.gate.passed for cell in table.subsets.values()] == [False, True]


def test_replies_with_no_verdict_do_not_fail_a_gate_early():
    async def judge(prompt):
        return "I cannot say."

    judged = {"grader": {"type": "judge", "spec": "correct"}}
    summary = stopped(skilled("any", 1), judged, DATA[:100], judge=judge, fail_under=0.9).figures
    assert (summary.stopped_early, summary.gate.status) == (False, "incomplete")


def test_stored_repeats_count_as_one_sample():
    """Half of the samples have one wrong answer, and the others three right ones."""
    rows = [
        row | {"repeat": repeat, "completion": "right" if number % 2 else "wrong"}
        for number, row in enumerate(DATA)
        for repeat in range(3 if number % 2 else 1)
    ]
    summary = stopped(None, data=rows, fail_under=0.65).figures
    assert (summary.stopped_early, summary.gate.passed) == (True, False)


def test_a_run_that_its_budget_ended_goes_on_to_the_same_stop(serve, capsys):
    server = serve({"reply": "right"})
    write("r/models/m.yaml", "a: {model: a, price: {input: 1000, output: 1000}}")
    given = {"registry": "r", "fail_under": 0.9}
    run = stopped("a", max_cost=0.1, out="run", **given)
    assert (run.state, run.figures.gate.passed) == ("incomplete", False)
    assert "harness resume run --fail-under 0.9 --stop-early" in capsys.readouterr().err
    run = harness.resume(run, max_cost="none", stop_early=True, **given)
    assert (run.state, run.figures.gate.passed) == ("stopped", True)
    assert len(server.requests) == run.figures.samples.graded < 150
