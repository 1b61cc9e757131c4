"""Find the times that a query names, in English and Chinese."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

Days = tuple[date, date]  # the first day, and the day after the last
Reader = Callable[[re.Match[str], date], list[Days]]

_MAX_MENTIONS = 8
# A date with no year may mean any of these years, counted back from next year.
_YEARS_BACK = 30


class Period(NamedTuple):
    """Seconds since the epoch; the end is exclusive."""

    start: float
    end: float


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SEASONS |= {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_COUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_COUNTS |= {"seven": 7, "eight": 8, "nine": 9, "ten": 10, "eleven": 11, "twelve": 12}
_COUNTS |= {"a couple of": 2, "couple of": 2, "a few": 3, "few": 3, "several": 4, "几": 3}
_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "礼拜": "week"}
_UNITS |= {"月": "month", "年": "year", "周末": "weekend", "季度": "quarter"}
_SHIFTS = {"this": 0, "last": -1, "previous": -1, "next": 1, "这": 0, "本": 0, "今": 0}
_SHIFTS |= {"上": -1, "上上": -2, "下": 1, "去": -1, "前": -2, "明": 1}
_NAMED_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_NAMED_DAYS |= dict.fromkeys(("today", "tonight", "this morning", "this afternoon"), 0)
_NAMED_DAYS |= {"this evening": 0, "大前天": -3, "前天": -2, "昨天": -1, "昨日": -1, "昨晚": -1}
_NAMED_DAYS |= {"今天": 0, "今日": 0, "今早": 0, "今晚": 0, "明天": 1, "后天": 2}
_UNTIL = ("to", "until", "till", "through", "-", "–", "到", "至")
_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")
_NEAR = re.compile(r"(?:day|night|week|weekend|month)s? (?:just )?(?:before|after) $")
_SIMPLIFIED = str.maketrans("個這週禮號兩幾過後來", "个这周礼号两几过后来")

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_OF_YEAR = rf"(?:,? ?(?:of )?(?:{_YEAR}|(?P<years>last|this|next) year))"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>day|weekend|week|month|quarter|year)s?\b"
_SEASON = r"(?P<season>spring|summer|autumn|fall|winter)\b"
_ZH = "[0-9〇零一二两三四五六七八九十]"
_ZH_YEAR = rf"(?:(?P<year>{_ZH}{{4}}) ?年|(?P<years>[去今前明])年)"
# Months are counted with 个: 6月 alone is June. And 2026年 is no count of 026 years.
_ZH_COUNT = rf"(?<!{_ZH})(?P<count>{_ZH}{{1,3}}|几) ?个?(?P<unit>天|周|星期|礼拜|(?<=个)月|年)"


def periods(text: str, now: datetime) -> list[Period]:
    """Every period that `text` may mean. Days begin in `now`'s zone, and weeks on Monday."""
    text = " ".join(unicodedata.normalize("NFKC", text).lower().translate(_SIMPLIFIED).split())
    today = now.date()
    found: list[Days] = []
    earlier: list[Days] = []
    position = 0
    for match, read in sorted(_mentions(text), key=lambda mention: mention[0].start()):
        try:
            readings = read(match, today)
        except (ValueError, OverflowError):  # not a real date, such as 31 June
            continue
        before = text[position : match.start()]
        if earlier and _joins(before, text[:position]):
            found += _ranges(earlier, readings)
        elif before.endswith("since ") or text.startswith("以来", match.end()):
            found += _ranges(readings, [(today, today + timedelta(1))])
        elif side := _side(before, text[match.end() :]):
            readings = _beyond(readings, side, today)
        found += readings
        earlier, position = readings, match.end()
    return [_seconds(days, now.tzinfo or UTC) for days in dict.fromkeys(found)]


def _side(before: str, after: str) -> int:
    """-1 for "before June", 1 for "after June", and otherwise 0."""
    if _NEAR.search(before):  # "the week before June" is told of in June
        return 0
    if before.endswith(("before ", "prior to ")) or after.startswith(("之前", "以前")):
        return -1
    return int(before.endswith("after ") or after.startswith(("之后", "以后")))


def _beyond(readings: list[Days], side: int, today: date) -> list[Days]:
    """All the time on one side of the latest reading that has begun."""
    begun = [one for one in readings if one[0] <= today] or readings[:1]
    start, end = max(begun, default=(today, today))
    if side < 0:
        return [(date(max(start.year - _YEARS_BACK, 2), 1, 1), start)]
    return [(end, today + timedelta(1))] if end <= today else readings


def _joins(between: str, before: str) -> bool:
    word = between.strip()
    return word in _UNTIL or (word == "and" and "between " in before[-40:])


def _ranges(firsts: list[Days], lasts: list[Days]) -> list[Days]:
    """From each last period back to the closest first one."""
    starts = [start for start, _ in firsts]
    return [(max(early), end) for _, end in lasts if (early := [s for s in starts if s < end])]


def _seconds(days: Days, zone: tzinfo) -> Period:
    return Period(*(datetime.combine(day, time(), zone).timestamp() for day in days))


def _mentions(text: str) -> Iterator[tuple[re.Match[str], Reader]]:
    taken: list[tuple[int, int]] = []
    for pattern, read in _RULES if text.isascii() else (*_CHINESE_RULES, *_RULES):
        for match in pattern.finditer(text):
            if all(match.end() <= start or end <= match.start() for start, end in taken):
                taken.append(match.span())
                yield match, read
                if len(taken) == _MAX_MENTIONS:
                    return


def _number(text: str) -> int:
    if text in _COUNTS:
        return _COUNTS[text]
    tens, ten, ones = text.translate(_DIGITS).partition("十")
    return int(tens or 1) * 10 + int(ones or 0) if ten else int(tens)


def _calendar(match: re.Match[str], today: date) -> list[Days]:
    """A day, month, season or year."""
    parts = {name: value for name, value in match.groupdict().items() if value}
    month, day, length = 1, 1, relativedelta(years=1)
    if "season" in parts:
        month, length = _SEASONS[parts["season"]], relativedelta(months=3)
    if name := parts.get("month"):
        month = _MONTHS.index(name[:3]) + 1 if name[:3] in _MONTHS else _number(name)
        length = relativedelta(months=1)
    if "day" in parts:
        day, length = _number(parts["day"]), relativedelta(days=1)
    if "year" in parts:
        years = [_number(parts["year"])]
    elif "years" in parts:
        years = [today.year + _SHIFTS[parts["years"]]]
    elif parts.get("shift") == "last":  # the latest one that is over
        recent = range(today.year - 2, today.year + 1)
        years = [year for year in recent if date(year, month, day) + length <= today][-1:]
    elif "shift" in parts:
        years = [today.year - (month == 12 and "season" in parts and today.month < 3)]
    else:
        years = list(range(today.year + 1 - _YEARS_BACK, today.year + 2))
        years = [year for year in years if (month, day) != (2, 29) or year % 4 == 0]
    starts = [date(year, month, day) for year in years]
    if "season" in parts and month == 12 and "year" in parts:  # a year has a winter at each end
        starts.append(date(years[0] - 1, 12, 1))
    return [(start, start + length) for start in starts]


def _either_order(match: re.Match[str], today: date) -> list[Days]:
    """03/04/2024 may be either day; a hint to the ranking need not choose."""
    first, second = int(match["first"]), int(match["second"])
    readings = {(month, day) for month, day in ((first, second), (second, first)) if month <= 12}
    starts = [date(int(match["year"]), month, day) for month, day in sorted(readings)]
    return [(start, start + timedelta(1)) for start in starts]


def _whole(unit: str, shift: int, today: date) -> Days:
    """The calendar unit that is `shift` units away from today's."""
    if unit == "day":
        return today + timedelta(shift), today + timedelta(shift + 1)
    if unit in ("week", "weekend"):
        monday = today + timedelta(7 * shift - today.weekday())
        return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(7)
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    start = date(today.year, (today.month - 1) // months * months + 1, 1)
    start += relativedelta(months=shift * months)
    return start, start + relativedelta(months=months)


def _shifted(match: re.Match[str], today: date) -> list[Days]:
    return [_whole(_UNITS.get(match["unit"], match["unit"]), _SHIFTS[match["shift"]], today)]


def _ago(match: re.Match[str], today: date) -> list[Days]:
    unit, count = _UNITS.get(match["unit"], match["unit"]), _number(match["count"])
    vague = match["count"] in ("a few", "few", "several", "几")
    return [_whole(unit, -back, today) for back in (range(2, 7) if vague else (count,))]


def _trailing(match: re.Match[str], today: date) -> list[Days]:
    unit = _UNITS.get(match["unit"], match["unit"])
    days = {"day": 1, "week": 7, "weekend": 7, "month": 31, "quarter": 92, "year": 366}[unit]
    return [(today - timedelta(days * _number(match["count"] or "1")), today + timedelta(1))]


def _named_day(match: re.Match[str], today: date) -> list[Days]:
    return [_whole("day", _NAMED_DAYS[match[0]], today)]


def _weekday(match: re.Match[str], today: date) -> list[Days]:
    name, shift = match["weekday"], match["shift"]
    number = _WEEKDAYS.index(name) if name in _WEEKDAYS else min("一二三四五六日天".index(name), 6)
    if shift in ("last", "on"):  # the latest one before today
        return [_whole("day", -((today.weekday() - number - 1) % 7 + 1), today)]
    return [_whole("day", 7 * _SHIFTS[shift] + number - today.weekday(), today)]


def _compile(*rules: tuple[str, Reader]) -> tuple[tuple[re.Pattern[str], Reader], ...]:
    return tuple((re.compile(pattern, re.ASCII), read) for pattern, read in rules)


# Where two rules match the same words, the earlier one wins.
_RULES = _compile(
    (rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)", _calendar),
    (rf"\b(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]{_YEAR}", _either_order),
    (rf"\b{_YEAR}[-/](?P<month>\d\d)\b", _calendar),
    (rf"\b{_DAY} (?:of )?{_MONTH}{_OF_YEAR}?", _calendar),
    (rf"\b{_MONTH} (?:the )?{_DAY}{_OF_YEAR}?", _calendar),
    (rf"\b{_MONTH}{_OF_YEAR}", _calendar),
    (rf"\b{_SEASON}{_OF_YEAR}", _calendar),
    # Alone, "may", "march" and "fall" are verbs as often as not.
    (rf"\b(?:(?P<shift>last|this)|in|during|of|early|late|mid|around)[ -]{_MONTH}", _calendar),
    (rf"(?:(?<=\bsince )|(?<=\bbetween )|(?<=\bfrom ))(?:{_MONTH}|{_YEAR})", _calendar),
    (rf"(?:(?<= to )|(?<= and )|(?<= until ))(?:{_MONTH}|{_YEAR})(?= ?(?:[?.,!]|$))", _calendar),
    (rf"\b(?:(?P<shift>last|this)|(?:in|during|over)(?: the)?) {_SEASON}", _calendar),
    (rf"\b(?:in|during|of|early|late|mid|around|year)[ -]{_YEAR}", _calendar),
    (rf"\b(?:{'|'.join(day for day in _NAMED_DAYS if day.isascii())})\b", _named_day),
    (rf"\b{_COUNT} {_UNIT} (?:ago|back)\b", _ago),
    (
        rf"\b(?:past|(?:in|over|during) the last|last(?= \w+ \w+s\b)) (?:{_COUNT} )?{_UNIT}",
        _trailing,
    ),
    # "The last week of August" is no time relative to today.
    (rf"(?<!the )\b(?P<shift>last|this|next|previous) {_UNIT}(?! of\b)", _shifted),
    (rf"\b(?P<shift>last|this|next|on) (?P<weekday>{'|'.join(_WEEKDAYS)})\b", _weekday),
)
_CHINESE_RULES = _compile(
    (rf"(?:{_ZH_COUNT})[以之]?前", _ago),
    (rf"(?:过去|最近|近|这|前)的?{_ZH_COUNT}", _trailing),
    (
        rf"{_ZH_YEAR}?的? ?(?P<month>{_ZH}{{1,2}}) ?月 ?(?:(?P<day>{_ZH}{{1,3}}) ?[日号])?",
        _calendar,
    ),
    (rf"{_ZH_YEAR}(?:的?(?P<season>[春夏秋冬])[天季])?", _calendar),
    (f"(?<![之以目])(?:{'|'.join(day for day in _NAMED_DAYS if not day.isascii())})", _named_day),
    # In 上周一起 and 上周天气, the next word begins with what looks like a weekday.
    (
        r"(?P<shift>上上|[上这本下])个?(?:周|星期|礼拜)"
        r"(?P<weekday>一(?![起直共般些定样])|天(?![气天])|[二三四五六日])",
        _weekday,
    ),
    (r"(?P<shift>上上|[上这本下])一?个?(?P<unit>周末|周|星期|礼拜|月|季度)", _shifted),
)
