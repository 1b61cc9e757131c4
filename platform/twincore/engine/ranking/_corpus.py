"""What ranking knows of a scope's memories besides what the core holds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine.ranking._cues import name_code, shape, speaker_of
from twincore.engine.ranking._terms import addressee
from twincore.storage.cores.contract import MAX_PASSAGES, memory_key
from twincore_guard import Masked, is_machine

Shown = NDArray[np.bool_]

# A longer silence ends a thread. Inside a named session it takes a longer one.
_PAUSE = 3600
_SESSION_PAUSE = 12 * 3600
_ADDRESSED_OFTEN = 4
_PASSAGE_BYTES = 450
_FILTERS_KEPT = 2
# These are stored. A change to them, or to how one is read, needs a new format of the index.
CUES = np.dtype(
    [
        *((name, "<i8") for name in ("key", "order", "session", "speaker", "addressee")),
        ("time", "<f8"),
        ("passages", "<i4"),  # an estimate
        ("length", "<f4"),
        ("machine", "?"),
        ("asks", "?"),
        ("ends_asking", "?"),
        ("dated", "?"),
        ("proper_names", "i1"),
        ("recounts", "?"),
        ("counts", "?"),
        ("unused", "?"),  # padding would hold whatever was in memory
    ]
)


def session_code(session: str | None) -> int:
    return 0 if session is None else memory_key(session) | 1


def cues_of(
    memory: str, order: int, masked: Masked, occurred_at: float, session: str | None
) -> tuple[Any, ...]:
    """A row of `CUES`: order, time, session, speaker and shape, but no text."""
    speaker, (*flags, length) = speaker_of(masked), shape(masked.text)
    return (
        *(memory_key(memory), order, session_code(session)),
        *(name_code(speaker), name_code(addressee(masked.text)), occurred_at),
        *(1 + len(masked.text.encode()) // _PASSAGE_BYTES, length, is_machine(speaker), *flags, 0),
    )


class Corpus:
    """One scope's live memories, as `CUES` in the order of their writing. It never changes."""

    def __init__(self, cues: NDArray[Any]) -> None:
        self._cues = cues
        self._reading_order = np.lexsort((cues["time"], cues["session"]))
        self._whole: Layout | None = None
        # An agent tends to repeat its filter. The list is replaced whole, so it needs no lock.
        self._filtered: list[tuple[Shown, Layout]] = []

    def __len__(self) -> int:
        return len(self._cues)

    def layout(self, shown: Shown | None = None) -> Layout:
        """The memories laid out as if those not shown had never been written."""
        order = self._reading_order
        if shown is None or shown.all():
            self._whole = self._whole or Layout(self._cues, order)
            return self._whole
        for earlier, layout in self._filtered:
            if np.array_equal(earlier, shown):
                return layout
        layout = Layout(self._cues, order[shown[order]])
        self._filtered = [(shown, layout), *self._filtered][:_FILTERS_KEPT]
        return layout


class Layout:
    """Memories as rows in reading order. A thread is a run of rows with no pause between them."""

    def __init__(self, cues: NDArray[Any], positions: NDArray[np.intp]) -> None:
        self.size = size = len(positions)
        self.positions = positions  # of each row, in the corpus
        self.records = records = cues.take(positions)
        self.key, self.time, self.speaker, self.addressee, self.machine, session = (
            np.ascontiguousarray(records[name])
            for name in ("key", "time", "speaker", "addressee", "machine", "session")
        )
        # Whether each row continues the thread of the row before it.
        self.linked = np.zeros(size, bool)
        pause = np.where(session[1:] != 0, _SESSION_PAUSE, _PAUSE)
        self.linked[1:] = (session[1:] == session[:-1]) & (np.diff(self.time) <= pause)
        self.thread = np.cumsum(~self.linked) - 1
        self.starts = np.flatnonzero(~self.linked)
        self.alone = (np.diff(self.starts, append=size) == 1)[self.thread]
        self.dialogue = self._dialogue(session)
        self.has_machine = bool(self.machine.any())
        addressed = self.addressee[~self.alone & (self.addressee != 0)]
        names, counts = np.unique(addressed, return_counts=True)
        self._listeners = frozenset(names[counts >= _ADDRESSED_OFTEN].tolist())
        self.speakers = frozenset(np.unique(self.speaker).tolist()) - {0}
        unsure = ~(self.dialogue | self.alone)
        self.unsure = unsure if unsure.any() else None
        asking = records["ends_asking"][unsure]
        # A question or two among many facts does not make them a conversation.
        few = asking.sum() < 3 and 4 * asking.sum() < len(asking)
        self.asking_share = float(asking.mean()) if unsure.any() and not few else 0.0

        self.by_key = np.argsort(self.key)
        self._keys = self.key[self.by_key]

    def rows(self, point_ids: NDArray[np.int64]) -> NDArray[np.intp]:
        """The row that each point belongs to, or -1."""
        at = np.searchsorted(self._keys, point_ids, side="right") - 1
        known = (at >= 0) & (point_ids - self._keys[at] < MAX_PASSAGES)
        return np.where(known, self.by_key[at], -1)

    def takes_part(self, name: int) -> bool:
        """Whether the person speaks, or is spoken to often enough to be one side of a dialogue."""
        return name in self.speakers or name in self._listeners

    def _dialogue(self, session: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Rows of threads where speakers take turns, in a named session or with an assistant."""
        turn = self.linked & (self.speaker != np.roll(self.speaker, 1))
        turn &= (session != 0) | (self.machine != np.roll(self.machine, 1))
        threads = np.zeros(len(self.starts), bool)
        threads[self.thread[turn]] = True
        return np.asarray(threads[self.thread], bool)
