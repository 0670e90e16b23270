import pytest

import harness
from tests.conftest import command, write
from tests.scenes import judged, summary_of


def two_runs(same, improved, worsened):
    first = judged(["Y"] * same + ["N"] * improved + ["Y"] * worsened)
    return first.path, judged(["Y"] * same + ["Y"] * improved + ["N"] * worsened).path


def compare(*arguments, status=0):
    return summary_of("compare", *arguments, program="harness", status=status)


def test_the_paired_difference():
    first, second = two_runs(80, 15, 5)
    result = compare(first, second, "--fail-if-worse")
    assert result["difference"]["value"] == pytest.approx(0.1)
    assert result["difference"]["interval"] == pytest.approx([0.006, 0.187], abs=1e-3)
    assert result["p_value"] == pytest.approx(0.0414, abs=1e-4)
    assert result["worsened_ids"] == ["95", "96", "97", "98", "99"]
    assert result["detectable"] == pytest.approx(2.8016 * 0.0438, abs=1e-3)
    printed = command("harness", "compare", second, first, "--fail-if-worse", status=1).stdout
    assert "the candidate is worse" in printed and "FAILED" in printed


def test_a_margin_must_be_ruled_out():
    runs = two_runs(378, 10, 12)
    assert compare(*runs, "--margin", 0.05)["gate"]["passed"]
    reason = compare(*runs, "--margin", 0.02, status=1)["gate"]["reason"]
    assert "not ruled out with 400 samples; an unchanged build needs 1,510 samples" in reason
    for margin in (-0.1, float("inf"), float("nan")):
        with pytest.raises(harness.HarnessError, match="the margin is"):
            harness.compare(*runs, margin=margin)


def test_failed_samples_cannot_slip_through_a_gate():
    first, second = judged(["Y"] * 300).path, judged(["Y"] * 270 + ["error"] * 30).path
    assert "ungraded" in compare(first, second, "--margin", 0.05, status=1)["gate"]["reason"]
    result = compare(first, second, "--fail-if-worse", status=3)
    assert result["unpaired"] == 30 and not result["gate"]["passed"]


@pytest.mark.parametrize("gate", [{"margin": 0.05}, {"fail_if_worse": True}])
def test_a_candidate_may_add_samples_but_not_skip_them(gate):
    few, all_ = judged(["Y"] * 100), judged(["Y"] * 200)
    assert not harness.compare(all_, few, **gate)["gate"]["passed"]
    assert harness.compare(few, all_, **gate)["gate"]["passed"]


def test_ungraded_samples_weigh_as_their_eval_does_in_a_set():
    for name, count in (("large", 1000), ("small", 100)):
        rows = [{"input": f"{name} {i}", "ideal": "1"} for i in range(count)]
        write(f"registry/data/{name}.jsonl", rows)
        spec = f"{name}: {{dataset: {name}.jsonl, grader: {{type: match}}}}"
        write(f"registry/evals/{name}.yaml", spec)
    write("registry/eval_sets/s.yaml", "both: {evals: [large, small], weights: equal}")

    def flaky(question):
        if question.startswith("small") and question[-1] in "01":
            raise RuntimeError("down")
        return "1"

    result = harness.compare(
        harness.run("both", lambda _: "1"), harness.run("both", flaky), margin=0.05
    )
    assert result["hidden_drop"] == pytest.approx(0.1)
    assert "ungraded" in result["gate"]["reason"]


def test_what_could_be_taken_for_the_models_doing_is_pointed_out():
    source = judged(["Y", "N", "unreadable"])
    again = harness.regrade(source.path, judge=lambda prompt: "Y")
    for runs in ((source, again), (again, source)):
        assert "the same answers" in harness.compare(*runs)["notes"][0]
    assert "1 of the baseline, 0 of the" in harness.compare(source, again)["notes"][1]


def test_fields_that_nothing_reads_may_differ():
    def run(**fields):
        rows = [{"input": str(i), "ideal": "1", **fields} for i in range(3)]
        return harness.run({"grader": {"type": "match"}}, lambda _: "1", data=rows)

    assert harness.compare(run(), run(exported="today"))["n"] == 3


def test_win_rates_against_other_opponents_are_refused():
    def run(own, opponent):
        rows = [{"input": str(i), "completion2": opponent} for i in range(3)]
        return harness.run("pairwise", lambda _: own, judge=lambda _: "Tie", data=rows)

    assert harness.compare(run("old", "weak"), run("new", "weak"))["n"] == 3
    with pytest.raises(harness.HarnessError, match="other data"):
        harness.compare(run("old", "strong"), run("new", "weak"))


def test_a_multiple_choice_prompt_may_change_but_not_its_options():
    def run(options, **keys):
        rows = [{"question": "Which?", "options": options, "answer": 0}]
        return harness.run({"grader": {"type": "multiple_choice", **keys}}, str, data=rows)

    assert harness.compare(run(["x", "y"]), run(["x", "y"], instructions="Hi", seed=1))["n"] == 1
    with pytest.raises(harness.HarnessError, match="other data"):
        harness.compare(run(["x", "y"]), run(["x", "z"]))


def test_several_judges_of_the_same_samples_are_not_pooled():
    rows = [{"input": "q", "ideal": "a", "completion": "a", "choice": "Yes"}]

    def kind(prompt):
        return "Yes"

    def harsh(prompt):
        return "No"

    run = harness.Run(harness.metaeval("pass-fail", rows, kind, harsh)["run"])
    with pytest.raises(harness.HarnessError, match="no joint score"):
        harness.compare(run, run)
    assert any("agreement with people" in note for note in harness.compare(*run.parts)["notes"])


def test_other_data_is_refused_and_another_judge_is_pointed_out():
    first = judged(["Y", "N"])
    rows = [{"input": "other", "ideal": "a", "completion": "a"}]
    with pytest.raises(harness.HarnessError, match="other data"):
        harness.compare(first, harness.run({"grader": {"type": "match"}}, data=rows))
    notes = harness.compare(first, judged(["Y", "N"], {"instruction": "Well?"}))["notes"]
    assert "any difference is the judge's" in notes[0]


def test_clusters_widen_the_interval_and_rule_out_mcnemar():
    def run(answer, **keys):
        rows = [{"input": str(i), "ideal": "1", "doc": i // 10} for i in range(100)]
        return harness.run({"grader": {"type": "match"}, **keys}, answer, data=rows)

    answers = (lambda question: "0"), (lambda question: str(int(int(question) < 30)))
    plain = harness.compare(*map(run, answers))
    clustered = harness.compare(*(run(answer, cluster="doc") for answer in answers))
    assert plain["difference"]["interval"][0] > 0 > clustered["difference"]["interval"][0]
    assert clustered["p_value"] is None


def test_a_set_is_adjusted_by_holm_and_one_members_drop_fails_the_gate():
    for name in "ab":
        write(
            f"registry/data/{name}.jsonl",
            [{"input": f"{name}{i}", "ideal": "1"} for i in range(40)],
        )
        write(
            f"registry/evals/{name}.yaml",
            f"{name}: {{dataset: {name}.jsonl, grader: {{type: match}}}}",
        )
    write("registry/eval_sets/s.yaml", "both: {evals: [a, b]}")

    def wrong_on(name):
        return harness.run("both", lambda q: str(int(q[0] != name or int(q[1:]) >= 10)))

    result = harness.compare(wrong_on("a"), wrong_on("b"), fail_if_worse=True)
    assert result["difference"]["value"] == 0
    assert result["subsets"]["b"]["p_holm"] == pytest.approx(2 * 2 / 2**10)
    gate = {"passed": False, "status": "failed", "margin": None, "reason": "b clearly dropped"}
    assert result["gate"] == gate


def test_several_runs_give_a_leaderboard():
    runs = [judged(["Y"] * right + ["N"] * (10 - right)).path for right in (5, 2, 9)]
    ranked = compare(*runs)["leaderboard"]
    assert [row["score"]["value"] for row in ranked] == [0.9, 0.5, 0.2]
    assert ranked[0]["against_baseline"]["difference"]["value"] == pytest.approx(0.4)
    assert "+0.400" in command("harness", "compare", *runs).stdout


def test_a_win_rate_is_not_compared_with_a_pass_rate():
    rows = [{"input": "q0", "ideal": "a", "completion2": "b"}]
    with pytest.raises(harness.HarnessError, match="same scale"):
        harness.compare(judged("Y"), harness.run("pairwise", str, judge=lambda _: "1", data=rows))


def test_the_detectable_change_follows_a_clustered_interval():
    def run(wrong):
        rows = [
            {"input": f"q{n}", "ideal": "a", "completion": "ab"[n < wrong], "doc": n % 10}
            for n in range(200)
        ]
        return harness.run({"grader": {"type": "exact"}, "cluster": "doc"}, data=rows)

    result = harness.compare(run(0), run(60))
    assert result["difference"]["interval"][1] > 0 and result["detectable"] > 0.3
