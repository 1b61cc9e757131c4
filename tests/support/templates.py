"""Alembic makes each kind of SQLite database once in a run, and later ones are copies of it."""

from contextlib import contextmanager

import pytest

from twincore.storage.sqlite import SqliteFile


@contextmanager
def copying_new_databases():
    """Only an empty file gets the copy, so stored data is still migrated. Keys are not in it."""
    upgrade, templates = SqliteFile._upgrade, {}

    def upgrade_or_copy(database):
        if database.path.stat().st_size:
            upgrade(database)
        elif database.name in templates:
            database.path.write_bytes(templates[database.name])
        else:
            upgrade(database)
            templates[database.name] = database.path.read_bytes()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqliteFile, "_upgrade", upgrade_or_copy)
        yield
