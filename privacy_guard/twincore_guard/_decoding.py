"""Turn the name finder's chances, word by word, into whole names and addresses."""

import re
from collections.abc import Iterator

from twincore_guard._features import in_code, opens_sentence
from twincore_guard._fields import is_keyword, is_lone_chinese_word, is_plain_value
from twincore_guard._lexicon import (
    COMMON,
    FAMILY,
    FOREIGN,
    FREQUENT,
    GIVEN,
    PARTICLES,
    PLACE,
    PROPER,
    RARE_NAME,
    RARE_WORD,
    THING,
    TITLES,
    flags,
    is_brand,
    is_han,
    units,
)
from twincore_guard._names import Guess
from twincore_guard._pacing import paced
from twincore_guard._spans import Span, cover
from twincore_guard._view import HIDDEN

# The least chance at which a word is masked, by what the dictionaries know it as. The columns are
# its case: a capital inside a sentence, a capital that says nothing, small letters in a sentence
# that has no capital, and small letters in one that does.
THRESHOLDS = {
    "name": (0.06, 0.1, 0.03, 0.03),
    "unknown": (0.07, 0.12, 0.04, 0.12),
    "both": (0.05, 0.08, 0.08, 0.3),
    "word": (0.12, 0.4, 0.2, 0.5),
    "foreign": (0.3, 0.5, 0.4, 0.7),
    "place": (0.3, 0.3, 0.3, 0.5),
}
_LEAST = min(map(min, THRESHOLDS.values()))
# For a Chinese character: a surname, one of an everyday word, any other, and one next to a name.
SURNAME = 0.15
ORDINARY_CHINESE = 0.7
CHINESE = 0.45
CHINESE_NEIGHBOUR = 0.04
# For a product or an initial.
ORDINARY = 0.4
TECHNICAL = 0.7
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
ADDRESS = 0.5
ADDRESS_EDGE = 0.2
# The model is asked again about masked text. A higher bar there lets the answer settle.
AMONG_TOKENS = 0.5

# What the model reads in place of a number, a key or an email address that is already masked.
NUMBER = "907"

_SCORE = 0.3
_GRAMMAR = frozenset("的了是在和与跟也都就还又说给把被我你他她们吗呢吧啊这那不没很要会去到")
_AFTER_A_CAPITAL = re.compile(r"[A-Z][^A-Z.!?\n]*+\Z")
_ENDS_A_LABEL = re.compile(r'":|-ID\b')
_FLAG = re.compile(r" --?[a-z]")
_ARTICLE = re.compile(r"\b[Aa]n? \Z")
_NEXT_IN_A_LIST = re.compile(r"[、,] ?([^、,.。\n]{2,30})")
_CITED = re.compile(r"\. ?\d")
_COUNT = re.compile(r"\d ")
_VOWEL = re.compile("[^b-df-hj-np-tv-xz]")
_CLITIC = re.compile(r"(?<=\w')(?:s|d|ll|m|re|ve|t)\b", re.IGNORECASE)
# Spelt just so, these are no names, though He, Mac and Sim are.
_NO_NAMES = frozenset(
    {"he", "she", "him", "her", "his", "me", "my", "we", "you", "they"}
    | {"MAC", "PIN", "SIM", "TAN", "VIN", "IBAN"}
)
_KEYWORDS = frozenset({"const", "var", "def", "elif", "func", "async", "sudo", "iban"})
# Only what never takes a person: a gift is also "from Charlotte", and a ticket "moved to" her.
_BEFORE_A_PLACE = re.compile(
    r"\b(?:(?:i'm|i am|we're|we are|originally) from"
    r"|(?:live[sd]?|living|based|born|raised|grew up) in"
    r"|(?:fly|flying|flew|flights?|trip|travell?(?:ed|ing)?) to) \Z",
    re.IGNORECASE,
)
_NAME_GOES_ON = re.compile(r"'|[ -](?!I\b)[A-Z]| \w+'s")
_MEASURE = re.compile(
    r"(?<=[$€£¥])\d|\d+\.\d|(?<=\d\.)\d"
    r"|\d+(?:[.,]\d+)? ?(?:[€元%]|(?:euros?|dollars?|pounds|yuan|eur|usd|gbp|chf"
    r"|nights?|days?|hours?|minutes?|guests?|people|stars?)\b)",
    re.IGNORECASE,
)
_ONE_WORD = re.compile("[A-Za-z0-9]{1,40}|[\u3400-\u9fff]{2,5}")
_ADDRESS_GAP = re.compile(r"[ ,.\n#/'()-]{0,5}")


def decode(text: str, guesses: list[Guess], floor: float = 0.0) -> list[Span]:
    """No name starts from a word whose chance is under `floor`."""
    return [*_addresses(text, guesses, floor), *_names(text, guesses, floor)]


def is_ruled_out(text: str, start: int, end: int) -> bool:
    """Whether a range is one word that stays whatever its chance, so the model need not run."""
    if not _ONE_WORD.fullmatch(text, start, end):
        return False
    words = (Guess(start + w.start(), start + w.end(), 1.0, 1.0) for w in units(text[start:end]))
    return all(_threshold(text, word) > 1 for word in words)


def hinted(text: str, guesses: list[Guess]) -> Iterator[Guess]:
    """The words that would be names if the user knew someone of that name."""
    for guess in paced(guesses):
        if guess.name >= FAINT_HINT:
            word = text[guess.start : guess.end]
            if is_han(word[0]):
                least = HINT if _is_ordinary_chinese(text, guess.start) else FAINT_HINT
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


def _names(text: str, guesses: list[Guess], floor: float) -> Iterator[Span]:
    least = max(_LEAST, floor)
    done = 0
    for at, guess in paced(enumerate(guesses)):
        if at < done or guess.name < least or guess.name < _threshold(text, guess):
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
            yield Span(start, end, "PERSON", _SCORE)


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


def _threshold(text: str, guess: Guess) -> float:
    word = text[guess.start : guess.end]
    if is_han(word[0]):
        if is_lone_chinese_word(text, guess.start):
            return 2.0
        if _is_ordinary_chinese(text, guess.start):
            return ORDINARY_CHINESE
        return SURNAME if flags(word) & FAMILY else CHINESE
    if (
        word in _NO_NAMES
        or word.lower() in TITLES
        or word.isdigit()
        or _CLITIC.match(text, guess.start)
    ):
        return 2.0
    if in_code(text, guess.start, guess.end):
        return 0.9
    known = flags(word)
    if is_plain_value(text, guess.start, guess.end) or is_keyword(text, guess.start, guess.end):
        return 2.0
    if known & PLACE and _is_used_as_place(text, guess):
        return 2.0
    if word.islower() and not known & FREQUENT and _is_a_thing_here(text, guess, known):
        return 0.9
    if known & THING or len(word) == 1:
        return ORDINARY
    is_unit = word.islower() and _COUNT.fullmatch(text, max(guess.start - 2, 0), guess.start)
    if is_unit and known & (COMMON | RARE_WORD) and not known & FREQUENT:
        return 2.0
    if _is_abbreviation(text, guess, known) or word in PARTICLES:
        return TECHNICAL
    if not known & FREQUENT and _is_technical(text, guess, known):
        return TECHNICAL
    return THRESHOLDS[_kind(known)][_case(text, guess.start, word)]


def _is_a_thing_here(text: str, guess: Guess, known: int) -> bool:
    """A command before its flag, or a dictionary's word after an article."""
    if not known & GIVEN and _FLAG.match(text, guess.end):
        return True
    article = _ARTICLE.search(text, max(guess.start - 3, 0), guess.start)
    return bool(article and known & (COMMON | RARE_WORD))


def _is_used_as_place(text: str, guess: Guess) -> bool:
    cue = _BEFORE_A_PLACE.search(text, max(guess.start - 20, 0), guess.start)
    return bool(cue) and not _NAME_GOES_ON.match(text, guess.end)


def _is_abbreviation(text: str, guess: Guess, known: int) -> bool:
    """As in "Art. 5" and "MAC address", though Art and Mac are also names."""
    word = text[guess.start : guess.end]
    if len(word) > 3:
        return False
    if word.isupper():
        return not text[max(guess.start - 8, 0) : guess.end + 8].isupper()
    return bool(known & COMMON and _CITED.match(text, guess.end))


def _is_technical(text: str, guess: Guess, known: int) -> bool:
    """An acronym, an annotation or a field's name: strange words that are seldom people."""
    word = text[guess.start : guess.end]
    if text[guess.start - 1 : guess.start] == "@" or _ENDS_A_LABEL.match(text, guess.end):
        return True
    if word in _KEYWORDS:
        return True
    if word.isupper():
        return len(word) <= 4
    if known & GIVEN and len(word) > 3:
        return False
    return word.islower() and (word == text or not _VOWEL.search(word))


def _kind(known: int) -> str:
    if known & PLACE:
        return "place"
    if known & COMMON:
        return "both" if known & FREQUENT else "word"
    if known & FOREIGN and not known & (GIVEN | FREQUENT):
        return "foreign"
    if known & (GIVEN | FAMILY | PROPER | RARE_NAME):
        return "name"
    return "both" if known & RARE_WORD else "unknown"


def _case(text: str, start: int, word: str) -> int:
    if word[0].isupper():
        return int(word.isupper() or opens_sentence(text, start))
    return 3 if _AFTER_A_CAPITAL.search(text, max(start - 120, 0), start) else 2


def _is_ordinary_chinese(text: str, at: int) -> bool:
    """Whether a character is grammar, or half of an everyday word or of a place."""
    pairs = text[max(at - 1, 0) : at + 1], text[at : at + 2]
    known = (flags(pair) for pair in pairs if len(pair) == 2)
    return text[at] in _GRAMMAR or any(each and not each & PROPER for each in known)


def _extends(text: str, guesses: list[Guess], at: int, step: int) -> bool:
    """Whether the name that holds word `at` goes on into the next word in this direction."""
    if not 0 <= at + step < len(guesses):
        return False
    inner, outer = guesses[at], guesses[at + step]
    left, right = (inner, outer) if step > 0 else (outer, inner)
    gap, word = text[left.end : right.start], text[outer.start : outer.end]
    if is_han(word[0]) or is_han(text[inner.start]):
        same_script = is_han(word[0]) == is_han(text[inner.start])
        least = GRAMMAR if word in _GRAMMAR else CHINESE_NEIGHBOUR
        return same_script and gap in ("", "·") and outer.name >= least
    after_initial = left.end - left.start == 1 and gap in (".", ". ", " . ")
    if gap not in (" ", "-", "'") and not after_initial:
        return False
    threshold = _threshold(text, outer)
    if threshold > 1:
        return False
    if word.islower() and word not in PARTICLES and text[inner.start].isupper():
        return outer.name >= max(threshold, GRAMMAR)
    if outer.name >= threshold or (word.isupper() and outer.name >= ORDINARY):
        return True
    if word.lower() in PARTICLES and word.islower():
        beyond = guesses[at + 2 * step : at + 2 * step + 1] if at + 2 * step >= 0 else []
        return outer.name >= NEIGHBOUR and any(guess.name >= NEIGHBOUR for guess in beyond)
    unlisted = not flags(word) & (COMMON | THING | PLACE)
    stressed = word.istitle() and not opens_sentence(text, outer.start)
    return (unlisted or stressed) and outer.name >= NEIGHBOUR


def _is_filler(text: str, guess: Guess) -> bool:
    return text[guess.start : guess.end] in PARTICLES and guess.name < ORDINARY


def _addresses(text: str, guesses: list[Guess], floor: float) -> Iterator[Span]:
    runs: list[list[Guess]] = []
    for guess in paced(guesses):
        if guess.address >= ADDRESS_EDGE and not _MEASURE.match(text, guess.start):
            if runs and _ADDRESS_GAP.fullmatch(text, runs[-1][-1].end, guess.start):
                runs[-1].append(guess)
            else:
                runs.append([guess])
    for run in paced(runs):
        found = text[run[0].start : run[-1].end]
        sure = max(guess.address for guess in run) >= max(ADDRESS, 1.8 * floor)
        # A city or a street alone leads to nobody's door.
        numbered = any(map(str.isdigit, found.replace(NUMBER, ""))) and any(map(str.isalpha, found))
        if sure and numbered and len(run) > 1 and HIDDEN not in found:
            yield Span(run[0].start, run[-1].end, "STREET_ADDRESS", _SCORE + 0.1)
