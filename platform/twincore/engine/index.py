"""The embedder, and the two cores that it filled."""

from contextlib import ExitStack

import twincore_encoders
from twincore.engine import embedding
from twincore.engine.embedded_indexer import EmbeddedIndexer
from twincore.engine.embedding import Embedder, Identity
from twincore.engine.indexer import EMBEDDER, FILLING, Indexer
from twincore.engine.server_indexer import ServerIndexer
from twincore.errors import SetupError
from twincore.storage.directory import CORES
from twincore.storage.owner import new_id
from twincore.storage.server_store import ServerStore
from twincore.storage.store import Store


def open_embedder(store: Store, model: str | None, known: Identity | None) -> Embedder:
    """The named model, or else the one that filled the cores, or else the guard's.

    Raises `SetupError`.
    """
    settings, stored = store.settings, store.get(EMBEDDER)
    was_remote = stored is not None and stored.endpoint_dimension is not None
    if settings.embedder_url:
        if not (model := model or (stored.model if stored and was_remote else None)):
            raise SetupError("TWINCORE_EMBEDDER_URL needs TWINCORE_EMBEDDER.", code="bad_setting")
        return embedding.remote(settings, settings.embedder_url, model, known)
    if known and was_remote and model in (None, known.model):
        raise SetupError(
            f"This data was embedded with {known.model}, at an endpoint. Set "
            "TWINCORE_EMBEDDER_URL, or run `twincore reindex` to move to a model on this machine.",
            code="embedder_mismatch",
        )
    kept = stored.model if stored and not was_remote else None
    # A reindex moves the first release's default on to today's. A chosen model stays.
    if not known and stored and not stored.structured and kept == twincore_encoders.DEFAULT_MODEL:
        kept = None
    return embedding.local(model or kept or twincore_encoders.GUARD_MODEL, known)


class Index:
    def __init__(self, store: Store, model: str | None, *, afresh: bool = False) -> None:
        stored = store.get(EMBEDDER)
        self._store = store
        self.encoder = open_embedder(store, model, None if afresh else stored)
        self.model = self.encoder.identity.model
        if stored and stored != self.encoder.identity and not afresh:
            raise SetupError(
                f"This data was embedded with {stored.model}, and {self.model} gives other "
                "vectors. Run `twincore reindex` to move over to it.",
                code="embedder_mismatch",
            )
        if not stored:
            self._remember_embedder()
        self.indexers = {name: self._indexer(name) for name in CORES}

    def _indexer(self, name: str) -> Indexer:
        if isinstance(self._store, ServerStore):
            return ServerIndexer(self._store, name, self.encoder)
        return EmbeddedIndexer(self._store, name, self.encoder)

    def _remember_embedder(self) -> None:
        self._store.set(EMBEDDER, self.encoder.identity)

    def take_over(self) -> None:
        """Empty both cores and claim them for this embedder, in that order."""
        with ExitStack() as stack:
            for indexer in self.indexers.values():
                stack.enter_context(indexer.emptied())
            self._store.set(FILLING, new_id())
            self._remember_embedder()

    def close(self) -> None:
        for indexer in self.indexers.values():
            indexer.close()
        self.encoder.close()
