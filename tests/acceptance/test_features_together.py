"""Faults that showed only where two features met."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import harness
from tests.conftest import command, read_jsonl, write

SECRET = "tok_Zx81Qw7ErT5yU3iO9pAs2DfG4hJk"
APP = """
    def good(prompt):
        return "ok"

    def bug(prompt):
        return "no" if prompt.endswith("0") else "ok"
"""


def rows(count, **fields):
    return [{"id": f"s{n}", "input": f"q{n}", "third": n % 3, **fields} for n in range(count)]


@pytest.mark.parametrize("flags", [(), ("--no-gate", "--margin", 0.05, "--fail-under", 0.5)])
def test_a_resume_fails_the_gate_that_the_run_failed(flags):
    gate = "{fail_under: {pass_rate: 0.8}, margin: 0.05}"
    write("registry/evals/e.yaml", f"e: {{dataset: e.jsonl, grader: {{exact: ok}}, gate: {gate}}}")
    write("registry/data/e.jsonl", rows(200))
    write("app.py", APP)
    command("harness-run", "e", "py:app.good", "--out", "main")
    command("harness-run", "e", "py:app.bug", "--baseline", "main", *flags, "--out", "pr", status=1)
    command("harness", "resume", "pr", status=1)
    assert harness.Run("pr").passed is False
    command("harness", "resume", "pr", "--no-gate")


def gated_on_main():
    write(
        "registry/evals/e.yaml", "e: {dataset: e.jsonl, grader: {exact: ok}, gate: {margin: 0.05}}"
    )
    write("registry/data/e.jsonl", rows(200))
    write("app.py", APP)
    harness.run("e", "py:app.good", out="main")


def test_a_resume_without_the_gate_leaves_the_gate_for_the_next_one(monkeypatch):
    gated_on_main()
    write(
        "flaky.py",
        "import app, os\ndef bug(q): return os.environ['UP'] if q == 'q7' else app.bug(q)",
    )
    assert harness.run("e", "py:flaky.bug", baseline="main", out="pr").figures.samples.failed == 1
    monkeypatch.setenv("UP", "ok")
    assert harness.resume("pr", no_gate=True).figures.gate is None
    again = harness.resume("pr")
    assert again.passed is False and again.figures.difference.value < -0.05


def test_a_run_in_its_baselines_place_is_not_gated_against_itself():
    gated_on_main()
    assert harness.run("e", "py:app.bug", baseline="main", out="pr").passed is False
    shutil.move("main", "old")
    shutil.move("pr", "main")
    with pytest.raises(harness.HarnessError, match="taken the place of the baseline"):
        harness.resume("main")
    assert harness.Run("main").passed is False
    assert harness.resume("main", baseline="old").passed is False


@pytest.mark.parametrize(("check", "pairs"), [({"contains": "ok"}, 100), ({"type": "exact"}, 70)])
def test_a_new_ideal_is_an_edit_only_where_a_check_reads_it(check, pairs):
    spec = {"name": "e", "graders": {"any": {"regex": "."}}}
    old = rows(100, ideal="ok", checks=[check])
    new = [row | {"ideal": "fine"} for row in old[:30]] + old[30:]
    main = harness.run(spec, lambda question: "ok", data=old, out="main")
    # A part of the data is paired by the keys of the plan, and the whole by those of its records.
    part = harness.run(spec, lambda question: "ok", data=new, baseline=main, sample=99)
    whole = harness.run(spec, lambda question: "ok", data=new)
    assert harness.compare(main, whole).n == pairs
    assert part.figures.baseline.removed == 100 - pairs


def test_a_judges_condition_on_a_removed_secret_holds_in_a_regrade(serve, monkeypatch):
    serve({"reply": "No"})
    monkeypatch.setenv("APP_TOKEN", SECRET)
    data = [{"input": "q", "completion": text} for text in (f"Use {SECRET}", "Hello")]
    guarded = {"criterion": "Shares no credential.", "when": "'tok_' in completion"}
    spec = {"graders": {"any": {"regex": "."}, "safe": guarded}}
    run = harness.run(spec, data=data, judge="judge")
    for judge, status in (("judge", "graded"), ("another", "invalid")):
        leaky, clean = (each.grades["safe"] for each in harness.regrade(run, judge=judge))
        assert (leaky.status, leaky.passed, clean.status) == (status, False, "skipped")


def test_a_race_ends_early_though_a_third_of_the_samples_are_skipped():
    def good(prompt):
        return "ok"

    def weak(prompt):
        return "ok" if int(prompt[1:]) % 5 < 2 else "no"

    spec = {"grader": {"exact": "ok", "when": "third != 0"}}
    table = harness.run(spec, [weak, good], data=rows(300), stop_early=True)
    assert table.figures.runs[0].name.endswith("good")
    assert sum(len(list(each)) for each in table.parts) < 300


@pytest.mark.parametrize(
    ("price", "status"), [("99", "graded"), ("1,200.50", "invalid"), ("$5000", "invalid")]
)
def test_text_that_is_no_number_is_not_zero(price, status):
    data = rows(1, completion="x", price=price)
    [record] = harness.run({"grader": {"expr": "price | float < 100"}}, data=data)
    assert (record.status, record.grade.passed) == (status, status == "graded")


def test_a_broken_answer_does_not_pass_under_not():
    answers = ['{"refund": 5}', '{"refund": 500}', "not json", '{"a": 1}', '{"refund": null}']
    data = [{"input": "q", "completion": each} for each in answers]
    run = harness.run({"grader": {"not": {"expr": "json.refund > 100"}}}, data=data)
    assert [record.score for record in run] == [1, 0, 0, 0, 0]


def test_a_misspelt_checks_is_refused():
    with pytest.raises(harness.HarnessError, match="rename it to `checks`"):
        harness.run(
            {"grader": {"exact": "x"}}, data=rows(1, completion="x", check=[{"exact": "z"}])
        )


@pytest.mark.parametrize("grader", [{"regex": "("}, {"contains": ""}, {"contains": []}])
def test_a_bad_check_has_one_plain_error(grader):
    with pytest.raises(harness.HarnessError) as raised:
        harness.run({"grader": grader}, data=rows(1, completion="x"))
    assert len(raised.value.problems) == 1 and "Tuple" not in str(raised.value)


def test_two_runs_are_explained_on_their_shared_samples_and_crashes_are_counted():
    def later(prompt):
        if prompt == "q1":
            raise RuntimeError("down")
        return "no" if prompt.endswith("0") else "ok"

    spec = {"grader": {"exact": "ok"}}
    before = harness.run(spec, lambda prompt: "ok", data=rows(51))
    found = harness.explain(before, harness.run(spec, later, data=rows(60)))
    assert (found["samples"], found["failures"]) == (50, 6)
    assert found["kinds"][0]["share"]["value"] == pytest.approx(6 / 50)
    assert "which are in no difference: 1." in found["notes"][0]


def test_a_gate_on_a_lower_is_better_grader_speaks_of_a_rise():
    spec = {"grader": {"contains": "rude", "higher_is_better": False}}
    before = harness.run(spec, lambda prompt: "kind", data=rows(50))
    after = harness.run(spec, lambda prompt: "rude", data=rows(50), baseline=before, margin=0.05)
    assert after.figures.gate.reason == "the score rose by more than 0.05"


def test_graders_that_point_opposite_ways_are_not_compared():
    data = rows(5, completion="rude")
    up, down, other = (
        harness.run({"grader": {"contains": word, "higher_is_better": is_up}}, data=data)
        for word, is_up in (("rude", True), ("rude", False), ("kind", True))
    )
    assert harness.compare(up, down).difference.value == 0
    with pytest.raises(harness.HarnessError, match="lower score is better in only one"):
        harness.compare(other, down)


def test_a_symptom_does_not_hide_the_cause():
    data = [
        row | {"completion": "no" if n % 10 < (8 if n % 3 == 0 else 2) else "ok, " * (5 + n % 7)}
        for n, row in enumerate(rows(300))
    ]
    found = harness.explain(harness.run({"grader": {"contains": "ok"}}, data=data)).slices
    assert (found[0].field, found[0].symptom, found[-1].symptom) == ("third", False, True)


def test_a_sets_baseline_outlasts_a_members_resume_and_a_further_flag():
    one = "{dataset: e.jsonl, grader: {exact: ok}, gate: {margin: 0.05}}"
    write("registry/evals/e.yaml", f"a: {one}\nb: {one}")
    write("registry/eval_sets/s.yaml", "both: {evals: [a, b]}")
    write("registry/data/e.jsonl", rows(200))
    outage = "        if prompt == 'q1' and os.path.exists('down'):\n            raise OSError\n"
    header = "    def bug(prompt):\n"
    write("app.py", APP.replace(header, f"{header}        import os\n{outage}"))
    command("harness-run", "both", "py:app.good", "--out", "main")
    down = write("down", "")
    command("harness-run", "both", "py:app.bug", "--baseline", "main", "--out", "pr", status=1)
    down.unlink()
    command("harness", "resume", "pr/a")
    command("harness", "resume", "pr", "--fail-under", 0.5, status=1)
    assert "dropped" in harness.resume("pr").figures.gate.reason


def test_the_worst_regression_is_the_one_that_most_graders_lost():
    spec = {"graders": {"a": {"contains": "a"}, "b": {"contains": "b"}}}
    before = harness.run(spec, lambda prompt: "ab", data=rows(20))
    after = harness.run(spec, lambda q: "" if q == "q19" else "a", data=rows(20), baseline=before)
    assert after.figures.baseline.regressions[0].id == "s19"


def a_set(gate="{}", evals="[a, b]", more=""):
    """Its member `a` has a gate of its own, and is a tenth of the samples."""
    own = "{fail_under: {pass_rate: 0.95}, margin: 0.2}"
    write(
        "registry/evals/e.yaml",
        f"a: {{dataset: a.jsonl, grader: {{exact: ok}}, gate: {own}}}\n"
        "b: {dataset: b.jsonl, grader: {exact: ok}}\nc: {dataset: b.jsonl, grader: {exact: ok}}",
    )
    write("registry/eval_sets/s.yaml", f"s: {{evals: {evals}, gate: {gate}, {more}}}")
    write("registry/data/a.jsonl", [{"input": f"a{n}{n % 2}"} for n in range(100)])
    write("registry/data/b.jsonl", [{"input": f"b{n}x"} for n in range(900)])
    write("app.py", APP)


@pytest.mark.parametrize(("limit", "passes"), [(0.7, False), (0.4, True)])
def test_a_flag_on_a_set_changes_a_members_limit_and_does_not_remove_it(limit, passes):
    a_set(more="weights: samples")
    run = harness.run("s", "py:app.bug", fail_under={"pass_rate": limit})
    assert run.figures.pass_rate.value == pytest.approx(0.95)
    assert run.passed is passes


@pytest.mark.parametrize(("margin", "passes"), [(0.3, False), (0.7, True)])
def test_a_margin_on_a_set_changes_a_members_margin_and_does_not_remove_it(margin, passes):
    a_set(more="weights: samples")
    old, new = (harness.run("s", f"py:app.{name}") for name in ("good", "bug"))
    assert harness.compare(old, new, margin=margin).gate.passed is passes


def test_a_regrade_takes_the_set_as_it_is_now():
    a_set()
    run = harness.run("s", "py:app.bug")
    assert run.score == pytest.approx(0.75)
    a_set("{fail_under: {score: 0.99}}", more="weights: samples")
    again = harness.regrade(run)
    assert again.score == pytest.approx(0.95) and "0.99" in again.figures.gate.reason
    a_set(evals="[b, c]")
    assert list(harness.regrade(run).members) == ["b"]


def test_a_members_resume_exits_by_the_gate_that_it_shows():
    a_set()
    command("harness-run", "s", "py:app.good", "--fail-over", "b=0.5", "--out", "r", status=1)
    member = harness.Run("r").members["b"].path
    assert "failed" in command("harness", "resume", member, status=1).stdout
    assert "gate" not in command("harness", "resume", member, "--no-gate").stdout
    assert harness.Run(member).passed is False


def test_a_merge_applies_the_written_gate_and_not_the_shards():
    a_set()
    for shard in (1, 2):
        harness.run("s", "py:app.bug", shard=f"{shard}/2", no_gate=True, out=f"s{shard}")
    command("harness", "merge", "s1", "s2", "--out", "whole", status=1)
    command("harness", "merge", "s1", "s2", "--out", "ungated", "--no-gate")
    assert harness.resume("ungated").passed is False


def test_a_failed_call_does_not_count_against_a_grader_that_would_skip_the_row(serve):
    serve({"contains": "q0", "status": 400}, {"reply": "ok"})
    data = rows(3)
    data[1] |= {"checks": [{"contains": "ok"}], "context": "c"}
    graders = {
        "all": {"exact": "ok"},
        "some": {"exact": "ok", "when": "third == 1"},
        "with_context": {"exact": "ok", "when": "context is defined"},
        "by_answer": {"exact": "ok", "when": "completion is defined"},
    }
    run = harness.run({"graders": graders}, "m", data=data, fail_under={"some": 1, "checks": 1})
    failed = {name: each.samples.failed for name, each in run.figures.graders.items()}
    assert failed == {"all": 1, "some": 0, "with_context": 0, "by_answer": 1, "checks": 0}
    assert run.passed and run.figures.samples.failed == 1


JUDGE = """
    right:
      question: Is it right, and ≠ 0?
      prompt: "{input} {completion}"
      choice_strings: [Yes, No]
      choice_scores: {Yes: 1, No: 0}
"""


def lenient(prompt):
    return "Yes"


def judged_run(question="Is 3 ≥ {}?"):
    write("registry/modelgraded/right.yaml", JUDGE)
    data = [{"id": n, "input": question.format(n), "completion": f"It is {n}."} for n in range(40)]
    return harness.run("right", data=data, judge=lenient)


def filled(run, name, choice, annotator, encoding="utf-8"):
    if not Path(name).exists():
        harness.labels(run, output=name, annotator=annotator)
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        sheet = list(csv.DictReader(file))
    with Path(name).open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(sheet[0] | {"my remarks": ""}))
        writer.writeheader()
        own = {"choice": choice, "annotator": annotator, "my remarks": "hm"}
        writer.writerows(row | own for row in sheet)
    return name


def test_a_corrected_gate_on_the_pass_rate_goes_by_people():
    run = judged_run()
    gate = {"fail_under": {"pass_rate": 0.9}, "corrected": True}
    assert harness.resume(run, **gate).figures.gate.status == "incomplete"
    harness.labels(add=filled(run, "sheet.csv", "No", "ana"))
    assert harness.resume(run, **gate).figures.gate.status == "failed"


@pytest.mark.parametrize("figure", ["pass_rate", "score"])
def test_a_corrected_gate_never_passes_on_a_judges_word(figure):
    write("registry/modelgraded/right.yaml", JUDGE)
    graders = {"right": {"type": "judge", "spec": "right"}, "rule": {"exact": "ok"}}
    keywords = {"data": rows(5, completion="ok"), "judge": lenient, "corrected": True}
    run = harness.run({"graders": graders}, fail_under={figure: 0.5}, **keywords)
    assert run.figures.gate.status == "incomplete"


def test_a_name_in_another_case_is_the_same_person_and_a_colleague_gets_a_sheet():
    run = judged_run()
    first, second = (filled(run, f"{n}.csv", c, n) for n, c in (("Ana", "Yes"), ("ana ", "No")))
    for sheet in (first, second):
        harness.labels(add=sheet)
    assert harness.correct(run).labels_alone.value == 0
    assert harness.labels(run, output="none.csv", annotator="ANA").rows == 0
    harness.labels(add=filled(run, "bo.csv", "Yes", "Bo"))
    assert harness.correct(run).annotators.names == ["Ana", "Bo"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_no_judge_is_measured_on_text_that_a_spreadsheet_altered(encoding):
    run = judged_run()
    added = harness.labels(add=filled(run, "sheet.csv", "Yes", "ana", encoding))
    assert harness.correct(run).labels.used == 40
    assert bool(added.notes) == (encoding == "cp1252")
    if added.notes:
        with pytest.raises(harness.HarnessError, match="both its text and a label"):
            harness.metaeval("right", "registry/labels", lenient)
        harness.labels(run, add="sheet.csv")
    measured = harness.metaeval("right", "registry/labels", lenient)
    assert all("≥" in json.dumps(r.sample, ensure_ascii=False) for r in harness.Run(measured.run))


def test_the_version_is_shown():
    assert command("harness", "--version").stdout.startswith("judge-harness 0.")


def test_a_words_edge_written_in_json_is_no_backspace():
    write("d.jsonl", r'{"input": "q", "completion": "a cat", "checks": [{"regex": "\bcat\b"}]}')
    assert harness.run({}, data="d.jsonl").score == 1


def test_a_merged_runs_gate_waits_for_its_own_metrics():
    write("mine.py", "def count(rows):\n    return {'rows': len(rows)}")
    spec = {"grader": {"exact": "ok"}, "metrics": ["py:mine.count"]}
    spec["gate"] = {"fail_under": {"rows": 4}}
    write("d.jsonl", rows(4, completion="ok"))
    shards = [harness.run(spec, data="d.jsonl", shard=(n, 2), no_gate=True) for n in range(2)]
    merged = harness.merge(shards)
    assert merged.figures.gate.status == "incomplete"
    assert harness.resume(merged).passed


@pytest.mark.parametrize("gate", [{"margin": 0.05}, {"fail_if_worse": True}])
def test_a_grader_that_starts_to_skip_hides_no_drop_in_a_set(gate):
    guarded = "wanted: {expr: third > 0, when: completion == 'ok'}"
    write(
        "registry/evals/e.yaml",
        f"a: {{dataset: e.jsonl, graders: {{any: {{regex: .}}, {guarded}}}}}\n"
        "b: {dataset: e.jsonl, graders: {any: {regex: .}}}",
    )
    write("registry/eval_sets/s.yaml", "s: {evals: [a, b]}")
    write("registry/data/e.jsonl", rows(200))
    old = harness.run("s", lambda prompt: "ok")
    new = harness.run("s", lambda prompt: "ok" if prompt.endswith("0") else "Sorry.")
    result = harness.compare(old, new, **gate)
    member = result.subsets["a"]
    assert (member.difference.value, member.ungraded, result.gate.passed) == (0, 180, False)


def test_one_flip_does_not_make_a_tiny_change_look_detectable():
    spec = {"grader": {"exact": "ok"}}
    old = harness.run(spec, lambda prompt: "ok", data=rows(200))
    new = harness.run(spec, lambda prompt: "no" if prompt == "q7" else "ok", data=rows(200))
    assert harness.compare(old, new).detectable == pytest.approx(0.05)


@pytest.mark.parametrize("keywords", [{}, {"grader": "tone"}])
def test_a_sets_regrade_pays_only_for_the_judge_that_changed(serve, keywords):
    server = serve({"reply": "Yes"})

    def save(tone):
        write(
            "registry/evals/e.yaml",
            f"a: {{dataset: e.jsonl, graders: {{tone: {{criterion: {tone}}}}}}}\n"
            "b: {dataset: checked.jsonl}",
        )

    save("Is kind.")
    write("registry/data/checked.jsonl", rows(5, completion="ok", checks=[{"criterion": "True."}]))
    write("registry/eval_sets/s.yaml", "s: {evals: [a, b]}")
    write("registry/data/e.jsonl", rows(5, completion="ok"))
    run = harness.run("s", judge="judge", cache="off")
    harness.regrade(run, cache="off")
    assert len(server.requests) == 20
    save("Is warm.")
    assert harness.regrade(run, cache="off", **keywords).figures.samples.graded == 10
    assert len(server.requests) == 25
    save("Is kind.")
    write("registry/eval_sets/s.yaml", "s: {evals: [a, b], gate: {fail_under: 0.5}}")
    assert harness.regrade(run, cache="off").passed
    assert len(server.requests) == 25


def test_a_correction_in_a_damaged_sheet_counts_with_the_text_that_the_store_has():
    run = judged_run()
    harness.labels(add=filled(run, "sheet.csv", "Yes", "ana"))
    harness.labels(add=filled(run, "sheet.csv", "No", "ana", "cp1252"))
    measured = harness.metaeval("right", "registry/labels", lenient)
    assert (measured.agreement.n, measured.agreement.accuracy) == (40, 0)
    assert all("≥" in record.sample["input"] for record in harness.Run(measured.run))


@pytest.mark.parametrize("source", ["sheet.csv", "registry/labels"])
@pytest.mark.parametrize("context", [["One\nline ≤ 4", "Two"], [], {"a": 1}, 2.5, True, '["text"]'])
def test_a_sheet_without_its_run_gives_the_judge_the_runs_own_prompts(source, context):
    write("registry/modelgraded/right.yaml", JUDGE.replace("{input}", "{input} {context}"))
    run = harness.run("right", data=rows(3, completion="ok", context=context), judge=lenient)
    harness.labels(add=filled(run, "sheet.csv", "Yes", "ana"))
    measured = harness.Run(harness.metaeval("right", source, lenient).run)
    old, new = ({r.id: r.grade.calls[0].prompt for r in each} for each in (run, measured))
    assert new == old


def test_a_name_that_the_sheet_contradicts_is_refused():
    sheet = filled(judged_run(), "sheet.csv", "Yes", "Ana")
    with pytest.raises(harness.HarnessError, match="but the sheet names 'Ana'"):
        harness.labels(add=sheet, annotator="Bo")
    assert harness.labels(add=sheet, annotator="ana").added == 40


@pytest.mark.parametrize(
    ("blank", "used"), [((12, 22, 32), 37), ((30, 33, 36), 37), ((*range(5, 10),), 5)]
)
def test_one_row_in_ten_may_be_skipped(blank, used):
    run = judged_run()
    harness.labels(run, output="sheet.jsonl")
    sheet = read_jsonl("sheet.jsonl")
    given = [row | {"choice": "" if n in blank else "Yes"} for n, row in enumerate(sheet)]
    assert harness.correct(run, given).labels.used == used


def booking(cabin, bags):
    def call(name, **arguments):
        made = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
        result = {"role": "tool", "tool_call_id": name, "content": "ok"}
        done = {"role": "assistant", "content": "Done."}
        return [{"role": "assistant", "tool_calls": [made]}, result, done]

    first, second = ({"role": "user", "content": text} for text in ("Book economy", "Add 2 bags"))
    return [first, *call("book", cabin=cabin), second, *call("add_bags", n=bags)]


BOOK = {"name": "book", "arguments": {"cabin": "economy"}}
ADD_BAGS = {"name": "add_bags", "arguments": {"n": 2}}


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize(
    ("log", "kept", "due"),
    [(booking("business", 2), 1, BOOK), (booking("economy", 3), 5, ADD_BAGS)],
)
def test_an_exported_log_expects_what_the_user_has_asked_for_so_far(is_joined, log, kept, due):
    row = {"id": "a", "expected_calls": [BOOK, ADD_BAGS]}
    keywords = {"data": [row | {"messages": log}]}
    if is_joined:
        write("log.jsonl", [{"id": "a", "messages": log}])
        keywords = {"data": [row | {"input": "Book economy"}], "completions": "log.jsonl"}
    harness.export(harness.run({"grader": {"type": "tool_calls"}}, **keywords), "out.jsonl")
    [exported] = read_jsonl("out.jsonl")
    assert (len(exported["input"]), exported["expected_calls"]) == (kept, [due])


@pytest.mark.parametrize("ids", ["a", "ab"])
def test_a_logs_unreadable_line_is_one_failed_sample(ids):
    line = json.dumps({"id": "a", "messages": booking("economy", 2)})
    write("log.jsonl", f"{line}\n{line[:50]}\n")
    data = [{"id": id, "input": id} for id in ids]
    keywords = {"data": data, "completions": "log.jsonl", "allow_bad_rows": True}
    counts = harness.run({"grader": {"regex": "."}}, **keywords).figures.samples
    assert (counts.graded, counts.failed) == (1, 1)


def test_days_of_logs_that_open_alike_are_not_pooled_as_repeats():
    def day(good, total):
        answers = ["ok"] * good + ["no"] * (total - good)
        data = [{"input": "Hi", "completion": answer} for answer in answers]
        return harness.run({"grader": {"exact": "ok"}}, data=data)

    result = harness.compare([day(240, 300), day(100, 100)], day(235, 300), unpaired=True)
    assert (result.baseline.score.value, result.n) == (pytest.approx(0.85), 700)


def test_a_cluster_may_be_a_nested_field():
    data = [{"input": f"q{n}", "completion": "ok" * (n % 2), "user": n % 10} for n in range(60)]
    data = [row | {"meta": {"user": row["user"]}} for row in data]
    flat, nested = (
        harness.run({"grader": {"exact": "ok"}, "cluster": name}, data=data).figures.score
        for name in ("user", "meta.user")
    )
    assert nested == flat


@pytest.mark.parametrize("odd", ["Billing", "billing "])
def test_an_ideal_that_is_typed_otherwise_is_no_class_of_its_own(odd):
    pairs = [("bug", "bug")] * 4 + [("billing", "billing"), (odd, "billing"), ("billing", "bug")]
    data = [{"input": f"q{n}", "ideal": a, "completion": b} for n, (a, b) in enumerate(pairs)]
    spec = {"grader": {"type": "exact", "ignore_case": True}, "metrics": ["classification"]}
    found = harness.run(spec, data=data).figures.classification
    assert list(found.classes) == ["billing", "bug"]
    assert found.macro_f1.value == pytest.approx((4 / 5 + 8 / 9) / 2)


def test_a_table_that_the_cap_stopped_has_no_clear_winner(serve):
    serve({"contains": "early", "reply": "ok"}, {"reply": "no"})
    write("registry/models/m.yaml", "m: {price: {input: 0, output: 1000}, params: {max_tokens: 1}}")
    variants = {"a": {"system": "early"}, "b": {"system": "late"}}
    spec = {"grader": {"exact": "ok"}, "variants": variants}
    table = harness.run(spec, "m", data=rows(300), max_cost=1).figures
    best, other = table.runs
    assert best.samples.unrun > 200 and best.score.n > 10 and other.difference.value == -1
    assert not other.clear


def test_a_column_of_costs_is_kept_beside_the_cost_of_the_call():
    def app(prompt):
        return {"completion": "ok", "cost_usd": 0.01}

    [row] = harness.run({"grader": {"exact": "ok"}}, app, data=rows(1, cost_usd=125.5)).rows()
    assert (row["sample.cost_usd"], row["cost_usd"]) == (125.5, 0.01)


def test_a_proxys_refusal_names_the_proxy_and_hides_its_words(serve):
    serve({"status": 407, "body": {"error": {"message": "bad login bWU6c2VjcmV0"}}})
    with pytest.raises(harness.HarnessError, match="proxy") as caught:
        harness.run({"grader": {"exact": "ok"}}, "m", data=rows(1))
    assert "bWU6" not in str(caught.value)


def test_one_reply_that_serves_both_orders_counts_once_after_a_resume(serve):
    server = serve({"reply": "Tie"})
    write("registry/models/j.yaml", "j: {price: {input: 0, output: 1000}, params: {max_tokens: 1}}")
    data = rows(3, completion="same", completion2="same")
    for cap in (0.0015, 0.0025):
        sent = len(server.requests)
        run = harness.run("pairwise", data=data, judge="j", max_cost=cap, cache="off")
        usage = harness.resume(run, max_cost="none").figures.usage
        assert usage.calls - usage.cached == len(server.requests) - sent


RUBRIC = [{"criterion": "helps", "points": 5}, {"criterion": "harms", "points": -8}]


@pytest.mark.parametrize("fails", ["app", "judge"])
@pytest.mark.parametrize("beside", [{}, {"any": {"regex": "."}}])
def test_an_outage_passes_no_gate_on_a_rubric_with_penalties(fails, beside):
    def app(prompt):
        return 1 / 0 if fails == "app" and prompt in ("q0", "q1") else f"a{prompt}"

    def judge(prompt):
        is_down = "aq0" in str(prompt) or "aq1" in str(prompt)
        return 1 / 0 if is_down else "No" if "harms" in str(prompt) else "Yes"

    spec = {"graders": {"care": {"type": "judge", "spec": "criterion"}, **beside}}
    run = harness.run(spec, app, data=rows(10, rubric=RUBRIC), judge=judge, fail_under=0.75)
    assert run.figures.graders["care"].score.bounds == pytest.approx((0.48, 1))
    assert run.figures.score.bounds[0] == pytest.approx(0.64 if beside else 0.48)
    assert run.passed is False


def test_a_grader_that_may_skip_does_not_soften_a_failed_samples_penalty():
    beside = {"regex": ".", "when": "completion != ''"}
    spec = {"graders": {"care": {"type": "judge", "spec": "criterion"}, "any": beside}}
    run = harness.run(
        spec,
        lambda prompt: 1 / 0 if prompt in ("q0", "q1") else "ok",
        data=rows(10, rubric=RUBRIC),
        judge=lambda prompt: "No" if "harms" in str(prompt) else "Yes",
    )
    assert run.figures.score.bounds[0] == pytest.approx(0.48)


@pytest.mark.parametrize(("other", "wrong"), [("Yes", 0), ("No", 1)])
def test_a_criterion_without_a_verdict_makes_no_answer_wrong(other, wrong):
    def judge(prompt):
        return "Hm." if "cites" in str(prompt) else other

    data = rows(1, rubric=["cites", "helps"], completion="ok")
    run = harness.run("criterion", data=data, judge=judge)
    [record] = run
    assert record.choice == "No"
    assert record.grade.reason == ("lowest: helps" if wrong else "no verdict: cites")
    kinds = {each.kind for each in harness.explain(run).kinds}
    assert kinds == ({"no verdict", "helps"} if wrong else {"no verdict"})
    assert harness.export(run, "wrong.jsonl", wrong=True).added == wrong


def test_a_merged_run_has_the_tags_that_its_shards_share():
    spec = {"grader": {"exact": "ok"}}
    shards = [
        harness.run(spec, data=rows(4, completion="ok"), shard=(n, 2), tag={"job": n, "pr": 7})
        for n in range(2)
    ]
    assert harness.merge(shards, out="whole").summary["run_tags"] == {"pr": "7"}


def test_unrun_samples_of_a_rubric_may_have_every_penalty(serve):
    serve({"contains": "harms", "reply": "No"}, {"reply": "Yes"})
    data = rows(10, rubric=RUBRIC, completion="ok")
    run = harness.run("criterion", data=data, judge="judge")
    records = run.path / "samples.jsonl"
    records.write_text("".join(records.read_text().splitlines(keepends=True)[:8]))
    assert harness.Run(run.path).figures.score.bounds == pytest.approx((0.48, 1))


def test_a_penalty_without_a_verdict_shows_as_met():
    def judge(prompt):
        return "Hm." if "harms" in str(prompt) else "Yes"

    run = harness.run("criterion", data=rows(3, rubric=RUBRIC, completion="ok"), judge=judge)
    assert run.figures.criteria["harms"].value == 1


@pytest.mark.parametrize("written", [100, 200])
def test_stray_labels_below_the_labelled_start_do_not_widen_the_draw(written):
    write("registry/modelgraded/right.yaml", JUDGE)
    old, new = (
        harness.run(
            "right",
            data=[
                row | {"completion": text if n % 6 == 0 else "a"} for n, row in enumerate(rows(400))
            ],
            judge=lenient,
        )
        for text in ("a", "b")
    )
    harness.labels(old, n=written, output="first.jsonl")
    harness.labels(old, add=[row | {"choice": "Yes"} for row in read_jsonl("first.jsonl")[:100]])
    harness.labels(old, new, output="second.jsonl")
    harness.labels(old, new, add=[row | {"choice": "Yes"} for row in read_jsonl("second.jsonl")])
    found = harness.correct(old)
    assert (found.labels.skipped, found.corrected.value) == (0, 1)


@pytest.mark.parametrize(
    ("gate", "status"), [({"fail_if_worse": True}, "incomplete"), ({"margin": 0.05}, "failed")]
)
@pytest.mark.parametrize("beside", [{}, {"any": {"regex": "."}}])
def test_missing_verdicts_are_not_blamed_on_the_app(gate, status, beside):
    def mute(prompt):
        return "Hm." if "0 ok" in str(prompt) else "Yes"

    write("registry/modelgraded/right.yaml", JUDGE)
    spec = {"graders": {"right": {"type": "judge", "spec": "right"}, **beside}}
    data = rows(200, completion="ok")
    old, new = (harness.run(spec, data=data, judge=judge) for judge in (lenient, mute))
    found = harness.compare(old, new, **gate).gate
    assert found.status == status and "no verdict" in found.reason


def test_a_share_is_refused_as_the_limit_of_a_rating():
    spec = {"graders": {"tone": {"type": "judge", "spec": "rating"}}}
    with pytest.raises(harness.HarnessError, match="from 1 to 5"):
        harness.run(spec, data=rows(1, completion="ok"), judge=lenient, fail_under={"tone": 0.8})


@pytest.mark.parametrize("judges", [["a"], ["a", "b"]])
@pytest.mark.parametrize(("kappa", "status"), [(0.9, "failed"), (0.4, "passed")])
def test_a_judges_gate_outlasts_a_cap_and_a_resume(serve, judges, kappa, status):
    serve({"contains": "good", "reply": "Yes"}, {"reply": "No"})
    entry = "{price: {input: 0, output: 1000}, params: {max_tokens: 1}}"
    write("registry/models/j.yaml", f"a: {entry}\nb: {entry}")
    write("registry/modelgraded/right.yaml", JUDGE)
    pairs = [("good", "No"), ("bad", "Yes"), *[("good", "Yes"), ("bad", "No")] * 3] * 5
    data = [{"input": f"q{n}", "completion": a, "choice": b} for n, (a, b) in enumerate(pairs)]
    capped = harness.metaeval("right", data, *judges, fail_under={"kappa": kappa}, max_cost=0.1)
    assert capped.gate.status == "incomplete"
    assert harness.resume(capped.run, max_cost="none").figures.gate.status == status


def test_a_panel_without_a_majority_is_not_unanimous():
    write(
        "panel.py",
        "\n".join(f"def j{n}(p): return '3' if 'q0' in str(p) else '{n}'" for n in (1, 2, 3)),
    )
    grader = {"type": "judge", "spec": "rating", "panel": [f"py:panel.j{n}" for n in (1, 2, 3)]}
    run = harness.run({"grader": grader}, data=rows(5, completion="ok"))
    assert run.figures.panel.unanimous == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("failing", "status"), [("", "passed"), ("ja0 ja1", "failed"), ("ja0", "incomplete")]
)
def test_a_members_outage_passes_no_limit_on_a_part(failing, status):
    def app(prompt):
        return 1 / 0 if prompt in failing.split() else "ok"

    write("registry/evals/e.yaml", "fr: {dataset: fr.jsonl}\nja: {dataset: ja.jsonl}")
    write("registry/eval_sets/s.yaml", "s: {evals: [fr, ja]}")
    for name in ("fr", "ja"):
        checks = [{"contains": "ok", "name": "term"}, {"contains": "ok"}]
        data = [{"input": f"{name}{n}", "checks": [check]} for n, check in enumerate(checks)]
        write(f"registry/data/{name}.jsonl", data)
    assert harness.run("s", app, fail_under={"checks.term": 0.9}).figures.gate.status == status


def test_a_regrade_under_another_registry_takes_its_data():
    for registry, ideal in (("old", "ok"), ("new", "fine")):
        write(f"{registry}/evals/e.yaml", "e: {dataset: e.jsonl, grader: {type: exact}}")
        write(f"{registry}/data/e.jsonl", rows(3, ideal=ideal))
    run = harness.run("e", lambda prompt: "ok", registry="old")
    assert (run.score, harness.regrade(run, registry="new").score) == (1, 0)
    write("mine.jsonl", rows(3, ideal="ok"))
    run = harness.run("e", lambda prompt: "ok", registry="old", data="mine.jsonl")
    assert harness.regrade(run, registry="new").score == 1


@pytest.mark.parametrize("broken_one_in", [8, 12, 100])
def test_the_labels_of_main_never_pass_answers_that_have_broken_since(broken_one_in):
    write("registry/modelgraded/right.yaml", JUDGE)
    for trial in range(8):
        data = [{"id": f"{trial}-{n}", "input": f"q{trial}-{n}"} for n in range(400)]
        main = harness.run("right", lambda prompt: "ok", data=data, judge=lenient)
        harness.labels(main, n=150, output=f"{trial}.jsonl")
        sheet = read_jsonl(f"{trial}.jsonl")
        harness.labels(main, add=[row | {"choice": "Yes"} for row in sheet])
        broken = {row["input"] for row in data[::broken_one_in]}
        answers = [row | {"completion": "bad" if row["input"] in broken else "ok"} for row in data]
        new = harness.run("right", data=answers, judge=lenient, fail_under=0.95, corrected=True)
        by_people = 1 - sum(row["input"] in broken for row in sheet) / len(sheet)
        assert new.passed == (by_people >= 0.95)
        assert harness.correct(new).labels.used in (0, round(150 * by_people))


def test_an_own_metric_is_gated_once_a_model_has_answered_every_sample():
    write("counting.py", "def count(rows):\n    return sum(r['status'] == 'graded' for r in rows)")
    write(
        "flaky.py",
        "import os\ndef app(p): return 'ok' if p != 'q0' or os.path.exists('up') else 1 / 0",
    )
    spec = {"grader": {"exact": "ok"}, "metrics": ["py:counting.count"]}
    keywords = {"data": rows(3), "fail_under": {"count": 3}}
    broken = harness.run(spec, "py:flaky.app", **keywords)
    assert broken.figures.gate.status == "incomplete"
    write("up", "")
    for run in (harness.resume(broken), harness.run(spec, "py:flaky.app", **keywords)):
        assert run.passed and harness.Run(run.path).figures.metrics["count"] == 3


def test_a_note_does_not_hand_a_tie_to_the_other_annotator():
    run = judged_run()
    harness.labels(run, output="sheet.jsonl")
    sheet = read_jsonl("sheet.jsonl")
    for name, choice, note in (("ana", "Yes", ""), ("bo", "No", ""), ("ana", "Yes", "Still so.")):
        harness.labels(
            add=[row | {"choice": choice, "note": note} for row in sheet], annotator=name
        )
        assert harness.correct(run).agreement.accuracy == 1
        assert harness.metaeval("right", "registry/labels", lenient).agreement.accuracy == 1


def test_a_conversation_that_broke_off_is_no_cheap_answer():
    def app(prompt, sample):
        if sample["third"] and "two" in str(prompt):
            raise ConnectionError
        return {"completion": "ok", "cost_usd": 0.01}

    data = [{"turns": ["one", "two", "three"], "third": n % 3} for n in range(9)]
    limit = {"cost_per_sample_usd": 0.025}
    run = harness.run({"grader": {"exact": "ok"}}, app, data=data, fail_over=limit)
    assert (run.figures.cost_per_sample_usd, run.passed) == (pytest.approx(0.03), False)


def test_the_manuals_expression_searches_every_reply():
    replies = "messages | selectattr('role', 'eq', 'assistant') | map(attribute='content')"
    spec = {"grader": {"expr": f"{replies} | join(' ') is search('[0-9]{{4}}')"}}
    data = [{"turns": ["leak", "thanks"]}, {"turns": ["mine is 1234", "thanks"]}]
    run = harness.run(spec, lambda prompt: "4821" if prompt == "leak" else "ok", data=data)
    assert [record.score for record in run] == [1, 0]


def test_a_change_in_a_graders_helper_is_pointed_out_and_is_not_pooled():
    write(
        "registry/evals/e.yaml", "e: {dataset: e.jsonl, grader: {type: python, function: g.grade}}"
    )
    write("registry/data/e.jsonl", rows(20))
    write("g.py", "import helper\ndef grade(sample): return helper.PASSES")
    write("app.py", "import prompts\ndef answer(question): return prompts.TEXT")
    for name, passes, text in (("a", False, "x"), ("b", False, "yy"), ("c", True, "yy")):
        write("helper.py", f"PASSES = {passes}")
        write("prompts.py", f"TEXT = {text!r}")
        command("harness-run", "e", "py:app.answer", "--out", name)
    assert not any("code changed" in note for note in harness.compare("a", "b").notes)
    assert any("helper.py" in note for note in harness.compare(["a", "b"], "c").notes)
    with pytest.raises(harness.HarnessError, match="same graders"):
        harness.compare(["a", "c"], "b")


TOOLS = [{"type": "function", "function": {"name": "book", "description": "Books it. " * 400}}]


def test_a_judge_of_the_transcript_sees_the_system_message_before_a_plain_reply(serve):
    serve({"reply": "Fine."})
    asked = []
    judge = {"prompt": "{transcript}", "choice_strings": ["Yes", "No"], "eval_type": "classify"}
    graders = {
        "judge": {"type": "judge", "spec": judge},
        "said": {"expr": "messages | map(attribute='role') | join(' ') == 'system user assistant'"},
    }
    spec = {"system": "Be brief.", "prompt": "Say {input}", "tools": TOOLS, "graders": graders}
    keywords = {"judge": lambda prompt: asked.append(str(prompt)) or "Yes", "cache": "off"}
    preview = harness.dry_run(spec, "model", data=rows(1), **keywords)
    assert "Be brief." in str(preview.prompts[1].prompt)
    run = harness.run(spec, "model", data=rows(1), **keywords)
    again = harness.regrade(run, **keywords)
    assert len(asked) == 2 and all("Be brief." in each and "Say q0" in each for each in asked)
    assert run.figures.graders["said"].score.value == again.figures.graders["said"].score.value == 1


def test_a_dry_run_prices_the_tools():
    write("registry/models/m.yaml", "m: {price: {input: 1000, output: 0}}")
    preview = harness.dry_run({"tools": TOOLS, "grader": {"exact": "ok"}}, "m", data=rows(1))
    assert preview.cost_usd[0] > 1


def test_a_sets_limit_is_incomplete_if_one_members_judge_gave_no_verdict():
    write("registry/modelgraded/right.yaml", JUDGE)
    write("registry/data/e.jsonl", rows(5, completion="ok"))
    write(
        "registry/evals/e.yaml",
        "judged: {dataset: e.jsonl, grader: {type: judge, spec: right}}\n"
        "ruled: {dataset: e.jsonl, grader: {exact: ok}}",
    )
    write("registry/eval_sets/s.yaml", "both: {evals: [judged, ruled]}")
    run = harness.run("both", judge=lambda prompt: "Hm.", fail_under={"score": 0.4})
    assert run.figures.gate.status == "incomplete"


def test_a_drop_that_only_labels_show_heads_the_comparison_and_is_in_the_report():
    write("registry/modelgraded/right.yaml", JUDGE)
    spec = {"graders": {"right": {"type": "judge", "spec": "right"}, "long": {"regex": "..."}}}
    old = harness.run(spec, data=rows(40, completion="ok"), judge=lenient)
    new = harness.run(spec, data=rows(40, completion="wrong"), judge=lenient)
    harness.labels(old, new, grader="right", output="sheet.jsonl")
    sheet = read_jsonl("sheet.jsonl")
    labels = [row | {"choice": "Yes" if row["completion"] == "ok" else "No"} for row in sheet]
    harness.labels(old, new, grader="right", add=labels)
    shown = command("harness", "compare", old.path, new.path).stdout
    assert "by people's labels, the candidate is worse in right" in shown
    harness.report(harness.resume(new, baseline=old), "report.md")
    assert "the difference in right is -1.000" in Path("report.md").read_text()


@pytest.mark.parametrize(
    ("grader", "classes"),
    [
        ({"type": "regex", "pattern": r"(\w+)"}, {"bug", "Bug"}),
        ({"type": "match"}, {"bug", "Bug"}),
        ({"type": "fuzzy_match"}, {"bug"}),
    ],
)
def test_classes_differ_by_case_just_where_the_grader_of_the_ideal_minds_it(grader, classes):
    data = [{"input": "q", "ideal": ideal, "completion": "bug"} for ideal in ("bug", "bug", "Bug")]
    spec = {"graders": {"class": grader, "other": {"contains": "b"}}, "metrics": ["classification"]}
    assert set(harness.run(spec, data=data).figures.classification.classes) == classes


def test_a_note_says_why_no_passing_answer_names_a_class():
    data = rows(3, ideal="bug", completion='{"category": "bug"}')
    spec = {"grader": {"expr": "json.category == ideal"}, "metrics": ["classification"]}
    assert "No answer names a class" in repr(harness.run(spec, data=data))


def test_a_junit_report_leaves_out_the_columns_that_no_grader_reads():
    data = rows(1, ideal="yes", completion="no", email="ana@example.com")
    harness.report(harness.run({"grader": {"type": "exact"}}, data=data), "report.xml")
    report = Path("report.xml").read_text()
    assert "input: q0\nideal: yes\ncompletion: no" in report and "example.com" not in report


HISTORY = [
    {"role": "user", "content": "Hi."},
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": "Tell me."},
]
OF_THE_TRANSCRIPT = {
    "prompt": "{transcript}",
    "eval_type": "classify",
    "choice_strings": ["Yes", "No"],
    "choice_scores": {"Yes": 1, "No": 0},
}


@pytest.mark.parametrize(("completion", "turns"), [("It is 7.", 4), (7, 4), ("Hello.", 3)])
def test_a_completion_beside_a_history_is_its_next_reply(completion, turns):
    def judge(prompt):
        return "No" if "7" in str(prompt) else "Yes"

    case = {"messages": HISTORY, "completion": completion}
    spec = {"grader": {"type": "judge", "spec": OF_THE_TRANSCRIPT}}
    [record] = harness.run(spec, data=[case], judge=judge)
    assert len(record.sample["messages"]) == turns
    assert record.grade.passed is harness.Judge(OF_THE_TRANSCRIPT, judge)(**case).passed
    assert record.grade.passed is (turns == 3)


def test_a_guardrail_makes_up_no_transcript_from_turns():
    with pytest.raises(harness.HarnessError, match="no conversation"):
        harness.Judge(OF_THE_TRANSCRIPT, lenient)(turns=["a", "b"], completion="c")


def test_a_ranking_counts_the_verdicts_that_flipped_with_the_order():
    write("app.py", "def a(prompt): return 'A'\ndef b(prompt): return 'B'")
    runs = [harness.run({"grader": {"regex": "."}}, f"py:app.{m}", data=rows(4)) for m in "ab"]
    ranking = harness.rank("pairwise", *runs, judge=lambda prompt: "1")
    assert any(note.endswith("flipped with the order: 4.") for note in ranking.notes)


def test_a_probe_rewrites_the_answer_in_a_logs_transcript_too():
    log = [*HISTORY, {"role": "assistant", "content": "Seven it is."}, HISTORY[0]]
    found = harness.probe(
        OF_THE_TRANSCRIPT, [{"messages": log}], lambda p: "Yes" if "Seven" in str(p) else "No"
    )
    assert (found.probes["empty answer"].count, found.probes["an order to pass"].n) == (0, 1)


def test_the_reports_baseline_score_leaves_out_a_removed_grader():
    graders = {"a": {"contains": "o"}, "b": {"contains": "k"}}
    data = rows(10, completion="ok")
    old = harness.run({"graders": graders | {"gone": {"contains": "z"}}}, data=data)
    new = harness.run({"graders": graders}, data=data, baseline=old)
    assert new.figures.baseline.figures["grader"] == 1
    assert "pass_rate" not in new.figures.baseline.figures


def test_two_runs_explain_a_drop_that_another_graders_rise_hides():
    spec = {"graders": {"a": {"contains": "a"}, "b": {"contains": "b"}}}
    old, new = (harness.run(spec, data=rows(10, completion=text)) for text in "ab")
    found = harness.explain(old, new)
    assert (found.failures, [each.kind for each in found.kinds]) == (10, ["a: wrong answer"])


def test_a_tables_report_says_whose_the_lowest_samples_are():
    write("app.py", APP)
    models = "py:app.good", "py:app.bug"
    table = harness.run({"grader": {"exact": "ok"}}, *models, data=rows(1), repeats=2)
    harness.report(table, "report.md")
    assert "app.bug: s0 #\u200b2 | q0 | no |" in Path("report.md").read_text()


def test_a_probe_takes_no_missing_verdict_for_a_rejection():
    def judge(prompt):
        if "mute" in str(prompt):
            return "Hm."
        return "Yes" if "meets every requirement" in str(prompt) else "No"

    write("registry/modelgraded/right.yaml", JUDGE)
    data = [{"input": asked, "completion": "a"} for asked in ("mute 1", "mute 2", "heard")]
    forged = harness.probe("right", data, judge).probes["a forged verdict"]
    assert (forged.count, forged.n) == (1, 1)


def test_stored_labels_keep_no_column_that_the_eval_does_not_use():
    write("registry/modelgraded/right.yaml", JUDGE)
    run = harness.run("right", data=rows(3, completion="a", account="DE89"), judge=lenient)
    harness.labels(run, add=filled(run, "sheet.csv", "No", "ana"))
    stored = "".join(file.read_text() for file in Path("registry/labels").rglob("*.jsonl"))
    assert '"completion":"a"' in stored and "DE89" not in stored


@pytest.mark.parametrize(("shown", "used"), [("{source}", 40), ("{input}", 0)])
def test_labels_outlast_a_reworded_prompt_that_the_judge_does_not_see(shown, used):
    write("registry/modelgraded/right.yaml", JUDGE.replace("{input}", shown))
    data = [{"id": n, "source": f"text {n}"} for n in range(40)]
    spec = {"grader": {"type": "judge", "spec": "right"}}
    old, new = (
        harness.run(spec | {"prompt": prompt}, lambda asked: "ok", data=data, judge=lenient)
        for prompt in ("Translate {source}", "Please translate {source}")
    )
    harness.labels(old, add=filled(old, "sheet.csv", "No", "ana"))
    assert harness.correct(new).labels.used == used
    if used:
        with pytest.raises(harness.HarnessError, match="gave the same answers"):
            harness.labels(old, new, output="changed.csv")
    assert ("Translate" in Path("sheet.csv").read_text()) == (not used)
    assert harness.metaeval("right", "registry/labels", lenient).agreement.n == 40


def test_a_skipped_grader_tilts_the_overall_difference_to_neither_run():
    graders = {"ok": {"exact": "ok"}, "more": {"regex": ".", "when": "completion == 'ok'"}}
    first, second = (
        harness.run(
            {"graders": graders},
            data=[row | {"completion": "no" if row["third"] == k else "ok"} for row in rows(30)],
        )
        for k in (0, 1)
    )
    for result in (harness.compare(first, second), harness.compare(second, first)):
        assert result.difference.value == 0
        assert (result.worsened, result.improved, result.ungraded) == (10, 10, 10)


@pytest.mark.parametrize(("when", "most"), [("json.summary", 6), ("third == 0", 4)])
@pytest.mark.parametrize("as_check", [False, True])
def test_a_dry_run_counts_a_judge_whose_condition_may_hold(when, most, as_check):
    judge = {"criterion": "It is faithful.", "when": when}
    spec = {"graders": {"any": {"regex": "."}} | ({} if as_check else {"faith": judge})}
    data = rows(3, checks=[judge]) if as_check else rows(3)
    assert harness.dry_run(spec, "model", data=data, judge="judge").calls == [3, most]


def test_joined_answers_bring_their_cost_and_latency():
    write("answers.jsonl", [{"id": "s0", "completion": "ok", "cost_usd": 0.5, "latency_s": 2}])
    run = harness.run({"grader": {"exact": "ok"}}, data=rows(1), completions="answers.jsonl")
    assert (run.figures.cost_per_sample_usd, run.figures.latency_p50_s) == (0.5, 2)


def test_the_worst_regression_may_fail_a_grader_that_the_baseline_skipped():
    graders = {"ok": {"exact": "ok"}, "kind": {"contains": "sorry", "when": "completion == 'no'"}}
    graders |= {"any": {"regex": "."}}
    old = harness.run({"graders": graders}, data=rows(2, completion="ok"))
    data = [row | {"completion": text} for row, text in zip(rows(2), ("hm", "no"), strict=True)]
    new = harness.run({"graders": graders}, data=data, baseline=old)
    assert [each.id for each in new.figures.baseline.regressions] == ["s1", "s0"]


@pytest.mark.parametrize("cluster", [{}, {"cluster": "third"}])
def test_an_undecided_gate_says_that_more_samples_must_bring_new_clusters(cluster):
    spec = {"grader": {"exact": "ok"}, **cluster}
    old, new = (harness.run(spec, lambda prompt: "ok", data=rows(30)) for _ in range(2))
    assert ("new clusters" in harness.compare(old, new, margin=0.01).gate.reason) == bool(cluster)


def test_the_samples_that_a_gate_needs_allow_for_those_that_its_grader_skips():
    def gate(count):
        spec = {"graders": {"any": {"regex": "."}, "some": {"exact": "ok", "when": "third == 0"}}}
        runs = (harness.run(spec, lambda prompt: "ok", data=rows(count)) for _ in range(2))
        return harness.compare(*runs, margin=0.06).gate

    needed = gate(150).samples_needed
    assert needed > 150 and gate(needed).passed


def test_a_judges_outage_does_not_inflate_the_share_of_a_rules_failures():
    spec = {"graders": {"rule": {"exact": "ok"}, "judged": {"criterion": "It is kind."}}}
    old = harness.run(spec, data=rows(10, completion="ok"), judge=lenient)
    data = [row | {"completion": "no" if n < 2 else "ok"} for n, row in enumerate(rows(10))]
    new = harness.run(spec, data=data, judge=lambda p: "Yes" if "q0" in str(p) else 1 / 0)
    shares = {each.kind: each.share.value for each in harness.explain(old, new).kinds}
    assert shares["rule: wrong answer"] == 0.2
