"""Limits on tokens, and the headers that state them. All but the last tests run in virtual time."""

import math
import random

import pytest

from harness.core.calls import CallFailed, Reply, Request
from harness.models.remote.limit_headers import LimitReading, read_limits
from harness.models.remote.pace import START
from tests.models.asking import ask_all, spec
from tests.models.simulation import Provider, TokenLimit, TokensByTheMinute, simulate

pytestmark = pytest.mark.slow

TPM = 600_000
"""With two seconds' worth saved up, the largest call that fits has 20,000 tokens."""


def sizes(kind, count=300):
    rng = random.Random(7)
    draw = {
        "a few large": lambda: 12_000 if rng.random() < 0.1 else 20,
        "of every size": lambda: int(10 * 1500 ** rng.random()),
        "nearly too large": lambda: 19_700 if rng.random() < 0.05 else rng.choice([10, 200, 2000]),
    }[kind]
    return [draw() for _ in range(count)]


each_mix = pytest.mark.parametrize("mix", ["a few large", "of every size", "nearly too large"])


def refused(*providers):
    return sum(p.refused for p in providers) / sum(p.requests for p in providers)


@each_mix
@pytest.mark.parametrize(("tpm", "burst", "latency"), [(TPM, 2, 0.3), (TPM // 10, 60, 3)])
def test_a_limit_on_tokens_is_filled(mix, tpm, burst, latency):
    provider = Provider(latency, 0.5, tokens=TokenLimit(tpm, burst))
    assert simulate(provider, 300, sizes=sizes(mix), retries=0).failed == 0
    assert provider.tokens.used() > 0.95 and refused(provider) <= 0.01


@each_mix
@pytest.mark.parametrize("judges_limit", ["shared", "equal", "lower"])
def test_whether_model_and_judge_share_a_limit_is_found_out(mix, judges_limit):
    limit = TokenLimit(TPM)
    other = {"shared": limit, "equal": TokenLimit(TPM), "lower": TokenLimit(TPM // 2, 4)}
    model, judge = Provider(0.3, tokens=limit), Provider(0.5, tokens=other[judges_limit])
    assert simulate(model, 300, judge, sizes=sizes(mix), retries=0).failed == 0
    assert judge.tokens.used() > 0.95 and refused(model, judge) <= 0.01


@pytest.mark.parametrize(
    ("counting", "scale", "max_tokens"),
    [
        ({"per_character": 0.5}, 0.5, None),
        ({"per_character": 0.125}, 2, None),
        ({"counts_max_tokens": True}, 1, 4000),
        ({"counts_max_tokens": False}, 1, 4000),
    ],
)
def test_the_providers_way_of_counting_is_learnt(counting, scale, max_tokens):
    provider = Provider(0.3, tokens=TokenLimit(TPM, **counting))
    scaled = [int(size * scale) for size in sizes("of every size")]
    assert simulate(provider, 300, sizes=scaled, max_tokens=max_tokens, retries=0).failed == 0
    assert provider.tokens.used() > 0.95 and refused(provider) <= 0.01


@each_mix
def test_another_user_of_the_key_costs_no_sample(mix):
    class HalfTaken(TokenLimit):
        def _refill(self, now):
            self._level = max(0, self._level - (now - self._filled) * self.rate / 2)
            super()._refill(now)

    provider = Provider(0.3, tokens=HalfTaken(TPM, 10))
    assert simulate(provider, 300, sizes=sizes(mix)).failed == 0
    assert provider.tokens.used() > 0.45 and refused(provider) < 0.05


@each_mix
def test_tokens_that_come_back_once_a_minute_are_waited_for(mix):
    provider = Provider(2, tokens=TokensByTheMinute(100_000, 60))
    assert simulate(provider, 300, sizes=sizes(mix), retries=0).failed == 0
    assert provider.tokens.used() > 0.8 and refused(provider) <= 0.01


@each_mix
@pytest.mark.parametrize(("tpm", "burst"), [(TPM, 2), (TPM // 10, 60)])
def test_without_headers_large_prompts_do_not_starve(mix, tpm, burst):
    provider = Provider(0.3, tokens=TokenLimit(tpm, burst, headers=False))
    assert simulate(provider, 300, sizes=sizes(mix)).failed == 0
    assert provider.tokens.used() > 0.7 and refused(provider) < 0.06


@each_mix
def test_a_limit_on_calls_is_not_taken_for_one_on_tokens(mix):
    provider = Provider(0.2, rps=50)
    assert simulate(provider, 600, sizes=sizes(mix, 600)).failed == 0
    assert provider.throughput() > 0.95 * 50


def test_an_unstated_limit_is_found_beside_a_stated_one():
    provider = Provider(0.2, max_inflight=16, tokens=TokenLimit(100 * TPM, 60))
    assert simulate(provider, 1000).failed == 0
    assert provider.throughput() > 0.9 * 80 and refused(provider) < 0.05


def test_a_prompt_that_can_never_fit_fails_alone_and_soon():
    provider = Provider(0.3, tokens=TokenLimit(TPM))
    mixed = [50_000 if number % 100 == 50 else 500 for number in range(300)]
    assert simulate(provider, 300, sizes=mixed).failed == 3
    assert provider.refused == 6 and provider.tokens.used() > 0.95


def test_a_stated_limit_skips_the_ramp():
    class Watched(Provider):
        def _serve(self, now):
            self.peak_in_second_round = self.peak if now < 10 else self.peak_in_second_round
            return super()._serve(now)

    silent, stating = Watched(5), Watched(5, tokens=TokenLimit(100 * TPM, 60))
    assert simulate(stating, 1000).seconds < simulate(silent, 1000).seconds
    assert silent.peak_in_second_round <= 4 * START < stating.peak_in_second_round / 4


def x_ratelimit(unit, *values):
    fields = ("limit", "remaining", "reset", "renewalperiod")
    return {f"x-ratelimit-{f}-{unit}": str(value) for f, value in zip(fields, values, strict=False)}


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        pytest.param(
            x_ratelimit("requests", 500, 499, "120ms") | x_ratelimit("tokens", 6e4, 500, "59.5s"),
            {"requests": (500, 60, 499, 0.12), "tokens": (60_000, 60, 500, 59.5)},
            id="OpenAI",
        ),
        pytest.param(
            x_ratelimit("requests", 14400, 14370, "2m59.56s")
            | x_ratelimit("tokens", 6000, 0, "1m"),
            {"tokens": (6000, 60, 0, 60)},
            id="Groq, whose requests are by the day",
        ),
        pytest.param(
            x_ratelimit("requests", 2500, 2499, 24, 60) | x_ratelimit("tokens", 900, 9, 1, 10),
            {"requests": (2500, 60, 2499, 24), "tokens": (900, 10, 9, 1)},
            id="Azure",
        ),
        pytest.param(
            x_ratelimit("tokens", 5000, 40, 0, 60),
            {"tokens": (5000, 60, 40, None)},
            id="Azure, without a reset time",
        ),
        pytest.param(x_ratelimit("tokens", -1, -1, 0), {}, id="Azure, not knowing"),
        pytest.param({"x-ratelimit-remaining-tokens": "61353"}, {}, id="Azure, without the limit"),
        pytest.param(x_ratelimit("requests", 150, 149, "", 86400), {}, id="a period of a day"),
        pytest.param(
            {
                "anthropic-ratelimit-input-tokens-limit": "30000",
                "anthropic-ratelimit-input-tokens-remaining": "29000",
                "anthropic-ratelimit-input-tokens-reset": "2026-01-05T10:00:02Z",
                "anthropic-ratelimit-output-tokens-limit": "8000",
                "anthropic-ratelimit-output-tokens-remaining": "8000",
            },
            {"input-tokens": (30_000, 60, 29_000, None), "output-tokens": (8000, 60, 8000, None)},
            id="Anthropic",
        ),
    ],
)
def test_each_providers_headers(headers, expected):
    assert read_limits(headers) == {
        unit: LimitReading(*values) for unit, values in expected.items()
    }


def test_no_header_loses_a_call_or_stops_the_run():
    rng = random.Random(0)
    numbers = ["", "0", "1", "-1", "500", "60000", "1e400", "nan", "1e-9", "many", "9" * 99]
    times = ["", "0", "0s", "1ms", "6m0s", "0.000000001", "-3", "1h", "s", "1735689600", "9" * 99]

    class Erratic:
        def take(self, request, now, on_headers):
            headers = {}
            for unit in ("requests", "tokens"):
                values = [*rng.choices(numbers, k=2), *rng.choices(times, k=2)]
                headers |= x_ratelimit(unit, *values)
            for reading in read_limits(headers).values():
                assert 0 < reading.rate < math.inf and 0 < reading.capacity <= reading.limit
            on_headers(headers)

    assert (
        simulate(Provider(0.3, tokens=Erratic()), 1000, Provider(1, tokens=Erratic())).failed == 0
    )


def test_large_and_small_prompts_pass_a_real_servers_limit_without_retries(serve):
    server = serve(tpm=6_000_000, burst=0.2)
    prompts = ["word" * (12_000 if number % 10 == 0 else 20) for number in range(80)]
    replies = ask_all(prompts, spec(retries=0), together=True)
    assert all(isinstance(reply, Reply) for reply in replies)
    assert server.stats["tokens"] == 8 * 12_020 + 72 * 40


def test_a_prompt_over_a_real_servers_whole_limit_says_so(serve):
    server = serve(tpm=600_000, burst=0.1)
    failure, reply = ask_all([Request("word" * 1500), "hi"])
    assert isinstance(failure, CallFailed) and "about 1,504 tokens is over" in str(failure)
    assert isinstance(reply, Reply) and server.stats["requests"] == 3
