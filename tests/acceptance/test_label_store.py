"""Labels outlive prompts and runs, and only a random draw of them moves a figure or a gate."""

import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import harness
from harness import HarnessError
from harness.registry.registry import Registry
from tests.conftest import CASES, command, write
from tests.labels.people import (
    JUDGE,
    filled,
    judge,
    read_sheet,
    run_of,
    said,
    save_sheet,
    stored_rows,
)

ASKING = JUDGE | {"question": "Is the answer right?"}
EDITED = {"prompt": "Think hard. Is it right? {input} <<{completion}>>"}
ANSWERS = ["Yes No" if number % 4 == 0 else "Yes Yes" for number in range(300)]


def fill(*runs, n=40, name="sheet.csv", **cells):
    """Writes a sheet, and fills it in as people would."""
    Path(name).unlink(missing_ok=True)
    harness.labels(*runs, n=n, output=name)
    rows = [row | cells for row in filled(read_sheet(name))]
    return save_sheet(name, rows) if rows else name


def labelled(spec=ASKING, n=40):
    run = run_of(ANSWERS, "runs/a", spec)
    harness.labels(run, add=fill(run, n=n), annotator="ana")
    return run


def used(run):
    return harness.correct(run).labels.used


def measure(spec, data="registry/labels", **keywords):
    return harness.metaeval(spec, data, judge, progress=False, **keywords)


def test_labels_outlive_their_prompt_and_their_run():
    before = harness.correct(labelled()).corrected
    shutil.rmtree("runs")
    after = harness.correct(run_of(ANSWERS, "elsewhere", ASKING | EDITED))
    assert after.corrected == before and after.labels.reused == 40
    assert measure(ASKING | EDITED).agreement.n == 40


def test_a_prompt_may_come_to_read_a_field_that_people_did_not_see():
    labelled()
    spec = ASKING | {"prompt": "{hint} {input} <<{completion}>>"}
    assert used(run_of(ANSWERS, "runs/b", spec, lambda number: {"hint": "x"})) == 40


@pytest.mark.parametrize(
    "change",
    [
        {"question": "Is the answer kind?"},
        {
            "choice_strings": ["Yes", "No", "Maybe"],
            "choice_scores": {"Yes": 1, "No": 0, "Maybe": 0},
        },
    ],
)
def test_another_question_has_other_labels(change):
    labelled()
    assert used(run_of(ANSWERS, "runs/b", ASKING | change)) == 0
    with pytest.raises(HarnessError, match="none of these labels answers"):
        measure(ASKING | change)


def test_a_question_takes_over_the_labels_of_its_prompt():
    old = labelled(JUDGE)
    edited = harness.correct(run_of(ANSWERS, "runs/b", JUDGE | EDITED))
    assert edited.labels.used == 0 and said(edited, "add a `question`")
    asking = run_of(ANSWERS, "runs/c", ASKING)
    assert not said(harness.compare(old, asking), "judge changed")
    assert used(run_of(ANSWERS, "runs/d", ASKING | EDITED)) == 40
    assert measure(ASKING | EDITED).agreement.n == 40
    assert used(run_of(ANSWERS, "runs/e", JUDGE | {"question": "Is it kind?"})) == 0


def test_every_shipped_judge_has_a_question():
    registry = Registry()
    assert [
        name for name in registry.entries("modelgraded") if not registry.judge(name).question
    ] == []


def test_only_new_answers_are_asked_for_and_the_old_sheet_still_counts():
    sheet = fill(run_of(ANSWERS, "runs/a", ASKING), n=100)
    answers = [f"new {each}" if number % 7 == 0 else each for number, each in enumerate(ANSWERS)]
    new = run_of(answers, "runs/b", ASKING)
    harness.correct(new, sheet)
    asked = read_sheet(fill(new, n=100, name="more.csv"))
    assert {row["id"] for row in asked} == {
        row["id"] for row in read_sheet(sheet) if int(row["id"]) % 7 == 0
    }
    assert harness.correct(new, "more.csv").labels.used == used("runs/a") == 100


def test_a_sheet_is_stored_even_if_its_run_is_gone():
    fill(run_of(ANSWERS, "runs/a", ASKING))
    for folder in ("runs", "registry"):
        shutil.rmtree(folder)
    done = command("harness", "labels", "--add", "sheet.csv", "--annotator", "Ana")
    assert "40 added" in done.stdout and "samples' text" in done.stderr
    again = command("harness", "labels", "--add", "sheet.csv", "--annotator", "Ana")
    assert "0 added" in again.stdout and not again.stderr
    assert used(run_of(ANSWERS, "runs/b", ASKING | EDITED)) == measure(ASKING).agreement.n == 40


def test_a_colleagues_file_is_added_once():
    run = labelled()
    [file] = Path("registry/labels").glob("*.jsonl")
    shutil.move(file, "theirs.jsonl")
    assert used(run) == 0
    assert [harness.labels(add="theirs.jsonl").added for _ in "12"] == [40, 0]
    assert used(run) == measure(ASKING, "theirs.jsonl").agreement.n == 40


def test_the_named_registry_keeps_the_labels():
    Path("evals").mkdir()
    run = run_of(ANSWERS, "runs/a", ASKING, registry="evals")
    harness.correct(run, fill(run))
    assert list(Path("evals/labels").glob("*.jsonl")) and not Path("registry").exists()
    assert used(harness.regrade(run, judge=lambda prompt: "No")) == 40


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_older_runs_labels_count_and_can_be_added(release):
    name = {"0.1.0": "labelled", "0.2.0": "judged"}[release]
    run = shutil.copytree(CASES / "runs" / release / "project/runs" / name, "runs/old")
    manifest = Path(run, "run.json")
    manifest.write_text(manifest.read_text().replace("@SERVER@", "http://127.0.0.1:9/v1"))
    before = harness.correct(run)
    assert before.labels.used >= 20 and not stored_rows()
    harness.labels(add=run)
    Path(run, "labels.jsonl").unlink()
    assert harness.correct(run) == before


def test_the_labels_of_format_2_need_no_run_to_be_added():
    run = shutil.copytree(CASES / "runs/0.2.0/project/runs/judged", "runs/old")
    before = harness.correct(run).corrected
    harness.labels(add=shutil.move(Path(run, "labels.jsonl"), "labels.jsonl"))
    assert harness.correct(run).corrected == before is not None


@pytest.mark.parametrize("second", ["ana", "bo"])
def test_labels_on_two_branches_merge(second):
    def git(*arguments):
        who = "-c", "user.name=t", "-c", "user.email=t@example.com"
        subprocess.run(["git", *who, *arguments], check=True, capture_output=True)

    run = run_of(ANSWERS, "runs/a", ASKING)
    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "start")
    rows = read_sheet(fill(run, n=60))
    shutil.rmtree("registry")
    for branch, who, own in (("one", "ana", rows[:30]), ("two", second, rows[30:])):
        git("checkout", "-b", branch, "main")
        harness.labels(run, add=own, annotator=who)
        git("add", "registry")
        git("commit", "-m", "labels")
    git("merge", "one", "-m", "both")
    assert used(run) == 60


def test_both_sides_of_an_unresolved_conflict_are_read():
    run = labelled()
    [file] = Path("registry/labels").glob("*.jsonl")
    lines = file.read_text().splitlines()
    file.write_text("\n".join(["<<<<<<< a", *lines[20:], "=======", *lines[:20], ">>>>>>> b\n"]))
    assert used(run) == 40
    file.write_text("\n".join([lines[0], "{oops", *lines[1:]]))
    with pytest.raises(HarnessError, match=r"\.jsonl:2: the label is malformed"):
        used(run)


def test_a_second_person_who_fills_the_same_sheet_overrules_nobody():
    run = run_of(ANSWERS, "runs/a", ASKING)
    rows = read_sheet(fill(run))
    harness.correct(run, "sheet.csv")
    save_sheet("sheet.csv", [row | {"choice": "No"} for row in rows])
    for _ in "12":
        assert harness.correct(run, "sheet.csv").labels.used == len(stored_rows()) == 80


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_an_empty_sheet_is_no_error(ending):
    run = labelled()
    done = command("harness", "labels", run.path, "-n", 40, "-o", f"none.{ending}")
    assert "Nothing is left to label" in done.stdout
    assert harness.correct(run, f"none.{ending}").labels.used == 40


def pairs():
    swap = {"fields": ["completion", "other"], "choices": {"Yes": "No", "No": "Yes"}}
    spec = ASKING | {"prompt": "{input} <<{completion}>> better than {other}?", "swap": swap}
    run = run_of(["ours"] * 40, "runs/a", spec, lambda number: {"other": "theirs"})
    harness.labels(run, n=30, output="sheet.csv")
    rows = filled(read_sheet("sheet.csv"), lambda r: "Yes" if r["completion"] == "ours" else "No")
    return spec, run, rows


def test_a_sheet_of_pairs_is_read_rightly_or_refused():
    spec, run, rows = pairs()

    def score(names):
        returned = [{new: row[old] for old, new in names.items()} for row in rows]
        return harness.correct(run, save_sheet("back.csv", returned)).labels_alone.value

    kept = {"id": "id", "choice": "choice"}
    for reworded in ({}, {"completion": "Answer A", "other": "Answer B"}):
        with pytest.raises(HarnessError, match="in which order"):
            score(kept | reworded)
    assert score(kept | {"completion": "completion", "other": "other"}) == 1
    assert score(kept | {"label_key": "Do not edit"}) == 1
    shutil.rmtree("registry")
    harness.labels(add=rows)
    assert harness.correct(run).labels_alone.value == 1
    assert harness.correct(run, rows).labels.used == 30
    records = harness.Run(measure(spec).run)
    assert {(each.sample["completion"], each.sample["choice"]) for each in records} == {
        ("ours", "Yes")
    }


def changed(count, to, **keywords):
    old = run_of(["Yes Yes"] * 200, "runs/old", ASKING, **keywords)
    new = run_of([to] * count + ["Yes Yes"] * (200 - count), "runs/new", ASKING, **keywords)
    harness.compare(old, new, labels=fill(old, new, n=200))
    return old, new


def test_labels_that_confirm_the_judge_give_its_own_interval():
    result = harness.compare(*changed(3, "No No"), fail_if_worse=True, corrected=True)
    assert result.corrected.on_these_samples == approx((-0.015, -0.015))
    assert result.gate.passed and result.corrected.interval == approx(result.difference.interval)


@pytest.mark.parametrize(
    ("answer", "gate", "unasked", "asked"),
    [
        ("No Yes", {"fail_if_worse": True}, False, True),
        ("No Yes", {"margin": 0.05}, False, True),
        ("Yes No", {"fail_if_worse": True}, False, False),
        ("Yes No", {"margin": 0.05}, False, False),
        ("Yes No", {"margin": 0.5}, True, True),
    ],
)
def test_stored_labels_pass_a_gate_only_if_asked(answer, gate, unasked, asked):
    old, new = changed(40, answer)
    for keywords, passes in ((gate, unasked), (gate | {"corrected": True}, asked)):
        assert harness.compare(old, new, **keywords).gate.passed == passes
        assert harness.resume(new, baseline=old, **keywords).figures.gate.passed == passes


def test_a_corrected_gate_without_labels_is_incomplete():
    old, new = run_of(ANSWERS, "runs/a"), run_of([f"new {x}" for x in ANSWERS], "runs/b")
    assert harness.compare(old, new, margin=0.1, corrected=True).gate.status == "incomplete"
    assert harness.resume(new, fail_under=0.5, corrected=True).figures.gate.status == "incomplete"


def test_a_threshold_can_go_by_the_corrected_score():
    run = labelled(n=100)
    assert harness.resume(run, fail_under=0.9).figures.gate.passed
    done = command("harness", "resume", run.path, "--fail-under", 0.9, "--corrected", status=1)
    assert "by people's labels" in done.stdout


def test_a_change_in_a_field_that_the_grader_reads_is_a_change():
    write("checks.py", "def cites(sample): return bool(sample['sources'])")
    spec = {"grader": {"type": "python", "function": "checks.cites"}}
    rows = [{"input": f"q{number}"} for number in range(60)]
    old, new = (
        harness.run(spec, lambda prompt, s=sources: {"completion": "A.", "sources": s}, data=rows)
        for sources in (["doc"], [])
    )
    harness.labels(old, new, n=30, output="sheet.csv")
    sheet = filled(
        read_sheet("sheet.csv"), lambda r: "correct" if "doc" in r["sources"] else "incorrect"
    )
    result = harness.compare(old, new, labels=sheet, margin=0.05)
    assert (result.labels.changed, result.corrected.value, result.gate.passed) == (60, -1, False)


def test_an_app_that_is_right_only_at_first_is_not_corrected_to_no_change():
    asked = set()

    async def tiring(prompt):
        is_first = prompt not in asked
        asked.add(prompt)
        return "Yes Yes" if is_first else "No No"

    spec = {"grader": {"type": "judge", "spec": ASKING}}
    keywords = {"data": [{"input": f"q{n}"} for n in range(90)], "repeats": 3, "concurrency": 1}
    old, new = (
        harness.run(spec, app, judge=judge, **keywords) for app in (lambda p: "Yes Yes", tiring)
    )
    result = harness.compare(old, new, labels=fill(old, new, n=90))
    low, high = result.corrected.interval
    assert result.labels.changed == 90 and low < -2 / 3 < high < -0.4


def test_an_app_that_was_mended_on_the_labelled_samples_needs_a_fresh_order():
    labelled(n=100)
    mended = {int(row["id"]) for row in stored_rows() if row["choice"] == "No"}
    shutil.rmtree("runs")
    answers = ["new Yes Yes" if n in mended else each for n, each in enumerate(ANSWERS)]
    run = run_of(answers, "runs/b", ASKING)
    assert said(harness.labels(run, output="warned.csv"), "--fresh")
    refused = harness.correct(run, fill(run, n=100))
    assert refused.corrected is None and said(refused, "--fresh")
    command("harness", "labels", run.path, "--fresh")
    low, high = harness.correct(run, fill(run, n=100)).corrected.interval
    assert low < 0.75 + len(mended) / 300 < high < 0.99


def test_where_every_answer_changes_the_test_says_that_it_cannot_tell():
    labelled()
    run = run_of([f"new {each}" for each in ANSWERS], "runs/b", ASKING)
    result = harness.correct(run, fill(run))
    assert result.corrected and said(result, "no telling")


def test_worked_examples_neither_correct_nor_flatter_their_judge():
    labelled(n=100)
    errors = [row["sample"] | {"choice": "No"} for row in stored_rows() if row["choice"] == "No"]
    run = run_of(ANSWERS, "runs/b", ASKING | {"worked_examples": errors})
    result = harness.correct(run)
    assert result.labels.used == 100 - len(errors) and said(result, "worked examples")
    assert result.corrected.interval[0] < 0.75
    measured = measure(ASKING | {"worked_examples": errors})
    assert said(measured, f"flatter it: {len(errors)}.")
    with pytest.raises(HarnessError, match="own worked examples"):
        harness.correct(run, calibration=measured.run)


def test_a_runs_export_is_not_taken_for_peoples_labels():
    frame = pd.DataFrame(run_of(ANSWERS[:40], "runs/a").rows())
    frame["human"] = [answer.split()[-1] for answer in ANSWERS[:40]]
    with pytest.raises(HarnessError, match="--label human"):
        measure(JUDGE, frame)
    assert measure(JUDGE, frame, label="human").agreement.accuracy == 0.75


def test_a_disagreement_shows_what_it_takes_to_mend_the_prompt():
    write("registry/modelgraded/mine.yaml", json.dumps({"mine": ASKING}))
    write("app.py", "def judge(prompt): return 'It reads well.\\nYes'")
    run = run_of(["Yes No"], "runs/a", ASKING)
    harness.labels(run, add=fill(run, note="wrong year", annotator="ana"))
    text = command("harness", "metaeval", "mine", "registry/labels", "py:app.judge").stdout
    assert all(each in text for each in ("question 0", "Yes No", "reads well", "ana: wrong year"))


def test_only_an_unedited_export_is_replaced():
    for name in "ab":
        harness.report(run_of([f"Yes {name}"], f"runs/{name}"), "out.csv")
    Path("out.csv").write_bytes(edited := Path("out.csv").read_bytes().replace(b",Yes,", b",No,"))
    with pytest.raises(HarnessError, match="not an unedited report"):
        harness.report("runs/b", "out.csv")
    assert Path("out.csv").read_bytes() == edited


def test_an_export_and_a_sheet_are_read_back_as_they_were_written():
    ideals = [["a", "b"], "['as text']", "plain", 4]
    answers = ["- Yes", "'=Yes", "@Yes", "007"]
    spec = ASKING | {"prompt": "{ideal} {input} <<{completion}>>"}
    run = run_of(answers, "runs/a", spec, lambda number: {"ideal": ideals[number]})
    harness.report(run, "export.csv")
    again = harness.run({"grader": {"type": "judge", "spec": spec}}, judge=judge, data="export.csv")
    harness.labels(run, output="sheet.csv")
    save_sheet("sheet.csv", filled(read_sheet("sheet.csv"), lambda row: "Yes"))
    for each in (again, harness.Run(measure(spec, "sheet.csv").run)):
        samples = [record.sample for record in sorted(each, key=lambda record: record.id)]
        assert [(s["ideal"], s["completion"]) for s in samples] == [
            *zip(ideals, answers, strict=True)
        ]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [("label_key", "oops", "malformed"), ("choice", "Maybe", "ana's label on .*not a choice")],
)
def test_a_label_that_was_spoilt_by_hand_is_named(key, value, cause):
    run = labelled()
    [file], (first, *rest) = Path("registry/labels").glob("*.jsonl"), stored_rows()
    write(file, [first | {key: value}, *rest])
    with pytest.raises(HarnessError, match=cause):
        harness.correct(run)


def test_data_named_labels_is_not_taken_for_the_runs_beside_it():
    run_of(["Yes"], "some-run")
    data = write("labels.jsonl", [{"input": "q", "completion": "Yes", "choice": "No"}])
    assert measure(JUDGE, data).agreement.accuracy == 0


def test_stopping_early_hides_no_drop_that_people_found():
    old, _ = changed(120, "Yes No")
    answers = ["Yes No"] * 120 + ["Yes Yes"] * 80
    stopped = run_of(answers, "runs/stopped", ASKING, baseline=old, margin=0.3, stop_early=True)
    summary = stopped.figures
    assert summary.stopped_early and summary.baseline.corrected.sign < 0
    assert summary.gate.status == "failed" and "by people's labels" in summary.gate.reason
    harness.report(stopped, "report.md")
    in_view = Path("report.md").read_text().partition("<details>")[0]
    assert f"labels, the difference is {summary.baseline.corrected.value:+.3f}" in in_view


def test_a_set_is_corrected_only_if_each_judged_member_is():
    def run(answer):
        rows = [{"input": f"q{n}", "ideal": "Yes"} for n in range(30)]
        graders = {"a": {"type": "judge", "spec": ASKING}, "rule": {"type": "match"}}
        graders["b"] = {"type": "judge", "spec": JUDGE | {"question": "Kind?"}}
        evals = {name: {"dataset": {"rows": rows}, "grader": g} for name, g in graders.items()}
        write("registry/evals/all.yaml", json.dumps(evals))
        write("registry/eval_sets/all.yaml", json.dumps({"all": {"evals": [*evals]}}))
        return harness.run("all", lambda prompt: answer, judge=judge)

    runs, statuses = (run("Yes Yes"), run("Yes, Yes")), []
    for name in "ab":
        members = [each.members[name] for each in runs]
        harness.labels(*members, add=fill(*members))
        statuses.append(harness.compare(*runs, margin=0.2, corrected=True).gate.status)
    assert statuses == ["incomplete", "passed"]


def test_a_sheet_without_its_run_is_checked_against_what_was_offered():
    run = run_of([f"Yes a{number} Yes" for number in range(60)], "runs/a", ASKING)
    rows = read_sheet(fill(run))
    keys = sorted(row["label_key"] for row in rows)
    with pytest.raises(HarnessError, match="sort whole rows"):
        harness.labels(add=[row | {"label_key": key} for row, key in zip(rows, keys, strict=True)])
    assert not stored_rows()
    harness.labels(
        add=[{name: row[name] for name in ("id", "choice", "label_key")} for row in rows]
    )
    with pytest.raises(HarnessError, match="its text"):
        measure(ASKING)
    harness.labels(run, add=rows)
    assert used(run) == measure(ASKING).agreement.n == 40


def test_an_old_sheet_does_not_undo_a_correction():
    run = run_of(ANSWERS, "runs/a", ASKING)
    wrong = read_sheet(fill(run, choice="No", annotator="ana"))
    harness.correct(run, wrong)
    mended = harness.correct(run, filled(wrong))
    again = harness.correct(run, wrong)
    assert again.corrected == mended.corrected and said(again, "changed or undone")


def test_the_users_own_draw_can_be_added_for_each_run():
    rows = [{"id": number, "choice": ANSWERS[number].split()[-1]} for number in range(30)]
    runs = [run_of(ANSWERS, f"runs/{name}", ASKING) for name in "ab"]
    for run in runs:
        harness.labels(run, add=rows, annotator="ana")
    assert [used(run) for run in runs] == [30, 30]


def test_labels_reach_the_named_registry_even_if_the_default_one_has_them():
    Path("team").mkdir()
    run = run_of(ANSWERS, "runs/a", ASKING, registry="team")
    harness.labels(add=fill(run))
    assert harness.labels(run, add="sheet.csv").added == 40
