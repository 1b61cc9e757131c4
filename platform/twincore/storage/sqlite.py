"""One SQLite file, and getting deleted rows off the disk."""

import os
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from twincore.errors import Unavailable
from twincore.storage import files
from twincore.storage.database import Database, Rights

_BUSY_MILLISECONDS = 30_000
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class SqliteFile(Database):
    residue = (
        (
            "ledger",
            "fragments of sealed bodies in unused parts of the file, until its next vacuum",
            "A vacuum stops every request, so it is scheduled. The key to them is destroyed.",
        ),
    )

    def __init__(self, directory: Path, name: str, *, read_only: bool = False) -> None:
        self.path = directory / f"{name}.db"
        self._log, self._log_index = (Path(f"{self.path}-{end}") for end in ("wal", "shm"))
        self._scratch = ExitStack()
        # mode=rw: a file that has gone missing is an error, not a new empty database.
        self._uri = self._reading_uri() if read_only else f"{self.path.as_uri()}?mode=rw"
        engine = sa.create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=sa.QueuePool,
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        super().__init__(name, engine)

    def _reading_uri(self) -> str:
        """Sees every commit, those in the log too, and changes none: sqlite.org/wal.html, 5."""
        uri = self.path.as_uri()
        try:
            if all(map(_is_meant_to_change, (self.path, self.path.parent))):
                # An owner may start at any time, so SQLite's locks are needed. Only mode=rw
                # removes the log that it makes, and only mode=ro leaves alone one that it finds.
                return f"{uri}?mode={'ro' if self._log.exists() else 'rw'}"
            if self._log.exists() and self._log_index.exists():
                return f"{uri}?mode=ro&readonly_shm=1"
            if not self._log.exists() or not self._log.stat().st_size:
                return f"{uri}?mode=ro&immutable=1"
            # A log is read through an index, which SQLite can only make beside it.
            folder = self._scratch.enter_context(tempfile.TemporaryDirectory(prefix="twincore-"))
            for path in (self.path, self._log):
                shutil.copyfile(path, Path(folder, path.name))
            return f"{Path(folder, self.path.name).as_uri()}?mode=ro"
        except OSError as error:
            self._scratch.close()
            raise Unavailable(
                f"{self.path} cannot be read: {error.strerror}.", code="storage_failed"
            ) from None

    def require_writable(self, rights: Rights) -> None:
        # Not by opening the files: closing one would drop the locks that SQLite holds on it.
        if not self.path.exists():
            raise self._unwritable(f"{self.path} is missing")
        for path in (self.path, self.path.parent, self._log, self._log_index):
            if not os.access(path, os.W_OK) and path.exists():
                raise self._unwritable(f"{path} is read-only")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._uri,
            uri=True,
            timeout=_BUSY_MILLISECONDS / 1000,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")
        return connection

    def _failure(self, error: sa.exc.DBAPIError) -> Unavailable:
        if getattr(error.orig, "sqlite_errorname", "").startswith(_DAMAGE):
            return Unavailable(f"{self.path} is damaged: {error.orig}", code="storage_damaged")
        return super()._failure(error)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._writing, self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            # After a failed `commit()` SQLAlchemy skips the rollback, which SQLite may still need.
            connection.exec_driver_sql("COMMIT")

    def create(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self.path.touch(mode=0o600)
        self._upgrade()

    def migrate(self) -> None:
        with self.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            current = self._is_current(connection)
        if not current:
            self._upgrade()

    def vacuum(self) -> None:
        """Rewrite the file. `secure_delete` alone leaves copies of rows in rebalanced pages."""
        with self._writing:
            with self.read() as connection:
                connection.exec_driver_sql("VACUUM")
            if not self.empty_log(wait_milliseconds=2000):
                raise Unavailable(
                    f"A long read of the {self.name} database keeps its old pages on disk.",
                    code="storage_busy",
                )

    def empty_log(self, wait_milliseconds: int) -> bool:
        """Under an open reader SQLite says busy and goes on."""
        with self._writing, self.read() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={wait_milliseconds}")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_MILLISECONDS}")

    def copy_to(self, directory: Path) -> None:
        target = directory / self.path.name
        target.touch(mode=0o600, exist_ok=False)
        with self.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
        files.sync(target)

    def close(self) -> None:
        super().close()
        self._scratch.close()


def _is_meant_to_change(path: Path) -> bool:
    """The mode counts too, as it does not bind root."""
    return bool(path.stat().st_mode & stat.S_IWUSR) and os.access(path, os.W_OK)
