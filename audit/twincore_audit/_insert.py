"""Insert rows into several tables. On PostgreSQL that is one statement, however many they are."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

Rows = Mapping[sa.Table, Sequence[Sequence[Any]]]
"""Each row has its table's columns, in their order, as the driver takes them."""


def insert(conn: sa.Connection, rows: Rows) -> None:
    rows = {table: some for table, some in rows.items() if some}
    if conn.dialect.name != "postgresql":
        for table, some in rows.items():
            conn.exec_driver_sql(_each(table), list(map(tuple, some)))
    elif rows:
        columns = (list(column) for some in rows.values() for column in zip(*some, strict=True))
        conn.exec_driver_sql(_together(tuple(rows)), tuple(columns))


def _into(table: sa.Table) -> str:
    names = ", ".join(f'"{column.name}"' for column in table.c)
    return f"INSERT INTO {table.name} ({names})"


@cache
def _each(table: sa.Table) -> str:
    return f"{_into(table)} VALUES ({', '.join('?' * len(table.c))})"


@cache
def _together(tables: Sequence[sa.Table]) -> str:
    dialect, parts = postgresql.dialect(), []  # type: ignore[no-untyped-call]
    for table in tables:
        # With no length: a cast to VARCHAR(n) would cut a long value, where the column refuses it.
        types = (column.type.compile(dialect).partition("(")[0] for column in table.c)
        arrays = ", ".join(f"%b::{name}[]" for name in types)
        parts.append(f"new_{table.name} AS ({_into(table)} SELECT * FROM unnest({arrays}))")
    return f"WITH {', '.join(parts)} SELECT"
