"""What every request passes on its way to a screen: the session, the CSRF check, the headers."""

import hmac
import logging
import re
from functools import partial
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from twincore.engine.service import Service
from twincore.errors import Forbidden, Invalid, NotFound, RateLimited, TwincoreError
from twincore.interfaces.api import payloads
from twincore.interfaces.api.threads import Threads
from twincore.interfaces.console import wording
from twincore.interfaces.console.page_context import (
    LANGUAGE,
    SESSION,
    SIGN_ON,
    VISITOR,
    PageContext,
    Screen,
    address,
)
from twincore.logs import describe
from twincore.operations.console import sessions

_log = logging.getLogger(__name__)
# The longest text, with every byte percent-encoded and every line break doubled. So is a
# table twice over.
_FORM_BYTES = 4 * 2**20
_PUBLIC_FORM_BYTES = 8 * 2**10
_MOST_FIELDS = 1000
_YEAR = 365 * 86400
_ID = re.compile("[0-9a-f]{1,32}")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def serve(service: Service, threads: Threads, screen: Screen, request: Request) -> Response:
    ctx = PageContext(service, request, _language(request))
    try:
        if token := request.cookies.get(SESSION):
            ctx.session = await run_in_threadpool(sessions.resume, service, token)
        if ctx.session is None and not screen.public:
            response = _to_sign_in(ctx)
        else:
            limit = _PUBLIC_FORM_BYTES if screen.public else _FORM_BYTES
            body = await payloads.read_body(request, limit)
            response = await threads.run("console", partial(_answer, ctx, screen, body))
    except Exception as error:  # noqa: BLE001 - the server would log its message
        response = await run_in_threadpool(_failure, ctx, screen, error)
    return _finished(ctx, response)


def _language(request: Request) -> str:
    for chosen in (request.query_params.get("lang"), request.cookies.get(LANGUAGE)):
        if chosen in wording.LANGUAGES:
            return chosen
    return wording.preferred(request.headers.get("accept-language", ""))


def _to_sign_in(ctx: PageContext) -> Response:
    # A link from another site comes with no cookie, and must not remove the one that exists.
    if SESSION in ctx.request.cookies:
        ctx.keep(SESSION, "", 0)
    had_one = SESSION in ctx.request.cookies or ctx.request.method == "POST"
    back = ctx.here() if ctx.path else None
    return ctx.go(address("/sign-in", next=back), "session_ended" if had_one else None)


def _answer(ctx: PageContext, screen: Screen, body: bytes) -> Response:
    if not all(_ID.fullmatch(part) for part in ctx.request.path_params.values()):
        raise NotFound("There is no such page.")
    if ctx.request.method != "POST":
        return screen.show(ctx)
    form = _parse(body)
    _check_csrf(ctx, screen, form)
    ctx.form = form
    if (action := screen.actions.get(form.get("do", ""))) is None:
        raise Invalid("The form could not be read.")
    try:
        return action(ctx)
    except TwincoreError as error:
        ctx.error = error
    try:
        return screen.show(ctx)
    except TwincoreError:
        raise ctx.error from None


def _parse(body: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise Invalid("The form could not be read.") from None
    # A browser sends each line break of a text area as CRLF.
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def _check_csrf(ctx: PageContext, screen: Screen, form: dict[str, str]) -> None:
    token = ctx.request.cookies.get(VISITOR if screen.public else SESSION)
    # SameSite lets a sibling host or another port through. This header does not.
    ours = ctx.request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    expected = sessions.csrf_of(ctx.service, token or "").encode()
    is_current = token and hmac.compare_digest(expected, form.get("csrf", "").encode())
    if not (ours and (is_current or screen.from_any_tab)):
        raise Forbidden(
            "This form is out of date, or came from another site. Nothing was changed. "
            "Open the page again.",
            code="csrf",
        )


def _failure(ctx: PageContext, screen: Screen, error: Exception) -> Response:
    if not isinstance(error, TwincoreError):
        _log.error("The console's %s failed: %s", screen.path or "overview", describe(error))
        error = TwincoreError("The server failed. Its log says where.")
    ctx.error = error
    try:
        return ctx.render("error")
    except TwincoreError:  # the database that holds the signed-in name is what failed
        ctx.session = None
        return ctx.render("error")


def _finished(ctx: PageContext, response: Response) -> Response:
    request = ctx.request
    for header, value in HEADERS.items():
        response.headers.setdefault(header, value)  # a paper has a policy of its own
    response.headers["Cache-Control"] = "no-store"
    if isinstance(ctx.error, RateLimited):
        response.headers["Retry-After"] = str(ctx.error.retry_after)
    if ctx.asked("lang") == ctx.language:
        ctx.keep(LANGUAGE, ctx.language, _YEAR)
    # Behind a proxy that ends TLS, only the browser's Origin tells.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    if sign_on := ctx.service.settings.sign_on:  # and no Origin comes with the provider's link
        secure |= ctx.path.startswith("/sign-in/") and sign_on.oidc_redirect_url[:6] == "https:"
    for name, value, seconds, path in ctx.cookies:
        # The way back from the identity provider is a link from another site.
        sites: Literal["lax", "strict"] = "lax" if name in (SIGN_ON, LANGUAGE) else "strict"
        response.set_cookie(
            name, value, seconds, path=path, secure=secure, httponly=True, samesite=sites
        )
    return response
