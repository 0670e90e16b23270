import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from harness.store.ledger import read_ledger
from tests.conftest import command_line, read_jsonl, write
from tests.models.asking import ask, ask_all, error, spec
from tests.runs.money_drill import drill

pytestmark = pytest.mark.slow

CALL = (100 * 50 + 20 * 250) / 1e6  # The server counts 100 tokens in and 20 out.
NO_USAGE = {"body": {"choices": [{"message": {"content": "x" * 80}, "finish_reason": "stop"}]}}


@pytest.fixture(autouse=True)
def registry():
    priced = {"price": {"input": 50, "output": 250}}
    brief = priced | {"params": {"max_tokens": 20}}
    models = {"free-form": priced, "brief": brief, "hasty": brief | {"timeout_s": 1, "retries": 1}}
    write("registry/models/all.yaml", json.dumps(models))
    write("registry/data/rows.jsonl", [{"input": f"q{n}.", "ideal": "x"} for n in range(40)])
    quiz = "{dataset: rows.jsonl, grader: {type: exact}}"
    write("registry/evals/all.yaml", f"quiz: {quiz}\nagain: {quiz}")
    write("registry/eval_sets/all.yaml", "both: {evals: [quiz, again]}")


def run(model="brief", name="quiz", **keywords):
    return harness.run(name, model, **{"out": "out"} | keywords)


def test_a_reply_keeps_the_time_of_its_successful_attempt(serve):
    serve({"reply": "Yes"}, latency=0.05)
    first, again = ask(cache="all"), ask(cache="all")
    assert again.cached and again.latency_s == first.latency_s >= 0.05
    assert ask(model=spec("py:builtins.str")).latency_s is not None
    assert ask_all(["a"]) == ask_all(["a"])


@pytest.mark.parametrize("seed", range(24))
def test_a_run_passes_its_cap_by_one_call_at_most(seed):
    outcome = drill(seed)
    assert outcome.overshoot_in_calls <= 1 and not outcome.shortened


def test_a_reply_without_usage_does_not_reset_the_cap(serve):
    server = serve({"contains": "q3.", **NO_USAGE})
    for _ in range(3):
        usage = run(max_cost=0.2).figures.usage
    assert 18 <= len(server.requests) <= 20
    assert (usage.calls, usage.estimated_calls) == (len(server.requests), 1)
    assert usage.cost_usd == pytest.approx((usage.calls - 1) * CALL + usage.estimated_usd)
    assert usage.estimated_usd > 0 and usage.output_tokens is None


def test_one_cap_covers_a_set_and_lasts_until_it_is_lifted(serve):
    server = serve()
    run(name="both", max_cost=50.5 * CALL)
    stopped = harness.resume("out")
    assert [part.figures.usage.cost_usd for part in stopped.parts] == [0.4, 0.1]
    assert len(server.requests) == 50
    assert harness.resume("out", max_cost="none").figures.usage.cost_usd == 0.8
    assert len(read_jsonl("out/quiz/ledger.jsonl")) == 1


def test_the_merged_ledger_holds_the_shards_estimates(serve):
    serve({"contains": "q3.", **NO_USAGE})
    shards = [run(shard=f"{n}/2", out=f"shard{n}") for n in (1, 2)]
    usage = harness.merge(shards).figures.usage
    assert usage.estimated_calls == 1
    assert usage.cost_usd == pytest.approx(sum(each.figures.usage.cost_usd for each in shards))


def test_a_run_without_a_ledger_is_counted_by_its_replies(serve):
    server = serve({"contains": "q3.", **NO_USAGE})
    run(max_cost=10.5 * CALL)
    Path("out/ledger.jsonl").unlink()
    usage = harness.resume("out", max_cost=20.5 * CALL).figures.usage
    assert usage.calls == len(server.requests) and 18 <= usage.calls <= 20
    assert usage.estimated_calls == 1 and usage.cost_usd > (usage.calls - 1) * CALL


def test_a_timeout_is_estimated_and_a_refusal_is_free(serve):
    slow = {"contains": "q0.", "delay": 3, "times": 1}
    serve(slow, {"contains": "q1.", "times": 1, **error(500)})
    done = run("hasty", limit=2)
    usage = done.figures.usage
    assert (usage.calls, usage.estimated_calls) == (2, 1)
    assert usage.cost_usd - usage.estimated_usd == pytest.approx(2 * CALL)
    assert "of it estimated, for 1 unreported call" in repr(done)


def test_a_withheld_reply_is_charged_its_reported_usage(serve):
    serve({"contains": "q0.", "reply": "", "finish_reason": "content_filter"})
    usage = run(limit=2).figures.usage
    assert (usage.calls, usage.estimated_calls, usage.cost_usd) == (1, 0, 2 * CALL)


def test_calls_in_flight_at_a_kill_count_at_their_most(serve):
    server = serve({"contains": "q0.", "reply": "x"}, {"delay": 60})
    line = command_line("harness-run", "quiz", "brief", "--max-cost", 5, "--out", "out")
    with subprocess.Popen(line) as process:
        while len(server.requests) < 3 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    [spend] = read_ledger(Path("out")).values()
    assert spend.estimated_calls == len(server.requests) - 1 == 2
    assert spend.most_usd >= 3 * CALL


def test_calls_in_flight_at_a_kill_are_estimated_without_a_cap(serve):
    server = serve({"delay": 60})
    line = command_line("harness-run", "quiz", "brief", "--limit", 3, "--out", "out")
    with subprocess.Popen(line) as process:
        while len(server.requests) < 3 and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    usage = harness.Run("out").figures.usage
    assert (usage.calls, usage.estimated_calls) == (0, 3)
    assert usage.cost_usd == pytest.approx(3 * (4 * 50 + 20 * 250) / 1e6)


def test_one_interrupt_does_not_use_up_a_cap_without_max_tokens(serve):
    server = serve({"contains": "q0.", "reply": "x", "delay": 1})
    line = command_line("harness-run", "quiz", "free-form", "--max-cost", 1, "--out", "out")
    with subprocess.Popen(line) as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    done = harness.resume("out")
    assert done.counts.whole and len(server.requests) == 40
    assert done.figures.usage.estimated_calls == 0


@pytest.mark.parametrize(
    ("model", "cap", "notes"), [("free-form", 1, 1), ("free-form", 10**4, 0), ("brief", 1, 0)]
)
def test_a_note_says_where_max_tokens_would_help(serve, capsys, model, cap, notes):
    server = serve(latency=0.01)
    assert run(model, max_cost=cap, limit=8).figures.samples.whole
    assert capsys.readouterr().err.count("max_tokens would speed it up") == notes
    assert all(("max_tokens" in body) == (model == "brief") for body in server.requests)


def test_after_a_fatal_error_calls_in_flight_are_kept_and_waiting_ones_are_not_sent(serve):
    spent = {"contains": "q0.", "times": 1, "delay": 0.5, **error(402, "Insufficient credit.")}
    server = serve(spent, *({"contains": f"q{n}.", "delay": 1.5} for n in (1, 2, 3)))
    with pytest.raises(harness.HarnessError, match="credit"):
        run(concurrency=4)
    assert len(server.requests) == 4
    assert harness.Run("out").figures.samples.graded == 3
    done = harness.resume("out")
    assert len(server.requests) == 41 and done.figures.usage.cost_usd == 0.4


@pytest.mark.parametrize(("name", "models"), [("both", ["brief"]), ("quiz", ["brief", "hasty"])])
def test_a_member_is_resumed_under_the_whole_runs_cap(serve, name, models):
    server = serve()
    first, second = harness.run(name, models, out="out", max_cost=20.5 * CALL).parts
    for member in (first, second):
        harness.resume(member)
    assert len(server.requests) == 20
    before = second.counts
    done = harness.resume(first, max_cost="none", fail_under=0)
    assert done.counts.whole and done.figures.gate.passed
    assert harness.Run(second).counts == before


def test_no_command_continues_a_member_by_itself(serve):
    serve()
    member = run(name="both", max_cost=5.5 * CALL).members["quiz"]
    with pytest.raises(harness.HarnessError, match="holds its cap"):
        run(out=member.path)
