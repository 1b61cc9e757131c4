"""Deleting all of a user's memories that are of one conversation or period, or match a filter."""

from twincore.engine import filters
from twincore.engine.service import Service
from twincore.engine.visibility import Visibility, info_of
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.operations.memory import change, lookup, removal, scope, sessions
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.kinds import StateBody, StepBody
from twincore.schemas.scopes import Deleted, Deletion
from twincore.storage import merges, records
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.database import chunks
from twincore.storage.owner import Owner
from twincore.storage.records import Stale
from twincore.storage.tables import catalogue, statuses
from twincore_guard import Content

# A step's body can be half a megabyte.
_OPENED_AT_ONCE = 32


@handles(routes.DELETE_MANY)
def delete_many(service: Service, caller: Caller, asked: Deletion) -> Deleted:
    """Remove what a list would show, and what was derived from it: all of it, or nothing.

    Raises `Refusal` under a restriction or a legal hold, or if one is another editor's.
    """
    scope.require_user(caller, asked.user_id)
    scope.require_writer(caller, user=True, officers=True)
    if (owner := scope.find_owner(service, caller, asked.user_id)) is None:
        return Deleted(deleted=0)
    status = lookup.as_seen_by(caller, service.store.ledger.query(statuses.read, owner.id))
    if status.frozen:
        raise forbid("This user's data is restricted.", "restricted", owner)

    tests: list[filters.Test | filters.Within] = [*_compiled(service, owner, asked)]
    tests += sessions.within(service, owner, asked)
    visibility = Visibility(caller, owner, status, service.clock().timestamp(), tests)
    index = service.views.level(owner).index
    ids = [info.id for info in index.infos(index.shown(visibility))]
    doomed: list[catalogue.Row] = []
    for some in chunks([*ids, *_working_records(service, owner, asked)], _OPENED_AT_ONCE):
        for record in records.fetch(service.store, some, [owner]).values():
            if visibility.shows(info_of(record)):
                change.require_editor(caller, record, record.id)
                doomed.append(record.row)

    def work(commit: Commit) -> None:
        commit.has_choices = True  # a repeat may follow an attempt that never reached the journal
        commit.require_in_force(caller, None)
        now = catalogue.by_id(commit.connection, [row.id for row in doomed])
        if lookup.as_seen_by(caller, commit.status(owner)).frozen or any(
            row.id not in now or now[row.id].entry != row.entry for row in doomed
        ):
            raise Stale
        if doomed:
            removal.require_no_hold(commit, owner)
            removal.remove(commit, caller, owner, doomed, Action.DELETE)

    service.record(work)
    service.work_is_owed.set()
    return Deleted(deleted=sum(row.kind is None for row in doomed))


def _compiled(service: Service, owner: Owner, asked: Deletion) -> list[filters.Test]:
    if not asked.filters:
        return []
    (scan,) = service.rules.scan([Content("", metadata=filters.for_guard(asked.filters))])
    masked = service.vaults.mask(service.rules.guard, scan, owner)
    if lost := sorted({f.type for f in masked.findings if f.action not in ("token", "keep")}):
        raise Invalid(f"filters: no {lost[0]} is kept, so one cannot be told from another")
    return filters.compile_filters(asked.filters, masked.metadata)


def _working_records(service: Service, owner: Owner, asked: Deletion) -> list[str]:
    """A conversation that goes whole takes its state and its steps with it."""
    if asked.session_id is None or asked.filters or asked.since or asked.until:
        return []
    with service.store.ledger.snapshot() as connection:
        return [
            row.id
            for one in merges.family(connection, service.store, owner)
            for kind in (StateBody.kind, StepBody.kind)
            for place in (kind, merges.DISPLACED)
            for row in catalogue.in_slot(
                connection, owner.id, kind, one.slot(place, [asked.session_id]), None
            )
        ]
