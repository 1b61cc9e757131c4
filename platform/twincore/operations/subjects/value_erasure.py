"""Erasing one person's value from other people's vaults. Their memories keep its token.

After its commit, every step can be repeated, and a job does so if need be.
"""

import json
import logging
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial

from twincore.engine.service import Service
from twincore.errors import Conflict, NotFound, TwincoreError
from twincore.operations.handlers import handles
from twincore.operations.memory import removal
from twincore.operations.subjects import details, erasure, finding, receipts
from twincore.operations.subjects.details import Details
from twincore.schemas import deadlines, routes
from twincore.schemas.actions import Action
from twincore.schemas.finding import ValueErasure
from twincore.schemas.kinds import FactBody
from twincore.schemas.subjects import OPEN, SubjectRequest
from twincore.storage.caller import Caller
from twincore.storage.choices import ValueChoice
from twincore.storage.commit import Commit
from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import open_rows
from twincore.storage.store import Store
from twincore.storage.tables import (
    catalogue,
    holds,
    idempotency,
    purges,
    register,
    statuses,
    value_erasures,
    value_index,
    vault,
)
from twincore.storage.tables.value_erasures import Row as Part
from twincore_guard import VaultValue, plain_spelling

_log = logging.getLogger(__name__)


@handles(routes.ERASE_VALUE)
def erase(service: Service, caller: Caller, asked: ValueErasure) -> SubjectRequest:
    """Destroy a value, in every spelling, in these subjects' vaults. A held one's waits.

    It answers the open erasure of a person who is only mentioned, and is otherwise a new request.

    Raises `NotFound` for an unknown subject, and `Invalid` as a search or a request does.
    """
    store = service.store
    details.require_possible(asked.received_at, service.clock())
    hashes = finding.hashes_of(store, caller, asked.value)

    # 1. Commit the request, and its erasure in each vault that no hold keeps.
    waiting = _answered_by(store, caller, asked, hashes)
    request = service.record(partial(_receive, caller, waiting, asked, hashes))

    # 2. Destroy the values. Their tokens now stand for nothing.
    destroy(service)

    # 3 and 4. Take them off the disk, and sign the receipt.
    conclude(service)
    return details.describe(store, store.ledger.query(register.get, caller.tenant, request))


def _answered_by(
    store: Store, caller: Caller, asked: ValueErasure, hashes: set[str]
) -> register.Row | None:
    """The oldest open erasure that has only an address, and this value or this reference.

    While a user has that address as an id, or keeps it in a vault, the sender may be that user.
    More is then owed, so the request stays open. Another date or reference marks a separate one.
    """
    for row in store.ledger.query(register.search, caller.tenant, statuses=["pending"]):
        if row.type != "erasure" or row.subject or row.block or not row.lookup:
            continue
        known, day = details.read(store, row), datetime.fromtimestamp(row.received_at, UTC).date()
        if known.user_id or not known.contact or store.keys.holder(row.lookup):
            continue
        if asked.received_at and asked.received_at.astimezone(UTC).date() != day:
            continue
        address = value_index.hashes(store.keys.tenant(caller.tenant), known.contact)
        is_the_value = not address.isdisjoint(hashes)
        has_both = asked.reference and known.reference
        is_its_case = asked.reference == known.reference if has_both else is_the_value
        holders = set(store.keys.database.query(value_index.holders, address))
        if is_its_case and holders <= set(asked.subjects if is_the_value else ()):
            return row
    return None


def _receive(
    caller: Caller,
    waiting: register.Row | None,
    asked: ValueErasure,
    hashes: set[str],
    commit: Commit,
) -> str:
    """Gives the request's id."""
    commit.require_in_force(caller, None)
    store, names = commit.store, {}
    for subject in _chosen(commit, caller, asked.subjects):
        if (owner := store.keys.subject(subject)) and (
            values := finding.matches(store, owner, hashes)
        ):
            names[subject] = store.keys.database.query(
                vault.names_of, subject, [one.id for one in values]
            )

    if names and waiting and register.find(commit.connection, waiting.id) == waiting:
        row = waiting
        _take_out_sender(commit, row, asked.reference)
    else:
        row = _register(commit, caller, asked)
    if not names:
        details.log(commit, caller, row, Action.REQUEST_NO_DATA, None)
        details.close(commit, row, "no_data")
        return row.id
    details.forget(commit, caller.tenant, [Details(contact=asked.value)])
    for subject, rows in names.items():
        part = Part(row.id, subject, caller.tenant, sorted(rows))
        if _is_held(commit.connection, part):
            _hold(commit, caller, part)
        else:
            _commit(commit, caller, part)
    return row.id


def _register(commit: Commit, caller: Caller, asked: ValueErasure) -> register.Row:
    request, received_at = new_id(), (asked.received_at or commit.now).timestamp()
    due_at = deadlines.due(received_at)
    body = {"type": "erasure", "received_at": received_at, "due_at": due_at}
    entry = commit.log(caller, Action.REQUEST_RECEIVE, body, ref=request)
    row = register.Row(
        request, entry, caller.tenant, None, "erasure", "pending", received_at, due_at
    )
    row = details.keeping(commit.store, row, None, Details(reference=asked.reference))
    register.add(commit.connection, row)
    return row


def _take_out_sender(commit: Commit, row: register.Row, reference: str | None = None) -> None:
    """A request that waited keeps only its reference, as a new one would."""
    known = details.read(commit.store, row)
    kept = Details(reference=reference or known.reference)
    register.update(commit.connection, details.keeping(commit.store, row, None, kept))
    details.forget(commit, row.tenant, [known])
    purges.settle(commit.connection, [], commit.now.timestamp())  # a vacuum is owed


def _chosen(commit: Commit, caller: Caller, subjects: Iterable[str]) -> list[str]:
    """Since the search, one may have been erased, or merged into another."""
    chosen = set()
    for subject in subjects:
        owner, status = (
            commit.store.keys.subject(subject),
            statuses.read(commit.connection, subject),
        )
        if owner and owner.tenant == caller.tenant:
            chosen.add(status.merged_into or subject)
        elif not status.erased:
            raise NotFound("subjects: one is not a subject's id.", code="unknown_subject")
    return sorted(chosen)


def _holder(connection: Connection, part: Part) -> str:
    return statuses.read(connection, part.subject).merged_into or part.subject


def _is_held(connection: Connection, part: Part) -> bool:
    return bool(holds.of_subject(connection, _holder(connection, part)))


def _hold(commit: Commit, caller: Caller, part: Part) -> None:
    row = register.get(commit.connection, part.tenant, part.request)
    if row.status == "pending":
        details.log(commit, caller, row, Action.REQUEST_HOLD, None)
        register.update(commit.connection, row._replace(status="held"))
    _set(commit, part._replace(state="held"))


def _commit(commit: Commit, caller: Caller, part: Part) -> None:
    """Step 1 for one vault, whatever holds there are. It may have gained spellings meanwhile."""
    keys = commit.store.keys
    if owner := keys.subject(_holder(commit.connection, part)):
        with keys.database.snapshot() as connection:
            values = vault.spellings(
                connection, owner, vault.named(connection, owner.id, part.names)
            )
            names = vault.names_of(connection, owner.id, [one.id for one in values])
        rows = finding.uses(commit.connection, owner, values)
        _remove_traces(commit, caller, owner, rows, values)
        part = part._replace(
            names=sorted(names.union(part.names)), spellings=len(values), memories=len(rows)
        )
    entry = commit.log_header(caller, Action.ERASE_VALUE, part.subject, part.request, core="user")
    _set(commit, part._replace(state="erased", entry=entry))


def _remove_traces(
    commit: Commit,
    caller: Caller,
    owner: Owner,
    rows: Sequence[catalogue.Row],
    values: Sequence[VaultValue],
) -> None:
    """Outside the vault: keyed hashes against which a guess can be tested, and the register."""
    _delete_hashed_facts(commit, caller, owner, rows, {one.token for one in values})
    for some in chunks(rows):
        idempotency.forget_requests(commit.connection, [row.id for row in some])
    # The journal has nothing of the value, so this is how a restore finds those requests.
    senders = [Details(contact=plain_spelling(one.type, one.value)) for one in values]
    details.forget(commit, owner.tenant, senders)


def _delete_hashed_facts(
    commit: Commit, caller: Caller, owner: Owner, rows: Sequence[catalogue.Row], tokens: set[str]
) -> None:
    """Those that keep keyed hashes of their value's words, where that value has such a token."""
    commit.flush()
    facts = [row for row in rows if row.kind == FactBody.kind]
    doomed = [
        fact.row
        for fact in open_rows(commit.store, commit.connection, owner, facts, FactBody)
        if fact.body.locality and any(t in fact.masked.metadata_in_words().text for t in tokens)
    ]
    removal.remove(commit, caller, owner, doomed, Action.DELETE)


def _set(commit: Commit, part: Part) -> None:
    value_erasures.put(commit.connection, part)
    row = register.get(commit.connection, part.tenant, part.request)
    commit.note(ValueChoice.load({**row._asdict(), **part._asdict()}))


def refuse(commit: Commit, request: str) -> None:
    """What still waits for a hold is not carried out. Raises `Conflict` if all of it has been."""
    parts = value_erasures.of_request(commit.connection, request)
    held = [part for part in parts if part.state == "held"]
    if parts and not held:
        raise Conflict("The value is erased, and only its receipt is owed.", code="request_closed")
    for part in held:
        _set(commit, part._replace(state="refused"))


def destroy(service: Service) -> None:
    """Step 2, for every erasure that has committed."""
    for part in service.store.ledger.query(value_erasures.in_state, "erased"):
        service.vaults.erase(part.subject, part.names)


def conclude(service: Service) -> None:
    """Do what `resume` does, or leave it to the job."""
    if not service.store.ledger.query(value_erasures.in_state, "held", "erased", latest=1):
        return
    try:
        if service.purging.acquire(timeout=erasure.PURGE_WAIT_SECONDS):
            try:
                resume(service)
            finally:
                service.purging.release()
    except TwincoreError as error:
        _log.warning("A purge is still owed: %s", error)


def resume(service: Service) -> None:
    """Commit what no hold keeps any more, and do steps 2 to 4 of all that has committed."""
    store = service.store

    def set_free(commit: Commit) -> None:
        for part in _freed(commit.connection):
            _commit(commit, service.scheduler(part.tenant), part)

    with service.purging:
        if store.ledger.query(_freed):
            service.record(set_free)
        if owed := store.ledger.query(value_erasures.in_state, "erased"):
            destroy(service)
            store.keys.database.vacuum()
            store.journal.sync()  # a receipt says that a restore will repeat the erasure
            service.record(partial(_sign_receipts, service, owed))


def _freed(connection: Connection) -> list[Part]:
    return [p for p in value_erasures.in_state(connection, "held") if not _is_held(connection, p)]


def _sign_receipts(service: Service, owed: Sequence[Part], commit: Commit) -> None:
    connection, store = commit.connection, service.store
    for part in owed:
        value_erasures.put(connection, part._replace(state="purged"))
    for tenant, request in sorted({(part.tenant, part.request) for part in owed}):
        row = register.get(connection, tenant, request)
        parts = value_erasures.of_request(connection, request)
        if row.status in OPEN and all(part.state == "purged" for part in parts):
            purge = commit.log_header(service.scheduler(tenant), Action.PURGE, None, request)
            commit.flush()
            statement = receipts.of_value(
                row, parts, commit.now, on_servers=bool(store.settings.server)
            )
            steps = sorted([row.entry, *(part.entry for part in parts), purge])
            receipt = store.chain.receipt(connection, statement, steps)
            details.close(commit, row._replace(receipt=json.dumps(receipt)), "completed")
    purges.settle(connection, [], commit.now.timestamp())


def is_owed(store: Store, connection: Connection, choice: ValueChoice) -> bool:
    """Whether this copy of the stores has the subject, and lacks what the journal says of it."""
    if part := value_erasures.find(connection, choice.request, choice.subject):
        return part.state not in (choice.state, "erased", "purged")
    is_there = store.keys.subject(choice.subject) is not None
    is_there = is_there and not statuses.read(connection, choice.subject).erased
    return is_there and choice.state != "refused"


def repeat(commit: Commit, caller: Caller, choice: ValueChoice) -> None:
    connection = commit.connection
    entry = commit.log_header(caller, Action.REQUEST_RESTORE, None, choice.request)
    if (row := register.find(connection, choice.request)) is None:
        dates = choice.received_at, choice.due_at
        row = register.Row(choice.request, entry, choice.tenant, None, "erasure", "pending", *dates)
        register.add(connection, row)
    elif row.lookup:  # the backup has it from before it was answered
        _take_out_sender(commit, row)
        row = register.get(connection, row.tenant, row.id)
    part = Part(choice.request, choice.subject, choice.tenant, choice.names)
    if choice.state == "erased":
        _commit(commit, caller, part)
    elif choice.state == "held":
        _hold(commit, caller, part)
    else:
        _set(commit, part._replace(state="refused"))
        details.close(commit, row, "refused")


def revived(store: Store, latest: int | None = None) -> list[Part]:
    """Erasures whose values an older key store has brought back."""
    with store.ledger.read() as ledger, store.keys.database.read() as keys:
        return [
            part
            for part in value_erasures.in_state(ledger, "purged", latest=latest)
            if any(
                vault.named(keys, one, part.names) for one in {part.subject, _holder(ledger, part)}
            )
        ]


def destroy_again(service: Service, latest: int | None = None) -> None:
    """With `latest`, all are looked at only if one of that many last erasures is undone."""
    destroy(service)
    if (latest is None or revived(service.store, latest)) and (parts := revived(service.store)):
        for part in parts:
            service.vaults.erase(part.subject, part.names)
        service.store.keys.database.vacuum()
