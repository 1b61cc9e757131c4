"""Finding one memory by id. Someone else's answers as an unknown one does."""

from twincore.engine import views
from twincore.engine.service import Service
from twincore.errors import NotFound
from twincore.operations.memory import scope
from twincore.schemas.kinds import AgentCheckpointBody, Body, FactBody
from twincore.storage.caller import Caller, Refusal
from twincore.storage.owner import Owner
from twincore.storage.records import Record, fetch, open_rows
from twincore.storage.tables import catalogue, statuses
from twincore.storage.tables.statuses import SubjectStatus


def as_seen_by(caller: Caller, status: SubjectStatus) -> SubjectStatus:
    """Officers see what a restriction or a withdrawal hides, as they must act on it."""
    if caller.has("officer"):
        return status._replace(restricted=False, awaits_erasure=False, withdrawn=frozenset())
    return status


def unknown(
    owner: Owner | None = None, memory: str | None = None, *, strike: bool = False
) -> Refusal:
    return Refusal(NotFound("No memory has this id."), owner, memory=memory, strike=strike)


def find(service: Service, caller: Caller, memory: str) -> Record[Body]:
    """Raises a `Refusal` that reads as not found, if it is unknown or the caller may not see it."""
    store = service.store
    with store.ledger.snapshot() as connection:
        row = catalogue.by_id(connection, [memory]).get(memory)
        if row is None or not row.is_live or row.kind == AgentCheckpointBody.kind:
            raise unknown()
        if row.tenant != caller.tenant:
            raise unknown(strike=True)
        owner = store.keys.owner(row.tenant, row.owner)
        status = statuses.read(connection, owner.subject if owner else None)
        if owner is None or status.erased:
            raise unknown()
        if owner.subject and (
            caller.subject not in (None, owner.id) or not scope.reads_users(caller)
        ):
            raise unknown(owner, memory, strike=True)
        (record,) = open_rows(store, connection, owner, [row], Body)
    status = as_seen_by(caller, status)
    now = service.clock().timestamp()
    visibility = views.Visibility(caller, owner, status, now)
    cited = record.body.sources if isinstance(record.body, FactBody) else []
    behind = fetch(store, cited, [owner]).values() if cited else ()
    shown = (
        not one.row.has_lapsed(now) and visibility.shows(views.info_of(one))
        for one in (record, *behind)
    )
    if status.frozen or not all(shown):
        raise unknown(owner, memory)
    return record
