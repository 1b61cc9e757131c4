"""Signing in, with a key or through the identity provider, and signing out."""

import hmac
import re
from contextlib import suppress

from fastapi import Response

from twincore.errors import NotFound, TwincoreError, Unauthorized
from twincore.interfaces.console.page_context import (
    ROOT,
    SESSION,
    SIGN_ON,
    VISITOR,
    PageContext,
    Screen,
    address,
)
from twincore.operations.console import sessions
from twincore.settings import SignOn
from twincore_audit import Tampered

_OURS = re.compile(rf"{ROOT}(/[a-z0-9-]+)*(\?[\w=&.%+-]{{0,1000}})?", re.ASCII)
_SIGN_ON_SECONDS = 600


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


def _enter(ctx: PageContext, session: sessions.Session) -> None:
    if ctx.session:
        sessions.end(ctx.service, ctx.session.token)
    ctx.keep(SESSION, session.token, sessions.SECONDS)


def sign_in(ctx: PageContext) -> Response:
    _enter(ctx, sessions.begin(ctx.service, ctx.given("key") or ""))
    return ctx.go(_destination(ctx))


def _sign_on(ctx: PageContext) -> SignOn:
    if ctx.service.settings.sign_on is None:
        raise NotFound("There is no such page.")
    return ctx.service.settings.sign_on


def to_provider(ctx: PageContext) -> Response:
    from twincore.interfaces.console import provider  # only a deployment that has one loads Authlib

    settings = _sign_on(ctx)
    try:
        begun = provider.begin(settings)
    except TwincoreError as error:
        ctx.error = error
        return show(ctx)
    url, ends = begun.pop("url"), ctx.service.clock().timestamp() + _SIGN_ON_SECONDS
    kept = {"begun": begun, "next": _destination(ctx), "ends": ends}
    sealed = ctx.service.store.keys.deployment.seal(kept, SIGN_ON)
    ctx.keep(SIGN_ON, sealed.hex(), _SIGN_ON_SECONDS, "/sign-in")
    return ctx.go(url)


def from_provider(ctx: PageContext) -> Response:
    from twincore.interfaces.console import provider

    settings, kept = _sign_on(ctx), None
    ctx.keep(SIGN_ON, "", 0, "/sign-in")
    with suppress(Tampered, ValueError):
        sealed = bytes.fromhex(ctx.request.cookies.get(SIGN_ON, ""))
        kept = ctx.service.store.keys.deployment.open(sealed, SIGN_ON)
    try:
        if not (
            kept
            and ctx.service.clock().timestamp() < kept["ends"]
            and hmac.compare_digest(
                kept["begun"]["state"].encode(), (ctx.asked("state") or "").encode()
            )
        ):
            raise Unauthorized("This sign-in began elsewhere, or too long ago.", code="bad_state")
        if not (code := ctx.asked("code")):
            raise Unauthorized("The provider did not sign you in.", code="sign_on_refused")
        _enter(ctx, sessions.begin_as(ctx.service, provider.finish(settings, kept["begun"], code)))
    except TwincoreError as error:
        ctx.error = error
        return show(ctx)
    # A redirect would still count as coming from the provider's site, and so carry no cookie.
    ctx.session = None
    return ctx.render("signed_in", to=kept["next"])


def sign_out(ctx: PageContext) -> Response:
    if ctx.session:
        sessions.end(ctx.service, ctx.session.token)
    ctx.keep(SESSION, "", 0)
    return ctx.go(address("/sign-in"), "signed_out")


def home(ctx: PageContext) -> Response:
    return ctx.go(ROOT)


SCREENS = (
    Screen("/sign-in", show, {"sign-in": sign_in}, public=True),
    Screen("/sign-in/provider", to_provider, public=True),
    Screen("/sign-in/callback", from_provider, public=True),
    Screen("/sign-out", home, {"sign-out": sign_out}, public=True, from_any_tab=True),
    Screen("/", home, public=True),
)
