"""What a run's calls to servers share: a client for each account, and a pace for each model."""

import asyncio
import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.core.calls import Model, Role
from harness.models.budget import Meter
from harness.models.prices import cost_usd
from harness.models.remote.health import Health
from harness.models.remote.pace import MIN_OPEN, START, Pace, window
from harness.models.remote.retry import Retrying
from harness.models.remote.throttle import Lane, Throttle
from harness.specs.model import ModelSpec

if TYPE_CHECKING:
    from harness.models.remote.client import Client
    from harness.models.remote.endpoint import Quirks

_MOST_OPEN = 1024


@dataclass
class _Remote:
    throttle: Throttle
    lane: Lane
    health: Health
    quirks: "Quirks"


class Connections:
    def __init__(self, concurrency: int | None) -> None:
        self._concurrency = concurrency
        self._clients: dict[tuple[str | None, str | None], Client] = {}
        self._throttles: dict[str | None, Throttle] = {}
        self._remotes: dict[tuple[str | None, str], _Remote] = {}

    @property
    def window(self) -> int:
        """The samples that these models need in flight now."""
        return window([remote.lane.pace for remote in self._remotes.values()])

    def client(self, spec: ModelSpec) -> "Client":
        from harness.models.remote.client import Client

        account = (spec.base_url, spec.api_key_env)
        if account not in self._clients:
            self._clients[account] = Client(spec)
        return self._clients[account]

    def open(self, spec: ModelSpec, role: Role, meter: Meter) -> Model:
        from harness.models.remote.endpoint import Endpoint, Quirks

        client = self.client(spec)
        address = (spec.base_url, spec.model)
        if address not in self._remotes:
            start = MIN_OPEN if spec.provider == "ollama" else START
            pace = Pace(self._concurrency or _most_sockets(), spec.timeout_s, start)
            throttle = self._throttles.setdefault(spec.base_url, Throttle())
            self._remotes[address] = _Remote(throttle, throttle.add_lane(pace), Health(), Quirks())
            # The price list takes a while to import, which is free while the first call is out.
            asyncio.get_running_loop().call_later(0.25, cost_usd, spec, 0, 0)
        remote = self._remotes[address]
        lane = remote.lane
        lane.pace.ceiling = min(lane.pace.ceiling, spec.concurrency or lane.pace.ceiling)
        lane.requests.per_minute = min(lane.requests.per_minute, spec.rpm or math.inf)
        lane.tokens.per_minute = min(lane.tokens.per_minute, spec.tpm or math.inf)
        endpoint = Endpoint(spec, client, remote.quirks)
        return Retrying(endpoint, spec, role, remote.throttle, lane, remote.health, meter)

    def quirks(self, spec: ModelSpec) -> "Quirks":
        """The model must have been opened."""
        return self._remotes[spec.base_url, spec.model].quirks

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


def _most_sockets() -> int:
    """Leaves file descriptors for a second model, and for the run's own files."""
    descriptors = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return min(_MOST_OPEN, descriptors // 3) if descriptors > 0 else _MOST_OPEN
