"""Publish the signed head: to the witnesses, and to a folder or a webhook."""

import logging
from hashlib import sha256
from pathlib import Path

from twincore.engine.service import Service
from twincore.errors import SetupError, Unavailable
from twincore.operations.audit import setback, witnesses
from twincore.operations.audit.setback import Setback
from twincore.operations.jobs import posting, witnessing
from twincore.schemas.stored import Stored
from twincore.storage import files
from twincore.storage.store import Store
from twincore.storage.tables.properties import Property
from twincore_audit import Checkpoint, Witness

_log = logging.getLogger(__name__)


class Publication(Stored):
    time: float = 0
    size: int = 0


# Both are of the folder or the webhook. Each witness has its own standing.
PUBLISHED = Property("published", Publication)
SETBACK = Property("published.setback", Setback)


def publish_if_due(service: Service) -> None:
    """Each witness, and the folder or webhook, waits out its own failures and nobody else's."""
    store, now = service.store, service.clock().timestamp()
    head = store.ledger.query(store.chain.head)

    def is_late(time: float, size: int) -> bool:
        # A time in the future was noted by a clock that ran fast.
        return size != head.size and not 0 <= now - time < service.settings.checkpoint_seconds

    # 1. The folder or webhook.
    last, failed = store.get(PUBLISHED) or Publication(), store.get(SETBACK)
    is_open = not (failed and failed.is_waiting(now))
    is_due = is_open and (bool(failed) or (head.size > last.size and is_late(last.time, last.size)))

    # 2. The witnesses. When one's period is over all are asked, so that they cosign the same head.
    standings = {
        witness: store.ledger.query(witnesses.standing, witness.key, head.origin)
        for witness in _listed(service, complain=is_due)
    }
    sound = {witness: one for witness, one in standings.items() if not one.fork}
    is_round = (is_due and not failed) or any(
        is_late(one.time, one.size) for one in sound.values() if not one.setback
    )
    chosen = [
        witness
        for witness, one in sound.items()
        if (not one.setback.is_waiting(now) if one.setback else is_round and one.size != head.size)
    ]
    for one in standings.values():
        # Asking again cannot mend a fork, and the alarm must not fade.
        if one.fork and is_due:
            witnessing.alarm(service, one.fork)

    # 3. The cosignatures go out with the checkpoint.
    is_cosigned = len(witnessing.ask(service, chosen, head)) < len(chosen)
    if is_due or (is_cosigned and is_open):
        _deliver(service, head)


def _listed(service: Service, *, complain: bool) -> tuple[Witness, ...]:
    """The file was sound at the start. A bad edit since must not stop the folder or webhook."""
    try:
        return witnesses.configured(service.settings)
    except SetupError as error:
        if complain:
            _log.error("No witness is asked to cosign. %s", error)
        return ()


def publish(service: Service) -> Checkpoint:
    """Publish now, even to those that failed or showed a fork. Raises unless all take it."""
    head = service.store.ledger.query(service.store.chain.head)
    try:
        faults = witnessing.ask(service, witnesses.configured(service.settings), head)
    finally:
        _deliver(service, head)
    if faults:
        message = f"The checkpoint was published, but {'; '.join(faults)}."
        raise Unavailable(message, code="publish_failed")
    return head


def _deliver(service: Service, head: Checkpoint) -> None:
    store = service.store
    try:
        _send(store, head, store.ledger.query(witnesses.with_cosignatures, head))
    except (Unavailable, SetupError) as error:
        now = service.clock().timestamp()
        store.set(SETBACK, setback.after(store.get(SETBACK), str(error), now))
        raise
    with store.ledger.write() as connection:
        PUBLISHED.set(connection, Publication(time=service.clock().timestamp(), size=head.size))
        SETBACK.set(connection, None)


def _send(store: Store, head: Checkpoint, note: str) -> None:
    place = store.settings.checkpoints
    try:
        if place and place.lower().startswith(("http://", "https://")):
            status, _ = posting.post(place, note, posting.deadline())
            if not 200 <= status < 300:
                raise _failed(f"the webhook answered {status}")
        else:
            default = store.settings.journal(store.manifest.deployment) / "checkpoints"
            folder = Path(place) if place else default
            _write(store.settings.outside(folder, "The folder of checkpoints"), head, note)
        store.journal.keep_checkpoint(head.note)
    except posting.Undelivered as error:
        raise _failed(str(error)) from None
    except OSError as error:
        raise _failed(error.strerror) from None


def _write(folder: Path, head: Checkpoint, note: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # The root is in the name, so a rewritten ledger never replaces the evidence against it.
    name = f"{head.origin.rpartition('/')[2]}-{head.size:012}-{head.root.hex()[:8]}"
    # A late cosignature makes another file, since the folder may allow no change to one.
    if note != head.note:
        name += f"-cosigned-{sha256(note.encode()).hexdigest()[:8]}"
    if not (path := folder / f"{name}.checkpoint").exists():
        files.write_whole(path, note.encode(), mode=0o644)


def _failed(cause: str | None) -> Unavailable:
    return Unavailable(f"The checkpoint was not published: {cause}.", code="publish_failed")
