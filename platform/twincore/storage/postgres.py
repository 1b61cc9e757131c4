"""One PostgreSQL database that many processes share. Advisory locks give them an order."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from twincore.errors import SetupError, Unavailable
from twincore.settings import Server
from twincore.storage import connections, copying
from twincore.storage import postgres_driver as driver
from twincore.storage.claims import Claims
from twincore.storage.connections import Busy as Busy
from twincore.storage.connections import Connections
from twincore.storage.database import Database, Rights
from twincore.storage.sqlite import SqliteFile

_log = logging.getLogger(__name__)
_APPEND_ONLY = dict.fromkeys(("entries", "nodes", "commits", "choices"), "SELECT, INSERT")
_APPEND_ONLY["bodies"] = "SELECT, INSERT, DELETE"
_CAN_REWRITE = sa.text(
    "SELECT has_table_privilege('entries', 'UPDATE, DELETE, TRUNCATE')"
    " OR pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'entries'::regclass), 'MEMBER')"
)
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED;"
_WRITE_WAIT_SECONDS = 30
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5
_LOCK_NOT_AVAILABLE = "55P03"


def _locking(names: Iterable[str], shared: Iterable[str], seconds: float | None) -> str:
    # Taken in one order, so two callers cannot deadlock.
    locks = [f"pg_advisory_xact_lock_shared({driver.lock_id(name)})" for name in sorted(shared)]
    locks += [f"pg_advisory_xact_lock({driver.lock_id(name)})" for name in sorted(set(names))]
    wait = 0 if seconds is None else max(1, round(seconds * 1000))
    return ";".join([f"SET LOCAL lock_timeout = {wait}", *(f"SELECT {one}" for one in locks)])


def _share(database: str, total: int) -> int:
    """The ledger gets more of a process's connections, since it also holds the locks."""
    for_keys = total * 3 // 8
    return for_keys if database == "keys" else total - for_keys


class _Locker(threading.local):
    """The connection that holds a thread's locks."""

    connection: sa.Connection | None = None


class Postgres(Database):
    residue = (
        (
            "ledger and key store",
            "deleted rows, the subject's wrapped key among them, in PostgreSQL's dead tuples, "
            "write-ahead log, log archives and replicas",
            "No query returns them, and no client can remove them. Whoever has those files and "
            "the master key can read them, until the operator rewrites the tables and the logs "
            "are recycled, or rotates the master key and destroys the old one.",
        ),
    )

    def __init__(self, name: str, url: str) -> None:
        self.url = driver.parse_url(name, url)
        self._connections = Connections(name, _share(name, Server.database_connections))
        self._locker = _Locker()
        self.claims = Claims(self._session)
        super().__init__(name, driver.make_engine(self.url))

    def limit_connections(self, total: int) -> None:
        """Take this database's share of what the process may hold to both."""
        self._connections.most = _share(self.name, total)

    def _failure(self, error: sa.exc.DBAPIError) -> Unavailable:
        if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            return Busy(f"Another process is keeping the {self.name} database busy.")
        cause = driver.cause_of(error)
        return Unavailable(f"The {self.name} database failed: {cause}", code="storage_failed")

    def _check_out(self) -> sa.Connection:
        """While the server is full, another thread may also give a connection back."""
        deadline, pause = time.monotonic() + connections.patience(), _FIRST_PAUSE_SECONDS
        while True:
            try:
                return self._engine.connect()
            except sa.exc.OperationalError as error:
                if driver.cause_of(error) != driver.FULL:
                    raise
            if pause == _FIRST_PAUSE_SECONDS:
                _log.warning("The %s database's server has too many connections.", self.name)
            if time.monotonic() > deadline:
                raise connections.none_free(self.name)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._connections.for_queries(), super().read() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        with self.read() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")
            connection.commit()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        # A shared commit is also others' work, so this thread's client has no say in the wait.
        connections.insist()
        with self._writing, connections.ahead(), super().read() as connection:
            driver.begin_with(connection, _BEGIN + _locking(["write"], (), _WRITE_WAIT_SECONDS))
            yield connection
            connection.commit()

    @contextmanager
    def tally(self, name: str) -> Iterator[sa.Connection]:
        """A brief transaction under one lock, for a count that is not worth a wait for the disk."""
        begin = f"{_BEGIN}SET LOCAL synchronous_commit = off;"
        with self.read() as connection:
            driver.begin_with(connection, begin + _locking([name], (), _WRITE_WAIT_SECONDS))
            yield connection
            connection.commit()

    @contextmanager
    def locked(
        self, names: Iterable[str], *, shared: Sequence[str] = (), seconds: float | None = None
    ) -> Iterator[None]:
        """Hold these locks until the block ends, or the process does.

        A thread's locks share one connection, so it must leave them in the reverse order, and it
        never waits for one that it holds itself.
        """
        locking = _locking(names, shared, seconds)
        if connection := self._locker.connection:
            if connection.invalidated:
                raise Unavailable(
                    f"The {self.name} database failed: a lock was lost", code="storage_failed"
                )
            with self._failing():
                try:
                    connection.exec_driver_sql(f"SAVEPOINT locks;{locking}").close()
                    yield
                finally:
                    if not connection.invalidated:
                        connection.exec_driver_sql("ROLLBACK TO locks; RELEASE locks").close()
            return
        # The work of each core is known by the lock that it shares.
        with self._connections.for_locks(seconds, "".join(shared)), super().read() as connection:
            connection.exec_driver_sql(_BEGIN + locking).close()
            self._locker.connection = connection
            try:
                yield
            finally:
                self._locker.connection = None
            if not connection.invalidated:
                connection.commit()

    @contextmanager
    def _session(self) -> Iterator[sa.Connection]:
        with self._connections.for_locks(None, "claims"), super().read() as connection:
            yield connection

    def require_writable(self, rights: Rights) -> None:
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

    def syncs_commits(self) -> bool:
        with self.read() as connection:
            return bool(connection.exec_driver_sql("SHOW fsync").scalar() == "on")

    def can_rewrite_entries(self) -> bool:
        with self.read() as connection:
            return bool(connection.scalar(_CAN_REWRITE))

    def has_tables(self) -> bool:
        with self.read() as connection:
            return sa.inspect(connection).has_table("alembic_version")

    def migrate(self) -> None:
        """The application's role may not change the schema, so this only checks it."""
        if not (self.has_tables() and self.query(self._is_current)):
            raise SetupError(
                f"The {self.name} database lacks this release's tables. Run `twincore init`.",
                code="not_initialised",
            )

    def set_up(self, role: str) -> None:
        """As the owner: make or upgrade the tables, and grant `role` what it needs and no more."""
        if self.has_tables():
            self.query(self._is_current)  # refuses the tables of a later release
        self._upgrade()
        with self.write() as connection:
            quote = connection.dialect.identifier_preparer.quote_identifier
            rights = {"alembic_version": "SELECT"}
            for table in copying.TABLES[self.name]:
                rights[table.name] = _APPEND_ONLY.get(table.name, "SELECT, INSERT, UPDATE, DELETE")
            for table_name, granted in rights.items():
                connection.exec_driver_sql(f"GRANT {granted} ON {table_name} TO {quote(role)}")

    def vacuum(self) -> None:
        """Only a table's owner can rewrite it. `residue` tells the subject so."""

    def empty_log(self, wait_milliseconds: int) -> bool:
        return False

    def copy_to(self, directory: Path) -> None:
        with closing(SqliteFile(directory, self.name)) as copy:
            copy.create()
            with self.snapshot() as source, copy.write() as target:
                copying.copy_rows(self.name, source, target, with_journal=True)


class SharedLock:
    """Like `threading.RLock`, but every process of a deployment respects it."""

    def __init__(self, database: Postgres, name: str) -> None:
        self._database = database
        self._name = name
        self._threads = threading.RLock()
        self._held: list[ExitStack] = []

    def acquire(self, *, timeout: float = -1) -> bool:
        if not self._threads.acquire(timeout=timeout):
            return False
        with ExitStack() as stack:
            stack.callback(self._threads.release)
            try:
                if not self._held:
                    seconds = None if timeout < 0 else timeout
                    stack.enter_context(self._database.locked([self._name], seconds=seconds))
            except Busy:
                return False
            self._held.append(stack.pop_all())
        return True

    def release(self) -> None:
        self._held.pop().close()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()
