"""Whether the ledger verifies. A check reads all of it, so it runs aside and its result is kept."""

import logging
import threading
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime

from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.logs import describe
from twincore.operations.audit.verify import verify
from twincore.operations.handlers import handles
from twincore.operations.jobs import publishing
from twincore.schemas import routes
from twincore.schemas.console import Check, Publication, Verification
from twincore.schemas.fields import Nothing
from twincore.storage.caller import Caller
from twincore.storage.tables.properties import Property
from twincore_audit import Malformed, Tampered

_log = logging.getLogger(__name__)
_PROPERTY = Property("console.verification", str)
_FRESH_SECONDS = 86400
_BEAT_SECONDS = 2
# A check that has been silent for this long went down with its process.
_LEASE_SECONDS = 300


@handles(routes.PUBLICATION)
def last_publication(service: Service, caller: Caller, _: Nothing) -> Publication | None:
    if last := service.store.get(publishing.PUBLISHED):
        return Publication(time=datetime.fromtimestamp(last.time, UTC), size=last.size)
    return None


@handles(routes.VERIFICATION)
def status(service: Service, caller: Caller, asked: Verification) -> Check:
    """Start a check if asked to, or if the last is a day old, unless one is under way."""
    now = service.clock().timestamp()

    def is_due(check: Check) -> bool:
        if check.beat is not None:
            return abs(now - check.beat) > _LEASE_SECONDS
        return asked.again or abs(now - check.checked) > _FRESH_SECONDS

    if not is_due(check := _open(service, service.store.get(_PROPERTY))):
        return check
    with service.store.ledger.write() as connection:
        if not is_due(check := _open(service, _PROPERTY.get(connection))):
            return check
        check = replace(check, beat=now, percent=0)
        _PROPERTY.set(connection, _seal(service, check))
    threading.Thread(None, _run, "twincore-verify", (service, check), daemon=True).start()
    return check


def _context(service: Service) -> str:
    return f"{_PROPERTY.name} {service.store.origin}"


def _open(service: Service, sealed: str | None) -> Check:
    with suppress(Tampered, TypeError, ValueError):
        deployment = service.store.keys.deployment
        return Check(**deployment.open(b64decode(sealed or ""), _context(service)))
    return Check()


def _seal(service: Service, check: Check) -> str:
    """So that whoever edits the ledger cannot also write that it verifies."""
    return b64encode(service.store.keys.deployment.seal(asdict(check), _context(service))).decode()


def _run(service: Service, before: Check) -> None:
    store, told = service.store, time.monotonic()

    def save(check: Check) -> None:
        store.set(_PROPERTY, _seal(service, check))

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
