"""Remove memories whose time has come. They have been hidden since that moment.

Under a hold or a restriction they stay, hidden, until that ends.
"""

from functools import partial
from itertools import groupby

from twincore.engine.service import Service
from twincore.operations.jobs import clock_watch
from twincore.operations.memory import removal, retention
from twincore.schemas.actions import Action
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.tables import catalogue

_STEP = 100


def _due(connection: Connection, service: Service, most: int) -> list[catalogue.Row]:
    return catalogue.due(connection, clock_watch.trusted_time(connection, service), most)


def expire(service: Service) -> None:
    if retention.sweep(service.store):
        service.work_is_owed.set()
    more = bool(service.store.ledger.query(_due, service, 1))
    while more:
        more = service.record(partial(_expire_some, service)) == _STEP


def _expire_some(service: Service, commit: Commit) -> int:
    commit.flush()
    due, removed = sorted(_due(commit.connection, service, _STEP), key=lambda row: row.owner), 0
    for _, group in groupby(due, key=lambda row: row.owner):
        rows = list(group)
        if owner := service.store.keys.owner(rows[0].tenant, rows[0].owner):
            removal.remove(commit, service.scheduler(owner.tenant), owner, rows, Action.EXPIRE)
            removed += len(rows)
    return removed
