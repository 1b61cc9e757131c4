"""Reading a task's snapshots, which are the versions of its state's record."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from twincore.engine.service import Service
from twincore.operations.context import workflow
from twincore.operations.handlers import handles
from twincore.operations.memory import read, records
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Page, cut_page
from twincore.schemas.kinds import StateBody
from twincore.schemas.memories import Memory
from twincore.schemas.state import Snapshot, StateListing
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.records import Entries, Record, Stale, open_version
from twincore_routing import Table

State = Record[StateBody]
_LARGEST_BATCH = 128


def _history(
    service: Service, caller: Caller, now: State, cursor: str | None = None
) -> Iterator[tuple[int, State]]:
    """The snapshots that the caller may read, newest first, each with its entry's index."""
    newest = Entries.around(now.row.entry).compliance
    after, batch = min(int(cursor or newest), newest), 2
    while entries := service.store.ledger.query(
        service.store.chain.search,
        memory=now.id,
        subject=now.owner.id,
        log="semantic",
        after=after,
        limit=batch,
        newest_first=True,
    ):
        for entry in entries:
            if entry.sealed is None:
                raise Stale
            body, masked = open_version(entry, now.owner.seal_key)
            # Opening a state to more readers does not open its past to them.
            if isinstance(body, StateBody) and caller.is_among(body.readers):
                yield entry.header.index, Record(now.row, now.owner, body, masked)
        after, batch = entries[-1].header.index, min(4 * batch, _LARGEST_BATCH)


def earlier(service: Service, caller: Caller, now: State, wanted: str | int) -> State | None:
    """The snapshot of this version, or the last one of an earlier stay in this state."""
    chain = (one for _, one in _history(service, caller, now))
    if isinstance(wanted, int):
        return next((one for one in chain if one.body.version == wanted), None)
    before_this_stay = dropwhile(lambda one: one.body.state == now.body.state, chain)
    return next((one for one in before_this_stay if one.body.state == wanted), None)


def snapshot_of(table: Table, record: State, shown: Memory) -> Snapshot:
    body, position = record.body, workflow.position_of(table, record.body)
    return Snapshot(
        id=record.id,
        task=body.task,
        version=shown.version,
        variables=shown.metadata,
        taken_at=shown.occurred_at,
        inherited_from=next(iter(body.sources), None),
        previous=shown.version - 1 or None,
        restored_from=body.restored_from,
        workflow=body.workflow,
        state=body.state,
        idle_seconds=body.idle_seconds,
        **(position.options if position else {}),
    )


def keep_alive(commit: Commit, reading: Reading, found: Sequence[State]) -> None:
    """State that an agent reads is not idle."""
    for record in [] if reading.oversees else found:
        commit.note_use(record)


@handles(routes.STATE)
def list_snapshots(service: Service, caller: Caller, listing: StateListing) -> Page[Snapshot]:
    """A task's snapshots, newest first. With no `in_state`, the first is its state now."""
    reading = read.begin_user_read(service, caller, listing)
    found = records.shown(reading, StateBody, [listing.session_id, listing.task])
    history = (one for now in found for one in _history(service, caller, now, listing.cursor))
    wanted = (one for one in history if listing.in_state in (None, one[1].body.state))
    page, cursor = cut_page(wanted, listing.limit, lambda one: one[0])
    chain, table = [record for _, record in page], service.rules.table
    items = [snapshot_of(table, *pair) for pair in zip(chain, reading.shown(chain), strict=True)]

    def work(commit: Commit) -> None:
        reading.log(commit, Action.STATE, found)
        keep_alive(commit, reading, found)

    service.record(work, reading.needs(found))
    return Page[Snapshot](items=items, next=cursor)
