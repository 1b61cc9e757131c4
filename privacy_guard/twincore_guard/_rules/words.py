"""Lists of words in each language, and the patterns that match them as people type them.

Words are separated by spaces. Letter case and accents are optional, and so are full stops.

| Written        | Matches                                                     |
|----------------|-------------------------------------------------------------|
| `mot_de_passe` | with a space, a hyphen, an underscore or nothing in between |
| `né(e)`        | with or without the part in brackets                        |
| `{mi,tu}_dni`  | either choice                                               |
| `-passwort`    | also at the end of a compound                               |
| `allerg*`      | with any ending                                             |
| `NIE`          | in capitals only                                            |
| `handy:`       | only right before its value, as it also means other things  |
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cache

LETTER = "[a-zß-öø-ÿ]"
# Where a word starts or ends, also inside camelCase. Only the `regex` module reads this.
EDGE = rf"(?:(?<!{LETTER})|(?!{LETTER})|(?-i:(?<=[a-z])(?=[A-Z])))"
STOP = f"(?!{LETTER})"

_HAN = "\u2e80"
_CHOICE = re.compile(r"\(([^()]*)\)|\{([^{}]*)\}")
_ATOMS = {
    "_": "[ _-]?",
    "'": "[' _]?",
    ".": r"\.?",
    "*": f"{LETTER}{{0,14}}",
    ":": r"""(?=["'*]{0,3} ?[:=+(\d]|,? (?:is|ist|lautet|es|est|c'est|[èe]'?) )""",
    "ß": "(?:ß|ss)",
    "ä": "(?:ä|ae?)",
    "ö": "(?:ö|oe?)",
    "ü": "(?:ü|ue?)",
}


class Words:
    """In a pattern, it stands for any of its words. Every list has to name every language."""

    def __init__(self, *, en: str, zh: str, de: str, fr: str, es: str, it: str, nl: str) -> None:
        self._english = _expand(en)
        self._all = self._english + _expand(f"{zh} {de} {fr} {es} {it} {nl}")

    def __or__(self, other: "Words") -> "Words":
        both = copy(self)
        both._english, both._all = self._english + other._english, self._all + other._all
        return both

    def __str__(self) -> str:
        return any_of(self._all)

    @property
    def label(self) -> str:
        """Any of the words, where a word starts."""
        anywhere = [word for word in self._all if word[0] == "-" or word[0] >= _HAN]
        whole = [word for word in self._all if word not in anywhere]
        return f"(?:{EDGE}{any_of(whole)}|{any_of(anywhere)})"

    @property
    def need(self) -> str:
        """Occurs in lower-cased text wherever one of the words does."""
        return any_of(word.lower().rstrip(":") for word in self._all)

    @property
    def spaced(self) -> str:
        """Any word of the languages that put spaces between words."""
        return any_of(word for word in self._all if word[0] < _HAN)

    @property
    def chinese(self) -> list[str]:
        return [word for word in self._all if word[0] >= _HAN]

    @property
    def english(self) -> str:
        return any_of(self._english)


def is_any(words: Words | str, text: str) -> bool:
    """Whether all of the text is one of the words."""
    return _compiled(words).fullmatch(text) is not None


@cache
def _compiled(words: Words | str) -> re.Pattern[str]:
    return re.compile(str(words), re.IGNORECASE)


def any_of(words: Iterable[str]) -> str:
    """A pattern that branches letter by letter, so a longer list costs hardly more to search."""
    spelled = {word.lstrip("-") for word in words}
    capitals = sorted(word for word in spelled if word.isupper())
    branches = [f"(?-i:{_tree(capitals)})"] if capitals else []
    if rest := sorted(spelled.difference(capitals)):
        branches.append(_tree(rest))
    return f"(?:{'|'.join(branches) or '(?!)'})"


def _tree(words: list[str]) -> str:
    rests: dict[str, list[str]] = {}
    for word in filter(None, words):
        rests.setdefault(word[0], []).append(word[1:])
    branches = [_atom(first) + _tree(rest) for first, rest in rests.items()]
    if branches and "" in words:
        branches.append("")
    return f"(?:{'|'.join(branches)})" if len(branches) > 1 else "".join(branches)


@cache
def _atom(character: str) -> str:
    bare = unicodedata.normalize("NFD", character)[0]
    plain = re.escape(character) if bare == character else f"[{character}{bare}]"
    return _ATOMS.get(character, plain)


def _expand(entries: str) -> list[str]:
    return [word for entry in entries.split() for word in _spellings(entry)]


def _spellings(entry: str) -> Iterator[str]:
    choice = _CHOICE.search(entry)
    if choice is None:
        yield entry
        return
    for part in choice[2].split(",") if choice[2] else ["", *choice[1].split(",")]:
        yield from _spellings(entry[: choice.start()] + part + entry[choice.end() :])
