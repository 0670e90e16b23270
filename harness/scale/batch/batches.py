"""`--batch`: a model that answers from finished batches, and queues the calls that they lack."""

from collections.abc import Callable, Collection
from copy import copy
from hashlib import blake2b
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from harness.core.calls import CallFailed, Deferred, Failure, Model, Reply, Request
from harness.models.budget import Budget, Meter
from harness.models.prices import estimate_tokens
from harness.models.remote.client import Client, Response, parse_body
from harness.models.remote.endpoint import Endpoint, Quirks
from harness.models.remote.errors import Transient
from harness.models.remote.prompt_cache import with_nothing_cached
from harness.scale.batch.api import SCRUBBED, BatchApi
from harness.scale.batch.calls import BATCH_PROVIDERS, PRICE_SHARE, Calls
from harness.scale.batch.trials import Trials
from harness.specs.model import ModelSpec

Mode = Literal["queue", "count", "live"]
"""What becomes of a call that has no result: it joins a batch, waits, or is sent at once."""

_ATTEMPTS = 3


class Batches:
    """What a run's batched models share."""

    def __init__(
        self,
        path: Path,
        budget: Budget,
        note: Callable[[str], None],
        new_limit_field: Collection[str],
    ) -> None:
        """`new_limit_field` names the models for which the user wrote `max_completion_tokens`."""
        self.calls = Calls(path)
        self.budget = budget
        self.note = note
        self.models: dict[str, _Results] = {}
        self.mode: Mode = "count"
        self.over_cap = False
        """This pass has left out a call that did not fit under `--max-cost`."""
        self.trials = Trials(self.calls, new_limit_field)

    def wrap(self, live: Model, spec: ModelSpec, meter: Meter) -> Model:
        if spec.provider not in BATCH_PROVIDERS:
            if spec.base_url:
                self.note(f"{spec.name} is called live, as only OpenAI's Batch API is supported.")
            return _Live(live, self)
        if spec.name not in self.models:
            self.models[spec.name] = _Results(spec, self)
        return _Batched(live, spec, meter, self)

    async def close(self) -> None:
        for results in self.models.values():
            await results.api.close()
            await results.close()


class _Live:
    """Spends nothing while the cost of the last round is still being counted."""

    def __init__(self, model: Model, batches: Batches) -> None:
        self._model = model
        self._batches = batches

    async def reply(self, request: Request) -> Reply:
        if self._batches.mode == "count":
            raise Deferred
        return await self._model.reply(request)


class _NoResult(Exception):
    pass


class _Results(Client):
    """A client that looks requests up in finished batches, so results are read as live replies."""

    live = False
    call_id: str
    custom_id: str
    route: str
    body: bytes
    attempts: int
    is_scrubbed: bool
    """These five describe the call's latest request."""

    def __init__(self, spec: ModelSpec, batches: Batches) -> None:
        super().__init__(spec)
        self._calls = batches.calls
        self._root = urlsplit(spec.url("")).path
        self.api = BatchApi(spec, self, batches.calls, batches.note)

    def for_call(self, request: Request) -> Self:
        own = copy(self)
        own.call_id = request.id
        return own

    async def post(self, url: str, body: bytes) -> Response:
        self.route = "/v1/" + urlsplit(url).path.removeprefix(self._root)
        self.body = body
        self.custom_id = blake2b(self.call_id.encode() + body, digest_size=16).hexdigest()
        status, result, self.attempts = self._calls.find(self.custom_id) or (None, "", 0)
        if status is None:
            raise _NoResult
        answer = parse_body(result)
        self.is_scrubbed = isinstance(answer, dict) and SCRUBBED in answer
        return Response(status, answer)


class _Batched:
    def __init__(self, live: Model, spec: ModelSpec, meter: Meter, batches: Batches) -> None:
        self._live = live
        self._spec = spec
        self._meter = meter
        self._batches = batches
        self._results = batches.models[spec.name]

    async def reply(self, request: Request) -> Reply:
        batches = self._batches
        spec = self._spec
        # A batch's calls run in any order, so what one wrote to the cache might never be read.
        batched = with_nothing_cached(request) if request.role == "judge" else request
        is_untried = batches.mode == "queue" and not batches.trials.find(spec, batched)
        if is_untried and (reply := await batches.trials.make(spec, self._meter, batched)):
            return reply
        if trial := batches.trials.find(spec, batched):
            results = self._results.for_call(batched)
            if reply := trial.reply_to(batched) or await self._read(batched, results, trial.quirks):
                return reply
            if batches.mode == "queue":
                await self._queue(batched, results, trial.quirks)
        if batches.mode == "live":
            return await self._live.reply(request)
        raise Deferred

    async def _read(self, request: Request, results: _Results, quirks: Quirks) -> Reply | None:
        """The call's reply, or None if it has to be sent, for the first time or again."""
        try:
            reply = await Endpoint(self._spec, results, quirks).reply(request)
        except _NoResult:
            pass
        except Failure as failure:
            if isinstance(failure.billed, Reply):
                self._charge(request, failure.billed, results)
            if not isinstance(failure, Transient):
                raise
            if results.attempts >= _ATTEMPTS:
                raise CallFailed(f"{failure.cause} (in {results.attempts} batches)") from None
        else:
            self._charge(request, reply, results)
            return replace(reply, tokens=(), scrubbed=True) if results.is_scrubbed else reply
        return None

    def _charge(self, request: Request, reply: Reply, results: _Results) -> None:
        reply.cost_usd = reply.cost_usd and reply.cost_usd * PRICE_SHARE
        # Each pass reads a result again until its sample has moved on.
        if self._batches.calls.mark_charged(results.custom_id, results.attempts):
            self._meter.charge(request, reply, price_share=PRICE_SHARE)

    async def _queue(self, request: Request, results: _Results, quirks: Quirks) -> None:
        batches = self._batches
        spec = self._spec
        if "max_tokens" in quirks.refused:
            request = request.without_default_limit()
        if not await batches.budget.hold_for_batch(self._meter, request, PRICE_SHARE):
            batches.over_cap = True
            return
        head = {"custom_id": results.custom_id, "method": "POST", "url": results.route}
        line = msgspec.json.encode(head | {"body": msgspec.Raw(results.body)}) + b"\n"
        batches.calls.queue(results.custom_id, spec.name, estimate_tokens(request.prompt), line)
