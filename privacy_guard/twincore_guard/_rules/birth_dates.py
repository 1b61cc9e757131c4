"""Dates that the words around them mark as a birth date. Other dates stay."""

from twincore_guard._rules.context import DIGIT
from twincore_guard._rules.rule import Rule, labelled
from twincore_guard._rules.vocabulary import (
    BIRTH,
    BORN_AFTER_DATE,
    BORN_IN,
    FIRST_DAY,
    IS,
    MONTH,
    MY,
    OF,
    ON_THE_DAY,
)
from twincore_guard._rules.words import EDGE, STOP

_ORDINAL = (
    r"(?:twenty|thirty)?[ -]?(?:first|second|third|(?:four|fif|six|seven|eigh|nin)th)|tenth"
    r"|eleventh|twelfth|(?:thir|four|fif|six|seven|eigh|nine)teenth|twentieth|thirtieth"
)
_DAY = rf"(?:[0-3]?\d(?:st|nd|rd|th|er|ste|[°o])?|\b(?! )(?:{_ORDINAL}|{FIRST_DAY}))"
_YEAR = r"(?:19|20|')\d\d"
_COUNT = r"[\d〇零一二三四五六七八九十]"
_DATE = (
    rf"(?<!\d)(?P<v>{_DAY}(?: of | de |[ ./-]{{0,2}})(?P<month>{MONTH}){STOP}"
    rf"(?:(?: del? |[ ,./-]{{0,3}}){_YEAR}|-\d\d| [4-9]\d(?! ?\w))?\b"
    rf"|(?P<month>{MONTH})(?:\.? (?:the )?{_DAY}(?:(?: ?,)? {_YEAR})?\b|(?:,| del?)? {_YEAR})"
    rf"|\d{{1,4}}[-./]\d{{1,2}}[-./]\d{{1,4}}|[0-3]?\d\.? [01]?\d\.? {_YEAR}"
    r"|(?:19|20)\d\d[01]\d[0-3]\d|[0-3]\d[01]\d(?:19|20)\d\d|[0-3]?\d/[0-3]?\d|[0-3]?\d\.[01]?\d"
    r"(?=\.)"
    rf"|(?:{_COUNT}{{2,4}} ?年 ?)?{_COUNT}{{1,2}} ?月 ?初?{_COUNT}{{1,3}}(?: ?[日号號])?"
    rf"|{_COUNT}{{2,4}} ?年 ?{_COUNT}{{1,2}} ?月)(?!\d)"
)
_LINK = (
    rf"(?:[ \n\"':=,.?()*>|\[\]-]|{EDGE}{IS | ON_THE_DAY}(?:{STOP}|(?<='))"
    r"|\b[dmyjta]{2,4}[-./][dmy]{2}[-./][dmyjta]{2,4}\b|日期|年月日?|[是为在于於]){0,12}"
)
# As in "the birthday of my son".
_WHOSE = rf"(?:(?: {OF})? {MY} \p{{L}}{{2,20}}+(?= {IS} ))?"
_PLACE = r"[\p{L} ,'()■-]{1,30}?"

RULES = (
    # 发生于 and 产生于 say when a thing happened.
    labelled("BIRTH_DATE", BIRTH, f"(?<![发發产產]生[于於]){_WHOSE}{_LINK}{_DATE}", 0.87),
    labelled("BIRTH_DATE", BORN_IN, f" {_PLACE}(?: {ON_THE_DAY}|,){_LINK}{_DATE}", 0.87, (DIGIT,)),
    Rule("BIRTH_DATE", rf"{_DATE}(?= ?(?:出生|生人|生的|是.{{1,4}}生日))", 0.87, ("生", r"\d|月")),
    Rule(
        "BIRTH_DATE",
        rf"{_DATE}(?=\.?(?: (?:in|te) [\p{{L}}■-]{{1,30}})? {BORN_AFTER_DATE}{STOP})",
        0.87,
        (DIGIT, f" {BORN_AFTER_DATE.need}"),
    ),
)
