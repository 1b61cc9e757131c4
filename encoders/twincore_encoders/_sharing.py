"""Let one pass of a model serve whoever reads the very same pieces next."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import NDArray

# Hidden states are as large as a vector for each piece and layer, so only so many are kept.
_MOST_STATE_BYTES = 2**24


class Vectors:
    """Each is kept under its model and all of that model's input, so no other text can get it."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, NDArray[np.float32]] | None = {}
        self._room = _MOST_STATE_BYTES

    def get(self, key: Hashable) -> NDArray[np.float32] | None:
        kept = self._kept
        return None if kept is None else kept.get(key)

    def put(self, key: Hashable, vector: NDArray[np.float32]) -> None:
        if (kept := self._kept) is not None:
            kept[key] = vector

    def offer(self, key: Hashable, states: NDArray[np.float32]) -> None:
        """Keep them while there is room."""
        if self._kept is not None and states.nbytes <= self._room:
            self._room -= states.nbytes
            self.put(key, states)

    def close(self) -> None:
        """A thread may still hold a copy of the context. It now finds and keeps nothing."""
        self._kept = None


_NONE = Vectors()
_NONE.close()
_vectors: ContextVar[Vectors] = ContextVar("vectors", default=_NONE)


@contextmanager
def sharing() -> Iterator[None]:
    """In this block, `embed` and `states` reuse what `states` has run through every layer.

    The results are the same, bit for bit. What is kept for this is dropped when the block ends.
    `embed` keeps nothing, since one block may embed all that is stored.
    """
    vectors = Vectors()
    token = _vectors.set(vectors)
    try:
        yield
    finally:
        vectors.close()
        _vectors.reset(token)


def shared() -> Vectors:
    return _vectors.get()
