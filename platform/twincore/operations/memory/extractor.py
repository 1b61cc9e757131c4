"""The default extractor: explicit first-person statements in English and Chinese, by pattern.

It prefers a miss to a wrong fact. A pattern must cover a whole clause, in a sentence that does not
ask, quote, suppose or report.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from twincore.operations.memory import _chinese, _english
from twincore_guard import is_place, is_product, tokens

CONFIDENCE = 0.9
# A longer message is more likely a pasted document, whose "I" is someone else.
MAX_CHARACTERS = 4000
MAX_FACTS = 12

_FIRST_PERSON = re.compile(r"\b(?:i|im|my|call me)\b|我|本人", re.IGNORECASE)
_QUOTED = re.compile(
    r'```.*?(?:```|\Z)|"[^"]*(?:"|\Z)|“[^”]*(?:”|\Z)|「[^」]*(?:」|\Z)'
    rf"|^[ \t]*(?:>|(?:{tokens.pattern('PERSON')}|(?i:assistant|ai|bot)|助手) ?[:：])[^\n]*"
    r"|(?<!\w)['‘](?=[Ii]\b|[Mm]y\b|我).*?(?:['’](?!\w)|\Z)",
    re.DOTALL | re.MULTILINE,
)
# These put a whole message in doubt, wherever they stand.
_MAKE_BELIEVE = re.compile(
    r"\b(?:kidding|joking|jk|translate|proofread|rewrite|pretend|role-?play)\b"
    r"|开玩笑|骗你|翻译[成一这下]|扮演|造句",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\w)|(?<=\bSt)\.)+[.!?。！？]*")
_HAN = re.compile("[\u4e00-\u9fff]")


class Found(NamedTuple):
    """The value is `text[start:end]`. With `ends`, the speaker says that it no longer holds."""

    relation: str
    start: int
    end: int
    ends: bool = False


def extract(text: str) -> list[Found]:
    if len(text) > MAX_CHARACTERS or not _FIRST_PERSON.search(text):
        return []
    distinct: dict[tuple[str, str, bool], Found] = {}
    for found in _statements(text):
        value = text[found.start : found.end]
        placed = found.relation not in ("lives_in", "comes_from") or _is_place(value)
        if placed and not tokens.BARE.search(value):
            distinct.setdefault((found.relation, value.casefold(), found.ends), found)
    return [] if distinct and _MAKE_BELIEVE.search(text) else list(distinct.values())[:MAX_FACTS]


def _is_place(value: str) -> bool:
    """People also move to Python and live in fear. With no capital, only a known place counts."""
    if tokens.ANY.match(value):
        return True
    if _HAN.match(value):
        return any(is_place(value[:length]) for length in range(2, len(value) + 1))
    word = value.split()[-1]
    return is_place(word) or not (is_product(word) or value.islower())


def _statements(text: str) -> Iterator[Found]:
    # Both replacements keep every offset.
    own = _QUOTED.sub(lambda quote: '"' * len(quote[0]), text).replace("’", "'")
    for sentence in _SENTENCE.finditer(own):
        words = sentence[0]
        if _FIRST_PERSON.search(words):
            for language in (_chinese, _english) if _HAN.search(words) else (_english,):
                for relation, start, end, ends in language.GRAMMAR.read(words):
                    yield Found(relation, sentence.start() + start, sentence.start() + end, ends)
