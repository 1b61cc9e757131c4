"""Restore in server mode. Every other process must be stopped."""

import tempfile
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from twincore.errors import Conflict
from twincore.memory.feed import Progress
from twincore.service import system_clock
from twincore.settings import Settings
from twincore.storage import copying, server_store, tables
from twincore.storage.directory import Manifest
from twincore.storage.keystore import KeyStore
from twincore.storage.postgres import Postgres
from twincore.storage.recorder import Clock
from twincore.storage.server_store import RESTORING, ServerStore, journal_in
from twincore.storage.sqlite import SqliteFile
from twincore.storage.store import Store, set_mark
from twincore.upkeep.revival import Overrides, Restored, bring_up_to_date, examine, paired_manifest


def restore(
    settings: Settings,
    backup: tuple[Path, Path] | None,
    overrides: Overrides,
    *,
    progress: Progress | None = None,
    clock: Clock = system_clock,
) -> Restored:
    """Load a backup, or with none take the databases as PostgreSQL's own tools have left them."""
    manifest = paired_manifest(*backup) if backup else None
    with server_store.start_lock(settings):
        if backup and manifest:
            _load(settings, manifest, *backup, overrides)
        with closing(ServerStore.connect(settings)) as store:
            examined = examine(store, overrides)
            cited = manifest.backup if manifest else None
            return bring_up_to_date(store, examined, cited, progress, clock)


def _load(
    settings: Settings, manifest: Manifest, data: Path, keys: Path, overrides: Overrides
) -> None:
    with (
        server_store.databases(settings) as (ledger, key_store),
        tempfile.TemporaryDirectory(prefix="twincore-") as folder,
        closing(_upgraded(data, "ledger", Path(folder))) as old_ledger,
        closing(_upgraded(keys, "keys", Path(folder))) as old_keys,
    ):
        ledger.migrate()
        key_store.migrate()
        if server_store.has_rows(ledger):
            raise Conflict(
                "The ledger's database is not empty, and its entries cannot be deleted. Make a new "
                "database, and run `twincore init` on it.",
                code="database_not_empty",
            )
        if server_store.has_rows(key_store, tables.secrets) and not overrides.replace_data:
            raise Conflict(
                "The keys database holds keys. Pass --replace to put the backup's in their place. "
                "Its journal is kept.",
                code="database_not_empty",
            )
        # The live keys are replaced only by a backup that has passed every check.
        key_file = settings.key_file(manifest.deployment)
        old = Store(settings, manifest, KeyStore(old_keys, key_file), old_ledger)
        old.journal = journal_in(key_store, old)
        examine(old, overrides)
        _replace_keys(old_keys, key_store)
        with old_ledger.snapshot() as source, ledger.write() as target:
            copying.copy_rows("ledger", source, target)
            set_mark(target, RESTORING, True)


def _upgraded(backup: Path, name: str, folder: Path) -> SqliteFile:
    """A copy with this release's schema. The backup itself is left as it is."""
    with closing(SqliteFile(backup.resolve(), name, read_only=True)) as original:
        original.copy_to(folder)
    copy = SqliteFile(folder, name)
    copy.migrate()
    return copy


def _replace_keys(backup: SqliteFile, key_store: Postgres) -> None:
    with backup.snapshot() as source, key_store.write() as target:
        for table in copying.TABLES["keys"]:
            if table is not tables.journal:
                target.execute(sa.delete(table))
        # The backup's own copy of the journal is as old as the backup, so it proves nothing.
        copying.copy_rows("keys", source, target, leave=[tables.journal])
