"""The plainest statements, by pattern. They are taken even where the tagger is unsure."""

import re
from collections.abc import Iterator

from twincore.operations.memory.extractor import _chinese, _english
from twincore_guard import is_place, is_product, tokens

_FIRST_PERSON = re.compile(r"\b(?:i|im|my|call me)\b|我|本人", re.IGNORECASE)
_HAN = re.compile("[\u4e00-\u9fff]")


def read(sentence: str) -> Iterator[tuple[str, int, int, bool]]:
    """Each relation, the range of its value, and whether it has ended."""
    if not _FIRST_PERSON.search(sentence):
        return
    for language in (_chinese, _english) if _HAN.search(sentence) else (_english,):
        for relation, start, end, ends in language.GRAMMAR.read(sentence.replace("’", "'")):
            value = sentence[start:end]
            placed = relation not in ("lives_in", "comes_from") or _is_place(value, relation)
            if placed and not tokens.BARE.search(value):
                yield relation, start, end, ends


def _is_place(value: str, relation: str) -> bool:
    """People also move to Python, live in fear and are from HR."""
    if tokens.ANY.match(value):
        return True
    if _HAN.match(value):
        return any(is_place(value[:length]) for length in range(2, len(value) + 1))
    word = value.split()[-1]
    if relation == "comes_from":
        return is_place(word) and not word.isupper()
    return is_place(word) or not (is_product(word) or value.islower())
