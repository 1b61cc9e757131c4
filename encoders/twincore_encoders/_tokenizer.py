"""Split text into the model's pieces, with code-point offsets."""

from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from twincore_encoders._pausing import pause

# In characters. A part takes a few milliseconds. The first is longer, so most texts are not cut.
_FIRST = 8192
_PART = 2048
_OVERLAP = 256


class Pieces(NamedTuple):
    """A text's pieces, without the model's start and end marks. A range may hold a space."""

    ids: list[int]
    offsets: list[tuple[int, int]]


def in_parts(split: Callable[[str], Pieces], text: str) -> Pieces:
    """Split a long text as overlapping parts, joined at a piece on which both agree.

    A cut changes only the pieces near it. Where two parts never agree, as in a long run of one
    letter, the text is split in one go.
    """
    ids, offsets = split(text[: _FIRST + _OVERLAP])
    for start in range(_FIRST, len(text) - _OVERLAP, _PART):
        pause()
        part = _shifted(split(text[start : start + _PART + _OVERLAP]), start)
        middle = (start + _OVERLAP // 4, start + _OVERLAP * 3 // 4)
        theirs = {
            part.offsets[at]: at
            for at in reversed(range(*(bisect_left(part.offsets, (edge,)) for edge in middle)))
        }
        for at in range(*(bisect_left(offsets, (edge,)) for edge in middle)):
            if (same := theirs.get(offsets[at])) is not None and part.ids[same] == ids[at]:
                ids[at:], offsets[at:] = part.ids[same:], part.offsets[same:]
                break
        else:
            return split(text)
    return Pieces(ids, offsets)


def _shifted(pieces: Pieces, by: int) -> Pieces:
    # One piece ends where the next starts, and sharing that number saves a quarter of the memory.
    moved = {at: at + by for offsets in pieces.offsets for at in offsets}
    return Pieces(pieces.ids, [(moved[start], moved[end]) for start, end in pieces.offsets])


def open_tokenizer(folder: Path) -> Callable[[str], Pieces]:
    if (folder / "pieces.model").is_file():
        return _sentencepiece(folder / "pieces.model")
    return _tokenizers(folder / "tokenizer.json")


def _sentencepiece(path: Path) -> Callable[[str], Pieces]:
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=path.read_bytes(), num_threads=1)

    def split(text: str) -> Pieces:
        found = processor.encode(text, return_type="offset_mapping")
        return Pieces(found["ids"], found["offsets"])

    return split


def _tokenizers(path: Path) -> Callable[[str], Pieces]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    # A caller who types "[SEP]" means those five characters.
    tokenizer.encode_special_tokens = True

    def split(text: str) -> Pieces:
        found = tokenizer.encode(text, add_special_tokens=False)
        return Pieces(found.ids, found.offsets)

    return split
