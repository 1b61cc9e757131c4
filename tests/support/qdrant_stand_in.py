"""Serves qdrant-client's local mode over the routes that the adapter uses: DIRECTORY PORT.

Requests are parsed with the client's own models, which come from Qdrant's OpenAPI description.
"""

import json
import re
import sqlite3
import sys
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from pydantic_core import to_jsonable_python
from qdrant_client import models
from qdrant_client.local import local_collection
from qdrant_client.local.payload_filters import calculate_payload_mask
from qdrant_client.local.qdrant_local import QdrantLocal

_PATH = re.compile(r"/collections/(\w+)([\w/]*)(\?.*)?")


class Engine:
    def __init__(self, directory):
        self._local = QdrantLocal(directory, force_disable_check_same_thread=True)
        self._indexes = {}
        self.lock = threading.Lock()

    def answer(self, method, name, route, body):
        local = self._local
        exists = local.collection_exists(name)
        match method, route:
            case "GET", "/exists":
                return 200, {"exists": exists}
            case "PUT", "" if exists:
                return 409, None
            case "PUT", "":
                asked = models.CreateCollection(**body)
                return 200, local.create_collection(
                    name, vectors_config=asked.vectors, sparse_vectors_config=asked.sparse_vectors
                )
            case "DELETE", "":
                self._indexes.pop(name, None)
                return 200, exists and local.delete_collection(name)
            case _ if not exists:
                return 404, None
            case "GET", "":
                info = to_jsonable_python(local.get_collection(name))
                return 200, info | {"payload_schema": self._indexes.get(name, {})}
            case "PUT", "/index":
                asked = models.CreateFieldIndex(**body)
                index = {"data_type": asked.field_schema.type, "params": asked.field_schema}
                self._indexes.setdefault(name, {})[asked.field_name] = index | {"points": 0}
                return 200, {"operation_id": 0, "status": "completed"}
            case "PUT", "/points":
                return 200, local.upsert(name, models.PointsList(**body).points)
            case "POST", "/points":
                asked = models.PointRequest(**body)
                return 200, local.retrieve(name, asked.ids, asked.with_payload, asked.with_vector)
            case "POST", "/points/delete":
                return 200, local.delete(name, models.FilterSelector(**body))
            case "POST", "/points/count":
                return 200, local.count(name, models.CountRequest(**body).filter)
            case "POST", "/points/query/batch":
                asked = models.QueryRequestBatch(**body)
                narrowed = self._narrowed(name, asked.searches)
                return 200, narrowed.query_batch_points(name, asked.searches)
            case "POST", "/points/scroll":
                asked = models.ScrollRequest(**body)
                points, offset = local.scroll(
                    name,
                    scroll_filter=asked.filter,
                    limit=asked.limit,
                    offset=asked.offset,
                    with_payload=asked.with_payload,
                    with_vectors=asked.with_vector,
                )
                return 200, {"points": points, "next_page_offset": offset}
        return 405, None

    def _narrowed(self, name, searches):
        """Local mode scores every point before it filters, so it is given only those that pass."""
        chosen = searches[0].filter
        if any(search.filter != chosen for search in searches):
            return self._local
        found, _ = self._local.scroll(name, chosen, limit=10**9, with_vectors=True)
        config, few = self._local.collections[name].config, QdrantLocal(":memory:")
        few.create_collection(name, config.vectors, sparse_vectors_config=config.sparse_vectors)
        for one in found:
            few.upsert(
                name, [models.PointStruct(id=one.id, vector=one.vector, payload=one.payload)]
            )
        return few


def _indexed_mask(payloads, payload_filter, ids_inv, deleted_per_vector):
    """In place of a payload index: the whole filter is run only where its first match holds."""
    first = payload_filter and payload_filter.must and payload_filter.must[0]
    if not getattr(first, "match", None):
        return calculate_payload_mask(payloads, payload_filter, ids_inv, deleted_per_vector)
    key = first.key
    wanted = set(first.match.any) if hasattr(first.match, "any") else {first.match.value}
    some = [n for n, payload in enumerate(payloads) if payload.get(key) in wanted]
    mask = np.zeros(len(payloads), dtype=bool)
    mask[some] = calculate_payload_mask(
        [payloads[n] for n in some],
        payload_filter,
        [ids_inv[n] for n in some],
        {name: deleted[some] for name, deleted in deleted_per_vector.items()},
    )
    return mask


def _connect_without_syncing(*arguments, connect=sqlite3.connect, **options):
    """Local mode commits each point. Unsynced, that still survives a killed process."""
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA synchronous = OFF")
    return connection


def serve(directory, port):
    engine = Engine(directory)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = _PATH.fullmatch(self.path)
            if not path:
                status, result = 404, None
            else:
                with engine.lock:
                    status, result = engine.answer(
                        self.command, path[1], path[2], json.loads(body or "{}")
                    )
            reply = json.dumps({"result": to_jsonable_python(result), "status": "ok", "time": 0})
            if self.path == "/":
                status, reply = 200, json.dumps({"title": "stand-in", "version": "1.20.0"})
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply.encode())

        do_GET = do_PUT = do_POST = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    # Local mode warns that it ignores search parameters and indexes.
    warnings.simplefilter("ignore", UserWarning)
    sqlite3.connect = _connect_without_syncing
    local_collection.calculate_payload_mask = _indexed_mask
    serve(sys.argv[1], int(sys.argv[2]))
