"""Put rarer words and typos into a text, or every unfamiliar word would look like a name."""

import random
from collections import defaultdict
from functools import cache

import jieba
import regex
import sources

from twincore_guard._lexicon import FAMILY, GIVEN, PLACE, PROPER, RARE_NAME, flags

_LONG_WORD = regex.compile(r"\b\p{L}\p{Ll}{4,}\b")
# Nouns, verbs, adjectives, adverbs, idioms and set phrases.
_CONTENT_TAGS = {"n", "v", "vn", "a", "d", "z", "i", "l", "b"}


def reword(text: str, language: str, rng: random.Random) -> str:
    if language == "zh":
        return "".join(_chinese(word, rng) for word in jieba.cut(text, HMM=False))
    if language == "en":
        return _LONG_WORD.sub(lambda m: _mistype(m[0], rng) if rng.random() < 0.04 else m[0], text)
    return _LONG_WORD.sub(lambda match: _foreign(match[0], language, rng), text)


def _mistype(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    head, this, following, tail = word[:at], word[at], word[at + 1], word[at + 2 :]
    stray = rng.choice("aeioudfsrtnl")
    return head + rng.choice([following + this, following, this + stray + following]) + tail


def _foreign(word: str, language: str, rng: random.Random) -> str:
    """One with the same ending, which keeps most of the grammar."""
    alike = _by_ending(language).get(word[-2:])
    if not alike or rng.random() > (0.35 if word.istitle() else 0.12):
        return word
    other = rng.choice(alike)
    if language == "de" and word.istitle() and rng.random() < 0.3:
        # German coins nouns freely.
        other = rng.choice(alike) + word.lower()
    return other.title() if word.istitle() else other


@cache
def _by_ending(language: str) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for word in sources.foreign_words(language):
        if len(word) > 3 and not flags(word) & (GIVEN | FAMILY | PROPER | PLACE | RARE_NAME):
            groups[word[-2:]].append(word)
    return groups


def _chinese(word: str, rng: random.Random) -> str:
    alike = _alike_chinese().get(word)
    return rng.choice(alike) if alike and rng.random() < 0.2 else word


@cache
def _alike_chinese() -> dict[str, list[str]]:
    """For each word, those of its length and its part of speech."""
    groups, alike = defaultdict(list), {}
    for word, count, tag in sources.jieba():
        if tag in _CONTENT_TAGS and len(word) > 1 and count >= 5:
            alike[word] = groups[tag, len(word)]
            alike[word].append(word)
    return alike
