"""What the service may ask of a core. It is kept to what Qdrant and Milvus servers can do too."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_PASSAGES = 2**20
# Milvus takes sparse dimensions below 2**32 - 1, and the last of them is reserved.
TERM_SPACE = 2**32 - 2

# A point's scope, memory and version.
Label = tuple[str, str, int]
# A dense vector, or weighted terms.
Query = list[float] | dict[int, float]


class CoreError(Exception):
    """An engine failed or refused. The message carries no caller's data."""


@dataclass(frozen=True)
class Scope:
    """A subject in the user core, or a tenant in the system core."""

    id: str
    secret: bytes = field(repr=False)


def memory_key(memory: str) -> int:
    """The number that the engines know a memory by. Memory ids are unique across scopes."""
    return int.from_bytes(hashlib.blake2b(memory.encode(), digest_size=8).digest()) >> 2


@dataclass(frozen=True, eq=False)
class Point:
    """One passage of a memory: a rotated vector and weighted keyed term hashes."""

    scope: str
    memory: str
    version: int
    passage: int
    vector: NDArray[np.float32] = field(repr=False)
    terms: Mapping[int, float] = field(repr=False)

    @property
    def key(self) -> int:
        return memory_key(self.memory)

    @property
    def id(self) -> int:
        """Consecutive from the memory's key, so a hit names its memory with no payload read."""
        return self.key + self.passage


class Hits(NamedTuple):
    """Point ids and their inner products with a query, best first."""

    ids: NDArray[np.int64]
    scores: NDArray[np.float32]

    @classmethod
    def of(cls, ids: Sequence[int] = (), scores: Sequence[float] = ()) -> "Hits":
        return cls(np.array(ids, dtype=np.int64), np.array(scores, dtype=np.float32))


class Search(NamedTuple):
    """Which of a point's two vectors to compare, among which points, and how many hits to give."""

    using: Literal["dense", "terms"]
    scope: str
    limit: int
    among: Sequence[int] | None


class Core(ABC):
    """An index that the ledger can rebuild. Thread-safe; every failure is a `CoreError`.

    A change is searchable once its call returns, and durable after the next `flush`. After a
    crash the core holds at least everything up to `watermark`, and perhaps part of what came later.
    """

    _dimension: int

    @property
    @abstractmethod
    def watermark(self) -> int:
        """The ledger index up to which the core is durable; -1 if it is new or was damaged."""

    @abstractmethod
    def put(self, points: Sequence[Point]) -> None:
        """Replace whatever each memory had. A memory's passages must come in one call."""

    @abstractmethod
    def remove(self, scope: str, memories: Sequence[str]) -> None: ...

    @abstractmethod
    def remove_scope(self, scope: str) -> int:
        """Remove every point of a scope, and return how many there were."""

    def nearest(
        self,
        scope: str,
        vector: NDArray[np.float32],
        limit: int,
        among: Sequence[int] | None = None,
    ) -> Hits:
        """Dense search. `among` narrows it to the memories with those keys, before the limit."""
        self._check_vector(vector)
        return self._answer(Search("dense", scope, limit, among), [vector.tolist()])[0]

    def match(
        self,
        scope: str,
        queries: Sequence[Mapping[int, float]],
        limit: int,
        among: Sequence[int] | None = None,
    ) -> list[Hits]:
        """Keyword search: for each query, the best points that share a term with it.

        A score is a plain inner product. The engines' own IDF would cross scopes (Qdrant) or
        vary by segment (Milvus), so weighting terms is left to the caller.
        """
        for query in queries:
            _check_terms(query)
        return self._answer(Search("terms", scope, limit, among), [dict(q) for q in queries])

    def points(self, scope: str) -> list[Point]:
        """A scope's points as they are stored, in no order. Only the user core is asked."""
        raise CoreError("this core does not give its points back")

    @abstractmethod
    def vacuum(self, scopes: Sequence[str]) -> None:
        """Afterwards nothing removed from these scopes is in any file, even after a crash."""

    @abstractmethod
    def flush(self, watermark: int) -> None:
        """Make every finished change durable, then record `watermark`."""

    @abstractmethod
    def inventory(self) -> Iterator[Label]:
        """Every point's label. A malformed point has version -1."""

    @abstractmethod
    def clear(self) -> None:
        """Drop everything, and set the watermark to -1."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _search(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        """The hits of each query. No query is empty, but there may be none."""

    def _answer(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        # An engine reads an empty filter as "everything".
        possible = search.limit > 0 and (search.among is None or len(search.among) > 0)
        asked = {at: query for at, query in enumerate(queries) if possible and query}
        found = dict(zip(asked, self._search(search, list(asked.values())), strict=True))
        return [found[at] if at in found else Hits.of() for at in range(len(queries))]

    def _check_points(self, points: Sequence[Point]) -> None:
        """Refuse what an engine would accept and later fail on."""
        for point in points:
            self._check_vector(point.vector)
            _check_terms(point.terms)
            if not 0 <= point.passage < MAX_PASSAGES or point.version < 0:
                raise CoreError("a point's passage number or version is out of range")

    def _check_vector(self, vector: NDArray[np.float32]) -> None:
        # Qdrant stores NaN, and it then outranks everything.
        if vector.shape != (self._dimension,) or not np.isfinite(vector).all():
            raise CoreError(f"a vector must have {self._dimension} finite numbers")


def _check_terms(weights: Mapping[int, float]) -> None:
    if not all(0 <= term < TERM_SPACE and 0 < w < math.inf for term, w in weights.items()):
        raise CoreError("a term must be a 32-bit hash with a finite, positive weight")
