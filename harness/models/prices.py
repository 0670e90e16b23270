"""What a call costs."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache

from harness.core.messages import Prompt, as_messages, content_text
from harness.specs.model import ModelSpec

SHORTEST_CACHED = 1024
"""Providers cache no prompt with fewer tokens."""
_TOGETHER = "https://api.together.ai", "https://api.together.xyz"
"""Its address, and the older one that the price list has."""

# Nobody else can host these, so at an unknown address they are the maker's, behind a proxy.
_CLOSED_WEIGHTS = re.compile(r"(ft:)?(gpt-\d|chatgpt-|o\d(-|$)|claude-|gemini-)")


def cost_usd(
    spec: ModelSpec,
    input_tokens: int | None,
    output_tokens: int | None,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
    service_tier: str | None = None,
) -> float | None:
    """The call's cost, or None if the price or a token count is unknown.

    The cached tokens are part of the input.
    """
    if spec.provider == "hf":
        return 0.0
    if input_tokens is None or output_tokens is None:
        return None
    if spec.price:
        return (input_tokens * spec.price.input + output_tokens * spec.price.output) / 1e6
    model = spec.model.removeprefix("models/")  # Gemini takes its names with or without this.
    provider = None if spec.provider == "ollama" else _listed_under(spec.base_url, model)
    if provider is None:
        return None
    reads = min(cache_read_tokens, input_tokens)
    counts = input_tokens, output_tokens, reads, min(cache_write_tokens, input_tokens - reads)
    tier = service_tier or str(spec.params.get("service_tier") or "")
    return _list_price(provider, model, counts, tier, int(time.time() // 60))


def highest_cost_usd(
    spec: ModelSpec, input_tokens: int | None, output_tokens: int | None
) -> float | None:
    """A provider may write a long prompt to its cache, which can cost more than plain input."""
    written = input_tokens if input_tokens and input_tokens >= SHORTEST_CACHED else 0
    return cost_usd(spec, input_tokens, output_tokens, cache_write_tokens=written)


def estimate_tokens(prompt: Prompt) -> int:
    """About four bytes a token, and four tokens of framing a message."""
    texts = (content_text(message.get("content")) for message in as_messages(prompt))
    return sum(4 + len(text.encode(errors="replace")) // 4 for text in texts)


@cache
def _listed_under(url: str | None, model: str) -> str | None:
    """The provider whose entry in genai-prices has this model."""
    closed = _CLOSED_WEIGHTS.match(model)
    if not url or not (closed or url.startswith("https:")):
        return None  # No provider is listed under plain HTTP, so the import is saved.
    from genai_prices import Usage, calc_price

    url = url.replace(*_TOGETHER)
    addresses = (url, None) if closed else (url,)
    for address in addresses:
        with suppress(LookupError):
            return calc_price(Usage(), model, provider_api_url=address).provider.id
    return None


@lru_cache(maxsize=1024)
def _list_price(
    provider: str, model: str, counts: tuple[int, int, int, int], tier: str, minute: int
) -> float:
    """Remembered for a minute only, as some prices change with the time of day."""
    from genai_prices import Usage, calc_price

    names = "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"
    price = calc_price(
        Usage(**dict(zip(names, counts, strict=True))),
        model,
        provider_id=provider,
        genai_request_timestamp=datetime.fromtimestamp(60 * minute, UTC),
        price_context={"service_tier": tier} if tier else None,
    )
    return float(price.total_price)
