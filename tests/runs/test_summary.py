import random
import subprocess
from pathlib import Path

import pytest

import harness
from tests.conftest import command, command_line, read_jsonl, write
from tests.scenes import JUDGE, code_words, judged, summary_of

pytestmark = pytest.mark.slow


def test_the_main_job(serve):
    server = serve()
    code_words(50)
    summary = summary_of("code", "gpt-4.1-mini", "--judge", "gpt-4.1")
    assert summary["samples"] == {"total": 50, "graded": 50, "invalid": 0, "failed": 0}
    assert summary["metrics"] == {"score": 0.8, "counts/Y": 40, "counts/N": 10}
    assert summary["score"]["interval"] == pytest.approx([0.6696, 0.8876], abs=1e-4)
    usage = summary["usage"]
    assert (usage["calls"], usage["input_tokens"], usage["output_tokens"]) == (100, 10_000, 2_000)
    assert usage["cost_usd"] > 0 and server.stats["requests"] == 100
    records = read_jsonl(Path(summary["run"]) / "samples.jsonl")
    assert sorted(int(record["id"]) for record in records) == list(range(50))
    assert harness.Run(summary["run"]).summary == summary


def test_failures_are_neither_right_nor_wrong():
    run = judged(["Y"] * 6 + ["N"] * 2 + ["error"] * 2)
    assert run.summary["samples"] == {"total": 10, "graded": 8, "invalid": 0, "failed": 2}
    assert (run.score, run.summary["score"]["bounds"]) == (0.75, [0.6, 0.8])
    for words in ("0.750", "n = 8", "Y: 6", "N: 2", "2 failed", "the judge is down"):
        assert words in repr(run)


def test_no_verdict_takes_the_lowest_score_but_never_silently():
    run = judged(["Y", "Y", "N", "hmm"])
    assert (run.score, run.summary["score"]["bounds"]) == (0.5, [0.5, 0.75])
    assert "1 invalid" in repr(run) and "0.500 to 0.750" in repr(run)


def test_when_every_sample_fails_there_is_no_score(serve):
    serve({"status": 400, "body": {"error": {"code": "content_filter", "message": "Filtered."}}})
    code_words(3)
    assert summary_of("code", "m", status=3)["score"] is None
    assert "no score" in command("harness-run", "code", "m", "--fail-under", 0, status=1).stderr


def test_fail_under_takes_ungraded_samples_at_their_worst(serve):
    serve(refuse_item=1)
    code_words(10)
    assert summary_of("code", "m", "--fail-under", 0.75, status=1)["score"]["value"] > 0.75
    summary_of("code", "m", "--fail-under", 0.7)


def test_one_sample(serve):
    serve()
    code_words(1)
    score = summary_of("code", "m")["score"]
    assert (score["value"], score["standard_error"]) == (0, None)


def test_the_order_of_records_changes_nothing():
    scores = {"choice_strings": ["0.1", "0.7", "0.3"], "choice_scores": "from_strings"}
    run = judged(random.Random(0).choices(scores["choice_strings"], k=200), scores)
    log = run.path / "samples.jsonl"
    log.write_text("".join(reversed(log.read_text().splitlines(keepends=True))))
    assert harness.resume(run.path).summary == run.summary


def test_agreement_stands_beside_its_baseline_and_kappa():
    run = judged(["Y"] * 10, labels=["y"] * 9 + ["N"])
    agreement = run.summary["agreement"]
    assert (agreement["accuracy"], agreement["baseline"], agreement["kappa"]) == (0.9, 0.9, 0)
    assert agreement["confusion"] == {"Y": {"Y": 9, "N": 0}, "N": {"Y": 1, "N": 0}}
    assert run.summary["metrics"]["metascore"] == 0.9


def test_kappa_is_undefined_with_one_label_throughout():
    run = judged(["Y"] * 5, labels=["Y"] * 5)
    assert (run.summary["agreement"]["accuracy"], run.summary["agreement"]["kappa"]) == (1, None)
    assert "same label" in repr(run)


def test_recorded_gpt4_replies_against_people(public_data):
    path = public_data / "human" / "nq301.jsonl"
    replies = {row["id"]: row["recorded_judge_reply"] for row in read_jsonl(path)}

    async def replay(prompt):
        return replies[(prompt if isinstance(prompt, str) else prompt[0]["content"]).split()[0]]

    spec = {"prompt": "{id} {completion}", "choice_strings": ["Yes", "No"], "eval_type": "classify"}
    evaluation = {"grader": {"type": "judge", "spec": spec}, "metaeval": True}
    agreement = harness.run(evaluation, replay, data=path).summary["agreement"]
    assert agreement["n"] == 1490
    assert (agreement["accuracy"], agreement["kappa"]) == pytest.approx((0.85, 0.69), abs=0.01)


def scripted(tries):
    left = {question: list(answers) for question, answers in tries.items()}
    return lambda question: left[question].pop()


def test_pass_at_k_allows_for_clusters():
    rows = [{"input": str(i // 10 % 3), "ideal": "1", "topic": i // 10} for i in range(60)]
    spec = {"grader": {"type": "match"}, "cluster": "topic"}
    summary = harness.run(spec, str, data=rows, repeats=2).summary
    assert summary["repeated"]["pass@2"]["interval"] == summary["score"]["interval"]


def test_repeats_are_averaged_within_each_sample():
    tries = {"a": "111", "b": "110", "c": "000", "d": "111"}
    rows = [{"input": question, "ideal": "1"} for question in tries]
    run = harness.run({"grader": {"type": "match"}}, scripted(tries), data=rows, repeats=3)
    score, metrics = run.summary["score"], run.summary["metrics"]
    assert (score["n"], score["standard_error"]) == (4, pytest.approx(0.2357, abs=1e-4))
    assert (metrics["pass@1"], metrics["pass@3"], metrics["all@3"]) == pytest.approx(
        (2 / 3, 0.75, 0.5)
    )
    assert "4 × 3 repeats" in repr(run)


def test_clusters_widen_the_interval():
    rows = [
        {"input": answer, "ideal": "1", "doc": doc}
        for doc, answers in enumerate(["111", "110", "000", "111"])
        for answer in answers
    ]
    run = harness.run({"grader": {"type": "match"}, "cluster": "doc"}, str, data=rows)
    assert run.summary["score"]["interval"] == pytest.approx([0.261, 0.909], abs=1e-3)


def test_a_weighted_set_is_one_job_with_one_table():
    for name, right, total in (("big", 90, 100), ("small", 10, 20)):
        rows = [{"completion": str(int(i < right)), "ideal": "1"} for i in range(total)]
        write(f"registry/data/{name}.jsonl", rows)
        write(
            f"registry/evals/{name}.yaml",
            f"q-{name}: {{dataset: {name}.jsonl, grader: {{type: match}}}}",
        )
    sets = """
        even: {evals: [q-*, q-big, gone]}
        sized: {evals: [q-*], weights: samples}
        tilted: {evals: [q-*], weights: {q-big: 3, q-small: 1}}
        partial: {evals: [q-*], weights: {q-big: 3}}
    """
    write("registry/eval_sets/sets.yaml", sets)
    even = summary_of("even")
    assert (even["score"]["value"], list(even["subsets"])) == (0.7, ["q-big", "q-small"])
    assert even["score"]["interval"] == pytest.approx([0.587, 0.805], abs=1e-3)
    assert harness.run("sized").score == pytest.approx(100 / 120)
    assert harness.run("tilted").score == pytest.approx(0.8)
    printed = command("harness-run", "even")
    assert "'gone'" in printed.stderr and "q-small  0.500" in printed.stdout
    assert "q-small" in command("harness-run", "partial", "m", status=2).stderr


def test_a_dry_run_calls_nothing(serve):
    server = serve()
    cascade = {
        "type": "cascade",
        "rule": {"type": "match"},
        "judge": {"type": "judge", "spec": JUDGE},
    }
    code_words(30, grader=cascade)
    preview = summary_of("code", "gpt-4.1", "--dry-run")
    assert preview["calls"] == [30, 60] and 0 < preview["cost_usd"][0] < preview["cost_usd"][1]
    assert [asked["role"] for asked in preview["prompts"]] == ["model", "judge"] * 2
    assert "cost unknown" in command("harness-run", "code", "mine", "--dry-run").stdout
    assert server.requests == [] and not Path("runs").exists()


def test_a_dry_run_prices_the_judge_of_an_app(serve):
    def app(prompt):
        return "Yes"

    serve()
    data = [{"input": "q", "ideal": "Yes"}]
    preview = harness.dry_run("correct", app, data=data, judge="gpt-4.1")
    assert 0 < preview.cost_usd[0] < preview.cost_usd[1]
    assert preview.notes[-1].startswith("The cost leaves out what your own code spends: py:")
    assert harness.dry_run({"grader": {"type": "exact"}}, app, data=data).cost_usd is None


@pytest.mark.parametrize(("floor", "status"), [(0.5, 0), (0.9, 1)])
def test_a_reader_that_closes_the_pipe_leaves_the_status_alone(serve, floor, status):
    serve()
    code_words(10)
    line = command_line("harness-run", "code", "m", "--fail-under", floor)
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == status
