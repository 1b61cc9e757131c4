"""A cold memory's points, sealed under its user's key, so that waking needs no model."""

import hashlib
import json
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from twincore.engine.embedding import Identity
from twincore.storage.cores.contract import Point
from twincore.storage.owner import Owner
from twincore.storage.tables.catalogue import Row
from twincore.storage.tables.tiers import Vectors
from twincore_audit import Tampered

# Of the layout below, and of what a point means. Raise it with the cores' own.
_FORMAT = 1
# A point's dimension and its number of terms. Its vector follows at half precision, as Qdrant
# stores it, and then its terms and their weights.
_SIZES = struct.Struct("<2I")


def embedder_digest(identity: Identity, filling: str) -> str:
    named = json.dumps([_FORMAT, identity.dump()]) + filling
    return hashlib.sha256(named.encode()).hexdigest()[:32]


def _context(row: Row, embedder: str) -> bytes:
    return f"cold {row.id} {row.version} {embedder}".encode()


def by_memory(points: Iterable[Point]) -> dict[tuple[str, int], list[Point]]:
    """By id and version, in order. One that lacks a passage before its last is left out."""
    found = defaultdict(list)
    for point in sorted(points, key=lambda point: point.passage):
        found[point.memory, point.version].append(point)
    return {name: own for name, own in found.items() if own[-1].passage == len(own) - 1}


def seal(owner: Owner, row: Row, embedder: str, points: Sequence[Point]) -> Vectors:
    """With no points, waking embeds the memory again."""
    if not points:
        return Vectors(row.id, owner.id, 0, "", b"")
    parts = []
    for point in points:
        parts += [
            _SIZES.pack(len(point.vector), len(point.terms)),
            point.vector.astype("<f2").tobytes(),
            np.array([*point.terms], "<u4").tobytes(),
            np.array([*point.terms.values()], "<f4").tobytes(),
        ]
    sealed = owner.seal_key.seal(b"".join(parts), _context(row, embedder))
    return Vectors(row.id, owner.id, len(points), embedder, sealed)


def unseal(owner: Owner, row: Row, vectors: Vectors) -> list[Point] | None:
    """None if they are damaged, or are not this version's."""
    try:
        plain = owner.seal_key.open(vectors.sealed, _context(row, vectors.embedder))
    except Tampered:
        return None
    points: list[Point] = []
    at = 0
    while at < len(plain):
        dimension, count = _SIZES.unpack_from(plain, at)
        at, arrays = at + _SIZES.size, []
        for dtype, size in (("<f2", dimension), ("<u4", count), ("<f4", count)):
            arrays.append(np.frombuffer(plain, dtype, size, at))
            at += arrays[-1].nbytes
        dense, terms, weights = arrays
        weighted = dict(zip(terms.tolist(), weights.tolist(), strict=True))
        points.append(
            Point(owner.id, row.id, row.version, len(points), dense.astype("f4"), weighted)
        )
    return points
