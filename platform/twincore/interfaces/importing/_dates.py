"""Read a time as people write it in English or Chinese, or say why it is not certain.

Every character has to be accounted for. General parsers fill a missing part from today's date and
drop a zone that they do not know, and either would store a wrong time without a word.
"""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Literal

from twincore.interfaces.importing._problem import BadValue

DateOrder = Literal["day-first", "month-first"]

_UNREADABLE = "not a whole date that can be read: write it as 2024-03-04 or 2024-03-04T15:30:00Z"
_FLAGS = "pass `--dates day-first` or `--dates month-first`"
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "hkt": 8, "sgt": 8, "jst": 9},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_HAN_DIGITS = str.maketrans("〇○零一二两三四五六七八九", "0001223456789")

_FILLER = re.compile(
    r"\(?(?:\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?"
    r"|(?:星期|周|礼拜)[一二三四五六日天])\)?|\b(?:at|on|of|the)\b|(?<=\d)(?:st|nd|rd|th)\b"
    r"|(?<=[+-]\d{4}) \([^)]*\)$"  # JavaScript names the zone after giving its offset
)
_CLOCK = re.compile(
    r"(?:(?<=\d)t)?(?P<period>凌晨|早上|早晨|上午|中午|下午|傍晚|晚上)? ?(?<!\d)(?P<hour>\d{1,2})"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"|[点时](?:(?P<half>半)|(?P<fen>\d{1,2})分?(?:(?P<miao>\d{1,2})秒)?|[整钟])?"
    r"|(?= ?[ap]\.?m\b))(?: ?(?P<meridiem>[ap])\.?m\b\.?)?"
    rf"(?: ?(?P<zone>{'|'.join(_ZONES)}|cst|ist|bst)\b)?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d{1,2})(?::?(?P<minutes>[0-5]\d))?(?!\d)(?: utc)?)?"
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年 ] ?(\d{1,2}) ?[-/.月 ] ?(\d{1,2}) ?[日号]?")
_YEAR_LAST = re.compile(r"(\d{1,2}) ?[-/. ] ?(\d{1,2}) ?[-/. ] ?(\d{4}|\d\d)")
_NAMED_MONTH = tuple(
    re.compile(r"[-/., ]*".join(parts))
    for day, month, year in [(r"(?P<d>\d\d?)(?!\d)", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)")]
    for parts in ((day, month, year), (month, day, year), (r"(?P<y>\d{4})", month, day))
)


def rfc3339(text: str, order: DateOrder | None) -> str:
    """The time in UTC. With no zone it is taken to be UTC already."""
    if len(text) > 100:
        raise BadValue(_UNREADABLE)
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    try:
        moment = _number(text) if re.fullmatch(r"\d+([.,]\d+)?", text) else _written(text, order)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise BadValue("no such date or time exists: check the day, month and hour") from None
    return moment.isoformat().replace("+00:00", "Z")


def _number(text: str) -> datetime:
    whole = re.split("[.,]", text)[0]
    if whole.startswith(("19", "20")) and len(whole) >= 8:  # as Unix time, this is after 2030
        if len(text) not in (8, 12, 14):
            raise BadValue(_UNREADABLE)
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    if len(whole) in (10, 13):  # Unix time, in seconds or milliseconds
        return datetime.fromtimestamp(float(text.replace(",", ".")) / 10 ** (len(whole) - 10), UTC)
    if len(whole) == 5:
        raise BadValue(
            "this looks like a spreadsheet's day number, which may count from 1900 or from 1904: "
            "format the column as a date and save the file again"
        )
    raise BadValue(_UNREADABLE)


def _written(text: str, order: DateOrder | None) -> datetime:
    if re.fullmatch(r"\d{8}t\d{4}(\d\d)?(z|[+-]\d{4})?", text):
        return datetime.fromisoformat(text.upper())
    text, in_beijing = re.subn(r"\(?北京时间\)?", "", _FILLER.sub(" ", text))
    text = " ".join(_arabic(text).split())
    clock = time()
    if match := _CLOCK.search(text):
        clock = _time(match)
        text = f"{text[: match.start()]} {text[match.end() :]}"
    if in_beijing and clock.tzinfo is None:
        clock = clock.replace(tzinfo=timezone(timedelta(hours=8)))
    return datetime.combine(_date(" ".join(text.split()).strip(" ,:"), order), clock)


def _arabic(text: str) -> str:
    """二〇二四年十二月二十一日 becomes 2024年12月21日."""
    return re.sub(
        r"([二三四五]?)十([一二三四五六七八九]?)",
        lambda tens: (tens[1] or "1") + (tens[2] or "0"),
        text,
    ).translate(_HAN_DIGITS)


def _time(match: re.Match[str]) -> time:
    hour, period = int(match["hour"]), match["period"]
    if period in ("晚上", "傍晚") and (hour == 12 or hour < 4):
        raise BadValue("an hour around midnight may be on either day: use the 24-hour clock")
    if match["meridiem"] == "p" or period in ("下午", "傍晚", "晚上"):
        hour += 12 if hour < 12 else 0
    elif period == "中午":
        hour += 12 if hour < 3 else 0
    elif match["meridiem"] or period:
        if hour > 12:
            raise ValueError
        hour %= 12
    return time(
        hour,
        30 if match["half"] else int(match["minute"] or match["fen"] or 0),
        int(match["second"] or match["miao"] or 0),
        int((match["fraction"] or "").ljust(6, "0")[:6]),
        _zone(match),
    )


def _zone(match: re.Match[str]) -> timezone | None:
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        offset *= 1 if match["sign"] == "+" else -1
        if not timedelta(hours=-12) <= offset <= timedelta(hours=14):
            raise BadValue("no time zone has this offset: if it is a range, give only its start")
        return timezone(offset)
    if match["zone"] is None:
        return None
    if match["zone"] not in _ZONES:
        raise BadValue("several time zones share this abbreviation: write an offset, as in +08:00")
    return timezone(timedelta(hours=_ZONES[match["zone"]]))


def _date(text: str, order: DateOrder | None) -> date:
    if match := _YEAR_FIRST.fullmatch(text):
        return date(*map(int, match.groups()))
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[2])
        if order is None and len(match[3]) == 2:
            raise BadValue(
                f"a date with a two-digit year is ambiguous: write all four, or {_FLAGS}"
            )
        if order is None and first != second and max(first, second) <= 12:
            raise BadValue(f"the date is ambiguous, as the day or the month may be first: {_FLAGS}")
        day_first = order == "day-first" if order else first > 12
        day, month = (first, second) if day_first else (second, first)
        if order and month > 12 >= day:
            raise BadValue(f"this date does not fit `--dates {order}`")
        return date(_year(match[3]), month, day)
    for form in _NAMED_MONTH:
        if match := form.fullmatch(text):
            for month, name in enumerate(_MONTHS, 1):
                if name.startswith(match["m"]):
                    return date(_year(match["y"]), month, int(match["d"]))
    raise BadValue(_UNREADABLE)


def _year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 4:
        return year
    return year + (1900 if year >= 69 else 2000)  # the pivot of POSIX strptime
