"""Runs and labels that release 0.2.0 wrote open whole, and give the figures that it printed."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path

import pytest

import harness
from tests.acceptance.test_released_runs import contents, differences
from tests.conftest import CASES, command, read_jsonl

FROZEN = CASES / "runs" / "0.2.0"
PRINTED = {each["name"]: each for each in read_jsonl(FROZEN / "printed.jsonl")}
RUNS = sorted(folder.name for folder in (FROZEN / "project/runs").iterdir())
SUMMARISED = [name for name in RUNS if not name.startswith(("metaeval", "ranking"))]
READINGS = [name for name in PRINTED if name not in RUNS]

# These sets have a member with under ten clusters, whose variance 0.2.0 took to be too small.
SETS = ["alike", "alike-poor", "mixed", "mixed-fair", "compare-alike", "compare-mixed"]
CORRECTED = {name: ["interval"] for name in SETS}
# Every difference in uneven clusters now has the interval that `compare` gives.
CORRECTED["metaeval-rated"] = ["offset.interval"]
# A sample on which the panel had no majority was left out.
CORRECTED["panel"] = ["panel.unanimous"]


@pytest.fixture(autouse=True)
def project(tmp_path):
    """A copy of the folder that the runs were made in, as the working directory."""
    shutil.copytree(FROZEN / "project", tmp_path, dirs_exist_ok=True)
    for file in Path("runs").rglob("*.json*"):
        file.write_text(filled(file.read_text()))
    # The folder's path is in the spec, which the stored checksum of a gate covers.
    for file in Path("runs").glob("*/decision.json"):
        stored = json.loads(file.read_text())
        file.write_text(json.dumps(stored | {"checksum": harness.Run(file.parent).checksum}))


def filled(text):
    return text.replace("@FOLDER@", Path.cwd().as_posix())


def renamed(old):
    """A corrected difference's narrow interval has another name, and its wide one is padded."""
    if "on_new_samples" in old:
        old["on_these_samples"] = old.pop("interval")
        del old["on_new_samples"]
    return old


def assert_prints_the_same(name, new, but=()):
    old = json.loads(filled(json.dumps(PRINTED[name]["json"])), object_hook=renamed)
    # The detectable change was too small for small runs.
    excused = *CORRECTED.get(name, ()), "detectable", *but
    assert [
        (path, was, now)
        for path, was, now in differences(old, new)
        if not any(fnmatch(f"{path}.", f"*.{part}.*") for part in excused)
    ] == []


def printed_now(name):
    old = PRINTED[name]
    # A run whose gate passes now exits 0, though some samples failed.
    status = 0 if name == "sums-failed" else old["status"]
    done = command("harness", *old["command"].split(), "--json", status=status)
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", SUMMARISED)
def test_a_run_has_the_summary_that_it_printed(name):
    # Only a run with a gate or a baseline kept its slices, and its members kept neither.
    but = [] if Path(f"runs/{name}/decision.json").exists() else ["by", "slices"]
    assert_prints_the_same(name, harness.Run(f"runs/{name}").summary, but)


@pytest.mark.parametrize("name", READINGS)
def test_a_command_reads_the_runs_and_their_labels_as_it_did(name):
    before = contents()
    # The labels of the later sheets are stored by now, and count for the earlier commands too.
    but = ["labels", "corrected", "labels_alone", "labels_needed", "agreement"]
    assert_prints_the_same(name, printed_now(name), but if name == "correct-sheet" else ())
    assert contents() == before


@pytest.mark.parametrize("name", RUNS)
def test_a_new_run_prints_what_the_old_one_did(name):
    for labels in Path("runs").rglob("labels.jsonl"):
        labels.unlink()
    shutil.rmtree(f"runs/{name}")
    assert_prints_the_same(name, printed_now(name), but=["latency_s"])


@pytest.mark.parametrize("name", ["stopped", "sums-failed", "table", "ranking"])
def test_a_run_resumes_and_keeps_its_records(name):
    before = [record for record in harness.Run(f"runs/{name}") if record.status != "failed"]
    resumed = harness.resume(f"runs/{name}")
    assert resumed.summary["samples"].get("unrun", 0) == 0
    assert [record for record in resumed if record in before] == before
