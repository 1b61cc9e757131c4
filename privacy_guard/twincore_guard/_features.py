"""The name finder's input beside the encoder's states. Training imports this too."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twincore_guard._lexicon import FAMILY, FLAGS, FREQUENT, GIVEN, entries, flags, is_han, units
from twincore_guard._pacing import paced

LAYERS = (0, 2, 4, 6)
# The pieces that the model reads at once.
WINDOW = 254
NONE, NAME_START, NAME_REST, OTHER_ENTITY, ADDRESS = CLASSES = range(5)

# The lowest bits are the lexicon's flags.
(
    _TITLE_CASE,
    _UPPER_CASE,
    _LOWER_CASE,
    _DIGITS,
    _CHINESE,
    _OPENS_SENTENCE,
    _IN_CODE,
    _STARTS_WORD,
    _ENDS_WORD,
    _NEW_LINE,
    _TEXT_HAS_NO_CAPITALS,
    _SURNAME_CHARACTER,
    _GIVEN_CHARACTER,
    _INNER_CAPITAL,
    _HOLDS_NAME,
) = (1 << bit for bit in range(len(FLAGS), len(FLAGS) + 15))
WIDTH = len(FLAGS) + 15
_LONGEST_CHINESE_WORD = 4


class Word(NamedTuple):
    """A word or a Chinese character, and the pieces that cover it."""

    start: int
    end: int
    first_piece: int
    end_piece: int


def describe(text: str, offsets: Sequence[tuple[int, int]]) -> tuple[list[Word], list[int]]:
    """Return the words of a text, and a bit set for each of its pieces."""
    bits = [0] * len(offsets)
    words: list[Word] = []
    piece = chinese_start = chinese_end = chinese_flags = 0
    count = len(offsets)
    for match in paced(units(text)):
        start, end = match.span()
        while piece < count and offsets[piece][1] <= start:
            piece += 1
        last = piece
        while last < count and offsets[last][0] < end:
            last += 1
        if last == piece:
            continue
        words.append(Word(start, end, piece, last))
        word = match[0]
        if word >= "\u3400" and is_han(word[0]):
            if start >= chinese_end:
                chinese_start = start
                chinese_end, chinese_flags = _chinese_word(text, start)
            own = flags(word)
            opens = offsets[piece][0] >= start or text[start - 1] == " "
            shape = _CHINESE | chinese_flags
            shape |= _SURNAME_CHARACTER * bool(own & FAMILY and opens)
            shape |= _GIVEN_CHARACTER * bool(own & GIVEN)
            bits[piece] |= shape | _STARTS_WORD * (start == chinese_start and opens)
            bits[piece] = bits[piece] & ~_ENDS_WORD | _ENDS_WORD * (end == chinese_end)
        else:
            shape = (flags(word) or _name_inside(word)) | _shape(text, start, end)
            for index in range(piece, last):
                bits[index] |= shape
            bits[piece] |= _STARTS_WORD
            bits[last - 1] |= _ENDS_WORD
    if "\n" in text:
        # The tokenizer reads a line break as a space, but addresses and signatures depend on it.
        for index, (start, end) in paced(enumerate(offsets)):
            bits[index] |= _NEW_LINE * ("\n" in text[start:end])
    return words, bits


def unpack(bits: Sequence[int]) -> NDArray[np.uint8]:
    """Turn the bit sets of one window into the model's columns."""
    if not any(piece & (_TITLE_CASE | _UPPER_CASE) for piece in bits):
        bits = [piece | _TEXT_HAS_NO_CAPITALS for piece in bits]
    packed = np.array(bits, "<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(packed, axis=1, count=WIDTH, bitorder="little")


def opens_sentence(text: str, start: int) -> bool:
    return text[max(start - 4, 0) : start].rstrip(" \"'(*-")[-1:] in ("", ".", "!", "?", "\n", ":")


def in_code(text: str, start: int, end: int) -> bool:
    """Whether a word is glued into a path, an address or an identifier."""
    before, after = text[max(start - 2, 0) : start], text[end : end + 2]
    if before[-1:] in ("_", "=") or after[:1] in ("_", "="):
        return True
    glued_left = len(before) == 2 and before[1] in "./" and before[0].isascii() and before[0] > "."
    glued_right = len(after) == 2 and after[0] in "./" and after[1].islower()
    return (glued_left and not text[start:end].istitle()) or glued_right


def _shape(text: str, start: int, end: int) -> int:
    word = text[start:end]
    between_words = start and text[start - 2 : start - 1].isalpha() and text[start - 1] == " "
    if between_words and word.islower() and word.isalpha() and text[end : end + 1] in " ,":
        return _LOWER_CASE
    if word.isupper():
        shape = _UPPER_CASE
    else:
        shape = _TITLE_CASE if word[0].isupper() else _LOWER_CASE * word.islower()
        shape |= _INNER_CAPITAL * (word[1:] != word[1:].lower())
    shape |= _DIGITS * (not word.isalpha())
    shape |= _OPENS_SENTENCE * opens_sentence(text, start)
    return shape | _IN_CODE * in_code(text, start, end)


def _name_inside(word: str) -> int:
    """For a word in no list: "sarahsmith" and "Davidddd" start with a name."""
    table, word = entries(), word[:9].lower()
    heads = (table.get(word[:end], 0) for end in range(4, len(word)))
    return _HOLDS_NAME * any(head & FREQUENT for head in heads)


def _chinese_word(text: str, start: int) -> tuple[int, int]:
    """The end and flags of the longest listed word that starts here."""
    table = entries()
    for end in range(min(start + _LONGEST_CHINESE_WORD, len(text)), start + 1, -1):
        if found := table.get(text[start:end]):
            return end, found
    return start + 1, 0
