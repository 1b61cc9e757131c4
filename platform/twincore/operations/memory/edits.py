"""Edits of one record take turns, in every process of a deployment."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from twincore.engine import admission
from twincore.engine.service import Service
from twincore.errors import Unavailable
from twincore.storage.postgres import Postgres

# Longer than the largest edit takes, so only a process that hangs makes another give up.
_WAIT_SECONDS = 120


@contextmanager
def queued(service: Service, *names: str) -> Iterator[None]:
    """Wait for earlier edits of what `names` identify together. It is not re-entrant.

    The names reach PostgreSQL under a hash with no key, so they must not be personal data.
    The lock only spares retries: a commit still checks that what it builds on is current.
    """
    name, ledger = json.dumps(["edit", *names]), service.store.ledger
    # The threads of a process wait here, so only the first of them holds a connection.
    with service.edit_locks.hold([name], on_wait=admission.step_aside):
        shared = ExitStack()
        if isinstance(ledger, Postgres):
            shared.enter_context(ledger.locked([name], seconds=_WAIT_SECONDS))
        try:
            yield
        finally:
            # A lost connection has freed the lock, and must not fail an edit that has committed.
            with suppress(Unavailable):
                shared.close()
