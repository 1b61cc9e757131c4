"""When a request is due, by GDPR Article 12(3) and Article 3 of Regulation 1182/71.

Days are UTC's. Public holidays are not known, so a deadline that falls on one is given too early.
"""

from datetime import UTC, datetime, time, timedelta

from dateutil.relativedelta import relativedelta

MONTHS, EXTENDED_MONTHS = 1, 3
_SATURDAY = 5


def due(received_at: float, months: int = MONTHS) -> float:
    """The same date, months later. One that the month lacks becomes its last (Article 3(2)(c))."""
    later = datetime.fromtimestamp(received_at, UTC) + relativedelta(months=months)
    return end_of_working_day(later.timestamp())


def end_of_working_day(moment: float) -> float:
    """The last second of that day, or of Monday if it is a weekend (Article 3(4))."""
    day = datetime.fromtimestamp(moment, UTC).date()
    if day.weekday() >= _SATURDAY:
        day += timedelta(days=7 - day.weekday())
    return datetime.combine(day, time(23, 59, 59), UTC).timestamp()
