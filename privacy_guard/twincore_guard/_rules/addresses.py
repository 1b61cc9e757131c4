"""Street addresses of a regular shape. The name finder also marks addresses, in any shape."""

import regex

from twincore_guard._rules.context import DIGIT, is_amount, is_personal
from twincore_guard._rules.rule import Match, Rule, labelled
from twincore_guard._rules.vocabulary import (
    ADDRESS,
    BEFORE_A_STREET,
    LIVES_AT,
    MAYBE_STREET_BEFORE_NAME,
    MONTH,
    NOT_A_STREET,
    NOT_IN_A_STREET,
    PARTICLE,
    STREET_BEFORE_NAME,
    STREET_ENDING,
    UNIT,
)
from twincore_guard._rules.words import STOP, is_any

_SURE = r"street|st|avenue|ave|road|rd|boulevard|blvd|crescent|terrace|parkway|pkwy|ln|mews"
# Also everyday words, as in "a 2 hour drive": these count only with capitals.
_UNSURE = (
    r"Drive|Dr|Lane|Way|Court|Ct|Place|Pl|Square|Sq|Close|Circle|Highway|Hwy|Gardens|Grove|Row"
    r"|Trail|Plaza|Quay|Alley"
)
_NO_GRAMMAR = f"(?!{NOT_IN_A_STREET}{STOP})"
# A full stop after a longer word ends a sentence.
_ANY_WORD = r"(?:\p{Latin}{1,4}\.|(?:\p{Latin}\.){2}|[\p{Latin}\d'-]{1,24}+)"
_NUMBER = r"\d{1,6}[a-z]?(?:[/-]\d{1,4})?"
_CAPITALISED = r"(?-i:\p{Lu}[\p{Latin}'.-]{1,24}+)"
_UNIT = (
    r"(?:(?:apt|apartment|suite|ste|unit|flat|floor|room)\.? ?#?|#)(?:\d{1,5}[a-z]?|[a-z]\d{0,4})\b"
)
_BRITISH_POSTCODE = r"(?-i:[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2})"
# Five digits, unless they begin a British phone number.
_ZIP = r"(?!0\d{4} \d{3} ?\d{3}(?![ .-]?\d))\d{5}(?:-\d{4})?"
_POSTCODE = rf"(?:{_ZIP}|{_BRITISH_POSTCODE}|(?-i:[A-Z]\d[A-Z] ?\d[A-Z]\d))\b"
_BREAK = r"[ ,\n]{1,4}"
_TAIL = (
    rf"(?-i: [NS][EW]\b)?(?:\.?{_BREAK}{_UNIT}){{0,2}}"
    rf"(?:\.?(?:{_BREAK}{_CAPITALISED}){{0,5}}{_BREAK}{_POSTCODE}"
    rf"(?:(?<=, \d{{5}}) {_CAPITALISED})?)?"
)

# On the continent the number mostly follows the street, and the town follows the postcode.
_WORD = rf"{_NO_GRAMMAR}\p{{Latin}}[\p{{Latin}}'-]{{1,30}}+"
_PROPER = r"(?-i:\p{Lu})[\p{Latin}'-]{1,30}+"
_JOIN = rf" (?:{PARTICLE}(?: |(?<='))){{0,2}}"
# As in Via 4 Novembre.
_A_DAY = rf"(?:\d\d?\.?|1er|(?-i:[IVX]{{1,5}})) (?:de )?{MONTH}{STOP}(?: 1\d{{3}})?"
_HOUSE = (
    r"(?:n[or°]?\.? ?)?\d{1,4}(?: ?(?:bis|ter|hs)|[a-z]|(?-i: [A-H])(?=,))?(?:[/-](?:\d{1,4}"
    r"|[a-z])){0,2}"
    r"(?![a-z\d]|[.:]\d)"
)
_FLOOR = (
    r"(?:,? (?:\d{1,2}\.?[oa°](?: ?(?:(?-i:[A-H])|izq(?:da|uierda)?|dcha|derecha))?\b"
    r"|\d{1,2}\. ?(?:og|stock|etage)\b|\d{1,2}(?:er|e|[èe]me) [ée]tage"
    r"|(?:piso|puerta|int\.?|interno|scala|piano|app?t\.?|appartement|b[âa]t\.?|b[âa]timent|bus|top"
    r"|whg\.?|wohnung) (?:\d{1,4}[a-z]?|[a-z])\b)){0,3}"
)
_TOWN = (
    rf"(?:{_BREAK}| - | in | [àa] | te )(?:(?-i:[A-Z]{{1,2}}-)?\d{{5}}|[1-9]\d{{3}} ?"
    rf"(?-i:[A-Z]{{2}})"
    rf"|(?<=[,\n] ?)[1-9]\d{{3}}(?: ?[a-z]{{2}}(?= )|(?= {_PROPER})))(?![a-z\d])(?! {UNIT}{STOP})"
    rf"(?: (?:(?-i:Den|Bad|San|Sankt|La|Le|Las) )?{_WORD}(?: (?:am|an der|de) {_PROPER}| am main)?"
    r"(?-i: \([A-Z]{2}\))?)?"
)
_ENDS = rf"{_FLOOR}(?:(?P<town>{_TOWN})|{_TAIL})"
_STREET = rf"(?:(?P<sure>{STREET_BEFORE_NAME})|{MAYBE_STREET_BEFORE_NAME})"
_STREETS = (STREET_BEFORE_NAME | MAYBE_STREET_BEFORE_NAME).need
_STARTS_PROPER = regex.compile(rf"(?:{_JOIN})?\p{{Lu}}")
_BEFORE_A_NUMBER = r"\d(?<=[ .e°or]\d)"
_LATIN_START = r"(?<![\p{Latin}-])"

# Characters that end the sentence's own words, where an address starts with no space before it.
_HAN = r"(?![在到是住址往至于从去的了我你他她们寄送来和与给把这那离搬请为坐走约等个条])\p{Han}"
_COUNT = r" ?[a-z]?[\d一二三四五六七八九十百]{1,5} ?"
_DOOR = rf"(?:,?(?:{_COUNT}| ?[a-z] ?)(?:号楼|号院|单元|[号號栋棟幢座楼樓层室弄]))"
_LAST_DOOR = r"(?: ?\d{3,4}(?![\d元块年]))?"


def _is_named_street(match: Match) -> bool:
    """ "Via" and "place" are everyday words, which need a postcode or other proof."""
    if match["town"] or match["day"]:
        return True
    kind, proper = match["kind"], _STARTS_PROPER.match(match["name"])
    if is_amount(match) or kind.lower() == "cours":
        return False
    if match["sure"] or match.string.endswith(" in ", 0, match.start()):
        return True
    if kind in ("avenue", "boulevard", "quai") and match["name"].startswith((" de", " du ")):
        return True
    return bool(proper) and (kind[0].isupper() or kind not in ("via", "corso", "largo", "camino"))


def _is_compound_street(match: Match) -> bool:
    return bool(match["town"]) or not (is_amount(match) or is_any(NOT_A_STREET, match["name"]))


RULES = (
    Rule(
        "STREET_ADDRESS",
        rf"(?<![a-z\d$]|\d[.:,-])(?:{_UNIT},? )?{_NUMBER},? (?:"
        rf"(?-i:Broadway)\b(?! (?-i:[a-z]{{4}}))|(?:{_NO_GRAMMAR}{_ANY_WORD} ){{1,3}}(?:{_SURE})\b"
        r"(?! (?:trips?|bikes?|food|art|signs?|lights?|maps?|races?)\b)"
        rf"|(?:(?:{_CAPITALISED}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}(?-i:{_UNSURE})\b){_TAIL}",
        0.7,
        (DIGIT, f" (?:broadway|{_SURE}|{_UNSURE.lower()})(?![a-z])"),
    ),
    # 12 rue de la Paix
    Rule(
        "STREET_ADDRESS",
        rf"(?<![a-z\d]|\d[.:,-]){_HOUSE},? (?P<kind>{_STREET})(?P<name>"
        rf"(?P<day>{_JOIN}{_A_DAY})|(?:{_JOIN}{_WORD}){{1,4}}(?={_FLOOR}{_TOWN})"
        rf"|(?:{_JOIN}{_WORD}){{1,2}}(?=[,.\n]|\Z)|{_JOIN}{_WORD}"
        rf"(?:{_JOIN}{_PROPER}){{0,3}}){_ENDS}",
        0.7,
        (DIGIT, rf"\d[a-z ,]{{0,5}} {_STREETS} "),
        lambda match: match["kind"].lower() != "via" and _is_named_street(match),
    ),
    # Calle Mayor 5
    Rule(
        "STREET_ADDRESS",
        rf"{_LATIN_START}(?P<kind>{_STREET})(?P<name>(?P<day>{_JOIN}{_A_DAY})"
        rf"|(?<=gran v[ií]a)(?=,? \d)|(?:(?:{_JOIN}|(?<=/))(?:{_WORD}"
        rf"|\p{{Lu}}\.)){{1,4}})"
        rf",? {_HOUSE}{_ENDS}",
        0.7,
        (DIGIT, _BEFORE_A_NUMBER, rf"{_STREETS}(?: |(?<=/))"),
        _is_named_street,
        anchored=True,
    ),
    # Lindenstraße 14, Leipziger Straße 121
    Rule(
        "STREET_ADDRESS",
        rf"{_LATIN_START}(?:(?-i:(?=\p{{Lu}})){BEFORE_A_STREET} )?"
        rf"(?P<name>\p{{Latin}}[\p{{Latin}}-]{{2,40}}{STREET_ENDING}"
        r"|(?!(?:dies|jed|uns|ein|mein|üb|od|ab|wied|imm|hint|unt|erst|zweit|dritt|letzt)er )"
        rf"(?:(?:\p{{Latin}}{{3,30}}er|(?:alte|neue|lange)) (?:stra(?:ß|ss)e|str\.?)"
        rf"|(?-i:\p{{Lu}}\p{{Ll}}{{2,30}}er (?=\p{{Lu}})){STREET_ENDING}))"
        rf"(?<!(?:in|sub|to|con|ab|di)str)(?: |(?<=[.e])){_HOUSE}{_ENDS}",
        0.7,
        (DIGIT, _BEFORE_A_NUMBER, rf"{STREET_ENDING.need} ?(?:n[or°]?\.? ?)?\d"),
        _is_compound_street,
    ),
    # Any name and number, if a postcode and a town follow: An der Mühle 3, 24103 Kiel.
    Rule(
        "STREET_ADDRESS",
        rf"{_LATIN_START}(?:{BEFORE_A_STREET} {_WORD}|(?:straße|platz) des {_A_DAY}|{_PROPER})"
        rf" (?!\d{{4}}){_HOUSE}"
        rf"(?=[,\n] ?(?:\d{{5}}|\d{{4}} ?(?-i:[A-Z]{{2}})) {_PROPER}){_TOWN}",
        0.65,
        (DIGIT, r"[,\n] ?\d{4}(?:\d| ?[a-z]{2}) "),
    ),
    # Ich wohne Am Hang 12.
    labelled(
        "STREET_ADDRESS",
        LIVES_AT,
        rf"(?: ?:)? (?P<v>(?:{BEFORE_A_STREET} {_WORD}|(?:{_PROPER} ){{0,2}}{_PROPER})"
        r"(?<! (?:jahr|stock|zimmer|raum|piso|piano|zona|bezirk))"
        rf" (?!\d{{4}}){_HOUSE})(?=[,.!\n]|\Z| (?:in|te|a|en) )",
        0.6,
        (DIGIT, _BEFORE_A_NUMBER),
    ),
    # All of a field, if it has a word and a house number.
    labelled(
        "STREET_ADDRESS",
        ADDRESS,
        r"(?<!(?:ip|mail|mac|web|wallet|server|memory)[ _-]?\w{1,12})[\"']? ?[:=] ?[\"']"
        rf"(?P<v>{_NUMBER},?(?: {_ANY_WORD}){{1,5}}|(?:{_ANY_WORD} ){{1,5}}{_HOUSE})(?=[\"',])",
        0.6,
        (DIGIT, "[\"']"),
        lambda match: not match["v"].replace(" ", "").isdigit() and is_personal(match),
    ),
    Rule(
        "STREET_ADDRESS",
        rf"\b(?:p\.? ?o\.? box \d{{1,6}}{_TAIL}"
        rf"|(?:(?:psc|unit) \d{{1,5}},? box \d{{1,5}}{_BREAK})?[adf]po,? a[aep] \d{{5}})\b",
        0.7,
        (DIGIT, r"box \d|po,? a"),
    ),
    # A British postcode covers about fifteen homes.
    Rule("STREET_ADDRESS", rf"\b{_BRITISH_POSTCODE}\b(?<!GB)", 0.6, (r"\d[a-z]? \d[a-z]{2}",)),
    Rule(
        "STREET_ADDRESS",
        rf"(?:{_HAN}){{2,20}}(?:路|街|大道|巷|胡同)(?:{_COUNT}[段巷弄]){{0,3}}{_COUNT}[号號弄](?![线線])"
        rf"(?:(?:{_HAN}){{0,10}}{_DOOR}{{1,5}}{_LAST_DOOR})?",
        0.7,
        ("[路街道巷同]", "[号號弄]"),
    ),
    Rule(
        "STREET_ADDRESS",
        rf"(?:{_HAN}){{2,20}}(?:小区|花园|公寓|大厦|家园|新村|苑)(?:{_COUNT}[期区])?{_DOOR}{{1,5}}{_LAST_DOOR}",
        0.7,
        ("小区|花园|公寓|大厦|家园|新村|苑",),
    ),
)
