"""Publish the signed head to a place that whoever can edit the ledger cannot."""

from pathlib import Path

from twincore.engine.service import Service
from twincore.errors import Unavailable
from twincore.schemas.stored import Stored
from twincore.storage import files
from twincore.storage.tables.properties import Property
from twincore_audit import Checkpoint

_TIMEOUT_SECONDS = 10


class Publication(Stored):
    time: float = 0
    size: int = 0


PUBLISHED = Property("published", Publication)


def publish_if_due(service: Service) -> None:
    last = service.store.get(PUBLISHED) or Publication()
    # A time in the future was noted by a clock that ran fast.
    is_due = not 0 <= service.clock().timestamp() - last.time < service.settings.checkpoint_seconds
    if is_due and service.store.size() > last.size:
        publish(service)


def publish(service: Service) -> Checkpoint:
    store, place = service.store, service.settings.checkpoints
    head = store.ledger.query(store.chain.head)
    try:
        if place and place.lower().startswith(("http://", "https://")):
            _post(place, head)
        else:
            default = service.settings.journal(store.manifest.deployment) / "checkpoints"
            folder = Path(place) if place else default
            _write(service.settings.outside(folder, "The folder of checkpoints"), head)
        store.journal.keep_checkpoint(head.note)
    except OSError as error:
        raise _failed(error.strerror) from None
    store.set(PUBLISHED, Publication(time=service.clock().timestamp(), size=head.size))
    return head


def _write(folder: Path, head: Checkpoint) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # The root is in the name, so a rewritten ledger never replaces the evidence against it.
    epoch = head.origin.rpartition("/")[2]
    path = folder / f"{epoch}-{head.size:012}-{head.root.hex()[:8]}.checkpoint"
    if not path.exists():
        files.write_whole(path, head.note.encode(), mode=0o644)


def _post(url: str, head: Checkpoint) -> None:
    import httpx

    headers = {"Content-Type": "text/plain; charset=utf-8"}
    try:
        answer = httpx.post(url, content=head.note, headers=headers, timeout=_TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _failed(type(error).__name__) from None  # its message may hold the URL's secret
    if not answer.is_success:
        raise _failed(f"the webhook answered {answer.status_code}")


def _failed(cause: str | None) -> Unavailable:
    return Unavailable(f"The checkpoint was not published: {cause}.", code="publish_failed")
