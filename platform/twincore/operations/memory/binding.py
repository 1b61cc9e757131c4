"""`bind_tokens`: the tokens in a write stand for the user's values. The caller is shown none."""

from collections.abc import Callable
from dataclasses import astuple

from twincore.engine import filling
from twincore.engine.service import Service
from twincore.engine.visibility import Visibility
from twincore.operations.memory import backing, screening
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import Request
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.tables import statuses
from twincore_guard import Content, Masked


def prepare(
    service: Service, caller: Caller, request: Request, owner: Owner, content: Content | None
) -> Callable[[Masked], Masked]:
    """What binds the backed tokens of `content` once it is masked. Call it with no vault locked."""
    if not (getattr(request, "bind_tokens", False) and owner.subject and content):
        return lambda masked: masked
    table, status = service.rules.table, service.store.ledger.query(statuses.read, owner.id)
    read = UserRead(purpose=getattr(request, "purpose", None))
    reads = table.decide(screening.read_traits(caller, None, read, user=True)).core
    visibility = Visibility(caller, owner, status, service.clock().timestamp())
    tokens = filling.tokens_in(astuple(content))
    backed = backing.find(service, visibility, tokens, reads=reads in ("user", "both"))
    # A type that the table no longer lets into a vault gets no new use.
    values = {
        token: one.value.id
        for token, one in backed.items()
        if table.guard.action(one.value.type) in ("token", "keep")
    }
    return lambda masked: masked.bound(values.get)
