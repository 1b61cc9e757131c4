"""PINs and one-time codes."""

from twincore_guard._rules.context import DIGIT
from twincore_guard._rules.rule import Rule, labelled
from twincore_guard._rules.vocabulary import IS, NUMBER, OF, PIN, STILL, YOUR_CODE

RULES = (
    # A door code may hold a letter.
    labelled(
        "SECRET",
        PIN,
        rf"(?:,? {IS}(?: le)?| ?:) (?P<v>\d{{1,4}}[ab]\d{{1,4}}|\d{{4}}[ab]|[ab]\d{{4}})\b",
        0.97,
        (r"\d[ab]\d|\d{4}[ab]|[ab]\d{4}",),
    ),
    labelled(
        "SECRET",
        PIN,
        rf"(?:[ _-]?{NUMBER})?(?: (?:for|{OF}(?=[^\d.]{{1,40}}(?: {IS} |:)))"
        rf"(?: [\p{{L}}'-]{{1,12}}){{1,3}}?)?"
        rf"(?:,? {IS}(?: {STILL})?(?: le| el| il)?| to|'s|码?[是为]?)[ \"':=]{{0,4}}"
        r"(?P<v>\d{3,8}(?: \d{3,4}\b)?)\b(?![.-]\d)",
        0.97,
        (r"\d\d\d",),
    ),
    Rule(
        "SECRET",
        r"\byour (?:[a-z-]{1,16} )?"
        r"(?<!(?:zip|postal|post|error|order|tracking|booking|area|promo) )"
        r"code is:? (?P<v>\d{4,8})\b(?![.-]\d)",
        0.96,
        (DIGIT, "code is"),
    ),
    labelled(
        "SECRET", YOUR_CODE, rf"(?: {IS})?(?: ?:)? (?P<v>\d{{4,8}})\b(?![.-]\d)", 0.96, (r"\d\d\d",)
    ),
)
