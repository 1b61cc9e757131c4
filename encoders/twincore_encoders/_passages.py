"""Cut a long text into runs of pieces that fit a model."""

from collections.abc import Sequence

from twincore_encoders._pausing import pause

_SENTENCE_ENDS = frozenset("。！？；…\n")
_CLAUSE_ENDS = frozenset("，、：,;:")


def cut(text: str, offsets: Sequence[tuple[int, int]], room: int) -> list[tuple[int, int]]:
    """Return touching ranges that cover the text, each with at most `room` pieces."""
    bounds = [0]
    first = 0
    while len(offsets) - first > room:
        pause()
        # Looking back no further than two thirds keeps passages long and the time linear.
        candidates = range(first + room, first + room // 3, -1)
        first = max(candidates, key=lambda index: _strength(text, offsets[index][0]))
        if bounds[-1] < offsets[first][0] < len(text):
            bounds.append(offsets[first][0])
    return list(zip(bounds, [*bounds[1:], len(text)], strict=True))


def _strength(text: str, at: int) -> int:
    """How natural it is to start a passage at this position."""
    before, after = text[at - 1 : at], text[at : at + 1]
    spaced = before.isspace() or after.isspace()
    last = text[max(at - 4, 0) : at].rstrip(" \"')”’")[-1:]
    if before in _SENTENCE_ENDS or after in ("\n", "\r") or (spaced and last in (".", "!", "?")):
        return 3
    if before in _CLAUSE_ENDS and (spaced or not before.isascii()):
        return 2
    return int(spaced)
