"""Telephone numbers."""

import phonenumbers
import regex

from twincore_guard._rules.context import (
    DIGITS,
    END,
    GAP,
    START,
    before,
    digits,
    is_personal,
    label,
)
from twincore_guard._rules.rule import Check, Match, Rule, labelled
from twincore_guard._rules.vocabulary import PHONE

_EXTENSION = r"(?: ?(?:x|ext\.?|转) ?\d{1,6})?"
_GROUPS = r"(?:\(\d{1,5}\)|\d{1,15}+)(?:[ ./-]{0,1}\(\d{1,5}\)|(?:[ ./-]|(?<=\)))\d{1,12}+){0,6}"
# German and Dutch may set the area code off, as in 030 / 123456.
_AREA = r"(?:\d{1,3} (?:\(0\) ?)?\d{2,5} [/-] )?"
_SEVEN_DIGITS = r"\d(?:[ ()+./-]{0,3}\d){6}"
_GROUP_END = regex.compile(r"\d(?!\d)", regex.REVERSE)
_AN_ID = regex.compile(
    r"(?:(?<![a-z]|caller.)ids?(?: (?:for|of) [^\d\n.]{1,30}?)?(?: is| are)?|[a-z]_at)\W{1,8}\Z",
    regex.REVERSE,
)
_IN_A_LINK = regex.compile(r"(?<!wa\.me|tel|phone|call)/\Z", regex.REVERSE)


def _is_valid(number: str, region: str | None = None) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False


def _international_length(match: Match) -> bool | int:
    """Stop where the number is valid, so that a number after it is not swallowed."""
    text = match[0]
    dialled = text.startswith("00")
    for group in _GROUP_END.finditer(text, concurrent=False):
        number = text[: group.end()]
        if 8 <= len(digits(number)) <= 21 and _is_valid("+" + number.lstrip("(+0")):
            return group.end() if not dialled or is_personal(match) else False
    return not dialled and 9 <= len(digits(text)) <= 21 and not regex.fullmatch(r".\d+\.\d+", text)


def _is_national(match: Match) -> bool:
    """Written with a trunk zero, as in most of Europe and for a Chinese landline."""
    number = digits(match[0])
    if not 9 <= len(number) <= 12 or not is_personal(match):
        return False
    if regex.fullmatch(r"01[5-7]\d{8,9}", match[0]):  # a German mobile
        return not _is_an_id(match)
    return number != match[0] or any(_is_valid(number, region) for region in ("GB", "CN", "FR"))


def _is_an_id(match: Match) -> bool:
    return _AN_ID.match(label(match), concurrent=False) is not None


def _is_bare_american(match: Match) -> bool:
    earlier, later = before(match, 80), match.string[match.end() : match.end() + 60]
    in_a_link = "://" in earlier.rpartition(" ")[2] and _IN_A_LINK.match(earlier)
    # The key of a record that repeats it as its id.
    a_key = later.startswith('": {') and f'id": "{match[0]}' in later
    if in_a_link or a_key or _is_an_id(match):
        return False
    return is_personal(match) and _is_valid(match[0], "US")


def _is_southern(match: Match) -> bool:
    """Spain and Italy have no trunk zero, so only the grouping tells a number from an amount."""
    return not match[0].endswith("000") and is_personal(match) and not _is_an_id(match)


def _is_dialled(match: Match) -> bool:
    number = match["v"]
    decimal = regex.fullmatch(r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|\d+(?:[ .]?000){2}", number)
    return (
        7 <= len(digits(number)) <= 17
        and not decimal
        and is_personal(match)
        and not _is_an_id(match)
    )


def _phone(pattern: str, score: float, need: str, check: Check) -> Rule:
    return Rule("PHONE_NUMBER", pattern, score, (DIGITS, need), check)


RULES = (
    _phone(
        rf"(?<![\d+])(?:\(\+\d{{1,3}}\)[ -]?|\+ ?(?=[1-9])|{START}00(?=[1-9]))"
        rf"{_AREA}{_GROUPS}{_EXTENSION}",
        0.86,
        r"\+ ?\d|00(?<!\d00)[1-9]",
        _international_length,
    ),
    _phone(
        rf"{START}(?:(?:00)?1[ .-]?)?(?:\(\d{{3}}\)[ -]?\d{{3}}[ .-]?|\d{{3}}[ ./-]\d{{3}}[ .-])"
        rf"\d{{4}}{_EXTENSION}{END}",
        0.75,
        r"\d\d\d(?:\)|[ ./-]\d{3}[ .-]\d{4})",
        is_personal,
    ),
    _phone(rf"{START}1?[2-9]\d\d[2-9]\d{{6}}{END}", 0.55, r"\d{10}", _is_bare_american),
    # A Chinese mobile, in the groupings that people use. It may follow a Latin label unspaced.
    _phone(
        rf"(?:{START}|(?<=\b[a-z]{{1,3}}[g-z]|\b[g-z]))(?:86[ -]?)?1[3-9]\d"
        rf"(?:[ .-]?\d{{4}}[ .-]?\d{{4}}|\d[ -]\d{{3}}[ -]\d{{4}}|\d[ -]\d{{4}}[ -]\d{{3}})"
        r"(?![\da-f]|(?!\.0\b)\.\d)",
        0.75,
        r"1[3-9]\d(?:[ .-]?\d){8}",
        is_personal,
    ),
    _phone(
        rf"{START}(?<!\b\d\d?/)(?:\(0\d{{1,4}}\) ?|0[1-9]\d{{0,3}}(?:[ ./-]| [/-] )?)\d{{2,8}}"
        rf"(?:[ .-]\d{{2,6}}){{0,3}}{_EXTENSION}{END}",
        0.6,
        r"0(?<!\d0)(?:[ ()./-]{0,3}\d){8}",
        _is_national,
    ),
    _phone(
        rf"{START}(?<!\d )(?:[6-9]\d\d(?: \d\d){{3}}|[89]\d \d{{3}} \d\d \d\d"
        rf"|[67]\d\d \d{{3}} \d{{3}}"
        rf"|3[1-9]\d(?:[ /]\d{{6,7}}| \d\d \d\d \d{{3}}| \d{{4}} \d{{3}})){END}(?![ ,]\d)",
        0.58,
        r"\d\d[ /]\d(?: ?\d){5}",
        _is_southern,
    ),
    # A mobile in a numbered list. Outside Chinese text, it is more often a decimal.
    Rule(
        "PHONE_NUMBER",
        r"(?<=(?<![\d.])[1-9]\d?\.)1[35-9]\d{9}(?![\da-z])",
        0.6,
        (DIGITS, "[\u4e00-\u9fff]"),
        is_personal,
    ),
    # A mobile, as dictation software writes it.
    Rule("PHONE_NUMBER", "[一幺][三四五六七八九][〇零一幺二三四五六七八九]{9}", 0.6, ("[一幺]",)),
    _phone(rf"{START}\(\d{{2,3}}\) ?\d{{3,5}}[ -]\d{{3,4}}{END}", 0.6, r"\(\d", is_personal),
    labelled(
        "PHONE_NUMBER",
        PHONE,
        rf"(?:s|ed|ing)?(?!用户){GAP}"
        r"(?=(?:[ ()+./-]{0,3}\d){7})"
        rf"(?P<v>\+?{_GROUPS}{_EXTENSION})(?![a-z\d])(?<![a-z_#]-?(?P=v)(?<!tel(?P=v)))",
        0.58,
        (DIGITS, _SEVEN_DIGITS),
        _is_dialled,
    ),
    Rule(
        "PHONE_NUMBER",
        rf"{START}(?P<v>{_GROUPS})"
        r"(?=[ (-]{1,3}(?:office|mobile|cell|fax|home|work|is my (?:number|phone))\b)",
        0.58,
        (DIGITS, _SEVEN_DIGITS, "office|mobile|cell|fax|home|work|is my"),
        _is_dialled,
    ),
)
