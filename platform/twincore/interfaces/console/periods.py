"""Days as people give them: in UTC, and with both ends included."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from twincore.errors import Invalid

DAY = timedelta(days=1)


def day_of(text: str | None) -> date | None:
    try:
        day = date.fromisoformat(text) if text else None
    except ValueError:
        day = date.max
    if day and not 1970 <= day.year < date.max.year:
        raise Invalid("Give a date as year, month and day, such as 2025-03-04.")
    return day


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


@dataclass(frozen=True)
class Days:
    first: date | None = None
    last: date | None = None

    @classmethod
    def between(cls, first: str | None, last: str | None) -> "Days":
        days = cls(day_of(first), day_of(last))
        if days.first and days.last and days.first > days.last:
            raise Invalid("The period ends before it begins.")
        return days

    @property
    def bounds(self) -> dict[str, datetime | None]:
        return {
            "since": start_of(self.first) if self.first else None,
            "until": start_of(self.last + DAY) if self.last else None,
        }


def named(today: date) -> dict[str, Days]:
    month = today.replace(day=1)
    return {
        "30-days": Days(today - 29 * DAY, today),
        "this-month": Days(month, today),
        "last-month": Days((month - DAY).replace(day=1), month - DAY),
        "all": Days(),
    }
