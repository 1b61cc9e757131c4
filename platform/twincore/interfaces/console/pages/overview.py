"""What needs attention, and what the agents have been doing."""

from fastapi import Response

from twincore.interfaces.console import charts
from twincore.interfaces.console.page_context import PageContext, Screen
from twincore.interfaces.console.pages import register, rules
from twincore.schemas import routes


def show(ctx: PageContext) -> Response:
    days = next((span for span in charts.SPANS if str(span) == ctx.asked("days")), 30)
    proves, reports = ctx.may(routes.VERIFICATION), ctx.may(routes.REPORT)
    keys = ctx.call(routes.KEYS) if ctx.may(routes.KEYS) else None
    proposals = rules.proposals(ctx)
    return ctx.render(
        "overview",
        check=ctx.call(routes.VERIFICATION) if proves else None,
        published=ctx.call(routes.PUBLICATION) if proves else None,
        due=register.open_requests(ctx) if ctx.may(routes.REQUESTS) else None,
        suspended=None if keys is None else [key for key in keys if key.status == "suspended"],
        waiting=proposals and [one for one in proposals if one.status in rules.UNDECIDED],
        days=days,
        spans=charts.SPANS,
        # The charts can take a while, so the page comes first and then asks for them.
        activity=charts.activity(ctx, days) if reports and ctx.asked("charts") else None,
    )


def verify(ctx: PageContext) -> Response:
    ctx.call(routes.VERIFICATION, again=True)
    return ctx.go(ctx.here())


def restore(ctx: PageContext) -> Response:
    ctx.call(routes.REINSTATE, id=ctx.given("key"))
    return ctx.go(ctx.here(), "restored")


SCREENS = (Screen("", show, {"verify": verify, "restore": restore}),)
