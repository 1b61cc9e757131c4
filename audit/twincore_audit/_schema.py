"""The ledger's tables, and how a failure to read them is reported."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from ._columns import CHANGE, LOGS
from ._errors import AuditError, Tampered
from ._packing import pack, unpack

# SQLite uses a primary key as the row id only when it is spelled INTEGER.
_Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class _Leaf(sa.TypeDecorator[bytes]):
    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> bytes:
        return pack(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> bytes:
        return unpack(value)


# A query must say this in these very words to be given the indexes that depend on it.
HAS_COLUMNS = sa.text("action <> ''")

metadata = sa.MetaData()

# `leaf` is the record. The columns after `hash` are copies for searching: see `_columns`.
entries = sa.Table(
    "entries",
    metadata,
    sa.Column("idx", _Key, primary_key=True, autoincrement=False),
    sa.Column("leaf", _Leaf, nullable=False),
    sa.Column("hash", sa.LargeBinary, nullable=False),
    sa.Column("log", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("subject", sa.Text),
    sa.Column("memory", sa.Text),
    sa.Column("ref", sa.Text),
    *(
        sa.Index(
            f"entries_by_{names[0]}",
            *("action", "log", *names, "idx"),
            sqlite_where=HAS_COLUMNS,
            postgresql_where=HAS_COLUMNS,
        )
        for names in (["tenant"], ["actor", "tenant"])
    ),
    *(
        sa.Index(
            f"entries_by_{name}",
            name,
            "idx",
            sqlite_where=sa.text(f"{name} IS NOT NULL"),
            postgresql_where=sa.text(f"{name} IS NOT NULL"),
        )
        for name in ("subject", "memory", "ref")
    ),
)


def index_in(log: str) -> sa.ColumnElement[int]:
    """The index of the entry in this log, if a row stands for a change, and else the row's own."""
    return entries.c.idx + sa.case((entries.c.log == CHANGE, LOGS.index(log)), else_=0)


bodies = sa.Table(
    "bodies",
    metadata,
    sa.Column("idx", _Key, primary_key=True, autoincrement=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", _Key, primary_key=True, autoincrement=False),
    sa.Column("hash", sa.LargeBinary, nullable=False),
)

commits = sa.Table(
    "commits",
    metadata,
    sa.Column("size", _Key, primary_key=True, autoincrement=False),
    sa.Column("root", sa.LargeBinary, nullable=False),
    sa.Column("signature", sa.LargeBinary, nullable=False),
)

# Written out, not derived from `metadata`: a later format changes that, and must not change this.
_V1_TABLES = (
    "CREATE TABLE entries (idx {key}, leaf {blob}, hash {blob}, log TEXT NOT NULL,"
    " action TEXT NOT NULL, tenant TEXT NOT NULL, actor TEXT NOT NULL,"
    " subject TEXT, memory TEXT, ref TEXT)",
    "CREATE INDEX entries_by_tenant ON entries (action, log, tenant, idx)",
    "CREATE INDEX entries_by_actor ON entries (action, log, actor, tenant, idx)",
    "CREATE INDEX entries_by_subject ON entries (subject, idx) WHERE subject IS NOT NULL",
    "CREATE INDEX entries_by_memory ON entries (memory, idx) WHERE memory IS NOT NULL",
    "CREATE INDEX entries_by_ref ON entries (ref, idx) WHERE ref IS NOT NULL",
    "CREATE TABLE bodies (idx {key}, sealed {blob})",
    "CREATE TABLE nodes (id {key}, hash {blob})",
    "CREATE TABLE commits (size {key}, root {blob}, signature {blob})",
)
_V1_APPEND_ONLY = {"entries": "idx", "nodes": "id", "commits": "size"}


def create_v1(conn: sa.Connection) -> None:
    """Create the tables of format 1, and the triggers that keep them append-only."""
    if conn.dialect.name not in ("sqlite", "postgresql"):
        raise AuditError("a ledger needs SQLite or PostgreSQL")
    if conn.dialect.name == "sqlite":
        key, blob, triggers = "INTEGER", "BLOB", _sqlite_triggers()
    else:
        key, blob, triggers = "BIGINT", "BYTEA", _postgresql_triggers()
    types = {"key": f"{key} NOT NULL PRIMARY KEY", "blob": f"{blob} NOT NULL"}
    for statement in (*(table.format(**types) for table in _V1_TABLES), *triggers):
        conn.exec_driver_sql(statement)


def _sqlite_triggers() -> Iterator[str]:
    refuse = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
    for table, key in _V1_APPEND_ONLY.items():
        yield f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}"
        yield f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}"
        # REPLACE deletes the old row without firing the delete trigger.
        yield (
            f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table}"
            f" WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key}) {refuse}"
        )


def _postgresql_triggers() -> Iterator[str]:
    yield (
        "CREATE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " RAISE integrity_constraint_violation USING MESSAGE = 'the ledger is append-only'; END $$"
    )
    for table in _V1_APPEND_ONLY:
        yield (
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
            " FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse()"
        )


# The driver raises UnicodeDecodeError when SQLite's own message quotes damaged bytes.
READ_ERRORS = (DBAPIError, UnicodeDecodeError)
# SQLITE_ERROR, and those states of class 42, mean that a table or a column is not as it was made.
_SQLITE_DAMAGE = tuple(
    f"SQLITE_{name}" for name in ("CORRUPT", "NOTADB", "ERROR", "MISMATCH", "TOOBIG")
)
_POSTGRESQL_DAMAGE = ("XX001", "XX002", "42P01", "42703", "42804", "42883")


def unreadable(error: Exception, index: int | None) -> AuditError:
    """Tell damage, which is a finding, from a database that is only out of reach."""
    cause = getattr(error, "orig", error)
    if code := getattr(cause, "sqlite_errorname", None):
        damaged = code.startswith(_SQLITE_DAMAGE)
    elif code := getattr(cause, "sqlstate", None):
        damaged = code in _POSTGRESQL_DAMAGE
    else:
        # Without a code it is a lost connection, or SQLite text that is not UTF-8.
        damaged = isinstance(cause, UnicodeDecodeError) or "decode to UTF-8" in str(cause)
    if damaged:
        return Tampered(index, "the stored ledger is damaged and cannot be read")
    return AuditError(f"the ledger's database is busy or out of reach ({code or 'no connection'})")


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise unreadable(error, None) from None


def stream(conn: sa.Connection, query: sa.Executable) -> sa.CursorResult[*tuple[Any, ...]]:
    """Run a query without holding its result in memory. Use it in a `with` block."""
    return conn.execute(query, execution_options={"stream_results": conn.dialect.name != "sqlite"})
