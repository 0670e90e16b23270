"""Published and recomputed figures, from recorded verdicts replayed through the commands."""

import json
import random
from statistics import fmean

import pytest

import harness
from harness.analysis.correct import correct
from harness.labelling.draw import draw
from harness.labelling.queue import Queue
from harness.labelling.sources import source_for
from harness.runs.resolve import dataset_of
from tests.conftest import command, read_jsonl, write

# Each judge's prompt holds a recorded reply, and this model says it back.
ECHO = """
    async def reply(prompt):
        text = prompt if isinstance(prompt, str) else prompt[0]["content"]
        return text.split("<<")[1].split(">>")[0]
"""


def replayed(judge, rows, *flags):
    write("echo.py", ECHO)
    write("registry/modelgraded/replay.yaml", json.dumps({"replay": judge}))
    arguments = ["replay", write("rows.jsonl", rows), "py:echo.reply", "--cache", "off", "--json"]
    return json.loads(command("harness", "metaeval", *arguments, *flags).stdout)


def judge_of(choices, scores, prompt="<<{completion}>>", **more):
    spec = {"prompt": prompt, "choice_strings": choices, "choice_scores": scores}
    return spec | {"eval_type": "classify"} | more


def test_llmbar_table(public_data):
    rows = read_jsonl(public_data / "human/llmbar.jsonl")
    for row in rows:  # Whichever answer comes first carries the reply given to that order.
        row["completion1"] = f"<<{row['recorded_judge_reply']}>>"
        row["completion2"] = f"<<{row['recorded_judge_reply_swapped']}>>"
        row["choice"] = {"1": "Output (a)", "2": "Output (b)"}[row["choice"]]
    a, b = choices = ["Output (a)", "Output (b)"]
    swap = {"fields": ["completion1", "completion2"], "choices": {a: b, b: a}}
    judge = judge_of(choices, {a: 1, b: 0}, "{completion1} {completion2}", swap=swap)
    slices = replayed(judge, rows, "--by", "subset")["slices"]
    table = {
        name: (
            each["agreement"]["n"],
            round(100 * each["position"]["mean_accuracy"], 1),
            round(100 * each["position"]["consistency"], 1),
            round(each["position"]["kappa"], 4),
        )
        for name, each in slices.items()
    }
    assert table == {
        "Natural": (100, 95.5, 95.0, 0.8977),
        "Neighbor": (134, 78.7, 93.3, 0.8651),
        "GPTInst": (92, 86.4, 94.6, 0.8910),
        "GPTOut": (47, 77.7, 93.6, 0.8686),
        "Manual": (46, 80.4, 82.6, 0.6522),
    }


def test_pandalm_annotators(public_data):
    rows = read_jsonl(public_data / "human/pandalm.jsonl")
    for row in rows:
        row["completion"] = row["recorded_judge_choices"]["pandalm-7b"]
        del row["choice"]
    result = replayed(judge_of(["1", "2", "Tie"], {"1": 1, "2": 0, "Tie": 0.5}), rows)
    people, agreement = result["annotators"], result["agreement"]
    assert [round(pair["value"], 4) for pair in people["kappas"]] == [0.8520, 0.8789, 0.8617]
    assert round(people["alpha"], 4) == 0.8642
    assert [rate["n"] for rate in agreement["classes"].values()] == [422, 472, 105]
    assert (round(agreement["accuracy"], 4), round(agreement["kappa"], 4)) == (0.6677, 0.4354)
    assert not people["replacement"]["passed"]


def test_hanna_correlations(public_data):
    rows = read_jsonl(public_data / "human/hanna.jsonl")
    for row in rows:
        row["completion"] = str(row["recorded_judge_scores"]["ChatGPT"])
    sixths = [str(round(step / 6, 6)) for step in range(2, 31)]
    slices = replayed(judge_of(sixths, "from_strings"), rows, "--by", "criterion")["slices"]
    table = {
        name: [
            *(each["correlation"][kind]["value"] for kind in ("pearson", "spearman", "kendall")),
            each["annotators"]["kappas"][0]["value"],
            each["annotators"]["alpha"],
        ]
        for name, each in slices.items()
    }
    assert {name: [round(value, 4) for value in row] for name, row in table.items()} == {
        "relevance": [0.4345, 0.3655, 0.2890, 0.1555, 0.1651],
        "coherence": [0.5595, 0.4475, 0.3765, -0.0199, -0.0539],
        "empathy": [0.4290, 0.3787, 0.3145, 0.1663, 0.1171],
        "surprise": [0.2981, 0.2364, 0.1949, 0.0759, 0.0149],
        "engagement": [0.5037, 0.4090, 0.3397, 0.1831, 0.1666],
        "complexity": [0.5084, 0.4653, 0.3789, 0.2985, 0.2658],
    }


@pytest.fixture
def nq301(public_data):
    rows = read_jsonl(public_data / "human/nq301.jsonl")
    prompt = "<<{recorded_judge_reply}>> {completion}"
    judge = judge_of(["Yes", "No"], {"Yes": 1, "No": 0}, prompt, eval_type="classify_cot")
    return rows, replayed(judge, rows)


def test_nq301_agreement(nq301):
    rows, from_replies = nq301
    assert from_replies["agreement"]["confusion"] == {
        "Yes": {"Yes": 676, "No": 138, "__invalid__": 2},
        "No": {"Yes": 86, "No": 580, "__invalid__": 8},
    }
    rows = [row | {"completion": row["recorded_judge_choice"] or "…"} for row in rows]
    result = replayed(judge_of(["Yes", "No"], {"Yes": 1, "No": 0}), rows)
    agreement = result["agreement"]
    assert (round(agreement["accuracy"], 2), round(agreement["kappa"], 2)) == (0.85, 0.69)
    assert round(result["annotators"]["alpha"], 4) == 0.7312
    first = result["annotators"]["kappas"][0]
    assert (first["n"], round(first["value"], 4)) == (1483, 0.7347)


def test_nq301_corrected_interval_covers_the_human_score(nq301):
    rows, measured = nq301
    run, draws = harness.Run(measured["run"]), random.Random(0)
    labels = [{"id": row["id"], "choice": row["choice"]} for row in rows]
    truth = fmean(row["choice"] == "Yes" for row in rows)
    queue, files = Queue(run), (dataset_of(draws.sample(labels, 150)) for _ in range(300))
    drawn = (draw(queue, source_for(queue, file)) for file in files)
    results = [correct(each).as_json() for each in drawn]
    corrected, alone = (
        [r[key]["interval"] for r in results] for key in ("corrected", "labels_alone")
    )
    coverage = [fmean(low <= truth <= high for low, high in each) for each in (corrected, alone)]
    widths = [fmean(high - low for low, high in each) for each in (corrected, alone)]
    print(f"{coverage=} {widths=} {truth=} raw={run.score}")
    assert coverage[0] >= 0.93
    assert widths[0] < 0.8 * widths[1]
    assert run.summary["score"]["interval"][1] < truth
