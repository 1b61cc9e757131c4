"""The rows that a query points to by who spoke, and when."""

import numpy as np
from numpy.typing import NDArray

from twincore.engine.ranking._corpus import Layout
from twincore.engine.ranking._evidence import Floats
from twincore.engine.ranking._question import Question

_DAY = 86400
# Time zones reach this far from UTC, and the writer's is not known.
_ZONE_SLACK = 14 * 3600
# Turns are taken to alternate this far from one that addresses someone.
_ALTERNATION = 12


def speakers(layout: Layout, question: Question) -> tuple[Floats, Floats]:
    """Rows by a speaker whom the query names; failing that, by the side it asks about."""
    named, role = np.zeros((2, layout.size), np.float32)
    names = [name for name in question.names if layout.takes_part(name)]
    for place, name in enumerate(names[:4]):
        strength = 1 if len(names) == 1 else 0.5 if place == 0 else 0.15
        np.maximum(named, np.float32(strength) * _spoken_by(layout, name), out=named)
    if layout.has_machine and not names and (question.asks_machine or not question.asks_both):
        sure = question.asks_machine or question.asks_self
        role[layout.machine == question.asks_machine] = 1 if sure else 0.5
    return named, role


def _spoken_by(layout: Layout, name: int) -> NDArray[np.bool_]:
    """A name that is no speaker's (a nickname, or the user's) belongs to whoever answers to it."""
    if name in layout.speakers:
        return np.asarray(layout.speaker == name, bool)
    calls = np.flatnonzero(layout.addressee == name)
    answered = calls[calls < layout.size - 1] + 1
    answered = answered[layout.linked[answered]]
    answers = layout.speaker[answered]
    if len(answers := answers[answers != layout.speaker[answered - 1]]):
        who, counts = np.unique(answers, return_counts=True)
        return np.asarray(layout.speaker == who[counts.argmax()], bool)
    # With no speakers, the person has every other turn around those that address them.
    rows = np.arange(layout.size)
    closest = calls[np.searchsorted((calls[1:] + calls[:-1]) / 2, rows)]
    distance = np.abs(rows - closest)
    own = (distance & 1 == 1) & (distance < _ALTERNATION)
    own &= (layout.thread == layout.thread[closest]) & (layout.speaker == 0)
    return np.asarray(own, bool)


def times(layout: Layout, question: Question) -> tuple[Floats, Floats]:
    """Rows inside a period that the query names, and those soon after, when it gets told."""
    inside, after = np.zeros((2, layout.size), np.float32)
    if not question.periods:
        return inside, after
    first, last = layout.time.min(), layout.time.max()
    for start, end in question.periods:
        if start > last + _ZONE_SLACK or end < first - 60 * _DAY:
            continue
        # "What shall I cook today?" is not a question about today's memories.
        ahead = end > question.now and end - start < 8 * _DAY
        strength = 0.2 if ahead and not question.asks_past else 1.0
        since = layout.time - end
        outside = np.maximum(start - layout.time, since + 1)
        closeness = np.where(outside <= 0, 1, 0.5 * (outside <= _ZONE_SLACK))
        np.maximum(inside, strength * closeness, out=inside)
        np.maximum(after, strength * (since >= 0) / (1 + (since / (5 * _DAY)) ** 2), out=after)
    return inside, after * (1 - inside)
