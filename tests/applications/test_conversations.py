"""Scripted turns, tools, logged traces and signed rubrics, from the sample to the score."""

import json
from pathlib import Path

import pytest

import harness
from harness import HarnessError
from tests.conftest import read_jsonl, write

CALL = {"id": "1", "type": "function", "function": {"name": "book", "arguments": '{"seat": 1}'}}
BOOKED = [{"name": "book", "arguments": {"seat": 1}}]


def spy(reply):
    def judge(prompt):
        judge.prompts.append(prompt)
        return reply

    judge.prompts = []
    return judge


def test_turns_are_sent_with_their_history_and_rated_one_by_one():
    def model(prompt):
        return "first reply" if isinstance(prompt, str) else f"reply after {len(prompt)} messages"

    def judge(prompt):
        return "9" if "reply after 3 messages" in prompt and "ref two" in prompt else "3"

    rows = [
        {
            "prompt_id": 1,
            "category": "math",
            "prompt": ["One?", "Two?"],
            "reference": ["", "ref two"],
        },
        {"prompt_id": 2, "category": "writing", "prompt": ["A?", "B?"], "reference": []},
    ]
    run = harness.run("mt-bench", model, data=rows, judge=judge)
    first = next(iter(run))
    assert [grade.score for grade in first.grades.values()] == [3, 9]
    assert "Two?" not in first.grades["turn-1"].calls[0].prompt
    assert [turn["role"] for turn in first.sample["messages"]] == ["user", "assistant"] * 2
    other = harness.run("mt-bench", lambda prompt: "other", data=rows, judge=judge)
    assert harness.compare(run, other)["n"] == 2
    assert harness.regrade(run, judge=judge).score == run.score


def test_a_models_tool_calls_are_recorded_graded_and_shown_to_a_judge(serve):
    message = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    body = {"choices": [{"message": message, "finish_reason": "tool_calls"}]}
    server, judge = serve({"status": 200, "body": body}), spy("Yes")
    graders = {"calls": {"type": "tool_calls"}, "fit": {"type": "judge", "spec": "relevance"}}
    eval = {"graders": graders, "tools": [{"name": "book", "input_schema": {"type": "object"}}]}
    run = harness.run(eval, "m", data=[{"input": "Book.", "expected_calls": BOOKED}], judge=judge)
    assert run.score == 1 and 'book({"seat": 1})' in judge.prompts[0]
    assert server.requests[0]["tools"][0]["function"]["parameters"] == {"type": "object"}


@pytest.mark.parametrize("echoes", [False, True])
def test_an_app_may_return_its_conversation_with_or_without_the_prompt(echoes):
    history = [{"role": r, "content": c} for r, c in [("user", "Hi"), ("assistant", "Yes?")]]
    history.append({"role": "user", "content": "Book."})
    steps = [
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Booked."},
    ]
    rows = [{"input": history, "expected_calls": BOOKED}]
    run = harness.run({"grader": {"type": "tool_calls"}}, lambda p: p * echoes + steps, data=rows)
    [record] = run
    assert (run.score, record.sample["completion"]) == (1, "Booked.")
    assert len(record.sample["messages"]) == 6


def test_the_system_message_is_filled_from_the_sample():
    eval = {"grader": {"type": "includes"}, "system": r"Use only: {context}. End in \boxed{ideal}."}
    rows = [{"input": "q", "context": "cats", "ideal": "cats"}]
    [record] = harness.run(eval, lambda prompt: prompt[0]["content"], data=rows)
    assert record.sample["completion"] == r"Use only: cats. End in \boxed{ideal}."
    with pytest.raises(HarnessError, match="did you mean 'context'"):
        harness.run(eval | {"system": "{contxt}"}, str, data=rows)


def test_a_pairwise_judge_takes_the_answer_that_the_row_brings():
    rows = [{"input": "q", "completion": "mine", "completion2": "theirs"}]
    [record] = harness.run("pairwise", data=rows, judge=lambda _: "Tie")
    assert (record.status, record.sample["completion1"]) == ("graded", "mine")


def test_signed_points_score_as_in_healthbench():
    def row(name, *items):
        rubrics = [{"criterion": c, "points": p, "tags": [f"axis:{t}"]} for c, p, t in items]
        return {
            "prompt_id": name,
            "prompt": [{"role": "user", "content": name}],
            "rubrics": rubrics,
        }

    rows = [
        row("a", ("met 1", 7, "x"), ("missed", 5, "x"), ("met 2", 10, "y"), ("met 3", -6, "y")),
        row("b", ("missed", 4, "x"), ("met 1", -1, "z")),
    ]
    run = harness.run("healthbench", str, data=rows, judge=lambda p: ["No", "Yes"][": met" in p])
    assert [record.score for record in run] == [11 / 22, -1 / 4]
    assert run.score == (11 / 22 - 1 / 4) / 2
    tags = {tag: each["value"] for tag, each in run.summary["tags"].items()}
    assert tags == {"axis:x": 7 / 12 / 2, "axis:y": 0.4}
    worst = harness.run(
        "healthbench", str, data=rows[1:], judge=lambda p: ["No", "Yes"][": met" in p]
    )
    assert worst.score == 0


def test_stored_repeats_need_not_be_adjacent_or_start_at_0():
    tries = [("a", 1, "x"), ("b", 1, "y"), ("a", 2, "y"), ("b", 2, "y"), ("c", 2, "x")]
    rows = [{"id": i, "repeat": r, "input": i, "ideal": "y", "completion": c} for i, r, c in tries]
    summary = harness.run({"grader": {"type": "exact"}}, data=rows).summary
    assert (summary["score"]["value"], summary["score"]["n"]) == (0.5, 3)
    assert summary["score"]["bounds"] == [0.5, 0.5] and summary["samples"]["total"] == 5
    limited = harness.run({"grader": {"type": "exact"}}, data=rows, limit=2).summary
    assert (limited["metrics"]["all@2"], limited["selected"]) == (0.5, {"samples": 2, "of": 3})


def test_tau_benchs_rewards_give_its_published_pass_rates(public_data):
    rows = read_jsonl(public_data / "replay" / "tau_airline.jsonl")
    rows = [
        {"id": r["task_id"], "repeat": r["trial"], "completion": f"{r['reward']:g}", "ideal": "1"}
        for r in rows
    ]
    metrics = harness.run({"grader": {"type": "exact"}}, data=rows).summary["metrics"]
    assert [round(metrics[f"all@{k}"], 3) for k in (1, 2, 3, 4)] == [0.42, 0.273, 0.22, 0.2]


def test_a_hub_set_may_be_one_file_of_several():
    write("hub/a.jsonl", [{"input": "q", "ideal": "q"}])
    write("hub/b.jsonl", json.dumps({"other": 1}))
    eval = {"dataset": {"hf": "hub", "file": "a.jsonl"}, "grader": {"type": "exact"}}
    assert harness.run(eval, str).score == 1


def test_a_chat_that_awaits_a_reply_is_not_credited_to_the_model():
    texts = [("user", "Hi."), ("assistant", "Hello."), ("user", "2 + 2?")]
    rows = [{"messages": [{"role": r, "content": c} for r, c in texts], "ideal": "4"}]
    spec = {"grader": {"type": "exact"}}
    with pytest.raises(HarnessError, match="a log or a prompt"):
        harness.run(spec, lambda prompt: "4", data=rows)
    assert harness.run(spec, data=rows).score == 0
    asked = spec | {"fields": {"input": "messages"}}
    assert harness.run(asked, lambda prompt: "4", data=rows).score == 1


def test_a_misspelt_tool_name_does_not_pass_unnoticed():
    turns = [{"role": "user", "content": "Hi."}, {"role": "assistant", "tool_calls": [CALL]}]
    rows = [{"messages": turns, "expected_calls": []}]
    run = harness.run({"grader": {"type": "tool_calls", "only": ["Book", "cancle"]}}, data=rows)
    assert run.score == 0 and "`only` lists cancle, which" in run.summary["notes"][0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"prompt": ["One?"]}, "no element 2"),
        ({"prompt": ["A?", "B?"], "completion": "a"}, "only one"),
    ],
)
def test_mt_bench_needs_both_turns(row, cause):
    with pytest.raises(HarnessError, match=cause):
        harness.run("mt-bench", lambda _: "x", data=[row | {"prompt_id": 1}], judge=lambda _: "5")


def test_reports_say_which_call_was_wrong():
    turns = [{"role": "user", "content": "Hi."}, {"role": "assistant", "tool_calls": [CALL]}]
    rows = [{"messages": turns, "expected_calls": []}]
    run = harness.run({"grader": {"type": "tool_calls"}}, data=rows)
    for file in map(Path, ("r.md", "r.xml")):
        harness.report(run, file)
        assert "extra call book" in file.read_text()


def test_a_call_in_an_unknown_form_is_not_taken_for_no_call():
    turns = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "book(1)"}]
    turns += [{"role": "tool", "content": "ok"}, {"role": "assistant", "content": "Done."}]
    rows = [{"messages": turns, "expected_calls": []}]
    with pytest.raises(HarnessError, match="but no call"):
        harness.run({"grader": {"type": "tool_calls"}}, data=rows)
