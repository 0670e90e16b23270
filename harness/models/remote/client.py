"""The connection to one server: its key, its headers, and a limit on the size of a reply."""

import asyncio
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import aiohttp

from harness.core.calls import MAX_REPLY_BYTES, CallFailed, well_formed
from harness.errors import user_error
from harness.models.remote.errors import Transient
from harness.models.remote.network import open_session
from harness.secrets import declare_key, scrub_message
from harness.specs.model import ModelSpec, openai_base_url

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_HEADER_VARIABLES = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS")
_COMMON_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "gzip",
    "Content-Type": "application/json",
    "User-Agent": "judge-harness",
}
_LOOKUP_S = 5
_NOT_READY = (502, 503)
_SHOWN = 500
_UNREACHABLE = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
    UnicodeError,  # from a host's name
)


class Response(NamedTuple):
    status: int
    body: Any
    """The JSON, else the text."""
    headers: Mapping[str, str] = {}
    """The names are in lower case."""


class Client:
    """Sends with aiohttp. The openai package is slow to import, and takes more CPU for a call."""

    live = True
    """Whether a request is answered at once, so that a further one costs little."""

    def __init__(self, spec: ModelSpec) -> None:
        self._base_url = spec.base_url or openai_base_url()
        openai_key = spec.api_key_env == "OPENAI_API_KEY"
        self._key = _key(spec, optional=openai_key and "api.openai.com" not in self._base_url)
        self.interruptions = 0
        """How often the server was down or not ready. It may have restarted each time."""
        self._own_headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        is_openais_own = openai_key and self._base_url == openai_base_url()
        if is_openais_own and any(map(os.environ.get, _HEADER_VARIABLES)):
            self._own_headers |= {
                name: value
                for name, value in self._sdk().default_headers.items()
                if isinstance(value, str) and not name.lower().startswith("x-stainless-")
            }
        self._headers = _COMMON_HEADERS | self._own_headers
        self._session = open_session(self._base_url)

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

    def for_files(self) -> "AsyncOpenAI":
        """The same key and headers, in a client for the Files and Batch APIs."""
        from openai import omit

        sdk = self._sdk()
        # The SDK would send any server the organisation and headers in `OPENAI_` variables.
        headers: dict[str, Any] = dict.fromkeys(sdk.default_headers, omit)
        headers |= {"Authorization": "Bearer unused", "Content-Type": "application/json"}
        return sdk.with_options(default_headers=headers | self._own_headers)

    def shown(self, message: str) -> str:
        """A server's message as one short line."""
        line = " ".join(scrub_message(message)[:_SHOWN].split())
        return "".join(filter(str.isprintable, well_formed(line)))

    async def close(self) -> None:
        await self._session.close()

    def _sdk(self) -> "AsyncOpenAI":
        from httpx2 import AsyncClient
        from openai import AsyncOpenAI

        key = self._key or "unused"
        return AsyncOpenAI(
            base_url=self._base_url, api_key=key, max_retries=0, http_client=AsyncClient()
        )

    async def _send(self, method: str, url: str, body: bytes | None = None) -> Response:
        try:
            async with self._session.request(
                method, url, headers=self._headers, data=body, allow_redirects=False
            ) as response:
                content = await _read(response)
        except (aiohttp.ClientError, OSError, *_UNREACHABLE) as error:
            self.interruptions += 1
            if isinstance(error, _UNREACHABLE):
                raise Transient(self.shown(str(error)), "unreachable") from None
            raise Transient(self.shown(f"the connection broke: {error}"), billed=True) from None
        if response.status in _NOT_READY:
            self.interruptions += 1
        headers = {name.lower(): value for name, value in response.headers.items()}
        return Response(response.status, parse_body(content), headers)


async def _read(response: aiohttp.ClientResponse) -> str:
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise CallFailed(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB", billed=True)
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
