"""Named values that belong to the deployment, such as its embedder or when a job last ran."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import sqlalchemy as sa

from twincore.schemas.stored import adapter
from twincore.storage.database import Connection
from twincore.storage.tables.schema import marks

T = TypeVar("T")

_BY_NAME = sa.select(marks.c.value).where(marks.c.name == sa.bindparam("name"))


@dataclass(frozen=True)
class Property(Generic[T]):
    name: str
    type: type[T]

    def get(self, connection: Connection) -> T | None:
        stored = connection.scalar(_BY_NAME, {"name": self.name})
        return None if stored is None else adapter(self.type).validate_python(stored)

    def set(self, connection: Connection, value: T | None) -> None:
        connection.execute(marks.delete().where(marks.c.name == self.name))
        if value is not None:
            stored = adapter(self.type).dump_python(value, mode="json")
            connection.execute(marks.insert(), {"name": self.name, "value": stored})


def named(connection: Connection, prefix: str, type: type[T]) -> dict[Property[T], T]:
    """Those whose names begin with `prefix`."""
    rows = connection.execute(sa.select(marks).where(marks.c.name.startswith(prefix)))
    return {Property(row.name, type): adapter(type).validate_python(row.value) for row in rows}
