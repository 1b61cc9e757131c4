"""Looking for a value whose type is not known, and whose layout may differ.

Stores keep hashes of `search_keys`, so a change to them needs their index to be made again.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import phonenumbers

from twincore_guard._identity import identities, identity, squeeze
from twincore_guard._known import Letters
from twincore_guard._lexicon import TITLES, fold, is_han, simplified
from twincore_guard._view import normalise, plain_spelling

_PHONE = re.compile(r"(?:tel:)?([\d\s()+./\u2010-\u2015-]{5,}(?:(?:x|ext\.?|#)\s*\d+)?)")
# Fewer digits are too often a national number that only looks international.
_WITH_COUNTRY_CODE = 11
_AT = re.compile(r"\s?[\[({] ?at ?[\])}]\s?|\sat\s")
_DOT = re.compile(r"\s?[\[({] ?dot ?[\])}]\s?|\sdot\s")
_ADDRESS = re.compile(r"[^\s<>:\"]+ ?@ ?[^\s<>\"]+")
_WITHOUT_UMLAUT = re.compile("(?<=[aou])e")
_IN_ADDRESS = re.compile(r"[\w.+-]*@[\w-]+(?:\.[\w-]+)*", re.ASCII)
_LONGEST_LOCAL_PART = 64


def search_keys(value: str, kind: str | None = None) -> set[str]:
    """Two spellings of one value share a key. With no `kind`, it has those of every kind."""
    value = plain_spelling(kind or "PERSON", value).strip()
    plain = " ".join(fold(normalise(value).text).split())
    keys = set[str]()
    if kind == "PERSON" or (kind is None and "@" not in plain):
        keys |= {f"name {''.join(sorted(words))}" for words in _names(value)}
    if kind in (None, "PHONE_NUMBER"):
        keys |= {f"phone {number}" for number in _numbers(plain)}
    if kind in (None, "EMAIL_ADDRESS", "HANDLE", "IP_ADDRESS"):
        keys.add(f"text {_address(plain) or plain.lstrip('@')}")
    if kind is None or not keys:
        keys.add(f"code {squeeze(plain)}")
    return {key for key in keys if not key.endswith(" ")}


def _names(value: str) -> Iterator[list[str]]:
    """The words of each way to read a name. Chinese has one word, whose order counts."""
    for name in identities("PERSON", simplified(value)):
        words = name.replace("'", "").replace("-", " ").split()
        words = words[1:] if len(words) > 1 and words[0] in TITLES else words
        yield ["".join(words)] if all(is_han(word[0]) for word in words) else words


def _numbers(plain: str) -> set[str]:
    if not (written := _PHONE.fullmatch(plain)):
        return set()
    numbers = {identity("PHONE_NUMBER", written[1].strip())}
    digits = "".join(filter(str.isdecimal, written[1]))
    if len(digits) >= _WITH_COUNTRY_CODE:  # its plus sign may have been left out
        with suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(parsed := phonenumbers.parse(f"+{digits}")):
                numbers.add(str(parsed.national_number))
    return numbers - {""}


def _address(plain: str) -> str:
    """The email address, also out of `Mia <mailto:mia [at] example.com>`."""
    found = _ADDRESS.search(plain) or _ADDRESS.search(_DOT.sub(".", _AT.sub("@", plain)))
    return found[0].replace(" ", "").rstrip(".,;") if found else ""


class Sought:
    """Values to look for in texts that are in clear. Each has a kind, or None."""

    def __init__(self, values: Iterable[tuple[str, str | None]]) -> None:
        self._values = [(search_keys(value, kind), _forms(value, kind)) for value, kind in values]

    def within(self, text: str) -> set[int]:
        """The positions of the values that the text holds."""
        text = simplified(normalise(text).text)
        run = squeeze(fold(text))
        likely = [(n, f) for n, (_, forms) in enumerate(self._values) for f in forms if f in run]
        if not likely:
            return set()
        letters = Letters(text)
        return {
            n
            for n, form in likely
            if any(self._values[n][0] & search_keys(said) for said in _places(letters, form))
        }


def _forms(value: str, kind: str | None) -> set[str]:
    """The letters and digits that a spelling of the value may end in."""
    keys = (key.split(" ", 1) for key in search_keys(value, kind))
    forms = {squeeze(key) for family, key in keys if family != "name"}
    for words in _names(plain_spelling("PERSON", value)) if kind in (None, "PERSON") else ():
        turned = {"".join(words[n:] + words[:n]) for n in range(len(words))}
        forms |= turned | {_WITHOUT_UMLAUT.sub("", form) for form in turned}
    return forms - {""}


def _places(letters: Letters, form: str) -> Iterator[str]:
    """The whole words that end in these letters, or the email address that they are part of."""
    text = letters.text
    for found in re.finditer(re.escape(form), letters.run):
        first, end = found.start(), letters.ends[found.end()]
        while first and letters.starts[first] < 0:
            first -= 1
        if end < 0:
            continue
        start = letters.starts[first]
        near = max(0, start - _LONGEST_LOCAL_PART), end + _LONGEST_LOCAL_PART
        around = (m[0] for m in _IN_ADDRESS.finditer(text, *near) if m.start() <= start < m.end())
        yield next(around, text[start:end])
