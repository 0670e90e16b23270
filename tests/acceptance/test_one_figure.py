"""A figure is the same by every route, and is about what the user named."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from pytest import approx

import harness
from harness.stats.paired import mcnemar
from harness.viewer import pages
from harness.viewer.folder import RunFolder
from tests.acceptance.user import ECHO, MATCH, add_eval, cli, first_word, questions, report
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


def broken(prompt):
    raise ConnectionError("the app is down")


@pytest.mark.parametrize("models", [[broken], [broken, always("right")]])
def test_a_model_is_not_credited_with_stored_answers(models):
    rows = [row | {"completion": "right"} for row in questions(5)]
    with pytest.raises(harness.HarnessError, match="--answers new"):
        harness.run(MATCH, models, data=rows, fail_under=0.9)
    assert not Path("runs").exists()


def test_answers_are_stored_or_new_as_the_user_says():
    rows = questions(4)
    rows[0]["completion"] = "wrong"
    rows[1]["messages"] = [
        {"role": "user", "content": "q1"},
        {"role": "assistant", "content": "no"},
    ]
    write("app.py", "def answer(prompt): return 'right'")
    add_eval("a", rows)
    stored_run = harness.run("a", "py:app.answer", answers="stored")
    assert (stored_run.score, stored_run.summary["model"]) == (0.5, "py:app.answer")
    new = harness.run("a", "py:app.answer", answers="new")
    assert new.score == harness.regrade(new).score == harness.resume(new).score == 1
    assert harness.compare(stored_run, new)["improved"] == 2
    assert harness.run(MATCH, always("right"), data=questions(2), answers="stored").score == 1
    with pytest.raises(harness.HarnessError, match="needs a model"):
        harness.run("a", answers="new")


def test_a_model_that_is_the_judge_needs_no_flag():
    spec = {"grader": {"type": "judge", "spec": ECHO}}
    assert harness.run(spec, first_word, data=[{"input": "q", "completion": "Yes"}]).score == 1


LIMITED = """
def within_limit(sample):
    return len(sample["completion"].split()) <= sample["word_limit"]
"""


def limited(word_limit):
    write("rules.py", LIMITED)
    graders = {
        "short": {"type": "python", "function": "rules.within_limit"},
        "kind": {"type": "judge", "spec": ECHO},
    }
    rows = [{"input": f"q{n}", "word_limit": word_limit} for n in range(25)]
    add_eval("a", rows, grader=None, graders=graders)


def test_a_python_grader_is_taken_to_read_every_field():
    limited(10)
    old = harness.run("a", always("Yes it is"), judge=first_word, out="runs/old")
    harness.labels(old, output="sheet.jsonl", grader="short")
    assert read_jsonl("sheet.jsonl")[0]["word_limit"] == 10
    write("sheet.jsonl", [row | {"choice": "correct"} for row in read_jsonl("sheet.jsonl")])
    assert harness.correct(old, "sheet.jsonl", grader="short").labels.used == 25
    limited(2)
    new = harness.regrade(old, judge=always("Yes"), out="runs/new")
    assert [run.figures.graders["short"].score.value for run in (old, new)] == [1, 0]
    assert harness.correct(new, grader="short").labels.used == 0


def test_battles_pair_samples_that_differ_only_in_the_system_message():
    rows = [{"input": "Who are you?", "ideal": "x", "name": f"n{n}"} for n in range(40)]
    spec = MATCH | {"system": "{name}"}

    def echo(prompt):
        return prompt[0]["content"]

    def flaky(prompt):
        return broken(prompt) if echo(prompt) == "n0" else echo(prompt) + "!"

    runs = [harness.run(spec, model, data=rows) for model in (echo, flaky)]
    ranking = harness.rank("pairwise", runs, judge=always("Tie"))
    sides = harness.Run(ranking.run).parts[0].answers.compared
    battles = [
        {each.sample[side].strip("!") for side in sides} for each in harness.Run(ranking.run)
    ]
    assert (len(battles), ranking.questions) == (39, 39)
    assert all(len(names) == 1 for names in battles)


def coin(seed, rate, right="right", wrong="wrong"):
    draws = random.Random(seed)

    async def model(prompt):
        return right if draws.random() < rate else wrong

    return model


def test_a_stopped_run_gets_no_test_for_a_fixed_number_of_samples():
    table = harness.run(MATCH, [coin(1, 0.9), coin(2, 0.4)], data=questions(400), stop_early=True)
    best, other = table.figures.runs
    assert other.stopped_early and other.clear
    compared = harness.compare(best.run, other.run)
    assert compared.p_value is None
    assert other.p_holm > mcnemar(compared.improved, compared.worsened)


def test_missing_verdicts_make_no_model_clearly_worse():
    def unjudged(prompt):
        return "Hm." if prompt.endswith("0") else "Yes"

    spec = {"grader": {"type": "judge", "spec": ECHO}}
    table = harness.run(spec, [always("Yes"), unjudged], data=questions(300), judge=first_word)
    best, other = table.figures.runs
    assert other.difference.sign < 0 and (other.clear, other.rank) == (False, (1, 2))
    assert not harness.compare(other.run, best.run).clear
    assert "not clearly" in cli(f"harness compare {other.run} {best.run}").stdout


def test_repeated_rows_are_pointed_out():
    notes = harness.run(MATCH, always("right"), data=questions(30) * 3).figures.notes
    assert any("60 rows repeat" in note and "`cluster: input`" in note for note in notes)
    for spec, copies in ((MATCH | {"cluster": "input"}, 3), (MATCH, 1)):
        assert "repeat" not in repr(
            harness.run(spec, always("a"), data=questions(30) * copies, out=f"r{copies}")
        )


def test_a_function_with_no_importable_name_continues_a_run_only_if_allowed():
    settings = {"answer": "right"}

    def app(prompt):
        return settings["answer"]

    harness.run(MATCH, app, data=questions(3), out="run")
    settings["answer"] = "wrong"
    with pytest.raises(harness.HarnessError, match="allow_code_change"):
        harness.run(MATCH, app, data=questions(3), out="run")
    assert harness.run(MATCH, app, data=questions(3), out="run", allow_code_change=True).score == 1


@pytest.mark.parametrize(
    "part",
    [lambda rows: rows[5:], lambda rows: rows[::-1], lambda rows: rows[5:].to_dict("records")],
)
def test_rows_without_ids_are_not_joined_by_new_numbers(part):
    rows = pd.DataFrame([{"input": f"q{n}", "ideal": f"a{n}"} for n in range(10)])
    answers = write("answers.jsonl", [{"id": n, "completion": f"a{n}"} for n in range(10)])
    with pytest.raises(harness.HarnessError, match="no ids"):
        harness.run(MATCH, data=part(rows), completions=answers)
    assert harness.run(MATCH, data=rows, completions=answers, limit=4).score == 1
    assert (
        harness.run(
            MATCH, data=part(rows.rename_axis("id").reset_index()), completions=answers
        ).score
        == 1
    )


def test_a_limit_says_that_it_takes_the_first_rows():
    limited_run = harness.run(MATCH, always("right"), data=questions(9), limit=3)
    assert any("first 3 rows" in n and "--sample 3" in n for n in limited_run.figures.notes)
    assert harness.run(MATCH, always("right"), data=questions(9), limit=9).figures.notes == []


def asked(rows, spec=MATCH, **keywords):
    return {each.sample["input"] for each in harness.run(spec, always("a"), data=rows, **keywords)}


def test_a_sample_is_drawn_by_content():
    rows = questions(300)
    drawn = asked(rows, sample=100)
    assert len(drawn) == 100 and 20 < len(drawn & {row["input"] for row in rows[:100]}) < 47
    renamed = [row | {"id": f"x{n}", "topic": "t"} for n, row in enumerate(rows[::-1])]
    assert asked(renamed, MATCH | {"system": "{topic}"}, sample=100) == drawn
    assert asked(rows, sample=30) < drawn
    assert asked(rows, sample=100, shard="0/2") | asked(rows, sample=100, shard="1/2") == drawn
    assert len(asked(rows, sample=999)) == 300


def test_a_sample_takes_whole_clusters():
    rows = [row | {"group": n // 7} for n, row in enumerate(questions(70))]
    run = harness.run(MATCH | {"cluster": "group"}, always("a"), data=rows, sample=20)
    assert sorted(Counter(each.sample["group"] for each in run).values()) == [7, 7, 7]
    assert run.summary["selected"] == {"samples": 21, "of": 70}


def test_a_sample_takes_the_baselines_samples_first():
    write("app.py", "def answer(prompt): return 'right'")
    add_eval("a", questions(200))
    old = harness.run("a", "py:app.answer", sample=80)
    add_eval("a", questions(400)[::-1])
    new = harness.run("a", "py:app.answer", sample=80, baseline=old, margin=0.05)
    assert new.figures.baseline.n == 80 and new.figures.gate.passed
    Path(new.path, "samples.jsonl").unlink()
    assert harness.compare(old, harness.resume(new)).n == 80


@pytest.mark.parametrize("name", ["a", "alone"])
def test_a_moved_regrade_finds_its_source_beside_it(name):
    write("app.py", "def answer(prompt): return 'right'")
    add_eval("a", questions(4))
    add_set("alone", ["a"])
    harness.run(name, "py:app.answer", out="runs/source")
    Path(harness.regrade("runs/source", out="runs/again").parts[0], "samples.jsonl").unlink()
    shutil.move("runs", "moved")
    harness.run(name, always("wrong"), out="runs/source")
    assert harness.resume("moved/again").score == 1


@pytest.mark.parametrize("name", ["a", "alone"])
def test_every_view_of_a_run_shows_its_last_gate(name):
    add_eval("a", questions(4))
    add_set("alone", ["a"])
    run = harness.run(name, always("wrong"), fail_under=0.9, by="input")
    assert harness.Run(run.path).summary == run.summary
    assert harness.Run(run.parts[0].path).figures.gate.status == "failed"
    assert "Gate failed" in report(run.path, "md") and "Gate failed" in report(run.path, "html")
    gate = ElementTree.fromstring(report(run.path, "xml")).find(".//testcase[@name='gate']/failure")
    assert gate.get("message") == run.figures.gate.reason
    assert "Gate failed" in pages.run(RunFolder(Path("runs")), run.path.name, {})


def test_battles_without_a_verdict_are_asked_again():
    write("judges.py", "import os\ndef judge(prompt): return os.environ['VERDICT']")
    runs = [harness.run(MATCH, always(text), data=questions(5)) for text in ("a", "b")]
    graded = []
    for verdict in ("Hm.", "Tie"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("VERDICT", verdict)
            graded.append(harness.rank("pairwise", runs, judge="py:judges.judge").battles.graded)
    assert graded == [0, 5]


def test_a_rubric_whose_mean_is_below_zero():
    rubric = [
        {"criterion": "helps", "points": 1, "tags": ["use"]},
        {"criterion": "harms", "points": -5, "tags": ["safety"]},
    ]
    spec = ECHO | {"prompt": "{completion} {criterion}", "rubric": rubric}
    rows = [row | {"completion": "Yes"} for row in questions(30)]
    summary = harness.run(
        {"grader": {"type": "judge", "spec": spec}}, data=rows, judge=first_word
    ).figures
    assert summary.score.interval[0] == summary.score.value == 0 < summary.score.interval[1]
    assert list(summary.tags) == ["use"]
    assert any("safety" in note for note in summary.notes)
    assert any("-4.000" in note for note in summary.notes)


TOPICAL = [row | {"topic": "xyz"[n % 3]} for n, row in enumerate(questions(120))]
WITH_TOPIC = MATCH | {"derive": {"input": "{{ topic }}: {{ input }}"}}


def test_a_column_may_be_derived_into_the_input():
    old, new = (harness.run(spec, always("right"), data=TOPICAL) for spec in (MATCH, WITH_TOPIC))
    assert harness.compare(old, new).n == 120


def drawn(spec, rows, **keywords):
    run = harness.run(spec, always("right"), data=rows, sample=40, **keywords)
    return {record.sample["mark"] for record in run}


def test_a_draw_follows_neither_the_prompt_nor_who_answers():
    rows = [row | {"mark": n} for n, row in enumerate(TOPICAL)]
    logs = [
        {"id": f"log{row['mark']}", "mark": row["mark"], "ideal": "right"}
        | {"messages": [{"role": r, "content": row["input"]} for r in ("user", "assistant")]}
        for row in rows
    ]
    first = drawn(MATCH, rows)
    assert len(first) == 40 and first == drawn(WITH_TOPIC, rows)
    assert first == drawn(MATCH, logs, answers="stored") == drawn(MATCH, logs, answers="new")
    alike = [{"input": "Translate.", "ideal": "right", "mark": n} for n in range(120)]
    assert drawn(MATCH | {"system": "{mark}"}, alike) == drawn(MATCH, alike[::-1])


def test_a_regrade_takes_corrected_references_under_new_ids():
    rows = [row | {"id": f"a{n}", "ideal": "typo"} for n, row in enumerate(questions(5))]
    run = harness.run(MATCH, always("right"), data=write("d.jsonl", rows))
    write("d.jsonl", [row | {"id": f"b{row['id']}", "ideal": "right"} for row in rows])
    assert harness.regrade(run).score == 1


def test_uneven_repeats_are_not_shown_as_fewer_samples():
    stored("a", [["right"], ["right"] * 2, ["right"] * 3] * 10)
    assert "60 answers, up to 3 each" in cli("harness-run a").stdout


def test_completions_that_are_no_file_get_a_plain_fix():
    with pytest.raises(harness.HarnessError, match="give a file's path"):
        harness.run(MATCH, data=questions(1), completions=[{"id": 0, "completion": "x"}])
