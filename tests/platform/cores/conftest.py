import os
import secrets
import zlib
from contextlib import ExitStack, closing

import numpy as np
import pytest
from support import core_files, core_servers

from twincore.storage.cores import Point
from twincore.storage.cores.endpoint import Endpoint
from twincore.storage.cores.milvus import MilvusCore
from twincore.storage.cores.milvus_server import MilvusServer
from twincore.storage.cores.qdrant import QdrantCore
from twincore.storage.cores.qdrant_server import QdrantServer

DIMENSION = 32
EMBEDDED = {"qdrant": QdrantCore, "milvus": MilvusCore}
SERVERS = {
    "qdrant-server": (QdrantServer, core_servers.QdrantStandIn, "QDRANT", "KEY"),
    "milvus-server": (MilvusServer, core_servers.MilvusServer, "MILVUS", "TOKEN"),
}


@pytest.fixture(scope="session")
def local_server(tmp_path_factory):
    """Gives the suite's own server of a kind, running. A test may kill it."""
    servers = {}

    def local_server(kind):
        if kind not in servers:
            servers[kind] = SERVERS[kind][1](tmp_path_factory.mktemp(kind) / "data")
        return servers[kind].start()

    yield local_server
    for server in servers.values():
        server.stop()


@pytest.fixture
def collection(local_server):
    """Gives an adapter's class and a new collection's endpoint, on a real server if one is set."""

    def collection(kind, local=False):
        adapter, _, prefix, secret = SERVERS[kind]
        name = f"twincore_test_{secrets.token_hex(8)}"
        url, secret, ca_file = (
            os.environ.get(f"TWINCORE_TEST_{prefix}_{part}") for part in ("URL", secret, "CA")
        )
        if local or not url:
            url, secret, ca_file = local_server(kind).url, None, None
        endpoint = Endpoint(url, name, secret, ca_file, timeout_seconds=60)
        # Not `clear`, which would leave an empty collection on somebody's server.
        dropping = cleanup.enter_context(closing(adapter(endpoint, DIMENSION)))
        cleanup.callback(dropping._call, "drop", dropping._drop, prepare=False)
        return adapter, endpoint

    with ExitStack() as cleanup:
        yield collection


@pytest.fixture(params=EMBEDDED)
def engine(request, collection):
    if request.param in EMBEDDED:
        return EMBEDDED[request.param]
    adapter, endpoint = collection(request.param)
    return lambda _directory, dimension: adapter(endpoint, dimension)


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "core"


@pytest.fixture
def reopen(engine, directory):
    """Opens the core, closing the one opened before."""
    opened = []

    def reopen(dimension=DIMENSION):
        if opened:
            opened.pop().close()
        opened.append(engine(directory, dimension))
        return opened[-1]

    yield reopen
    for core in opened:
        core.close()


@pytest.fixture
def core(reopen):
    return reopen()


@pytest.fixture
def point():
    """Makes a point whose vector follows from its memory, version and passage."""

    def point(memory, scope="ann", version=1, passage=0, terms=None):
        seed = zlib.crc32(f"{memory} {version} {passage}".encode())
        vector = np.random.default_rng(seed).standard_normal(DIMENSION).astype(np.float32)
        terms = {7: 1.0} if terms is None else terms
        return Point(scope, memory, version, passage, vector / np.linalg.norm(vector), terms)

    return point


@pytest.fixture
def on_disk(directory):
    """Whether decoding every file of the core turns up a point's vector."""
    return lambda point: bool(core_files.files_with_vector(directory, point.vector))
