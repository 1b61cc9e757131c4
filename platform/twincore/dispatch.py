"""The one door to the service. HTTP, the CLI and the library all come through `call`."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from pydantic_core import to_json

from twincore import metrics
from twincore.access import keys
from twincore.access.arrival import Arrival
from twincore.access.caller import Caller, Refusal, forbid
from twincore.admission import Abandoned, Ticket
from twincore.context import assemble, blocks, checkpoints, state, steps
from twincore.cores.contract import CoreError
from twincore.errors import Conflict, Unavailable
from twincore.layers import facts, scenes
from twincore.memory import change, read, recall, rehearsal, write
from twincore.review import history, proposals
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit, Stale
from twincore.subjects import erasure, holds, requests, summary
from twincore.trail import proofs, report, search
from twincore.upkeep import backup, chores, fsck
from twincore.wire import routes
from twincore.wire.fields import parse
from twincore.wire.routes import Asked, Given, Route
from twincore_audit import AuditError, Tampered
from twincore_guard import GuardError

_ATTEMPTS = 20
# Checkpoints are sealed and not scanned, which takes far less than this share of the time.
_SEALING_IS_FASTER = 32

HANDLERS: dict[Route[Any, Any], Callable[[Service, Caller, Any], Any]] = {
    routes.WRITE: write.write_one,
    routes.BATCH: write.write_batch,
    routes.LIST: read.list_memories,
    routes.GET: read.get,
    routes.UPDATE: change.update,
    routes.DELETE: change.delete,
    routes.RECALL: recall.recall,
    routes.ROUTE: rehearsal.route,
    routes.ADD_FACT: facts.add,
    routes.FACTS: facts.list_facts,
    routes.SCENES: scenes.list_scenes,
    routes.PROFILE: facts.profile,
    routes.SET_BLOCK: blocks.set_block,
    routes.BLOCKS: blocks.list_blocks,
    routes.SET_STATE: state.set_state,
    routes.STATE: state.list_snapshots,
    routes.OFFLOAD: steps.offload,
    routes.STEPS: steps.list_steps,
    routes.CONTEXT: assemble.context,
    routes.PUT_CHECKPOINTS: checkpoints.put,
    routes.CHECKPOINTS: checkpoints.search,
    routes.DROP_CHECKPOINTS: checkpoints.drop,
    routes.SEARCH: search.search,
    routes.BUNDLE: search.bundle,
    routes.REPORT: report.report,
    routes.CHECKPOINT: proofs.checkpoint,
    routes.VERIFIER_KEY: proofs.verifier_key,
    routes.VERIFIER_KEYS: proofs.verifier_keys,
    routes.LEAVES: proofs.leaves,
    routes.INCLUSION: proofs.inclusion,
    routes.CONSISTENCY: proofs.consistency,
    routes.NEW_REQUEST: requests.create,
    routes.REQUESTS: requests.search,
    routes.REQUEST: requests.get,
    routes.COMPLETE: requests.complete,
    routes.EXTEND: requests.extend,
    routes.REFUSE: requests.refuse,
    routes.SUBJECT: summary.find,
    routes.HOLD: holds.place,
    routes.RELEASE: holds.release,
    routes.RULES: history.active,
    routes.HISTORY: history.history,
    routes.PROPOSE: proposals.propose,
    routes.ROLLBACK: proposals.roll_back,
    routes.PROPOSALS: proposals.list_proposals,
    routes.PROPOSAL: proposals.get,
    routes.APPROVE: proposals.approve,
    routes.REJECT: proposals.reject,
    routes.ACTIVATE: proposals.activate,
    routes.NEW_KEY: keys.create,
    routes.KEYS: keys.list_keys,
    routes.REVOKE: keys.revoke,
    routes.ROTATE: keys.rotate,
    routes.REINSTATE: keys.reinstate,
    routes.FSCK: fsck.fsck,
    routes.VACUUM: chores.vacuum,
    routes.PUBLISH: chores.publish,
    routes.ROTATE_SIGNER: chores.rotate_signer,
    routes.ROTATE_MASTER: chores.rotate_master,
    routes.BACKUP: backup.back_up,
    routes.REINDEX: chores.reindex,
}


def call(service: Service, caller: Caller, route: Route[Asked, Given], payload: object) -> Given:
    """Carry out one request, or raise a `TwincoreError`."""
    try:
        with metrics.request(route.name), service.admission.request(caller.key) as ticket:
            answer: Given = _call(service, caller, route, payload, ticket)
            return answer
    except Tampered as error:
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
    return size // _SEALING_IS_FASTER if route is routes.PUT_CHECKPOINTS else size


def _call(
    service: Service, caller: Caller, route: Route[Any, Any], payload: object, ticket: Ticket
) -> Any:
    rate = caller.rate_per_minute or service.settings.rate_per_minute
    if caller.key and rate:
        service.limits.spend(caller.key, rate, service.clock().timestamp())
    request = None
    try:
        _authorize(service, caller, route)
        request = parse(route.request, payload)
        if route in routes.QUEUED:
            ticket.charge(cost_of(route, len(to_json(request.model_dump(exclude_unset=True)))))
        with ExitStack() as stack:
            service.refresh()
            arrival = Arrival(service, caller, request, stack) if route in routes.STORING else None
            if ticket.client:
                ticket.client.on_arrival()
            ticket.wait_to_run()
            return _attempt(service, caller, route, request, arrival)
    except Refusal as refusal:
        error = refusal.error
        _log_refusal(service, caller, route, refusal, getattr(request, "user_id", None))
    except Abandoned:
        # A client that has gone reads no answer, so this is its code only in the metrics.
        stopping = service.admission.stopping
        message = "The server is stopping, and did not carry this request out. Send it again."
        error = Unavailable(message, code="stopping" if stopping else "abandoned")
    raise error


def _attempt(
    service: Service, caller: Caller, route: Route[Any, Any], request: Any, arrival: Arrival | None
) -> Any:
    for _ in range(_ATTEMPTS):
        try:
            return HANDLERS[route](service, arrival.caller if arrival else caller, request)
        except Stale:
            service.refresh()
            erasure.finish_shreds(service)
            if arrival:
                arrival.require_unerased()
            if caller.key:
                keys.require_active(service, caller.key)
    raise Conflict("The data kept changing under this request. Try again.", code="contended")


def _authorize(service: Service, caller: Caller, route: Route[Any, Any]) -> None:
    roles = route.roles.split()
    if caller.roles.isdisjoint(roles):
        raise forbid(f"This needs the role {' or '.join(roles)}.", "role_required")
    if caller.read_only and not route.reads_only:
        raise forbid("This key is read-only.", "read_only")
    if route.name.startswith("upkeep.") and not service.governs(caller):
        raise forbid("Upkeep is for an admin of the default tenant.", "other_tenant")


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
        commit.log(caller, "refuse", body, about, memory=refusal.memory, rule=refusal.rule)
        if caller.key and strikes >= service.settings.strikes_per_minute:
            breaker = service.scheduler(caller.tenant)
            keys.set_state(service, commit, breaker, caller.key, "suspended")

    try:
        service.record(lambda commit: work(commit, owner))
    except Stale:  # the subject has just been erased, or this was its first write
        service.record(lambda commit: work(commit, None))
