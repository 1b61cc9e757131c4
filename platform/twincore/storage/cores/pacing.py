"""Long work on points, done in steps so that other requests get in between."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def give_way() -> None:
    """Locks are not fair, the GIL included: without a pause a thread takes one straight back."""
    time.sleep(0.0005)


def paced(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), size):
        if start:
            give_way()
        yield items[start : start + size]
