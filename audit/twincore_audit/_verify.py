"""Verification of a whole ledger, ending in its first bad entry or in none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from ._checkpoint import Checkpoint
from ._entry import KeyFor
from ._errors import AuditError, Tampered
from ._head import KeyHistory, last_commit
from ._schema import READ_ERRORS
from ._search import find
from ._tree import prove
from ._verify_bodies import BodyCheck, check_storage, first_unvouched
from ._verify_chain import ChainCheck, Unsigned


@dataclass(frozen=True)
class Verification:
    """`bodies` were opened and `destroyed` ones are covered. Both are 0 without keys."""

    entries: int
    root: bytes
    bodies: int
    destroyed: int


def verify(
    conn: sa.Connection,
    history: KeyHistory,
    key_for: KeyFor | None,
    checkpoints: Sequence[Checkpoint],
    progress: Callable[[int, int], None] | None,
) -> Verification:
    passes = 1 if key_for is None else 2
    total = _expected_size(conn)

    def report(done: int) -> None:
        if progress:
            progress(min(done // passes, total), total)

    # 1. The chain, the tree, the signatures and the checkpoints.
    try:
        chain = ChainCheck(conn, history, checkpoints, every_commit=key_for is not None)
        size, root = chain.run(report)
    except Tampered as finding:
        try:
            if key_for is None:
                # Only the earlier signatures can tell where a recomputed chain begins.
                ChainCheck(conn, history, checkpoints, every_commit=True).run(lambda _: None)
            else:
                finding = _earliest(conn, key_for, finding)
        except Tampered as earlier:
            finding = earlier
        except AuditError:
            pass  # The finding stands, though the database allows no closer look.
        raise finding from None
    if key_for is None:
        report(size)
        return Verification(size, root, 0, 0)

    # 2. The search columns and the bodies, against headers that are now trusted.
    check = BodyCheck(conn, key_for, partial(_erased_since, conn, history, size), coverage=True)
    check.run(size, lambda done: report(size + done))
    check_storage(conn)
    report(2 * size)
    return Verification(size, root, check.opened, check.destroyed)


def _erased_since(conn: sa.Connection, history: KeyHistory, size: int, subject: str | None) -> bool:
    """Keys are in another database, so one can be shredded while the snapshot stands still."""
    if subject is None:
        return False
    with conn.engine.connect() as latest:
        commit = last_commit(latest)
        head = history.open(commit) if commit else None
        if head is None or head.size <= size:
            return False
        wanted = {"subject": subject, "action": "erase"}
        erasures = find(latest, wanted, range(size, head.size), limit=1, newest_first=False)
        return bool(list(prove(latest, erasures, head)))


def _expected_size(conn: sa.Connection) -> int:
    """For the progress bar only. The chain check reports what cannot be read, with its place."""
    try:
        commit = last_commit(conn)
    except READ_ERRORS:
        if conn.dialect.name == "postgresql":
            raise  # It allows no further read in this transaction.
        return 0
    return commit.size if commit and isinstance(commit.size, int) else 0


def _earliest(conn: sa.Connection, key_for: KeyFor, finding: Tampered) -> Tampered:
    """Look for a bad body before a break in the chain."""
    # The entry that covers a missing body may lie past the break, so coverage is not judged.
    check = BodyCheck(conn, key_for, lambda _: False, coverage=False)
    check.run(finding.index or 0, lambda _: None)
    if isinstance(finding, Unsigned):
        return Tampered(first_unvouched(conn, key_for, finding.span), finding.reason)
    return finding
