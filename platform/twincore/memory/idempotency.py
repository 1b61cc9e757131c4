"""Idempotency keys: a repeated write gets the first one's answer and stores nothing."""

import json

import sqlalchemy as sa

from twincore.errors import Conflict
from twincore.memory import catalogue, versions
from twincore.storage.owner import Owner
from twincore.storage.recorder import Stale
from twincore.storage.store import Store
from twincore.storage.tables import idempotency
from twincore.wire.memories import Write, Written

_FIND = sa.select(idempotency).where(
    idempotency.c.owner == sa.bindparam("owner"), idempotency.c.key == sa.bindparam("key")
)


def _key(owner: Owner, write: Write) -> dict[str, str]:
    return {"owner": owner.id, "key": owner.hash("idempotency", write.idempotency_key or "")}


def _request(owner: Owner, write: Write) -> str:
    # Defaults are left out, so that a field added in a later release changes no stored hash.
    content = write.model_dump(mode="json", exclude={"user_id"}, exclude_defaults=True)
    return owner.hash("request", json.dumps(content, sort_keys=True))


def earlier_answer(
    store: Store, connection: sa.Connection, owner: Owner | None, write: Write
) -> Written | None:
    if owner is None or write.idempotency_key is None:
        return None
    row = connection.execute(_FIND, _key(owner, write)).first()
    if row is None:
        return None
    if row.request is None:
        raise Conflict(
            "idempotency_key: belongs to a memory that was deleted or has expired",
            code="idempotency_key_spent",
        )
    if row.request != _request(owner, write):
        raise reused()
    memory = catalogue.rows(connection, [row.memory]).get(row.memory)
    entries = store.chain.entries(connection, [memory.first_entry + 1]) if memory else []
    if not entries or entries[0].sealed is None:
        raise Stale  # an erasure is being purged
    header, body = entries[0].header, entries[0].body(owner.seal_key)
    answer = versions.answer(row.memory, owner.core, header.rule, body, header.index)
    return answer.model_copy(update={"repeated": True})


def reused() -> Conflict:
    return Conflict(
        "idempotency_key: was already used with other content", code="idempotency_key_reused"
    )


def spend(connection: sa.Connection, owner: Owner, write: Write, memory: str) -> None:
    """Inside the write's commit. If a twin got there first, start again and take its answer."""
    if write.idempotency_key is not None:
        key = _key(owner, write)
        if connection.execute(_FIND, key).first():
            raise Stale
        row = {**key, "memory": memory, "request": _request(owner, write)}
        connection.execute(idempotency.insert(), row)


def first_of_each(writes: list[Write], owners: list[Owner]) -> list[int]:
    """For each write of a batch, the position of the first with the same user and key."""
    seen: dict[tuple[Owner, str], int] = {}
    firsts = []
    for position, (write, owner) in enumerate(zip(writes, owners, strict=True)):
        key = write.idempotency_key
        first = position if key is None else seen.setdefault((owner, key), position)
        if first != position and writes[first] != write:
            raise reused()
        firsts.append(first)
    return firsts
