"""What keeps a core's files from being read without the scope's secret.

Neither step is encryption: similarities and term counts within a scope survive, which is why
erasure also purges the files. Changing either means raising the cores' `FORMAT`, and that
of `engine/cold.py`.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from twincore.storage.cores.contract import TERM_SPACE

_ROUNDS = 3


def rotate(secret: bytes, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply the secret's orthogonal transform to the last axis. Inner products are kept.

    Each round shuffles the coordinates, flips signs, and mixes them with the Hartley transform.
    All choices come from SHAKE-256, so no random generator's version matters, and there is no
    matrix to build or to cache: a scope not seen lately costs the same as any other.
    """
    size = vectors.shape[-1]
    stream = hashlib.shake_256(b"twincore rotation 1\0" + secret).digest(_ROUNDS * size * 8)
    draws = np.frombuffer(stream, dtype="<u8").reshape(_ROUNDS, size)
    # The position in the low bits makes every sort key distinct, so any sort gives one order.
    orders = np.argsort(draws >> 16 << 16 | np.arange(size, dtype=np.uint64), axis=1)
    signs = 1.0 - 2.0 * (draws & 1)
    mixed = vectors.astype(np.float64)
    for order, sign in zip(orders, signs, strict=True):
        spectrum = np.fft.fft(mixed[..., order] * sign, norm="ortho")
        mixed = spectrum.real - spectrum.imag
    return mixed.astype(np.float32)


def hash_terms(secret: bytes, terms: Iterable[str]) -> list[int]:
    key = hashlib.sha256(b"twincore terms 1\0" + secret).digest()
    keyed = hashlib.blake2s(key=key, digest_size=8)
    hashes = []
    for term in terms:
        state = keyed.copy()
        state.update(term.encode())
        hashes.append(int.from_bytes(state.digest()) % TERM_SPACE)
    return hashes
