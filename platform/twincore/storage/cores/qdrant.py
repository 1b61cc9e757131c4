"""The user core, on Qdrant Edge."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from twincore.storage.cores._embedded import EmbeddedCore
from twincore.storage.cores._shard import Seal, Shard, label, payload, point_of
from twincore.storage.cores.contract import CoreError, Hits, Label, Point, Query, Search

# A vacuum rewrites one shard, so more shards bound it better; each costs a thread and a flush.
SHARDS = 32
# The engine holds the GIL, so bulk work goes in pages of a few milliseconds.
_PAGE = 128


class QdrantCore(EmbeddedCore):
    """Subjects are spread over a fixed number of shards."""

    def _shard_name(self, scope: str) -> str:
        return f"{zlib.crc32(scope.encode()) % SHARDS:02}"

    def _shard_type(self) -> type[Shard]:
        return _QdrantShard


class _QdrantShard:
    def __init__(self, path: Path, dimension: int, seal: Seal | None) -> None:
        self._path = path
        if seal is None:
            self._engine = edge.EdgeShard.create(str(path), _config(dimension))
            for name, index in (
                ("scope", edge.KeywordIndexParams(is_tenant=True)),
                ("key", edge.IntegerIndexParams(lookup=True, range=False)),
            ):
                self._engine.update(edge.UpdateOperation.create_field_index(name, index))
            return
        # The engine would recreate most missing files empty, and carry on.
        sizes = self._sizes()
        if any(sizes.get(name, -1) < size for name, size in seal["files"].items()):
            raise CoreError("a shard has lost a file")
        self._engine = edge.EdgeShard.load(str(path))
        if self._engine.count(edge.CountRequest()) < seal["points"]:
            self._engine.close()
            raise CoreError("a shard has lost points")

    def add(self, points: Sequence[Point]) -> None:
        page = [
            edge.Point(p.id, {"dense": p.vector.tolist(), "terms": _sparse(p.terms)}, payload(p))
            for p in points
        ]
        self._engine.update(edge.UpdateOperation.upsert_points(page))

    def delete(self, scope: str, keys: Sequence[int] | None) -> int:
        chosen = _filter(scope, keys)
        count = self._engine.count(edge.CountRequest(filter=chosen))
        if count:
            self._engine.update(edge.UpdateOperation.delete_points_by_filter(chosen))
        return count

    def search(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        chosen, answers = _filter(search.scope, search.among), []
        for query in queries:
            vector = query if isinstance(query, list) else _sparse(query)
            nearest = edge.Query.Nearest(vector, search.using)
            request = edge.SearchRequest(nearest, search.limit, filter=chosen)
            found: list[Any] = self._engine.search(request)
            answers.append(Hits.of([hit.id for hit in found], [hit.score for hit in found]))
        return answers

    def labels(self) -> Iterator[list[Label]]:
        for page in self._scroll(None, with_vector=False):
            yield [label(record.id, record.payload or {}) for record in page]

    def points(self, scope: str | None = None) -> Iterator[list[Point]]:
        for page in self._scroll(scope, with_vector=True):
            yield [*filter(None, (point_of(r.id, r.payload, r.vector) for r in page))]

    def flush(self) -> Seal:
        self._engine.flush()
        return {"files": self._sizes(), "points": self._engine.count(edge.CountRequest())}

    def close(self) -> None:
        self._engine.close()

    def _scroll(self, scope: str | None, *, with_vector: bool) -> Iterator[list[edge.Record]]:
        offset, chosen = None, None if scope is None else _filter(scope, None)
        while True:
            request = edge.ScrollRequest(
                offset, _PAGE, filter=chosen, with_payload=True, with_vector=with_vector
            )
            page, offset = self._engine.scroll(request)
            yield page
            if offset is None:
                return

    def _sizes(self) -> dict[str, int]:
        """Each file's least sound size: data files only grow, while JSON is rewritten."""
        return {
            path.relative_to(self._path).as_posix(): (
                0 if path.suffix == ".json" else path.stat().st_size
            )
            for path in self._path.rglob("*")
            # Loading a shard folds its journals into the files beside them, and removes them.
            if path.is_file() and "journal" not in path.name
        }


def _config(dimension: int) -> edge.EdgeConfig:
    return edge.EdgeConfig(
        # Vectors are unit length, and Cosine would renormalise them on every copy. Half
        # precision halves the memory, and moves a similarity by about 0.0001.
        vectors={
            "dense": edge.EdgeVectorParams(
                dimension,
                edge.Distance.Dot,
                datatype=edge.VectorStorageDatatype.Float16,
                # Otherwise each shard pages in a whole 32 MB chunk, however little of it is used.
                memory=edge.Memory.Cold,
            )
        },
        # Always read a term's postings, never scan the scope's points.
        sparse_vectors={"terms": edge.EdgeSparseVectorParams(full_scan_threshold=0)},
        # Searches are exact scans of one subject; building HNSW would freeze Python for seconds.
        optimizers=edge.EdgeOptimizersConfig(indexing_threshold=0, default_segment_number=1),
        max_search_threads=1,
        # The ledger is the log. The engine's own would keep erased vectors.
        wal_enabled=False,
    )


def _filter(scope: str, keys: Sequence[int] | None) -> edge.Filter:
    must: list[Any] = [edge.FieldCondition("scope", edge.MatchValue(scope))]
    if keys is not None:
        must.append(edge.FieldCondition("key", edge.MatchAny(list(keys))))
    return edge.Filter(must=must)


def _sparse(weights: Mapping[int, float]) -> edge.SparseVector:
    terms = sorted(weights)
    return edge.SparseVector(terms, [weights[term] for term in terms])
