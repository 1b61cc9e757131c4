"""Erasures of a value: a row for each vault that a request reaches."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.tables.schema import value_erasures

# It waits for a hold; it has committed; it is off the disk; or it was refused while it waited.
State = Literal["held", "erased", "purged", "refused"]
_c = value_erasures.c


class Row(NamedTuple):
    request: str
    subject: str
    tenant: str
    names: list[str]  # of the vault's rows. See `vault.names_of`
    state: State = "held"
    entry: int = 0
    spellings: int = 0
    memories: int = 0  # with the records


def _rows(
    connection: Connection, test: sa.ColumnElement[bool], latest: int | None = None
) -> list[Row]:
    query = sa.select(*_c[Row._fields]).where(test).order_by(_c.entry.desc(), _c.subject)
    return [Row(*row) for row in connection.execute(query.limit(latest))]


def of_request(connection: Connection, request: str) -> list[Row]:
    return _rows(connection, _c.request == request)


def find(connection: Connection, request: str, subject: str) -> Row | None:
    return next(iter(_rows(connection, (_c.request == request) & (_c.subject == subject))), None)


def in_state(connection: Connection, *states: State, latest: int | None = None) -> list[Row]:
    return _rows(connection, _c.state.in_(states), latest)


def put(connection: Connection, row: Row) -> None:
    same = _c.request == row.request, _c.subject == row.subject
    connection.execute(value_erasures.delete().where(*same))
    connection.execute(value_erasures.insert(), row._asdict())
