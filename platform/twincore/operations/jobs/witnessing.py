"""Have the witnesses cosign the head, side by side, and keep what each one answers."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from twincore.engine.service import Service
from twincore.operations.audit import setback, watch, witnesses
from twincore.operations.audit.witnesses import Standing
from twincore.operations.jobs.posting import Undelivered
from twincore.operations.jobs.witness_protocol import Forked, add_checkpoint
from twincore_audit import AuditError, Checkpoint, Tampered, Witness

_log = logging.getLogger(__name__)


def ask(service: Service, chosen: Sequence[Witness], head: Checkpoint) -> list[str]:
    """Return what went wrong with each one that did not cosign. It is also logged and stored."""
    with ThreadPoolExecutor(len(chosen) or 1, "twincore-witness") as pool:
        faults = pool.map(lambda witness: _ask(service, witness, head), chosen)
        return [fault for fault in faults if fault]


def _ask(service: Service, witness: Witness, head: Checkpoint) -> str | None:
    store, key = service.store, witness.key

    def keep(change: Callable[[Standing], Standing]) -> None:
        with store.ledger.write() as connection:
            changed = change(witnesses.standing(connection, key, head.origin))
            witnesses.property_of(key).set(connection, changed)

    old = store.ledger.query(witnesses.standing, key, head.origin).size
    try:
        note = add_checkpoint(store, witness, head, old)
    except Forked as error:
        fork = f"the witness {key.name} shows a fork or a rollback: {error}"
        keep(lambda last: replace(last, fork=fork, setback=None))
        alarm(service, fork)
        return fork
    except (Undelivered, AuditError) as error:
        watch.notice(service, error)  # the proof is read from the ledger, which may be damaged
        cause, now = f"the witness {key.name} did not cosign: {error}", service.clock().timestamp()
        keep(lambda last: replace(last, setback=setback.after(last.setback, cause, now)))
        _log.warning("A checkpoint will be offered again, since %s.", cause)
        return cause
    new = Standing(note=note, origin=head.origin, size=head.size, time=service.clock().timestamp())
    # Another process may have had a later checkpoint cosigned meanwhile.
    keep(lambda last: last if last.size > max(old, head.size) else new)
    return None


def alarm(service: Service, fork: str) -> None:
    _log.error("The ledger failed a check, since %s. See `twincore doctor`.", fork)
    watch.notice(service, Tampered(None, fork))
