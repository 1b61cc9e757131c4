"""What verifying needs of a transaction, on each engine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from ._errors import AuditError
from ._schema import READ_ERRORS

_ONE_SNAPSHOT = ("repeatable read", "serializable")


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
