"""Make a data directory from a backup, with every later choice in the journal applied.

The work is done in a folder of its own, so nothing is served, or replaced, until all is checked.
"""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from twincore.clock import Clock, system_clock
from twincore.engine.indexer import Progress
from twincore.errors import Conflict
from twincore.operations.admin import recovery
from twincore.operations.admin.recovery import Overrides, Restored
from twincore.settings import Settings
from twincore.storage import directory, files, staging
from twincore.storage.store import Store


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
    with ExitStack() as stack:
        stack.callback(directory.own(target).release)
        staging.settle(target)
        manifest = recovery.paired_manifest(data, keys)
        if not overrides.replace_data and any((target / n).exists() for n in staging.DATABASES):
            raise Conflict(
                f"{target} already holds data. Restore to another directory, or pass --replace "
                "to destroy what is there.",
                code="directory_not_empty",
            )
        settings.journal(manifest.deployment)  # refuses a place inside the data directory
        stage = target / staging.UNDER_WAY
        stack.callback(staging.settle, target)
        files.make_private_directory(stage)
        recovery.copy_upgraded(data, keys, stage)
        replace(manifest, backup=None, moved=False).write(stage)
        with closing(Store.open(replace(settings, data=stage))) as store:
            examined = recovery.examine(store, overrides)
            restored = recovery.bring_up_to_date(store, examined, manifest.backup, progress, clock)
        stage.rename(target / staging.FINISHED)
        return restored
