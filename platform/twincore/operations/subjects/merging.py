"""Merging one user into another, as when a visitor signs in."""

import base64
from contextlib import suppress
from dataclasses import replace

from twincore.engine.service import Service
from twincore.errors import Conflict, TooLarge, Unavailable
from twincore.operations import keys
from twincore.operations.handlers import handles
from twincore.operations.memory import pipeline
from twincore.operations.subjects import choices, details, erasure, holds
from twincore.operations.subjects.moving import Move
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.scopes import Merge, Merged
from twincore.schemas.subjects import OPEN
from twincore.storage.caller import Caller, Refusal, forbid
from twincore.storage.choices import Merger
from twincore.storage.commit import Commit
from twincore.storage.cores.contract import CoreError
from twincore.storage.owner import Owner
from twincore.storage.tables import api_keys, catalogue, purges, register, statuses

# A merge is one commit, and every other request waits for it.
MAX_VERSIONS = 10_000


@handles(routes.MERGE)
def merge(service: Service, caller: Caller, asked: Merge) -> Merged:
    """Give the target all that the source has. The source's id is then that of a new user.

    Raises `Refusal` for a key that is bound to a user, a blocked target or a request that is still
    open, and `TooLarge`.
    """
    if caller.subject is not None:
        raise forbid("This key is bound to one user.", "other_user", strike=True)
    if (source := service.store.keys.find_subject(caller.tenant, asked.source)) is None:
        service.store.journal.sync()  # this may repeat a merge that never reached the journal
        return Merged()

    # 1. Commit. Memories, records, holds and choices move together, or not at all.
    with service.vaults.enrolled(caller.tenant, [asked.target]) as enrolled:
        target = enrolled[asked.target]
        rows = service.record(lambda commit: _merge(commit, caller, source, target))

    # 2. Free the source's user id. After a crash, the next start does so before it serves.
    erasure.shred(service)

    # 3. Index under the target. The purge takes the source's vectors and values off the disk.
    memories = {row.id: row.core for row in rows if row.core != catalogue.NO_CORE}
    if memories:
        with suppress(CoreError, Unavailable):
            service.index.indexers["user"].remove_owner(source.id)
    indexed = len(pipeline.index(service, memories)) == len(memories)
    service.work_is_owed.set()
    return Merged(memories=len(memories), records=len(rows) - len(memories), indexed=indexed)


def _merge(commit: Commit, caller: Caller, source: Owner, target: Owner) -> list[catalogue.Row]:
    commit.require_in_force(caller, None)
    theirs, own = commit.status(source), commit.status(target)
    _require_no_open_request(commit, source, target)
    commit.flush()
    move = Move(commit, source, target)
    if sum(row.version for row in move.rows) > MAX_VERSIONS:
        raise TooLarge(f"source: has more than {MAX_VERSIONS:,} versions of memories and records")
    move.survey()

    known = move.purposes | details.purposes(commit.connection, commit.store, source)
    named = {purpose for purpose in known if theirs.has_withdrawn(source, purpose)}
    if len(named) < len(theirs.withdrawn):
        message = "A restore left one of the source's withdrawals unnamed. Record it again first."
        raise Refusal(Conflict(message, code="withdrawal_unnamed"), source)

    _carry_out(commit, caller, move, source, target)
    if theirs.restricted or named:
        withdrawn = own.withdrawn | {target.hash("purpose", purpose) for purpose in named}
        choices.choose(commit, target, own.restricted or theirs.restricted, withdrawn)
    return move.rows


def _require_no_open_request(commit: Commit, source: Owner, target: Owner) -> None:
    """A request was made about one user, and a merge would change whom it covers."""
    for owner in (source, target):
        awaiting = details.awaiting(commit.connection, commit.store, owner)
        for row in (*register.of_subject(commit.connection, owner.id), *awaiting):
            if row.status in OPEN and (owner is source or row.type == "erasure"):
                whose = "source" if owner is source else "target"
                message = f"{whose}: has a request that is still open. An officer must close it."
                raise Refusal(Conflict(message, code="request_open"), owner)


def _carry_out(commit: Commit, caller: Caller, move: Move, source: Owner, target: Owner) -> None:
    connection = commit.connection
    counts = {"source": source.id, "target": target.id, "moved": len(move.rows)}
    commit.log(caller, Action.MERGE, counts, source)
    entry = commit.log(caller, Action.MERGE, counts, target)
    # A backup that has the source may be older than the target, which a restore then makes anew.
    identity = source.seal([commit.store.keys.lookup_of(target.id), target.secret.hex()], "merge")
    commit.note(
        Merger(subject=source.id, target=target.id, identity=base64.b64encode(identity).decode())
    )

    adoption = move.adopt_values()
    move.carry_out(caller, adoption)
    holds.hand_over(commit, caller, source, target, adoption.text)
    # A visitor's key does not become a key to the account.
    for key in api_keys.where(connection, "subject", source.id):
        keys.set_state(commit, caller, key.id, "revoked")
    for subject in (source.id, *statuses.merged_into(connection, source.id)):
        commit.set_status(subject, statuses.SubjectStatus(merged_into=target.id))
    purges.owe(connection, purges.Row(source.id, source.tenant, entry))


def repeat(commit: Commit, caller: Caller, source: Owner, merger: Merger) -> None:
    """Merge again in an older copy. The choices that resulted have their own lines to follow."""
    connection, store = commit.connection, commit.store
    caller = replace(caller, tenant=source.tenant)
    lookup, secret = source.open(base64.b64decode(merger.identity), "merge")
    subject = statuses.read(connection, merger.target).merged_into or merger.target
    if (target := store.keys.subject(subject)) is None:
        # The id may have had an earlier subject, whose erasure has yet to shred it.
        for erased in purges.erased_subjects(connection):
            store.keys.shred(erased)
        target = store.keys.holder(lookup)
        if target and not statuses.read(connection, target.id).recorded:
            store.keys.shred(target.id)  # left by a write that never committed
            target = None
        made = Owner(subject, source.tenant, bytes.fromhex(secret))
        target = target or store.keys.reinstate(made, lookup)
    for row in register.of_subject(connection, source.id):
        if row.status in OPEN:
            commit.log_header(caller, Action.REQUEST_NO_DATA, source.id, row.id)
            details.close(commit, row, "no_data")
    commit.flush()
    move = Move(commit, source, target)
    move.survey()
    _carry_out(commit, caller, move, source, target)
    store.keys.unlink(source.id)
