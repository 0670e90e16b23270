"""A provider's odd replies and errors, from a real server."""

import gzip
import math
import random
import socket

import msgspec
import pytest
from genai_prices import calc_price, extract_usage

from harness.core.calls import MAX_REPLY_BYTES, CallFailed, Reply, Request, Token
from harness.errors import HarnessError
from harness.models.prices import cost_usd
from harness.models.remote import retry
from harness.models.remote.errors import ServerError
from tests.conftest import KEY
from tests.models.asking import ask, ask_all, error, spec
from tests.models.scripted import chat_reply, scripted

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "_FIRST_WAIT_S", 0.001)


def answer(choice=(), **body):
    return {"body": {"choices": [{"message": {"content": "Yes"}, **dict(choice)}], **body}}


def test_only_the_fields_asked_for_are_sent(serve):
    server = serve({"reply": "Yes"})
    assert ask() == Reply("Yes", input_tokens=100, output_tokens=20, served="fake")
    assert server.requests == [{"model": "fake", "messages": [{"role": "user", "content": "hi"}]}]


def test_a_models_parameters_beat_the_requests_which_beat_the_defaults(serve):
    server = serve()
    request = Request("hi", {"a": 2, "b": 2, "max_tokens": 2}, {"a": 1, "b": 1, "c": 1, "d": 1})
    ask(request, spec(params={"a": 3, "d": None, "max_completion_tokens": 3}))
    sent = server.requests[0]
    del sent["model"], sent["messages"]
    assert sent == {"a": 3, "b": 2, "c": 1, "max_tokens": 3}


def test_streaming_is_refused_before_any_call(serve):
    serve()
    with pytest.raises(HarnessError, match="'stream'"):
        ask(model=spec(params={"stream": True}))


def test_the_text_endpoint_gets_a_transcript(serve):
    server = serve({"reply": "4"})
    chat = [{"role": "system", "content": "Add."}, {"role": "user", "content": "2+2"}]
    replies = ask_all([Request(chat), "2+2="], spec(api="completions"))
    assert [reply.text for reply in replies] == ["4", "4"]
    assert [sent["prompt"] for sent in server.requests] == ["Add.\nUser: 2+2\nAssistant:", "2+2="]
    assert server.requests[0]["max_tokens"] == 2048


@pytest.mark.parametrize(
    ("rule", "text", "cut_off"),
    [
        ({"finish_reason": "length", "message": {"reasoning_content": "so Yes"}}, "", True),
        ({"reply": "No", "message": {"reasoning_content": "Yes?"}}, "No", False),
        ({"reply": "No", "message": {"reasoning": "Yes?"}}, "No", False),
        ({"reply": "Option A looks", "finish_reason": "length"}, "Option A looks", True),
        ({"reply": "Option A", "finish_reason": "model_length"}, "Option A", True),
        ({"message": {"content": [{"type": "text", "text": "Yes"}]}}, "Yes", False),
        ({"message": {"refusal": "I will not."}}, "I will not.", False),
        ({"reply": "a\0b\udc80 😀"}, "a\0b\ufffd 😀", False),
    ],
)
def test_reply_shapes(serve, rule, text, cut_off):
    serve(rule)
    first, again = ask(cache="all"), ask(cache="all")
    assert (first.text, first.cut_off, first.cached) == (text, cut_off, False)
    assert (again.text, again.cut_off, again.cached) == (text, cut_off, True)


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ({}, (None, None)),
        ({"usage": None}, (None, None)),
        ({"usage": {"prompt_tokens": 0, "completion_tokens": 0}}, (None, None)),
        ({"usage": {"prompt_tokens": "many", "completion_tokens": -1}}, (None, None)),
        ({"usage": {"prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 50}}, (5, 45)),
    ],
)
def test_usage_is_unknown_rather_than_zero(serve, body, counts):
    serve(answer(**body))
    reply = ask(model=spec(price={"input": 1, "output": 1}))
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("Yes", *counts)
    assert (reply.cost_usd is None) == (counts[0] is None)


def test_logprobs_become_tokens_that_can_be_stored(serve):
    others = [{"token": "No", "logprob": -2}, {"token": "\udc80", "logprob": -math.inf}]
    place = {"token": "Yes", "logprob": -0.25, "top_logprobs": others}
    serve(answer({"logprobs": {"content": [place]}}))
    reply = ask()
    assert reply.tokens == (Token("Yes", {"Yes": -0.25, "No": -2, "\ufffd": -9999}),)
    assert msgspec.json.decode(msgspec.json.encode(reply), type=Reply) == reply


def test_the_new_limit_field_is_learnt_once(serve):
    refusal = error(400, param="max_tokens", code="unsupported_parameter")
    server = serve({"field": "max_tokens", **refusal})
    replies = ask_all(["a", "b"], spec(params={"max_tokens": 9}))
    assert all(isinstance(reply, Reply) for reply in replies)
    limits = [(r.get("max_tokens"), r.get("max_completion_tokens")) for r in server.requests]
    assert limits == [(9, None), (None, 9), (None, 9)]


REFUSALS = [
    error(400, param="temperature", code="unsupported_value"),
    error(400, "`temperature` is deprecated for this model."),
    {"status": 422, "body": {"detail": "Unsupported fields in the request: {'temperature'}"}},
]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refused_default_is_left_out_and_recorded(serve, refusal):
    server = serve({"field": "temperature", **refusal})
    request = Request("hi", defaults={"temperature": 0, "seed": 1})
    replies = ask_all([request] * 3, spec(retries=0))
    assert [reply.dropped for reply in replies] == [("temperature",)] * 3
    assert [sent["seed"] for sent in server.requests] == [1] * 4


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refused_setting_of_the_user_stops_the_run(serve, refusal):
    serve({"field": "temperature", **refusal})
    stop = ask(Request("hi", defaults={"temperature": 0}), spec(params={"temperature": 0.5}))
    assert isinstance(stop, HarnessError) and "'temperature'" in str(stop)


def test_refused_logprobs_take_their_count_with_them(serve):
    serve({"field": "logprobs", **error(403, "You are not allowed to request logprobs")})
    reply = ask(Request("hi", defaults={"logprobs": True, "top_logprobs": 5}))
    assert reply.dropped == ("logprobs", "top_logprobs")


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (error(429, type="insufficient_quota", code="insufficient_quota"), "credit"),
        (error(402, code=402), "is spent"),
        (error(400, "Your credit balance is too low"), "is spent"),
        (error(401, f"Bad key {KEY}", code="invalid_api_key"), "set OPENAI_API_KEY"),
        ({"status": 400, "body": [{"error": {"message": "API key not valid."}}]}, "the key"),
        (error(404, code="model_not_found"), "model's name"),
        (error(400, "fake is not a valid model ID"), "model's name"),
        (error(429) | {"headers": {"retry-after": "7200"}}, "120 minutes"),
    ],
)
def test_errors_that_stop_the_run(serve, rule, says):
    server = serve(rule)
    stop = ask()
    assert isinstance(stop, HarnessError) and says in str(stop) and KEY not in str(stop)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (error(400, "filtered", type=None, param="prompt", code="content_filter"), "filtered"),
        ({"finish_reason": "content_filter"}, "content filter"),
        ({"reply": "It was", "finish_reason": "content_filter: RECITATION"}, "content filter"),
        (error(403, "Your input was flagged"), "flagged"),
        (error(400, "8k", param="messages", code="context_length_exceeded"), "8k"),
        (error(400, "Invalid max_tokens for a context length of 9", param="max_tokens"), "of 9"),
        ({"status": 400, "body": {"object": "error", "message": "prompt too long"}}, "too long"),
        (error(429, "Request too large for fake"), "too large"),
        (error(400, "a\x1b[2J\nb" + "c" * 9999), "HTTP 400: a[2J bcc"),
        ({"raw": "x" * 1024, "repeat": MAX_REPLY_BYTES // 1024 + 1}, "over 32 MiB"),
    ],
)
def test_errors_that_fail_one_sample_at_once(serve, rule, says):
    server = serve({"contains": "bad", **rule})
    failure, reply = ask_all(["bad", "good"], spec(params={"max_tokens": 9}))
    assert isinstance(failure, CallFailed) and says in str(failure) and len(str(failure)) < 600
    assert isinstance(reply, Reply) and len(server.requests) == 2


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (error(200, "upstream failed", code=502), "HTTP 502: upstream failed"),
        ({"body": {"choices": []}}, "no choices"),
        ({"body": {"choices": None}}, "no choices"),
        ({"raw": "[" * 100_000}, "no choices"),
        ({"reply": "half", "finish_reason": "error"}, "broke off"),
        ({"reply": "half", "finish_reason": "abort"}, "broke off"),
        ({"reply": "half", "finish_reason": "insufficient_system_resource"}, "broke off"),
        (answer({"message": {"content": None}}), "no finish reason"),
        ({"status": 502, "raw": "<html>Bad Gateway</html>"}, "Bad Gateway"),
        (error(504, "took too long"), "HTTP 504"),
        (error(429), "HTTP 429"),
        ({"delay": 60}, "no reply within 0.5 s"),
    ],
)
def test_errors_that_are_retried(serve, rule, says):
    server = serve({"times": 3, **rule})
    failure, reply = ask_all(["a", "b"], spec(retries=1, timeout_s=0.5))
    assert isinstance(failure, CallFailed) and says in str(failure)
    assert isinstance(reply, Reply) and len(server.requests) == 4


SCHEMA = Request("hi", defaults={"temperature": 0, "response_format": {"type": "json_schema"}})


@pytest.mark.parametrize(
    "refusal",
    [error(400, "Nope."), error(404, "No endpoints found."), error(500, "Failed to parse grammar")],
)
def test_a_schema_is_left_out_whatever_the_refusal_says(serve, refusal):
    server = serve({"field": "response_format", **refusal})
    replies = ask_all([SCHEMA] * 2, spec(retries=0))
    assert [reply.dropped for reply in replies] == [("response_format",)] * 2
    assert [sent["temperature"] for sent in server.requests] == [0] * 3


@pytest.mark.parametrize(
    "rules",
    [
        [{"times": 2, **error(400, "Nope.")}],
        [{"times": 1, **error(500, "Server error.")}],
        [{"times": 1, "reply": "{}"}, {"times": 1, **error(400, "Failed to generate JSON.")}],
    ],
)
def test_one_calls_error_does_not_cost_later_calls_their_schema(serve, rules):
    server = serve(*rules)
    assert ask_all([SCHEMA] * 3)[-1].dropped == ()
    assert "response_format" in server.requests[-1]


def test_a_limit_that_does_not_fit_the_context_is_left_out_for_that_call_only(serve):
    server = serve({"field": "max_tokens", "contains": "long", **error(400, "context length is 9")})
    replies = ask_all([Request(text, defaults={"max_tokens": 8}) for text in ("long", "short")])
    assert [reply.dropped for reply in replies] == [("max_tokens",), ()]
    assert [sent.get("max_tokens") for sent in server.requests] == [8, None, 8]


@pytest.mark.parametrize(("prompts", "calls"), [(["ok", "bad", "ok"], 3), (["bad", "ok", "ok"], 4)])
def test_a_gateways_403_fails_one_sample_even_the_first(serve, prompts, calls):
    server = serve({"contains": "bad", "status": 403, "raw": "<html>Forbidden</html>"})
    failed = [isinstance(outcome, CallFailed) for outcome in ask_all(prompts)]
    assert failed == [prompt == "bad" for prompt in prompts] and len(server.requests) == calls


@pytest.mark.parametrize(("replies", "failures"), [(0, 0), (1, 8)])
def test_a_403_for_every_prompt_stops_the_run(serve, replies, failures):
    serve({"reply": "Yes", "times": replies}, error(403, "Forbidden"))
    *before, stop = ask_all(["hi"] * (replies + failures + 1))
    assert [type(outcome) for outcome in before] == [Reply] * replies + [CallFailed] * failures
    assert isinstance(stop, HarnessError) and "refused the key" in str(stop)


def test_the_size_limit_counts_a_compressed_reply_as_unpacked():
    packed = gzip.compress(b" " * (MAX_REPLY_BYTES + 1))
    with scripted(lambda call: (200, packed, {"Content-Encoding": "gzip"})) as server:
        assert "over 32 MiB" in str(ask(model=spec(base_url=server.url)))


@pytest.mark.parametrize(
    ("model", "usage", "tier"),
    [
        ("gpt-5.6-terra", {"prompt_tokens_details": {"cache_write_tokens": 800}}, None),
        ("gpt-5.4", {}, "priority"),
        ("gpt-5.4", {"prompt_tokens_details": {"cached_tokens": 600}}, "flex"),
    ],
)
def test_cache_writes_and_service_tiers_are_priced(serve, model, usage, tier):
    counts = {"prompt_tokens": 1000, "completion_tokens": 50}
    body = chat_reply(usage=counts | usage, model=model, service_tier=tier)
    serve({"body": body})
    expected = calc_price(
        extract_usage(body, provider_id="openai", api_flavor="chat").usage,
        model,
        provider_id="openai",
        price_context=tier and {"service_tier": tier},
    ).total_price
    assert ask(model=spec(model)).cost_usd == pytest.approx(float(expected))
    assert cost_usd(spec(model), 1000, 50) != pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("usage", "price", "cost"),
    [
        ({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.4}}, None, 0.5),
        (
            {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}},
            None,
            5.25,
        ),
        ({"cost": 0}, None, 0),
        ({"cost": -1}, None, None),
        ({"cost": 0.5}, {"input": 1e6, "output": 0}, 7),
    ],
)
def test_a_reported_cost_is_taken_unless_the_entry_has_a_price(serve, usage, price, cost):
    serve(answer(usage={"prompt_tokens": 7, "completion_tokens": 1} | usage))
    assert ask(model=spec(price=price)).cost_usd == cost


def test_no_retry_layer_lies_underneath(serve):
    server = serve(error(429))
    outcomes = ask_all(["hi"] * 20, spec(retries=0), together=True)
    assert all(isinstance(outcome, CallFailed) for outcome in outcomes)
    assert len(server.requests) == 20


def test_retry_after_reaches_the_wait(serve, monkeypatch):
    server = serve(error(429) | {"headers": {"Retry-After": "0.05"}, "times": 2})
    waits, wait_after = [], retry.Retrying._wait_after
    monkeypatch.setattr(
        retry.Retrying, "_wait_after", lambda *given: waits.append(wait_after(*given)) or waits[-1]
    )
    assert isinstance(ask(), Reply)
    assert len(waits) == 2 and min(waits) >= 0.05 and len(server.requests) == 3


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        *[({"retry-after": text}, 0) for text in ("", "soon", "-1", "nan")],
    ],
)
def test_retry_after_forms(headers, seconds):
    assert ServerError.read(429, {}, headers).retry_after == seconds


def test_random_errors_lose_nothing(serve):
    server = serve(fail_rate=0.1)
    replies = ask_all([f"item-{n}-question" for n in range(300)], together=True)
    assert sum("good" in reply.text for reply in replies) == 240
    assert server.stats["faults"] > 10 and server.stats["repeated"] == 0


def test_an_unreachable_server_stops_the_run():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        stop = ask(model=spec(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"))
    assert isinstance(stop, HarnessError) and "start the server" in str(stop)


def test_no_body_ends_in_a_traceback(serve):
    rng = random.Random(0)
    keys = [
        "choices",
        "message",
        "content",
        "usage",
        "prompt_tokens",
        "logprobs",
        "error",
        "code",
        "param",
        "detail",
    ]

    def value(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice([None, True, -1, 502, math.nan, "", "\udc80", [], {}])
        if rng.random() < 0.3:
            return [value(depth - 1)]
        return {key: value(depth - 1) for key in rng.sample(keys, 3)}

    rules = [{"status": rng.choice([200, 200, 400, 500]), "body": value(4)} for _ in range(150)]
    rules += [answer({"logprobs": value(3)}, usage=value(2)) for _ in range(150)]
    serve(*(rule | {"times": 1} for rule in rules))
    outcomes = ask_all(["hi"] * 300, spec(retries=0))
    assert all(isinstance(outcome, Reply) for outcome in outcomes[150:])
    assert all(msgspec.json.encode(o if isinstance(o, Reply) else str(o)) for o in outcomes)
