"""Faults, cache and budget, through the command."""

import json
import subprocess

import pytest

from tests.conftest import KEY, command, command_line, write
from tests.models.asking import error

pytestmark = pytest.mark.slow

EVAL = """
    codeword:
      dataset: samples.jsonl
      grader:
        type: judge
        spec:
          prompt: "{input} {ideal} {completion} %s"
          choice_strings: [Y, N]
          choice_scores: {Y: %s, N: 0}
"""


@pytest.fixture(autouse=True)
def registry():
    rows = [{"input": f"item-{n}-question", "ideal": f"word{n}"} for n in range(50)]
    write("registry/data/samples.jsonl", rows)
    write("registry/evals/codeword.yaml", EVAL % ("Right?", 1))
    write("registry/models/m.yaml", "m: {model: fake, price: {input: 50, output: 250}}")


def run(*flags, status=0):
    return json.loads(
        command("harness-run", "codeword", "m", "--json", *flags, status=status).stdout
    )


def test_only_what_changed_is_billed_again(serve):
    server = serve()
    assert run("--cache", "all")["score"]["value"] == 0.8
    write("registry/evals/codeword.yaml", EVAL % ("Correct?", 1))
    assert run("--cache", "all")["usage"]["cached"] == 50
    write("registry/evals/codeword.yaml", EVAL % ("Correct?", 0.5))
    assert run("--cache", "all")["score"]["value"] == 0.4
    assert (server.stats["completions"], server.stats["judgements"]) == (50, 100)


def test_processes_at_once_fill_one_cache(serve):
    serve(latency=0.02)
    line = command_line("harness-run", "codeword", "m", "--cache", "all", "--shard")
    shards = [subprocess.Popen([*line, f"{n}/3"], stderr=subprocess.PIPE) for n in range(3)]
    assert [(shard.communicate()[1], shard.returncode) for shard in shards] == [(b"", 0)] * 3
    assert run("--cache", "all")["usage"]["cached"] == 100


def test_a_budget_stops_with_its_answers_judged_and_the_run_goes_on_later(serve):
    server = serve(latency=0.02)
    summary = run("--max-cost", 0.405, "--out", "run", status=3)
    assert server.stats["requests"] == 40 and summary["samples"]["graded"] >= 19
    assert run("--out", "run", "--max-cost", "none")["score"]["value"] == 0.8
    assert server.stats["requests"] == 100


def test_a_dead_key_stops_the_run_and_is_in_no_output(serve, tmp_path):
    server = serve(error(401, f"Incorrect API key: {KEY}"))
    done = command("harness-run", "codeword", "m", "--out", "run", status=2)
    assert "OPENAI_API_KEY" in done.stderr and len(server.requests) < 50
    stored = [file.read_text() for file in (tmp_path / "run").iterdir() if file.is_file()]
    assert KEY not in "".join([done.stdout, done.stderr, *stored])
