"""`rank --battles`."""

import json
import re

import numpy as np
import pytest

import harness
from harness import HarnessError
from tests.conftest import command, write


def met(a, b, *winners, **more):
    return [{"model_a": a, "model_b": b, "winner": winner, **more} for winner in winners]


def series(a, b, wins, losses):
    return met(a, b, *["model_a"] * wins, *["model_b"] * losses)


TEXTBOOK = series("x", "y", 700, 300) + series("x", "z", 800, 200) + series("y", "z", 600, 400)


def test_the_command_rates_a_file():
    file = write("battles.jsonl", TEXTBOOK)
    ratings = json.loads(command("harness", "rank", "--battles", file, "--json").stdout)["ratings"]
    values = {model: rating["value"] for model, rating in ratings.items()}
    assert values == pytest.approx({"x": 1128.7, "y": 974.1, "z": 897.3}, abs=0.1)
    assert [rating["rank"] for rating in ratings.values()] == [[1, 1], [2, 2], [3, 3]]


def test_winners_are_read_as_people_write_them():
    wins = ["model_a", "Model A", " A ", "1", "gpt-4"]
    ties = ["tie", "Tie", "tie (bothbad)", "both_bad", "draw"]
    others = ["MODEL_B", "b", "claude", "", "__invalid__", "error"]
    lines = [f"gpt-4;claude;{winner}" for winner in wins + ties + others]
    result = harness.rank(battles=write("b.csv", "\n".join(["Model_A;Model_B;Winner", *lines])))
    assert result["results"]["gpt-4"] == {"wins": 5, "ties": 5, "losses": 3}
    assert result["battles"] == {"total": 16, "graded": 13, "invalid": 2, "failed": 1}


def test_names_that_differ_only_in_case_are_one_model():
    battles = series("GPT-4", "claude", 3, 1) + met("gpt-4", "Claude", "CLAUDE", "model_a")
    assert harness.rank(battles=battles)["results"] == {
        "GPT-4": {"wins": 4, "ties": 0, "losses": 2},
        "claude": {"wins": 2, "ties": 0, "losses": 4},
    }


def test_battles_with_no_verdict_move_no_rating():
    rows = series("x", "y", 7, 3)
    padded = harness.rank(battles=rows + met("x", "y", None, "invalid", "failed"))
    assert padded["ratings"] == harness.rank(battles=rows)["ratings"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (met("x", "y", "z")[0], "`winner` is 'z', which names neither side"),
        (met("x", "y", 0)[0], "`winner` is '0'"),
        (met("x", "y", -1)[0], "`winner` is '-1'"),
        (met("x", "y", "tie", human=True)[0], "`human` is 'TRUE'"),
        (met("B", "A", "A")[0], "one model's name"),
        (met("x", None, "tie")[0], "`model_b` holds no name"),
        (met("x", ["y"], "tie")[0], "`model_b` holds no name"),
        ({"model_a": "x", "model_b": "y", "winer": "tie"}, "did you mean 'winer'"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(row, message):
    with pytest.raises(HarnessError, match=f"(?s)b.jsonl:2: .*{re.escape(message)}"):
        harness.rank(battles=write("b.jsonl", [*met("x", "y", "tie"), row]))


def test_disconnected_models_are_refused():
    rows = series("x", "y", 2, 1) + series("v", "w", 2, 1) + met("x", "v", None)
    with pytest.raises(HarnessError, match=r"disconnected.*\['v', 'w'\] with \['x', 'y'\]"):
        harness.rank(battles=rows)


def test_an_unbeaten_group_is_named_and_stays_finite():
    result = harness.rank(battles=series("x", "y", 2, 1) + series("y", "z", 50, 0))
    unbeaten, winless = result["notes"]
    assert unbeaten.startswith("Unbeaten: ['x', 'y']")
    assert winless.startswith("Winless: ['z']")
    assert all(0 < rating["interval"][0] < 2000 for rating in result["ratings"].values())


@pytest.mark.parametrize(("column", "cluster"), [("question_id", None), ("topic", "topic")])
def test_copies_of_a_question_do_not_narrow_the_intervals(column, cluster):
    rows = [row | {column: n} for n, row in enumerate(series("x", "y", 70, 30))]
    once, often = (harness.rank(battles=rows * n, cluster=cluster) for n in (1, 10))
    assert often["questions"] == 100
    assert often["ratings"]["x"]["interval"] == pytest.approx(
        once["ratings"]["x"]["interval"], abs=1
    )
    with pytest.raises(HarnessError, match="no `topik`"):
        harness.rank(battles=rows, cluster="topik")


def test_length_control_removes_a_lead_that_only_length_gave():
    random = np.random.default_rng(0)
    long, short = random.integers(100, 900, 3000), random.integers(50, 450, 3000)
    wins = random.random(3000) < 1 / (1 + np.exp(-3 * (long - short) / (long + short)))
    rows = [
        met("wordy", "terse", "A" if won else "B", length_a=a, completion_b="x" * b)[0]
        for won, a, b in zip(wins, long, short, strict=True)
    ]
    result = harness.rank(battles=rows, length_control=True)
    assert result["ratings"]["wordy"]["rank"] == [1, 1]
    assert result["length_controlled"]["wordy"]["rank"] == [1, 2]
    low, high = result["length_effect"]["interval"]
    assert low < 400 / np.log(10) < high
    assert "length_controlled" not in harness.rank(battles=rows)
    with pytest.raises(HarnessError, match="needs the length"):
        harness.rank(battles=TEXTBOOK[:3], length_control=True)


def test_votes_correct_a_biased_judge():
    rows = series("x", "y", 900, 100)
    for number, row in enumerate(rows[::5]):
        row["human"] = ["model_a", "model_b", "model_b", "tie (bothbad)"][number % 4]
    result = harness.rank(battles=rows)
    assert (list(result["ratings"]), list(result["corrected"])) == (["x", "y"], ["y", "x"])
    assert result["votes"] == 200
    partial = harness.rank(battles=rows + series("y", "z", 5, 5))
    assert "corrected" not in partial
    assert "no vote links ['z']" in partial["notes"][0]


def test_keys_are_matched_whatever_their_case_and_an_empty_file_is_refused():
    rows = [{key.title(): value for key, value in row.items()} for row in series("x", "y", 2, 1)]
    assert harness.rank(battles=rows + series("x", "y", 1, 0))["results"]["x"]["wins"] == 3
    with pytest.raises(HarnessError, match="no battle"):
        harness.rank(battles=write("empty.csv", ""))
