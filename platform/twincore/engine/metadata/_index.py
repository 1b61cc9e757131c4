"""One owner's live memories as of one entry. It never changes, so reading it takes no lock."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twincore.engine import ranking
from twincore.engine.filters import RANGES, Test, Within
from twincore.engine.metadata import _tags
from twincore.engine.metadata._columns import Anchor, Columns, Group, Positions
from twincore.engine.ranking import Shown
from twincore.engine.visibility import MemoryInfo, Visibility
from twincore.storage.cores.contract import memory_key

# Near-repeats are one result. A few stay in the ranking, as their contexts differ.
_RANKED_COPIES = 3
# Ranking lays the memories out, which takes about as much again.
_BYTES_BESIDE = 250


class MetadataIndex:
    """A memory is known by its position, which is in the order that they were written."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._cues, self._rows, self._tags = columns.cues, columns.rows, columns.tags
        self._starts = columns.starts()
        self.corpus = ranking.Corpus(columns.cues)
        self._by_key = np.argsort(self._cues["key"])
        self._keys = self._cues["key"][self._by_key]
        alike = np.sort(self._rows["likeness"])
        self._repeated = np.flatnonzero(
            np.isin(self._rows["likeness"], alike[1:][alike[1:] == alike[:-1]])
        )
        self.has_decay = any(group.decays for group in columns.groups)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def kilobytes(self) -> int:
        stored = self._cues.nbytes + self._rows.nbytes + self._tags.nbytes
        return (stored + len(self.columns.details) + _BYTES_BESIDE * len(self)) // 1000

    def position(self, memory: str) -> int | None:
        at = int(np.searchsorted(self._keys, key := memory_key(memory)))
        return int(self._by_key[at]) if at < len(self) and self._keys[at] == key else None

    def id(self, position: int) -> str:
        return bytes(self._rows["id"][position]).hex()

    def likeness(self, position: int) -> int:
        return int(self._rows["likeness"][position])

    def group(self, position: int) -> Group:
        return self.columns.groups[int(self._rows["group"][position])]

    def _details(self, position: int) -> list[Any]:
        told = self.columns.details[self._starts[position] : self._starts[position + 1]]
        return json.loads(told) if told else [{}, (), None]

    def session(self, position: int) -> str | None:
        is_in_one = self._cues["session"][position]
        return bytes(self._rows["session"][position]).hex() if is_in_one else None

    def info(self, position: int) -> MemoryInfo:
        group, (metadata, path, _) = self.group(position), self._details(position)
        return MemoryInfo(
            id=self.id(position),
            order=int(self._cues["order"][position]),
            kind=group.kind,
            occurred_at=float(self._cues["time"][position]),
            expires_at=float(self._rows["expires"][position]),
            purpose=group.purpose,
            metadata=metadata,
            readers=group.readers,
            path=tuple(path),
            session=self.session(position),
            pinned=group.pinned,
            decays=group.decays,
        )

    def _of_groups(self, passes: Callable[[Group], bool]) -> Shown:
        verdicts = np.array([passes(group) for group in self.columns.groups], bool)
        return np.ones(len(self), bool) if verdicts.all() else verdicts[self._rows["group"]]

    def _among(self, positions: NDArray[np.integer]) -> Shown:
        found = np.zeros(len(self), bool)
        found[positions] = True
        return found

    def _of_sessions(self, sessions: Iterable[str | None]) -> Shown:
        return np.isin(self._cues["session"], [ranking.session_code(one) for one in sessions])

    def shown(self, visibility: Visibility) -> Shown:
        """What `visibility.shows` says of each."""
        shown = self._of_groups(lambda g: visibility.allows(g.kind, g.purpose, g.readers))
        shown &= self._rows["expires"] > visibility.now
        if visibility.under:
            shown &= self._among(_tags.under(self._tags, visibility.under))
        for test in visibility.tests:
            shown &= self._passing(test, shown)
        return shown

    def _passing(self, test: Test | Within, shown: Shown) -> Shown:
        if isinstance(test, Within):
            time = self._cues["time"]
            passing: Shown = (test.since <= time) & (time < test.until)
            return passing if test.sessions is None else passing & self._of_sessions(test.sessions)
        if test.name not in RANGES:
            equal = self._among(_tags.equal(self._tags, test))
            return ~equal if test.name == "ne" else equal
        passing, unsure = map(self._among, _tags.in_range(self._tags, test))
        for position in np.flatnonzero(unsure & shown & ~passing).tolist():
            passing[position] = test.passes_metadata(self._details(position)[0])
        return passing

    def infos(self, shown: Shown, after: int = -1) -> Iterator[MemoryInfo]:
        """Oldest first, from the first that was written after that entry."""
        later = np.flatnonzero(shown & (self._cues["order"] > after))
        return (self.info(int(position)) for position in later)

    def latest_having(self, key: str, shown: Shown) -> MemoryInfo | None:
        found = np.flatnonzero(shown & self._among(_tags.having(self._tags, key)))[::-1]
        return self.info(found[self._cues["time"][found].argmax()]) if len(found) else None

    def _messages(self) -> Shown:
        return self._of_groups(lambda group: group.kind == "message")

    def turns(self, session: str | None) -> Positions:
        """A conversation's messages, whoever may see them."""
        return np.flatnonzero(self._messages() & self._of_sessions([session]))

    def conversations(self) -> dict[str | None, Positions]:
        """The same, of every conversation."""
        found = np.flatnonzero(self._messages())
        found = found[np.argsort(self._cues["session"][found], kind="stable")]
        runs = np.split(found, np.flatnonzero(np.diff(self._cues["session"][found])) + 1)
        return {self.session(run[0]): run for run in runs if len(run)}

    def naming(self, session: str) -> str | None:
        """A memory that holds this conversation's id."""
        named = self._of_groups(lambda group: group.names_session) & self._of_sessions([session])
        return self.id(int(named.argmax())) if named.any() else None

    def anchors(self) -> list[int]:
        found: list[int] = np.flatnonzero(self._of_groups(lambda g: g.is_anchor)).tolist()
        return found

    def anchor(self, position: int) -> Anchor:
        return Anchor(*self._details(position)[2])

    def thin_copies(self, shown: Shown, periods: Sequence[tuple[float, float]]) -> int:
        """Hide all but a few of each set of copies, and count the repeats left.

        Those of a time that the query names stay first, and then the latest.
        """
        copies = self._repeated[shown[self._repeated]]
        time, alike = self._cues["time"][copies], self._rows["likeness"][copies]
        named = np.zeros(len(copies), bool)
        for start, end in periods:
            named |= (start <= time) & (time < end)
        order = np.lexsort((-copies, -time, ~named, alike))
        place = np.arange(len(order)) - np.searchsorted(alike[order], alike[order])
        shown[copies[order[place >= _RANKED_COPIES]]] = False
        return int(((place > 0) & (place < _RANKED_COPIES)).sum())
