"""When two spellings are the same value."""

import phonenumbers
import regex

from twincore_guard._lexicon import FAMILY, GIVEN, PARTICLES, UNIT, flags, fold, is_han
from twincore_guard._view import normalise

# In these, spaces and punctuation are only layout.
_CODES = frozenset(
    {"IBAN_CODE", "BANK_ACCOUNT", "NATIONAL_ID", "PASSPORT", "DRIVER_LICENSE", "LICENSE_PLATE"}
    | {"MAC_ADDRESS", "STREET_ADDRESS", "CREDIT_CARD"}
)
# The same goes for the types of Presidio's country recognizers.
_OF_A_COUNTRY = regex.compile(
    r"(?:AU|CA|DE|ES|FI|IN|IT|KR|NG|PH|PL|SE|SG|TH|TR|UK|US|ZA)_|ABA_ROUTING|MEDICAL_LICENSE"
)
_NAME_WORD = regex.compile(r"\p{Han}+|[^\W_\p{Han}]+(?:['-][^\W_\p{Han}]+)*")
_MOST_WORDS = 8
_SUFFIX = regex.compile(r"jr|sr|ii|iii|iv|md|m d|phd|ph d|esq|mba|msc|bsc|rn|cpa|dr|prof")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_TRUNK_PREFIX = regex.compile(r"\A(?:1[ .(-]|86[ -]?(?=1\d\d))")


def identity(kind: str, value: str) -> str:
    plain = fold(normalise(value).text)
    if kind == "PERSON":
        return _given_name_first(plain)
    if kind == "PHONE_NUMBER":
        return _national_number(plain)
    if kind in _CODES or _OF_A_COUNTRY.match(kind, concurrent=False):
        return squeeze(plain)
    return plain.lstrip("@") if kind == "HANDLE" else plain


def identities(kind: str, value: str) -> list[str]:
    """Müller is also Mueller. Only an umlaut shows that, or Michael would be Michal."""
    keys = [identity(kind, value)]
    if kind == "PERSON" and not value.isascii():
        keys.append(identity(kind, normalise(value).text.lower().translate(_UMLAUTS)))
    return list(dict.fromkeys(keys))


def squeeze(text: str) -> str:
    """Only the letters and digits."""
    return "".join(UNIT.findall(text, concurrent=False))


def name_parts(name: str) -> tuple[str, ...]:
    """The given name, then the surname, of a full name's identity. Nothing for a single name."""
    words = name.split()
    if len(words) > 1:
        first, last = words[0], words[-1]
        given = len(first) > 1 and (first not in PARTICLES or first in ("ben", "al", "mac"))
        return (first if given else "", last if len(last) > 1 else "")
    if 3 <= len(name) <= 4 and is_han(name[0]) and flags(name[:-2]) & FAMILY:
        return (name[-2:],)
    return ()


def with_initial(name: str) -> str:
    """A full name's identity as on a bank transfer, "s van der berg". Empty if it has none."""
    given, _, rest = name.partition(" ")
    return f"{given[0]} {rest}" if len(rest) > 1 and name_parts(name)[0] else ""


def short_forms(name: str) -> list[str]:
    """What a full name may be shortened to, other than the surname, which a family shares."""
    words = name.split()[:_MOST_WORDS]
    beginnings = (" ".join(words[:count]) for count in range(2, len(words)))
    return list(filter(None, [name_parts(name)[0], *beginnings, with_initial(name)]))


def _given_name_first(name: str) -> str:
    parts = [_NAME_WORD.findall(part, concurrent=False) for part in name.split(",")]
    if len(parts) == 2 and all(parts) and not _SUFFIX.fullmatch(" ".join(parts[1])):
        before, after = parts
        # "Mia Chen, Tom Lee" is a list.
        if 1 in (len(before), len(after)) or before[0] in PARTICLES or not flags(before[0]) & GIVEN:
            parts.reverse()
    return " ".join(word for part in parts for word in part)


def _national_number(number: str) -> str:
    if number.startswith(("+", "(+", "00")):
        try:
            parsed = phonenumbers.parse("+" + number.lstrip("(+0"))
            return f"{parsed.national_number}{parsed.extension or ''}"
        except phonenumbers.NumberParseException:
            pass
    return "".join(filter(str.isdecimal, _TRUNK_PREFIX.sub("", number))).lstrip("0")
