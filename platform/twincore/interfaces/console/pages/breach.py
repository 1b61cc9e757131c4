"""The scope of a breach: whose data one key read in a period."""

from datetime import UTC, datetime

from fastapi import Response

from twincore.errors import Invalid
from twincore.interfaces.console.page_context import PageContext, Screen, csv_file
from twincore.schemas import routes
from twincore.schemas.finding import EXPOSURE_COLUMNS, Exposure

_SHOWN = 200


def _time(given: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(given).replace(tzinfo=UTC) if given else None
    except ValueError:
        raise Invalid("Give a date and a time, such as 2025-03-04 09:30.") from None


def _exposure(ctx: PageContext) -> Exposure:
    since, until = _time(ctx.given("since")), _time(ctx.given("until"))
    if since and until and since > until:
        raise Invalid("The period ends before it begins.")
    if since and since == until:
        raise Invalid("The period is empty. Give a later end.")
    if not ctx.given("actor"):
        raise Invalid("Give the key’s name.")
    return ctx.call(routes.EXPOSURE, actor=ctx.given("actor"), since=since, until=until)


def show(ctx: PageContext, found: Exposure | None = None) -> Response:
    ctx.require(routes.EXPOSURE)
    names = sorted({key.name for key in ctx.call(routes.KEYS)})
    return ctx.render("breach", names=names, found=found, shown=_SHOWN)


def as_csv(ctx: PageContext) -> Response:
    name = f"twincore-breach-{ctx.service.clock():%Y-%m-%d}.csv"
    return csv_file(name, _exposure(ctx).rows(), EXPOSURE_COLUMNS)


SCREENS = (
    Screen("/breach", show, {"scope": lambda ctx: show(ctx, _exposure(ctx)), "csv": as_csv}),
)
