"""A figure is the same by every route, and is about what the user named."""

import json

import pytest
from pytest import approx

import harness
from tests.acceptance.user import ECHO, MATCH, add_eval, first_word, questions
from tests.conftest import read_jsonl, write

STARS = ECHO | {"choice_strings": "12345", "choice_scores": "from_strings"}


def add_set(name, evals, **keys):
    write(f"registry/eval_sets/{name}.yaml", json.dumps({name: {"evals": evals} | keys}))


def always(answer):
    return lambda prompt: answer


def test_a_sets_difference_in_one_grader_is_on_that_graders_scale():
    graders = {"quality": {"type": "judge", "spec": STARS}, "rule": {"type": "json_valid"}}
    for name in "ab":
        rows = [{"input": f"{name}{n}"} for n in range(500)]
        add_eval(name, rows, grader=None, graders=graders)
    add_set("both", ["a", "b"])
    old = harness.run("both", always("4"), judge=first_word)
    new = harness.run("both", lambda q: "3" if q[-1] in "012" else "4", judge=first_word)
    result = harness.compare(old, new, grader="quality", margin=0.1)
    low, high = result["difference"]["interval"]
    assert result["difference"]["value"] == approx(-0.3) and -0.35 < low < -0.3 < high < -0.25
    assert result["gate"]["status"] == "failed"


def stored(name, answers, **keys):
    """`answers` has each sample's stored repeats."""
    rows = [
        {"id": f"s{n}", "repeat": r, "input": f"{name}{n}", "ideal": "right", "completion": text}
        for n, repeats in enumerate(answers)
        for r, text in enumerate(repeats)
    ]
    add_eval(name, rows, **keys)


def test_weighing_by_samples_counts_no_repeat():
    stored("a", [["right"] * 4] * 50)
    stored("b", [["wrong"]] * 50)
    add_set("both", ["a", "b"], weights="samples")
    assert harness.run("both").score == 0.5


@pytest.mark.parametrize("kind", ["exact", "fuzzy_match"])
def test_uneven_repeats_give_one_number(kind):
    stored("a", [["right"] * 9, ["wrong"]] * 5, grader={"type": kind})
    summary = harness.run("a").summary
    assert summary["score"]["value"] == summary["metrics"]["accuracy"] == 0.5
    assert summary["metrics"].get("f1_score", 0.5) == 0.5


def test_the_same_questions_under_new_ids_pair_with_the_baseline():
    def rows(prefix):
        return [row | {"id": f"{prefix}{n}"} for n, row in enumerate(questions(200))]

    old = harness.run(MATCH, always("right"), data=rows("old"))
    new = harness.run(MATCH, always("right"), data=rows("new")[::-1], baseline=old, margin=0.05)
    assert new.summary["baseline"]["n"] == harness.compare(old, new)["n"] == 200
    assert new.summary["gate"]["passed"]


def test_a_set_of_one_is_gated_by_its_members_labels():
    add_eval("a", questions(100), grader={"type": "judge", "spec": ECHO})
    add_set("alone", ["a"])
    old = harness.run("alone", always("Yes, right"), judge=first_word, out="runs/old")
    new = harness.run("alone", always("Yes, wrong"), judge=first_word, out="runs/new")
    members = old.members["a"], new.members["a"]
    harness.labels(*members, output="sheet.jsonl", n=40)
    rows = read_jsonl("sheet.jsonl")
    write(
        "sheet.jsonl", [r | {"choice": "Yes" if "right" in r["completion"] else "No"} for r in rows]
    )
    of_member = harness.compare(*members, labels="sheet.jsonl", fail_if_worse=True)
    of_set = harness.compare(old, new, fail_if_worse=True)
    assert of_member["gate"]["status"] == of_set["gate"]["status"] == "failed"
    assert of_member["corrected"] == of_set["corrected"]
