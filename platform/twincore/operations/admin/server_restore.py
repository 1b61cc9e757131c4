"""Restore in server mode. Every other process must be stopped."""

import tempfile
from contextlib import closing
from pathlib import Path

from twincore.clock import Clock, system_clock
from twincore.engine.indexer import Progress
from twincore.errors import Conflict
from twincore.operations.admin import recovery
from twincore.operations.admin.recovery import Overrides, Restored
from twincore.settings import Settings
from twincore.storage import copying, server_store
from twincore.storage.directory import Manifest
from twincore.storage.keystore import KeyStore
from twincore.storage.server_store import RESTORING, ServerStore, journal_in
from twincore.storage.sqlite import SqliteFile
from twincore.storage.store import Store


def restore(
    settings: Settings,
    backup: tuple[Path, Path] | None,
    overrides: Overrides,
    *,
    progress: Progress | None = None,
    clock: Clock = system_clock,
) -> Restored:
    """Load a backup, or with none take the databases as PostgreSQL's own tools have left them."""
    manifest = recovery.paired_manifest(*backup) if backup else None
    with server_store.start_lock(settings):
        if backup and manifest:
            _load(settings, manifest, *backup, overrides)
        with closing(ServerStore.connect(settings)) as store:
            examined = recovery.examine(store, overrides)
            cited = manifest.backup if manifest else None
            return recovery.bring_up_to_date(store, examined, cited, progress, clock)


def _load(
    settings: Settings, manifest: Manifest, data: Path, keys: Path, overrides: Overrides
) -> None:
    with (
        server_store.databases(settings) as (ledger, key_store),
        tempfile.TemporaryDirectory(prefix="twincore-") as folder,
        closing(SqliteFile(Path(folder), "ledger")) as old_ledger,
        closing(SqliteFile(Path(folder), "keys")) as old_keys,
    ):
        recovery.copy_upgraded(data, keys, Path(folder))
        ledger.migrate()
        key_store.migrate()
        if server_store.has_rows(ledger):
            raise Conflict(
                "The ledger's database is not empty, and its entries cannot be deleted. Make a new "
                "database, and run `twincore init` on it.",
                code="database_not_empty",
            )
        if server_store.has_keys(key_store) and not overrides.replace_data:
            raise Conflict(
                "The keys database holds keys. Pass --replace to put the backup's in their place. "
                "Its journal is kept.",
                code="database_not_empty",
            )
        # The live keys are replaced only by a backup that has passed every check.
        key_file = settings.key_file(manifest.deployment)
        old = Store(settings, manifest, KeyStore(old_keys, key_file), old_ledger)
        old.journal = journal_in(key_store, old)
        recovery.examine(old, overrides)
        # The backup's own copy of the journal is as old as the backup, so it is left out.
        with old_keys.snapshot() as source, key_store.write() as target:
            copying.copy_rows("keys", source, target)
        with old_ledger.snapshot() as source, ledger.write() as target:
            copying.copy_rows("ledger", source, target)
            RESTORING.set(target, True)
