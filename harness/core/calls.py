"""What a model is asked, and what it answers."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct, json
from msgspec.structs import astuple, replace

from harness.core.messages import Message, Prompt, ToolCall
from harness.secrets import holds_secret, scrub_json, scrub_message

Role = Literal["model", "judge"]

MAX_REPLY_BYTES = 32 * 2**20


class Account(NamedTuple):
    """Where a call's cost is entered: the ledger of a run's folder, under a role and a model."""

    folder: Path
    role: Role
    model: str


class Request(Struct):
    prompt: Prompt
    params: dict[str, Any] = {}
    """Set by the user. A model that refuses one stops the run."""
    defaults: dict[str, Any] = {}
    """Chosen by the harness. They yield to `params`, and a refused one is left out."""
    choices: tuple[str, ...] = ()
    """A judge's choices. A local model picks among them by likelihood; others ignore them."""
    draw: tuple[int, int] = (0, 0)
    """The sample's repeat and the answer's number: equal prompts that must not share a reply."""
    occurrence: int = 0
    """How many earlier samples ask the same. Each keeps its own sampled reply in the cache."""
    id: str = ""
    """Names the call within its run, the same way each time that the run comes to it."""
    sample: dict[str, Any] = {}
    """The sample's fields, for a `py:` model that asks for them."""
    reusable: "Callable[[Reply], bool] | None" = None
    """Whether a reply is worth keeping. The cache neither stores nor reuses one that is not."""
    account: Account | None = None
    family: str = ""
    """The same for all calls that one sample of a run makes."""
    shared_start: int | None = None
    """How many of the prompt's characters a provider is to cache. None leaves that to it."""

    def __reduce__(self) -> tuple[type["Request"], tuple[Any, ...]]:
        """Another process has no cache, and `reusable` may not be picklable."""
        return Request, astuple(replace(self, reusable=None, account=None))

    @property
    def content(self) -> dict[str, Any]:
        """What the cache and the journal know a request by. Stored keys depend on this form."""
        return {
            "prompt": self.prompt,
            "params": self.params,
            "defaults": self.defaults,
            "choices": self.choices,
            "draw": self.draw,
        }

    @property
    def role(self) -> Role:
        return self.account.role if self.account else "model"

    @property
    def token_limit(self) -> int | None:
        limit = self.params.get("max_tokens", self.defaults.get("max_tokens"))
        return limit if isinstance(limit, int) and limit > 0 else None

    def without_default_limit(self) -> "Request":
        """A limit that was chosen for a bare answer leaves no room to reason."""
        return replace(self, defaults={k: v for k, v in self.defaults.items() if k != "max_tokens"})


class Token(Struct, array_like=True):
    text: str
    alternatives: dict[str, float]
    """The likeliest texts at this place, with their log-probabilities."""


class Reply(Struct, omit_defaults=True):
    text: str
    cut_off: bool = False
    """The token limit ended it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    cached: bool = False
    dropped: tuple[str, ...] = ()
    """The request's `defaults` that the model refused."""
    tokens: tuple[Token, ...] = ()
    """Present where the request asked for `logprobs` and the model gave them."""
    reasoning: str = ""
    """What the model thought before it answered. It is no part of `text`."""
    tool_calls: list[ToolCall] = []
    messages: list[Message] = []
    """The conversation that an app returned in place of a single reply."""
    fields: dict[str, Any] = {}
    """What else an app returned, such as the `context` that it retrieved."""
    latency_s: float | None = None
    """How long the successful attempt took, without our queues. A batch's replies have none."""
    served: str = ""
    """The model that the server says it used."""
    scrubbed: bool = False
    """A secret was removed from it."""

    def __eq__(self, other: object) -> bool:
        """The same reply is equal however long it took, so the records of two runs compare."""
        if not isinstance(other, Reply):
            return False
        return astuple(replace(other, latency_s=None)) == astuple(replace(self, latency_s=None))


class Call(Struct):
    """One request and its reply, as a record keeps them."""

    model: str
    prompt: Prompt
    reply: Reply


class Failure(Exception):
    """An attempt that gave no usable reply."""

    billed: Reply | bool = False
    """The usage that the server reported for it, or True if it may have cost an unknown amount."""


class CallFailed(Failure):
    """This call has no reply. It fails its sample, and the run goes on."""

    def __init__(self, cause: str, billed: Reply | bool = False) -> None:
        super().__init__(scrub_message(cause))
        self.billed = billed


class Deferred(Exception):
    """The reply comes later, or in the next run. Its sample stays unrun until then."""


class BudgetSpent(Exception):
    """Names a call that could pass `--max-cost`. Its sample stays unrun, and the run ends."""


def without_secrets(reply: Reply) -> Reply:
    """The reply with secrets removed. Its tokens go too, since they spell a secret out."""
    if not holds_secret(reply):
        return reply
    clean = json.decode(scrub_json(json.encode(reply)), type=Reply)
    return replace(clean, tokens=(), scrubbed=True)


def seconds_since(started: float) -> float:
    """The time since `started`, rounded to the millisecond.

    `started` is from `time.perf_counter`.
    """
    return round(time.perf_counter() - started, 3)


def well_formed(text: str) -> str:
    """The text without lone surrogates, which no file can hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Model(Protocol):
    def reply(self, request: Request) -> Awaitable[Reply]:
        """Raises `CallFailed`, `BudgetSpent`, or `HarnessError` where no call can succeed."""
