"""What the operations on requests share: sealed details, the steps' entries, and the answer."""

import json
from datetime import datetime
from typing import Any

from dateutil.relativedelta import relativedelta

from twincore.schemas.actions import Action
from twincore.schemas.kinds import moment
from twincore.schemas.stored import Stored
from twincore.schemas.subjects import Status, SubjectRequest
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import register
from twincore.storage.tables.register import Row


class Details(Stored):
    """What only the subject's key opens."""

    purpose: str | None = None
    user_id: str | None = None  # only for an export
    extension_reason: str | None = None
    refusal_reason: str | None = None

    def sealed(self, owner: Owner, request: str) -> bytes:
        return owner.seal(self.dump(), f"request {request}")


def of(owner: Owner | None, row: Row) -> Details:
    return Details.load(
        owner.open(row.details, f"request {row.id}") if owner and row.details else {}
    )


def purposes(connection: Connection, store: Store, owner: Owner) -> set[str]:
    """Those that a request has named, of this subject or of one that was merged into it."""
    family = merges.family(connection, store, owner)
    named = (
        of(one, row).purpose for one in family for row in register.of_subject(connection, one.id)
    )
    return set(filter(None, named))


def due(received: datetime, months: int = 1) -> float:
    """GDPR Article 12(3) gives one month, or three. A day that the month lacks becomes its last."""
    return (received + relativedelta(months=months)).timestamp()


def log(
    commit: Commit, caller: Caller, row: Row, step: Action, owner: Owner | None, **body: Any
) -> None:
    commit.log(caller, step, {"type": row.type, **body}, owner, ref=row.id)


def close(commit: Commit, row: Row, status: Status) -> None:
    closed = row._replace(status=status, closed_at=commit.now.timestamp(), block=None)
    register.update(commit.connection, closed)


def describe(store: Store, row: Row, export: dict[str, Any] | None = None) -> SubjectRequest:
    known = of(store.keys.subject(row.subject) if row.subject and row.details else None, row)
    times = {"received_at": row.received_at, "due_at": row.due_at, "closed_at": row.closed_at}
    fields = {**row._asdict(), **vars(known), **{name: moment(t) for name, t in times.items()}}
    receipt = row.receipt and json.loads(row.receipt)
    return SubjectRequest.model_validate({**fields, "receipt": receipt, "export": export})
