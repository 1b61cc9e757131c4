"""The legal holds in force."""

from typing import NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.tables.schema import holds


class Row(NamedTuple):
    id: str
    tenant: str
    subject: str
    entry: int


def _rows(connection: Connection, *tests: sa.ColumnElement[bool]) -> list[Row]:
    query = sa.select(*holds.c[Row._fields]).where(*tests).order_by(holds.c.entry)
    return [Row(*row) for row in connection.execute(query)]


def every(connection: Connection) -> list[Row]:
    return _rows(connection)


def find(connection: Connection, hold: str) -> Row | None:
    return next(iter(_rows(connection, holds.c.id == hold)), None)


def of_subject(connection: Connection, subject: str | None) -> list[Row]:
    return _rows(connection, holds.c.subject == subject) if subject else []


def is_on(subject: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(holds.c.subject == subject)


def add(connection: Connection, row: Row) -> None:
    connection.execute(holds.insert(), row._asdict())


def drop(connection: Connection, hold: str) -> None:
    connection.execute(holds.delete().where(holds.c.id == hold))
