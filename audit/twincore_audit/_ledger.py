"""The ledger as its callers see it. They own the connections and the transactions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from . import _schema, _search, _verify
from ._appender import Appender, Tip, load_tip
from ._bundle import write_bundle
from ._checkpoint import Checkpoint, open_checkpoint, sign_checkpoint
from ._columns import CHANGE, LOGS, SEARCH_COLUMNS
from ._entry import Entry, Header, KeyFor, in_utc
from ._errors import AuditError, Tampered
from ._head import Commit, KeyHistory, last_commit
from ._isolation import keep_writers_out, one_snapshot
from ._merkle import EMPTY_ROOT, consistency_spans, inclusion_spans, verify_consistency
from ._notes import Signer, VerifierKey
from ._receipt import write_receipt
from ._schema import bodies, index_in, reading
from ._tree import batches, prove, subtree_roots
from ._verify_bodies import COVERING

_columns = _schema.entries.c
_LARGEST = 2**53
# A bundle is one signed document, so it is held in memory whole.
_BUNDLE_LIMIT = 100_000


class Ledger:
    """`keys` lists each key, oldest first, with the size that the tree had when it took over.

    They must come from somewhere that a thief of the ledger's file cannot write.
    Without a `signer` the ledger can be read and verified, but not extended or exported.
    """

    def __init__(
        self, keys: Sequence[tuple[VerifierKey, int]], signer: Signer | None = None
    ) -> None:
        self._history = KeyHistory(keys)
        if signer is not None and signer.verifier != self._history.current:
            raise AuditError("the signer is not the last of the ledger's keys")
        self._signer = signer
        # Each cache is replaced whole and compared with the stored head before use, so
        # neither a rollback nor another thread can make it wrong.
        self._tip: Tip | None = None
        self._head: tuple[Commit, Checkpoint] | None = None
        self._purged_to = ("", 0)

    def appender(self, conn: sa.Connection, now: datetime, *, is_alone: bool = False) -> Appender:
        """Start appending. Other writers wait until the caller's transaction ends.

        That is BEGIN IMMEDIATE on SQLite, and READ COMMITTED on PostgreSQL. With `is_alone`, the
        caller holds a lock of its own that every writer takes.
        """
        signer = self._signing()
        with reading():
            if not is_alone:
                keep_writers_out(conn)
            tip = self._tip
            commit = last_commit(conn)
            if tip is None or tip.commit != commit:
                tip = self._tip = load_tip(conn, commit, self._history)
        return Appender(conn, in_utc(now), tip, signer, self._remember)

    def head(self, conn: sa.Connection) -> Checkpoint:
        """The last commit, with its signature checked."""
        with reading():
            commit = last_commit(conn)
        if commit is None:
            return sign_checkpoint(self._signing(), 0, EMPTY_ROOT)
        if (cached := self._head) and cached[0] == commit:
            return cached[1]
        tip = self._tip
        head = self._history.open(commit, tip.commit if tip else None)
        if head is None:
            raise Tampered(None, "the head is not signed by the key in force")
        self._head = commit, head
        return head

    def entries(self, conn: sa.Connection, indexes: Iterable[int]) -> list[Entry]:
        """The entries at these indexes, in the order asked. A missing one is `Tampered`."""
        with reading():
            return _search.load(conn, indexes)

    def search(
        self,
        conn: sa.Connection,
        *,
        tenant: str | None = None,
        subject: str | None = None,
        memory: str | None = None,
        ref: str | None = None,
        actor: str | None = None,
        log: str | None = None,
        action: str | Sequence[str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        after: int | None = None,
        limit: int,
        newest_first: bool = False,
    ) -> list[Entry]:
        """`since` is inclusive, `until` exclusive, and `after` the last index of the last page."""
        given = (log, action, tenant, actor, subject, memory, ref)
        pairs = zip(SEARCH_COLUMNS, given, strict=True)
        filters = {name: value for name, value in pairs if value is not None}
        with reading():
            start, stop = 0, _size(conn)
            if after is not None and newest_first:
                stop = min(stop, after)
            elif after is not None:
                start = max(start, after + 1)
            if since is not None and start < stop:
                start = _search.first_at(conn, range(start, stop), since)
            if until is not None and start < stop:
                stop = _search.first_at(conn, range(start, stop), until)
            limit = min(limit, stop - start)
            if limit <= 0:
                return []
            return _search.find(conn, filters, range(start, stop), limit, newest_first)

    def ids_starting(self, conn: sa.Connection, column: str, prefix: str) -> set[str]:
        """The ids in a search column that a shortened one may stand for."""
        with reading():
            return _search.starting(conn, column, prefix)

    def authenticate(self, conn: sa.Connection, entries: Iterable[Entry]) -> None:
        """Raise `Tampered` unless each entry is in the tree of the signed head."""
        if wanted := list(entries):
            with reading():
                for _ in prove(conn, wanted, self.head(conn)):
                    pass

    def destroyer(self, conn: sa.Connection, header: Header) -> int | None:
        """The index of the deletion, expiry or erasure that accounts for a body that is gone."""
        memory = header.memory if header.log == "semantic" else None
        for column, id in (("memory", memory), ("subject", header.subject)):
            wanted: dict[str, Any] = {column: id, "action": COVERING[column]}
            found = self.search(conn, **wanted, limit=3, newest_first=True) if id else []
            self.authenticate(conn, found)
            if found and found[0].header.index >= header.index:
                return found[-1].header.index  # the first of its three entries
        return None

    def leaves(self, conn: sa.Connection, start: int, limit: int) -> list[tuple[int, bytes]]:
        """The bytes that are hashed, as stored, for a verifier of the caller's own."""
        if start < 0 or limit < 0:
            raise AuditError("start and limit cannot be negative")
        within = _columns.idx.between(min(start, _LARGEST), min(start + limit - 1, _LARGEST))
        query = sa.select(_columns.idx, _columns.leaf).where(within).order_by(_columns.idx)
        with reading():
            rows = conn.execute(query).all()
        for index, leaf in rows:
            if not isinstance(leaf, bytes):
                raise Tampered(index, "its header cannot be read")
        return [(index, leaf) for index, leaf in rows]

    def inclusion(self, conn: sa.Connection, index: int, size: int) -> list[bytes]:
        with reading():
            if not 0 <= index < size <= _size(conn):
                raise AuditError("an inclusion proof needs 0 <= index < size <= the ledger's size")
            return subtree_roots(conn, inclusion_spans(index, size))

    def consistency(self, conn: sa.Connection, old: int, new: int) -> list[bytes]:
        with reading():
            if not 0 <= old <= new <= _size(conn):
                raise AuditError("a consistency proof needs 0 <= old <= new <= the ledger's size")
            return subtree_roots(conn, consistency_spans(old, new)) if old else []

    def destroy_subject_bodies(self, conn: sa.Connection, subject: str, limit: int) -> int:
        """Destroy up to `limit` bodies. Fewer than `limit` means that none is left."""
        last_subject, resume = self._purged_to
        held = (
            sa.select(bodies.c.idx)
            .where(_columns.subject == subject)
            .where(bodies.c.idx.between(_columns.idx, index_in(LOGS[-1])))
            .order_by(_columns.idx, bodies.c.idx)
            .limit(limit)
        )
        # Resuming keeps a long purge linear. The last call looks from the start again, so
        # a batch that was rolled back is not skipped.
        indexes: Sequence[int] = ()
        if last_subject == subject:
            indexes = conn.scalars(held.where(_columns.idx > resume - len(LOGS))).all()
        if len(indexes) < limit:
            indexes = conn.scalars(held).all()
        for batch in batches(indexes):
            conn.execute(sa.delete(bodies).where(bodies.c.idx.in_(batch)))
        if indexes:
            self._purged_to = subject, indexes[-1]
        return len(indexes)

    def destroy_memory_bodies(self, conn: sa.Connection, memory_ids: Iterable[str]) -> int:
        """Destroy the semantic body of every version. Append what covers that before committing."""
        destroyed = 0
        for batch in batches(memory_ids):
            versions = sa.select(index_in("semantic")).where(
                _columns.memory.in_(batch), _columns.log.concat("").in_(["semantic", CHANGE])
            )
            destroyed += conn.execute(sa.delete(bodies).where(bodies.c.idx.in_(versions))).rowcount
        return destroyed

    def verify(
        self,
        conn: sa.Connection,
        *,
        key_for: KeyFor | None,
        checkpoints: Sequence[str] = (),
        progress: Callable[[int, int], None] | None = None,
    ) -> _verify.Verification:
        """Raise `Tampered` at the first bad entry. PostgreSQL needs REPEATABLE READ.

        Without `key_for` it checks the chain, the tree and the head's signature. With it, also
        every commit's signature, the search columns and the bodies.
        """
        held = [open_checkpoint(note, self._history.keys) for note in checkpoints]
        with reading(), one_snapshot(conn):
            return _verify.verify(conn, self._history, key_for, held, progress)

    def bundle(
        self,
        conn: sa.Connection,
        entries: Iterable[Entry],
        key_for: KeyFor | None,
        scope: Mapping[str, Any],
        checkpoints: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Export entries for `verify_bundle`, with proof that the tree extends `checkpoints`."""
        chosen = {}
        for entry in entries:
            chosen[entry.header.index] = entry
            if len(chosen) > _BUNDLE_LIMIT:
                raise AuditError(
                    f"a bundle holds at most {_BUNDLE_LIMIT:,} entries: export a shorter period"
                )
        head = self._current_head(conn)
        links = {}
        for note in checkpoints:
            held = open_checkpoint(note, self._history.keys)
            if held.size > head.size:
                raise Tampered(head.size, "it is missing, though a checkpoint includes it")
            if held.size:
                links[held.size] = self.consistency(conn, held.size, head.size)
                verify_consistency(held.size, head.size, links[held.size], held.root, head.root)
        with reading():
            proven = prove(conn, (chosen[index] for index in sorted(chosen)), head)
            return write_bundle(self._signing(), head, proven, key_for, scope, links)

    def receipt(
        self, conn: sa.Connection, statement: Mapping[str, Any], indexes: Sequence[int]
    ) -> dict[str, Any]:
        """Sign a statement about an erasure, for `verify_receipt`.

        Each entry must have the statement's `subject`, and its `request` as ref.
        One of them must be the `erase`.
        """
        head = self._current_head(conn)
        with reading():
            proven = list(prove(conn, _search.load(conn, indexes), head))
        return write_receipt(self._signing(), head, proven, statement)

    def _current_head(self, conn: sa.Connection) -> Checkpoint:
        """The head under the current key, so that one key verifies a whole document."""
        head = self.head(conn)
        return sign_checkpoint(self._signing(), head.size, head.root)

    def _signing(self) -> Signer:
        if self._signer is None:
            raise AuditError("this ledger was opened without its signing key")
        return self._signer

    def _remember(self, tip: Tip) -> None:
        self._tip = tip


def _size(conn: sa.Connection) -> int:
    commit = last_commit(conn)
    return commit.size if commit else 0
