"""The system core, on a Milvus server. docs/servers.md lists what it assumes of the server."""

import hashlib
import socket
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import grpc  # type: ignore[import-untyped]

from twincore.storage.cores._pymilvus import DataType, ErrorCode, MilvusClient, MilvusException
from twincore.storage.cores._remote import (
    MAX_ID_BYTES,
    ORIGIN,
    PAGE,
    WATERMARK,
    Failure,
    Note,
    RemoteCore,
)
from twincore.storage.cores._shard import NO_TERMS, PAYLOAD, label, one_of, payload
from twincore.storage.cores.contract import Hits, Label, Point, Query, Search

_INDEXES = {"dense": "FLAT", "terms": "SPARSE_INVERTED_INDEX"}
_CHANNEL = {
    # By default gRPC waits up to two minutes before it tries a restarted server again.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.use_local_subchannel_pool": 1,
    # A server with gRPC's default policy hangs up on a client that pings it while idle.
    "grpc.keepalive_permit_without_calls": 0,
    # A proxy named in the environment is not a service that the operator configured.
    "grpc.enable_http_proxy": 0,
}


class MilvusServer(RemoteCore):
    """All tenants share one collection, partitioned by a digest of the scope."""

    server = "Milvus"
    least_version = (2, 4)  # for sparse vectors
    residue = (
        (
            "system core",
            "rotated vectors, keyed term hashes and the random ids of the tenant and its "
            "memories, marked as deleted, until Milvus compacts their segment and collects the "
            "old files",
            "A scheduled job asks for a compaction, but Milvus chooses the segments and the time. "
            "No search returns them, and they hold no text.",
        ),
        (
            "system core",
            "the same in Milvus's write-ahead log, until its retention ends, and in any backup "
            "taken before the purge",
            "The log's retention and the backups are the operator's to set.",
        ),
    )

    @property
    def _timed(self) -> dict[str, Any]:
        return {"timeout": self._endpoint.timeout_seconds}

    @property
    def _fresh(self) -> dict[str, Any]:
        """At the default level a read may miss the last few seconds of writes."""
        return {"consistency_level": "Strong", **self._timed}

    def _connect(self) -> None:
        endpoint, url = self._endpoint, urlsplit(self._endpoint.url)
        # pymilvus spends its whole timeout on a server that is plainly down.
        port = url.port or (443 if url.scheme == "https" else 19530)
        socket.create_connection((url.hostname, port), endpoint.timeout_seconds).close()
        if self._client is None:
            self._client = MilvusClient(
                endpoint.url,
                token=endpoint.secret or "",
                # Its `ca_pem_path` is ignored unless a client certificate comes with it.
                server_pem_path=str(endpoint.ca_file or ""),
                dedicated=True,
                grpc_options=_CHANNEL,
                **self._timed,
            )

    def _version(self) -> str:
        return str(self._client.get_server_version(**self._timed))

    def _diagnose(self, error: Exception) -> Failure:
        cause: BaseException | None = error
        seen = set()
        # pymilvus raises some errors from themselves.
        while cause is not None and id(cause) not in seen and not isinstance(cause, grpc.RpcError):
            seen.add(id(cause))
            cause = cause.__cause__
        status = cause.code().name if isinstance(cause, grpc.Call) else None
        if status in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            return Failure("it refused the token")
        if isinstance(cause, grpc.Call) and "CERTIFICATE_VERIFY_FAILED" in (cause.details() or ""):
            return Failure("its certificate is not trusted")
        if status == "DEADLINE_EXCEEDED" or isinstance(error, TimeoutError):
            return Failure("it did not answer in time", may_pass=True)
        if status == "UNAVAILABLE" or isinstance(error, OSError):
            return Failure("it cannot be reached", may_pass=True)
        if status is None and isinstance(error, MilvusException):
            # Such as a collection that is not loaded yet after a restart.
            code = f"error {int(error.code)}" if isinstance(error.code, int) else "an error"
            return Failure(code, may_pass=True)
        return Failure(status or type(error).__name__)

    def _exists(self) -> bool:
        return bool(self._client.has_collection(self._name, **self._timed))

    def _create(self) -> None:
        schema = MilvusClient.create_schema(auto_id=False, enable_dynamic_field=False)
        schema.add_field("id", DataType.INT64, is_primary=True)
        schema.add_field("tenant", DataType.VARCHAR, max_length=64, is_partition_key=True)
        for name in ("scope", "memory"):
            schema.add_field(name, DataType.VARCHAR, max_length=MAX_ID_BYTES)
        for name in ("version", "key"):
            schema.add_field(name, DataType.INT64)
        schema.add_field("dense", DataType.FLOAT_VECTOR, dim=self._dimension)
        schema.add_field("terms", DataType.SPARSE_FLOAT_VECTOR)
        # A delete by filter finds its rows at the collection's own level.
        self._client.create_collection(self._name, schema=schema, **self._fresh)

    def _stored_dimension(self) -> int | None:
        fields = self._client.describe_collection(self._name, **self._timed)["fields"]
        return next((int(f["params"]["dim"]) for f in fields if f["name"] == "dense"), None)

    def _complete(self) -> None:
        for field, kind in _INDEXES.items():
            if not self._client.list_indexes(self._name, field, **self._timed):
                index = MilvusClient.prepare_index_params()
                index.add_index(field, index_type=kind, index_name=field, metric_type="IP")
                self._client.create_index(self._name, index, **self._timed)
        self._client.load_collection(self._name, **self._timed)

    def _drop(self) -> None:
        self._client.drop_collection(self._name, **self._timed)

    def _notes(self) -> dict[int, Note]:
        rows = self._client.query(
            self._name, one_of("id", [ORIGIN, WATERMARK]), ["memory", "version"], **self._fresh
        )
        return {row["id"]: Note(row["memory"], row["version"]) for row in rows}

    def _write_note(self, point_id: int, note: Note) -> None:
        # No scope's digest is empty, so no search or deletion reaches a note.
        row = {"id": point_id, "tenant": "", "scope": "", "key": -1, "terms": NO_TERMS}
        row |= {"memory": note.origin, "version": note.watermark, "dense": [0.0] * self._dimension}
        self._client.upsert(self._name, [row], **self._timed)

    def _upsert(self, points: Sequence[Point]) -> None:
        rows = [
            {
                "id": p.id,
                "tenant": _digest(p.scope),
                "dense": p.vector.tolist(),
                "terms": dict(p.terms or NO_TERMS),
                **payload(p),
            }
            for p in points
        ]
        self._client.upsert(self._name, rows, **self._timed)

    def _trim(self, keys: Sequence[int], kept: Sequence[int]) -> None:
        stale = f"{one_of('key', keys)} and not ({one_of('id', kept)})"
        self._client.delete(self._name, filter=stale, **self._fresh)

    def _delete(self, scope: str, keys: Sequence[int] | None) -> None:
        self._client.delete(self._name, filter=_filter(scope, keys), **self._fresh)

    def _count(self, scope: str) -> int:
        rows = self._client.query(self._name, _filter(scope, None), ["count(*)"], **self._fresh)
        return int(rows[0]["count(*)"])

    def _query(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        answers = self._client.search(
            self._name,
            queries,
            filter=_filter(search.scope, search.among),
            limit=search.limit,
            output_fields=["id"],
            search_params={"metric_type": "IP"},
            anns_field=search.using,
            **self._fresh,
        )
        return [Hits.of(hits.ids, hits.distances) for hits in answers]

    def _labels(self, keys: Sequence[int] | None, cursor: Any) -> tuple[dict[object, Label], Any]:
        fields, chosen = ["tenant", *PAYLOAD], [] if keys is None else [one_of("key", keys)]
        if cursor is not None:
            chosen.append(f"id > {int(cursor)}")
        elif chosen:
            # Nearly every lookup fits one answer, where an iterator takes four calls.
            rows = self._client.query(self._name, chosen[0], fields, limit=PAGE, **self._fresh)
            if len(rows) < PAGE:
                return {row["id"]: _label(row) for row in rows}, None
        # Only an iterator's pages come in id order. One for each page lets any page be retried.
        pages = self._client.query_iterator(
            self._name,
            batch_size=PAGE,
            filter=" and ".join(chosen),
            output_fields=fields,
            **self._fresh,
        )
        try:
            rows = pages.next()
        finally:
            pages.close()
        labels = {row["id"]: _label(row) for row in rows}
        return labels, max((row["id"] for row in rows), default=None)

    def _seal(self) -> None:
        try:
            # With `_async` it waits until Milvus accepts the flush, and not until that ends.
            self._client.flush(self._name, _async=True, retry_on_rate_limit=False, **self._timed)
        except MilvusException as error:
            # By default Milvus takes one flush in ten seconds. The compaction job asks again.
            if error.code != ErrorCode.RATE_LIMIT:
                raise

    def _compact(self) -> None:
        self._client.compact(self._name, **self._timed)


def _digest(scope: str) -> str:
    return hashlib.sha256(scope.encode()).hexdigest()


def _filter(scope: str, keys: Sequence[int] | None) -> str:
    """The one place where text enters a filter. As hexadecimal, it has nothing to escape."""
    mine = f'tenant == "{_digest(scope)}"'
    return mine if keys is None else f"{mine} and {one_of('key', keys)}"


def _label(row: Mapping[str, Any]) -> Label:
    # No search or erasure would ever reach a row under another scope's digest.
    is_filed = row["tenant"] == _digest(row["scope"])
    return label(row["id"], {name: row[name] for name in PAYLOAD} if is_filed else {})
