"""The embedder: a model on this machine or behind an endpoint, and the record of which it is."""

from twincore.engine.embedding._embedder import Embedder, Identity, load_encoder, local, remote
from twincore.engine.embedding._endpoint import EmbedderDown
from twincore.engine.embedding._scale import Scale

__all__ = ["Embedder", "EmbedderDown", "Identity", "Scale", "load_encoder", "local", "remote"]
