"""One owner's damaged record must not stop a job for every other owner."""

import logging
from collections.abc import Callable
from typing import ParamSpec

from twincore.engine.service import Service
from twincore.errors import Unavailable
from twincore.operations.audit import watch
from twincore_audit import Tampered

P = ParamSpec("P")
_log = logging.getLogger(__name__)


def stops(service: Service, work: Callable[P, object], *given: P.args, **named: P.kwargs) -> bool:
    """Do `work`. True if it met damage, which is then reported."""
    try:
        work(*given, **named)
    except (Tampered, Unavailable) as error:
        if isinstance(error, Unavailable) and error.code != "ledger_tampered":
            raise
        _log.warning("A job passed over an owner whose records are damaged: %s", error)
        watch.notice(service, error)
        return True
    return False
