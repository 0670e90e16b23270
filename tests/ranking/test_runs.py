"""`rank` on stored runs, with a judge that prefers the higher number."""

import json
import re
import sys
from pathlib import Path

import pytest

import harness
from harness import HarnessError, Run
from tests.conftest import KEY, command, read_jsonl, write
from tests.labels.people import add_label
from tests.models.scripted import chat_reply, scripted

JUDGE = "py:referee:judge"
REFEREE = """
    import re

    calls, broken = [], set()

    def judge(prompt):
        calls.append(prompt)
        first, second = map(int, re.findall(r"quality (\\d+)", str(prompt))[-2:])
        if broken and "fails" in str(prompt):
            raise RuntimeError("down")
        if "unreadable" in str(prompt):
            return "Who can say?"
        return "1" if first > second else "2" if second > first else "Tie"
"""


@pytest.fixture
def referee(monkeypatch):
    write("referee.py", REFEREE)
    monkeypatch.syspath_prepend(Path.cwd())
    yield __import__("referee")
    del sys.modules["referee"]


def answered(name, level, questions=range(12), words=(), **eval):
    """A run whose answers are of about this quality, so that a weaker model sometimes wins."""
    words = dict(words)
    rows = [
        {
            "input": f"Question {n}?",
            "ideal": "x",
            "completion": f"quality {level + n * (level + 1) % 5} {words.get(n, '')} by {name}",
        }
        for n in questions
    ]
    spec = {"name": "quiz", "grader": {"type": "exact"}, **eval}
    return harness.run(spec, data=rows, out=f"runs/{name}", progress=False)


def rank(*runs, spec="pairwise", **keywords):
    return harness.rank(spec, runs, **{"judge": JUDGE, "progress": False, **keywords})


def test_stored_answers_meet_in_both_orders_and_are_matched_by_content(referee):
    runs = answered("weak", 1), answered("middle", 2, range(11, -1, -1)), answered("strong", 3)
    result = rank(*runs)
    assert list(result["ratings"]) == ["strong", "middle", "weak"]
    assert result["battles"] == {"total": 36, "graded": 36, "invalid": 0, "failed": 0}
    assert (len(referee.calls), result["questions"]) == (72, 12)
    quality = {
        (run.path.name, r.sample["input"]): int(r.sample["completion"].split()[1])
        for run in runs
        for r in run
    }
    leads = [quality["strong", q] - quality["weak", q] for name, q in quality if name == "weak"]
    wins = sum((lead > 0) + (lead == 0) / 2 for lead in leads)
    assert result["win_rates"]["strong"]["weak"] == pytest.approx(wins / 12)
    for record in Run(result["run"]):
        battle = record.sample
        for side, answer in (("model_a", "completion1"), ("model_b", "completion2")):
            assert f"quality {quality[battle[side], battle['input']]} " in battle[answer]
    assert harness.rank(battles=result["run"]) == result


def test_a_new_model_pays_only_for_its_own_battles(referee):
    a, b, c = answered("m", 1), answered("z", 2), answered("a", 3)
    rank(a, b, cache="off")
    referee.calls.clear()
    assert rank(c, b, a, dry_run=True)["calls"] == [48, 48]
    result = rank(c, b, a, cache="off")
    assert len(referee.calls) == 48
    assert all("by a" in str(prompt) for prompt in referee.calls)
    assert (result["battles"]["graded"], result["usage"]["cached"]) == (36, 24)
    assert rank(a, b, c, fresh=True)["ratings"] == result["ratings"]
    assert len(referee.calls) == 48 + 72


def test_another_judge_or_other_code_reuses_nothing(referee):
    runs = answered("a", 1), answered("b", 2)
    rank(*runs)
    spec = Run(rank(*runs)["run"]).parts[0].spec.eval.grader.spec.model_dump(exclude_defaults=True)
    assert len(referee.calls) == 24
    rank(*runs, spec=spec | {"prompt": f"Be strict.\n{spec['prompt']}"})
    assert len(referee.calls) == 48
    write("referee.py", f"{REFEREE}\n    # edited\n")
    rank(*runs)
    assert len(referee.calls) == 72


def test_invalid_and_failed_battles_count_apart_and_resume_asks_again(referee):
    runs = answered("a", 1, words={0: "unreadable", 1: "fails"}), answered("b", 2)
    referee.broken.add(True)
    result = rank(*runs)
    assert result["battles"] == {"total": 12, "graded": 10, "invalid": 1, "failed": 1}
    assert sum(result["results"]["a"].values()) == 10
    assert "harness resume" in result["notes"][-1]
    referee.broken.clear()
    referee.calls.clear()
    resumed = harness.resume(result["run"], progress=False, allow_import=["referee:judge"])
    assert resumed.score is None and resumed.parts[0].score is None
    assert resumed.summary["notes"] == [f"For the ratings: harness rank --battles {result['run']}"]
    assert len(referee.calls) == 2
    assert harness.rank(battles=result["run"])["battles"]["graded"] == 11


def test_a_judge_that_always_picks_the_first_gives_ties():
    result = rank(answered("a", 1), answered("b", 9), judge=lambda prompt: "1")
    assert result["results"]["a"] == {"wins": 0, "ties": 12, "losses": 0}
    rating = result["ratings"]["b"]
    assert rating["interval"][0] < rating["value"] == 1000
    assert rating["rank"] == [1, 2]


def test_runs_that_cannot_be_ranked_are_refused_before_any_call(referee):
    a, b, apart = answered("a", 1), answered("b", 2), answered("c", 2, range(20, 30))
    for runs, spec, message in [
        ((a, b, apart), "pairwise", r"disconnected.*\['c'\]"),
        ((a, apart), "pairwise", "no question in common"),
        ((a,), "pairwise", "at least two"),
        ((a, a.path), "pairwise", "named twice"),
        ((a, b), "battle", "both orders"),
        ((b,), a.path, "a run, not a judge"),
    ]:
        with pytest.raises(HarnessError, match=message):
            rank(*runs, spec=spec)
    assert not referee.calls


def test_a_judge_whose_score_is_the_second_answers(referee):
    spec = {
        "prompt": "{input} {baseline} {candidate}",
        "input_outputs": {"input": "candidate"},
        "choice_strings": ["1", "2", "Tie"],
        "choice_scores": {"1": 0, "2": 1, "Tie": 0.5},
        "swap": {"fields": ["baseline", "candidate"], "choices": {"1": "2", "2": "1"}},
    }
    runs = answered("a", 1), answered("b", 9)
    assert rank(*runs, spec=spec)["results"]["b"]["wins"] == 12
    with pytest.raises(HarnessError, match="unclear which answer"):
        rank(*runs, spec=spec | {"choice_strings": ["2", "1", "Tie"]})


def test_missing_answers_are_named_and_clusters_are_kept(referee):
    result = rank(answered("a", 1), answered("b", 2, range(9)), limit=4)
    assert result["battles"]["total"] == 4
    assert "b has no answer, so no battle, on 3 of 12 questions." in result["notes"]
    assert rank(*(answered(name, 1, cluster="ideal") for name in "cd"))["questions"] == 1


def test_each_side_of_a_conversation_is_shown_whole(referee):
    def talker(level):
        return lambda prompt: f"reply {len(prompt) > 2} of quality {level}"

    rows = [{"turns": ["Hello.", f"And {n}?"], "ideal": "x"} for n in range(3)]
    spec = {"name": "chat", "grader": {"type": "exact"}}
    runs = [
        harness.run(spec, talker(n), data=rows, out=f"runs/{n}", progress=False) for n in (1, 2)
    ]
    result = rank(*runs)
    assert (result["battles"]["graded"], len(result["ratings"])) == (3, 2)
    for prompt in map(str, referee.calls):
        assert (prompt.count("quality 1"), prompt.count("quality 2")) == (2, 2)
        assert len(set(re.findall(r"And \d", prompt))) == 1


def test_only_labels_on_random_battles_correct_a_stored_ranking(referee):
    result = rank(answered("a", 1, range(40)), answered("b", 9, range(40)))
    (part,) = Run(result["run"]).parts
    for number, record in enumerate(list(part)[:30]):
        for_a = "1" if record.sample["model_a"] == "a" else "2"
        add_label(part, record.id, for_a, drawn="random" if number < 20 else "chosen")
    again = harness.rank(battles=result["run"], length_control=True)
    assert again["votes"] == 20
    assert (list(again["ratings"]), list(again["corrected"])) == (["b", "a"], ["a", "b"])
    assert again["length_controlled"].keys() == {"a", "b"}


def test_the_command_stops_at_its_budget_and_goes_on(serve, monkeypatch):
    server = serve({"contains": "Reply 1", "reply": "Tie"})
    monkeypatch.setenv("HARNESS_JUDGE", "gpt-4o-mini")
    runs = answered("a", 1).path, answered("b", 2).path
    rank = "harness", "rank", "pairwise", *runs, "--cache", "off", "--out", "runs/both"
    capped = json.loads(command(*rank, "--max-cost", "0", "--json", status=3).stdout)
    assert (capped["ratings"], capped["battles"]["unrun"], server.requests) == ({}, 12, [])
    done = command(*rank, "--max-cost", "none", "--length-control")
    assert re.search(r"a +1000 \[\d+, \d+\] +1-2 +1000 ", done.stdout), done.stdout
    assert len(server.requests) == 24


def test_a_table_stands_for_its_cells(referee):
    write("apps.py", 'def low(prompt): return "quality 1"\ndef high(prompt): return "quality 2"')
    rows = [{"input": f"Question {n}?", "ideal": "x"} for n in range(3)]
    variants = {"terse": {"system": "Be terse."}, "kind": {"system": "Be kind."}}
    spec = {"name": "quiz", "grader": {"type": "exact"}, "variants": variants}
    table = harness.run(spec, ["py:apps:low", "py:apps:high"], data=rows, progress=False)
    result = rank(table)
    assert result["results"]["py:apps:high [kind]"] == {"wins": 6, "ties": 3, "losses": 0}
    assert len(result["ratings"]) == 4


def test_a_filled_sheet_corrects_a_stored_ranking(referee):
    result = rank(answered("a", 1, range(40)), answered("b", 9, range(40)))
    (part,) = Run(result["run"]).parts
    harness.labels(part, n=30, output="sheet.jsonl")
    rows = read_jsonl("sheet.jsonl")
    assert "model_a" not in rows[0]
    for row in rows:
        row["choice"] = "1" if "by a" in row["completion1"] else "2"
    again = harness.rank(battles=result["run"], labels=write("sheet.jsonl", rows))
    assert (again["votes"], list(again["corrected"])) == (30, ["a", "b"])
    assert "Winless: ['b'] lost every human vote" in again["notes"][-1]


def test_a_skipped_vote_counts_as_a_tie_and_widens_the_intervals(referee):
    result = rank(answered("a", 1, range(80)), answered("b", 9, range(80)))
    (part,) = Run(result["run"]).parts
    harness.labels(part, n=80, output="sheet.jsonl")
    rows = read_jsonl("sheet.jsonl")

    def corrected(hard_votes):
        """People prefer each model equally often. Some wins of `b` are hard to see."""
        for number, row in enumerate(rows):
            winner = "by a" if number % 2 else "by b"
            vote = "1" if winner in row["completion1"] else "2"
            row["choice"] = hard_votes if number % 10 == 4 else vote
        return harness.rank(battles=result["run"], labels=write("sheet.jsonl", rows))

    skipped, tied = corrected(""), corrected("Tie")
    assert "Drawn but not labelled: 8." in " ".join(skipped["notes"])
    (with_gaps, with_ties) = (each["corrected"]["a"] for each in (skipped, tied))
    assert with_gaps["value"] == pytest.approx(with_ties["value"])
    assert with_gaps["interval"][0] < with_ties["interval"][0] - 10


def test_other_weights_behind_the_judges_name_reuse_nothing(monkeypatch):
    def vllm(call):
        listed = {"data": [{"id": "fake", "owned_by": "vllm", "root": root}]}
        return chat_reply("Tie") if call.body else listed

    runs = answered("a", 1, range(2)), answered("b", 2, range(2))
    with scripted(vllm) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        for root, reused in [("one", 0), ("two", 0), ("one", 4)]:  # noqa: B007
            assert rank(*runs, judge="fake", cache="off")["usage"]["cached"] == reused


def test_the_judge_sees_images_references_and_tool_calls(referee):
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/cat.png"}}
    asked = [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, picture]}]
    call = {"id": "1", "type": "function", "function": {"name": "zoom", "arguments": "{}"}}
    steps = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "whiskers"},
        {"role": "assistant", "content": "quality 2"},
    ]
    rows, spec = [{"input": asked, "ideal": "a cat"}], {"name": "q", "grader": {"type": "exact"}}
    apps = {"agent": lambda prompt: steps, "plain": lambda prompt: "quality 1"}
    runs = [harness.run(spec, app, data=rows, out=n, progress=False) for n, app in apps.items()]
    judge = {
        "prompt": "{input} {ideal} {one} {two}",
        "choice_strings": ["1", "2"],
        "swap": {"fields": ["one", "two"], "choices": {"1": "2", "2": "1"}},
    }
    assert rank(*runs, spec=judge)["battles"]["graded"] == 1
    for part in ("cat.png", "a cat", "zoom", "whiskers"):
        assert [part in str(prompt) for prompt in referee.calls] == [True, True]


def test_a_capped_ranking_keeps_its_reused_verdicts_for_resume(serve):
    server = serve({"contains": "Reply 1", "reply": "Tie"})
    runs = [answered(name, level, range(30)) for level, name in enumerate("abc")]
    keywords = {"judge": "gpt-4o-mini", "cache": "off"}
    spent = rank(*runs[:2], **keywords)["usage"]["cost_usd"]
    capped = rank(*runs, max_cost=spent, **keywords)
    assert 30 < capped["battles"]["graded"] < 90
    assert 0 < capped["usage"]["cost_usd"] <= spent
    harness.resume(capped["run"], max_cost="none", progress=False)
    assert harness.rank(battles=capped["run"])["battles"]["graded"] == 90
    assert len(server.requests) == 180
