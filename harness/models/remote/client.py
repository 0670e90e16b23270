"""The connection to one server: its key, its headers, and a limit on the size of a reply."""

import asyncio
import json
import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import aiohttp
import httpx2
import openai

from harness.core.calls import MAX_REPLY_BYTES, CallFailed, well_formed
from harness.errors import user_error
from harness.models.remote.errors import Transient
from harness.secrets import declare_key, scrub_message
from harness.specs.model import ModelSpec, openai_base_url

_TIMEOUT = httpx2.Timeout(None, connect=5)
_LIMITS = httpx2.Limits(max_connections=2**16, keepalive_expiry=15)  # The pace is the real limit.
_LOOKUP_S = 5
_NOT_READY = (502, 503)
_SHOWN = 500
_UNREACHABLE = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
    httpx2.InvalidURL,
    UnicodeError,  # from a host's name
)

_parsed_url = lru_cache(httpx2.URL)


class Response(NamedTuple):
    status: int
    body: Any
    """The JSON, else the text."""
    headers: Mapping[str, str] = {}
    """The names are in lower case."""


class Client:
    """Sends through the openai package's HTTP client, which handles proxies and certificates."""

    live = True
    """Whether a request is answered at once, so that a further one costs little."""

    def __init__(self, spec: ModelSpec) -> None:
        self._base_url = spec.base_url or openai_base_url()
        openai_key = spec.api_key_env == "OPENAI_API_KEY"
        self._key = _key(spec, optional=openai_key and "api.openai.com" not in self._base_url)
        self.interruptions = 0
        """How often the server was down or not ready. It may have restarted each time."""
        try:
            self._http = openai.DefaultAioHttpClient(
                timeout=_TIMEOUT, limits=_LIMITS, follow_redirects=False
            )
        except (httpx2.InvalidURL, ValueError, OSError):
            # The library's own message may show a proxy's password.
            fix = "check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
            raise user_error("a proxy or certificate setting is not valid", fix) from None
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        if openai_key and self._base_url == openai_base_url():
            headers |= {
                name: value
                for name, value in self._sdk(self._http).default_headers.items()
                if isinstance(value, str) and not name.lower().startswith("x-stainless-")
            }
        self._own_headers = headers
        self._headers = httpx2.Headers(
            headers | {"Content-Type": "application/json", "Accept-Encoding": "gzip"}
        )

    async def post(self, url: str, body: bytes) -> Response:
        return await self._send("POST", url, body)

    async def look_up(self, url: str) -> Any:
        """What a server says of itself at this URL, or None if it has nothing there.

        Raises `Transient` while the server is down or starting.
        """
        try:
            async with asyncio.timeout(_LOOKUP_S):
                response = await self._send("GET", url)
        except (TimeoutError, CallFailed, Transient) as error:
            if isinstance(error, Transient) and error.kind == "unreachable":
                raise
            return None
        if response.status in _NOT_READY:
            raise Transient("the server is not ready")
        return response.body if response.status == 200 else None

    def for_files(self) -> openai.AsyncOpenAI:
        """The same key and headers, in a client for the Files and Batch APIs."""
        sdk = self._sdk(httpx2.AsyncClient())
        # The SDK would send any server the organisation and headers in `OPENAI_` variables.
        headers: dict[str, Any] = dict.fromkeys(sdk.default_headers, openai.omit)
        headers |= {"Authorization": "Bearer unused", "Content-Type": "application/json"}
        return sdk.with_options(default_headers=headers | self._own_headers)

    def shown(self, message: str) -> str:
        """A server's message as one short line."""
        line = " ".join(scrub_message(message)[:_SHOWN].split())
        return "".join(filter(str.isprintable, well_formed(line)))

    async def close(self) -> None:
        await self._http.aclose()

    def _sdk(self, http: httpx2.AsyncClient) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(
            base_url=self._base_url, api_key=self._key or "unused", max_retries=0, http_client=http
        )

    async def _send(self, method: str, url: str, body: bytes | None = None) -> Response:
        # Not `AsyncOpenAI.post`, which takes over twice the CPU and reads a reply of any size.
        try:
            request = httpx2.Request(method, _parsed_url(url), headers=self._headers, content=body)
            response = await self._http.send(request, stream=True)
            content = await _read(response)
        except (httpx2.HTTPError, aiohttp.ClientError, OSError, *_UNREACHABLE) as error:
            self.interruptions += 1
            # Only aiohttp's own error tells a connection that broke from one that never opened.
            cause = error.__cause__ if isinstance(error, httpx2.TransportError) else error
            if isinstance(cause, _UNREACHABLE):
                raise Transient(self.shown(str(error)), "unreachable") from None
            raise Transient(self.shown(f"the connection broke: {error}"), billed=True) from None
        if response.status_code in _NOT_READY:
            self.interruptions += 1
        headers = {
            name.decode("latin-1").lower(): value.decode("latin-1")
            for name, value in response.headers.raw
        }
        return Response(response.status_code, parse_body(content), headers)


async def _read(response: httpx2.Response) -> str:
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise CallFailed(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB", billed=True)
    finally:
        await response.aclose()
    return content.decode("utf-8-sig", "replace")


def parse_body(text: str) -> Any:
    """The JSON, else the text. Not by msgspec, which refuses an escaped lone surrogate."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _key(spec: ModelSpec, optional: bool) -> str:
    if spec.api_key_env is None:
        return ""
    declare_key(spec.api_key_env)
    key = os.environ.get(spec.api_key_env, "").strip()
    if not (key or optional):
        raise user_error(f"{spec.name} needs a key", f"export {spec.api_key_env}=YOUR_KEY")
    if not (key.isascii() and key.isprintable()):
        raise user_error(
            f"{spec.api_key_env} holds a character that no key has", "copy the key again"
        )
    return key
