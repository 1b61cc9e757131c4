"""How the engines store a point, and what an embedded one provides for a directory of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from twincore.storage.cores.contract import (
    MAX_PASSAGES,
    TERM_SPACE,
    CoreError,
    Hits,
    Label,
    Point,
    Query,
    Search,
    memory_key,
)

PAYLOAD = ("scope", "memory", "version", "key")
# Milvus refuses an empty sparse vector. No query can name this term.
NO_TERMS = {TERM_SPACE: 1.0}
# JSON that a shard hands out when it flushes, and checks its files against when it reopens.
Seal = dict[str, Any]


class Shard(Protocol):
    """Not thread-safe. With no seal it is created; with one it is opened, or raises if damaged."""

    def __init__(self, path: Path, dimension: int, seal: Seal | None) -> None: ...

    def add(self, points: Sequence[Point]) -> None: ...

    def delete(self, scope: str, keys: Sequence[int] | None) -> int:
        """Delete those memories, or with None the whole scope. Returns the points deleted."""

    def search(self, search: Search, queries: Sequence[Query]) -> list[Hits]: ...

    def labels(self) -> Iterator[list[Label]]:
        """Every point's label, in pages. Searches may run between pages; changes may not."""

    def points(self, scope: str | None = None) -> Iterator[list[Point]]:
        """Every well-formed point, or those of one scope, paged like `labels`."""

    def flush(self) -> Seal: ...

    def close(self) -> None: ...


def payload(point: Point) -> dict[str, Any]:
    return {name: getattr(point, name) for name in PAYLOAD}


def label(point_id: object, fields: Mapping[str, Any]) -> Label:
    """A stored point's scope, memory and version, with version -1 unless `payload` made it."""
    scope, memory, version = fields.get("scope"), fields.get("memory"), fields.get("version")
    if (
        fields.keys() == set(PAYLOAD)
        and isinstance(scope, str)
        and isinstance(memory, str)
        and isinstance(version, int)
        and isinstance(point_id, int)
        and fields["key"] == memory_key(memory)
        and 0 <= point_id - fields["key"] < MAX_PASSAGES
    ):
        return scope, memory, version
    # A stranger's fields may hold anything, so they are not passed on.
    return "", f"point-{point_id}", -1


def point_of(point_id: Any, fields: Mapping[str, Any] | None, vectors: Any) -> Point | None:
    """From a record of Qdrant's, unless it is malformed."""
    scope, memory, version = label(point_id, fields or {})
    if version < 0 or "dense" not in (vectors or {}):
        return None
    sparse = vectors.get("terms")
    terms = dict(zip(sparse.indices, sparse.values, strict=True)) if sparse else {}
    dense = np.array(vectors["dense"], dtype=np.float32)
    return Point(scope, memory, version, point_id - memory_key(memory), dense, terms)


def one_of(field: str, numbers: Iterable[int]) -> str:
    """A Milvus filter. It names only integers, so nothing is ever quoted."""
    return f"{field} in {[int(number) for number in numbers]}"


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    """Turn any failure into a `CoreError` without its message, which may quote a vector."""
    try:
        yield
    except CoreError:
        raise
    except BaseException as error:
        # A Rust panic arrives as a BaseException whose class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = error.strerror if isinstance(error, OSError) else None
        raise CoreError(f"the core could not {doing}: {cause or type(error).__name__}") from None
