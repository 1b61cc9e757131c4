"""What the service needs of a SQL engine: three kinds of connection, and migrations."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import ClassVar, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from twincore.errors import SetupError, Unavailable

P = ParamSpec("P")
T = TypeVar("T")
Connection = sa.Connection
Statement = Callable[Concatenate[Connection, P], T]

MIGRATIONS = Path(__file__).parent / "migrations"
# Alembic keeps the running migration in module globals.
_ALEMBIC = threading.Lock()

# For a receipt: a store, what a purge leaves in it, and why.
Residue = tuple[tuple[str, str, str], ...]
# For each of INSERT, UPDATE and DELETE, the tables on which it is needed.
Rights = Mapping[str, Sequence[sa.Table]]


def chunks(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """By default, few enough for the parameters of one statement."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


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
        with self._failing(), self._check_out() as connection:
            yield connection

    def _check_out(self) -> sa.Connection:
        return self._engine.connect()

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise self._failure(error) from None

    def query(self, read: Statement[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        """Call one of a table's functions on a connection of its own."""
        with self.read() as connection:
            return read(connection, *arguments, **options)

    def change(self, write: Statement[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        """The same, in a transaction of its own."""
        with self.write() as connection:
            return write(connection, *arguments, **options)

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

    @abstractmethod
    def require_writable(self, rights: Rights) -> None:
        """Raise if such changes would be refused. This changes nothing and waits for no writer."""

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
