"""What every request passes on its way to a screen: the session, the CSRF check, the headers."""

import hmac
import logging
import re
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from twincore.api import payloads
from twincore.api.threads import Threads
from twincore.console import sessions, wording
from twincore.console.visit import LANGUAGE, SESSION, VISITOR, Screen, Visit, address
from twincore.errors import Forbidden, Invalid, NotFound, RateLimited, TwincoreError
from twincore.logs import describe
from twincore.service import Service

_log = logging.getLogger(__name__)
# The longest text, with every byte percent-encoded and every line break doubled.
_FORM_BYTES = 4 * 2**20
_PUBLIC_FORM_BYTES = 8 * 2**10
_MOST_FIELDS = 50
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


def endpoint(
    service: Service, threads: Threads, screen: Screen
) -> Callable[[Request], Awaitable[Response]]:
    async def serve(request: Request) -> Response:
        visit = Visit(service, request, _language(request))
        try:
            if token := request.cookies.get(SESSION):
                visit.session = await run_in_threadpool(sessions.resume, service, token)
            if visit.session is None and not screen.public:
                response = _to_sign_in(visit)
            else:
                limit = _PUBLIC_FORM_BYTES if screen.public else _FORM_BYTES
                body = await payloads.read_body(request, limit)
                response = await threads.run("console", partial(_answer, visit, screen, body))
        except Exception as error:  # noqa: BLE001 - the server would log its message
            response = await run_in_threadpool(_failure, visit, screen, error)
        return _finished(visit, response)

    return serve


def _language(request: Request) -> str:
    for chosen in (request.query_params.get("lang"), request.cookies.get(LANGUAGE)):
        if chosen in wording.LANGUAGES:
            return chosen
    return wording.preferred(request.headers.get("accept-language", ""))


def _to_sign_in(visit: Visit) -> Response:
    # A link from another site comes with no cookie, and must not remove the one that exists.
    if SESSION in visit.request.cookies:
        visit.keep(SESSION, "", 0)
    had_one = SESSION in visit.request.cookies or visit.request.method == "POST"
    back = visit.here() if visit.path else None
    return visit.go(address("/sign-in", next=back), "session_ended" if had_one else None)


def _answer(visit: Visit, screen: Screen, body: bytes) -> Response:
    if not all(_ID.fullmatch(part) for part in visit.request.path_params.values()):
        raise NotFound("There is no such page.")
    if visit.request.method != "POST":
        return screen.show(visit)
    form = _parse(body)
    _check_csrf(visit, screen, form)
    visit.form = form
    if (action := screen.actions.get(form.get("do", ""))) is None:
        raise Invalid("The form could not be read.")
    try:
        return action(visit)
    except TwincoreError as error:
        visit.error = error
    try:
        return screen.show(visit)
    except TwincoreError:
        raise visit.error from None


def _parse(body: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise Invalid("The form could not be read.") from None
    # A browser sends each line break of a text area as CRLF.
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


def _check_csrf(visit: Visit, screen: Screen, form: dict[str, str]) -> None:
    token = visit.request.cookies.get(VISITOR if screen.public else SESSION)
    # SameSite lets a sibling host or another port through. This header does not.
    ours = visit.request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    expected = sessions.csrf_of(visit.service, token or "").encode()
    if not (token and ours and hmac.compare_digest(expected, form.get("csrf", "").encode())):
        raise Forbidden(
            "This form is out of date, or came from another site. Nothing was changed. "
            "Open the page again.",
            code="csrf",
        )


def _failure(visit: Visit, screen: Screen, error: Exception) -> Response:
    if not isinstance(error, TwincoreError):
        _log.error("The console's %s failed: %s", screen.path or "overview", describe(error))
        error = TwincoreError("The server failed. Its log says where.")
    visit.error = error
    try:
        return visit.render("error")
    except TwincoreError:  # the database that holds the signed-in name is what failed
        visit.session = None
        return visit.render("error")


def _finished(visit: Visit, response: Response) -> Response:
    request = visit.request
    response.headers.update({**HEADERS, "Cache-Control": "no-store"})
    if isinstance(visit.error, RateLimited):
        response.headers["Retry-After"] = str(visit.error.retry_after)
    if visit.asked("lang") == visit.language:
        visit.keep(LANGUAGE, visit.language, _YEAR)
    # Behind a proxy that ends TLS, only the browser's Origin tells.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    for name, value, seconds, path in visit.cookies:
        response.set_cookie(
            name, value, seconds, path=path, secure=secure, httponly=True, samesite="strict"
        )
    return response
