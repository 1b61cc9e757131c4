"""Turn masked text into keyword terms, and into what the embedder reads."""

import re
import unicodedata
from itertools import pairwise

import regex
import Stemmer

from twincore.engine.ranking._words import BASE_FORMS, STOP_CHARACTERS, STOP_WORDS
from twincore_guard import tokens

# Ends the term of a name that is used to address someone.
ADDRESSED = "!"
_OPENING = 400
_BEFORE_ADDRESS = re.compile(
    r"(?:^|[,.!?，。！？]|\b(?:hey|hi|hello|thanks|thank you|wow|oh|yeah|yes|congrats|bye|sorry))$"
)
_AFTER_ADDRESS = re.compile(r" ?(?:[,.!?，。！？]|- |$)")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1)
_CLITIC = re.compile(r"(?<=\w)(?:['’](?:s|re|ve|ll|d|m)|n['’]t)\b")
_IRREGULAR_NEGATION = re.compile(r"\b(?:can|won|shan|ain)['’]t\b")
_ACCENT = re.compile("[\u0300-\u036f]")
_UNSPACED_SCRIPT = regex.compile(f"[{_UNSPACED}]")
_PERSON = re.compile(rf"({tokens.pattern('PERSON', or_bare=True)})(['’]s\b)?")
# By whether the name is the query's subject, and whether it is a possessive.
_PRONOUNS = {(True, False): "I", (True, True): "my", (False, False): "you", (False, True): "your"}
_FIRST_PERSON = {"does": "do", "has": "have", "is": "am"}
_FIRST_PERSON |= {"he": "I", "she": "I", "his": "my", "her": "my"}
_THIRD_PERSON = re.compile(r"\b(?:(?:does|has|is)(?= I\b)|he|she|his|her)\b", re.I | re.ASCII)


def terms(text: str) -> list[str]:
    """Stems of words; for scripts without spaces, characters and their pairs; numbered tokens."""
    found = [_token(match) for match in tokens.NUMBERED.finditer(text)]
    text = _CLITIC.sub("", _IRREGULAR_NEGATION.sub("", _fold(readable(text, person=" "))))
    words = []
    for unspaced, word in _RUN.findall(text):
        if unspaced:
            found += [character for character in unspaced if character not in STOP_CHARACTERS]
            found += [
                first + second
                for first, second in pairwise(unspaced)
                if first not in STOP_CHARACTERS or second not in STOP_CHARACTERS
            ]
        elif word not in STOP_WORDS:
            words.append(BASE_FORMS.get(word, word))
    # A stemmer is not thread-safe, and its cache would keep words that erasure cannot reach.
    stems: list[str] = Stemmer.Stemmer("english", 0).stemWords(words)
    return found + stems


def readable(text: str, person: str = "") -> str:
    """Replace placeholders with plain words. The encoder would read one as six pieces of noise."""

    def plain(match: re.Match[str]) -> str:
        kind, _ = tokens.parse(match[0])
        return person if kind == "PERSON" else f" {kind.replace('_', ' ').lower()} "

    return tokens.ANY.sub(plain, text)


def as_told(query: str) -> str:
    """Put a query about a person in that person's voice, which is how memories are worded.

    "Has <PERSON_1> sold her car?" becomes "have I sold my car?", and anyone else is "you".
    """
    subject = _PERSON.search(query)
    if subject is None or _UNSPACED_SCRIPT.search(query):
        return readable(query)
    query = _PERSON.sub(lambda m: _PRONOUNS[m[1] == subject[1], bool(m[2])], query)
    return readable(_THIRD_PERSON.sub(lambda match: _FIRST_PERSON[match[0].lower()], query))


def addressee(text: str) -> str:
    """The token of the first person whom the text addresses, if any."""
    for match in _PERSON.finditer(text, 0, _OPENING):
        if not match[2] and _is_addressed(match):
            return match[1]
    return ""


def _token(match: re.Match[str]) -> str:
    return match[0] + ADDRESSED if _is_addressed(match) else match[0]


def _is_addressed(match: re.Match[str]) -> bool:
    """In "Thanks, Mia!" the name is the listener's, and the sentence is not about her."""
    text, (start, end) = match.string, match.span()
    set_off = _BEFORE_ADDRESS.search(text[max(start - 12, 0) : start].rstrip().lower())
    return bool(set_off and _AFTER_ADDRESS.match(text, end))


def _fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return text.casefold()
