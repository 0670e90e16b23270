"""The Python API is typed for its users, and its results cannot be changed."""

import inspect
import json
import subprocess
import sys
from typing import get_args

import pytest

import harness
from harness.api.keywords import RunKeywords
from harness.cli.main import COMMANDS
from harness.runs.options import RunOptions
from tests.acceptance.user import matched
from tests.conftest import ROOT, write

PROGRAM = """
import harness

run = harness.run("quiz", "model", fail_under=0.9, sample=10)
score: float | None = run.score
lead: float | None = harness.compare(run, run).difference.value
rating: float = harness.rank("pairwise", [run, run], judge="judge").ratings["a"].value
calls: list[int] = harness.tune("judge", "labels.csv", dry_run=True).calls
harness.run("quiz", "model", fail_undr=0.9)  # wrong
harness.run("quiz", "model", answers="old")  # wrong
harness.resume(run, limit=3)  # wrong
harness.correct(run).corected  # wrong
harness.compare(run, run, run).difference  # wrong
harness.comprae  # wrong
"""


def test_mypy_catches_what_is_misspelt_and_nothing_else(tmp_path):
    program = write("program.py", PROGRAM).resolve()
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", program]
    lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    found = {int(line.split(":")[1]) for line in lines if ": error:" in line}
    assert found == {n for n, line in enumerate(PROGRAM.splitlines()) if line.endswith("# wrong")}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() & set(dir(harness))))
def test_each_flag_is_a_declared_keyword(name):
    parameters = inspect.signature(getattr(harness, name)).parameters
    declared = set(parameters)
    if "keywords" in parameters:
        declared |= get_args(parameters["keywords"].annotation)[0].__annotations__.keys()
    flags = inspect.signature(COMMANDS[name]).parameters.keys()
    assert flags - declared <= {"as_json", "dry_run", "show_count", "runs", "output"}


def test_the_keywords_of_a_run_are_its_options():
    only_stored = {"baseline_created"}
    assert RunKeywords.__annotations__.keys() == RunOptions.model_fields.keys() - only_stored


def test_a_result_is_typed_and_reads_as_its_json():
    run = matched([True, False], "run")
    result = harness.compare(run, run)
    assert isinstance(result, harness.Comparison)
    assert result["difference"]["value"] == result.difference.value == 0
    assert result == json.loads(json.dumps(dict(result))) == result.as_json()
    assert "gate" not in result and result.get("gate") is result.gate is None
    result["notes"].append("mine")
    assert "mine" not in result["notes"]
    for thing, name in ((result, "n"), (run, "figures"), (run, "path"), (run.figures, "score")):
        with pytest.raises(AttributeError):
            setattr(thing, name, None)
