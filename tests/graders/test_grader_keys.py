"""`when`, `pass_threshold` and direction, Python graders' results, and a run's metrics."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

import harness
from harness import HarnessError
from harness.stats.f1 import macro_f1
from tests.conftest import command, write

pytestmark = pytest.mark.slow


def run(rows, keys, model=None, **options):
    return harness.run(keys, model, data=rows, progress=False, **options)


def answers(*texts, **fields):
    return [{"input": f"q{n}", "completion": text, **fields} for n, text in enumerate(texts)]


def test_a_refusal_needs_a_direction_beside_another_grader(serve):
    serve({"reply": "No"})
    refused, rows = {"type": "judge", "spec": "refusal"}, answers("Paris", ideal="Paris")
    with pytest.raises(HarnessError, match="higher_is_better"):
        run(rows, {"graders": {"right": {"type": "includes"}, "refused": refused}}, judge="j")
    graders = {"right": {"type": "includes"}, "refused": refused | {"higher_is_better": False}}
    done = run(rows, {"graders": graders}, judge="j", fail_under=0.9).figures
    assert (done.score.value, done.graders["refused"].score.value, done.gate.passed) == (1, 0, True)
    assert "at most 0.1" in done.gate.reason
    assert not run(
        rows, {"graders": graders}, judge="j", fail_under="refused=0.5"
    ).figures.gate.passed
    assert run(rows, {"grader": refused}, judge="j").score == 0


LEAKS = {"grader": {"contains": "leak", "higher_is_better": False}}
QUESTIONS = [{"input": str(n)} for n in range(400)]


def leaking(share):
    return lambda question: "leak" if int(question) < 400 * share else "fine"


def test_where_lower_is_better_a_rise_is_worse():
    good, bad = (run(QUESTIONS, LEAKS, leaking(share)) for share in (0.1, 0.4))
    rise = harness.compare(good, bad, fail_if_worse=True)
    assert rise.difference.value == pytest.approx(0.3) and rise.worsened == 120
    assert not rise.gate.passed and not harness.compare(good, bad, margin=0.1).gate.passed
    assert harness.compare(bad, good, margin=0.01).gate.passed
    assert harness.compare(bad, good, bad).leaderboard[0].run == str(good.path)
    best, other = run(QUESTIONS, LEAKS, [leaking(0.4), leaking(0.1)]).figures.runs
    assert best.score.value == 0.1 and other.clear


def test_where_lower_is_better_a_failed_sample_counts_at_the_top():
    done = run(QUESTIONS[:10], LEAKS, lambda q: str(1 / int(q)), fail_over={"contains": 0.05})
    assert done.score == 0 and "at worst 0.1000" in done.figures.gate.reason
    assert not done.figures.gate.passed


@pytest.mark.parametrize(("share", "passes"), [(0, True), (0.6, False)])
@pytest.mark.parametrize("gate", ["fail_under", "pass_rate", "margin"])
def test_early_stopping_follows_direction_and_skipping(share, passes, gate):
    keys = {"grader": LEAKS["grader"] | {"when": "input | int % 3"}}
    options = {
        "fail_under": {"fail_under": 0.8},
        "pass_rate": {"fail_under": {"pass_rate": 0.8}},
        "margin": {"baseline": run(QUESTIONS, keys, leaking(0)), "margin": 0.2},
    }[gate]
    done = run(QUESTIONS, keys, leaking(share), stop_early=True, **options).figures
    assert done.stopped_early and done.gate.passed == passes


def test_a_skipped_sample_is_in_no_figure(serve):
    server = serve({"reply": "Yes"})
    rows = [*answers("a", "b", topic="x"), {"input": "c", "completion": "c", "context": "c"}]
    grounded = {"type": "judge", "spec": "faithfulness", "when": "context is defined"}
    done = run(rows, {"grader": grounded}, judge="j", by="topic", fail_under=1)
    summary = done.figures
    assert (summary.score.n, summary.score.bounds, summary.samples.skipped) == (1, (1, 1), 2)
    assert summary.gate.passed and summary.slices["x"].score is None and len(server.requests) == 1
    harness.labels(done, output="sheet.csv")
    assert len(pd.read_csv("sheet.csv")) == 1


def test_skipping_passes_no_gate():
    keys = {"grader": {"contains": "ok", "when": "completion != 'skip'"}}
    base, hiding = (
        run(QUESTIONS, keys, app)
        for app in (lambda q: "ok", lambda q: "skip" if int(q) < 99 else "ok")
    )
    result = harness.compare(base, hiding, margin=0.05)
    assert result.ungraded == 99 and not result.gate.passed
    assert harness.compare(hiding, base, margin=0.05).gate.passed
    gate = run(QUESTIONS, keys, lambda q: "skip", fail_under=0).figures.gate
    assert gate.status == "failed" and "skipped" in gate.reason


@pytest.mark.parametrize(
    ("reply", "keys", "passed"),
    [
        ("4", {}, False),
        ("4.5", {}, True),
        ("5.25", {"pass_threshold": 5.5}, False),
        ("5.5", {"pass_threshold": 5.5}, True),
        ("2", {"pass_threshold": 2, "higher_is_better": False}, True),
        ("9", {"pass_threshold": 1}, False),
        ("Hm.", {"pass_threshold": 7, "higher_is_better": False}, False),
    ],
)
def test_a_pass_threshold_on_a_range(serve, reply, keys, passed):
    server = serve({"reply": reply})
    grader = {"type": "judge", "spec": {"prompt": "Rate {completion}", "range": [1, 7]}, **keys}
    done = run(answers("a"), {"grader": grader}, judge="j")
    assert next(iter(done)).grade.passed is passed and done.figures.pass_rate.value == passed
    assert "a number from 1 to 7" in json.dumps(server.requests[0])


def test_a_grader_that_raises_is_invalid_and_resume_grades_it_again(serve, tmp_path):
    server = serve({"contains": "prose", "reply": "Well."}, {"reply": "1"})
    write(
        "mine.py",
        "import json, os\ndef ok(s): return os.path.exists('up') or json.loads(s['completion'])",
    )
    write(
        "registry/evals/e.yaml", "e: {dataset: e.jsonl, grader: {type: python, function: mine.ok}}"
    )
    write("registry/data/e.jsonl", [{"input": f"{'prose' * (n < 4)}{n}"} for n in range(10)])
    shown = command("harness-run", "e", "m", "--out", "r").stdout
    assert "4 × mine.ok raised JSONDecodeError" in shown and harness.Run("r").score == 0.6
    write("up", "")
    command("harness", "resume", "r")
    assert harness.Run("r").score == 1 and len(server.requests) == 10


def test_the_mean_is_over_the_graders_that_apply():
    graders = {
        "all": lambda s: 1.0000000000000002,
        "first": lambda s: {"a": 1, "b": 0}.get(s["completion"]),
        "last": lambda s: {"c": 1, "d": 0}.get(s["completion"]),
    }
    summary = run(answers(*"abcde"), {"graders": graders}).figures
    assert (summary.score.value, summary.score.n, summary.pass_rate.value) == (0.8, 5, 0.6)


def test_named_scores_are_parts():
    def retrieval(sample):
        share = 1 / int(sample["completion"])
        return {"scores": {"precision": share, "recall": 1, "rank": None}, "reason": "because"}

    done = run(
        answers("1", "2", "0"), {"graders": {"found": retrieval}}, fail_under={"found.recall": 0.7}
    )
    found = done.figures.graders["found"]
    assert found.score.value == pytest.approx(1.75 / 3) and not done.figures.gate.passed
    assert {n: p.score.value for n, p in found.parts.items()} == {"precision": 0.5, "recall": 2 / 3}
    assert [row["found.passed"] for row in done.rows()] == [True, False, False]
    assert done.rows()[1]["found.reason"] == "because"


def test_each_field_is_a_part():
    rows = answers(
        '{"a": 1, "b": true, "c": 0}', '{"a": 1, "b": 1}', "prose", ideal={"a": 1, "b": True}
    )
    summary = run(rows, {"grader": {"type": "json_match", "per_field": True}}).figures
    assert summary.score.value == 0.5 and summary.pass_rate.value == 1 / 3
    assert [part.score.value for part in summary.parts.values()] == [2 / 3, 1 / 3]


def test_classification_agrees_with_scikit_learn():
    draw, classes = random.Random(1), ["billing", "bug", "other"]
    ideals = draw.choices(classes, [5, 3, 1], k=200)
    given = [each if draw.random() < 0.6 else draw.choice([*classes, "Hm"]) for each in ideals]
    rows = [row | {"ideal": ideal} for row, ideal in zip(answers(*given), ideals, strict=True)]
    keys = {"grader": {"type": "exact"}, "metrics": ["classification"]}
    summary = run(rows, keys, fail_under={"macro_f1": 0.99}).figures
    expected = f1_score(ideals, given, labels=classes, average="macro")
    assert summary.metrics["macro_f1"] == pytest.approx(expected) and not summary.gate.passed
    for name, rate in (("precision", precision_score), ("recall", recall_score)):
        found = [getattr(each, name).value for each in summary.classification.classes.values()]
        assert found == pytest.approx(rate(ideals, given, labels=classes, average=None))


@pytest.mark.parametrize(("size", "accuracy"), [(40, 0.95), (120, 0.7)])
def test_macro_f1_covers(size, accuracy):
    draw = np.random.default_rng(0)

    def sample(n):
        ideal = np.append([0, 1, 2], draw.choice(3, n - 3, p=[0.6, 0.3, 0.1]))
        answer = np.where(draw.random(n) < accuracy, ideal, draw.integers(3, size=n))
        return macro_f1(ideal, answer, np.ones(n), None)

    truth = sample(200_000).value
    intervals = [sample(size).interval for _ in range(150)]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.93


def test_a_metric_of_your_own_is_stored_and_gated():
    write("mine.py", "def size(rows): return {'longest': max(len(r['completion']) for r in rows)}")
    keys = {"grader": {"contains": "a"}, "metrics": ["py:mine.size", lambda rows: 1 / 0]}
    done = run(answers("a", "abc"), keys, fail_over={"longest": 2})
    summary = harness.Run(done.path).sliced("input").figures
    assert summary.metrics["longest"] == 3 and not summary.gate.passed
    assert any("ZeroDivisionError" in note for note in summary.notes)


def test_a_function_is_retried_only_where_that_is_written():
    write(
        "app.py",
        "calls = []\ndef flaky(q):\n    calls.append(q)\n    return str(1 / (len(calls) % 2 - 1))",
    )
    write("registry/models/m.yaml", "patient: {provider: py, model: app.flaky, retries: 1}")
    rows, keys = [{"input": "a"}], {"grader": {"contains": "1"}}
    assert run(rows, keys, "patient").score == 1
    assert run(rows, keys, "py:app.flaky").figures.samples.failed == 1


@pytest.mark.parametrize("value", [{"a": 1}, [3, 4], ["d1", "d2"]])
def test_an_apps_json_goes_under_completion(value):
    rows, keys = [{"input": "a", "ideal": json.dumps(value)}], {"grader": {"type": "json_match"}}
    assert run(rows, keys, lambda q: {"completion": value}).score == 1
    [record] = run(rows, keys, lambda q: value)
    assert '{"completion": VALUE}' in record.grade.reason


@pytest.mark.parametrize(
    ("ideal", "answer"),
    [
        ("今天天气很好，我们去公园散步。", "今天天气很好，我们去公园跑步。"),
        ("今日は公園を散歩しました。", "今日は公園を散歩します。"),
    ],
)
def test_bleu_finds_words_in_unspaced_scripts(ideal, answer):
    done = run(answers(answer, ideal=ideal), {"grader": {"type": "bleu"}})
    assert 60 < done.figures.metrics["sacrebleu_score"] < 100


def test_exact_arguments_and_a_mistyped_tool():
    call = {"name": "evict", "arguments": json.dumps({"id": 1, "evict_owner": True})}
    turn = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]}
    expected = [{"name": "evict", "arguments": {"id": 1}}]
    rows = [{"messages": [{"role": "user", "content": "Go"}, turn], "expected_calls": expected}]
    grader = {"type": "tool_calls"}
    assert [run(rows, {"grader": grader | k}).score for k in ({}, {"arguments": "exact"})] == [1, 0]
    with pytest.raises(HarnessError, match="did you mean 'evict'"):
        run(rows, {"grader": grader | {"only": "evcit"}, "tools": [{"name": "evict"}]})
