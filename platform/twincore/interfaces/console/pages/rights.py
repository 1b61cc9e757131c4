"""Acting for one user: consent, restriction, holds, export and erasure."""

from functools import partial

from fastapi import Response

from twincore.errors import NotFound
from twincore.interfaces.console import people
from twincore.interfaces.console.page_context import PageContext, Screen, address
from twincore.interfaces.console.pages import register
from twincore.interfaces.console.people import Person
from twincore.schemas import routes
from twincore.schemas.subjects import EXPORTS, SubjectRequest

_LATEST = 25


def _set_off_by_release(ctx: PageContext, person: Person) -> SubjectRequest | None:
    """The erasure that waits only for this user's last hold."""
    held = ctx.call(routes.REQUESTS, user_id=person.user_id, status="held", limit=1)
    return held[0] if held and len(person.summary.holds) == 1 else None


def show(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    asked = list(ctx.every(routes.REQUESTS, user_id=person.user_id))
    latest, waiting = asked[::-1][:_LATEST], _set_off_by_release(ctx, person)
    purposes = ctx.call(routes.PURPOSES, subject=person.subject)
    return ctx.render(
        "user_rights", person=person, requests=latest, waiting=waiting, purposes=purposes
    )


def choose(ctx: PageContext, type: str) -> Response:
    user_id = people.opened(ctx).user_id
    purpose = register.purpose(ctx, type)
    made = ctx.call(routes.NEW_REQUEST, type=type, user_id=user_id, purpose=purpose)
    return (
        ctx.go(address(f"/requests/{made.id}")) if made.warnings else ctx.go(ctx.here(), "changed")
    )


def export(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    asked = person.open(*EXPORTS)
    type = asked.type if asked else "access"
    made = ctx.call(routes.NEW_REQUEST, type=type, user_id=person.user_id)
    return ctx.go(address(f"/requests/{made.id}"), None if asked else "recorded")


def hold(ctx: PageContext) -> Response:
    ctx.call(routes.HOLD, user_id=people.opened(ctx).user_id, reason=ctx.given("reason"))
    return ctx.go(ctx.here(), "held")


def release(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    if ctx.given("hold") not in [one.id for one in person.summary.holds]:
        raise NotFound("No hold has this id.")
    if erasure := _set_off_by_release(ctx, person):
        people.confirm(ctx, person.subject)
    ctx.call(routes.RELEASE, id=ctx.given("hold"))
    return ctx.go(address(f"/requests/{erasure.id}") if erasure else ctx.here(), "released")


def preview(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    shared = ctx.call(routes.ELSEWHERE, user_id=person.user_id)
    return ctx.render("user_erase", person=person, shared=shared)


def erase(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    people.confirm(ctx, person.subject)
    received_at = None if person.open("erasure") else register.received_at(ctx)
    terms = {"block": "block" in ctx.form, "received_at": received_at}
    made = ctx.call(routes.NEW_REQUEST, type="erasure", user_id=person.user_id, **terms)
    return ctx.go(address(f"/requests/{made.id}"))


_CHOICES = ("restriction", "lift_restriction", "withdrawal", "consent")
SCREENS = (
    Screen(
        "/users/{subject}/rights",
        show,
        {"export": export, "hold": hold, "release": release}
        | {type: partial(choose, type=type) for type in _CHOICES},
    ),
    Screen("/users/{subject}/erase", preview, {"erase": erase}),
)
