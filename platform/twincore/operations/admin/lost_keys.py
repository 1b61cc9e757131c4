"""Subjects whose keys are gone though nobody erased them. The ledger does not verify with those."""

from collections.abc import Mapping
from functools import partial

from twincore.engine.service import Service
from twincore.operations.admin import reconcile
from twincore.storage.caller import Caller
from twincore.storage.choices import Erasure
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import new_id
from twincore.storage.store import Store
from twincore.storage.tables import statuses


def find(connection: Connection, store: Store) -> dict[str, str]:
    """Each one's tenant."""
    living = statuses.unerased(connection).items()
    return {subject: tenant for subject, tenant in living if store.keys.subject(subject) is None}


def give_up(service: Service, caller: Caller, keyless: Mapping[str, str]) -> None:
    """Only an erasure can account, in the ledger, for bodies that no key opens."""
    now = service.clock().timestamp()
    erasure = partial(Erasure, state="erased", received_at=now, due_at=now)
    losses = (erasure(id=new_id(), subject=one, tenant=keyless[one]) for one in keyless)
    for gap in reconcile.gaps(service.store, caller, losses):
        service.record(partial(_unjournalled, gap))


def _unjournalled(gap: reconcile.Gap, commit: Commit) -> None:
    """The person chose nothing, so a better backup must still be able to bring them back."""
    commit.keeps_choices = False
    try:
        gap.close(commit)
    finally:  # other requests may share the commit
        commit.keeps_choices = True
