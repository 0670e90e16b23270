"""What was not measured passes no gate, and intervals allow for samples that go together."""

import json
import random
from math import comb

import pytest

import harness
from tests.acceptance.user import (
    ECHO,
    MATCH,
    add_eval,
    cli,
    cli_json,
    first_text,
    first_word,
    judged,
    matched,
    width,
)
from tests.conftest import write

PAIRWISE = ECHO | {
    "prompt": "{completion1} {completion2}",
    "input_outputs": {"input": "completion1"},
    "choice_strings": ["A", "B", "Tie"],
    "choice_scores": {"A": 1, "B": 0, "Tie": 0.5},
    "swap": {"fields": ["completion1", "completion2"], "choices": {"A": "B", "B": "A"}},
}
FIVE_LEVELS = PAIRWISE | {
    "choice_strings": ["A>>B", "A>B", "A=B", "B>A", "B>>A"],
    "choice_scores": {"A>>B": 1, "A>B": 0.75, "A=B": 0.5, "B>A": 0.25, "B>>A": 0},
    "swap": PAIRWISE["swap"]
    | {"choices": {"A>>B": "B>>A", "A>B": "B>A", "B>A": "A>B", "B>>A": "A>>B"}},
}


def pairs(*verdicts):
    """Rows on which `first_word` gives one verdict in the given order, and one when swapped."""
    return [
        {"input": f"q{n}", "completion1": given, "completion2": swapped}
        for n, (given, swapped) in enumerate(verdicts)
    ]


def test_a_judge_that_never_answers_passes_no_gate():
    judged(["Hm"] * 100, "baseline")
    judged(["Garbage"] * 100, "candidate")
    for gate in ("--margin 0.05", "--fail-if-worse"):
        result = cli_json(f"harness compare baseline candidate {gate}", status=3)
        assert result["gate"]["passed"] is False


def test_a_run_with_no_verdict_at_all_exits_3():
    write("judge.py", "def reply(prompt): return 'Hm.'")
    add_eval("quiz", [{"input": "q", "completion": "a"}], grader={"type": "judge", "spec": ECHO})
    assert cli_json("harness-run quiz py:judge.reply", status=3)["samples"]["invalid"] == 1


@pytest.mark.parametrize(
    ("baseline", "candidate"),
    [("Hm", "Hm"), ("Hm", "No")],
    ids=["invalid in both", "invalid in the baseline"],
)
def test_a_gate_takes_invalid_samples_at_their_worst(baseline, candidate):
    runs = [
        judged(["Yes"] * 160 + [verdict] * 40, name)
        for name, verdict in (("baseline", baseline), ("candidate", candidate))
    ]
    assert not harness.compare(*runs, margin=0.05)["gate"]["passed"]
    assert not harness.compare(*runs, fail_if_worse=True)["gate"]["passed"]


def test_a_gate_passes_where_invalid_samples_cannot_change_the_outcome():
    runs = [judged(["Yes"] * 399 + ["Hm"], name) for name in ("baseline", "candidate")]
    assert harness.compare(*runs, margin=0.05)["gate"]["passed"]
    assert harness.compare(*runs, fail_if_worse=True)["gate"]["passed"]


def test_rounding_does_not_make_an_equal_mean_a_change():
    scores = {"0": 0, "1": 0.1, "2": 0.2, "3": 0.3, "9": 1}
    spec = ECHO | {"choice_strings": list(scores), "choice_scores": scores}
    grader = {"grader": {"type": "judge", "spec": spec}}

    def run(*answers):
        left, rows = list(answers), [{"input": "q"}]
        return harness.run(grader, lambda _: left.pop(), data=rows, judge=first_word, repeats=2)

    result = harness.compare(run("0", "3"), run("1", "2"))
    assert (result["improved"], result["worsened"]) == (0, 0)


def test_answers_that_the_maths_rule_cannot_read_widen_the_bounds():
    def run(second_half, out):
        answers = [r"\boxed{4}"] * 5 + [second_half] * 5
        rows = [{"input": f"q{n}", "ideal": "4", "completion": a} for n, a in enumerate(answers)]
        return harness.run({"grader": {"type": "math"}}, data=rows, out=out)

    wrong, unread = run(r"\boxed{5}", "wrong"), run("It is hard to say.", "unread")
    assert list(wrong.summary["score"]["bounds"]) == [0.5, 0.5]
    assert (unread.score, list(unread.summary["score"]["bounds"])) == (0.5, [0.5, 1])
    quiet = harness.compare(wrong, wrong)["notes"]
    assert [note for note in harness.compare(wrong, unread)["notes"] if note not in quiet]


def rubric_run(out, silent_on):
    """Ten criteria, all met, but the judge gives no verdict on some pairs of row and criterion."""
    spec = ECHO | {"prompt": "{completion} {criterion}", "rubric": [f"c{n}" for n in range(10)]}
    silent = {f"{row} c{criterion}" for row, criterion in silent_on}

    def judge(prompt):
        return "Hm." if first_text(prompt).strip() in silent else "Yes"

    return judged(map(str, range(10)), out, spec, judge).summary


def test_only_the_missing_criterion_of_a_rubric_takes_the_lowest_score():
    summary = rubric_run("out", [(0, 1), (4, 2), (7, 9)])
    assert summary["score"]["value"] == pytest.approx(0.97)
    assert summary["score"]["bounds"] == pytest.approx([0.97, 1])
    assert (summary["samples"]["graded"], summary["samples"]["invalid"]) == (10, 0)


def test_a_rubric_sample_with_no_verdict_on_any_criterion_is_invalid():
    summary = rubric_run("out", [(0, criterion) for criterion in range(10)])
    assert summary["score"]["bounds"] == pytest.approx([0.9, 1])
    assert summary["samples"]["invalid"] == 1


def clustered_interval(misses):
    """Of 40 clusters of 20, in which the first `misses` samples are wrong."""
    rows = [
        {"input": "q", "ideal": "y", "completion": "n" if n < misses else "y", "group": n // 20}
        for n in range(800)
    ]
    return harness.run(MATCH | {"cluster": "group"}, data=rows).summary["score"]["interval"]


def test_a_worse_result_never_raises_the_lower_bound():
    lows = [clustered_interval(misses)[0] for misses in (0, 1, 2, 10, 20, 21, 40)]
    assert lows == sorted(lows, reverse=True)


@pytest.mark.parametrize("stray_misses", [0, 1])
def test_the_interval_covers_where_a_few_clusters_fail_wholly(stray_misses):
    coverage, truth = 0, 0.97 - stray_misses / 800
    for failed in range(6):
        low, high = clustered_interval(20 * failed + stray_misses)
        coverage += (low <= truth <= high) * comb(40, failed) * 0.03**failed * 0.97 ** (40 - failed)
    assert coverage >= 0.93


def test_samples_that_a_sets_members_share_count_once():
    rows = [{"input": f"q{n}", "ideal": "y", "completion": "ny"[n % 5 > 0]} for n in range(200)]
    for name in "abc":
        add_eval(name, rows, dataset="a.jsonl")
    write("registry/eval_sets/all.yaml", "all: {evals: [a, b, c]}")
    run = harness.run("all", out="baseline")
    together, alone = run.summary["score"], run.members["a"].summary["score"]
    assert together["n"] == 200
    assert width(together["interval"]) == pytest.approx(width(alone["interval"]), rel=0.1)

    write("registry/data/a.jsonl", [row | {"completion": "y"} for row in rows])
    result = harness.compare(run, harness.run("all", out="candidate"))
    alone = result["subsets"]["a"]["difference"]["interval"]
    assert width(result["difference"]["interval"]) == pytest.approx(width(alone), rel=0.1)


def in_clusters(choices, copies):
    """Forty labelled answers, each repeated: the copies hold nothing new."""
    chance = random.Random(0)
    verdicts = [chance.choice(choices) for _ in range(40)]
    labels = [each if chance.random() < 0.6 else chance.choice(choices) for each in verdicts]
    return [
        {"input": f"q{n}-{copy}", "completion": verdict, "choice": label, "group": n}
        for n, (verdict, label) in enumerate(zip(verdicts, labels, strict=True))
        for copy in range(copies)
    ]


def test_copies_within_a_cluster_do_not_narrow_a_correction():
    def corrected(copies):
        rows = in_clusters(["Yes", "No"], copies)
        spec = {"grader": {"type": "judge", "spec": ECHO}, "cluster": "group"}
        run = harness.run(spec, data=rows, judge=first_word)
        labels = [{"id": n, "choice": row["choice"]} for n, row in enumerate(rows)]
        return harness.correct(run, labels if copies == 1 else labels[::2])

    once, copied = corrected(1), corrected(10)
    for figure in ("corrected", "labels_alone"):
        assert width(copied[figure]["interval"]) > 0.85 * width(once[figure]["interval"])


def test_copies_within_a_cluster_do_not_narrow_kappa_or_a_correlation():
    stars = ECHO | {"choice_strings": list("12345"), "choice_scores": "from_strings"}
    once, copied = (
        harness.metaeval(stars, in_clusters("12345", copies), first_word, cluster="group")
        for copies in (1, 10)
    )
    for figure in ("accuracy_interval", "kappa_interval"):
        assert width(copied["agreement"][figure]) > 0.85 * width(once["agreement"][figure])
    for figure in ("pearson", "spearman", "kendall"):
        wide, narrow = (each["correlation"][figure]["interval"] for each in (once, copied))
        assert width(narrow) > 0.85 * width(wide)


def test_position_consistency_has_one_interval_which_counts_samples():
    rows = [row | {"choice": "A"} for row in pairs(*[("A", "B")] * 8, *[("A", "A")] * 2)]
    spec = {"grader": {"type": "judge", "spec": PAIRWISE}}
    once = harness.run(spec, data=rows, judge=first_word).summary["position"]
    repeated = harness.run(spec, data=rows, judge=first_word, repeats=4).summary
    measured = harness.metaeval(PAIRWISE, rows, first_word, repeats=4)
    for result in (repeated, measured):
        assert result["position"]["consistency"] == pytest.approx(0.8)
        interval = result["position"]["consistency_interval"]
        assert interval == pytest.approx(once["consistency_interval"])


@pytest.mark.parametrize(
    ("given", "swapped", "score", "flips"),
    [
        ("A>>B", "B>A", 0.875, 0),
        ("B>A", "A>>B", 0.125, 0),
        ("A>B", "A=B", 0.625, 0),
        ("A>B", "B>A", 0.75, 0),
        ("A>B", "A>B", 0.5, 1),
    ],
)
def test_two_orders_are_averaged_and_only_opposite_sides_flip(given, swapped, score, flips):
    spec = {"grader": {"type": "judge", "spec": FIVE_LEVELS}}
    run = harness.run(spec, data=pairs((given, swapped)), judge=first_word)
    assert (run.score, run.summary["position"]["flips"]) == (score, flips)


@pytest.mark.parametrize(
    ("spec", "panel", "cascade", "figures"),
    [
        (PAIRWISE, True, False, {"panel", "position"}),
        (ECHO | {"prompt": "{completion} {criterion}", "rubric": ["c"]}, True, False, {"panel"}),
        (ECHO | {"prompt": "{completion} {criterion}", "rubric": ["c"]}, False, True, set()),
        (ECHO, True, True, {"panel"}),
    ],
)
def test_stacked_judges_all_have_their_figures(spec, panel, cascade, figures):
    write("judges.py", "def a(prompt): return prompt.split()[0]\ndef b(prompt): return a(prompt)")
    grader = {"type": "judge", "spec": spec}
    grader |= {"panel": ["py:judges.a", "py:judges.b"]} if panel else {"model": "py:judges.a"}
    if cascade:
        grader = {"type": "cascade", "rule": {"type": "match"}, "judge": grader}
    rows = pairs(("A", "B")) if "swap" in spec else [{"input": "q", "completion": "Yes"}]
    run = harness.run({"grader": grader}, data=[rows[0] | {"ideal": "other"}])
    wanted = {*figures, *["criteria"] * ("rubric" in spec), *["cascade_stats"] * cascade}
    assert run.score == 1
    assert {figure for figure in wanted if run.summary.get(figure)} == wanted


@pytest.mark.parametrize(("least", "status"), [("0.79", 0), ("0.81", 1)])
def test_a_gate_says_what_it_compared_with_what(least, status):
    matched([True] * 8 + [False] * 2, "out")
    shown = cli(f"harness resume out --fail-under {least}", status).stdout
    [line] = [line for line in shown.splitlines() if line.split()[:1] == ["gate"]]
    assert least in line and "0.800" in line
    gate = cli_json(f"harness resume out --fail-under {least}", status)["gate"]
    assert (gate["passed"], gate["status"]) == (not status, "failed" if status else "passed")
    assert least in json.dumps(gate) and gate["reason"]
