"""Correcting and deleting a memory by its id."""

from dataclasses import replace

from twincore.engine.service import Service
from twincore.engine.visibility import Visibility
from twincore.errors import Invalid
from twincore.operations.handlers import handles
from twincore.operations.memory import edits, lookup, pipeline, removal, scope, screening, write
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import ById
from twincore.schemas.kinds import Body, FactBody, MemoryBody
from twincore.schemas.memories import Update, Written
from twincore.storage import records
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.records import Record
from twincore.storage.tables import catalogue
from twincore.storage.tables.statuses import SubjectStatus
from twincore_guard import Masked

_GUARDED = {"text", "speaker", "source", "metadata"}
_SETTABLE = {"importance", "pinned", "anchor", "readers", "editors"}


def _editable(service: Service, caller: Caller, memory: str) -> Record[Body]:
    record = lookup.find(service, caller, memory)
    scope.require_writer(caller, user=record.owner.subject is not None, officers=True)
    require_editor(caller, record, memory)
    return record


def require_editor(caller: Caller, record: Record[Body], memory: str) -> None:
    if not caller.is_among(record.body.editors):
        refusal = forbid("This memory is limited to other editors.", "not_an_editor", record.owner)
        refusal.memory = memory
        raise refusal


@handles(routes.UPDATE)
def update(service: Service, caller: Caller, change: Update) -> Written:
    """Write a new version. The whole of it passes the guard and the table again.

    Raises what `pipeline.store` and `lookup.find` do, and `Invalid` for the id of a record.
    """
    with edits.queued(service, service.store.keys.deployment.hash("memory", change.id)):
        found = _editable(service, caller, change.id)
        if (before := found.of_kind(MemoryBody)) is None:
            kind = found.body.kind
            raise Invalid(f"id: is that of a {kind}, which can be deleted or stored anew")
        (outcome,) = pipeline.store(service, caller, [_corrected(service, before, change)])
    service.work_is_owed.set()
    return write.answer(outcome)


def _corrected(
    service: Service, before: Record[MemoryBody], change: Update
) -> pipeline.Draft[MemoryBody]:
    given = change.model_dump(include=_GUARDED, exclude_unset=True)
    values = service.vaults.values_in(before.owner, [before.masked])
    content = replace(before.masked.reveal(values), **given)
    body = replace(
        before.body,
        **change.model_dump(include=_SETTABLE, exclude_unset=True),
        occurred_at=change.occurred_at.isoformat()
        if change.occurred_at
        else before.body.occurred_at,
        findings=[found for found in before.body.findings if found.field not in given],
    )
    body = replace(body, anchor=None) if change.anchor == "none" else body

    def still_masked(masked: Masked) -> Masked:
        service.vaults.require_unchanged(before.owner, values)
        for name in sorted(_GUARDED - given.keys()):
            known, now = getattr(before.masked, name), getattr(masked, name)
            screening.require_still_masked(values, name, known, now)
        return masked.keeping(before.masked)

    ttl = change.ttl_seconds
    return pipeline.Draft(change, before.owner, content, body, before, ttl, finish=still_masked)


def _whole_fact(service: Service, caller: Caller, fact: Record[FactBody]) -> list[str]:
    """Every statement of the fact that this one is part of. Its sources' editors decide."""
    visibility = Visibility(caller, fact.owner, SubjectStatus(), service.clock().timestamp())
    with service.views.current(fact.owner) as view:
        statement = view.statements.by_id.get(fact.id)
        spans = view.facts(visibility, [statement.topic] if statement else [])
    whole = [one for span in spans if statement in span.statements for one in span.statements]
    cited = {*fact.body.sources, *(source for one in whole for source in one.sources)}
    for source in records.fetch(service.store, cited, [fact.owner]).values():
        require_editor(caller, source, fact.id)
    return [one.id for one in whole] or [fact.id]


@handles(routes.DELETE)
def delete(service: Service, caller: Caller, memory: ById) -> None:
    """Remove every version of a memory or a record, and what was derived from it.

    Raises what `lookup.find` does, and `Refusal` for another editor's or under a legal hold.
    """
    record = _editable(service, caller, memory.id)
    ids = _whole_fact(service, caller, fact) if (fact := record.of_kind(FactBody)) else [record.id]

    def work(commit: Commit) -> None:
        commit.require_current([record])
        removal.require_no_hold(commit, record.owner, memory.id)
        live = [row for row in catalogue.by_id(commit.connection, ids).values() if row.is_live]
        removal.remove(commit, caller, record.owner, live, Action.DELETE)

    service.record(work)
    service.work_is_owed.set()
