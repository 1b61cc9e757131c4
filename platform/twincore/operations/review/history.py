"""Every table that has been in force, with its author and its approvers."""

from twincore.engine.rulebook import Activation
from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Nothing, Page
from twincore.schemas.rules import Rules
from twincore.storage.caller import Caller
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables import actors
from twincore_audit import Entry


def _describe(store: Store, entry: Entry) -> Rules:
    header, names, body = entry.header, actors.Names(store), store.tenant_body(entry, Activation)
    return Rules(
        version=body.version,
        digest=header.table,
        table=body.table,
        activated_at=header.time,
        proposal=header.ref,
        author=body.author and names[body.author],
        approved_by=[names[actor] for actor in body.approved_by],
        apply_to_stored=body.apply_to_stored,
        activated_by=body.author and names[header.actor],
    )


def in_force(store: Store, connection: Connection) -> Rules:
    found = store.chain.search(connection, action=Action.RULES_ACTIVATE, limit=1, newest_first=True)
    store.chain.authenticate(connection, found)
    return _describe(store, found[0])


def versions(store: Store, connection: Connection) -> list[Rules]:
    found = list(store.entries(connection, action=Action.RULES_ACTIVATE))
    store.chain.authenticate(connection, found)
    return [_describe(store, entry) for entry in found]


@handles(routes.RULES)
def active(service: Service, caller: Caller, _: Nothing) -> Rules:
    """The table in force."""
    with service.store.ledger.snapshot() as connection:
        return in_force(service.store, connection)


@handles(routes.HISTORY)
def history(service: Service, caller: Caller, _: Nothing) -> Page[Rules]:
    """Every table that has been in force, oldest first."""
    with service.store.ledger.snapshot() as connection:
        return Page[Rules](items=versions(service.store, connection))
