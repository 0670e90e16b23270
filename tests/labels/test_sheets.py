import json
import random
import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

import harness
from harness import HarnessError
from tests.conftest import command
from tests.labels.people import (
    JUDGE,
    RUBRIC,
    filled,
    read_sheet,
    run_of,
    said,
    save_sheet,
    stored_rows,
)

ANSWERS = ["Yes No" if number % 4 == 0 else "Yes Yes" for number in range(200)]
"""The judge passes all, and people three in four."""


def sheet_of(*runs, n=100, name="sheet.csv"):
    harness.labels(*runs, n=n, output=name)
    return read_sheet(name)


def test_a_sheet_is_blind_and_its_labels_outlive_the_run():
    run = run_of(ANSWERS, "runs/a")
    done = command("harness", "labels", "runs/a", "-n", 60, "-o", "sheet.csv")
    assert "harness correct runs/a --labels sheet.csv" in done.stdout
    rows = read_sheet("sheet.csv")
    assert list(rows[0]) == [
        *("id", "input", "completion", "choice", "annotator", "note", "order"),
        *("choices", "instructions", "label_key"),
    ]
    assert len(rows) == 60 and {row["choice"] for row in rows} == {""}
    result = harness.correct(run, save_sheet("sheet.csv", filled(rows)))
    low, high = result["corrected"]["interval"]
    assert low < 0.75 < high < 1 and result["labels"]["used"] == 60

    harness.correct(run, "sheet.csv")
    assert len(stored_rows()) == 60
    same = run_of(ANSWERS, "runs/b")
    assert sheet_of(same, n=60, name="none.csv") == []
    assert harness.correct(same, "none.csv")["corrected"] == result["corrected"]
    more = filled(sheet_of(same, n=80, name="more.csv"))
    assert len(more) == 20
    assert harness.correct(same, save_sheet("more.csv", more))["labels"]["used"] == 80


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"output": "taken.csv"}, "exists"), ({"output": "a.txt"}, ".csv"), ({"n": 0}, "n is 0")],
)
def test_bad_requests_write_nothing(keywords, cause):
    Path("taken.csv").write_text("mine")
    with pytest.raises(HarnessError, match=cause):
        harness.labels(run_of(["Yes"], "runs/a"), **{"output": "new.csv"} | keywords)
    assert Path("taken.csv").read_text() == "mine" and not Path("new.csv").exists()


def as_excel_saves(cell):
    assert len(cell.encode("utf-16-le")) <= 2 * 32_767
    assert not re.match(r"\s*[=+@]|-\D", cell)
    changed = {"007": "7", "1e5": "1.00E+05", "3/4": "04-Mar", "May 2018": "May-18", "true": "TRUE"}
    return changed.get(cell, cell).replace("\n", "\r\n").encode("ascii", "replace").decode()


def test_a_sheet_survives_a_spreadsheet():
    odd = ["007", "7", "1e5", "3/4", "May 2018", "true", "=1+1", "-x", "@a", "a\nb", "é 👍"]
    answers = [*odd, "👍" * 40_000, "x" * 70_000, "", "a\x00b", *ANSWERS[:15]]
    ids = [*odd, *(f"s{number}" for number in range(19))]
    run = run_of(answers, "runs/a", fields=lambda number: {"id": ids[number]})
    rows = sheet_of(run)
    by_input = {row["input"]: row for row in rows}
    assert by_input["question 0"]["completion (as written)"] == "[007]"
    pieces = [text for name, text in by_input["question 12"].items() if "completion" in name]
    assert "".join(pieces) == "x" * 70_000

    rows = filled(rows, lambda row: "no" if row["input"] == "question 0" else "YES")
    rows = [{name: as_excel_saves(cell) for name, cell in row.items()} for row in rows]
    result = harness.correct(run, save_sheet("back.csv", sorted(rows, key=lambda row: row["id"])))
    assert result["corrected"]["value"] == approx(29 / 30)
    stored = stored_rows()
    assert [label["id"] for label in stored if label["choice"] == "No"] == ["007"]


@pytest.mark.parametrize("columns", [None, ("id", "input", "completion", "choice")])
def test_a_partly_filled_sheet_does_not_bias_the_score(columns):
    def corrected(name, keep):
        shutil.rmtree("registry", ignore_errors=True)
        run = run_of(ANSWERS, f"{name}/a")
        rows = filled(sheet_of(run, name=f"{name}.csv"))
        rows = [row | ({} if keep(at, row) else {"choice": ""}) for at, row in enumerate(rows)]
        random.Random(0).shuffle(rows)
        rows = [{name: row[name] for name in columns or row} for row in rows]
        return harness.correct(run, save_sheet(f"{name}.csv", rows))

    top = corrected("top", lambda at, row: at < 50)
    assert top["labels"]["used"] == 50
    easy = corrected("easy", lambda at, row: row["choice"] == "Yes")
    assert easy["corrected"] is None and said(easy, "only a part")
    gaps = corrected("gaps", lambda at, row: at < 50 and at not in (5, 20))
    assert (gaps["labels"]["used"], gaps["labels"]["skipped"]) == (48, 2)
    (low, high), (wide_low, wide_high) = (each["corrected"]["interval"] for each in (top, gaps))
    assert wide_low <= low and high <= wide_high


def test_deleting_the_skipped_rows_hides_nothing():
    run = run_of(ANSWERS, "runs/a")
    easy = [row for row in filled(sheet_of(run)) if row["choice"] == "Yes"]
    assert harness.correct(run, save_sheet("easy.csv", easy))["corrected"] is None


def test_a_sheet_that_is_not_about_these_answers_is_refused():
    run = run_of(ANSWERS[:30], "runs/a")
    rows = filled(sheet_of(run))
    save_sheet("sheet.csv", rows)
    reworded = JUDGE | {"prompt": "Kind? <<{completion}>>"}
    for other in run_of(["No"] * 30, "runs/b"), run_of(ANSWERS[:30], "runs/c", reworded):
        with pytest.raises(HarnessError, match=r"sheet\.csv:2: .*no answer here"):
            harness.correct(other, "sheet.csv")
    for broken, cause in [
        ([rows[0] | {"completion": "Another."}], "not the one"),
        ([rows[0] | {"choice": "Yes"}, rows[0] | {"choice": "No"}], "two different"),
        ([rows[0] | {"choice": "Maybe"}], "not a choice"),
    ]:
        with pytest.raises(HarnessError, match=cause):
            harness.correct(run, save_sheet("broken.csv", broken))
    assert not stored_rows()


def test_a_rubrics_sheet_has_a_row_for_each_criterion_drawn():
    run = run_of(["Yes"] * 20, "runs/a", RUBRIC, lambda number: {"rubric": ["short", "kind"]})
    assert harness.labels(run, output="sheet.jsonl")["rows"] == 40
    rows = map(json.loads, Path("sheet.jsonl").read_text().splitlines())
    rows = filled(rows, lambda row: "Yes" if row["criterion"] == "kind" else "No")
    assert harness.correct(run, rows)["corrected"]["value"] == approx(0.5)


def test_a_sheet_that_is_empty_or_overrules_labels_says_so():
    run = run_of(ANSWERS, "runs/a")
    rows = sheet_of(run, n=30)
    assert "blank in every row" in harness.correct(run, "sheet.csv")["notes"][0]
    harness.correct(run, save_sheet("one.csv", [row | {"choice": "Yes"} for row in rows]))
    second = [row | {"choice": "No" if int(row["order"]) <= 3 else "Yes"} for row in rows]
    second[0]["annotator"] = "unnamed"
    notes = harness.correct(run, save_sheet("two.csv", second))["notes"]
    assert "replace the same annotator's earlier ones: 3." in notes[0]


def test_the_earlier_annotator_wins_an_even_vote():
    run = run_of(ANSWERS, "runs/a")
    rows = sheet_of(run, n=30)
    for who, choice in (("zoe", "Yes"), ("abe", "No")):
        file = save_sheet(f"{who}.csv", [r | {"choice": choice, "annotator": who} for r in rows])
        assert harness.correct(run, file)["agreement"]["accuracy"] == 1
    assert harness.correct(run)["agreement"]["accuracy"] == 1
