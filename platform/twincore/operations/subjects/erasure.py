"""Erasing a subject. After its commit, every step can be repeated, and a job does so if need be."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.operations import keys
from twincore.operations.subjects import choices, details, receipts
from twincore.schemas.actions import Action
from twincore.schemas.subjects import OPEN
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.choices import Erasure
from twincore.storage.commit import Commit
from twincore.storage.cores.contract import CoreError
from twincore.storage.owner import new_id
from twincore.storage.records import Entries
from twincore.storage.store import Store
from twincore.storage.tables import (
    api_keys,
    catalogue,
    extractions,
    holds,
    idempotency,
    purges,
    register,
    segments,
    statuses,
    tiers,
    vault,
)
from twincore.storage.tables.purges import Left, Removed
from twincore.storage.tables.statuses import SubjectStatus

_log = logging.getLogger(__name__)
# A backup or an fsck pauses purges for as long as it takes.
PURGE_WAIT_SECONDS = 30
# Other writers get the ledger between two such steps.
_BODIES_A_STEP = 500


def erase(
    service: Service,
    caller: Caller,
    asked: Callable[[Commit], Sequence[register.Row]],
    left: Left | None,
) -> None:
    """Carry out the requests that `asked` gives, which are one subject's, in the commit it runs in.

    `left` is for the receipt: where else the subject's values are.

    Raises if step 1 or 2 fails. If a later step does, the requests stay pending for `resume`.
    """
    # 1. Commit. From here on no request for this subject commits. A legal hold makes it wait.
    if not service.record(lambda commit: _commit_unless_held(commit, caller, asked(commit), left)):
        return

    # 2. Shred the subject's key. Nothing that was sealed for them opens any more.
    shred(service)

    try:
        if service.purging.acquire(timeout=PURGE_WAIT_SECONDS):
            try:
                for owed in _owed(service.store):
                    # 3. Purge the sealed bodies, the rows and the vectors.
                    removed = _purge(service, owed)

                    # 4. Sign the receipt, which says what went.
                    service.record(partial(_sign_receipts, service, owed, removed))
            finally:
                service.purging.release()
    except (CoreError, TwincoreError) as error:
        _log.warning("A purge is still owed: %s", error)


def resume(service: Service) -> None:
    """Do steps 2 to 4 of every erasure that has committed and not ended."""
    with service.purging:
        for owed in _owed(service.store):
            service.record(partial(_sign_receipts, service, owed, _purge(service, owed)))


def _commit_unless_held(
    commit: Commit, caller: Caller, asked: Sequence[register.Row], left: Left | None
) -> bool:
    if not asked or (subject := asked[0].subject) is None:
        return False
    if not holds.of_subject(commit.connection, subject):
        commit_erasure(commit, caller, subject, asked, left)
        return True
    for row in asked:
        if row.status != "held":
            details.log(
                commit, caller, row, Action.REQUEST_HOLD, commit.store.keys.subject(subject)
            )
            set_waiting(commit, subject, row, "held")
    return False


def set_waiting(
    commit: Commit, subject: str, row: register.Row, state: Literal["held", "refused"]
) -> None:
    """A subject is restricted for as long as one of their erasures waits for a hold."""
    if state == "held":
        register.update(commit.connection, row._replace(status="held", closed_at=None))
    else:
        details.close(commit, row, "refused")
    status, waits = statuses.read(commit.connection, subject), bool(waiting(commit, subject))
    commit.set_status(subject, status._replace(awaits_erasure=waits))
    _journal(commit, subject, row, state)


def waiting(commit: Commit, subject: str) -> list[register.Row]:
    return [row for row in register.of_subject(commit.connection, subject) if row.status == "held"]


def _journal(
    commit: Commit, subject: str, row: register.Row, state: Literal["erased", "held", "refused"]
) -> None:
    block = row.block if state == "held" else None
    commit.note(Erasure.load({**row._asdict(), "subject": subject, "state": state, "block": block}))


def commit_erasure(
    commit: Commit,
    caller: Caller,
    subject: str,
    asked: Sequence[register.Row],
    left: Left | None = None,
) -> None:
    """Step 1, whatever holds there are. It closes every open request of this subject."""
    connection, rows = commit.connection, {row.id: row for row in asked}
    _gather_requests(commit, caller, subject)
    for row in register.of_subject(connection, subject):
        if row.status in OPEN and row.type == "erasure":
            rows.setdefault(row.id, row)
        elif row.status in OPEN:
            commit.log_header(caller, Action.REQUEST_OVERTAKE, subject, row.id)
            details.close(commit, row._replace(closed_by_erasure=True), "refused")
    merged = statuses.merged_into(connection, subject)
    # They come first, so that their purges are done by the time that the receipt is signed.
    for former in merged:
        _erase_merged(commit, caller, former, next(iter(rows.values())))
    for row in rows.values():
        for log in Entries._fields:
            entry = commit.log_header(caller, Action.ERASE, subject, row.id, log, "user")
        if row.block:
            choices.set_blocked(commit, row.block, on=True)
        register.update(connection, row._replace(status="pending", closed_at=None))
        _journal(commit, subject, row, "erased")
    before = statuses.read(connection, subject)
    is_first = not before.erased
    commit.set_status(subject, SubjectStatus(erased_entry=entry))
    for hold in holds.of_subject(connection, subject):
        holds.drop(connection, hold.id)
    for key in (bound := api_keys.where(connection, "subject", subject)):
        keys.set_state(commit, caller, key.id, "revoked")
    removed = Removed(
        memories=catalogue.count_live(connection, subject),
        records=catalogue.count_live(connection, subject, records=True),
        vault_values=len(commit.store.keys.database.query(vault.ids_of, subject)),
        api_keys=len(bound),
        merged=len(merged),
        cold_vectors=tiers.count_points(connection, subject) if before.tier.state else 0,
        # Deleted memories count, since their vectors may be in the files still. After an earlier
        # erasure the catalogue no longer tells.
        never_embedded=is_first and not catalogue.was_ever_embedded(connection, subject),
        left=left,
    )
    purges.owe(connection, purges.Row(subject, caller.tenant, entry, removed))


def _gather_requests(commit: Commit, caller: Caller, subject: str) -> None:
    """Requests that named this person before they had a subject are not sealed under its key."""
    store, connection = commit.store, commit.connection
    if (owner := store.keys.subject(subject)) is None or statuses.read(connection, subject).erased:
        return
    details.adopt(commit, caller, owner)
    family = merges.family(connection, store, owner)
    known = [details.of(o, row) for o in family for row in register.of_subject(connection, o.id)]
    former = (store.keys.former_lookup(one.id) for one in family[1:])
    details.forget(commit, owner.tenant, known, store.keys.lookup_of(subject), *former)


def _erase_merged(commit: Commit, caller: Caller, subject: str, request: register.Row) -> None:
    """It has a line of its own in the journal, or a backup from before the merge would keep it."""
    for log in Entries._fields:
        entry = commit.log_header(caller, Action.ERASE, subject, None, log, "user")
    _journal(commit, subject, request._replace(id=new_id()), "erased")
    commit.set_status(subject, SubjectStatus(erased_entry=entry))
    removed = Removed(memories=0, vault_values=0, api_keys=0)
    purges.owe(commit.connection, purges.Row(subject, caller.tenant, entry, removed))


def shred(service: Service) -> None:
    """Step 2, for every subject whose erasure has committed. A merged one loses its user id."""
    for subject in service.store.ledger.query(purges.merged_subjects):
        service.store.keys.unlink(subject)
        service.vaults.forget(subject)
        service.views.forget(subject)
    for subject in service.store.ledger.query(purges.erased_subjects):
        service.store.keys.shred(subject)
        service.vaults.forget(subject)
        service.views.forget(subject)


def _owed(store: Store) -> Iterator[list[purges.Row]]:
    while owed := store.ledger.query(purges.owed, "erasures"):
        yield owed
        if len(owed) < purges.ROUND:
            return


def _purge(service: Service, owed: list[purges.Row]) -> dict[str, Removed]:
    # The key store and the ledger come first, so that they do not wait for a core that is down.
    store = service.store
    shred(service)  # the round may hold an erasure that has only just committed
    store.keys.database.vacuum()
    erased = {
        row.owner: _clear_ledger(store, row.owner, row.removed) for row in owed if row.removed
    }
    store.ledger.empty_log(wait_milliseconds=100)

    indexer = service.index.indexers["user"]
    for subject, removed in erased.items():
        vectors = max(indexer.remove_owner(subject), removed.vectors)
        erased[subject] = replace(removed, vectors=vectors)
        store.ledger.change(purges.keep_counts, subject, erased[subject])
    indexer.vacuum(
        [s for s, removed in erased.items() if removed.vectors or not removed.never_embedded]
    )
    for subject in erased:
        service.views.forget(subject)
    store.journal.sync()  # a receipt says that a restore will repeat the erasure
    return erased


def _clear_ledger(store: Store, subject: str, removed: Removed) -> Removed:
    destroyed = _BODIES_A_STEP
    while destroyed == _BODIES_A_STEP:
        with store.ledger.write() as connection:
            destroyed = store.chain.destroy_subject_bodies(connection, subject, _BODIES_A_STEP)
            removed = replace(removed, bodies=removed.bodies + destroyed)
            purges.keep_counts(connection, subject, removed)
    with store.ledger.write() as connection:
        catalogue.drop_owner(connection, subject)
        for table in (idempotency, extractions, segments, tiers):
            table.drop_owner(connection, subject)
        tiers.put(connection, subject, tiers.Tier())
        register.drop_details(connection, subject)
    return removed


def _sign_receipts(
    service: Service, owed: list[purges.Row], erased: dict[str, Removed], commit: Commit
) -> None:
    connection, chain = commit.connection, service.store.chain
    residue = (*service.store.ledger.residue, *service.index.indexers["user"].residue)
    for subject, removed in erased.items():
        for row in register.of_subject(connection, subject):
            if row.status == "pending":
                commit.log_header(service.scheduler(row.tenant), Action.PURGE, subject, row.id)
                commit.flush()
                steps = chain.search(connection, ref=row.id, limit=100, newest_first=True)
                steps = [entry for entry in steps if entry.header.subject == subject]
                statement = receipts.statement(row, removed, commit.now, residue)
                receipt = chain.receipt(
                    connection, statement, sorted(e.header.index for e in steps)
                )
                details.close(commit, row._replace(receipt=json.dumps(receipt)), "completed")
    purges.settle(connection, owed, commit.now.timestamp())


def erased_after(store: Store, index: int = -1) -> dict[str, int]:
    """The subjects whose erasures follow this entry, each with its erasure's index."""
    with store.ledger.read() as connection:
        found = store.entries(connection, action=Action.ERASE, log="compliance", after=index)
        return {e.header.subject: e.header.index for e in found if e.header.subject}


def revived(store: Store, latest: int | None = None) -> list[str]:
    """Erased subjects whose keys an older key store has brought back.

    With `latest`, all are looked at only if one of that many last erasures has a key.
    """
    if latest:
        search = partial(store.chain.search, action=Action.ERASE, log="compliance")
        sample = store.ledger.query(search, limit=latest, newest_first=True)
        if not any(store.keys.subject(entry.header.subject or "") for entry in sample):
            return []
    return [subject for subject in erased_after(store) if store.keys.subject(subject)]


def relinked(store: Store) -> list[str]:
    """Merged subjects whose user ids an older key store has given back."""
    return list(filter(store.keys.lookup_of, store.ledger.query(statuses.merged)))


def shred_again(store: Store, latest: int | None = None) -> None:
    for subject in [] if latest else relinked(store):
        store.keys.unlink(subject)
    for subject in (subjects := revived(store, latest)):
        store.keys.shred(subject)
    if subjects:
        store.keys.database.vacuum()
