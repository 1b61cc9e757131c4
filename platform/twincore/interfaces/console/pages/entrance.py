"""Signing in and out."""

import re

from fastapi import Response

from twincore.interfaces.console.page_context import (
    ROOT,
    SESSION,
    VISITOR,
    PageContext,
    Screen,
    address,
)
from twincore.operations.console import sessions

_OURS = re.compile(rf"{ROOT}(/[a-z0-9-]+)*(\?[\w=&.-]*)?", re.ASCII)


def _destination(ctx: PageContext) -> str:
    wanted = ctx.asked("next") or ""
    return wanted if _OURS.fullmatch(wanted) else ROOT


def show(ctx: PageContext) -> Response:
    if ctx.session and not ctx.error:
        return ctx.go(_destination(ctx))
    token = ctx.request.cookies.get(VISITOR) or sessions.new_token()
    if VISITOR not in ctx.request.cookies:
        ctx.keep(VISITOR, token, sessions.SECONDS, "/sign-in")
    ctx.session = None
    return ctx.render("sign_in", csrf=sessions.csrf_of(ctx.service, token))


def sign_in(ctx: PageContext) -> Response:
    session = sessions.begin(ctx.service, ctx.given("key") or "")
    if ctx.session:
        sessions.end(ctx.service, ctx.session.token)
    ctx.keep(SESSION, session.token, sessions.SECONDS)
    return ctx.go(_destination(ctx))


def sign_out(ctx: PageContext) -> Response:
    sessions.end(ctx.service, ctx.request.cookies[SESSION])
    ctx.keep(SESSION, "", 0)
    return ctx.go(address("/sign-in"), "signed_out")


def home(ctx: PageContext) -> Response:
    return ctx.go(ROOT)


SCREENS = (
    Screen("/sign-in", show, {"sign-in": sign_in}, public=True),
    Screen("/sign-out", home, {"sign-out": sign_out}),
    Screen("/", home, public=True),
)
