"""Make a data directory from a backup, with every later choice in the journal applied.

The work is done in a folder of its own, so nothing is served, or replaced, until all is checked.
"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from twincore.errors import Conflict
from twincore.memory.feed import Progress
from twincore.service import system_clock
from twincore.settings import Settings
from twincore.storage import directory, files, staging
from twincore.storage.recorder import Clock
from twincore.storage.sqlite import SqliteFile
from twincore.storage.store import Store
from twincore.upkeep.revival import Overrides, Restored, bring_up_to_date, examine, paired_manifest


def restore(
    settings: Settings,
    data: Path,
    keys: Path,
    overrides: Overrides,
    *,
    progress: Progress | None = None,
    clock: Clock = system_clock,
) -> Restored:
    target = settings.data
    lock = directory.own(target)
    try:
        staging.settle(target)
        manifest = paired_manifest(data, keys)
        if not overrides.replace_data and any((target / n).exists() for n in staging.DATABASES):
            raise Conflict(
                f"{target} already holds data. Restore to another directory, or pass --replace "
                "to destroy what is there.",
                code="directory_not_empty",
            )
        settings.journal(manifest.deployment)  # refuses a place inside the data directory
        stage = target / staging.UNDER_WAY
        try:
            _copy(stage, data, keys, manifest)
            with closing(Store.open(replace(settings, data=stage))) as store:
                store.keys.database.migrate()
                store.ledger.migrate()
                examined = examine(store, overrides)
                restored = bring_up_to_date(store, examined, manifest.backup, progress, clock)
            stage.rename(target / staging.FINISHED)
        finally:
            staging.settle(target)
        return restored
    finally:
        lock.release()


def _copy(stage: Path, data: Path, keys: Path, manifest: directory.Manifest) -> None:
    files.make_private_directory(stage)
    for folder, name in ((data, "ledger"), (keys, "keys")):
        with closing(SqliteFile(folder.resolve(), name, read_only=True)) as database:
            database.copy_to(stage)
    replace(manifest, backup=None, moved=False).write(stage)
