from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness import HarnessError, Run
from harness.labelling.queue import Queue
from harness.labelling.sources import import_labels
from harness.runs.resolve import dataset_of
from tests.audit.labelled import judged_run
from tests.conftest import write
from tests.labels.people import add_label, labels_on, stored_rows
from tests.scenes import random_order


@pytest.fixture
def run():
    return judged_run(["Yes", "No", "Yes"])


def read_labels(run, file=None):
    queue = Queue(run)
    return import_labels(dataset_of(file), queue.store, queue).labels if file else labels_on(run)


def standing(run, file=None):
    return [(label.id, label.choice, label.drawn) for label in read_labels(run, file)]


def test_the_last_label_stands_until_it_is_taken_back(run):
    assert read_labels(run) == []
    for choice in ("no", " YES"):
        add_label(run, "0", choice)
    assert standing(run) == [("0", "Yes", "random")]
    [last] = read_labels(run)
    Queue(run).store.add([replace(last, choice=None, undoes=last.time, time="")])
    assert standing(run) == [("0", "No", "random")]


def test_a_review_does_not_replace_a_blind_label(run):
    add_label(run, "0", "No")
    add_label(run, "0", "Yes", drawn="disagreement")
    assert standing(run) == [("0", "No", "random"), ("0", "Yes", "disagreement")]


def test_a_label_that_is_no_choice_is_not_stored(run):
    with pytest.raises(HarnessError, match="'Maybe' is not a choice"):
        add_label(run, "0", "Maybe")
    assert not stored_rows()


def test_a_last_line_left_open_by_an_editor_is_kept(run):
    add_label(run, "0", "no")
    [file] = Path("registry/labels").glob("*.jsonl")
    file.write_bytes(file.read_bytes().strip())
    add_label(run, "1", "Yes", note="two\nlines\u2028.")
    assert standing(run) == [("0", "No", "random"), ("1", "Yes", "random")]


def test_writers_at_once_lose_nothing(run):
    def label(number):
        add_label(Run(run.path), "0", "Yes", "person" + "." * number, "x" * 20_000)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(label, range(24)))
    assert len(read_labels(run)) == 24


def test_a_table_with_rows_not_yet_labelled(run):
    file = write("labels.csv", "ID;Choice;Repeat;Seed\n0;yes;0;\n1;;;\n2;No;;7\n")
    found = [(label.id, label.choice, label.seed) for label in read_labels(run, file)]
    assert found == [("0", "Yes", None), ("2", "No", 7)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": "9", "choice": "No"}, "no record of the sample '9'"),
        ({"id": "1", "choice": "No", "repeat": 2}, "no record of repeat 2"),
        ({"id": "1", "choice": "Maybe"}, "'Maybe' is not a choice"),
        ({"choice": "No"}, "no `id`"),
        ({"id": "0", "choice": "No"}, "two different labels"),
        ({"id": "1", "choice": "No", "drawn": "unsure"}, "malformed"),
    ],
)
def test_a_faulty_row_is_named_by_file_and_line(run, row, cause):
    file = write("mine.jsonl", [{"id": "0", "choice": "Yes"}, row])
    with pytest.raises(HarnessError, match=f"mine.jsonl:2: .*{cause}"):
        read_labels(run, file)


def test_a_file_without_choices_is_refused(run):
    with pytest.raises(HarnessError, match="named `choice`"):
        read_labels(run, write("mine.jsonl", [{"id": "0", "label": "Yes"}]))


def test_the_random_order_holds_as_a_run_grows():
    ids = [str(number) for number in range(1000)]
    order = random_order(ids)
    assert [id for id in order if int(id) < 500] == random_order(ids[:500])
    assert 30 < sum(int(id) < 500 for id in order[:100]) < 70
    assert order[:5] != random_order(ids, seed=1)[:5]


def test_labels_on_another_runs_answers_are_refused(run):
    answer = next(run.records()).sample["completion"]
    label = {"id": "0", "choice": "No"}
    assert standing(run, [label | {"completion": f"'{answer} "}]) == [("0", "No", "random")]
    with pytest.raises(HarnessError, match=r"l\.jsonl:1: the label is of another answer"):
        read_labels(run, write("l.jsonl", [label | {"completion": "Something else."}]))
