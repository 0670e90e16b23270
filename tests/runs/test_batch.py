import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

import harness
from harness.scale.batch import api as batch_api
from harness.scale.batch import calls as batch_calls
from harness.scale.batch import rounds as batch_engine
from tests.conftest import KEY, command, command_line, write
from tests.models.test_apis import TOOL, message, response
from tests.runs.batch_server import (
    BatchServer,
    completion,
    converses,
    error,
    usual,
    write_conversations,
)

pytestmark = pytest.mark.slow

LIVE_CALL = (100 * 2 + 20 * 8) / 1e6
COMMAND = ("harness-run", "quiz", "solver", "--batch")


@pytest.fixture(autouse=True)
def server(monkeypatch):
    server = BatchServer()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(batch_engine, "FIRST_POLL_S", 0.001)
    monkeypatch.setattr(batch_engine, "LONGEST_POLL_S", 0.005)
    price = "{price: {input: 2, output: 8}}"
    write("registry/models/all.yaml", f"solver: {price}\njudge: {price}")
    write("registry/data/quiz.jsonl", [{"input": f"q{n}", "ideal": "x"} for n in range(20)])
    quiz = "{dataset: quiz.jsonl, grader: {type: judge, spec: correct, model: judge}}"
    write("registry/evals/all.yaml", f"quiz: {quiz}\nagain: {quiz}")
    yield server
    server.shutdown()
    server.server_close()


def run(model="solver", **keywords):
    return harness.run("quiz", model, **{"batch": True, "out": "out"} | keywords)


def called_live(server):
    return [body["model"] for body in server.live]


def is_whole(done):
    return done.summary["samples"]["graded"] == 20 and done.score == 0.8


def test_two_rounds_give_the_live_records_at_half_the_price(server):
    batched = run(cache="off")
    assert (server.sizes("solver"), server.sizes("judge")) == ([19], [19])
    assert called_live(server) == ["solver", "judge"]
    submitted = [*server.sent("solver")[0], *server.sent("judge")[0], *server.live]
    server.live.clear()
    live = run(batch=False, out="live", cache="off")
    assert batched.summary["usage"]["cost_usd"] == pytest.approx((2 + 38 / 2) * LIVE_CALL)
    for ours, theirs in zip(batched, live, strict=True):
        for call in ours.all_calls():
            call.reply.cost_usd *= 2 if ours.row else 1  # The first sample went live.
        assert ours == theirs
    assert sorted(map(json.dumps, submitted)) == sorted(map(json.dumps, server.live))
    assert is_whole(batched)
    assert {path.name for path in Path("out").glob("[!.]*")} == {
        "run.json",
        "samples.jsonl",
        "ledger.jsonl",
    }


def test_a_follow_up_is_a_third_round(server):
    def vague(body):
        first_try = body["model"] == "judge" and len(body["messages"]) == 1
        return completion("Hm.") if first_try and "wrong" in str(body) else usual(body)

    server.answer = vague
    assert is_whole(run())
    assert server.sizes("judge") == [19, 3]


def test_cached_judgements_are_not_submitted(server):
    run(limit=15, out="first")
    assert run().summary["usage"]["cached"] == 15
    assert (server.sizes("solver"), server.sizes("judge")) == ([14, 19], [14, 4])


def test_a_function_runs_live_and_once(server):
    asked = []
    done = run(lambda prompt: asked.append(prompt) or "right")
    assert (done.score, len(asked), len(server.batches)) == (1, 20, 1)


def test_a_set_shares_its_batches_and_equal_prompts_get_their_own_replies(server):
    write("registry/eval_sets/all.yaml", "both: {evals: [quiz, again]}")
    done = harness.run("both", "solver", batch=True, repeats=2, cache="off")
    assert (server.sizes("solver"), server.sizes("judge")) == ([79], [79])
    assert done.summary["samples"]["graded"] == 80


def test_files_stay_within_the_limits(server, monkeypatch):
    monkeypatch.setattr(batch_calls, "MOST_REQUESTS", 8)
    monkeypatch.setattr(batch_calls, "MOST_BYTES", 2500)
    assert is_whole(run())
    assert server.sizes("solver") == [8, 8, 3]
    assert sum(server.sizes("judge")) == 19
    assert max(len(server.files[b.input_file_id]) for b in server.batches.values()) <= 2500


@pytest.mark.parametrize("at_once", [False, True])
def test_batches_shrink_to_the_accounts_queue(server, at_once):
    server.most_queued, server.refuses_at_once = 6, at_once
    assert is_whole(run())
    assert sum(server.sizes("solver")) == sum(server.sizes("judge")) == 19
    assert len(server.lines) <= 12


def test_a_queue_that_others_have_filled_is_waited_for(server):
    server.most_queued, server.refuses_at_once = 0, True

    def free_the_queue(route):
        if list(server.files.values()).count(None) == 5:  # Each refused file is deleted.
            server.most_queued = None

    server.before = free_the_queue
    assert is_whole(run())
    assert sum(server.sizes("solver")) == 19 and len(server.batches) < 25


def test_files_expire_where_the_server_lets_them(server):
    assert is_whole(run()) and server.expiries == [30 * 24 * 3600] * 4
    refusals = [(400, error("Unknown parameter: 'output_expires_after'."))]
    server.before = lambda route: route == "POST /v1/batches" and refusals and refusals.pop()
    assert is_whole(run(out="second")) and server.expiries[-2:] == [None, None]


def reasons(body):
    if "max_tokens" in body:
        return 400, error("Use 'max_completion_tokens'.", "unsupported_parameter", "max_tokens")
    return refuses_temperature(body)


def test_what_a_model_refuses_costs_no_round(server):
    server.answer = reasons
    write("registry/models/more.yaml", "brief: {params: {max_tokens: 900}}")
    assert is_whole(run("brief"))
    assert (server.sizes("brief"), server.sizes("judge")) == ([19], [19])
    assert server.sent("brief")[0][0]["max_completion_tokens"] == 900


def takes_tools_only_on_responses(body):
    if "input" in body:
        return 200, response(message("right"))
    if "tools" in body:
        return 400, error("To use function tools with reasoning, use /v1/responses.")
    return completion("Answer: Yes")


@pytest.mark.parametrize("takes_only_batches", [False, True])
def test_calls_with_tools_get_a_batch_of_their_own_on_responses(server, takes_only_batches):
    server.answer, server.takes_only_batches = takes_tools_only_on_responses, takes_only_batches
    rows = [{"input": f"q{n}", "ideal": "x"} for n in range(10)]
    write("registry/data/quiz.jsonl", rows)
    plain = {"dataset": "quiz.jsonl", "grader": {"type": "exact"}}
    write("registry/evals/all.yaml", json.dumps({"a": plain, "b": plain | {"tools": [TOOL]}}))
    write("registry/eval_sets/all.yaml", "both: {evals: [a, b]}")
    assert harness.run("both", "solver", batch=True).counts.graded == 20
    routes = [batch.endpoint for batch in server.batches.values()]
    assert sorted(routes) == ["/v1/chat/completions", "/v1/responses"]
    assert server.sizes("solver") == ([20, 10] if takes_only_batches else [9, 9])


def test_a_deployment_that_takes_only_batches_learns_from_them(server):
    server.answer, server.takes_only_batches = reasons, True
    write("registry/models/more.yaml", "brief: {params: {max_completion_tokens: 900}}")
    assert is_whole(run("brief"))
    assert (server.sizes("brief"), server.sizes("judge")) == ([20], [20, 20])


def test_a_first_prompt_that_is_too_long_leaves_the_trial_to_the_next(server):
    too_long = 400, error("Too long.", "context_length_exceeded")
    server.answer = lambda body: too_long if "q0" in str(body) else usual(body)
    assert (run().counts.failed, server.sizes("solver")) == (1, [18])


@pytest.mark.parametrize("refused", [False, True])
def test_a_long_judge_prompt_is_not_written_to_the_providers_cache(server, refused):
    def answer(body):
        if refused and "prompt_cache_options" in body:
            return 400, error("Unknown parameter.", "unknown_parameter", "prompt_cache_options")
        return usual(body)

    server.answer = answer
    rows = [{"input": "Why? " * 1000 + f"q{n}", "ideal": "x"} for n in range(20)]
    write("registry/data/quiz.jsonl", rows)
    assert is_whole(run())
    [judged] = server.sent("judge")
    settings = [body.get("prompt_cache_options") for body in judged]
    assert settings == [None if refused else {"mode": "explicit"}] * 19
    assert "breakpoint" not in str(judged) and "prompt_cache" not in str(server.sent("solver"))


def test_turns_tools_and_several_graders_give_the_live_records(server):
    write_conversations()
    server.answer = converses
    batched = harness.run("agent", "solver", batch=True, cache="off", max_cost=10)
    assert (server.sizes("solver"), server.sizes("judge")) == ([6, 5], [5])
    assert [each.score.value for each in batched.figures.graders.values()] == [1, 1, 1]
    assert batched.figures.usage.cost_usd == pytest.approx((2 + 16 / 2) * LIVE_CALL)
    for ours, theirs in zip(batched, harness.run("agent", "solver", cache="off"), strict=True):
        assert (ours.sample, ours.outputs) == (theirs.sample, theirs.outputs)


def test_a_result_that_several_passes_read_is_charged_once(server):
    steps = "{class: 'evals.completion_fns.cot:ChainOfThoughtCompletionFn', args: %s}"
    steps %= "{cot_completion_fn: solver, extract_completion_fn: solver}"
    write("registry/completion_fns/all.yaml", f"steps: {steps}")
    done = run("steps", max_cost=100, cache="off")
    assert server.sizes("solver") == [20, 19] and called_live(server) == ["solver", "judge"]
    assert done.figures.usage.cost_usd == pytest.approx((2 + 58 / 2) * LIVE_CALL)


def test_long_replies_pass_the_cap_by_one_call_at_most(server):
    bills = []

    def short_then_long(body):
        status, reply = usual(body)
        reply["usage"] = {"prompt_tokens": 100, "completion_tokens": 32_768 if bills else 5}
        share = 1 if any(body is each for each in server.live) else 0.5
        bills.append(share * (100 * 2 + reply["usage"]["completion_tokens"] * 8) / 1e6)
        return status, reply

    server.answer = short_then_long
    for _ in range(2):
        assert run(max_cost=1).figures.usage.cost_usd == pytest.approx(sum(bills))
    assert 1 - max(bills) <= sum(bills) <= 1 + max(bills)


def test_a_queue_that_stays_full_stops_the_run(server, monkeypatch):
    monkeypatch.setattr(batch_api, "_LONGEST_PATIENCE", 2)
    server.most_queued = 0
    with pytest.raises(harness.HarnessError, match="queue is full"):
        run()
    server.most_queued = None
    assert is_whole(harness.resume("out", batch=True))


@pytest.mark.parametrize(
    ("ending", "sizes"),
    [("expired", [19, 10]), ("cancelled", [19, 10]), ("server_error", [19, 19])],
)
def test_only_what_a_batch_left_undone_is_submitted_again(server, ending, sizes):
    server.endings = [ending]
    assert is_whole(run())
    assert server.sizes("solver") == sizes


@pytest.mark.parametrize(
    ("reply", "sizes"),
    [
        ((500, error("Oops.")), [19, 1, 1]),
        ((200, {"choices": []}), [19, 1, 1]),
        ((400, error("Oops.", "context_length_exceeded")), [19]),
    ],
)
def test_a_call_that_keeps_failing_fails_its_sample_until_a_resume(server, reply, sizes):
    server.answer = lambda body: reply if body["messages"][0]["content"] == "q7" else usual(body)
    assert [record.id for record in run() if record.status == "failed"] == ["7"]
    assert server.sizes("solver") == sizes
    server.answer = usual
    assert is_whole(harness.resume("out", batch=True))
    assert server.asked("solver") == 1 + sum(sizes) + 1


def test_damaged_and_foreign_lines_are_passed_over(server):
    junk = b'[]\n\xff\n{"custom_id": "other"}\n{"custom_id": 1, "response": 3}\n'
    server.before = lambda route: "file-1/" in route and (200, junk + server.files["file-1"][9:])
    assert is_whole(run())
    assert server.sizes("solver") == [19, 1]


def test_an_output_file_that_comes_late_is_waited_for(server):
    late = {"output_file_id": None, "request_counts": {"total": 20, "completed": 20, "failed": 0}}
    changes = [late] * 3

    def without_the_file(route):
        batch = server.batches.get(route.rpartition("/")[2])
        return batch and batch.output_file_id and changes and (200, dict(batch) | changes.pop())

    server.after = without_the_file
    assert is_whole(run())
    assert (server.sizes("solver"), changes) == ([19], [])


def refuses_temperature(body):
    if "temperature" in body:
        return 400, error("Unsupported value.", "unsupported_value", "temperature")
    return usual(body)


def test_a_refused_default_is_left_out_even_across_a_stop(server):
    server.answer = refuses_temperature
    server.before = lambda route: route == "GET /v1/batches/batch_1" and (401, error("No."))
    with pytest.raises(harness.HarnessError, match="refused the key"):
        run()
    server.before = lambda route: None
    done = harness.resume("out")
    assert is_whole(done)
    assert (server.sizes("judge"), called_live(server)) == ([19], ["solver", "judge", "judge"])
    assert "Left out temperature, which the judge judge refuses." in done.summary["notes"]


def test_a_refused_setting_of_the_users_stops_the_run(server):
    write("registry/models/warm.yaml", "warm: {params: {temperature: 0.5}}")
    server.answer = refuses_temperature
    with pytest.raises(harness.HarnessError, match="refuses the setting 'temperature'"):
        run("warm")


@pytest.mark.parametrize("hook", ["before", "after"])
@pytest.mark.parametrize("route", ["POST /v1/files", "POST /v1/batches", "GET /v1/files/"])
def test_a_lost_request_or_answer_buys_nothing_twice(server, hook, route):
    errors = [(502, error("Bad gateway."))] * 2
    setattr(server, hook, lambda asked: asked.startswith(route) and errors and errors.pop())
    assert is_whole(run())
    assert (server.sizes("solver"), server.sizes("judge")) == ([19], [19])


@pytest.mark.parametrize(
    ("lacks", "status", "cause"),
    [
        ("/files", 404, "takes no batch"),
        ("/files", 400, "takes no batch"),
        ("/files", 500, "in a row"),
        ("/batches", 404, "takes no batch"),
    ],
)
def test_a_server_without_batches_leaves_a_run_that_can_finish_live(server, lacks, status, cause):
    server.before = lambda route: lacks in route and (status, error(f"No, {KEY}."))
    with pytest.raises(harness.HarnessError, match=cause) as raised:
        run()
    assert KEY not in str(raised.value)
    assert is_whole(run(batch=False))


def test_an_unknown_model_stops_the_run(server):
    server.endings = ["model_not_found"]
    with pytest.raises(harness.HarnessError, match="was not found"):
        run("typo")
    assert is_whole(run(out="again"))


def test_a_dry_run_shows_the_batch_price():
    live, batched = (
        json.loads(command(*line, "--dry-run", "--json").stdout)["cost_usd"]
        for line in (COMMAND[:-1], COMMAND)
    )
    assert batched == pytest.approx([cost / 2 for cost in live])


def test_a_kill_between_submitting_and_saving_submits_nothing_twice(server):
    with subprocess.Popen(command_line(*COMMAND, "--out", "out")) as process:
        server.after = lambda route: process.kill() if route == "POST /v1/batches" else None
    server.after = lambda route: None
    assert (process.returncode, server.sizes("solver")) == (-signal.SIGKILL, [19])
    for _ in range(3):  # Other batches of the account, so that ours is on the second page.
        server.batches[f"batch_{len(server.batches)}"] = server.batches["batch_0"].model_copy(
            update={"id": f"batch_{len(server.batches)}", "input_file_id": "", "status": "failed"}
        )
    assert is_whole(run())
    assert (server.sizes("solver"), server.sizes("judge")) == ([19], [19])


@pytest.mark.parametrize("batch", [True, False])
def test_an_interrupted_run_collects_its_batch(server, batch):
    server.paused = True
    with subprocess.Popen(command_line(*COMMAND), stderr=subprocess.PIPE, text=True) as process:
        while not server.batches and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "harness resume runs/" in process.stderr.read()
    assert process.returncode == 130
    server.paused = False
    [folder] = Path("runs").iterdir()
    command(*COMMAND) if batch else command("harness", "resume", folder, "--no-batch")
    assert is_whole(harness.Run(folder))
    assert server.sizes("solver") == [19]
    assert called_live(server) == ["solver"] + ["judge"] * (1 if batch else 20)


@pytest.mark.parametrize("calls", [0.01, 3, 25])
@pytest.mark.parametrize("judge", ["judge", "elsewhere"])
def test_max_cost_holds_and_a_resume_buys_the_rest(server, calls, judge):
    entry = {"provider": "ollama", "model": "judge", "base_url": server.url}
    entry |= {"api_key_env": "OPENAI_API_KEY", "price": {"input": 1, "output": 4}}
    write("registry/models/more.yaml", json.dumps({"elsewhere": entry}))

    stopped = run(max_cost=calls * LIVE_CALL / 2, judge=judge)
    # In batched calls. The live ones to `solver` and `judge` cost twice as much.
    billed = server.asked("solver") + server.asked("judge")
    billed += sum(name in ("solver", judge) for name in called_live(server))
    assert calls - 3 <= billed <= calls + 1
    assert stopped.summary["usage"]["cost_usd"] == pytest.approx(billed * LIVE_CALL / 2)
    assert stopped.summary["samples"]["graded"] >= calls / 2 - 3
    assert is_whole(harness.resume("out", batch=True, max_cost=100))
    assert (server.asked("solver"), server.asked("judge")) == (20, 20)


def test_an_ample_max_cost_adds_no_round(server):
    assert is_whole(run(max_cost=10))
    assert len(server.batches) == 2


def test_a_regrade_can_be_batched(server):
    run(batch=False, cache="off")
    done = command("harness", "regrade", "out", "--batch", "--json")
    assert json.loads(done.stdout)["score"]["value"] == 0.8
    assert (server.sizes("solver"), server.sizes("judge")) == ([], [19])


def test_a_damaged_file_is_an_error():
    write("out/batches.sqlite", "not a database, though long enough to be taken for one")
    with pytest.raises(harness.HarnessError, match=r"batches\.sqlite: cannot be used"):
        run()


def test_a_members_resume_collects_its_tables_batches_and_stays_batched(server):
    line = command_line("harness-run", "quiz", "solver", "judge", "--batch", "--out", "out")
    with subprocess.Popen(line) as process:
        server.after = lambda route: process.kill() if route == "POST /v1/batches" else None
    server.after = lambda route: None
    assert is_whole(harness.resume(harness.Run("out").members["solver"]))
    assert (server.sizes("solver"), server.asked("solver")) == ([19], 20)


def test_the_first_round_keeps_room_for_the_judge(server):
    brief = {"price": {"input": 2, "output": 8}, "params": {"max_tokens": 20}}
    write("registry/models/all.yaml", json.dumps({"solver": brief, "judge": brief}))
    stopped = run(max_cost=20 * LIVE_CALL / 2)
    answers, verdicts = map(server.asked, ("solver", "judge"))
    assert answers == verdicts == stopped.figures.samples.graded >= 8
    assert server.sizes("solver")[0] <= 10


def test_a_request_with_a_secret_is_submitted_but_not_stored(server):
    write("registry/data/quiz.jsonl", [{"input": f"q{n} {KEY}", "ideal": "x"} for n in range(20)])
    with subprocess.Popen(command_line(*COMMAND, "--out", "out")) as process:
        server.after = lambda route: process.kill() if route == "POST /v1/batches" else None
    server.after = lambda route: None
    assert KEY in str(server.sent("solver"))
    assert KEY.encode() not in Path("out/batches.sqlite").read_bytes()
    assert harness.resume("out").counts.graded == 20
    assert server.sizes("solver") == [19] and KEY not in str(server.sent("judge"))
