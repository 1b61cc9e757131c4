"""The user core, on a Qdrant server. docs/servers.md lists what it assumes of the server."""

import math
import ssl
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from twincore.storage.cores._remote import ORIGIN, PAGE, WATERMARK, Failure, Note, RemoteCore
from twincore.storage.cores._shard import label, payload, point_of
from twincore.storage.cores.contract import Hits, Label, Point, Query, Search

# A write is searchable once it returns, and replicas apply writes in one leader's order.
_WRITE: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.STRONG}
_INDEXES: dict[str, Any] = {
    "scope": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True),
    "key": models.IntegerIndexParams(
        type=models.IntegerIndexType.INTEGER, lookup=True, range=False
    ),
}


class QdrantServer(RemoteCore):
    """All subjects share one collection, with a tenant index on the scope."""

    server = "Qdrant"
    least_version = (1, 11)  # for the tenant index
    residue = (
        (
            "user core",
            "rotated vectors, keyed term hashes and the random ids of the subject and their "
            "memories, marked as deleted, until Qdrant rewrites their segment",
            "Qdrant rewrites segments in the background, and passes over very small ones. No "
            "search returns them, and they hold no text.",
        ),
        (
            "user core",
            "the same in Qdrant's write-ahead log, until later writes displace them, and in any "
            "snapshot taken before the purge",
            "Qdrant has no call that empties its log, and snapshots are the operator's to delete.",
        ),
    )

    _client: QdrantClient

    def _connect(self) -> None:
        if self._client:
            return
        endpoint = self._endpoint
        self._client = QdrantClient(
            url=endpoint.url,
            port=None,
            # As `api_key`, it would draw a warning on a private network without TLS.
            headers={"api-key": endpoint.secret} if endpoint.secret else None,
            timeout=math.ceil(endpoint.timeout_seconds),
            verify=ssl.create_default_context(cafile=endpoint.ca_file),
            check_compatibility=False,
            # Otherwise the client walks every vector, looking for text to embed.
            cloud_inference=True,
            # A proxy named in the environment is not a service that the operator configured.
            trust_env=False,
        )

    def _version(self) -> str:
        return self._client.info().version

    def _diagnose(self, error: Exception) -> Failure:
        if isinstance(error, ResponseHandlingException):
            error = error.source
        if isinstance(error, UnexpectedResponse):
            if error.status_code in (401, 403):
                return Failure("it refused the key")
            # 404 and 409: another process is dropping or creating the collection.
            status = error.status_code or 0
            return Failure(f"HTTP {status}", status in (404, 408, 409, 429) or status >= 500)
        if isinstance(error, ResourceExhaustedResponse):
            return Failure("HTTP 429", may_pass=True)
        if isinstance(error, httpx.TimeoutException | TimeoutError):
            return Failure("it did not answer in time", may_pass=True)
        if isinstance(error, httpx.TransportError):
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                return Failure("its certificate is not trusted")
            return Failure("it cannot be reached", may_pass=True)
        return Failure(type(error).__name__)

    def _exists(self) -> bool:
        return self._client.collection_exists(self._name)

    def _create(self) -> None:
        dense = models.VectorParams(
            size=self._dimension, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16
        )
        try:
            self._client.create_collection(
                self._name,
                vectors_config={"dense": dense},
                sparse_vectors_config={"terms": models.SparseVectorParams()},
                # Searches are exact scans of one subject, so no graph is built.
                hnsw_config=models.HnswConfigDiff(m=0, payload_m=0),
                # By default a segment keeps its deleted points until they are a fifth of it.
                optimizers_config=models.OptimizersConfigDiff(
                    deleted_threshold=1e-9, vacuum_min_vector_number=100
                ),
            )
        except UnexpectedResponse:
            if not self._exists():
                raise

    def _stored_dimension(self) -> int | None:
        vectors = self._client.get_collection(self._name).config.params.vectors
        return vectors["dense"].size if isinstance(vectors, dict) and "dense" in vectors else None

    def _complete(self) -> None:
        present = self._client.get_collection(self._name).payload_schema
        for name, index in _INDEXES.items():
            if name not in present:
                self._client.create_payload_index(self._name, name, index, **_WRITE)

    def _drop(self) -> None:
        self._client.delete_collection(self._name)

    def _notes(self) -> dict[int, Note]:
        records = self._client.retrieve(self._name, [ORIGIN, WATERMARK])
        stored = {int(record.id): record.payload for record in records if record.payload}
        return {point_id: Note(note["origin"], note["mark"]) for point_id, note in stored.items()}

    def _write_note(self, point_id: int, note: Note) -> None:
        fields = {"origin": note.origin, "mark": note.watermark}
        point = models.PointStruct(id=point_id, vector={}, payload=fields)
        self._client.upsert(self._name, [point], **_WRITE)

    def _upsert(self, points: Sequence[Point]) -> None:
        page = [
            models.PointStruct(
                id=p.id,
                vector={"dense": p.vector.tolist(), "terms": _sparse(p.terms)},
                payload=payload(p),
            )
            for p in points
        ]
        _applied(self._client.upsert(self._name, page, **_WRITE))

    def _trim(self, keys: Sequence[int], kept: Sequence[int]) -> None:
        stale = models.Filter(
            must=[_among(keys)], must_not=[models.HasIdCondition(has_id=list(kept))]
        )
        _applied(self._client.delete(self._name, stale, **_WRITE))

    def _delete(self, scope: str, keys: Sequence[int] | None) -> None:
        _applied(self._client.delete(self._name, _filter(scope, keys), **_WRITE))

    def _count(self, scope: str) -> int:
        return self._client.count(self._name, _filter(scope, None), exact=True).count

    def _query(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        chosen = _filter(search.scope, search.among)
        requests = [
            models.QueryRequest(
                query=query if isinstance(query, list) else _sparse(query),
                using=search.using,
                filter=chosen,
                limit=search.limit,
                params=models.SearchParams(exact=True) if search.using == "dense" else None,
                with_payload=False,
            )
            for query in queries
        ]
        return [
            Hits.of([int(hit.id) for hit in answer.points], [hit.score for hit in answer.points])
            for answer in self._client.query_batch_points(self._name, requests)
        ]

    def points(self, scope: str) -> list[Point]:
        def page(cursor: Any) -> tuple[list[models.Record], Any]:
            chosen = _filter(scope, None)
            return self._client.scroll(self._name, chosen, PAGE, offset=cursor, with_vectors=True)

        found, cursor = list[Point](), None
        while True:
            records, cursor = self._call("read its points", partial(page, cursor))
            found += filter(None, (point_of(one.id, one.payload, one.vector) for one in records))
            if cursor is None:
                return found

    def _labels(self, keys: Sequence[int] | None, cursor: Any) -> tuple[dict[object, Label], Any]:
        chosen = None if keys is None else models.Filter(must=[_among(keys)])
        records, cursor = self._client.scroll(self._name, chosen, limit=PAGE, offset=cursor)
        return {record.id: label(record.id, record.payload or {}) for record in records}, cursor

    def _seal(self) -> None:
        """Qdrant marks a deletion in the point's own segment."""

    def _compact(self) -> None:
        """There is nothing to ask for: the collection's thresholds make each deletion count."""


def _applied(result: models.UpdateResult) -> None:
    """A busy server stops waiting and answers 200 with the change still in its queue."""
    if result.status != models.UpdateStatus.COMPLETED:
        raise TimeoutError


def _filter(scope: str, keys: Sequence[int] | None) -> models.Filter:
    mine = models.FieldCondition(key="scope", match=models.MatchValue(value=scope))
    return models.Filter(must=[mine] if keys is None else [mine, _among(keys)])


def _among(keys: Sequence[int]) -> models.FieldCondition:
    return models.FieldCondition(key="key", match=models.MatchAny(any=[int(key) for key in keys]))


def _sparse(weights: Mapping[int, float]) -> models.SparseVector:
    terms = sorted(weights)
    return models.SparseVector(indices=terms, values=[weights[term] for term in terms])
