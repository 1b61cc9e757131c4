"""What a receipt says: what went from each store, and what remains and why."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from twincore.schemas.kinds import moment
from twincore.storage.database import Residue
from twincore.storage.tables import value_erasures
from twincore.storage.tables.purges import Left, Removed
from twincore.storage.tables.register import Row

_REMAINS = (
    (
        "ledger",
        "the headers of the subject's entries, and the register's rows for their requests",
        "They prove what was done. They hold times, actions and random ids, and nothing links "
        "them to the user id.",
    ),
    (
        "journal",
        "the subject's random id, with its choices and their times",
        "A restore reads them, so that an old backup does not bring the data back.",
    ),
    (
        "backups",
        "any backup made before this erasure",
        "Twincore cannot reach backups. A restore repeats the erasure, but whoever holds both "
        "halves of an old backup and the master key of its day can read it.",
    ),
    (
        "model providers",
        "any copy that a model's provider kept of text sent to it",
        "Twincore cannot reach a provider. The text was masked, but held the words around each "
        "masked value, any type that the table keeps, and anything that the guard missed.",
    ),
)
_BLOCKED = (
    "ledger and journal",
    "one keyed hash of the user id",
    "The erasure asked that this user never be stored again. With the master key, this hash does "
    "link the user id to the headers.",
)
_IN_OTHER_VAULTS = (
    "other users",
    "values of this user's that other users' memories also hold",
    "Those memories are other people's. An officer can find the mentions by the value, and erase "
    "it from them.",
)
_IN_DOCUMENTS = (
    "published documents",
    "values of this user's that published documents keep in clear",
    "A reviewed rule keeps them there. A curator can correct or delete the documents.",
)
_NOT_LOOKED_FOR = (
    "other users",
    "any of this user's values that other users' memories or published documents hold",
    "They could not be looked for. An officer can search by the value.",
)
_AFTER_A_VALUE = (
    (
        "memories",
        "the words around the value, and its token, which now stands for nothing",
        "They are other people's memories. They also keep the value where the guard missed it, or "
        "where the table keeps its type in clear. A fact that could confirm the value is deleted, "
        "and sealed fragments of it can stay until the ledger's next vacuum.",
    ),
    (
        "idempotency keys",
        "keyed hashes of chat messages and imported rows that held the value",
        "They stop a history that is sent again from bringing the value back. With the keys, one "
        "can confirm a guess at a whole message.",
    ),
    (
        "checkpoints and ids",
        "any copy in an agent's checkpoint, a user or session id, or an officer's notes",
        "These are sealed whole and not masked, so a value inside them cannot be found.",
    ),
    (
        "published documents",
        "any published document that keeps the value in clear",
        "A reviewed rule keeps it there. A curator can correct or delete the document.",
    ),
    (
        "other users",
        "the same value in the memories of users who were not chosen, or who say it later",
        "Two people can share a name, so only the chosen users' memories were changed.",
    ),
    (
        "journal",
        "the random ids of the subjects, and of the destroyed rows",
        "A restore reads them, so that an old backup does not bring the data back.",
    ),
    *_REMAINS[2:],
)
_IN_POSTGRES = (
    "key store",
    "the sealed value and its keyed hash, in PostgreSQL's dead tuples, write-ahead log, log "
    "archives and replicas",
    "No query returns them, and no client can remove them. Whoever has those files and the master "
    "key can read them, until the operator rewrites the tables and the logs are recycled.",
)


def statement(row: Row, removed: Removed, now: datetime, residue: Residue) -> dict[str, Any]:
    went = [
        ("key store", "the subject's key, and the link from the user id to the subject", 1),
        ("key store", "personal values sealed in the vault", removed.vault_values),
        ("ledger", "memories", removed.memories),
        ("ledger", "facts, working context and checkpoints", removed.records),
        ("ledger", "sealed bodies of entries", removed.bodies),
        ("ledger", "API keys bound to the user, revoked", removed.api_keys),
        ("user core", "vectors, with their keyword hashes", removed.vectors),
    ]
    if removed.cold_vectors:
        went.append(("ledger", "sealed vectors of the cold tier", removed.cold_vectors))
    if removed.merged:
        what = "subjects that were merged into this one, with their keys and their entries' bodies"
        went.append(("key store and ledger", what, removed.merged))
    remains = [*_REMAINS, *residue, *([_BLOCKED] if row.block else [])]
    told = _told(row, now, went, remains)
    told["remains"] += _elsewhere(removed.left)
    return told


def _elsewhere(left: Left | None) -> list[dict[str, Any]]:
    if left is None:
        return [_remaining(*_NOT_LOOKED_FOR)]
    places = ((_IN_OTHER_VAULTS, left.subjects), (_IN_DOCUMENTS, left.documents))
    return [_remaining(*place) | {"count": count} for place, count in places if count]


def of_value(
    row: Row, parts: Sequence[value_erasures.Row], now: datetime, *, on_servers: bool
) -> dict[str, Any]:
    spellings, memories = sum(p.spellings for p in parts), sum(p.memories for p in parts)
    went = [
        ("key store", "spellings of the value, sealed in other users' vaults", spellings),
        ("key store", "links to the value from memories and records", memories),
    ]
    told = _told(row, now, went, [*_AFTER_A_VALUE, *[_IN_POSTGRES] * on_servers])
    return told | {"subjects": sorted(part.subject for part in parts)}


def _remaining(store: str, what: str, why: str) -> dict[str, Any]:
    return {"store": store, "what": what, "why": why}


def _told(
    row: Row,
    now: datetime,
    went: Sequence[tuple[str, str, int]],
    remains: Sequence[tuple[str, str, str]],
) -> dict[str, Any]:
    return {
        "request": row.id,
        "status": "completed",
        "subject": row.subject,
        "received_at": _text(moment(row.received_at) or now),
        "completed_at": _text(now),
        "removed": [{"store": store, "what": what, "count": count} for store, what, count in went],
        "remains": [_remaining(*one) for one in remains],
    }


def _text(time: datetime) -> str:
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")
