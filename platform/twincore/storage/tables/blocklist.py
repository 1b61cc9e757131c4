"""Keyed hashes of the user ids that were erased and may not be stored again."""

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.tables.schema import blocks


def has(connection: Connection, hashed: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(blocks.c.hash == hashed))))


def put(connection: Connection, hashed: str, *, on: bool) -> None:
    this = blocks.c.hash == hashed
    connection.execute(blocks.insert().values(hash=hashed) if on else blocks.delete().where(this))
