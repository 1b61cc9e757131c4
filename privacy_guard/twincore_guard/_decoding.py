"""Turn the name finder's chances, word by word, into whole names."""

import re
from collections.abc import Iterator

from twincore_guard._features import opens_sentence
from twincore_guard._lexicon import (
    COMMON,
    FAMILY,
    FREQUENT,
    PARTICLES,
    PLACE,
    THING,
    flags,
    is_brand,
    is_han,
)
from twincore_guard._names import Guess
from twincore_guard._pacing import paced
from twincore_guard._spans import Span, cover
from twincore_guard._thresholds import (
    CHINESE_GRAMMAR,
    LEAST,
    ORDINARY,
    is_ordinary_chinese,
    threshold,
)

# For a Chinese character next to a name.
CHINESE_NEIGHBOUR = 0.04
# For a brand: many people are called Alexa, and few Hugo Boss.
BRAND = 0.93
BRAND_IN_FULL = 0.995
# Next to a name: for a Chinese particle or pronoun, or a word that lacks the name's capital.
GRAMMAR = 0.6
# For a word next to a name.
NEIGHBOUR = 0.03
# Below this, a word is not taken for a name even if the user knows someone of that name.
HINT = 0.1
# The same for a word that no dictionary has.
FAINT_HINT = 0.004
# The model is asked again about masked text. A higher bar there lets the answer settle.
AMONG_TOKENS = 0.5

_SCORE = 0.3
_AFTER_A_WORD = re.compile(r"[a-z](?<!\band)(?<!\bor) \Z")
_AFTER_A_TASTE = re.compile(r"\b(?:(?:dis)?like|prefer|enjoy)s? \Z")
_NEXT_IN_A_LIST = re.compile(r"[、,] ?([^、,.。\n]{2,30})")


def names(text: str, guesses: list[Guess], floor: float) -> Iterator[Span]:
    """No name starts from a word whose chance is under `floor`."""
    least = max(LEAST, floor)
    done = 0
    # Whether the writer is seen to give names a capital. A token may be hiding such a name.
    capitalises = bool(floor) and not text.islower()
    for at, guess in paced(enumerate(guesses)):
        if at < done or guess.name < least or guess.name < threshold(text, guess):
            continue
        if capitalises and _is_meant_as_a_word(text, guess):
            continue
        first = last = at
        while first > done and _extends(text, guesses, first, -1):
            first -= 1
        while _extends(text, guesses, last, 1):
            last += 1
        done = last + 1
        while last > first and _is_filler(text, guesses[last]):
            last -= 1
        first, last = _without_chinese_words(text, guesses, first, last)
        start, end = guesses[first].start, guesses[last].end
        if (end - start > 1 or guess.name >= 0.5) and not _is_brand(text, guesses, first, last):
            capitalises |= text[start:end].istitle()
            yield Span(start, end, "PERSON", _SCORE)


def _is_meant_as_a_word(text: str, guess: Guess) -> bool:
    """An ordinary word in small letters, unless it stands in a list or signs a message."""
    word = text[guess.start : guess.end]
    if not (word.islower() and (known := flags(word)) & COMMON):
        return False
    # People who type fast leave the capital off a frequent name too.
    before = _AFTER_A_TASTE if known & FREQUENT else _AFTER_A_WORD
    return bool(before.search(text, max(guess.start - 10, 0), guess.start))


def hinted(text: str, guesses: list[Guess]) -> Iterator[Guess]:
    """The words that would be names if the user knew someone of that name."""
    for guess in paced(guesses):
        if guess.name >= FAINT_HINT:
            word = text[guess.start : guess.end]
            if is_han(word[0]):
                least = HINT if is_ordinary_chinese(text, guess.start) else FAINT_HINT
            elif flags(word) & (COMMON | THING | PLACE):
                least = HINT / 4 if word.istitle() else HINT
            else:
                least = FAINT_HINT
            if guess.name >= least:
                yield guess


def leaves_doubt(guesses: list[Guess], found: list[Span]) -> bool:
    """Whether a word that stays could pass for a name once the others are masked."""
    taken = cover(guesses[-1].end, (span[:2] for span in found))
    return any(
        not taken[g.start] and g.name >= (NEIGHBOUR if _touches(taken, g) else HINT)
        for g in guesses
    )


def _touches(taken: bytearray, guess: Guess) -> bool:
    return any(taken[max(guess.start - 1, 0) : guess.end + 1])


def _without_chinese_words(
    text: str, guesses: list[Guess], first: int, last: int
) -> tuple[int, int]:
    """With no spaces to stop it, a name runs on into the everyday word after it."""
    start = guesses[first].start
    if not (is_han(text[start]) and flags(text[start]) & FAMILY and 3 <= last - first <= 5):
        return first, last
    for end in (first + 3, first + 2):
        pair = text[guesses[end].start : guesses[end].start + 2]
        weakest = min(guess.name for guess in guesses[end : last + 1])
        if flags(pair) == COMMON and weakest < 0.5:
            return first, end - 1
    return first, last


def _is_brand(text: str, guesses: list[Guess], first: int, last: int) -> bool:
    """Whether the words lie in a brand's name, with little around them to say it is a person's."""
    for left in guesses[max(first - 2, 0) : first + 1]:
        for right in guesses[last : last + 3]:
            phrase = text[left.start : right.end]
            if len(phrase) < len(text) - 1 and is_brand(phrase):
                following = _NEXT_IN_A_LIST.match(text, right.end)
                in_a_list = bool(following and is_brand(following[1]))
                least = BRAND_IN_FULL if " " in phrase else BRAND
                return in_a_list or max(each.name for each in guesses[first : last + 1]) < least
    return False


def _extends(text: str, guesses: list[Guess], at: int, step: int) -> bool:
    """Whether the name that holds word `at` goes on into the next word in this direction."""
    if not 0 <= at + step < len(guesses):
        return False
    inner, outer = guesses[at], guesses[at + step]
    left, right = (inner, outer) if step > 0 else (outer, inner)
    gap, word = text[left.end : right.start], text[outer.start : outer.end]
    if is_han(word[0]) or is_han(text[inner.start]):
        same_script = is_han(word[0]) == is_han(text[inner.start])
        least = GRAMMAR if word in CHINESE_GRAMMAR else CHINESE_NEIGHBOUR
        return same_script and gap in ("", "·") and outer.name >= least
    after_initial = left.end - left.start == 1 and gap in (".", ". ", " . ")
    if gap not in (" ", "-", "'") and not after_initial:
        return False
    least = threshold(text, outer)
    if least > 1:
        return False
    if word.islower() and word not in PARTICLES and text[inner.start].isupper():
        return outer.name >= max(least, GRAMMAR)
    if outer.name >= least or (word.isupper() and outer.name >= ORDINARY):
        return True
    if word.lower() in PARTICLES and word.islower():
        beyond = guesses[at + 2 * step : at + 2 * step + 1] if at + 2 * step >= 0 else []
        return outer.name >= NEIGHBOUR and any(guess.name >= NEIGHBOUR for guess in beyond)
    unlisted = not flags(word) & (COMMON | THING | PLACE)
    stressed = word.istitle() and not opens_sentence(text, outer.start)
    return (unlisted or stressed) and outer.name >= NEIGHBOUR


def _is_filler(text: str, guess: Guess) -> bool:
    return text[guess.start : guess.end] in PARTICLES and guess.name < ORDINARY
