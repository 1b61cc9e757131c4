"""Move a data directory to server mode, with the same ids and the same chain."""

from contextlib import closing
from dataclasses import replace

from twincore.engine.indexer import Progress
from twincore.errors import Conflict, SetupError
from twincore.operations.audit.verify import verify
from twincore.operations.jobs import purge
from twincore.operations.runtime import Runtime
from twincore.schemas.actions import Action
from twincore.settings import Settings
from twincore.storage import copying, directory, server_store
from twincore.storage.postgres import Postgres
from twincore.storage.store import Store
from twincore_audit import Tampered


def migrate(settings: Settings, progress: Progress | None = None) -> int:
    """Return the number of entries moved. If it is cut short, run it again."""
    embedded = replace(settings, server=None)
    manifest = directory.read_manifest(settings.data)
    with server_store.databases(settings) as (ledger, keys), server_store.start_lock(settings):
        ledger.migrate()
        keys.migrate()
        if not (manifest and manifest.moved):
            _retire(embedded, ledger, keys)
        with closing(Store.open(embedded)) as store:
            if not server_store.has_rows(ledger):
                _copy(store, ledger, keys)
            origin = store.origin
    with Runtime(settings, create=False) as runtime:
        service = runtime.service
        if service.store.manifest.deployment != origin.split("/")[1]:
            raise _in_use()
        service.rebuild_cores(progress)
        return verify(service.store).entries


def _retire(embedded: Settings, ledger: Postgres, keys: Postgres) -> None:
    """Finish the directory's work and close it for good, so that the chain never forks."""
    if server_store.has_rows(ledger) or server_store.has_keys(keys):
        raise _in_use()
    with Runtime(embedded, create=False) as runtime:
        service, store = runtime.service, runtime.service.store
        try:
            verify(store)
        except Tampered as error:
            raise SetupError(
                f"The ledger failed a check: {error}", code="ledger_tampered"
            ) from None
        purge.purge(service)
        store.journal.read()
        service.record(lambda commit: commit.log(service.operator(), Action.MIGRATE, {}))
        replace(store.manifest, moved=True).write(embedded.data)


def _copy(store: Store, ledger: Postgres, keys: Postgres) -> None:
    """The ledger goes last: until it is there, no process starts."""
    server_store.journal_in(keys, store).adopt(store.journal)
    if not server_store.has_keys(keys):
        with store.keys.database.snapshot() as source, keys.write() as target:
            copying.copy_rows("keys", source, target)
    with store.ledger.snapshot() as source, ledger.write() as target:
        copying.copy_rows("ledger", source, target)


def _in_use() -> Conflict:
    return Conflict(
        "The databases already hold a deployment. Migrate into new ones, after `twincore init` "
        "and before any process starts on them.",
        code="database_not_empty",
    )
