"""Identity numbers, passports, driving licences and number plates."""

import re
from collections.abc import Callable

from stdnum.be import nn
from stdnum.ch import ssn as ahv
from stdnum.es import dni, nie
from stdnum.fi import hetu
from stdnum.fr import nir
from stdnum.iso7064 import mod_11_2
from stdnum.it import codicefiscale
from stdnum.se import personnummer

from twincore_guard._rules.context import (
    CODE,
    DIGIT,
    DIGITS,
    END,
    GAP,
    RUN,
    START,
    digits,
    is_personal,
)
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import IS, LICENCE, NATIONAL_ID, NUMBER, PASSPORT, PLATE
from twincore_guard._rules.words import Words

# As in "USt-IdNr." and "VAT ID number", which a firm has to publish.
_OF_A_FIRM = re.compile(r"\b(?:ust|umsatzsteuer|mwst|vat)\.?[ _-]?\Z", re.IGNORECASE)
_PROVINCES = "京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼"


def _checked(pattern: str, need: str, is_valid: Callable[[str], bool]) -> Rule:
    """A shape that, with its checksum, needs no label."""
    return Rule(
        "NATIONAL_ID",
        f"{START}(?:{pattern}){END}",
        0.9,
        (DIGITS, need),
        lambda match: is_valid(match[0].upper()) and is_personal(match),
    )


def _labelled(kind: str, words: Words, least_digits: int = 5) -> Rule:
    """Whatever code follows a label, whether or not its checksum holds."""

    def is_long_enough(match: Match) -> bool:
        if _OF_A_FIRM.search(match.string, max(match.start() - 16, 0), match.start()):
            return False
        code = match["v"]
        # German and Dutch documents have nine characters, of which few need be digits.
        lettered = len(code) >= 9 and code.isalnum() and (code.isupper() or len(digits(code)) > 3)
        return (len(digits(code)) >= least_digits or lettered) and is_personal(match)

    return labelled(kind, words, f"s?{GAP}{CODE}", 0.88, (DIGIT, r"\d\d"), is_long_enough)


def _is_resident_id(match: Match) -> bool:
    """GB 11643. The shape holds a region and a birth date, so it also stands with a typo."""
    number = "".join(filter(str.isalnum, match[0])).upper()
    return bool(mod_11_2.is_valid(number)) or is_personal(match)


RULES = (
    Rule(
        "NATIONAL_ID",
        rf"{START}[1-8]\d{{5}}[ -]?(?:19|20)\d\d[ -]?[01]\d[0-3]\d[ -]?\d{{3}}[\dx]{END}",
        0.92,
        (DIGITS, RUN),
        _is_resident_id,
    ),
    Rule(
        "NATIONAL_ID",
        rf"{START}\d{{3}}([ -])\d\d\1\d{{4}}{END}",
        0.7,
        (DIGITS, r"\d[ -]\d\d[ -]\d{4}"),
        is_personal,
    ),
    # A British National Insurance number, and a Hong Kong identity card.
    Rule(
        "NATIONAL_ID",
        r"\b(?:(?-i:[A-Z]{2} \d\d \d\d \d\d [A-D])\b"
        r"|[a-z]{2}\d{6}[a-d]\b|[a-z]{1,2}\d{6}\([\da]\))",
        0.7,
        (DIGITS, r"\d ?\d\d ?\d\d(?: ?[a-d]|\()"),
        is_personal,
    ),
    _checked(r"\d{8}-?[a-z]", r"\d{7}-?[a-z]", dni.is_valid),
    _checked(r"[xyz]-?\d{7}-?[a-z]", r"\d{7}-?[a-z]", nie.is_valid),
    _checked(
        r"[12] ?\d\d ?\d\d ?\d[\dab] ?\d{3} ?\d{3} ?\d\d", r"\d ?\d{3} ?\d{3} ?\d\d", nir.is_valid
    ),
    _checked(r"[a-z]{6}\d\d[a-z]\d\d[a-z]\d{3}[a-z]", r"\d[a-z]\d{3}[a-z]", codicefiscale.is_valid),
    _checked(r"(?:19|20)?\d{6}[-+]\d{4}", r"\d{6}[-+a]\d", personnummer.is_valid),
    _checked(r"\d{6}[-+a]\d{3}[\da-y]", r"\d{6}[-+a]\d", hetu.is_valid),
    _checked(r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", r"\d-\d{3}\.", nn.is_valid),
    _checked(r"756\.\d{4}\.\d{4}\.\d\d", r"756\.", ahv.is_valid),
    _labelled("NATIONAL_ID", NATIONAL_ID, 6),
    _labelled("PASSPORT", PASSPORT, 4),
    _labelled("DRIVER_LICENSE", LICENCE),
    Rule(
        "PASSPORT",
        rf"{START}(?-i:[EG]\d{{8}}|E[A-H]\d{{7}}){END}",
        0.55,
        (DIGITS, r"[a-h]\d{7}"),
        is_personal,
    ),
    # GA 36: five characters, or six with D or F at one end for an electric car.
    Rule(
        "LICENSE_PLATE",
        rf"[{_PROVINCES}] ?(?-i:[A-HJ-NP-Z][ ·.-]?(?=[A-Z]{{0,3}}\d)"
        r"(?:[DF][A-Z\d]{5}|\d{5}[DF]|[A-Z\d]{5}|[A-Z\d]{4}[挂学警港澳]))(?![a-z\d])",
        0.8,
        (DIGIT, f"[{_PROVINCES}]"),
    ),
    # In small letters, "新mate60" has the same shape, so the text has to speak of a car.
    Rule(
        "LICENSE_PLATE",
        rf"[车車]\p{{Han}}{{0,3}}?[ :]?(?P<v>[{_PROVINCES}][a-z][ ·]?"
        r"(?=[a-z]{0,2}\d)[a-z\d]{5,6})\b",
        0.75,
        (DIGIT, "[车車]"),
    ),
    labelled(
        "LICENSE_PLATE",
        PLATE,
        rf"s?(?: {NUMBER})?(?: {IS}|号码?)?[是为]?[ \"':=#]{{0,4}}"
        rf"(?P<v>[{_PROVINCES}]?(?:(?-i:[A-ZÄÖÜ\d]{{1,4}}(?:[ ·-][A-Z\d]{{1,5}}){{1,2}})"
        r"|[a-z]{1,3}-[a-z]{1,2} \d{1,4}|\d{4} [b-df-hj-np-tv-z]{3}|[a-z\d-]{5,9}))\b",
        0.75,
        (DIGIT,),
        lambda match: bool(digits(match["v"])),
    ),
)
