"""A memory's versions."""

from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.memory import read, sessions
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Page, cut_page
from twincore.schemas.scopes import HistoryQuestion, MemoryVersion
from twincore.storage import shortenings
from twincore.storage.caller import Caller
from twincore.storage.records import Record, Stale, open_version, versions


@handles(routes.MEMORY_HISTORY)
def history(service: Service, caller: Caller, asked: HistoryQuestion) -> Page[MemoryVersion]:
    """A page of the versions of a memory or a record, oldest first.

    Raises what `read.begin_by_id` does.
    """
    reading, current = read.begin_by_id(service, caller, asked)
    owner, after = current.owner, int(asked.cursor or -1)
    with service.store.ledger.snapshot() as connection:
        found = (entry for entry, _ in versions(service.store, connection, owner, current.row))
        later = (entry for entry in found if entry.header.index > after)
        page, cursor = cut_page(later, asked.limit, lambda entry: entry.header.index)
        shortened = shortenings.read(connection)
    if any(entry.sealed is None for entry in page):
        raise Stale
    every = (
        (Record(current.row, owner, *open_version(e, owner.seal_key, shortened)), e) for e in page
    )
    # Opening a memory to more readers does not open its past to them.
    visible = [(record, entry) for record, entry in every if read.is_reader(caller, record)]
    records = [record for record, _ in visible]
    shown = sessions.named(service, asked, records, reading.shown(records))
    items = [
        MemoryVersion(**vars(memory), stored_at=record.body.stored_at or entry.header.time)
        for memory, (record, entry) in zip(shown, visible, strict=True)
    ]
    reading.record(Action.GET, [current], asked.id)
    return Page[MemoryVersion](items=items, next=cursor)
