"""Upkeep that an admin or the operator asks for."""

from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.jobs import clock_watch, expiry, publishing, purge
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.admin import Done, Reindex, Vacuum
from twincore.schemas.fields import Nothing
from twincore.storage.caller import Caller


@handles(routes.VACUUM)
def vacuum(service: Service, caller: Caller, request: Vacuum) -> Done:
    """Rewrite the stores, so that what was deleted leaves the disk."""
    if request.trust_clock:
        clock_watch.confirm(service, caller)
    expiry.expire(service)
    purge.purge(service)
    purge.sweep_orphans(service)
    service.record(lambda commit: commit.log(caller, Action.VACUUM, {}))
    purge.vacuum_ledger(service)
    if doubt := clock_watch.doubt(service):
        return Done(
            message=f"The stores are vacuumed, but the clock has jumped {doubt / 3600:,.1f} hours: "
            "it is fast, it was slow, or the machine was off. What expired in that time is hidden, "
            "and kept a day. If the clock is right, `twincore vacuum --trust-clock` destroys it."
        )
    if service.settings.server:
        return Done(
            message="Nothing that was erased, deleted or expired can be read from the stores. "
            "Their servers' files keep dead rows until they are rewritten."
        )
    return Done(message="Nothing that was erased, deleted or expired is left in the stores.")


@handles(routes.PUBLISH)
def publish(service: Service, caller: Caller, _: Nothing) -> Done:
    """Publish a signed checkpoint now."""
    return Done(message=f"Published the checkpoint at size {publishing.publish(service).size}.")


@handles(routes.ROTATE_SIGNER)
def rotate_signer(service: Service, caller: Caller, _: Nothing) -> Done:
    """Sign the ledger with a new key from now on."""
    store = service.store
    with service.purging:
        with store.ledger.write() as connection:
            store.keys.add_signer(store.origin, store.chain.head(connection).size)
            store.load_signers()
        key = str(store.verifier_keys[-1][0])
        service.record(lambda commit: commit.log(caller, Action.ROTATE_SIGNING_KEY, {"key": key}))
        store.keys.database.vacuum()
    return Done(message=f"Checkpoints are now signed by {key}")


@handles(routes.ROTATE_MASTER)
def rotate_master(service: Service, caller: Caller, _: Nothing) -> Done:
    """Seal the key store under a new master key."""
    with service.purging:
        retired = service.store.keys.rotate_master()
        service.record(lambda commit: commit.log(caller, Action.ROTATE_MASTER_KEY, {}))
    return Done(
        message=f"There is a new master key in {service.store.keys.key_file}. Keep the old one, "
        f"{retired}, while anything needs it. Earlier backups do. So does any other deployment "
        "that uses this key file, such as the original of a restored copy, until it moves to the "
        "new key: within seconds if it is running, or else at its next start. `twincore doctor`, "
        "run on each, says whether it has."
    )


@handles(routes.REINDEX)
def reindex(service: Service, caller: Caller, request: Reindex) -> Done:
    """Rebuild both cores from the ledger."""
    index = service.reindex(request.embedder)
    body = {"model": index.model, "fingerprint": index.encoder.identity.fingerprint}
    service.record(lambda commit: commit.log(caller, Action.REINDEX, body))
    return Done(message=f"Both cores were rebuilt with {index.model}.")
