"""Writing memories, one or a batch. Idempotency keys and paths are settled around the pipeline."""

import json
from collections.abc import Sequence
from functools import partial

from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.handlers import handles
from twincore.operations.memory import pipeline, scope
from twincore.operations.memory.pipeline import Draft, Outcome
from twincore.schemas import routes
from twincore.schemas.fields import Items
from twincore.schemas.kinds import Body, MemoryBody, moment
from twincore.schemas.memories import Batch, Finding, Write, Written
from twincore.storage import merges, records
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.records import Entries, Stale
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, idempotency
from twincore_guard import Content, Masked


@handles(routes.WRITE)
def write_one(service: Service, caller: Caller, write: Write) -> Written:
    """Mask and store one memory.

    Raises what `pipeline.store` does, and `Conflict` if its idempotency key or its path is taken.
    """
    return _write(service, caller, [write])[0]


@handles(routes.BATCH)
def write_batch(service: Service, caller: Caller, batch: Batch) -> Items[Written]:
    """Store several memories, all or none.

    Raises what `write_one` does.
    """
    return Items[Written](items=_write(service, caller, batch.items))


def _write(service: Service, caller: Caller, writes: list[Write]) -> list[Written]:
    # Writes with one owner and one idempotency key are one write. The others stand alone.
    distinct: dict[object, tuple[Write, Owner]] = {}
    names = []
    for position, write in enumerate(writes):
        owner = _owner(service, caller, write)
        names.append((owner.id, write.idempotency_key) if write.idempotency_key else position)
        if distinct.setdefault(names[-1], (write, owner))[0] != write:
            raise _reused()

    earlier = {name: _earlier_answer(service.store, *one) for name, one in distinct.items()}
    fresh = {name: draft_of(*distinct[name]) for name in distinct if earlier[name] is None}
    outcomes = pipeline.store(service, caller, list(fresh.values())) if fresh else []
    answers = dict(zip(fresh, map(answer, outcomes), strict=True))

    repeats = {name: one for name, one in earlier.items() if one}
    held = pipeline.index(service, {str(one.id): one.core for one in repeats.values()})
    for name, one in repeats.items():
        answers[name] = one.model_copy(update={"indexed": one.id in held, "repeated": True})
    return [answers[name] for name in names]


def _owner(service: Service, caller: Caller, write: Write) -> Owner:
    require_allowed(caller, write, user=scope.concerns_user(caller, write.user_id))
    return scope.writer(service, caller, write.user_id)


def require_allowed(caller: Caller, write: Write, *, user: bool) -> None:
    scope.require_writer(caller, user=user)
    # A forgotten user id would share a person's words with everyone, beyond any erasure.
    if not user and (write.kind == "message" or (write.kind is None and write.session_id)):
        raise forbid(
            "This is a turn of a conversation, so it needs `user_id`. If it is knowledge for all "
            "users, say so with `kind`.",
            "user_needed",
            strike=True,
        )


def content_of(write: Write) -> Content:
    return Content(write.text, write.speaker, write.source, write.metadata)


def kind_of(write: Write, *, user: bool) -> str:
    return write.kind or ("message" if user else "knowledge")


def draft_of(write: Write, owner: Owner) -> Draft[MemoryBody]:
    body = MemoryBody(
        kind=kind_of(write, user=owner.subject is not None),
        intent=write.intent,
        purpose=write.purpose,
        session=owner.session(write.session_id),
        occurred_at=write.occurred_at.isoformat() if write.occurred_at else "",
        importance=write.importance,
        pinned=write.pinned,
        anchor=write.anchor,
        readers=write.readers,
        editors=write.editors,
        path=owner.path(write.path or ()),
    )
    claim = None
    if write.idempotency_key is not None:
        claim = owner.hash("idempotency", write.idempotency_key), _request_hash(write, owner)
    content, also = content_of(write), partial(_claim_path, write.path, owner)
    return Draft(write, owner, content, body, ttl_seconds=write.ttl_seconds, claim=claim, also=also)


def answer(outcome: Outcome[MemoryBody]) -> Written:
    version, record = outcome.version, outcome.record
    placed = version.placement.core, version.placement.rule, outcome.entries
    written = _answer(
        record.id if record else None, (record or version).body, version.masked, *placed
    )
    return written.model_copy(update={"indexed": outcome.indexed})


def _answer(
    memory: str | None,
    body: Body,
    masked: Masked,
    core: str,
    rule: str | None,
    audit: Sequence[int],
) -> Written:
    return Written(
        id=memory,
        core=core,
        rule=rule or "",
        text=masked.text,
        findings=[Finding(**vars(found)) for found in body.findings],
        expires_at=moment(body.expiry),
        indexed=False,
        audit=list(audit),
    )


def _request_hash(write: Write, owner: Owner) -> str:
    # Defaults are left out, so that a field added in a later release changes no stored hash.
    content = write.model_dump(mode="json", exclude={"user_id"}, exclude_defaults=True)
    return owner.hash("request", json.dumps(content, sort_keys=True))


def _reused() -> Conflict:
    message = "idempotency_key: was already used with other content"
    return Conflict(message, code="idempotency_key_reused")


def _earlier_answer(store: Store, write: Write, owner: Owner) -> Written | None:
    if write.idempotency_key is None:
        return None
    with store.ledger.snapshot() as connection:
        spent = idempotency.find(
            connection, owner.id, owner.hash("idempotency", write.idempotency_key)
        )
        if spent is None:
            return None
        if spent.request is None:
            message = "idempotency_key: its memory was deleted, has expired or has lost a value"
            raise Conflict(message, code="idempotency_key_spent")
        if spent.request != _request_hash(write, owner):
            raise _reused()
        for row in catalogue.by_id(connection, [spent.memory]).values():
            entries = Entries.starting(row.first_entry)
            (entry,) = store.chain.entries(connection, [entries.semantic])
            if entry.sealed:
                first = records.open_version(entry, owner.seal_key)
                return _answer(row.id, *first, owner.core, entry.header.rule, entries)
    raise Stale  # an erasure is being purged


def _claim_path(path: Sequence[str] | None, owner: Owner, commit: Commit, memory: str) -> None:
    if path is None:
        return
    connection, key = commit.connection, owner.hash("path holder", *path)
    holders = (
        idempotency.find(connection, one.id, one.hash("path holder", *path))
        for one in merges.family(connection, commit.store, owner)
    )
    for row in catalogue.by_id(connection, [one.memory for one in holders if one]).values():
        if row.is_live and not row.has_lapsed(commit.now.timestamp()):
            raise Conflict("path: another memory is there. Update that one.", code="path_taken")
    idempotency.drop(connection, owner.id, key)
    commit.add(idempotency.new(owner.id, key, memory, None))
