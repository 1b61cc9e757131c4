"""API keys: making, checking, suspending and revoking them."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from twincore.access import actors
from twincore.access.caller import Caller, forbid
from twincore.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from twincore.service import Service
from twincore.storage.owner import Owner, new_id
from twincore.storage.recorder import Commit, Stale
from twincore.storage.tables import api_keys
from twincore.wire.admin import Key, NewKey
from twincore.wire.fields import ById, Nothing, Page
from twincore_audit import Tampered

# One table and one chain serve every tenant, so these two roles reach past a tenant.
_DEPLOYMENT_ROLES = frozenset(("reviewer", "auditor"))
_BY_HASH = sa.select(api_keys).where(api_keys.c.hash == sa.bindparam("hash"))


def _hash(secret: str) -> str:
    # A key has 256 random bits, so it needs neither salt nor stretching.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _context(row: Any) -> str:
    return f"key {row['id']} {row['hash']} {row['tenant']} {row['subject']}"


def _rights(service: Service, row: Any) -> dict[str, Any]:
    return dict(service.store.keys.deployment.open(row["rights"], _context(row)))


def _status(service: Service, row: Any, rights: dict[str, Any]) -> str:
    ends = rights["expires_at"]
    expired = ends is not None and ends <= service.clock().timestamp()
    return "expired" if expired and row["state"] != "revoked" else str(row["state"])


def authenticate(service: Service, secret: str, tenant: str | None = None) -> Caller:
    """A caller who also names a `tenant` must not end up acting on another."""
    with service.store.ledger.read() as connection:
        row = connection.execute(_BY_HASH, {"hash": _hash(secret)}).mappings().first()
    if row is None:
        raise Unauthorized("The API key is not known.")
    try:
        rights = _rights(service, row)
    except Tampered:
        raise Unauthorized("The API key's record was edited.", code="key_damaged") from None
    status = _status(service, row, rights)
    if status == "suspended":
        raise Forbidden(
            "This key is suspended after repeated forbidden requests. An officer can restore it.",
            code="key_suspended",
        )
    if status != "active":
        raise Unauthorized(f"The API key is {status}.", code=f"key_{status}")
    if tenant and tenant != service.store.keys.tenant_name(row["tenant"]):
        raise Forbidden(
            "This key belongs to another tenant than the one named.", code="other_tenant"
        )
    return Caller(
        actor=rights["actor"],
        tenant=row["tenant"],
        roles=frozenset(rights["roles"]),
        key=row["id"],
        subject=row["subject"],
        reveal=rights["reveal"],
        read_only=rights["read_only"],
        rate_per_minute=rights["rate_per_minute"],
    )


def require_active(service: Service, key: str) -> None:
    with service.store.ledger.read() as connection:
        state = connection.scalar(sa.select(api_keys.c.state).where(api_keys.c.id == key))
    if state == "revoked":
        raise Unauthorized("The API key is revoked.", code="key_revoked")


def create(service: Service, caller: Caller, new: NewKey) -> Key:
    if actors.canonical(new.name) in (actors.OPERATOR, actors.SCHEDULER):
        raise Invalid("name: operator and scheduler are reserved")
    store = service.store
    elsewhere = new.tenant not in (None, store.keys.tenant_name(caller.tenant))
    if (elsewhere or not _DEPLOYMENT_ROLES.isdisjoint(new.roles)) and not service.governs(caller):
        raise forbid(
            "Only an admin of the default tenant can make keys for another tenant, for a "
            "reviewer or for an auditor.",
            "other_tenant",
        )
    tenant = store.keys.add_tenant(new.tenant).id if new.tenant else caller.tenant
    rights = {
        "roles": sorted(set(new.roles)),
        "reveal": new.reveal,
        "read_only": new.read_only,
        "rate_per_minute": new.rate_per_minute,
        "ttl_seconds": new.ttl_seconds,
    }

    def work(commit: Commit, owner: Owner) -> Key:
        shared = tenant == service.home or "reviewer" in new.roles
        actor = actors.ensure(store, commit.connection, new.name, "" if shared else tenant)
        return _issue(service, commit, caller, owner, {**rights, "actor": actor}, new.name)

    if new.user_id is None:
        return service.record(lambda commit: work(commit, store.keys.tenant(tenant)))
    with service.vaults.enrolled(tenant, [new.user_id]) as subjects:
        (subject,) = subjects.values()
        return service.record(lambda commit: work(commit, subject))


def _issue(
    service: Service, commit: Commit, caller: Caller, owner: Owner, rights: Any, name: str
) -> Key:
    secret = f"twc_{secrets.token_hex(32)}"
    now, lifetime = commit.now.timestamp(), rights["ttl_seconds"]
    rights = {**rights, "created_at": now, "expires_at": lifetime and now + lifetime}
    row: dict[str, Any] = {
        "id": new_id(),
        "hash": _hash(secret),
        "tenant": owner.tenant,
        "subject": owner.subject,
        "state": "active",
    }
    row["entry"] = commit.log(caller, "key.create", rights, owner, ref=row["id"])
    row["rights"] = service.store.keys.deployment.seal(rights, _context(row))
    commit.connection.execute(api_keys.insert(), row)
    return _describe(service, row, {rights["actor"]: name}, secret)


def _describe(service: Service, row: Any, names: dict[str, str], secret: str | None = None) -> Key:
    rights = _rights(service, row)
    return Key.model_validate(
        {
            **rights,
            "id": row["id"],
            "key": secret,
            "name": names[rights["actor"]],
            "tenant": service.store.keys.tenant_name(row["tenant"]),
            "subject": row["subject"],
            "created_at": datetime.fromtimestamp(rights["created_at"], UTC),
            "expires_at": rights["expires_at"]
            and datetime.fromtimestamp(rights["expires_at"], UTC),
            "status": _status(service, row, rights),
        }
    )


def _visible(service: Service, caller: Caller) -> sa.Select[Any]:
    query = sa.select(api_keys).order_by(api_keys.c.entry)
    if caller.has("admin") and service.governs(caller):
        return query
    return query.where(api_keys.c.tenant == caller.tenant)


def _find(service: Service, commit: Commit, caller: Caller, key: str) -> sa.RowMapping:
    query = _visible(service, caller).where(api_keys.c.id == key)
    row = commit.connection.execute(query).mappings().first()
    if row is None:
        raise NotFound("No key has this id.")
    return row


def list_keys(service: Service, caller: Caller, _: Nothing) -> Page[Key]:
    with service.store.ledger.read() as connection:
        rows = connection.execute(_visible(service, caller)).mappings().all()
    names = actors.Names(service.store)
    return Page[Key](items=[_describe(service, row, names) for row in rows])


def any_exist(service: Service) -> bool:
    with service.store.ledger.read() as connection:
        return bool(connection.scalar(sa.select(sa.exists().select_from(api_keys))))


def set_state(service: Service, commit: Commit, caller: Caller, key: str, state: str) -> None:
    """Move a key to `state`, and log it. A revoked key stays revoked."""
    commit.has_choices = True  # a repeat may follow an attempt that never reached the journal
    movable = sa.and_(api_keys.c.id == key, api_keys.c.state.not_in((state, "revoked")))
    tenant = commit.connection.scalar(sa.select(api_keys.c.tenant).where(movable))
    if tenant is not None:
        commit.connection.execute(api_keys.update().where(movable).values(state=state))
        action = {"revoked": "key.revoke", "suspended": "key.suspend", "active": "key.restore"}
        commit.log(caller, action[state], {}, service.store.keys.tenant(tenant), ref=key)
        commit.note("key", None, id=key, state=state)


def revoke(service: Service, caller: Caller, key: ById) -> None:
    def work(commit: Commit) -> None:
        set_state(service, commit, caller, _find(service, commit, caller, key.id)["id"], "revoked")

    service.record(work)


def rotate(service: Service, caller: Caller, key: ById) -> Key:
    """Replace a key by one with the same rights and a fresh lifetime."""

    def work(commit: Commit) -> Key:
        row = _find(service, commit, caller, key.id)
        if row["state"] != "active":
            raise Conflict(f"The key is {row['state']}.", code=f"key_{row['state']}")
        rights = _rights(service, row)
        if not _DEPLOYMENT_ROLES.isdisjoint(rights["roles"]) and not service.governs(caller):
            raise forbid("Only an admin of the default tenant can rotate this key.", "other_tenant")
        owner = service.store.keys.owner(row["tenant"], row["subject"])
        if owner is None:
            raise Stale
        set_state(service, commit, caller, row["id"], "revoked")
        name = actors.Names(service.store)[rights["actor"]]
        return _issue(service, commit, caller, owner, rights, name)

    return service.record(work)


def reinstate(service: Service, caller: Caller, key: ById) -> Key:
    def work(commit: Commit) -> Key:
        row = _find(service, commit, caller, key.id)
        if row["state"] != "suspended":
            raise Conflict("The key is not suspended.", code="key_not_suspended")
        set_state(service, commit, caller, key.id, "active")
        return _describe(service, {**row, "state": "active"}, actors.Names(service.store))

    restored = service.record(work)
    service.limits.forgive(key.id)
    return restored
