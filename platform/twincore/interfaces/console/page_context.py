"""One request to the console: what was asked, by whom, and the ways to answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from twincore.engine.service import Service
from twincore.errors import Forbidden, TwincoreError, Unauthorized
from twincore.interfaces.console import wording
from twincore.operations import dispatch
from twincore.operations.console import sessions
from twincore.schemas import routes
from twincore.schemas.console import Viewer
from twincore.schemas.fields import MAX_PAGE, Page, every
from twincore.schemas.routes import Asked, Given, Route
from twincore.storage.caller import Caller
from twincore_audit import csv_lines

ROOT = "/console"
SESSION, VISITOR = "twincore_session", "twincore_visitor"
SIGN_ON = "twincore_sign_on"
LANGUAGE, NOTICE = "twincore_language", "twincore_notice"

Item = TypeVar("Item")


def address(path: str = "", /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{ROOT}{path}?{urlencode(given)}" if given else f"{ROOT}{path}"


@dataclass
class PageContext:
    service: Service
    request: Request
    language: str
    session: sessions.Session | None = None
    form: Mapping[str, str] = field(default_factory=dict)
    # Why the form that was sent did not go through. The page is shown again, with this on top.
    error: TwincoreError | None = None
    # A note as it would be masked. The page's forms send it back, to say that it was seen.
    to_accept: str | None = None
    cookies: list[tuple[str, str, int, str]] = field(default_factory=list)

    @property
    def caller(self) -> Caller:
        if self.session is None:
            raise Unauthorized("Sign in first.")
        return self.session.caller

    @cached_property
    def viewer(self) -> Viewer:
        return self.call(routes.VIEWER)

    @property
    def path(self) -> str:
        return str(self.request.scope["path"]).removeprefix(ROOT)

    def part(self, name: str) -> str:
        return str(self.request.path_params[name])

    def asked(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def given(self, name: str) -> str | None:
        return self.form.get(name, "").strip() or None

    def here(self, /, **changes: object) -> str:
        return address(self.path, **{**self.request.query_params, "lang": None, **changes})

    def call(self, route: Route[Asked, Given], /, **fields: object) -> Given:
        return dispatch.call(self.service, self.caller, route, fields)

    def every(self, route: Route[Any, Page[Item]], /, **fields: object) -> Iterator[Item]:
        return every(lambda cursor: self.call(route, **fields, cursor=cursor, limit=MAX_PAGE))

    def may(self, route: Route[Any, Any]) -> bool:
        """Whether to offer an operation. The service decides again when it is called."""
        try:
            self.require(route)
        except Forbidden:
            return False
        return True

    def require(self, route: Route[Any, Any]) -> None:
        """For a page that is only a form: raise `Forbidden` if sending it would."""
        dispatch.authorize(self.service, self.caller, route)

    def keep(self, name: str, value: str, seconds: int, path: str = "") -> None:
        """Set a cookie, or with no seconds remove it."""
        self.cookies.append((name, value, seconds, ROOT + path))

    def go(self, to: str, notice: str | None = None) -> Response:
        if notice:
            self.keep(NOTICE, notice, 60)
        return RedirectResponse(to, 303)

    def render(self, template: str, /, **context: object) -> Response:
        if notice := self.request.cookies.get(NOTICE):
            self.keep(NOTICE, "", 0)
        shared: dict[str, object] = {"ctx": self, "form": self.form, "notice": notice}
        shared |= {"routes": routes, "address": address, "now": self.service.clock()}
        if self.session:
            shared["csrf"] = sessions.csrf_of(self.service, self.session.token)
            shared |= {"me": self.viewer.name, "tenant": self.viewer.tenant}
        page = wording.templates(self.language).get_template(f"{template}.html")
        return HTMLResponse(page.render(shared | context), self.error.status if self.error else 200)


View = Callable[[PageContext], Response]


@dataclass(frozen=True)
class Screen:
    """An address. GET shows it, and its forms post back to it, naming an action in `do`."""

    path: str
    show: View
    actions: Mapping[str, View] = field(default_factory=dict)
    public: bool = False
    # Its form may come from a tab of an earlier session, and so with that session's token.
    from_any_tab: bool = False


def step(route: Route[Any, Any], notice: str, *fields: str, then: str | None = None) -> View:
    """An action that sends these fields of its form to `route`, with the id in the address."""

    def action(ctx: PageContext) -> Response:
        ctx.call(route, id=ctx.part("id"), **{name: ctx.given(name) for name in fields})
        return ctx.go(address(then) if then else ctx.here(), notice)

    return action


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def csv_file(name: str, rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Response:
    # Without the mark at its start, Excel misreads Chinese.
    text = "\ufeff" + "".join(csv_lines(rows, columns))
    return Response(text, headers=attachment(name), media_type="text/csv")
