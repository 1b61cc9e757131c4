"""A backup: the ledger in one folder and the key store in another. The cores are rebuilt."""

from dataclasses import replace
from pathlib import Path

from twincore.engine.service import Service
from twincore.errors import Invalid, Unavailable
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.admin import Backup, Done
from twincore.storage import files
from twincore.storage.caller import Caller
from twincore.storage.owner import new_id


@handles(routes.BACKUP)
def back_up(service: Service, caller: Caller, request: Backup) -> Done:
    """Copy the ledger and the key store to two folders.

    Raises `Invalid` for a folder that is not empty, or not apart from the rest.
    """
    store = service.store
    data, keys = (Path(folder).expanduser().resolve() for folder in (request.data, request.keys))
    if data.is_relative_to(keys) or keys.is_relative_to(data):
        raise Invalid("The keys must go to a folder apart from the data's.")
    manifest = replace(store.manifest, backup=new_id())
    try:
        for folder in (data, keys):
            if folder.is_relative_to(service.settings.data):
                raise Invalid(f"{folder} is inside the data directory.")
            if folder.exists() and any(folder.iterdir()):
                raise Invalid(f"{folder} is not empty.")
        service.record(lambda commit: commit.log(caller, Action.BACKUP, {}, ref=manifest.backup))
        # The ledger goes first, so that every key it needs is in the later copy.
        with service.purging:
            for folder, database in ((data, store.ledger), (keys, store.keys.database)):
                files.make_private_directory(folder)
                database.copy_to(folder)
        # A folder with no manifest is a backup that was cut short, and does not restore.
        manifest.write(data)
        manifest.write(keys)
    except OSError as error:
        raise Unavailable(f"The backup failed: {error.strerror}.", code="storage_failed") from None
    return Done(
        message=f"The data is in {data} and the key store in {keys}. Keep them apart. A restore "
        f"also needs the master key, {store.keys.key_file}, and the journal in "
        f"{store.journal.place}."
    )
