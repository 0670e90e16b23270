"""The web server. Pages are made in threads, so that reading a large run holds up no other."""

import asyncio
import getpass
import socket
import sys
from collections.abc import Callable
from functools import partial
from urllib.parse import quote, unquote

from aiohttp import web
from aiohttp.typedefs import Handler

from harness.errors import HarnessError, user_error
from harness.viewer import pages
from harness.viewer.access import LOOPBACK, Access
from harness.viewer.filters import Query
from harness.viewer.folder import RunFolder
from harness.viewer.render import STATIC, render, templates, url

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
FOLDER = web.AppKey("folder", RunFolder)
ACCESS = web.AppKey("access", Access)
PAGES: dict[str, Callable[[RunFolder, str, Query], str]] = {
    "run": pages.run,
    "sample": pages.sample,
    "causes": pages.causes,
    "history": pages.history,
    "compare": pages.comparison,
    **{tab: partial(pages.queue, tab=tab) for tab in pages.QUEUES},
}
_YEAR = 365 * 24 * 3600


def serve(folder: RunFolder, port: int, announce: Callable[[Access], None]) -> None:
    app = web.Application(middlewares=[_guard])
    app[FOLDER] = folder
    app.router.add_static("/static", STATIC)
    app.router.add_get("/", _show)
    app.router.add_get("/compare", _order_runs)
    app.router.add_get("/samples/{key:.*}", _download)
    app.router.add_get(f"/{{page:{'|'.join(PAGES)}}}/{{key:.*}}", _show)
    app.router.add_post(f"/{{page:{'|'.join(pages.QUEUES)}}}/{{key:.*}}", _label)
    try:
        listener = socket.create_server((LOOPBACK[0], port))
    except OSError:
        fix = "choose another --port"
        raise user_error(f"port {port} is in use, or closed to you", fix) from None
    app[ACCESS] = Access(listener.getsockname()[1])
    # A thread that reads a large run would keep another waiting 5 ms at each of its file calls.
    sys.setswitchinterval(0.0002)
    for name in templates.list_templates():  # Compiled now, so that no page waits for that.
        templates.get_template(name)
    announce(app[ACCESS])
    web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=0.1)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    access = request.app[ACCESS]
    response: web.StreamResponse
    # The style sheet holds nothing private, and the page that refuses needs it.
    if not request.path.startswith("/static/") and (refusal := access.refusal(request)):
        response = _problem(refusal, 403)
    else:
        try:
            response = await handler(request)
        except web.HTTPException as error:
            response = _problem(error.reason, error.status)
        except Exception as error:  # A run's files can be damaged in any way.
            status = 400 if isinstance(error, HarnessError) else 500
            response = _problem(pages.explained(error), status)
        if "token" in request.query and not request.path.startswith("/static/"):
            access.remember(response)
    response.headers.update(HEADERS)
    return response


async def _show(request: web.Request) -> web.Response:
    page = PAGES.get(request.match_info.get("page", ""), pages.runs)
    named = request.query.get("who", "").strip()
    who = named or unquote(request.cookies.get("who", "")).strip() or _user()
    query = {"second": request.cookies.get("second", ""), **request.query, "who": who}
    key = request.match_info.get("key", "")
    response = _html(await asyncio.to_thread(page, request.app[FOLDER], key, query))
    return _remembering(named, response) if named else response


async def _download(request: web.Request) -> web.Response:
    folder = request.app[FOLDER]
    key = request.match_info["key"]
    body = await asyncio.to_thread(pages.exported_samples, folder, key, request.query)
    headers = {"Content-Disposition": 'attachment; filename="samples.jsonl"'}
    return web.Response(body=body, content_type="application/jsonl", headers=headers)


async def _order_runs(request: web.Request) -> web.Response:
    """The older run is the baseline."""
    keys = request.query.getall("run", [])
    folder = request.app[FOLDER]
    if len(keys) != 2:
        raise user_error("a comparison takes two runs", "tick two in the list")
    baseline, candidate = sorted(keys, key=lambda key: folder.entry(key).started)
    return _go_to(url("compare", candidate, baseline=baseline))


async def _label(request: web.Request) -> web.Response:
    form = {**request.query, **{name: str(v) for name, v in (await request.post()).items()}}
    tab, key = request.match_info["page"], request.match_info["key"]
    then = await asyncio.to_thread(pages.save_label, request.app[FOLDER], key, form, tab)
    return _remembering(form["who"].strip(), _go_to(then))


def _remembering(who: str, response: web.Response) -> web.Response:
    response.set_cookie("who", quote(who, safe=""), max_age=_YEAR, samesite="Lax")
    return response


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # A container may have no name for its user.
        return "me"


def _go_to(address: str) -> web.Response:
    return web.Response(status=303, headers={"Location": address})


def _problem(text: str, status: int) -> web.Response:
    return _html(render("problem", problem=text), status)


def _html(page: str, status: int = 200) -> web.Response:
    body = page.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")
