"""Loops over a long text that pause every few milliseconds."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from twincore_encoders import pause

_T = TypeVar("_T")
_ITEMS = 128
# The characters that one search may pass over.
STRIDE = 8192


def paced(items: Iterable[_T]) -> Iterator[_T]:
    """For items that each take some microseconds."""
    for count, item in enumerate(items, 1):
        if not count % _ITEMS:
            pause()
        yield item


def strides(text: str) -> Iterator[int]:
    """Where each stride of a text starts."""
    for start in range(0, len(text), STRIDE):
        if start:
            pause()
        yield start
