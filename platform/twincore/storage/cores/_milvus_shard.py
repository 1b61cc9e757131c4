"""One tenant's Milvus Lite database."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from milvus_lite import CollectionSchema, DataType, FieldSchema, MilvusLite
from milvus_lite.analyzer.sparse import bytes_to_sparse

from twincore.storage.cores._shard import NO_TERMS, PAYLOAD, Seal, label, one_of, payload
from twincore.storage.cores.contract import CoreError, Hits, Label, Point, Query, Search
from twincore.storage.database import chunks
from twincore.storage.files import sync

_PAGE = 1024
# Rows that are not yet in a segment are slow to search and to filter.
_MAX_PENDING = 512


class MilvusShard:
    """Two collections share the point ids.

    The engine converts every column of every hit to Python objects, so keyword hits would
    otherwise pay for a dense vector each.
    """

    def __init__(self, path: Path, dimension: int, seal: Seal | None) -> None:
        self._path = path
        self._pending = 0
        self._synced: set[Path] = set()
        if seal is not None:
            self._check_files(seal)
        self._database = MilvusLite(str(path))
        try:
            if seal is None:
                for name, schema in _schemas(dimension).items():
                    self._database.create_collection(name, schema)
            self._dense = self._database.get_collection("dense")
            self._terms = self._database.get_collection("terms")
            self._dense.load()
            self._terms.load()
        except BaseException:
            self._database.close()
            raise

    def add(self, points: Sequence[Point]) -> None:
        for page in chunks(points, _PAGE):
            self._terms.insert(
                [{"id": p.id, "terms": dict(p.terms or NO_TERMS), **payload(p)} for p in page]
            )
            self._dense.insert(
                [{"id": p.id, "key": p.key, "dense": p.vector.tolist()} for p in page]
            )
            self._pending += len(page)
            if self._pending >= _MAX_PENDING:
                self._settle()

    def delete(self, scope: str, keys: Sequence[int] | None) -> int:
        # Rows enter `terms` first and leave it last, so it names them all, even after a crash.
        ids = [row["id"] for row in self._terms.query(_among(keys), output_fields=["id"])]
        self._dense.delete(ids)
        self._terms.delete(ids)
        self._pending += len(ids)
        return len(ids)

    def search(self, search: Search, queries: Sequence[Query]) -> list[Hits]:
        self._settle()
        collection = self._dense if search.using == "dense" else self._terms
        chosen = _among(search.among)
        answers = collection.search(
            queries, search.limit, "IP", expr=chosen, output_fields=[], anns_field=search.using
        )
        return [
            Hits.of([hit["id"] for hit in hits], [hit["distance"] for hit in hits])
            for hits in answers
        ]

    def labels(self) -> Iterator[list[Label]]:
        dense = {row["id"] for row in self._dense.query(output_fields=["id"])}
        rows = {row["id"]: row for row in self._terms.query(output_fields=list(PAYLOAD))}
        whole = dense & rows.keys()
        yield [_label(rows[i]) if i in whole else label(i, {}) for i in dense | rows.keys()]

    def points(self, scope: str | None = None) -> Iterator[list[Point]]:
        """A shard holds one scope."""
        self._settle()
        ids = [row["id"] for row in self._terms.query(output_fields=["id"])]
        # Each query walks every row, so a fixed page size would make this quadratic.
        for page in chunks(ids, max(_PAGE, len(ids) // 32)):
            chosen = one_of("id", page)
            dense = {row["id"]: row["dense"] for row in self._dense.query(chosen)}
            yield [
                Point(
                    *_label(row),
                    row["id"] - row["key"],
                    np.array(dense[row["id"]], dtype=np.float32),
                    bytes_to_sparse(row["terms"]),
                )
                for row in self._terms.query(chosen)
                if row["id"] in dense and _label(row)[2] >= 0
            ]

    def flush(self) -> Seal:
        self._settle()
        # The engine syncs its manifest but not the segments that the manifest names.
        segments = set(self._path.rglob("*.parquet"))
        fresh = segments - self._synced
        for path in (*fresh, *{up for p in fresh for up in p.parents if self._path in up.parents}):
            with suppress(FileNotFoundError):  # merged away in the background
                sync(path)
        self._synced = segments
        return {name: self._manifest(name).get("current_seq", 0) for name in ("dense", "terms")}

    def close(self) -> None:
        self._database.close()

    def _settle(self) -> None:
        self._terms.flush()
        self._dense.flush()
        self._pending = 0

    def _manifest(self, name: str) -> dict[str, Any]:
        path = self._path / "collections" / name / "manifest.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _check_files(self, seal: Seal) -> None:
        """The engine would skip a missing segment, or fall back to an older manifest, silently."""
        for name, sequence in seal.items():
            manifest = self._manifest(name)
            folder = self._path / "collections" / name / "partitions"
            if manifest.get("current_seq", 0) < sequence or not all(
                (folder / partition / file).is_file()
                for partition, files in manifest.get("partitions", {}).items()
                for file in (*files["data_files"], *files["delta_files"])
            ):
                raise CoreError("a shard has lost a file")


def _schemas(dimension: int) -> dict[str, Any]:
    def numbers() -> list[Any]:
        primary = FieldSchema("id", DataType.INT64, is_primary=True)
        return [primary, FieldSchema("key", DataType.INT64)]

    terms = [
        FieldSchema("scope", DataType.VARCHAR, max_length=256),
        FieldSchema("memory", DataType.VARCHAR, max_length=256),
        FieldSchema("version", DataType.INT64),
        FieldSchema("terms", DataType.SPARSE_FLOAT_VECTOR),
    ]
    dense = FieldSchema("dense", DataType.FLOAT_VECTOR, dim=dimension)
    return {
        "dense": CollectionSchema([*numbers(), dense]),
        "terms": CollectionSchema([*numbers(), *terms]),
    }


def _among(keys: Sequence[int] | None) -> str | None:
    return None if keys is None else one_of("key", keys)


def _label(row: Mapping[str, Any]) -> Label:
    return label(row["id"], {name: row.get(name) for name in PAYLOAD})
