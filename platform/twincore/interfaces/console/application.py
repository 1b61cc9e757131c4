"""The console's addresses."""

from functools import partial
from hashlib import sha256
from importlib import resources

from fastapi import FastAPI, Request, Response

from twincore.engine.service import Service
from twincore.errors import NotFound
from twincore.interfaces.api.threads import Threads
from twincore.interfaces.console import endpoint
from twincore.interfaces.console.page_context import ROOT, PageContext, Screen
from twincore.interfaces.console.pages import (
    breach,
    drafting,
    entrance,
    finding,
    keys,
    overview,
    papers,
    register,
    rights,
    rules,
    trail,
    trial,
    users,
)

_PAGES = (
    *(entrance, overview, trail, users, rights, register, finding, breach, papers),
    *(rules, drafting, trial, keys),
)
_STATIC = {
    "console.css": "text/css",
    "console.js": "text/javascript",
    "draft.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def add_routes(app: FastAPI, service: Service, threads: Threads) -> None:
    """Serve the console under /console."""
    for name, media_type in _STATIC.items():
        content = resources.files(__package__).joinpath("static", name).read_bytes()
        app.add_route(f"{ROOT}/static/{name}", partial(_static, content, media_type))
    screens = [screen for page in _PAGES for screen in page.SCREENS]
    for screen in (*screens, Screen("/{rest:path}", _missing, public=True)):
        serve = partial(endpoint.serve, service, threads, screen)
        app.add_route(ROOT + screen.path, serve, ["GET", "POST"])


async def _static(content: bytes, media_type: str, request: Request) -> Response:
    tag = f'"{sha256(content).hexdigest()[:16]}"'
    headers = {**endpoint.HEADERS, "Cache-Control": "no-cache", "ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, headers)
    return Response(content, 200, headers, media_type)


def _missing(ctx: PageContext) -> Response:
    raise NotFound("There is no such page.")
