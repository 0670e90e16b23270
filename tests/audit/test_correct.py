import json
import random
import shutil

import msgspec
import pytest
from pytest import approx

import harness
from harness import HarnessError
from harness.labelling.own_file import LabelRow as Label
from harness.labelling.question import Question
from tests.audit.labelled import TABLE, echo, judged_run, measured, rows_of
from tests.conftest import command, write
from tests.scenes import random_order

ROWS = rows_of(TABLE)
LABELS = [Label(str(number), row["choice"]) for number, row in enumerate(ROWS)]
REPLIES = [row["completion"] for row in ROWS] + ["Yes"] * 1520 + ["No"] * 380


def correct(run, labels):
    return harness.correct(run, msgspec.to_builtins(labels))


def said(result, words):
    return any(words in note for note in result["notes"])


def test_the_command_gives_the_worked_example():
    run = judged_run(REPLIES)
    file = write("labels.csv", "id,choice\n" + "".join(f"{x.id},{x.choice}\n" for x in LABELS))
    result = json.loads(command("harness", "correct", run.path, "--labels", file, "--json").stdout)
    assert result["raw"] == run.summary["score"]
    assert result["corrected"]["value"] == approx(0.8114, abs=1e-4)
    assert result["corrected"]["interval"] == approx([0.7384, 0.8703], abs=1e-4)
    assert result["labels_alone"]["value"] == 0.8
    assert result["agreement"]["accuracy"] == 0.86
    assert 150 < result["labels_needed"] < 220
    text = command("harness", "correct", run.path, "--labels", file, "--width", 0.2).stdout
    assert "0.811 [0.738, 0.870]" in text
    assert "taken as a random draw" in text
    assert "within the 0.2 wanted" in text


def test_labels_that_were_not_drawn_at_random_never_count():
    run = judged_run(["Yes"] * 60)
    rows = [{"id": n, "choice": "No", "drawn": "random" if n < 5 else "chosen"} for n in range(50)]
    harness.labels(run, add=write("mine.jsonl", rows))
    for flags in ([], ["--labels", "mine.jsonl"]):
        result = json.loads(
            command("harness", "correct", run.path, *flags, "--json", status=2).stdout
        )
        assert result["corrected"] is None
        assert result["labels"] == {
            "samples": 5,
            "used": 5,
            "not_random": 45,
            "early": 0,
            "unscored": 0,
        }
        assert said(result, "at least 15 more")


def test_more_annotators_and_repeats_are_not_more_samples():
    once = correct(judged_run(REPLIES[:300]), LABELS)
    again = [Label(x.id, x.choice, who, repeat=r) for x in LABELS for who in "ab" for r in (0, 1)]
    many = correct(judged_run(REPLIES[:300], repeats=2), again)
    assert many["corrected"] == once["corrected"]
    assert (many["labels"]["samples"], many["labels"]["used"]) == (100, 400)


def test_annotators_who_differ_are_averaged():
    labels = [Label(str(n), choice, choice) for n in range(30) for choice in ("Yes", "No")]
    assert correct(judged_run(["Yes"] * 30), labels)["corrected"]["value"] == 0.5


def test_labels_mend_invalid_verdicts_but_not_failed_samples():
    run = judged_run(["Yes"] * 20 + ["unsure"] * 20 + ["crash"] * 3)
    result = correct(run, [Label(str(number), "Yes") for number in range(43)])
    assert (result["raw"]["value"], result["corrected"]["value"]) == (0.5, 1)
    assert result["labels"]["unscored"] == 3
    assert said(result, "neither score covers: 3")


def test_a_kind_judge_on_a_scale_is_brought_down():
    draws = random.Random(0)
    truth = [draws.randint(1, 4) for _ in range(600)]
    run = judged_run([str(stars + 1) for stars in truth], "stars")
    result = correct(run, [Label(str(n), str(truth[n])) for n in draws.sample(range(600), 80)])
    low, high = result["corrected"]["interval"]
    assert low < sum(truth) / 600 < high < result["raw"]["interval"][0]
    assert result["width"] == 0.4
    assert not said(result, "do not look like")


def test_labels_on_only_the_judges_failures_are_pointed_out():
    labels = [Label(str(number), "No") for number in range(30)]
    assert said(correct(judged_run(["No"] * 30 + ["Yes"] * 170), labels), "do not look like")


def test_a_judge_without_scores_has_nothing_to_correct():
    result = correct(judged_run(["Yes"] * 100, "unscored"), LABELS)
    assert (result["corrected"], result["agreement"]["accuracy"]) == (None, 0.8)
    assert said(result, "no scores")


CALIBRATION = {("Yes", "Yes"): 90, ("Yes", "No"): 6, ("Yes", "unsure"): 4}
CALIBRATION |= {("No", "Yes"): 30, ("No", "No"): 70}


@pytest.mark.parametrize("repeats", [1, 2])
def test_calibration_gives_the_worked_example(repeats):
    calibration = measured(rows_of(CALIBRATION), repeats=repeats)["run"]
    run = judged_run(["Yes"] * 1560 + ["No"] * 440)
    done = command("harness", "correct", run.path, "--calibration", calibration, "--json")
    corrected = json.loads(done.stdout)["corrected"]
    assert [corrected["value"], *corrected["interval"]] == approx([0.8, 0.7183, 0.9042], abs=1e-4)


def test_calibration_must_be_of_the_same_pass_or_fail_judge():
    calibration = measured(rows_of(TABLE))["run"]
    stars = measured(rows_of({("5", "5"): 9, ("1", "1"): 9, ("3", "3"): 9}), "stars")["run"]
    for run, other, cause in [
        (judged_run(["Yes"], "reworded"), calibration, "spec.prompt"),
        (judged_run(["Yes"], judge=lambda prompt: "Yes"), calibration, "model.model"),
        (judged_run(["Yes"]), judged_run(["No"]).path, "no human labels"),
        (judged_run(["5", "1"], "stars"), stars, "only passes or fails"),
    ]:
        with pytest.raises(HarnessError, match=cause):
            harness.correct(run, calibration=other)


@pytest.mark.parametrize("flags", [["--width", "nan"], ["--labels", "a", "--calibration", "b"]])
def test_faulty_flags(flags):
    assert (
        "fix:" in command("harness", "correct", judged_run(["Yes"]).path, *flags, status=2).stderr
    )


def test_labels_drawn_from_the_start_of_a_run_wait_for_the_queue():
    run = judged_run(["Yes"] * 200)

    def labels(ids, drawn_from):
        choices = {id: "Yes" if int(id) < 100 else "No" for id in ids}
        return [Label(*pair, seed=0, drawn_from=drawn_from) for pair in choices.items()]

    early = labels(random_order(map(str, range(60)))[:30], 60)
    result = correct(run, early)
    assert result["corrected"] is None and said(result, "a part of the run")
    queue = random_order(map(str, range(200)))[:80]
    later = labels([id for id in queue if id not in {label.id for label in early}], 200)
    result = correct(run, early + later)
    assert result["labels"]["used"] >= 80 and result["corrected"]["value"] == approx(0.5, abs=0.1)


def asked(run):
    """What format 2 stored of the question of a label on the first sample."""
    question = Question(run)
    return question.item(next(run.records())).context_hash(question.wordings.prompt.digest)


def test_a_regrade_keeps_the_labels_unless_it_asks_another_question():
    run = judged_run(["Yes"])
    write(run.path / "labels.jsonl", [{"id": "0", "choice": "Yes", "question_hash": asked(run)}])
    same = harness.correct(harness.regrade(run, judge=lambda prompt: "No"))
    assert (same["labels"]["reused"], same["agreement"]["accuracy"]) == (1, 0)
    reworded = harness.regrade(run, judge=echo, spec="reworded")
    assert said(harness.correct(reworded), "--labels")
    assert said(harness.correct(reworded, run.path / "labels.jsonl"), "another prompt")
    shutil.copy(run.path / "labels.jsonl", reworded.path)
    with pytest.raises(HarnessError, match="another question"):
        harness.correct(reworded)
