"""Take up a master key that another deployment has put in the key file that both use."""

import logging

from twincore.engine.service import Service
from twincore.schemas.actions import Action

_log = logging.getLogger(__name__)


def follow(service: Service) -> None:
    """Afterwards this deployment no longer needs the retired key."""
    keys = service.store.keys
    if keys.retired_file() is None:
        return
    with service.purging:
        if (retired := keys.retired_file()) is None:  # another process was first
            return
        keys.wrap_again()
        service.record(lambda commit: commit.log(service.scheduler(), Action.ROTATE_MASTER_KEY, {}))
        keys.database.vacuum()
    _log.warning(
        "Another deployment rotated the master key in %s, and this one now uses the new key too. "
        "Its earlier backups need %s.",
        keys.key_file,
        retired,
    )
