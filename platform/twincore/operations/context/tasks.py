"""Finding a user's tasks, whichever conversation began them. Being found keeps none alive."""

from collections.abc import Iterator, Sequence
from itertools import islice

from twincore.engine.service import Service
from twincore.engine.visibility import info_of
from twincore.operations.context import snapshots, workflow
from twincore.operations.context.snapshots import State
from twincore.operations.handlers import handles
from twincore.operations.memory import read, sessions
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Page, cut_page
from twincore.schemas.kinds import StateBody
from twincore.schemas.state import Task, TaskListing
from twincore.storage.caller import Caller
from twincore.storage.records import open_rows
from twincore.storage.tables import catalogue

_AT_ONCE = 20


def _states(reading: Reading, before: int | None = None) -> Iterator[State]:
    """Every state of the user's, whoever may read it, from the one that was begun last."""
    if (visibility := reading.user_visibility) is None:
        return
    store, owner = reading.service.store, visibility.owner
    where = owner.id, StateBody.kind, "", visibility.now
    while True:
        with store.ledger.snapshot() as connection:
            rows = catalogue.in_slot(connection, *where, before=before, latest=_AT_ONCE)
            opened = open_rows(store, connection, owner, rows, StateBody)
        yield from opened
        if len(rows) < _AT_ONCE:
            return
        before = rows[-1].first_entry


def _is_shown(reading: Reading, state: State) -> bool:
    visibility = reading.user_visibility
    return visibility is not None and visibility.shows(info_of(state))


def unfinished(reading: Reading, beside: Sequence[State]) -> list[State]:
    """For a context: those of the latest tasks that still have a move under a workflow."""
    table, present = reading.service.rules.table, {state.id for state in beside}
    if not table.workflows:
        return []
    return [
        state
        for state in islice(_states(reading), _AT_ONCE)
        if state.id not in present
        and _is_shown(reading, state)
        and (position := workflow.position_of(table, state.body))
        and not position.workflow.is_final(position.state)
    ]


@handles(routes.TASKS)
def list_tasks(service: Service, caller: Caller, listing: TaskListing) -> Page[Task]:
    """The latest snapshot of each of a user's tasks. Raises what `read.begin_user_read` does."""
    reading, named = read.begin_user_read(service, caller, listing), listing.session_id
    within = sessions.hashes(service, reading.owner, named) if named and reading.owner else None
    wanted = (
        state
        for state in _states(reading, int(listing.cursor) if listing.cursor else None)
        if _is_shown(reading, state)
        and listing.workflow in (None, state.body.workflow)
        and (within is None or state.body.session in within)
    )
    found, cursor = cut_page(wanted, listing.limit, lambda state: state.row.first_entry)
    shown, table = (
        sessions.named(service, listing, found, reading.shown(found)),
        service.rules.table,
    )
    items = [
        Task(**vars(snapshots.snapshot_of(table, state, one)), session_id=named or one.session_id)
        for state, one in zip(found, shown, strict=True)
    ]
    reading.record(Action.STATE, found)
    return Page[Task](items=items, next=cursor)
