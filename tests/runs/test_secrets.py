"""No secret is written, printed, or sent to a judge or a writer."""

import json
import os
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.cli.main import COMMANDS
from harness.secrets import scrub_json, scrub_message, scrub_value
from tests.conftest import command, write
from tests.runs import secrets_drill

pytestmark = pytest.mark.slow

MARK = "Zq81xK40pW7m"
"""Every planted secret has this, which no quoting changes."""
SECRETS = [f"sk-{MARK}", f"-----BEGIN-----\n{MARK}\n-----END-----", f'ü"{MARK}\\/&', f"{MARK}'\"😀"]
JUDGED = {"grader": {"type": "judge", "spec": "relevance"}}


def leaking_files():
    files = (each for each in Path().rglob("*") if each.is_file() and each.name != "data.jsonl")
    return [str(file) for file in files if MARK.encode() in file.read_bytes()]


def conversation(secret):
    arguments = json.dumps({"key": secret})
    call = {"id": "c", "type": "function", "function": {"name": "login", "arguments": arguments}}
    return [
        {"role": "user", "content": f"Log in with {secret}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": json.dumps({"echo": arguments})},
        {"role": "assistant", "content": f"Done: {secret!r} at /?k={quote(secret, safe='')}"},
    ]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_in_a_log_reaches_no_judge_file_or_output(serve, monkeypatch, secret):
    serve({"reply": "Yes"})  # Its log of requests is among the files.
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    write("data.jsonl", [{"messages": conversation(secret), "note": {secret: secret}}])
    lines = ["harness-run task-completion --data data.jsonl --judge j --out run"]
    lines += [f"{lines[0]} --dry-run", "harness regrade run --judge other --json"]
    lines += [f"harness report run -o report.{ending}" for ending in ("html", "csv", "xml", "md")]
    lines += ["harness labels run -o sheet.csv"]
    printed = [command(*line.split()) for line in lines]
    assert not [done.args for done in printed if MARK in done.stdout + done.stderr]
    assert leaking_files() == [] and "[key]" in Path("run/samples.jsonl").read_text()


def test_no_command_leaks_a_secret_from_any_place():
    outcome = secrets_drill.drill(seed=0)
    assert outcome.leaks == []
    assert outcome.reached_model == {"input", "system message", "parameter"}


def test_the_drill_runs_every_command():
    assert {line.split()[0] for line in secrets_drill.COMMANDS} | {"view"} == set(COMMANDS)


def test_a_piece_of_a_secret_leaves_a_message_but_leaves_data_only_beside_the_whole(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := f"{MARK}.{MARK[::-1]}")
    assert scrub_message(f"the label '{MARK}...") == "the label '[key]..."
    assert scrub_value([secret, f"read as {MARK}"]) == ["[key]", "read as [key]"]
    assert scrub_value([f"{MARK}.another"]) == [f"{MARK}.another"]


def test_the_model_under_test_gets_its_input_unchanged(serve, monkeypatch):
    server = serve({"reply": "Yes"})
    monkeypatch.setenv("DEPLOY_TOKEN", SECRETS[0])
    harness.run(JUDGED, "m", judge="j", data=[{"input": SECRETS[0]}])
    assert [MARK in str(request) for request in server.requests] == [True, False]


def test_a_token_that_the_app_renews_is_removed_too(monkeypatch):
    monkeypatch.setenv("APP_TOKEN", "not yet")

    def app(prompt):
        before, os.environ["APP_TOKEN"] = os.environ["APP_TOKEN"], f"{prompt}-{MARK}"
        return f"{before} {os.environ['APP_TOKEN']}"

    rows = [{"input": f"q{number}", "ideal": "x"} for number in range(3)]
    harness.run({"grader": {"type": "exact"}}, app, data=rows, concurrency=1)
    assert leaking_files() == []


def test_an_error_does_not_show_a_decoded_password(monkeypatch):
    password = f"p@ss/{MARK}"
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{quote(password, safe='')}@db/main")

    def app(prompt):
        raise ConnectionError(f"no login with {password}")

    run = harness.run({"grader": {"type": "exact"}}, app, data=[{"input": "q", "ideal": "x"}])
    assert "no login with [key]" in str(run) and leaking_files() == []


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8))
def test_any_secret_is_found_inside_json_inside_json(odd):
    secret = f"{MARK}{odd}{MARK[::-1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOME_TOKEN", secret)
        line = json.dumps({"arguments": json.dumps({"key": secret}), "other": 1.5}).encode()
        assert json.loads(scrub_json(line)) == {"arguments": '{"key": "[key]"}', "other": 1.5}


def test_a_rule_sees_the_true_answer(monkeypatch):
    monkeypatch.setenv("PASSWORD_RESET_LINK", link := f"https://example.com/reset/{MARK}")
    graders = {"right": {"type": "exact"}, "leaks": {"type": "regex", "pattern": MARK[:6]}}
    data = write("data.jsonl", [{"input": "q", "ideal": link}])
    write("app.py", "import os\ndef answer(prompt): return os.environ['PASSWORD_RESET_LINK']")
    for _ in "12":
        run = harness.run({"graders": graders}, "py:app.answer", data=data, cache="all")
        assert (run.score, run.figures.secrets_removed) == (1, 1)
    assert leaking_files() == []


def test_a_scrubbed_run_is_regraded_and_serves_as_a_baseline(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := SECRETS[0])
    texts = [f"{number} {secret}" for number in range(3)]
    data = write("data.jsonl", [dict.fromkeys(["input", "completion", "ideal"], t) for t in texts])
    exact = {"grader": {"type": "exact"}}
    run = harness.run(exact, data=data)
    again = harness.regrade(harness.regrade(run))
    assert (run.score, again.score, again.figures.secrets_removed) == (1, 1, 3)
    assert harness.run(exact, data=data, baseline=run).figures.baseline.n == 3
    changed = harness.regrade(run, graders={"new": {"type": "includes"}})
    assert {(each.status, "secret" in each.grades["new"].reason) for each in changed} == {
        ("invalid", True)
    }


def test_a_new_judge_does_not_void_a_cascades_rule(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := SECRETS[0])
    rows = [{"input": "q", "completion": f"{text} {secret}", "ideal": "x"} for text in "xy"]
    judge = {"type": "judge", "spec": "correct"}
    cascade = {"grader": {"type": "cascade", "rule": {"type": "match"}, "judge": judge}}
    run = harness.run(cascade, data=rows, judge=lambda prompt: "Yes")
    again = harness.regrade(run, judge=lambda prompt: "No")
    assert [record.score for record in (*run, *again)] == [1, 1, 1, 0]


def test_a_secret_in_the_reference_alone_stops_no_new_rule(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := SECRETS[0])
    data = write("data.jsonl", [{"input": "q", "completion": "no", "ideal": secret}])
    run = harness.run({"grader": {"type": "exact"}}, data=data)
    assert harness.regrade(run, graders={"new": {"type": "includes"}}).counts.graded == 1


def test_a_stop_before_the_judge_hides_no_leak(serve, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := SECRETS[0])
    serve({"contains": "attempt an answer", "reply": "Yes"}, {"reply": secret})
    write(
        "registry/models/all.yaml",
        "m: {price: {input: 0, output: 0}}\nj: {price: {input: 9, output: 9}}",
    )
    graders = {"leaks": {"type": "regex", "pattern": "sk-"}, "relevant": JUDGED["grader"]}
    run = harness.run({"graders": graders}, "m", judge="j", data=[{"input": "q"}], max_cost=0)
    assert run.counts.unrun and harness.resume(run, max_cost="none").score == 1
