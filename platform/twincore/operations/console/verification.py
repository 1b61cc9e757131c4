"""Whether the ledger verifies. A check reads all of it, so it runs aside and its result is kept."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.logs import describe
from twincore.operations.audit import watch
from twincore.operations.audit.verify import verify
from twincore.operations.handlers import handles
from twincore.operations.jobs import publishing
from twincore.schemas import routes
from twincore.schemas.console import Check, Publication, Verification
from twincore.schemas.fields import Nothing
from twincore.storage.caller import Caller
from twincore.storage.owner import new_id
from twincore_audit import Malformed, Tampered

_log = logging.getLogger(__name__)
_FRESH_SECONDS = 86400
_BEAT_SECONDS = 2
# A check that has been silent for this long went down with its process.
_LEASE_SECONDS = 300


class _Superseded(Exception):
    """A later check has begun, and only its result counts."""


@handles(routes.PUBLICATION)
def last_publication(service: Service, caller: Caller, _: Nothing) -> Publication | None:
    if last := service.store.get(publishing.PUBLISHED):
        return Publication(time=datetime.fromtimestamp(last.time, UTC), size=last.size)
    return None


@handles(routes.VERIFICATION)
def status(service: Service, caller: Caller, asked: Verification) -> Check:
    """What is known now. Starts a check if asked to, or if there is no recent verdict."""
    now, run = service.clock().timestamp(), new_id()
    if asked.unproven is not None:
        watch.notice(service, Tampered(asked.unproven, "its proof does not hold"))

    def is_due(check: Check) -> bool:
        # The files may have been edited while this process was not running, and a check that
        # seems to be under way may have ended with the one before.
        if not service.has_checked_ledger:
            return True
        if check.beat is not None:
            return abs(now - check.beat) > _LEASE_SECONDS
        lasts = _LEASE_SECONDS if check.verdict == "unknown" else _FRESH_SECONDS
        return asked.again or check.verdict is None or abs(now - check.checked) > lasts

    def begun(check: Check) -> Check:
        if not is_due(check):
            return check
        return replace(check.without_assurance(), run=run, beat=now, percent=0, clears=asked.again)

    if is_due(check := watch.read(service)) and (check := watch.update(service, begun)).run == run:
        service.has_checked_ledger = True
        threading.Thread(None, _run, "twincore-verify", (service, run), daemon=True).start()
    return check


def _run(service: Service, run: str) -> None:
    store, told, started = service.store, time.monotonic(), service.clock().timestamp()

    def save(**changes: Any) -> None:
        def changed(check: Check) -> Check:
            if check.run != run:
                raise _Superseded
            # A sign outlasts a clean check unless a person asked for that check, since it may
            # lie in what the ledger does not cover.
            is_cleared = check.clears and changes.get("verdict") == "sound"
            return replace(check, **changes, sign=None if is_cleared else check.sign)

        watch.update(service, changed)

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _BEAT_SECONDS:
            told = time.monotonic()
            save(beat=service.clock().timestamp(), percent=100 * done // max(total, 1))

    entries, index, reason = 0, None, None
    try:
        note = store.journal.last_checkpoint()
        published = [note] if note and note.startswith(f"{store.origin}\n") else []
        verdict, entries = "sound", verify(store, published, progress).entries
    except _Superseded:
        return
    except Exception as error:  # noqa: BLE001 - the thread would log its message
        if watch.is_damage(error) or isinstance(error, Malformed):
            verdict, index, reason = "broken", getattr(error, "index", None), str(error)
        else:
            _log.error("The ledger could not be checked: %s", describe(error))
            verdict = "unknown"
    # If this fails, the lease runs out and the check is made again.
    with suppress(TwincoreError, _Superseded):
        # A check that could not be made is no reason to drop a finding.
        if verdict == "unknown" and watch.read(service).verdict == "broken":
            save(beat=None, checked=started)
        else:
            found = {"verdict": verdict, "entries": entries, "index": index, "reason": reason}
            save(beat=None, checked=started, **found)
