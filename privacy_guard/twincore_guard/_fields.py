"""Keys, lone values and keywords give the name finder no sentence, so dictionaries decide."""

import re

from twincore_guard._lexicon import (
    COMMON,
    FAMILY,
    FREQUENT,
    GIVEN,
    PLACE,
    PROPER,
    RARE_WORD,
    THING,
    flags,
    is_han,
)

_IDENTIFIER = re.compile(r"[a-z][A-Za-z\d_.-]{0,40}")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ALSO_KEYS = frozenset(
    {"max", "min", "val", "mark", "bill", "lon", "lang", "art", "grant", "ray", "tag"}
    | {"price", "page", "day", "long", "lane", "rich", "young", "king"}
)
_KEY_BEFORE = re.compile(r'([\w -]{1,48})"?: ?"\Z')
_ABOUT_A_PERSON = re.compile(
    r"name|owner|author|user|person|people|contact|customer|client|patient|member|manager|assignee"
    r"|speaker|sender|recipient|guest|friend|partner|spouse|child|employee|attendee|participant"
    r"|reviewer|who|(?<![a-z])(?:to|from|by|with|cc|for)$|[人名者户]"
)
_ABOUT_A_PLACE = re.compile(r"city|town|country|region|location|destination")
# Shorter words are mostly grammar, and make a sentence.
_KEYWORDS = re.compile(r"[a-z]{4,30}(?: [a-z]{4,30}){0,5}")
_BESIDE_A_NAME = frozenset(
    {"name", "named", "call", "called", "tell", "told", "meet", "email", "text", "ring", "thanks"}
    | {"dear", "hello", "with", "from", "about", "said", "says", "love", "miss", "this", "here"}
)
_HAN_WORD = re.compile("[\u3400-\u9fff]{2,5}")


def is_plain_key(key: str) -> bool:
    """An identifier made of words and abbreviations, such as `runId` or `max_qty`."""
    return bool(_IDENTIFIER.fullmatch(key)) and all(
        part in _ALSO_KEYS or _is_plain(part) for part in _PART.findall(key)
    )


def is_plain_value(text: str, start: int, end: int) -> bool:
    """A word that is the whole value of a key which is not about people, as in `"tag": "red"`."""
    if text[end : end + 1] != '"':
        return False
    key = _KEY_BEFORE.search(text, max(start - 53, 0), start)
    if key is None or _ABOUT_A_PERSON.search(key[1].lower()):
        return False
    word = text[start:end]
    return _is_plain(word) or bool(flags(word) & PLACE and _ABOUT_A_PLACE.search(key[1].lower()))


def is_keyword(text: str, start: int, end: int) -> bool:
    """A dictionary's word, in a text that is only a few lower-case words and has no usual name."""
    if not _KEYWORDS.fullmatch(text) or not flags(text[start:end]) & (COMMON | RARE_WORD):
        return False
    return not any(
        word in _BESIDE_A_NAME or flags(word) & FREQUENT or flags(word) & (GIVEN | COMMON) == GIVEN
        for word in text.split()
    )


def is_lone_chinese_word(text: str, at: int) -> bool:
    """Whether the character is in an everyday word or a place that is a whole text or value."""
    start = at
    while start > max(at - 4, 0) and is_han(text[start - 1]):
        start -= 1
    word = _HAN_WORD.match(text, start)
    known = flags(word[0]) if word else 0
    if word is None or not known & (COMMON | PLACE) or known & PROPER:
        return False
    if word[0][0] in "老小阿" and len(word[0]) == 2 and flags(word[0][1]) & FAMILY:  # as in 老李
        return False
    if word[0] == text:
        return True
    key = _KEY_BEFORE.search(text, max(start - 53, 0), start)
    return bool(
        key and text.startswith('"', word.end()) and not _ABOUT_A_PERSON.search(key[1].lower())
    )


def _is_plain(word: str) -> bool:
    known = flags(word)
    if known & FREQUENT and known & GIVEN:
        return False
    if known & GIVEN and not known & COMMON:
        return len(word) <= 4 and word.islower()
    return len(word) <= 4 or bool(known & (COMMON | THING | RARE_WORD))
