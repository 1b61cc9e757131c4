"""Whether the ledger verifies. A check reads all of it, so it runs aside and its result is kept."""

import logging
import threading
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from twincore.console.visit import Visit
from twincore.errors import TwincoreError
from twincore.jobs import checkpoints
from twincore.logs import describe
from twincore.service import Service
from twincore.storage.store import read_mark, set_mark
from twincore.trail.verify import verify
from twincore.wire import routes
from twincore_audit import Malformed, Tampered

_log = logging.getLogger(__name__)
_MARK = "console.verification"
_FRESH_SECONDS = 86400
_BEAT_SECONDS = 2
# A check that has been silent for this long went down with its process.
_LEASE_SECONDS = 300


@dataclass(frozen=True)
class Check:
    """The last result, and how far a check under way has come."""

    verdict: str | None = None  # sound, broken or unknown
    checked: float = 0
    entries: int = 0
    reason: str | None = None
    beat: float | None = None
    percent: int = 0

    @property
    def checked_at(self) -> datetime:
        return datetime.fromtimestamp(self.checked, UTC)


@dataclass(frozen=True)
class Publication:
    time: datetime
    size: int


def last_publication(visit: Visit) -> Publication | None:
    visit.require(routes.CHECKPOINT)
    mark = visit.service.store.mark(checkpoints.PUBLISHED)
    return Publication(datetime.fromtimestamp(mark["time"], UTC), mark["size"]) if mark else None


def status(visit: Visit, *, again: bool = False) -> Check:
    """Start a check if asked to, or if the last is a day old, unless one is under way."""
    visit.require(routes.CHECKPOINT)
    service = visit.service
    now = service.clock().timestamp()

    def is_due(check: Check) -> bool:
        if check.beat is not None:
            return abs(now - check.beat) > _LEASE_SECONDS
        return again or abs(now - check.checked) > _FRESH_SECONDS

    with service.store.ledger.read() as connection:
        check = _read(service, connection)
    if not is_due(check):
        return check
    with service.store.ledger.write() as connection:
        if not is_due(check := _read(service, connection)):
            return check
        check = replace(check, beat=now, percent=0)
        _write(service, connection, check)
    threading.Thread(None, _run, "twincore-verify", (service, check), daemon=True).start()
    return check


def _context(service: Service) -> str:
    return f"{_MARK} {service.store.origin}"


def _read(service: Service, connection: sa.Connection) -> Check:
    # Sealed, so that whoever edits the ledger cannot also write that it verifies.
    with suppress(Tampered, TypeError, ValueError):
        sealed = b64decode(read_mark(connection, _MARK))
        return Check(**service.store.keys.deployment.open(sealed, _context(service)))
    return Check()


def _write(service: Service, connection: sa.Connection, check: Check) -> None:
    sealed = service.store.keys.deployment.seal(asdict(check), _context(service))
    set_mark(connection, _MARK, b64encode(sealed).decode())


def _run(service: Service, before: Check) -> None:
    store, told = service.store, time.monotonic()

    def save(check: Check) -> None:
        with store.ledger.write() as connection:
            _write(service, connection, check)

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _BEAT_SECONDS:
            told, percent = time.monotonic(), 100 * done // max(total, 1)
            save(replace(before, beat=service.clock().timestamp(), percent=percent))

    started = service.clock().timestamp()
    try:
        note = store.journal.last_checkpoint()
        published = [note] if note and note.startswith(f"{store.origin}\n") else []
        result = Check("sound", started, verify(store, published, progress).entries)
    except (Tampered, Malformed) as finding:
        result = Check("broken", started, reason=str(finding))
    except Exception as error:  # noqa: BLE001 - the thread would log its message
        _log.error("The ledger could not be checked: %s", describe(error))
        result = Check("unknown", started)
    with suppress(TwincoreError):  # the lease then runs out, and the check is made again
        save(result)
