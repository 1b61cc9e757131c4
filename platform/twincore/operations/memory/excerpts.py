"""The passages of a recalled memory, in the text that the caller is shown."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from twincore.engine import ranking
from twincore.schemas.memories import Passage
from twincore_guard import Masked, VaultValue

HEADING_JOIN = " > "


@dataclass(frozen=True)
class Excerpt:
    passage: Passage
    headings: list[str]  # outermost first
    header: str  # the first row of the table that it continues
    score: float  # by meaning and keywords alone


def excerpts(
    matches: Sequence[tuple[ranking.Passage, float]],
    masked: Masked,
    shown: str,
    values: Mapping[int, VaultValue | None] | None,
) -> list[Excerpt]:
    """`matches` are ranges of the masked text, and `shown` is that text with `values` filled in."""
    slots = sorted(masked.slots("text"), key=lambda slot: slot.start) if values else []
    filled = [(slot, value) for slot in slots if values and (value := values.get(slot.value))]
    ends = [slot.end for slot, _ in filled]
    shifts = [0, *accumulate(len(value.value) - (slot.end - slot.start) for slot, value in filled)]

    def moved(at: int) -> int:
        return at + shifts[bisect_right(ends, at)]

    def quoted(start: int, end: int) -> str:
        return shown[moved(start) : moved(end)]

    made = []
    for match, score in matches:
        headings = [quoted(*span) for span in match.headings]
        passage = Passage(
            text=quoted(match.start, match.end),
            start=moved(match.start),
            end=moved(match.end),
            heading=HEADING_JOIN.join(headings) or None,
        )
        header = quoted(*match.header) if match.header else ""
        made.append(Excerpt(passage, headings, header, score))
    return made
