import json
import random
import re

import pytest
from pytest import approx

import harness
from harness import HarnessError
from harness.labelling.queue import Queue
from tests.conftest import command, write
from tests.labels.people import (
    JUDGE,
    RUBRIC,
    filled,
    judge,
    label,
    read_sheet,
    run_of,
    said,
    save_sheet,
)

OLD = ["Yes Yes"] * 120
NEW = ["new Yes No"] * 30 + ["new Yes Yes"] * 30 + OLD[60:]
"""The judge sees no change, and people a drop of a quarter."""


@pytest.fixture
def runs():
    return run_of(OLD, "runs/a"), run_of(NEW, "runs/b")


def own_rows(ids):
    pairs = [(number, answers[number]) for number in ids for answers in (OLD, NEW)]
    return filled([{"id": number, "completion": answer} for number, answer in pairs])


def test_a_sheet_corrects_the_difference_and_the_gate(runs):
    assert harness.labels(*runs, n=40, output="sheet.csv")["rows"] == 80
    rows = read_sheet("sheet.csv")
    assert all(int(row["id"]) < 60 for row in rows)
    before = harness.compare(*runs, fail_if_worse=True)
    assert before["gate"]["passed"] and "corrected" not in before

    save_sheet("sheet.csv", filled(rows))
    flags = "--labels", "sheet.csv", "--fail-if-worse", "--json"
    result = json.loads(command("harness", "compare", "runs/a", "runs/b", *flags, status=1).stdout)
    (low, high), (wide_low, wide_high) = map(
        result["corrected"].get, ("on_these_samples", "interval")
    )
    assert wide_low < low < -0.25 < high < wide_high < 0 == result["difference"]["value"]
    assert "people" in result["gate"]["reason"]
    assert harness.compare(*runs)["corrected"] == result["corrected"]
    backwards = harness.compare(*runs[::-1], margin=0.01, corrected=True)
    assert backwards["corrected"]["value"] == -result["corrected"]["value"]
    assert backwards["gate"]["passed"]


def test_labels_on_every_changed_answer_give_the_exact_difference(runs):
    corrected = harness.compare(*runs, labels=own_rows(range(120)))["corrected"]
    assert [corrected["value"], *corrected["on_these_samples"]] == approx([-0.25] * 3)


def test_labels_overrule_a_judge_that_sees_a_drop_only_if_asked():
    runs = run_of(OLD, "runs/a"), run_of(["No Yes"] * 18 + OLD[18:], "runs/b")
    assert not harness.compare(*runs, fail_if_worse=True)["gate"]["passed"]
    label(Queue(*runs), 18)
    assert not harness.compare(*runs, margin=0.05).gate.passed
    result = harness.compare(*runs, margin=0.05, corrected=True)
    assert result["gate"]["passed"] and result["corrected"]["value"] == 0


def test_the_samples_that_a_corrected_gate_needs_follow_from_the_corrected_interval():
    """The judge sees no change at all, while people find as many gains as losses."""
    old = ["Yes Yes", "Yes No"] * 60
    new = ["new Yes No", "new Yes Yes"] * 60
    runs = run_of(old, "runs/a"), run_of(new, "runs/b")
    label(Queue(*runs), 40)
    result = harness.compare(*runs, margin=0.05, corrected=True)
    low, high = result["corrected"]["interval"]
    needed = int(re.search(r"needs ([\d,]+) samples", result.gate.reason)[1].replace(",", ""))
    # Nine times in ten takes a margin of 1.96 + 1.28 standard errors.
    assert needed == approx(120 * ((high - low) / 3.92 * 3.24 / 0.05) ** 2, rel=0.3)


@pytest.mark.parametrize("passing", [0.7, 1.0])
def test_labels_find_a_drop_of_the_detectable_size_about_four_times_in_five(passing):
    """The judge passes everything, so only the labels can see a drop."""
    runs = run_of(["Yes Yes"] * 300, "runs/a"), run_of(["new Yes Yes"] * 300, "runs/b")

    def compared(seed, drop):
        rng = random.Random(seed)
        rows = [
            {"id": number, "completion": answer, "choice": "Yes" if rng.random() < rate else "No"}
            for number in rng.sample(range(300), 80)
            for answer, rate in (("Yes Yes", passing), ("new Yes Yes", passing - drop))
        ]
        return harness.compare(*runs, labels=rows, fail_if_worse=True, corrected=True)

    unchanged = compared(0, 0)
    assert f"under {unchanged.detectable:.3f} may go unseen" in unchanged.gate.reason
    assert not said(unchanged, "assumes")
    found = sum(not compared(seed, unchanged.detectable).gate.passed for seed in range(1, 41))
    assert 26 <= found < 40


def test_skipping_the_hard_answers_passes_no_gate(runs):
    rows = [row | {"choice": ""} if row["choice"] == "No" else row for row in own_rows(range(60))]
    result = harness.compare(*runs, labels=save_sheet("mine.csv", rows), margin=0.05)
    assert result["corrected"] is None and not result["gate"]["passed"]
    assert said(result, "Too few labels")


def test_a_sample_is_not_drawn_because_a_third_run_has_its_label(runs):
    third = run_of(NEW[:30], "runs/c")
    for run, rows in ((runs[0], own_rows(range(60))[::2]), (third, own_rows(range(30))[1::2])):
        write(run.path / "labels.jsonl", rows)
    assert not harness.compare(*runs).get("corrected")


def test_ungraded_samples_count_against_the_corrected_difference():
    runs = run_of(OLD, "runs/a"), run_of(["new Yes Yes"] * 5 + OLD[5:100], "runs/b")
    label(Queue(*runs), 5)
    result = harness.compare(*runs, margin=0.05, corrected=True)
    assert result["corrected"]["value"] == 0 and "ungraded" in result["gate"]["reason"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": 0, "choice": "No"}, "no `completion`"),
        ({"id": 0, "completion": "A third answer.", "choice": "No"}, "neither run"),
        ({"id": 999, "completion": "Yes Yes", "choice": "No"}, "sample '999'"),
    ],
)
def test_a_row_must_name_an_answer_of_one_run(runs, row, cause):
    with pytest.raises(HarnessError, match=cause):
        harness.compare(*runs, labels=[row])


def test_clusters_widen_only_the_interval_for_new_samples(runs):
    grouped = {"fields": lambda number: {"topic": number // 15}, "eval": {"cluster": "topic"}}
    others = run_of(OLD, "runs/c", **grouped), run_of(NEW, "runs/d", **grouped)
    rows = own_rows(range(0, 60, 2))
    plain, clustered = (harness.compare(*each, labels=rows)["corrected"] for each in (runs, others))
    assert clustered["on_these_samples"] == plain["on_these_samples"]
    assert clustered["interval"][1] > 0 > plain["interval"][1]


def test_repeats_add_no_samples():
    runs = run_of(OLD[:40], "runs/a", repeats=2), run_of(NEW[:40], "runs/b", repeats=2)
    assert len(label(Queue(*runs), 99)) == 80
    result = harness.compare(*runs)
    assert result["corrected"]["value"] == -0.75 and said(result, "one random repeat of each")


def test_rubric_runs_are_compared_on_all_criteria_of_a_changed_answer():
    rubric = {"rubric": [{"criterion": "kind", "points": 4}, {"criterion": "rude", "points": -1}]}
    answers = {"runs/a": ["old"] * 4, "runs/b": ["new", "new", "old", "old"]}
    runs = [run_of(each, out, RUBRIC, lambda number: rubric) for out, each in answers.items()]
    only_old_is_polite = {("old", "rude"): "No"}
    label(
        Queue(*runs), 2, lambda s: only_old_is_polite.get((s["completion"], s["criterion"]), "Yes")
    )
    assert harness.compare(*runs)["corrected"]["value"] == approx(-0.125)


def test_one_of_several_graders_is_corrected_and_gated():
    graders = {"right": {"type": "judge", "spec": JUDGE}, "same": {"type": "exact"}}
    rows = [{"input": f"question {number}", "ideal": "?"} for number in range(30)]
    runs = [
        harness.run(
            {"name": "quiz", "graders": graders}, model, judge=judge, data=rows, progress=False
        )
        for model in (lambda prompt: "Yes Yes", lambda prompt: "Yes No")
    ]
    with pytest.raises(HarnessError, match="several graders"):
        harness.labels(*runs, output="sheet.csv")
    harness.labels(*runs, output="sheet.csv", grader="right")
    save_sheet("sheet.csv", filled(read_sheet("sheet.csv")))
    with pytest.raises(HarnessError, match="another grader's"):
        harness.compare(*runs, labels="sheet.csv", grader="same")
    assert harness.compare(*runs, labels="sheet.csv", grader="right")["corrected"]["value"] == -1
    whole = harness.compare(*runs, fail_if_worse=True)
    assert [each["gate"]["passed"] for each in whole["graders"].values()] == [False, True]
    assert whole["gate"]["reason"].startswith("right: ")


def stored_tries(out, answers):
    """A judge that passes all, on tries that people pass only if they start with Yes."""
    rows = [
        {"id": n, "repeat": repeat, "input": f"q{n}", "ideal": "Yes", "completion": f"{text} {n}"}
        for n in range(90)
        for repeat, text in enumerate(answers)
    ]
    return rows, harness.run("pass-fail", data=rows, judge=lambda prompt: "Yes", out=out)


def test_sorted_repeats_hide_no_drop_from_people_or_from_either_gate():
    _, old = stored_tries("runs/old", ["Yes"] * 3)
    rows, new = stored_tries("runs/new", ["Yes", "No", "No"])
    harness.labels(old, new, output="s.csv")
    sheet = [row | {"choice": row["completion"].split()[0]} for row in read_sheet("s.csv")]
    result = harness.compare(old, new, labels=save_sheet("s.csv", sheet), margin=0.05)
    low, high = result["corrected"]["interval"]
    assert low < -2 / 3 < high < 0 and not result["gate"]["passed"]
    keywords = {"judge": lambda prompt: "Yes", "baseline": old, "margin": 0.05}
    gate = harness.run("pass-fail", data=rows, **keywords).figures.gate
    assert not gate.passed and "by people's labels" in gate.reason
