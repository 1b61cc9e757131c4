"""Count tokens without knowing the model. The count is meant to err on the high side."""

import re

from twincore_guard.tokens import UNFINISHED

_PIECE = re.compile(
    # An id or a hash breaks into very short tokens, and a word into long ones.
    r"(?P<code> ?(?=[A-Za-z]{0,32}\d)[A-Za-z0-9]{2,64})| ?[A-Z]?[a-z]{1,4}| ?[A-Z]{1,2}"
    r"| {2,4}| ?[!-/:-@\[-`{-~]|.",
    re.DOTALL,
)
_CUT = "…"


def _cost(piece: re.Match[str]) -> int:
    text = piece[0]
    if piece["code"]:
        return len(text)
    return 1 if text.isascii() else max(1, len(text.encode(errors="replace")) - 1)


def count(text: str) -> int:
    return sum(map(_cost, _PIECE.finditer(text)))


def cut(text: str, limit: int) -> str:
    """`text`, or as much of its start as fits in `limit` tokens beside a mark of the cut."""
    spent, end = 0, 0
    room = limit - count(_CUT)
    for piece in _PIECE.finditer(text):
        spent += _cost(piece)
        if spent > limit:
            # Half of a placeholder would read as something else.
            kept = UNFINISHED.sub("", text[:end]).rstrip()
            return kept + _CUT if room >= 0 else ""
        if spent <= room:
            end = piece.end()
    return text


def clip(text: str, limit: int) -> str:
    """Cut, and put on one line."""
    return " ".join(cut(text.lstrip(), limit).split())
