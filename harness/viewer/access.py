"""Who may use the viewer: whoever has its address, from a page of its own."""

import secrets

from aiohttp import web

LOOPBACK = ("127.0.0.1", "localhost")


class Access:
    def __init__(self, port: int) -> None:
        self._root = f"http://{LOOPBACK[0]}:{port}/"
        self._token = secrets.token_urlsafe(24)
        self._single_use: str | None = secrets.token_urlsafe(24)
        self._cookie = f"harness-{port}"  # Browsers share cookies between ports.

    @property
    def address(self) -> str:
        return f"{self._root}?token={self._token}"

    @property
    def single_use_address(self) -> str:
        """An address that works once, since other users can read a browser's command line."""
        return f"{self._root}?token={self._single_use}"

    def refusal(self, request: web.Request) -> str | None:
        host = request.headers.get("Host", "")
        # Any port will do, for a tunnel. Another name may be a page that has pointed its own here.
        if host.partition(":")[0] not in LOOPBACK:
            return "Open the viewer as localhost or 127.0.0.1."
        if request.method == "POST" and request.headers.get("Origin") != f"http://{host}":
            return "Only the viewer's own pages may add labels."
        given = request.query.get("token", ""), request.cookies.get(self._cookie, "")
        if self._single_use and _same(given[0], self._single_use):
            self._single_use = None
        elif not any(_same(each, self._token) for each in given):
            return "Open the address that `harness view` printed. Its token changes at each start."
        return None

    def remember(self, response: web.StreamResponse) -> None:
        response.set_cookie(self._cookie, self._token, httponly=True, samesite="Lax")


def _same(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())
