"""A result belongs to the code, the spec and the data that produced it."""

import itertools
import json
import shutil
import time
from pathlib import Path

import pytest

import harness
from tests.acceptance.user import (
    ECHO,
    MATCH,
    add_eval,
    cli,
    cli_json,
    edit,
    first_word,
    matched,
    questions,
    report,
)
from tests.conftest import write
from tests.runs.batch_server import completion

RUN = "harness-run quiz py:app.answer"


@pytest.fixture
def app():
    """An app and a grader, spread over several files. The app fails on `q3` during an outage."""
    write(
        "app.py",
        """
        from pathlib import Path

        import prompts
        from parts import tools

        def answer(prompt):
            import late

            if prompt == "q3" and Path("outage").exists():
                raise ConnectionError("try later")
            return prompts.WORD + tools.ENDING + late.ENDING  # version 1
        """,
    )
    write("prompts.py", "import words\nWORD = words.WORD  # version 1")
    write("words.py", "WORD = 'right'  # version 1")
    write("late.py", "ENDING = ''  # version 1")
    write("parts/__init__.py", "")
    write("parts/tools.py", "from .endings import ENDING  # version 1")
    write("parts/endings.py", "ENDING = ''  # version 1")
    write("checks.py", "import limits\ndef is_right(s): return s['completion'] == limits.WANTED")
    edit("checks.py", "import limits", "import limits  # version 1")
    write("limits.py", "WANTED = 'right'  # version 1")
    add_eval("quiz", questions(6), grader={"type": "python", "function": "checks.is_right"})


def change(file):
    edit(file, "  # version 1", "  # version 1\nVERSION = 2")


def stop_early():
    Path("outage").touch()
    cli(f"{RUN} --out out", status=3)
    Path("outage").unlink()


def test_a_broken_app_does_not_pass_on_its_old_run(app):
    cli(f"{RUN} --out out --fail-under 0.9")
    edit("words.py", "right", "wrong")
    assert "words.py" in cli(f"{RUN} --out out", status=2).stderr
    cli(f"{RUN} --out out --fail-under 0.9", status=2)
    cli(f"{RUN} --out new --fail-under 0.9", status=1)


def test_a_gate_needs_new_answers_unless_it_is_asked_of_the_stored_run(app):
    cli(f"{RUN} --out out")
    refusal = cli(f"{RUN} --out out --fail-under 0.9", status=2).stderr
    assert "resume" in refusal and "--fail-under" in refusal
    assert cli_json("harness resume out --fail-under 0.9")["gate"]["passed"] is True


def test_a_gate_may_finish_a_stopped_run(app):
    stop_early()
    assert cli_json(f"{RUN} --out out --fail-under 0.9")["samples"]["graded"] == 6


def test_oaievalset_does_not_report_a_changed_apps_old_score(app):
    write("registry/eval_sets/all.yaml", "all: {evals: [quiz]}")
    cli("oaievalset py:app.answer all")
    edit("words.py", "right", "wrong")
    assert "words.py" in cli("oaievalset py:app.answer all", status=2).stderr


@pytest.mark.parametrize(
    "file", ["app.py", "words.py", "late.py", "parts/endings.py", "checks.py", "limits.py"]
)
def test_resuming_with_changed_code_is_refused_and_names_the_file(app, file):
    stop_early()
    change(file)
    assert Path(file).name in cli("harness resume out", status=2).stderr
    assert harness.Run("out").summary["samples"]["failed"] == 1


@pytest.mark.parametrize("line", ["harness resume out", f"{RUN} --out out"])
def test_the_user_can_say_that_a_change_is_harmless(app, line):
    stop_early()
    change("prompts.py")
    assert "--allow-code-change" in cli(line, status=2).stderr
    assert cli_json(f"{line} --allow-code-change")["samples"]["graded"] == 6


def test_other_files_and_another_folder_are_no_change(app, monkeypatch):
    stop_early()
    write("unrelated.py", "VERSION = 2")
    monkeypatch.chdir(shutil.copytree(".", "moved"))
    Path("app.py").touch()
    assert cli_json("harness resume out")["samples"]["graded"] == 6


def test_shards_of_two_versions_do_not_merge(app):
    cli(f"{RUN} --shard 1/2 --out one")
    change("words.py")
    cli(f"{RUN} --shard 2/2 --out two")
    assert "words.py" in cli("harness merge one two --out all", status=2).stderr
    assert cli_json("harness merge one two --out all --allow-code-change")["score"]["n"] == 6
    assert harness.merge(["one", "two"], out="again", allow_code_change=True).score == 1


def test_regraded_shards_of_two_versions_do_not_merge(app):
    cli(f"{RUN} --shard 1/2 --out one")
    edit("words.py", "right", "wrong")
    cli(f"{RUN} --shard 2/2 --out two")
    for shard in ("one", "two"):
        cli(f"harness regrade {shard} --out {shard}-again")
    assert "code" in cli("harness merge one-again two-again", status=2).stderr


def test_the_cache_does_not_answer_for_changed_code(app):
    cli(f"{RUN} --cache all")
    edit("words.py", "right", "wrong")
    assert cli_json(f"{RUN} --cache all")["score"]["value"] == 0


def test_a_changed_judge_function_is_refused_in_python_too():
    write("judges.py", "def verdict(prompt):\n    return 'Yes'  # version 1")
    grader = {"grader": {"type": "judge", "spec": ECHO}}
    keywords = {"data": questions(3), "judge": "py:judges.verdict", "out": "out"}
    harness.run(grader, first_word, **keywords)
    change("judges.py")
    with pytest.raises(harness.HarnessError, match=r"judges\.py"):
        harness.run(grader, first_word, **keywords)
    assert harness.run(grader, first_word, allow_code_change=True, **keywords).score == 1


def saying(word):
    return lambda prompt: word


@pytest.mark.parametrize(
    ("first", "second"),
    [(lambda prompt: "right", lambda prompt: "wrong"), (saying("right"), saying("wrong"))],
    ids=["lambda", "closure"],
)
def test_another_function_of_the_same_name_does_not_inherit_a_score(first, second):
    harness.run(MATCH, first, data=questions(3), out="out")
    with pytest.raises(harness.HarnessError):
        harness.run(MATCH, second, data=questions(3), out="out")


@pytest.mark.parametrize("name", ["price", "description", "examples", "dataset", "retries", "code"])
def test_a_schemas_property_is_part_of_the_spec_whatever_its_name(name):
    def run(kind):
        schema = {"type": "object", "properties": {name: {"type": kind}}}
        rows = [{"input": "q", "completion": json.dumps({name: 1})}]
        grader = {"type": "json_valid", "json_schema": schema}
        return harness.run({"grader": grader}, data=rows, out="out")

    assert run("number").score == 1
    with pytest.raises(harness.HarnessError, match=name):
        run("string")


def test_a_price_and_a_description_may_change(server):
    server.answer = lambda body: completion("right")
    for price in (1, 2):
        write("registry/models/all.yaml", f"solver: {{price: {{input: {price}, output: 1}}}}")
        add_eval("quiz", questions(2), description=f"Version {price}")
        assert harness.run("quiz", "solver", out="out").score == 1
    assert len(server.live) == 2


@pytest.mark.parametrize("count", [200, 400, 600])
def test_saving_the_data_during_a_run_does_not_mix_two_versions(count):
    def save(count, ideal):
        rows = ({"input": f"q{n}", "ideal": ideal, "page": "." * 2000} for n in range(count))
        write("data.jsonl", rows)

    def answer(prompt):
        if prompt == "q0":
            save(count, "other")
        return "right"

    save(400, "right")
    try:
        run = harness.run(MATCH, answer, data="data.jsonl", out="out", concurrency=1)
    except harness.HarnessError as error:
        assert "data.jsonl" in str(error) and "changed" in str(error)
        run = harness.Run("out")
    else:
        assert run.summary["samples"]["graded"] == 400
    assert run.summary["samples"]["total"] == 400
    assert all(record.sample["ideal"] == "right" for record in run)


def labelled_answers(count):
    """Three answers to each question, with no ids, and a label that the judge agrees with."""
    return [
        {"input": f"q{n // 3}", "completion": f"{choice} {n}", "choice": choice}
        for n, choice in zip(range(count), itertools.cycle(["Yes", "No"]))
    ]


@pytest.mark.parametrize(
    "rearranged",
    [
        lambda rows: rows[1:],
        lambda rows: [rows[1], rows[0], *rows[2:]],
        lambda rows: [rows[-1], *rows],
    ],
    ids=["a row deleted", "two rows swapped", "a row added"],
)
def test_regrading_joins_rows_by_their_content(rearranged):
    rows = labelled_answers(12)
    harness.metaeval(ECHO, write("data.jsonl", rows), first_word, out="out")
    write("data.jsonl", rearranged(rows))
    agreement = harness.regrade("out", judge=first_word, out="again").summary["agreement"]
    assert (agreement["accuracy"], agreement["n"]) == (1, 12)


def test_a_fixed_reference_follows_its_question_to_another_row():
    rows = [{"input": "a", "ideal": "a"}, {"input": "b", "ideal": "typo"}]
    harness.run(MATCH, first_word, data=write("data.jsonl", rows), out="out")
    write("data.jsonl", [{"input": "b", "ideal": "b"}, rows[0]])
    assert harness.regrade("out", out="again").score == 1


def test_a_split_goes_by_content_and_keeps_a_questions_answers_together():
    def half(split, rows):
        harness.metaeval(ECHO, write("data.jsonl", rows), first_word, split=split, out=split)
        return [record.sample["input"] for record in harness.Run(split)]

    rows = labelled_answers(120)
    dev = half("dev", rows)
    test = half("test", [rows[0] | {"input": "new"}, *rows])
    assert set(dev).isdisjoint(test)
    assert len([each for each in dev + test if each != "new"]) == 120
    assert 30 < len(dev) < 90


def test_rows_with_one_input_keep_their_own_cached_answers(server):
    replies = iter("xyz")
    server.answer = lambda body: completion(next(replies))
    spec, rows = MATCH | {"params": {"temperature": 1}}, [{"input": "q", "ideal": "x"}] * 3
    first, second = (
        [record.sample["completion"] for record in harness.run(spec, "m", data=rows, cache="all")]
        for _ in range(2)
    )
    assert (sorted(first), second, len(server.live)) == (["x", "y", "z"], first, 3)


@pytest.mark.parametrize("part", ["--limit 2", "--shard 1/3", "--limit 4 --shard 1/2 --repeats 2"])
def test_part_of_the_data_says_so_everywhere(app, part):
    assert "2 of 6" in cli(f"{RUN} {part} --out out").stdout
    assert cli_json("harness resume out")["selected"] == {"samples": 2, "of": 6}
    assert "2 of 6" in report("out", "md")
    assert "2 of 6" in report("out", "html")


def test_a_regrade_of_a_part_is_a_part_and_merged_shards_are_whole():
    shards = [matched([True] * 6, f"shard-{n}", shard=f"{n}/3") for n in (1, 2, 3)]
    regraded = harness.regrade(shards[0], out="regraded")
    assert regraded.summary["selected"] == {"samples": 2, "of": 6}
    assert harness.merge(shards, out="all").summary.get("selected") is None
    assert matched([True] * 6, "ample", limit=10).summary.get("selected") is None


DAMAGE = {
    "cut short": (lambda lines: [*lines[:2], lines[2][:20]], 2),
    "garbled": (lambda lines: [*lines[:3], *("#" + line[1:] for line in lines[3:])], 3),
    "garbled in place": (lambda lines: ["#" + lines[0][1:], *lines[1:]], 39),
    "emptied": (lambda lines: [], 0),
    "deleted": (None, 0),
}


@pytest.mark.parametrize("how", DAMAGE)
def test_samples_whose_records_are_lost_are_unrun(how):
    baseline, _ = matched([True] * 40, "baseline"), matched([False] * 40, "out")
    file, (damage, left) = Path("out/samples.jsonl"), DAMAGE[how]
    if damage:
        file.write_text("".join(damage(file.read_text().splitlines(keepends=True))))
    else:
        file.unlink()

    run = harness.Run("out")
    counts = run.summary["samples"]
    assert (counts["total"], counts["graded"], counts["unrun"]) == (40, left, 40 - left)
    assert run.state != "finished"
    assert f"{40 - left} unrun" in report(run, "md")
    assert "unrun" in report(run, "html")
    try:
        assert not harness.compare(baseline, run, fail_if_worse=True)["gate"]["passed"]
    except harness.HarnessError:
        assert not left
    assert harness.resume("out").summary["samples"]["graded"] == 40


def test_repeats_of_a_stored_answer_give_no_pass_at_k():
    summary = matched([True, False, True], "stored", repeats=4).summary
    assert not summary.get("repeated")
    assert [name for name in summary["metrics"] if "@" in name] == []
    asked = harness.run(MATCH, first_word, data=questions(3), repeats=4).summary
    assert "pass@4" in asked["repeated"]


def test_repeats_of_a_completions_file_give_no_pass_at_k():
    answers = write("answers.jsonl", [{"id": n, "completion": "right"} for n in range(3)])
    run = harness.run(MATCH, data=questions(3), completions=answers, repeats=2)
    assert not run.summary.get("repeated")


def test_other_data_keeps_the_evals_take():
    add_eval("quiz", questions(6), dataset={"path": "quiz.jsonl", "take": {"count": 2}})
    for data in (write("other.jsonl", questions(9)), questions(9)):
        assert harness.run("quiz", first_word, data=data).summary["samples"]["total"] == 2


def test_a_judge_for_an_eval_that_has_none_is_refused(app):
    assert "--judge" in cli(f"{RUN} --judge py:app.answer", status=2).stderr
    harness.run(MATCH, first_word, data=questions(2), out="out")
    with pytest.raises(harness.HarnessError, match="judge"):
        harness.regrade("out", judge=first_word)


def test_a_judge_serves_a_set_in_which_some_evals_have_none():
    add_eval("rule", questions(2))
    add_eval("judged", questions(2), grader={"type": "judge", "spec": ECHO})
    write("registry/eval_sets/all.yaml", "both: {evals: [rule, judged]}")
    assert harness.run("both", lambda prompt: "Yes", judge=first_word).score == 0.5


def test_a_merged_run_keeps_its_shards_limits(server):
    def slow(body):
        time.sleep(0.02)
        overlapped.append(len(server.live) > len(overlapped) + 1)
        return completion("right")

    write("registry/models/all.yaml", "solver: {price: {input: 1, output: 1}}")
    add_eval("quiz", questions(6), params={"max_tokens": 20})
    server.answer = lambda body: (400, {"error": {"message": "Not now."}})
    limits = {"concurrency": 1, "max_cost": 5, "cache": "off"}
    shards = [harness.run("quiz", "solver", shard=f"{n}/2", **limits) for n in (1, 2)]
    harness.merge(shards, out="all")
    options = json.loads(Path("all/run.json").read_text())["options"]
    assert options["cache"] == "off" and 5 <= options["max_cost"] <= 10

    server.live.clear()
    overlapped, server.answer = [], slow
    assert harness.resume("all").score == 1
    assert overlapped == [False] * 6


@pytest.mark.parametrize(
    "edited",
    [
        lambda manifest: None,
        lambda manifest: [],
        lambda manifest: {"format": manifest["format"]},
        lambda manifest: manifest | {"spec": {}},
        lambda manifest: manifest | {"spec": manifest["spec"] | {"repeats": "two"}},
        lambda manifest: manifest | {"spec": manifest["spec"] | {"eval": {"grader": {"type": 1}}}},
        lambda manifest: manifest | {"options": {"concurrency": "many"}},
        lambda manifest: manifest | {"summary": {"score": "high"}},
        lambda manifest: manifest | {"format": 99},
    ],
    ids=["empty", "list", "bare", "no spec", "repeats", "grader", "options", "summary", "newer"],
)
def test_a_hand_edited_manifest_is_a_clear_error_or_does_no_harm(edited):
    matched([True, False], "other")
    matched([True, False], "out")
    manifest = edited(json.loads(Path("out/run.json").read_text()))
    Path("out/run.json").write_text("" if manifest is None else json.dumps(manifest))
    for score in (
        lambda: harness.Run("out").score,
        lambda: 0.5 if "0.500" in report("out", "md") else None,
        lambda: harness.compare("other", "out")["candidate"]["score"]["value"],
        lambda: harness.regrade("out").score,
        lambda: harness.resume("out").score,
    ):
        try:
            assert score() == 0.5
        except harness.HarnessError as error:
            assert "run.json" in str(error)


def test_regraded_shards_merge():
    shards = [matched([True, True, False, True], f"shard-{n}", shard=f"{n}/2") for n in (1, 2)]
    merged = harness.merge([harness.regrade(shard) for shard in shards], out="all")
    assert (merged.score, merged.state) == (0.75, "finished")
    assert harness.resume("all").score == harness.regrade("all").score == 0.75


def test_a_dry_run_of_one_sample_counts_calls_in_numbers(app):
    assert json.dumps(cli_json(f"{RUN} --limit 1 --dry-run")["calls"]) == "[1, 1]"
