"""Publish the signed head to a place that whoever can edit the ledger cannot."""

from pathlib import Path

from twincore.errors import Unavailable
from twincore.service import Service
from twincore.storage import files
from twincore.storage.store import set_mark
from twincore_audit import Checkpoint

PUBLISHED = "published"
_TIMEOUT_SECONDS = 10


def publish_if_due(service: Service) -> None:
    last = service.store.mark(PUBLISHED) or {"time": 0, "size": 0}
    # A time in the future was noted by a clock that ran fast.
    if not 0 <= service.clock().timestamp() - last["time"] < service.settings.checkpoint_seconds:
        with service.store.ledger.read() as connection:
            grown = service.store.chain.head(connection).size > last["size"]
        if grown:
            publish(service)


def publish(service: Service) -> Checkpoint:
    store, place = service.store, service.settings.checkpoints
    with store.ledger.read() as connection:
        head = store.chain.head(connection)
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
    with store.ledger.write() as connection:
        set_mark(connection, PUBLISHED, {"time": service.clock().timestamp(), "size": head.size})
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
