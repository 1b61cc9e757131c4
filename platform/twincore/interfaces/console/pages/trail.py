"""Searching the audit trail, and downloading what was found."""

from fastapi import Response
from fastapi.responses import JSONResponse

from twincore.errors import Invalid, NotFound, Unavailable
from twincore.interfaces.console import people, timeline
from twincore.interfaces.console.page_context import (
    PageContext,
    Screen,
    address,
    attachment,
    csv_file,
)
from twincore.interfaces.console.periods import Days
from twincore.schemas import routes
from twincore.schemas.audit import Entry


def _wanted(ctx: PageContext) -> dict[str, object]:
    return {
        "subject": ctx.request.path_params.get("subject") or ctx.asked("subject"),
        "memory_id": ctx.asked("memory"),
        "actor": ctx.asked("actor"),
        "action": ctx.asked("action"),
        "tenant": ctx.asked("tenant"),
        "hide_reviews": bool(ctx.asked("hide")),
        **Days.between(ctx.asked("from"), ctx.asked("to")).bounds,
    }


def _any_entry_by(ctx: PageContext, actor: str | None) -> Entry | None:
    found = ctx.call(routes.SEARCH, actor=actor, log="operation", limit=1) if actor else ()
    return next(iter(found), None)


def show(ctx: PageContext) -> Response:
    try:
        person = people.opened(ctx) if ctx.request.path_params else None
    except NotFound:  # after another sign-in the search still stands, without the user's id
        return ctx.go(address("/trail", **{**ctx.request.query_params, **ctx.request.path_params}))
    if ctx.error and ctx.given("do") == "search":
        return ctx.render("trail", person=person, search=ctx.form, timeline=None)
    search = {**ctx.request.query_params, "user_id": person.user_id if person else ""}
    if entry := _any_entry_by(ctx, ctx.asked("actor")):
        search["actor"] = entry.actor_name or entry.actor
    try:
        found = timeline.read(ctx, _wanted(ctx), ctx.asked("before"))
    except (Invalid, Unavailable) as error:  # the form stays, to mend a date or avoid the damage
        found, ctx.error = None, error
    # A proof shows that an entry is genuine. Only the whole check shows that none is hidden.
    check = ctx.call(routes.VERIFICATION)
    return ctx.render("trail", person=person, search=search, timeline=found, check=check)


def search(ctx: PageContext) -> Response:
    """Turn names into random ids, so that the results have an address that names nobody."""
    days = Days.between(ctx.given("from"), ctx.given("to"))
    query: dict[str, object] = {"action": ctx.given("action"), "from": days.first}
    query |= {"to": days.last, "memory": ctx.asked("memory"), "hide": ctx.given("hide")}
    if tenant := ctx.given("tenant"):
        if not (found := ctx.call(routes.SEARCH, tenant=tenant, log="operation", limit=1)):
            raise NotFound("No entry belongs to this tenant.")
        query["tenant"] = found[0].tenant
    if ctx.given("actor"):
        if (entry := _any_entry_by(ctx, ctx.given("actor"))) is None:
            raise NotFound("No entry was made by an agent or person of this name.")
        query["actor"] = entry.actor
    if ctx.given("user_id"):
        person = people.find(ctx, ctx.form["user_id"])
        return ctx.go(address(f"{person.path}/trail", **query))
    subject = ctx.given("subject")
    if subject and not ctx.call(routes.SEARCH, subject=subject, log="operation", limit=1):
        raise NotFound("No entry has this subject reference.")
    return ctx.go(address("/trail", subject=subject, **query))


def _name(ctx: PageContext, suffix: str) -> str:
    return f"twincore-trail-{ctx.service.clock():%Y-%m-%d}.{suffix}"


def as_csv(ctx: PageContext) -> Response:
    rows = (entry.model_dump() for entry in ctx.call(routes.SEARCH_WHOLE, **_wanted(ctx)))
    return csv_file(_name(ctx, "csv"), rows, list(Entry.model_fields))


def as_key(ctx: PageContext) -> Response:
    keys = ctx.call(routes.VERIFIER_KEYS)
    return Response(keys, headers=attachment("ledger.pub"), media_type="text/plain")


def as_bundle(ctx: PageContext) -> Response:
    return JSONResponse(
        ctx.call(routes.BUNDLE, **_wanted(ctx)), headers=attachment(_name(ctx, "json"))
    )


_ACTIONS = {"search": search, "csv": as_csv, "bundle": as_bundle, "key": as_key}
SCREENS = (Screen("/trail", show, _ACTIONS), Screen("/users/{subject}/trail", show, _ACTIONS))
