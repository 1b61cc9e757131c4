"""Finding one memory by id. Someone else's answers as an unknown one does."""

from twincore.engine.service import Service
from twincore.engine.visibility import Visibility, info_of
from twincore.errors import NotFound
from twincore.operations.memory import scope
from twincore.schemas.kinds import AgentCheckpointBody, Body, FactBody, MaskingBody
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


def is_shown(service: Service, visibility: Visibility, record: Record[Body]) -> bool:
    """A fact is shown only to those who may also see its sources."""
    cited = record.body.sources if isinstance(record.body, FactBody) else []
    behind = fetch(service.store, cited, [record.owner]).values() if cited else ()
    return not visibility.status.frozen and all(
        not one.row.has_lapsed(visibility.now) and visibility.shows(info_of(one))
        for one in (record, *behind)
    )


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
    visibility = Visibility(caller, owner, as_seen_by(caller, status), service.clock().timestamp())
    is_withheld = row.kind == MaskingBody.kind and not caller.has("officer")
    if is_withheld or not is_shown(service, visibility, record):
        raise unknown(owner, memory)
    return record
