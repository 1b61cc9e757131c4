"""Who sends the papers. A tenant's details are those of its latest entry that set them."""

from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Nothing
from twincore.schemas.papers import Controller, NewController
from twincore.storage.caller import Caller
from twincore.storage.store import Store


def of(store: Store, tenant: str) -> Controller:
    with store.ledger.snapshot() as connection:
        found = store.chain.search(
            connection, tenant=tenant, action=Action.CONTROLLER_SET, limit=1, newest_first=True
        )
        store.chain.authenticate(connection, found)
    key = store.keys.tenant(tenant).seal_key
    return Controller.model_validate(found[0].body(key) if found else {})


@handles(routes.CONTROLLER)
def get(service: Service, caller: Caller, _: Nothing) -> Controller:
    """The controller's details, as the papers give them."""
    return of(service.store, caller.tenant)


@handles(routes.SET_CONTROLLER)
def set_details(service: Service, caller: Caller, new: NewController) -> Controller:
    """Replace the controller's details."""
    service.record(lambda commit: commit.log(caller, Action.CONTROLLER_SET, new.model_dump()))
    return Controller.model_validate(new.model_dump())
