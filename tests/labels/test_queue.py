from pathlib import Path

import pytest
from pytest import approx

import harness
from harness.analysis.progress import progress
from harness.labelling.draw import draw
from harness.labelling.queue import Queue
from harness.labelling.rows import labelled_rows
from tests.labels.people import JUDGE, RUBRIC, give, judge, label, run_of, said, waiting
from tests.scenes import random_order


def rows_of(path):
    return labelled_rows(Path(path), [harness.Run("runs/a").spec.eval.grader], None)


ANSWERS = ["Yes No" if number % 4 == 0 else "Yes Yes" for number in range(60)]
HALF_NEW = [f"new {answer}" if number % 2 else answer for number, answer in enumerate(ANSWERS)]


def test_a_draw_reuses_labels_but_does_not_follow_them():
    first, second = run_of(ANSWERS, "runs/a"), run_of(HALF_NEW, "runs/b")
    asked = label(Queue(first), 30)
    order = random_order(map(str, range(60)))[:30]
    assert [item.record.id for item in asked] == order
    assert harness.correct(second)["corrected"] is None

    again = label(Queue(second), 30)
    assert [item.record.id for item in again] == [id for id in order if int(id) % 2]
    result = harness.correct(second)
    assert result["labels"]["reused"] == 30 - len(again)
    assert result["corrected"] == harness.correct(first)["corrected"]


@pytest.mark.parametrize(
    ("keywords", "reused"),
    [
        ({"spec": JUDGE | {"params": {"temperature": 1}}}, True),
        ({"spec": JUDGE | {"prompt": "Is it kind? {input} <<{completion}>>"}}, False),
        ({"fields": lambda number: {"input": "another question"}}, False),
        ({"out": "elsewhere/b"}, True),
    ],
)
def test_a_label_belongs_to_its_question_and_input(keywords, reused):
    label(Queue(run_of(["Yes No"], "runs/a")), 1)
    other = run_of(["Yes No"], **{"out": "runs/b"} | keywords)
    assert (not waiting(Queue(other))) == reused


def test_another_reference_is_another_question():
    spec = JUDGE | {"prompt": "{ideal} <<{completion}>>"}
    label(Queue(run_of(["Yes"], "runs/a", spec, lambda number: {"ideal": "1"})), 1)
    [item] = waiting(Queue(run_of(["Yes"], "runs/b", spec, lambda number: {"ideal": "2"})))
    assert item.shown == {"input": "question 0", "ideal": "2", "completion": "Yes"}


def test_a_label_given_with_the_verdict_in_view_is_asked_again_blind():
    queue = Queue(run := run_of(ANSWERS, "runs/a"))
    for item in waiting(queue, first=25):
        give(queue, item, "Yes", drawn="disagreement")
    assert harness.correct(run).corrected is None
    assert len(label(queue, 25)) == 25
    counts = harness.correct(run)["labels"]
    assert (counts["used"], counts["not_random"]) == (25, 25)


def test_progress_holds_no_score():
    queue = Queue(run_of(ANSWERS, "runs/a"))
    assert progress(draw(queue)).as_json() == {
        "labelled": 0,
        "skipped": 0,
        "size": 60,
        "width": None,
        "wanted": 0.1,
        "needed": 20,
    }
    label(queue, 20)
    now = progress(draw(queue), 0.3)
    assert now.labelled == 20 < now.needed and now.width > 0.3


def test_two_runs_queue_their_changed_answers_in_no_telling_order():
    queue = Queue(run_of(ANSWERS, "runs/a"), run_of(HALF_NEW, "runs/b"))
    assert sorted(int(entry.id) for entry in queue.entries) == list(range(1, 60, 2))
    new_first = sum("new" in queue.items(entry)[0].shown["completion"] for entry in queue.entries)
    assert 7 < new_first < 23
    assert len(label(queue, 22)) == 44
    assert (progress(draw(queue)).labelled, progress(draw(queue)).size) == (22, 30)


def test_a_pairwise_judges_answers_change_places():
    swap = {"fields": ["completion", "other"], "choices": {"Yes": "No", "No": "Yes"}}
    spec = JUDGE | {"prompt": "{input} <<{completion}>> better than {other}?", "swap": swap}
    run = run_of(["ours"] * 24, "runs/a", spec, lambda number: {"other": "theirs"})
    items = label(Queue(run), 24, lambda shown: "Yes" if shown["completion"] == "ours" else "No")
    assert {item.shown["completion"] for item in items} == {"ours", "theirs"}
    assert harness.correct(run)["corrected"]["value"] == 1


def test_a_rubric_is_corrected_from_single_criteria():
    rubric = [{"criterion": c, "points": p} for c, p in (("short", 3), ("kind", 1), ("rude", -1))]
    run = run_of(["Yes"] * 30, "runs/a", RUBRIC, lambda number: {"rubric": rubric})
    assert run.score == 0.75 and said(harness.correct(run), "single criteria")
    queue = Queue(run)
    label(queue, 90, lambda shown: "No" if shown["criterion"] == "kind" else "Yes")
    result = harness.correct(run)
    assert result["corrected"]["value"] == approx(0.5)
    assert result["corrected"]["interval"][1] < 0.75
    assert result["agreement"]["accuracy"] == approx(2 / 3)
    assert {(*row["rubric"], row["choice"]) for row in rows_of(run.path)} == {
        ("short", "Yes"),
        ("kind", "No"),
        ("rude", "Yes"),
    }


def test_labels_become_data_for_metaeval():
    first, second = run_of(ANSWERS[:4], "runs/a"), run_of(HALF_NEW[:4], "runs/b")
    label(Queue(first), 4)
    label(queue := Queue(second), 4)
    give(queue, queue.question.item(next(second.records())), "Yes", "bo")
    assert len(rows_of("runs/a")) == 4 and len(rows_of("registry/labels")) == 6
    rows = rows_of("runs")
    assert len({row["id"] for row in rows}) == 6
    assert [row["annotators"] for row in rows if "choice" not in row] == [
        {"ana": "No", "bo": "Yes"}
    ]
    measured = harness.metaeval(JUDGE, rows, judge, cache="off", progress=False, out="other/m")
    assert measured["agreement"]["accuracy"] == approx(5 / 6)

    label(Queue(run_of(["Yes"], "runs/c", JUDGE | {"prompt": "<<{completion}>>"})), 1)
    with pytest.raises(harness.HarnessError, match="different questions"):
        rows_of("runs")
