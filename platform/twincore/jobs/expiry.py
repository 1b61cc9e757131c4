"""Remove memories whose time has come. They have been hidden since that moment.

Under a hold or a restriction they stay, hidden, until that ends.
"""

from functools import partial
from itertools import groupby

import sqlalchemy as sa

from twincore.jobs import clock_watch
from twincore.memory import change
from twincore.service import Service
from twincore.storage.recorder import Commit
from twincore.storage.tables import holds, memories, standings

_STEP = 100
_DUE = (
    sa.select(memories)
    .where(
        memories.c.expires_at <= sa.bindparam("now"),
        ~sa.exists().where(holds.c.subject == memories.c.owner),
        ~sa.exists().where(
            standings.c.subject == memories.c.owner,
            standings.c.erased_entry.is_not(None) | standings.c.restricted,
        ),
    )
    .limit(_STEP)
)


def expire(service: Service) -> None:
    with service.store.ledger.read() as connection:
        now = clock_watch.trusted_time(service, connection)
        more = connection.execute(_DUE, {"now": now}).first() is not None
    while more:
        more = service.record(partial(_expire_some, service)) == _STEP


def _expire_some(service: Service, commit: Commit) -> int:
    commit.flush()
    now = clock_watch.trusted_time(service, commit.connection)
    due = commit.connection.execute(_DUE, {"now": now}).all()
    removed = 0
    for _, group in groupby(sorted(due, key=lambda row: row.owner), key=lambda row: row.owner):
        rows = list(group)
        if owner := service.store.keys.owner(rows[0].tenant, rows[0].owner):
            change.remove(service, commit, service.scheduler(owner.tenant), owner, rows, "expire")
            removed += len(rows)
    return removed
