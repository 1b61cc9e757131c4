"""What needs attention, and what the agents have been doing."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import Response

from twincore.errors import Unavailable
from twincore.interfaces.console import charts
from twincore.interfaces.console.page_context import PageContext, Screen
from twincore.interfaces.console.pages import register, rules
from twincore.operations.audit import watch
from twincore.schemas import routes
from twincore.schemas.routes import Route

Card = TypeVar("Card")


def show(ctx: PageContext) -> Response:
    days = next((span for span in charts.SPANS if str(span) == ctx.asked("days")), 30)
    proves = ctx.may(routes.VERIFICATION)

    def card(route: Route[Any, Any], read: Callable[[], Card]) -> Card | None:
        """Damage takes away the card that meets it, and the ledger's own card tells of it."""
        try:
            return read() if ctx.may(route) else None
        except Unavailable as error:
            if proves and watch.is_damage(error):
                return None
            raise

    keys = card(routes.KEYS, lambda: ctx.call(routes.KEYS))
    proposals = card(routes.PROPOSALS, lambda: rules.proposals(ctx))
    due = card(routes.REQUESTS, lambda: register.open_requests(ctx))
    # The charts can take a while, so the page comes first and then asks for them.
    activity = (
        charts.activity(ctx, days) if ctx.may(routes.REPORT) and ctx.asked("charts") else None
    )
    return ctx.render(
        "overview",
        published=card(routes.PUBLICATION, lambda: ctx.call(routes.PUBLICATION)),
        check=ctx.call(routes.VERIFICATION) if proves else None,
        tiers=card(routes.TIERS, lambda: ctx.call(routes.TIERS)),
        due=due,
        suspended=None if keys is None else [key for key in keys if key.status == "suspended"],
        waiting=proposals and [one for one in proposals if one.status in rules.UNDECIDED],
        days=days,
        spans=charts.SPANS,
        activity=activity,
    )


def verify(ctx: PageContext) -> Response:
    ctx.call(routes.VERIFICATION, again=True)
    return ctx.go(ctx.here())


def restore(ctx: PageContext) -> Response:
    ctx.call(routes.REINSTATE, id=ctx.given("key"))
    return ctx.go(ctx.here(), "restored")


SCREENS = (Screen("", show, {"verify": verify, "restore": restore}),)
