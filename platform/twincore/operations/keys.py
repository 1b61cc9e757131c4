"""API keys: making, checking, suspending and revoking them."""

import hashlib
import secrets
from dataclasses import replace

from twincore.engine.service import Service
from twincore.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from twincore.operations.audit import watch
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.admin import Key, NewKey
from twincore.schemas.fields import ById, Nothing, Page
from twincore.schemas.kinds import moment
from twincore.schemas.stored import Stored
from twincore.storage.caller import Caller, forbid
from twincore.storage.choices import KeyChange
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import Stale
from twincore.storage.store import Store
from twincore.storage.tables import actors, api_keys, properties
from twincore.storage.tables.api_keys import Row
from twincore.storage.tables.properties import Property
from twincore_audit import Tampered

# One table and one chain serve every tenant, so these two roles reach past a tenant.
_DEPLOYMENT_ROLES = frozenset(("reviewer", "auditor"))
_USED = "key.used."
_MOVES = {
    "revoked": Action.KEY_REVOKE,
    "suspended": Action.KEY_SUSPEND,
    "active": Action.KEY_RESTORE,
}


class _Rights(Stored):
    actor: str
    roles: list[str]
    reveal: bool
    read_only: bool
    rate_per_minute: int | None
    ttl_seconds: int | None
    created_at: float = 0
    expires_at: float | None = None

    def status(self, row: Row, now: float) -> str:
        has_expired = self.expires_at is not None and self.expires_at <= now
        return "expired" if has_expired and row.state != "revoked" else row.state


def _hash(secret: str) -> str:
    # A key has 256 random bits, so it needs neither salt nor stretching.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _context(row: Row) -> str:
    return f"key {row.id} {row.hash} {row.tenant} {row.subject}"


def _rights(store: Store, row: Row) -> _Rights:
    return _Rights.load(store.keys.deployment.open(row.rights, _context(row)))


def authenticate(service: Service, secret: str, tenant: str | None = None) -> Caller:
    """Raises `Unauthorized`, or `Forbidden` if the key is suspended or is not `tenant`'s."""
    if not (rows := service.store.ledger.query(api_keys.where, "hash", _hash(secret))):
        raise Unauthorized("The API key is not known.")
    (row,) = rows
    try:
        rights = _rights(service.store, row)
    except Tampered as finding:
        watch.notice(service, finding)
        raise Unauthorized("The API key's record was edited.", code="key_damaged") from None
    status = rights.status(row, service.clock().timestamp())
    if status == "suspended":
        raise Forbidden(
            "This key is suspended after repeated forbidden requests. An officer can restore it.",
            code="key_suspended",
        )
    if status != "active":
        raise Unauthorized(f"The API key is {status}.", code=f"key_{status}")
    if tenant and tenant != service.store.keys.tenant_name(row.tenant):
        message = "This key belongs to another tenant than the one named."
        raise Forbidden(message, code="other_tenant")
    service.key_uses[row.id] = service.clock().timestamp()
    grants = rights.reveal, rights.read_only, rights.rate_per_minute
    return Caller(rights.actor, row.tenant, frozenset(rights.roles), row.id, row.subject, *grants)


def save_uses(service: Service) -> None:
    """Store when each key was last used. A job does this, so that no request waits for it."""
    if not (uses := service.key_uses.copy()):
        return
    with service.store.ledger.write() as connection:
        for key, time in uses.items():
            used = Property(_USED + key, float)
            used.set(connection, max(time, used.get(connection) or 0))
    for key, time in uses.items():
        if (latest := service.key_uses.pop(key, time)) != time:  # it was used again meanwhile
            service.key_uses.setdefault(key, latest)


def _last_uses(service: Service) -> dict[str, float]:
    uses = service.key_uses.copy()
    for used, time in service.store.ledger.query(properties.named, _USED, float).items():
        key = used.name.removeprefix(_USED)
        uses[key] = max(time, uses.get(key, 0))
    return uses


def require_active(service: Service, key: str) -> None:
    if service.store.ledger.query(api_keys.is_revoked, key):
        raise Unauthorized("The API key is revoked.", code="key_revoked")


@handles(routes.NEW_KEY)
def create(service: Service, caller: Caller, new: NewKey) -> Key:
    """Make a key. Its secret is given only now.

    Raises `Invalid` for a reserved name, and `Refusal` if it would reach past the caller's tenant.
    """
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

    def work(commit: Commit, owner: Owner) -> Key:
        among = actors.namespace(tenant, new.roles, service.home)
        actor = actors.ensure(store, commit.connection, new.name, among)
        rights = _Rights.load({**vars(new), "actor": actor, "roles": sorted(set(new.roles))})
        return _issue(commit, caller, owner, rights, new.name)

    with service.vaults.enrolled(tenant, [new.user_id] if new.user_id else []) as subjects:
        owner = next(iter(subjects.values()), store.keys.tenant(tenant))
        return service.record(lambda commit: work(commit, owner))


def _issue(commit: Commit, caller: Caller, owner: Owner, rights: _Rights, name: str) -> Key:
    secret, key, now = f"twc_{secrets.token_hex(32)}", new_id(), commit.now.timestamp()
    ends = now + rights.ttl_seconds if rights.ttl_seconds else None
    stored = replace(rights, created_at=now, expires_at=ends).dump()
    entry = commit.log(caller, Action.KEY_CREATE, stored, owner, ref=key)
    row = Row(key, _hash(secret), owner.tenant, owner.subject, "active", entry, b"")
    row = row._replace(rights=commit.store.keys.deployment.seal(stored, _context(row)))
    api_keys.add(commit.connection, row)
    return _describe(commit.store, row, {rights.actor: name}, now).model_copy(
        update={"key": secret}
    )


def _describe(
    store: Store, row: Row, names: dict[str, str], now: float, used: float | None = None
) -> Key:
    rights = _rights(store, row)
    whose = {"name": names[rights.actor], "tenant": store.keys.tenant_name(row.tenant)}
    times = {"created_at": moment(rights.created_at), "expires_at": moment(rights.expires_at)}
    times["last_used_at"] = moment(used)
    which = {"id": row.id, "subject": row.subject, "status": rights.status(row, now)}
    return Key.model_validate({**vars(rights), **whose, **times, **which})


def _reach(service: Service, caller: Caller) -> str | None:
    """The tenant whose keys the caller sees. None is every tenant."""
    return None if caller.has("admin") and service.governs(caller) else caller.tenant


def _find(service: Service, commit: Commit, caller: Caller, key: ById) -> Row:
    row = api_keys.find(commit.connection, key.id)
    if row is None or _reach(service, caller) not in (None, row.tenant):
        raise NotFound("No key has this id.")
    return row


@handles(routes.KEYS)
def list_keys(service: Service, caller: Caller, _: Nothing) -> Page[Key]:
    """The keys, oldest first, without their secrets."""
    store, names, now = service.store, actors.Names(service.store), service.clock().timestamp()
    rows = store.ledger.query(api_keys.every, _reach(service, caller))
    uses = _last_uses(service)
    return Page[Key](items=[_describe(store, row, names, now, uses.get(row.id)) for row in rows])


@handles(routes.ROLES_HELD)
def roles_held(service: Service, caller: Caller, _: Nothing) -> set[str]:
    """By active keys. One table governs every tenant, so its reviewers are told of them all."""
    store, now = service.store, service.clock().timestamp()
    is_wide = not _DEPLOYMENT_ROLES.isdisjoint(caller.roles) or service.governs(caller)
    rows = store.ledger.query(api_keys.every, None if is_wide else caller.tenant)
    held = ((row, _rights(store, row)) for row in rows)
    return {role for row, one in held if one.status(row, now) == "active" for role in one.roles}


def any_exist(service: Service) -> bool:
    return bool(service.store.ledger.query(api_keys.every))


def set_state(commit: Commit, caller: Caller, key: str, state: api_keys.State) -> None:
    """Move a key to `state`, and log it. A revoked key stays revoked."""
    commit.has_choices = True  # a repeat may follow an attempt that never reached the journal
    if (row := api_keys.find(commit.connection, key)) and row.state not in (state, "revoked"):
        api_keys.set_state(commit.connection, key, state)
        commit.log(caller, _MOVES[state], {}, commit.store.keys.tenant(row.tenant), ref=key)
        commit.note(KeyChange(id=key, state=state))


@handles(routes.REVOKE)
def revoke(service: Service, caller: Caller, key: ById) -> None:
    """Revoke a key for good.

    Raises `NotFound`.
    """
    service.record(lambda c: set_state(c, caller, _find(service, c, caller, key).id, "revoked"))


@handles(routes.ROTATE)
def rotate(service: Service, caller: Caller, key: ById) -> Key:
    """Replace a key by one with the same rights and a fresh lifetime.

    Raises `NotFound`, `Conflict` unless it is active, and `Refusal` as `create` does.
    """

    def work(commit: Commit) -> Key:
        row = _find(service, commit, caller, key)
        if row.state != "active":
            raise Conflict(f"The key is {row.state}.", code=f"key_{row.state}")
        rights = _rights(service.store, row)
        if not _DEPLOYMENT_ROLES.isdisjoint(rights.roles) and not service.governs(caller):
            raise forbid("Only an admin of the default tenant can rotate this key.", "other_tenant")
        if (owner := service.store.keys.owner(row.tenant, row.subject)) is None:
            raise Stale
        set_state(commit, caller, row.id, "revoked")
        return _issue(commit, caller, owner, rights, actors.Names(service.store)[rights.actor])

    return service.record(work)


@handles(routes.REINSTATE)
def reinstate(service: Service, caller: Caller, key: ById) -> Key:
    """Let a suspended key work again.

    Raises `NotFound`, and `Conflict` unless it is suspended.
    """

    def work(commit: Commit) -> Key:
        row = _find(service, commit, caller, key)
        if row.state != "suspended":
            raise Conflict("The key is not suspended.", code="key_not_suspended")
        set_state(commit, caller, key.id, "active")
        store, now = commit.store, commit.now.timestamp()
        return _describe(store, row._replace(state="active"), actors.Names(store), now)

    restored = service.record(work)
    service.limits.forgive(key.id)
    return restored.model_copy(update={"last_used_at": moment(_last_uses(service).get(key.id))})
