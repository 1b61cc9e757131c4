"""Correcting and removing memories."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from twincore.access import scope
from twincore.access.caller import Caller, Refusal, forbid
from twincore.errors import Conflict, Invalid
from twincore.layers import derive
from twincore.memory import catalogue, edits, lookup, screening, versions
from twincore.memory.views import Lens
from twincore.service import Service
from twincore.storage import standing
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit
from twincore.storage.tables import extractions, idempotency, memories, purges, sources, value_uses
from twincore.wire.fields import ById
from twincore.wire.memories import Update, Written
from twincore_guard import Content

_GUARDED = ("text", "speaker", "source", "metadata")
_FIXED = ("kind", "intent", "purpose", "session")
_SETTABLE = ("occurred_at", "importance", "pinned", "anchor", "readers", "editors")
_CLEARED = ("expires_at", "used_at", "kind", "slot")


def _editable(service: Service, caller: Caller, memory: str) -> catalogue.Record:
    record = lookup.find(service, caller, memory)
    scope.require_writer(caller, user=record.owner.subject is not None, officers=True)
    _require_editor(caller, record, memory)
    return record


def _require_editor(caller: Caller, record: catalogue.Record, memory: str) -> None:
    if not caller.is_among(record.body["editors"]):
        refusal = forbid("This memory is limited to other editors.", "not_an_editor", record.owner)
        refusal.memory = memory
        raise refusal


def update(service: Service, caller: Caller, change: Update) -> Written:
    """Write a new version. The whole of it passes the guard and the table again."""
    name = service.store.keys.deployment.hash("memory", change.id)
    with edits.queued(service, name), service.vaults.pins() as pins:
        rules = service.rules
        before = _editable(service, caller, change.id)
        if kind := before.row.kind:
            raise Invalid(f"id: is that of a {kind}, which can be deleted or stored anew")
        screening.check_labels(rules, change)
        owner, body = before.owner, before.body
        given: dict[str, Any] = {name: getattr(change, name) for name in change.model_fields_set}
        if change.occurred_at:
            given["occurred_at"] = change.occurred_at.isoformat()
        if change.anchor == "none":
            given["anchor"] = None

        values = service.vaults.values(owner)
        original = before.fields(values)
        (scan,) = rules.scan([Content(*(given.get(name, original[name]) for name in _GUARDED))])
        with service.vaults.allocate(pins, [owner]) as claims:
            masked = (
                claims[owner].mask(rules.guard, scan)
                if claims
                else rules.guard.mask(scan, None, allocate=False)
            )
            for name in set(_GUARDED) - given.keys():
                known, now = getattr(before.masked, name), getattr(masked, name)
                screening.require_still_masked(before.masked, values, name, known, now)
            # What was redacted from a field that stays cannot be found a second time.
            findings = [f for f in body["findings"] if f["field"] not in given]
            counted = {(f["field"], f["type"]) for f in findings}
            fresh = versions.findings_of(masked)
            findings += [f for f in fresh if (f["field"], f["type"]) not in counted]
            labels = {name: body[name] for name in ("kind", "intent", "purpose")}
            facts = screening.facts_of(caller, "write", masked, has_user=bool(claims), **labels)
            facts = replace(facts, pii=facts.pii | {finding["type"] for finding in findings})
            decision = screening.decide(rules, facts, masked, owner)

        attributes = {name: given.get(name, body[name]) for name in (*_FIXED, *_SETTABLE)}
        attributes["path"] = body.get("path", [])
        version = versions.Version(
            *(owner, masked, facts, decision, rules.guard.version, attributes, findings),
            ttl_seconds=change.ttl_seconds,
            previous=before,
            id=change.id,
        )
        reworded = (masked.text, masked.speaker) != (body["text"], body["speaker"])
        stale = (
            reworded
            or attributes["occurred_at"] != body["occurred_at"]
            or derive.subject_of(masked) != derive.subject_of(before.masked)
        )
        stated = derive.explicit(version) if stale else []

        def work(commit: Commit) -> list[Written]:
            written = versions.commit_version(commit, caller, version)
            if stale:
                _retract(service, commit, caller, before, extracted_only=not reworded)
                derive.follow(service, commit, caller, version, stated)
            return [written]

        (written,) = versions.embed_record_and_index(service, [version], work)
    if stale:
        service.work_is_owed.set()
    return written


def _retract(
    service: Service,
    commit: Commit,
    caller: Caller,
    source: catalogue.Record,
    *,
    extracted_only: bool,
) -> None:
    """Take away the facts that rest on what a correction has replaced."""
    connection, owner = commit.connection, source.owner
    connection.execute(extractions.delete().where(extractions.c.memory == source.row.id))
    commit.flush()
    rows = _dependents(connection, owner, [source.row.id])
    facts = catalogue.records(service.store, connection, owner, rows)
    facts = [fact for fact in facts if fact.body.get("extracted") or not extracted_only]
    if not standing.is_held(connection, owner.subject):
        _destroy(service, commit, caller, owner, [fact.row for fact in facts], "delete")
        return
    # A hold forbids destroying them. They expire now, and go once it is released.
    for fact in facts:
        body = {**fact.body, "version": fact.row.version + 1, "ttl_until": commit.now.timestamp()}
        (placed,) = service.store.chain.entries(connection, [fact.row.entry + 1])
        bodies = ({"outcome": "retracted"}, body, placed.body(owner.seal_key))
        versions.enter(
            commit, caller, "revise", owner, fact.row.id, placed.header.rule, bodies, fact
        )


def _dependents(connection: sa.Connection, owner: Owner, ids: list[str]) -> list[catalogue.Row]:
    citing = sa.select(sources.c.memory).where(sources.c.owner == owner.id)
    found = {
        memory
        for part in catalogue.chunks(ids)
        for memory in connection.scalars(citing.where(sources.c.source.in_(part)))
    }
    return list(catalogue.rows(connection, found).values())


def _whole_fact(service: Service, caller: Caller, record: catalogue.Record) -> list[str]:
    """Every statement of the fact that this one is part of. Its sources' editors decide."""
    lens = Lens(caller, record.owner, standing.Standing(), service.clock().timestamp())
    with service.views.current(record.owner) as view:
        statement = view.statements.by_id.get(record.row.id)
        spans = view.facts(lens, [statement.topic] if statement else [])
    whole = [one for span in spans if statement in span.statements for one in span.statements]
    cited = {*record.body["sources"], *(source for one in whole for source in one.sources)}
    for source in catalogue.fetch(service.store, cited, [record.owner]).values():
        _require_editor(caller, source, record.row.id)
    return [one.id for one in whole] or [record.row.id]


def delete(service: Service, caller: Caller, memory: ById) -> None:
    record = _editable(service, caller, memory.id)
    ids = _whole_fact(service, caller, record) if record.row.kind == "fact" else []

    def work(commit: Commit) -> None:
        catalogue.require_current(commit.connection, [record])
        require_no_hold(commit, record.owner, memory.id)
        rows = catalogue.rows(commit.connection, ids).values() if ids else [record.row]
        live = [row for row in rows if row.state == catalogue.LIVE]
        remove(service, commit, caller, record.owner, live, "delete")

    service.record(work)
    service.work_is_owed.set()


def require_no_hold(commit: Commit, owner: Owner, memory: str | None = None) -> None:
    if standing.is_held(commit.connection, owner.subject):
        error = Conflict("This user's data is under a legal hold.", code="held")
        raise Refusal(error, owner, memory=memory)


def remove(
    service: Service,
    commit: Commit,
    caller: Caller,
    owner: Owner,
    rows: Sequence[catalogue.Row],
    action: str,
) -> None:
    """Remove these memories, and whatever was made from them."""
    doomed, reached = {row.id: row for row in rows}, rows
    while reached:
        found = _dependents(commit.connection, owner, [row.id for row in reached])
        # State that was inherited is in use, so it does not end when its source lies idle.
        reached = [
            r for r in found if r.id not in doomed and (action, r.kind) != ("expire", "state")
        ]
        doomed |= {row.id: row for row in reached}
    for part in catalogue.chunks(doomed.values()):
        _destroy(service, commit, caller, owner, part, action)
    for row in rows if action == "delete" else ():
        commit.note("delete", owner.subject, id=row.id)


def _destroy(
    service: Service,
    commit: Commit,
    caller: Caller,
    owner: Owner,
    rows: Sequence[catalogue.Row],
    action: str,
) -> None:
    """Destroy every version's semantic body, and owe a purge of the vectors and vault values."""
    if not rows:
        return
    connection, chain = commit.connection, service.store.chain
    ids = [row.id for row in rows]
    commit.flush()
    decided = {e.header.index: e.header for e in chain.entries(connection, [r.entry for r in rows])}
    chain.destroy_memory_bodies(connection, ids)
    state = {"delete": "deleted", "expire": "expired"}[action]
    for row in rows:
        # No rule decides a removal. The entry cites the one that placed the memory.
        placed = decided[row.entry]
        compliance = {"verdict": state, "placed_by": {"rule": placed.rule, "table": placed.table}}
        bodies = ({"outcome": state}, {"versions_destroyed": row.version}, compliance)
        _, entry, _ = versions.log_change(commit, caller, action, owner, row.id, None, bodies)
        gone = {"state": state, "entry": entry, **dict.fromkeys(_CLEARED)}
        connection.execute(memories.update().where(memories.c.id == row.id), gone)
    for table in (value_uses, sources, extractions):
        connection.execute(table.delete().where(table.c.owner == owner.id, table.c.memory.in_(ids)))
    connection.execute(idempotency.update().where(idempotency.c.memory.in_(ids)), {"request": None})
    owe_purge(commit, owner.id, owner.tenant, entry)


def owe_purge(
    commit: Commit, owner: str, tenant: str, entry: int, removed: dict[str, int] | None = None
) -> None:
    commit.connection.execute(purges.delete().where(purges.c.owner == owner))
    row = {"owner": owner, "tenant": tenant, "entry": entry, "removed": removed}
    commit.connection.execute(purges.insert(), row)
