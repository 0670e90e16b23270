"""A run's table is a cache of its records, however they came to be."""

import random
from pathlib import Path

import pytest

import harness
from harness.store import record_file
from tests.acceptance.user import MATCH

ROWS = [
    {"input": f"q{n}", "ideal": "a", "completion": "ab"[n % 3 == 0], "meta": {"size": n % 2}}
    | ({"late": "x"} if n > 150 else {})
    | {"essay": "word " * (n // 100 * 10), "tags": ["a", "b"][: n % 3]}
    for n in range(200)
]
FIELDS = ["meta.size", "late", "essay", "tags"]


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(record_file, "_BLOCK_BYTES", 2000)
    return harness.run(MATCH, data=ROWS, out="run")


def figures():
    return [harness.Run("run").sliced(by).summary for by in FIELDS]


def test_slices_do_not_depend_on_which_blocks_have_the_field(run):
    sizes = [
        {name: s["samples"]["total"] for name, s in each["slices"].items()} for each in figures()
    ]
    assert sizes == [
        {"0": 100, "1": 100},
        {"(none)": 151, "x": 49},
        {"(none)": 100, ("word " * 10).strip(): 100},
        {"(none)": 67, "a": 133, "b": 66},
    ]


def test_a_damaged_table_changes_no_figure(run):
    expected, file, draws = figures(), Path("run/.table"), random.Random(0)
    whole = file.read_bytes()
    for at in draws.sample(range(len(whole)), 8):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert figures() == expected
    assert file.read_bytes() == whole


def test_the_table_of_a_growing_run_is_that_of_its_records(run):
    records, table = Path("run/samples.jsonl"), Path("run/.table")
    content = records.read_bytes()
    for end in sorted(random.Random(0).sample(range(len(content)), 12)):
        records.write_bytes(content[:end])
        grown = harness.Run("run").summary
        table.unlink(missing_ok=True)
        assert harness.Run("run").summary == grown


def test_an_edited_record_is_noticed(run):
    records = Path("run/samples.jsonl")
    records.write_bytes(records.read_bytes().replace(b'"score":0.0', b'"score":1.0'))
    assert harness.Run("run").score == 1


def test_a_run_is_as_it_stood_when_it_was_opened(run):
    records = Path("run/samples.jsonl")
    content = records.read_bytes()
    records.write_bytes(b"".join(content.splitlines(keepends=True)[:50]))
    opened = harness.Run("run")
    records.write_bytes(content)
    assert (len(list(opened)), opened.figures.samples.unrun) == (50, 150)
