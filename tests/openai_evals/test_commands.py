import itertools
import json
import os
import statistics
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.registry.registry import Registry
from tests.conftest import CASES, KEY, command, read_jsonl, write

pytestmark = pytest.mark.slow

KIT = CASES / "openai-evals"
SECRET = "sk-literal-77aa1c"
RECORD = ("--record_path", "out.jsonl")
MATCH = "evals.elsuite.basic.match:Match"


def report(path="out.jsonl"):
    return read_jsonl(path)[1]["final_report"]


def events(kind):
    return [line for line in read_jsonl("out.jsonl") if line.get("type") == kind]


def entry(folder, name, class_, **args):
    write(f"registry/{folder}/{name}.yaml", json.dumps({name: {"class": class_, "args": args}}))


def stored_text():
    files = [*Path("runs").rglob("*.json*"), Path("out.jsonl")]
    return "".join(file.read_text() for file in files)


def test_the_installed_commands_work_with_no_key_and_no_registry(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = command("oaieval", "dummy", "test-match", "--user", "kim")
    assert "Final report:\naccuracy: 0.0\n" in done.stderr
    [record] = Path("evallogs").glob("*_dummy_test-match.jsonl")
    assert read_jsonl(record)[0]["spec"]["created_by"] == "kim"
    assert "test-match" in command("oaievalset", "dummy", "test").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--no-local-run"], "Snowflake is not supported"),
        (["--http-run"], "over HTTP"),
        (["--max_samples", "0"], "above 0"),
        (["--extra_eval_params", "oops"], "key=value"),
        (["--extra_eval_params", "num_few_shot=1"], "needs `few_shot_jsonl`"),
        (["--record_path", "."], "cannot be written"),
    ],
)
def test_a_bad_flag_is_found_before_any_call(arguments, message, oaieval, sent, capsys):
    assert (oaieval("gpt-4", "kit-match", *arguments), sent()) == (2, [])
    assert message in capsys.readouterr().err


def test_a_dry_run_calls_the_model_and_writes_no_record(oaieval, sent):
    assert oaieval("gpt-4", "kit-gz", "--dry-run", *RECORD, "--log_to_file", "logs/a.log") == 0
    assert (len(sent()), Path("out.jsonl").exists()) == (3, False)
    assert "accuracy: 0.66" in Path("logs/a.log").read_text()


@pytest.mark.parametrize(
    ("variable", "value", "peak"), [("THREADS", 2, 2), ("SEQUENTIAL", "yes", 1)]
)
def test_the_variables_limit_open_requests(variable, value, peak, oaieval, serve, monkeypatch):
    server = serve(latency=0.03)
    monkeypatch.setenv(f"EVALS_{variable}", str(value))
    assert oaieval("gpt-4", "kit-match") == 0
    assert 1 <= server.stats["peak_inflight"] <= peak


def test_a_failed_sample_is_an_error_event_and_no_wrong_answer(oaieval, serve):
    refusal = {"contains": "[d1]", "reply": None, "finish_reason": "content_filter"}
    serve(refusal, {"contains": "", "reply": "1"})
    assert oaieval("gpt-4", "kit-gz", *RECORD) == 3
    assert (report()["accuracy"], report()["failed_samples"]) == (0.5, 1)
    assert [event["sample_id"] for event in events("error")] == ["kit-gz.dev.1"]


def test_the_spread_is_that_of_all_halves(oaieval, sent):
    oaieval("gpt-4", "kit-match", *RECORD)
    correct = [event["data"]["correct"] for event in events("match")]
    halves = map(statistics.fmean, itertools.combinations(correct, len(correct) // 2))
    assert report()["boostrap_std"] == pytest.approx(statistics.pstdev(halves))
    oaieval("gpt-4", "kit-match", "--max_samples", 1, *RECORD)
    assert report()["boostrap_std"] is None


def test_a_set_resumes_and_retries_what_could_not_run(oaieval, sent):
    write("registry/eval_sets/s.yaml", "s: {evals: [late.v0, kit-gz]}")
    entry("evals", "late.v0", MATCH, samples_jsonl="late.jsonl")

    def run(*flags):
        return oaieval("gpt-4", "s", *RECORD, *flags, program="oaievalset"), len(sent())

    assert run() == (2, 0)
    assert run("--no-exit-on-error") == (2, 3)
    write("late.jsonl", [{"input": "[d0]", "ideal": "1"}])
    assert run() == (0, 4)
    assert sum("final_report" in line for line in read_jsonl("out.jsonl")) == 2
    assert run("--no-resume", "--max_samples", 1) == (0, 6)
    assert run("--no-resume") == (0, 10)
    assert oaieval("gpt-4", "no-such-set", program="oaievalset") == 2


def test_match_with_solvers_takes_numpys_rows(oaieval, serve):
    server = serve({"contains": "", "reply": "Tub"})
    write("rows.jsonl", [{"input": str(row), "ideal": "tub"} for row in range(20)])
    args = {"samples_jsonl": "rows.jsonl", "task_description": "task.txt", "n_samples": 4}
    write("task.txt", "Say where.")
    entry("evals", "tom.v0", "evals.elsuite.basic.match_with_solvers:MatchWithSolvers", **args)
    assert oaieval("gpt-4", "tom.v0", "--seed", 5, *RECORD) == 0
    asked = {tuple(m["content"] for m in request["messages"]) for request in server.requests}
    assert asked == {("Say where.", str(r)) for r in np.random.RandomState(5).permutation(20)[:4]}
    assert (report()["accuracy"], report()["bootstrap_std"]) == (1, 0)


@pytest.mark.parametrize(
    ("class_", "message"),
    [
        ("evals.elsuite.bluff.eval:BluffEval", "{type: python}"),
        ("evals.elsuite.basic.match.Match", f"did you mean '{MATCH}'"),
    ],
)
def test_another_class_is_named_with_what_to_use(class_, message, oaieval, capsys):
    entry("evals", "other.v0", class_)
    assert oaieval("dummy", "other.v0") == 2
    error = capsys.readouterr().err
    assert f"other.v0.yaml:1: the class {class_} is not supported" in error
    assert message in error


def test_completion_args_are_request_fields_and_a_key_is_not(oaieval, sent):
    args = f"temperature=0.5,api_key={SECRET}"
    assert oaieval("gpt-4o", "kit-gz", "--completion_args", args, *RECORD) == 0
    assert {(r["temperature"], "api_key" in r) for r in sent()} == {(0.5, False)}
    assert SECRET not in stored_text()


def test_an_endpoint_entry_gets_only_its_own_key(oaieval, serve):
    other = serve({"contains": "", "reply": "1"})
    serve()
    chat = "evals.completion_fns.openai:OpenAIChatCompletionFn"
    args = {"model": "m", "api_base": other.url, "extra_options": {"temperature": 0.9}}
    entry("completion_fns", "keyed", chat, api_key=SECRET, **args)
    entry("completion_fns", "keyless", chat, **args)
    assert oaieval("keyed", "kit-gz", *RECORD) == 0
    assert {(r["model"], r["temperature"]) for r in other.requests} == {("m", 0.9)}
    assert SECRET not in stored_text() and KEY not in stored_text()
    assert os.environ[Registry().model("keyed").api_key_env] == SECRET
    assert Registry().model("keyless").api_key_env is None


def test_a_legacy_model_gets_text(oaieval, sent):
    assert oaieval("gpt-3.5-turbo-instruct", "kit-gz") == 0
    assert "[d0] One?" in [request["prompt"] for request in sent()]


def test_chain_of_thought_reasons_and_then_answers(oaieval, serve, capsys):
    server = serve({"contains": "Hmm.", "reply": "1"}, {"contains": "", "reply": "Hmm."})
    entry("completion_fns", "cot", "evals.completion_fns.cot:ChainOfThoughtCompletionFn")
    assert oaieval("cot", "kit-gz", "--completion_args", "cot_completion_fn=m", *RECORD) == 0
    assert (len(server.requests), report()["accuracy"]) == (6, pytest.approx(1 / 3))
    assert report()["usage_prompt_tokens"] == 600
    entry(
        "completion_fns",
        "cot",
        "evals.completion_fns.cot:ChainOfThoughtCompletionFn",
        cot_completion_fn="cot",
    )
    assert oaieval("cot", "kit-gz") == 2
    assert "its own inner model" in capsys.readouterr().err


def test_a_users_own_class_runs_without_edits():
    write(
        "mine.py",
        """
        from evals.api import CompletionFn, CompletionResult
        from evals.prompt.base import CompletionPrompt
        from evals.record import record_sampling

        class Result(CompletionResult):
            def __init__(self, text):
                self.text = text
            def get_completions(self):
                return [self.text]

        class Fn(CompletionFn):
            def __init__(self, say, api_key, registry):
                self.say = say if api_key.startswith("sk-literal") else "no key"
            def __call__(self, prompt, temperature):
                text = CompletionPrompt(prompt).to_formatted_prompt()
                record_sampling(prompt=text, sampled=self.say)
                if text == "[d1] Two?":
                    raise ValueError("broken")
                return Result(self.say)
        """,
    )
    entry("completion_fns", "mine", "mine:Fn", say="0", api_key=SECRET)
    flags = ["--registry_path", KIT, "--completion_args", "say=1", *RECORD]
    command("oaieval", "mine", "kit-gz", *flags, status=3)
    assert report()["accuracy"] == 0.5
    assert "ValueError: broken" in events("error")[0]["data"]["message"]
    assert SECRET not in stored_text()


def test_a_regrade_keeps_the_extra_eval_params(serve, oaieval):
    serve({"reply": "PARIS"})
    entry = "e.v0: {class: 'evals.elsuite.basic.includes:Includes', args: {samples_jsonl: d.jsonl}}"
    write("registry/evals/e.yaml", entry)
    write("d.jsonl", [{"input": "The capital of France?", "ideal": "Paris"}])
    assert oaieval("m", "e.v0", "--extra_eval_params", "ignore_case=True") == 0
    assert harness.regrade(*Path("runs").iterdir()).score == 1


def test_a_record_never_replaces_the_samples():
    entry = "e: {class: 'evals.elsuite.basic.match:Match', args: {samples_jsonl: e.jsonl}}"
    write("registry/evals/e.yaml", entry)
    data = write("registry/data/e.jsonl", [{"input": "q", "ideal": "a"}])
    done = command("oaieval", "dummy", "e", "--record_path", data, status=2)
    assert "is no record" in done.stderr and read_jsonl(data) == [{"input": "q", "ideal": "a"}]
