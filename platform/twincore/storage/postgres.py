"""One PostgreSQL database that many processes share. Advisory locks give them an order."""

import hashlib
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from twincore.errors import SetupError, Unavailable
from twincore.storage import copying
from twincore.storage.database import Database, Rights
from twincore.storage.sqlite import SqliteFile

_APPEND_ONLY = dict.fromkeys(("entries", "nodes", "commits", "choices"), "SELECT, INSERT")
_APPEND_ONLY["bodies"] = "SELECT, INSERT, DELETE"
_CONNECTION = {
    "connect_timeout": 5,
    "application_name": "twincore",
    # A peer that vanishes without a word is noticed in half a minute.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
_SESSION = (
    # Acknowledged means durable, whatever the server's default. A stricter level is kept.
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off';"
    # So the server, too, soon frees the locks of a host that has vanished.
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
)
_CAN_REWRITE = sa.text(
    "SELECT has_table_privilege('entries', 'UPDATE, DELETE, TRUNCATE')"
    " OR pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'entries'::regclass), 'MEMBER')"
)
_WRITE_WAIT_SECONDS = 30
_LOCK_NOT_AVAILABLE = "55P03"


class Busy(Unavailable):
    """Another process kept a lock for longer than this one would wait."""

    code = "storage_busy"


def _lock_id(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


def parse_url(name: str, text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or not url.database:
        raise SetupError(
            f"The {name} database's URL must be postgresql://USER:PASSWORD@HOST/DATABASE.",
            code="bad_setting",
        )
    return url.set(drivername="postgresql+psycopg")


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
        self.url = parse_url(name, url)
        try:
            engine = sa.create_engine(
                self.url,
                connect_args={k: v for k, v in _CONNECTION.items() if k not in self.url.query},
                isolation_level="AUTOCOMMIT",
                pool_size=8,
                # A thread may need a second connection while it holds one, so a cap could
                # deadlock. The number of threads bounds it.
                max_overflow=-1,
                pool_use_lifo=True,
                hide_parameters=True,
            )
        except ImportError:
            raise SetupError(
                "Server mode needs the `server` extra: pip install '.[server]'",
                code="missing_extra",
            ) from None
        sa.event.listen(engine, "connect", lambda connection, _: connection.execute(_SESSION))
        super().__init__(name, engine)

    def _failure(self, error: sa.exc.DBAPIError) -> Unavailable:
        if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            return Busy(f"Another process is keeping the {self.name} database busy.")
        # The lines after the first can quote a row.
        cause = str(error.orig).partition("\n")[0]
        return Unavailable(f"The {self.name} database failed: {cause}", code="storage_failed")

    @contextmanager
    def _transaction(self, level: str) -> Iterator[sa.Connection]:
        """A transaction that keeps nobody out."""
        with self.read() as connection:
            yield connection.execution_options(isolation_level=level)
            connection.commit()

    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        return self._transaction("REPEATABLE READ")

    @contextmanager
    def locked(
        self, names: Iterable[str], *, shared: Iterable[str] = (), seconds: float | None = None
    ) -> Iterator[sa.Connection]:
        """A transaction that holds these locks. They end with it, or with its process."""
        # Taken in one order, so two callers cannot deadlock.
        locks = [f"pg_advisory_xact_lock_shared({_lock_id(name)})" for name in sorted(shared)]
        locks += [f"pg_advisory_xact_lock({_lock_id(name)})" for name in sorted(set(names))]
        wait = 0 if seconds is None else max(1, round(seconds * 1000))
        with self._transaction("READ COMMITTED") as connection:
            statements = [f"SET LOCAL lock_timeout = {wait}", *(f"SELECT {one}" for one in locks)]
            connection.exec_driver_sql(";".join(statements)).close()
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._writing, self.locked(["write"], seconds=_WRITE_WAIT_SECONDS) as connection:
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
