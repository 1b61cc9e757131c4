"""Extending the chain. This runs on every write and every read of the service."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from ._checkpoint import checkpoint_text
from ._columns import Columns, columns_of, stored
from ._entry import NO_PREVIOUS, Draft, encode, format_time, stored_header
from ._errors import Tampered
from ._head import Commit, KeyHistory
from ._insert import Rows, insert
from ._merkle import Frontier, leaf_hash, perfect_spans
from ._notes import Signer
from ._packing import pack_fields
from ._schema import bodies, commits, entries, nodes
from ._tree import LOWEST_STORED, node_id, subtree_roots

_LAST_ENTRY = sa.select(entries.c.idx, entries.c.leaf).order_by(entries.c.idx.desc()).limit(1)


@dataclass(frozen=True)
class Tip:
    """What it takes to extend a commit, once that commit has been checked."""

    commit: Commit | None = None
    peaks: tuple[bytes, ...] = ()
    previous: bytes = NO_PREVIOUS
    time: str = ""
    table: str | None = None


def load_tip(conn: sa.Connection, commit: Commit | None, history: KeyHistory) -> Tip:
    """Check a head before signing on top of it, lest our own key bless a forgery."""
    size = commit.size if commit else 0
    if commit and history.open(commit) is None:
        raise Tampered(None, "the head is not signed by the key in force")
    if size < history.current_start:
        raise Tampered(size, "the ledger is shorter than when its signing key was made")
    index, leaf = conn.execute(_LAST_ENTRY).first() or (-1, b"")
    if index != size - 1:
        raise Tampered(max(0, min(index + 1, size)), "the entries do not end at the signed head")
    if commit is None:
        return Tip()
    header, digest = stored_header(index, leaf), leaf_hash(leaf)
    # Rebuilding the frontier from the last leaf checks both against the signed root.
    frontier = Frontier(index, subtree_roots(conn, perfect_spans(0, index)))
    frontier.push(digest)
    if frontier.root() != commit.root:
        raise Tampered(None, "the last entry and the stored tree do not match the signed head")
    return Tip(commit, tuple(frontier.peaks), digest, format_time(header.time), header.table)


class Appender:
    """Collects the entries of one transaction. Get it from `Ledger.appender`. Not thread-safe."""

    def __init__(
        self,
        conn: sa.Connection,
        now: datetime,
        tip: Tip,
        signer: Signer,
        remember: Callable[[Tip], None],
    ) -> None:
        self._conn = conn
        self._signer = signer
        self._remember = remember
        # Times have a fixed width, so they sort as text.
        self._time = max(format_time(now), tip.time)
        self._frontier = Frontier(tip.commit.size if tip.commit else 0, tip.peaks)
        self._previous = tip.previous
        self._last: Draft | None = None
        # The routing table that the newest entry names.
        self.table = tip.table
        self._entries: list[tuple[int, bytes, bytes]] = []
        self._searched: list[Columns] = []
        self._bodies: list[tuple[int, bytes]] = []
        self._nodes: list[tuple[int, bytes]] = []

    @property
    def size(self) -> int:
        """The index that the next entry gets."""
        return self._frontier.size

    def append(self, draft: Draft) -> int:
        """Return the entry's index. A draft that is refused leaves the appender as it was."""
        index = self._frontier.size
        fields, digest, sealed = encode(draft, index, self._time, self._previous, self._last)
        self._entries.append((index, pack_fields(fields), digest))
        self._searched.append(columns_of(draft))
        if sealed is not None:
            self._bodies.append((index, sealed))
        completed = self._frontier.push(digest)
        for height in range(LOWEST_STORED, len(completed)):
            self._nodes.append((node_id(index + 1, height), completed[height]))
        self._previous, self._last, self.table = digest, draft, draft.table
        return index

    def finish(self, beside: Rows | None = None) -> None:
        """Insert the entries and sign the new head. They are durable when the caller commits.

        `beside` are rows of the caller's own tables, which go in with them.
        """
        if not self._entries:
            insert(self._conn, beside or {})
            return
        size, root = self._frontier.size, self._frontier.root()
        signature = self._signer.signature(checkpoint_text(self._signer.origin, size, root))
        commit = Commit(size, root, signature)
        new = [a + b for a, b in zip(self._entries, stored(self._searched), strict=True)]
        own: Rows = {entries: new, bodies: self._bodies, nodes: self._nodes, commits: [commit]}
        try:
            insert(self._conn, {**own, **(beside or {})})
        except IntegrityError:
            first = size - len(self._entries)
            raise Tampered(first, "something else wrote past the signed head") from None
        self._entries, self._searched, self._bodies, self._nodes = [], [], [], []
        peaks = tuple(self._frontier.peaks)
        self._remember(Tip(commit, peaks, self._previous, self._time, self.table))
