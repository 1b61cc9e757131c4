"""Stopping a serving process on SIGTERM or SIGINT, within a fixed time."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable

# The docs promise 30 seconds.
DEADLINE_SECONDS = 28

_log = logging.getLogger(__name__)


class Stopping:
    """The first signal unwinds the main thread. The deadline, or another signal, ends the process.

    That is as safe as a crash, and the system releases the directory's lock only then.
    """

    def __init__(self) -> None:
        self.on_stop: Callable[[], None] = lambda: None
        self._deadline: threading.Timer | None = None
        self._unwinding = False
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, self._unwind)

    def begin(self) -> None:
        """For a server that takes the signals itself while it runs, and raises them again after."""
        self.on_stop()
        if self._deadline is None:
            self._deadline = threading.Timer(DEADLINE_SECONDS, _end_now)
            self._deadline.daemon = True
            self._deadline.start()

    def _unwind(self, *_: object) -> None:
        if self._unwinding:
            _end_now()
        self._unwinding = True
        self.begin()
        sys.exit(0)


def _end_now() -> None:
    _log.warning("Stopping with work still under way. The next start takes it up.")
    os._exit(1)
