"""The register of data-subject requests."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from twincore.errors import NotFound
from twincore.schemas import deadlines
from twincore.schemas.subjects import OPEN, RequestType, Status
from twincore.storage.database import Connection
from twincore.storage.tables.schema import requests

_c = requests.c


class Row(NamedTuple):
    id: str
    entry: int
    tenant: str
    subject: str | None
    type: RequestType
    status: Status
    received_at: float
    due_at: float
    closed_at: float | None = None
    block: str | None = None  # what to put on the blocklist, or to take off it
    details: bytes | None = None  # sealed under the subject's key, or with none the tenant's
    receipt: str | None = None
    lookup: str | None = None  # with no subject: the keyed hash of the id or address that it names
    closed_by_erasure: bool = False

    @property
    def deadline(self) -> float:
        """The first release stored the hour of receipt, and took no notice of weekends."""
        return deadlines.end_of_working_day(self.due_at)


def _rows(
    connection: Connection,
    *tests: sa.ColumnElement[bool],
    most: int | None = None,
    newest_first: bool = False,
) -> list[Row]:
    order = _c.entry.desc() if newest_first else _c.entry
    query = sa.select(*_c[Row._fields]).where(*tests).order_by(order).limit(most)
    return [Row(*row) for row in connection.execute(query)]


def every(connection: Connection) -> list[Row]:
    return _rows(connection)


def find(connection: Connection, request: str) -> Row | None:
    return next(iter(_rows(connection, _c.id == request)), None)


def get(connection: Connection, tenant: str, request: str) -> Row:
    if (row := find(connection, request)) is None or row.tenant != tenant:
        raise NotFound("No request has this id.")
    return row


def of_subject(connection: Connection, subject: str) -> list[Row]:
    return _rows(connection, _c.subject == subject)


def unidentified(connection: Connection, lookups: Collection[str | None]) -> list[Row]:
    return _rows(connection, _c.lookup.in_([lookup for lookup in lookups if lookup]))


def search(
    connection: Connection,
    tenant: str,
    *,
    statuses: Collection[Status] | None = None,
    since: float | None = None,
    until: float | None = None,
    cursor: int | None = None,
    most: int | None = None,
    newest_first: bool = False,
) -> list[Row]:
    """`since` and `until` bound the time of receipt. `cursor` is the last entry of a page."""
    tests = [_c.tenant == tenant]
    tests += [] if statuses is None else [_c.status.in_(statuses)]
    tests += [] if since is None else [_c.received_at >= since]
    tests += [] if until is None else [_c.received_at < until]
    tests += [] if cursor is None else [_c.entry < cursor if newest_first else _c.entry > cursor]
    return _rows(connection, *tests, most=most, newest_first=newest_first)


def count_overdue(connection: Connection, now: float) -> int:
    return sum(
        row.deadline < now for row in _rows(connection, _c.status.in_(OPEN), _c.due_at < now)
    )


def add(connection: Connection, row: Row) -> None:
    connection.execute(requests.insert(), row._asdict())


def update(connection: Connection, row: Row) -> None:
    connection.execute(requests.update().where(_c.id == row.id), row._asdict())


def drop_details(connection: Connection, subject: str) -> None:
    connection.execute(requests.update().where(_c.subject == subject), {"details": None})
