"""What the words around a number say about it."""

import re

import regex

from twincore_guard._rules.rule import Match
from twincore_guard._rules.vocabulary import BUSINESS, IS, NUMBER, UNIT
from twincore_guard._rules.words import EDGE, LETTER, STOP

DIGIT = r"\d"
DIGITS = r"\d(?:\D{0,3}\d){4}"
RUN = r"\d{6}"
# A number that is neither part of a word or a longer code, nor half of a decimal.
START = r"(?<![a-z0-9]|\d[._-])"
# A spreadsheet or a data frame may have added ".0".
END = r"(?![a-z0-9]|(?!\.0\b)[._-]\d)"
# Between a label and its value: "card number, the new one, is ...".
_YEAR_OR_TIME = r"\b(?:(?:19|20)\d\d\b(?![-./ ]?\d)|\d\d?(?::\d\d)? ?[ap]m\b)"
GAP = rf"{EDGE}(?:\D|{_YEAR_OR_TIME}){{0,32}}?"
# Letters and digits in groups, as on an official document.
CODE = (
    rf"(?<![a-z0-9])(?!{_YEAR_OR_TIME})"
    r"(?P<v>(?-i:[A-Z]{1,3} (?<!\b(?:ID|N[OR]?|IST?|EST?|E|LE|EL|WAS|WAR) ))?"
    r"(?=[a-z-]{0,10}\d)[a-z0-9]{1,24}+"
    r"(?:[-./][a-z0-9]{1,16}+| \d{2,12}+[a-z]?\b| 2[ab]\b|(?-i: [A-Z])(?= \d{3}\b)){0,7}"
    r"(?-i: [A-DX]\b(?! [a-z])|\([\dA]\))?)"
)

_BUSINESS = re.compile(
    rf"(?:(?:(?<!{LETTER})(?!(?<=in )case)|(?=[\u4e00-\u9fff]|betrag)){BUSINESS}s?"
    rf"(?:[ _-]?{NUMBER}s?)?(?: {IS}| of| de| von| di| van)?(?:号码?|编号)?[是为]?"
    r"|[$€£¥])[ \"':=#._*`\[(-]{0,8}\Z"
)
# In "teléfono de envío" the first word says what the number is.
_PHONE_FOR = re.compile(r"(?:t[eé]l[eé](?:fono|phone)|m[oó]vil|cellulare)[ _-](?:d[eiu]l?[ _-])\Z")
# The numbers before this one in a list, which share its label.
_LISTED = regex.compile(r"(?:\d{5,20}+[\"'`*]{0,2}(?:,| and)\s{1,12}[\"'`*]{0,2})*+", regex.REVERSE)
_LONGEST_LIST = 600
# A house number, and a postcode straight after it.
_LONGEST_IN_AN_ADDRESS = 9
_UNIT = re.compile(rf" ?(?:[%€]|(?=[\u4e00-\u9fff]){UNIT}|(?:de |di )?{UNIT}{STOP})", re.IGNORECASE)
_DATE = regex.compile(
    r"(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d(?![\d-])|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d(?!\d)"
    r"|(?:19|20)\d\d ?- ?(?:19|20)\d\d$"
    r"|[0-2]?\d[.:][0-5][05] ?- ?[0-2]?\d[.:][0-5][05]$"  # opening hours
)


def value(match: Match) -> str:
    return match["v"] if "v" in match.re.groupindex else match[0]


def digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def before(match: Match, length: int = 40) -> str:
    start = match.start("v" if "v" in match.re.groupindex else 0)
    return match.string[max(start - length, 0) : start]


def label(match: Match) -> str:
    """What stands before the value, or before the list that it is in, in small letters."""
    earlier = before(match, _LONGEST_LIST)
    listed = _LISTED.match(earlier, concurrent=False)
    return earlier[: listed.start() if listed else None][-48:].lower()


def is_amount(match: Match) -> bool:
    return _UNIT.match(match.string, match.end()) is not None


def counts_something(text: str, end: int) -> bool:
    """Whether the number that ends here has a unit as its next word."""
    return text.startswith(" ", end) and _UNIT.match(text, end) is not None


def numbers_a_parcel(text: str, start: int, end: int) -> bool:
    """Whether a number is too long for an address, or is labelled as an order's or the like."""
    length = len(digits(text[start:end]))
    earlier = text[max(start - 48, 0) : start].lower()
    return length > _LONGEST_IN_AN_ADDRESS or (length >= 5 and _is_business(earlier))


def _is_business(words: str) -> bool:
    found = _BUSINESS.search(words)
    return bool(found and not _PHONE_FOR.search(words, 0, found.start()))


def is_personal(match: Match) -> bool:
    """False for an order number, an amount or a date, which a memory is worth little without."""
    return not (
        is_amount(match)
        or _DATE.match(value(match), concurrent=False)
        or _is_business(label(match))
    )
