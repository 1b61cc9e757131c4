"""What is known of the ledger's soundness: the last check, and any sign of damage since.

It is kept in the ledger's database, so that every process knows it. It is sealed, so that whoever
edits the ledger cannot also write that it verifies.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.schemas.console import Check
from twincore.storage.tables.properties import Property
from twincore_audit import Tampered

_PROPERTY = Property("console.verification", str)
_DAMAGE = ("ledger_tampered", "storage_damaged")


def read(service: Service) -> Check:
    return _open(service, service.store.get(_PROPERTY))


def update(service: Service, change: Callable[[Check], Check]) -> Check:
    with service.store.ledger.write() as connection:
        check = change(_open(service, _PROPERTY.get(connection)))
        sealed = service.store.keys.deployment.seal(asdict(check), _context(service))
        _PROPERTY.set(connection, b64encode(sealed).decode())
    return check


def is_damage(error: Exception) -> bool:
    return isinstance(error, Tampered) or (
        isinstance(error, TwincoreError) and error.code in _DAMAGE
    )


def notice(service: Service, error: Exception) -> None:
    """If the error is a sign of damage, keep it and withdraw a clean verdict. Never raises."""
    if not is_damage(error):
        return

    def alarmed(check: Check) -> Check:
        told = replace(check, sign=str(error), noticed=service.clock().timestamp(), clears=False)
        return told.without_assurance()

    try:
        known = read(service)
        if known.sign is None or known.clears:
            update(service, alarmed)
    except TwincoreError:
        service.has_checked_ledger = False


def _context(service: Service) -> str:
    return f"{_PROPERTY.name} {service.store.origin}"


def _open(service: Service, sealed: str | None) -> Check:
    with suppress(Tampered, TypeError, ValueError):
        deployment = service.store.keys.deployment
        return Check(**deployment.open(b64decode(sealed or ""), _context(service)))
    return Check()
