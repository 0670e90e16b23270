import json

import pytest
from statsmodels.stats.proportion import proportion_confint

import harness
from tests.conftest import command, read_jsonl, write

JUDGE = [
    {"contains": "judge-yes", "reply": "Yes"},
    {"contains": "judge-no", "reply": "No"},
    {"contains": "judge-mute", "reply": "A hard one."},
    {"contains": "judge-down", "status": 400},
]
RULE = {"accepts": r"\boxed{2}", "rejects": r"\boxed{3}", "abstains": "The answer is not 2."}


def run(cases, out="run", status=0, **options):
    """Each case is what the rule does, and what the judge would."""
    rows = [
        {"input": f"{index} judge-{judge}", "ideal": "2", "completion": RULE[rule]}
        for index, (rule, judge) in enumerate(cases)
    ]
    judge = {"type": "judge", "spec": "same-final-answer"}
    grader = {"type": "cascade", "rule": {"type": "math"}, "judge": judge} | options
    write("registry/evals/sums.yaml", json.dumps({"sums": {"grader": grader}}))
    data = write("rows.jsonl", rows)
    done = command(
        "harness-run", "sums", "m", "--data", data, "--out", out, "--json", status=status
    )
    if status == 2:
        return done.stderr
    records = sorted(read_jsonl(f"{out}/samples.jsonl"), key=lambda record: record["row"])
    return json.loads(done.stdout), [record["grade"] for record in records]


def test_the_judge_sees_only_what_the_rule_did_not_accept(serve):
    server = serve(*JUDGE)
    summary, grades = run([("accepts", "no")] * 6 + [("abstains", "yes")] + [("rejects", "no")] * 3)
    assert len(server.requests) == 4
    assert summary["score"]["value"] == summary["metrics"]["accuracy"] == pytest.approx(0.7)
    assert [grade["details"]["decided_by"] for grade in grades] == ["rule"] * 6 + ["judge"] * 4
    assert [part["choice"] for part in grades[6]["parts"].values()] == ["unsure", "Yes"]
    expected = {"rule_accuracy": 60, "llm_accuracy": 25, "final_accuracy": 70}
    expected |= {"judge_calls_saved": 6, "rule_unsure": 1}
    assert summary["cascade_stats"].items() >= expected.items()


def test_a_failed_call_and_a_missing_verdict_are_not_wrong_answers(serve):
    serve(*JUDGE)
    summary, grades = run([("accepts", "no"), ("abstains", "down"), ("rejects", "mute")], status=3)
    assert [grade["status"] for grade in grades] == ["graded", "failed", "invalid"]
    assert summary["score"]["value"] == 0.5
    assert summary["cascade_stats"]["final_accuracy"] == 50


def test_in_parallel_either_stage_accepts_and_disagreements_are_listed(serve):
    server = serve(*JUDGE)
    cases = [(rule, judge) for rule in RULE for judge in ("yes", "no")]
    summary, grades = run(cases, parallel=True)
    assert len(server.requests) == 6
    assert [grade["score"] for grade in grades] == [1, 1, 1, 0, 1, 0]
    stats = summary["cascade_stats"]
    assert stats["disagreements"] == {"count": 2, "ids": ["1", "2"]}
    assert (stats["llm_accuracy"], stats["judge_calls_saved"]) == (50, 0)


def test_an_audit_is_a_stable_share_and_leaves_the_score_alone(serve):
    serve(*JUDGE)
    cases = [("accepts", "yes"), ("accepts", "no")] * 200
    (summary, grades), (_, again) = run(cases, audit=0.25), run(cases, "again", audit=0.25)
    audited = [index for index, grade in enumerate(grades) if "judge" in grade["parts"]]
    assert audited == [index for index, grade in enumerate(again) if "judge" in grade["parts"]]
    assert 70 < len(audited) < 130
    assert summary["score"]["value"] == 1
    audit, rejected = summary["cascade_stats"]["audit"], sum(index % 2 for index in audited)
    assert (audit["n"], audit["rejected"]) == (len(audited), rejected)
    wilson = proportion_confint(rejected, len(audited), method="wilson")
    assert audit["interval"] == pytest.approx(wilson)


def test_an_audit_call_without_a_verdict_changes_nothing(serve):
    serve(*JUDGE)
    summary, _ = run([("accepts", "down"), ("accepts", "mute"), ("accepts", "yes")], audit=1)
    assert summary["score"]["value"] == 1
    assert summary["cascade_stats"]["audit"]["n"] == 1


def test_any_rule_can_come_first(serve):
    serve(*JUDGE)
    _, grades = run([("abstains", "no"), ("rejects", "no")], rule={"type": "includes"})
    assert [grade["score"] for grade in grades] == [1, 0]


def test_a_judge_without_scores_is_refused(serve):
    serve()
    judge = {"type": "judge", "spec": {"prompt": "{completion}", "choice_strings": "AB"}}
    assert "add `choice_scores`" in run([("accepts", "no")], status=2, judge=judge)


def test_a_judge_that_scores_by_logprobs_accepts_by_its_choice(serve):
    def likely(choice, other):
        tops = [{"token": choice, "logprob": -0.1}, {"token": other, "logprob": -2.4}]
        tokens = {"content": [tops[0] | {"top_logprobs": tops}]}
        reply = {"message": {"content": choice}, "logprobs": tokens}
        return {"contains": f"says {choice}", "body": {"choices": [reply]}}

    serve(likely("Y", "N"), likely("N", "Y"))
    spec = {"prompt": "says {completion}", "choice_strings": "YN", "logprobs": True}
    judge = {"type": "judge", "spec": spec | {"choice_scores": {"Y": 1, "N": 0}}}
    grader = {"type": "cascade", "rule": {"type": "match"}, "judge": judge}
    rows = [{"input": "q", "ideal": "a", "completion": choice} for choice in "YN"]
    records = list(harness.run({"grader": grader}, "m", data=rows))
    assert [round(record.grade.parts["judge"].score, 1) for record in records] == [0.9, 0.1]
    assert [record.score for record in records] == [1, 0]


@pytest.mark.parametrize(
    ("keys", "rubric", "score"),
    [
        ({}, ["says 3", "says 3 too"], 1),
        ({}, ["says 3", "says 2"], 0),
        ({"panel": ["a", "b"], "vote": "median"}, ["says 3"], 1),
        ({"panel": ["a", "b"], "vote": "median"}, ["says 3 once"], 0),
    ],
)
def test_a_rubric_or_a_median_accepts_only_at_the_top(serve, keys, rubric, score):
    once = [{"contains": "once", "reply": "3", "times": 1}, {"contains": "once", "reply": "2"}]
    serve(*once, *({"contains": f"says {n}", "reply": n} for n in "23"))
    spec = {"prompt": "{completion} {criterion}", "choice_strings": "123", "rubric": rubric}
    judge = {"type": "judge", "spec": spec | {"choice_scores": "from_strings"}, **keys}
    grader = {"type": "cascade", "rule": {"type": "match"}, "judge": judge}
    [record] = harness.run(
        {"grader": grader}, "m", data=[{"ideal": "a", "completion": "b"}], answers="stored"
    )
    assert (record.status, record.score) == ("graded", score)
