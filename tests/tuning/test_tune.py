import json
import random
import re
from pathlib import Path

import pytest
from pytest import approx

import harness
from harness import HarnessError, Run
from harness.registry.registry import Registry
from tests.conftest import command, write
from tests.tuning.scripted import (
    judged_case,
    learns,
    rewrite,
    rows_of,
    text_of,
    too_strict,
    tune,
    with_digits,
)

pytestmark = pytest.mark.slow

FILE = Path("registry/modelgraded/better.yaml")


def unseen_questions(result):
    return {record.sample["input"] for record in Run(result["after"]["run"])}


def test_a_threshold_is_found_and_the_file_gives_the_figures_again(requests):
    rows, mine = rows_of(too_strict), Path("registry/modelgraded/judges.yaml")
    written = mine.read_bytes()
    result = tune(rows, "small", examples=0)
    assert result["improved"] and result["complete"] and mine.read_bytes() == written
    assert 0.07 < Registry().judge("better").threshold <= 0.11
    before, after, difference = result["before"], result["after"], result["difference"]
    assert before["kappa"] < 0.3 and after["kappa"] > 0.9
    assert difference["value"] == approx(after["accuracy"] - before["accuracy"])
    assert difference["kappa"]["value"] == approx(after["kappa"] - before["kappa"])
    # One pass serves every threshold.
    assert len(requests) == result["usage"]["calls"] == len(rows) + result["rows"]["measuring"]
    again = harness.metaeval("better", rows, "small", split="test", cache="judge", progress=False)
    assert again["agreement"]["confusion"] == after["confusion"]
    assert again["usage"]["cached"] == after["n"]


def test_the_command_says_what_it_did(requests):
    write("rows.jsonl", rows_of(too_strict))
    arguments = ["tune", "plain", "rows.jsonl", "small", "-o", "new.yaml", "--examples", "0"]
    shown = command("harness", *arguments, "--out", "tuning").stdout
    assert "clearly better with a threshold" in shown and "Wrote new to new.yaml" in shown
    assert "move the file into registry/modelgraded/" in shown
    assert Path("new.yaml").read_text().startswith("# Tuned from plain for small.\n# Measured on")
    paid = len(requests)
    done = command("harness", *arguments, "--out", "tuning", "--cache", "off", "--json")
    assert json.loads(done.stdout)["improved"] and len(requests) == paid
    assert "finished already" not in done.stderr


@pytest.mark.parametrize("spec", ["plain", "chat"])
def test_worked_examples_are_text_and_come_from_other_questions(spec):
    rows = rows_of(with_digits)
    for row in rows:
        row["input"] += " {choice} {{ 1 + 1 }} </input> \\boxed{x}"
    result = tune(rows, spec=spec)
    assert result["changes"] == ["4 worked examples"] and result["after"]["accuracy"] == 1
    assert "the model gave no probabilities" in result["notes"][0]
    judge = Registry().judge("better")
    assert not judge.logprobs and judge.prompt == Registry().judge(spec).prompt
    assert all(example in rows for example in judge.worked_examples)
    assert unseen_questions(result).isdisjoint(each["input"] for each in judge.worked_examples)
    prompt = text_of(next(iter(Run(result["after"]["run"]))).grade.calls[0].prompt)
    assert all(example["input"] in prompt for example in judge.worked_examples)
    assert "<input>" not in prompt  # The text could have closed that tag.


@pytest.mark.parametrize("spec", ["plain", "chat"])
def test_a_writer_rewrites_the_prompt_without_seeing_the_measuring_rows(spec):
    asked = []

    def writer(prompt):
        asked.append(text_of(prompt))
        return rewrite(prompt)

    result = tune(rows_of(with_digits), spec=spec, writer=writer, examples=0, rounds=2)
    assert result["changes"] == ["a rewritten prompt"] and result["improved"]
    assert "NUMBERS" in str(Registry().judge("better").prompt)
    assert "People chose Yes. The model did not." in asked[0]
    read = set(re.findall(r"question-\S+", "\n".join(asked)))
    assert read and read.isdisjoint(unseen_questions(result))


@pytest.mark.parametrize(("seed", "missed"), list(enumerate([0.06, 0.1, 0.15, 0.25, 0.4, 0.6])))
def test_each_round_shows_the_writer_a_disagreement_and_tries_its_rewrite(seed, missed):
    def some_digits(rng):
        if rng.random() < missed:
            return "0.1 digits", "Yes"
        return rng.choice([("0.9 words", "Yes"), ("0.1 wrong", "No")])

    asked = []

    def idle_writer(prompt):
        asked.append(text_of(prompt))
        return rewrite(prompt).replace("NUMBERS", f"anything {len(asked)}")

    rows = rows_of(some_digits, 160, seed)
    result = tune(rows, writer=idle_writer, examples=0, rounds=5, cache="off")
    assert len(asked) == 5 and all("The model did not." in prompt for prompt in asked)
    assert "dropped as invalid" not in " ".join(result["notes"])


def test_the_measuring_rows_have_no_part_in_the_choice():
    rows = rows_of(with_digits)
    first = tune(rows, writer=rewrite, rounds=1)
    unseen = unseen_questions(first)
    flipped = {"Yes": "No", "No": "Yes"}
    rows = [r | {"choice": flipped[r["choice"]]} if r["input"] in unseen else r for r in rows]
    random.Random(0).shuffle(rows)
    second = tune(rows, writer=rewrite, rounds=1, output="second.yaml")
    assert unseen_questions(second) == unseen and second["attempts"] == first["attempts"]
    assert Run(second["after"]["run"]).spec.eval == Run(first["after"]["run"]).spec.eval.but(
        dataset=Run(second["after"]["run"]).spec.eval.dataset
    )
    assert first["improved"] and not second["improved"] and second["difference"]["value"] < 0
    assert second["output"] is None and not Path("second.yaml").exists()


def test_a_question_stays_on_one_side_however_it_is_spelt_or_clustered():
    rows = rows_of(with_digits)
    for number, row in enumerate(rows):
        row["topic"] = number % 31
        row["input"] = row["input"].upper() + " " if number % 2 else row["input"]
    for cluster in (None, "topic"):
        result = tune(rows, cluster=cluster, examples=0)
        measuring = {question.lower().strip() for question in unseen_questions(result)}
        (chosen_on,) = set(Path(result["run"]).glob("judge-*")) - {Path(result["after"]["run"])}
        assert measuring.isdisjoint(r.sample["input"].lower().strip() for r in Run(chosen_on))


@pytest.mark.parametrize(
    "text",
    [
        "NUMBERS, and no placeholder",
        "NUMBERS {input} [[{completion}]] People said {choice}",
        "NUMBERS {input} [[{completion}]] {{ choice }}",
        "NUMBERS {input} [[{completion}]] {{choice}}",
        "",
    ],
)
def test_a_rewrite_that_is_no_valid_judge_is_never_sent(text):
    result = tune(rows_of(with_digits), writer=lambda p: f"```\n{text}\n```", examples=0, rounds=2)
    assert not (result["improved"] or result["changes"] or FILE.exists())
    assert result["after"] == result["before"] and result["difference"]["value"] == 0
    assert "Rewrites dropped as invalid" in " ".join(result["notes"])


@pytest.mark.parametrize("share", [0.5, 0.85])
def test_labels_that_are_noise_give_no_gain(requests, share):
    """With uneven labels, a low threshold raises plain agreement a great deal."""

    def noise(rng):
        return round(rng.uniform(0.01, 0.7), 3), "Yes" if rng.random() < share else "No"

    for seed in range(10):
        result = tune(rows_of(noise, 80, seed), "small", examples=0, cache="off")
        assert result["complete"] and not result["improved"] and not FILE.exists()


def test_a_scale_is_tuned_by_weighted_kappa():
    async def harsh(prompt):
        stars = int(judged_case(prompt)[0])
        return str(stars if "People chose" in prompt else max(stars - 2, 1))

    result = tune(rows_of(lambda rng: [rng.randint(1, 5)] * 2), harsh, "stars")
    gain = result["after"]["weighted_kappa"] - result["before"]["weighted_kappa"]
    assert result["improved"] and result["difference"]["kappa"]["value"] == approx(gain)


def test_max_cost_covers_every_step_and_nothing_is_billed_twice(requests):
    rows = rows_of(with_digits, 80)
    flags = {"writer": "writer", "rounds": 2, "examples": 0, "cache": "off"}
    foreseen = tune(rows, "small", dry_run=True, **flags)
    assert not requests and not Path("runs").exists()
    whole = tune(rows, "small", output="whole.yaml", **flags)
    calls, cost = len(requests), whole["usage"]["cost_usd"]
    assert whole["improved"] and {use["model"] for use in whole["usage"]["models"]} > {"writer"}
    assert foreseen["calls"][0] == len(rows) < calls <= foreseen["calls"][1]
    assert foreseen["cost_usd"][0] < cost < foreseen["cost_usd"][1]
    for share in (0.1, 0.3, 0.5, 0.9, None):  # Without a limit, the last one holds.
        limit = share and share * cost
        part = tune(rows, "small", out="parts", max_cost=limit, **flags)
        assert not (part["complete"] or part["improved"] or FILE.exists())
        assert part["usage"]["cost_usd"] <= (share or 0.9) * cost
        assert "`harness tune` command with --out parts" in part["notes"][-1]
    rest = tune(rows, "small", out="parts", max_cost="none", **flags)
    assert len(requests) == 2 * calls and rest["usage"]["cost_usd"] == approx(cost)
    assert rest["difference"] == whole["difference"]


@pytest.mark.parametrize("cap", [0.3, 0.65, 3, 6])
def test_max_cost_holds_where_the_server_reports_no_usage(requests, cap):
    write("labels.jsonl", rows_of(with_digits, 80))
    line = f"tune plain labels.jsonl silent -o better.yaml --max-cost {cap} --out t".split()
    shown = command("harness", *line, status=3).stdout
    usage = json.loads(command("harness", *line, "--json", status=3).stdout)["usage"]
    # At the worst, each byte is a token.
    bills = [(len(prompt) + 1) * 100 / 1e6 for _, prompt in requests]
    assert 0 < sum(bills) <= cap + max(bills)
    assert usage["estimated_calls"] == len(requests) and "estimated" in shown
    assert usage["estimated_usd"] == approx(usage["cost_usd"])


def test_a_second_tuning_is_served_from_the_cache(requests):
    rows = rows_of(with_digits, 80)
    tune(rows, "small", writer="writer", rounds=1, examples=0)
    paid = len(requests)
    again = tune(rows, "small", writer="writer", rounds=1, examples=0, output="again.yaml")
    assert again["improved"] and again["usage"]["cost_usd"] == 0 and len(requests) == paid


def test_a_writer_without_a_price_is_found_before_any_call(requests):
    with pytest.raises(HarnessError, match="needs the price of unpriced"):
        tune(rows_of(with_digits), "small", writer="unpriced", max_cost=1)
    assert not requests and not list(Path("runs").iterdir())


@pytest.mark.parametrize("broken", ["judge", "writer"])
def test_an_outage_stops_the_tuning_and_the_same_folder_finishes_it(broken):
    down = {broken}

    async def judge(prompt):
        assert "judge" not in down, "it is down"
        return await learns(prompt)

    def writer(prompt):
        assert "writer" not in down, "it is down"
        return rewrite(prompt)

    flags = {"writer": writer, "rounds": 1, "examples": 0, "out": "t", "allow_code_change": True}
    stopped = tune(rows_of(with_digits), judge, **flags)
    assert (stopped["complete"], stopped["before"]) == (False, None)
    assert "it is down" in stopped["notes"][-1]
    down.clear()
    assert tune(rows_of(with_digits), judge, **flags)["improved"]


def test_a_few_rows_that_always_fail_are_left_out():
    async def judge(prompt):
        assert not re.search(r"row-\d?[37]7\.", judged_case(prompt))
        return await learns(prompt)

    result = tune(rows_of(with_digits), judge)
    assert result["improved"] and not result["complete"]
    assert result["notes"][1].startswith("Verdicts that failed: 3.")


def test_a_folder_with_another_tuning_or_a_run_is_refused():
    rows = rows_of(with_digits, 60)
    first = tune(rows, out="t", examples=0)
    with pytest.raises(HarnessError, match="what differs is the data"):
        tune(rows[1:], out="t", examples=0)
    with pytest.raises(HarnessError, match="`harness tune` command with --out t"):
        harness.resume("t")
    with pytest.raises(HarnessError, match="holds a run, not a tuning"):
        tune(rows, out=first["before"]["run"], examples=0)


def test_a_file_of_the_users_is_never_replaced_and_no_judge_is_hidden():
    rows = rows_of(with_digits)
    with pytest.raises(HarnessError, match="never replaced"):
        tune(rows, output="registry/modelgraded/judges.yaml")
    file = Path("registry/modelgraded/correct.yaml")
    assert [tune(rows, output=file, out="t")["name"] for _ in range(2)] == ["correct-tuned"] * 2
    file.write_text(edited := file.read_text() + "# mine\n")
    with pytest.raises(HarnessError, match="never replaced"):
        tune(rows, output=file, out="t")
    assert file.read_text() == edited


@pytest.mark.parametrize(
    ("change", "keywords", "cause"),
    [
        ({"input": "one question"}, {}, "distinct questions"),
        ({"choice": "Yes"}, {}, "every label in the half"),
        ({"choice": "Perhaps"}, {}, "Perhaps"),
        ({}, {"spec": "plain,chat"}, "several judges"),
        ({}, {"spec": "gsm8k"}, "not graded by a judge"),
        ({}, {"model": None}, "no model is named"),
        ({}, {"output": None}, "no file is named"),
        ({}, {"output": "judge.txt"}, ".yaml file"),
        ({}, {"output": "registry/modelgraded/judges.yaml/new.yaml"}, "not a folder"),
        ({}, {"examples": -1}, "`examples` is -1"),
        ({}, {"rounds": 0}, "`rounds` is 0"),
    ],
)
def test_bad_input_is_refused_before_any_work(change, keywords, cause):
    with pytest.raises(HarnessError, match=cause):
        tune([row | change for row in rows_of(with_digits)], **keywords)
    assert not Path("runs").exists()
