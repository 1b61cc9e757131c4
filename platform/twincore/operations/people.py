"""People who sign in through the organisation's identity provider, and telling people apart.

The ledger knows a person by a name, as it knows a key. The provider also says which names are one
person's, and the two-person rule goes by that.
"""

from collections.abc import Collection
from dataclasses import dataclass

from twincore.engine.service import Service
from twincore.errors import Forbidden
from twincore.schemas.actions import Action
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.keystore import DEFAULT_TENANT
from twincore.storage.store import Store
from twincore.storage.tables import actors
from twincore.storage.tables.properties import Property


@dataclass(frozen=True)
class Identity:
    """What the provider has signed."""

    account: str  # its own id for the person, which outlasts a change of name
    name: str
    other_names: Collection[str]
    groups: Collection[str]


def sign_in(service: Service, person: Identity) -> Caller:
    """Log that they came. Raises what `caller_of` does."""
    caller, store = caller_of(service, person.name, person.groups), service.store
    account = store.keys.deployment.hash("account", person.account)[:32]

    def work(commit: Commit) -> None:
        # People choose some of their own names, and a link can void an approval. A reviewer gains
        # nothing by that, since they can reject any proposal.
        for name in {person.name, *person.other_names} if caller.has("reviewer") else ():
            known = _accounts(store, name)
            known.set(commit.connection, sorted({account, *(known.get(commit.connection) or ())}))
        body = {"roles": sorted(caller.roles), "reveal": caller.reveal}
        commit.log(caller, Action.SIGN_IN, body)

    service.record(work)
    return caller


def caller_of(service: Service, name: str, groups: Collection[str]) -> Caller:
    """Raises `Forbidden` unless the settings give these groups roles, in one tenant."""
    store, sign_on = service.store, service.settings.sign_on
    known = sign_on.oidc_groups if sign_on else {}
    grants = [known[group] for group in groups if group in known]
    tenants = {one.tenant or DEFAULT_TENANT for one in grants}
    if not grants:
        raise Forbidden("None of your groups has a role here.", code="no_group")
    if len(tenants) > 1:
        raise Forbidden("Your groups belong to more than one tenant.", code="several_tenants")
    if actors.canonical(name) in ("", actors.OPERATOR, actors.SCHEDULER):
        raise Forbidden("The provider gave no name that can be recorded.", code="no_name")
    roles = frozenset(role for one in grants for role in one.roles)
    (named,) = tenants
    tenant = (store.keys.find_tenant(named) or store.keys.add_tenant(named)).id
    among = actors.namespace(tenant, roles, service.home)
    with store.ledger.read() as connection:
        actor = actors.find(store, connection, name, among)
    if actor is None:
        with store.ledger.write() as connection:
            actor = actors.ensure(store, connection, name, among)
    return Caller(actor, tenant, roles, reveal=any(one.reveal for one in grants))


def are_one(store: Store, connection: Connection, actor: str, other: str) -> bool:
    """Whether two actors may be one person: an account has gone by both names."""
    if actor == other:
        return True
    names = (actors.name_of(store, connection, one) for one in (actor, other))
    first, second = (_accounts(store, name).get(connection) or () for name in names)
    return not set(first).isdisjoint(second)


def _accounts(store: Store, name: str) -> Property[list[str]]:
    hashed = store.keys.deployment.hash("account name", actors.canonical(name))
    return Property(f"accounts.{hashed[:40]}", list[str])
