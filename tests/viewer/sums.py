"""Runs with known results: sample N asks for N + N, and is answered wrongly if 4 divides N."""

import re

import harness
from tests.conftest import write

HOSTILE = (
    "</div></title></script><script>document.title='owned'</script>"
    "\"'><img src=x onerror=\"document.title='owned'\">{{ 7 * 7 }}\u202e"
)
SPECS = """
    agrees:
      prompt: "Question: {input} Reference: {ideal} Answer: {completion}"
      choice_strings: [Yes, No]
      choice_scores: {Yes: 1, No: 0}
"""
JUDGE = {"type": "judge", "spec": "agrees"}


def rows(count=40):
    return [
        {
            "id": f"s{n}",
            "input": f"{n} + {n}",
            "ideal": str(2 * n),
            "parity": ["even", "odd"][n % 2],
        }
        for n in range(count)
    ]


def model(prompt):
    n = int(prompt.split()[0])
    if n == 7:
        raise RuntimeError("the model is down")
    return "many" if n % 4 == 0 else str(2 * n)


def judge(prompt):
    ideal, answer = re.search(r"Reference: (\d+) Answer: (\w*)", str(prompt)).groups()
    if ideal == "18":
        return "Hard to tell."
    return f"Nothing is STRAßE here.\n\n{'Yes' if ideal == answer else 'No'}\n\n"


def run(out="runs/a", model=model, judge=judge, data=None, repeats=1, limit=None, **eval):
    """Of 40 samples, 28 are right and 10 wrong; s7 fails, and s9 gets no verdict."""
    write("registry/modelgraded/sums.yaml", SPECS)
    how = {"out": out, "cache": "off", "progress": False, "repeats": repeats, "limit": limit}
    how |= {"answers": "stored", "allow_code_change": True}
    spec = {"name": "sums", "grader": JUDGE} | eval
    return harness.run(spec, model, judge=judge, data=data or rows(), **how)


def run_set(out="runs/set", model=model):
    write("registry/modelgraded/sums.yaml", SPECS)
    write("registry/data/sums.jsonl", rows())
    evals = """
        judged: {dataset: sums.jsonl, grader: {type: judge, spec: agrees}}
        staged:
          dataset: sums.jsonl
          grader: {type: cascade, rule: {type: includes}, judge: {type: judge, spec: agrees}}
    """
    write("registry/evals/sums.yaml", evals)
    write("registry/eval_sets/sums.yaml", "both: {evals: [judged, staged]}")
    return harness.run("both", model, judge=judge, out=out, cache="off", progress=False)


def run_hostile(out="runs/a", verdict="Yes"):
    data = [{"id": HOSTILE, "input": HOSTILE, "ideal": "1", HOSTILE: HOSTILE, "tag": "\"'><b>"}]
    return run(out, lambda _: HOSTILE, lambda _: f"{HOSTILE}\n\n{verdict}", data, name=HOSTILE)
