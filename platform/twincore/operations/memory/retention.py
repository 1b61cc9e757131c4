"""Apply a table's retention periods to what is already stored.

One commit hides whatever has outlived them. The catalogue's expiries then follow in steps, and the
expiry job destroys what is due, as it does for any memory.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from twincore.schemas.actions import Action
from twincore.schemas.kinds import Body
from twincore.storage import shortenings
from twincore.storage.caller import Caller
from twincore.storage.choices import RetentionChange
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.records import Record, open_rows
from twincore.storage.shortenings import SWEPT, Shortening
from twincore.storage.store import Store
from twincore.storage.tables import catalogue

STEP = 200
_STEPS_AT_ONCE = 25


def apply(commit: Commit, caller: Caller, proposal: str, days: Mapping[str, int]) -> None:
    body = {"proposal": proposal, "days": dict(days)}
    entry = commit.log(caller, Action.RETENTION_APPLY, body)
    made = Shortening(proposal=proposal, days=dict(days), entry=entry)
    shortenings.put(commit.connection, (*shortenings.read(commit.connection), made))
    commit.note(RetentionChange(id=proposal, days=dict(days)))


def opened(
    store: Store, connection: Connection, rows: Sequence[catalogue.Row]
) -> Iterator[Record[Body]]:
    by_owner = attrgetter("tenant", "owner")
    for whose, group in groupby(sorted(rows, key=by_owner), by_owner):
        if owner := store.keys.owner(*whose):
            yield from open_rows(store, connection, owner, list(group), Body)


def sweep(store: Store) -> bool:
    """Bring some of the catalogue's expiries forward. True if there are more."""
    for _ in range(_STEPS_AT_ONCE):
        if store.get(SWEPT) is None:
            return False
        with store.ledger.write() as connection:
            _sweep_step(store, connection)
    return store.get(SWEPT) is not None


def _sweep_step(store: Store, connection: Connection) -> None:
    if (after := SWEPT.get(connection)) is None:
        return
    rows = catalogue.live_after(connection, after, STEP)
    _bring_forward(store, connection, rows)
    SWEPT.set(connection, rows[-1].id if len(rows) == STEP else None)


def sweep_ahead(store: Store, ids: Collection[str]) -> None:
    """Do for these now what the sweep has yet to."""
    with store.ledger.write() as connection:
        rows = [row for row in catalogue.unerased(connection, ids) if row.is_live]
        _bring_forward(store, connection, rows)


def _bring_forward(store: Store, connection: Connection, rows: Sequence[catalogue.Row]) -> None:
    for record in opened(store, connection, rows):
        if (row := record.row.ending_by(record.body.expiry)) != record.row:
            catalogue.set_expiry(connection, row.id, row.expires_at)
