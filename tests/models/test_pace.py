"""The pace, in virtual time, so that no figure here depends on the machine."""

import asyncio
import math

import pytest

from harness.errors import HarnessError
from harness.models.remote.bucket import Charge, RequestSize
from harness.models.remote.pace import START, Pace
from harness.models.remote.throttle import Throttle
from tests.models.asking import ask_all, spec
from tests.models.simulation import Provider, simulate

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("retry_after", [0, 1])
@pytest.mark.parametrize(
    ("slots", "latency", "spread"),
    [(4, 0.05, 0), (4, 2, 0.7), (32, 0.05, 0), (32, 0.2, 0.7), (100, 0.2, 0), (256, 2, 0)],
)
def test_a_limit_on_open_calls_is_filled(slots, latency, spread, retry_after):
    provider = Provider(latency, spread, max_inflight=slots, retry_after=retry_after, seed=slots)
    assert simulate(provider, 1500).failed == 0
    assert provider.throughput() > 0.9 * slots / latency
    assert provider.refused < 0.05 * provider.requests


@pytest.mark.parametrize("retry_after", [0, 1])
@pytest.mark.parametrize(
    ("rps", "latency", "spread"),
    [(5, 0.05, 0), (5, 2, 0), (20, 0.7, 0.7), (100, 0.2, 0), (100, 2, 0), (500, 0.05, 0)],
)
def test_a_limit_on_the_rate_is_filled(rps, latency, spread, retry_after):
    provider = Provider(latency, spread, rps=rps, retry_after=retry_after, seed=rps)
    assert simulate(provider, 1500).failed == 0
    assert provider.throughput() > 0.9 * rps
    assert provider.refused < 0.05 * provider.requests


@pytest.mark.parametrize(("per_minute", "samples"), [(15, 60), (500, 1500)])
def test_a_limit_by_the_minute_is_sat_out(per_minute, samples):
    outcome = simulate(Provider(2, 0.5, per_minute=per_minute), samples)
    assert outcome.failed == 0 and outcome.seconds < 1.2 * 60 * 2 * samples / per_minute


def test_a_limit_that_moves_is_followed():
    class Moving(Provider):
        def _serve(self, now):
            self.max_inflight = 8 if 20 < now < 60 else 64
            return super()._serve(now)

    provider = Moving(0.5)
    assert simulate(provider, 9000).failed == 0
    assert sum(30 < end < 60 for end in provider.finished) > 0.85 * 30 * 16
    assert sum(140 < end < 160 for end in provider.finished) > 0.85 * 20 * 128


def test_without_a_limit_the_ramp_is_quick():
    assert simulate(Provider(0.5), 500).seconds < 3.2


def test_varied_latency_is_not_taken_for_a_queue():
    provider = Provider(5, spread=0.7)
    simulate(provider, 3000)
    assert provider.peak > 1000


def test_random_errors_neither_lose_calls_nor_collapse_the_pace():
    """Stray refusals may fall close together and bring a cut, so single runs vary widely."""
    healthy, failing = Provider(1), [Provider(1, fail_rate=0.1, seed=seed) for seed in range(3)]
    simulate(healthy, 3000)
    assert [simulate(provider, 3000).failed for provider in failing] == [0, 0, 0]
    worst, median, _ = sorted(provider.throughput() / healthy.throughput() for provider in failing)
    assert worst > 0.2 and median > 0.6


@pytest.mark.parametrize(("workers", "spread"), [(1, 0), (1, 0.7), (4, 0), (4, 0.7), (64, 0.7)])
def test_a_queue_is_kept_busy_and_short(workers, spread):
    provider = Provider(5, spread, workers=workers)
    assert simulate(provider, 1000).failed == 0
    assert provider.throughput() > 0.9 * workers / 5
    assert provider.peak <= 2 * START + 4 * workers and provider.requests == 2000


def test_a_queue_too_slow_for_the_first_calls_loses_none():
    assert simulate(Provider(30, workers=1), 200).failed == 0


def test_calls_near_their_timeout_stop_the_ramp():
    provider = Provider(200)
    simulate(provider, 200)
    assert provider.peak == START


def test_longer_work_is_not_taken_for_a_queue_for_long():
    class Slowing(Provider):
        def _serve(self, now):
            self.latency = 0.1 if self.requests < 100 else 10
            return super()._serve(now)

    assert simulate(Slowing(0.1), 3000).seconds < 300


def test_answers_do_not_run_ahead_of_a_slow_judge():
    judge = Provider(1, max_inflight=4)
    assert simulate(Provider(0.1), 1000, judge).most_unjudged < 150
    assert judge.throughput() > 0.9 * 4


@pytest.mark.parametrize("quota", [{"rpm": 600}, {"tpm": 600 * 120}])
def test_a_stated_quota_is_filled_and_never_passed(quota):
    provider = Provider(0.5, 0.5, per_minute=630)
    simulate(provider, 1000, **quota)
    assert provider.refused == 0 and provider.throughput() == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize("provider", [Provider(1, max_inflight=0), Provider(1, fail_rate=1)])
def test_a_model_that_fails_every_call_stops_the_run(provider):
    with pytest.raises(ExceptionGroup) as caught:
        simulate(provider, 100_000)
    assert caught.group_contains(HarnessError, match=r"failed every call for [23]\d s")
    assert provider.requests < 2000


class Hanging(Provider):
    hangs = (0, math.inf)

    def _serve(self, now):
        self.last_call = now
        return 10**6 if self.hangs[0] <= now < self.hangs[1] else super()._serve(now)


@pytest.mark.parametrize(("from_s", "patience_s"), [(0, 20), (2, 90)])
def test_a_model_that_hangs_stops_the_run_soon_and_after_few_calls(from_s, patience_s):
    provider = Hanging(0.2, max_inflight=32)
    provider.hangs = (from_s, math.inf)
    with pytest.raises(ExceptionGroup) as caught:
        simulate(provider, 100_000, timeout_s=1)
    assert caught.group_contains(HarnessError, match="(?s)failed every call .* timeout_s")
    assert patience_s < provider.last_call - from_s < patience_s + 5
    assert provider.requests - provider.refused - len(provider.finished) < 2 * START + patience_s


def test_a_model_that_hangs_for_a_while_loses_no_sample():
    provider = Hanging(0.2)
    provider.hangs = (1, 40)
    outcome = simulate(provider, 1500, timeout_s=1)
    assert outcome.failed == 0 and outcome.seconds < 50


def test_samples_that_always_hang_do_not_stop_the_run():
    class Choosy(Provider):
        async def reply(self, request, on_headers):
            await asyncio.sleep(10**6 * (len(request.prompt) > 1000))
            return await super().reply(request, on_headers)

    sizes = [500 if number % 20 == 0 else 2 for number in range(300)]
    assert simulate(Choosy(1), 300, sizes=sizes, timeout_s=60).failed == 15


def test_a_few_calls_that_always_fail_are_failed_samples():
    outcome = simulate(Provider(1, max_inflight=0), 5)
    assert outcome.failed == 5 and outcome.seconds < 30


def test_judges_go_first_and_a_cancelled_call_frees_its_turn():
    async def run():
        throttle, order = Throttle(), []
        lane = throttle.add_lane(Pace(1, 600))

        async def call(role):
            ticket = await throttle.enter(lane, role, Charge(RequestSize(0, 0)))
            order.append(role)
            await asyncio.sleep(0)
            lane.pace.end(ticket)
            throttle.admit()

        roles = ["model", "judge", "model", "judge"]
        tasks = [asyncio.create_task(call(role)) for role in roles]
        await asyncio.sleep(0)
        tasks[1].cancel()
        await asyncio.wait(tasks)
        return order, lane.pace.open

    assert asyncio.run(run()) == (["model", "judge", "model"], 0)


@pytest.mark.parametrize(("flag", "entry"), [(3, None), (None, 3), (3, 9), (9, 3)])
def test_the_lower_ceiling_holds_on_a_real_server(serve, flag, entry):
    server = serve(latency=0.2)
    ask_all(["hi"] * 9, spec(concurrency=entry), together=True, concurrency=flag)
    assert server.stats["peak_inflight"] == 3
