"""How sure the name finder has to be of one word, by what it is and where it stands."""

import re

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
    is_han,
    units,
)
from twincore_guard._names import Guess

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
# For a capital after a title, and for a hashtag made of a name.
LEAST = 0.005
# For a Chinese character: a surname, one of an everyday word, and any other.
SURNAME = 0.15
ORDINARY_CHINESE = 0.7
CHINESE = 0.45
# For a product or an initial.
ORDINARY = 0.4
TECHNICAL = 0.7

CHINESE_GRAMMAR = frozenset("的了是在和与跟也都就还又说给把被我你他她们吗呢吧啊这那不没很要会去到")
_AFTER_A_CAPITAL = re.compile(r"[A-Z][^A-Z.!?\n]*+\Z")
_AFTER_A_TITLE = re.compile(
    r"\b(?:(?:Mr|Mrs|Mx|Mme|Mlle|Sra|Dott|[Dd]hr|[Mm]evr)(?: ?\.)?|Herrn?|[Ss]eñora?|[Ss]ignor[ae]?"
    r"|[Mm]onsieur|[Mm]adame|[Mm]eneer|[Mm]evrouw|(?<!ie |er |ne )Frau) \Z"
)
_AFTER_A_CODES_LABEL = re.compile(
    r"(?:reference|code|PNR|(?:reservation|booking|order|confirmation)[ _]?(?:id|number))"
    r"(?: is |\W{1,6})\Z",
    re.IGNORECASE,
)
_IN_A_HASHTAG = re.compile(r"(?<=#)[A-Z][a-z]{2,12}(?=[A-Z][a-z])")
_ENDS_A_LABEL = re.compile(r'":|-ID\b')
_FLAG = re.compile(r" --?[a-z]")
_ARTICLE = re.compile(r"\b[Aa]n? \Z")
_CITED = re.compile(r"\. ?\d")
_COUNT = re.compile(r"\d ")
_VOWEL = re.compile("[^b-df-hj-np-tv-xz]")
_CLITIC = re.compile(r"(?<=\w')(?:s|d|ll|m|re|ve|t)\b", re.IGNORECASE)
# Spelt just so, these are no names, though He, Mac and Sim are.
_NO_NAMES = frozenset(
    {"he", "she", "him", "her", "his", "me", "my", "we", "you", "they"}
    | {"MAC", "PIN", "SIM", "TAN", "VIN", "IBAN"}
)
_PRONOUN = re.compile(r"(?:He|She|His|Her|My|We|You|They) [a-z]")
_KEYWORDS = frozenset({"const", "var", "def", "elif", "func", "async", "sudo", "iban"})
# Only what never takes a person: a gift is also "from Charlotte", and a ticket "moved to" her.
_BEFORE_A_PLACE = re.compile(
    r"\b(?:(?:i'm|i am|we're|we are|originally) from"
    r"|(?:live[sd]?|living|based|born|raised|grew up) in"
    r"|(?:fly|flying|flew|flights?|trip|travell?(?:ed|ing)?) to) \Z",
    re.IGNORECASE,
)
_BEFORE_A_FOOD = re.compile(
    r"\b(?:(?:allerg(?:ic|y)|intoleran(?:t|ce)) to|eat(?:s|ing)?|drink(?:s|ing)?) \Z", re.IGNORECASE
)
_NAME_GOES_ON = re.compile(r"'|[ -](?!I\b)[A-Z]| \w+'s")
_ONE_WORD = re.compile("[A-Za-z0-9]{1,40}|[\u3400-\u9fff]{2,5}")


def is_ruled_out(text: str, start: int, end: int) -> bool:
    """Whether a range is one word that stays whatever its chance, so the model need not run."""
    if not _ONE_WORD.fullmatch(text, start, end):
        return False
    words = (Guess(start + w.start(), start + w.end(), 1.0, 1.0) for w in units(text[start:end]))
    return all(threshold(text, word) > 1 for word in words)


def threshold(text: str, guess: Guess) -> float:
    word = text[guess.start : guess.end]
    if is_han(word[0]):
        if is_lone_chinese_word(text, guess.start):
            return 2.0
        if is_ordinary_chinese(text, guess.start):
            return ORDINARY_CHINESE
        return SURNAME if flags(word) & FAMILY else CHINESE
    if (
        word in _NO_NAMES
        or _is_a_pronoun(text, guess)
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
    if word[0].isupper() and _is_announced(text, guess):
        return LEAST
    if word.isupper() and not known & FREQUENT and _is_labelled_a_code(text, guess):
        return 2.0
    if known & PLACE and _is_used_as_place(text, guess):
        return 2.0
    if word.islower() and known & COMMON and _is_food_here(text, guess):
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


def _is_a_pronoun(text: str, guess: Guess) -> bool:
    """As in "Her phone is", though Her and You are also surnames."""
    return bool(_PRONOUN.match(text, guess.start)) and opens_sentence(text, guess.start)


def _is_labelled_a_code(text: str, guess: Guess) -> bool:
    label = _AFTER_A_CODES_LABEL.search(text, max(guess.start - 30, 0), guess.start)
    return label is not None and not label[0].isupper() and not _NAME_GOES_ON.match(text, guess.end)


def _is_announced(text: str, guess: Guess) -> bool:
    if _AFTER_A_TITLE.search(text, max(guess.start - 12, 0), guess.start):
        return True
    given = _IN_A_HASHTAG.match(text, guess.start)
    return (
        given is not None
        and flags(given[0]) & (GIVEN | FREQUENT | COMMON | PLACE) == GIVEN | FREQUENT
    )


def _is_a_thing_here(text: str, guess: Guess, known: int) -> bool:
    """A command before its flag, or a dictionary's word after an article."""
    if not known & GIVEN and _FLAG.match(text, guess.end):
        return True
    article = _ARTICLE.search(text, max(guess.start - 3, 0), guess.start)
    return bool(article and known & (COMMON | RARE_WORD))


def _is_food_here(text: str, guess: Guess) -> bool:
    cue = _BEFORE_A_FOOD.search(text, max(guess.start - 20, 0), guess.start)
    return bool(cue) and not _NAME_GOES_ON.match(text, guess.end)


def _is_used_as_place(text: str, guess: Guess) -> bool:
    cue = _BEFORE_A_PLACE.search(text, max(guess.start - 20, 0), guess.start)
    return bool(cue) and not _NAME_GOES_ON.match(text, guess.end)


def _is_abbreviation(text: str, guess: Guess, known: int) -> bool:
    """As in "Art. 5" and "MAC address", though Art and Mac are also names."""
    word = text[guess.start : guess.end]
    if len(word) > 3:
        return False
    if word.isupper():
        return not _is_shouted(text, guess)
    return bool(known & COMMON and _CITED.match(text, guess.end))


def _is_shouted(text: str, guess: Guess) -> bool:
    return text[max(guess.start - 8, 0) : guess.end + 8].isupper()


def _is_technical(text: str, guess: Guess, known: int) -> bool:
    """An acronym, an annotation or a field's name: strange words that are seldom people."""
    word = text[guess.start : guess.end]
    if text[guess.start - 1 : guess.start] == "@" or _ENDS_A_LABEL.match(text, guess.end):
        return True
    if word in _KEYWORDS:
        return True
    if word.isupper():
        # In a text that has small letters too, a longer one is a code unless it is listed.
        return len(word) <= 4 or not (known or _is_shouted(text, guess))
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


def is_ordinary_chinese(text: str, at: int) -> bool:
    """Whether a character is grammar, or half of an everyday word or of a place."""
    pairs = text[max(at - 1, 0) : at + 1], text[at : at + 2]
    known = (flags(pair) for pair in pairs if len(pair) == 2)
    return text[at] in CHINESE_GRAMMAR or any(each and not each & PROPER for each in known)
