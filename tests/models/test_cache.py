import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256

import pytest

from harness.core.calls import CallFailed, Request
from tests.conftest import KEY, write
from tests.models.asking import ask, ask_all, error, spec


def test_draws_keep_their_own_replies(serve):
    server = serve(*({"reply": text, "times": 1} for text in "abc"))
    draws = [Request("hi", draw=(repeat, 0)) for repeat in range(3)]
    for cached in (False, True):
        replies = ask_all(draws, cache="all")
        assert [(reply.text, reply.cached) for reply in replies] == [(t, cached) for t in "abc"]
    assert len(server.requests) == 3


def test_equal_prompts_in_flight_together_are_paid_for_once(serve):
    server = serve({"delay": 0.1})
    replies = ask_all(["hi", "bye"] * 10, role="judge", together=True)
    assert len(server.requests) == 2
    assert [reply.cached for reply in replies] == [False] * 2 + [True] * 18


def test_calls_that_waited_for_one_that_failed_are_made_themselves(serve):
    serve({"times": 1, "delay": 0.1, **error(400)}, {"reply": "fine"})
    first, *others = ask_all(["hi"] * 3, role="judge", together=True)
    assert isinstance(first, CallFailed)
    assert [reply.text for reply in others] == ["fine", "fine"]


def test_all_that_shapes_a_reply_is_in_the_key(serve):
    other, _ = serve(), serve()
    cases = [
        (Request("hi"), spec()),
        (Request([{"role": "system", "content": "hi"}]), spec()),
        (Request("hi", params={"temperature": 1}), spec()),
        (Request("hi", defaults={"temperature": 0}), spec()),
        (Request("hi", choices=("Y", "N")), spec()),
        (Request("hi", draw=(0, 1)), spec()),
        (Request("hi"), spec(params={"max_tokens": 5})),
        (Request("hi"), spec("another")),
        (Request("hi"), spec(api="completions")),
        (Request("hi"), spec(base_url=other.url)),
    ]
    assert not any(ask(*case, cache="all").cached for case in cases)
    assert all(ask(*case, cache="all").cached for case in cases)
    assert ask("hi", spec("alias", model="fake", rpm=600, retries=1), cache="all").cached


@pytest.mark.parametrize(
    ("mode", "role", "cached"),
    [("judge", "judge", True), ("judge", "model", False), ("off", "judge", False)],
)
def test_which_replies_are_reused(serve, mode, role, cached):
    serve()
    ask(cache="all")
    assert ask(cache=mode, role=role).cached == cached


def test_keys_stay_as_they_were_released(serve):
    server = serve()
    ask(Request("hi", defaults={"temperature": 0}, occurrence=2, sample={"a": 1}), cache="all")
    model = f'"provider":"openai","model":"fake","api":"chat","base_url":"{server.url}","args":{{}}'
    request = '"prompt":"hi","params":{},"defaults":{"temperature":0},"choices":[],"draw":[0,0]'
    with closing(sqlite3.connect(".cache/replies-v1.sqlite")) as db:
        [(key,)] = db.execute("SELECT key FROM replies")
    assert key == sha256(f"{{{model}}}{{{request}}}".encode()).digest()


@pytest.mark.parametrize(
    ("params", "texts"), [({"temperature": 1}, "xyz"), ({}, "xyz"), ({"temperature": 0}, "xxx")]
)
def test_samples_with_one_input_keep_their_own_sampled_replies(serve, params, texts):
    serve(*({"reply": text, "times": 1} for text in "xyz"))
    requests = [Request("hi", occurrence=n) for n in range(3)]
    for _ in range(2):
        replies = ask_all(requests, spec(params=params), cache="all")
        assert "".join(reply.text for reply in replies) == texts


def test_a_reply_that_is_not_reusable_is_neither_stored_nor_reused(serve):
    server = serve({"reply": "Hmm", "times": 3}, {"reply": "Yes"})
    picky = Request("hi", reusable=lambda reply: reply.text == "Yes")
    assert not any(ask(request, cache="all").cached for request in (picky, "hi", picky, picky))
    assert ask(picky, cache="all").cached and len(server.requests) == 4
    assert pickle.loads(pickle.dumps(picky)) == Request("hi")


def test_a_functions_key_covers_its_code_and_its_sample():
    write("cached_app.py", "def answer(prompt):\n    return 'Yes'\n")
    model = spec("py:cached_app.answer")
    cases = [
        (Request("hi", sample={"user": 1}), model),
        (Request("hi", sample={"user": 2}), model),
        (Request("hi", sample={"user": 1}), model.but(code="edited")),
    ]
    assert not any(ask(*case, cache="all").cached for case in cases)
    assert all(ask(*case, cache="all").cached for case in cases)


def test_a_failure_is_not_kept(serve):
    serve({"contains": "b", "times": 1, **error(200, code=502)})
    assert isinstance(ask_all("ab", spec(retries=0), cache="all")[1], CallFailed)
    assert [reply.cached for reply in ask_all("ab", cache="all")] == [True, False]


@pytest.mark.parametrize("blocker", [".cache", ".cache/replies-v1.sqlite"])
def test_a_broken_cache_costs_a_warning_and_no_reply(serve, caplog, blocker):
    serve({"reply": "Yes"})
    write(blocker, "neither a folder nor a database " * 50)
    assert [reply.text for reply in ask_all("aa", cache="all")] == ["Yes", "Yes"]
    assert caplog.text.count("HARNESS_CACHE_DIR") == 1


def test_a_damaged_row_is_replaced(serve):
    serve()
    ask(cache="all")
    with closing(sqlite3.connect(".cache/replies-v1.sqlite")) as db, db:
        db.execute("UPDATE replies SET reply = '{'")
    assert [ask(cache="all").cached for _ in range(2)] == [False, True]


def test_runs_at_once_share_the_cache(serve, caplog, tmp_path):
    serve({"reply": f"echo {KEY}"})
    batches = [[f"{run}-{n}" for n in range(50)] for run in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda batch: ask_all(batch, role="judge"), batches))
    assert all(reply.cached for batch in batches for reply in ask_all(batch, role="judge"))
    assert "without the cache" not in caplog.text
    assert not any(KEY.encode() in file.read_bytes() for file in (tmp_path / ".cache").iterdir())
