"""Payment cards, IBANs and bank accounts."""

import regex
from stdnum import iban, luhn

from twincore_guard._rules.context import DIGITS, END, GAP, START, digits, is_personal
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import BANK_ACCOUNT, CARD
from twincore_guard._rules.words import STOP

# Issuers' ranges and lengths (ISO/IEC 7812). UnionPay is 62 and 81.
_ISSUED = regex.compile(
    r"4\d{12}|3[0689]\d{12}|(?:3[47]\d\d|1800|2131)\d{11}|(?:2[2-7]|5\d)\d{14}"
    r"|(?:4\d|35|6\d|81)\d{14}(?:\d{3})?|62\d{15,16}"
)
_GROUPED = r"\d{4}(?P<gap>[ .\n-]|  | - )(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{1,4}|\d{6}(?P=gap)\d{4,5})"
_TWELVE_DIGITS = r"\d(?:\D{0,3}\d){11}"
_COUNTRY = r"[a-z][a-z]\d\d"
_IBAN = (
    r"\b(?P<v>[a-z]{2}\d\d"
    r"(?:[a-z0-9]{10,30}|[ -][a-z0-9]{4}(?:[ -](?=[a-z]{0,3}\d)[a-z0-9]{1,4}){2,7}))\b"
)


def _is_card(match: Match) -> bool | int:
    for text in (match[0], match["first"] or match[0]):
        number = digits(text)
        if _ISSUED.fullmatch(number) and luhn.is_valid(number):
            return len(text) if text != number or is_personal(match) else False
    # Four groups of four from an issuer's range are a card even with a slip of the finger.
    in_a_line = match["gap"] not in (None, "\n")
    return bool(in_a_line and _ISSUED.fullmatch(digits(match[0])) and is_personal(match))


def _iban_length(match: Match) -> int:
    """The pattern cannot tell where an IBAN in groups ends and the next word begins."""
    text = match[0]
    for end in range(len(text), 14, -1):
        if not text[end : end + 1].isalnum() and text[end - 1].isalnum():
            candidate = text[:end]
            if len(digits(candidate)) >= 8 and iban.is_valid(candidate, check_country=False):
                return end
    return 0


def _is_account(match: Match) -> bool:
    amount = regex.fullmatch(r"\d+\.\d\d|\d+(?:[ .]000)+", match["v"])
    least = 6 if "sort" in match["label"].lower() else 7
    return len(digits(match["v"])) >= least and not amount and is_personal(match)


RULES = (
    Rule(
        "CREDIT_CARD",
        rf"{START}(?:(?P<first>{_GROUPED})(?:(?P=gap)\d{{3}})?|\d{{13,19}}){END}",
        0.85,
        (DIGITS, _TWELVE_DIGITS),
        _is_card,
    ),
    labelled(
        "CREDIT_CARD",
        CARD,
        rf"s?{GAP}(?P<v>\d{{12,19}}|\d{{4,6}}(?:[ .-]\d{{3,13}}){{1,4}})(?!\d)",
        0.8,
        (DIGITS, _TWELVE_DIGITS),
        lambda match: len(digits(match["v"])) >= 12 and is_personal(match),
    ),
    Rule(
        "IBAN_CODE",
        r"\b[a-z]{2}\d\d(?:[ -]?[a-z0-9]){11,30}\b",
        0.95,
        (DIGITS, _COUNTRY),
        _iban_length,
        anchored=True,
    ),
    Rule("IBAN_CODE", f"iban{GAP}{_IBAN}", 0.9, (DIGITS, "iban"), anchored=True),
    labelled("IBAN_CODE", BANK_ACCOUNT, GAP + _IBAN, 0.9, (DIGITS, _COUNTRY)),
    labelled(
        "BANK_ACCOUNT",
        BANK_ACCOUNT,
        rf"{STOP}(?![ _]?id)[^\d]{{0,16}}?{START}(?<![a-z]_)"
        rf"(?P<v>\d{{2,24}}(?:[ .-]\d{{2,12}}){{0,5}}){END}",
        0.6,
        (DIGITS,),
        _is_account,
    ),
)
