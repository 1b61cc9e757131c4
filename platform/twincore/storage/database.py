"""What the service needs of a SQL engine: three kinds of connection, and migrations."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import ClassVar

import sqlalchemy as sa

from twincore.errors import SetupError, Unavailable

MIGRATIONS = Path(__file__).parent / "migrations"
# Alembic keeps the running migration in module globals.
_ALEMBIC = threading.Lock()

# For a receipt: a store, what a purge leaves in it, and why.
Residue = tuple[tuple[str, str, str], ...]
# For each of INSERT, UPDATE and DELETE, the tables on which it is needed.
Rights = Mapping[str, Sequence[sa.Table]]


class Database(ABC):
    """`name` is ledger or keys, which is also its folder of migrations."""

    residue: ClassVar[Residue]

    def __init__(self, name: str, engine: sa.Engine) -> None:
        self.name = name
        self._engine = engine
        self._writing = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees the latest commit."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise self._failure(error) from None

    def _failure(self, error: sa.exc.DBAPIError) -> Unavailable:
        return Unavailable(f"The {self.name} database failed: {error.orig}", code="storage_failed")

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        """A connection on which all statements see one state."""

    @abstractmethod
    def write(self) -> AbstractContextManager[sa.Connection]:
        """A transaction with no other writer beside it, durable once the block ends."""

    @abstractmethod
    def migrate(self) -> None:
        """Make sure that the schema is this release's. One from a later release is refused."""

    @abstractmethod
    def vacuum(self) -> None:
        """Take deleted rows off the disk, as far as the engine lets a client do so."""

    @abstractmethod
    def empty_log(self, wait_milliseconds: int) -> bool:
        """Try to drop the old pages in the write-ahead log, and say whether they are gone."""

    @abstractmethod
    def copy_to(self, directory: Path) -> None:
        """Write a consistent SQLite copy that holds no deleted rows, without stopping writers."""

    def require_writable(self, rights: Rights) -> None:
        """Raise if such changes would be refused. This changes nothing and waits for no writer."""
        needed = [(right, table.name) for right, tables in rights.items() for table in tables]
        granted = (sa.func.has_table_privilege(table, right) for right, table in needed)
        query = sa.select(sa.func.current_setting("transaction_read_only"), *granted)
        with self.read() as connection:
            read_only, *answers = connection.execute(query).one()
        if read_only == "on":
            raise self._unwritable("it is read-only")
        for (right, table), answer in zip(needed, answers, strict=True):
            if not answer:
                raise self._unwritable(f"the role lacks {right} on {table}. Run `twincore init`")

    def _unwritable(self, why: str) -> Unavailable:
        return Unavailable(
            f"The {self.name} database cannot be written: {why}.", code="storage_failed"
        )

    def _is_current(self, connection: sa.Connection) -> bool:
        stored = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        # Revisions are numbered like their files, which spares most starts Alembic's import.
        known = sorted(path.stem.split("_")[0] for path in (MIGRATIONS / self.name).glob("0*.py"))
        if stored not in known:
            raise SetupError(
                f"The {self.name} database was written by a later release of Twincore. "
                "Upgrade to open it.",
                code="newer_format",
            )
        return bool(stored == known[-1])

    def _upgrade(self) -> None:
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        settings.set_main_option("path_separator", "newline")
        settings.set_main_option("version_locations", f"%(script_location)s/{self.name}")
        with _ALEMBIC, self.write() as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")

    def close(self) -> None:
        self._engine.dispose()
