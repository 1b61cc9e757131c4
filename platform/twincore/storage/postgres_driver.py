"""Reaching PostgreSQL: its URLs, the settings of a session, and why a connection failed."""

import hashlib
import re
import select
import time
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from twincore.errors import SetupError

# The ledger's triggers are made with `EXECUTE FUNCTION`.
LEAST_VERSION = 11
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
    # Each would end a wait for a lock, or free a lock behind its holder's back. Older servers
    # lack the last two.
    "SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('statement_timeout',"
    " 'idle_in_transaction_session_timeout', 'idle_session_timeout', 'transaction_timeout');"
    # So the server, too, soon frees the locks of a host that has vanished.
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
)
_TRUSTED_IDLE_SECONDS = 1
_HOST_LIST = re.compile(r"([\w+]+://(?:[^@]*@)?)([^/?@]*,[^/?@]*)(/[^@?]*(?:\?.*)?)")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]*))(?::(\d*))?")

# libpq gives a failed connection no SQLSTATE, only words, and those name the host and the port.
FULL = "it has too many connections"
_CAUSES = {
    "too many (clients|connections)|connection slots|no more connections allowed": FULL,
    "authentication failed|no password": "it refused the role or the password",
    "pg_hba.conf": "its pg_hba.conf does not let this client in",
    'database ".*" does not exist': "there is no such database",
    'role ".*" (does not exist|is not permitted)|permission denied for': "the role may not connect",
    "certificate": "its certificate is not trusted",
    "does not support SSL": "it does not offer TLS",
    "read-only|hot standby": "no host of its URL accepts writes",
    "database system is": "it is starting or stopping",
    "invalid .*(option|value)": "its URL has an option that libpq refuses",
    "timeout expired|timed out": "it did not answer in time",
    "resolve host|translate host": "its host's name is unknown",
}


def parse_url(name: str, text: str) -> sa.URL:
    try:
        url = _with_hosts(*listed.groups()) if (listed := _HOST_LIST.fullmatch(text)) else None
        url = url or sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or not url.database:
        raise SetupError(
            f"The {name} database's URL must be postgresql://USER:PASSWORD@HOST/DATABASE.",
            code="bad_setting",
        )
    return url.set(drivername="postgresql+psycopg")


def _with_hosts(before: str, listed: str, after: str) -> sa.URL:
    """libpq's `h1:5432,h2:5432`, which SQLAlchemy takes only as options."""
    hosts, ports = [], []
    for one in listed.split(","):
        if not (parts := _HOST.fullmatch(one)):
            raise ValueError
        hosts.append(unquote(parts[1] or parts[2]))
        ports.append(parts[3] or "")
    url = sa.make_url(before + after)
    # By default libpq takes the first host that answers, though it be a standby.
    options = {"target_session_attrs": "read-write", "host": ",".join(hosts)}
    options |= {"port": ",".join(ports)} if any(ports) else {}
    # The options win over `host`, which only tells one server from another.
    return url.set(host=listed, query={**options, **url.query})


def make_engine(url: sa.URL) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url,
            connect_args={k: v for k, v in _CONNECTION.items() if k not in url.query},
            isolation_level="AUTOCOMMIT",
            pool_size=0,  # no limit here: `Connections` sets it
            pool_use_lifo=True,
            hide_parameters=True,
        )
    except ImportError:
        raise SetupError(
            "Server mode needs the `server` extra: pip install '.[server]'", code="missing_extra"
        ) from None
    sa.event.listen(engine, "connect", _prepare)
    sa.event.listen(engine, "checkin", _note_use)
    sa.event.listen(engine, "checkout", _require_alive)
    return engine


def _prepare(connection: Any, _: object) -> None:
    if (version := connection.info.server_version // 10_000) < LEAST_VERSION:
        raise SetupError(
            f"PostgreSQL is version {version}, and must be {LEAST_VERSION} or later.",
            code="bad_setting",
        )
    connection.execute(_SESSION)


def _note_use(_: object, record: sa.pool.ConnectionPoolEntry) -> None:
    record.info["used"] = time.monotonic()


def _require_alive(connection: Any, record: sa.pool.ConnectionPoolEntry, _: object) -> None:
    """The pool replaces a dead connection. One that was just in use costs no round trip."""
    import psycopg

    if (used := record.info.get("used")) is None:
        return
    try:
        # A server that hangs up says so, and has nothing else to say to an idle client.
        unread = select.poll()
        unread.register(connection.fileno(), select.POLLIN)
        if time.monotonic() - used > _TRUSTED_IDLE_SECONDS or unread.poll(0):
            connection.execute("", prepare=False)
    except psycopg.Error:
        raise sa.exc.DisconnectionError from None


def lock_id(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


def begin_with(connection: sa.Connection, statements: str) -> None:
    """Run statements that start with BEGIN in one round trip, and leave autocommit off.

    With autocommit off, psycopg would first send a BEGIN of its own and wait for the answer.
    """
    import psycopg

    driver: Any = connection.connection.driver_connection
    connection.execution_options(isolation_level="READ COMMITTED").begin()
    try:
        result = driver.pgconn.exec_(statements.encode())
        if result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
    except psycopg.Error as error:
        if driver.broken:
            connection.invalidate()
        raise sa.exc.OperationalError(None, None, error) from None


def cause_of(error: sa.exc.DBAPIError) -> str:
    """Words for a message, with no host, port or row in them."""
    said = str(error.orig)
    if getattr(error.orig, "sqlstate", None):
        return said.partition("\n")[0]  # the later lines can quote a row
    if not isinstance(error, sa.exc.OperationalError):
        return type(error.orig).__name__
    known = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, said))
    return next(known, "it cannot be reached")
