"""The system core, on Milvus Lite's engine.

The engine runs in this process. Going through pymilvus would open an unauthenticated loopback
port and read `.env`.
"""

import hashlib

from twincore.storage.cores._embedded import EmbeddedCore
from twincore.storage.cores._shard import Shard


class MilvusCore(EmbeddedCore):
    """Each tenant has a database of its own."""

    # A step that begins a memory scans every row for its old points, so steps are fewer.
    _points_a_step = 64

    def _shard_name(self, scope: str) -> str:
        return hashlib.sha256(scope.encode()).hexdigest()[:32]

    def _shard_type(self) -> type[Shard]:
        # The engine takes half a second to import, and many deployments hold no system memory.
        from twincore.storage.cores._milvus_shard import MilvusShard

        return MilvusShard
