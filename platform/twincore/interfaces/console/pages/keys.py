"""API keys, for admins. A secret is shown when it is made, and after its first write."""

import re

from fastapi import Response

from twincore.errors import Invalid, TwincoreError
from twincore.interfaces.console.page_context import PageContext, Screen
from twincore.operations import dispatch, keys
from twincore.schemas import routes
from twincore.schemas.admin import ROLES
from twincore.schemas.kinds import DAY


def show(ctx: PageContext, **outcome: object) -> Response:
    ctx.require(routes.NEW_KEY)
    try:
        newest_first = ctx.call(routes.KEYS).items[::-1]
    except TwincoreError as error:
        if not outcome:
            raise
        ctx.error, newest_first = error, []  # a new secret must be shown all the same
    every = sorted(newest_first, key=lambda key: key.status == "revoked")
    return ctx.render("keys", keys=every, **{"made": None, "written": None, **outcome})


def create(ctx: PageContext) -> Response:
    roles = [role for role in ROLES if f"role.{role}" in ctx.form]
    if not ctx.given("name"):
        raise Invalid("Say whose key it is.")
    if not roles:
        raise Invalid("Tick at least one role.")
    days = ctx.given("days")
    if days and not re.fullmatch("[1-9][0-9]{0,3}", days):
        raise Invalid("Give the key’s life as a whole number of days, or leave it empty.")
    made = ctx.call(
        routes.NEW_KEY,
        name=ctx.given("name"),
        roles=roles + re.findall(r"[^\s,，、]+", ctx.given("roles") or ""),
        tenant=ctx.given("tenant"),
        reveal="reveal" in ctx.form,
        read_only="read_only" in ctx.form,
        ttl_seconds=int(days) * DAY if days else None,
    )
    ctx.form = {}
    return show(ctx, made=made)


def rotate(ctx: PageContext) -> Response:
    return show(ctx, made=ctx.call(routes.ROTATE, id=ctx.given("id")))


def revoke(ctx: PageContext) -> Response:
    if ctx.given("id") == ctx.caller.key:
        raise Invalid(
            "You are signed in with this key. Rotate it, or have another admin revoke it."
        )
    ctx.call(routes.REVOKE, id=ctx.given("id"))
    return ctx.go(ctx.here(), "revoked")


def write(ctx: PageContext) -> Response:
    """A real write, by the new key and under its name, as an agent would send it."""
    ctx.require(routes.NEW_KEY)
    agent = keys.authenticate(ctx.service, ctx.given("key") or "")
    fields = {"user_id": ctx.given("user_id"), "text": ctx.given("text")}
    return show(ctx, written=dispatch.call(ctx.service, agent, routes.WRITE, fields))


_ACTIONS = {"create": create, "rotate": rotate, "revoke": revoke, "write": write}
SCREENS = (Screen("/keys", show, _ACTIONS),)
