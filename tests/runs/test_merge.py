import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import harness
from harness.runs.selection import parse_shard
from harness.store.lock import locked
from tests.conftest import command, write
from tests.labels.people import labels_on

pytestmark = pytest.mark.slow

ROWS = [{"input": f"item-{n}-question", "ideal": f"word{n}", "topic": n % 4} for n in range(11)]


@pytest.fixture(autouse=True)
def server(serve):
    write("registry/data/quiz.jsonl", ROWS)
    write("registry/data/tiny.jsonl", ROWS[:2])
    write(
        "registry/evals/all.yaml",
        """
        quiz: {dataset: quiz.jsonl, cluster: topic, grader: {type: judge, spec: correct}}
        tiny: {dataset: tiny.jsonl, grader: {type: includes}}
        """,
    )
    write("registry/eval_sets/all.yaml", "both: {evals: [quiz, tiny]}")
    return serve(judge_yes="Yes", judge_no="No")


def shards(*names, eval="quiz", model="fake", **keywords):
    folders = [f"{eval}-{model}-{name.replace('/', 'of')}" for name in names]
    for name, folder in zip(names, folders, strict=True):
        harness.run(eval, model, shard=name, out=folder, cache="off", **keywords)
    return folders


def placeless(summary):
    subsets = {name: placeless(each) for name, each in summary.get("subsets", {}).items()}
    return summary | {"run": "", "latency_p50_s": 0, "latency_p95_s": 0, "subsets": subsets}


def refusal(folders):
    with pytest.raises(harness.HarnessError) as raised:
        harness.merge(folders, out="merged")
    assert not Path("merged").exists() and not list(Path().glob(".merging*"))
    return str(raised.value)


@pytest.mark.parametrize("eval", ["quiz", "both"])
@pytest.mark.parametrize("names", [("0/3", "1/3", "2/3"), ("2/3", "3/3", "1/3"), ("1/1",)])
def test_merged_shards_equal_a_whole_run(server, eval, names):
    what = {"repeats": 2, "limit": 10}
    whole = harness.run(eval, "fake", cache="off", **what)
    calls = server.stats["requests"]
    merged = harness.merge(shards(*names, eval=eval, **what))
    assert list(merged) == list(whole)
    assert placeless(merged.summary) == placeless(whole.summary)
    assert merged.state == "finished"
    harness.run(eval, "fake", out=merged.path, cache="off", **what)
    assert server.stats["requests"] == 2 * calls


def test_the_commands():
    for index in (1, 2):
        command("harness-run", "tiny", "fake", "--shard", f"{index}/2", "--out", index)
    assert "missing: 0/2 (or 2/2)" in command("harness", "merge", 1, status=2).stderr
    summary = json.loads(command("harness", "merge", 1, 2, "--out", "all", "--json").stdout)
    assert (summary["run"], summary["score"]["value"]) == ("all", 0.5)


def test_a_failed_sample_resumes_without_buying_its_answer_again(serve):
    refuse = {"contains": "tag-good-3", "status": 400, "times": 1}
    server = serve(refuse, judge_yes="Yes", judge_no="No")
    merged = harness.merge(shards("0/2", "1/2", data=ROWS))
    assert (merged.state, merged.summary["samples"]["failed"]) == ("incomplete", 1)
    assert harness.resume(merged.path).summary["samples"]["graded"] == 11
    assert server.stats["completions"] == 11


def test_labels_are_carried_over():
    folders = shards("0/2", "1/2")
    for id, folder in enumerate(folders):
        write(f"{folder}/labels.jsonl", json.dumps({"id": str(id), "choice": "Yes"}))
    assert [label.id for label in labels_on(harness.merge(folders))] == ["0", "1"]


def test_gaps_and_overlaps_are_refused():
    first, second, same = shards("0/3", "1/3", "3/3")
    assert "1 of 3 shards are missing: 2/3" in refusal([first, second])
    assert f"is also in {first}" in refusal([first, second, same])
    assert "nothing to merge" in refusal([])
    assert "not a shard" in refusal([first, harness.run("quiz", "fake").path])
    assert "not a run" in refusal([first, "registry"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "other"}, "was 'fake', now 'other'"),
        ({"repeats": 2}, "repeats was 1, now 2"),
        ({"data": ROWS[::-1]}, "the data is not the same"),
        ({"eval": "both"}, "the evals were quiz, now quiz, tiny"),
    ],
)
def test_another_runs_shard_is_refused(change, cause):
    assert cause in refusal(shards("0/2") + shards("1/2", **change))


def test_shards_of_another_split_are_refused():
    assert "the shards were 2, now 3" in refusal(shards("0/2", "1/3"))


def test_a_shard_cut_short_or_holding_anothers_samples_is_refused():
    folders = shards("0/2", "1/2")
    first, second = (Path(folder, "samples.jsonl") for folder in folders)
    second.write_bytes(second.read_bytes()[:-9])
    assert "1 samples have no record" in refusal(folders)
    shutil.copy(first, second)
    assert "belongs to another shard" in refusal(folders)


def test_a_running_shard_is_refused():
    folders = shards("0/2", "1/2")
    manifest = harness.Run(folders[0]).manifest
    replace(manifest, state="running").write(Path(folders[0]))
    with locked(Path(folders[0])):
        assert "still running" in refusal(folders)


def test_nothing_is_overwritten():
    folders = shards("0/2", "1/2")
    with pytest.raises(harness.HarnessError, match="not empty"):
        harness.merge(folders, out=folders[0])


@given(st.integers(1, 60), st.sampled_from([0, 1]))
def test_either_numbering_names_every_shard_once(count, first):
    named = [parse_shard(f"{index}/{count}") for index in range(first, first + count)]
    assert sorted(named) == [(index, count) for index in range(count)]


@pytest.mark.parametrize("text", ["", "3", "/4", "5/4", "0/0", "-1/4", "1/2/3", "1/" + "9" * 5000])
def test_a_bad_shard_is_a_fault(text):
    with pytest.raises(harness.HarnessError, match="is not a shard"):
        harness.run("quiz", "fake", shard=text)
