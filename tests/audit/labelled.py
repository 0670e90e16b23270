"""Judges whose verdicts a test dictates: each sample's answer is the reply that it gets."""

import harness
from tests.conftest import write

JUDGES = """
    pass-fail: &pass-fail
      prompt: "<<{completion}>>"
      choice_strings: [Yes, No]
      choice_scores: {Yes: 1, No: 0}
      eval_type: classify
    reworded: {<<: *pass-fail, prompt: "<<{second}>> {completion}"}
    unscored: {<<: *pass-fail, choice_scores: null}
    stars: {<<: *pass-fail, choice_strings: "12345", choice_scores: from_strings}
"""


async def echo(prompt):
    text = prompt if isinstance(prompt, str) else prompt[0]["content"]
    reply = text.split("<<")[1].split(">>")[0]
    if reply == "crash":
        raise RuntimeError("no reply")
    return reply


def write_judges():
    write("registry/modelgraded/judges.yaml", JUDGES)


def judged_run(replies, spec="pass-fail", **keywords):
    """A run whose samples have the ids "0", "1", … and get these replies."""
    write_judges()
    rows = [{"input": "q", "completion": reply, "second": reply} for reply in replies]
    return harness.run(
        spec, echo, data=rows, answers="stored", cache="off", progress=False, **keywords
    )


def measured(rows, spec="pass-fail", **keywords):
    write_judges()
    return harness.metaeval(spec, rows, echo, cache="off", progress=False, **keywords)


def rows_of(counts):
    """From {(human, judge): how many}."""
    pairs = [pair for pair, count in counts.items() for _ in range(count)]
    return [{"choice": human, "completion": judge} for human, judge in pairs]


TABLE = {("Yes", "Yes"): 72, ("Yes", "No"): 8, ("No", "Yes"): 6, ("No", "No"): 14}
