"""The one retry layer: each attempt takes its turn at the throttle, and has a time limit."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from harness.core.calls import CallFailed, Reply, Request, Role, seconds_since
from harness.models.budget import Bill, Budget, Meter
from harness.models.prices import estimate_tokens
from harness.models.remote.bucket import Charge, RequestSize
from harness.models.remote.errors import Transient
from harness.models.remote.health import Health
from harness.models.remote.throttle import Lane, Throttle
from harness.specs.model import ModelSpec

_FIRST_WAIT_S = 0.25
_LONGEST_WAIT_S = 30
_MOST_SHORTFALLS = 20
"""A call that a stated limit refuses this often starts to use up its retries."""

_jitter = random.Random()

OnHeaders = Callable[[Mapping[str, str]], None]


def backoff_s(failures: int) -> float:
    return min(_FIRST_WAIT_S * 2.0 ** min(failures - 1, 10), _LONGEST_WAIT_S)


class Server(Protocol):
    def reply(self, request: Request, on_headers: OnHeaders) -> Awaitable[Reply]:
        """Makes one attempt at the request. Raises `Transient` where another may go better."""


@dataclass(slots=True, eq=False)
class _Call:
    """One request, over all its attempts."""

    request: Request
    size: RequestSize
    failures: int = 0
    """The attempts that count against `retries`."""
    shortfalls: int = 0
    replies_before: int = -1
    """How many replies the model had given when this call was first sent."""
    lacked_allowance: bool = False
    """The headers of the last refusal showed a rate limit with too little left."""


class Retrying:
    def __init__(
        self,
        server: Server,
        spec: ModelSpec,
        role: Role,
        throttle: Throttle,
        lane: Lane,
        health: Health,
        meter: Meter | None = None,
    ) -> None:
        self._meter = meter or Budget().meter(spec)
        self._server = server
        self._spec = spec
        self._role = role
        self._throttle = throttle
        self._lane = lane
        self._health = health
        self._now = asyncio.get_running_loop().time
        self._last_output = 0

    async def reply(self, request: Request) -> Reply:
        size = RequestSize(
            estimate_tokens(request.prompt), request.token_limit or self._last_output
        )
        call = _Call(request, size)
        while True:
            try:
                with await self._meter.reserve(request) as bill:
                    reply = bill.reply = await self._take_turn(call, bill)
            except Transient as failure:
                wait = self._wait_after(call, failure)
            else:
                self._health.replied()
                self._last_output = reply.output_tokens or 0
                return reply
            await asyncio.sleep(wait)

    async def _attempt(self, request: Request, on_headers: OnHeaders) -> Reply:
        """The one place where a request goes to the server."""
        started = time.perf_counter()
        async with asyncio.timeout(self._spec.timeout_s):
            reply = await self._server.reply(request, on_headers)
        reply.latency_s = seconds_since(started)
        return reply

    async def _take_turn(self, call: _Call, bill: Bill) -> Reply:
        """Waits at the throttle, makes an attempt, and tells the throttle how it went."""
        throttle = self._throttle
        lane = self._lane
        charge = Charge(call.size, call.shortfalls)
        ticket = await throttle.enter(lane, self._role, charge)
        if call.replies_before < 0:
            call.replies_before = self._health.replies
        call.lacked_allowance = False
        headers: list[Mapping[str, str]] = [{}]
        try:
            bill.sending()
            reply = await self._attempt(call.request, headers.append)
        except TimeoutError:
            lane.pace.timed_out(ticket, hung=self._health.failing)
            cause = f"no reply within {self._spec.timeout_s:g} s"
            raise Transient(cause, "timeout", billed=True) from None
        except BaseException as error:
            if not (isinstance(error, Transient) and error.kind == "refused"):
                lane.pace.end(ticket)
                raise
            shortfall = throttle.refused(lane, ticket, charge, headers[-1])
            if shortfall == "for good":
                cause = f"a call of about {sum(call.size):,} tokens is over the whole rate limit"
                raise CallFailed(
                    f"{cause}; shorten it, or raise the limit ({error.cause})"
                ) from None
            call.lacked_allowance = shortfall == "for now"
            raise
        else:
            throttle.answered(lane, ticket, charge, reply, headers[-1])
            return reply
        finally:
            throttle.admit()

    def _wait_after(self, call: _Call, failure: Transient) -> float:
        """The seconds until the next attempt. Raises where there is to be none."""
        health = self._health
        now = self._now()
        refused = failure.kind == "refused"
        health.failed(call, call.replies_before, failure, now)
        if call.lacked_allowance:
            call.shortfalls += 1
        # Waiting for a rate limit is no failure of the call, so it uses up no retry.
        waiting = call.lacked_allowance and call.shortfalls <= _MOST_SHORTFALLS
        if not (waiting or (refused and call.failures and health.throttled(now))):
            call.failures += 1
        last_try = call.failures > self._spec.retries
        health.stop_if_down(self._spec, failure, last_try, now)
        if last_try:
            attempts = f" ({call.failures} attempts)" if call.failures > 1 else ""
            raise CallFailed(failure.cause + attempts)
        backoff = backoff_s(call.failures)
        if refused and health.proven:  # So that the retries outlast a minute's limit.
            backoff = max(backoff, 2 * health.silent_s(now))
        return max(failure.retry_after, min(backoff, _LONGEST_WAIT_S)) * _jitter.uniform(1, 1.25)
