"""Numbers the storage operations that a thread makes, and fails the chosen one."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass

_current = threading.local()


@dataclass(frozen=True)
class Step:
    label: str
    # Whether it changes what a restart would find. A statement inside a transaction does not.
    durable: bool


class Outage:
    """Fails the first step that `strikes(number, step)`, before or `after` it takes effect.

    A `lasting` one fails every later step too, as if the process had died there.
    """

    def __init__(self, strikes=lambda number, step: False, *, after=False, lasting=False):
        self.steps = []
        self.struck = None
        self._strikes, self._after, self._lasting = strikes, after, lasting

    @contextmanager
    def armed(self):
        _current.outage = self
        try:
            yield self
        finally:
            _current.outage = None

    def attempt(self, step, work, error):
        if self.struck:
            if self._lasting:
                raise error
            return work()
        self.steps.append(step)
        if not self._strikes(len(self.steps) - 1, step):
            return work()
        if self._after:
            work()
        self.struck = step
        raise error


def attempt(label, work, error, *, durable=True):
    """`work()`, unless this thread's outage raises `error` in its place."""
    outage = getattr(_current, "outage", None)
    return outage.attempt(Step(label, durable), work, error) if outage else work()
