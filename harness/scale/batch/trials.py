"""Learns what a model refuses from one live call, since a refused batch would lose a round."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from harness.core.calls import CallFailed, Reply, Request, without_secrets
from harness.core.identity import digest
from harness.models.budget import Meter
from harness.models.remote.connections import Connections
from harness.models.remote.endpoint import Quirks
from harness.models.remote.errors import PromptRefused
from harness.models.remote.prompt_cache import CACHE_OPTIONS
from harness.scale.batch.calls import Calls
from harness.specs.model import ModelSpec


class BatchTrial(msgspec.Struct):
    quirks: Quirks
    call: str = ""
    reply: Reply | None = None
    """Kept because a chain of thought repeats its first call in each pass."""

    def reply_to(self, request: Request) -> Reply | None:
        return self.reply if self.call == _call(request) else None


class Trials:
    """One for each model and set of settings, so that a later one changes no submitted body."""

    def __init__(self, calls: Calls, new_limit_field: Collection[str]) -> None:
        """`new_limit_field` names the models for which the user wrote `max_completion_tokens`."""
        self._calls = calls
        self._new_limit_field = new_limit_field
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._trials: dict[str, BatchTrial] = {}
        for key, stored in calls.dialects():
            if "quirks" in (fields := msgspec.json.decode(stored)):
                self._trials[key] = msgspec.convert(fields, BatchTrial)
            else:  # Earlier releases kept the bare quirks, under the model's name.
                self._trials[key] = _untried(msgspec.convert(fields, Quirks))

    def find(self, spec: ModelSpec, request: Request) -> BatchTrial | None:
        return self._trials.get(spec.name) or self._trials.get(_key(spec, request))

    async def make(self, spec: ModelSpec, meter: Meter, request: Request) -> Reply | None:
        """The live reply, or None if this call is to join a batch. Then `find` has its trial."""
        key = _key(spec, request)
        async with self._turns[key]:
            if key in self._trials:
                return None
            self._trials[key], reply = await self._try_live(spec, meter, request)
            self.save()
            return reply

    def save(self) -> None:
        """A later process must write the same bodies, or it would not find their results."""
        self._calls.save_dialects({k: msgspec.json.encode(t) for k, t in self._trials.items()})

    async def _try_live(
        self, spec: ModelSpec, meter: Meter, request: Request
    ) -> tuple[BatchTrial, Reply | None]:
        connections = Connections(concurrency=1)  # Its own, so that no other call adds a quirk.
        try:
            model = connections.open(spec, request.role, meter)
            quirks = connections.quirks(spec)
            if spec.name in self._new_limit_field:
                quirks.limit_field = "max_completion_tokens"
            # One call's latency says nothing of a batched run.
            reply = replace(await model.reply(request), latency_s=None)
        except CallFailed as failure:
            if failure.billed or isinstance(failure, PromptRefused):
                raise  # This sample is at fault, so the next call is the trial.
            return _untried(quirks), None  # Azure's batch deployments take no live call.
        finally:
            await connections.close()
        return BatchTrial(quirks, _call(request), without_secrets(reply)), reply


def _untried(quirks: Quirks) -> BatchTrial:
    """The cache settings are not worth the risk of a lost round."""
    quirks.refused.add(CACHE_OPTIONS)
    return BatchTrial(quirks)


def _key(spec: ModelSpec, request: Request) -> str:
    """A word counts, as `reasoning_effort: none` does. Tools and schemas may vary by sample."""
    settings = request.defaults | request.params
    words = {name: value for name, value in settings.items() if isinstance(value, str)}
    has_cache_settings = request.shared_start is not None
    return digest(spec.name, sorted(settings), sorted(words.items()), has_cache_settings)


def _call(request: Request) -> str:
    return digest(request.id, request.prompt)
