"""A deployment's two databases, opened. Reading them needs no lock and starts nothing."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

from twincore.errors import SetupError
from twincore.schemas.stored import Stored
from twincore.settings import Settings
from twincore.storage import directory
from twincore.storage.database import Connection, Database
from twincore.storage.journal import Journal
from twincore.storage.journal_files import JournalFiles
from twincore.storage.keystore import KeyStore
from twincore.storage.owner import new_id
from twincore.storage.postgres import SharedLock
from twincore.storage.sqlite import SqliteFile
from twincore.storage.tables.properties import Property
from twincore_audit import Appender, Entry, Header, Ledger, SealKey

T = TypeVar("T")
S = TypeVar("S", bound=Stored)
_PAGE = 1000


def new_origin(deployment: str) -> str:
    """The name under which checkpoints are signed. Its last part is the epoch."""
    return f"twincore/{deployment}/{secrets.token_hex(4)}"


class Store:
    """The files of a data directory. `ServerStore` is the same on PostgreSQL."""

    def __init__(
        self, settings: Settings, manifest: directory.Manifest, keys: KeyStore, ledger: Database
    ) -> None:
        self.settings = settings
        self.manifest = manifest
        self.keys = keys
        self.ledger = ledger
        self.origin = ""
        self._loading = threading.Lock()
        self.load_signers()

    @classmethod
    def open(cls, settings: Settings, *, read_only: bool = False) -> "Store":
        """With `read_only`, the files are left as they are, and need not be writable."""
        manifest = directory.read_manifest(settings.data)
        if manifest is None or not manifest.ready:
            raise SetupError(f"{settings.data} holds no Twincore data.", code="no_data_directory")
        if manifest.backup:
            raise SetupError(
                f"{settings.data} is a backup. Use `twincore restore`.", code="is_a_backup"
            )
        for name in ("ledger.db", "keys.db"):
            if not (settings.data / name).exists():
                raise SetupError(f"{settings.data / name} is missing.", code="data_damaged")
        key_file = settings.key_file(manifest.deployment)
        with ExitStack() as stack:
            key_database, ledger = (
                stack.enter_context(closing(SqliteFile(settings.data, name, read_only=read_only)))
                for name in ("keys", "ledger")
            )
            store = cls(settings, manifest, KeyStore(key_database, key_file), ledger)
            stack.pop_all()
        return store

    @classmethod
    def create(cls, settings: Settings) -> "Store":
        """Make the files. The caller commits the first entry and then marks them ready."""
        manifest = directory.read_manifest(settings.data)
        if manifest is None and any(
            (settings.data / name).exists()
            for name in ("ledger.db", "keys.db", *directory.CORES.values())
        ):
            raise SetupError(
                f"{settings.data} has data but no {directory.MANIFEST}. Put that file back, or "
                "use `twincore restore`.",
                code="data_damaged",
            )
        manifest = manifest or directory.Manifest(new_id(), ready=False)
        key_file = settings.key_file(manifest.deployment)
        manifest.write(settings.data)
        key_database, ledger = (SqliteFile(settings.data, name) for name in ("keys", "ledger"))
        key_database.create()
        keys = KeyStore.create(key_database, key_file, new_origin(manifest.deployment))
        ledger.create()
        return cls(settings, manifest, keys, ledger)

    def mark_ready(self) -> None:
        self.manifest = replace(self.manifest, ready=True)
        self.manifest.write(self.settings.data)

    def load_signers(self) -> None:
        with self._loading:
            self.verifier_keys, signer = self.keys.signers()
            self.chain = Ledger(self.verifier_keys, signer)
            if self.origin != signer.origin:
                self.origin = signer.origin
                epoch = self.origin.rpartition("/")[2]
                self.journal = self._journal(epoch, self.keys.deployment.derive("journal"))

    def _journal(self, epoch: str, seed: bytes) -> Journal:
        folder = self.settings.journal(self.manifest.deployment)
        return JournalFiles(folder, epoch, seed, self.ledger)

    def lock(self, name: str) -> "threading.RLock | SharedLock":
        """A new re-entrant lock, which other processes know by `name`."""
        return threading.RLock()

    def table_in_force(self, connection: Connection) -> str:
        """Every header names the table in force, and the newest one is signed."""
        chain = self.chain
        newest = chain.entries(connection, [chain.head(connection).size - 1])
        chain.authenticate(connection, newest)
        return newest[0].header.table

    def refresh(self, table: str) -> str:
        """Take up what other processes changed, and return the digest of the table in force.

        `table` is the one last known. The owner of a data directory is alone, so it stands.
        """
        return table

    def appender(self, connection: Connection, now: datetime) -> Appender:
        """Inside `ledger.write`."""
        return self.chain.appender(connection, now, is_alone=True)

    def size(self) -> int:
        """How many entries the signed head covers."""
        return self.ledger.query(self.chain.head).size

    def entries(self, connection: Connection, **filters: Any) -> Iterator[Entry]:
        """Any number of entries, oldest first, in constant memory. See `Ledger.search`."""
        after = filters.pop("after", None)
        while page := self.chain.search(connection, after=after, limit=_PAGE, **filters):
            yield from page
            after = page[-1].header.index

    def tenant_body(self, entry: Entry, kind: type[S]) -> S:
        """Open the body of an entry that is about no subject."""
        return kind.load(entry.body(self.keys.tenant(entry.header.tenant).seal_key))

    def body_keys(self) -> Callable[[Header], SealKey | None]:
        """Finds the key that seals an entry's body. Use it for one pass, as it outlives a shred."""
        owner_of = lru_cache(4096)(self.keys.owner)

        def key_for(header: Header) -> SealKey | None:
            owner = owner_of(header.tenant, header.subject)
            return owner.seal_key if owner else None

        return key_for

    def get(self, property: Property[T]) -> T | None:
        return self.ledger.query(property.get)

    def set(self, property: Property[T], value: T | None) -> None:
        self.ledger.change(property.set, value)

    def close(self) -> None:
        self.ledger.close()
        self.keys.database.close()
