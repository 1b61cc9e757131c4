"""The first half of an erasure: commit it, then shred the key. jobs/purge.py does the rest."""

from collections.abc import Sequence

import sqlalchemy as sa

from twincore.access import keys
from twincore.access.caller import Caller
from twincore.memory import catalogue
from twincore.memory.catalogue import Row
from twincore.memory.change import owe_purge
from twincore.memory.versions import LOGS
from twincore.service import Service
from twincore.storage import standing
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit
from twincore.storage.tables import api_keys, holds, memories, purges, vault
from twincore.subjects import choices, register

# Among an erasure's counts, it spares the purge the rewrite of a shard.
NEVER_EMBEDDED = "never_embedded"


def begin(service: Service, commit: Commit, caller: Caller, row: Row, owner: Owner) -> None:
    """Erase the subject, or under a legal hold restrict it until the hold is released."""
    if not standing.is_held(commit.connection, owner.id):
        erase(service, commit, caller, owner.id, [row])
    elif row.status != "held":
        register.log(commit, caller, row, "hold", owner)
        wait(commit, row)


def wait(commit: Commit, row: Row) -> None:
    register.change(commit, row.id, status="held", closed_at=None)
    commit.change_standing(row.subject, awaits_erasure=True)
    note(commit, row, "held")


def stop_waiting(commit: Commit, row: Row) -> None:
    """After a held erasure has been refused."""
    commit.change_standing(row.subject, awaits_erasure=bool(waiting(commit, row.subject)))
    note(commit, row, "refused")


def waiting(commit: Commit, subject: str) -> list[Row]:
    return [row for row in register.of_subject(commit.connection, subject) if row.status == "held"]


def note(commit: Commit, row: Row, state: str) -> None:
    """Journal enough of the request to make it again in a backup that predates it."""
    kept = {name: getattr(row, name) for name in ("id", "tenant", "received_at", "due_at")}
    block = row.block if state == "held" else None
    commit.note("erasure", row.subject, state=state, block=block, **kept)


def erase(
    service: Service, commit: Commit, caller: Caller, subject: str, asked: Sequence[Row]
) -> None:
    """Commit the erasure. It answers every open request of this subject."""
    connection = commit.connection
    rows = {row.id: row for row in asked}
    for row in register.of_subject(connection, subject):
        if row.status in register.OPEN and row.type == "erasure":
            rows.setdefault(row.id, row)
        elif row.status in register.OPEN:
            commit.log_header(caller, "request.no_data", subject, row.id)
            register.close(commit, row.id, "no_data")
    for row in rows.values():
        for log in LOGS:
            entry = commit.log_header(caller, "erase", subject, row.id, log=log, core="user")
        if row.block:
            choices.set_block(commit, row.block, on=True)
        register.change(commit, row.id, status="pending", closed_at=None)
        note(commit, row, "erased")
    is_first = not standing.read(connection, subject).erased
    commit.change_standing(
        subject, erased_entry=entry, restricted=False, awaits_erasure=False, withdrawn=[]
    )
    connection.execute(holds.delete().where(holds.c.subject == subject))
    bound = connection.scalars(sa.select(api_keys.c.id).where(api_keys.c.subject == subject)).all()
    for key in bound:
        keys.set_state(service, commit, caller, key, "revoked")
    live = (memories.c.owner == subject) & (memories.c.state == catalogue.LIVE)
    count = sa.select(sa.func.count()).where(live)
    with service.store.keys.database.read() as key_store:
        values = key_store.scalar(sa.select(sa.func.count()).where(vault.c.subject == subject))
    removed = {
        "memories": connection.scalar(count.where(memories.c.kind.is_(None))) or 0,
        "records": connection.scalar(count.where(memories.c.kind.is_not(None))) or 0,
        "vault_values": values or 0,
        "api_keys": len(bound),
    }
    # Deleted memories count, since their vectors may be in the files still. After an earlier
    # erasure the catalogue no longer tells.
    embedded = (memories.c.owner == subject) & (memories.c.core != catalogue.NO_CORE)
    if is_first and not connection.scalar(sa.select(sa.exists().where(embedded))):
        removed[NEVER_EMBEDDED] = True
    owe_purge(commit, subject, caller.tenant, entry, removed)


def finish_shreds(service: Service) -> None:
    """Destroy the key of every subject whose erasure has committed."""
    with service.store.ledger.read() as connection:
        erased = connection.scalars(sa.select(purges.c.owner).where(purges.c.removed.is_not(None)))
        subjects = erased.all()
    for subject in subjects:
        service.store.keys.shred(subject)
        service.vaults.forget(subject)
        service.views.forget(subject)


def shred_again(service: Service, latest: int | None = None) -> None:
    """Destroy erased subjects' keys that an older key store has brought back.

    With `latest`, all are looked at only if one of that many last erasures has a key.
    """
    keys = service.store.keys
    if latest and not any(keys.subject(subject) for subject in erased_subjects(service, latest)):
        return
    revived = [subject for subject in erased_subjects(service) if keys.subject(subject)]
    for subject in revived:
        keys.shred(subject)
    if revived:
        keys.database.vacuum()


def erased_subjects(service: Service, latest: int | None = None) -> list[str]:
    with service.store.ledger.read() as connection:
        found = service.store.chain.search(
            connection, action="erase", log="compliance", limit=latest or 2**53, newest_first=True
        )
    return [entry.header.subject for entry in found if entry.header.subject]
