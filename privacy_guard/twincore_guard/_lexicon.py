"""What dictionaries say about a word. It is evidence for the name finder, never a verdict."""

import gzip
import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np
import regex

MODEL_FOLDER = Path(__file__).parent / "model"

COMMON = 1  # an ordinary word
GIVEN = 2  # a given name; in Chinese, a character that is often part of one
FAMILY = 4
PROPER = 8  # a dictionary spells it with a capital, or tags it as a name
PLACE = 16
THING = 32  # a brand, a product or a technical term
FREQUENT = 64  # one of the names that most people have
RARE_WORD = 128  # only a large dictionary has it, like "quinoa"
RARE_NAME = 256  # only a long list of surnames or of famous people has it
FOREIGN = 512  # frequent in German, French, Spanish, Italian or Dutch, and not in English
FLAGS = (COMMON, GIVEN, FAMILY, PROPER, PLACE, THING, FREQUENT, RARE_WORD, RARE_NAME, FOREIGN)

HAN = r"\p{Han}"
LETTER = r"[^\W_\p{Han}]"  # or digit, in a script that puts spaces between words
# A word, or one Chinese character.
UNIT = regex.compile(rf"{HAN}|{LETTER}+")
_ASCII_UNIT = re.compile("[A-Za-z0-9]+")

TITLES = frozenset(
    {"mr", "mrs", "ms", "mx", "miss", "dr", "prof", "professor", "doctor", "sir", "madam"}
    | {"aunt", "auntie", "uncle", "grandma", "grandpa"}
)
PARTICLES = frozenset(
    {"van", "von", "der", "den", "de", "del", "della", "di", "da", "dos", "das", "du", "la", "le"}
    | {"al", "el", "bin", "binti", "ibn", "ben", "ter", "ten", "zu", "y", "d", "o", "mc", "mac"}
)


def is_han(character: str) -> bool:
    return "\u3400" <= character <= "\u9fff" or "\U00020000" <= character <= "\U000323af"


def units(text: str) -> Iterator[re.Match[str] | regex.Match[str]]:
    """The matches of UNIT. The standard library's engine is the quicker where it will do."""
    return _ASCII_UNIT.finditer(text) if text.isascii() else UNIT.finditer(text, concurrent=False)


def fold(word: str) -> str:
    """The spelling under which a word is listed: no case, no accents."""
    if word.isascii() or (len(word) == 1 and "\u4e00" <= word <= "\u9fff"):
        return word.lower()
    letters = unicodedata.normalize("NFD", word.casefold())
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


def simplified(text: str) -> str:
    """The lists and most of the training text are in simplified Chinese. The length is kept."""
    return text if text.isascii() else text.translate(_simpler_characters())


@cache
def _simpler_characters() -> dict[int, int]:
    return str.maketrans(
        *gzip.decompress((MODEL_FOLDER / "simplified.gz").read_bytes()).decode().split()
    )


def flags(word: str) -> int:
    word = fold(word)
    found = entries().get(word, 0)
    if not found & COMMON and word.isascii():
        checksum = crc32(word.encode())
        for flag, checksums in rare_entries():
            at = bisect_left(checksums, checksum)
            if at < len(checksums) and checksums[at] == checksum:
                found |= flag
    return found


def is_place(word: str) -> bool:
    return bool(flags(word) & PLACE)


def is_product(word: str) -> bool:
    """Whether a word is listed as a brand, a product or a technical term."""
    return bool(flags(word) & THING)


def is_brand(words: str) -> bool:
    """Whether this is a well-known firm or product that is named like a person."""
    return _run_together(words) in _brands()


@cache
def _brands() -> frozenset[str]:
    lines = (MODEL_FOLDER / "brands.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(map(_run_together, lines))


def _run_together(words: str) -> str:
    return "".join(fold(unit[0]) for unit in units(words))


@cache
def rare_entries() -> list[tuple[int, "array[int]"]]:
    """As checksums, which take a twentieth of the memory. One word in 20,000 matches by chance."""
    lines = gzip.decompress((MODEL_FOLDER / "rare.gz").read_bytes()).splitlines()
    return [
        (int(flag), array("I", np.sort(np.fromiter(map(crc32, words), np.uintc)).tobytes()))
        for flag, *words in map(bytes.split, lines)
    ]


@cache
def entries() -> dict[str, int]:
    """Each line of the file is a set of flags, then the words that have it."""
    table: dict[str, int] = {}
    for line in gzip.decompress((MODEL_FOLDER / "lexicon.gz").read_bytes()).decode().splitlines():
        bits, *words = line.split(" ")
        table.update(dict.fromkeys(words, int(bits)))
    return table
