"""Conversation state: one record for each session and task, whose versions are its snapshots."""

from dataclasses import dataclass, replace
from typing import Any

from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.context import inheritance, snapshots, workflow
from twincore.operations.context.snapshots import State
from twincore.operations.handlers import handles
from twincore.operations.memory import edits, records, scope, screening
from twincore.operations.memory.pipeline import Draft
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import parse
from twincore.schemas.kinds import StateBody
from twincore.schemas.state import Snapshot, StateChange
from twincore.storage.caller import Caller, Refusal
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.records import Stale
from twincore_guard import Content, Masked
from twincore_routing import IDLE_SECONDS, Table


@dataclass(frozen=True)
class _Plan:
    """An allowed change: the variables to write, and where it leaves the task."""

    variables: dict[str, Any]
    workflow: str | None = None
    state: str | None = None
    restored: State | None = None
    idle_seconds: int = IDLE_SECONDS  # for a new task


@handles(routes.SET_STATE)
def set_state(service: Service, caller: Caller, change: StateChange) -> Snapshot:
    """Set or remove variables, move on or go back, and so add a snapshot to the task's chain.

    Raises what `pipeline.store` does, `Refusal` for what the task's workflow or `if_version` rules
    out, and `Conflict` if it differs in purpose or readers from the state that it builds on.
    """
    owner, names = scope.record_writer(service, caller, change), [change.session_id, change.task]
    with edits.queued(service, owner.slot(StateBody.kind, names)):
        table = service.rules.table

        def require_same_table(commit: Commit, _: str) -> None:
            if commit.table != table.digest:
                raise Stale

        if previous := records.editable(service, caller, owner, StateBody, names):
            records.reread(service, caller, change, Action.STATE, previous)
        try:
            plan = _plan(service, caller, table, previous, change)
        except Conflict as conflict:
            raise Refusal(conflict, owner, memory=previous.id if previous else None) from None
        draft = _draft(service, caller, owner, previous, change, plan)
        record = records.store(service, caller, replace(draft, also=require_same_table))
    return snapshots.snapshot_of(table, record, record.shown())


def _plan(
    service: Service, caller: Caller, table: Table, previous: State | None, change: StateChange
) -> _Plan:
    version = previous.body.version if previous else 0
    if change.if_version not in (None, version):
        raise Conflict(f"if_version: the state is at version {version}", code="version_differs")
    position = workflow.position_before(table, previous.body if previous else None, change)
    if change.back_to:
        if position and isinstance(change.back_to, str):
            position.require_way_back(change.back_to)
        restored = _to_restore(service, caller, previous, change, change.back_to)
        if position:
            position.require_way_back(restored.body.state or "")
        return _Plan({}, restored.body.workflow, restored.body.state, restored)
    if position is None:
        return _Plan(change.variables)
    if change.to:
        position.require_move(change.to)
    variables = position.writes(previous.masked.metadata if previous else {}, change.variables)
    declared, state = position.workflow, change.to or position.state
    return _Plan(variables, declared.id, state, idle_seconds=declared.idle_seconds)


def _to_restore(
    service: Service, caller: Caller, now: State | None, change: StateChange, wanted: str | int
) -> State:
    if not (now and (found := snapshots.earlier(service, caller, now, wanted))):
        raise Conflict("back_to: this task has no such earlier snapshot", code="no_snapshot")
    readers = change.readers if "readers" in change.model_fields_set else now.body.readers
    if found.body.readers and not (readers and set(readers) <= set(found.body.readers)):
        raise Conflict("readers: the snapshot to restore had fewer", code="readers_differ")
    return found


def _draft(
    service: Service,
    caller: Caller,
    owner: Owner,
    previous: State | None,
    change: StateChange,
    plan: _Plan,
) -> Draft[StateBody]:
    inherits = change.inherit and not previous
    source = inheritance.source(service, caller, change) if inherits else None
    base_record = plan.restored or previous or source
    base = base_record.masked if base_record else Masked.empty()
    values = service.vaults.values_in(owner, [base])
    before = base.reveal(values).metadata
    # A caller sees masked keys, and may name a variable by one.
    spelt = dict(zip(base.metadata, before, strict=False))
    merged = before | {spelt.get(name, name): value for name, value in plan.variables.items()}
    fields = {"variables": {name: value for name, value in merged.items() if value is not None}}
    fields |= _inherited_limits(change, source) if source else {}
    whole = parse(StateChange, change.model_dump(exclude_unset=True, exclude={"back_to"}) | fields)

    def still_masked(masked: Masked) -> Masked:
        service.vaults.require_unchanged(owner, values)
        known = (base.metadata, plan.variables)
        screening.require_still_masked(values, "variables", known, masked.metadata)
        return masked.keeping(base)

    sources = [source] if source else []
    body = StateBody(
        task=change.task,
        idle_seconds=change.idle_seconds
        or (previous.body.idle_seconds if previous else plan.idle_seconds),
        workflow=plan.workflow,
        state=plan.state,
        restored_from=plan.restored.body.version if plan.restored else None,
        occurred_at=service.clock().isoformat(),
        session=owner.session(change.session_id),
        slot=owner.slot(StateBody.kind, [change.session_id, change.task]),
        sources=previous.body.sources if previous else [one.id for one in sources],
    )
    content = Content("", metadata=whole.variables)
    return Draft(whole, owner, content, body, previous, None, sources, still_masked, _wording)


def _wording(masked: Masked) -> str:
    return masked.metadata_in_words().text


def _inherited_limits(change: StateChange, source: State) -> dict[str, Any]:
    """The heir has its source's purpose, and no reader that either of the two leaves out."""
    asked, theirs = change.readers, source.body.readers
    readers = [role for role in asked if role in theirs] if asked and theirs else asked or theirs
    if asked and not readers:
        raise Conflict("readers: none may read the state to inherit", code="readers_differ")
    return {"purpose": records.purpose_of(change, source), "readers": readers}
