"""Let long model work give way to other work, or stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_callback: ContextVar[Callable[[], None] | None] = ContextVar("pause", default=None)


@contextmanager
def pausing(callback: Callable[[], None]) -> Iterator[None]:
    """Have the work in this block call `callback` every few milliseconds.

    The callback may block. To stop the work it raises a BaseException that is not an Exception,
    which the guard would take for a recognizer's failure.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


def pause() -> None:
    """Call the callback of the enclosing `pausing`, if any. Hold no shared lock across this."""
    if (callback := _callback.get()) is not None:
        callback()
