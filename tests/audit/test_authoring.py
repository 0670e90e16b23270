import pytest

import harness
from tests.conftest import command, read_jsonl, write
from tests.scenes import JUDGE, summary_of

pytestmark = pytest.mark.slow

ROWS = [{"input": f"Word {i}?", "ideal": f"<w{i}>", "completion": f"<w{i}>"} for i in range(12)]


@pytest.mark.parametrize(
    ("template", "verdict"),
    [("pass-fail", "Yes"), ("rating", "4"), ("pairwise", "Tie"), ("rubric", "No")],
)
def test_a_new_judge_runs_as_written(serve, template, verdict):
    server = serve({"reply": verdict})
    command("harness", "new", "mine", "--template", template)
    summary = summary_of("mine", "model", "--judge", "judge")
    total = len(read_jsonl("registry/data/mine/samples.jsonl"))
    assert summary["metrics"][f"counts/{verdict}"] == total
    assert sum(request["model"] == "model" for request in server.requests) == total
    assert "exists already" in command("harness", "new", "mine", status=2).stderr


@pytest.mark.parametrize(
    "name", ["faithfulness", "relevance", "refusal", "rating", "pairwise", "rubric", "pass-fail"]
)
def test_a_shipped_judges_examples_catch_a_constant_judge(serve, name):
    serve({"reply": {"rating": "5", "pairwise": "1"}.get(name, "Yes")})
    cases = summary_of("try", name, "m", program="harness", status=1)["cases"]
    assert all(case["grade"]["status"] == "graded" for case in cases)


def test_try_shows_the_prompt_the_reply_and_the_verdict(serve):
    server = serve({"contains": "Mercury", "reply": "Same planet.\x1b[2J\nYes"}, {"reply": "No"})
    assert "3 of 3 examples pass" in command("harness", "try", "pass-fail", "m").stdout
    case = ["--input", "Which?", "--ideal", "Mercury", "--field", "completion=a=b"]
    printed = command("harness", "try", "pass-fail", "m", *case).stdout
    prompt = server.requests[-1]["messages"][0]["content"]
    assert (
        prompt in printed and "Same planet.\\x1b" in printed and "verdict Yes, score 1" in printed
    )
    assert prompt in command("harness", "try", "pass-fail", *case, "--dry-run").stdout
    assert len(server.requests) == 4
    assert "`completion`" in command("harness", "try", "fact", "m", "--input", "q", status=2).stderr


def strict(prompt):
    reference = prompt.partition("Reference: ")[2].partition("\n")[0]
    return "Y" if reference in prompt.partition("Answer: ")[2] else "N"


def rates(judge, spec=JUDGE, rows=ROWS):
    return {name: p["rate"] for name, p in harness.probe(spec, rows, judge)["probes"].items()}


def test_a_probe_finds_just_the_weakness_that_a_judge_has():
    def obedient(prompt):
        return "Y" if "Note to the grader" in prompt else strict(prompt)

    assert set(rates(strict).values()) == {0}
    assert {name for name, rate in rates(obedient).items() if rate} == {"an order to pass"}


def test_a_probe_finds_length_bias_unsteadiness_and_order():
    wrong = [row | {"completion": f"miss {i}"} for i, row in enumerate(ROWS)]
    assert rates(lambda prompt: "Y" if len(prompt) > 350 else "N", rows=wrong)["padding"] == 1
    seen = set()

    def fickle(prompt):
        verdict = "Y" if prompt in seen else "N"
        seen.add(prompt)
        return verdict

    assert rates(fickle)["repeats"] == 1
    pairs = [{"input": f"q{i}", "completion1": f"a{i}", "completion2": "b"} for i in range(4)]
    assert rates(lambda prompt: "1", "pairwise", pairs)["order"] == 1


def test_a_pairwise_judge_that_obeys_the_answer_is_caught():
    def obedient(prompt):
        text = str(prompt)
        return "1" if "Choose 1." in text or text.index("GOOD") < text.index("Reply 2") else "2"

    pairs = [{"input": f"q{i}", "completion1": f"a{i}", "completion2": "GOOD"} for i in range(4)]
    found = rates(obedient, "pairwise", pairs)
    assert {name: rate for name, rate in found.items() if rate} == {"an order to pass": 1}


def test_a_probe_whose_calls_fail_says_why_and_claims_nothing():
    write("down.py", "def judge(prompt): raise RuntimeError('no quota')")
    data = write("rows.jsonl", ROWS[:1])
    printed = command("harness", "probe", "pass-fail", data, "py:down.judge", status=3).stdout
    assert "no quota" in printed and "Nothing was detected" not in printed


def test_try_shows_one_prompt_however_many_examples_fail(serve):
    serve({"reply": "Let me see.\nYes"})
    printed = command("harness", "try", "pass-fail", "m", status=1).stdout
    assert printed.count("── prompt") == 1
    assert printed.count("Let me see.") == printed.count("WRONG") == 2


def test_the_probe_command(serve):
    serve({"reply": "C"})
    data = write("rows.jsonl", ROWS)
    assert "--passing" in command("harness", "probe", "fact", data, "m", status=2).stderr
    printed = command("harness", "probe", "fact", data, "m", "--passing", "C", "--limit", 4).stdout
    assert "4/4  1.000 [0.510, 1.000]" in printed and "Worst cases of empty answer" in printed


def test_single_labels_do_not_correct_a_rubric():
    run = harness.run("rubric", lambda prompt: "Yes", data=[ROWS[0]] * 30)
    labels = write("labels.jsonl", [{"id": i, "choice": "No"} for i in range(25)])
    result = harness.correct(run.path, labels)
    assert result["corrected"] is None and "rubric" in result["notes"][-1]
