"""What a receipt says: what went from each store, and what remains and why."""

from datetime import datetime
from typing import Any

from twincore.schemas.kinds import moment
from twincore.storage.database import Residue
from twincore.storage.tables.purges import Removed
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
    if removed.merged:
        what = "subjects that were merged into this one, with their keys and their entries' bodies"
        went.append(("key store and ledger", what, removed.merged))
    remains = [*_REMAINS, *residue, *([_BLOCKED] if row.block else [])]
    return {
        "request": row.id,
        "status": "completed",
        "subject": row.subject,
        "received_at": _text(moment(row.received_at) or now),
        "completed_at": _text(now),
        "removed": [{"store": store, "what": what, "count": count} for store, what, count in went],
        "remains": [{"store": store, "what": what, "why": why} for store, what, why in remains],
    }


def _text(time: datetime) -> str:
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")
