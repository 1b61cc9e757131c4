"""What appending and verifying need of a transaction, on each engine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from ._errors import AuditError
from ._schema import READ_ERRORS

# LOCK TABLE would need the very privileges to update and delete that a writer must not have.
_LOCK = "SELECT pg_advisory_xact_lock('entries'::regclass::oid::bigint)"
_ONE_SNAPSHOT = ("repeatable read", "serializable")


def keep_writers_out(conn: sa.Connection) -> None:
    """Wait for the chain, and hold it until the transaction ends.

    On SQLite the caller's BEGIN IMMEDIATE has done that.
    """
    if conn.dialect.name == "postgresql":
        # A snapshot from before the wait would hide the last writer's commit.
        if _level(conn) != "read committed":
            raise AuditError("on PostgreSQL, append inside a READ COMMITTED transaction")
        conn.exec_driver_sql(_LOCK).close()


@contextmanager
def one_snapshot(conn: sa.Connection) -> Iterator[None]:
    """Keep others' commits out of sight, since half of one would look like tampering."""
    if conn.dialect.name == "postgresql":
        if _level(conn) not in _ONE_SNAPSHOT:
            raise AuditError("on PostgreSQL, verify inside a REPEATABLE READ transaction")
        yield
        return
    # Unlike BEGIN, this works both inside and outside a transaction.
    conn.exec_driver_sql("SAVEPOINT ledger_snapshot")
    try:
        yield
    finally:
        # A failed read may have ended the transaction, and is the error to report.
        with suppress(*READ_ERRORS):
            conn.exec_driver_sql("RELEASE ledger_snapshot")


def _level(conn: sa.Connection) -> object:
    if getattr(conn.connection.dbapi_connection, "autocommit", False):
        return None
    return conn.exec_driver_sql("SHOW transaction_isolation").scalar()
