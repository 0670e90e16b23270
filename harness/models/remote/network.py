"""The way to a server: through which proxy, and with which certificates."""

import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from harness.errors import user_error

_CONNECT_S = 5
_KEEP_ALIVE_S = 15


def open_session(url: str) -> aiohttp.ClientSession:
    """A session for calls to this server, with the environment's proxy and certificates."""
    try:
        address = URL(url)
    except ValueError:  # The first call reports it.
        address = URL()
    try:
        proxy = _proxy_for(address)
        is_secure = "https" in (address.scheme, proxy and proxy.scheme)
        certificates = _certificates() if is_secure else True
    except (ValueError, OSError):
        # The library's own message may show a proxy's password.
        fix = "check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
        raise user_error("a proxy or certificate setting is not valid", fix) from None
    # Connections have no limit here, since the pace is the real limit.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=certificates)
    timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_S)
    return aiohttp.ClientSession(connector=connector, timeout=timeout, proxy=proxy)


def _proxy_for(address: URL) -> URL | None:
    """aiohttp's `trust_env` lacks ALL_PROXY, and would send passwords from `.netrc`."""
    proxies = getproxies()
    given = proxies.get(address.scheme) or proxies.get("all")
    if not given or _is_exempt(address, proxies.get("no", "")):
        return None
    proxy = URL(given if "://" in given else f"http://{given}")
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise ValueError("it is no HTTP proxy")
    return proxy


def _is_exempt(address: URL, no_proxy: str) -> bool:
    """NO_PROXY may list names, addresses and networks such as 10.0.0.0/8."""
    host = address.host or ""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip(), strict=False):
                return True
    return bool(proxy_bypass(f"{host}:{address.port}"))


def _certificates() -> ssl.SSLContext:
    """Those of SSL_CERT_FILE, or else the system's, which Python alone may not find."""
    from httpx2 import create_ssl_context

    return create_ssl_context()
