"""The overview's figures, from one processing report for each day or week."""

import threading
from collections import Counter
from dataclasses import dataclass
from datetime import date

from cachetools import TTLCache

from twincore.interfaces.console.page_context import PageContext
from twincore.interfaces.console.periods import DAY, Days
from twincore.schemas import routes
from twincore.schemas.audit import Report

# For each period in days, the days in one column.
SPANS = {7: 1, 30: 1, 91: 7}
# A report reads every entry of its period. A day that is over changes only by an erasure.
_PAST: TTLCache[tuple[str, Days], Report] = TTLCache(4096, ttl=600)
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Activity:
    columns: list[Report]
    cores: Counter[str]
    masked: Counter[str]

    @property
    def has_erased(self) -> bool:
        return any(column.erased_entries for column in self.columns)

    @property
    def top(self) -> int:
        """A round, even number that the tallest column does not pass."""
        tallest = max(sum(column.cores.values()) for column in self.columns)
        unit = int(10 ** (len(str(tallest)) - 1))
        return next(n * unit for n in (2, 4, 6, 8, 10) if n * unit >= tallest)


def activity(ctx: PageContext, days: int) -> Activity:
    ctx.require(routes.REPORT)
    today, width = ctx.service.clock().date(), SPANS[days]
    made = Activity([], Counter(), Counter())
    for back in range(days - 1, -1, -width):
        first = today - back * DAY
        report = _report(ctx, Days(first, first + (width - 1) * DAY), today)
        made.columns.append(report)
        made.cores.update(report.cores)
        made.masked.update(report.masked)
    return made


def _report(ctx: PageContext, days: Days, today: date) -> Report:
    key = (ctx.caller.tenant, days)
    with _LOCK:
        report = _PAST.get(key)
    if report is None:
        report = ctx.call(routes.REPORT, **days.bounds)
        if days.last != today:
            with _LOCK:
                _PAST[key] = report
    return report
