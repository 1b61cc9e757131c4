"""Whose page is open, with no user id in its address.

The address holds the subject's random id. The user id, which the routes need, stays in a cookie
for that address alone, sealed under the subject's key and bound to the session. So it is useless
after an erasure or a sign-out, and several people's pages can be open at once.
"""

from contextlib import suppress
from dataclasses import dataclass

from twincore.errors import Invalid, NotFound
from twincore.interfaces.console.page_context import SESSION, PageContext
from twincore.operations.console import sessions
from twincore.schemas import routes
from twincore.schemas.subjects import SubjectRequest, SubjectSummary

_COOKIE = "twincore_user"


@dataclass(frozen=True)
class Person:
    user_id: str
    summary: SubjectSummary

    @property
    def subject(self) -> str:
        return self.summary.subject

    @property
    def path(self) -> str:
        return f"/users/{self.subject}"

    def open(self, *types: str) -> SubjectRequest | None:
        """Their oldest open request of one of these types."""
        return next((one for one in self.summary.open_requests if one.type in types), None)


def _cookie(ctx: PageContext, subject: str, value: str) -> dict[str, str]:
    return {"id": subject, "session": ctx.request.cookies[SESSION], "value": value}


def find(ctx: PageContext, user_id: str) -> Person:
    """Ids are exact. Blanks that came with a pasted one are dropped only if nobody has them."""
    if not user_id.strip():
        raise Invalid("Give a user id.")
    try:
        person = Person(user_id, ctx.call(routes.SUBJECT, user_id=user_id))
    except NotFound:
        if user_id == user_id.strip():
            raise
        return find(ctx, user_id.strip())
    if sealed := ctx.call(routes.SEAL_USER, **_cookie(ctx, person.subject, user_id)):
        ctx.keep(_COOKIE, sealed, sessions.SECONDS, person.path)
    return person


def opened(ctx: PageContext) -> Person:
    sealed = ctx.request.cookies.get(_COOKIE, "")
    user_id = ctx.call(routes.OPEN_USER, **_cookie(ctx, ctx.part("subject"), sealed))
    return Person(user_id, ctx.call(routes.SUBJECT, user_id=user_id))


def confirm(ctx: PageContext, subject: str | None) -> None:
    """Before what cannot be undone, the officer types the user's id."""
    with suppress(NotFound, Invalid):
        if find(ctx, ctx.form.get("confirm", "")).subject == subject:
            return
    raise Invalid("What you typed is not this user's id. Nothing was erased.")
