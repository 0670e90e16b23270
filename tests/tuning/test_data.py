"""The kinds of labelled data and of judge that `tune` and `metaeval` take."""

import re
from pathlib import Path

import pytest

import harness
from harness import HarnessError, Run
from harness.core.messages import images
from harness.registry.registry import Registry
from tests.conftest import write
from tests.tuning.scripted import learns, rows_of, tune, with_digits

MORE = """
    criteria:
      prompt: "{input} [[{completion}]] {criterion}"
      rubric: [Is right.]
      choice_strings: [Yes, No]
      choice_scores: {Yes: 1, No: 0}
    talk: {prompt: "{transcript}", choice_strings: [Yes, No]}
"""


def labelled_run(rows, spec, out, **label):
    data = [{"asked": row["input"], "completion": row["completion"]} for row in rows]
    run = harness.run(spec, data=data, judge=learns, out=out, progress=False)
    given = [{"id": at, "choice": row["choice"], **label} for at, row in enumerate(rows)]
    harness.labels(run, add=given, grader=label.get("grader"))
    return run


def write_eval(graders):
    write("registry/modelgraded/more.yaml", MORE)
    write("registry/evals/mine.yaml", f"mine: {{fields: {{input: asked}}, {graders}}}")


def test_the_labels_of_runs_are_data():
    write_eval("grader: {type: judge, spec: plain}")
    rows = rows_of(with_digits)
    first = labelled_run(rows[:80], "mine", "runs/first")
    labelled_run(rows[60:], "mine", "runs/second")
    for data, count in [(first, 80), ("registry/labels", 120), ("runs", 120)]:
        assert harness.metaeval("mine", data, learns, progress=False)["agreement"]["n"] == count
    result = tune("runs", spec="mine")
    assert result["improved"] and sum(result["rows"].values()) == 120
    # Away from a run, a file of that name is ordinary data.
    plain = write("labels.jsonl", rows)
    assert harness.metaeval("plain", plain, learns, progress=False)["agreement"]["n"] == 120


def test_one_of_several_graders_is_named():
    write_eval("graders: {right: {type: judge, spec: plain}, other: {type: judge, spec: chat}}")
    run = labelled_run(rows_of(with_digits), "mine", "run", grader="right")
    with pytest.raises(HarnessError, match="--grader with one of right, other"):
        tune(run, spec="mine")
    assert tune(run, spec="mine", grader="right")["improved"]


def test_a_rubrics_judge_is_tuned_on_single_criteria_and_keeps_its_rubric():
    write_eval("grader: {type: judge, spec: criteria}")
    run = labelled_run(rows_of(with_digits), "mine", "run", criterion="Is right.")
    assert tune(run, spec="criteria")["improved"]
    judge = Registry().judge("better")
    assert judge.rubric == Registry().judge("criteria").rubric
    assert judge.worked_examples[0]["criterion"] == "Is right."


def test_a_conversation_is_a_worked_example_as_its_transcript():
    write("registry/modelgraded/more.yaml", MORE)
    rows = [
        {
            "messages": [
                {"role": "user", "content": row["input"]},
                {"role": "assistant", "content": f"<think>A draft.</think>[[{row['completion']}]]"},
            ],
            "choice": row["choice"],
        }
        for row in rows_of(with_digits)
    ]

    async def judge(prompt):
        return await learns(prompt.replace("People chose", "NUMBERS"))

    assert tune(rows, judge, "talk")["improved"]
    example = Registry().judge("better").worked_examples[0]
    assert list(example) == ["transcript", "choice"]
    assert "question-" in example["transcript"] and "A draft" not in example["transcript"]


def test_a_pairwise_judge_gets_no_tie_as_an_example():
    async def judge(prompt):
        first = re.findall(r"<completion1>\n(.*)", prompt)[-1]
        return "1" if "People chose" not in prompt or "good" in first else "2"

    keys = "swap: {fields: [completion1, completion2], choices: {1: 2, 2: 1}}, fence: [completion1]"
    keys += ", prompt: '{input} {completion1} {completion2}', choice_strings: '12'"
    write("registry/modelgraded/more.yaml", f"pair: {{{keys}}}")
    pairs = [("good", "bad", "1"), ("bad", "good", "2"), ("bad", "bad too", "Tie")]
    fields = ("completion1", "completion2", "choice")
    rows = [dict(zip(fields, pairs[at % 3], strict=True), input=f"q{at}") for at in range(60)]
    assert tune(rows, judge, "pair")["after"]["accuracy"] == 1
    assert {each["choice"] for each in Registry().judge("better").worked_examples} == {"1", "2"}


def test_images_reach_the_judge_and_are_no_examples():
    async def judge(prompt):
        return "Yes" if len(images(prompt)) == 1 else "No"

    file = write("data/rows.jsonl", [row | {"image": "a.png"} for row in rows_of(with_digits, 40)])
    Path("data/a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(32))
    result = tune(file, judge)
    assert {record.choice for record in Run(result["before"]["run"])} == {"Yes"}
    assert "No worked examples were tried" in result["notes"][1]


def test_stored_repeats_stay_with_their_question():
    rows = [r | {"id": at // 2, "repeat": at % 2} for at, r in enumerate(rows_of(with_digits))]
    result = tune(rows)
    assert result["improved"] and sum(result["rows"].values()) == 120


def test_a_question_in_the_judges_own_examples_is_left_out():
    rows = rows_of(with_digits)
    first = tune(rows, examples=1)
    shown = next(iter(Run(first["before"]["run"]))).sample
    example = f"{{input: '{shown['input']}', completion: x, choice: No}}"
    keys = "prompt: '{input} [[{completion}]]', choice_strings: [Yes, No]"
    write("registry/modelgraded/more.yaml", f"shows: {{{keys}, worked_examples: [{example}]}}")
    second = tune(rows, spec="shows", examples=0, output="second.yaml")
    assert second["rows"]["measuring"] == first["rows"]["measuring"] - 2
