"""Specs to models, with all that a run's models share: clients, pace, cache and budget."""

from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec.structs import replace

from harness.core.calls import Call, Model, Reply, Request, Role, without_secrets
from harness.errors import user_error
from harness.models.budget import Budget, Meter, Metered, unmetered
from harness.models.cache import Cache, Cached
from harness.models.function import FunctionModel, find_function, is_nameless
from harness.models.remote.connections import Connections
from harness.models.remote.prompt_cache import SharedStarts
from harness.models.weights import LocalWeights, SameWeights, ServedWeights, Weights
from harness.secrets import scrub_value
from harness.specs.base import Params
from harness.specs.model import ModelSpec

if TYPE_CHECKING:
    from harness.models.local.model import LocalModel

CacheMode = Literal["judge", "all", "off"]
_FUNCTION_CALLS = 16


class Host(Protocol):
    """Runs a provider's models in place of the pool, as Ray's workers do."""

    window: int
    """The samples that its models need in flight."""

    def open(self, spec: ModelSpec) -> Model: ...


Detour = Callable[[Model, ModelSpec, Meter], Model]
"""Stands between the cache and a paid model, as batches do. It charges what it answers itself."""


class ModelPool:
    def __init__(
        self,
        *,
        cache: CacheMode = "judge",
        concurrency: int | None = None,
        budget: Budget | None = None,
        functions: Mapping[str, Callable[..., Any]] = {},
        hosts: Mapping[str, Host] = {},
        detour: Detour | None = None,
        is_for_a_run: bool = True,
    ) -> None:
        """`hosts` are by provider. Outside a run, a server may change its weights at any time."""
        self._is_for_a_run = is_for_a_run
        self._hosts = hosts
        self._detour = detour
        self.cache_mode = cache
        self._concurrency = concurrency
        self._given = functions
        self._budget = budget or Budget()
        self._cache: Cache | None = None
        self._opened: dict[tuple[str, Role, CacheMode], Model] = {}
        self._connections = Connections(concurrency)
        self._weights: dict[tuple[str, str | None, str], Weights] = {}
        self._functions: dict[str, FunctionModel] = {}
        self._locals: dict[str, LocalModel] = {}

    def open(self, spec: ModelSpec, role: Role, cache: CacheMode | None = None) -> Model:
        """`cache` takes the place of the pool's own mode."""
        key = (repr(spec), role, cache or self.cache_mode)
        if key not in self._opened:
            self._opened[key] = self._wrapped(spec, role, cache or self.cache_mode)
        return self._opened[key]

    async def ask_judge(
        self, spec: ModelSpec, request: Request, cache: CacheMode | None = None
    ) -> Call:
        """Calls a judge from outside a run, so the call is not journalled."""
        return Call(spec.name, request.prompt, await self.open(spec, "judge", cache).reply(request))

    async def identity(self, spec: ModelSpec) -> str:
        """A digest of what tells this model's weights from others. Empty if nothing does."""
        weights = await self._weights_of(spec).identity()
        return weights and sha256(weights.encode(errors="replace")).hexdigest()[:16]

    async def load(self, note: Callable[[str], None]) -> None:
        """Loads the `hf:` models now, which otherwise wait for their first call."""
        for name, local in self._locals.items():
            note(f"Loading {name}.")
            await local.load()

    @property
    def window(self) -> int:
        """The samples that the runner should have in flight now."""
        samples = self._connections.window
        samples += sum(model.window for model in self._functions.values())
        samples += sum(model.window for model in self._locals.values())
        samples += max((host.window for host in self._hosts.values()), default=0)
        return int(min(samples, self._budget.window))

    def stop(self) -> None:
        """The calls that have not been sent yet raise `Deferred`. Those in flight go on."""
        self._budget.stop()

    async def close(self) -> None:
        if self._cache:
            self._cache.close()
        await self._connections.close()
        for local in self._locals.values():
            await local.close()

    def _wrapped(self, spec: ModelSpec, role: Role, cache: CacheMode) -> Model:
        # A chain of thought pays through the models that it opens.
        free = spec.provider == "hf" or spec.is_chain or unmetered(spec)
        model = self._without_server(spec, role) if free else self._paid(spec, role)
        model = _Scrubbed(model) if role == "judge" else model
        users_code = spec.provider in ("py", "completion_fn")
        wanted = cache == "all" or (cache == role and not users_code)
        if wanted and not is_nameless(spec):
            self._cache = self._cache or Cache()
            model = Cached(model, spec, self._cache, self._weights_of(spec).identity)
        return _WithParams(_ShownNoSecret(model) if role == "judge" else model, spec)

    def _paid(self, spec: ModelSpec, role: Role) -> Model:
        meter = self._budget.meter(spec)
        model: Model
        if spec.is_users_code:
            model = Metered(self._without_server(spec, role), meter)
        else:
            model = SameWeights(self._connections.open(spec, role, meter), self._weights_of(spec))
            model = SharedStarts(model) if role == "judge" else model
        return self._detour(model, spec, meter) if self._detour else model

    def _without_server(self, spec: ModelSpec, role: Role) -> Model:
        if spec.provider in self._hosts:
            return self._hosts[spec.provider].open(spec)
        if spec.provider == "completion_fn":
            from harness.compat.completion_fn import open_completion_fn

            return open_completion_fn(spec, lambda inner: self.open(inner, role))
        return self._local(spec) if spec.provider == "hf" else self._function(spec)

    def _weights_of(self, spec: ModelSpec) -> Weights:
        key = (spec.provider, spec.base_url, spec.model)
        if key not in self._weights:
            if spec.provider == "hf":
                self._weights[key] = LocalWeights(spec)
            elif spec.provider in ("py", "completion_fn"):
                self._weights[key] = Weights()
            else:
                client = self._connections.client(spec)
                self._weights[key] = ServedWeights(spec, client, must_stay=self._is_for_a_run)
        return self._weights[key]

    def _function(self, spec: ModelSpec) -> Model:
        if spec.name not in self._functions:
            function = find_function(spec.model, self._given)
            concurrency = spec.ceiling(self._concurrency) or _FUNCTION_CALLS
            self._functions[spec.name] = FunctionModel(spec, function, concurrency)
        return self._functions[spec.name]

    def _local(self, spec: ModelSpec) -> Model:
        from harness.models.local.model import LocalModel

        if spec.model not in self._locals:
            self._locals[spec.model] = LocalModel(spec.but(params={}))
        return self._locals[spec.model]


class _Scrubbed:
    """Removes secrets from a judge's reply, which may echo a header."""

    def __init__(self, model: Model) -> None:
        self._model = model

    async def reply(self, request: Request) -> Reply:
        return without_secrets(await self._model.reply(request))


class _ShownNoSecret:
    """A judge reads stored answers and other data, which may hold a secret."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def reply(self, request: Request) -> Awaitable[Reply]:
        return self._model.reply(replace(request, prompt=scrub_value(request.prompt)))


class _WithParams:
    """Puts a model's own parameters over the request's."""

    def __init__(self, model: Model, spec: ModelSpec) -> None:
        self._model = model
        self._params = _checked(spec.params)

    def reply(self, request: Request) -> Awaitable[Reply]:
        if request.params or self._params:
            request = replace(request, params=_checked(request.params) | self._params)
        return self._model.reply(request)


def _checked(params: Params) -> Params:
    """The token limit under one name, so that either spelling overrides the other."""
    for name in ("model", "messages", "prompt", "stream"):
        if params.get(name):
            raise user_error(
                f"{name!r} cannot be a model's parameter", "remove it; the harness sets it"
            )
    return {"max_tokens" if n == "max_completion_tokens" else n: v for n, v in params.items()}
