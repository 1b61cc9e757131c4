"""What ranking knows of a scope's memories besides what the core holds."""

from __future__ import annotations

import threading
from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine.ranking._cues import name_code, shape, speaker_of
from twincore.engine.ranking._terms import addressee
from twincore.storage.cores.contract import MAX_PASSAGES, memory_key
from twincore_guard import Masked, is_machine

# A longer silence ends a thread. Inside a named session it takes a longer one.
_PAUSE = 3600
_SESSION_PAUSE = 12 * 3600
_ADDRESSED_OFTEN = 4
_PASSAGE_BYTES = 450
_RECORD = np.dtype(
    [
        *((name, "i8") for name in ("key", "order", "session", "speaker", "addressee")),
        ("time", "f8"),
        ("passages", "i4"),  # an estimate
        ("machine", "?"),
        ("asks", "?"),
        ("ends_asking", "?"),
        ("dated", "?"),
        ("proper_names", "i1"),
        ("recounts", "?"),
        ("counts", "?"),
        ("length", "f4"),
    ],
    align=True,
)


class Corpus:
    """One scope's live memories: order, time, session, speaker and shape, but no text.

    Rankings may run at once; the caller keeps `add` and `remove` apart from them.
    """

    def __init__(self) -> None:
        self.memories: dict[int, str] = {}  # ids, by key
        self._records: NDArray[Any] = np.empty(0, _RECORD)
        # Changes wait here until the next ranking, which applies them in one step.
        self._added: dict[int, tuple[Any, ...]] = {}
        self._dropped: list[int] = []
        self._layout: Layout | None = None
        self._filtered: tuple[frozenset[str], Layout] | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.memories)

    def add(
        self, memory: str, order: int, masked: Masked, occurred_at: float, session: str | None
    ) -> None:
        """Add a memory, or replace it. `order` breaks ties in time."""
        key, speaker = memory_key(memory), speaker_of(masked)
        if key in self.memories:
            self._dropped.append(key)
        self.memories[key] = memory
        self._added[key] = (
            key,
            order,
            0 if session is None else memory_key(session) | 1,
            name_code(speaker),
            name_code(addressee(masked.text)),
            occurred_at,
            1 + len(masked.text.encode()) // _PASSAGE_BYTES,
            is_machine(speaker),
            *shape(masked.text),
        )
        self._layout = None

    def remove(self, memory: str) -> None:
        key = memory_key(memory)
        if self.memories.pop(key, None) is not None:
            self._added.pop(key, None)
            self._dropped.append(key)
            self._layout = None

    def _visible(self, hidden: Set[str]) -> Layout:
        """The memories laid out as if the hidden ones had never been written."""
        with self._lock:
            if self._layout is None:
                kept = self._records
                if self._dropped:
                    kept = kept.compress(~np.isin(kept["key"], self._dropped))
                added = np.array(list(self._added.values()), _RECORD)
                # As plain bytes, since NumPy would copy field by field.
                records = np.concatenate([kept.view("u1"), added.view("u1")]).view(_RECORD)
                order = np.lexsort((records["order"], records["time"], records["session"]))
                self._records = records.take(order)
                self._added, self._dropped = {}, []
                self._layout = Layout(self._records)
                self._filtered = None
            if not hidden:
                return self._layout
            # An agent tends to repeat its filter.
            if self._filtered is None or self._filtered[0] != hidden:
                self._filtered = frozenset(hidden), self._without(self._layout, hidden)
            return self._filtered[1]

    def _without(self, layout: Layout, hidden: Set[str]) -> Layout:
        if 10 * len(hidden) < layout.size:
            keys = [key for key in map(memory_key, hidden) if key in self.memories]
        else:
            keys = [key for key, memory in self.memories.items() if memory in hidden]
        shown = np.ones(layout.size, bool)
        shown[layout.rows(np.sort(np.array(keys, np.int64)))] = False
        return Layout(layout.records.compress(shown))


class Layout:
    """Memories as rows in reading order. A thread is a run of rows with no pause between them."""

    def __init__(self, records: NDArray[Any]) -> None:
        self.size = size = len(records)
        self.records = records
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
