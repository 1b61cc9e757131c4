"""The embedder, and the two cores that it filled."""

from contextlib import ExitStack

import twincore_encoders
from twincore.engine.embedded_indexer import EmbeddedIndexer
from twincore.engine.indexer import EMBEDDER, Embedder, Indexer
from twincore.engine.server_indexer import ServerIndexer
from twincore.errors import SetupError
from twincore.storage.directory import CORES
from twincore.storage.server_store import ServerStore
from twincore.storage.store import Store


def load_encoder(model: str | None = None) -> twincore_encoders.Encoder:
    try:
        return twincore_encoders.load(model or twincore_encoders.DEFAULT_MODEL)
    except twincore_encoders.EncoderError as error:
        raise SetupError(str(error), code="model_unavailable") from None


class Index:
    def __init__(self, store: Store, model: str | None, *, afresh: bool = False) -> None:
        stored = store.get(EMBEDDER)
        self._store = store
        self.model = model or (stored.model if stored else twincore_encoders.DEFAULT_MODEL)
        self.encoder = load_encoder(self.model)
        if stored and stored.fingerprint != self.encoder.fingerprint and not afresh:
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
        self._store.set(EMBEDDER, Embedder(model=self.model, fingerprint=self.encoder.fingerprint))

    def take_over(self) -> None:
        """Empty both cores and claim them for this embedder, in that order."""
        with ExitStack() as stack:
            for indexer in self.indexers.values():
                stack.enter_context(indexer.emptied())
            self._remember_embedder()

    def close(self) -> None:
        for indexer in self.indexers.values():
            indexer.close()
