"""The two databases of server mode, which other processes change too."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from twincore.errors import SetupError, Unavailable
from twincore.settings import Server, Settings
from twincore.storage import directory
from twincore.storage.journal import Journal
from twincore.storage.journal_table import JournalTable
from twincore.storage.keystore import KeyStore
from twincore.storage.owner import new_id
from twincore.storage.postgres import Postgres, SharedLock
from twincore.storage.store import Store, new_origin
from twincore.storage.tables import schema
from twincore.storage.tables.properties import Property
from twincore_audit import Appender, Tampered, metadata

# Set while a restore has yet to apply the journal.
RESTORING = Property("restoring", bool)

_ENTRIES = metadata.tables["entries"]
_NEWEST = sa.select(_ENTRIES.c.idx, _ENTRIES.c.leaf).order_by(_ENTRIES.c.idx.desc()).limit(1)


def server_of(settings: Settings) -> Server:
    if settings.server is None:
        raise SetupError(
            "This command is for server mode. Set TWINCORE_LEDGER_URL, TWINCORE_KEYS_URL, "
            "TWINCORE_QDRANT_URL and TWINCORE_MILVUS_URL.",
            code="bad_setting",
        )
    return settings.server


@contextmanager
def databases(settings: Settings) -> Iterator[tuple[Postgres, Postgres]]:
    """The ledger's and the key store's, as the application's role."""
    server = server_of(settings)
    with (
        closing(Postgres("ledger", server.ledger_url)) as ledger,
        closing(Postgres("keys", server.keys_url)) as keys,
    ):
        if len({(one.url.host, one.url.port, one.url.database) for one in (ledger, keys)}) == 1:
            raise SetupError("The ledger and the keys need a database each.", code="bad_setting")
        yield ledger, keys


@contextmanager
def start_lock(settings: Settings) -> Iterator[None]:
    with databases(settings) as (ledger, _), ledger.locked(["start"]):
        yield


def initialise(settings: Settings) -> None:
    """Make or upgrade the tables, and grant the application's role its rights."""
    server = server_of(settings)
    owner_urls = (server.ledger_owner_url, server.keys_owner_url)
    with databases(settings) as both:
        for database, url in zip(both, owner_urls, strict=True):
            setting = f"TWINCORE_{database.name.upper()}_OWNER_URL"
            if url is None:
                raise SetupError(f"This needs {setting}.", code="bad_setting")
            with closing(Postgres(database.name, url)) as owner:
                role = _role(database)
                if role == _role(owner):
                    raise SetupError(
                        f"{setting} must name another role than the application's, since a "
                        "table's owner can rewrite it.",
                        code="bad_setting",
                    )
                owner.set_up(role)


def _role(database: Postgres) -> str:
    with database.read() as connection:
        return str(connection.scalar(sa.select(sa.func.current_user())))


def has_rows(database: Postgres, table: sa.Table = _ENTRIES) -> bool:
    with database.read() as connection:
        return bool(connection.scalar(sa.select(sa.exists().select_from(table))))


def has_keys(database: Postgres) -> bool:
    return has_rows(database, schema.secrets)


def journal_in(keys: Postgres, store: Store) -> JournalTable:
    """The keys database's journal, as that of a store that is still in files."""
    seed = store.keys.deployment.derive("journal")
    return JournalTable(keys, store.journal.epoch, seed, store.ledger)


class ServerStore(Store):
    ledger: Postgres
    journal: JournalTable
    _newest = -1
    _stamp = b""

    @classmethod
    def connect(cls, settings: Settings, *, create: bool = False) -> "ServerStore":
        """To `create`, hold the start lock until the first entry has committed."""
        assert settings.master_key_file is not None
        key_file = settings.master_key_file
        with ExitStack() as stack:
            ledger, key_database = stack.enter_context(databases(settings))
            ledger.migrate()
            key_database.migrate()
            if ready := has_rows(ledger):
                keys = KeyStore(key_database, key_file)
            elif has_rows(key_database, schema.journal):
                raise SetupError(
                    "The ledger is empty, but the key store has been in use. Check "
                    "TWINCORE_LEDGER_URL, or use `twincore restore`.",
                    code="data_damaged",
                )
            elif not create:
                raise SetupError(
                    "These databases hold no Twincore data yet.", code="no_data_directory"
                )
            elif has_rows(key_database, schema.tenants):  # a first start was cut short
                keys = KeyStore(key_database, key_file)
            else:
                with key_database.write() as connection:
                    connection.execute(schema.secrets.delete())
                keys = KeyStore.create(key_database, key_file, new_origin(new_id()))
            deployment = keys.signers()[1].origin.split("/")[1]
            store = cls(settings, directory.Manifest(deployment, ready), keys, ledger)
            stack.pop_all()
        return store

    def mark_ready(self) -> None:
        self.manifest = replace(self.manifest, ready=True)

    def _journal(self, epoch: str, seed: bytes) -> Journal:
        return JournalTable(self.keys.database, epoch, seed, self.ledger)

    def lock(self, name: str) -> SharedLock:
        return SharedLock(self.ledger, name)

    def appender(self, connection: sa.Connection, now: datetime) -> Appender:
        seen = self._newest
        self._follow_signers()
        try:
            appender = super().appender(connection, now)
        except Tampered:
            self._require_no_loss(seen, self.ledger.query(_newest)[0])
            raise
        self._require_no_loss(seen, appender.size - 1)
        return appender

    def refresh(self, table: str) -> str:
        seen = self._newest
        index, leaf = self.ledger.query(_newest)
        self._follow_signers()
        self._require_no_loss(seen, index)
        # A header is canonical JSON. Only another digest is worth checking a signature for.
        if index < 0 or f'"table":"{table}"'.encode() in leaf:
            return table
        with self.ledger.snapshot() as reader:
            return self.table_in_force(reader)

    def _follow_signers(self) -> None:
        if (stamp := self.keys.database.query(self.keys.refresh)) != self._stamp:
            self.load_signers()
            self._stamp = stamp

    def _require_no_loss(self, seen: int, index: int) -> None:
        if index < seen:
            raise Unavailable(
                "The ledger has lost entries that this process saw, as after a restore or a "
                "failover. Stop every process, and run `twincore restore`.",
                code="ledger_went_back",
            )
        self._newest = max(self._newest, index)


def _newest(connection: sa.Connection) -> tuple[int, bytes]:
    index, leaf = connection.execute(_NEWEST).first() or (-1, b"")
    return index, leaf


def open_to_read(settings: Settings) -> Store:
    """The deployment that the settings name, in either mode."""
    if settings.server:
        return ServerStore.connect(settings)
    return Store.open(settings, read_only=True)
