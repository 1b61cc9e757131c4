"""The controller's details, and the papers that are made with them."""

import base64
from hashlib import sha256

from fastapi import Response
from fastapi.responses import HTMLResponse

from twincore.interfaces.console.page_context import PageContext, Screen, attachment
from twincore.interfaces.console.periods import Days
from twincore.schemas import routes
from twincore.schemas.papers import NewController, Paper

_PURPOSE = "purpose:"


def give(ctx: PageContext, paper: Paper, name: str) -> Response:
    """As a file, or as a page to print that may use its own style and nothing else."""
    style = paper.html.partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; frame-ancestors 'none'"
    headers = {} if "view" in ctx.form else attachment(f"twincore-{name}.html")
    return HTMLResponse(paper.html, headers={**headers, "Content-Security-Policy": policy})


def language(ctx: PageContext) -> str:
    return ctx.given("language") or ctx.language


def show(ctx: PageContext) -> Response:
    controller = ctx.call(routes.CONTROLLER)
    purposes = sorted({*ctx.call(routes.PURPOSES), *controller.purposes})
    return ctx.render("papers", controller=controller, purposes=purposes)


def save(ctx: PageContext) -> Response:
    fields: dict[str, object] = {name: ctx.given(name) for name in NewController.model_fields}
    meant = {name: ctx.given(name) for name in ctx.form if name.startswith(_PURPOSE)}
    meant[ctx.given("purpose") or ""] = ctx.given("meaning")
    fields["purposes"] = {name.removeprefix(_PURPOSE): text for name, text in meant.items() if text}
    ctx.call(routes.SET_CONTROLLER, **fields)
    return ctx.go(ctx.here(), "saved")


def record(ctx: PageContext) -> Response:
    days = Days.between(ctx.given("from"), ctx.given("to"))
    paper = ctx.call(routes.RECORD, **days.bounds, language=language(ctx))
    return give(ctx, paper, f"record-{ctx.service.clock():%Y-%m-%d}")


SCREENS = (Screen("/papers", show, {"save": save, "record": record}),)
