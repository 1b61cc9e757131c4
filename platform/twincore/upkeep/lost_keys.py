"""Subjects whose keys are gone though nobody erased them. The ledger does not verify with those."""

from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from twincore.access.caller import Caller
from twincore.memory.catalogue import Row
from twincore.service import Service
from twincore.storage.journal import Choice
from twincore.storage.owner import new_id
from twincore.storage.recorder import Commit
from twincore.storage.store import Store
from twincore.storage.tables import standings
from twincore.upkeep import reconcile


def find(store: Store, connection: sa.Connection) -> list[Row]:
    living = connection.execute(sa.select(standings).where(standings.c.erased_entry.is_(None)))
    return [row for row in living if store.keys.subject(row.subject) is None]


def give_up(service: Service, caller: Caller, keyless: Sequence[Row]) -> None:
    """Only an erasure can account, in the ledger, for bodies that no key opens."""
    for gap in reconcile.gaps(service, caller, map(partial(_loss, service), keyless)):
        service.record(partial(_unjournalled, gap))


def _loss(service: Service, row: Row) -> Choice:
    now = service.clock().timestamp()
    request = {"id": new_id(), "received_at": now, "due_at": now, "block": None}
    subject = {"subject": row.subject, "tenant": row.tenant}
    return {"kind": "erasure", "state": "erased", **subject, **request}


def _unjournalled(gap: reconcile.Gap, commit: Commit) -> None:
    """The person chose nothing, so a better backup must still be able to bring them back."""
    commit.keeps_choices = False
    try:
        gap.close(commit)
    finally:  # other requests may share the commit
        commit.keeps_choices = True
