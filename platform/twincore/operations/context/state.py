"""Conversation state: one record for each session and task, whose versions are its snapshots."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from twincore.engine import ranking
from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.handlers import handles
from twincore.operations.memory import edits, read, records, scope, screening
from twincore.operations.memory.pipeline import Draft
from twincore.operations.memory.read import Reading
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.context import Snapshot, StateChange, StateListing
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import Page, cut_page, parse
from twincore.schemas.kinds import StateBody
from twincore.schemas.memories import Memory
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.records import Entries, Record, Stale, open_version
from twincore_guard import Content, Masked

IDLE_SECONDS = 900
_CONVERSATIONS = 3
_SIMILAR = 0.4

State = Record[StateBody]


@handles(routes.SET_STATE)
def set_state(service: Service, caller: Caller, change: StateChange) -> Snapshot:
    """Set variables, or with null remove them, and so add a snapshot to the task's chain.

    Raises what `pipeline.store` does, and `Conflict` if it differs in purpose or readers from the
    state that it builds on.
    """
    owner = scope.record_writer(service, caller, change)
    with edits.queued(service, owner.slot(StateBody.kind, [change.session_id, change.task])):
        record = records.store(service, caller, _draft(service, caller, owner, change))
    return _snapshot_of(record, record.shown())


def _draft(service: Service, caller: Caller, owner: Owner, change: StateChange) -> Draft[StateBody]:
    names = [change.session_id, change.task]
    previous = records.editable(service, caller, owner, StateBody, names)
    source = _inheritance(service, caller, change) if change.inherit and not previous else None
    if previous:
        records.reread(service, caller, change, Action.STATE, previous)
    base = base_record.masked if (base_record := previous or source) else Masked.empty()
    values = service.vaults.values_in(owner, [base])
    before = base.reveal(values).metadata
    # A caller sees masked keys, and may name a variable by one.
    spelt = dict(zip(base.metadata, before, strict=False))
    merged = before | {spelt.get(name, name): value for name, value in change.variables.items()}
    fields = {"variables": {name: value for name, value in merged.items() if value is not None}}
    fields |= _inherited_limits(change, source) if source else {}
    whole = parse(StateChange, change.model_dump(exclude_unset=True) | fields)

    def still_masked(masked: Masked) -> Masked:
        known = (base.metadata, change.variables)
        screening.require_still_masked(values, "variables", known, masked.metadata)
        return masked.keeping(base)

    sources = [source] if source else []
    body = StateBody(
        task=change.task,
        idle_seconds=change.idle_seconds
        or (previous.body.idle_seconds if previous else IDLE_SECONDS),
        occurred_at=service.clock().isoformat(),
        session=owner.session(change.session_id),
        slot=owner.slot(StateBody.kind, names),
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


def _inheritance(service: Service, caller: Caller, change: StateChange) -> State | None:
    """The task's state in the latest of three conversations, if this one opens on its subject."""
    asked = UserRead(user_id=change.user_id, purpose=change.purpose)
    reading = read.begin_user_read(service, caller, asked)
    if (visibility := reading.user_visibility) is None:
        return None
    this, states = visibility.owner.session(change.session_id), records.shown(reading, StateBody)
    with service.views.current(visibility.owner) as view:
        opening = [info.id for info in view.conversation(visibility, this)[:1]]
        latest = {s: max(view.infos[m].order for m in ids) for s, ids in view.turns.items() if s}
    for state in states:
        session = state.body.session or ""
        latest[session] = max(latest.get(session, 0), state.row.entry)
    others = (one for one in sorted(latest, key=latest.__getitem__, reverse=True) if one != this)
    of_task = {state.body.session: state for state in states if state.body.task == change.task}
    candidates = [of_task[one] for one in islice(others, _CONVERSATIONS) if one in of_task]
    for first in reading.open(opening).values():
        for state in candidates:
            if _bears_on(service, first.masked, state.masked):
                reading.record(Action.STATE, [state])
                return state
    return None


def _bears_on(service: Service, message: Masked, state: Masked) -> bool:
    encoder, now = service.index.encoder, service.clock()
    if not state.metadata:
        return False
    asked, held = (ranking.ask(encoder, one, now) for one in (message, state.metadata_in_words()))
    shared = any(len(term) > 1 for term in set(asked.terms) & set(held.terms))
    return shared or asked.closeness(held) >= _SIMILAR


def _snapshot_of(record: State, shown: Memory) -> Snapshot:
    return Snapshot(
        id=record.id,
        task=record.body.task,
        version=shown.version,
        variables=shown.metadata,
        taken_at=shown.occurred_at,
        inherited_from=next(iter(record.body.sources), None),
    )


def keep_alive(commit: Commit, reading: Reading, found: Sequence[State]) -> None:
    """State that an agent reads is not idle."""
    for record in [] if reading.oversees else found:
        read.note_use(commit, record)


@handles(routes.STATE)
def list_snapshots(service: Service, caller: Caller, listing: StateListing) -> Page[Snapshot]:
    """A task's snapshots, newest first. The first is its state now."""
    reading = read.begin_user_read(service, caller, listing)
    found = records.shown(reading, StateBody, [listing.session_id, listing.task])
    chain, cursor = [], None
    for record in found:
        newest = Entries.around(record.row.entry).compliance
        entries = service.store.ledger.query(
            service.store.chain.search,
            memory=record.id,
            log="semantic",
            after=min(int(listing.cursor or newest), newest),
            limit=listing.limit + 1,
            newest_first=True,
        )
        if any(entry.sealed is None for entry in entries):
            raise Stale
        page, cursor = cut_page(entries, listing.limit, lambda entry: entry.header.index)
        for body, masked in (open_version(entry, record.owner.seal_key) for entry in page):
            # Opening a state to more readers does not open its past to them.
            if isinstance(body, StateBody) and caller.is_among(body.readers):
                chain.append(Record(record.row, record.owner, body, masked))
    items = list(map(_snapshot_of, chain, reading.shown(chain)))

    def work(commit: Commit) -> None:
        reading.log(commit, Action.STATE, found)
        keep_alive(commit, reading, found)

    service.record(work)
    return Page[Snapshot](items=items, next=cursor)
