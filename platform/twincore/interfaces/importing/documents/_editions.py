"""Tell an edition of a document from another document that has its name."""

import re
from collections.abc import Iterable
from itertools import pairwise

from twincore.schemas.memories import Memory
from twincore_guard import tokens

# A word, or one character of a script that has no spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_LEAST_SHARE = 0.5


def edition_of(masked: str, namesakes: Iterable[Memory]) -> Memory | None:
    """The one that has most of its wording in common with this text, if any has."""
    ours = _pairs(masked)

    def share(memory: Memory) -> float:
        theirs = _pairs(memory.text)
        return 2 * len(ours & theirs) / (len(ours) + len(theirs))

    best = max(namesakes, key=share, default=None)
    return best if best and share(best) >= _LEAST_SHARE else None


def _pairs(text: str) -> set[tuple[str, str]]:
    """Neighbouring words. A token counts without its number."""
    unnumbered = tokens.NUMBERED.sub(lambda token: tokens.spell(tokens.parse(token[0])[0]), text)
    return set(pairwise(["", *_WORD.findall(unnumbered), ""]))
