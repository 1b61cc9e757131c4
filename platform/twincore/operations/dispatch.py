"""The one way in to the service. HTTP, the CLI and the library all come through `call`."""

import pkgutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from pydantic_core import to_json

from twincore import metrics, operations
from twincore.engine.admission import Abandoned, Erased, Ticket
from twincore.engine.service import Service
from twincore.errors import Conflict, Forbidden, Unavailable
from twincore.operations import confinement, keys
from twincore.operations.arrival import Arrival, erased
from twincore.operations.audit import watch
from twincore.operations.handlers import HANDLERS, Handler
from twincore.operations.subjects import erasure
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.agents import Agent
from twincore.schemas.fields import parse
from twincore.schemas.routes import Asked, Given, Route
from twincore.storage import connections
from twincore.storage.caller import Caller, Refusal
from twincore.storage.commit import Commit
from twincore.storage.cores.contract import CoreError
from twincore.storage.owner import Owner
from twincore.storage.records import Stale
from twincore_audit import AuditError, Tampered
from twincore_encoders import sharing
from twincore_guard import GuardError
from twincore_routing import Message, Series, Term

_ATTEMPTS = 20
# Checkpoints are sealed and not scanned, which takes far less than this share of the time. So
# does a conversation that is sent again, since its scans are cached.
_SEALING_IS_FASTER = 32

# Each handler registers itself when its module is imported.
for _module in pkgutil.walk_packages(operations.__path__, f"{operations.__name__}."):
    import_module(_module.name)


def call(
    service: Service,
    caller: Caller,
    route: Route[Asked, Given],
    payload: object,
    agent: Agent | None = None,
) -> Given:
    """Carry out one request. With `agent`, the caller has only the rights that an agent may.

    Raises a `TwincoreError`:
    - `RateLimited` if the key's rate is spent or the queues are full
    - `Forbidden` if the caller's roles, its grants or the routing table refuse it
    - `Invalid` or `TooLarge` for the payload, and `NotFound` for what it names
    - `Conflict` if a hold, an erasure or other writers stand in the way
    - `Unauthorized` if the key was revoked meanwhile
    - `Unavailable` if the ledger, the guard or a core fails, or the server is stopping
    """
    with _failures_as_unavailable(service):
        if agent:
            caller = confinement.confine(service, caller, agent, route, payload)
        if not route.address and route.reads_only and not route.discloses:
            authorize(service, caller, route)
            return handler_of(route)(service, caller, parse(route.request, payload))
        with metrics.request(route.name), service.admission.request(caller.key) as ticket:
            return _carry_out(service, caller, route, payload, ticket)


def authorize(service: Service, caller: Caller, route: Route[Any, Any]) -> None:
    """Raise `Forbidden` unless the route's own line lets the caller in. Nothing is logged."""
    if caller.roles.isdisjoint(route.roles):
        roles = Series("%(role)s or %(next)s", (Term(role, "role") for role in route.roles))
        needs = Message("This needs the role %(roles)s.", roles=roles)
        raise Forbidden(needs, code="role_required")
    if caller.read_only and not route.reads_only:
        raise Forbidden("This key is read-only.", code="read_only")
    if route.upkeep and not service.governs(caller):
        raise Forbidden("Upkeep is for an admin of the default tenant.", code="other_tenant")


def refuse_early(service: Service, caller: Caller, route: Route[Any, Any]) -> None:
    """Raise and log as `call` does, if the caller would be refused whatever its payload."""
    try:
        authorize(service, caller, route)
    except Forbidden:
        call(service, caller, route, {})


def handler_of(route: Route[Asked, Given]) -> Handler[Asked, Given]:
    return HANDLERS[route]


@contextmanager
def _failures_as_unavailable(service: Service) -> Iterator[None]:
    try:
        yield
    except Unavailable as error:
        watch.notice(service, error)
        raise
    except Tampered as error:
        watch.notice(service, error)
        message = f"Stored data failed a check ({error}). Run `twincore audit verify`."
        raise Unavailable(message, code="ledger_tampered") from None
    except AuditError as error:
        raise Unavailable(f"The ledger failed: {error}", code="storage_failed") from None
    except GuardError as error:
        raise Unavailable(f"The guard could not run: {error}", code="guard_failed") from None
    except CoreError as error:
        raise Unavailable(f"A core failed: {error}", code="core_failed") from None


def cost_of(route: Route[Any, Any], size: int) -> int:
    """What a request of `size` bytes counts for, until the guard has seen its content."""
    is_light = route in (routes.PUT_AGENT_CHECKPOINTS, routes.GATEWAY_SEND)
    return size // _SEALING_IS_FASTER if is_light else size


def _carry_out(
    service: Service, caller: Caller, route: Route[Asked, Given], payload: object, ticket: Ticket
) -> Given:
    # 1. Spend the key's rate, which a refused request does too.
    rate = caller.rate_per_minute or service.settings.rate_per_minute
    if caller.key and rate and not route.follows:
        service.limits.spend(caller.key, rate, service.clock().timestamp())
    request = None
    try:
        # 2. Authorize, then validate.
        try:
            authorize(service, caller, route)
        except Forbidden as forbidden:
            raise Refusal(forbidden) from None
        request = parse(route.request, payload)
        # 3. Take a place in the models' queues.
        if route.queued:
            ticket.charge(cost_of(route, len(to_json(request.model_dump(exclude_unset=True)))))
        with ExitStack() as stack:
            # 4. Bind a write to its users before it waits, so that an erasure cannot miss it.
            service.refresh()
            arrival = Arrival(service, caller, request, stack) if route.stores else None
            if arrival:
                ticket.is_erased = arrival.is_erased
            if ticket.client:
                ticket.client.arrived.set()
            if route.rights:
                stack.enter_context(service.admission.erasing())
            # 5. Wait for a turn, and run the handler. The embedder may reuse the guard's passes.
            ticket.wait_to_run()
            if not route.reads_only:
                connections.insist()
            with sharing():
                return _attempt(service, caller, route, request, arrival)
    except Refusal as refusal:
        error = refusal.error
        _log_refusal(service, caller, route, refusal, getattr(request, "user_id", None))
    except Erased:
        error = erased()
    except Abandoned:
        # A client that has gone reads no answer, so this is its code only in the metrics.
        stopping = service.admission.stopping
        message = "The server is stopping, and did not carry this request out. Send it again."
        error = Unavailable(message, code="stopping" if stopping else "abandoned")
    raise error


def _attempt(
    service: Service,
    caller: Caller,
    route: Route[Asked, Given],
    request: Asked,
    arrival: Arrival | None,
) -> Given:
    """Run the handler, and again whenever what it read has changed before it commits."""
    for _ in range(_ATTEMPTS):
        try:
            return handler_of(route)(service, arrival.caller if arrival else caller, request)
        except Stale:
            service.refresh()
            erasure.shred(service)
            if arrival:
                arrival.require_unerased()
            if caller.key:
                keys.require_active(service, caller.key)
    raise Conflict("The data kept changing under this request. Try again.", code="contended")


def _log_refusal(
    service: Service, caller: Caller, route: Route[Any, Any], refusal: Refusal, user_id: str | None
) -> None:
    """Log the refusal, and suspend a key that keeps trying what is forbidden."""
    owner = refusal.owner
    if owner is None and user_id is not None:
        owner = service.store.keys.find_subject(caller.tenant, user_id)
    strikes = 0
    if refusal.strike and caller.key:
        strikes = service.limits.strike(caller.key, service.clock().timestamp())
    body = {"outcome": refusal.error.code, "operation": route.name, "facts": refusal.facts}

    def work(commit: Commit, about: Owner | None) -> None:
        commit.log(caller, Action.REFUSE, body, about, memory=refusal.memory, rule=refusal.rule)
        if caller.key and strikes >= service.settings.strikes_per_minute:
            breaker = service.scheduler(caller.tenant)
            keys.set_state(commit, breaker, caller.key, "suspended")

    try:
        service.record(lambda commit: work(commit, owner))
    except Stale:  # the subject has just been erased, or this was its first write
        service.record(lambda commit: work(commit, None))
