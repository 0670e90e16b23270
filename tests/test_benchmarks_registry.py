"""Each shipped benchmark, end to end, on rows in the shape of its data set."""

import json

import pytest

import harness
from tests.conftest import ROOT, command, write

pytestmark = pytest.mark.slow

PASS, FAIL = '{"accuracy": true}', '```json\n{"accuracy": false}\n```'


def run(name, rows, *flags):
    data = write("rows.jsonl", rows)
    return json.loads(command("harness-run", name, "m", "--data", data, "--json", *flags).stdout)


def final(answer):
    return f"### The final answer is: $\\boxed{{{answer}}}$"


def gsm8k(question):
    return {"question": question, "answer": "600 * 2 = <<600*2=1200>>1200\n#### 1,200"}


def math_500(problem):
    rest = {"solution": "…", "subject": "Algebra", "level": 2, "unique_id": f"test/{problem}.json"}
    return {"problem": problem, "answer": r"\frac{2400}{2}"} | rest


def aime(problem):
    return {"id": len(problem), "problem": problem, "solution": "…", "answer": "01200"}


def mmlu(question):
    return {"question": question, "subject": "algebra", "choices": list("1230"), "answer": 2}


def mmlu_pro(question):
    rest = {"answer": "J", "answer_index": 9, "cot_content": "", "category": "math", "src": "x"}
    return {
        "question_id": len(question),
        "question": question,
        "options": list("JIHGFEDCBA"),
    } | rest


@pytest.mark.parametrize(
    ("name", "row", "right", "wrong"),
    [
        ("gsm8k", gsm8k, final(1200), final(600)),
        ("math-500", math_500, final(1200), final(600)),
        ("aime", aime, final(1200), final(600)),
        ("aime-2025", aime, final(1200), final(600)),
        ("mmlu", mmlu, "Answer: C", "Answer: B"),
        ("mmlu-pro", mmlu_pro, "Answer: J", "Answer: A"),
    ],
)
def test_a_rule_graded_benchmark_scores_its_rows(serve, name, row, right, wrong):
    server = serve({"contains": "q-easy", "reply": right}, {"contains": "q-hard", "reply": wrong})
    summary = run(name, [row("q-easy"), row("q-easy too"), row("q-harder")])
    assert summary["score"]["value"] == pytest.approx(2 / 3)
    assert len(server.requests) == 3
    assert "200" not in str([request["messages"] for request in server.requests])


@pytest.mark.parametrize(
    ("name", "row"), [("gsm8k-cascade", gsm8k), ("math-500-cascade", math_500)]
)
def test_a_cascade_variant_asks_the_judge_about_the_rest(serve, name, row):
    serve(
        {"contains": "answer key", "reply": "Yes"},
        {"contains": "q-digits", "reply": final(1200)},
        {"contains": "q-words", "reply": final(r"\text{twelve hundred}")},
    )
    stats = run(name, [row("q-digits"), row("q-words")], "--judge", "j")["cascade_stats"]
    assert (stats["rule_accuracy"], stats["final_accuracy"]) == (50, 100)


def test_simpleqa_counts_declining_apart_from_erring(serve):
    verdicts = ["CORRECT", "INCORRECT", "NOT_ATTEMPTED", "NOT_ATTEMPTED"]
    rules = [{"contains": [f"q-{n}", "Reference"], "reply": v} for n, v in enumerate(verdicts)]
    serve(*rules, {"contains": "q-", "reply": "A reply."})
    rows = [{"metadata": "{}", "problem": f"q-{n}", "answer": "1989"} for n in range(4)]
    summary = run("simpleqa", rows, "--judge", "j")
    assert summary["score"]["value"] == 0.25
    assert [summary["metrics"][f"counts/{verdict}"] for verdict in verdicts] == [1, 1, 2, 2]


def test_general365_routes_by_answer_type_and_weights_its_subsets(serve, monkeypatch):
    cases = [  # answer_type, answer, float_round, the model's answer, the judge's reply
        ("number", "0.67", "2", r"\frac{2}{3}", None),
        ("interval", "[1, 2)", "", r"1 \le x < 2", None),
        ("number", "12", "0", r"\text{a dozen}", PASS),
        ("number", "5", "0", "6", FAIL),
        ("text", "Cy", "", "Cy", PASS),
        ("single_choice", "B", "", "B", PASS),
        ("multiple_choice", "A, C", "", "A", FAIL),
        ("text", "Ana", "", "Ana", '{"accuracy": "true"}'),
    ]
    model = serve(*({"contains": f"q-{n}", "reply": final(c[3])} for n, c in enumerate(cases)))
    judge = serve(*({"contains": f"q-{n}", "reply": c[4]} for n, c in enumerate(cases)))
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OC_JUDGE_MODEL", "j")
    monkeypatch.setenv("OC_JUDGE_API_BASE", judge.url)
    monkeypatch.setenv("OC_JUDGE_API_KEY", "sk-judge")
    columns = ("answer_type", "answer", "float_round")
    rows = [
        {"id": f"6-{n}", "question": f"q-{n} {{x}}", **dict(zip(columns, case, strict=False))}
        for n, case in enumerate(cases)
    ]
    summary = run("general365", rows)

    assert summary["score"]["value"] == pytest.approx((0.75 * 484 + 0.5 * 236) / 720)
    names = ("accuracy", "correct_count", "incorrect_count", "parse_error_count", "total")
    figures = {k: [s["metrics"][name] for name in names] for k, s in summary["subsets"].items()}
    assert figures == {
        "general365-mathverify": [75, 3, 1, 0, 4],
        "general365-text": [50, 2, 1, 1, 4],
    }
    asked = sorted((request["messages"] for request in model.requests), key=str)
    assert asked == [[{"role": "user", "content": row["question"]}] for row in rows]
    assert not any(f"q-{n}" in str(judge.requests) for n in (0, 1))
    first = judge.requests[0]
    assert [message["role"] for message in first["messages"]] == ["system", "user"]
    assert first["temperature"] == 0.001
    assert first.get("max_tokens", first.get("max_completion_tokens")) == 16384


def test_general365_takes_another_judge_prompt_and_stored_answers_as_documented(serve):
    server = serve({"contains": "OFFICIAL", "reply": PASS})
    page = (ROOT / "docs/reference/benchmarks.md").read_text(encoding="utf-8")
    write("registry/modelgraded/general365.yaml", page.split("```yaml")[1].split("```")[0])
    kinds = ["number", "text"]
    rows = [{"id": kind, "question": "Q", "answer": "1", "answer_type": kind} for kind in kinds]
    stored = write("stored.jsonl", [{"question_id": kind, "model_response": "2"} for kind in kinds])
    assert run("general365", rows, "--completions", stored, "--judge", "j")["score"]["value"] == 1
    assert {request["messages"][-1]["content"] for request in server.requests} == {
        "THE OFFICIAL USER PROMPT, with Q, 1 and 2"
    }


def test_a_european_table_gives_the_same_score():
    table = "question;answer;completion\na;2,5;\\boxed{2.5}\nb;1.250,5;\\boxed{1250.5}\n"
    assert harness.run("gsm8k", data=write("eu.csv", table)).score == 1


@pytest.mark.parametrize("answer", [1, "1.0", "B"])
def test_mmlu_takes_an_index_or_a_letter(answer):
    rows = [{"question": "?", "choices": ["w", "x", "y", "z"], "answer": answer}]
    assert harness.run("mmlu", lambda prompt: "Answer: B", data=rows).score == 1


@pytest.mark.parametrize(("category", "is_shown"), [("math", True), ("roleplay", False)])
def test_mt_bench_shows_a_reference_only_where_it_is_an_answer(category, is_shown):
    row = {"prompt_id": 1, "prompt": ["One?", "Two?"], "reference": ["ref-1", "ref-2"]}
    rows = [row | {"category": category}]
    [record] = harness.run("mt-bench", lambda _: "x", data=rows, judge=lambda _: "5")
    for turn in (1, 2):
        assert (f"ref-{turn}" in record.grades[f"turn-{turn}"].calls[0].prompt) == is_shown


def test_general365s_judge_reads_no_format_instruction_and_only_the_ends_of_a_long_case():
    question = "Who?\nOutput your final answer at the end of your reply using this: a box"
    row = {"question": question, "answer": "Cy", "answer_type": "text"}
    rows = [row | {"completion": "a" * 15_000 + "MIDDLE" + "z" * 15_000}]
    [record] = harness.run("general365-text", data=rows, judge=lambda _: PASS)
    case = record.grade.calls[0].prompt[-1]["content"]
    assert "Who?" in case and "a box" not in case and "MIDDLE" not in case
    assert len(case) == 20_000 + len("\n\n...\n\n") and case.endswith("z\n</completion>")
