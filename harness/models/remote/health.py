"""Tells a model that is down, which stops the run, from samples that fail for their own reasons."""

import math

from harness.errors import HarnessError, Problem
from harness.models.remote.errors import Transient
from harness.specs.model import ModelSpec

_CONNECT_PATIENCE_S = 1.5
_PATIENCE_S = 20
_PROVEN_PATIENCE_S = 90
"""For a model that has replied: long enough to sit out a limit that is counted by the minute."""
_WITNESSES = 8
"""Fewer calls than this, all failing, may fail because of their samples."""


class ModelDown(HarnessError):
    """The server cannot be reached, or fails every call."""


class Health:
    """How a model has fared since its last reply."""

    def __init__(self) -> None:
        self.replies = 0
        self._failing_since = math.inf
        self._witnesses: set[object] = set()
        """The calls whose failures count against the model."""

    @property
    def proven(self) -> bool:
        return self.replies > 0

    @property
    def failing(self) -> bool:
        return len(self._witnesses) >= _WITNESSES

    def silent_s(self, now: float) -> float:
        return now - self._failing_since

    def replied(self) -> None:
        self.replies += 1
        self._failing_since = math.inf
        self._witnesses.clear()

    def failed(self, call: object, replies_before: int, failure: Transient, now: float) -> None:
        """`replies_before` is the count of replies when the call was first sent.

        A run's last calls are those that always fail, so a call that others have overtaken is no
        witness. A refused one is, since a refusal does not depend on the sample.
        """
        self._failing_since = min(self._failing_since, now)
        is_witness = replies_before == self.replies or failure.kind == "refused"
        if is_witness and not self.failing:
            self._witnesses.add(call)

    def throttled(self, now: float) -> bool:
        """Whether a model that works is failing everyone, for no longer than a limit may last."""
        return self.proven and len(self._witnesses) > 2 and self.silent_s(now) < _PROVEN_PATIENCE_S

    def stop_if_down(self, spec: ModelSpec, failure: Transient, last_try: bool, now: float) -> None:
        at = f"{spec.name} at {spec.base_url}"
        silent_s = self.silent_s(now)
        lasting = silent_s > _CONNECT_PATIENCE_S
        # A server that has replied may be restarting, so it gets all the retries.
        given_up = (last_try and lasting) if self.proven else (last_try or lasting)
        if failure.kind == "unreachable" and given_up:
            fix = "start the server, or check the base URL and the network"
            raise ModelDown(Problem(f"cannot reach {at}: {failure.cause}", fix))
        patience = (_PROVEN_PATIENCE_S if self.proven else _PATIENCE_S) + failure.retry_after
        fix = "check the provider's status and the account's limits, then resume"
        if failure.kind == "timeout":  # The server may still be working off abandoned calls.
            patience += 2 * spec.timeout_s
            fix = "check the provider's status, or raise the model's timeout_s, then resume"
        if self.failing and silent_s > patience:
            cause = f"{at} failed every call for {silent_s:.0f} s: {failure.cause}"
            raise ModelDown(Problem(cause, fix))
