"""People and agents. The chain knows each by a random id, whichever key they use.

A name is its tenant's own, so one tenant learns nothing of another's. Reviewers, who act for the
whole deployment, share the default tenant's names, for which `tenant` is empty.
"""

import unicodedata
from collections.abc import Collection

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.owner import new_id
from twincore.storage.store import Store
from twincore.storage.tables.schema import actors

OPERATOR = "operator"
SCHEDULER = "scheduler"


def canonical(name: str) -> str:
    """One spelling for a name, so that `Alice ` cannot approve what `alice` proposed."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join("".join(c for c in folded if unicodedata.category(c) != "Cf").split())


def namespace(tenant: str, roles: Collection[str], home: str) -> str:
    """The `tenant` under which someone with these roles is named."""
    return "" if tenant == home or "reviewer" in roles else tenant


def _lookup(store: Store, name: str, tenant: str) -> str:
    return store.keys.deployment.hash("actor", tenant, canonical(name))


def find(store: Store, connection: Connection, name: str, tenant: str = "") -> str | None:
    named = sa.select(actors.c.id).where(actors.c.lookup == _lookup(store, name, tenant))
    actor: str | None = connection.scalar(named)
    return actor


def ensure(store: Store, connection: Connection, name: str, tenant: str = "") -> str:
    if actor := find(store, connection, name, tenant):
        return actor
    actor = new_id()
    sealed = store.keys.deployment.seal(name, f"actor {actor}")
    row = {"id": actor, "lookup": _lookup(store, name, tenant), "name": sealed}
    connection.execute(actors.insert(), row)
    return actor


def name_of(store: Store, connection: Connection, actor: str) -> str:
    sealed = connection.scalar(sa.select(actors.c.name).where(actors.c.id == actor))
    return store.keys.deployment.open(sealed, f"actor {actor}") if sealed else actor


class Names(dict[str, str]):
    """Actors' names by id, read as they are asked for."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __missing__(self, actor: str) -> str:
        with self._store.ledger.read() as connection:
            self[actor] = name_of(self._store, connection, actor)
        return self[actor]
