import asyncio
import json
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import harness
from tests.conftest import CASES, KEY, command, command_line, read_jsonl, write
from tests.scenes import JUDGE, code_words, judged, summary_of, wait_until

pytestmark = pytest.mark.slow

RUN = ["code", "m", "--judge", "j", "--out", "run", "--concurrency", "8", "--cache", "off"]
RECORDS = Path("run/samples.jsonl")


def start(**keywords):
    line = command_line("harness-run", *RUN)
    return subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords
    )


def totals(summary):
    return {key: summary[key] for key in ("samples", "score", "metrics", "usage")}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_only_a_killed_run_repeats_the_calls_in_flight(serve, how):
    server = serve(latency=0.03)
    code_words(300)
    # As a script starts a job in the background.
    process = start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    wait_until(lambda: server.stats.get("judgements", 0) > 50)
    process.send_signal(how)
    _, notes = process.communicate()
    if how != signal.SIGKILL:
        assert process.returncode == 130 and "harness resume run" in notes
    stopped = harness.Run("run")
    assert stopped.state == "interrupted" and stopped.summary["samples"]["unrun"] > 0
    resumed = summary_of("resume", "run", program="harness")
    assert server.stats.get("repeated", 0) <= (16 if how == signal.SIGKILL else 0)
    assert totals(resumed) == totals(harness.run("code", "m", judge="j", cache="off").summary)
    assert not Path("run/replies.jsonl").exists()


def test_a_resumed_run_keeps_its_limits(serve):
    server = serve(latency=0.02)
    code_words(300)
    write("registry/models/m.yaml", "m: &m {price: {input: 10, output: 0}}\nj: *m")
    process = subprocess.Popen(command_line("harness-run", *RUN, "--max-cost", 0.4))
    wait_until(lambda: server.stats.get("judgements", 0) > 20)
    process.kill()
    process.wait()
    usage = summary_of("resume", "run", program="harness", status=3)["usage"]
    assert 0.3 < usage["cost_usd"] <= 0.4001
    assert harness.Run("run").manifest.options == {
        "cache": "off",
        "concurrency": 8,
        "max_cost": 0.4,
    }


def test_a_function_that_must_run_alone_does_so_after_a_resume_too():
    source = """
        import time
        down, held = True, None
        def echo(text):
            global held
            assert not down
            held = text
            time.sleep(0.002)
            return held
    """
    write("lone.py", source)
    rows = [{"input": f"q{i}.", "ideal": f"q{i}."} for i in range(40)]
    run = harness.run({"grader": {"type": "match"}}, "py:lone.echo", data=rows, concurrency=1)
    sys.modules["lone"].down = False
    assert harness.resume(run).score == 1


def test_a_full_disk_loses_only_the_calls_in_flight(serve):
    server = serve()
    code_words(300)
    full = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)))
    _, notes = full.communicate()
    assert full.returncode == 2 and "cannot be written" in notes and "Traceback" not in notes
    assert summary_of(*RUN)["metrics"]["counts/Y"] == 240
    assert server.stats["repeated"] <= 16 and len(read_jsonl(RECORDS)) == 300


def test_two_processes_cannot_write_one_run(serve):
    server = serve(latency=60)
    code_words(5)
    first = start()
    wait_until(lambda: server.stats.get("requests"))
    try:
        assert "another process" in command("harness-run", *RUN, status=2).stderr
        assert harness.Run("run").state == "running"
    finally:
        first.kill()
        first.communicate()


def test_a_failed_judgement_is_retried_without_paying_for_the_answer_again(serve):
    refusal = {"error": {"code": "content_filter", "message": "Filtered."}}
    server = serve({"contains": "tag-good-3", "status": 400, "body": refusal, "times": 1})
    code_words(5)
    assert summary_of(*RUN, status=3)["samples"]["failed"] == 1
    summary = summary_of(*RUN)
    assert (summary["score"]["value"], summary["usage"]["calls"]) == (0.8, 10)
    assert (server.stats["requests"], server.stats["repeated"]) == (11, 0)


def test_a_torn_line_is_redone_and_a_doubled_one_counts_once(serve):
    serve()
    code_words(10)
    whole = summary_of(*RUN)
    lines = RECORDS.read_bytes().splitlines(keepends=True)
    RECORDS.write_bytes(b"".join([lines[0], *lines])[:-200])
    again = summary_of(*RUN)
    assert (again["samples"], again["score"]) == (whole["samples"], whole["score"])
    # The lost sample's two calls were billed twice.
    assert (again["usage"]["calls"], again["usage"]["input_tokens"]) == (20, 22 * 100)
    assert len(read_jsonl(RECORDS)) == 11


def test_a_changed_run_is_refused_and_the_change_is_named(serve):
    serve()
    code_words(5)
    summary_of(*RUN)
    stored = RECORDS.read_bytes(), Path("run/run.json").read_bytes()

    def refusal(*more):
        return command("harness-run", *RUN, *more, status=2).stderr

    assert "was 'j', now 'other'" in refusal("--judge", "other")
    assert "repeats was 1, now 2" in refusal("--repeats", 2)
    rows = read_jsonl("registry/data/code.jsonl")
    write("registry/data/code.jsonl", [{"input": "new", "ideal": "x"}, *rows])
    assert "the data is not the same" in refusal()
    assert "the data is not the same" in command("harness", "resume", "run", status=2).stderr
    write("registry/modelgraded/same.yaml", json.dumps({"same": JUDGE | {"instruction": "Y?"}}))
    assert "instruction" in refusal()
    assert (RECORDS.read_bytes(), Path("run/run.json").read_bytes()) == stored
    assert KEY not in stored[1].decode()


def test_a_folder_with_the_users_own_samples_is_left_alone():
    own = write("data/samples.jsonl", '{"input": "q"}')
    with pytest.raises(harness.HarnessError, match="no run"):
        judged(["Y"], out="data")
    assert own.read_text() == '{"input": "q"}'


def test_a_set_does_not_take_another_runs_records_for_its_members(serve):
    serve()
    code_words(5)
    write("registry/eval_sets/all.yaml", "all: {evals: [code]}")
    harness.run("code", "old", out="results/code")
    with pytest.raises(harness.HarnessError, match="was 'old', now 'new'"):
        harness.run("all", "new", out="results")
    assert harness.Run("results/code").summary["model"] == "old"


def test_a_finished_run_needs_no_key_and_makes_no_call(serve, monkeypatch):
    server = serve()
    code_words(5)
    write("registry/models/m.yaml", f"m: {{base_url: '{server.url}', api_key_env: M_KEY}}")
    monkeypatch.setenv("M_KEY", KEY)
    whole = summary_of(*RUN)
    monkeypatch.delenv("M_KEY")
    assert summary_of(*RUN) == summary_of("resume", "run", program="harness") == whole
    assert "finished already" in command("harness-run", *RUN).stderr
    assert server.stats["requests"] == 10


@pytest.mark.parametrize(
    ("file", "old", "new", "says"),
    [
        ("run.json", '"repeats": 1', '"repeats": 0', "`spec.repeats` is not valid"),
        ("run.json", '"spec"', '"other"', "`spec.eval` is not valid"),
        ("run.json", '"format"', "", "run.json: the file is damaged"),
    ],
)
def test_a_damaged_run_is_an_error(serve, file, old, new, says):
    serve()
    code_words(1)
    path = harness.run("code", "m").path / file
    path.write_text(path.read_text().replace(old, new, 1))
    for again in (harness.resume, harness.regrade):
        with pytest.raises(harness.HarnessError, match=says):
            again(path.parent)


def test_a_run_that_ends_with_nothing_to_store_still_has_its_summary(serve):
    serve()
    code_words(2)
    assert harness.run("code", "gpt-4.1", max_cost=0).summary["samples"]["unrun"] == 2
    assert harness.run("code", "m", shard="3/4").state == "finished"


@pytest.mark.local_model
def test_a_mistyped_local_judge_is_found_before_any_call(serve):
    server = serve()
    code_words(5)
    with pytest.raises(harness.HarnessError, match=r"hf:\./absent"):
        harness.run("code", "m", judge="hf:./absent")
    assert not server.requests


def test_a_run_that_got_no_reply_may_be_replaced(serve):
    serve({"status": 404, "body": {"error": {"code": "model_not_found", "message": "No model."}}})
    code_words(5)
    command("harness-run", "code", "typo", "--out", "run", status=2)
    command("harness-run", "code", "typo", status=2)
    assert list(Path("runs").iterdir()) == []
    serve()
    assert summary_of(*RUN)["score"]["value"] == 0.8


def test_max_cost_stops_cleanly_and_the_run_resumes(serve):
    server = serve(latency=0.01)
    code_words(200)
    write("registry/models/m.yaml", "m: &m {price: {input: 10, output: 0}}\nj: *m")
    stopped = summary_of(*RUN, "--max-cost", 0.1, status=3)
    assert stopped["usage"]["cost_usd"] == pytest.approx(server.stats["requests"] * 0.001)
    assert 0.05 < stopped["usage"]["cost_usd"] <= 0.1001 and stopped["samples"]["unrun"]
    finished = summary_of("resume", "run", "--max-cost", "none", program="harness")
    assert finished["usage"]["cost_usd"] == pytest.approx(0.4) and server.stats["repeated"] == 0


def test_regrading_never_calls_the_model_under_test(serve):
    server = serve(refuse_item=1)
    code_words(10)
    summary_of(*RUN, "--repeats", 2, status=3)
    answered = server.stats["completions"]
    edited = JUDGE | {"choice_scores": {"Y": 10, "N": 0}}
    write("registry/modelgraded/same.yaml", json.dumps({"same": edited}))
    again = summary_of("regrade", "run", program="harness", status=3)
    assert (again["judge"], again["score"]["value"]) == ("j", pytest.approx(70 / 9))
    assert again["samples"] == {"total": 20, "graded": 18, "invalid": 0, "failed": 2}
    other = harness.regrade("run", judge=lambda prompt: "No", spec="correct")
    assert other.score == 0 and server.stats["completions"] == answered


def test_a_regrade_takes_corrected_references_but_no_new_question(capsys):
    entry = "e: {dataset: e.csv, fields: {ideal: %s}, grader: {type: match}}"
    write("registry/evals/e.yaml", entry % "a")
    data = write("registry/data/e.csv", "input,a\nParis,Pariss\nRome,Rome\n")
    run = harness.run("e", str)
    write(data, "input,a,b\nParis,Paris,x\nOslo,Oslo,x\n")
    assert (run.score, harness.regrade(run).score) == (0.5, 1)
    write("registry/evals/e.yaml", entry % "b")
    assert [record.sample["ideal"] for record in harness.regrade(run)] == ["x", "Rome"]
    assert "e.csv no longer has their input: 1." in capsys.readouterr().err
    data.unlink()
    assert harness.regrade(run).score == 0.5
    write("registry/evals/e.yaml", entry.replace("e.csv", "new.csv") % "a")
    write("registry/data/new.csv", "input,a\nParis,Paris\n")
    assert harness.regrade(run).score == 1


def test_a_regrade_keeps_the_order_of_options_that_the_model_saw():
    entry = "e: {dataset: e.jsonl, grader: {type: multiple_choice, seed: %d}}"
    write("registry/evals/e.yaml", entry % 1)
    write("registry/data/e.jsonl", [{"question": "?", "options": list("vwxyz"), "answer": "z"}] * 9)
    run = harness.run("e", lambda prompt: prompt.partition(") z")[0][-1])
    write("registry/evals/e.yaml", entry % 2)
    assert run.score == harness.regrade(run).score == 1


def test_a_regrade_by_a_judge_of_another_field_is_refused():
    run = harness.run(
        "pairwise", str, judge=lambda _: "1", data=[{"input": "q", "completion2": "b"}]
    )
    with pytest.raises(harness.HarnessError, match="no sample has a `completion`"):
        harness.regrade(run, spec=JUDGE | {"prompt": "{completion}"}, judge=str)


def test_a_regrade_counts_its_own_cost_and_points_out_self_judging(serve):
    serve()
    code_words(5)
    write("registry/models/m.yaml", "m: &m {price: {input: 10, output: 0}}\nj: *m")
    first = harness.run("code", "m", judge="j")
    again = harness.regrade(first.path, judge="m").summary
    assert again["usage"]["cost_usd"] == pytest.approx(first.summary["usage"]["cost_usd"] / 2)
    assert "judged its own answers" in again["notes"][0] and "grading's" in again["notes"][1]


def test_rows_given_from_python_can_be_resumed_from_the_command_line(serve):
    refusal = {"error": {"code": "content_filter", "message": "Filtered."}}
    serve({"contains": "item-1", "status": 400, "body": refusal, "times": 1})
    rows = [{"input": f"item-{i}-question", "ideal": f"word{i}"} for i in range(5)]
    harness.run({"grader": {"type": "match"}}, "m", data=rows, out="run")
    moved = Path("run").rename("moved")
    assert summary_of("resume", moved, program="harness")["score"]["value"] == 0.8


def test_run_works_inside_an_event_loop_as_in_a_notebook():
    async def model(question):
        return question.upper()

    async def cell():
        spec, rows = {"grader": {"type": "match"}}, [{"input": "<b>", "ideal": "<B>"}]
        return harness.run(spec, model, data=rows), await harness.arun(spec, model, data=rows)

    blocking, awaited = asyncio.run(cell())
    assert blocking.score == awaited.score == 1 and blocking.path != awaited.path
    assert [row["completion"] for row in blocking.rows()] == ["<B>"]
    assert "1.000" in blocking._repr_html_()


def test_a_run_in_format_1_opens_whole():
    run = harness.Run(shutil.copytree(CASES / "runs" / "format-1", "run"))
    stored = json.loads(Path("run/run.json").read_text())["summary"]
    assert (run.summary["samples"], run.score) == (stored["samples"], 0.8)
    assert run.figures.usage.cost_usd == pytest.approx(stored["usage"]["cost_usd"])
    assert [len(list(record.all_calls())) for record in run] == [2] * 5


@pytest.mark.parametrize("again", ["resume", "regrade"])
def test_a_key_does_not_follow_a_run_to_its_old_address(serve, again):
    old = serve(refuse_item=1)
    code_words(3)
    summary_of(*RUN, status=3)
    sent = len(old.requests)
    serve()
    assert old.url in command("harness", again, "run", status=2).stderr
    assert len(old.requests) == sent


def test_max_cost_caps_the_judge_of_an_app_whose_own_cost_is_unknown(serve, capsys):
    server = serve({"reply": "Y"})
    code_words(50)
    write("registry/models/m.yaml", "j: {price: {input: 10, output: 0}}")
    run = harness.run("code", lambda question: "word", judge="j", max_cost=0.0105, cache="off")
    assert 0 < server.stats["requests"] <= 10 and run.summary["usage"]["cost_usd"] is None
    assert "does not count" in capsys.readouterr().err


def test_a_second_interrupt_ends_the_wait_cleanly(serve):
    server = serve({"delay": 600})
    code_words(20)
    process = start()
    wait_until(lambda: server.requests)
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
    assert process.returncode == 130 and "Traceback" not in process.communicate()[1]
